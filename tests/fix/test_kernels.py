"""The cures for missing kernels: another opset, casts and dequantising."""

import numpy as np
import onnx
import pytest

import shapeviz
from tests.corpus import model_path
from tests.fix.helpers import applied, copies, fixed, floats, offered, ops, run, why_not
from tests.models import text_model

RELU = "g ({0}[N] x) => ({0}[N] y) {{ a = Add(x, x) b = Relu(a) y = Sub(b, x) }}"
RANDOM = np.random.default_rng(0)


def cures_offered(model, provider="cuda"):
    return offered(shapeviz.load(model).placement(provider))


@pytest.mark.parametrize("provider", ["cuda", "webgpu"])
def test_the_opset_moves_and_all_else_stays(provider, tmp_path):
    model = text_model(
        "g (float[N,300] x) => (float[N,300] y) { a = Add(x, w) b = Elu(a) y = Abs(b) }",
        22,
        w=floats(300),
    )
    model.doc_string, model.producer_name, model.model_version = "about", "exporter", 7
    model.graph.doc_string = model.graph.node[1].doc_string = "why"
    for part in (model, model.graph, model.graph.node[1], model.graph.initializer[0]):
        part.metadata_props.add(key="k", value="v")
    assert cures_offered(model, provider) == {"opset"}
    result = fixed(model, tmp_path, provider=provider)
    assert copies(result) == (2, 0)
    written = onnx.load(result.path)
    model.opset_import[0].version = 21
    assert onnx.printer.to_text(written) == onnx.printer.to_text(model)
    assert written.graph.initializer == model.graph.initializer
    assert written.graph.node[1].metadata_props == model.graph.node[1].metadata_props
    assert (written.graph.node[1].doc_string, written.graph.metadata_props[0].key) == ("why", "k")


@pytest.mark.parametrize("provider", ["cuda", "webgpu"])
def test_a_cast_keeps_values_that_float_would_round(provider, tmp_path):
    model = text_model(RELU.format("int32"))
    assert cures_offered(model, provider) == {"cast"}
    result = fixed(model, tmp_path, provider=provider)
    assert (applied(result), copies(result)) == (["cast"], (2, 0))
    feeds = {"x": np.array([2**30 - 1, 2**24 + 1, -5, 0, -(2**30)], np.int32)}
    np.testing.assert_array_equal(run(result.path, feeds), run(model, feeds))


def test_no_cast_is_made_that_could_lose_values(tmp_path):
    model = text_model("""g (int32[N] x) => (int32[N] y) {
        a = Add(x, x) w = Cast<to=7>(a) b = Neg(w) c = Cast<to=6>(b) y = Add(c, c) }""")
    result = shapeviz.load(model).fix(tmp_path / "out.onnx", provider="webgpu")
    assert "No type with a kernel gives the same values" in why_not(result, "cast")
    assert result.path is None


def quantised(body, shape, **constants):
    text = f"""g (float[{shape}] x) => (float[{",".join("?" * len(shape.split(",")))}] y) {{
        q, q_scale, q_zero = DynamicQuantizeLinear(x) scale = Mul(q_scale, w_scale) {body} }}"""
    return text_model(text, **constants)


def test_matmul_gets_its_weights_back_by_column(tmp_path):
    w, scale = RANDOM.integers(-63, 63, (32, 24), np.int8), np.abs(floats(24)) / 100
    body = "i = MatMulInteger(q, w, q_zero, w_zero) f = Cast<to=1>(i) m = Mul(f, scale) y = Neg(m)"
    model = quantised(body, "N,32", w=w, w_scale=scale, w_zero=np.zeros(24, np.int8))
    assert "dequantize" in cures_offered(model)
    assert shapeviz.load(model).fix(tmp_path / "unasked.onnx").path is None
    result = fixed(model, tmp_path, only=["dequantize"])
    assert ops(result.path) == ["MatMul", "Neg"]
    assert 0 < result.proof.trials[0].dequantize_errors[0].error < 0.02
    x = floats(3, 32)
    np.testing.assert_allclose(run(result.path, {"x": x})[0], -x @ (w * scale), atol=1e-4)


def test_conv_gets_its_bias_back_unrounded_and_other_cures_are_still_proved(tmp_path):
    w, bias = RANDOM.integers(0, 255, (4, 2, 3), np.uint8), floats(4)
    body = """d = Div(bias, scale) fl = Floor(d) whole = Cast<to=6>(fl) b = Reshape(whole, to)
        i = ConvInteger<pads=[1,1]>(q, w, q_zero, w_zero) s = Add(i, b)
        f = Cast<to=1>(s) y = Mul(f, scale)"""
    scale, zero = np.float32(0.01), np.uint8(120)
    model = quantised(body, "1,2,N", w=w, w_scale=scale, w_zero=zero, bias=bias, to=[1, -1, 1])
    result = fixed(model, tmp_path, dequantize=True, sizes="N=9")
    assert (applied(result), result.proof.largest_error) == (["dequantize", "pin"], 0)
    conv = "g (float[1,2,N] x) => (float[1,4,N] y) { y = Conv<pads=[1,1]>(x, w, b) }"
    expected = text_model(conv, w=(w.astype(np.float32) - zero) * scale, b=bias)
    feeds = {"x": floats(1, 2, 9)}
    np.testing.assert_allclose(run(result.path, feeds), run(expected, feeds), atol=1e-5)


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        ("y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z, b)", {"w": (8, 6), "s": (6,)}),
        (
            """q, qs, qz = DynamicQuantizeLinear(x)
            y = com.microsoft.MatMulIntegerToFloat(q, w, qs, s, qz, z, b)""",
            {"w": (8, 6), "s": ()},
        ),
        (
            """all, y = com.microsoft.DynamicQuantizeLSTM<hidden_size=8, direction="bidirectional">(
                x, w, w, "", "", "", "", "", s, z, s, z)""",
            {"w": (2, 8, 32), "s": (2, 32)},
        ),
    ],
    ids=["matmul", "to_float", "lstm"],
)
def test_fused_operators_come_back_within_rounding(body, shapes, tmp_path):
    model = text_model(
        f"g (float[5,2,8] x) => (float[?,?,?] y) {{ {body} }}",
        w=RANDOM.integers(-63, 63, shapes["w"], np.int8),
        s=RANDOM.uniform(0.005, 0.02, shapes["s"]).astype(np.float32),
        z=np.zeros(shapes["s"], np.int8),
        b=floats(6),
    )
    result = fixed(model, tmp_path, dequantize=True)
    assert {"MatMul", "LSTM"} & set(ops(result.path))
    assert 0 < result.proof.trials[0].dequantize_errors[0].error < 0.03


def test_an_unknown_pattern_is_left_and_named(tmp_path):
    body = "i = MatMulInteger(q, w, q_zero) f = Cast<to=1>(i) y = Div(f, scale)"
    model = quantised(body, "N,2", w=np.ones((2, 2), np.int8), w_scale=np.float32(2))
    result = shapeviz.load(model).fix(tmp_path / "out.onnx", dequantize=True)
    assert "unknown pattern" in why_not(result, "dequantize")
    assert not cures_offered(model)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [("minilm_q8", {"dequantize": True}, (84, 0)), ("silero_vad", {"sizes": "sr=16000"}, (1, 0))],
)
def test_real_models_lose_their_copies(name, options, counts, tmp_path):
    assert copies(fixed(model_path(name), tmp_path, **options)) == counts


@pytest.mark.parametrize("provider", ["cuda", "webgpu"])
@pytest.mark.parametrize(
    "body",
    [
        "d = DequantizeLinear(q, s, z) b = DequantizeLinear(bias, s) y = Add(d, b)",
        """m = QLinearMatMul(q, s, z, w, s, z, s, z) f = Flatten(m)
        n = QLinearMatMul(f, s, z, w, s, z, s, z) y = DequantizeLinear(n, s, z)""",
    ],
    ids=["qdq", "qoperator"],
)
def test_static_quantisation_is_sent_to_the_float_model(body, provider, tmp_path):
    model = text_model(
        f"g (float[N,64] x) => (float[N,64] y) {{ a = Neg(x) q = QuantizeLinear(a, s, z) {body} }}",
        s=np.float32(0.1),
        z=np.uint8(128),
        w=np.ones((64, 64), np.uint8),
        bias=np.ones(64, np.int32),
    )
    result = shapeviz.load(model).placement(provider, sizes="N=1000")
    (finding,) = (finding for finding in result.findings if finding.code == "costly_fallback")
    assert finding.cure is None
    assert "fix cannot undo" in finding.remedy
    assert f"The float model would save {len(result.copies)} cop" in result.verdict
    assert "--dequantize" not in why_not(shapeviz.load(model).fix(tmp_path / "o"), "dequantize")


@pytest.mark.parametrize(
    ("kind", "op", "provider", "advice"),
    [
        ("int64", "Sub(a, x)", "webgpu", "in place of int64"),
        ("int64", 'Einsum<equation="i->i">(a)', "cuda", "if the values fit"),
        ("int16", "Relu(a)", "cuda", "Cast around Relu"),
    ],
    ids=["no cast", "not exact", "no proof"],
)
def test_no_cast_is_offered_that_fix_would_not_make(kind, op, provider, advice):
    model = text_model(f"g ({kind}[N] x) => ({kind}[N] y) {{ a = Concat<axis=0>(x) y = {op} }}")
    result = shapeviz.load(model).placement(provider, sizes="N=5000", level="disabled")
    assert any(advice in (finding.remedy or "") for finding in result.findings)
    assert not offered(result)


def test_no_cure_is_offered_for_a_recording_which_has_no_weights(tmp_path):
    text = "g (float[N,300] x) => (float[N,300] y) { a = Add(x, w) b = Elu(a) y = Abs(b) }"
    shapeviz.load(text_model(text, 22, w=floats(300))).record(tmp_path / "r.json", "cpu")
    explorer = shapeviz.load(tmp_path / "r.json").show(provider="cuda", recording=None)
    answers = explorer._presenter.finished().answers
    assert (offered(answers.placement), offered(answers)) == ({"opset"}, set())
