"""Placement as ORT really made it: in a session, a recording, a log or a profile."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shapeviz.analysis.kernels import PROVIDERS
from shapeviz.analysis.placement import caveats
from shapeviz.analysis.placement.explain import Times
from shapeviz.analysis.placement.in_file import file_times, sources_of
from shapeviz.analysis.placement.records import CPU, UNKNOWN, provider_title
from shapeviz.analysis.placement.rules import predict
from shapeviz.analysis.placement.seen import Matches, as_seen, match
from shapeviz.errors import SettingsError
from shapeviz.findings import Finding
from shapeviz.graph.sighting import Sighting
from shapeviz.pipeline.assignment import Assignment, session_of
from shapeviz.pipeline.prediction import provider_graph, survey_of
from shapeviz.pipeline.workspace import RuntimeGraph, Workspace
from shapeviz.reading.functions import all_nodes
from shapeviz.reading.recordings import Recording, read_recording, recording_text
from shapeviz.reading.sightings import read_sightings
from shapeviz.reading.stamps import stamp_of
from shapeviz.render.files import write_text
from shapeviz.runtime.observing import observe
from shapeviz.settings import Settings
from shapeviz.words import counted, listed


def seen(workspace: Workspace, settings: Settings) -> Assignment:
    """A log comes before a recording, and that before a new session."""
    if not (file := settings.session_file):
        recording = _observed(workspace, settings)
        return workspace.cache.get(recording, lambda: _recorded(workspace, recording, "Observed"))
    path = Path(file).expanduser()

    def read() -> Assignment:
        if settings.log:
            found = _imported(workspace, path, settings)
        else:
            recording = read_recording(path)
            _check_is_same_model(workspace, recording, path)
            found = _recorded(workspace, recording, "Recorded")
        if settings.provider and settings.placement_provider != found.provider:
            text = f"{path.name} is of a session on {found.provider}, not {settings.provider}."
            note = Finding("other_provider", "warning", text, "Leave it out to see that provider.")
            return replace(found, findings=(note, *found.findings))
        return found

    session = session_of(settings)
    return workspace.cache.get(("seen", bool(settings.log), path, stamp_of(path), session), read)


def record(workspace: Workspace, settings: Settings, file: str | os.PathLike[str]) -> None:
    write_text(file, recording_text(_observed(workspace, settings)))


def _observed(workspace: Workspace, settings: Settings) -> Recording:
    def compute() -> Recording:
        _ = workspace.network  # Refuses a broken graph, or a runaway expansion, before ORT tries.
        source = workspace.source
        return observe(source.name, *workspace.read(), source.scratch, settings)

    return workspace.cache.get(("observed", session_of(settings)), compute)


def _check_is_same_model(workspace: Workspace, recording: Recording, path: Path) -> None:
    ours, theirs = (
        [(node.op_type, node.input[:], node.output[:]) for node in all_nodes(model.graph.node)]
        for model in (workspace.read()[0], recording.model)
    )
    if ours != theirs:
        raise SettingsError(
            f"{path.name} is of another model, {recording.name}. Open the recording by itself."
        )


def _recorded(workspace: Workspace, recording: Recording, how: str) -> Assignment:
    sighting = recording.sighting
    graph = workspace.from_ort(recording.partitioned, recording.ort_version)
    basis = (
        f"{how} with {_titles(sighting)} at level {sighting.level} (ORT {recording.ort_version})"
    )
    return _assignment(workspace, graph, sighting, match(sighting, graph.origins), basis)


def _imported(workspace: Workspace, path: Path, settings: Settings) -> Assignment:
    sightings = read_sightings(path)
    tries = [_fitted(workspace, sighting, settings) for sighting in reversed(sightings)]

    def fit(attempt: tuple[Sighting, RuntimeGraph, Matches]) -> tuple[bool, ...]:
        sighting, graph, matches = attempt
        return (
            not _is_of_another_model(sighting, matches),
            sighting.providers[0] == settings.provider,
            len(matches.by_node) > len(matches.strangers),
            len(matches.by_node) > len(graph.network.nodes) / 2,
            not sighting.is_cut_off,
        )

    sighting, graph, matches = max(tries, key=fit)
    if _is_of_another_model(sighting, matches):
        raise SettingsError(
            f"{path.name} names nodes that {workspace.source.name} does not have, such as "
            f"{matches.strangers[0].name!r}. Give the model that the session loaded."
        )
    optimiser = f"optimiser of ORT {graph.ort_version}" if graph.ort_version else "unoptimised"
    basis = (
        f"Imported from the {sighting.kind} {path.name}: {_titles(sighting)} at level "
        f"{sighting.level} ({optimiser}; the {sighting.kind} does not state its own version)"
    )
    found = _assignment(workspace, graph, sighting, matches, basis)
    if len(sightings) == 1:
        return found
    number = len(sightings) - [attempt[0] is sighting for attempt in tries].index(True)
    text = (
        f"The log has {len(sightings)} sessions. This is number {number}: "
        "the last of those that fit the model and the provider best."
    )
    note = Finding("several_sessions", "info", text, "For another, cut the log to that session.")
    return replace(found, findings=(*found.findings, note))


def _fitted(
    workspace: Workspace, sighting: Sighting, settings: Settings
) -> tuple[Sighting, RuntimeGraph, Matches]:
    """The sighting with its level, on the graph that its session partitioned."""
    level = sighting.level or settings.level
    session = settings.replace(provider=_ruled_provider(sighting) or CPU, level=level)
    graph = provider_graph(workspace, session)
    is_cpu_profile = sighting.kind == "profile" and sighting.providers == (CPU,)
    executed = workspace.executed(session).origins if is_cpu_profile else None
    has_functions = bool(workspace.read()[0].functions)
    matches = match(sighting, graph.origins, executed, has_functions=has_functions)
    if sighting.level is None and level != "disabled" and matches.strangers:
        # Nodes that the optimiser would have removed show that it was off.
        plain = _fitted(workspace, replace(sighting, level="disabled"), settings)
        if len(plain[2].strangers) < len(matches.strangers) / 2:
            return plain
    return replace(sighting, level=level), graph, matches


def _is_of_another_model(sighting: Sighting, matches: Matches) -> bool:
    """A provider that compiles gives its nodes names of its own, but the others do not."""
    telling = [placed for placed in sighting.nodes if placed.provider in PROVIDERS and placed.name]
    strangers = [placed for placed in matches.strangers if placed.provider in PROVIDERS]
    return bool(telling) and len(strangers) > 0.75 * len(telling)


def _ruled_provider(sighting: Sighting) -> str | None:
    return next((name for name in sighting.providers if name in PROVIDERS and name != CPU), None)


def _titles(sighting: Sighting) -> str:
    return listed([provider_title(name) for name in sighting.providers])


def _assignment(
    workspace: Workspace, graph: RuntimeGraph, sighting: Sighting, matches: Matches, basis: str
) -> Assignment:
    ruled = _ruled_provider(sighting)
    found = survey_of(workspace, graph, ruled or CPU)
    if ruled == "webgpu":
        # Nothing states the layout, but only NCHW leaves on the CPU a node that has a kernel.
        on_cpu = {node for node, seen in matches.by_node.items() if seen[-1].provider == CPU}
        preferred = predict(found).fallen_back.keys() - found.declined.keys()
        found = replace(found, prefers_cpu=not on_cpu.isdisjoint(preferred))
    partitioning, inferred = as_seen(sighting, matches, found, predict(found) if ruled else None)
    unknown = tuple(node for node in sorted(inferred) if partitioning.providers[node] == UNKNOWN)
    notes = [
        *graph.findings,
        *_notes(sighting, len(partitioning.copies)),
        *_gaps(sighting, graph, sorted(inferred), len(unknown)),
        *caveats.version_mismatch(ruled or CPU, graph.ort_version),
    ]
    return Assignment(
        graph,
        partitioning,
        "observed" if sighting.kind == "session" else "imported",
        sighting.level or "all",
        basis,
        tuple(notes),
        found if ruled else None,
        is_estimate=sighting.is_cut_off,
        inferred=inferred,
        times=_times(sighting, graph, matches),
    )


def _notes(sighting: Sighting, copy_count: int) -> Iterator[Finding]:
    for failure in sighting.failures[:1]:
        text = f"A provider failed to load, so its nodes went to the others. ORT said: {failure}"
        yield Finding("provider_failed", "error", text, "Mend what ORT names, and log again.")
    for note in sighting.notes:
        yield Finding("provider_note", "info", f"The provider said: {note}")
    if sighting.copy_count not in (None, copy_count):
        text = (
            f"The {sighting.kind} has {counted(sighting.copy_count or 0, 'Memcpy node')} and does "
            f"not name their tensors. ORT's rule gives the {copy_count:,} shown for this placement."
        )
        yield Finding("copies_differ", "warning", text, "A whole verbose log names every copy.")


def _gaps(
    sighting: Sighting, graph: RuntimeGraph, inferred: list[int], unknown: int
) -> Iterator[Finding]:
    nodes, count = sources_of(graph.origins, inferred), counted(len(inferred), "node")
    if sighting.is_cut_off:
        text = (
            f"The {sighting.kind} is cut off, or lacks the list of nodes. It says nothing of "
            f"{count}, {'whose provider is not known' if unknown else 'which are predicted'}."
        )
        yield Finding("cut_off", "warning", text, f"Save the whole {sighting.kind}.", nodes)
    elif inferred:
        text = (
            f"The {sighting.kind} does not name {count}, which were fused or compiled"
            f"{', have no name, or did not run' if sighting.kind == 'profile' else ''}. "
            "Their provider is inferred."
        )
        yield Finding("placement_inferred", "info", text, None, nodes)


def _times(sighting: Sighting, graph: RuntimeGraph, matches: Matches) -> Times | None:
    if sighting.copy_microseconds is None:
        return None
    by_provider: dict[str, float] = defaultdict(float)
    for placed in sighting.nodes:
        by_provider[placed.provider] += placed.microseconds or 0
    in_file = file_times(graph.origins, matches.microseconds)
    return Times(matches.microseconds, in_file, dict(by_provider), sighting.copy_microseconds)
