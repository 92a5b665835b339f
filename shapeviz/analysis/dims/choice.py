"""One choice of sizes for a model: those asked for, and those assumed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from shapeviz.analysis.dims.algebra import substitute
from shapeviz.analysis.dims.defaults import assume
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.evaluation import Evaluator
from shapeviz.analysis.dims.facts import Axis, Fact
from shapeviz.analysis.dims.polynomial import Expr, Symbol
from shapeviz.analysis.dims.request import Request, is_ranged
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.graph.sizes import Extent
from shapeviz.words import listed

_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class FreeDim:
    """A slider. `name` is a key for `sizes={name: n}`, and `low` plus any `step`s is valid."""

    name: str
    value: int | None
    low: int
    high: int | None
    step: int
    assumed: bool
    kind: Literal["dim", "scalar", "data"]


class Choice:
    """The sizes of the file's inputs, which hold for ORT's graphs too.

    Attributes:
        asked: For each symbol, what was asked for on the first of its axes that has a size.
        values: Each symbol's size. One that data decides is there only if it was given.
        axes: Each dynamic input axis's size, which may differ from its symbol's.
    """

    def __init__(self, shapes: Shapes, request: Request) -> None:
        self.shapes, self.request = shapes, request
        self.asked: dict[Symbol, Extent] = dict(request.data)
        for item in shapes.input_symbols:
            if given := [request.axes[axis] for axis in item.axes if axis in request.axes]:
                sized = next((extent for extent in given if extent.value is not None), given[0])
                ranged = next(filter(is_ranged, given), sized)
                self.asked[item.symbol] = Extent(sized.value, ranged.low, ranged.high)
        self.values = assume(shapes, self.asked, request.unspecified_are_one)
        self.axes: dict[Axis, int] = {
            axis: self.values[symbol] for axis, symbol in shapes.inputs.symbol_at.items()
        }
        self.axes |= {a: e.value for a, e in request.axes.items() if e.value is not None}
        self.at = Evaluator(self.values)

    @cached_property
    def fits_formulas(self) -> bool:
        """Whether the file's formulas give every size. If not, `with_numbers` does."""
        shapes, values = self.shapes, self.values
        return (
            not shapes.engine.gaps
            and not self.request.ranks
            and all(size >= max(s.low, s.kind == "data") for s, size in values.items())
            and all(self.axes[axis] == values[s] for axis, s in shapes.inputs.symbol_at.items())
            and shapes.conditions.are_plainly_met(self.at)
        )

    @cached_property
    def with_numbers(self) -> Engine:
        """The file's graph inferred again, from numbers."""
        ranks = {name: len(shape) for name, shape in self._given_shapes.items()}
        inputs = self.shapes.inputs.facts(self.axes, ranks)
        return Engine(self.shapes.network, inputs, hint=lambda name: self.put_in(self.shapes, name))

    def put_in(self, shapes: Shapes, name: str) -> Fact:
        """A value's symbolic shape with the known sizes put in."""
        fact = shapes.engine.facts[name]
        dims = (substitute(d, self.values) if isinstance(d, Expr) else d for d in fact.shape or ())
        return fact._replace(shape=fact.shape and tuple(dims))

    def is_assumed(self, symbol: Symbol) -> bool:
        return symbol.kind != "data" and self.asked.get(symbol, Extent()).value is None

    @cached_property
    def symbols(self) -> Mapping[str, Symbol]:
        """The symbols that have a slider, by name."""
        shapes = self.shapes
        found = [item.symbol for item in shapes.input_symbols]
        found += [symbol for symbol in shapes.data_symbols if self._is_left_open(symbol)]
        return {s.name: s for s in found if s.kind == "dim" or s in shapes.used_symbols}

    def _is_left_open(self, symbol: Symbol) -> bool:
        """Whether only the user can give a size, as inference with numbers does not find it."""
        if symbol in self.values or not self.shapes.engine.gaps:
            return True
        name, _ = self.shapes.data_symbols[symbol].axis
        return symbol.dim in (self.with_numbers.facts[name].shape or ())

    @cached_property
    def free(self) -> tuple[FreeDim, ...]:
        return tuple(map(self._slider, self.symbols.values()))

    @cached_property
    def text(self) -> str:
        given = [s for s in self.symbols.values() if s in self.values and not self.is_assumed(s)]
        assumed = [s for s in self.symbols.values() if self.is_assumed(s)]
        unranked, shapes = self.shapes.inputs.unranked, self._given_shapes
        shaped = [f"{name}{shape_text(shapes[name])}" for name in unranked if name in shapes]
        unknown = [name for name in unranked if name not in shapes]
        parts = [
            listed(shaped, _MOST_NAMED),
            self._listed(given),
            assumed and f"{self._listed(assumed)} (assumed)",
            unknown and f"an unknown shape of {listed(unknown, _MOST_NAMED)}",
        ]
        return "; ".join(part for part in parts if part) or "the model's fixed sizes"

    @cached_property
    def _given_shapes(self) -> dict[str, list[int]]:
        """Of the inputs whose rank the file leaves out, where every axis has a size."""
        return {
            name: [self.axes[name, axis] for axis in range(rank)]
            for name, rank in self.request.ranks.items()
            if all((name, axis) in self.axes for axis in range(rank))
        }

    def sizes_under(self, symbol: Symbol) -> list[int]:
        """A symbol's size or, where its axes were given different ones, all of them."""
        item = self.shapes.inputs.by_name.get(symbol.name)
        sizes = [self.axes[axis] for axis in item.axes] if item else [self.values[symbol]]
        return list(dict.fromkeys(sizes))

    def _listed(self, symbols: list[Symbol]) -> str:
        shown = [
            f"{s.name}={'/'.join(map(str, self.sizes_under(s)))}" for s in symbols[:_MOST_NAMED]
        ]
        more = len(symbols) - len(shown)
        return ", ".join(shown) + (f" and {more} more" if more else "")

    def _slider(self, symbol: Symbol) -> FreeDim:
        value, asked = self.values.get(symbol), self.asked.get(symbol, Extent())
        domain = self.shapes.conditions.domain(symbol, self.at)
        low, step = (domain.low, domain.step) if domain else (1, 1)
        highs = [asked.high, domain.high if domain else None]
        if source := self.shapes.data_symbols.get(symbol):
            highs.append(self.at(source.most))
        elif any(a in self.request.pinned for a in self.shapes.inputs.by_name[symbol.name].axes):
            low, highs = self.values[symbol], [value]
        elif low == 1 and self._may_be_empty(symbol):
            low = 0
        if asked.low is not None and asked.low > low:
            low += math.ceil((asked.low - low) / step) * step
        high = min((high for high in highs if high is not None), default=None)
        if value is not None:
            low, high = min(low, value), high if high is None else max(high, value)
        kind: Literal["dim", "scalar", "data"] = "data" if symbol.kind == "element" else symbol.kind
        return FreeDim(symbol.name, value, low, high, step, self.is_assumed(symbol), kind)

    def _may_be_empty(self, symbol: Symbol) -> bool:
        """Whether its inputs are only ever appended to, as a cache is before the first step."""
        network = self.shapes.network
        readers = [
            (network.nodes[reader], axis)
            for name, axis in self.shapes.inputs.by_name[symbol.name].axes
            for reader in network.readers.get(name, ())
            if network.nodes[reader].op_type != "Shape"
        ]
        return bool(readers) and all(
            node.op_type.endswith("Attention") or (node.op_type == "Concat" and axis > 0)
            for node, axis in readers
        )
