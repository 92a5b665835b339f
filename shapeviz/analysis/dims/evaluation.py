"""A formula's value at given sizes, at many sizes at once, or over ranges of sizes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from shapeviz.analysis.dims.algebra import atom_bounds, scale_in_float32
from shapeviz.analysis.dims.polynomial import (
    Atom,
    Dim,
    Expr,
    Interval,
    Operation,
    Symbol,
    interval_product,
)

T = TypeVar("T")

_MOST_POINTS = 1 << 16
_OPERATIONS: dict[Operation, Any] = {
    "floor": lambda a, b: a // (b + (b == 0)),
    "min": lambda *args: functools.reduce(lambda a, b: a + (b - a) * (b < a), args),
    "max": lambda *args: functools.reduce(lambda a, b: a + (b - a) * (b > a), args),
    "zero": lambda gap: (gap == 0) * 1,
    "nonnegative": lambda gap: (gap >= 0) * 1,
    "select": lambda condition, a, b: b + (a - b) * (condition != 0),
    "scale": lambda *args: scale_in_float32(*args).astype(np.int64).astype(object),
}
"""Each works on numbers and on arrays alike."""


class Evaluator(Generic[T]):
    """Values are ints, or arrays of them. A formula that needs a missing symbol gives None."""

    def __init__(self, values: Mapping[Symbol, T]) -> None:
        self._known: dict[str, Any] = {symbol.key: value for symbol, value in values.items()}

    def __call__(self, dim: Dim | None) -> T | int | None:
        if not isinstance(dim, Expr):
            return dim
        if dim.key not in self._known:
            self._known[dim.key] = self._sum(dim)
        value: T | None = self._known[dim.key]
        return value

    def _sum(self, dim: Expr) -> Any:
        result: Any = dim.constant
        for atoms, factor in dim.terms:
            for atom in atoms:
                if (value := self._atom(atom)) is None:
                    return None
                factor = factor * value
            result = result + factor
        return result

    def _atom(self, atom: Atom) -> Any:
        if atom.key not in self._known and atom.args:
            args = [self(arg) for arg in atom.args]
            if atom.op == "select" and isinstance(args[0], int):
                self._known[atom.key] = args[1 if args[0] else 2]
            elif all(arg is not None for arg in args):
                self._known[atom.key] = _OPERATIONS[atom.op](*args)
        return self._known.get(atom.key)


class Ranges:
    """Bounds of formulas, given those of their symbols. They are exact for one ranged symbol."""

    def __init__(self, of_symbol: Callable[[Symbol], Interval]) -> None:
        self._of_symbol = functools.cache(of_symbol)
        self._known: dict[str, Interval] = {}

    def __call__(self, dim: Dim) -> Interval:
        if isinstance(dim, int):
            return dim, dim
        if dim.key not in self._known:
            self._known[dim.key] = self._enumerated(dim) or self._by_intervals(dim)
        return self._known[dim.key]

    def _enumerated(self, dim: Expr) -> Interval | None:
        """Intervals lose too much where a symbol occurs twice, as in a padding remainder."""
        ranges = {symbol: self._of_symbol(symbol) for symbol in dim.symbols}
        points = math.prod(high - low + 1 for low, high in ranges.values())
        if not 0 < points <= _MOST_POINTS or _occurrences(dim) == len(ranges):
            return None
        axes = [np.arange(int(low), int(high) + 1, dtype=object) for low, high in ranges.values()]
        grids = dict(
            zip(ranges, np.meshgrid(*axes, sparse=True) if len(axes) < 8 else (), strict=False)
        )
        values = Evaluator(grids)(dim)
        return None if values is None else (int(np.min(values)), int(np.max(values)))

    def _by_intervals(self, dim: Expr) -> Interval:
        low: float = dim.constant
        high: float = dim.constant
        for atoms, factor in dim.terms:
            term: Interval = (factor, factor)
            for atom in atoms:
                term = interval_product(term, self._atom(atom))
            low, high = low + term[0], high + term[1]
        return low, high

    def _atom(self, atom: Atom) -> Interval:
        if isinstance(atom, Symbol):
            return self._of_symbol(atom)
        return atom_bounds(atom.op, [self(arg) for arg in atom.args])


def _occurrences(dim: Dim) -> int:
    atoms = [] if isinstance(dim, int) else [atom for term, _ in dim.terms for atom in term]
    return sum(sum(map(_occurrences, atom.args)) if atom.args else 1 for atom in atoms)
