"""Which constants are one object, which ORT merges, and which are only equal.

The rules are those of ConstantSharing in ORT 1.32. Where ORT made a graph, what that graph shows
overrules them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnx import TensorProto

from shapeviz.analysis.origins import Origins
from shapeviz.graph import Constant, Network, type_name
from shapeviz.graph.equality import Equalities, Place
from shapeviz.words import counted

RULES_VERSION = "1.32"

Relation: TypeAlias = Literal["equal_but_separate", "merged", "same_object", "unknown"]
"""In order of interest: a node that reads several kinds is shown as the first."""

_MOST_MERGED_ELEMENTS = 8
_MERGED_TYPES = frozenset(
    getattr(TensorProto, name) for name in ("FLOAT16", "FLOAT", "DOUBLE", "INT32", "INT64")
)


@dataclass(frozen=True, slots=True)
class Reason:
    code: str
    text: str


@dataclass(frozen=True, slots=True)
class ConstantGroup:
    """Constants of one type and shape.

    Attributes:
        values: Ids in the file's graph. In an `equal_but_separate` group, one member stands for
            each `merged` or `same_object` group with those values.
        size_bytes: The size of one of them.
        saved_bytes: What ORT saves by merging, or what pooling would save.
        poolable: The members that one constant could replace with no change that a caller sees:
            not defaults of inputs, and not outputs.
    """

    relation: Relation
    values: tuple[str, ...]
    names: tuple[str, ...]
    elem_type: int
    shape: tuple[int, ...]
    size_bytes: int | None
    saved_bytes: int | None
    reason: Reason
    poolable: tuple[str, ...] = ()


def group_constants(origins: Origins, found: Equalities, level: str) -> list[ConstantGroup]:
    """Largest saving first. `origins` joins the file to the graph that ORT partitions."""
    grouper = _Grouper(origins, level)
    groups = [group for places in found.equal for group in grouper.equal(places)]
    groups += [*grouper.shared(), *map(grouper.unknown, found.unknown)]
    return sorted(groups, key=lambda group: (-(group.saved_bytes or 0), -(group.size_bytes or 0)))


def held_bytes(constant: Constant) -> int | None:
    """As `size_bytes`, but strings count too, by their length."""
    if constant.elem_type == TensorProto.STRING and constant.tensor is not None:
        return sum(map(len, constant.tensor.string_data))
    return constant.size_bytes


def unread_constants(network: Network) -> list[str]:
    """Those that no node reads and no graph gives out. ORT drops them as it loads the model."""
    graphs = network.graphs.values()
    used = {name for graph in graphs for name in graph.outputs} | network.readers.keys()
    return [name for graph in graphs for name in graph.constants if name not in used]


class _Grouper:
    def __init__(self, origins: Origins, level: str) -> None:
        self.network, self.level = origins.file, level
        graphs = self.network.graphs.values()
        self.outputs = {name for graph in graphs for name in graph.outputs}
        self.captured = {name for graph in graphs for name in graph.captured}
        is_observed = origins.derived is not origins.file
        self.became = _what_constants_became(origins) if is_observed else {}

    def equal(self, places: Sequence[Place]) -> Iterator[ConstantGroup]:
        pools = self._pools([name for place in places for name in place])
        for pool in pools:
            if len(pool) > 1:
                reason = Reason("constant_sharing", "ORT keeps one of them")
                yield self._group("merged", pool, reason, len(pool) - 1)
        first = {name: pool[0] for pool in pools for name in pool}
        for place in places:
            if len(place) > 1:
                reason = Reason("same_range", "one range of a file, which ORT loads once for each")
                copies = len({first[name] for name in place}) - 1
                yield self._group("same_object", place, reason, copies)
        standing = (min(first[name] for name in place) for place in places)
        if len(apart := list(dict.fromkeys(standing))) > 1:
            copies = max(0, len(self._poolable(apart)) - 1)
            yield self._group("equal_but_separate", apart, self._why_apart(apart), copies)

    def shared(self) -> Iterator[ConstantGroup]:
        for name, readers in self.network.readers.items():
            if len(readers) > 1 and self.network.values[name].constant:
                reason = Reason("shared", f"one tensor, read by {counted(len(readers), 'node')}")
                yield self._group("same_object", [name], reason, 0)

    def unknown(self, places: Sequence[Place]) -> ConstantGroup:
        names = [place[0] for place in places]
        stored = self._constant(names[0]).stored
        if stored is None:
            reason = Reason("not_compared", "sparse or malformed values are not compared")
        elif stored.file is None:
            reason = Reason(
                "file_missing", f"the values are in {stored.location}, which is missing"
            )
        else:
            reason = Reason(
                "file_changed", "the file has changed since it was loaded, or is damaged"
            )
        return self._group("unknown", names, reason, None)

    def _pools(self, names: Sequence[str]) -> list[list[str]]:
        """Split equal constants by the tensor that each ends up as."""
        # One whose readers were folded or fused away has left no trace. It went with the others
        # of its graph, if the rules let it.
        mergeable = [name for name in names if self._obstacle(name) is None]
        values = self.network.values
        by_graph: dict[object, object] = {values[name].graph: values[name].graph for name in names}
        by_graph |= {values[n].graph: self.became[n] for n in mergeable if n in self.became}
        ends = {name: by_graph[values[name].graph] for name in mergeable}
        pools: dict[object, list[str]] = {}
        for name in names:
            pools.setdefault(self.became.get(name) or ends.get(name, (name,)), []).append(name)
        return [sorted(pool, key=lambda n: self.became.get(n) != n) for pool in pools.values()]

    def _obstacle(self, name: str) -> Reason | None:
        """Why ORT merges this constant with no other."""
        constant = self._constant(name)
        count = math.prod(constant.shape)
        if self._is_overridable(name):
            return Reason("overridable", "one is also an input, which a caller may override")
        if name in self.outputs:
            return Reason("graph_output", "one is an output of its graph")
        if not 0 < count <= _MOST_MERGED_ELEMENTS:
            text = f"ORT merges only tensors of 1 to {_MOST_MERGED_ELEMENTS} elements"
            return Reason("too_large" if count else "empty", text)
        if constant.elem_type not in _MERGED_TYPES:
            return Reason("type", f"ORT does not merge {type_name(constant.elem_type)} tensors")
        if name not in self.network.readers:
            return Reason("unread", "nothing reads one, so ORT drops it")
        if name in self.captured:
            return Reason("read_in_subgraph", "one is read from inside a subgraph")
        if self.network.values[name].graph:
            return Reason("in_subgraph", "ORT does not merge the constants of a subgraph")
        if self.level == "disabled":
            return Reason("level", "ORT merges nothing at level disabled")
        return None

    def _why_apart(self, names: Sequence[str]) -> Reason:
        obstacles = filter(None, map(self._obstacle, names))
        return next(obstacles, Reason("observed", "ORT's graph keeps them apart"))

    def _is_overridable(self, name: str) -> bool:
        value = self.network.values[name]
        return value.is_input and (self.network.ir_version > 3 or bool(value.graph))

    def _poolable(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(n for n in names if n not in self.outputs and not self._is_overridable(n))

    def _constant(self, name: str) -> Constant:
        constant = self.network.values[name].constant
        assert constant
        return constant

    def _group(
        self, relation: Relation, values: Sequence[str], reason: Reason, copies: int | None
    ) -> ConstantGroup:
        constant = self._constant(values[0])
        size = held_bytes(constant)
        return ConstantGroup(
            relation=relation,
            values=tuple(values),
            names=tuple(self.network.values[name].name for name in values),
            elem_type=constant.elem_type,
            shape=constant.shape,
            size_bytes=size,
            saved_bytes=None if size is None or copies is None else size * copies,
            reason=reason,
            poolable=() if relation == "unknown" else self._poolable(values),
        )


def _what_constants_became(origins: Origins) -> Mapping[str, str]:
    """For each of the file's constants that can be followed, the constant that ORT's graph has."""
    file, derived = origins.file, origins.derived
    became = {}
    for node, sources in zip(derived.nodes, origins.sources, strict=True):
        twins = [file.nodes[at] for at in sources if file.nodes[at].op_type == node.op_type]
        for source in twins if len(twins) == 1 else ():
            for old, new in zip(source.inputs, node.inputs, strict=False):
                if old and new and file.values[old].constant and derived.values[new].constant:
                    became[old] = new
    kept = {old: new for new, old in origins.same_value.items() if derived.values[new].constant}
    return became | kept
