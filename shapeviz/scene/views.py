"""A folding and its levels as parts of a scene."""

from __future__ import annotations

from shapeviz.scene.folding import Folding
from shapeviz.scene.layout import lay_out
from shapeviz.scene.levels import level_of
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed


def view_part(folding: Folding) -> Part:
    groups, group_of = folding.groups, folding.group_of
    return {
        "order": folding.order,
        "parents": [group.parent.id if group.parent else -1 for group in groups],
        "titles": [group.title for group in groups],
        "spans": [(group.start, group.end) for group in groups],
        "homes": [group_of[host].id if host in group_of else -1 for host in folding.hosts],
    }


def level_part(graph: Indexed, folding: Folding, group: int) -> Part:
    level = level_of(folding, folding.groups[group])
    geometry = lay_out(level)
    paths, index = iter(geometry.paths), graph.index
    boxes = [
        vars(box) | {"values": [index[value] for value in box.values], "at": list(map(round, at))}
        for box, at in zip(level.boxes, geometry.rectangles, strict=True)
    ]
    edges = [
        {
            "source": edge.source,
            "target": edge.target,
            "values": [index[value] for value in edge.values],
            "path": [] if edge.faint else [round(at) for point in next(paths) for at in point],
        }
        for edge in level.edges
    ]
    size = {"width": max(1, round(geometry.width)), "height": max(1, round(geometry.height))}
    return size | {"boxes": boxes, "edges": edges}
