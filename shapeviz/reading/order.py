"""Sort a graph's nodes so that each follows what it reads."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from onnx import GraphProto, NodeProto

from shapeviz.errors import ModelError


class Operator(NamedTuple):
    """A node's fields, decoded once: each access to a message costs a call into protobuf."""

    proto: NodeProto
    op_type: str
    inputs: list[str]
    outputs: list[str]
    bodies: dict[str, GraphProto]


def operator_of(node: NodeProto, op_type: str) -> Operator:
    bodies = {item.name: item.g for item in node.attribute[:] if item.HasField("g")}
    return Operator(node, op_type, node.input[:], node.output[:], bodies)


def topological_order(operators: Sequence[Operator]) -> Sequence[int]:
    """Positions in `operators`. A sorted list keeps its order."""
    producers = {name: at for at, item in enumerate(operators) for name in item.outputs if name}
    reads = [_needs(item) if item.bodies else item.inputs for item in operators]
    if all(producers.get(name, -1) < at for at, names in enumerate(reads) for name in names):
        return range(len(operators))
    needs = [{producers[name] for name in names if name in producers} for names in reads]
    followers: list[list[int]] = [[] for _ in operators]
    for at, earlier in enumerate(needs):
        for producer in earlier:
            followers[producer].append(at)
    ready, order = [at for at, earlier in enumerate(needs) if not earlier], []
    while ready:
        order.append(heapq.heappop(ready))
        for follower in followers[order[-1]]:
            needs[follower].remove(order[-1])
            if not needs[follower]:
                heapq.heappush(ready, follower)
    if len(order) < len(operators):
        raise _cycle(operators, needs)
    return order


def _needs(operator: Operator) -> list[str]:
    """The names that a node or its subgraphs take from outside it."""
    names = operator.inputs.copy()
    for body in operator.bodies.values():
        inner = [operator_of(node, node.op_type) for node in body.node]
        defined = {name for item in inner for name in item.outputs}
        defined.update(item.name for item in body.input)
        defined.update(item.name for item in body.initializer)
        defined.update(item.values.name for item in body.sparse_initializer)
        read = [name for item in inner for name in _needs(item)]
        read += [item.name for item in body.output]
        names += [name for name in read if name not in defined]
    return names


def _cycle(operators: Sequence[Operator], unmet: Sequence[set[int]]) -> ModelError:
    """Name a node on the cycle itself, not one that only waits for it."""
    at, seen = next(at for at, earlier in enumerate(unmet) if earlier), set()
    while at not in seen:
        seen.add(at)
        at = min(unmet[at])
    node = operators[at]
    name = node.proto.name or next(filter(None, node.outputs))
    return ModelError(
        f"The graph has a cycle through the {node.op_type} node {name!r}. Export the model again."
    )
