"""The result of `Model.constants`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from shapeviz.analysis.constants import (
    RULES_VERSION,
    ConstantGroup,
    Relation,
    held_bytes,
    unread_constants,
)
from shapeviz.findings import Finding, ranked
from shapeviz.graph import Constant, Network, type_name
from shapeviz.results.report import Report, Result, Table
from shapeviz.words import counted, listed, size_text

TITLES: Mapping[Relation, str] = {
    "equal_but_separate": "Equal, but kept separate",
    "merged": "Merged by ORT",
    "same_object": "The same object",
    "unknown": "Could not be compared",
}
# Waste is worth a finding from the first size, and a warning from the second.
_NOTABLE_BYTES, _LARGE_BYTES = 1024, 2**20
_NAMES_WIDTH = 48


@dataclass(frozen=True, eq=False, repr=False)
class ConstantsResult(Result):
    """Initializers and Constant nodes, in groups. A constant that stands alone is in none.

    Attributes:
        ort_version: The ORT whose graph was read. None if the groups rest on its rules alone.
        groups: Largest saving first.
    """

    model_name: str
    level: str
    ort_version: str | None
    groups: tuple[ConstantGroup, ...]
    network: Network
    graph_findings: tuple[Finding, ...]

    def related(self, relation: Relation) -> list[ConstantGroup]:
        return [group for group in self.groups if group.relation == relation]

    def saved_bytes(self, relation: Relation) -> int:
        return sum(group.saved_bytes or 0 for group in self.related(relation))

    @cached_property
    def value_groups(self) -> Mapping[str, ConstantGroup]:
        """For each constant in a group, its group of most interest."""
        return {name: group for group in self._least_interest_first for name in group.values}

    @cached_property
    def node_groups(self) -> Mapping[int, ConstantGroup]:
        """For each node that reads such a constant, the group of most interest."""
        return {n: g for g in self._least_interest_first for n in self._readers(g.values)}

    @cached_property
    def total_bytes(self) -> int:
        """A range of a file counts once, however many constants name it."""
        places = {constant.stored or name: constant for name, constant in self._constants.items()}
        return sum(held_bytes(constant) or 0 for constant in places.values())

    @cached_property
    def verdict(self) -> str:
        if not self._constants:
            return "The model has no constants."
        merged = sum(len(group.values) - 1 for group in self.related("merged"))
        count = f"{merged:,}" if merged else "none"
        parts = [f"at level {self.level}, on any provider, ORT merges {count} away"]
        if saving := self.saved_bytes("equal_but_separate"):
            parts.append(f"pooling equal ones would save {size_text(saving)}")
        if unknown := sum(len(group.values) for group in self.related("unknown")):
            parts.append(f"{unknown:,} could not be compared")
        total = f"{counted(len(self._constants), 'constant')}, {size_text(self.total_bytes)}"
        return f"{total}: {'; '.join(parts)}."

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        found = (*self._unreadable(), *self._duplicates(), *self._unread())
        return ranked([*found, *self.graph_findings])

    @cached_property
    def tables(self) -> Mapping[Relation, Table]:
        """One table for each relation. `to_frame` gives all of its rows."""
        columns = ("constants", "count", "type", "bytes", "saved bytes", "why")
        return {
            relation: Table(title, columns, [_row(group) for group in self.related(relation)], 5)
            for relation, title in TITLES.items()
        }

    def report(self) -> Report:
        basis = (
            f"Observed in the graph of ONNX Runtime {self.ort_version}"
            if self.ort_version
            else f"Predicted from the rules of ONNX Runtime {RULES_VERSION}"
        )
        tables = list(self.tables.values())
        title = f"Constants of {self.model_name}"
        return Report(title, f"{basis}, level {self.level}", [self.verdict], tables, self.findings)

    def _json_fields(self) -> dict[str, Any]:
        return {
            "source": "observed" if self.ort_version else "predicted",
            "ort_version": self.ort_version or RULES_VERSION,
            "level": self.level,
            "count": len(self._constants),
            "total_bytes": self.total_bytes,
            "groups": [_json(group) for group in self.groups if group.relation != "unknown"],
            "unknown": [_json(group) for group in self.related("unknown")],
        }

    @cached_property
    def _constants(self) -> Mapping[str, Constant]:
        return {v.id: v.constant for v in self.network.values.values() if v.constant}

    @cached_property
    def _least_interest_first(self) -> Sequence[ConstantGroup]:
        order = get_args(Relation)
        return sorted(self.groups, key=lambda group: order.index(group.relation))[::-1]

    def _readers(self, values: Sequence[str]) -> tuple[int, ...]:
        readers = self.network.readers
        return tuple(dict.fromkeys(node for name in values for node in readers.get(name, ())))

    def _unreadable(self) -> Iterator[Finding]:
        stored = [(name, c.stored) for name, c in self._constants.items() if c.stored]
        if missing := {name: place.location or "" for name, place in stored if place.file is None}:
            files = listed([repr(location) for location in dict.fromkeys(missing.values())], 2)
            yield Finding(
                "weights_missing",
                "warning",
                f"The values of {counted(len(missing), 'constant')} are unknown: "
                f"{files} is missing, cut off, or outside the model's folder.",
                "Put the external data beside the model, and load the model by its path.",
                values=tuple(missing),
            )
        changed = [g for g in self.related("unknown") if g.reason.code == "file_changed"]
        if values := tuple(name for group in changed for name in group.values):
            text = f"{counted(len(values), 'constant')} cannot be read: {changed[0].reason.text}."
            yield Finding("weights_changed", "warning", text, "Load the model again.", (), values)

    def _duplicates(self) -> Iterator[Finding]:
        groups = [group for group in self.related("equal_but_separate") if group.saved_bytes]
        if (saving := self.saved_bytes("equal_but_separate")) >= _NOTABLE_BYTES:
            values = tuple(name for group in groups for name in group.poolable)
            yield Finding(
                "duplicate_constants",
                "warning" if saving >= _LARGE_BYTES else "info",
                f"{size_text(saving)} is spent on copies of {counted(len(groups), 'constant')}. "
                f"Most goes to {listed(groups[0].names, 2)}: {groups[0].reason.text}.",
                "Keep one of each, and have every node read that one.",
                self._readers(groups[0].values),
                values,
                cure="pool",
            )

    def _unread(self) -> Iterator[Finding]:
        values = unread_constants(self.network)
        size = sum(held_bytes(self._constants[name]) or 0 for name in values)
        if size >= _NOTABLE_BYTES:
            names = listed([self.network.values[name].name for name in values], 2)
            text = f"{size_text(size)} of the file is constants that nothing reads: {names}."
            yield Finding("unread_constants", "info", text, "Remove them.", (), tuple(values))


def _row(group: ConstantGroup) -> tuple[str | int | None, ...]:
    kind = f"{type_name(group.elem_type)}[{','.join(map(str, group.shape))}]"
    names = listed(group.names, 3 if sum(map(len, group.names[:3])) <= _NAMES_WIDTH else 1)
    return names, len(group.names), kind, group.size_bytes, group.saved_bytes, group.reason.text


def _json(group: ConstantGroup) -> dict[str, Any]:
    return {
        "names": list(group.names),
        "bytes": group.size_bytes,
        "relation": group.relation,
        "saved_bytes": group.saved_bytes,
        "reason": {"code": group.reason.code, "text": group.reason.text},
    }
