"""A memory plan as a report and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any, get_args

from shapeviz.analysis.memory.explain import short_name
from shapeviz.analysis.memory.planner import RULES_VERSION, Decision
from shapeviz.analysis.memory.timeline import Timeline
from shapeviz.analysis.placement.records import provider_title
from shapeviz.results.report import Report, Table
from shapeviz.words import counted, size_text

if TYPE_CHECKING:
    from shapeviz.results.memory import MemoryResult

_OUTSIDE = "Not counted: inputs, kernels' scratch space, and the arena's rounding and growth."


def memory_report(result: MemoryResult) -> Report:
    settings, version = result.settings, result.graph.ort_version
    basis = [
        "Estimated" if result.estimate else "Predicted",
        f"for {provider_title(result.timeline.device)}",
        f"at level {settings.level}" if version else "on the unoptimised graph",
        f"(planner of ORT {RULES_VERSION}{f', graph of ORT {version}' if version else ''})",
        *(
            f"with enable_mem_{name}=False"
            for name in ("reuse", "pattern")
            if not getattr(settings, name)
        ),
    ]
    lines = [result.verdict, *_plan_lines(result), *_measured_lines(result), _OUTSIDE]
    return Report(
        f"Memory plan of {result.model_name}",
        " ".join(basis),
        lines,
        list(_tables(result)),
        result.findings,
    )


def _plan_lines(result: MemoryResult) -> Iterator[str]:
    timeline, upper, tight = result.timeline, result.upper, result.tight
    if (at := timeline.peak_step) is not None:
        step = result.steps[at]
        node = step.operation.node
        what = f"{node.op_type} → {short_name(node.output)}" if node else "a copy"
        peak = "The known part peaks" if timeline.unknown else "The peak is"
        yield f"{peak} at step {at + 1:,} of {len(result.steps):,}: {what}."
    decisions = [tensor.decision for tensor in result.schedule.tensors.values()]
    counts = ", ".join(f"{decisions.count(kind):,} {kind}" for kind in get_args(Decision))
    yield f"Decisions on {counted(len(decisions), 'tensor')}: {counts.replace('_', ' ')}."
    if result.pattern_bytes:
        later = size_text(timeline.later_peak_bytes)
        yield f"Later runs take a pattern of {size_text(result.pattern_bytes)} and peak at {later}."
    if upper is not timeline:
        yield f"At the top of the ranges, the peak is {size_text(upper.peak_bytes)}."
    if tight.size_bytes and tight.lower_bound_bytes:
        bound = tight.lower_bound_bytes
        line = f"A tight plan {'' if upper is timeline else 'for all those sizes '}"
        line += f"needs {size_text(tight.size_bytes)}"
        line += (
            ", the least possible"
            if tight.size_bytes == bound
            else f", {_over(tight.size_bytes, bound)} above the lower bound"
        )
        if upper.pattern and (pattern := upper.pattern.size_bytes):
            line += f"; ORT's pattern is {_over(pattern, tight.size_bytes)} larger"
        yield f"{line}."


def _over(size: int, base: int) -> str:
    return f"{size / base - 1:.1%}"


def _measured_lines(result: MemoryResult) -> Iterator[str]:
    if (measured := result.measured) and not measured.error:
        if result.timeline.bytes_of != result.sizes.bytes:
            yield "Sizes that depend on data are those of the run."
        pairs = zip(measured.live_bytes, result.timeline.live_bytes, strict=True)
        equal = sum(seen == planned for seen, planned in pairs)
        yield (
            f"Observed in ORT {measured.ort_version}: a peak of {size_text(measured.peak_bytes)} "
            f"and a pattern of {size_text(measured.pattern_bytes)}. The live bytes equal the "
            f"plan's at {equal:,} of {counted(len(result.steps), 'step')}."
        )


def _tables(result: MemoryResult) -> Iterator[Table]:
    if len(result.timelines) > 1:
        rows = [
            (provider_title(t.device), t.peak_bytes, t.later_peak_bytes, t.weight_bytes)
            for t in result.timelines
        ]
        yield Table("Devices", ("device", "peak bytes", "later runs' bytes", "weight bytes"), rows)
    parts = result.breakdown()
    values = result.graph.network.values
    holdings = [
        (
            values[item.tensor].name if item.tensor in values else item.tensor,
            item.size_bytes,
            "waiting" if item.is_waiting else "in use",
        )
        for item in parts.by_tensor
    ]
    yield Table("The peak, by tensor", ("tensor", "bytes", "state"), holdings, shown=6)
    for column, shares in (("module", parts.by_module), ("dims", parts.by_dims)):
        if len(shares) > 1:
            cells = [(share.name, share.size_bytes, len(share.tensors)) for share in shares]
            yield Table(f"The peak, by {column}", (column, "bytes", "buffers"), cells, shown=4)
    if result.upper.peak_bytes:
        options = [
            (str(o.reuse), str(o.pattern), o.first_run_bytes, o.later_run_bytes)
            for o in result.session_options
        ]
        columns = (
            "enable_mem_reuse",
            "enable_mem_pattern",
            "first run's bytes",
            "later runs' bytes",
        )
        yield Table("Session options, the closest to the tight plan first", columns, options)


def memory_json(result: MemoryResult) -> dict[str, Any]:
    """Steps are numbered as in `order`, which lists a loop's body once."""
    listed = [step.kind != "repeat" for step in result.steps]
    timeline, number = result.timeline, _step_numbers(result.timeline)
    measured, nodes = result.measured, result.graph.network.nodes
    timelines = {item.device: item for item in result.timelines}

    def device_fields(device: Timeline) -> dict[str, Any]:
        totals = zip(device.live_bytes, device.unknown_counts, listed, strict=True)
        return {
            "peak_bytes": device.peak_bytes,
            "known_peak_bytes": device.known_peak_bytes,
            "peak_step": None if device.peak_step is None else number[device.peak_step],
            "unknown_tensors": len(device.unknown),
            "pattern_bytes": device.pattern.size_bytes if device.pattern else 0,
            "later_peak_bytes": device.later_peak_bytes,
            "weight_bytes": device.weight_bytes,
            "live_bytes": [None if unknown else size for size, unknown, kept in totals if kept],
        }

    def offset(device: Timeline, owner: str) -> int | None:
        pattern = device.pattern
        return pattern.offsets.get(owner) if pattern and pattern.is_complete else None

    return {
        "source": "estimated" if result.estimate else "predicted",
        "provider": timeline.device,
        "level": result.settings.level,
        "ort_version": result.graph.ort_version,
        "sizes": result.sizes.text,
        "sizes_assumed": result.sizes.assumed,
        "missing_dims": list(result.missing_dims),
        "assumed_branches": {nodes[n].output: body for n, body in result.assumed_branches.items()},
        "order": [
            step.outputs[0] if step.node is None else nodes[step.node].output
            for step in result.steps
            if step.kind != "repeat"
        ],
        **device_fields(timeline),
        "other_devices": {item.device: device_fields(item) for item in result.timelines[1:]},
        "upper_peak_bytes": result.upper.peak_bytes,
        "tensors": {
            tensor.id: {
                "bytes": timeline.bytes_of(tensor.value),
                "owner": tensor.owner,
                "decision": tensor.decision,
                "first_step": number[tensor.first_step],
                "last_step": number[tensor.last_step],
                "device": tensor.device,
                "offset": offset(timelines[tensor.device], tensor.owner),
            }
            for tensor in result.schedule.tensors.values()
        },
        "tight": _tight_json(result.upper),
        "bad_reuses": [reuse.to_dict() for reuse in result.bad_reuses],
        "measured": measured
        and {
            "ort_version": measured.ort_version,
            "peak_bytes": measured.peak_bytes,
            "pattern_bytes": measured.pattern_bytes,
            "live_bytes": [
                size for size, kept in zip(measured.live_bytes, listed, strict=True) if kept
            ],
            "error": measured.error,
        },
    }


def _step_numbers(timeline: Timeline) -> list[int]:
    return [count - 1 for count in accumulate(step.kind != "repeat" for step in timeline.steps)]


def _tight_json(timeline: Timeline) -> dict[str, Any]:
    tight, number = timeline.tight, _step_numbers(timeline)
    main = (buffer for buffer in timeline.buffers if tight.is_complete and not buffer.graph)
    return {
        "bytes": tight.size_bytes,
        "lower_bound_bytes": tight.lower_bound_bytes,
        "buffers": {
            tensor: {
                "offset": tight.offsets[tensor],
                "bytes": tight.sizes[tensor],
                "first_step": number[first_step],
                "last_step": number[last_step],
            }
            for buffer in main
            for tensor, first_step, last_step in buffer.stays
            if tensor in tight.offsets
        },
    }
