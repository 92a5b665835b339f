"""Move a model to another opset, with onnx's converter."""

from __future__ import annotations

import onnx
from onnx import GraphProto, version_converter

from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, bodies_of, copy_of, first_output, refill


def move_to_opset(editor: Editor, opset: int) -> Rewrite:
    proto = editor.proto
    try:
        converted = version_converter.convert_version(proto, opset)
    except (RuntimeError, ValueError, IndexError, *_ONNX_ERRORS) as error:
        gist = " ".join(str(error).rpartition("failed: ")[2].split())[:200].rstrip(".")
        raise NoCureError(f"onnx's converter cannot reach opset {opset}: {gist}.") from error
    _graft(proto.graph, converted.graph)
    refill(proto.opset_import, converted.opset_import)
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)], True)
    proto.ir_version = max(proto.ir_version, needed)
    return Rewrite(proto, f"Moved from opset {editor.network.opsets['']} to {opset}.")


_ONNX_ERRORS = (
    version_converter.ConvertError,
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
)


def _graft(graph: GraphProto, converted: GraphProto) -> None:
    """Take only nodes and new constants: the converter drops metadata, and invents dim names."""
    old_nodes = {first_output(node): node for node in graph.node}
    for node in converted.node:
        if (old := old_nodes.get(first_output(node))) is None:
            continue
        refill(node.metadata_props, old.metadata_props)
        if node.op_type == old.op_type == "Constant":
            node.CopyFrom(old)
        for key, body in bodies_of(node).items():
            if old_body := bodies_of(old).get(key):
                grafted = copy_of(old_body)
                _graft(grafted, body)
                body.CopyFrom(grafted)
    refill(graph.node, converted.node)
    known = {tensor.name for tensor in graph.initializer}
    graph.initializer.extend(tensor for tensor in converted.initializer if tensor.name not in known)
