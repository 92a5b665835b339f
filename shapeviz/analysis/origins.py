"""Join the file's graph to one that ORT made of it, many nodes to many.

ORT records no provenance. Values that keep their name, or that a node's name or inputs give away,
are landmarks; a new node stands for the file's nodes between its landmarks.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from shapeviz.analysis.landmarks import MOST_STEPS, Landmarks, constant_values, is_reorder
from shapeviz.graph import Network, Node

Fate = Literal["kept", "fused", "folded", "removed"]

# What a node may take in from before it, and still keep its type.
_ABSORBS = {
    "AveragePool": ("Pad",),
    "Clip": ("Relu",),
    "Conv": ("Pad",),
    "Gemm": ("Transpose",),
    "MaxPool": ("Pad",),
    "QuantizeLinear": ("Clip", "Relu"),
    "Where": ("Not",),
}
_NO_WORK = ("Identity", "Dropout")


@dataclass(frozen=True, eq=False)
class Origins:
    """Ids on the left of each mapping are of ORT's graph, and those on the right of the file's."""

    file: Network
    derived: Network
    sources: tuple[tuple[int, ...], ...]
    """For each of ORT's nodes, the file's nodes whose work it does."""
    same_value: Mapping[str, str]
    """Values that kept their name, and so their type and shape."""
    source_value: Mapping[str, str]
    """`same_value`, and also renamed values, whose layout may differ."""

    @cached_property
    def targets(self) -> tuple[tuple[int, ...], ...]:
        """For each of the file's nodes, ORT's nodes that do its work."""
        found: list[list[int]] = [[] for _ in self.file.nodes]
        for node_id, sources in enumerate(self.sources):
            for source in sources:
                found[source].append(node_id)
        return tuple(map(tuple, found))

    @cached_property
    def fates(self) -> tuple[Fate, ...]:
        """What became of each of the file's nodes. `folded` is computed before the run."""
        known = constant_values(self.file, self.derived, self.same_value)
        fates: list[Fate] = []
        for node, targets in zip(self.file.nodes, self.targets, strict=True):
            if not targets:
                fates.append(
                    "folded" if known.issuperset(filter(None, node.outputs)) else "removed"
                )
            elif any(
                self.derived.nodes[target].op_type == node.op_type
                and len(self.sources[target]) == 1
                for target in targets
            ):
                fates.append("kept")
            else:
                fates.append("fused")
        return tuple(fates)

    def main_target(self, file_node: int) -> int | None:
        """The node of ORT's that best stands for a node of the file: not a reorder or a cast."""

        def rank(target: int) -> tuple[bool, bool]:
            node = self.derived.nodes[target]
            is_glue = node.op_type.startswith(("Reorder", "Cast", "Reshape", "Memcpy", "Transpose"))
            return node.op_type != self.file.nodes[file_node].op_type, is_glue

        return min(self.targets[file_node], key=rank, default=None)


def identity_origins(network: Network) -> Origins:
    values = {name: name for name in network.values}
    return Origins(network, network, tuple((node.id,) for node in network.nodes), values, values)


def trace_origins(file: Network, derived: Network) -> Origins:
    marks = Landmarks(file, derived)
    return Origins(file, derived, _Tracer(marks).sources(), marks.same, marks.values)


class _Tracer:
    def __init__(self, marks: Landmarks) -> None:
        self.marks, self.file, self.derived = marks, marks.file, marks.derived

    def sources(self) -> tuple[tuple[int, ...], ...]:
        nodes = self.derived.nodes
        found = [set() if is_reorder(node) else self._own_sources(node) for node in nodes]
        # What is left are helpers, such as the Reshape before a new Gemm. They share the origin
        # of the node that they serve; a reorder belongs to the node whose layout it is.
        readers = self.derived.readers
        owners = {name: [node.id] for node in nodes for name in node.implicit_inputs}

        def first_of(others: Iterable[int | None]) -> set[int]:
            return next((found[at] for at in others if at is not None and found[at]), set())

        for node in reversed(nodes):
            if not found[node.id] and node.op_type != "ReorderOutput":
                for name in node.outputs:
                    found[node.id] |= first_of(readers.get(name) or owners.get(name, ()))
        # An operator that ORT expands may bring nodes that nothing reads, and a body of its own.
        for node in nodes:
            if not found[node.id]:
                makers = (self.derived.values[name].producer for name in node.reads)
                siblings = (at for name in node.reads for at in readers.get(name, ()))
                found[node.id] = first_of(makers) or first_of(siblings)
        for node in reversed(nodes):
            for inner in (item for body in node.subgraphs.values() for item in body.nodes):
                found[inner.id] = found[inner.id] or found[node.id]
        return tuple(tuple(sorted(sources)) for sources in found)

    def _own_sources(self, node: Node) -> set[int]:
        marks = self.marks
        outputs = [marks.values[name] for name in node.outputs if name in marks.values]
        if twin := marks.twins.get(node.id):
            if node.op_type not in _ABSORBS and all(name in twin.outputs for name in outputs):
                return {twin.id}
            makers = (marks.producer(name) for name in twin.inputs if name not in marks.taken)
            before = [m for m in makers if m and m.op_type in _ABSORBS.get(node.op_type, ())]
            found = [*self._back_from(outputs, []), *before]
            return {twin.id, *self._working([m for m in found if self._is_free(m)], twin)}
        inputs = [marks.values[name] for name in node.inputs if name in marks.values]
        if set(outputs).isdisjoint(inputs) and (found := self._back_from(outputs, [])):
            reached = {name for maker in found for name in maker.reads}
            # ORT's node reads one of two equal expressions, and the file's read the other.
            if unreached := [v for v in inputs if v not in reached and v not in marks.constant]:
                found = self._back_from(outputs, unreached)
            return self._working(found, node) or {maker.id for maker in found}
        # A helper that gives a value its old name back belongs to the node that made it.
        makers = (marks.producer(marks.same.get(name)) for name in node.outputs)
        return {maker.id for maker in makers if maker}

    def _is_free(self, maker: Node) -> bool:
        return maker.id not in self.marks.claimed and not self.marks.constant.issuperset(
            maker.outputs
        )

    def _back_from(self, outputs: list[str], survivors: list[str]) -> list[Node]:
        """The file's nodes from these values back to landmarks, or to copies of `survivors`."""
        marks, pending = self.marks, outputs.copy()
        found: dict[int, Node] = {}
        while pending:
            maker = marks.producer(pending.pop())
            if maker is None or maker.id in found or maker.id in self.marks.claimed:
                continue
            found[maker.id] = maker
            pending += [
                name
                for name in maker.reads
                if name not in marks.taken
                and name not in marks.constant
                and not any(self._is_copy(name, survivor) for survivor in survivors)
            ]
        return list(found.values())

    @staticmethod
    def _working(found: list[Node], node: Node) -> set[int]:
        """Less those that ORT removed on the way. Only a product takes in a Transpose."""
        has_product = any(item.op_type.startswith(("MatMul", "Gemm")) for item in (node, *found))
        idle = _NO_WORK if has_product else (*_NO_WORK, "Transpose")
        return {maker.id for maker in found if maker.op_type not in idle}

    def _is_copy(self, first: str, second: str) -> bool:
        """Whether the same operators make both values from the same inputs."""
        marks, pairs = self.marks, [(first, second)]
        for _ in range(MOST_STEPS):
            if not pairs:
                break
            pair = pairs.pop(0)
            if pair[0] == pair[1] or marks.constant.issuperset(pair):
                continue
            one, other = map(marks.producer, pair)
            if not (one and other and one.op_type == other.op_type):
                return False
            pairs += zip(one.inputs, other.inputs, strict=False)
        return True
