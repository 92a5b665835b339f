"""Reasons, causes, remedies and the verdict."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeviz
from shapeviz.analysis import kernels
from tests.models import text_model
from tests.oracles.providers.random_graphs import random_graph
from tests.placement.recorded import corpus_model, probe


def only_reason(result):
    (reason,) = filter(None, result.reasons)
    return reason


def outputs(result, nodes):
    return [result.graph.network.nodes[node].output for node in nodes]


def codes(result):
    return [finding.code for finding in result.findings]


def test_missing_opset_names_the_opsets_that_have_a_kernel():
    result = probe("version_22").placement()
    reason, (cause,) = only_reason(result), result.causes

    assert (reason.code, reason.opset) == ("no_kernel_opset", 22)
    assert reason.opsets == tuple(range(6, 22))
    assert "opsets 6-21" in reason.text
    assert (cause.remedy.kind, cause.remedy.opset, cause.remedy.saves) == ("change_opset", 21, 2)


def test_missing_type_names_the_types_that_have_a_kernel():
    result = probe("no_kernel_type").placement()
    reason, (cause,) = only_reason(result), result.causes

    assert (reason.code, reason.type) == ("no_kernel_type", "tensor(int32)")
    assert "tensor(float)" in reason.types
    assert (cause.remedy.kind, cause.remedy.saves) == ("cast", 2)


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("lstm_clip", "clip"),
        ("lstm_peephole", "P"),
        ("gru_reset_absent", "linear_before_reset"),
        ("convtranspose_asymmetric", "pads"),
        ("argmax_last", "select_last_index"),
    ],
)
def test_refusal_names_the_attribute(name, attribute):
    result = probe(name).placement()

    assert (only_reason(result).code, only_reason(result).attribute) == ("refused", attribute)
    assert result.causes[0].remedy.saves == len(result.copies) > 0


def test_shape_arithmetic_has_its_chain_back_to_the_shape():
    result = probe("shape_chain").placement(level="disabled")
    (concat,) = (node for node in result.graph.network.nodes if node.op_type == "Concat")

    assert outputs(result, result.chain(concat.id)) == ["target", "u", "n", "s"]
    assert "Shape_s, 3 steps back" in result.reasons[concat.id].text
    assert [cause.is_costly for cause in result.causes] == [False]


def test_work_dragged_to_the_cpu_is_costly_without_a_copy_once_it_is_large():
    text = """g (float[1] v, float[N] x) => (float[N] y) {
        s = Shape(v) f = Cast<to=1>(s) m = Mul(f, x) y = Relu(m) }"""
    model = shapeviz.load(text_model(text), level="disabled")

    small, large = (model.placement(sizes={"N": size}) for size in (4, 100_000))

    assert small.copies == large.copies == ()
    assert "harmless" in small.verdict
    assert "Costly: work that follows shape arithmetic" in large.verdict


def test_copies_have_their_bytes_and_their_nodes_in_both_graphs():
    model = text_model(
        """g (float[N,4] x) => (float[N,4] y) {
        i = Identity(x) a = Neg(i) b = Hardmax(a) y = Abs(b) }"""
    )

    result = shapeviz.load(model).placement(sizes={"N": 3})
    down, up = sorted(result.copies, key=lambda copy: copy.tensor)

    assert (down.tensor, down.direction, down.bytes) == ("a", "to_host", 48)
    assert (up.tensor, up.direction, up.bytes) == ("b", "to_device", 48)
    assert outputs(result, (down.producer, *down.readers)) == ["a", "b"]
    assert (down.in_file.value, down.in_file.producer, down.in_file.readers) == ("a", 1, (2,))
    assert [(node.fate, node.provider) for node in result.file_nodes] == [
        ("removed", None),
        ("kept", "cuda"),
        ("kept", "cpu"),
        ("kept", "cuda"),
    ]


def test_a_copy_whose_size_depends_on_data_is_unknown():
    text = """g (float[N] x) => (float[1,?] y) {
        z = NonZero(x) f = Cast<to=1>(z) h = Hardmax(f) y = Neg(h) }"""

    result = shapeviz.load(text_model(text)).placement()

    assert [copy["bytes"] for copy in result.to_dict()["copies"]] == [None, None]
    assert "2 of unknown size" in result.verdict


def test_causes_are_ranked_by_bytes_at_the_current_sizes():
    text = """g (float[A] x, float[B] v) => (float[A] y, float[B] z) {
        a = Neg(x) y = Hardmax(a) b = Neg(v) z = Mean(b, b) }"""
    model = shapeviz.load(text_model(text))

    def titles(**sizes):
        return [cause.title for cause in model.placement(sizes=sizes).causes]

    assert titles(A=9, B=2) == ["no Hardmax kernel", "no Mean kernel"]
    assert titles(A=2, B=9) == ["no Mean kernel", "no Hardmax kernel"]


def test_partitions_say_what_cuts_them():
    result = probe("no_kernel_op").placement()

    found = [(outputs(result, p.nodes), outputs(result, p.cut_by)) for p in result.partitions]

    assert found == [(["a"], ["b"]), (["y"], [])]


@pytest.mark.parametrize(
    ("name", "blockers"),
    [("shape_chain", []), ("no_kernel_op", ["copies"]), ("if_captures_shape", ["control_flow"])],
)
def test_what_blocks_graph_capture(name, blockers):
    result = probe(name).placement(level="disabled")

    assert [blocker.code for blocker in result.capture_blockers] == blockers


def test_kokoro_q8_first_screen_names_the_causes_and_a_remedy():
    result = corpus_model("kokoro_q8").placement()
    worst = result.findings[0]

    assert "547 copies" in result.verdict
    assert all(op in worst.text for op in ("ConvInteger", "MatMulInteger", "DynamicQuantizeLinear"))
    assert "Dequantising would save 530" in result.verdict  # The float model has 17.
    assert "dequantise" in worst.remedy
    assert sum(len(cause.copies) for cause in result.causes) == 547


def test_minilm_fallback_is_harmless():
    result = corpus_model("minilm").placement()

    assert result.verdict.endswith("The fallback is harmless.")
    assert {finding.severity for finding in result.findings} == {"info"}


def test_pinning_a_scalar_input_cures_silero():
    (cause,) = corpus_model("silero_vad").placement().causes

    assert (cause.code, cause.remedy.kind, cause.remedy.saves) == ("host_input", "pin", 1)


def test_cpu_provider_has_all_nodes_and_no_copies():
    result = probe("no_kernel_op").placement("CPUExecutionProvider")

    assert (result.providers, result.copies, result.findings) == (("cpu",) * 3, (), ())


def test_a_node_that_nothing_can_run_is_an_error():
    text = """g (float[1,4,4,4] x) => (float[1,4,4,4] y) {
        y = com.microsoft.GroupNorm<groups=2, activation=0>(x, k, k) }"""
    model = shapeviz.load(text_model(text, k=np.ones(4, np.float32)))

    assert codes(model.placement("cpu")) == ["no_kernel_anywhere"]
    assert model.placement("cuda").providers == ("cuda",)


def test_a_model_that_ort_refuses_is_placed_unoptimised():
    result = shapeviz.load(
        text_model("g (float[4] x) => (float[4] y) { a = local.Odd(x) y = Neg(x) }")
    ).placement()

    assert result.providers == ("cpu", "cuda")
    assert "ort_refused" in codes(result)
    assert "unoptimised" in result.basis


def test_another_version_of_ort_is_flagged(monkeypatch):
    assert "version_mismatch" not in codes(probe("no_kernel_op").placement())
    monkeypatch.setattr(kernels, "table_version", lambda provider: "1.20.1")

    assert "version_mismatch" in codes(probe("no_kernel_op").placement())


def test_an_option_that_changes_kernels_makes_an_estimate():
    result = probe("no_kernel_op").placement(provider_options={"prefer_nhwc": 1})

    assert result.is_estimate
    assert "option_estimate" in codes(result)


@settings(max_examples=40)
@given(st.integers(1000, 10**6), st.sampled_from(["cuda", "webgpu"]))
def test_every_cpu_node_and_copy_has_one_cause(seed, provider):
    result = shapeviz.load(random_graph(seed)).placement(provider, level="disabled")
    on_cpu = [node for node, where in enumerate(result.providers) if where == "cpu"]
    fallbacks = [cause for cause in result.causes if not cause.code.startswith("host_")]

    assert sorted(node for cause in fallbacks for node in cause.nodes) == on_cpu
    assert all(cause.remedy for cause in result.causes if cause.is_costly)
    assert sorted(node for part in result.partitions for node in part.nodes) == [
        node for node in range(len(result.providers)) if node not in on_cpu
    ]
    assert len(json.loads(json.dumps(result.to_dict()))["copies"]) == len(result.copies)


def test_a_quantised_bias_is_not_shape_arithmetic_and_no_cast_cures_it():
    model = text_model(
        "g (float[n,2] x) => (float[n,2] y) { b = DequantizeLinear(q, s)  y = Add(x, b) }",
        q=np.int32([1, 2]),
        s=np.float32(0.5),
    )
    (cause,) = shapeviz.load(model).placement("cuda").causes
    assert cause.title == "no int32 kernel for DequantizeLinear"
    assert (cause.remedy.kind, cause.remedy.saves) == ("dequantize", 1)


@pytest.mark.parametrize(
    ("options", "is_noted"),
    [
        ({"preferredLayout": "NCHW"}, False),
        ({"enableInt64": 1}, False),
        ({"preferredLayout": "nchw"}, True),
        ({"enable_int64": 1}, True),
    ],
)
def test_an_option_that_the_prediction_passes_over_is_named(options, is_noted):
    result = probe("no_kernel_op").placement("webgpu", provider_options=options)

    assert ("option_unused" in codes(result)) == is_noted


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Neg(x) y = Hardmax(a)", "1 of 2 nodes on the CPU, and"),
        ("i = Identity(x) a = Neg(i) y = Hardmax(a)", "1 of ORT's 2 nodes on the CPU, and"),
        ("i = Identity(x) a = Neg(i) y = Abs(a)", "all of ORT's 2 nodes on CUDA, and"),
    ],
)
def test_the_verdict_says_whose_nodes_it_counts_where_the_file_has_others(body, words):
    model = text_model(f"g (float[N,4] x) => (float[N,4] y) {{ {body} }}")

    assert words in shapeviz.load(model).placement().verdict


def test_the_verdict_gives_the_legends_count_too_where_cpu_nodes_are_fused():
    text = """g (float[1,1,4] x) => (float[1,1,5] y) {
        a = Pad(x, pads) s = AveragePool<kernel_shape=[2]>(a) y = Neg(s) }"""
    model = shapeviz.load(text_model(text, pads=[0, 0, 1, 0, 0, 1]), force_cpu="AveragePool")

    assert "1 of ORT's 2 nodes on the CPU (2 of the file's), and" in model.placement().verdict


def test_a_model_that_stays_on_the_device_has_no_finding():
    model = text_model("g (float[4] x) => (float[4] y) { y = Neg(x) }")

    assert codes(shapeviz.load(model).placement()) == []


def test_a_finding_counts_the_cpus_nodes_as_the_verdict_does():
    result = corpus_model("piper").placement()

    assert "674 of ORT's" in result.verdict
    assert "675 nodes (674 on the CPU)" in result.findings[0].text
