"""The nodes of the file that are worth a look: the focus view shows only these."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from shapeviz.findings import Finding
from shapeviz.graph import Network

if TYPE_CHECKING:
    from shapeviz.results.memory import MemoryResult

_PEAK_TENSORS = 6


def trouble_nodes(
    network: Network, findings: Iterable[Finding], memory: MemoryResult | None
) -> set[int]:
    """What errors and warnings point at, the largest tensors at the peak, and their neighbours."""
    nodes = {n for finding in findings if finding.severity != "info" for n in finding.nodes}
    if memory:
        planned = memory.graph.network.values
        for holding in memory.breakdown().by_tensor[:_PEAK_TENSORS]:
            value = planned.get(holding.tensor)
            if value and value.producer is not None:
                nodes.update(memory.graph.origins.sources[value.producer][-1:])
    neighbours: set[int | None] = set()
    for node in map(network.nodes.__getitem__, nodes):
        neighbours.update(network.values[name].producer for name in node.reads)
        neighbours.update(r for name in node.outputs for r in network.readers.get(name, ()))
    return nodes | {node for node in neighbours if node is not None}
