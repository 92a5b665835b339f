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
    layout = lay_out(level)
    paths, index = iter(layout.paths), graph.index
    boxes = [
        vars(box) | {"values": [index[value] for value in box.values], "at": at}
        for box, at in zip(level.boxes, layout.rectangles, strict=True)
    ]
    edges = [
        {
            "source": edge.source,
            "target": edge.target,
            "values": [index[value] for value in edge.values],
            "path": [] if edge.faint else next(paths),
        }
        for edge in level.edges
    ]
    return {"width": layout.width, "height": layout.height, "boxes": boxes, "edges": edges}
