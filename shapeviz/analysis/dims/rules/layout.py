"""Ops that read shapes, make tensors from them, or rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.call import Answer, Call, Counted, fixed, rule
from shapeviz.analysis.dims.facts import (
    INDEX_TYPES,
    REAL_TYPES,
    WHOLE_TYPES,
    Fact,
    NotKnownError,
    Shape,
    is_opaque,
)
from shapeviz.analysis.dims.polynomial import Dim, Expr, product, symbols_of, total
from shapeviz.analysis.dims.rules import elements

INT64 = TensorProto.INT64


def reshaped(x: Fact, shape: Sequence[Any]) -> Fact:
    values = x.values if x.values is not None and elements.is_small(shape) else None
    peaks = x.peaks if x.peaks and len(x.peaks) == 1 else None
    return Fact(x.elem_type, tuple(shape), values, peaks)


@rule("Shape", fixed(INT64))
def _shape(call: Call) -> Answer:
    dims = call.shape(0)
    if call.node.proto.attribute:
        dims = dims[call.get("start") : call.get("end")]
    return Fact(INT64, (len(dims),), dims)


@rule("Size", fixed(INT64))
def _size(call: Call) -> Answer:
    return Fact(INT64, (), (product(call.shape(0)),))


def _fill_type(call: Call) -> Sequence[int]:
    return [call.get("value").data_type if call.get("value") else TensorProto.FLOAT]


@rule("ConstantOfShape", _fill_type)
def _constant_of_shape(call: Call) -> Answer:
    shape, (elem_type,) = call.values(0), _fill_type(call)
    if elem_type not in (*WHOLE_TYPES, *REAL_TYPES) or not elements.is_small(shape):
        return shape
    fill = onnx.numpy_helper.to_array(call.get("value")).item() if call.get("value") else 0.0
    return Fact(elem_type, shape, (elements.cast(fill, elem_type),) * int(np.prod(shape)))


@rule("Range")
def _range(call: Call) -> Answer:
    operands = [call.scalar(0), call.scalar(1), call.scalar(2, 1)]
    if None in operands:
        return (None,)
    elem_type = call.elem_type(0)
    if elem_type not in INDEX_TYPES:
        span = elements.apply("Sub", elem_type, operands[1], operands[0])
        steps = elements.apply("Div", TensorProto.DOUBLE, span, operands[2])
        count = elements.cast(elements.apply("Ceil", TensorProto.DOUBLE, steps), INT64)
        return (None if count is None else algebra.maximum(count, 0),)
    start, limit, step = operands
    count = algebra.maximum(algebra.ceil_div(limit - start, step), 0)
    if isinstance(count, int) and elements.is_small([count]):
        values = tuple(start + step * at for at in range(count))
        return Fact(elem_type, (count,), values, values[-1:] if step == 1 else None)
    return Fact(elem_type, (count,), peaks=(limit - 1,) if step == 1 else None)


@rule("Reshape")
def _reshape(call: Call) -> Answer:
    x, target = call.fact(0), list(call.operand(1, "shape") or ())
    rest = None
    for axis, dim in enumerate(target):
        if isinstance(dim, int):
            if dim == -1:
                rest = axis
            elif dim == 0 and not call.get("allowzero"):
                target[axis] = None if x.shape is None else x.shape[axis]
        elif is_opaque(dim):
            target[axis] = call.engine.counted(algebra.maximum(dim, 0))
        elif dim.low < 1:
            target[axis] = call.no_less(dim, 1, "premise")
    unknown = [axis for axis, dim in enumerate(target) if dim is None or axis == rest]
    if x.shape is None or len(unknown) > 1:
        most = None if x.shape is None else product(x.shape)
        return tuple(Counted(most) if at in unknown else dim for at, dim in enumerate(target))
    have, want = _unmatched(x.shape, [dim for at, dim in enumerate(target) if at not in unknown])
    if unknown:
        target[unknown[0]] = quotient = algebra.floor_div(have, want)
        want = want * quotient
    if have != want:
        call.check("equal", *algebra.without_common_factor(have, want))
    return reshaped(x, target)


def _unmatched(old: Shape, new: list[Dim]) -> tuple[Dim, Dim]:
    """The products of two shapes, without the formulas that both have."""
    left = []
    for dim in old:
        if isinstance(dim, Expr) and dim in new:
            new.remove(dim)
        else:
            left.append(dim)
    return product(left), product(new)


@rule("Flatten")
def _flatten(call: Call) -> Answer:
    shape, axis = call.shape(0), call.get("axis", 1)
    return reshaped(call.fact(0), (product(shape[:axis]), product(shape[axis:])))


@rule("Unsqueeze")
def _unsqueeze(call: Call) -> Answer:
    shape, axes = list(call.shape(0)), call.numbers(1, "axes") or ()
    places = range(len(shape) + len(axes))
    for axis in sorted([places[axis] for axis in axes]):
        shape.insert(axis, 1)
    return reshaped(call.fact(0), shape)


@rule("Squeeze")
def _squeeze(call: Call) -> Answer:
    shape, axes = call.shape(0), call.numbers(1, "axes")
    if not axes:
        if any(s.kind == "data" for dim in shape for s in symbols_of(dim)):
            raise NotKnownError
        return reshaped(
            call.fact(0),
            [call.no_less(d, 2, "premise") if isinstance(d, Expr) else d for d in shape if d != 1],
        )
    gone = {range(len(shape))[axis] for axis in axes}
    for axis in gone:
        call.same(shape[axis], 1)
    return reshaped(call.fact(0), [dim for at, dim in enumerate(shape) if at not in gone])


@rule("Transpose")
def _transpose(call: Call) -> Answer:
    x, shape = call.fact(0), call.shape(0)
    order = call.get("perm") or range(len(shape))[::-1]
    values = x.values and elements.picked(x, elements.positions(x).transpose(order))
    return reshaped(x._replace(values=values), [shape[axis] for axis in order])


@rule("Expand")
def _expand(call: Call) -> Answer:
    x, old, target = call.fact(0), call.shape(0), call.values(1)
    shape: list[Any] = list(call.broadcast([old, tuple(1 if is_opaque(d) else d for d in target)]))
    for axis in range(-len(target), 0):
        if is_opaque(target[axis]) and (shape[axis] == 1 or isinstance(shape[axis], Expr)):
            shape[axis] = target[axis] if shape[axis] == 1 else None
    if x.values and elements.is_small(shape):
        return reshaped(x._replace(values=elements.spread(x, shape)), shape)
    return reshaped(x._replace(values=None), shape)


@rule("Tile")
def _tile(call: Call) -> Answer:
    x, repeats = call.fact(0), call.values(1)
    shape = tuple(dim * count for dim, count in zip(call.shape(0), repeats, strict=True))
    if x.values and elements.is_small(shape):
        return Fact(x.elem_type, shape, elements.picked(x, np.tile(elements.positions(x), repeats)))
    return reshaped(x._replace(values=None), shape)


@rule("Concat")
def _concat(call: Call) -> Answer:
    return concatenated(call, [fact for fact in call.inputs if fact], call.get("axis", 1))


def concatenated(call: Call, facts: Sequence[Fact], axis: int) -> Fact:
    shapes = [fact.shape for fact in facts if fact.shape is not None]
    if len(shapes) < len(facts):
        raise NotKnownError
    # ORT does not compare an empty input's other dims.
    first, *others = [shape for shape in shapes if 0 not in shape] or shapes[:1]
    shape, axis = list(first), range(len(first))[axis]
    for other in others if len(shape) > 1 else ():
        for at, dim in enumerate(other):
            if at != axis:
                shape[at] = call.same(shape[at], dim)
    shape[axis] = total(other[axis] for other in shapes if len(other) == len(shape))
    values = peaks = None
    if any(fact.values for fact in facts) and elements.is_small(shape):
        parts = [elements.spread(fact, fact.shape or ()) for fact in facts]
        rows = int(np.prod(shape[:axis])) if axis else 1
        values = tuple(
            value
            for row in range(rows)
            for part in parts
            for value in part[row * len(part) // rows : (row + 1) * len(part) // rows]
        )
    if axis == len(shape) - 1 and shape[axis] == len(facts) and any(f.peaks for f in facts):
        peaks = tuple(fact.peaks[0] if fact.peaks else None for fact in facts)
    return Fact(facts[0].elem_type, tuple(shape), values, peaks)


@rule("Split")
def _split(call: Call) -> Answer:
    x, shape, count = call.fact(0), call.shape(0), len(call.node.outputs)
    axis = call.axis(len(shape))
    if sizes := call.operand(1, "split"):
        if not any(map(is_opaque, sizes)):
            call.same(shape[axis], total(sizes))
    elif call.get("num_outputs"):
        part = algebra.ceil_div(shape[axis], count)
        sizes = (*[part] * (count - 1), call.no_less(shape[axis] - part * (count - 1), 0))
    else:
        sizes = (divided(call, shape[axis], count),) * count
    found = [Fact(x.elem_type, (*shape[:axis], size, *shape[axis + 1 :])) for size in sizes]
    if x.values and elements.is_small(sizes):
        parts = np.split(elements.positions(x), np.cumsum(np.array(sizes))[:-1], axis)
        return [f._replace(values=elements.picked(x, p)) for f, p in zip(found, parts, strict=True)]
    return found


def divided(call: Call, dim: Dim, by: Dim) -> Dim:
    """A division that the op demands to be exact."""
    quotient = algebra.floor_div(dim, by)
    if quotient * by != dim:
        call.check("equal", dim, quotient * by)
    return quotient


@rule("Pad")
def _pad(call: Call) -> Answer:
    shape = list(call.shape(0))
    pads = call.operand(1, "pads") or call.get("paddings")
    axes = call.numbers(3) or range(len(shape))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if call.get("mode") == "reflect" and 0 not in shape:
            for pad in (before, after):
                if pad != 0 and not is_opaque(pad):
                    call.no_less(shape[axis], pad + 1)
        shape[axis] = shape[axis] + before + after
    return tuple(shape)
