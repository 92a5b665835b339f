"""Run a model under ORT's profiler, which records the arena's bytes after each kernel."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from shapeviz.analysis.memory.measured import Event, Profile
from shapeviz.errors import OrtError
from shapeviz.runtime.client import run_job
from shapeviz.runtime.feeds import Feeds, saved_feeds
from shapeviz.settings import Settings

_SUFFIX = "_kernel_time"
_HAVE_SUBGRAPHS = ("If", "Loop", "Scan", "BeamSearch", "GreedySearch", "Sampling")


def profile_run(model: Path, feeds: Feeds, settings: Settings, scratch: Path) -> Profile:
    """Two runs on the CPU, with the real weights. A run that fails gives `Profile.error`."""
    with saved_feeds(feeds, scratch) as (folder, fed):
        reply = run_job(
            "profiled_runs",
            model=str(model),
            prefix=str(folder / "profile"),
            level=settings.level,
            overrides=settings.free_dimension_overrides,
            reuse=settings.reuse,
            pattern=settings.pattern,
            **fed,
        )
        if reply["failure"]:
            return Profile(reply["ort_version"], (), None, reply["failure"])
        events = json.loads(
            Path(reply["profile"]).read_bytes().decode(errors="replace"), strict=False
        )
    return read_profile(events, reply["ort_version"])


def read_profile(events: list[dict[str, Any]], ort_version: str) -> Profile:
    runs: list[list[dict[str, Any]]] = [[]]
    for event in events:
        if event["cat"] == "Node" and event["name"].endswith(_SUFFIX):
            runs[-1].append(event)
        elif event["name"] == "model_run":
            runs.append([])
    if not runs[0]:
        return Profile(ort_version, (), 0)
    if len(runs) < 3:
        raise OrtError(
            "The run has more steps than ONNX Runtime's profiler keeps. Give smaller sizes."
        )
    weights = _held_at_start(runs[0])
    found = tuple(
        Event(
            event["args"]["op_name"],
            event["name"].removesuffix(_SUFFIX),
            int(event["args"]["node_index"]),
            depth,
            int(event["args"]["mem_bytes_requested_in_use"]) - weights,
            tuple(tuple(*typed.values()) for typed in event["args"].get("output_type_shape", ())),
        )
        for event, depth in zip(runs[0], _depths(runs[0]), strict=True)
    )
    return Profile(ort_version, found, _held_at_start(runs[1]) - weights)


def _depths(events: list[dict[str, Any]]) -> list[int]:
    """Kernels are logged as they end: a subgraph's come before their node, but start after it."""
    depths: list[int] = []
    starts: list[int] = []
    for event in reversed(events):
        while starts and event["ts"] < starts[-1]:
            starts.pop()
        depths.append(len(starts))
        if event["args"]["op_name"] in _HAVE_SUBGRAPHS:
            starts.append(event["ts"])
    return depths[::-1]


def _held_at_start(events: list[dict[str, Any]]) -> int:
    first = events[_depths(events).index(0)]["args"]
    if "mem_bytes_requested_in_use" not in first:
        raise OrtError("This build of ONNX Runtime does not profile memory. Use 1.32 or later.")
    return int(first["mem_bytes_requested_in_use"]) - int(first["mem_requested_in_use_delta"])
