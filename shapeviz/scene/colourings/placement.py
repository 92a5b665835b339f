"""Colour by device, or by time where a profile gave it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from shapeviz.analysis.placement.explain import SizedCopy
from shapeviz.analysis.placement.in_file import file_times
from shapeviz.analysis.placement.records import CPU, UNKNOWN, provider_title
from shapeviz.results.placement import PlacementResult
from shapeviz.scene.colourings import FATE_NOTES, OPTIMISED_AWAY, Entry, Mark, colouring_part
from shapeviz.scene.colourings.custom import banded_marks
from shapeviz.scene.palette import BLUE, GREEN, ORANGE, PURPLE, SLATE
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed


def placement_colouring(result: PlacementResult, graph: Indexed) -> Part:
    costly = {node for cause in result.causes if cause.is_costly for node in cause.nodes}
    moved = set(result.what_if.moved if result.what_if else ())

    @cache
    def entry(provider: str, is_costly: bool, is_moved: bool) -> Entry:
        title = provider_title(provider)
        if is_moved:
            return Entry(title, PURPLE, "moved by the what-if", title, rank=3)
        if provider == result.provider:
            return Entry(title, BLUE)
        if provider == CPU and is_costly:
            return Entry(title, ORANGE, "costly", title, rank=1)
        if provider == CPU:
            return Entry(title, GREEN, "harmless", title, rank=2)
        return Entry(title, SLATE if provider == UNKNOWN else PURPLE, tag=title, rank=4)

    def mark(node: int, fate: str = "kept") -> Mark:
        provider, reason = result.providers[node], result.reasons[node]
        where = f"Runs on {provider_title(provider)}" if provider != UNKNOWN else "Device unknown"
        note = f"{where}{', fused with other nodes' * (fate == 'fused')}."
        entries = (entry(provider, provider == CPU and node in costly, node in moved),)
        return entries, f"{note} {reason.text}" if reason else note

    if graph.is_file:
        marks = [
            ((OPTIMISED_AWAY,), FATE_NOTES[row.fate])
            if row.node is None
            else mark(row.node, row.fate)
            for row in result.file_nodes
        ]
    else:
        marks = [mark(node.id) for node in graph.network.nodes]
    copies = copy_parts(result, result.copies, graph)
    whose = "The file's" if graph.is_file else "ORT's"
    return colouring_part(f"{whose} nodes by device ({result.how})", marks, copies)


def copy_parts(result: PlacementResult, copies: Iterable[SizedCopy], graph: Indexed) -> list[Part]:
    return [part for copy in copies if (part := _copy(result, copy, graph))]


def _copy(result: PlacementResult, copy: SizedCopy, graph: Indexed) -> Part:
    ends = copy.in_file if graph.is_file else copy
    anchor = ends.producer if ends.producer is not None else next(iter(ends.readers), None)
    if anchor is None:
        return None
    value = graph.index.get(ends.value or "")
    if value is None and ends.producer is not None:
        value = graph.index.get(graph.network.nodes[ends.producer].outputs[0])
    target = CPU if copy.direction == "to_host" else result.provider
    return {
        "value": -1 if value is None else value,
        "label": f"to {provider_title(target)}",
        "readers": ends.readers,
        "at": anchor,
    }


def time_colouring(result: PlacementResult, graph: Indexed) -> Part:
    times = dict(result.times.nodes) if result.times else {}
    if graph.is_file:
        times = file_times(result.graph.origins, times)
    marks = banded_marks([times.get(node.id) for node in graph.network.nodes], " µs")
    return colouring_part("Nodes by time in one run (imported)", marks)
