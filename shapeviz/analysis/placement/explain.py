"""All that there is to say of a partitioning: first apart from sizes, and then at given sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from shapeviz.analysis.origins import Origins
from shapeviz.analysis.placement.causes import CauseCode, Group, group_by_cause
from shapeviz.analysis.placement.in_file import (
    FileEdge,
    FileNode,
    file_edge,
    file_nodes,
    sources_of,
)
from shapeviz.analysis.placement.partitions import Partition, find_partitions
from shapeviz.analysis.placement.records import Copy, Direction, Partitioning
from shapeviz.analysis.placement.remedies import Remedy

HARMLESS_BYTES = 4096
"""CPU nodes that cause no copy are harmless while none of their tensors is larger."""

BytesOf = Callable[[str], int | None]


@dataclass(frozen=True, slots=True)
class Total:
    """A sum of bytes, and how many of its terms are not known."""

    known: int = 0
    unknown: int = 0

    @staticmethod
    def of(sizes: Iterable[int | None]) -> Total:
        terms = list(sizes)
        return Total(sum(filter(None, terms)), terms.count(None))

    @property
    def exact(self) -> int | None:
        return None if self.unknown else self.known


@dataclass(frozen=True, slots=True)
class SizedCopy:
    """A copy at the current sizes. Ids are of the partitioned graph, and of the file in `in_file`.

    Attributes:
        bytes: For one pass through its graph. None if unknown.
        cause: The `title` of its cause.
    """

    tensor: str
    direction: Direction
    bytes: int | None
    value: str | None
    producer: int | None
    readers: tuple[int, ...]
    in_file: FileEdge
    cause: str


@dataclass(frozen=True, eq=False)
class Cause:
    """One reason for fallback or for copies, at the current sizes.

    Attributes:
        nodes: In the partitioned graph. See `Group`.
        file_nodes: The same in the file's graph.
        is_costly: It causes copies, or has the CPU work on more than small tensors.
        remedy: None for a harmless cause, and where there is nothing in the model to change.
    """

    code: CauseCode
    title: str
    text: str
    nodes: tuple[int, ...]
    file_nodes: tuple[int, ...]
    copies: tuple[SizedCopy, ...]
    copied: Total
    is_costly: bool
    remedy: Remedy | None


class Explanation:
    """What does not depend on sizes, each part computed when it is first asked for."""

    def __init__(
        self,
        origins: Origins,
        partitioning: Partitioning,
        remedy_for: Callable[[Group], Remedy | None],
        shapes_are_free: bool,
    ) -> None:
        self.origins, self.partitioning = origins, partitioning
        self._remedy_for, self._shapes_are_free = remedy_for, shapes_are_free
        self._groups = group_by_cause(origins.derived, partitioning)
        self._sources = {group: sources_of(origins, group.nodes) for group in self._groups}
        self._edges = {
            group: [file_edge(origins, copy) for copy in group.copies] for group in self._groups
        }
        self._remedies: dict[Group, Remedy | None] = {}

    @cached_property
    def file_nodes(self) -> tuple[FileNode, ...]:
        return file_nodes(self.origins, self.partitioning)

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        return find_partitions(self.origins.derived, self.partitioning, self._shapes_are_free)

    @property
    def needs_sizes(self) -> bool:
        return any(group.copies or not group.on_shapes for group in self._groups)

    def causes(self, bytes_of: BytesOf) -> tuple[Cause, ...]:
        """Costly ones first, by the bytes that they have copied."""
        causes = [self._cause(group, bytes_of) for group in self._groups]
        causes.sort(key=lambda c: (c.is_costly, _weight(c), len(c.copies)), reverse=True)
        return tuple(causes)

    def _cause(self, group: Group, bytes_of: BytesOf) -> Cause:
        copies = tuple(
            sized(copy, edge, group.title, bytes_of)
            for copy, edge in zip(group.copies, self._edges[group], strict=True)
        )
        is_costly = bool(copies) or not (group.on_shapes or self._is_small(group, bytes_of))
        if is_costly and group not in self._remedies:
            self._remedies[group] = self._remedy_for(group)
        return Cause(
            group.code,
            group.title,
            group.text,
            group.nodes,
            self._sources[group],
            copies,
            Total.of(copy.bytes for copy in copies),
            is_costly,
            self._remedies[group] if is_costly else None,
        )

    def _is_small(self, group: Group, bytes_of: BytesOf) -> bool:
        network = self.origins.derived
        nodes = map(network.nodes.__getitem__, group.nodes)
        values = (name for node in nodes for name in (*node.inputs, *node.outputs) if name)
        sizes = (bytes_of(name) for name in values if not network.values[name].constant)
        return all(size is not None and size <= HARMLESS_BYTES for size in sizes)


def sized(copy: Copy, edge: FileEdge, cause: str, bytes_of: BytesOf) -> SizedCopy:
    size = bytes_of(copy.value) if copy.value else None
    if size and copy.widened:
        size *= 2
    return SizedCopy(
        copy.tensor, copy.direction, size, copy.value, copy.producer, copy.readers, edge, cause
    )


def _weight(cause: Cause) -> float:
    """For ranking only: a copy of unknown size counts as the cause's mean, and never as tiny."""
    total = cause.copied
    mean = total.known / max(1, len(cause.copies) - total.unknown)
    return total.known + total.unknown * max(mean, HARMLESS_BYTES)


@dataclass(frozen=True, eq=False)
class WhatIf:
    """A what-if beside the real rule.

    Attributes:
        real: What ORT would really do.
        moved: The nodes of the partitioned graph whose provider differs from it.
    """

    real: Partitioning
    moved: tuple[int, ...]
    file_moved: tuple[int, ...]
    gained: tuple[SizedCopy, ...]
    lost: tuple[SizedCopy, ...]


def compare(explanation: Explanation, real: Partitioning, bytes_of: BytesOf) -> WhatIf:
    origins, tried = explanation.origins, explanation.partitioning
    pairs = enumerate(zip(real.providers, tried.providers, strict=True))
    moved = tuple(node for node, (before, after) in pairs if before != after)
    gained, lost = (
        tuple(sized(copy, file_edge(origins, copy), "what-if", bytes_of) for copy in copies)
        for copies in (tried.copies_not_in(real), real.copies_not_in(tried))
    )
    return WhatIf(real, moved, sources_of(origins, moved), gained, lost)


@dataclass(frozen=True, eq=False)
class Times:
    """Microseconds in one run of an imported profile.

    Attributes:
        nodes: By id in the partitioned graph. Nodes that did not run are left out.
        file_nodes: The same by id in the file.
        by_provider: Over all kernels but the copies, those that match no node included.
    """

    nodes: Mapping[int, float]
    file_nodes: Mapping[int, float]
    by_provider: Mapping[str, float]
    copies: float
