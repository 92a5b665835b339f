"""How the peak grows with one dim, and how large that dim can be within a budget."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

PeakAt: TypeAlias = Callable[[int], int | None]

_LARGEST_SIZE = 2**31
_POINTS = 12


class Fit(NamedTuple):
    """The largest size of a dim at which the peak is within a budget. Weights come on top."""

    dim: str
    budget_bytes: int
    size: int | None
    """None if no size fits, or if the peak is not known."""
    peak_bytes: int | None
    """At `size`, or else at the dim's smallest size."""
    is_limit: bool
    """The budget is not what stops it: `size` is the largest that the model or its range allows."""


def allowed_sizes(low: int, high: int | None, step: int) -> range:
    return range(low, (_LARGEST_SIZE if high is None else high) + 1, step)


def sample_sizes(sizes: range, current: int | None) -> list[int]:
    """Evenly spread over a bounded range, or else up to four times the current size."""
    if sizes and sizes[-1] + sizes.step > _LARGEST_SIZE:
        sizes = sizes[: max(bisect.bisect_right(sizes, 4 * (current or 0)), _POINTS)]
    places = (point * (len(sizes) - 1) // (_POINTS - 1) for point in range(_POINTS))
    return sorted({sizes[at] for at in places if sizes} | ({current} if current else set()))


def largest_within(dim: str, budget_bytes: int, sizes: range, peak_at: PeakAt) -> Fit:
    """This takes the peak not to fall as the dim grows."""

    def is_over(size: int) -> bool:
        peak = peak_at(size)
        return peak is None or peak > budget_bytes

    # Doubling first keeps the search away from sizes far beyond the budget.
    end = 1
    while end < len(sizes) and not is_over(sizes[end]):
        end *= 2
    count = bisect.bisect_left(sizes, True, end // 2, min(end, len(sizes)), key=is_over)
    if not count:
        return Fit(dim, budget_bytes, None, peak_at(sizes.start), False)
    size = sizes[count - 1]
    is_limit = count == len(sizes) or peak_at(sizes[count]) is None
    return Fit(dim, budget_bytes, size, peak_at(size), is_limit)
