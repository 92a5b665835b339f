"""A partitioning as it shows on the nodes and values of the user's own file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from shapeviz.analysis.origins import Fate, Origins
from shapeviz.analysis.placement.records import Copy, Partitioning, Reason


@dataclass(frozen=True, slots=True)
class FileNode:
    """`node` does its work in the partitioned graph. It is None, like `provider`, if none does."""

    fate: Fate
    node: int | None
    provider: str | None
    reason: Reason | None


@dataclass(frozen=True, slots=True)
class FileEdge:
    """Where a copy lies in the file. `value` is None for a tensor that only ORT's graph has."""

    value: str | None
    producer: int | None
    readers: tuple[int, ...]


def file_nodes(origins: Origins, partitioning: Partitioning) -> tuple[FileNode, ...]:
    rows = []
    for source, (fate, targets) in enumerate(zip(origins.fates, origins.targets, strict=True)):
        node = targets[0] if len(targets) == 1 else origins.main_target(source)
        if node is None:
            rows.append(FileNode(fate, None, None, None))
            continue
        if fate == "fused":  # An expanded function shows the part of it that fell back.
            node = next((target for target in targets if partitioning.reasons[target]), node)
        rows.append(FileNode(fate, node, partitioning.providers[node], partitioning.reasons[node]))
    return tuple(rows)


def file_edge(origins: Origins, copy: Copy) -> FileEdge:
    value = origins.source_value.get(copy.value or "")
    makers = () if copy.producer is None else origins.sources[copy.producer]
    producer = origins.file.values[value].producer if value else None
    if producer not in makers:
        producer = max(makers, default=None)
    direct = set(origins.file.readers.get(value or "", ()))
    readers: list[int] = []
    for sources in map(origins.sources.__getitem__, copy.readers):
        readers += [source for source in sources if source in direct] or sources[:1]
    return FileEdge(value, producer, tuple(dict.fromkeys(readers)))


def sources_of(origins: Origins, nodes: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(source for node in nodes for source in origins.sources[node]))


def file_times(origins: Origins, microseconds: Mapping[int, float]) -> dict[int, float]:
    """A node's time is shared among the file's nodes whose work it does."""
    times: dict[int, float] = {}
    for node, time in microseconds.items():
        for source in origins.sources[node]:
            times[source] = times.get(source, 0) + time / len(origins.sources[node])
    return times
