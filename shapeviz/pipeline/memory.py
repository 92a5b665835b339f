"""The memory plan at given sizes, and its check against a real run."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from shapeviz.analysis import kernels
from shapeviz.analysis.dims.polynomial import symbols_of
from shapeviz.analysis.dims.request import is_ranged
from shapeviz.analysis.memory.bad_reuse import ORT_MESSAGE, BadReuse
from shapeviz.analysis.memory.handovers import find_handovers
from shapeviz.analysis.memory.measured import Measured, Profile, measure
from shapeviz.analysis.memory.mismatch import find_bad_reuses
from shapeviz.analysis.memory.planner import RULES_VERSION, Plan
from shapeviz.analysis.memory.schedule import Route, Schedule, make_schedule
from shapeviz.analysis.memory.timeline import Lookup, Timeline, choose_route
from shapeviz.analysis.overrides import unused_overrides
from shapeviz.analysis.placement.records import CPU, Partitioning, provider_title
from shapeviz.analysis.scopes import derived_scopes, name_scopes
from shapeviz.errors import OrtError, SettingsError
from shapeviz.findings import Finding
from shapeviz.graph import GraphPath, byte_size
from shapeviz.pipeline.dims import shapes_of, sizes_of
from shapeviz.pipeline.planning import plan_of, planner_view
from shapeviz.pipeline.workspace import RuntimeGraph, Workspace
from shapeviz.results.memory import MemoryResult
from shapeviz.runtime.feeds import GivenInputs, complete_feeds, read_feeds, sizes_in
from shapeviz.runtime.profiling import profile_run
from shapeviz.settings import Settings

if TYPE_CHECKING:
    from shapeviz.pipeline.assignment import Assignment


def memory_of(
    workspace: Workspace,
    settings: Settings,
    graph: RuntimeGraph | None = None,
    profile: Profile | None = None,
) -> MemoryResult:
    """`graph` is one that a CPU session saved, to plan in place of the one for `settings`."""
    assignment = None if graph else _assignment_to_plan(workspace, settings)
    chosen = assignment.graph if assignment else graph or workspace.executed(settings)
    placed = assignment.partitioning if assignment else None
    if assignment:  # A recording or a log has a level of its own.
        settings = settings.replace(level=assignment.level)
    plan = plan_of(workspace, chosen, placed, settings.reuse)
    shapes, sizes = shapes_of(workspace, chosen), sizes_of(workspace, settings, chosen)

    def timelines(bytes_of: Lookup, scalar_of: Lookup) -> tuple[Timeline, ...]:
        schedule = _schedule(workspace, plan, bytes_of, scalar_of)
        devices = plan.program.devices
        return tuple(Timeline(schedule, name, bytes_of, settings.pattern) for name in devices)

    found = timelines(sizes.bytes, sizes.scalar)
    measured = profile and measure(found[0].steps, profile)
    if measured and found[0].unknown:
        found = (replace(found[0], bytes_of=_or_measured(sizes.bytes, plan, measured)),)

    def upper() -> Timeline:
        ranged = {symbol for symbol, extent in sizes.choice.asked.items() if is_ranged(extent)}

        def fixed_scalar(value: str) -> int | None:
            symbols = (s for element in shapes.elements(value) or () for s in symbols_of(element))
            return sizes.scalar(value) if ranged.isdisjoint(symbols) else None

        if not ranged:
            return found[0]
        names = {symbol.name for symbol in ranged}
        assumed = {
            dim.name: dim.value for dim in sizes.free if dim.assumed and dim.name not in names
        }
        pinned = sizes_of(workspace, settings.replace(sizes=[settings.sizes, assumed]), chosen)
        return timelines(pinned.upper_bytes, fixed_scalar)[0]

    def bad_reuses() -> tuple[BadReuse, ...]:
        origins = chosen.origins
        handovers = workspace.cache.get(
            ("handovers", plan), lambda: find_handovers(plan, shapes, origins)
        )
        return find_bad_reuses(handovers, found[0].schedule, origins, sizes)

    def module_of(node: int) -> str:
        origins = chosen.origins
        scopes = workspace.cache.get(
            ("modules", chosen), lambda: derived_scopes(origins, name_scopes(origins.file))
        )
        return "/".join(scopes[node])

    estimate = _why_estimate(workspace, chosen, placed)
    notes = [*chosen.findings, *sizes.findings]
    notes += unused_overrides(workspace.network, dict(settings.free_dimension_overrides))
    notes += [f for f in assignment.findings if f.code == "other_provider"] if assignment else []
    notes += [Finding("memory_estimate", "info", f"This plan is an estimate: {estimate}")] * bool(
        estimate
    )
    return MemoryResult(
        workspace.source.name,
        settings,
        chosen,
        sizes,
        found,
        estimate,
        measured,
        _notes=tuple(notes),
        _bad_reuses=bad_reuses,
        _upper=upper,
        _module_of=module_of,
        _replan=lambda changed: memory_of(workspace, changed, graph),
    )


def memory_on_inputs(
    workspace: Workspace, settings: Settings, inputs: GivenInputs | None, verify: bool
) -> MemoryResult:
    """The plan at the sizes of `inputs`. Only `verify` runs the model."""
    given = {} if inputs is None else read_feeds(inputs, workspace.network)
    settings = settings.replace(sizes=[settings.sizes, sizes_in(given)])
    if not verify:
        return memory_of(workspace, settings)
    if settings.memory_provider != CPU:
        raise SettingsError("Only the CPU's plan can be verified. Use the provider cpu.")
    sizes, source = sizes_of(workspace, settings), workspace.source
    feeds = complete_feeds(given, workspace.network, sizes.shape, sizes.scalar)
    profile = profile_run(source.file, feeds, settings, source.scratch)
    if profile.error and not ORT_MESSAGE.search(profile.error):
        made_up = "" if len(feeds) == len(given) else " Give real inputs with --inputs FILE.npz."
        raise OrtError(
            f"The run failed: {' '.join(profile.error.split())[-500:].rstrip('.')}.{made_up}"
        )
    return memory_of(workspace, settings, profile=profile)


def _assignment_to_plan(workspace: Workspace, settings: Settings) -> Assignment | None:
    """None for a CPU session, whose own graph is planned."""
    if settings.memory_provider == CPU and not settings.session_file:
        return None
    from shapeviz.pipeline.placement import assignment_of

    return assignment_of(workspace, settings)


def _why_estimate(
    workspace: Workspace, graph: RuntimeGraph, placed: Partitioning | None
) -> str | None:
    if not planner_view(workspace, graph).is_from_ort:
        return "the shapes that it goes by are from onnx's inference, and not from ORT's."
    if placed and placed.provider not in kernels.PROVIDERS:
        return f"it is not known which kernels of {provider_title(placed.provider)} share memory."
    if placed:
        return "it is of the graph before the provider's fusions, run in one sequence."
    if not str(graph.ort_version).startswith(f"{RULES_VERSION}."):
        return (
            f"it follows the planner of ORT {RULES_VERSION}, and {graph.ort_version} is installed."
        )
    return None


def _schedule(workspace: Workspace, plan: Plan, bytes_of: Lookup, scalar_of: Lookup) -> Schedule:
    def peak_of(route: Route, branch: GraphPath) -> tuple[bool, int]:
        # A branch of unknown size may be the higher.
        timeline = Timeline(make_schedule(plan, route, branch), plan.program.devices[0], bytes_of)
        return bool(timeline.unknown), timeline.known_peak_bytes

    route = choose_route(plan, scalar_of, peak_of)
    return workspace.recent.get(
        ("schedule", plan, *route.items()), lambda: make_schedule(plan, route)
    )


def _or_measured(bytes_of: Lookup, plan: Plan, measured: Measured) -> Lookup:
    """Sizes that data decides are taken from the run."""

    def lookup(value: str) -> int | None:
        size, found = bytes_of(value), plan.type_of(value)
        if size is None and found and value in measured.shapes:
            return byte_size(found.elem_type, measured.shapes[value])
        return size

    return lookup
