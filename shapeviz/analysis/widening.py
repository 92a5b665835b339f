"""Find another way to run a node whose type a provider lacks, that gives the same values."""

from __future__ import annotations

from collections.abc import Sequence

from shapeviz.analysis.kernels import SlotTypes, match_kernel, schema_of
from shapeviz.analysis.placement.declines import short_type
from shapeviz.graph import Node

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


def widened(
    node: Node, opset: int, provider: str, inputs: SlotTypes, outputs: SlotTypes
) -> SlotTypes | None:
    """The types of all slots with one type parameter widened, if a kernel takes those."""
    schema = schema_of(node.domain, node.op_type, opset)
    if schema is None or node.subgraphs or None in (*inputs, *outputs):
        return None
    parameters = [*_parameters(schema.inputs, inputs), *_parameters(schema.outputs, outputs)]
    slots = list(zip(parameters, (*inputs, *outputs), strict=False))
    for parameter, text in dict.fromkeys(slots[: len(inputs)]):
        for wider in _lossless(node, short_type(text or "")):
            types = tuple(
                f"tensor({wider})" if slot == (parameter, text) else slot[1] for slot in slots
            )
            signature = node.domain, node.op_type, opset, types[: len(inputs)], types[len(inputs) :]
            # The proof runs on the CPU, and so does the model wherever the provider is absent.
            if all(match_kernel(name, *signature) for name in (provider, "cpu")):
                return types
    return None


def is_max_of_zero(
    node: Node, opset: int, provider: str, inputs: SlotTypes, outputs: SlotTypes
) -> bool:
    """Whether it is an integer Relu that the provider could run as Max."""
    is_relu = (node.domain, node.op_type, len(inputs)) == ("", "Relu", 1)
    is_whole = is_relu and "int" in (inputs[0] or "")
    return is_whole and bool(match_kernel(provider, "", "Max", opset, inputs * 2, outputs))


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
