"""Colour by the classes of dims in a node's outputs."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.scene.class_colours import class_colours
from shapeviz.scene.colourings import Entry, Mark, colouring_part
from shapeviz.scene.palette import GREY, SLATE
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed

if TYPE_CHECKING:
    from shapeviz.analysis.dims.classes import Classes
    from shapeviz.analysis.dims.polynomial import Dim
    from shapeviz.analysis.dims.shapes import Shapes

_FIXED = Entry("Fixed shape", GREY, rank=1e8)
_UNKNOWN = Entry("Unknown shape", SLATE, tag="?", rank=1e9)


def dims_colouring(graph: Indexed, shapes: Shapes, classes: Classes) -> Part:
    entries = {
        item: Entry(item.name, colour, item.origin, rank=at)
        for at, (item, colour) in enumerate(class_colours(classes).items())
    }

    @cache
    def entry(dim: Dim | None) -> Entry:
        if dim is None or (found := classes.of(dim)) is None:
            return _UNKNOWN if dim is None else Entry(str(dim), SLATE, rank=1e7)
        return entries[found]

    @cache
    def mark(outputs: tuple[tuple[Dim, ...] | None, ...]) -> Mark:
        dims = (dim for shape in outputs for dim in ((None,) if shape is None else shape))
        own = dict.fromkeys(entry(dim) for dim in dims if not isinstance(dim, int))
        return tuple(own) or (_FIXED,), f"Gives {', '.join(map(shape_text, outputs[:3]))}."

    nodes = graph.network.nodes
    marks = (mark(tuple(shapes.shape(name) for name in node.outputs if name)) for node in nodes)
    return colouring_part("Nodes by the dim classes of their outputs", marks)
