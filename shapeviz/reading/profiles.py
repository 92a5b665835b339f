"""Read placements and times from the JSON that ORT writes under `enable_profiling`."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from shapeviz.graph.sighting import MEMCPY_OPS, Placed, Sighting, by_preference
from shapeviz.settings import short_provider_name

# Trace viewers save the events inside an object, and people paste them under a heading.
_START = re.compile(r'\[(?=\s*\{\s*"(?:cat|pid|tid|dur|ts|ph|name|args)")')
_BETWEEN = re.compile(r"[\s,]*")
_SUFFIX = "_kernel_time"
_CONTROL_FLOW = ("If", "Loop", "Scan")


def is_profile(text: str) -> bool:
    return bool(_START.search(text) and re.search(r'"cat"\s*:\s*"(?:Session|Node)"', text))


def read_profile(text: str) -> list[Sighting]:
    """The session, or nothing if no node ran."""
    *events, is_whole = _events(text)
    runs = sorted(
        _number(event, "ts") + _number(event, "dur")
        for event in events
        if event.get("name") == "model_run"
    )
    # The first run warms up, and is many times slower than the rest.
    warm_from, run_count = (runs[0], len(runs) - 1) if len(runs) > 1 else (-math.inf, 1)
    warm_until = runs[-1] if runs else math.inf
    times: dict[tuple[str, str, str], float] = defaultdict(float)
    for event in events:
        name, details = event.get("name"), event.get("args")
        if not (isinstance(name, str) and name.endswith(_SUFFIX) and isinstance(details, dict)):
            continue
        op_type, provider = details.get("op_name"), details.get("provider")
        if isinstance(op_type, str) and isinstance(provider, str) and provider:
            # An owner's time is that of its body's nodes, which are events too.
            counts = (
                warm_from <= _number(event, "ts") <= warm_until and op_type not in _CONTROL_FLOW
            )
            key = op_type, name.removesuffix(_SUFFIX), short_provider_name(provider)
            times[key] += _number(event, "dur") / run_count if counts else 0
    if not times:
        return []
    copies = [time for key, time in times.items() if key[0] in MEMCPY_OPS]
    nodes = (Placed(*k, microseconds=time) for k, time in times.items() if k[0] not in MEMCPY_OPS)
    return [
        Sighting(
            "profile",
            by_preference(provider for _, _, provider in times),
            tuple(nodes),
            copy_count=len(copies) if is_whole or runs else None,
            copy_microseconds=sum(copies),
            is_cut_off=not (is_whole or runs),
        )
    ]


def _events(text: str) -> Iterator[Any]:
    """Each whole event, and then whether the list was closed: a killed process leaves it open."""
    start = _START.search(text)
    at, decoder = start.end() if start else len(text), json.JSONDecoder()
    while gap := _BETWEEN.match(text, at):
        try:
            event, at = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            yield text.startswith("]", gap.end())
            return
        if isinstance(event, dict):
            yield event


def _number(event: dict[str, Any], key: str) -> float:
    try:
        value = float(event[key])
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0.0
    return value if 0 <= value < math.inf else 0.0
