"""Offsets that pack given lifetimes as low as a short search can."""

from __future__ import annotations

import bisect
import heapq
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from shapeviz import limits
from shapeviz.analysis.memory.pattern import Need, height

_HEAP_COST = 60
_MOST_ROUNDS = 300
_GROWTH = 0.5


def live_totals(needs: Iterable[Need], steps: int) -> list[int]:
    """The bytes needed at each step."""
    changes = [0] * (steps + 1)
    for size, first_step, last_step in needs:
        changes[first_step] += size
        changes[last_step + 1] -= size
    return list(accumulate(changes[:steps]))


def lower_bound(needs: Sequence[Need]) -> int:
    """No offsets can do better than the busiest step."""
    starts = [(need.first_step, need.size) for need in needs]
    ends = [(need.last_step + 1, -need.size) for need in needs]
    return max(accumulate(change for _, change in sorted(starts + ends)), default=0)


def has_overlap(needs: Sequence[Need], offsets: Sequence[int]) -> bool:
    """Whether two needs hold one byte at one step."""
    live: list[tuple[int, int]] = []
    leaving: list[tuple[int, tuple[int, int]]] = []
    for need, offset in sorted(zip(needs, offsets, strict=True), key=lambda x: x[0].first_step):
        while leaving and leaving[0][0] < need.first_step:
            del live[bisect.bisect_left(live, heapq.heappop(leaving)[1])]
        span = (offset, offset + need.size)
        at = bisect.bisect_left(live, span)
        if (at and live[at - 1][1] > offset) or (at < len(live) and live[at][0] < span[1]):
            return True
        live.insert(at, span)
        heapq.heappush(leaving, (need.last_step, span))
    return False


def tight_offsets(
    needs: Sequence[Need], to_beat: Sequence[int], effort: int = limits.PACKING_EFFORT
) -> Sequence[int]:
    """The lowest packing found, which is `to_beat` if none is lower. No need may be empty.

    The effort is counted in comparisons and not in seconds, so the answer is always the same.
    """
    bound = lower_bound(needs)
    if height(needs, to_beat) <= bound or (rivals := _rivals(needs)) is None:
        return to_beat
    best, top = to_beat, height(needs, to_beat)
    for offsets in _packings([need.size for need in needs], rivals, bound, effort):
        if (found := height(needs, offsets)) < top:
            best, top = offsets, found
        if top == bound:
            break
    if has_overlap(needs, best):
        raise AssertionError("Two buffers of the tight plan overlap. Please report this.")
    return best


def _rivals(needs: Sequence[Need]) -> list[list[int]] | None:
    """For each need, those that are live with it. None if there are too many such pairs."""
    rivals: list[list[int]] = [[] for _ in needs]
    live: list[int] = []
    pairs = 0
    for at in sorted(range(len(needs)), key=lambda index: needs[index].first_step):
        live = [other for other in live if needs[other].last_step >= needs[at].first_step]
        if (pairs := pairs + len(live)) > limits.PACKING_PAIRS:
            return None
        rivals[at] += live
        for other in live:
            rivals[other].append(at)
        live.append(at)
    return rivals


def _largest_first(sizes: Sequence[int], rivals: list[list[int]]) -> list[int]:
    """Each at the lowest offset that fits."""
    offsets = [-1] * len(sizes)
    for at in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        lowest = 0
        for offset, size in sorted((offsets[o], sizes[o]) for o in rivals[at] if offsets[o] >= 0):
            if offset - lowest >= sizes[at]:
                break
            lowest = max(lowest, offset + size)
        offsets[at] = lowest
    return offsets


def _bottom_up(sizes: Sequence[int], rivals: list[list[int]], urgency: list[float]) -> list[int]:
    """Stack whichever can lie lowest on those already placed: on a tie, the most urgent."""
    offsets, is_placed = [0] * len(sizes), [False] * len(sizes)
    queue = sorted((0, -value, at) for at, value in enumerate(urgency))
    while queue:
        offset, rank, at = queue[0]
        if offsets[at] > offset:
            heapq.heapreplace(queue, (offsets[at], rank, at))
            continue
        heapq.heappop(queue)
        is_placed[at], top = True, offset + sizes[at]
        for other in rivals[at]:
            if offsets[other] < top and not is_placed[other]:
                offsets[other] = top
    return offsets


def _packings(
    sizes: Sequence[int], rivals: list[list[int]], bound: int, effort: int
) -> Iterator[list[int]]:
    """Largest first, then bottom up many times: what ends above the bound grows more urgent."""
    yield _largest_first(sizes, rivals)
    chance = random.Random(0)
    urgency = [float(size * (len(others) + 1)) for size, others in zip(sizes, rivals, strict=True)]
    for _ in range(min(effort // sum(len(others) + _HEAP_COST for others in rivals), _MOST_ROUNDS)):
        yield (offsets := _bottom_up(sizes, rivals, urgency))
        for at, offset in enumerate(offsets):
            if offset + sizes[at] > bound:
                urgency[at] *= 1 + chance.random() * _GROWTH
