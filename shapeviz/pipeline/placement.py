"""Placement: predicted, observed, imported or a what-if, as the settings ask."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from shapeviz.analysis.kernels import PROVIDERS
from shapeviz.analysis.overrides import unused_overrides
from shapeviz.analysis.placement.causes import Group
from shapeviz.analysis.placement.explain import BytesOf, Explanation, compare
from shapeviz.analysis.placement.remedies import Remedies, Remedy, unpredicted_remedy
from shapeviz.pipeline.assignment import Assignment, session_of
from shapeviz.pipeline.dims import sizes_of
from shapeviz.pipeline.prediction import predicted, what_if
from shapeviz.pipeline.workspace import Workspace
from shapeviz.results.placement import PlacementResult
from shapeviz.settings import Settings

_PREDICTABLE = {order for name in PROVIDERS for order in ((name,), (name, "cpu"))}


def assignment_of(workspace: Workspace, settings: Settings) -> Assignment:
    """Each node's provider and reason, and the copies. None of it depends on sizes."""
    is_observed = settings.observe or settings.python or settings.providers not in _PREDICTABLE
    if settings.session_file or is_observed:
        from shapeviz.pipeline.sightings import seen

        base = seen(workspace, settings)
    else:
        session = session_of(settings).replace(provider=settings.placement_provider)
        base = workspace.cache.get(("predicted", session), lambda: predicted(workspace, session))
    if not (settings.backward_fallback or settings.force_cpu):
        return base
    changes = settings.backward_fallback, settings.backward_limit, tuple(settings.force_cpu)
    return workspace.cache.get(
        ("what-if", base, changes), lambda: what_if(workspace, base, settings)
    )


def placement_of(workspace: Workspace, settings: Settings) -> PlacementResult:
    assignment = assignment_of(workspace, settings)
    explanation = workspace.cache.get(
        ("explanation", assignment), lambda: _explain(workspace, assignment)
    )
    bytes_of: BytesOf = _no_size
    overridden = dict(settings.free_dimension_overrides)
    sizes_text, notes = "", (*assignment.findings, *unused_overrides(workspace.network, overridden))
    # Inference is the slowest stage, and a placement with no copies can do without it.
    if explanation.needs_sizes or assignment.real or settings.size_items:
        sizes = sizes_of(workspace, settings, assignment.graph)
        bytes_of, sizes_text = sizes.bytes, sizes.text
        notes += tuple(finding for finding in sizes.findings if finding.severity == "error")
    return PlacementResult(
        workspace.source.name,
        assignment.source,
        assignment.provider,
        assignment.level,
        assignment.basis,
        assignment.is_estimate,
        sizes_text,
        assignment.graph,
        explanation.causes(bytes_of),
        assignment.inferred,
        assignment.times,
        compare(explanation, assignment.real, bytes_of) if assignment.real else None,
        _explanation=explanation,
        _notes=notes,
    )


def _no_size(value: str) -> None:
    return None


def _explain(workspace: Workspace, assignment: Assignment) -> Explanation:
    graph, found = assignment.graph, assignment.survey
    is_ruled = found is not None and found.provider == assignment.provider

    @cache
    def pinnable() -> tuple[Callable[[str], bool], Iterable[str]]:
        sizes = sizes_of(workspace, Settings(), graph)
        scalars = [dim.name for dim in sizes.free if dim.kind == "scalar"]
        return (
            lambda value: (shape := sizes.shape(value)) is not None and None not in shape
        ), scalars

    remedy_for: Callable[[Group], Remedy | None]
    if found and is_ruled:
        is_seen = assignment.source in ("observed", "imported")
        baseline = assignment.rule(found) if is_seen else assignment.partitioning
        remedy_for = Remedies(found, assignment.rule, baseline, pinnable).of
    else:
        nodes = graph.network.nodes
        remedy_for = partial(unpredicted_remedy, nodes=nodes, provider=assignment.provider)
    return Explanation(graph.origins, assignment.partitioning, remedy_for, is_ruled)
