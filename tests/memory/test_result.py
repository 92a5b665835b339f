"""What a user reads: sentences, subgraphs, devices, budgets, JSON and the command."""

import json

import numpy as np
import pytest

import shapeviz
from shapeviz.cli import main
from shapeviz.errors import OrtError, SettingsError
from shapeviz.pipeline import workspace
from shapeviz.runtime.client import OrtAbsentError
from shapeviz.words import read_bytes
from tests.corpus import DATA
from tests.models import text_model

REPRO = DATA / "memory/repro"
LOOP = """g (float[n,4] x, int64 trips, bool go) => (float[?,?] out, float[?,?,?] every) {
    out, every = Loop(trips, go, x) <body = b (int64 i, bool on, float[n,4] s) =>
        (bool on2, float[n,4] next, float[n,4] slice) {
        on2 = Identity(on) a = Sin(s) c = Cos(a) next = Add(c, s) slice = Neg(c) }> }"""
NONZERO = "g (float[n] x) => (int64[?,?] y) { a = Sin(x) z = NonZero(a) y = Neg(z) }"


def repro(name, sizes=None, **changes):
    return shapeviz.load(REPRO / f"{name}.onnx", level="disabled").memory(sizes, **changes)


def said(result):
    return {s.outputs[0]: e for s, e in zip(result.steps, result.explanations, strict=True)}


def codes(result):
    return [finding.code for finding in result.findings]


def test_each_decision_has_its_sentence():
    steps = said(repro("in_place", {"n": 3}))

    assert steps["r"].sentence == "Relu: r (48 B) gets a new buffer, as the free list is empty."
    assert "b (48 B) overwrites a in place" in steps["b"].sentence
    assert "c (48 B) reuses the buffer of r" in steps["c"].sentence
    assert "the buffer of r is held for a later reuse" in steps["a"].sentence
    assert steps["out"].sentence.endswith("the buffers of r and a are freed.")
    assert "is an alias of x" in said(repro("alias"))["v"].sentence


@pytest.mark.parametrize(
    ("name", "tensor", "reason"),
    [
        ("element_width", "wide", "32-bit elements, not 64-bit"),
        ("dim_distinct", "c", "dim 0 is n, not m"),
        ("equal_bytes", "u", "dim 0 is 3, not 4"),
        ("dim_none", "c", "taken"),
    ],
)
def test_the_free_list_says_why_a_buffer_was_passed_over(name, tensor, reason):
    assert said(repro(name))[tensor].candidates == (("a", reason),)


def test_an_unnamed_dim_matches_nothing():
    step = said(repro("dim_anonymous"))["c"]

    assert "its dim 0 is unnamed" in step.sentence
    assert step.candidates == (("a", "dim 0 is unnamed"),)


def test_time_held_for_a_reuse_shows_and_turning_reuse_off_is_the_best_option():
    result = repro("delayed_free")

    (held,) = (buffer for buffer in result.timeline.buffers if buffer.owner == "a")

    assert held.stays == (("a", 0, 1), ("d", 4, 5))
    assert [item.tensor for item in result.breakdown().by_tensor if item.is_waiting] == ["a"]
    assert (result.peak_bytes, result.tight.size_bytes) == (5120, 4096)
    assert result.session_options[0] == (False, False, 4096, 4096)


@pytest.mark.parametrize(
    ("kind", "peak", "assumed"), [("float", 33, ["else_branch"]), ("int64", 17, [])]
)
def test_an_if_that_the_sizes_do_not_decide_takes_the_higher_branch(kind, peak, assumed):
    model = text_model(f"""g (float[n] x, {kind} k) => (float[?] out) {{
        flag = Cast<to=9>(k)
        out = If(flag) <
            then_branch = t () => (float[?] r) {{ r = Neg(x) }},
            else_branch = e () => (float[?] s) {{ a = Sin(x) s = Cos(a) }}> }}""")

    result = shapeviz.load(model).memory(inputs={"x": np.ones(4), "k": 1})

    assert (result.peak_bytes, list(result.assumed_branches.values())) == (peak, assumed)
    assert ("memory_branch_assumed" in codes(result)) == bool(assumed)


@pytest.mark.parametrize("pattern", [True, False])
@pytest.mark.parametrize("trips", [1, 2, 7])
def test_a_loop_has_the_bytes_of_a_real_run(trips, pattern):
    inputs = {"x": np.ones((5, 4)), "trips": trips, "go": True}

    result = shapeviz.load(text_model(LOOP)).memory(verify=True, inputs=inputs, pattern=pattern)

    assert result.measured.same_order
    assert list(result.measured.live_bytes) == list(result.timeline.live_bytes)
    assert ("repeat" in [step.kind for step in result.steps]) == (trips > 1)


def test_unknown_sizes_leave_the_peak_unknown_until_given_or_measured():
    model = shapeviz.load(text_model(NONZERO), sizes={"n": 10})

    result = model.memory()

    assert (result.peak_bytes, result.timeline.known_peak_bytes) == (None, 40)
    assert "at least 40 B (2 sizes unknown)" in result.verdict
    assert result.to_dict()["tensors"]["z"]["bytes"] is None
    (count,) = result.missing_dims
    assert model.memory({"n": 10, count: 10}).peak_bytes == 160
    assert model.memory(verify=True).peak_bytes == 160


def test_the_tight_plan_holds_for_the_top_of_a_range():
    result = repro("free_list", "n=1..64")

    assert result.upper.peak_bytes == repro("free_list", "n=64").peak_bytes
    assert result.tight.size_bytes == 3 * 64 * 16


def test_a_dim_with_no_range_stays_at_its_assumed_size():
    model = shapeviz.load(text_model("g (float[n,m] x) => (float[n,m] y) { y = Sin(x) }"))

    result = model.memory("n=1..9")

    assert result.sizes.assumed
    assert result.upper.peak_bytes == model.memory("n=9").peak_bytes
    assert model.memory("n=1..").upper.peak_bytes is None


def test_the_largest_size_within_a_budget_is_the_last_that_fits():
    result = repro("free_list", {"n": 3})

    fit = result.largest_within(10_000, "n")

    assert repro("free_list", {"n": fit.size}).peak_bytes == fit.peak_bytes <= 10_000
    assert repro("free_list", {"n": fit.size + 1}).peak_bytes > 10_000
    assert result.largest_within(10, "n").size is None
    assert all(peak == result.peak_bytes // 3 * size for size, peak in result.peak_against("n"))
    with pytest.raises(SettingsError, match="This model's: n"):
        result.peak_against("m")


def test_a_gpu_plan_has_copies_and_a_timeline_for_each_device():
    model = text_model(
        "g (float[n,3,3] x) => (float[?] y) { a = Mul(x, w) d = Det(a) y = Sin(d) }",
        w=np.ones(3, np.float32),
    )

    result = shapeviz.load(model).memory({"n": 2}, provider="cuda")

    gpu, host = result.timelines
    assert [step.kind for step in result.steps] == ["node", "copy", "node", "copy", "node"]
    assert (gpu.device, list(gpu.live_bytes), gpu.weight_bytes) == ("cuda", [72, 72, 0, 8, 16], 12)
    assert (host.device, list(host.live_bytes), host.weight_bytes) == ("cpu", [0, 72, 80, 8, 0], 0)
    assert result.verdict.startswith("Estimated peak memory on CUDA")
    assert "Copy to CPU" in result.explanations[1].sentence
    assert len(result.to_dict()["order"]) == 5


@pytest.mark.parametrize("name", ["order", "dim_minus_one", "if_branch", "unused_output"])
def test_without_ort_the_files_graph_is_planned_as_an_estimate(name, monkeypatch):
    exact = repro(name)

    def absent(*_):
        raise OrtAbsentError("ONNX Runtime cannot be imported.")

    monkeypatch.setattr(workspace, "optimise", absent)
    result = repro(name)

    assert {"ort_absent", "memory_estimate"} <= set(codes(result))
    assert result.to_dict()["tensors"] == exact.to_dict()["tensors"]


def test_a_model_with_no_nodes_has_no_peak():
    result = shapeviz.load(text_model("g (float[2] x) => (float[2] x) {}")).memory(verify=True)

    assert (result.peak_bytes, result.to_dict()["order"]) == (0, [])
    assert "0 B" in repr(result)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": [1.0]}, "no input 'z'. Its inputs: x"),
        ({"x": [[1.0]]}, r"has the shape \[n\], not \[1, 1\]"),
        ({"x": ["a"]}, "takes float"),
        ("missing.npz", "Cannot read missing.npz"),
        (__file__, "is not an .npz file"),
    ],
)
def test_wrong_inputs_get_one_line(inputs, message):
    with pytest.raises(SettingsError, match=message):
        shapeviz.load(text_model(NONZERO)).memory(verify=True, inputs=inputs)


def test_a_run_that_fails_on_made_up_inputs_asks_for_real_ones():
    model = text_model("g (float[1] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")

    with pytest.raises(OrtError, match=r"out of data bounds.*--inputs"):
        shapeviz.load(model).memory(verify=True)


def test_the_command_prints_one_json_object(tmp_path, capsys):
    np.savez(tmp_path / "in.npz", x=np.ones((3, 4)))
    words = ["--verify", "--inputs", str(tmp_path / "in.npz"), "--budget", "1KiB", "--against", "n"]

    status = main(["memory", str(REPRO / "free_list.onnx"), *words, "--json"])

    found = json.loads(capsys.readouterr().out)
    assert (status, found["order"]) == (0, ["a", "b", "c", "d", "e", "out"])
    assert found["measured"]["live_bytes"] == found["live_bytes"]
    assert found["peak_bytes"] == found["measured"]["peak_bytes"] == 144
    assert found["tensors"]["d"].items() >= {"owner": "b", "decision": "reuse", "bytes": 48}.items()
    assert found["tight"]["bytes"] == found["tight"]["lower_bound_bytes"] == 768
    assert found["fits"][0]["size"] == 21


def test_the_command_finds_the_pair_of_a_pasted_error(capsys):
    error = "Shape mismatch attempting to re-use buffer. {2,4} != {5,4}."

    assert main(["memory", str(REPRO / "dim_none.onnx"), "--error", error]) == 0

    assert "That message fits 1 reuse." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "size"),
    [("4096", 4096), ("512MiB", 2**29), ("1.5 GB", 15 * 10**8), ("2g", 2**31), ("1,024 B", 1024)],
)
def test_sizes_in_bytes_are_read_as_people_write_them(text, size):
    assert read_bytes(text) == size
