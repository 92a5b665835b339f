"""Matrix products, recurrent layers and attention."""

from __future__ import annotations

from onnx import TensorProto

from shapeviz.analysis.dims.call import MICROSOFT, Answer, Call, fixed, like, rule
from shapeviz.analysis.dims.facts import Shape
from shapeviz.analysis.dims.polynomial import Dim
from shapeviz.analysis.dims.rules.layout import divided


def matrix_product(call: Call, a: Shape, b: Shape) -> Shape:
    call.same(a[-1], b[-2] if len(b) > 1 else b[0])
    if len(b) <= 2:
        return a[:-1] + b[1:]
    return call.broadcast([a[:-2], b[:-2]]) + a[-2:-1] + b[-1:]


@rule("MatMul")
@rule("MatMulInteger", fixed(TensorProto.INT32))
@rule("MatMulInteger16", fixed(TensorProto.INT32), MICROSOFT)
@rule("DynamicQuantizeMatMul GemmFastGelu", domain=MICROSOFT)
@rule("MatMulIntegerToFloat", like(2), MICROSOFT)
def _matmul(call: Call) -> Answer:
    return matrix_product(call, call.shape(0), call.shape(1))


@rule("QLinearMatMul", like(7))
def _quantised_matmul(call: Call) -> Answer:
    return matrix_product(call, call.shape(0), call.shape(3))


def _transposed(call: Call, position: int, letter: str) -> Shape:
    shape = call.shape(position)
    if len(shape) > 2 and call.get(f"transBatch{letter}"):
        shape = (*shape[1:-1], shape[0], shape[-1])
    if len(shape) > 1 and call.get(f"trans{letter}"):
        shape = (*shape[:-2], shape[-1], shape[-2])
    return shape


@rule("Gemm")
@rule("FusedGemm FusedMatMul FusedMatMulActivation TransposeMatMul", domain=MICROSOFT)
def _gemm(call: Call) -> Answer:
    shape = matrix_product(call, _transposed(call, 0, "A"), _transposed(call, 1, "B"))
    if call.has(2) and call.fact(2).shape is not None:
        call.broadcast([shape, call.shape(2)])
    return shape


@rule("QGemm", lambda call: [call.elem_type(8) or TensorProto.FLOAT], MICROSOFT)
def _quantised_gemm(call: Call) -> Answer:
    return matrix_product(call, _transposed(call, 0, "A"), _transposed(call, 3, "B"))


@rule("MatMulNBits MatMulBnb4", domain=MICROSOFT)
def _packed_matmul(call: Call) -> Answer:
    weights = call.get("K"), call.get("N")
    return matrix_product(call, call.shape(0), weights if call.get("transB", 1) else weights[::-1])


@rule("Einsum")
def _einsum(call: Call) -> Answer:
    equation = call.get("equation").replace(" ", "").replace("...", ".")
    operands, arrow, result = equation.partition("->")
    sizes: dict[str, Shape] = {".": ()}
    for letters, shape in zip(operands.split(","), call.shapes(), strict=True):
        at = 0
        for letter in letters:
            width = len(shape) - len(letters) + 1 if letter == "." else 1
            sizes[letter] = call.broadcast([sizes.get(letter, ()), shape[at : at + width]])
            at += width
    if not arrow:
        result = "." + "".join(sorted(c for c in sizes if c != "." and operands.count(c) == 1))
    return tuple(dim for letter in result for dim in sizes[letter])


@rule("GRU LSTM RNN")
@rule("DynamicQuantizeLSTM", domain=MICROSOFT)
def _recurrent(call: Call) -> Answer:
    batch_first = call.get("layout", 0)
    steps, batch, features = call.shape(0)
    if batch_first:
        steps, batch = batch, steps
    if not call.node.domain:
        call.same(features, call.shape(1)[2])
    for position in (5, 6):
        if call.has(position) and call.fact(position).shape:
            batch = call.same(batch, call.shape(position)[0 if batch_first else 1])
    directions = 2 if call.get("direction") == "bidirectional" else 1
    hidden = call.get("hidden_size") or call.shape(2)[2]
    if batch_first:
        return [(batch, steps, directions, hidden), *[(batch, directions, hidden)] * 2]
    return [(steps, directions, batch, hidden), *[(directions, batch, hidden)] * 2]


def by_head(call: Call, position: int, heads: int) -> Shape:
    """A query, key or value as (batch, heads, tokens, head size)."""
    shape = call.shape(position)
    if len(shape) == 4:
        return shape
    batch, tokens, hidden = shape
    return batch, heads, tokens, divided(call, hidden, heads)


@rule("Attention", like(0, 0, 2, 0))
def _attention(call: Call) -> Answer:
    batch, heads, tokens, size = by_head(call, 0, call.get("q_num_heads"))
    key, value = (by_head(call, position, call.get("kv_num_heads")) for position in (1, 2))
    batch = call.same(call.same(batch, key[0]), value[0])
    seen: Dim = call.same(key[2], value[2]) + (call.shape(4)[2] if call.has(4) else 0)
    is_split = len(call.shape(0)) == 4
    return [
        (batch, heads, tokens, value[3]) if is_split else (batch, tokens, heads * value[3]),
        (batch, key[1], seen, call.same(size, key[3])),
        (batch, value[1], seen, value[3]),
        (batch, heads, tokens, seen),
    ]
