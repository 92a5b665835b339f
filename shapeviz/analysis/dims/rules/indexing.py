"""Ops that pick elements."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.call import MICROSOFT, Answer, Call, Counted, fixed, rule
from shapeviz.analysis.dims.facts import Fact, NotKnownError, is_opaque
from shapeviz.analysis.dims.polynomial import Dim, at_least, bounds_of, product
from shapeviz.analysis.dims.rules import elements

INT64 = TensorProto.INT64
# Exporters write "to the end" as any of several huge numbers.
_ENDLESS = 10**9
_KEEPS_ELEMENTS = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
_MOST_STEPS_BACK = 16


@rule("Gather")
def _gather(call: Call) -> Answer:
    x, indices, shape = call.fact(0), call.fact(1), call.shape(0)
    axis = call.axis(len(shape))
    result = (*shape[:axis], *call.shape(1), *shape[axis + 1 :])
    places = indices.values
    if places and all(type(place) is int for place in places):
        call.no_less(shape[axis], max(max(places) + 1, -min(places)))
        if x.values and len(shape) == 1:
            return Fact(x.elem_type, result, tuple([x.values[place] for place in places]))
        if x.values and elements.is_small(result):
            taken = elements.positions(x).take(places, axis)
            return Fact(x.elem_type, result, elements.picked(x, taken))
    else:
        _check_indices(call, [shape[axis]])
    return result


def _check_indices(call: Call, sizes: Sequence[Dim]) -> None:
    """The second input has a column of indices for each size."""
    peaks, values, depth = call.fact(1).peaks or (), call.fact(1).values, len(sizes)
    if values and all(type(value) is int for value in values):
        peaks = tuple(max(values[column::depth]) for column in range(depth))
    for size, peak in zip(sizes, peaks if len(peaks) == depth else (), strict=False):
        if peak is not None and not is_opaque(peak):
            call.no_less(size, peak + 1)


@rule("GatherElements")
def _gather_elements(call: Call) -> Answer:
    if shape := call.fact(0).shape:
        _check_indices(call, [shape[call.axis(len(shape))]])
    return call.fact(1).shape


@rule("GatherND")
@rule("GatherND", domain=MICROSOFT)
def _gather_nd(call: Call) -> Answer:
    shape, (*outer, depth), batch = call.shape(0), call.shape(1), call.get("batch_dims", 0)
    if not isinstance(depth, int):
        raise NotKnownError
    _check_indices(call, shape[batch : batch + depth])
    outer[:batch] = map(call.same, outer[:batch], shape)
    return (*outer, *shape[batch + depth :])


@rule("Slice DynamicSlice")
def _slice(call: Call) -> Answer:
    x, shape = call.fact(0), list[Any](call.shape(0))
    starts, ends = call.operand(1, "starts") or (), call.operand(2, "ends") or ()
    axes = call.numbers(3, "axes") or range(len(starts))
    steps = call.operand(4) or (1,) * len(starts)
    cuts = list(zip(axes, starts, ends, steps, strict=True))
    for axis, *cut in cuts:
        if any(map(is_opaque, cut)) or not isinstance(cut[2], int):
            shape[axis] = Counted(shape[axis], ("slice", shape[axis], *cut))
        else:
            shape[axis] = _slice_length(call, shape[axis], *cut)
    if tuple(shape) == x.shape and all(step == 1 for step in steps):
        return x
    if x.values is None or not all(type(number) is int for cut in cuts for number in cut):
        return tuple(shape)
    slices = [slice(None)] * len(shape)
    for axis, start, end, step in cuts:
        size: Any = call.shape(0)[axis]
        slices[axis] = slice(max(start, -size), None if end >= _ENDLESS else end, step)
    if len(shape) == 1:
        return Fact(x.elem_type, tuple(shape), x.values[slices[0]])
    return Fact(x.elem_type, tuple(shape), elements.picked(x, elements.positions(x)[*slices]))


def _slice_length(call: Call, size: Dim, start: Dim, end: Dim, step: int) -> Dim:
    def place(index: Dim, first: int, last: Dim) -> Dim:
        if isinstance(index, int) and abs(index) >= _ENDLESS and bounds_of(size)[0] < _ENDLESS:
            return last if index > 0 else first
        low, high = bounds_of(index)
        if low < 0 < high and not call.engine.cautious:
            index = call.no_less(index, 0, "premise")
        if bounds_of(index)[0] >= 0:
            return algebra.minimum(index, last)
        from_end = algebra.maximum(index + size, first)
        from_start = algebra.minimum(index if high > 0 else 0, last)
        return algebra.select(algebra.greater_equal(index, 0), from_start, from_end)

    if step > 0:
        span = place(end, 0, size) - place(start, 0, size)
    else:
        # ORT reads the largest integer as "to the end" in this direction too.
        stop = -1 if end in (2**31 - 1, 2**63 - 1) else place(end, -1, size - 1)
        span = algebra.minimum(place(start, 0, size - 1), size - 1) - stop
    return algebra.ceil_div(at_least(algebra.maximum(span, 0), 0), abs(step))


@rule("TopK", lambda call: [call.elem_type(0), INT64])
def _top_k(call: Call) -> Answer:
    shape, (count,) = list[Any](call.shape(0)), call.operand(1, "k") or ()
    axis = call.axis(len(shape), -1)
    if is_opaque(count):
        count = Counted(shape[axis], algebra.maximum(count, 0))
    else:
        call.no_less(shape[axis], count)
    shape[axis] = count
    return tuple(shape)


@rule("OneHot", lambda call: [call.elem_type(2)])
def _one_hot(call: Call) -> Answer:
    shape = list(call.shape(0))
    shape.insert(call.axis(len(shape) + 1, -1), elements.cast(call.scalar(1), INT64))
    return tuple(shape)


@rule("NonZero", fixed(INT64))
def _non_zero(call: Call) -> Answer:
    return max(len(call.shape(0)), 1), _true_count(call, 0)


@rule("Compress")
def _compress(call: Call) -> Answer:
    count = _true_count(call, 1)
    if call.get("axis") is None:
        return (count,)
    shape = list[Any](call.shape(0))
    shape[call.axis(len(shape))] = count
    return tuple(shape)


def _true_count(call: Call, position: int) -> Dim | Counted:
    """One symbol serves every count of the same mask, and of its negation."""
    mask, size = call.fact(position), product(call.shape(position))
    if mask.values is not None and all(isinstance(value, int | float) for value in mask.values):
        return int(np.count_nonzero(mask.values))
    root, negated = _mask_root(call, call.node.inputs[position])
    opposite = call.engine.counted((root, not negated))
    return Counted(size, (root, negated)) if opposite is None else at_least(size - opposite, 0)


def _mask_root(call: Call, name: str) -> tuple[Hashable, bool]:
    network, facts, negated = call.engine.network, call.engine.facts, False
    for _ in range(_MOST_STEPS_BACK):
        if (producer := network.values[name].producer) is None:
            break
        node = network.nodes[producer]
        if node.domain or not node.inputs:
            break
        source, result = facts[node.inputs[0]], facts[name]
        if not (
            node.op_type in (*_KEEPS_ELEMENTS, "Not")
            or (node.op_type == "Expand" and source.shape == result.shape)
            or (node.op_type == "Cast" and TensorProto.BOOL in (source.elem_type, result.elem_type))
        ):
            break
        name, negated = node.inputs[0], negated != (node.op_type == "Not")
    return ("mask", name), negated


@rule("Unique", lambda call: [call.elem_type(0), INT64])
def _unique(call: Call) -> Answer:
    shape = list[Any](call.shape(0))
    if call.get("axis") is None:
        shape = [product(shape)]
    axis = call.axis(len(shape))
    size = shape[axis]
    shape[axis] = count = Counted(size, ("unique", call.node.id))
    return [tuple(shape), (count,), (size,), (count,)]


@rule("NonMaxSuppression", fixed(INT64))
def _non_max_suppression(call: Call) -> Answer:
    batch, classes, boxes = call.shape(1)
    most = call.scalar(2, 0)
    kept = boxes if is_opaque(most) else algebra.minimum(boxes, most)
    return Counted(batch * classes * kept), 3
