"""Inferred sizes against real runs: recorded ones, and fresh ones."""

import functools
import gzip
import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import shapeviz
from shapeviz.pipeline.dims import shapes_of, sizes_of
from shapeviz.settings import Settings
from tests import corpus


@functools.cache
def workspace_of(name):
    return shapeviz.load(corpus.model_path(name))._workspace


def with_data_sizes(workspace, sizes, real):
    """Adds the sizes that data decided in a run. `real` holds shapes by tensor name."""
    shapes = shapes_of(workspace)
    for symbol in shapes.data_symbols:
        for name, shape in real.items():
            dims = shapes.shape(name) if name in shapes.network.values else None
            if dims and symbol.dim in dims:
                sizes = [sizes, {symbol.name: shape[dims.index(symbol.dim)]}]
                break
    return Settings(sizes=sizes)


def differences(sizes, real):
    values = sizes.shapes.network.values
    compared = {name: shape for name, shape in real.items() if name in values}
    assert len(compared) >= 0.9 * len(real)
    return {n: (sizes.shape(n), s) for n, s in compared.items() if sizes.shape(n) != tuple(s)}


@pytest.mark.parametrize(
    "path", sorted((corpus.DATA / "dims/truth").iterdir()), ids=lambda p: p.name
)
def test_every_tensor_has_its_recorded_shape(path):
    truth = json.loads(gzip.decompress(path.read_bytes()))
    workspace = workspace_of(path.name.split(".")[0])
    scalars = {name: v for name, v in truth["values"].items() if isinstance(v, int)}
    settings = with_data_sizes(workspace, [truth["inputs"], scalars], truth["shapes"])
    sizes = sizes_of(workspace, settings)
    assert differences(sizes, truth["shapes"]) == {}
    assert [finding.code for finding in sizes.findings if finding.severity != "info"] == []


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("minilm", "[1..5,1..128]"),
        ("ppocr_det", "x[1..5,3,1..224,1..352]"),
        ("ppocr_rec", "x[1..5,3,48,8..320]"),
        ("piper", ["input[1..3,1..23]", "range_1=1..1000"]),
        ("smollm2", "batch=1..5,seq=1..13,past=0..37,total=1..50"),
    ],
)
def test_every_tensor_has_a_bound_that_holds_in_recorded_runs(name, ranges):
    sizes = sizes_of(workspace_of(name), Settings(sizes=ranges))
    for path in (corpus.DATA / "dims/truth").glob(f"{name}.*"):
        for value, real in json.loads(gzip.decompress(path.read_bytes()))["shapes"].items():
            assert np.all(np.array(sizes.upper_shape(value)) >= real), value


def run_exposed(name, sizes):
    """The real shape of every top-level tensor, at the inputs' sizes."""
    model = onnx.load(corpus.model_path(name), load_external_data=False)
    for weight in model.graph.initializer:
        if weight.external_data:
            zeros = np.zeros(weight.dims, onnx.helper.tensor_dtype_to_np_dtype(weight.data_type))
            weight.CopyFrom(onnx.numpy_helper.from_array(zeros, weight.name))
    del model.graph.value_info[:], model.graph.output[:]
    outputs = [out for node in model.graph.node for out in node.output if out]
    model.graph.output.extend(onnx.ValueInfoProto(name=out) for out in outputs)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    feeds = {
        value: np.full(
            sizes.shape(value),
            sizes.scalar(value) or 1,
            onnx.helper.tensor_dtype_to_np_dtype(sizes.shapes.type(value).elem_type),
        )
        for value in sizes.shapes.network.inputs
    }
    ort.set_seed(0)  # Some models draw their lengths at random.
    results = ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return {out: array.shape for out, array in zip(outputs, results, strict=True)}


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        *((name, None) for name in ("minilm_q8", "silero_vad", "magika", "ppocr_det", "ppocr_rec")),
        ("piper", None),
        ("dynamo_symint", None),
        ("dynamo_symint", "seq=1,n=7"),
        ("ppocr_det", "x[1,3,1,1]"),
        ("ppocr_det", "x[1,3,61,126]"),
        ("ppocr_rec", "x[1,3,32,77]"),
        ("kokoro_q8", "sequence_length=5"),
    ],
)
def test_the_model_runs_at_these_sizes_and_gives_the_inferred_shapes(name, asked):
    workspace = workspace_of(name)
    real = run_exposed(name, sizes_of(workspace, Settings(sizes=asked)))
    sizes = sizes_of(workspace, with_data_sizes(workspace, asked, real))
    assert differences(sizes, real) == {}
    assert "sizes_refused" not in [finding.code for finding in sizes.findings]


@pytest.mark.parametrize("name", corpus.RECORDED)
def test_every_tensor_of_orts_graph_has_a_type_and_its_recorded_size(name):
    path = corpus.DATA / f"memory/truth/{name}.all.json.gz"
    truth = json.loads(gzip.decompress(path.read_bytes()))
    scopes = (truth["tensors"], *truth.get("subgraph_tensors", {}).values())
    real = {n: t["shape"] for scope in scopes for n, t in scope.items() if "shape" in t}
    workspace = workspace_of(name)
    asked = {value: spec["shape"] for value, spec in truth["inputs"].items()}
    settings = with_data_sizes(workspace, asked, real)
    graph = workspace.executed(settings)
    sizes = sizes_of(workspace, settings, graph)
    outputs = [value for node in graph.network.nodes for value in node.outputs if value]
    assert [value for value in outputs if sizes.bytes(value) is None] == []
    if any(node.domain == "com.microsoft.nchwc" for node in graph.network.nodes):
        # Blocked tensors depend on the CPU, and ORT numbers them anew in each session.
        real = {value: shape for value, shape in real.items() if value in workspace.network.values}
    real = {value: real[value] for value in outputs if value in real}
    assert real
    assert differences(sizes, real) == {}


@pytest.mark.parametrize("name", corpus.ALL)
def test_every_dim_is_a_formula_in_inputs_and_named_sizes(name):
    shapes = shapes_of(workspace_of(name))
    assert [value for value in shapes.network.values if shapes.shape(value) is None] == []
    assert len(shapes.data_symbols) <= {"piper": 4, "kokoro": 1, "kokoro_q8": 1}.get(name, 0)


def test_a_masks_length_is_assumed_to_be_past_plus_new_tokens():
    sizes = sizes_of(workspace_of("smollm2"), Settings(sizes="seq=3,past=0"))
    assert {dim.name: dim.value for dim in sizes.free}["total"] == 3
