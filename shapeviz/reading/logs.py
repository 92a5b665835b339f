"""Read placements from ORT's verbose log.

Only a line's message is matched, since its prefix differs by platform, binding and log collector.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from shapeviz.graph.sighting import MEMCPY_OPS, Decline, Placed, SeenCopy, Sighting, by_preference
from shapeviz.settings import short_provider_name

# Some editors and collectors drop the escape character, or spell it out.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\(?:x1b|u001b|033|e))\[[\d;]*m|(?<!\S)\[[01];\d\dm|\[m(?=\s*$)"
)
_LINE = re.compile(
    r"graph_optimization_level:(?P<level>\d)"
    r"|(?P<start>Initializing session\.)"
    r"|(?P<all>All nodes|Node\(s\)) placed on \[(?P<provider>\w+)\]"
    r"(?:\.\s+Number of nodes:\s+(?P<count>\d{1,9}))?"
    r"|(?P<declines>\w+) kernel not (?P<how>found|supported)\b.{0,60}?"
    r"Op type: (?P<op>\S+) node name: ?(?P<name>.*)"
    r"|Force fallback to CPU execution for node:? (?P<preferred>.*?) ?because"
    r"|Add Memcpy(?P<side>From|To)Host (?:after|before) (?P<tensor>.*) for (?P<copier>\w+Provider)"
    r"|(?P<failure>(?:Failed to create \w+ExecutionProvider|Failed to load library|EP Error).*)"
    r"|(?P<summary>(?:[Nn]umber of partitions supported by|\[TensorRT EP\] (?:Whole|No )?"
    r" ?[Gg]raph (?:will|is part)).*)"
)
_LISTED_NODE = re.compile(r"(?:^|[\]:] ?)\s*([^\s\]]+) \((.*)\)$")
_LEVELS = {"0": "disabled", "1": "basic", "2": "extended"}
_LONGEST_LINE = 5000


def read_log(text: str) -> list[Sighting]:
    """Each session that the log says anything of, in order."""
    sessions = [session := _Session()]
    # On Windows, ORT writes wide characters among the narrow ones of the program around it.
    lines = re.split(r"[\r\n]+", text.replace("\0", ""))
    if "node name:" in lines[-1]:
        lines.pop()  # It may be cut within the name, which may then be another node's.
    for raw in lines:
        line = _COLOUR.sub("", raw[:_LONGEST_LINE]).strip()
        if found := _LINE.search(line):
            if session.ends_before(found):
                sessions.append(session := _Session())
            session.take(found)
        elif session.left and (listed := _LISTED_NODE.search(line)):
            session.take_node(*listed.groups())
    return [session.sighting() for session in sessions if session.says_anything]


def complaints(text: str) -> list[str]:
    """The messages of a log's errors and warnings, and what ORT's Python layer printed."""
    lines = (_COLOUR.sub("", line).strip() for line in text.splitlines())
    found = (
        re.search(r"(?:\[[EW]:onnxruntime[^\]]*\] |^(?=EP Error))(.*)", line) for line in lines
    )
    return list(dict.fromkeys(match[1] for match in found if match))


@dataclass
class _Session:
    level: str | None = None
    has_started: bool = False
    providers: list[str] = field(default_factory=list)
    listing: str | None = None
    """The provider whose nodes were listed last."""
    lists: set[str] = field(default_factory=set)
    left: int = 0
    is_short: bool = False
    everything_on: str | None = None
    listed: list[Placed] = field(default_factory=list)
    listed_copies: int = 0
    declined: list[Placed] = field(default_factory=list)
    copies: list[SeenCopy] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def says_anything(self) -> bool:
        return bool(self.providers)

    def ends_before(self, line: re.Match[str]) -> bool:
        if line["level"] or line["start"]:
            return self.has_started or self.says_anything or bool(line["level"] and self.level)
        if line["provider"] and line["all"] != "All nodes" and not self.everything_on:
            return short_provider_name(line["provider"]) in self.lists
        # The lists are the last that a session says of placement.
        return bool(self.lists)

    def take(self, line: re.Match[str]) -> None:
        if line["level"]:
            self.level = _LEVELS.get(line["level"], "all")
        elif line["start"]:
            self.has_started = True
        elif line["provider"]:
            self._take_header(line)
        elif line["declines"]:
            self.providers.append(short_provider_name(line["declines"]))
            decline: Decline = "no_kernel" if line["how"] == "found" else "refused"
            self.declined.append(Placed(line["op"], line["name"], "cpu", decline=decline))
        elif line["preferred"] is not None:
            self.declined.append(Placed("", line["preferred"], "cpu", decline="cpu_preferred"))
        elif line["side"]:
            self.providers.append(short_provider_name(line["copier"]))
            self.copies.append((line["tensor"], "to_host" if line["side"] == "To" else "to_device"))
        elif line["failure"]:
            self.failures.append(line["failure"])
        elif line["summary"]:
            self.notes.append(line["summary"])

    def _take_header(self, line: re.Match[str]) -> None:
        self.listing = short_provider_name(line["provider"])
        self.providers.append(self.listing)
        self.lists.add(self.listing)
        if line["all"] == "All nodes":
            self.everything_on = self.listing
        else:
            self.is_short |= self.left > 0 or line["count"] is None
            self.left = int(line["count"] or 0)

    def take_node(self, op_type: str, name: str) -> None:
        assert self.listing
        self.left -= 1
        if op_type in MEMCPY_OPS:
            self.listed_copies += 1
        else:
            self.listed.append(Placed(op_type, name, self.listing))

    def sighting(self) -> Sighting:
        # ORT lists by provider only where there are at least two.
        is_whole = bool(self.everything_on) or (
            len(self.lists) > 1 and not (self.left or self.is_short)
        )
        declines = {placed.name: placed.decline for placed in self.declined if placed.name}
        nodes = [replace(placed, decline=declines.get(placed.name)) for placed in self.listed]
        names = {placed.name for placed in self.listed}
        nodes += [placed for placed in self.declined if placed.name and placed.name not in names]
        # The lines that name the copies come before the lists, and may have been cut away.
        has_all_copies = len(self.copies) >= self.listed_copies and (
            self.has_started or bool(self.copies or self.listed_copies)
        )
        names_copies = bool(self.lists) and has_all_copies
        if self.everything_on and not names_copies:
            copy_count = None
        else:
            copy_count = max(len(self.copies), self.listed_copies) if is_whole else None
        return Sighting(
            "log",
            by_preference(self.providers),
            tuple(nodes),
            self.everything_on,
            tuple(self.copies) if names_copies else None,
            copy_count,
            level=self.level,
            is_cut_off=not is_whole,
            failures=tuple(dict.fromkeys(self.failures)),
            notes=tuple(dict.fromkeys(self.notes)),
        )
