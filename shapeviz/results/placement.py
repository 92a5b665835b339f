"""The answer of `Model.placement`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shapeviz.analysis.placement.explain import Cause, Explanation, SizedCopy, Times, Total, WhatIf
from shapeviz.analysis.placement.in_file import FileNode
from shapeviz.analysis.placement.partitions import Blocker, Partition, capture_blockers
from shapeviz.analysis.placement.records import CPU, UNKNOWN, Reason, provider_title
from shapeviz.findings import Finding, ranked
from shapeviz.graph import Node
from shapeviz.results.report import Report, Result, Table
from shapeviz.words import counted, listed, size_text

if TYPE_CHECKING:
    from shapeviz.pipeline.assignment import Source
    from shapeviz.pipeline.workspace import RuntimeGraph


@dataclass(frozen=True, eq=False, repr=False)
class PlacementResult(Result):
    """Where each node runs, what is copied, and why.

    Node and value ids are those of `graph.network`, the graph that ORT partitions, except under
    names with `file` in them.

    Attributes:
        provider: The preferred provider.
        basis: How the answer was had, and with which versions of ORT.
        is_estimate: ORT is known to do more than was predicted. A finding says what.
        sizes: The sizes that bytes hold for. Empty if nothing here depends on sizes.
        causes: Costly ones first, ranked by the bytes that they have copied.
        inferred: Nodes that a log, profile or session said nothing of.
        times: Only from a profile.
        what_if: Only for a what-if.
    """

    model: str
    source: Source
    provider: str
    level: str
    basis: str
    is_estimate: bool
    sizes: str
    graph: RuntimeGraph
    causes: tuple[Cause, ...]
    inferred: frozenset[int]
    times: Times | None
    what_if: WhatIf | None
    _explanation: Explanation = field(kw_only=True)
    _notes: tuple[Finding, ...] = field(kw_only=True)

    @property
    def how(self) -> str:
        """`source`, but `estimated` for a prediction that is known to be incomplete."""
        return "estimated" if self.is_estimate and self.source == "predicted" else self.source

    @property
    def providers(self) -> tuple[str, ...]:
        """By node id."""
        return self._explanation.partitioning.providers

    @property
    def reasons(self) -> tuple[Reason | None, ...]:
        """By node id. None on the preferred provider."""
        return self._explanation.partitioning.reasons

    def chain(self, node: int) -> tuple[int, ...]:
        """For shape arithmetic, the nodes from this one back to the Shape that it started at."""
        return self._explanation.partitioning.chain(node)

    @property
    def file_nodes(self) -> tuple[FileNode, ...]:
        """By the id of each node in the user's file."""
        return self._explanation.file_nodes

    @cached_property
    def copies(self) -> tuple[SizedCopy, ...]:
        """One for each Memcpy node, largest first, with those of unknown size ahead."""
        copies = (copy for cause in self.causes for copy in cause.copies)
        return tuple(sorted(copies, key=lambda c: (c.bytes is not None, -(c.bytes or 0))))

    @cached_property
    def copied(self) -> Total:
        return Total.of(copy.bytes for copy in self.copies)

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return self._explanation.partitions

    @cached_property
    def capture_blockers(self) -> tuple[Blocker, ...] | None:
        """What blocks CUDA graph capture. None for another provider."""
        if self.provider != "cuda":
            return None
        return capture_blockers(self.graph.network, self._explanation.partitioning)

    @cached_property
    def verdict(self) -> str:
        start = f"{provider_title(self.provider)}, {self.how}:"
        if any(finding.code == "provider_failed" for finding in self._notes):
            start = f"A provider failed to load. {start}"
        where = self._where()
        if set(self.providers) <= {self.provider} and not self.copies:
            return f"{start} {where}, and no copies at any size."
        costly = [cause.title for cause in self.causes if cause.is_costly]
        sizes = f"at {self.sizes}" if self.sizes else "at any size"
        if not costly:
            harm = "" if UNKNOWN in self.providers else " The fallback is harmless."
            return f"{start} {where}, and no copies {sizes}.{harm}"
        copies = _copies_text(len(self.copies), self.copied)
        remedies = [cause.remedy for cause in self.causes if cause.remedy]
        best = max(remedies, key=lambda remedy: remedy.saves or 0, default=None)
        cure = ""
        if best and best.saves and best.saves > 0:
            cure = f" {best.action} would save {counted(best.saves, 'copy', 'copies')}."
        return f"{start} {where}, and {copies} {sizes}. Costly: {listed(costly, 3)}.{cure}"

    def _where(self) -> str:
        """ORT's nodes are counted. They are named as such where the file's count otherwise."""
        counts, in_file = Counter(self.providers), Counter(row.provider for row in self.file_nodes)
        total = counted(len(self.providers), "node")
        whose = "" if counts == in_file else "ORT's "
        others = [
            f"{count:,} of {whose}{total} {_on(provider)}"
            + f" ({in_file[provider]:,} of the file's)" * (in_file[provider] != count)
            for provider, count in counts.most_common()
            if provider != self.provider
        ]
        return listed(others) or f"all {whose and 'of '}{whose}{total} {_on(self.provider)}"

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Causes that one remedy cures are one finding."""
        by_remedy: dict[object, list[Cause]] = {}
        for cause in self.causes:
            by_remedy.setdefault(cause.remedy or cause, []).append(cause)
        doubts = [note for note in self._notes if note.severity != "info"]
        return ranked([*doubts, *map(self._finding, by_remedy.values()), *self._notes])

    def _finding(self, causes: list[Cause]) -> Finding:
        copies = [copy for cause in causes for copy in cause.copies]
        nodes = tuple(node for cause in causes for node in cause.file_nodes)
        counts = Counter(self.providers[node] for cause in causes for node in cause.nodes)
        count = counted(counts.total(), "node")
        if len(counts) > 1:
            count += f" ({counts[CPU]:,} on the CPU)"
        what = " ".join(cause.text for cause in causes)
        if len(causes) > 3:
            what = f"{len(causes)} causes: {listed([cause.title for cause in causes], 5)}."
        if not causes[0].is_costly:
            text = f"{what} Harmless: {count}, small tensors and no copy."
            return Finding("harmless_fallback", "info", text, None, nodes)
        cost = _copies_text(len(copies), Total.of(copy.bytes for copy in copies))
        text = f"{what} {count}, {cost if copies else 'working on data on the CPU'}."
        remedy = causes[0].remedy
        values = tuple(copy.in_file.value for copy in copies if copy.in_file.value)
        advice = remedy.text + self._saving_text(remedy.saves) if remedy else None
        cure = remedy.cure if remedy and remedy.cure and self._can_run else None
        return Finding("costly_fallback", "warning", text, advice, nodes, values, cure)

    @cached_property
    def _can_run(self) -> bool:
        """As the proof of a cure for fallback needs."""
        is_refused = any(note.code == "no_kernel_anywhere" for note in self._notes)
        return self.graph.ort_version is not None and not is_refused

    def _saving_text(self, saves: int | None) -> str:
        if saves is None or not (saves or self.copies):
            return ""
        if saves < 0:
            return f" Alone, it would add {counted(-saves, 'copy', 'copies')}."
        if not saves:
            return " Alone, it would save no copy."
        return f" It would save {saves:,} of {counted(len(self.copies), 'copy', 'copies')}."

    def chart(self) -> Any:
        """A plotly figure of the copies by cause."""
        from shapeviz.render.charts import copies_chart

        return copies_chart(self)

    def report(self) -> Report:
        lines = [self.verdict, *self._what_if_lines(), *self._device_lines()]
        causes = [
            (
                cause.title,
                "costly" if cause.is_costly else "harmless",
                len(cause.nodes),
                len(cause.copies),
                cause.copied.known
                if cause.copied.unknown < len(cause.copies)
                else cause.copied.exact,
                cause.copied.unknown,
            )
            for cause in self.causes
        ]
        columns = ("cause", "verdict", "nodes", "copies", "bytes", "copies of unknown size")
        shown = len(columns) if self.copied.unknown else -1
        tables = [Table("Causes", columns[:shown], [row[:shown] for row in causes])]
        if self.times:
            tables.append(self._time_table(self.times))
        return Report(f"Placement of {self.model}", self.basis, lines, tables, self.findings)

    @property
    def node_table(self) -> Table:
        rows = [
            (node.label, node.op_type, provider, reason.text if reason else "")
            for node, provider, reason in self._nodes()
        ]
        return Table("Nodes", ("node", "op", "provider", "reason"), rows)

    @property
    def copy_table(self) -> Table:
        rows = [(copy.tensor, copy.direction, copy.bytes, copy.cause) for copy in self.copies]
        return Table("Copies", ("tensor", "direction", "bytes", "cause"), rows)

    def _nodes(self) -> zip[tuple[Node, str, Reason | None]]:
        return zip(self.graph.network.nodes, self.providers, self.reasons, strict=True)

    def _time_table(self, times: Times) -> Table:
        nodes = self.graph.network.nodes
        slowest = sorted(times.nodes.items(), key=lambda item: -item[1])
        rows = [(nodes[n].label, nodes[n].op_type, self.providers[n], time) for n, time in slowest]
        return Table("Time in one run", ("node", "op", "provider", "microseconds"), rows, 5)

    def _what_if_lines(self) -> list[str]:
        if not (what_if := self.what_if):
            return []
        gained, lost = (
            _copies_text(len(copies), Total.of(copy.bytes for copy in copies))
            for copies in (what_if.gained, what_if.lost)
        )
        return [
            f"ORT's real rule has {counted(what_if.real.providers.count(CPU), 'node')} on the CPU "
            f"and {counted(len(what_if.real.copies), 'copy', 'copies')}. The what-if moves "
            f"{counted(len(what_if.moved), 'node')}, gains {gained} and loses {lost}."
        ]

    def _device_lines(self) -> list[str]:
        lines, nodes = [], self.graph.network.nodes
        if self.partitions:
            cuts = Counter(nodes[n].op_type for part in self.partitions for n in part.cut_by)
            ops = listed([op_type for op_type, _ in cuts.most_common()], 3)
            parts = counted(len(self.partitions), "partition")
            lines.append(f"{parts} off the CPU{f', cut by {ops}' if cuts else ''}.")
        if blockers := self.capture_blockers:
            lines.append(f"CUDA graph capture is blocked by {listed([b.text for b in blockers])}.")
        elif blockers is not None:
            lines.append("No copy or control flow blocks CUDA graph capture.")
        if self.times:
            spent = {**self.times.by_provider, "copies": self.times.copies}
            parts = ", ".join(f"{provider_title(k)} {us / 1000:,.2f} ms" for k, us in spent.items())
            lines.append(f"Time in one run: {parts}.")
        return lines

    def _json_fields(self) -> dict[str, Any]:
        nodes = self.graph.network.nodes

        def outputs(ids: tuple[int, ...]) -> list[str]:
            return [nodes[node].output for node in ids]

        return {
            "source": self.source,
            "provider": self.provider,
            "level": self.level,
            "ort_version": self.graph.ort_version,
            "basis": self.basis,
            "estimate": self.is_estimate,
            "sizes": self.sizes or None,
            "verdict": self.verdict,
            "nodes": [self._node_json(*row) for row in self._nodes()],
            "copies": list(map(_copy_json, self.copies)),
            "causes": [_cause_json(cause, outputs(cause.nodes)) for cause in self.causes],
            "partitions": [
                {"provider": p.provider, "nodes": outputs(p.nodes), "cut_by": outputs(p.cut_by)}
                for p in self.partitions
            ],
            "capture_blockers": None
            if self.capture_blockers is None
            else [{"code": item.code, "text": item.text} for item in self.capture_blockers],
            "what_if": self.what_if
            and {
                "moved": outputs(self.what_if.moved),
                "gained": list(map(_copy_json, self.what_if.gained)),
                "lost": list(map(_copy_json, self.what_if.lost)),
            },
        }

    def _node_json(self, node: Node, provider: str, reason: Reason | None) -> dict[str, Any]:
        row: dict[str, Any] = {
            "name": node.name,
            "op_type": node.op_type,
            "output": node.output,
            "graph": "/".join(f"{owner}/{attribute}" for owner, attribute in node.graph),
            "provider": provider,
            "reason": reason and self._reason_json(reason),
        }
        if node.id in self.inferred:
            row["inferred"] = True
        if self.times:
            row["microseconds"] = self.times.nodes.get(node.id)
        return row

    def _reason_json(self, reason: Reason) -> dict[str, Any]:
        nodes = self.graph.network.nodes
        evidence = {
            "opset": reason.opset,
            "opsets": list(reason.opsets),
            "type": reason.type,
            "types": list(reason.types),
            "attribute": reason.attribute,
            "previous": None if reason.previous is None else nodes[reason.previous].output,
            "source": None if reason.source is None else nodes[reason.source].output,
        }
        given = {key: value for key, value in evidence.items() if value}
        return {"code": reason.code, "text": reason.text, **given}


def _on(provider: str) -> str:
    return {CPU: "on the CPU", UNKNOWN: "not known"}.get(provider, f"on {provider_title(provider)}")


def _copies_text(count: int, total: Total) -> str:
    if not count:
        return "no copies"
    size = size_text(total.known)
    if total.unknown:
        known = f"{size}, and " if total.unknown < count else ""
        size = f"{known}{total.unknown:,} of unknown size"
    return f"{counted(count, 'copy', 'copies')} ({size})"


def _copy_json(copy: SizedCopy) -> dict[str, Any]:
    return {key: getattr(copy, key) for key in ("tensor", "direction", "bytes", "cause")}


def _cause_json(cause: Cause, nodes: list[str]) -> dict[str, Any]:
    remedy = cause.remedy
    return {
        "code": cause.code,
        "title": cause.title,
        "text": cause.text,
        "costly": cause.is_costly,
        "nodes": nodes,
        "copies": len(cause.copies),
        "bytes": cause.copied.exact,
        "remedy": remedy
        and {
            "kind": remedy.kind,
            "text": remedy.text,
            "opset": remedy.opset,
            "saves": remedy.saves,
        },
    }
