"""What ORT's check of each reuse says at the given sizes, and at which others it objects."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property

from shapeviz.analysis.dims.evaluation import Evaluator, Ranges
from shapeviz.analysis.dims.facts import Shape
from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.analysis.dims.polynomial import Dim, Interval, Symbol, symbols_of
from shapeviz.analysis.dims.request import is_ranged
from shapeviz.analysis.dims.sizes import Sizes
from shapeviz.analysis.memory.bad_reuse import BadReuse, Cause, declarations
from shapeviz.analysis.memory.handovers import Handover, Handovers, excess
from shapeviz.analysis.memory.schedule import Schedule
from shapeviz.analysis.origins import Origins
from shapeviz.graph import GraphPath

_OUTCOMES = ("error", "warning", "risk")


def find_bad_reuses(
    handovers: Handovers, schedule: Schedule, origins: Origins, sizes: Sizes
) -> tuple[BadReuse, ...]:
    """Worst first."""
    judge = _Judge(handovers, schedule, origins, sizes)
    found = filter(None, map(judge.verdict, handovers.items))
    return tuple(sorted(found, key=lambda r: (_OUTCOMES.index(r.outcome), not r.can_fail)))


class _Judge:
    def __init__(
        self, handovers: Handovers, schedule: Schedule, origins: Origins, sizes: Sizes
    ) -> None:
        self.handovers, self.schedule, self.sizes = handovers, schedule, sizes
        self.plan, self.value_of = schedule.plan, schedule.plan.program.value_of
        self.values = {s: sizes.choice.axes[axes[0]] for s, axes in handovers.axes.items()}
        self.declarations = cache(lambda name: declarations(origins, name))
        self.moved = cache(self._moved)

    def verdict(self, handover: Handover) -> BadReuse | None:
        pair = self.value_of(handover.earlier), self.value_of(handover.tenant)
        old, new = map(self.sizes.bytes, pair)  # Both have one element width.
        if old is not None and new is not None and old != new:
            cause: Cause = "sizes" if self._runs(handover.tenant) else "branch"
            return self._reuse(handover, cause, new > old, *map(self.sizes.shape, pair))
        if handover.data_can_fail is not None:
            shapes = map(self.sizes.shapes.shape, pair)
            return self._reuse(handover, "data", handover.data_can_fail, *shapes)
        return self._risk(handover, *handover.formulas) if handover.formulas else None

    def _risk(self, handover: Handover, old: Shape, new: Shape) -> BadReuse | None:
        """Try sizes near the given ones, and prefer those that ORT refuses."""
        more, found = excess(old, new), []
        for symbol in sorted(symbols_of(more) & self.values.keys()):
            now = self.values[symbol]
            for size in (now + 1, 2 * now, max(now - 1, 1), max(now // 2, 1)):
                if (at := self.moved(symbol, size)) and (gap := at(more)):
                    found.append((gap > 0, symbol, at))
        if not found:
            return None
        can_fail, symbol, at = max(found, key=lambda item: item[0])
        shapes = tuple(map(at, old)), tuple(map(at, new))
        return replace(
            self._reuse(handover, "sizes", can_fail, *shapes),
            outcome="risk",
            owner_shape=shapes[0],
            tenant_shape=shapes[1],
            trigger=self._shape_string(symbols_of(more), symbol, at),
            fails_in_ranges=self._fails_in_ranges(handover),
        )

    def _moved(self, symbol: Symbol, size: int) -> Evaluator[int] | None:
        """None if a node fails at that size, before any reuse can."""
        at = Evaluator({**self.values, symbol: size})
        is_met = self.handovers.conditions.are_plainly_met(at)
        return at if is_met and size <= symbol.high else None

    def _shape_string(self, symbols: frozenset[Symbol], moved: Symbol, at: Evaluator[int]) -> str:
        axes = [axis for symbol in sorted(symbols) for axis in self.handovers.axes.get(symbol, ())]
        sizes = dict.fromkeys(self.handovers.axes[moved], at(moved.dim))
        parts = []
        for name, axis in axes:
            if axis == VALUE:
                parts.append(f"{name}={sizes.get((name, axis), self.sizes.scalar(name))}")
            else:
                dims = enumerate(self.sizes.shape(name) or ())
                parts.append(f"{name}[{','.join(str(sizes.get((name, a), n)) for a, n in dims)}]")
        return ",".join(dict.fromkeys(parts))

    def _fails_in_ranges(self, handover: Handover) -> bool:
        if not handover.formulas:
            return False
        more = excess(*handover.formulas)
        if not symbols_of(more) <= self.spans.keys():
            return False
        # One range for every axis of a name stands for one size, as in `batch=1..8`.
        named = (self.sizes.shapes.shape(self.value_of(name)) for name in handover[:2])
        axes = (axis for symbol in symbols_of(more) for axis in self.handovers.axes[symbol])
        is_tied = len(set(named)) == 1 and self.sizes.choice.request.apart.isdisjoint(axes)
        return not is_tied and Ranges(self.spans.__getitem__)(more)[1] > 0

    @cached_property
    def spans(self) -> Mapping[Symbol, Interval]:
        """A dim that was given a size stays there. One that was given nothing may be anything."""
        spans: dict[Symbol, Interval] = {}
        for symbol, axes in self.handovers.axes.items():
            extents = list(filter(None, map(self.sizes.choice.request.axes.get, axes)))
            spans[symbol] = self.values[symbol], self.values[symbol]
            if all(extent.value is None for extent in extents):
                spans[symbol] = max(1, symbol.low), symbol.high
            if extent := next(filter(is_ranged, extents), None):
                spans[symbol] = extent.low or 1, math.inf if extent.high is None else extent.high
        return spans

    def _runs(self, tenant: str) -> bool:
        path = self.plan.program.network.values[self.value_of(tenant)].graph
        around = (path[:depth] for depth in range(1, len(path) + 1))
        return tenant in self.schedule.tensors and self._assumed_branches.isdisjoint(around)

    @cached_property
    def _assumed_branches(self) -> set[GraphPath]:
        nodes, route = self.plan.program.network.nodes, self.schedule.route
        return {
            nodes[n].subgraphs[turn.bodies[0]].path for n, turn in route.items() if turn.assumed
        }

    def _reuse(
        self,
        handover: Handover,
        cause: Cause,
        can_fail: bool,
        *shapes: tuple[Dim | None, ...] | None,
    ) -> BadReuse:
        """`shapes` are those of both tensors. The first axis on which they differ has the name."""
        choice, tenant = self.plan.choices[handover.tenant], self.value_of(handover.tenant)
        axes = zip(self.plan.planned_shape(tenant), *(s or () for s in shapes), strict=False)
        dim = next((dim for dim, old, new in axes if old != new), None)
        name = dim if isinstance(dim, str) else None
        return BadReuse(
            ("error" if can_fail else "warning") if cause == "sizes" else "risk",
            cause,
            choice.owner,
            handover.tenant,
            self.plan.program.network.values[tenant].producer,
            self.sizes.shape(self.value_of(choice.owner)),
            self.sizes.shape(tenant),
            name,
            self.declarations(name),
            None,
            can_fail,
            can_fail or self._fails_in_ranges(handover),
            choice.decision == "in_place",
        )
