"""Lay a real run's profile over the planned steps."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shapeviz.analysis.memory.schedule import Step

# ORT numbers the nodes that it makes, differently in each session.
_SERIAL = re.compile(r"_token_\d+")
_REPEAT = "later iterations"


class Event(NamedTuple):
    """One kernel of the first run."""

    op_type: str
    name: str
    number: int
    depth: int
    live_bytes: int
    shapes: tuple[tuple[int, ...], ...]


class Profile(NamedTuple):
    ort_version: str
    events: tuple[Event, ...]
    pattern_bytes: int | None
    error: str | None = None
    """ORT's message, if the run failed."""


@dataclass(frozen=True, eq=False)
class Measured:
    """What ORT did in a real run on the CPU.

    Attributes:
        live_bytes: For each planned step. None for one that did not run.
        shapes: The real shape of each tensor.
        same_order: The run had just the planned steps, in the planned order. Two sessions of one
            model can order its fused nodes differently.
        error: ORT's message, if the run failed. Nothing is measured then.
    """

    ort_version: str
    live_bytes: tuple[int | None, ...] = field(repr=False)
    peak_bytes: int | None
    pattern_bytes: int | None
    shapes: Mapping[str, tuple[int, ...]] = field(repr=False)
    same_order: bool
    error: str | None


def measure(steps: Sequence[Step], profile: Profile) -> Measured:
    events = _with_repeats_merged(profile.events)
    waiting: dict[tuple[int, str, str], deque[int]] = defaultdict(deque)
    for at, event in enumerate(events):
        name = "" if event.name == f"{event.op_type}_{event.number}" else event.name
        waiting[event.depth, event.op_type, _SERIAL.sub("", name)].append(at)
    queues = (waiting[key] for key in _keys(steps))
    places = [queue.popleft() if queue else None for queue in queues]
    shapes: dict[str, tuple[int, ...]] = {}
    for step, place in zip(steps, places, strict=True):
        if place is not None and len(events[place].shapes) == len(step.outputs):
            shapes.update(zip(step.outputs, events[place].shapes, strict=True))
    return Measured(
        profile.ort_version,
        tuple(None if place is None else events[place].live_bytes for place in places),
        None if profile.error else max((event.live_bytes for event in events), default=0),
        profile.pattern_bytes,
        shapes,
        places == list(range(len(events))),
        profile.error,
    )


def _keys(steps: Sequence[Step]) -> Iterator[tuple[int, str, str]]:
    for step in steps:
        node = step.operation.node
        if node and step.kind == "node":
            yield step.depth, node.op_type, _SERIAL.sub("", node.name)
        else:
            yield step.depth, _REPEAT, ""


def _with_repeats_merged(events: Sequence[Event]) -> list[Event]:
    """Each loop's first iteration, then one event for the fullest moment of the others."""
    # For each depth, a list for each node that has ended: its subgraph's events, then its own.
    ended: dict[int, list[list[Event]]] = defaultdict(list)
    for event in events:
        inner = ended.pop(event.depth + 1, [])
        numbers = [group[-1].number for group in inner]
        again = (
            numbers.index(numbers[0], 1) if numbers and numbers[0] in numbers[1:] else len(inner)
        )
        kept = [item for group in inner[:again] for item in group]
        if later := [item.live_bytes for group in inner[again:] for item in group]:
            kept.append(Event(_REPEAT, "", -1, event.depth + 1, max(later), ()))
        ended[event.depth].append([*kept, event])
    return [event for group in ended[0] for event in group]
