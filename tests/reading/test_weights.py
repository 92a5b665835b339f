import io
import os
import tracemalloc

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from shapeviz.errors import ModelError
from shapeviz.reading.payloads import OWN_FILE, encode_varint, without_weights
from shapeviz.reading.source import Source
from shapeviz.reading.weights import first_values
from shapeviz.settings import Settings
from tests.models import text_model
from tests.reading.builders import add_external, network_of, workspace_of

ADD = "g (float[n] x) => (float[n] y) { y = Add(x, w) }"
VALUES = np.float32([1, 2, 3, 4])


@st.composite
def tensors(draw):
    dtype = draw(st.sampled_from(["f2", "f4", "f8", "i1", "u1", "i4", "i8", "u8", "?"]))
    count = draw(st.sampled_from([0, 1, 255, 256, 257, 1025, 9000, 20_000]))
    values = np.random.default_rng(count).integers(-200, 200, count).astype(dtype)
    tensor = numpy_helper.from_array(values, "t")
    if draw(st.booleans()):
        tensor = helper.make_tensor("t", tensor.data_type, [count], values)
    tensor.doc_string = "d" * draw(st.sampled_from([0, 2000, 17_000]))
    return tensor


@settings(max_examples=60)
@given(st.lists(tensors(), min_size=4, max_size=4))
def test_cutting_weights_loses_nothing(four):
    def slots(model):
        constant, branch = (node.attribute[0] for node in model.graph.node)
        in_function = model.functions[0].node[0].attribute[0].t
        return model.graph.initializer[0], constant.t, branch.g.initializer[0], in_function

    model = text_model("g () => () {}")
    model.graph.initializer.append(four[0])
    model.graph.node.append(helper.make_node("Constant", [], ["c"], value=four[1]))
    body = helper.make_graph([], "body", [], [], [four[2]])
    model.graph.node.append(helper.make_node("If", [], ["i"], then_branch=body))
    model.functions.add(node=[helper.make_node("Constant", [], ["f"], value=four[3])])
    data = model.SerializeToString()

    cut = onnx.ModelProto.FromString(without_weights(io.BytesIO(data)))

    for tensor, original in zip(slots(cut), slots(model), strict=True):
        if tensor.external_data:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            start, length = int(entries["offset"]), int(entries["length"])
            (field,) = (f for f, _ in original.ListFields() if f.name.endswith("_data"))
            header = bytes([field.number << 3 | 2]) + encode_varint(length)
            assert entries["location"] == OWN_FILE
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
            tensor.MergeFromString(header + data[start : start + length])
        else:
            assert original.ByteSize() < 70_000 + len(original.doc_string)
    assert cut == model


@settings(max_examples=60)
@given(tensors(), st.sampled_from([0, 1, 7, 10**6]))
def test_values_are_read_back_from_any_encoding(tensor, count):
    model = text_model("g () => (t) {}")
    model.graph.initializer.append(tensor)
    workspace = workspace_of(model)

    values = first_values(workspace.network.values["t"].constant, count)

    np.testing.assert_array_equal(values, numpy_helper.to_array(tensor)[:count])


def saved(path, location, **entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(add_external(text_model(ADD), "w", location, 4, **entries), path)
    return path


def weight(path):
    values = first_values(network_of(path).values["w"].constant, 4)
    return None if values is None else values.tolist()


def test_data_in_a_folder_beside_the_model_is_read_at_its_offset(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(bytes(8) + VALUES.tobytes())

    assert weight(saved(tmp_path / "m.onnx", "./data/w.bin", offset=8)) == [1, 2, 3, 4]
    assert weight(saved(tmp_path / "m.onnx", "data/w.bin", offset=9)) is None


def test_the_links_of_the_hugging_face_cache_are_followed(tmp_path):
    saved(tmp_path / "blobs/1a", "model.onnx_data")
    (tmp_path / "blobs/2b").write_bytes(VALUES.tobytes())
    (snapshot := tmp_path / "snapshots/main/onnx").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2b")

    assert weight(snapshot / "model.onnx") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "location",
    [
        "../other.bin",
        "{}/other.bin",
        "sub/../../other.bin",
        "link.bin",
        "linked/other.bin",
        "",
        "a\0",
    ],
)
def test_nothing_outside_the_models_folder_is_read(tmp_path, location):
    (tmp_path / "other.bin").write_bytes(VALUES.tobytes())
    path = saved(tmp_path / "model/m.onnx", location.format(tmp_path))
    (path.parent / "sub").mkdir()
    (path.parent / "link.bin").symlink_to(tmp_path / "other.bin")
    (path.parent / "linked").symlink_to(tmp_path)

    assert weight(path) is None
    assert VALUES.tobytes() not in (workspace := workspace_of(path)).standin().read_bytes()
    assert workspace.executed(Settings()).ort_version


def test_a_model_in_memory_does_not_read_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "w.bin").write_bytes(VALUES.tobytes())
    monkeypatch.chdir(tmp_path)

    assert weight(saved(tmp_path / "m.onnx", "w.bin").read_bytes()) is None


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="No named pipes.")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "w.bin")

    assert weight(saved(tmp_path / "m.onnx", "w.bin")) is None


@pytest.mark.parametrize("offset", ["-1", "many"])
def test_a_bad_offset_is_refused(tmp_path, offset):
    with pytest.raises(ModelError, match="'w' has a bad offset"):
        weight(saved(tmp_path / "m.onnx", "w.bin", offset=offset))


def test_a_small_file_may_be_overwritten_as_soon_as_it_is_loaded(tmp_path):
    onnx.save(text_model(ADD, w=VALUES), path := tmp_path / "m.onnx")
    source = Source(path)
    path.write_bytes(b"")

    assert source.read()[0].graph.node[0].op_type == "Add"


def test_a_large_file_that_changes_is_never_misread(tmp_path):
    model = text_model(ADD, w=np.ones(3_000_000, np.float32))
    onnx.save(model, path := tmp_path / "m.onnx")
    unread, constant = Source(path), network_of(path).values["w"].constant
    model.doc_string = "Every offset has moved."
    onnx.save(model, path)

    assert first_values(constant, 4) is None
    with pytest.raises(ModelError, match="changed"):
        unread.read()


def test_ten_gigabytes_of_weights_are_never_held_or_copied(tmp_path):
    size = 2**30
    steps = " ".join(f"x{n + 1} = Sub(x{n}, w{n})" for n in range(10))
    model = text_model(f"g (float[n] x0) => (float[?] x10) {{ {steps} }}")
    for n in range(10):
        add_external(model, f"w{n}", "m.data", size // 4, offset=n * size)
    onnx.save(model, tmp_path / "m.onnx")
    with (tmp_path / "m.data").open("wb") as data:
        data.truncate(10 * size)

    tracemalloc.start()
    workspace = workspace_of(tmp_path / "m.onnx")
    graphs = workspace.partitioned(Settings()), workspace.executed(Settings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert all(graph.ort_version for graph in graphs)
    assert workspace.network.values["w9"].constant.size_bytes == size
    assert peak < 2**24
