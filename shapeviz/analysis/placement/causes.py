"""Group the nodes that fell back by cause, and lay each copy at the door of one cause."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from shapeviz.analysis.placement.declines import is_quantisation, short_type
from shapeviz.analysis.placement.records import (
    CPU,
    Copy,
    Partitioning,
    Reason,
    ReasonCode,
    provider_title,
)
from shapeviz.analysis.placement.rules import SMALL_ELEMENTS
from shapeviz.graph import Network, Node
from shapeviz.words import listed

CauseCode: TypeAlias = ReasonCode | Literal["host_input", "host_output", "unexplained"]
_Key: TypeAlias = tuple[CauseCode, str, bool]


@dataclass(frozen=True, eq=False)
class Group:
    """A cause, apart from sizes.

    Attributes:
        title: A few words, for a legend or a verdict.
        nodes: Those that fell back or, for `host_input` and `host_output`, the device's nodes
            that read or write host memory.
        on_shapes: The nodes compute on shapes and small constants only, never on data.
    """

    code: CauseCode
    title: str
    text: str
    nodes: tuple[int, ...]
    copies: tuple[Copy, ...]
    on_shapes: bool


def group_by_cause(network: Network, partitioning: Partitioning) -> tuple[Group, ...]:
    on_shapes = _nodes_on_shapes(network)
    keys: dict[int, _Key] = {}
    nodes: dict[_Key, dict[int, None]] = {}
    for node, reason in partitioning.fallen_back.items():
        is_apart = node in on_shapes and reason.code in ("cpu_preferred", "no_kernel_type")
        keys[node] = reason.code, _subject(network.nodes[node], reason), is_apart
        nodes.setdefault(keys[node], {})[node] = None
    copies: dict[_Key, list[Copy]] = {}
    for copy in partitioning.copies:
        code, blamed = _blame(network, partitioning, copy)
        key: _Key = keys[blamed[0]] if code is None else (code, "", True)
        nodes.setdefault(key, {}).update(dict.fromkeys(blamed[:1] if code is None else blamed))
        copies.setdefault(key, []).append(copy)
    return tuple(
        Group(
            key[0],
            *_words(key, [network.nodes[node] for node in members], partitioning),
            tuple(members),
            tuple(copies.get(key, ())),
            key[2] or on_shapes.issuperset(members),
        )
        for key, members in nodes.items()
    )


def _nodes_on_shapes(network: Network) -> set[int]:
    small = {
        value.id
        for value in network.values.values()
        if value.constant and math.prod(value.constant.shape) <= SMALL_ELEMENTS
    } | {""}
    found = set()
    for node in network.nodes:
        if node.op_type in ("Shape", "Size") or (
            small.issuperset(node.inputs) and not node.subgraphs
        ):
            small.update(node.outputs)
            found.add(node.id)
    return found


def _subject(node: Node, reason: Reason) -> str:
    """What tells this cause from others of its code."""
    if reason.code in ("cpu_preferred", "forced", "backward_fallback"):
        return ""
    return reason.type or f"{node.op_type} {reason.attribute}"


def _blame(
    network: Network, partitioning: Partitioning, copy: Copy
) -> tuple[CauseCode | None, tuple[int, ...]]:
    """The nodes on the host's side of a copy. No code means that the first one's reason holds."""
    if copy.direction == "to_host":
        host_side = copy.readers
    elif copy.producer is not None:
        host_side = (copy.producer,)
    else:
        others = network.readers.get(copy.value or "", ())
        host_side = tuple(
            n for n in others if n not in copy.readers and network.nodes[n].graph == copy.graph
        )
    if on_cpu := [node for node in host_side if partitioning.providers[node] == CPU]:
        return (None if partitioning.reasons[on_cpu[0]] else "unexplained"), tuple(on_cpu)
    if not host_side:
        return "unexplained", ()
    is_output = copy.direction == "to_device" and copy.producer is not None
    return ("host_output" if is_output else "host_input"), host_side


def _words(key: _Key, nodes: list[Node], partitioning: Partitioning) -> tuple[str, str]:
    code, subject, on_shapes = key
    device = provider_title(partitioning.provider)
    op_types = [op_type for op_type, _ in Counter(node.op_type for node in nodes).most_common()]
    ops = listed(op_types, 3)
    reason = partitioning.reasons[nodes[0].id] if nodes else None
    own = reason.text if reason else ""
    match code:
        case "no_kernel_op":
            return f"no {ops} kernel", own
        case "no_kernel_opset":
            return f"no {ops} kernel at opset {reason and reason.opset}", own
        case "no_kernel_type":
            kind = short_type(subject)
            several = f"{device} has no {kind} kernel for {ops}."
            if on_shapes and not is_quantisation(nodes[0]):
                title = f"no {kind} kernel for shape arithmetic"
            else:
                title = f"no {kind} kernel for {ops if len(op_types) == 1 else 'several ops'}"
            return title, own if len(op_types) == 1 else several
        case "refused":
            attribute = reason and reason.attribute
            return f"{ops} refused{f' for its {attribute}' if attribute else ''}", own
        case "not_taken":
            return f"{ops} not taken", own
        case "cpu_preferred" if on_shapes:
            return "shape arithmetic", f"ORT keeps shape arithmetic ({ops}) on the CPU on purpose."
        case "cpu_preferred":
            return (
                "work that follows shape arithmetic",
                f"ORT's pass for shape arithmetic also moves {ops}, which read more than shapes.",
            )
        case "forced":
            return "forced to the CPU", f"What-if: {ops} forced to the CPU."
        case "backward_fallback":
            return "backward fallback", f"What-if: the backward fallback moves {ops} to the CPU."
        case "host_input":
            return (
                "inputs read on the host",
                f"A shape or condition lies on {device}, and {ops} must read it on the host.",
            )
        case "host_output":
            return (
                "shapes read on the device",
                f"What {ops} writes on the host is read by nodes on {device}.",
            )
    return "later rewrites", "ORT copies tensors that it made or moved after partitioning."
