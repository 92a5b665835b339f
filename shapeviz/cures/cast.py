"""Run a node in a wider type that the provider has a kernel for, where that loses nothing."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from onnx import TensorProto
from onnx.helper import make_node

from shapeviz.analysis.kernels import SlotTypes, TypeOf, type_text
from shapeviz.analysis.placement.declines import short_type
from shapeviz.analysis.widening import is_max_of_zero, widened
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, copy_of
from shapeviz.graph import Node, type_name
from shapeviz.words import counted, listed

_NUMBERS = {type_name(number): number for number in TensorProto.DataType.values()}


def cast_around(editor: Editor, nodes: Iterable[Node], provider: str, type_of: TypeOf) -> Rewrite:
    done: list[str] = []
    left: dict[str, None] = {}
    for node in nodes:
        inputs, outputs = (
            tuple(name and type_text(type_of(name)) for name in names)
            for names in (node.inputs, node.outputs)
        )
        opset = editor.network.opsets.get(node.domain, 1)
        if wide := widened(node, opset, provider, inputs, outputs):
            narrow, wider = _wrap(editor, node, (*inputs, *outputs), wide)
            done.append(f"cast {node.op_type} from {narrow} to {wider}")
        elif is_max_of_zero(node, opset, provider, inputs, outputs):
            _write_as_max(editor, node, _short(inputs[0]))
            done.append("wrote Relu as Max")
        else:
            left[node.op_type] = None
    if not done:
        raise NoCureError(f"No type with a kernel gives the same values for {listed(list(left))}.")
    kinds = listed(list(dict.fromkeys(done)), 3)
    return Rewrite(editor.finish(), f"In {counted(len(done), 'place')}, {kinds}.")


def _wrap(editor: Editor, node: Node, old: SlotTypes, new: SlotTypes) -> tuple[str, str]:
    inner, before, after = copy_of(node.proto), [], []
    changed = [at for at, text in enumerate(old) if text != new[at]]
    narrow, wider = _short(old[changed[0]]), _short(new[changed[0]])
    for at in changed:
        is_input = at < len(node.inputs)
        names, slot = (inner.input, at) if is_input else (inner.output, at - len(node.inputs))
        outer, names[slot] = names[slot], editor.fresh(f"{names[slot]}_{wider}")
        label = editor.fresh(f"{names[slot]}_cast")
        if is_input:
            before.append(make_node("Cast", [outer], [names[slot]], label, to=_NUMBERS[wider]))
        else:
            after.append(make_node("Cast", [names[slot]], [outer], label, to=_NUMBERS[narrow]))
    editor.replace(node, [*before, inner, *after])
    return narrow, wider


def _write_as_max(editor: Editor, node: Node, kind: str) -> None:
    """For a provider with no type that is wide enough."""
    inner = copy_of(node.proto)
    inner.op_type = "Max"
    inner.input.append(editor.constant(np.zeros((), kind), editor.fresh(f"{node.output}_zero")))
    editor.replace(node, [inner])


def _short(text: str | None) -> str:
    return short_type(text or "")
