"""Each value's shape: as formulas in their classes' colours, and as numbers at the sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapeviz.graph import ValueType, type_name
from shapeviz.scene.class_colours import class_colours
from shapeviz.scene.sharing import Part, shared
from shapeviz.scene.tables import Indexed
from shapeviz.words import size_text

if TYPE_CHECKING:
    from shapeviz.analysis.dims.classes import Classes
    from shapeviz.analysis.dims.polynomial import Dim
    from shapeviz.analysis.dims.shapes import Shapes
    from shapeviz.analysis.dims.sizes import Sizes
    from shapeviz.results.dims import DimsResult


def shapes_part(graph: Indexed, shapes: Shapes, classes: Classes) -> Part:
    colours = class_colours(classes)

    def dim_part(dim: Dim | None) -> tuple[str, str | None]:
        found = None if dim is None else classes.of(dim)
        return "?" if dim is None else str(dim), colours[found] if found else None

    def spell(item: tuple[ValueType | None, tuple[Dim, ...] | None]) -> Part:
        kind, shape = item
        text = "unknown type" if kind is None else kind.text
        plain = type_name(kind.elem_type) if kind and kind.kind == "tensor" else text
        return plain, None if shape is None else list(map(dim_part, shape))

    return shared(((shapes.type(value), shapes.shape(value)) for value in graph.values), spell)


def sizes_part(graph: Indexed, sizes: Sizes) -> Part:
    items = (
        (sizes.shape(name), sizes.bytes(name))
        if value.constant is None or value.is_input
        else (value.constant.shape, value.constant.size_bytes)
        for name, value in graph.network.values.items()
    )
    return shared(items, lambda item: (item[0], size_text(item[1])))


def slider_colours(result: DimsResult) -> dict[str, str]:
    classes = ((name, result.classes.of(s.dim)) for name, s in result.sizes.choice.symbols.items())
    colours = class_colours(result.classes)
    return {name: colours[found] for name, found in classes if found}
