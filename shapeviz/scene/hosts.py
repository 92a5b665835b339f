"""Nodes that are drawn inside the node that they serve, and not as boxes of their own."""

from __future__ import annotations

from shapeviz.graph import Network

_SHAPE_SOURCES = ("Shape", "Size")
# These read a shape and make a real tensor of it.
_TENSOR_MAKERS = frozenset({"ConstantOfShape", "Expand", "Range", "Tile", "EyeLike", "OneHot"})


def find_hosts(network: Network, *, shape_arithmetic: bool) -> list[int]:
    """For each node, the node whose box holds it: mostly itself.

    A node that only prepares a constant goes into its first reader, and so, on request, does
    shape arithmetic.
    """
    side_values = {value.id for value in network.values.values() if value.constant}
    is_side = []
    for node in network.nodes:
        reads = node.reads
        if shape_arithmetic and node.op_type in _SHAPE_SOURCES:
            side = True
        elif node.op_type in _TENSOR_MAKERS:
            side = all(network.values[name].constant for name in reads)
        else:
            side = bool(reads) and side_values.issuperset(reads) and not node.subgraphs
        is_side.append(side)
        if side:
            side_values.update(node.outputs)

    results = {name for graph in network.graphs.values() for name in graph.outputs}
    hosts = list(range(len(network.nodes)))
    for node in reversed(network.nodes):
        if is_side[node.id] and results.isdisjoint(node.outputs):
            readers = [r for name in node.outputs for r in network.readers.get(name, ())]
            if near := [r for r in readers if network.nodes[r].graph == node.graph]:
                hosts[node.id] = hosts[min(near)]
    return hosts
