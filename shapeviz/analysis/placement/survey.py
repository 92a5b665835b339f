"""What a provider could take: each node's kernel, or the reason that it has none to offer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from shapeviz.analysis.kernels import Kernel, TypeOf, match_kernel, schema_of, type_text
from shapeviz.analysis.placement.declines import missing_kernel, refusal
from shapeviz.analysis.placement.records import Reason
from shapeviz.graph import Network, Node, type_name

Types = Mapping[str, str | None]
"""Each value's type as the kernel tables spell it, None if unknown. "" maps to ""."""


@dataclass(frozen=True, eq=False)
class Survey:
    """The input of the rules. A what-if or a remedy changes it, and the rules run again.

    Attributes:
        kernels: By node id. A refused node keeps the kernel that refused it.
        declined: The nodes that the provider does not ask for.
        known: Values to treat as small constants. The nodes that made them are gone.
        prefers_cpu: Whether the pass that keeps shape arithmetic on the CPU has effect.
    """

    network: Network
    provider: str
    types: Types
    kernels: tuple[Kernel | None, ...]
    declined: Mapping[int, Reason]
    known: frozenset[str] = frozenset()
    prefers_cpu: bool = True


def changes_layout(provider: str, options: Mapping[str, str]) -> bool:
    """Such a provider is asked for its nodes a second time, after ORT has added Transposes.

    By then the Shape nodes are taken, and start no chain: the provider takes all that it can.
    """
    return provider == "webgpu" and options.get("preferredLayout") != "NCHW"


def types_of(network: Network, is_checked: bool, infer: TypeOf) -> Types:
    """`is_checked` says that ORT saved the graph, and so its stated types are right.

    `infer` is slow on first use, and is not needed where an output has the type of an input.
    """
    types: dict[str, str | None] = {"": ""}
    for name, value in network.values.items():
        if value.constant:
            types[name] = f"tensor({type_name(value.constant.elem_type)})"
        else:
            types[name] = type_text(value.declared) if is_checked else None
        if types[name] is None and value.producer is None:
            types[name] = type_text(infer(name))
    for node in network.nodes:
        for slot, name in enumerate(node.outputs):
            if types[name] is None:
                types[name] = _from_input(network, node, slot, types) or type_text(infer(name))
    return types


def _from_input(network: Network, node: Node, slot: int, types: Types) -> str | None:
    if node.op_type == "Shape":  # ORT's Transpose optimiser makes these.
        return "tensor(int64)"
    schema = schema_of(node.domain, node.op_type, network.opsets.get(node.domain, 1))
    if schema is None or node.subgraphs or slot >= len(schema.outputs):
        return None
    return schema.bound_type(schema.outputs[slot][0], tuple(map(types.get, node.inputs)), ())


def survey(network: Network, provider: str, types: Types, opsets: Mapping[str, int]) -> Survey:
    kernels, declined, type_of = [], {}, types.__getitem__
    for node in network.nodes:
        signature = (
            provider,
            node.domain,
            node.op_type,
            opsets.get(node.domain, 1),
            tuple(map(type_of, node.inputs)),
            tuple(map(type_of, node.outputs)),
        )
        kernels.append(kernel := match_kernel(*signature))
        if reason := refusal(provider, node) if kernel else missing_kernel(*signature):
            declined[node.id] = reason
    return Survey(network, provider, types, tuple(kernels), declined)
