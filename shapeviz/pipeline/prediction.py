"""Placement from the kernel tables and ORT's rules, and what-ifs on those rules."""

from __future__ import annotations

import math
from dataclasses import replace

from shapeviz.analysis import kernels
from shapeviz.analysis.placement import caveats
from shapeviz.analysis.placement.backward import with_backward_fallback
from shapeviz.analysis.placement.records import CPU, Partitioning, Reason, provider_title
from shapeviz.analysis.placement.rules import all_on_cpu, predict
from shapeviz.analysis.placement.survey import Survey, Types, changes_layout, survey, types_of
from shapeviz.errors import OrtError, SettingsError
from shapeviz.graph import Node, ValueType
from shapeviz.pipeline.assignment import Assignment
from shapeviz.pipeline.dims import shapes_of
from shapeviz.pipeline.workspace import RuntimeGraph, Workspace
from shapeviz.runtime.lookalikes import LOOKALIKES, optimise_intact
from shapeviz.settings import Settings

_FORCED = Reason("forced", "What-if: forced to the CPU.")


def predicted(workspace: Workspace, settings: Settings) -> Assignment:
    provider, level = settings.placement_provider, settings.level
    graph = provider_graph(workspace, settings)
    network = graph.network
    options = dict(settings.provider_options)
    found = survey_of(workspace, graph, provider)
    found = replace(found, prefers_cpu=not changes_layout(provider, options))
    partitioning = all_on_cpu(network) if provider == CPU else predict(found)
    doubts = caveats.doubts(graph.origins, found, options)
    if graph.ort_version:  # The file's own graph still has the functions that ORT would expand.
        doubts += caveats.lacking_cpu_kernel(graph.origins, found, partitioning)
    is_estimate = any(finding.code.endswith("_estimate") for finding in doubts)
    notes = [
        *graph.findings,
        *doubts,
        *caveats.version_mismatch(provider, graph.ort_version),
    ]
    optimiser = f"optimiser of ORT {graph.ort_version}" if graph.ort_version else "unoptimised"
    how = "Estimated" if is_estimate else "Predicted"
    basis = (
        f"{how} for {provider_title(provider)} at level {level}"
        f" (kernel table of ORT {kernels.table_version(provider)}, {optimiser})"
    )
    return Assignment(
        graph,
        partitioning,
        "predicted",
        level,
        basis,
        tuple(notes),
        None if provider == CPU else found,
        is_estimate=is_estimate,
    )


def survey_of(workspace: Workspace, graph: RuntimeGraph, provider: str) -> Survey:
    network = graph.network
    return workspace.cache.get(
        ("survey", graph, provider),
        lambda: survey(network, provider, _types(workspace, graph), network.opsets),
    )


def _types(workspace: Workspace, graph: RuntimeGraph) -> Types:
    def infer(value: str) -> ValueType | None:
        return shapes_of(workspace, graph).type(value)

    return workspace.cache.get(
        ("types", graph), lambda: types_of(graph.network, bool(graph.ort_version), infer)
    )


def provider_graph(workspace: Workspace, settings: Settings) -> RuntimeGraph:
    """The CPU's partitioned graph, but with the functions that only the device takes left whole."""
    graph, provider = workspace.partitioned(settings), settings.placement_provider
    file, nodes = graph.origins.file, graph.network.nodes
    if provider == CPU or graph.ort_version is None:
        return graph
    intact = frozenset(
        (node.op_type, node.output)
        for node, targets in zip(file.nodes, graph.origins.targets, strict=True)
        if node.op_type in LOOKALIKES and targets
        if all(nodes[target].op_type != node.op_type for target in targets)
        if _only_device_has_kernel(workspace, provider, node)
    )
    if not intact:
        return graph
    overrides = tuple(dict(settings.free_dimension_overrides).items())
    job = intact, "disabled" if settings.level == "disabled" else "basic", overrides

    def optimise() -> RuntimeGraph:
        files, folder = workspace.read()[1], workspace.source.scratch
        return workspace.from_ort(*optimise_intact(file.proto, files, folder, *job))

    try:
        return workspace.cache.get(("intact", job), optimise)
    except OrtError:
        return graph  # The result says that it is an estimate.


def _only_device_has_kernel(workspace: Workspace, provider: str, node: Node) -> bool:
    if node.domain:
        return False
    arguments = node, workspace.network, shapes_of(workspace).type
    return bool(kernels.find_kernel(provider, *arguments)) and not kernels.find_kernel(
        CPU, *arguments
    )


def what_if(workspace: Workspace, base: Assignment, settings: Settings) -> Assignment:
    if base.survey is None:
        raise SettingsError(
            f"A what-if needs the rules of CUDA or WebGPU, and this is {base.provider}. "
            "Choose one of those providers."
        )
    graph, limit = base.graph, settings.backward_limit

    def is_large(value: str) -> bool:
        """Like ORT's partitioner, this knows no sizes: a tensor with a free dim may be large."""
        shape = shapes_of(workspace, graph).shape(value)
        sizes = [dim for dim in shape or () if isinstance(dim, int)]
        return shape is None or len(sizes) < len(shape) or math.prod(sizes) > limit

    def rule(found: Survey) -> Partitioning:
        if not settings.backward_fallback:
            return predict(found)
        return with_backward_fallback(found, predict(found), is_large if limit else lambda _: False)

    forced = dict.fromkeys(_named_nodes(graph, tuple(settings.force_cpu)), _FORCED)
    found = replace(base.survey, declined={**forced, **base.survey.declined})
    changes = [f"{', '.join(settings.force_cpu)} forced to the CPU"] if forced else []
    if settings.backward_fallback:
        stop = f"up to tensors of {limit:,} elements" if limit else "with no limit on size"
        changes.append(f"the backward fallback that no release of ORT has, {stop}")
    return Assignment(
        graph,
        rule(found),
        "what-if",
        base.level,
        f"What-if: {' and '.join(changes)}. Beside: {base.basis}",
        base.findings,
        found,
        rule,
        base.is_estimate,
        real=predict(base.survey),
    )


def _named_nodes(graph: RuntimeGraph, names: tuple[str, ...]) -> list[int]:
    """Each name is an op type, a node's name or its first output, in either graph."""
    origins, wanted = graph.origins, set(names)
    unmatched = set(names)
    found: list[int] = []
    for network in (origins.derived, origins.file):
        for node in network.nodes:
            if matched := wanted.intersection((node.op_type, node.name, node.output)):
                unmatched -= matched
                found += [node.id] if network is origins.derived else origins.targets[node.id]
    if unmatched:
        raise SettingsError(
            f"Cannot force {min(unmatched)!r} to the CPU: no node has that op type, name or output."
        )
    return found
