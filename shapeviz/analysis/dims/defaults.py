"""Typical sizes, at which the model runs, for the dims that the user left out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from shapeviz.analysis.dims.conditions import candidates, holds, met_at, symbols_in
from shapeviz.analysis.dims.evaluation import Evaluator
from shapeviz.analysis.dims.facts import INDEX_TYPES, Check
from shapeviz.analysis.dims.inputs import InputSymbol
from shapeviz.analysis.dims.polynomial import Dim, Symbol, all_terms, as_symbol, symbols_of
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.graph.sizes import Extent


class _Role(NamedTuple):
    """A second dim of one role is `stride` larger, so that classes can be told apart."""

    size: int
    stride: int


_BATCH, _CHANNELS, _COUNT = _Role(2, 1), _Role(3, 1), _Role(8, 2)
_PAST, _SEQUENCE, _SIDE = _Role(64, 8), _Role(128, 32), _Role(224, 32)
_SIGNAL, _AUDIO = _Role(512, 128), _Role(16000, 1600)
_ROLES_BY_NAME = (
    (r"batch|^(b|bs)$", _BATCH),
    (r"past|cache", _PAST),
    (r"height|width|^[hw]$", _SIDE),
    (r"channel|^c$", _CHANNELS),
    (r"samples|audio|wav", _AUDIO),
    (r"seq|len|token|time|frame|step", _SEQUENCE),
)
_MOST_ROLE_STEPS = 8


def assume(shapes: Shapes, asked: Mapping[Symbol, Extent], are_one: bool) -> dict[Symbol, int]:
    """A size for every symbol of the inputs. Those that were asked for are kept."""
    values = {symbol: item.value for symbol, item in asked.items() if item.value is not None}
    movable: dict[Symbol, Extent] = {}
    for item in shapes.input_symbols:
        if (symbol := item.symbol) in values:
            continue
        extent = asked.get(symbol, Extent())
        is_one = are_one and symbol.kind == "dim"
        size = 1 if is_one else _typical(shapes, item, _taken(values))
        values[symbol] = max(
            min(size, size if extent.high is None else extent.high), extent.low or 0
        )
        if not is_one:
            movable[symbol] = extent
    if movable:
        _mend(shapes, values, movable)
    return values


def _taken(values: Mapping[Symbol, int]) -> set[int]:
    """A size that data decides follows from the inputs, so it must not move them."""
    return {size for symbol, size in values.items() if symbol.kind != "data"}


def _typical(shapes: Shapes, item: InputSymbol, taken: set[int]) -> int:
    if item.symbol.kind == "scalar":
        if item.symbol.high == 1:
            return 0
        tested = (v for n in shapes.network.nodes if n.op_type == "If" for v in n.inputs[:1] if v)
        conditions = (value for name in tested for value in shapes.elements(name) or ())
        for size in (s for dim in conditions for s in _compared_with(item.symbol, dim or 0)):
            return size
    size, stride = _role(shapes, item)
    sizes = range(size, size + stride * _MOST_ROLE_STEPS, stride)
    return next((size for size in sizes if size not in taken), size)


def _compared_with(symbol: Symbol, dim: Dim) -> Iterator[int]:
    for atom in (atom for atoms, _ in all_terms(dim) for atom in atoms):
        for arg in atom.args:
            if atom.op == "zero" and isinstance(gap := symbol.dim - arg, int) and gap > 0:
                yield gap
            yield from _compared_with(symbol, arg)


def _role(shapes: Shapes, item: InputSymbol) -> _Role:
    if item.symbol.kind == "scalar":
        return _COUNT
    for pattern, role in _ROLES_BY_NAME:
        if re.search(pattern, item.declared or "", re.IGNORECASE):
            return role
    name, axis = item.axes[0]
    fact = shapes.engine.facts[name]
    shape = fact.shape or ()
    if axis == 0 and len(shape) > 1:
        return _BATCH
    if fact.elem_type in INDEX_TYPES or len(shape) in (1, 3):
        return _SEQUENCE
    if len(shape) == 2:
        return _SIGNAL
    if axis == 1 and shape[-1] not in (1, 3, 4):
        return _CHANNELS
    return _SIDE if len(shape) == 4 else _PAST


def _mend(shapes: Shapes, values: dict[Symbol, int], movable: dict[Symbol, Extent]) -> None:
    """Move each symbol at most once, starting with the conditions that leave the least choice."""
    conditions = shapes.conditions
    wanted = {check: _as_wanted(check) for check in conditions.all}
    unmet: dict[Check, None] = {}

    def review(checks: tuple[Check, ...] | list[Check]) -> None:
        at = Evaluator(values)
        for check in checks:
            left, right = at(check.left), at(check.right)
            unmet.pop(check, None)
            applies = left is not None and right is not None and at(check.guard) != 0
            if applies and not holds(wanted[check], left, right):
                unmet[check] = None

    def choices(check: Check) -> list[Symbol]:
        return sorted((s for s in symbols_in(check) if s in movable), reverse=True)

    review(conditions.all)
    while unmet:
        check = min(unmet, key=lambda check: len(choices(check)))
        del unmet[check]
        bare = as_symbol(check.left) if wanted[check] is not check else None
        for symbol in sorted(choices(check), key=lambda symbol: symbol is not bare):
            related = conditions.by_symbol[symbol]
            binding = [wanted[check], *(c for c in related if choices(c) == [symbol])]
            size = _best_size(symbol, movable[symbol], binding, related, values)
            if size is not None:
                values[symbol] = size
                del movable[symbol]
                review(related)
                break


def _as_wanted(check: Check) -> Check:
    """A dim that must cover a sum of others, such as a mask's length, is typically that sum."""
    parts = symbols_of(check.right)
    is_cover = check.kind == "at_least" and as_symbol(check.left) and len(parts) > 1
    return check._replace(kind="equal") if is_cover else check


def _best_size(
    symbol: Symbol,
    extent: Extent,
    binding: list[Check],
    related: list[Check],
    values: Mapping[Symbol, int],
) -> int | None:
    others = {other: size for other, size in values.items() if other is not symbol}
    points = candidates(symbol, binding, others)
    points = points[(points >= (extent.low or 0)) & (points <= (extent.high or points[-1]))]
    points = points[np.all(met_at(symbol, points, binding, others), axis=0)]
    if not points.size:
        return None
    failures = -np.sum(met_at(symbol, points, related, others), axis=0)
    distance = np.abs(np.log2((points + 0.5) / (max(values[symbol], 0) + 0.5)))
    roundness = np.log2(np.gcd(points, 64)) * (values[symbol] >= 32)
    is_taken = np.isin(points, [0, 1, *_taken(others)])
    return int(points[np.lexsort((distance - roundness / 2 + is_taken, failures))[0]])
