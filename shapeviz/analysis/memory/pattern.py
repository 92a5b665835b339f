"""ORT's memory pattern (`mem_pattern_planner.h`): best fit, in the order of allocation."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Sequence
from typing import NamedTuple

ALIGNMENT = 256


class Need(NamedTuple):
    """Bytes that must lie side by side from one step to another, both included."""

    size: int
    first_step: int
    last_step: int


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def height(needs: Sequence[Need], offsets: Sequence[int]) -> int:
    return max((offset + need.size for need, offset in zip(needs, offsets, strict=True)), default=0)


def pattern_offsets(needs: Sequence[Need]) -> list[int]:
    """`needs` are in the order of allocation, and none is empty."""
    gaps = _Gaps()
    offsets: list[int] = []
    live: list[tuple[int, int, int]] = []
    for size, first_step, last_step in needs:
        while live and live[0][0] < first_step:
            gaps.give_back(*heapq.heappop(live)[1:])
        offsets.append(gaps.take(size))
        heapq.heappush(live, (last_step, offsets[-1], offsets[-1] + size))
    return offsets


class _Gaps:
    """The free stretches below the high-water mark."""

    def __init__(self) -> None:
        self.top = 0
        self.by_size: list[tuple[int, int]] = []
        self.end_of: dict[int, int] = {}
        self.start_of: dict[int, int] = {}

    def take(self, size: int) -> int:
        at = bisect.bisect_left(self.by_size, (size, 0))
        start = (
            self.by_size[at][1] if at < len(self.by_size) else self.start_of.get(self.top, self.top)
        )
        if start in self.end_of and (end := self._remove(start)) > start + size:
            self._add(start + size, end)
        self.top = max(self.top, start + size)
        return start

    def give_back(self, start: int, end: int) -> None:
        if start in self.start_of:
            start = self.start_of[start]
            self._remove(start)
        self._add(start, self._remove(end) if end in self.end_of else end)

    def _add(self, start: int, end: int) -> None:
        bisect.insort(self.by_size, (end - start, start))
        self.end_of[start], self.start_of[end] = end, start

    def _remove(self, start: int) -> int:
        end = self.end_of.pop(start)
        del self.start_of[end], self.by_size[bisect.bisect_left(self.by_size, (end - start, start))]
        return end
