"""Classes: the axes that have one size in every run that does not broadcast from 1."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from shapeviz.analysis.dims.algebra import solve_for, substitute
from shapeviz.analysis.dims.facts import Axis, Check
from shapeviz.analysis.dims.inputs import PLACEHOLDERS, VALUE
from shapeviz.analysis.dims.polynomial import Dim, Expr, Symbol, TooLargeError, as_symbol, total
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.wording import node_text

T = TypeVar("T", bound=Hashable)


class Partition(Generic[T]):
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parent: dict[T, T] = {}

    def root(self, item: T) -> T:
        while item in self._parent:
            parent = self._parent[item]
            self._parent[item], item = self._parent.get(parent, parent), parent
        return item

    def join(self, kept: T, other: T) -> bool:
        """Whether the two were apart."""
        kept, other = self.root(kept), self.root(other)
        if kept != other:
            self._parent[other] = kept
        return kept != other


@dataclass(frozen=True, eq=False)
class DimClass:
    """Axes that have one size."""

    name: str
    origin: str
    origin_node: int | None
    formulas: tuple[Dim, ...]
    declared_names: tuple[str, ...]
    members: tuple[Axis, ...]

    @property
    def tensors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.members))


class Classes:
    """The classes of the file's graph, the inputs' first and then in the graph's order.

    Attributes:
        equalities: The checks that join two formulas, whichever branches run.
        aliases: Symbols that one of those gives as a formula in others.
    """

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.equalities = tuple(_equalities(shapes))
        self.aliases: dict[Symbol, Dim] = {}
        for check in self.equalities:
            with suppress(TooLargeError):
                self._solve(substitute(check.left - check.right, self.aliases))
        self._partition = Partition[Dim]()
        for check in self.equalities:
            self._partition.join(self._root(check.left), self._root(check.right))
        members: dict[Dim, list[Axis]] = {
            item.symbol.dim: []
            for item in shapes.input_symbols
            if item.symbol.kind == "dim" or item.symbol in shapes.used_symbols
        }
        for name, value in shapes.network.values.items():
            for axis, dim in enumerate(() if value.constant else shapes.shape(name) or ()):
                if isinstance(dim, Expr):
                    members.setdefault(dim, []).append((name, axis))
        groups: dict[Dim, dict[Dim, list[Axis]]] = {}
        for formula, axes in members.items():
            groups.setdefault(self._root(formula), {})[formula] = axes
        self._by_root = {root: self._describe(group) for root, group in groups.items()}
        self.all = tuple(self._by_root.values())

    def __iter__(self) -> Iterator[DimClass]:
        return iter(self.all)

    def __len__(self) -> int:
        return len(self.all)

    def of(self, dim: Dim) -> DimClass | None:
        """None for a number, and for a formula that only one of ORT's graphs has."""
        return None if isinstance(dim, int) else self._by_root.get(self._root(dim))

    def are_equal(self, a: Dim, b: Dim) -> bool:
        """False means that the graph does not show them to be."""
        return self._root(a) == self._root(b)

    def _root(self, dim: Dim) -> Dim:
        with suppress(TooLargeError):
            dim = substitute(dim, self.aliases)
        return self._partition.root(dim)

    def _solve(self, gap: Dim) -> None:
        if isinstance(gap, int) or len(gap.symbols) < 2:
            return
        for symbol in sorted(gap.symbols, reverse=True):
            if (formula := solve_for(symbol, gap, 0)) is not None:
                solved = {symbol: formula}
                self.aliases = {s: substitute(f, solved) for s, f in self.aliases.items()} | solved
                return

    def _describe(self, group: dict[Dim, list[Axis]]) -> DimClass:
        network, inputs = self.shapes.network, self.shapes.inputs.by_name
        first = next(iter(group))
        members = tuple(axis for axes in group.values() for axis in axes)
        declared: dict[str, None] = {}
        for name, axis in members:
            shape = self.shapes.inputs.declared_shape(name) or ()
            if len(shape) == len(self.shapes.shape(name) or ()) and isinstance(shape[axis], str):
                declared[str(shape[axis])] = None
        symbol, maker = as_symbol(first), None
        if symbol and symbol.kind != "data":
            name, axis = inputs[symbol.name].axes[0]
            origin = f"{'the value' if axis == VALUE else f'axis {axis}'} of the input {name}"
        elif symbol:
            source = self.shapes.data_symbols[symbol]
            maker = source.node
            how = "decided by data" if source.from_data else "worked out for each size"
            origin = f"{how} at {node_text(network.nodes[maker])}"
        else:
            maker = network.values[members[0][0]].producer
            origin = "a subgraph's input" if maker is None else node_text(network.nodes[maker])
        formulas, names = tuple(group), tuple(n for n in declared if n not in PLACEHOLDERS)
        return DimClass(str(first), origin, maker, formulas, names, members)


def _equalities(shapes: Shapes) -> Iterator[Check]:
    by_sides: dict[frozenset[Dim], list[Check]] = {}
    for check in shapes.conditions.all:
        is_between_formulas = isinstance(check.left, Expr) and isinstance(check.right, Expr)
        if check.kind in ("equal", "broadcast") and is_between_formulas:
            by_sides.setdefault(frozenset((check.left, check.right)), []).append(check)
    for checks in by_sides.values():
        guards = {check.guard for check in checks if check.guard is not None}
        with suppress(TooLargeError):
            if 1 in guards or total(guards) == 1:
                yield min(checks, key=lambda check: (check.guard != 1, check.kind != "equal"))
