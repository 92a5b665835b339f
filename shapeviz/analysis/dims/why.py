"""The chain of nodes that makes two axes equal."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from shapeviz.analysis.dims.classes import Classes
from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.polynomial import Dim, Expr, symbols_of
from shapeviz.analysis.dims.ties import broadcasting_nodes
from shapeviz.analysis.dims.wording import node_text
from shapeviz.errors import SettingsError
from shapeviz.words import counted

Strength = Literal["required", "broadcast", "declared"]
_COSTS: dict[Strength, int] = {"required": 1, "broadcast": 10**6, "declared": 10**12}
_SUMMARIES: dict[Strength | None, str] = {
    "required": "are equal in every run",
    "broadcast": "are equal unless one side broadcasts from 1",
    "declared": "are only declared equal",
    None: "are not shown to be equal",
}


@dataclass(frozen=True, slots=True)
class Link:
    """One step, from one tensor to the next. `node` is None where no single node makes it."""

    start: str
    end: str
    strength: Strength
    node: int | None
    text: str


@dataclass(frozen=True, repr=False)
class Why:
    """`strength` is that of the weakest link, or None if the axes are not in one class."""

    strength: Strength | None
    summary: str
    links: tuple[Link, ...] = ()

    def __repr__(self) -> str:
        steps = (f"  {link.start} → {link.end}: {link.text}" for link in self.links)
        return "\n".join([self.summary, *steps])


def why(classes: Classes, a: Axis, b: Axis) -> Why:
    left, right = _dim_at(classes, a), _dim_at(classes, b)
    subject = f"Axis {a[1]} of {a[0]} ({left}) and axis {b[1]} of {b[0]} ({right})"
    if not classes.are_equal(left, right):
        return Why(None, f"{subject} {_SUMMARIES[None]}.")
    if isinstance(left, int) or a == b:
        return Why("required", f"{subject} {_SUMMARIES['required']}.")
    chain = _Chain(classes, left, broadcasting_nodes(classes.shapes))
    links = chain.between(a[0], b[0])
    strength = _weakest([link.strength for link in links]) if links else chain.within(a[0])
    return Why(strength, f"{subject} {_SUMMARIES[strength]}.", links)


def _weakest(strengths: list[Strength]) -> Strength:
    return max(strengths, key=_COSTS.__getitem__) if strengths else "required"


def _dim_at(classes: Classes, axis: Axis) -> Dim:
    name, position = axis
    if name not in classes.shapes.network.values:
        raise SettingsError(f"The model has no tensor {name!r}. See `.tensors` for its names.")
    shape = classes.shapes.shape(name)
    if shape is None:
        raise SettingsError(f"The shape of {name!r} is not known. Choose another tensor.")
    if not -len(shape) <= position < len(shape):
        axes = counted(len(shape), "axis", "axes")
        raise SettingsError(f"{name!r} has {axes}, so no axis {position}. Axes count from 0.")
    return shape[position]


class _Chain:
    """A search for the strongest path, through the values that hold one class."""

    def __init__(self, classes: Classes, dim: Dim, broadcasting: frozenset[int]) -> None:
        self.classes, self.dim, self.broadcasting = classes, dim, broadcasting
        self.shapes, self.network = classes.shapes, classes.shapes.network
        self._is_member: dict[Dim, bool] = {}
        self.checked: dict[int, Strength] = {
            check.node: "broadcast"
            if check.kind != "equal" and check.node in broadcasting
            else "required"
            for check in self.shapes.engine.checks
            if check.kind in ("equal", "broadcast")
            and self._is_in_class(check.left)
            and self._is_in_class(check.right)
        }
        self.holders = {
            name: None
            for name, fact in list(self.shapes.engine.facts.items())
            if any(map(self._is_in_class, (*(fact.shape or ()), *(fact.values or ()))))
        }
        self.owners = {
            name: node.id
            for node in self.network.nodes
            for body in node.subgraphs.values()
            for name in (*body.inputs, *body.outputs)
        }

    def between(self, start: str, end: str) -> tuple[Link, ...]:
        reached: dict[str, Link | None] = {}
        queue: list[tuple[int, int, str, Link | None]] = [(0, 0, start, None)]
        pushed, has_jumped = 0, False
        while end not in reached and queue:
            cost, _, name, link = heapq.heappop(queue)
            if name in reached:
                continue
            reached[name] = link
            links = list(self._through_nodes(name))
            if not has_jumped and self._is_origin(name):
                has_jumped = True
                links += self._to_other_origins(name)
            for link in links:
                pushed += 1
                extra = 1000 * (link.node is None)
                heapq.heappush(
                    queue, (cost + _COSTS[link.strength] + extra, pushed, link.end, link)
                )
        if end not in reached:
            return (Link(start, end, self.formula_strength(), None, f"both are {self.dim}"),)
        chain = []
        while link := reached[end]:
            chain.append(link)
            end = link.start
        return tuple(reversed(chain))

    def within(self, name: str) -> Strength:
        """For two axes of one tensor, which may have two formulas of the class."""
        formulas = set(filter(self._is_in_class, self.shapes.shape(name) or ()))
        joins = self.checked.values() if len(formulas) > 1 else ()
        return _weakest([self.formula_strength(), *joins])

    def formula_strength(self) -> Strength:
        """Two copies of a formula are as surely equal as the axes behind each of its symbols."""
        found: list[Strength] = []
        for item in self.shapes.input_symbols:
            if item.symbol in symbols_of(self.dim) and len(item.axes) > 1:
                chain, first = (
                    _Chain(self.classes, item.symbol.dim, self.broadcasting),
                    item.axes[0][0],
                )
                for other, _ in item.axes[1:]:
                    links = chain.between(first, other)
                    found += [link.strength for link in links] or ["declared"]
        return _weakest(found)

    def _is_in_class(self, dim: object) -> bool:
        if not isinstance(dim, Expr):
            return False
        if dim not in self._is_member:
            self._is_member[dim] = self.classes.are_equal(dim, self.dim)
        return self._is_member[dim]

    def _is_origin(self, name: str) -> bool:
        producer = self.network.values[name].producer
        if producer is None:
            return name in self.network.inputs
        return not any(read in self.holders for read in self.network.nodes[producer].reads)

    def _to_other_origins(self, name: str) -> Iterator[Link]:
        for other in self.holders:
            if other != name and self._is_origin(other):
                if name in self.network.inputs and other in self.network.inputs:
                    yield Link(name, other, "declared", None, f"both are named {self.dim}")
                else:
                    yield Link(name, other, self._formula, None, f"both work out to {self.dim}")

    @cached_property
    def _formula(self) -> Strength:
        is_input_dim = any(self._is_in_class(i.symbol.dim) for i in self.shapes.input_symbols)
        return "declared" if is_input_dim else self.formula_strength()

    def _through_nodes(self, name: str) -> Iterator[Link]:
        network = self.network
        around = [network.values[name].producer, self.owners.get(name)]
        around += network.readers.get(name, ())
        for node in (network.nodes[at] for at in around if at is not None):
            inner = [v for body in node.subgraphs.values() for v in (*body.inputs, *body.outputs)]
            for other in (*node.inputs, *node.outputs, *inner):
                if other == name or other not in self.holders:
                    continue
                strength = self.checked.get(node.id)
                if strength is None and name in node.inputs and other in node.inputs:
                    continue
                does = {
                    None: "passes it on",
                    "required": "requires it",
                    "broadcast": "broadcasts them together",
                }[strength]
                yield Link(
                    name, other, strength or "required", node.id, f"{node_text(node)} {does}"
                )
