"""The memory plan as the animation's data: for each device, its steps, buffers and tenants."""

from __future__ import annotations

from shapeviz.analysis.memory.explain import Explanation, short_name
from shapeviz.analysis.memory.schedule import Step
from shapeviz.analysis.memory.timeline import Layout, Timeline
from shapeviz.analysis.placement.records import provider_title
from shapeviz.graph import GraphPath
from shapeviz.results.memory import MemoryResult
from shapeviz.scene.palette import BLUE, GREEN, ORANGE, PURPLE, SLATE
from shapeviz.scene.sharing import Part, shared
from shapeviz.scene.tables import Indexed
from shapeviz.words import counted, size_text

_DECISIONS = {"new": BLUE, "reuse": ORANGE, "in_place": GREEN, "alias": PURPLE, "output": SLATE}
_DECISION_INDEX = {name: at for at, name in enumerate(_DECISIONS)}


def timeline_part(result: MemoryResult, graph: Indexed) -> Part:
    steps, explanations = result.steps, result.explanations
    return {
        "graph": graph.name,
        "decisions": [
            {"label": name.replace("_", " "), "colour": colour}
            for name, colour in _DECISIONS.items()
        ],
        "nodes": [-1 if step.node is None else step.node for step in steps],
        "labels": shared(map(_label, steps)),
        "sentences": [explanation.sentence for explanation in explanations],
        "freeLists": shared(map(_free_list, explanations)),
        "devices": [_device(result, timeline, graph) for timeline in result.timelines],
    }


def tight_part(result: MemoryResult) -> Part:
    """Apart from the timeline, since packing takes longer than a slider's move allows."""
    devices = []
    for timeline in result.timelines:
        layout = result.tight if timeline is result.timeline else timeline.tight
        graphs = {stay.tensor: buffer.graph for buffer in timeline.buffers for stay in buffer.stays}
        offsets: dict[str, int | None] = {}
        for tensor in timeline.tensors:  # A view, or work in place, stays where its source is.
            follows = tensor.decision in ("alias", "in_place") and tensor.source
            own = _drawn_offset(layout, tensor.id, graphs.get(tensor.id, ()))
            offsets[tensor.id] = offsets.get(follows) if follows else own
        is_one_block = layout.is_complete and not any(layout.blocks)
        bound = f", lower bound {size_text(layout.lower_bound_bytes)}" * is_one_block
        devices.append(
            {
                "text": f"a tight plan, {_block_text(layout)}{bound}",
                "offsets": [
                    offsets[t.id] for t in timeline.tensors if t.owner in timeline.buffer_bytes
                ],
            }
        )
    return devices


def _label(step: Step) -> str:
    return step.operation.node.op_type if step.operation.node else "Copy"


def _free_list(explanation: Explanation) -> str:
    if not explanation.free_count:
        return ""
    start = f"Free list: {counted(explanation.free_count, 'buffer')}"
    tried = (f"{short_name(owner)} ({reason})" for owner, reason in explanation.candidates)
    return " · ".join([start, *tried])


def _block_text(layout: Layout) -> str:
    if not layout.is_complete:
        return "less the unknown sizes"
    main = layout.size_bytes or 0
    top = max((_base(layout, path) + b.size_bytes for path, b in layout.blocks.items()), default=0)
    return size_text(main) + f", and {size_text(top - main)} for subgraphs" * (top > main)


def _base(layout: Layout, graph: GraphPath) -> int:
    """Each graph has a block of its own, which is drawn on top of those of the graphs around it."""
    outer = (layout.blocks.get(graph[:depth]) for depth in range(len(graph)))
    return sum(block.size_bytes for block in outer if block)


def _drawn_offset(layout: Layout | None, key: str, graph: GraphPath) -> int | None:
    if layout is None or (offset := layout.offsets.get(key)) is None:
        return None
    return offset + _base(layout, graph) if graph else offset


def _device(result: MemoryResult, timeline: Timeline, graph: Indexed) -> Part:
    pattern, sizes = timeline.pattern, timeline.buffer_bytes
    row = {buffer.owner: at for at, buffer in enumerate(timeline.buffers)}
    tenants = [tensor for tensor in timeline.tensors if tensor.owner in row]
    place = {tensor.id: at for at, tensor in enumerate(tenants)}
    peak = f"Peak {'at least ' * bool(timeline.unknown)}{size_text(timeline.known_peak_bytes)}"
    is_measured = result.measured is not None and timeline is result.timeline
    return {
        "name": provider_title(timeline.device),
        "live": timeline.live_bytes,
        "unknown": timeline.unknown_counts if timeline.unknown else None,
        "measured": result.measured.live_bytes if result.measured and is_measured else None,
        "peakStep": timeline.peak_step or 0,
        "peakText": peak + " (estimated)" * bool(result.estimate),
        "patternText": f"ORT's pattern, {_block_text(pattern)}" if pattern else "no pattern in use",
        "reuseSteps": [tensor.first_step for tensor in tenants if tensor.decision == "reuse"],
        "buffers": [
            (
                sizes[item.owner],
                item.first_step,
                item.last_step,
                _drawn_offset(pattern, item.owner, item.graph),
            )
            for item in timeline.buffers
        ],
        "tenants": [
            (
                graph.index.get(tensor.value, -1),
                row[tensor.owner],
                _DECISION_INDEX[tensor.decision],
                tensor.first_step,
                tensor.last_step,
                place.get(tensor.source or "", -1),
            )
            for tensor in tenants
        ],
        "bad": [
            place[reuse.tenant]
            for reuse in result.bad_reuses
            if reuse.outcome in ("error", "warning") and reuse.tenant in place
        ],
    }
