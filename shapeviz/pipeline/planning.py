"""The part of the memory plan that no size changes: the order, and every tensor's owner."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Mapping
from typing import NamedTuple

import onnx

from shapeviz.analysis.memory.planner import Plan, make_plan
from shapeviz.analysis.memory.program import build_program, on_host
from shapeviz.analysis.placement.records import Partitioning
from shapeviz.errors import OrtError
from shapeviz.graph import GraphPath, Network, ValueType
from shapeviz.pipeline.workspace import NO_FILES, RuntimeGraph, Workspace
from shapeviz.reading.build import build_network
from shapeviz.reading.functions import all_nodes
from shapeviz.runtime.inferred import inferred_types, untouched_graphs


class PlannerView(NamedTuple):
    """A graph as ORT's planner sees it."""

    types: Mapping[str, ValueType | None]
    unsorted: Container[GraphPath]
    is_from_ort: bool
    """False if the types come from onnx's own inference."""


def plan_of(
    workspace: Workspace, graph: RuntimeGraph, placed: Partitioning | None, reuse: bool
) -> Plan:
    """With no `placed`, every node is on the CPU."""
    view, network = planner_view(workspace, graph), graph.network
    program = workspace.cache.get(
        ("program", graph, placed),
        lambda: build_program(network, view.unsorted, view.types.get, placed or on_host(network)),
    )
    return workspace.cache.get(
        ("plan", program, reuse), lambda: make_plan(program, view.types.get, reuse)
    )


def planner_view(workspace: Workspace, graph: RuntimeGraph) -> PlannerView:
    def compute() -> PlannerView:
        network = graph.network
        unsorted = untouched_graphs(network) if graph.ort_version else frozenset(network.graphs)
        if graph.ort_version:
            with contextlib.suppress(OrtError):
                found = inferred_types(network, unsorted, workspace.source.scratch)
                return PlannerView(_stated_types(network) | found, unsorted, True)
        return PlannerView(_types_by_onnx(network), unsorted, False)

    return workspace.cache.get(("planner view", graph), compute)


def _stated_types(network: Network) -> dict[str, ValueType | None]:
    return {
        value.id: ValueType.tensor(value.constant.elem_type, value.constant.shape)
        if value.constant and not (value.is_input and value.declared)
        else value.declared
        for value in network.values.values()
    }


def _types_by_onnx(network: Network) -> dict[str, ValueType | None]:
    """ORT uses onnx's inference too, but makes up no names for the dims that it cannot tell."""
    model, names = onnx.ModelProto(), set()
    model.CopyFrom(network.proto)
    bodies = [
        a.g for node in all_nodes(model.graph.node) for a in node.attribute if a.HasField("g")
    ]
    for graph in (model.graph, *bodies):
        for info in (*graph.input, *graph.value_info, *graph.output):
            for dim in info.type.tensor_type.shape.dim:
                names.add(dim.dim_param)
                if dim.dim_value < 0:
                    dim.Clear()
    refusals = onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError
    with contextlib.suppress(*refusals):
        model = onnx.shape_inference.infer_shapes(model)
    types = _stated_types(build_network(model, NO_FILES))
    for name, found in types.items():
        if found and found.kind == "tensor" and found.shape:
            shape = tuple(d if isinstance(d, int) or d in names else None for d in found.shape)
            types[name] = ValueType.tensor(found.elem_type, shape)
    return types
