"""The result of `Model.memory`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from shapeviz.analysis.dims.polynomial import Symbol, symbols_of
from shapeviz.analysis.memory import notes
from shapeviz.analysis.memory.bad_reuse import BadReuse
from shapeviz.analysis.memory.breakdown import Breakdown, break_down
from shapeviz.analysis.memory.explain import Explanation, explain
from shapeviz.analysis.memory.locate import locate
from shapeviz.analysis.memory.measured import Measured
from shapeviz.analysis.memory.scaling import Fit, allowed_sizes, largest_within, sample_sizes
from shapeviz.analysis.memory.schedule import Schedule, Step
from shapeviz.analysis.memory.timeline import Layout, Timeline
from shapeviz.analysis.placement.records import provider_title
from shapeviz.errors import SettingsError
from shapeviz.findings import Finding, ranked
from shapeviz.results.memory_report import memory_json, memory_report
from shapeviz.results.report import Report, Result
from shapeviz.settings import Settings
from shapeviz.words import counted, listed, size_text

if TYPE_CHECKING:
    from shapeviz.analysis.dims.choice import FreeDim
    from shapeviz.analysis.dims.sizes import Sizes
    from shapeviz.pipeline.workspace import RuntimeGraph


class SessionOption(NamedTuple):
    """What one choice of `enable_mem_reuse` and `enable_mem_pattern` needs on the first device."""

    reuse: bool
    pattern: bool
    first_run_bytes: int | None
    later_run_bytes: int | None


@dataclass(frozen=True, eq=False, repr=False)
class MemoryResult(Result):
    """ORT's allocation plan at given sizes. Whatever costs time is computed when first read.

    Sizes count activations and graph outputs, and not weights, inputs or kernels' scratch space.

    Attributes:
        graph: The graph that was planned. Node and value ids are its own, except in `findings`.
        timelines: One for each device, the provider's first.
        estimate: Why the plan may differ from ORT's. None if it is exact.
        measured: A real run, after `verify=True`.
    """

    model_name: str
    settings: Settings
    graph: RuntimeGraph
    sizes: Sizes
    timelines: tuple[Timeline, ...]
    estimate: str | None
    measured: Measured | None
    _notes: tuple[Finding, ...] = field(kw_only=True)
    _bad_reuses: Callable[[], tuple[BadReuse, ...]] = field(kw_only=True)
    _upper: Callable[[], Timeline] = field(kw_only=True)
    _module_of: Callable[[int], str] = field(kw_only=True)
    _replan: Callable[[Settings], MemoryResult] = field(kw_only=True)

    @property
    def timeline(self) -> Timeline:
        """The provider's own device."""
        return self.timelines[0]

    @property
    def schedule(self) -> Schedule:
        return self.timeline.schedule

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.timeline.steps

    @property
    def peak_bytes(self) -> int | None:
        """In the first run. None while a size is unknown: see `timeline.known_peak_bytes`."""
        return self.timeline.peak_bytes

    @property
    def pattern_bytes(self) -> int | None:
        """The one block that later runs take. It is 0 where ORT uses no pattern."""
        return self.timeline.pattern.size_bytes if self.timeline.pattern else 0

    @cached_property
    def upper(self) -> Timeline:
        """`timeline` with each ranged dim at its top, and the others at their sizes."""
        return self._upper()

    @property
    def tight(self) -> Layout:
        """Offsets that hold for all sizes in the ranges."""
        return self.upper.tight

    @cached_property
    def explanations(self) -> tuple[Explanation, ...]:
        """One for each step."""
        return explain(self.schedule, self.timeline.bytes_of)

    @cached_property
    def bad_reuses(self) -> tuple[BadReuse, ...]:
        """Worst first."""
        return self._bad_reuses()

    @cached_property
    def missing_dims(self) -> tuple[str, ...]:
        """The dims to give, so that more sizes become known."""
        value_of = self.schedule.plan.program.value_of
        buffers = (buffer for timeline in self.timelines for buffer in timeline.unknown)
        sizes, missing = self.sizes, set[Symbol]()
        for value in (value_of(buffer.owner) for buffer in buffers if buffer.kind != "repeat"):
            dims = zip(sizes.shapes.shape(value) or (), sizes.shape(value) or (), strict=False)
            missing.update(*(symbols_of(dim) for dim, size in dims if size is None))
        given = {dim.name for dim in sizes.free if dim.value is not None}
        return tuple(s.name for s in sorted(missing) if s.kind == "data" and s.name not in given)

    @property
    def assumed_branches(self) -> Mapping[int, str]:
        """For each If that runs and that the sizes do not decide, its higher branch."""
        turns = ((step.node, self.schedule.route.get(step.node or 0)) for step in self.steps)
        return {n: turn.bodies[0] for n, turn in turns if n is not None and turn and turn.assumed}

    def breakdown(self, step: int | None = None, device: str | None = None) -> Breakdown:
        """What is live at a step. By default, that is the peak of the provider's device."""
        timeline = next((t for t in self.timelines if t.device == device), self.timeline)

        def dims_of(value: str) -> str:
            if (shape := self.sizes.shapes.shape(value)) is None:
                return "(unknown rank)"
            free = [str(dim) for dim in shape if not isinstance(dim, int)]
            return " × ".join(f"({dim})" if " " in dim else dim for dim in free) or "(fixed)"

        step = (timeline.peak_step or 0) if step is None else step
        return break_down(timeline, step, self._module_of, dims_of)

    def peak_against(self, dim: str) -> tuple[tuple[int, int | None], ...]:
        """(size, peak) at a dozen sizes of one dim, the others staying as they are."""
        free = self._free_dim(dim)
        sizes = sample_sizes(allowed_sizes(free.low, free.high, free.step), free.value)
        return tuple((size, self._peak_at(dim, size)) for size in sizes)

    def largest_within(self, budget_bytes: int, dim: str) -> Fit:
        """The largest size of one dim at which `peak_bytes` is within a budget."""
        free = self._free_dim(dim)
        sizes = allowed_sizes(free.low, free.high, free.step)
        return largest_within(dim, budget_bytes, sizes, lambda size: self._peak_at(dim, size))

    @cached_property
    def session_options(self) -> tuple[SessionOption, ...]:
        """The four choices, at the top of any ranges. The one that needs least comes first."""
        options = []
        for reuse in (True, False):
            changed = self.settings.replace(reuse=reuse, pattern=True)
            upper = (self if changed == self.settings else self._replan(changed)).upper
            options.append(SessionOption(reuse, True, upper.peak_bytes, upper.later_peak_bytes))
            options.append(SessionOption(reuse, False, upper.peak_bytes, upper.peak_bytes))
        return tuple(sorted(options, key=lambda option: option.later_run_bytes or 0))

    def locate(self, message: str) -> tuple[BadReuse, ...]:
        """The reuses that ORT's "Shape mismatch attempting to re-use buffer" can be about."""
        return locate(message, self.schedule.plan, self.graph.origins, self.bad_reuses)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        origins = self.graph.origins
        return ranked(
            [
                *notes.bad_reuses(self.bad_reuses, origins),
                *self._notes,
                *notes.unknown_sizes(self.timelines, self.missing_dims, origins),
                *notes.assumed_branches(self.assumed_branches, origins),
                *notes.unmodelled_bodies(self.schedule, origins),
                *notes.unordered_frees(self.schedule, origins),
                *notes.verification(self.timeline, self.pattern_bytes, self.measured),
            ]
        )

    @cached_property
    def verdict(self) -> str:
        timeline = self.timeline
        peak = size_text(timeline.known_peak_bytes)
        if timeline.unknown:
            peak = f"at least {peak} ({counted(len(timeline.unknown), 'size')} unknown)"
        where = f"on {provider_title(timeline.device)}"
        sizes = f"at {self.sizes.text}"
        subject = "Estimated peak" if self.estimate else "Predicted peak"
        weights = size_text(timeline.weight_bytes)
        return f"{subject} memory {where} is {peak} {sizes}, beside {weights} of weights."

    def chart(self, by: str = "tensor", *, against: str | None = None) -> Any:
        """A plotly figure: the peak by `tensor`, `module` or `dims`, or else against one dim."""
        from shapeviz.render.charts import peak_chart, scaling_chart

        return scaling_chart(self, against) if against else peak_chart(self, by)

    def report(self) -> Report:
        return memory_report(self)

    def _json_fields(self) -> dict[str, Any]:
        return memory_json(self)

    def _free_dim(self, name: str) -> FreeDim:
        for dim in self.sizes.free:
            if dim.name == name:
                return dim
        names = listed([dim.name for dim in self.sizes.free], 8) or "none, as its shapes are fixed"
        raise SettingsError(f"No free dim named {name!r}. This model's: {names}.")

    def _peak_at(self, dim: str, size: int) -> int | None:
        result = self._replan(self.settings.replace(sizes=[self.settings.sizes, {dim: size}]))
        is_valid = all(finding.severity != "error" for finding in result.sizes.findings)
        return result.peak_bytes if is_valid else None
