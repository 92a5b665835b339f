"""ONNX Runtime's own ops for transformers and quantised models."""

from __future__ import annotations

import functools
from typing import Any

from onnx import TensorProto

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.call import MICROSOFT, RULES, Answer, Call, Counted, fixed, like, rule
from shapeviz.analysis.dims.facts import is_opaque
from shapeviz.analysis.dims.polynomial import Dim
from shapeviz.analysis.dims.rules import elementwise, layout, linear, spatial

FLOAT, INT32 = TensorProto.FLOAT, TensorProto.INT32
contrib = functools.partial(rule, domain=MICROSOFT)

contrib(
    "BiasAdd BiasGelu BiasSoftmax FastGelu Gelu GroupNorm Inverse LongformerAttention MoE QMoE "
    "QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QuickGelu RotaryEmbedding SkipGroupNorm Trilu"
)(elementwise.same_shape)
contrib("BiasDropout", lambda call: [call.elem_type(0), TensorProto.BOOL])(elementwise.same_shape)
rule("BatchNormalization InstanceNormalization LRN", domain=spatial.NHWC)(elementwise.same_shape)
for _same_as_standard in ("QuantizeLinear", "DequantizeLinear", "Range"):
    RULES[MICROSOFT, _same_as_standard] = RULES["", _same_as_standard]
RULES[MICROSOFT, "ExpandDims"] = RULES["", "Unsqueeze"]


@contrib("GemmaRotaryEmbedding", like(1))
def _gemma_rotary_embedding(call: Call) -> Answer:
    return call.shape(1)


@contrib("QLinearAdd QLinearMul")
def _quantised_binary(call: Call) -> Answer:
    return call.broadcast([call.shape(0), call.shape(3)])


@contrib("QLinearWhere", like(1))
def _quantised_where(call: Call) -> Answer:
    return call.broadcast([call.shape(0), call.shape(1), call.shape(4)])


@contrib("QLinearConcat", like(1))
def _quantised_concat(call: Call) -> Answer:
    return layout.concatenated(call, [f for f in call.inputs[2::3] if f], call.get("axis"))


@contrib("QLinearReduceMean")
def _quantised_mean(call: Call) -> Answer:
    return elementwise.reduced(call, call.get("axes"))


@contrib("BiasSplitGelu")
def _bias_split_gelu(call: Call) -> Answer:
    *outer, hidden = call.shape(0)
    return *outer, layout.divided(call, hidden, 2)


@contrib("CDist")
def _distances(call: Call) -> Answer:
    call.same(call.shape(0)[1], call.shape(1)[1])
    return call.shape(0)[0], call.shape(1)[0]


@contrib("GatherBlockQuantized", like(2))
def _gather_quantised(call: Call) -> Answer:
    shape = list(call.shape(0))
    axis = call.axis(len(shape), 0, "gather_axis")
    if call.elem_type(0) == TensorProto.UINT8:
        shape[-1] *= 8 // call.get("bits", 4)
    return *shape[:axis], *call.shape(1), *shape[axis + 1 :]


@contrib(
    "SkipLayerNormalization SkipSimplifiedLayerNormalization",
    lambda call: [call.elem_type(0), FLOAT, FLOAT, call.elem_type(0)],
)
def _skip_normalisation(call: Call) -> Answer:
    shape = call.shape(0)
    call.broadcast([shape, call.shape(1)])
    return [shape, (*shape[:-1], 1), (*shape[:-1], 1), shape]


@contrib("EmbedLayerNormalization", lambda call: [call.elem_type(2), INT32, call.elem_type(2)])
@contrib("QEmbedLayerNormalization", fixed(FLOAT, INT32))
def _embed_normalisation(call: Call) -> Answer:
    ids = call.shape(0)
    for position in (1, 7):
        if call.has(position):
            ids = tuple(map(call.same, ids, call.shape(position)))
    if call.node.op_type.startswith("Q") or not call.has(8):
        call.no_less(call.shape(3)[0], ids[1])
    embedded = (*ids, call.shape(2)[1])
    return [embedded, ids[:1], embedded]


@contrib("Attention DecoderMaskedSelfAttention")
@contrib("QAttention", like(2))
def _attention(call: Call) -> Answer:
    (batch, tokens, features), (rows, columns) = call.shape(0), call.shape(1)
    call.same(features, rows)
    sizes = call.get("qkv_hidden_sizes")
    hidden = sizes[2] if sizes else layout.divided(call, columns, 3)
    heads, past = call.get("num_heads"), 8 if call.node.op_type == "QAttention" else 4
    seen = call.shape(past)[3] if call.has(past) else 0
    seen += 0 if call.get("past_present_share_buffer") else tokens
    return [(batch, tokens, hidden), (2, batch, heads, seen, algebra.floor_div(hidden, heads))]


def _multi_head_types(call: Call) -> list[int]:
    """The model chooses the type of the fourth output, the scores, by declaring it."""
    declared = [call.engine.network.values[name].declared for name in call.node.outputs[3:] if name]
    return [call.elem_type(0)] * 3 + [found.elem_type for found in declared if found]


@contrib("MultiHeadAttention", _multi_head_types)
def _multi_head_attention(call: Call) -> Answer:
    (batch, tokens, *query), heads = call.shape(0), call.get("num_heads")
    if len(query) == 3:
        key = value = (batch, heads, tokens, query[2])
    elif len(packed := call.shape(1)) == 5:
        key = value = (packed[0], heads, packed[1], packed[4])
    else:
        key, value = (linear.by_head(call, position, heads) for position in (1, 2))  # type: ignore[assignment]
    batch, seen = call.same(batch, key[0]), call.same(key[2], value[2])
    stored = seen
    if call.has(8):
        # The cache is a buffer, of which this input says how much is filled.
        stored, seen = call.shape(6)[2], call.values(8)[0] + seen
    elif call.has(6):
        stored = seen = call.shape(6)[2] + seen
    return [
        (batch, tokens, heads * value[3]),
        (batch, heads, stored, key[3]),
        (batch, heads, stored, value[3]),
        (batch, heads, tokens, seen),
    ]


@contrib(
    "GroupQueryAttention",
    lambda call: [
        call.elem_type(0),
        *[call.elem_type(3) or call.elem_type(0)] * 2,
        call.elem_type(0),
    ],
)
def _group_query_attention(call: Call) -> Answer:
    batch, tokens, hidden = call.shape(0)
    heads, shared_heads = call.get("num_heads"), call.get("kv_num_heads")
    size = layout.divided(call, hidden, heads if call.has(1) else heads + 2 * shared_heads)
    past: Dim = 0
    stored_size = size
    if call.has(3):
        past_batch, _, past, stored_size = map(call.same, call.shape(3), call.shape(4))
        batch = call.same(batch, past_batch)
    (seen,) = call.values(6)
    # The cache grows to the total length, unless it is a buffer that is already that long.
    length: Any = Counted(key=("cache", past, seen))
    if call.get("sliding_window_cache"):
        length = call.no_less(past, call.get("local_window_size"))
    elif not is_opaque(seen):
        call.no_less(seen, tokens)
        if not call.has(16):  # With `query_seqlens`, the total is only an upper bound.
            call.no_less(past + tokens, seen)
        length = algebra.maximum(past, seen)
    cache = (batch, shared_heads, length, stored_size)
    return [(batch, tokens, heads * size), cache, cache, (batch, heads, tokens, seen)]
