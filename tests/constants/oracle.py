"""Which constants a real session merges, read from the graph that it saves."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime as ort

from shapeviz.reading.functions import all_nodes

# These remove the readers of constants, and with them the evidence.
HIDING = ("ConstantFolding", "CommonSubexpressionElimination")


def optimised(path, disabled=()):
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "saved.onnx"))
        options.add_session_config_entry("session.disable_prepacking", "1")
        ort.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=disabled)
        return onnx.load(options.optimized_model_filepath, load_external_data=False)


def constant_names(model):
    nodes = list(all_nodes(model.graph.node))
    graphs = [model.graph, *(a.g for node in nodes for a in node.attribute if a.HasField("g"))]
    names = {tensor.name for graph in graphs for tensor in graph.initializer}
    names |= {tensor.values.name for graph in graphs for tensor in graph.sparse_initializer}
    return names | {node.output[0] for node in nodes if node.op_type == "Constant"}


def tensors_read_instead(path, disabled=()):
    """For each constant that survives or whose reader does, the file's constant that serves."""
    model, saved = onnx.load(path, load_external_data=False), optimised(path, disabled)
    names = constant_names(model)
    after = {(node.op_type, *node.output): node for node in all_nodes(saved.graph.node)}
    instead = {}
    for node in all_nodes(model.graph.node):
        if twin := after.get((node.op_type, *node.output)):
            pairs = zip(node.input, twin.input, strict=False)
            instead |= {old: new for old, new in pairs if old in names and new in names}
    return instead | {name: name for name in names & constant_names(saved)}


def assert_merged_as_in_ort(result, instead):
    groups = {}
    for old, new in instead.items():
        groups.setdefault(new, set()).add(old)
    ours = [set(group.names) & instead.keys() for group in result.related("merged")]
    theirs = {frozenset(group) for group in groups.values() if len(group) > 1}
    assert {frozenset(group) for group in ours if len(group) > 1} == theirs
