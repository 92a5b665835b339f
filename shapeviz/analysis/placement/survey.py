"""What a provider could take: each node's kernel, or the reason that it has none to offer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from shapeviz.analysis.kernels import Kernel, TypeOf, match_kernel, type_text
from shapeviz.analysis.placement.declines import missing_kernel, refusal
from shapeviz.analysis.placement.records import Reason
from shapeviz.graph import Network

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


def types_of(network: Network, type_of: TypeOf) -> Types:
    return {"": ""} | {name: type_text(type_of(name)) for name in network.values}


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
