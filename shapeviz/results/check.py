"""The result of `Model.check`: a gate for a model's CI."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shapeviz.analysis.dims.request import extent_text, is_ranged
from shapeviz.analysis.placement.records import provider_title
from shapeviz.findings import Finding, ranked
from shapeviz.results.memory import MemoryResult
from shapeviz.results.placement import PlacementResult
from shapeviz.results.report import Report, Result
from shapeviz.words import counted, listed, size_text

_SHOWN_REUSES = 3


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Result):
    """It is true if the model passes. `others` are findings that do not decide that."""

    placement: PlacementResult
    memory: MemoryResult
    others: tuple[Finding, ...]
    max_copies: int | None
    max_peak_bytes: int | None

    @cached_property
    def breaches(self) -> tuple[Finding, ...]:
        return ranked([*self._unrunnable(), *self._reuses(), *self._copies(), *self._peak()])

    @property
    def passed(self) -> bool:
        return not self.breaches

    def __bool__(self) -> bool:
        return self.passed

    def report(self) -> Report:
        outcome = (
            "passes" if self else f"fails: {counted(len(self.breaches), 'breach', 'breaches')}"
        )
        lines = [self.placement.verdict, self.memory.verdict]
        if self._ranges:
            peak = size_text(self.memory.upper.peak_bytes)
            lines.append(
                f"Checked over {listed(self._ranges, 8)}, where the peak is at most {peak}."
            )
        said = {finding.text for finding in self.breaches}
        others = [f for f in self.others if f.severity != "info" and f.text not in said]
        title = f"{self.placement.model} {outcome}"
        return Report(title, self.placement.basis, lines, (), [*self.breaches, *others])

    def _json_fields(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "breaches": [finding.code for finding in self.breaches],
            "basis": self.placement.basis,
            "provider": self.placement.provider,
            "memory_provider": self.memory.timeline.device,
            "sizes": self.memory.sizes.text,
            "ranges": self._ranges,
            "copies": len(self.placement.copies),
            "max_copies": self.max_copies,
            "peak_bytes": self.memory.upper.peak_bytes,
            "max_peak_bytes": self.max_peak_bytes,
        }

    @cached_property
    def _ranges(self) -> list[str]:
        request, symbols = (
            self.memory.sizes.choice.request,
            self.memory.sizes.shapes.inputs.symbol_at,
        )
        named = {
            f"{name}[{axis}]" if (name, axis) in request.apart else symbols[name, axis].name: extent
            for (name, axis), extent in request.axes.items()
            if (name, axis) in symbols
        }
        named |= {symbol.name: extent for symbol, extent in request.data.items()}
        return [
            f"{name}={extent_text(extent)}" for name, extent in named.items() if is_ranged(extent)
        ]

    def _unrunnable(self) -> Iterator[Finding]:
        """Nothing can be promised of another graph than was asked for, or of sizes that fail."""
        doubts = [*self.memory.graph.findings, *self.placement.graph.findings]
        doubts += [f for f in self.memory.sizes.findings if f.severity == "error"]
        doubts += [
            f
            for f in self.placement.findings
            if f.severity == "error" or f.code == "other_provider"
        ]
        for finding in doubts:
            yield Finding(finding.code, "error", finding.text, finding.remedy)

    def _reuses(self) -> Iterator[Finding]:
        failing = [reuse for reuse in self.memory.bad_reuses if reuse.fails_in_ranges]
        for reuse in failing[:_SHOWN_REUSES]:
            code = "reuse_shape_mismatch" if reuse.outcome == "error" else "reuse_shape_risk"
            yield Finding(code, "error", reuse.text, reuse.remedy)

    def _copies(self) -> Iterator[Finding]:
        count = len(self.placement.copies)
        if self.max_copies is not None and count > self.max_copies:
            copies = counted(count, "copy", "copies")
            device = provider_title(self.placement.provider)
            text = f"{device} needs {copies}, and {self.max_copies:,} may be made."
            yield Finding("too_many_copies", "error", text)

    def _peak(self) -> Iterator[Finding]:
        if self.max_peak_bytes is None:
            return
        upper, free = self.memory.upper, self.memory.sizes.free
        if upper.known_peak_bytes > self.max_peak_bytes:
            peak = f"{'at least ' * bool(upper.unknown)}{upper.known_peak_bytes:,} bytes"
            text = f"The peak is {peak}, over the budget of {self.max_peak_bytes:,}."
            yield Finding("peak_over_budget", "error", text)
        if upper.unknown:
            dims = listed(self.memory.missing_dims) or "each dim"
            text = (
                f"The peak is not known: {counted(len(upper.unknown), 'buffer')} of no known size."
            )
            yield Finding(
                "peak_unknown", "error", text, f"Give a size or a closed range for {dims}."
            )
        asked = self.memory.sizes.choice.asked
        ranged = {symbol.name for symbol, extent in asked.items() if is_ranged(extent)}
        if unbound := [dim.name for dim in free if dim.assumed and dim.name not in ranged]:
            text = f"The peak rests on assumed sizes of {listed(unbound)}."
            remedy = f"Give a size or a range for each, as in --shape {unbound[0]}=1..512."
            yield Finding("peak_assumed", "error", text, remedy)
