"""What ORT's executor is given: each graph's operations, in the order in which they run."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Set
from dataclasses import dataclass, field

from shapeviz.analysis.kernels import Kernel, TypeOf, find_kernel
from shapeviz.analysis.placement.records import CPU, Partitioning
from shapeviz.graph import Graph, GraphPath, Network, Node


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """A node, or a copy between devices. Its names are tensor ids: see `Program.copied`."""

    node: Node | None
    kernel: Kernel | None
    inputs: tuple[str, ...]
    reads: tuple[str, ...]
    """The inputs that are present, then what the node's subgraphs read."""
    outputs: tuple[str, ...]
    devices: tuple[str, ...]
    """Where each output is written."""


@dataclass(frozen=True, eq=False)
class Program:
    network: Network
    devices: tuple[str, ...]
    """The preferred one comes first."""
    operations: Mapping[GraphPath, tuple[Operation, ...]] = field(repr=False)
    copied: Mapping[str, str] = field(repr=False)
    """A tensor's id is its value's. A copy has an id of its own, which this maps to the value's."""
    weights: Mapping[str, Set[str]] = field(repr=False)
    """For each device, the constants that are read there."""

    def value_of(self, tensor: str) -> str:
        return self.copied.get(tensor, tensor)


def execution_order(graph: Graph, network: Network) -> list[Node]:
    """ORT's order for a graph as a file has it: depth first from the leaves, later nodes first."""
    number = {node.id: at for at, node in enumerate(graph.nodes)}
    makers = [
        sorted({number[p] for v in node.reads if (p := network.values[v].producer) in number})
        for node in graph.nodes
    ]
    feeds = {maker for listed in makers for maker in listed}
    pending = [(at, False) for at in range(len(makers)) if at not in feeds]
    order, visited = [], set()
    while pending:
        at, is_ready = pending.pop()
        if is_ready:
            order.append(graph.nodes[at])
        elif at not in visited:
            visited.add(at)
            pending.append((at, True))
            pending += [(maker, False) for maker in makers[at] if maker not in visited]
    return order


def build_program(
    network: Network, unsorted: Container[GraphPath], type_of: TypeOf, placed: Partitioning
) -> Program:
    """The graphs that are not in `unsorted` already list their nodes in the order of running."""
    builder = _Builder(network, type_of, placed)
    operations = {
        path: builder.operations(
            execution_order(graph, network) if path in unsorted else graph.topological
        )
        for path, graph in network.graphs.items()
    }
    return Program(network, tuple(builder.weights), operations, builder.copied, builder.weights)


def on_host(network: Network) -> Partitioning:
    return Partitioning(CPU, (CPU,) * len(network.nodes), (None,) * len(network.nodes), ())


class _Builder:
    def __init__(self, network: Network, type_of: TypeOf, placed: Partitioning) -> None:
        self.network, self.type_of, self.placed = network, type_of, placed
        self.weights: dict[str, set[str]] = {placed.provider: set(), CPU: set()}
        self.copied: dict[str, str] = {}
        self.device_lists: dict[tuple[str, ...], tuple[str, ...]] = {}
        self.copies = {
            (copy.graph, copy.value, CPU if copy.direction == "to_host" else placed.provider): at
            for at, copy in enumerate(placed.copies)
        }

    def operations(self, nodes: Iterable[Node]) -> tuple[Operation, ...]:
        found: list[Operation] = []
        for node in nodes:
            device = CPU if self.placed.providers[node.id] == CPU else self.placed.provider
            kernel = find_kernel(device, node, self.network, self.type_of)
            host_inputs, host_outputs = (
                (kernel.cpu_inputs, kernel.cpu_outputs) if kernel else ((), ())
            )
            inputs = tuple([
                name and self._read(node, name, CPU if slot in host_inputs else device, found)
                for slot, name in enumerate(node.inputs)
            ])  # fmt: skip
            devices = tuple(
                [CPU if at in host_outputs else device for at in range(len(node.outputs))]
            )
            # Equal tuples are shared, which keeps a large graph in the processor's cache.
            devices = self.device_lists.setdefault(devices, devices)
            inputs = reads = node.inputs if inputs == node.inputs else inputs
            if node.implicit_inputs or "" in inputs:
                reads = (*filter(None, inputs), *node.implicit_inputs)
            found.append(Operation(node, kernel, inputs, reads, node.outputs, devices))
        return tuple(found)

    def _read(self, node: Node, name: str, device: str, before: list[Operation]) -> str:
        """The tensor that holds a value on a device. A copy is made just before its first use."""
        if self.network.values[name].constant:
            self.weights[device].add(name)
        if (number := self.copies.get((node.graph, name, device))) is None:
            return name
        copy = f"{name} (copy {number + 1}, to {device})"
        if copy not in self.copied:
            self.copied[copy] = name
            before.append(Operation(None, None, (name,), (name,), (copy,), (device,)))
        return copy
