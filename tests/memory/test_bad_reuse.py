"""Reuses that ORT refuses or warns of, found without a run."""

import gzip
import json
from functools import partial

import pytest

import shapeviz
from shapeviz.errors import SettingsError
from tests.corpus import DATA
from tests.memory.helpers import assert_same_bytes, assert_same_plan, feeds_of
from tests.models import text_model

REPRO = DATA / "memory/repro"
OBSERVED = json.loads(gzip.decompress((REPRO / "observed.json.gz").read_bytes()))["models"]
RUNS = [
    pytest.param(name, run, id=f"{name}-{at}")
    for name, case in OBSERVED.items()
    for at, run in enumerate(case["runs"])
]
TWO_LENGTHS = """g (float[NAME,4] x, float[NAME,4] y) => (float[?,4] p, float[?,4] q) {
    c = Sin(y) q = Cos(c) a = Sin(x) p = Cos(a) }"""


def outcome(result):
    found = [f.severity for f in result.findings if f.code == "reuse_shape_mismatch"]
    return found[0] if found else "ok"


def codes(result):
    return [finding.code for finding in result.findings]


def assert_trigger_fails_in_ort(model, reuse):
    assert reuse.can_fail
    result = model.memory(reuse.trigger, verify=True)
    assert "Shape mismatch attempting to re-use buffer" in result.measured.error


@pytest.mark.parametrize(("name", "run"), RUNS)
def test_each_case_gets_the_outcome_that_ort_showed(name, run):
    plan = partial(shapeviz.load(REPRO / f"{name}.onnx").memory, inputs=feeds_of(run["inputs"]))

    result = plan(level="disabled")

    assert outcome(result) == run["outcome"]
    assert outcome(plan()) == run["outcome_level_all"]
    assert outcome(plan(level="disabled", reuse=False)) == run["outcome_no_reuse"]
    if "message" in run:
        assert result.bad_reuses[0].message == run["message"]
    if name == "loop_body":
        assert (result.peak_bytes, result.pattern_bytes) == (run["peak"], run["pattern_size"])
    elif "steps" in run:
        assert_same_plan(result.timeline, run)
        assert_same_bytes(plan(level="disabled", reuse=False).timeline, run, "_no_reuse")


def test_a_failing_reuse_names_both_tensors_the_name_and_its_declarations():
    result = shapeviz.load(REPRO / "dim_none.onnx").memory("x[2,4],y[5,4]")

    (reuse,) = result.bad_reuses

    assert (reuse.owner, reuse.tenant, reuse.dim_name) == ("a", "c", "None")
    assert reuse.declared_on == (("x", 0), ("y", 0))
    assert "enable_mem_reuse" in reuse.remedy
    assert set(result.findings[0].values) == {"a", "c"}


@pytest.mark.parametrize("name", ["None", "length"])
def test_a_reuse_that_is_safe_by_luck_is_a_risk_with_sizes_that_trigger_it(name):
    model = shapeviz.load(text_model(TWO_LENGTHS.replace("NAME", name)))

    result = model.memory("x[3,4],y[3,4]")

    assert "reuse_shape_risk" in codes(result)
    assert_trigger_fails_in_ort(model, result.bad_reuses[0])


def test_a_name_on_dims_that_the_graph_joins_is_no_risk():
    model = text_model("""g (float[n,4] x, float[n,4] y) => (float[n,8] out) {
        a = Sin(x) b = Cos(a) c = Sin(y) d = Cos(c) out = Concat<axis=1>(d, b) }""")

    result = shapeviz.load(model).memory()

    assert "reuse" in [tensor.decision for tensor in result.timeline.tensors]
    assert result.bad_reuses == ()


@pytest.mark.parametrize(
    ("sizes", "can_fail"),
    [
        ("x[1..8,4],y[1..8,4]", True),
        ("x[8..16,4],y[1..8,4]", False),
        ("x[3,4],y[3,4]", False),
        ("x[500,4]", True),
    ],
)
def test_ranges_decide_whether_ort_can_refuse(sizes, can_fail):
    result = shapeviz.load(REPRO / "dim_none.onnx").memory(sizes)

    assert any(reuse.fails_in_ranges for reuse in result.bad_reuses) == can_fail


def test_one_range_for_a_name_is_one_size():
    model = shapeviz.load(text_model(TWO_LENGTHS.replace("NAME", "length")))

    assert not model.memory("length=1..8").bad_reuses[0].fails_in_ranges
    assert model.memory("x[1..8,4],y[1..8,4]").bad_reuses[0].fails_in_ranges
    assert model.memory("x[1..4,4],y[1..8,4]").bad_reuses[0].fails_in_ranges


def test_a_wrong_declared_shape_is_found():
    model = text_model("""g (float[n,4] x) => (float[?,?] out) <float[n,4] wide> {
        a = Sin(x) b = Cos(a) wide = Concat<axis=0>(b, b) out = Cos(wide) }""")

    result = shapeviz.load(model).memory({"n": 3}, verify=True)

    (reuse,) = result.bad_reuses
    assert (reuse.outcome, reuse.tenant, reuse.dim_name) == ("error", "wide", "n")
    assert ("wide", 0) in reuse.declared_on
    assert reuse.message in result.measured.error


def test_a_size_that_data_decides_is_a_risk():
    model = text_model("""g (float[n] x, float[n] y) => (int64[?,?] p, int64[?,?] q)
        <int64[1,k] a, int64[1,k] b> { a = NonZero(x) p = Neg(a) b = NonZero(y) q = Neg(b) }""")

    result = shapeviz.load(model).memory({"n": 5})

    (reuse,) = result.bad_reuses
    assert (reuse.outcome, reuse.dim_name, reuse.fails_in_ranges) == ("risk", "k", True)
    assert "data" in reuse.text


@pytest.mark.parametrize(("flag", "expected"), [(1, "error"), (0, "risk")])
def test_a_bad_reuse_in_a_branch_is_certain_only_if_the_branch_runs(flag, expected):
    model = text_model("""g (float[n,4] x, float[n,4] y, bool flag) => (float[?,?] out) {
        out = If(flag) <
            then_branch = t () => (float[?,?] r) {
                c = Sin(y) d = Cos(c) a = Sin(x) b = Cos(a) r = Concat<axis=0>(b, d) },
            else_branch = e () => (float[?,?] s) { s = Neg(x) }> }""")
    sizes = {"x": (2, 4), "y": (5, 4), "flag": flag}

    result = shapeviz.load(model, level="disabled").memory(sizes)

    assert [reuse.outcome for reuse in result.bad_reuses] == [expected]


def test_a_pasted_error_leads_to_the_pair_at_any_sizes():
    model = shapeviz.load(REPRO / "dim_none.onnx")
    inputs = feeds_of(OBSERVED["dim_none"]["runs"][0]["inputs"])
    message = model.memory(verify=True, inputs=inputs).measured.error

    (reuse,) = model.memory().locate(message)

    assert (reuse.owner, reuse.tenant) == ("a", "c")
    assert model.memory().locate(message.replace("{2,4}", "{2,4,7}")) == ()
    with pytest.raises(SettingsError, match="Shape mismatch"):
        model.memory().locate("out of memory")


def test_a_reuse_whose_formulas_are_too_large_is_still_judged_at_the_given_sizes():
    names = [[f"{side}{at}" for at in range(8)] for side in "pq"]
    inputs = ", ".join(f"float[{name}] {name}" for side in names for name in side)
    nodes = [
        f"{side}s = Concat<axis=0>({', '.join(own)}) {side}n = Shape({side}s) "
        f"{side}d = Concat<axis=0>({', '.join([f'{side}n'] * 5)})"
        for side, own in zip("pq", names, strict=True)
    ]
    model = text_model(
        f"g ({inputs}) => (float y) <float[k,k,k,k,k] a, float[k,k,k,k,k] b> {{ {' '.join(nodes)} "
        "a = ConstantOfShape(pd) m = ReduceSum<keepdims=0>(a) "
        "b = Expand(m, qd) t = ReduceSum<keepdims=0>(b) y = Add(m, t) }"
    )
    sizes = dict.fromkeys([*names[0], *names[1]], 1) | {"q0": 2}
    (reuse,) = shapeviz.load(model).memory(sizes, level="disabled").bad_reuses
    assert (reuse.tenant, reuse.outcome) == ("b", "error")
