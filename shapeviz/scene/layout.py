"""Lay one level out with Graphviz. It is given sizes and no text, so it never looks for fonts."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import graphviz
import pygraphviz

from shapeviz.scene.levels import Box, Level
from shapeviz.scene.wrapping import Geometry, Point, wrap_into_columns

_POINTS_PER_INCH = 72
_RANK_GAP, _BOX_GAP = 27, 18
_HEIGHTS = {"node": 34, "group": 44, "in": 22, "out": 22}
_TITLE_CHAR, _SUBTITLE_CHAR = 7.2, 5.6
# Graphviz keeps global state.
_graphviz_lock = threading.Lock()


@dataclass(frozen=True)
class _Skeleton:
    """All that a layout depends on, so that repeated blocks share one."""

    sizes: tuple[tuple[int, int], ...]
    links: tuple[tuple[int, int], ...]


class Layout(NamedTuple):
    """In whole points: a rectangle for each box, and a path for each edge that is not faint."""

    width: int
    height: int
    rectangles: list[list[int]]
    paths: list[list[int]]


def lay_out(level: Level) -> Layout:
    links = tuple((edge.source, edge.target) for edge in level.edges if not edge.faint)
    return _layout(_Skeleton(tuple(map(_size, level.boxes)), links))


def _size(box: Box) -> tuple[int, int]:
    title = len(box.title) * _TITLE_CHAR
    if box.kind == "node":
        width = max(title + 50, 104)
    elif box.kind == "group":
        width = max(title + 44, len(box.subtitle) * _SUBTITLE_CHAR + 72)
    else:
        width = max(title * 0.88 + 28, 48)
    return int(min(width, 216) // 8 * 8), _HEIGHTS[box.kind]


@lru_cache(maxsize=4096)
def _layout(skeleton: _Skeleton) -> Layout:
    dot = graphviz.Digraph(
        graph_attr={
            "ranksep": f"{_RANK_GAP / _POINTS_PER_INCH:.3f}",
            "nodesep": f"{_BOX_GAP / _POINTS_PER_INCH:.3f}",
            "nslimit": "8",
        },
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowhead": "none"},
    )
    dot.body += [line for at, size in enumerate(skeleton.sizes) for line in _node_lines(at, *size)]
    # Many ports in one row would set the level's width, so every other one is raised.
    ports = sorted(
        {source for source, _ in skeleton.links if skeleton.sizes[source][1] == _HEIGHTS["in"]}
    )
    raised = ports[1::2] if len(ports) > 3 else []
    dot.body += [line for a, b in skeleton.links for line in _edge_lines(a, b, 1 + (a in raised))]
    with _graphviz_lock:
        graph = pygraphviz.AGraph(string=dot.source)
        plain = graph.draw(format="plain", prog="dot").decode()
        graph.close()
    geometry = wrap_into_columns(_read_plain(plain, skeleton))
    return Layout(
        max(1, round(geometry.width)),
        max(1, round(geometry.height)),
        [list(map(round, rectangle)) for rectangle in geometry.rectangles],
        [[round(at) for point in path for at in point] for path in geometry.paths],
    )


# Quoting a statement takes longer than laying it out, and few of them differ.
@lru_cache(maxsize=8192)
def _node_lines(at: int, width: int, height: int) -> list[str]:
    dot = graphviz.Digraph()
    inches = (f"{width / _POINTS_PER_INCH:.3f}", f"{height / _POINTS_PER_INCH:.3f}")
    dot.node(str(at), width=inches[0], height=inches[1])
    return list(dot.body)


@lru_cache(maxsize=8192)
def _edge_lines(source: int, target: int, ranks: int) -> list[str]:
    dot = graphviz.Digraph()
    dot.edge(str(source), str(target), minlen=str(ranks))
    return list(dot.body)


def _read_plain(plain: str, skeleton: _Skeleton) -> Geometry:
    rows = [line.split() for line in plain.splitlines()]
    width, height = (float(number) * _POINTS_PER_INCH for number in rows[0][2:4])

    def point(x: str, y: str) -> Point:
        return float(x) * _POINTS_PER_INCH, height - float(y) * _POINTS_PER_INCH

    centres, paths = {}, {}
    for kind, *fields in rows:
        if kind == "node":
            centres[int(fields[0])] = point(fields[1], fields[2])
        elif kind == "edge":
            numbers = fields[3 : 3 + 2 * int(fields[2])]
            paths[int(fields[0]), int(fields[1])] = list(map(point, numbers[::2], numbers[1::2]))
    rectangles = [
        (centres[at][0] - w / 2, centres[at][1] - h / 2, float(w), float(h))
        for at, (w, h) in enumerate(skeleton.sizes)
    ]
    return Geometry(width, height, rectangles, [paths.get(link, []) for link in skeleton.links])
