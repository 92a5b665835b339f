"""A colouring gives each node of one graph its legend entries, and a note on why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from shapeviz.scene.palette import GREY, RED
from shapeviz.scene.sharing import Part, shared


@dataclass(frozen=True)
class Entry:
    """`tag` is written on boxes, so that colour is not the only signal. Low ranks come first."""

    label: str
    colour: str
    note: str = ""
    tag: str = ""
    rank: float = 0


Mark: TypeAlias = tuple[Sequence[Entry], str]
"""One node's entries and its note."""

OPTIMISED_AWAY = Entry("Optimised away", GREY, rank=1e9)
FATE_NOTES = {
    "folded": "ORT computes this before the run, and keeps the result as a constant.",
    "removed": "ORT removes this node: it repeats another, or has no effect.",
}


def colouring_part(title: str, marks: Iterable[Mark], copies: Sequence[Part] = ()) -> Part:
    entries_by_node, notes = zip(*marks, strict=True) if (marks := list(marks)) else ((), ())
    # Identity is far quicker to hash than an entry's fields, and builders reuse their entries.
    by_identity = shared(tuple(map(id, entries)) for entries in entries_by_node)
    samples = dict(zip(by_identity["of"], entries_by_node, strict=True))
    counts: Counter[Entry] = Counter()
    for at, count in Counter(by_identity["of"]).items():
        counts.update(dict.fromkeys(samples[at], count))
    position = {entry: at for at, entry in enumerate(sorted(counts, key=lambda e: e.rank))}
    return {
        "title": title,
        "entries": [vars(entry) | {"count": counts[entry]} for entry in position],
        "marks": {
            "of": by_identity["of"],
            "list": [[position[entry] for entry in samples[at]] for at in range(len(samples))],
        },
        "notes": shared(notes),
        "copies": copies,
        "copyColour": RED,
    }
