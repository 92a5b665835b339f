"""Why a provider does not take a node: it has no kernel for it, or its kernel refuses it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from shapeviz.analysis import kernels
from shapeviz.analysis.kernels import SlotTypes
from shapeviz.analysis.placement.records import Reason, provider_title
from shapeviz.graph import Node
from shapeviz.words import listed


@lru_cache(maxsize=1024)
def missing_kernel(
    provider: str, domain: str, op_type: str, opset: int, inputs: SlotTypes, outputs: SlotTypes
) -> Reason:
    """The reason for a node that `match_kernel` finds nothing for."""
    title = provider_title(provider)
    registered = kernels.kernels_of(provider, domain, op_type)
    if not registered:
        return Reason("no_kernel_op", f"{title} has no kernel for {op_type}.", opset)
    every = range(1, kernels.latest_opset(domain) + 1)
    opsets = tuple(
        other
        for other in every
        if kernels.match_kernel(provider, domain, op_type, other, inputs, outputs)
    )
    schema = kernels.schema_of(domain, op_type, opset)
    at_opset = [kernel for kernel in registered if schema and kernel.covers(schema.since)]
    if schema is None or not at_opset:
        others = f"it has one at {opset_ranges(opsets)}" if opsets else "nor any for these types"
        text = f"{title} has no {op_type} kernel at opset {opset}; {others}."
        return Reason("no_kernel_opset", text, opset, opsets)
    faults = [list(kernels.mismatches(kernel, schema, inputs, outputs)) for kernel in at_opset]
    nearest = min(faults, key=len)
    parameter, actual = nearest[0]
    peers = (kernel for kernel, fault in zip(at_opset, faults, strict=True) if fault == nearest)
    types = tuple(sorted({text for kernel in peers for text in kernel.types[parameter]}))
    text = (
        f"{title} has no {op_type} kernel for {short_type(actual)} at opset {opset}; "
        f"it has one for {listed([short_type(text) for text in types], 8)}."
    )
    return Reason("no_kernel_type", text, opset, opsets, actual, types)


def short_type(text: str) -> str:
    return text[len("tensor(") : -1] if text.startswith("tensor(") else text


def opset_ranges(opsets: Sequence[int]) -> str:
    """`opsets 6-12 and 14`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(opsets), lambda p: p[1] - p[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return f"opset{'s' if len(opsets) > 1 else ''} {listed(spans, 8)}"


def refusal(provider: str, node: Node) -> Reason | None:
    """The reason, if the provider declines a node that it has a kernel for."""
    rule = _RULES.get((provider, node.domain, node.op_type))
    for attribute, what in rule(node) if rule else ():
        text = f"{provider_title(provider)}'s {node.op_type} kernel refuses {what}."
        return Reason("refused", text, attribute=attribute)
    return None


_Refusals = Iterator[tuple[str, str]]
_DEFAULT_ACTIVATIONS = {
    "RNN": ["tanh", "tanh"],
    "GRU": ["sigmoid", "tanh"] * 2,
    "LSTM": ["sigmoid", "tanh", "tanh"] * 2,
}
_PEEPHOLE = 7


def _recurrent(node: Node) -> _Refusals:
    attributes = node.attributes
    for name in ("clip", "activation_alpha", "activation_beta"):
        if name in attributes:
            yield name, f"the attribute {name}"
    given = [str(name).lower() for name in _list(node, "activations")]
    if given != _DEFAULT_ACTIVATIONS[node.op_type][: len(given)]:
        yield "activations", f"activations other than the default ({', '.join(given)})"
    if attributes.get("input_forget"):
        yield "input_forget", "input_forget=1"
    if node.op_type == "LSTM" and _has(node.inputs, _PEEPHOLE):
        yield "P", "the peephole input P"
    if node.op_type == "GRU" and attributes.get("linear_before_reset") != 1:
        yield "linear_before_reset", "linear_before_reset=0, which is the default"


def _conv_transpose(node: Node) -> _Refusals:
    pads = _list(node, "pads")
    if pads[: len(pads) // 2] != pads[len(pads) // 2 :]:
        yield "pads", f"asymmetric pads {pads}"
    if (mode := node.attributes.get("auto_pad")) in ("SAME_UPPER", "SAME_LOWER"):
        yield "auto_pad", f"auto_pad={mode}"


def _arg_extreme(node: Node) -> _Refusals:
    if node.attributes.get("select_last_index"):
        yield "select_last_index", "select_last_index=1"


def _attention(node: Node) -> _Refusals:
    for slot, name in ((3, "mask_index"), (4, "past"), (6, "past_sequence_length")):
        if _has(node.inputs, slot):
            yield name, f"the input {name}"
    if _has(node.outputs, 1):
        yield "present", "the output present"
    if node.attributes.get("past_present_share_buffer"):
        yield "past_present_share_buffer", "past_present_share_buffer=1"


def _has(slots: Sequence[str], slot: int) -> bool:
    return slot < len(slots) and bool(slots[slot])


def _list(node: Node, name: str) -> list[object]:
    value = node.attributes.get(name)
    return value if isinstance(value, list) else []


_RULES: dict[tuple[str, str, str], Callable[[Node], _Refusals]] = {
    **{("cuda", "", op_type): _recurrent for op_type in _DEFAULT_ACTIVATIONS},
    ("cuda", "", "ConvTranspose"): _conv_transpose,
    ("cuda", "", "ArgMax"): _arg_extreme,
    ("cuda", "", "ArgMin"): _arg_extreme,
    ("webgpu", "com.microsoft", "Attention"): _attention,
}


def is_quantisation(node: Node) -> bool:
    """Its types are those of a quantised model, which no Cast can stand in for."""
    return node.op_type in ("QuantizeLinear", "DequantizeLinear")
