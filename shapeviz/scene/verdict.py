"""The few lines at the top of the explorer, and the findings behind them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from shapeviz.findings import Finding
from shapeviz.scene.sharing import Part

if TYPE_CHECKING:
    from shapeviz.pipeline.answers import Answers
    from shapeviz.results.diff import DiffResult
    from shapeviz.scene.tables import Indexed

Tone = Literal["error", "warning", "info", "good"]


@dataclass(frozen=True)
class Line:
    """A click on it switches to `colouring`, and goes to the finding at index `finding`."""

    label: str
    text: str
    tone: Tone = "info"
    colouring: str | None = None
    finding: int | None = None


def bare_status(busy: str | None = None, error: str | None = None) -> dict[str, Part]:
    """The status and the verdict while there is no answer."""
    status: Part = {"busy": busy, "error": error, "analysed": False, "basis": ""}
    status |= {"findings": [], "colourings": [], "trouble": None, "timeline": None, "sizes": None}
    return {"status": status, "verdict": []}


def verdict_lines(answers: Answers, *, is_complete: bool) -> list[Line]:
    lines = []
    if placement := answers.placement:
        is_costly = any(cause.is_costly for cause in placement.causes)
        tone: Tone = "warning" if is_costly else "good"
        lines.append(Line("Placement", placement.verdict, tone, "placement"))
    if answers.memory:
        lines.append(Line("Memory", answers.memory.verdict, "info", "buffer"))
    if not is_complete or answers.error:
        return lines
    graphs = (result.graph for result in (answers.memory, placement) if result)
    note = next((finding for graph in graphs for finding in graph.findings), None)
    if note:
        lines.append(Line("Graph", f"{note.text} {note.remedy}", "warning"))
    for at, finding in enumerate(answers.findings):
        if finding.severity != "info" and finding != note:
            text = f"{finding.text} {finding.remedy or ''}".strip()
            return [*lines, Line("Worst", text, finding.severity, finding=at)]
    return lines if note else [*lines, Line("Findings", "No error and no warning.", "good")]


def diff_lines(result: DiffResult) -> tuple[Line, ...]:
    old, new = result.before.placement, result.after.placement
    gain = len(new.copies) - len(old.copies)
    # Fewer copies are no gain if the work has left the device with them.
    is_better = gain < 0 and new.provider != "cpu"
    tone: Tone = "warning" if gain > 0 else "good" if is_better else "info"
    return (
        Line("Before", f"{old.model}: {old.basis}", "info", "change"),
        *(
            Line(topic, text, tone if topic in ("Placement", "Why") else "info", "change")
            for topic, text in result.summary.items()
        ),
    )


def finding_part(finding: Finding, file: Indexed) -> Part:
    values = [file.index[value] for value in finding.values[:1] if value in file.index]
    return finding.to_dict() | {"nodes": finding.nodes, "values": values, "cure": finding.cure}
