"""Ops that keep or broadcast their inputs' shapes, and reductions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from onnx import TensorProto

from shapeviz.analysis.dims.algebra import select
from shapeviz.analysis.dims.call import Answer, Call, fixed, like, rule
from shapeviz.analysis.dims.facts import INDEX_TYPES, REAL_TYPES, WHOLE_TYPES, Fact
from shapeviz.analysis.dims.polynomial import Dim, Expr, bounds_of
from shapeviz.analysis.dims.rules import elements

BOOL, FLOAT, INT64, UINT8 = (
    TensorProto.BOOL,
    TensorProto.FLOAT,
    TensorProto.INT64,
    TensorProto.UINT8,
)
_TESTS = "Equal Less LessOrEqual Greater GreaterOrEqual"
_REDUCERS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMin": "Min", "ReduceMax": "Max"}


@rule(
    "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh CumProd CumSum Elu Erf Expm1 Gelu "
    "GroupNormalization HardSigmoid HardSwish Hardmax InstanceNormalization LRN LeakyRelu Log1p "
    "LogCumSumExp LogSoftmax LpNormalization MeanVarianceNormalization Mish PRelu ReverseSequence "
    "RotaryEmbedding Scatter ScatterElements ScatterND Selu Shrink Sigmoid Sin Sinh Softmax "
    "Softplus Softsign Swish Tan Tanh TensorScatter ThresholdedRelu Trilu Affine ScaledTanh "
    "ParametricSoftplus ImageScaler Scale"
)
@rule("IsInf IsNaN RegexFullMatch", fixed(BOOL))
@rule(
    "Bernoulli EyeLike RandomNormalLike RandomUniformLike",
    lambda call: [call.get("dtype") or call.elem_type(0)],
)
@rule("Dropout", lambda call: [call.elem_type(0), BOOL if call.opset >= 10 else call.elem_type(0)])
@rule("QuantizeLinear", lambda call: [call.elem_type(2) or call.get("output_dtype") or UINT8])
@rule("DequantizeLinear", lambda call: [call.get("output_dtype") or call.elem_type(1)])
def same_shape(call: Call) -> Answer:
    return call.fact(0).shape


@rule("Identity MemcpyFromHost MemcpyToHost")
def _identity(call: Call) -> Answer:
    return call.fact(0)


@rule("Abs Ceil Exp Floor Log Neg Not Reciprocal Relu Round Sign Sqrt")
def _unary(call: Call) -> Answer:
    x = call.fact(0)
    if x.values is None:
        return x.shape
    values = tuple(elements.apply(call.node.op_type, x.elem_type, value) for value in x.values)
    return Fact(x.elem_type, x.shape, values)


@rule("Clip")
def _clip(call: Call) -> Answer:
    x = call.fact(0)
    values = x.values
    for position, op in ((1, "Max"), (2, "Min")):
        if values is not None and (call.has(position) or call.opset < 11):
            limit = call.fact(position).values if call.has(position) else None
            values = limit and tuple(elements.apply(op, x.elem_type, v, limit[0]) for v in values)
    return Fact(x.elem_type, x.shape, values)


def _cast_type(call: Call) -> Sequence[int]:
    target = call.elem_type(1) or call.get("to")
    return [TensorProto.DataType.Value(target) if isinstance(target, str) else target]


@rule("Cast CastLike", _cast_type)
def _cast(call: Call) -> Answer:
    x, (target,) = call.fact(0), _cast_type(call)
    if target == x.elem_type:
        return x
    values = None
    if x.values is not None and (target in WHOLE_TYPES or target in REAL_TYPES):
        values = tuple(elements.cast(value, target) for value in x.values)
    return Fact(target, x.shape, values, x.peaks if target in INDEX_TYPES else None)


@rule("Add Sub Mul Div Mod Pow Min Max Sum Mean And Or Xor BitShift BitwiseAnd BitwiseOr")
@rule("BitwiseXor StringConcat")
@rule(_TESTS, fixed(BOOL))
def _broadcasting(call: Call) -> Answer:
    first, op = call.fact(0), call.node.op_type
    if call.opset < 7 and call.get("broadcast"):
        return first.shape
    shape = call.broadcast(call.shapes())
    if first.values is not None and op in elements.FOLLOWED and elements.is_small(shape):
        facts = [fact for fact in call.inputs if fact]
        if all(fact.values is not None for fact in facts):
            op = "Fmod" if op == "Mod" and call.get("fmod") else op
            combine = functools.partial(elements.apply, op, first.elem_type)
            columns = zip(*(elements.spread(fact, shape) for fact in facts), strict=True)  # type: ignore[arg-type]
            values = tuple([functools.reduce(combine, column) for column in columns])
            return Fact(BOOL if op in _TESTS.split() else first.elem_type, shape, values)
    if first.elem_type in INDEX_TYPES and op in ("Add", "Mul"):
        return Fact(first.elem_type, shape, peaks=_combined_peak(op, first, call.fact(1)))
    return shape


def _combined_peak(op: str, *facts: Fact) -> tuple[Dim] | None:
    found: list[tuple[Any, ...]] = [fact.peaks or fact.values or () for fact in facts]
    if any(len(peak) != 1 or peak[0] is None for peak in found):
        return None
    (a,), (b,) = found
    if op == "Add":
        return (a + b,)
    scalars = [peak for fact, (peak,) in zip(facts, found, strict=True) if not fact.peaks]
    return (a * b,) if scalars and bounds_of(scalars[0])[0] >= 0 else None


@rule("Where", like(1))
def _where(call: Call) -> Answer:
    shape: tuple[Any, ...] = call.broadcast(call.shapes())
    if call.fact(0).values is None or not elements.is_small(shape):
        return shape

    def choose(condition: Any, a: Any, b: Any) -> Any:
        if isinstance(condition, int):
            return a if condition else b
        is_whole = all(isinstance(value, int | Expr) for value in (condition, a, b))
        return select(condition, a, b) if is_whole else None

    columns = (elements.spread(call.fact(position), shape) for position in range(3))
    return Fact(call.elem_type(1), shape, tuple(map(choose, *columns)))


@rule("DynamicQuantizeLinear", fixed(UINT8, FLOAT, UINT8))
def _dynamic_quantise(call: Call) -> Answer:
    return [call.fact(0).shape, (), ()]


@rule("BatchNormalization", like(0, 3))
def _batch_normalisation(call: Call) -> Answer:
    shape = call.shape(0)
    if len(shape) > 1 and len(call.shape(1)) == 1:
        shape = (shape[0], call.same(shape[1], call.shape(1)[0]), *shape[2:])
    return [shape, *[call.fact(3).shape] * 4]


@rule("LayerNormalization", lambda call: [call.elem_type(0), call.get("stash_type", FLOAT)])
@rule("RMSNormalization", like(1))
@rule("SimplifiedLayerNormalization", lambda c: [c.elem_type(1), c.get("stash_type", FLOAT)])
def _layer_normalisation(call: Call) -> Answer:
    shape = call.shape(0)
    if len(call.node.outputs) == 1:
        return shape
    axis = call.axis(len(shape), -1)
    return [shape, *[shape[:axis] + (1,) * (len(shape) - axis)] * 2]


@rule("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd")
@rule("ReduceSum ReduceSumSquare")
def _reduce(call: Call) -> Answer:
    x, axes = call.fact(0), call.numbers(1, "axes")
    if not axes and call.get("noop_with_empty_axes"):
        return x.shape
    if not axes and not call.get("keepdims", 1) and x.shape is None:
        return ()
    shape = reduced(call, axes or range(len(call.shape(0))))
    if x.values and all(dim == 1 for dim in shape) and call.node.op_type in _REDUCERS:
        combine = functools.partial(elements.apply, _REDUCERS[call.node.op_type], x.elem_type)
        return Fact(x.elem_type, shape, (functools.reduce(combine, x.values),))
    return shape


@rule("ArgMax ArgMin", fixed(INT64))
def _arg_extreme(call: Call) -> Answer:
    return reduced(call, [call.get("axis", 0)])


def reduced(call: Call, axes: Sequence[int]) -> tuple[Dim, ...]:
    shape, keeps = call.shape(0), call.get("keepdims", 1)
    gone = {range(len(shape))[axis] for axis in axes}
    return tuple(1 if at in gone else d for at, d in enumerate(shape) if keeps or at not in gone)
