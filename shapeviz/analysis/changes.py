"""Match the nodes of two models, which may be two exports or quantisations of one."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from shapeviz.graph import Network, Node


def match_nodes(before: Network, after: Network) -> list[int | None]:
    """For each node of `after`, the node of `before` with its op and its output or name."""
    matches: list[int | None] = [None] * len(after.nodes)
    taken: set[int] = set()
    keys: tuple[Callable[[Node], Hashable], ...] = (
        lambda node: (node.op_type, node.graph, node.output),
        lambda node: node.name and (node.op_type, node.name),
    )
    for key in keys:
        free = {key(node): node.id for node in before.nodes if node.id not in taken and key(node)}
        for node in after.nodes:
            if matches[node.id] is None and (found := free.pop(key(node), None)) is not None:
                matches[node.id] = found
                taken.add(found)
    return matches
