"""Expand a model's local functions, as ORT does before anything else.

onnx's inliner forgets which call a node came from, skips a function whose opset differs from the
model's, and would run a stranger's file through C++ in the notebook's own process.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError
from shapeviz.words import size_text

_Key = tuple[str, str, str]


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for body in _bodies(node):
            yield from all_nodes(body.node)


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which each call's nodes and values are named `call/inner`."""
    if not model.functions:
        return model
    functions = {(item.domain, item.name, item.overload): item for item in model.functions}
    _refuse_runaway_expansion(model, functions)
    expanded = onnx.ModelProto()
    expanded.CopyFrom(model)
    del expanded.functions[:]
    _Inliner(model.graph, functions).expand_graph(expanded.graph, 0)
    imported = {entry.domain for entry in model.opset_import}
    for entry in (entry for item in model.functions for entry in item.opset_import):
        if entry.domain not in imported:
            imported.add(entry.domain)
            expanded.opset_import.append(entry)
    return expanded


def _bodies(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute[:] if attribute.HasField("g")]


def _key(node: NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _names_in(graph: GraphProto) -> Iterator[str]:
    yield from (item.name for item in graph.input)
    yield from (item.name for item in graph.initializer)
    for node in graph.node:
        yield from node.output
        for body in _bodies(node):
            yield from _names_in(body)


class UniqueNames:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._uses: Counter[str] = Counter()

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._taken.add(name)
        return name


class _Inliner:
    def __init__(self, graph: GraphProto, functions: Mapping[_Key, FunctionProto]) -> None:
        self._functions = functions
        self._values = UniqueNames(_names_in(graph))
        self._scopes = UniqueNames()
        self._nodes = self._bytes = 0

    def expand_graph(self, graph: GraphProto, depth: int) -> None:
        nodes = graph.node[:]
        graph.ClearField("node")
        self._append(nodes, graph, depth)

    def _append(self, nodes: Iterable[NodeProto], graph: GraphProto, depth: int) -> None:
        if depth > 2 * limits.NESTING:
            raise _too_deep()
        for node in nodes:
            if function := self._functions.get(_key(node)):
                self._append(self._instance(node, function, graph), graph, depth + 1)
                continue
            copy = graph.node.add()
            copy.CopyFrom(node)
            for body in _bodies(copy):
                self.expand_graph(body, depth + 1)

    def _instance(
        self, call: NodeProto, function: FunctionProto, graph: GraphProto
    ) -> list[NodeProto]:
        """The function's nodes, as this call has them."""
        scope = self._scopes.take(call.name or function.name)
        names = dict.fromkeys(["", *function.input], "")
        names.update(zip(function.input, call.input, strict=False))
        passed_through = []
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and formal in names:
                passed_through.append((formal, actual))
            elif actual:
                names[formal] = actual
        outer = set(names)

        def rename(name: str) -> str:
            if name not in names:
                names[name] = self._values.take(f"{scope}/{name}")
            return names[name]

        body = GraphProto(node=function.node)
        body.value_info.extend(info for info in function.value_info if info.name not in outer)
        given = {item.name: item for item in (*function.attribute_proto, *call.attribute)}
        self._bind(body, scope, rename, given)
        graph.value_info.extend(body.value_info)
        for formal, actual in passed_through:
            name = f"{scope}/Identity_{len(body.node)}"
            body.node.add(name=name, op_type="Identity", input=[names[formal]], output=[actual])
        return body.node[:]

    def _bind(
        self,
        graph: GraphProto,
        scope: str,
        rename: Callable[[str], str],
        given: Mapping[str, AttributeProto],
    ) -> None:
        for info in (*graph.input, *graph.output, *graph.value_info):
            info.name = rename(info.name)
        for tensor in (*graph.initializer, *(item.values for item in graph.sparse_initializer)):
            tensor.name = rename(tensor.name)
        for position, node in enumerate(graph.node):
            node.name = f"{scope}/{node.name.lstrip('/') or f'{node.op_type}_{position}'}"
            node.input[:] = [rename(name) for name in node.input]
            node.output[:] = [rename(name) for name in node.output]
            for at, attribute in reversed(list(enumerate(node.attribute))):
                if attribute.ref_attr_name in given:
                    name = attribute.name
                    attribute.CopyFrom(given[attribute.ref_attr_name])
                    attribute.name = name
                elif attribute.ref_attr_name:
                    del node.attribute[at]
                elif attribute.HasField("g"):
                    self._bind(attribute.g, scope, rename, given)
            # What a call passes as attributes is not in the count made beforehand.
            self._nodes += 1
            self._bytes += node.ByteSize()
            _check_size(self._nodes, self._bytes)


def _refuse_runaway_expansion(
    model: onnx.ModelProto, functions: Mapping[_Key, FunctionProto]
) -> None:
    sizes: dict[_Key, int] = {}

    def expanded_size(nodes: Iterable[NodeProto], callers: tuple[_Key, ...]) -> int:
        if len(callers) > limits.NESTING:
            raise _too_deep()
        total = 0
        for node in all_nodes(nodes):
            key = _key(node)
            if key in callers:
                raise ModelError(f"The function {node.op_type!r} calls itself, which ONNX forbids.")
            if key in functions and key not in sizes:
                sizes[key] = 1 + expanded_size(functions[key].node, (*callers, key))
            total += sizes.get(key, 1)
        return total

    _check_size(expanded_size(model.graph.node, ()), 0)


def _check_size(nodes: int, size_bytes: int) -> None:
    if nodes > limits.NODES:
        raise LimitError(f"The model's functions expand to more than {limits.NODES:,} nodes.")
    if size_bytes > limits.EXPANDED_BYTES:
        raise LimitError(
            f"The model's functions expand to over {size_text(limits.EXPANDED_BYTES)}."
        )


def _too_deep() -> LimitError:
    return LimitError(f"The model nests functions more than {limits.NESTING} deep.")
