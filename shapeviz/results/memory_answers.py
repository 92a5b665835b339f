"""A memory plan with the answers to the command line's further questions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shapeviz.analysis.memory.bad_reuse import BadReuse
from shapeviz.analysis.memory.scaling import Fit
from shapeviz.results.memory import MemoryResult
from shapeviz.results.report import Report, Result, Table
from shapeviz.words import counted, size_text

_SHOWN_PAIRS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Answers(Result):
    plan: MemoryResult
    curves: Mapping[str, Sequence[tuple[int, int | None]]]
    fits: Sequence[Fit]
    located: Sequence[BadReuse] | None
    """The pairs that a message of ORT's can be about. None if none was given."""

    def report(self) -> Report:
        report = self.plan.report()
        tables = [
            Table(f"The peak against {dim}", (dim, "peak bytes"), points, shown=len(points))
            for dim, points in self.curves.items()
        ]
        lines = [*self._located_lines(), *report.lines, *map(_fit_line, self.fits)]
        return replace(report, lines=lines, tables=[*tables, *report.tables])

    def _located_lines(self) -> Iterator[str]:
        if self.located is None:
            return
        if not self.located:
            yield "No reuse in this plan fits that message. Give that session's level and provider."
            return
        yield f"That message fits {counted(len(self.located), 'reuse')}."
        for reuse in self.located[:_SHOWN_PAIRS]:
            yield f"  {reuse.text} {reuse.remedy}"

    def _json_fields(self) -> dict[str, Any]:
        fields = self.plan.to_dict()
        if self.curves:
            fields["peak_against"] = {
                dim: list(map(list, found)) for dim, found in self.curves.items()
            }
        if self.fits:
            fields["fits"] = [fit._asdict() for fit in self.fits]
        if self.located is not None:
            fields["located"] = [reuse.to_dict() for reuse in self.located]
        return fields


def _fit_line(fit: Fit) -> str:
    budget, peak = size_text(fit.budget_bytes), size_text(fit.peak_bytes)
    if fit.peak_bytes is None:
        return f"The largest {fit.dim} within {budget} is not known, since the peak is not."
    if fit.size is None:
        return f"No {fit.dim} fits {budget}: the smallest already peaks at {peak}."
    why = ", the most that is allowed" if fit.is_limit else ""
    return f"The largest {fit.dim} within {budget} is {fit.size:,}{why}: {peak}, plus weights."
