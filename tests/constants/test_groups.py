import json
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import shapeviz
from shapeviz.cli import main
from tests.models import text_model

WEIGHT = np.arange(4096, dtype=np.float32)
CHAIN = "g (float[n] x) => (float[n] y) { p = Add(x, a)  q = Mul(p, b)  y = Sub(q, c) }"


def summary(result):
    return [(group.relation, set(group.names), group.saved_bytes) for group in result.groups]


def save_external(model, folder):
    path = folder / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="m.data", size_threshold=0)
    return path


def test_equal_weights_are_found_and_one_that_differs_at_its_end_is_not():
    other = np.append(WEIGHT[:-1], np.float32(0))

    result = shapeviz.load(text_model(CHAIN, a=WEIGHT, b=other, c=WEIGHT)).constants()

    assert summary(result) == [("equal_but_separate", {"a", "c"}, 16384)]
    assert {node: group.relation for node, group in result.node_groups.items()} == dict.fromkeys(
        [0, 2], "equal_but_separate"
    )
    assert [(f.code, f.nodes) for f in result.findings] == [("duplicate_constants", (0, 2))]
    assert "would save 16.0 KiB" in result.verdict


@pytest.mark.parametrize("count", [3, 400_000])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int64", "uint32", "bool"])
def test_values_are_equal_however_they_are_stored(dtype, count):
    values = np.random.default_rng(0).integers(-99, 99, count).astype(dtype)
    raw = numpy_helper.from_array(values, "a")
    model = text_model("g () => (a, b) {}")
    model.graph.initializer.extend([raw, helper.make_tensor("b", raw.data_type, [count], values)])

    (group,) = shapeviz.load(model).constants().groups

    assert set(group.names) == {"a", "b"}
    assert (group.reason.code, group.saved_bytes, group.poolable) == ("graph_output", 0, ())


def test_a_tensor_with_several_readers_is_one_object_and_counts_once():
    result = shapeviz.load(text_model(CHAIN.replace("c)", "a)"), a=WEIGHT, b=-WEIGHT)).constants()

    assert summary(result) == [("same_object", {"a"}, 0)]
    assert result.total_bytes == 2 * WEIGHT.nbytes


def test_one_member_stands_for_a_merged_group_beside_those_kept_apart():
    two = np.float32([2])
    model = text_model(CHAIN.replace("y)", "y, float[1] c)", 1), a=two, b=two, c=two)

    merged, apart = shapeviz.load(model).constants().groups

    assert (merged.relation, set(merged.names), merged.saved_bytes) == ("merged", {"a", "b"}, 4)
    assert (apart.relation, apart.names) == ("equal_but_separate", (merged.names[0], "c"))


def test_nothing_is_merged_when_optimisation_is_off():
    two = np.float32(2)
    model = shapeviz.load(text_model(CHAIN, a=two, b=two, c=two))

    assert [group.reason.code for group in model.constants(level="disabled").groups] == ["level"]


@pytest.mark.parametrize("is_missing", [False, True])
def test_one_range_of_a_file_is_one_object_even_when_the_file_is_missing(tmp_path, is_missing):
    model = text_model(CHAIN, a=WEIGHT, b=WEIGHT, c=np.float32([1, 2]))
    path = save_external(model, tmp_path)
    a, b, _ = model.graph.initializer
    del b.external_data[:]
    b.external_data.extend(a.external_data)
    onnx.save(model, path)
    if is_missing:
        (tmp_path / "m.data").unlink()

    result = shapeviz.load(path).constants()

    assert summary(result) == [("same_object", {"a", "b"}, 16384)]
    assert result.total_bytes == WEIGHT.nbytes + 8


def test_values_in_a_missing_file_are_unknown_and_not_merged(tmp_path):
    small = np.float32([1, 2])
    path = save_external(text_model(CHAIN, a=small, b=small + 1, c=small + 2), tmp_path)
    (tmp_path / "m.data").unlink()

    result = shapeviz.load(path).constants()

    assert summary(result) == [("unknown", {"a", "b", "c"}, None)]
    assert result.to_dict()["groups"] == []
    assert [finding.code for finding in result.findings] == ["weights_missing"]


def test_weights_that_were_rewritten_after_loading_are_unknown(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(text_model(CHAIN, a=WEIGHT, b=WEIGHT + 1, c=WEIGHT + 2), path)
    model = shapeviz.load(path)
    path.write_bytes(bytes(100_000))

    result = model.constants()

    assert summary(result) == [("unknown", {"a", "b", "c"}, None)]
    assert [finding.code for finding in result.findings] == ["weights_changed"]


def test_weights_are_streamed(tmp_path):
    size = 64 * 2**20
    model = text_model(CHAIN)
    for at, name in enumerate("abc"):
        tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT)
        tensor.dims.append(size // 4)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="m.data")
        tensor.external_data.add(key="offset", value=str(at * size))
    onnx.save(model, tmp_path / "m.onnx")
    with (tmp_path / "m.data").open("wb") as data:
        data.truncate(3 * size)

    tracemalloc.start()
    result = shapeviz.load(tmp_path / "m.onnx").constants()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert summary(result) == [("equal_but_separate", {"a", "b", "c"}, 2 * size)]
    assert peak < size / 4


def test_weights_that_nothing_reads_are_a_finding():
    model = text_model("g (float[n] x) => (float[n] y) { y = Neg(x) }", left_over=WEIGHT)

    (finding,) = shapeviz.load(model).constants().findings

    assert (finding.code, finding.values) == ("unread_constants", ("left_over",))


def test_the_command_prints_a_report_or_json(tmp_path, capsys):
    onnx.save(text_model(CHAIN, a=WEIGHT, b=WEIGHT, c=-WEIGHT), path := tmp_path / "m.onnx")

    assert main(["constants", str(path)]) == 0
    assert "Equal, but kept separate" in capsys.readouterr().out
    assert main(["constants", str(path), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    (group,) = printed["groups"]
    assert printed["format"] == 1
    assert [group[key] for key in ("names", "bytes", "relation")] == [
        ["a", "b"],
        16384,
        "equal_but_separate",
    ]
