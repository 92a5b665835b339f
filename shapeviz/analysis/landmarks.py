"""Find which of the file's values each value of ORT's graph is.

Most keep their name. The rest are given away by the node that makes or reads them, or by what is
left of the old name after ORT has inlined a function or a branch, or changed the layout.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from shapeviz.graph import Graph, Network, Node

T = TypeVar("T")

_NCHWC = "com.microsoft.nchwc"
_NCHWC_NAME = re.compile(r"(.*?)(_bn|_mul)?_nchwc(?:_token_\d+)?", re.DOTALL)
_TOKENS = re.compile(r"_token_\d+")
_INLINED = ("_inlfunc_", "_if_then_branch", "_if_else_branch")
_PASSED = ("Cast", "Identity", "Transpose")
_SUMS = ("Add", "Sum")
# Bounds each search of the file's graph, so that the whole stays linear.
MOST_STEPS = 64


def is_reorder(node: Node) -> bool:
    """Whether it only changes to or from the blocked layout, and does no Transpose's work."""
    is_named = node.domain == _NCHWC and node.op_type.startswith("Reorder")
    return is_named and not node.attributes.get("channels_last")


def same_values(file: Network, derived: Network) -> dict[str, str]:
    suffixed = {(v.graph, v.name): v.id for v in file.values.values() if v.id != v.name}
    repeated = {name for _, name in suffixed}
    same = {}
    for value in derived.values.values():
        found = file.values.get(value.name)
        # A body's path changes when ORT renames the output of the node that owns it.
        if found and (value.name not in repeated or found.graph == value.graph):
            same[value.id] = found.id
        elif inner := suffixed.get((value.graph, value.name)):
            same[value.id] = inner
    return same


def constant_values(file: Network, derived: Network, same: Mapping[str, str]) -> set[str]:
    """The file's values that are known before a run."""
    known = {value.id for value in file.values.values() if value.constant}
    folded = {same.get(value.id, "") for value in derived.values.values() if value.constant} - {""}
    known |= folded
    computed = set(same.values()) - folded
    for node in file.nodes:
        # ORT keeps DequantizeLinear from folding, to fuse it into a quantized operator.
        is_foldable = node.op_type != "DequantizeLinear" and computed.isdisjoint(node.outputs)
        if is_foldable and known.issuperset(node.reads):
            known.update(node.outputs)
    return known


class Landmarks:
    """Keys are ids in ORT's graph.

    Attributes:
        same: Values that kept their name.
        values: Those, and renamed ones.
        taken: The file's values among them.
        twins: The file's node that a node is, perhaps with its neighbours folded into it.
        claimed: The ids of those twins.
        constant: The file's values that are known before a run.
    """

    def __init__(self, file: Network, derived: Network) -> None:
        self.file, self.derived = file, derived
        self.same = same_values(file, derived)
        self.values = dict(self.same)
        self.taken = set(self.same.values())
        self.constant = constant_values(file, derived, self.same)
        self.twins: dict[int, Node] = {}
        self.claimed: set[int] = set()
        self._heads: dict[int, dict[int, str]] = {}
        self._branch_outputs: dict[str, str] = {}
        self._last_known: dict[str, str] = {}
        for node in derived.nodes:
            if node.domain != _NCHWC and not self._find_twin(node):
                self._pair(node, self._by_name.get(node.name))
        self._forward(derived.main)
        for node in reversed(derived.nodes):
            self._backward(node)

    def producer(self, file_value: str | None) -> Node | None:
        value = self.file.values.get(self._branch_outputs.get(file_value or "", file_value or ""))
        return None if value is None or value.producer is None else self.file.nodes[value.producer]

    def _mark(self, names: Iterable[str], targets: Iterable[str | None]) -> None:
        for name, target in zip(names, targets, strict=False):
            if name and target and name not in self.values:
                self.values[name] = target
                self.taken.add(target)

    def _forward(self, graph: Graph) -> None:
        for node in graph.topological:
            if is_reorder(node):
                self._mark(node.outputs, map(self.values.get, node.inputs))
            elif node.domain == _NCHWC:
                self._mark(node.outputs, [self._blocked_output(node)])
            elif node.id not in self.twins:
                for name in node.outputs:
                    if name.startswith(_INLINED):
                        self._mark([name], [self._renamed(node, self.derived.values[name].name)])
                    self._enter_inlined_branch(node, self.values.get(name, ""))
                # The nodes that ORT adds have names, and not those of inlined ones.
                is_old = not node.name or node.name.startswith(_INLINED)
                is_lost = is_old and self.values.keys().isdisjoint(node.outputs)
                if not self._find_twin(node) and is_lost:
                    self._pair(node, self._twin_by_inputs(node))
            for name in node.outputs:
                # A value that stays unknown must not end the trail for those after it.
                if name not in self.values and (known := self._known_inputs(node)):
                    self._last_known[name] = known[0]
            for key, body in node.subgraphs.items():
                if (twin := self.twins.get(node.id)) and key in twin.subgraphs:
                    self._mark(body.inputs, twin.subgraphs[key].inputs)
                self._forward(body)

    def _enter_inlined_branch(self, node: Node, value: str) -> None:
        """Where another node makes an If's output, ORT has put one branch in the If's place."""
        inner = self._branch_outputs.get(value, value)
        while (owner := self.producer(value)) and owner.op_type == "If" != node.op_type:
            names = " ".join((node.name, *node.inputs))
            taken = [graph for key, graph in owner.subgraphs.items() if f"_if_{key}" in names]
            if not taken or len(taken[0].outputs) != len(owner.outputs):
                return
            inner = self._branch_outputs[value] = taken[0].outputs[owner.outputs.index(inner)]

    def _find_twin(self, node: Node) -> bool:
        """Pair it with the node of its type that makes one of its outputs in the file."""
        return any(self._pair(node, self.producer(self.values.get(name))) for name in node.outputs)

    def _pair(self, node: Node, twin: Node | None) -> bool:
        if twin is None or twin.op_type != node.op_type:
            return False
        self.twins[node.id] = twin
        self.claimed.add(twin.id)
        self._mark(node.outputs, twin.outputs)
        return True

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        uses = Counter(node.name for node in self.file.nodes)
        return {node.name: node for node in self.file.nodes if node.name and uses[node.name] == 1}

    def _backward(self, node: Node) -> None:
        """What a known node reads is what its original read, unless that is known better."""
        if node.id not in self.twins and node.domain != _NCHWC:
            self._find_twin(node)
        if all(map(self.values.__contains__, node.inputs)):
            return
        slots = self._heads.get(node.id, {})
        if is_reorder(node):
            slots = {0: self.values.get(node.outputs[0], "")}
        elif twin := self.twins.get(node.id):
            slots = dict(enumerate(twin.inputs))
        for slot, name in enumerate(node.inputs):
            if name and name not in self.values and not self.derived.values[name].constant:
                self._mark([name], [slots.get(slot)])

    def _known_inputs(self, node: Node) -> list[str]:
        found = (
            self.values.get(name) or self._last_known.get(name) for name in node.inputs if name
        )
        return [value for value in found if value]

    def _renamed(self, node: Node, new_name: str) -> str | None:
        """The value whose name the new name ends in. Of several, the one that follows the node's
        inputs."""
        new_name = _TOKENS.sub("", new_name)
        starts = [match.end() for match in re.finditer("_", new_name.partition("/")[0])]
        endings = (self._by_ending.get(new_name[start:]) for start in starts)
        candidates = next(filter(None, endings), set())
        if len(candidates) < 2:
            return next(iter(candidates - self.taken), None)
        found = (
            (maker, name)
            for maker in self._downstream(node)
            for name in maker.outputs
            if name in candidates and name not in self.taken
        )
        return self._best(node, found)

    @cached_property
    def _by_ending(self) -> dict[str, set[str]]:
        """The values that ORT may have renamed, by their name less each run of leading scopes."""
        index: dict[str, set[str]] = {}
        for value in self.file.values.values():
            if value.producer is not None and (value.graph or "/" in value.name):
                starts = [0, *(match.end() for match in re.finditer("/", value.name))]
                for start in starts[:MOST_STEPS]:
                    index.setdefault(value.name[start:], set()).add(value.id)
        return index

    def _twin_by_inputs(self, node: Node) -> Node | None:
        """Moving a Transpose through nodes renames their outputs, and they may have no names."""
        found = (
            (maker, maker)
            for maker in self._downstream(node, through=_PASSED)
            if maker.op_type == node.op_type and maker.id not in self.claimed
        )
        return self._best(node, found)

    def _best(self, node: Node, found: Iterable[tuple[Node, T]]) -> T | None:
        """Calls of one function differ in what they read, and branches in their path."""
        inputs, branches = self._known_inputs(node), [key for _, key in node.graph]
        best, best_score = None, (False, -1)
        for maker, answer in found:
            shared = sum(value in maker.inputs for value in inputs)
            score = (branches == [key for _, key in maker.graph], shared)
            if score == (True, len(inputs)):
                return answer
            if score > best_score:
                best, best_score = answer, score
        return best

    def _downstream(self, node: Node, through: tuple[str, ...] | None = None) -> Iterator[Node]:
        """The file's nodes after this node's inputs, nearest first.

        The search stops at known values or, given `through`, at nodes of any other type.
        """
        readers, seen = self.file.readers, set[int]()
        inputs = self._known_inputs(node)
        computed = [name for name in inputs if name not in self.constant] or inputs
        pending = sorted(computed, key=lambda name: len(readers.get(name, ())))
        # A value that every layer reads says nothing about which layer this is.
        pending[1:] = [name for name in pending[1:] if len(readers.get(name, ())) < MOST_STEPS // 4]
        for name in pending:
            for reader in readers.get(name, ()):
                if len(seen) == MOST_STEPS:
                    return
                if reader not in seen:
                    seen.add(reader)
                    yield (found := self.file.nodes[reader])
                    if through is None:
                        pending += [output for output in found.outputs if output not in self.taken]
                    elif found.op_type in through:
                        pending += found.outputs

    def _blocked_output(self, node: Node) -> str | None:
        """An NCHWc node is named for the value that it replaced, before it took in a sum and an
        activation."""
        if not (match := _NCHWC_NAME.fullmatch(node.name)):
            return None
        value = match[1] if match[1] in self.file.values else self._renamed(node, match[1])
        if not (head := self.producer(value)) or not value:
            return None
        chain = [head]
        while node.op_type == "Conv" and not match[2] and chain[-1].op_type != "Conv":
            earlier = self.producer(self._first_computed(chain[-1].inputs))
            if earlier is None or len(chain) == MOST_STEPS:
                break
            chain.append(earlier)
        slots = self._heads[node.id] = {0: self._first_computed(chain[-1].inputs)}
        if len(node.inputs) > 3 and (total := self._only_reader(value, _SUMS)):
            slots[3] = self._first_computed(name for name in total.inputs if name != value)
            head, value = total, total.outputs[0]
        activation = node.attributes.get("activation")
        if head.op_type != activation and (last := self._only_reader(value, (activation,))):
            value = last.outputs[0]
        return value

    def _first_computed(self, names: Iterable[str]) -> str:
        return next((name for name in names if name and name not in self.constant), "")

    def _only_reader(self, value: str, op_types: tuple[str | None, ...]) -> Node | None:
        readers = self.file.readers.get(value, ())
        node = self.file.nodes[readers[0]] if len(readers) == 1 else None
        return node if node and node.op_type in op_types else None
