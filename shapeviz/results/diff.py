"""The result of `shapeviz.diff`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from shapeviz.analysis.changes import match_nodes
from shapeviz.analysis.placement.explain import SizedCopy, Total
from shapeviz.analysis.placement.records import CPU, provider_title
from shapeviz.explorer import Explorer, checked_panes
from shapeviz.findings import Finding, ranked
from shapeviz.graph import Node
from shapeviz.results.memory import MemoryResult
from shapeviz.results.placement import PlacementResult
from shapeviz.results.report import Report, Result, Table
from shapeviz.words import counted, listed, size_text


class Side(NamedTuple):
    placement: PlacementResult
    memory: MemoryResult

    @property
    def findings(self) -> tuple[Finding, ...]:
        return ranked([*self.memory.findings, *self.placement.findings])


class NodeChange(NamedTuple):
    """A node of the later file. A provider is None where ORT optimises the node away."""

    node: Node
    is_new: bool
    before: str | None
    after: str | None

    @property
    def has_moved(self) -> bool:
        return None not in (self.before, self.after) and self.before != self.after


@dataclass(frozen=True, eq=False, repr=False)
class DiffResult(Result):
    """In a notebook it shows the later model, coloured by what changed."""

    before: Side
    after: Side
    _show: Callable[[DiffResult, str | Sequence[str]], Explorer] = field(kw_only=True)

    @cached_property
    def nodes(self) -> tuple[NodeChange, ...]:
        """One for each node of the later file."""
        old, new = self.before.placement, self.after.placement
        file = new.graph.origins.file
        return tuple(
            NodeChange(
                node, at is None, None if at is None else old.file_nodes[at].provider, row.provider
            )
            for node, row, at in zip(
                file.nodes, new.file_nodes, match_nodes(old.graph.origins.file, file), strict=True
            )
        )

    @property
    def moved(self) -> list[NodeChange]:
        return [change for change in self.nodes if change.has_moved]

    @cached_property
    def gained(self) -> list[SizedCopy]:
        return _copies_only_in(self.after.placement, self.before.placement)

    @cached_property
    def lost(self) -> list[SizedCopy]:
        return _copies_only_in(self.before.placement, self.after.placement)

    @cached_property
    def summary(self) -> dict[str, str]:
        """A sentence for each topic."""
        old, new = self.before.placement, self.after.placement
        providers = _change(provider_title(old.provider), provider_title(new.provider))
        on_cpu = _change(*(f"{side.providers.count(CPU):,}" for side in (old, new)))
        copies = _change(*(f"{len(side.copies):,}" for side in (old, new)))
        copied = _change(_total_text(old.copied), _total_text(new.copied))
        sizes = _change(self.before.memory.sizes.text, self.after.memory.sizes.text)
        timelines = [side.memory.timeline for side in (self.before, self.after)]
        devices = _change(*(provider_title(timeline.device) for timeline in timelines))
        peaks = (Total(timeline.known_peak_bytes, len(timeline.unknown)) for timeline in timelines)
        weights = _change(*(size_text(timeline.weight_bytes) for timeline in timelines))
        is_estimate = self.before.memory.estimate or self.after.memory.estimate
        return {
            "Placement": f"{providers}, {_change(old.how, new.how)}: "
            f"ORT's nodes on the CPU {on_cpu}, copies {copies}, bytes copied {copied}, at {sizes}.",
            "Why": self._why(),
            "Memory": f"{'Estimated peak' if is_estimate else 'Predicted peak'} on {devices} "
            f"{_change(*map(_total_text, peaks))}, weights {weights}, at {sizes}.",
            "Nodes": self._node_counts(),
        }

    def show(self, panes: str | Sequence[str] = ("verdict", "graph")) -> Explorer:
        """A comparison holds for the settings that it was made with, so it has no controls."""
        return self._show(self, [pane for pane in checked_panes(panes) if pane != "controls"])

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        return self.show().save_html(path)

    def report(self) -> Report:
        old, new = self.before.placement, self.after.placement
        moved = [(c.node.label, c.node.op_type, c.before, c.after) for c in self.moved]
        tables = [
            Table("Copies by cause", ("cause", "before", "after"), self._causes),
            Table("Nodes that moved", ("node", "op", "before", "after"), moved),
        ]
        known = {finding.text for finding in self.before.findings}
        findings = [f for f in self.after.findings if f.severity != "info" and f.text not in known]
        basis = old.basis if old.basis == new.basis else f"Before: {old.basis}. After: {new.basis}"
        lines = [f"{topic}: {text}" for topic, text in self.summary.items()]
        return Report(f"From {old.model} to {new.model}", basis, lines, tables, findings)

    def _ipython_display_(self) -> None:
        self.show()._ipython_display_()

    @cached_property
    def _causes(self) -> list[tuple[str, int, int]]:
        """Those whose copies changed, the largest change first."""
        old, new = (Counter(c.cause for c in s.placement.copies) for s in (self.before, self.after))
        rows = [(cause, old[cause], new[cause]) for cause in old | new if old[cause] != new[cause]]
        return sorted(rows, key=lambda row: -abs(row[2] - row[1]))

    def _why(self) -> str:
        parts = [f"{cause} (copies {old:,} → {new:,})" for cause, old, new in self._causes]
        return f"{listed(parts, 3)}." if parts else "No cause gains or loses a copy."

    def _node_counts(self) -> str:
        new = [change for change in self.nodes if change.is_new]
        gone = len(self.before.placement.file_nodes) - len(self.nodes) + len(new)
        ops = Counter(change.node.op_type for change in new if change.after == CPU)
        on_cpu = listed([f"{count:,} {op}" for op, count in ops.most_common()], 3)
        kept = [change for change in self.nodes if not change.is_new]
        back = sum(change.before is None and change.after is not None for change in kept)
        away = sum(change.before is not None and change.after is None for change in kept)
        return (
            f"{counted(len(self.moved), 'node')} moved, {gone:,} gone and {len(new):,} new"
            f"{f', of which on the CPU: {on_cpu}' if ops else ''}."
            + f" ORT no longer optimises away {counted(back, 'node')}." * bool(back)
            + f" ORT now optimises away {counted(away, 'more node')}." * bool(away)
        )

    def _json_fields(self) -> dict[str, Any]:
        def side(placement: PlacementResult, memory: MemoryResult) -> dict[str, Any]:
            return {
                "model": placement.model,
                "source": placement.source,
                "basis": placement.basis,
                "provider": placement.provider,
                "memory_provider": memory.timeline.device,
                "sizes": memory.sizes.text,
                "cpu_nodes": placement.providers.count(CPU),
                "copies": len(placement.copies),
                "copied_bytes": placement.copied.exact,
                "peak_bytes": memory.peak_bytes,
            }

        def copies(items: Sequence[SizedCopy]) -> list[dict[str, Any]]:
            return [{"tensor": c.tensor, "direction": c.direction, "bytes": c.bytes} for c in items]

        old, new = self.before.memory.peak_bytes, self.after.memory.peak_bytes
        return {
            "before": side(*self.before),
            "after": side(*self.after),
            "moved": [
                {"output": c.node.output, "before": c.before, "after": c.after} for c in self.moved
            ],
            "copies_gained": copies(self.gained),
            "copies_lost": copies(self.lost),
            "peak_change_bytes": None if old is None or new is None else new - old,
        }


def _copies_only_in(one: PlacementResult, other: PlacementResult) -> list[SizedCopy]:
    shared = {(copy.tensor, copy.direction) for copy in other.copies}
    return [copy for copy in one.copies if (copy.tensor, copy.direction) not in shared]


def _change(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"


def _total_text(total: Total) -> str:
    return f"{'at least ' * bool(total.unknown)}{size_text(total.known)}"
