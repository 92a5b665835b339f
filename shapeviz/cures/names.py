"""Give dims names that ORT can trust: one name for each size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import onnx

from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.inputs import PLACEHOLDERS
from shapeviz.analysis.dims.model_findings import Synonyms
from shapeviz.analysis.dims.polynomial import as_symbol
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor
from shapeviz.words import listed

Groups = Mapping[str, Sequence[Sequence[Axis]]]
"""For each misused name, the groups of axes that are of one size."""


def rename_dims(
    editor: Editor, misused: Groups, infer: Callable[[onnx.ModelProto], Shapes]
) -> Rewrite:
    """Inputs get new names. Inner tensors lose the name, and ORT infers theirs."""
    if not misused:
        raise NoCureError("No name is on dims that can differ.")
    network, dims = editor.network, list(_dims(editor))
    taken = {dim.dim_param for _, dim in dims}
    new: dict[Axis, str] = {}
    for name, groups in misused.items():
        of_inputs = [[axis for axis in group if axis[0] in network.inputs] for group in groups]
        for at, axes in enumerate(filter(None, of_inputs)):
            label = name
            if at or name in PLACEHOLDERS:
                label = f"{axes[0][0]}_dim{axes[0][1]}"
                while label in taken:
                    label += "_"
            taken.add(label)
            new |= dict.fromkeys(axes, label)
    unnamed = []
    for axis, dim in dims:
        if axis in new:
            dim.dim_param = new[axis]
        elif dim.dim_param in misused and axis[0] not in network.inputs:
            dim.ClearField("dim_param")
            unnamed.append((axis, dim))
    # Callers read the outputs' names, so an output that has an input's size says so.
    shapes = infer(editor.proto)
    for (value, at), dim in unnamed:
        shape = shapes.shape(value) if value in network.main.outputs else None
        symbol = as_symbol(shape[at]) if shape and at < len(shape) else None
        if symbol and symbol.kind == "dim" and shapes.inputs.by_name[symbol.name].declared:
            dim.dim_param = symbol.name
    labels = listed([repr(label) for label in dict.fromkeys(new.values()) if label not in misused])
    text = f"Took {listed([repr(name) for name in misused])} off dims that can differ."
    return Rewrite(editor.proto, f"{text} New names on inputs: {labels}." if labels else text)


def merge_dims(editor: Editor, synonyms: Sequence[Synonyms]) -> Rewrite:
    """Only names that no run can tell apart: a dim that may broadcast from 1 keeps its own."""
    new = {name: item.names[0] for item in synonyms if item.required for name in item.names[1:]}
    if not new:
        raise NoCureError(
            "One of the dims may broadcast from 1, so they are not proven equal."
            if synonyms
            else "No two names are proven equal."
        )
    for _, dim in _dims(editor):
        if dim.dim_param in new:
            dim.dim_param = new[dim.dim_param]
    changes = listed([f"{old!r} to {name!r}" for old, name in new.items()], 3)
    return Rewrite(editor.proto, f"Renamed {changes}.")


def _dims(editor: Editor) -> Iterator[tuple[Axis, onnx.TensorShapeProto.Dimension]]:
    for value, info in editor.declarations():
        for at, dim in enumerate(info.type.tensor_type.shape.dim):
            yield (value, at), dim
