"""ORT's partitioner for a provider that has kernels: GetCapability and GetCpuPreferredNodes."""

from __future__ import annotations

import math
from collections.abc import Mapping

from shapeviz.analysis.kernels import Kernel
from shapeviz.analysis.placement.copies import find_copies
from shapeviz.analysis.placement.records import CPU, Partitioning, Reason
from shapeviz.analysis.placement.survey import Survey
from shapeviz.graph import Network, Node
from shapeviz.words import counted

SMALL_ELEMENTS = 100
"""The largest initializer that lets a node move to the CPU."""

_SLOW_ON_CPU = ("tensor(float16)", "tensor(bfloat16)", "tensor(float8")
_SLOW_FOR_PLUGINS = (*_SLOW_ON_CPU, "tensor(float4")


def all_on_cpu(network: Network) -> Partitioning:
    return Partitioning(CPU, (CPU,) * len(network.nodes), (None,) * len(network.nodes), ())


def predict(survey: Survey) -> Partitioning:
    preferred = _cpu_preferred(survey) if survey.prefers_cpu else {}
    return with_reasons(survey, {**survey.declined, **preferred})


def with_reasons(survey: Survey, on_cpu: Mapping[int, Reason]) -> Partitioning:
    """The partitioning in which just these nodes are on the CPU."""
    reasons = tuple(map(on_cpu.get, range(len(survey.network.nodes))))
    providers = tuple([CPU if reason else survey.provider for reason in reasons])
    return Partitioning(survey.provider, providers, reasons, find_copies(survey, providers))


def _cpu_preferred(survey: Survey) -> dict[int, Reason]:
    """Follow the tensors that kernels leave on the host, and move the nodes that need no other."""
    network, moved = survey.network, {}
    # For each graph and host tensor: the node that wrote it, where its chain starts, how far back.
    hosts: dict[object, dict[str, tuple[int, Node, int]]] = {path: {} for path in network.graphs}
    for node in network.nodes:
        host, kernel = hosts[node.graph], survey.kernels[node.id]
        if survey.known and survey.known.issuperset(node.outputs):
            continue
        is_taken = kernel is not None and node.id not in survey.declined
        if kernel and is_taken:
            for slot in kernel.cpu_outputs:
                if slot < len(node.outputs) and node.outputs[slot]:
                    host[node.outputs[slot]] = (node.id, node, 1)
        for name in (*node.inputs, *node.implicit_inputs):
            if name in host:
                break
        else:
            continue
        previous, source, steps = host[name]
        if kernel and is_taken:
            if not _may_move(survey, node, kernel, host):
                continue
            text = (
                "Shape arithmetic, kept on the CPU on purpose: its input comes from "
                f"{_described(source)}, {counted(steps, 'step')} back."
            )
            moved[node.id] = Reason("cpu_preferred", text, previous=previous, source=source.id)
        host.update((name, (node.id, source, steps + 1)) for name in node.outputs if name)
    return moved


def _described(node: Node) -> str:
    return f"the {node.op_type} node {node.name or node.output}"


def _may_move(survey: Survey, node: Node, kernel: Kernel, host: Mapping[str, object]) -> bool:
    # The plugin interface, which WebGPU uses, has its own version of the pass.
    is_plugin = survey.provider == "webgpu"
    for slot, name in enumerate(node.inputs):
        if not name:
            if is_plugin:
                continue
            return False
        if (survey.types[name] or "").startswith(_SLOW_FOR_PLUGINS if is_plugin else _SLOW_ON_CPU):
            return False
        if name in host:
            if slot in kernel.cpu_inputs:
                return False
            continue
        value = survey.network.values[name]
        is_small = value.constant and math.prod(value.constant.shape) <= SMALL_ELEMENTS
        is_fed = value.is_input and value.graph == node.graph and (is_plugin or not value.constant)
        if not (is_small or is_fed or name in survey.known):
            return False
    return True
