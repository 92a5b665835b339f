"""Run a node in a wider type that the provider has a kernel for, where that loses nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from onnx import TensorProto
from onnx.helper import make_node

from shapeviz.analysis.kernels import SlotTypes, TypeOf, match_kernel, schema_of, type_text
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, copy_of
from shapeviz.graph import Node, type_name
from shapeviz.words import counted, listed

_NUMBERS = {type_name(number): number for number in TensorProto.DataType.values()}
# The types that hold every value of each type, cheapest first.
_WIDER = {
    "bool": ("int32", "int64", "float"),
    "int8": ("int32", "int64", "float"),
    "uint8": ("int32", "int64", "float"),
    "int16": ("int32", "int64", "float"),
    "uint16": ("int32", "int64", "float"),
    "int32": ("int64", "double"),
    "uint32": ("int64", "double"),
    "float16": ("float",),
    "bfloat16": ("float",),
    "float": ("double",),
}
# These only move, pick or compare values, so any wider type gives the same answer.
_SELECTING = frozenset(
    """ArgMax ArgMin Clip Compress Concat DepthToSpace Equal Expand Flatten Gather GatherElements
    GatherND Greater GreaterOrEqual Identity Less LessOrEqual Max MaxPool Min NonZero Pad Relu
    Reshape ReverseSequence Sign Slice SpaceToDepth Split Squeeze Tile TopK Transpose Trilu
    Unsqueeze Where""".split()  # noqa: SIM905
)
# These overflow in a narrow integer just as the cast back from a wider integer does.
_WRAPPING = frozenset(("Abs", "Add", "CumSum", "Mul", "Neg", "Sub"))
# For these, the type decides the result: it is an attribute, or sets a scale or the random stream.
_TYPE_BOUND = ("Cast", "BitCast", "Random", "Bernoulli", "Multinomial", "Dropout", "Quantize")


def cast_around(editor: Editor, nodes: Iterable[Node], provider: str, type_of: TypeOf) -> Rewrite:
    done: list[str] = []
    left: dict[str, None] = {}
    for node in nodes:
        inputs, outputs = (
            tuple(name and type_text(type_of(name)) for name in names)
            for names in (node.inputs, node.outputs)
        )
        opset = editor.network.opsets.get(node.domain, 1)
        if wide := _widened(node, opset, provider, inputs, outputs):
            narrow, wider = _wrap(editor, node, (*inputs, *outputs), wide)
            done.append(f"cast {node.op_type} from {narrow} to {wider}")
        elif _is_whole_relu(node, inputs) and match_kernel(
            provider, "", "Max", opset, inputs * 2, outputs
        ):
            _write_as_max(editor, node, _short(inputs[0]))
            done.append("wrote Relu as Max")
        else:
            left[node.op_type] = None
    if not done:
        raise NoCureError(f"No type with a kernel gives the same values for {listed(list(left))}.")
    kinds = listed(list(dict.fromkeys(done)), 3)
    return Rewrite(editor.finish(), f"In {counted(len(done), 'place')}, {kinds}.")


def _widened(
    node: Node, opset: int, provider: str, inputs: SlotTypes, outputs: SlotTypes
) -> SlotTypes | None:
    """The types of all slots with one type parameter widened, if a kernel takes those."""
    schema = schema_of(node.domain, node.op_type, opset)
    if schema is None or node.subgraphs or None in (*inputs, *outputs):
        return None
    parameters = [*_parameters(schema.inputs, inputs), *_parameters(schema.outputs, outputs)]
    slots = list(zip(parameters, (*inputs, *outputs), strict=False))
    for parameter, text in dict.fromkeys(slots[: len(inputs)]):
        for wider in _lossless(node, _short(text)):
            types = tuple(
                f"tensor({wider})" if slot == (parameter, text) else slot[1] for slot in slots
            )
            signature = node.domain, node.op_type, opset, types[: len(inputs)], types[len(inputs) :]
            # The proof runs on the CPU, and so does the model wherever the provider is absent.
            if all(match_kernel(name, *signature) for name in (provider, "cpu")):
                return types
    return None


def _parameters(formals: Sequence[Sequence[str]], slots: SlotTypes) -> list[str]:
    """The last formal parameter may be variadic."""
    return [formals[min(at, len(formals) - 1)][0] for at in range(len(slots)) if formals]


def _lossless(node: Node, narrow: str) -> Sequence[str]:
    wider = _WIDER.get(narrow, ())
    if "float" in narrow:
        return () if node.op_type.startswith(_TYPE_BOUND) else wider
    if node.domain == "" and node.op_type in _WRAPPING:
        return [name for name in wider if "int" in name]
    return wider if node.domain == "" and node.op_type in _SELECTING else ()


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


def _is_whole_relu(node: Node, inputs: SlotTypes) -> bool:
    return (node.domain, node.op_type, len(inputs)) == ("", "Relu", 1) and "int" in _short(
        inputs[0]
    )


def _write_as_max(editor: Editor, node: Node, kind: str) -> None:
    """For a provider with no type that is wide enough."""
    inner = copy_of(node.proto)
    inner.op_type = "Max"
    inner.input.append(editor.constant(np.zeros((), kind), editor.fresh(f"{node.output}_zero")))
    editor.replace(node, [inner])


def _short(text: str | None) -> str:
    return (text or "").removeprefix("tensor(").removesuffix(")")
