"""Find the reuses whose two tensors ORT takes for one size, where the graph does not make them so."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from shapeviz.analysis.dims.algebra import proves_at_least
from shapeviz.analysis.dims.evaluation import Evaluator
from shapeviz.analysis.dims.polynomial import Dim, Symbol, as_symbol, product, symbols_of
from shapeviz.analysis.memory.bad_reuse import BadReuse, Cause, declarations, planned_shape
from shapeviz.analysis.memory.planner import Plan
from shapeviz.analysis.memory.schedule import Schedule
from shapeviz.analysis.origins import Origins

if TYPE_CHECKING:
    from shapeviz.analysis.dims.shapes import Shapes
    from shapeviz.analysis.dims.sizes import Sizes

_OUTCOMES = ("error", "warning", "risk")


class Handover(NamedTuple):
    """A tensor that moves into a buffer on the strength of ORT's shapes."""

    tenant: str
    earlier: str
    """What ORT compared it with: the buffer's owner, or the input that it overwrites."""
    counts: tuple[Dim, Dim] | None
    """The elements of `earlier` and of the tenant, where the formulas are known and differ."""


def find_handovers(plan: Plan, shapes: Shapes) -> tuple[Handover, ...]:
    found = []
    for tenant, (decision, owner, source, _) in plan.choices.items():
        if decision in ("reuse", "in_place"):
            earlier = source if source and decision == "in_place" else owner
            old, new = (shapes.shape(plan.program.value_of(name)) for name in (earlier, tenant))
            counts = (
                None if old is None or new is None or old == new else (product(old), product(new))
            )
            found.append(
                Handover(tenant, earlier, counts if counts and counts[0] != counts[1] else None)
            )
    return tuple(found)


def find_bad_reuses(
    handovers: Sequence[Handover],
    schedule: Schedule,
    origins: Origins,
    shapes: Shapes,
    sizes: Sizes,
    sizes_at: Callable[[str], Sizes | None],
) -> tuple[BadReuse, ...]:
    """Worst first. `sizes_at` takes a shape string, and gives None if the model cannot run at it."""
    judge = _Judge(schedule, origins, shapes, sizes, cache(sizes_at))
    found = filter(None, map(judge.verdict, handovers))
    return tuple(sorted(found, key=lambda r: (_OUTCOMES.index(r.outcome), not r.can_fail)))


class _Judge:
    def __init__(
        self,
        schedule: Schedule,
        origins: Origins,
        shapes: Shapes,
        sizes: Sizes,
        sizes_at: Callable[[str], Sizes | None],
    ) -> None:
        self.schedule, self.plan, self.origins = schedule, schedule.plan, origins
        self.shapes, self.sizes, self.sizes_at = shapes, sizes, sizes_at
        self.value_of = self.plan.program.value_of
        self.declarations = cache(lambda name: declarations(origins, name))

    def verdict(self, handover: Handover) -> BadReuse | None:
        if excess := self._excess(handover, self.sizes):
            return self._reuse(handover, "sizes" if self._runs(handover) else "branch", excess > 0)
        if handover.counts is None:
            return None
        old, new = handover.counts
        if any(s.kind == "data" for s in symbols_of(new - old)):
            return self._reuse(handover, "data", not proves_at_least(old, new))
        for trigger in self._triggers(new - old):
            if (sizes := self.sizes_at(trigger)) and (excess := self._excess(handover, sizes)):
                return self._reuse(handover, "sizes", excess > 0, trigger)
        return None

    def _excess(self, handover: Handover, sizes: Sizes) -> int | None:
        """How many more bytes the tenant has. Both have one element width."""
        old, new = (
            sizes.bytes(self.value_of(name)) for name in (handover.earlier, handover.tenant)
        )
        return None if old is None or new is None else new - old

    def _runs(self, handover: Handover) -> bool:
        path = self.plan.program.network.values[self.value_of(handover.tenant)].graph
        return handover.tenant in self.schedule.tensors and not any(
            path[:depth] in self._assumed_branches for depth in range(1, len(path) + 1)
        )

    @cached_property
    def _assumed_branches(self) -> set[object]:
        nodes, route = self.plan.program.network.nodes, self.schedule.route
        return {
            nodes[n].subgraphs[turn.bodies[0]].path for n, turn in route.items() if turn.assumed
        }

    @cached_property
    def _axes(self) -> Mapping[Symbol, list[tuple[str, int]]]:
        """The input axes that each symbol stands for."""
        axes: dict[Symbol, list[tuple[str, int]]] = {}
        for name in self.plan.program.network.inputs:
            for axis, dim in enumerate(self.shapes.shape(name) or ()):
                if symbol := as_symbol(dim):
                    axes.setdefault(symbol, []).append((name, axis))
        return axes

    @cached_property
    def _values(self) -> Mapping[Symbol, int]:
        values = {
            s: (self.sizes.shape(name) or ())[axis] for s, ((name, axis), *_) in self._axes.items()
        }
        return {s: value for s, value in values.items() if value is not None}

    def _triggers(self, excess: Dim) -> Iterator[str]:
        """Sizes near the given ones at which the counts differ: first those that ORT refuses."""
        tries = []
        for symbol in sorted(symbols_of(excess) & self._values.keys()):
            now = self._values[symbol]
            for size in dict.fromkeys((now + 1, 2 * now, max(now - 1, 1), max(now // 2, 1))):
                if found := Evaluator({**self._values, symbol: size})(excess):
                    tries.append((found < 0, symbol, size))
        for _, symbol, size in sorted(tries, key=lambda item: item[0]):
            involved = (self._axes.get(other, ()) for other in sorted(symbols_of(excess)))
            shapes = {
                name: list(self.sizes.shape(name) or ()) for axes in involved for name, _ in axes
            }
            for name, axis in self._axes[symbol]:
                shapes[name][axis] = size
            yield ",".join(f"{name}[{','.join(map(str, dims))}]" for name, dims in shapes.items())

    def _reuse(
        self, handover: Handover, cause: Cause, can_fail: bool, trigger: str | None = None
    ) -> BadReuse:
        choice, tenant = self.plan.choices[handover.tenant], self.value_of(handover.tenant)
        sizes = (trigger and self.sizes_at(trigger)) or self.sizes
        name = self._misused_name(handover, sizes)
        is_certain = cause == "sizes" and trigger is None
        return BadReuse(
            ("error" if can_fail else "warning") if is_certain else "risk",
            cause,
            choice.owner,
            handover.tenant,
            self.plan.program.network.values[tenant].producer,
            sizes.shape(self.value_of(choice.owner)),
            sizes.shape(tenant),
            name,
            self.declarations(name),
            trigger,
            can_fail,
            (can_fail and trigger is None) or self._fails_in_ranges(handover),
            choice.decision == "in_place",
        )

    def _fails_in_ranges(self, handover: Handover) -> bool:
        return False

    def _misused_name(self, handover: Handover, sizes: Sizes) -> str | None:
        """That of the first axis whose sizes differ or, if none do, whose formulas do."""
        pair = [self.value_of(name) for name in (handover.earlier, handover.tenant)]
        planned = planned_shape(self.plan, handover.tenant)
        for shape_of in (sizes.shape, self.shapes.shape):
            for dim, old, new in zip(
                planned, *(shape_of(name) or () for name in pair), strict=False
            ):
                if old != new:
                    return dim if isinstance(dim, str) else None
        return None
