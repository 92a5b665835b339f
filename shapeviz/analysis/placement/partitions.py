"""The stretches of work that a device does without waiting for the CPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from shapeviz.analysis.placement.records import CPU, UNKNOWN, Partitioning
from shapeviz.graph import GraphPath, Network
from shapeviz.words import counted


@dataclass(frozen=True, slots=True)
class Partition:
    """`cut_by` are the CPU nodes that wait for this partition's results."""

    provider: str
    graph: GraphPath
    nodes: tuple[int, ...]
    cut_by: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Blocker:
    """Something that makes ORT refuse a session with `enable_cuda_graph`."""

    code: Literal["control_flow", "copies"]
    text: str
    nodes: tuple[int, ...]


def find_partitions(
    network: Network, partitioning: Partitioning, shapes_are_free: bool
) -> tuple[Partition, ...]:
    """A node's partition is the number of times that data has come back to the CPU before it.

    A provider with kernels writes a shape straight to the host, which cuts nothing.
    """
    providers, values = partitioning.providers, network.values
    stages: list[int] = []
    cuts: list[tuple[int, int]] = []
    for node, provider in zip(network.nodes, providers, strict=True):
        stage = 0
        for name in (*node.inputs, *node.implicit_inputs):
            value = values.get(name)
            if value is None or (maker := value.producer) is None or value.graph != node.graph:
                continue
            is_cut = provider == CPU and providers[maker] != CPU
            if is_cut and shapes_are_free:
                is_cut = network.nodes[maker].op_type not in ("Shape", "Size")
            if is_cut:
                cuts.append((maker, node.id))
            stage = max(stage, stages[maker] + is_cut)
        stages.append(stage)

    keys = [(node.graph, stages[node.id], providers[node.id]) for node in network.nodes]
    for owner in reversed(network.nodes):
        # A body's first stretch continues its owner's.
        for body in owner.subgraphs.values():
            for node in body.nodes:
                if keys[node.id][1:] == (0, providers[owner.id]):
                    keys[node.id] = keys[owner.id]
    members: dict[tuple[GraphPath, int, str], list[int]] = {}
    for node_id, key in enumerate(keys):
        if key[2] not in (CPU, UNKNOWN):
            members.setdefault(key, []).append(node_id)
    cut_by: dict[tuple[GraphPath, int, str], dict[int, None]] = {}
    for maker, reader in cuts:
        cut_by.setdefault(keys[maker], {})[reader] = None
    return tuple(
        Partition(key[2], key[0], tuple(members[key]), tuple(cut_by.get(key, ())))
        for key in sorted(members)
    )


def capture_blockers(network: Network, partitioning: Partitioning) -> tuple[Blocker, ...]:
    blockers = []
    if owners := tuple(node.id for node in network.main.nodes if node.subgraphs):
        blockers.append(Blocker("control_flow", counted(len(owners), "control-flow node"), owners))
    if copies := partitioning.copies:
        readers = tuple(dict.fromkeys(node for copy in copies for node in copy.readers))
        blockers.append(Blocker("copies", counted(len(copies), "Memcpy node"), readers))
    return tuple(blockers)
