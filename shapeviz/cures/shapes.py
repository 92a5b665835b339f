"""Drop declared shapes that contradict the graph."""

from __future__ import annotations

from collections.abc import Collection

from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor
from shapeviz.words import counted, listed


def drop_shapes(editor: Editor, wrong: Collection[str], shapes: Shapes) -> Rewrite:
    if not wrong:
        raise NoCureError("No declared shape contradicts the graph.")
    ids, outputs = set(wrong), set(editor.network.main.outputs)
    for value, info in editor.declarations():
        tensor = info.type.tensor_type
        if value not in ids or not tensor.HasField("shape"):
            continue
        shape = shapes.shape(value)
        if value not in outputs or shape is None:
            tensor.ClearField("shape")
            continue
        # onnx's checker wants a rank on each output, and callers read what is still right.
        if len(shape) != len(tensor.shape.dim):
            del tensor.shape.dim[:]
            tensor.shape.dim.extend(type(tensor.shape).Dimension() for _ in shape)
        for dim, size in zip(tensor.shape.dim, shape, strict=True):
            if isinstance(size, int):
                dim.dim_value = size
            else:
                dim.ClearField("dim_value")
    names = listed([editor.name(value) for value in wrong], 3)
    return Rewrite(editor.proto, f"Dropped {counted(len(ids), 'wrong shape')}: {names}.")
