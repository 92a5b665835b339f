"""One pass over a network, which gives every value a fact."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any

from shapeviz import limits
from shapeviz.analysis.dims import rules  # noqa: F401  Importing it fills RULES.
from shapeviz.analysis.dims.algebra import maximum
from shapeviz.analysis.dims.call import RULES, Call, Counted
from shapeviz.analysis.dims.facts import (
    INDEX_TYPES,
    REAL_TYPES,
    UNKNOWN,
    WHOLE_TYPES,
    Check,
    DataSource,
    Fact,
    NotKnownError,
    is_formula,
    is_opaque,
)
from shapeviz.analysis.dims.fallback import by_onnx, with_declared
from shapeviz.analysis.dims.polynomial import (
    Dim,
    Expr,
    Symbol,
    TooLargeError,
    at_least,
    bounds_of,
    symbols_of,
)
from shapeviz.graph import Constant, Graph, Network, Node

Lookup = Callable[[str], Fact | None]

# What a rule raises for a node that is malformed, or about which too little is known.
_NO_ANSWER = (NotKnownError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError)
_MOST_UNKNOWN_ELEMENTS = 16
_READS_ONLY_SHAPES = ("Shape", "Size")


class _Facts(dict[str, Fact]):
    """Reads a constant when it is first asked for."""

    def __init__(self, network: Network) -> None:
        self._values = network.values

    def __missing__(self, name: str) -> Fact:
        constant = self._values[name].constant
        self[name] = fact = constant_fact(constant) if constant else UNKNOWN
        return fact


def constant_fact(constant: Constant) -> Fact:
    elem_type, shape = constant.elem_type, constant.shape
    most = limits.TRACKED_ELEMENTS
    is_followed = elem_type in WHOLE_TYPES or (elem_type in REAL_TYPES and len(shape) < 2)
    if not is_followed or math.prod(shape) > most or (array := constant.array) is None:
        return Fact(elem_type, shape)
    values = array.ravel().tolist()
    return Fact(elem_type, shape, tuple(map(int, values) if array.dtype == bool else values))


class Engine:
    """Infers a network's facts from those of its inputs.

    Args:
        reuse: Gives the fact of a value that an earlier pass has settled.
        hint: Gives a fact to take dims from, where this pass would have to make a new symbol.
        cautious: Whether a broadcast gives the larger side, and a Slice or a pool takes nothing
            for granted, as upper bounds need.

    Attributes:
        sources: The symbols that this pass made.
        gaps: Nodes with an output that formulas do not describe, though plain numbers may.
        ruleless: Nodes whose op is not known.
    """

    def __init__(
        self,
        network: Network,
        inputs: Mapping[str, Fact],
        reuse: Lookup | None = None,
        hint: Lookup | None = None,
        cautious: bool = False,
    ) -> None:
        self.network, self.cautious = network, cautious
        self._reuse, self._hint = reuse, hint
        self.facts: dict[str, Fact] = _Facts(network)
        self.facts.update(inputs)
        self.checks: list[Check] = []
        self.sources: dict[Symbol, DataSource] = {}
        self.gaps: dict[int, None] = {}
        self.ruleless: dict[int, None] = {}
        self.guard: Dim | None = 1
        self.loop_depth = 0
        self._by_key: dict[Hashable, Dim] = {}
        self._from_data: dict[str, bool] = {}
        self._dependence_known_to = 0
        self.named: dict[str, Dim] = {
            name: dim
            for value, fact in inputs.items()
            for name, dim in zip(_declared_shape(network, value), fact.shape or (), strict=False)
            if isinstance(name, str)
        }
        self._names = {s.name: 1 for dim in self.named.values() for s in symbols_of(dim)}
        self.run(network.main)

    def run(self, graph: Graph) -> list[Fact]:
        facts, reuse = self.facts, self._reuse
        for node in graph.topological:
            if reuse and not node.subgraphs:
                known = [(name, reuse(name)) for name in node.outputs if name]
                if all(fact for _, fact in known):
                    facts.update(known)  # type: ignore[arg-type]
                    continue
            self._infer(Call(self, node, [facts[name] if name else None for name in node.inputs]))
        return [facts[name] for name in graph.outputs]

    def run_body(self, graph: Graph, inputs: list[Fact], condition: Dim | None) -> list[Fact]:
        """Infer a subgraph that runs when `condition` is 1."""
        self.facts.update(zip(graph.inputs, inputs, strict=False))
        outer = self.guard
        if 0 in (outer, condition):
            self.guard = 0
        else:
            self.guard = None if outer is None or condition is None else outer * condition
        try:
            return self.run(graph)
        finally:
            self.guard = outer

    def _infer(self, call: Call) -> None:
        node = call.node
        function, _ = RULES.get((node.domain, node.op_type), (None, None))
        try:
            if function is None:
                raise NotKnownError
            answer = function(call)
        except _NO_ANSWER:
            answer = self._without_rule(call, has_rule=function is not None)
        for position, name in enumerate(node.outputs):
            if not name:
                continue
            fact = answer
            if type(answer) is list:
                fact = answer[position] if position < len(answer) else None
            if type(fact) is not Fact:
                fact = Fact(self._elem_type(call, position), fact)  # type: ignore[arg-type]
            self.facts[name] = self.settled(fact, node, name)

    def _elem_type(self, call: Call, position: int) -> int:
        types = RULES[call.node.domain, call.node.op_type][1]
        if types is None:
            return call.elem_type(0)
        try:
            found = types(call)
            return int(found[min(position, len(found) - 1)])
        except _NO_ANSWER:
            return 0

    def _without_rule(self, call: Call, has_rule: bool) -> list[Fact]:
        node = call.node
        for body in node.subgraphs.values():
            inputs = [self.settled(with_declared(self, UNKNOWN, v), node, v) for v in body.inputs]
            self.run_body(body, inputs, None)
        found = by_onnx(call)
        if found is None and not has_rule:
            self.ruleless[node.id] = None
        found = found or [UNKNOWN] * len(node.outputs)
        for position, name in enumerate(node.outputs):
            if has_rule and not found[position].elem_type and not node.subgraphs:
                found[position] = Fact(self._elem_type(call, position), None)
            if name and node.id in self.ruleless:
                found[position] = with_declared(self, found[position], name)
            shape = found[position].shape
            if name and node.id not in self.ruleless and (shape is None or None in shape):
                self.gaps[node.id] = None
        return found

    def settled(self, fact: Fact, node: Node, name: str) -> Fact:
        """The fact with a symbol for each size, and each small integer, that is not known."""
        shape = fact.shape
        if fact.container and fact.container.kind != "optional":
            return fact
        if shape is None:
            return fact if fact.elem_type else with_declared(self, fact, name, type_only=True)
        for dim in shape:
            if type(dim) is int and dim >= 0:
                continue
            if type(dim) is not Expr or dim.low < 0 or is_opaque(dim):
                sizes = tuple(
                    self._size(d, node, name, at, len(shape)) for at, d in enumerate(shape)
                )
                fact = fact._replace(shape=sizes)
                break
        if fact.elem_type in INDEX_TYPES and len(shape) < 2:
            count = shape[0] if shape else 1
            is_small = type(count) is int and 0 <= count <= _MOST_UNKNOWN_ELEMENTS
            if is_small and (fact.values is None or None in fact.values):
                values = fact.values or (None,) * count
                return fact._replace(values=tuple(_element() if v is None else v for v in values))
        return fact

    def _size(self, dim: Any, node: Node, name: str, axis: int, rank: int) -> Dim:
        if is_formula(dim):
            if bounds_of(dim)[0] < 0:
                self.checks.append(Check("at_least", dim, 0, node.id, self.guard))
            return max(dim, 0) if isinstance(dim, int) else at_least(dim, 0)
        hint = self._hint and self._hint(name)
        if hint and hint.shape is not None and len(hint.shape) == rank:
            hinted: Dim = hint.shape[axis]
            return hinted
        if isinstance(dim, Expr):
            high = None if math.isinf(dim.high) else int(dim.high)
            with suppress(TooLargeError):
                dim = maximum(dim, 0)
            dim = Counted(high, dim)
        most, key = dim if isinstance(dim, Counted) else Counted()
        if key is None:
            key = name, axis
        if key not in self._by_key:
            symbol = Symbol(self._new_name(node), "data", 0)
            from_data = self._reads_data(node)
            self.sources[symbol] = DataSource(node.id, (name, axis), most, from_data)
            if not from_data:
                self.gaps[node.id] = None
            self._by_key[key] = symbol.dim
        return self._by_key[key]

    def counted(self, key: Hashable) -> Dim | None:
        """The symbol that an earlier node made for a `Counted` with this key."""
        return self._by_key.get(key)

    def _new_name(self, node: Node) -> str:
        stem = re.sub(r"\W", "_", node.op_type.lower())
        self._names[stem] = count = self._names.get(stem, 0) + 1
        name = f"{stem}_{count}"
        return self._new_name(node) if name in self._names else name

    def _reads_data(self, node: Node) -> bool:
        """Whether more than constants and sizes flow into a node."""
        from_data, values = self._from_data, self.network.values

        def is_data(name: str) -> bool:
            if values[name].producer is None:
                return values[name].is_input and self.facts[name].values is None
            return from_data.get(name, True)

        for earlier in self.network.nodes[self._dependence_known_to : node.id]:
            depends = earlier.op_type.startswith(("Random", "Bernoulli", "Multinomial")) or (
                earlier.op_type not in _READS_ONLY_SHAPES and any(map(is_data, earlier.reads))
            )
            from_data.update(dict.fromkeys(earlier.outputs, depends))
        self._dependence_known_to = max(self._dependence_known_to, node.id)
        operands = node.reads[1:] if node.op_type in _SIZED_BY_OPERANDS else node.reads
        return bool(node.subgraphs) or any(map(is_data, operands))


_SIZED_BY_OPERANDS = frozenset(
    ("Reshape", "Expand", "Slice", "Pad", "Tile", "Resize", "Upsample", "Split", "TopK", "Squeeze")
)


def _element() -> Dim:
    return Symbol("?", "element", -math.inf).dim


def _declared_shape(network: Network, name: str) -> tuple[int | str | None, ...]:
    declared = network.values[name].declared
    return (declared and declared.shape) or ()
