"""Pin input dims and scalar inputs, and fold what they then decide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.helper import make_node, tensor_dtype_to_np_dtype

from shapeviz.analysis.dims.facts import WHOLE_TYPES, Axis
from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.cures.editing import Editor, copy_of, graphs_of, keep_if
from shapeviz.graph import Graph, Node


def pin_inputs(
    editor: Editor, sizes: Mapping[Axis, int], ranks: Mapping[str, int]
) -> onnx.ModelProto:
    """A pinned scalar is no longer an input, so that feeding it another value is an error."""
    graph = editor.proto.graph
    for info in graph.input:
        tensor = info.type.tensor_type
        for _ in range(ranks.get(info.name, 0)):
            tensor.shape.dim.add()
        for at, dim in enumerate(tensor.shape.dim):
            if (info.name, at) in sizes:
                dim.dim_value = sizes[info.name, at]
        if (info.name, VALUE) in sizes:
            dtype, shape = tensor_dtype_to_np_dtype(tensor.elem_type), [1] * len(tensor.shape.dim)
            editor.constant(np.full(shape, sizes[info.name, VALUE], dtype), info.name)
    keep_if(graph.input, lambda info: (info.name, VALUE) not in sizes)
    return editor.proto


def fold_sizes(editor: Editor, shapes: Shapes) -> onnx.ModelProto:
    """Whole numbers that the sizes decide become constants, and the outputs state their sizes."""
    network = editor.network
    ends = {name for graph in network.graphs.values() for name in graph.outputs}
    known, doubtful = _decided(shapes)
    for node in network.nodes:
        if node.outputs and all(value in known for value in node.outputs):
            nodes = []
            for value in node.outputs:
                name = editor.name(value)
                # ORT does not take an initializer for every kind of output.
                held = editor.fresh(f"{name}_folded") if value in ends else name
                editor.constant(known[value], held, node.graph)
                nodes += [make_node("Identity", [held], [name])] * (held != name)
            editor.replace(node, nodes)
    for info in editor.proto.graph.output:
        dims, shape = info.type.tensor_type.shape.dim, shapes.shape(info.name) or ()
        for dim, size in zip(dims, shape if len(shape) == len(dims) else (), strict=False):
            if isinstance(size, int) and info.name not in doubtful:
                dim.dim_value = size
    return editor.finish()


def take_branches(editor: Editor, shapes: Shapes) -> onnx.ModelProto | None:
    """Replace each outermost If that the sizes decide with its branch. None if there is none."""
    known, _ = _decided(shapes)
    taken: set[tuple[str, str]] = set()
    uses = Counter(value.name for value in editor.network.values.values())
    for node in reversed(editor.network.nodes):
        is_if = (node.domain, node.op_type) == ("", "If") and len(node.subgraphs) == 2
        condition = known.get(node.inputs[0]) if is_if else None
        if condition is not None and taken.isdisjoint(node.graph):
            taken.update((node.output, key) for key in node.subgraphs)
            _inline(editor, node, node.subgraphs[f"{'then' if condition else 'else'}_branch"], uses)
    return editor.finish() if taken else None


def _inline(editor: Editor, node: Node, branch: Graph, uses: Counter[str]) -> None:
    body, outer = copy_of(editor.graphs[branch.path]), editor.graphs[node.graph]
    made = {name for inner in branch.nodes for name in inner.outputs if name}
    # Other branches may use the same names, for values and for nodes.
    own = map(editor.name, (*branch.constants, *sorted(made)))
    new = {name: editor.fresh(name) for name in own if uses[name] > 1}
    passed_on = []
    for value, output in zip(branch.outputs, node.proto.output, strict=False):
        name = editor.name(value)
        if output and value in made:
            made.remove(value)
            new[name] = output
        elif output:
            passed_on.append(make_node("Identity", [new.get(name, name)], [output]))
    _rename(body, new)
    names = {other.name for other in outer.node}
    for inner in body.node:
        if inner.name in names and inner.name:
            inner.name = editor.fresh(inner.name)
    outer.initializer.extend(body.initializer)
    outer.sparse_initializer.extend(body.sparse_initializer)
    outer.value_info.extend(info for info in body.value_info if info.name not in node.proto.output)
    editor.replace(node, [*body.node, *passed_on])


def _rename(body: onnx.GraphProto, new: Mapping[str, str]) -> None:
    for _, graph in list(graphs_of(body)):
        sparse: list[Any] = [item.values for item in graph.sparse_initializer]
        for item in [*sparse, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
            item.name = new.get(item.name, item.name)
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [new.get(name, name) for name in names]


def _decided(shapes: Shapes) -> tuple[dict[str, NDArray[Any]], set[str]]:
    """The values that are the same in every run, and those whose shape rests on an assumption.

    Formulas take a dim to be at least 1 and a Slice to fit, so no algebra on them is relied on.
    """
    network, engine = shapes.network, shapes.engine
    assuming = {*engine.ruleless, *(c.node for c in engine.checks if c.kind == "premise")}
    constants = [value for value in network.values.values() if value.constant]
    doubtful = {value.id for value in constants if value.is_input and network.ir_version > 3}
    fixed = {value.id for value in constants} - doubtful
    known = {name: array for name in fixed if (array := _array(shapes, name)) is not None}
    for node in network.nodes:
        results = (name for body in node.subgraphs.values() for name in body.outputs)
        if node.id in assuming or not doubtful.isdisjoint((*node.reads, *results)):
            doubtful.update(node.outputs)
        elif not node.subgraphs:
            is_fixed = fixed.issuperset(node.reads)
            if is_fixed or node.op_type in ("Shape", "Size", "Gather", "Slice"):
                arrays = ((name, _array(shapes, name)) for name in node.outputs if name)
                known |= {name: array for name, array in arrays if array is not None}
            fixed.update(name for name in node.outputs if is_fixed or name in known)
    return known, doubtful


def _array(shapes: Shapes, value: str) -> NDArray[Any] | None:
    kind, shape, elements = shapes.type(value), shapes.shape(value), shapes.elements(value)
    if not (kind and kind.elem_type in WHOLE_TYPES and shape is not None and elements):
        return None
    dtype = tensor_dtype_to_np_dtype(kind.elem_type)
    if not all(isinstance(number, int) for number in (*shape, *elements)):
        return None
    try:
        return np.array(elements, dtype).reshape(shape)  # type: ignore[arg-type]
    except (OverflowError, ValueError):
        return None
