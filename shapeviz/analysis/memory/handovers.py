"""The buffers that change hands because of ORT's shapes, and whether the graph bears that out.

Our own shapes trust a name that is on several inputs. Here each axis gets a symbol of its own, and
only what the nodes demand joins them again.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from shapeviz.analysis.dims import Dim, Shapes, Symbol
from shapeviz.analysis.dims.algebra import proves_at_least
from shapeviz.analysis.dims.conditions import Conditions
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.facts import Axis, Shape
from shapeviz.analysis.dims.polynomial import as_symbol, product, symbols_of
from shapeviz.analysis.dims.shapes import tensor_shape
from shapeviz.analysis.memory.planner import Plan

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
    items: tuple[Handover, ...]
    axes: Mapping[Symbol, list[Axis]]
    """The input axes that each symbol of the formulas stands for."""
    conditions: Conditions


def find_handovers(plan: Plan, shapes: Shapes) -> Handovers:
    value_of = plan.program.value_of
    pairs = [
        (tenant, source if source and decision == "in_place" else owner)
        for tenant, (decision, owner, source, _) in plan.choices.items()
        if decision in ("reuse", "in_place")
    ]
    axes = {item.symbol: item.axes for item in shapes.input_symbols}
    engine, conditions = shapes.engine, shapes.file.conditions
    reused = (name for name, _ in pairs if plan.choices[name].decision == "reuse")
    dims = {dim for name in reused for dim in shapes.shape(value_of(name)) or ()}
    if any(len(axes.get(symbol, ())) > 1 for dim in dims for symbol in symbols_of(dim)):
        apart, file = _with_names_distrusted(shapes.file)
        if file is not shapes.file.engine:
            axes, conditions = apart, Conditions(file.checks)
            engine = file if shapes.file is shapes else shapes.following(file)

    def handover(tenant: str, earlier: str) -> Handover:
        old, new = shapes.shape(value_of(earlier)), shapes.shape(value_of(tenant))
        if old and new and any(s.kind == "data" for s in symbols_of(excess(old, new))):
            can_fail = not proves_at_least(product(old), product(new))
            return Handover(tenant, earlier, data_can_fail=can_fail)
        old, new = (tensor_shape(engine.facts[value_of(name)]) for name in (earlier, tenant))
        return Handover(tenant, earlier, (old, new) if old and new and excess(old, new) else None)

    return Handovers(tuple(handover(*pair) for pair in pairs), axes, conditions)


def excess(old: Shape, new: Shape) -> Dim:
    """How many more elements `new` has."""
    return 0 if old == new else product(new) - product(old)


def _with_names_distrusted(file: Shapes) -> tuple[dict[Symbol, list[Axis]], Engine]:
    """Joining two axes can show that two more are one, so this takes a few passes."""
    groups = {
        Symbol(item.symbol.name, item.symbol.kind, item.symbol.low, item.symbol.high): [axis]
        for item in file.input_symbols
        for axis in item.axes
    }
    named = {frozenset(item.axes) for item in file.input_symbols}
    for passes in itertools.count(1):
        dims = {axis: symbol.dim for symbol, axes in groups.items() for axis in axes}
        engine = Engine(file.network, file.inputs.facts(dims))
        joined = _joined(groups, engine)
        if set(map(frozenset, joined.values())) == named:
            return joined, file.engine
        if len(joined) == len(groups) or passes == _MOST_PASSES:
            break
        groups = joined
    return groups, engine


def _joined(groups: dict[Symbol, list[Axis]], engine: Engine) -> dict[Symbol, list[Axis]]:
    joined, leader = {s: list(axes) for s, axes in groups.items()}, {s: s for s in groups}
    for check in Conditions(engine.checks).all:
        left, right = as_symbol(check.left), as_symbol(check.right)
        is_join = check.kind in ("equal", "broadcast") and check.guard == 1
        if is_join and left in leader and right in leader and leader[left] is not leader[right]:
            kept, dropped = leader[left], leader[right]
            joined[kept] += joined.pop(dropped)
            leader = {s: kept if first is dropped else first for s, first in leader.items()}
    return joined
