"""Change a copy of a model, by the node and value ids of its `Network`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, MutableSequence
from typing import Any, TypeVar

import onnx
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, ValueInfoProto

from shapeviz.cures.draft import Weights
from shapeviz.graph import GraphPath, Network, Node
from shapeviz.reading.functions import UniqueNames

T = TypeVar("T")
_FIRST_IR_WITH_CONSTANTS = 4


class Editor:
    """Collects changes, and `finish` makes them. What they leave unread is removed."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self.network, self._weights = network, weights
        self.proto = copy_of(network.proto)
        self.graphs = dict(graphs_of(self.proto.graph))
        taken = {v.name for v in network.values.values()} | {n.name for n in network.nodes}
        self._names = UniqueNames(taken)
        self._replaced: dict[tuple[GraphPath, str], list[NodeProto]] = {}
        self._unread = {name for graph in self.graphs.values() for name in _unread(graph)}
        self._list_only_true_inputs()

    def name(self, value: str) -> str:
        return value and self.network.values[value].name

    def fresh(self, wanted: str) -> str:
        """A name that no value or node has."""
        return self._names.take(wanted)

    def constant(self, array: NDArray[Any], name: str, graph: GraphPath = ()) -> str:
        self.graphs[graph].initializer.append(self._weights.add(array, name))
        return name

    def replace(self, node: Node, nodes: Iterable[NodeProto]) -> None:
        self._replaced[node.graph, node.output] = list(nodes)

    def declarations(self) -> Iterator[tuple[str, ValueInfoProto]]:
        """Each stated type of each value, with the value's id."""
        ids = {(value.graph, value.name): value.id for value in self.network.values.values()}
        for path, graph in self.graphs.items():
            for info in (*graph.input, *graph.output, *graph.value_info):
                scopes = (path[:depth] for depth in range(len(path), -1, -1))
                found = (ids.get((scope, info.name)) for scope in scopes)
                if value := next(filter(None, found), None):
                    yield value, info

    def finish(self) -> onnx.ModelProto:
        touched = {path for path, _ in self._replaced}
        # Bodies go first, since changing a graph's list of nodes copies the bodies in it.
        for path, graph in reversed(self.graphs.items()):
            if path in touched:
                replaced = (self._replaced.get((path, first_output(n)), [n]) for n in graph.node)
                refill(graph.node, [node for nodes in replaced for node in nodes])
            self._sweep(graph)
        return self.proto

    def _sweep(self, graph: GraphProto) -> None:
        dead = _unread(graph, keep=self._unread)
        keep_if(graph.node, lambda node: first_output(node) not in dead)
        keep_if(graph.initializer, lambda tensor: tensor.name not in dead)
        keep_if(graph.sparse_initializer, lambda sparse: sparse.values.name not in dead)
        keep_if(graph.value_info, lambda info: info.name not in dead)

    def _list_only_true_inputs(self) -> None:
        """Old models list every constant as an input, which ORT lets no caller feed."""
        if self.proto.ir_version < _FIRST_IR_WITH_CONSTANTS:
            self.proto.ir_version = _FIRST_IR_WITH_CONSTANTS
            for graph in self.graphs.values():
                constants = {tensor.name for tensor in graph.initializer}
                refill(graph.input, [info for info in graph.input if info.name not in constants])


def copy_of(message: T) -> T:
    copy: Any = type(message)()
    copy.CopyFrom(message)
    return copy  # type: ignore[no-any-return]


def refill(field: MutableSequence[T], items: Iterable[T]) -> None:
    copies = list(map(copy_of, items))
    del field[:]
    field.extend(copies)


def keep_if(field: MutableSequence[T], is_kept: Callable[[T], bool]) -> None:
    kept = list(filter(is_kept, field))
    if len(kept) < len(field):
        refill(field, kept)


def first_output(node: NodeProto) -> str:
    return next(filter(None, node.output), "")


def bodies_of(node: NodeProto) -> dict[str, GraphProto]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def graphs_of(graph: GraphProto, path: GraphPath = ()) -> Iterator[tuple[GraphPath, GraphProto]]:
    """The graph, and then those inside it."""
    yield path, graph
    for node in graph.node:
        for key, body in bodies_of(node).items():
            yield from graphs_of(body, (*path, (first_output(node), key)))


def _reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for body in bodies_of(node).values():
        yield from (info.name for info in body.output)
        for inner in body.node:
            yield from _reads(inner)


def _unread(graph: GraphProto, keep: Iterable[str] = ()) -> set[str]:
    """The graph's own values that neither its outputs nor `keep` need."""
    producers = {name: node for node in graph.node for name in node.output if name}
    own = {*producers, *(tensor.name for tensor in graph.initializer)}
    own.update(sparse.values.name for sparse in graph.sparse_initializer)
    waiting = [*(info.name for info in (*graph.input, *graph.output)), *own.intersection(keep)]
    while waiting:
        if (name := waiting.pop()) in own:
            own.remove(name)
            if node := producers.get(name):
                own.difference_update(node.output)
                waiting.extend(_reads(node))
    return own
