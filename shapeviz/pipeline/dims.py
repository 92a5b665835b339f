"""Symbolic shapes, their classes, and their sizes."""

from __future__ import annotations

from shapeviz.analysis.dims.choice import Choice
from shapeviz.analysis.dims.classes import Classes
from shapeviz.analysis.dims.model_findings import Diagnosis
from shapeviz.analysis.dims.request import Request
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.sizes import Sizes
from shapeviz.pipeline.workspace import RuntimeGraph, Workspace
from shapeviz.reading.sizes import read_sizes
from shapeviz.results.dims import DimsResult
from shapeviz.settings import Settings


def shapes_of(workspace: Workspace, graph: RuntimeGraph | None = None) -> Shapes:
    """The shapes of a graph that ORT made, or of the file's."""
    file = workspace.cache.get("shapes", lambda: Shapes(workspace.network))
    if graph is None or graph.network is file.network:
        return file
    return workspace.cache.get(
        ("shapes", graph.origins), lambda: Shapes(graph.network, file, graph.origins)
    )


def sizes_of(workspace: Workspace, settings: Settings, graph: RuntimeGraph | None = None) -> Sizes:
    file, shapes = shapes_of(workspace), shapes_of(workspace, graph)
    asked = read_sizes(settings.size_items, file.network.inputs)
    overrides = dict(settings.free_dimension_overrides)
    key = asked, tuple(overrides.items())
    choice = workspace.recent.get(
        ("choice", key), lambda: Choice(file, Request(file, asked, overrides))
    )
    return workspace.recent.get(("sizes", key, shapes), lambda: Sizes(shapes, choice))


def classes_of(workspace: Workspace) -> Classes:
    return workspace.cache.get("classes", lambda: Classes(shapes_of(workspace)))


def dims_of(workspace: Workspace, settings: Settings) -> DimsResult:
    sizes, classes = sizes_of(workspace, settings), classes_of(workspace)
    diagnosis = workspace.cache.get("dim_diagnosis", lambda: Diagnosis(classes))
    return DimsResult(workspace.source.name, sizes.shapes, sizes, classes, diagnosis)
