"""The cures for names, declared shapes and pinned sizes."""

import gzip
import json

import numpy as np
import onnx
import pytest

import shapeviz
from tests.corpus import DATA
from tests.fix.helpers import applied, copies, dims, fixed, floats, offered, ops, run, why_not
from tests.models import text_model

REPRO = DATA / "memory/repro"
OBSERVED = json.loads(gzip.decompress((REPRO / "observed.json.gz").read_bytes()))["models"]
FAILING = [name for name, m in OBSERVED.items() if any(r["outcome"] != "ok" for r in m["runs"])]
BRANCHES = """g (float[N,4] x, int64 rate) => (float[N,4] y) {
    fast = Constant<value = int64 {16000}>()
    is_fast = Equal(rate, fast)
    a = Neg(x)
    r = If(is_fast)<
        then_branch = t () => (float[N,4] v) { u = Sin(a) v = Cos(u) },
        else_branch = e () => (float[N,4] v) { u = Abs(a) v = Exp(u) }>
    y = Neg(r) }"""


@pytest.mark.parametrize("name", FAILING)
def test_each_failing_repro_runs_right_afterwards(name, tmp_path, capfd):
    path = REPRO / f"{name}.onnx"
    assert "names" in offered(shapeviz.load(path).memory())
    result = fixed(path, tmp_path)
    assert applied(result) == ["names"]
    assert not result.diff.after.memory.bad_reuses
    with pytest.raises(Exception, match="re-use buffer"):
        run(path, {"x": floats(2, 4), "y": floats(5, 4)})
    for recorded in OBSERVED[name]["runs"]:
        feeds = {key: floats(*spec["shape"]) for key, spec in recorded["inputs"].items()}
        for value, x in zip(run(result.path, feeds), feeds.values(), strict=True):
            np.testing.assert_allclose(value, np.cos(np.sin(x)), atol=1e-6)


def test_a_sound_model_is_not_written(tmp_path):
    result = shapeviz.load(REPRO / "dim_distinct.onnx").fix(tmp_path / "out.onnx")
    assert (result.path, result.failure, result.applied) == (None, None, ())
    assert "Nothing was written" in str(result)
    assert not list(tmp_path.iterdir())


def test_a_shared_name_is_split_and_proved_where_it_failed(tmp_path):
    model = text_model(
        """g (float[n,4] x, float[n,4] y) => (float[n,4] p, float[n,4] q) {
        c = Sin(y) q = Cos(c) a = Sin(x) p = Cos(a) }"""
    )
    result = fixed(model, tmp_path)
    graph = onnx.load(result.path).graph
    assert [dims(info)[0] for info in (*graph.input, *graph.output)] == ["n", "y_dim0"] * 2
    assert any(trial.inputs["x"] != trial.inputs["y"] for trial in result.proof.trials)
    assert all(trial.sizes.endswith("(chosen for the proof)") for trial in result.proof.trials)


def test_a_wrong_name_on_a_size_that_data_decides_is_removed(tmp_path):
    model = text_model(
        """g (float[n] x, bool[n] keep) => (float[?] p, float[n] q) <float[n] few> {
        a = Sin(x) q = Cos(a) few = Compress(x, keep) b = Sin(few) p = Cos(b) }"""
    )
    feeds = {"x": floats(4), "keep": np.array([True, False, False, False])}
    with pytest.raises(Exception, match="re-use buffer"):
        run(model, feeds)
    path = fixed(model, tmp_path).path
    np.testing.assert_allclose(run(path, feeds)[0], np.cos(np.sin(feeds["x"][:1])), atol=1e-6)


def test_a_shape_left_from_the_export_is_dropped(tmp_path):
    model = text_model(
        """g (float[n,4] x) => (int64[2] size, float[1,4] y) <float[1,4] a> {
        a = Sin(x) size = Shape(a) y = Cos(a) }"""
    )
    assert "shapes" in offered(shapeviz.load(model).dims())
    assert list(run(model, {"x": floats(3, 4)})[0]) == [1, 4]
    result = fixed(model, tmp_path)
    assert applied(result) == ["shapes"]
    assert list(run(result.path, {"x": floats(3, 4)})[0]) == [3, 4]


@pytest.mark.parametrize(("op", "names"), [("Concat<axis=1>", ["a", "a"]), ("Add", None)])
def test_names_merge_only_where_no_broadcast_can_part_them(op, names, tmp_path):
    model = text_model(f"g (float[a,4] x, float[b,4] y) => (float[?,?] z) {{ z = {op}(x, y) }}")
    result = shapeviz.load(model).fix(tmp_path / "out.onnx", only="merge")
    assert offered(shapeviz.load(model).dims()) == ({"merge"} if names else set())
    if names:
        assert [dims(info)[0] for info in onnx.load(result.path).graph.input] == names
    else:
        assert "broadcast" in why_not(result, "merge")


def test_pinning_folds_shape_arithmetic_and_leaves_ranges_free(tmp_path):
    model = text_model(
        """g (float[B,S] x) => (float[B,S] y) {
        s = Shape(x) n = Gather(s, one) f = Cast<to=1>(n) a = Neg(x) y = Div(a, f) }""",
        one=np.int64(1),
    )
    result = fixed(model, tmp_path, sizes="B=1..8,S=5")
    graph = onnx.load(result.path).graph
    assert dims(graph.input[0]) == dims(graph.output[0]) == ["B", 5]
    assert "Shape" not in ops(result.path)
    x = floats(7, 5)
    np.testing.assert_allclose(run(result.path, {"x": x})[0], -x / 5, rtol=1e-6)


def test_nothing_is_folded_that_holds_only_for_large_sizes(tmp_path):
    model = text_model(
        """g (float[B,S] x) => (int64[2] size, bool[2] empty) {
        head = Slice(x, zero, five, zero) size = Shape(head)
        s = Shape(x) empty = Equal(s, zero) }""",
        zero=[0],
        five=[5],
    )
    path = fixed(model, tmp_path, sizes="S=3").path
    for rows in (0, 2, 9):
        size, empty = run(path, {"x": floats(rows, 3)})
        assert (list(size), list(empty)) == ([min(rows, 5), 3], [rows == 0, False])


@pytest.mark.parametrize("rate", [16000, 8000])
def test_a_pinned_scalar_takes_its_branch_and_is_no_input(rate, tmp_path):
    model, x = text_model(BRANCHES), floats(3, 4)
    assert "pin" in offered(shapeviz.load(model).placement())
    result = fixed(model, tmp_path, sizes={"rate": rate})
    assert copies(result) == (1, 0)
    assert "If" not in ops(result.path)
    expected = run(model, {"x": x, "rate": np.array(rate)})
    np.testing.assert_array_equal(run(result.path, {"x": x}), expected)


def test_nothing_is_pinned_unless_asked(tmp_path):
    model = shapeviz.load(text_model(BRANCHES))
    result = model.fix(tmp_path / "out.onnx", free_dimension_overrides={"N": 2})
    assert "--shape" in why_not(result, "pin")


def test_inputs_must_agree_with_the_pins(tmp_path):
    with pytest.raises(shapeviz.ShapevizError, match="pinned, 2"):
        fixed(text_model(BRANCHES), tmp_path, sizes="N=2", inputs={"x": floats(3, 4)})


def test_the_proof_tells_the_sizes_that_it_chose_from_those_given(tmp_path):
    model = text_model("g (float[B,seq] x) => (float[B,seq] y) { y = Neg(x) }")
    (trial,) = fixed(model, tmp_path, sizes="B=3").proof.trials
    assert (trial.inputs, trial.sizes) == ({"x": (3, 16)}, "B=3; seq=16 (chosen for the proof)")


def test_a_name_that_is_fed_two_sizes_is_split(tmp_path):
    model = text_model("g (float[n] x, float[n] y) => (float[?] z) { z = Add(x, y) }")
    sizes = "x[5],y[1]"
    assert "names" in offered(shapeviz.load(model).dims(sizes))
    graph = onnx.load(fixed(model, tmp_path, sizes=sizes, only="names").path).graph
    assert [dims(info) for info in graph.input] == [["n"], ["y_dim0"]]


@pytest.mark.parametrize(("dim", "cures"), [("N", {"pin"}), ("4", set())])
def test_pinning_is_offered_only_where_something_is_free(dim, cures):
    text = f"""g (float[{dim}] x) => (float[{dim}] y) {{
        s = Shape(x) f = Cast<to=1>(s) a = Neg(x) y = Div(a, f) }}"""
    result = shapeviz.load(text_model(text)).placement(level="disabled")
    assert (len(result.copies), offered(result)) == (1, cures)
