"""Sequences and optionals."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from onnx import TensorProto

from shapeviz.analysis.dims.call import Answer, Call, fixed, rule
from shapeviz.analysis.dims.facts import Fact, is_opaque
from shapeviz.analysis.dims.rules import elements
from shapeviz.analysis.dims.rules.control import common
from shapeviz.analysis.dims.rules.layout import concatenated
from shapeviz.graph import ValueType, type_name


def _sequence(elem_type: int, shape: Any, items: Sequence[Fact] | None = None) -> Fact:
    if items:
        shape = functools.reduce(common, items).shape
    container = ValueType(elem_type, None, "sequence", f"seq(tensor({type_name(elem_type)}))")
    return Fact(elem_type, shape, container=container, items=None if items is None else (*items,))


def _position(call: Call, at: int, default: int) -> int | None:
    position = call.scalar(at, default)
    return position if isinstance(position, int) else None


@rule("SequenceEmpty")
def _empty(call: Call) -> Answer:
    return _sequence(call.get("dtype", TensorProto.FLOAT), None, ())


@rule("SequenceConstruct")
def _construct(call: Call) -> Answer:
    return _sequence(call.elem_type(0), None, [fact for fact in call.inputs if fact])


@rule("SequenceInsert")
def _insert(call: Call) -> Answer:
    sequence, item = call.fact(0), call.fact(1)
    items = list(sequence.items or ())
    position = _position(call, 2, len(items))
    if sequence.items is None or position is None or not elements.is_small([len(items)]):
        return _sequence(item.elem_type, common(sequence, item).shape)
    items.insert(position, item)
    return _sequence(item.elem_type, None, items)


@rule("SequenceErase")
def _erase(call: Call) -> Answer:
    sequence, position = call.fact(0), _position(call, 1, -1)
    if not sequence.items or position is None:
        return sequence._replace(items=None)
    items = list(sequence.items)
    del items[position]
    return _sequence(sequence.elem_type, None, items)


@rule("SequenceAt")
def _at(call: Call) -> Answer:
    sequence, position = call.fact(0), _position(call, 1, 0)
    if sequence.items and position is not None:
        return sequence.items[position]
    return sequence.shape


@rule("SequenceLength", fixed(TensorProto.INT64))
def _length(call: Call) -> Answer:
    items = call.fact(0).items
    return Fact(TensorProto.INT64, (), None if items is None else (len(items),))


@rule("SplitToSequence")
def _split(call: Call) -> Answer:
    elem_type, shape = call.elem_type(0), call.shape(0)
    axis = call.axis(len(shape))
    has_lengths = call.has(1) and bool(call.shape(1))
    # Unlike the standard, ORT heeds `keepdims` when it is given one length for all.
    size, keeps = shape[axis], has_lengths or call.get("keepdims", 1)

    def part(length: Any) -> Fact:
        return Fact(elem_type, (*shape[:axis], *[length][:keeps], *shape[axis + 1 :]))

    lengths = call.values(1) if call.has(1) else (1,)
    if any(map(is_opaque, lengths)):
        return _sequence(elem_type, part(None).shape)
    if has_lengths:
        return _sequence(elem_type, None, [part(length) for length in lengths])
    (step,) = lengths
    if isinstance(size, int) and isinstance(step, int) and elements.is_small([size // step]):
        parts = [part(min(step, size - start)) for start in range(0, size, step)]
        return _sequence(elem_type, None, parts)
    call.engine.gaps[call.node.id] = None
    return _sequence(elem_type, part(1 if step == 1 else None).shape)


@rule("ConcatFromSequence")
def _concat(call: Call) -> Answer:
    sequence, shape = call.fact(0), list[Any](call.shape(0))
    is_new = call.get("new_axis", 0)
    axis = call.axis(len(shape) + is_new)
    if sequence.items and not is_new:
        return concatenated(call, sequence.items, axis)
    shape[axis : axis + 1 - is_new] = [len(sequence.items) if sequence.items else None]
    return tuple(shape)


@rule("SequenceMap")
def _map(call: Call) -> Answer:
    body, engine = call.node.subgraphs["body"], call.engine
    inputs = [
        engine.settled(Fact(fact.elem_type, fact.shape), call.node, name)
        if fact.container
        else fact
        for fact, name in zip(filter(None, call.inputs), body.inputs, strict=True)
    ]
    # A size that is not a number may differ from one item to the next.
    return [
        _sequence(
            out.elem_type, out.shape and tuple(d if isinstance(d, int) else None for d in out.shape)
        )
        for out in engine.run_body(body, inputs, None)
    ]


@rule("OptionalGetElement")
def _optional_element(call: Call) -> Answer:
    fact = call.fact(0)
    if fact.container is None:
        return fact
    if "seq(" in fact.container.text:
        return _sequence(fact.elem_type, fact.shape)
    return call.shape(0)
