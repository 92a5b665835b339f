"""What partitioning decides. Node and value ids are of the graph that was partitioned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from shapeviz.graph import GraphPath

CPU = "cpu"
UNKNOWN = "unknown"
"""In place of a provider, where a log says nothing of a node and no table can."""

Direction: TypeAlias = Literal["to_host", "to_device"]
ReasonCode: TypeAlias = Literal[
    "no_kernel_op",
    "no_kernel_opset",
    "no_kernel_type",
    "refused",
    "cpu_preferred",
    "not_taken",
    "forced",
    "backward_fallback",
]

_TITLES = {"cpu": "CPU", "cuda": "CUDA", "webgpu": "WebGPU", "openvino": "OpenVINO"} | {
    "tensorrt": "TensorRT",
    "coreml": "CoreML",
    "qnn": "QNN",
    "dml": "DirectML",
}


def provider_title(provider: str) -> str:
    return _TITLES.get(provider, provider)


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a node is not on the preferred provider.

    Attributes:
        opset: The model's opset for the node's domain, where a kernel is missing.
        opsets: The opsets at which the provider has a kernel for the node.
        type: The type that no kernel takes, such as `tensor(int64)`.
        types: The types that kernels take in its place.
        attribute: The attribute or input that the provider refuses.
        previous: The node one step nearer to `source` along the chain that moved this one.
        source: Where that chain starts: a Shape node or, for the backward fallback, the node
            that reads a shape-like input.
    """

    code: ReasonCode
    text: str
    opset: int | None = None
    opsets: tuple[int, ...] = ()
    type: str | None = None
    types: tuple[str, ...] = ()
    attribute: str | None = None
    previous: int | None = None
    source: int | None = None


@dataclass(frozen=True, slots=True)
class Copy:
    """One Memcpy node.

    Attributes:
        tensor: The name of what is copied.
        value: Its id. None for a tensor that ORT made after partitioning, seen in a log.
        graph: The graph that the Memcpy node is in.
        producer: The node that writes it. None for an input, or a value of an outer graph.
        readers: The nodes that read the copy.
        widened: A float16 value that crosses as float, since a CPU kernel computed it so.
    """

    tensor: str
    value: str | None
    direction: Direction
    graph: GraphPath = ()
    producer: int | None = None
    readers: tuple[int, ...] = ()
    widened: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same copy in two partitionings of one graph."""
        return self.value, self.direction, self.graph, self.widened


@dataclass(frozen=True, eq=False)
class Partitioning:
    """`providers` and `reasons` are indexed by node id. `provider` is the preferred one."""

    provider: str
    providers: tuple[str, ...]
    reasons: tuple[Reason | None, ...]
    copies: tuple[Copy, ...]

    @property
    def fallen_back(self) -> Mapping[int, Reason]:
        return {node: reason for node, reason in enumerate(self.reasons) if reason}

    def chain(self, node: int) -> tuple[int, ...]:
        """The nodes from this one back to its reason's `source`."""
        chain = [node]
        while (reason := self.reasons[chain[-1]]) and reason.previous is not None:
            chain.append(reason.previous)
            if reason.previous == reason.source:
                break
        return tuple(chain)

    def copies_not_in(self, other: Partitioning) -> tuple[Copy, ...]:
        keys = {copy.key for copy in other.copies}
        return tuple(copy for copy in self.copies if copy.key not in keys)
