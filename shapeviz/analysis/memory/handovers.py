"""The buffers that change hands because of ORT's shapes, and whether the graph bears that out.

Our own shapes trust a name that is on several inputs. Here each axis gets a symbol of its own, and
only what the nodes demand joins them again.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from shapeviz.analysis.dims.algebra import proves_at_least
from shapeviz.analysis.dims.conditions import Conditions
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.facts import Axis, Shape
from shapeviz.analysis.dims.polynomial import (
    Dim,
    Symbol,
    TooLargeError,
    as_symbol,
    product,
    symbols_of,
)
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.memory.planner import Plan
from shapeviz.analysis.origins import Origins

Axes: TypeAlias = Mapping[Symbol, Sequence[Axis]]
"""The input axes that each symbol stands for."""

_MOST_PASSES = 4


class Handover(NamedTuple):
    """`earlier` is what ORT compared the tenant with: the owner, or an overwritten input."""

    tenant: str
    earlier: str
    formulas: tuple[Shape, Shape] | None = None
    """The shapes of `earlier` and the tenant, where the inputs' sizes can make them differ."""
    data_can_fail: bool | None = None
    """Where data can make them differ, whether the tenant can be the larger."""


@dataclass(frozen=True, eq=False)
class Handovers:
    """`axes` and `conditions` are in the symbols of the items' formulas."""

    items: tuple[Handover, ...]
    axes: Axes
    conditions: Conditions


def find_handovers(plan: Plan, shapes: Shapes, origins: Origins) -> Handovers:
    file, value_of = shapes.file, plan.program.value_of
    pairs = [
        (tenant, source if source and decision == "in_place" else owner)
        for tenant, (decision, owner, source, _) in plan.choices.items()
        if decision in ("reuse", "in_place")
    ]
    axes: Axes
    axes, engine = {item.symbol: item.axes for item in file.input_symbols}, file.engine
    reused = (name for name, _ in pairs if plan.choices[name].decision == "reuse")
    dims = {dim for name in reused for dim in shapes.shape(value_of(name)) or ()}
    if any(len(axes.get(symbol, ())) > 1 for dim in dims for symbol in symbols_of(dim)):
        axes, engine = _with_names_distrusted(file, axes)

    def distrusted(name: str) -> Shape | None:
        source = origins.source_value.get(value_of(name))
        return engine.facts[source].shape if source else None

    def handover(tenant: str, earlier: str) -> Handover:
        old, new = shapes.shape(value_of(earlier)), shapes.shape(value_of(tenant))
        if old and new and any(s.kind == "data" for s in symbols_of(excess(old, new))):
            can_fail = not proves_at_least(product(old), product(new))
            return Handover(tenant, earlier, data_can_fail=can_fail)
        if engine is not file.engine:
            old, new = distrusted(earlier), distrusted(tenant)
        return Handover(tenant, earlier, (old, new) if old and new and excess(old, new) else None)

    def bounded(pair: tuple[str, str]) -> Handover:
        try:
            return handover(*pair)
        except TooLargeError:  # With no formula, it is still judged at the given sizes.
            return Handover(*pair)

    return Handovers(tuple(map(bounded, pairs)), axes, Conditions(engine.checks))


def excess(old: Shape, new: Shape) -> Dim:
    """How many more elements `new` has."""
    return 0 if old == new else product(new) - product(old)


def _with_names_distrusted(file: Shapes, named: Axes) -> tuple[Axes, Engine]:
    """Joining two axes can show that two more are one, so this takes a few passes."""
    groups: Axes = {
        Symbol(symbol.name, symbol.kind, symbol.low, symbol.high): [axis]
        for symbol, axes in named.items()
        for axis in axes
    }
    for passes in itertools.count(1):
        dims = {axis: symbol.dim for symbol, axes in groups.items() for axis in axes}
        engine = Engine(file.network, file.inputs.facts(dims))
        joined = _joined(groups, engine)
        if set(map(frozenset, joined.values())) == set(map(frozenset, named.values())):
            return named, file.engine
        if len(joined) == len(groups) or passes == _MOST_PASSES:
            break
        groups = joined
    return groups, engine


def _joined(groups: Axes, engine: Engine) -> Axes:
    joined, leader = {s: list(axes) for s, axes in groups.items()}, {s: s for s in groups}
    for check in Conditions(engine.checks).all:
        left, right = as_symbol(check.left), as_symbol(check.right)
        is_join = check.kind in ("equal", "broadcast") and check.guard == 1
        if is_join and left in leader and right in leader and leader[left] is not leader[right]:
            kept, dropped = leader[left], leader[right]
            joined[kept] += joined.pop(dropped)
            leader = {s: kept if first is dropped else first for s, first in leader.items()}
    return joined
