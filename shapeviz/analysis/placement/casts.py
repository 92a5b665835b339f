"""ORT's InsertCastTransformer, which runs between partitioning and the insertion of copies.

It wraps CPU nodes that lack a float16 kernel in Casts, and then merges Casts that follow one
another. Both change which tensors cross between host and device.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shapeviz.analysis.kernels import match_kernel
from shapeviz.analysis.placement.records import CPU
from shapeviz.analysis.placement.survey import Survey
from shapeviz.graph import Node

WIDE = "\0float"
"""Ends the id of the float twin of a float16 value."""

_HALF, _FLOAT = "tensor(float16)", "tensor(float)"


@dataclass(slots=True, eq=False)
class Step:
    """A node as the pass leaves it, or a Cast that it put beside `node`."""

    node: Node
    on_host: bool
    inputs: Sequence[str]
    outputs: Sequence[str]
    is_inserted: bool = False


def steps_after_casts(survey: Survey, providers: Sequence[str]) -> list[Step]:
    steps: list[Step] = []
    inserted: list[Step] = []
    twins: set[str] = set()
    for node, provider in zip(survey.network.nodes, providers, strict=True):
        if survey.known and survey.known.issuperset(node.outputs):
            continue
        steps.append(step := Step(node, provider == CPU, node.inputs, node.outputs))
        if step.on_host and _needs_float(survey, node):
            inserted += _wrap(survey, step, twins)
    steps += inserted
    casts = [step for step in steps if step.is_inserted or step.node.op_type == "Cast"]
    casts = [step for step in casts if len(step.inputs) == len(step.outputs) == 1]
    if {step.outputs[0] for step in casts}.isdisjoint(step.inputs[0] for step in casts):
        return steps
    removed = _Merger(survey, steps, casts).merge()
    return [step for step in steps if step not in removed]


def _needs_float(survey: Survey, node: Node) -> bool:
    inputs = tuple(map(survey.types.__getitem__, node.inputs))
    if _HALF not in inputs or node.subgraphs:
        return False
    outputs = tuple(map(survey.types.__getitem__, node.outputs))
    opset = survey.network.opsets.get(node.domain, 1)
    return not match_kernel(CPU, node.domain, node.op_type, opset, inputs, outputs)


def _wrap(survey: Survey, step: Step, twins: set[str]) -> list[Step]:
    """Make a step compute in float. Returns the Casts around it."""
    casts, node = [], step.node
    inputs, outputs = list(node.inputs), list(node.outputs)
    for slot, name in enumerate(node.inputs):
        if survey.types[name] == _HALF:
            inputs[slot] = f"{name}\0{node.graph}{WIDE}"
            if inputs[slot] not in twins:
                twins.add(inputs[slot])
                casts.append(Step(node, True, [name], [inputs[slot]], is_inserted=True))
    for slot, name in enumerate(node.outputs):
        if survey.types[name] == _HALF:
            outputs[slot] = name + WIDE
            casts.append(Step(node, True, [outputs[slot]], [name], is_inserted=True))
    step.inputs, step.outputs = inputs, outputs
    return casts


class _Merger:
    def __init__(self, survey: Survey, steps: list[Step], casts: list[Step]) -> None:
        self.types, self.casts, self.is_cast = survey.types, casts, set(casts)
        graphs = survey.network.graphs.values()
        self.graph_outputs = {name for graph in graphs for name in graph.outputs}
        self.readers: dict[str, list[Step]] = defaultdict(list)
        for step in steps:
            for name in dict.fromkeys((*step.inputs, *step.node.implicit_inputs)):
                self.readers[name].append(step)

    def merge(self) -> set[Step]:
        """Rewire the steps, and return those that go."""
        removed: set[Step] = set()
        for first in self.casts:
            if first not in removed:
                removed.update(self._merge_into_readers(first, removed))
        return removed

    def _merge_into_readers(self, first: Step, removed: set[Step]) -> list[Step]:
        source, middle = first.inputs[0], first.outputs[0]
        readers = [
            step
            for step in self.readers[middle]
            if step not in removed and step.node.graph == first.node.graph
        ]
        seconds = [step for step in readers if step in self.is_cast]
        is_lossy = self._loses(source, middle, first)
        if not seconds or (
            is_lossy and any(self._loses(step.outputs[0], middle, step) for step in seconds)
        ):
            return []
        undoing = [
            step
            for step in seconds
            if self._type(step.outputs[0]) == self._type(source)
            and step.outputs[0] not in self.graph_outputs
        ]
        for step in undoing:
            self._rename(step.outputs[0], source)
        kept = [step for step in seconds if step not in undoing]
        if (
            len(seconds) < len(readers)
            or middle in self.graph_outputs
            or any(step.on_host != first.on_host for step in kept)
            or (is_lossy and any(self._type(step.outputs[0]) == "tensor(bool)" for step in kept))
        ):
            return undoing
        self._rename(middle, source)
        return [*undoing, first]

    def _rename(self, old: str, new: str) -> None:
        for step in self.readers.pop(old, ()):
            step.inputs = [new if name == old else name for name in step.inputs]
            self.readers[new].append(step)

    def _type(self, name: str) -> str | None:
        return _FLOAT if name.endswith(WIDE) else self.types[name]

    def _loses(self, source: str, target: str, cast: Step) -> bool:
        return _is_unsafe(self._type(source), self._type(target), cast.is_inserted)


_NUMBER = re.compile(r"tensor\((bool|int|uint|float|bfloat|double)(8|16|32|64|)\)")


def _is_unsafe(source: str | None, target: str | None, is_inserted: bool) -> bool:
    """ORT's UnsafeCast: whether a Cast may change a value."""
    if not ((old := _family(source)) and (new := _family(target))):
        return True
    (old_kind, old_bits), (new_kind, new_bits) = old, new
    if new_kind == "uint" and old_kind not in ("bool", "uint"):
        return True
    if old_kind == "float" and new_kind != "float":
        return True
    if old_kind != new_kind and old_kind != "bool" and new_kind != "bool":
        return new_bits <= old_bits
    if {source, target} == {_HALF, "tensor(bfloat16)"}:
        return True
    return old_bits > new_bits and not is_inserted


def _family(text: str | None) -> tuple[str, int] | None:
    if not (match := _NUMBER.fullmatch(text or "")):
        return None
    name, bits = match.groups()
    kind = "float" if name in ("bfloat", "double") else name
    return kind, int(bits or {"bool": 1, "float": 32, "double": 64}[name])
