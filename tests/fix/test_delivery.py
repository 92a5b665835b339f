"""Pooling, the proof, the files that are written, and the command."""

import json

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays

import shapeviz
from shapeviz import limits
from shapeviz.analysis import widening
from shapeviz.cli import main
from shapeviz.cures.proof import compare_outputs
from tests.fix.helpers import applied, fixed, floats, offered, ops, run
from tests.models import text_model

W, X = floats(32, 32), {"x": floats(2, 32)}
TWINS = "g (float[N,32] x) => (float[N,32] y) {{ a = MatMul(x, v) b = MatMul(a, w) {} }}"


def twins(rest="y = Neg(b)", **more):
    return text_model(TWINS.format(rest), v=W, w=W, **more)


def saved(model, path, **external):
    onnx.save(model, path, save_as_external_data=bool(external), **external)
    return path


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_equal_constants_become_one(tmp_path):
    assert "pool" in offered(shapeviz.load(twins()).constants())
    result = fixed(twins(), tmp_path)
    assert len(onnx.load(result.path).graph.initializer) == 1
    np.testing.assert_array_equal(run(result.path, X), run(twins(), X))


def test_constants_of_two_branches_are_pooled_in_the_main_graph(tmp_path):
    model = text_model(
        """g (float[N,32] x, bool c) => (float[N,32] y) { y = If(c)<
        then_branch = t () => (float[N,32] r) { r = MatMul(x, w) },
        else_branch = e () => (float[N,32] r) { m = MatMul(x, w) r = Neg(m) }> }"""
    )
    weight = onnx.numpy_helper.from_array(W, "w")
    then, other = (attribute.g for attribute in model.graph.node[0].attribute)
    then.initializer.append(weight)
    other.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=weight))
    path = fixed(model, tmp_path).path
    assert path.stat().st_size < 1.5 * W.nbytes
    for feeds in ({**X, "c": np.array(flag)} for flag in (True, False)):
        np.testing.assert_array_equal(run(path, feeds), run(model, feeds))


def test_an_old_model_that_lists_its_weights_as_inputs(tmp_path):
    model = twins()
    model.ir_version, model.opset_import[0].version = 3, 8
    model.graph.input.extend(onnx.helper.make_tensor_value_info(n, 1, W.shape) for n in "vw")
    np.testing.assert_array_equal(run(fixed(model, tmp_path).path, X), run(model, X))


def test_functions_are_expanded_and_the_result_says_so(tmp_path):
    function = '<domain: "local", opset_import: ["": 17]> F (p) => (q) { q = Neg(p) }'
    result = fixed(text_model(TWINS.format("y = local.F(b)") + function, v=W, w=W), tmp_path)
    assert "Neg" in ops(result.path)
    assert "functions_expanded" in [finding.code for finding in result.findings]


def test_random_nodes_are_seeded_only_in_the_proof(tmp_path):
    result = fixed(twins("n = RandomNormalLike(b) y = Add(b, n)"), tmp_path)
    assert (result.proof.is_seeded, result.proof.largest_error) == (True, 0)
    assert not any(node.attribute for node in onnx.load(result.path).graph.node)


def test_a_cure_that_changes_the_outputs_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setitem(widening._WIDER, "int32", ("float",))
    model = text_model("g (int32[N] x) => (int32[N] y) { a = Neg(x) b = Relu(a) y = Neg(b) }")
    target = tmp_path / "out.onnx"
    target.write_bytes(earlier := twins().SerializeToString())
    result = shapeviz.load(model).fix(target, inputs={"x": [-(2**24) - 1, 3]})
    assert (applied(result), result.path) == (["cast"], None)
    assert "y differs in 1 of 2 elements" in result.failure
    assert contents(tmp_path) == {"out.onnx": earlier}


def test_a_proof_that_cannot_run_asks_for_inputs(tmp_path, capsys):
    text = """g (float[N,32] x, int64[2] to) => (float[?,?] y) {
        a = MatMul(x, v) b = MatMul(a, w) y = Reshape(b, to) }"""
    source = saved(text_model(text, v=W, w=W), tmp_path / "in.onnx")
    command = ["fix", str(source), "-o", str(tmp_path / "out.onnx"), "--json"]
    assert main(command) == 2
    out, error = capsys.readouterr()
    assert (error.count("\n"), "--inputs" in error, json.loads(out)["path"]) == (1, True, None)
    assert list(contents(tmp_path)) == ["in.onnx"]
    np.savez(tmp_path / "in.npz", to=[-1, 16])
    assert main([*command, "--inputs", str(tmp_path / "in.npz")]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["proof"]["trials"][0]["given"] == ["to"]
    assert (found["format"], found["diff"]["after"]["model"]) == (1, "out.onnx")


def test_outputs_that_are_all_nan_prove_nothing(tmp_path):
    model = twins("z = Sub(b, b) y = Div(z, z)")
    assert "shows nothing" in shapeviz.load(model).fix(tmp_path / "out.onnx").failure


def test_sequences_and_text_are_compared_too(tmp_path):
    text = """g (float[2,32] x, string[1] t) => (seq(float[?,32]) y, string[1] u) {
        a = MatMul(x, v) b = MatMul(a, w) y = SplitToSequence(b) u = Identity(t) }"""
    errors = fixed(text_model(text, v=W, w=W), tmp_path).proof.trials[0].errors
    assert {error.output for error in errors} == {"y[0]", "y[1]", "u"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(arrays(np.float32, array_shapes(min_dims=0)))
def test_an_array_equals_itself_and_no_array_with_a_changed_element(array):
    assert compare_outputs({"y": array}, {"y": array.copy()})[0].error == 0
    other = array.copy()
    at = np.nan_to_num(np.abs(array), nan=np.inf).argmax()
    other.flat[at] = 0 if array.flat[at] else 1
    assert not compare_outputs({"y": array}, {"y": other})[0].is_within


def test_external_data_is_copied_and_never_overwritten(tmp_path):
    source = saved(twins(), tmp_path / "in.onnx", location="out.onnx.data")
    (tmp_path / "link.onnx").hardlink_to(source)
    before, model = contents(tmp_path), shapeviz.load(source)
    for name in ("in.onnx", "link.onnx", "out.onnx", "out.onnx.data"):
        with pytest.raises(shapeviz.ShapevizError, match="own files"):
            model.fix(tmp_path / name)
    assert contents(tmp_path) == before
    (tmp_path / "new").mkdir()
    for _ in range(2):
        result = model.fix(tmp_path / "new/out.onnx")
    assert result.data_path.stat().st_size == W.nbytes
    (tmp_path / "out.onnx.data").unlink()
    np.testing.assert_array_equal(run(result.path, X), run(twins(), X))


def test_a_model_too_large_for_one_file_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ONE_FILE_BYTES", W.nbytes)
    result = fixed(twins(), tmp_path)
    assert set(contents(tmp_path)) == {"fixed.onnx", "fixed.onnx.data"}
    np.testing.assert_array_equal(run(result.path, X), run(twins(), X))


def test_missing_weights_are_named(tmp_path):
    source = saved(twins(), tmp_path / "in.onnx", location="weights")
    (tmp_path / "weights").unlink()
    result = shapeviz.load(source).fix(tmp_path / "out.onnx", sizes="N=1")
    assert "cannot be read from weights" in result.failure
    assert list(contents(tmp_path)) == ["in.onnx"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "no/such.onnx"], "no folder"),
        (["-o", "."], "is a folder"),
        (["-o", "out.json"], "text format"),
        (["-o", "out.onnx", "--only", "magic"], "No cure named"),
        (["-o", "out.onnx", "--shape", "M=1"], "no dim"),
    ],
)
def test_bad_arguments_get_one_line(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["fix", str(saved(twins(), "in.onnx")), *words]) == 2
    assert cause in capsys.readouterr().err
    assert list(contents(tmp_path)) == ["in.onnx"]


def test_only_a_model_is_replaced(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(shapeviz.ShapevizError, match="another kind of file"):
        shapeviz.load(twins()).fix(tmp_path / "notes")
    assert contents(tmp_path) == {"notes": b"mine"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": X["x"]}, "dict of arrays"),
        ({"inputs": {"x": [[1], [1, 2]]}}, "differ in length"),
        ({"only": []}, "No cure named"),
    ],
)
def test_bad_arguments_in_python_raise_our_error(options, cause, tmp_path):
    with pytest.raises(shapeviz.ShapevizError, match=cause):
        shapeviz.load(twins()).fix(tmp_path / "out.onnx", **options)
