"""The constants of one model, compared once and grouped for each level."""

from __future__ import annotations

from shapeviz.analysis.constants import group_constants
from shapeviz.analysis.kernels import PROVIDERS
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.comparing import compare_constants
from shapeviz.results.constants import ConstantsResult
from shapeviz.settings import Settings


def constants_of(workspace: Workspace, settings: Settings) -> ConstantsResult:
    """ORT merges before it partitions, so neither the provider nor the sizes matter."""
    _check_names(workspace, settings)
    graph = workspace.partitioned(settings)

    def compute() -> ConstantsResult:
        found = workspace.cache.get("equalities", lambda: compare_constants(workspace.network))
        return ConstantsResult(
            model_name=workspace.source.name,
            level=settings.level,
            ort_version=graph.ort_version,
            groups=tuple(group_constants(graph.origins, found, settings.level)),
            network=workspace.network,
            graph_findings=graph.findings,
        )

    return workspace.cache.get(("constants", graph, settings.level), compute)


def _check_names(workspace: Workspace, settings: Settings) -> None:
    """Refuse the providers and sizes that other analyses would. Those are slow to import."""
    if not set(settings.providers) <= set(PROVIDERS):
        from shapeviz.pipeline.placement import assignment_of

        assignment_of(workspace, settings)
    if settings.size_items:
        from shapeviz.pipeline.dims import sizes_of

        sizes_of(workspace, settings)
