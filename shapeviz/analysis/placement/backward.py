"""The backward fallback of ONNX Runtime's pull request 19875, which no release has."""

from __future__ import annotations

from collections.abc import Callable

from shapeviz.analysis.kernels import match_kernel
from shapeviz.analysis.placement.records import CPU, Partitioning, Reason
from shapeviz.analysis.placement.rules import with_reasons
from shapeviz.analysis.placement.survey import Survey
from shapeviz.graph import Node

_SHAPE_LIKE_INPUTS = {
    "Range": slice(None),
    "Reshape": slice(1, 2),
    "Expand": slice(1, 2),
    "Unsqueeze": slice(1, 2),
    "ConstantOfShape": slice(0, 1),
    "Slice": slice(1, None),
}


def with_backward_fallback(
    survey: Survey, forward: Partitioning, is_large: Callable[[str], bool]
) -> Partitioning:
    """Also move what computes shape-like inputs, up to a node that touches a large tensor."""
    network, on_cpu = survey.network, dict(forward.fallen_back)
    # For each value that the walk has reached: the node that reads it, and the walk's start.
    wanted: dict[str, tuple[Node, Node]] = {}
    for node in reversed(network.nodes):
        reader, start = next((wanted[v] for v in node.outputs if v in wanted), (None, None))
        if reader and start and reader.graph == node.graph and _may_move(survey, node, is_large):
            text = (
                f"What-if: it computes a shape-like input of the {start.op_type} node "
                f"{start.name or start.output}."
            )
            reason = Reason("backward_fallback", text, previous=reader.id, source=start.id)
            on_cpu.setdefault(node.id, reason)
            wanted.update((name, (node, start)) for name in node.reads)
        if not node.domain and (slots := _SHAPE_LIKE_INPUTS.get(node.op_type)):
            wanted.update((name, (node, node)) for name in node.inputs[slots] if name)
    return with_reasons(survey, on_cpu)


def _may_move(survey: Survey, node: Node, is_large: Callable[[str], bool]) -> bool:
    if node.op_type in ("Shape", "Size"):
        return False
    values = survey.network.values
    if any(is_large(v) for v in (*node.reads, *node.outputs) if v and not values[v].constant):
        return False
    # Whatever the types: ORT casts around a CPU kernel that lacks float16.
    opset = survey.network.opsets.get(node.domain, 1)
    return match_kernel(CPU, node.domain, node.op_type, opset, (), ()) is not None
