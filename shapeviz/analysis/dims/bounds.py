"""Upper bounds: the most that each dim can be while the inputs stay within their ranges."""

from __future__ import annotations

import math
from functools import cached_property

from shapeviz.analysis.dims.algebra import solve_for
from shapeviz.analysis.dims.choice import Choice
from shapeviz.analysis.dims.conditions import symbols_in
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.evaluation import Ranges
from shapeviz.analysis.dims.facts import Axis, Check
from shapeviz.analysis.dims.polynomial import Dim, Interval, Symbol, symbols_of
from shapeviz.analysis.dims.request import is_ranged
from shapeviz.analysis.dims.shapes import Shapes, tensor_shape
from shapeviz.graph.sizes import Extent


class Bounds:
    """A size that was given bounds its dim. One that was assumed does not."""

    def __init__(self, shapes: Shapes, choice: Choice) -> None:
        self._shapes, self._choice = shapes, choice
        self._sources = dict(shapes.data_symbols) | shapes.engine.sources
        self._stands_for: dict[Symbol, Symbol] = {}
        self._ranges = Ranges(self._symbol_range)

    @property
    def are_points(self) -> bool:
        """Whether every bound is simply the size."""
        choice = self._choice
        extents = [choice.asked.get(symbol, Extent()) for symbol in choice.symbols.values()]
        extents += choice.request.axes.values()
        return all(extent.value is not None and not is_ranged(extent) for extent in extents)

    def shape(self, value_id: str) -> tuple[int | None, ...] | None:
        if (shape := tensor_shape(self._engine.facts[value_id])) is None:
            return None
        highs = (self._ranges(dim)[1] for dim in shape)
        return tuple(max(int(high), 0) if high < math.inf else None for high in highs)

    def lacking(self, value_id: str) -> tuple[str, ...]:
        found: set[Symbol] = set()
        pending = list(tensor_shape(self._engine.facts[value_id]) or ())
        while pending:
            if self._ranges(dim := pending.pop())[1] < math.inf:
                continue
            for symbol in symbols_of(dim):
                source = self._sources.get(symbol)
                if source and source.most is not None:
                    pending.append(source.most)
                elif self._ranges(symbol.dim)[1] == math.inf:
                    found.add(self._stands_for.get(symbol, symbol))
        return tuple(symbol.name for symbol in sorted(found))

    @cached_property
    def _engine(self) -> Engine:
        """The formulas, or new ones if these rest on something that the ranges do not grant."""
        file, choice = self._shapes.file, self._choice
        differing = {
            axis: extent
            for axis, extent in choice.request.axes.items()
            if extent != choice.asked.get(file.inputs.symbol_at.get(axis))  # type: ignore[arg-type]
        }
        if not differing and not file.engine.gaps and all(map(self._grants, file.conditions.all)):
            return self._shapes.engine
        spans = {axis: self._ranges(symbol.dim) for axis, symbol in file.inputs.symbol_at.items()}
        spans |= {axis: _span(extent) for axis, extent in differing.items()}
        dims: dict[Axis, Dim] = {}
        made: dict[object, Dim] = {}
        for axis, (low, high) in spans.items():
            original = file.inputs.symbol_at.get(axis)
            key = axis if axis in differing else original
            if key not in made:
                name = original.name if original else f"axis {axis[1]} of {axis[0]}"
                symbol = Symbol(name, "dim", max(low, 1), high)
                self._stands_for[symbol] = original or symbol
                made[key] = int(low) if low == high else symbol.dim
            dims[axis] = made[key]
        inputs = file.inputs.facts(dims, choice.request.ranks)
        engine = Engine(file.network, inputs, hint=file.engine.facts.__getitem__, cautious=True)
        self._sources |= engine.sources
        if self._shapes is not file:
            engine = self._shapes.following(engine, self._shapes.engine.facts.__getitem__)
        return engine

    def _grants(self, check: Check) -> bool:
        """Whether what the formulas take for granted at a node holds throughout the ranges."""
        if check.kind == "broadcast":
            return self._ranges(check.left)[0] > 1 or self._ranges(check.right)[1] <= 1
        if check.kind != "premise" or any(s.kind == "data" for s in symbols_in(check)):
            return True
        return self._ranges(check.left)[0] >= self._ranges(check.right)[1]

    def _symbol_range(self, symbol: Symbol) -> Interval:
        if symbol in self._stands_for:
            return symbol.low, symbol.high
        low, high = self._own_range(symbol)
        if (source := self._sources.get(symbol)) and source.most is not None:
            high = min(high, self._ranges(source.most)[1])
        for check in self._shapes.file.conditions.by_symbol.get(symbol, ()):
            is_open = high == math.inf and check.kind == "equal" and check.guard == 1
            if is_open and (formula := solve_for(symbol, check.left, check.right)) is not None:
                high = Ranges(self._own_range)(formula)[1]
        return low, max(low, high)

    def _own_range(self, symbol: Symbol) -> Interval:
        extent = self._choice.asked.get(symbol, Extent())
        low, high = _span(extent, symbol.low)
        if low == high:
            return low, high
        if self._choice.request.unspecified_are_one and symbol.kind == "dim" and extent == Extent():
            return 1, 1
        limit = self._shapes.file.conditions.limit(symbol)
        return low, min(high, max(limit, self._choice.values.get(symbol, 0)))


def _span(extent: Extent, least: float = 1) -> Interval:
    if extent.value is not None and not is_ranged(extent):
        return extent.value, extent.value
    low = min(least, extent.value or least) if extent.low is None else extent.low
    return low, math.inf if extent.high is None else extent.high
