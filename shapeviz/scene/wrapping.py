"""Wrap a tall layout into columns, as a newspaper does, so that a chain is not a thin thread."""

from __future__ import annotations

import math
from bisect import bisect
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]
Rectangle: TypeAlias = tuple[float, float, float, float]
Path: TypeAlias = list[Point]
"""A start, then three points for each cubic Bézier segment."""

_VIEW_WIDTH, _VIEW_HEIGHT = 800, 410
_LARGE_ENOUGH = 0.85
_MOST_COLUMNS = 6
_MOST_CROSSING = 7
_LANE = 6
_GUTTER = 22
_CORNER = 8


@dataclass(frozen=True)
class Geometry:
    width: float
    height: float
    rectangles: list[Rectangle]
    paths: list[Path]


def wrap_into_columns(geometry: Geometry) -> Geometry:
    """The wrapping that can be shown largest. More columns must gain enough to be worth it."""
    if geometry.height * _LARGE_ENOUGH <= _VIEW_HEIGHT:
        return geometry
    gaps = _gaps(geometry)
    best = geometry
    for columns in range(2, _MOST_COLUMNS + 1):
        if len(cuts := _choose_cuts(gaps, geometry.height, columns)) < columns - 1:
            break
        wrapped = _wrap(geometry, cuts)
        if _scale(wrapped) > 1.06 * _scale(best):
            best = wrapped
        if (
            wrapped.width / _VIEW_WIDTH > wrapped.height / _VIEW_HEIGHT
            or _scale(best) >= _LARGE_ENOUGH
        ):
            break
    return best


def _scale(geometry: Geometry) -> float:
    return min(1, _VIEW_WIDTH / geometry.width, _VIEW_HEIGHT / geometry.height)


def _gaps(geometry: Geometry) -> dict[float, int]:
    """The heights between two ranks at which few edges cross, and how many do."""
    gaps, bottom = {}, math.inf
    ends = [(path[0][1], path[-1][1]) for path in geometry.paths if path]
    for _, top, _, height in sorted(geometry.rectangles, key=lambda rectangle: rectangle[1]):
        if top > bottom:
            y = (top + bottom) / 2
            crossing = sum((start < y) != (end < y) for start, end in ends)
            if crossing <= _MOST_CROSSING:
                gaps[y] = crossing
        bottom = top + height if bottom == math.inf else max(bottom, top + height)
    return gaps


def _choose_cuts(gaps: dict[float, int], height: float, columns: int) -> list[float]:
    cuts: list[float] = []
    for left in range(columns, 1, -1):
        top = cuts[-1] if cuts else 0
        ideal = top + (height - top) / left
        # A crossing edge costs as much as half a rank of imbalance.
        costs = {y: abs(y - ideal) + 30 * crossing for y, crossing in gaps.items() if y > top}
        if not costs:
            break
        cuts.append(min(costs, key=costs.__getitem__))
    return cuts


def _wrap(geometry: Geometry, cuts: list[float]) -> Geometry:
    # Edges that run upward are wrapped as if they ran down, and turned round again at the end.
    upward = [bool(path) and path[0][1] > path[-1][1] for path in geometry.paths]
    pieces = [
        _split(path[::-1] if up else path, cuts)
        for path, up in zip(geometry.paths, upward, strict=True)
    ]
    xs: list[list[float]] = [[] for _ in range(len(cuts) + 1)]
    for x, y, width, _ in geometry.rectangles:
        xs[bisect(cuts, y)] += [x, x + width]
    crossings: list[list[tuple[float, int]]] = [[] for _ in cuts]
    for edge, parts in enumerate(pieces):
        for column, part in parts.items():
            xs[column] += [x for x, _ in part]
            if column + 1 in parts:
                crossings[column].append((part[-1][0], edge))
    # The edge furthest right turns first, and so takes the lane nearest to its column.
    lanes = [{e: lane for lane, (_, e) in enumerate(sorted(c, reverse=True))} for c in crossings]
    margin = _CORNER + _LANE * max(map(len, lanes))
    tops = [-_CORNER * 1.5, *cuts]
    shifts, gutters, left = [], [], 0.0
    for column, column_xs in enumerate(xs):
        shifts.append((left - min(column_xs), margin - tops[column]))
        left += max(column_xs) - min(column_xs) + _GUTTER
        gutters.append(left)
        left += _GUTTER + _LANE * (len(lanes[column]) - 1) if column < len(cuts) else -_GUTTER

    paths = []
    for edge, parts in enumerate(pieces):
        path: Path = []
        for column, part in parts.items():
            dx, dy = shifts[column]
            moved = [(x + dx, y + dy) for x, y in part]
            if path:
                lane, count = lanes[column - 1][edge], len(lanes[column - 1])
                low = path[-1][1] + _CORNER + lane * _LANE
                high = moved[0][1] - _CORNER - (count - 1 - lane) * _LANE
                x = gutters[column - 1] + lane * _LANE
                corners = [(path[-1][0], low), (x, low), (x, high), (moved[0][0], high)]
                path += _rounded([path[-1], *corners, moved[0]]) + moved[1:]
            else:
                path = moved
        paths.append(path[::-1] if upward[edge] else path)
    rectangles = [
        (x + shifts[bisect(cuts, y)][0], y + shifts[bisect(cuts, y)][1], width, height)
        for x, y, width, height in geometry.rectangles
    ]
    tallest = max(bottom - top for top, bottom in pairwise([*tops, geometry.height]))
    return Geometry(left, tallest + 2 * margin, rectangles, paths)


def _split(path: Path, cuts: list[float]) -> dict[int, Path]:
    """A downward path's part in each column that it passes through."""
    if not path:
        return {}
    column, last = bisect(cuts, path[0][1]), bisect(cuts, path[-1][1])
    parts = {column: [path[0]]}
    for at in range(0, len(path) - 3, 3):
        segment = path[at : at + 4]
        while column < last and segment[3][1] > cuts[column]:
            before, segment = _split_segment(segment, cuts[column])
            parts[column] += before[1:]
            column += 1
            parts[column] = [segment[0]]
        parts[column] += segment[1:]
    return parts


def _between(a: Point, b: Point, share: float) -> Point:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share


def _split_segment(segment: Path, y: float) -> tuple[Path, Path]:
    """De Casteljau's construction, at the parameter that bisection finds."""
    (_, y0), (_, y1), (_, y2), (_, y3) = segment
    t = step = 0.5
    for _ in range(12):
        step /= 2
        at_t = (1 - t) ** 3 * y0 + 3 * (1 - t) * t * ((1 - t) * y1 + t * y2) + t**3 * y3
        t += step if at_t < y else -step
    a, b, c = (_between(p, q, t) for p, q in pairwise(segment))
    d, e = _between(a, b, t), _between(b, c, t)
    middle = _between(d, e, t)
    return [segment[0], a, d, middle], [middle, e, c, segment[3]]


def _rounded(points: list[Point]) -> Path:
    """The segments of a line through `points` with round corners, less its start."""
    path: Path = []
    at = points[0]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        enter, leave = (
            _between(corner, end, min(1, _CORNER / (math.dist(corner, end) or 1)))
            for end in (before, after)
        )
        path += [at, enter, enter, corner, corner, leave]
        at = leave
    return [*path, at, points[-1], points[-1]]
