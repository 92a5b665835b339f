"""Findings: what an analysis wants the user to know, ranked by severity."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, slots=True)
class Finding:
    """`nodes` and `values` are ids in the file's graph: the place that a click goes to."""

    code: str
    severity: Severity
    text: str
    remedy: str | None = None
    nodes: tuple[int, ...] = ()
    values: tuple[str, ...] = ()
    cure: str | None = None
    """The cure of `fix` that answers it. Only trying it shows whether it loses nothing."""

    def to_dict(self) -> dict[str, object]:
        return {
            "code": self.code,
            "severity": self.severity,
            "text": self.text,
            "remedy": self.remedy,
        }


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Worst first, without repeats. Findings of one severity keep their order."""
    order = get_args(Severity)
    return tuple(sorted(dict.fromkeys(findings), key=lambda item: order.index(item.severity)))
