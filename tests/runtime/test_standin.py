import numpy as np
import onnx
import onnxruntime as ort
import pytest

from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.functions import all_nodes
from shapeviz.reading.source import Source, read_without_weights
from shapeviz.settings import Settings
from tests import corpus
from tests.models import text_model

LEVELS = {"basic": "ORT_ENABLE_BASIC", "all": "ORT_ENABLE_ALL"}


def with_real_weights(path, level, folder):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[level])
    options.optimized_model_filepath = str(folder / "real.onnx")
    ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    graph = read_without_weights(folder / "real.onnx", "ORT's graph").graph
    (folder / "real.onnx").unlink()
    return graph


def wiring(graph):
    """Without node names: ORT numbers its reorders differently in each process."""
    return [(n.op_type, n.input[:], n.output[:]) for n in all_nodes(graph.node)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", corpus.RECORDED)
def test_zeros_give_the_same_graph_as_the_real_weights(name, level, tmp_path):
    path = corpus.model_path(name)

    graph = Workspace(Source(path)).executed(Settings(level=level))

    assert graph.ort_version
    assert wiring(graph.network.proto.graph) == wiring(with_real_weights(path, level, tmp_path))


def saved_apart(model, folder):
    path = folder / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)
    return path


SCALED = "g (float[n] x) => (float[n] y) { p = Add(x, k)  y = Neg(p) }"


def test_small_external_values_reach_ort(tmp_path):
    path = saved_apart(text_model(SCALED, k=np.float32(5)), tmp_path)

    assert Workspace(Source(path)).executed(Settings()).network.values["k"].constant.array == 5


def test_a_missing_scalar_is_not_passed_off_as_zero(tmp_path):
    path = saved_apart(text_model(SCALED, k=np.float32(5)), tmp_path)
    (tmp_path / "m.data").unlink()

    graph = Workspace(Source(path)).executed(Settings())

    assert (graph.ort_version, len(graph.network.nodes)) == (None, 2)
    assert "'m.data' cannot be read" in graph.findings[0].text


def test_a_weight_that_does_not_fit_its_shape_is_refused_as_in_a_real_session():
    model = text_model(SCALED, k=np.ones(1000, np.float32))
    model.graph.initializer[0].dims[0] = 2000

    assert Workspace(Source(model)).executed(Settings()).findings[0].code == "ort_refused"


def test_no_location_in_the_model_reaches_ort():
    model = text_model(SCALED, k=np.ones(1000, np.float32))
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, "elsewhere.bin")
    tensor.ClearField("raw_data")
    body = onnx.helper.make_graph([], "body", [], [], [tensor])
    attributes = {"t": tensor, "ts": [tensor], "g": body, "gs": [body]}
    node = onnx.helper.make_node("Odd", [], ["odd"], domain="local", **attributes)
    model.graph.node.append(node)
    model.functions.add(name="F", domain="local", node=[node], attribute_proto=node.attribute)

    assert b"elsewhere" not in Workspace(Source(model)).standin().read_bytes()
