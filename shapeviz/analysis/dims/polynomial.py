"""Integer polynomials over atoms, in one canonical form, so that equal formulas compare equal.

A constant is always a plain `int`. Every formula carries bounds that hold wherever it is used.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from shapeviz import limits

Dim: TypeAlias = "int | Expr"
Monomial: TypeAlias = "tuple[Atom, ...]"
Interval: TypeAlias = tuple[float, float]
Operation = Literal["symbol", "floor", "min", "max", "zero", "nonnegative", "select", "scale"]
SymbolKind = Literal["dim", "scalar", "data", "element"]
"""An input's axis, an integer input's value, a size that data decides, or an unknown integer."""

_serials = itertools.count()


class TooLargeError(ArithmeticError):
    """A formula has outgrown `limits.FORMULA_SIZE`."""


class Atom:
    """What a polynomial cannot see into: a symbol, or an operation on other formulas."""

    __slots__ = ("args", "high", "key", "low", "op", "size", "symbols")

    def __init__(self, op: Operation, args: tuple[Dim, ...], bounds: Interval) -> None:
        self.op, self.args = op, args
        self.low, self.high = bounds
        formulas = [arg for arg in args if isinstance(arg, Expr)]
        self.size: int = 1 + sum(arg.size for arg in formulas)
        self.symbols: frozenset[Symbol] = frozenset().union(*(arg.symbols for arg in formulas))
        self.key: str = f"~{op}({','.join(map(key_of, args))})"

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __lt__(self, other: Atom) -> bool:
        return self.key < other.key

    @property
    def dim(self) -> Expr:
        return Expr((((self,), 1),), 0, self.low, self.high)


class Symbol(Atom):
    """An unknown. Symbols sort in the order of their making."""

    __slots__ = ("kind", "name")

    def __init__(self, name: str, kind: SymbolKind, low: float = 1, high: float = math.inf) -> None:
        self.op, self.args, self.size = "symbol", (), 1
        self.name, self.kind, self.low, self.high = name, kind, low, high
        self.key = f"{next(_serials):08x}"
        self.symbols = frozenset((self,))

    def __repr__(self) -> str:
        return self.name


class Expr:
    """A sum of products of atoms, plus a constant. `str` gives its formula."""

    __slots__ = ("constant", "high", "key", "low", "size", "symbols", "terms")

    def __init__(
        self, terms: tuple[tuple[Monomial, int], ...], constant: int, low: float, high: float
    ) -> None:
        self.terms, self.constant, self.low, self.high = terms, constant, low, high
        key, size, symbols = str(constant), 0, frozenset[Symbol]()
        for monomial, factor in terms:
            key += f"{factor:+}"
            size += factor.bit_length() >> 6
            for atom in monomial:
                key += "*" + atom.key
                size += atom.size
                symbols = symbols | atom.symbols if symbols else atom.symbols
        if size + (constant.bit_length() >> 6) > limits.FORMULA_SIZE:
            raise TooLargeError
        self.key, self.size, self.symbols = key, size, symbols

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is nothing more."""
        (monomial, factor), *others = self.terms
        is_bare = factor == 1 and len(monomial) == 1 and not others and not self.constant
        return monomial[0] if is_bare else None

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __repr__(self) -> str:
        from shapeviz.analysis.dims.spelling import dim_text

        return dim_text(self)

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            if not other:
                return self
            return Expr(self.terms, self.constant + other, self.low + other, self.high + other)
        terms = dict(self.terms)
        for monomial, factor in other.terms:
            terms[monomial] = terms.get(monomial, 0) + factor
        bounds = self.low + other.low, self.high + other.high
        return polynomial(terms.items(), self.constant + other.constant, bounds)

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            scaled = tuple([(monomial, factor * other) for monomial, factor in self.terms])
            low, high = self.low * other, self.high * other
            return Expr(scaled, self.constant * other, min(low, high), max(low, high))
        terms: dict[Monomial, int] = {}
        for left, left_factor in all_terms(self):
            for right, right_factor in all_terms(other):
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        bounds = interval_product((self.low, self.high), (other.low, other.high))
        return polynomial(terms.items(), 0, bounds)

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return 0 if self == other else self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


def polynomial(
    terms: Iterable[tuple[Monomial, int]],
    constant: int = 0,
    known: Interval = (-math.inf, math.inf),
) -> Dim:
    """The sum of distinct terms. `known` are bounds that the terms alone may not show."""
    kept = []
    low: float = 0
    high: float = 0
    for monomial, factor in terms:
        if not monomial:
            constant += factor
        elif factor:
            kept.append((monomial, factor))
            bounds: Interval = (factor, factor)
            for atom in monomial:
                bounds = interval_product(bounds, (atom.low, atom.high))
            low, high = low + bounds[0], high + bounds[1]
    if not kept:
        return constant
    low, high = max(low + constant, known[0]), min(high + constant, known[1])
    return Expr(tuple(sorted(kept)), constant, low, high)


def all_terms(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    """The terms, with the constant as one that has no atoms."""
    terms, constant = ((), dim) if isinstance(dim, int) else (dim.terms, dim.constant)
    return (*terms, ((), constant)) if constant else terms


def interval_product(left: Interval, right: Interval) -> Interval:
    if left[0] > 0 and right[0] > 0:
        return left[0] * right[0], left[1] * right[1]
    corners = [a * b if a and b else 0 for a in left for b in right]
    return min(corners), max(corners)


def bounds_of(dim: Dim) -> Interval:
    return (dim, dim) if isinstance(dim, int) else (dim.low, dim.high)


def at_least(dim: Dim, low: int) -> Dim:
    """The same formula, known from here on to be no less than `low`."""
    if isinstance(dim, int) or dim.low >= low:
        return dim
    return Expr(dim.terms, dim.constant, low, dim.high)


def key_of(dim: Dim) -> str:
    return str(dim) if isinstance(dim, int) else dim.key


def symbols_of(dim: Dim | None) -> frozenset[Symbol]:
    return dim.symbols if isinstance(dim, Expr) else frozenset()


def as_symbol(dim: Dim | None) -> Symbol | None:
    atom = dim.atom if isinstance(dim, Expr) else None
    return atom if isinstance(atom, Symbol) else None


def product(dims: Iterable[Dim]) -> Dim:
    number = 1
    formula: Dim = 1
    for dim in dims:
        if isinstance(dim, int):
            number *= dim
        else:
            formula = dim * formula
    return formula * number


def total(dims: Iterable[Dim]) -> Dim:
    result: Dim = 0
    for dim in dims:
        result = result + dim
    return result
