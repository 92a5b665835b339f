"""The memory plan's findings. docs/memory.md lists their codes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from shapeviz.analysis.memory.bad_reuse import ORT_MESSAGE, BadReuse
from shapeviz.analysis.memory.measured import Measured
from shapeviz.analysis.memory.schedule import Schedule
from shapeviz.analysis.memory.timeline import Timeline
from shapeviz.analysis.origins import Origins
from shapeviz.findings import Finding, Severity
from shapeviz.words import counted, listed, size_text

_MOST_PLACES = 20


def bad_reuses(reuses: Sequence[BadReuse], origins: Origins) -> Iterator[Finding]:
    """One finding for each misused name and outcome."""
    groups: dict[tuple[object, ...], list[BadReuse]] = {}
    for reuse in reuses:
        groups.setdefault((reuse.outcome, reuse.dim_name, reuse.can_fail), []).append(reuse)
    for first, *others in groups.values():
        is_risk = first.outcome == "risk"
        severity: Severity = "error" if first.outcome == "error" else "warning"
        more = f" The same holds for {counted(len(others), 'more reuse')}." if others else ""
        values = (origins.source_value.get(name) for name in (first.tenant, first.owner))
        yield Finding(
            "reuse_shape_risk" if is_risk else "reuse_shape_mismatch",
            severity,
            first.text + more,
            first.remedy,
            _file_nodes([first.node], origins),
            tuple(filter(None, values)),
            "shapes" if first.dim_name is None else "names",
        )


def unknown_sizes(
    timelines: Sequence[Timeline], missing_dims: Sequence[str], origins: Origins
) -> Iterator[Finding]:
    unknown = [(timeline, buffer) for timeline in timelines for buffer in timeline.unknown]
    if not unknown:
        return
    timeline, first = min(unknown, key=lambda pair: pair[1].first_step)
    step = timeline.steps[first.first_step]
    text = (
        f"The peak is not known: {counted(len(unknown), 'buffer')} of unknown size "
        f"{'is' if len(unknown) == 1 else 'are'} left out, starting with {first.owner}."
    )
    remedy = "Measure it in a real run, with --verify."
    if missing_dims:
        example = f"--shape {missing_dims[0]}=100"
        remedy = f"Give {listed(missing_dims)}, as in {example}, or measure with --verify."
    yield Finding("memory_unknown_sizes", "info", text, remedy, _file_nodes([step.node], origins))


def assumed_branches(branches: Mapping[int, str], origins: Origins) -> Iterator[Finding]:
    if branches:
        nodes = origins.derived.nodes
        taken = listed([f"the {body} of {nodes[node].label}" for node, body in branches.items()], 2)
        yield Finding(
            "memory_branch_assumed",
            "info",
            f"The sizes do not decide {counted(len(branches), 'If')}, so the plan follows the "
            f"branch with the higher peak: {taken}.",
            "If an integer input decides the condition, give its value: --shape NAME=VALUE.",
            _file_nodes(branches, origins),
        )


def unmodelled_bodies(schedule: Schedule, origins: Origins) -> Iterator[Finding]:
    nodes = (origins.derived.nodes[node] for node in schedule.route)
    if others := [node for node in nodes if node.op_type not in ("If", "Loop")]:
        kinds = listed(sorted({node.op_type for node in others}))
        yield Finding(
            "memory_body_estimated",
            "info",
            f"The bytes inside {kinds} are an estimate: that kernel keeps state of its own "
            "between iterations, which the plan does not show.",
            "Measure them with --verify.",
            _file_nodes((node.id for node in others), origins),
        )


def unordered_frees(schedule: Schedule, origins: Origins) -> Iterator[Finding]:
    """ORT keeps what a subgraph reads in a hash set, so no rule says which it frees first."""
    plan, nodes = schedule.plan, []
    reused = {plan.choices[t.id].owner for t in schedule.tensors.values() if t.decision == "reuse"}
    for step in schedule.steps:
        if step.kind == "node" and step.node in schedule.route:
            owners = plan.freed.get(step.operation, ())
            forms = [plan.form(owner, plan.choices[owner].device) for owner in owners]
            if any(o in reused and forms.count(f) > 1 for o, f in zip(owners, forms, strict=True)):
                nodes.append(step.node)
    if nodes:
        yield Finding(
            "memory_free_order_assumed",
            "info",
            f"At {counted(len(nodes), 'node')} with subgraphs, buffers of one shape are freed "
            "together, in an order that depends on ORT's build. A later tensor may reuse another.",
            "Measure the live bytes with --verify.",
            _file_nodes(nodes, origins),
        )


def verification(
    timeline: Timeline, pattern_bytes: int | None, measured: Measured | None
) -> Iterator[Finding]:
    if measured is None:
        return
    if measured.error:
        gist = ORT_MESSAGE.search(measured.error)
        text = f"Observed: the run failed in ORT {measured.ort_version}. {gist[0] if gist else ''}"
        yield Finding("memory_run_failed", "error", text)
    elif (measured.peak_bytes, measured.pattern_bytes) != (timeline.peak_bytes, pattern_bytes):
        if timeline.unknown:
            return
        why = "" if measured.same_order else " The run took other steps, or another order."
        yield Finding(
            "memory_differs",
            "warning",
            f"Observed: a peak of {_exactly(measured.peak_bytes)} and a pattern of "
            f"{_exactly(measured.pattern_bytes)}, where the plan has "
            f"{_exactly(timeline.peak_bytes)} and {_exactly(pattern_bytes)}.{why}",
            "Check that the sizes given for data-dependent dims and branches are this run's.",
        )


def _exactly(size: int | None) -> str:
    return size_text(size) if size is None else f"{size:,} bytes"


def _file_nodes(nodes: Iterable[int | None], origins: Origins) -> tuple[int, ...]:
    sources = (source for node in nodes if node is not None for source in origins.sources[node])
    return tuple(dict.fromkeys(sources))[:_MOST_PLACES]
