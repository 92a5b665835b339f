"""Cut a long sequence of boxes into runs, where the fewest tensors pass. This needs no names."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate


def cut_points(count: int, links: Iterable[tuple[int, int]], longest: int) -> list[int]:
    """Where runs start, given the (earlier, later) positions that a tensor joins.

    Runs are a third to all of `longest` long. Among equal cuts, the first one after a fork wins,
    so that residual blocks come out whole and alike.
    """
    last_reader = list(range(count))
    readers = [0] * count
    for source, target in set(links):
        last_reader[source] = max(last_reader[source], target)
        readers[source] += 1
    changes = [0] * (count + 1)
    for source, target in enumerate(last_reader):
        changes[source + 1] += 1
        changes[target + 1] -= 1
    crossing = list(accumulate(changes))

    shortest = max(2, longest // 3)
    starts = [0]
    while count - starts[-1] > longest:
        window = range(starts[-1] + shortest, min(starts[-1] + longest, count - shortest) + 1)
        starts.append(min(window, key=lambda at: (crossing[at], readers[at - 1] < 2, at)))
    return starts
