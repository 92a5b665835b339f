"""Join the file's graph to one that ORT made of it, many nodes to many.

ORT records no provenance. Values that keep their name, or that a node's name or inputs give away,
are landmarks; a new node stands for the file's nodes between its landmarks.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from shapeviz.graph import Network, Node

Fate = Literal["kept", "fused", "folded", "removed"]

_NCHWC = "com.microsoft.nchwc"
_NCHWC_SUFFIX = re.compile(r"(_bn|_mul)?_nchwc(_token_\d+)?$")
_SUMS = ("Add", "Sum")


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
        known = _constant_values(self.file, self.derived, self.same_value)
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
    tracer = _Tracer(file, derived)
    return Origins(file, derived, tracer.sources(), tracer.same, tracer.landmarks)


def _same_values(file: Network, derived: Network) -> dict[str, str]:
    by_place = {(value.graph, value.name): value.id for value in file.values.values()}
    uses = Counter(value.name for value in file.values.values())
    same = {}
    for value in derived.values.values():
        # A value changes graph when ORT inlines the branch of a constant If.
        found = by_place.get((value.graph, value.name), value.name if uses[value.name] == 1 else "")
        if found:
            same[value.id] = found
    return same


def _constant_values(file: Network, derived: Network, same: Mapping[str, str]) -> set[str]:
    """The file's values that are known before a run."""
    known = {value.id for value in file.values.values() if value.constant}
    known.update(source for name, source in same.items() if derived.values[name].constant)
    computed = {source for name, source in same.items() if not derived.values[name].constant}
    for node in file.nodes:
        if known.issuperset(node.reads) and computed.isdisjoint(node.outputs):
            known.update(node.outputs)
    return known


class _Tracer:
    def __init__(self, file: Network, derived: Network) -> None:
        self.file, self.derived = file, derived
        self.same = _same_values(file, derived)
        self.landmarks = dict(self.same)
        self.taken = set(self.same.values())
        self.constant = _constant_values(file, derived, self.same)
        uses = Counter(node.name for node in file.nodes)
        self.by_name = {
            node.name: node for node in file.nodes if uses[node.name] == 1 and node.name
        }
        self.twins: dict[int, Node] = {}
        self.claimed: set[int] = set()
        for node in derived.nodes:
            if twin := self._twin_by_name(node):
                self._pair(node, twin)
        for node in derived.nodes:
            self._place_outputs(node)

    def sources(self) -> tuple[tuple[int, ...], ...]:
        found: list[set[int]] = [set() for _ in self.derived.nodes]
        for node in self.derived.nodes:
            if not _is_reorder(node):
                found[node.id] = self._between_landmarks(node)
        # What is left are helpers, such as the Reshape before a new Gemm. They share the origin
        # of the node that they serve; a reorder belongs to the node whose layout it is.
        for node in reversed(self.derived.nodes):
            if not found[node.id] and node.op_type != "ReorderOutput":
                readers = (r for name in node.outputs for r in self.derived.readers.get(name, ()))
                found[node.id] = next((found[r] for r in readers if found[r]), set())
        for node in self.derived.nodes:
            if not found[node.id]:
                makers = (self.derived.values[name].producer for name in node.reads)
                found[node.id] = next((found[m] for m in makers if m is not None), set())
        return tuple(tuple(sorted(sources)) for sources in found)

    def _pair(self, node: Node, twin: Node) -> None:
        self.twins[node.id] = twin
        self.claimed.add(twin.id)

    def _producer(self, file_value: str | None) -> Node | None:
        value = self.file.values.get(file_value or "")
        return None if value is None or value.producer is None else self.file.nodes[value.producer]

    def _twin_by_name(self, node: Node) -> Node | None:
        """The file's node that `node` is, perhaps with its neighbours folded into it."""
        candidates = [self.by_name.get(node.name)]
        candidates += [self._producer(self.same.get(name)) for name in node.outputs]
        return next((c for c in candidates if c and c.op_type == node.op_type), None)

    def _twin_by_inputs(self, node: Node) -> Node | None:
        """Inlining a function renames all that is inside it."""
        inputs = [name for name in node.inputs if name and not self.derived.values[name].constant]
        wanted = [self.landmarks.get(name) for name in inputs]
        if not wanted or None in wanted:
            return None
        for reader in self.file.readers.get(wanted[0] or "", ())[:_MOST_CANDIDATES]:
            other = self.file.nodes[reader]
            if (
                other.op_type == node.op_type
                and reader not in self.claimed
                and self.taken.isdisjoint(other.outputs)
                and [name for name in other.inputs if name and name not in self.constant] == wanted
            ):
                return other
        return None

    def _place_outputs(self, node: Node) -> None:
        if all(name in self.landmarks for name in node.outputs if name):
            return
        targets: Iterable[str | None] = ()
        if _is_reorder(node):
            targets = [self.landmarks.get(node.inputs[0])]
        elif node.domain == _NCHWC:
            targets = [self._blocked_output(node)]
        elif twin := self.twins.get(node.id) or self._twin_by_inputs(node):
            self._pair(node, twin)
            targets = twin.outputs
        for name, target in zip(node.outputs, targets, strict=False):
            if name and target:
                self.landmarks.setdefault(name, target)
                self.taken.add(target)

    def _blocked_output(self, node: Node) -> str | None:
        """An NCHWc node is named for the value that it replaced, before it took in a sum and an
        activation."""
        value = _NCHWC_SUFFIX.sub("", node.name)
        if value not in self.file.values:
            return None
        has_sum = node.op_type == "Conv" and len(node.inputs) > 3 and node.inputs[3]
        activation = node.attributes.get("activation")
        for wanted in (_SUMS if has_sum else (), (activation,) if activation else ()):
            maker = self._producer(value)
            readers = [self.file.nodes[reader] for reader in self.file.readers.get(value, ())]
            is_in = wanted is not _SUMS and maker is not None and maker.op_type in wanted
            if not is_in and len(readers) == 1 and readers[0].op_type in wanted:
                value = readers[0].outputs[0]
        return value

    def _between_landmarks(self, node: Node) -> set[int]:
        twin = self.twins.get(node.id)
        found = {twin.id} if twin else set()
        pending = [self.landmarks[name] for name in node.outputs if name in self.landmarks]
        while pending:
            maker = self._producer(pending.pop())
            if maker is None or maker.id in found or maker.id in self.claimed:
                continue
            found.add(maker.id)
            pending += [v for v in maker.reads if v not in self.taken and v not in self.constant]
        return found


# Bounds the search among the readers of one much-read value.
_MOST_CANDIDATES = 64


def _is_reorder(node: Node) -> bool:
    return node.domain == _NCHWC and node.op_type.startswith("Reorder")
