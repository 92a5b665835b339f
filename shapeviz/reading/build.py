"""Turn a ModelProto into a `Network`, checking that it is a graph."""

from __future__ import annotations

import heapq
from collections import ChainMap
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal

import onnx
from onnx import NodeProto, TensorProto

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError
from shapeviz.graph import Constant, Graph, GraphPath, Network, Node, Value, ValueType
from shapeviz.reading.functions import all_nodes
from shapeviz.reading.weights import WeightFiles

_NO_SUBGRAPHS: Mapping[str, Graph] = MappingProxyType({})
_LITERALS = {
    "value_float": TensorProto.FLOAT,
    "value_int": TensorProto.INT64,
    "value_string": TensorProto.STRING,
}


def build_network(model: onnx.ModelProto, files: WeightFiles) -> Network:
    builder = _Builder(files)
    main = builder.graph(model.graph, (), {})
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    return Network(main, tuple(builder.nodes), builder.values, opsets, model.ir_version, model)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class _Builder:
    def __init__(self, files: WeightFiles) -> None:
        self.files = files
        self.nodes: list[Node] = []
        self.values: dict[str, Value] = {}

    def graph(self, proto: onnx.GraphProto, path: GraphPath, outer: Mapping[str, str]) -> Graph:
        """`outer` maps the names that enclosing graphs define to their ids."""
        if len(path) > limits.NESTING:
            raise LimitError(f"The model nests subgraphs more than {limits.NESTING} deep.")
        if len(self.nodes) + len(proto.node) > limits.NODES:
            raise LimitError(f"The model has more than {limits.NODES:,} nodes.")
        declared = {
            info.name: ValueType.from_proto(info.type)
            for info in (*proto.value_info, *proto.output, *proto.input)
            if info.type.WhichOneof("value")
        }
        local: dict[str, str] = {}
        visible = ChainMap(local, outer) if outer else local  # type: ignore[arg-type]

        def define(
            name: str, producer: int | None, constant: Constant | None, is_input: bool = False
        ) -> str:
            if name in local:
                raise ModelError(f"The tensor {name!r} is defined twice. Export the model again.")
            if not isinstance(name, str):
                raise ModelError(f"The name {name!r} is not UTF-8. The file is damaged.")
            value_id = name
            while value_id in self.values:
                value_id = f"{value_id}#{len(self.values)}"
            local[name] = value_id
            self.values[value_id] = Value(
                value_id, name, path, declared.get(name), producer, constant, is_input
            )
            return value_id

        constants, operators = self._constants_and_operators(proto)
        input_names = dict.fromkeys(info.name for info in proto.input)
        for name in input_names:
            define(name, None, constants.get(name), is_input=True)
        for name, constant in constants.items():
            if name not in input_names:
                define(name, None, constant)

        built: dict[int, Node] = {}
        for position in _topological_order(operators):
            node = operators[position]
            output_names = node.output[:]
            output = next(filter(None, output_names), "")
            try:
                inputs = tuple([name and visible[name] for name in node.input[:]])
            except KeyError as missing:
                raise ModelError(
                    f"The {node.op_type} node {node.name or output!r} reads {missing}, "
                    "which nothing produces. Export the model again."
                ) from None
            subgraphs = _NO_SUBGRAPHS
            implicit: tuple[str, ...] = ()
            if bodies := _bodies(node):
                subgraphs = {
                    key: self.graph(body, (*path, (output, key)), visible) for key, body in bodies
                }
                implicit = tuple(dict.fromkeys(v for g in subgraphs.values() for v in g.captured))
            node_id = len(self.nodes)
            outputs = tuple([name and define(name, node_id, None) for name in output_names])
            name, op_type, domain = str(node.name), str(node.op_type), _domain(str(node.domain))
            built[position] = Node(
                node_id, name, op_type, domain, inputs, outputs, output, path, node, subgraphs,
                implicit,
            )  # fmt: skip
            self.nodes.append(built[position])

        if missing_outputs := [info.name for info in proto.output if info.name not in visible]:
            raise ModelError(f"Nothing produces the graph's output {missing_outputs[0]!r}.")
        graph_outputs = tuple(visible[info.name] for info in proto.output)
        reads = [v for node in built.values() for v in node.reads] if path else []
        return Graph(
            name=str(proto.name),
            path=path,
            nodes=tuple(built[position] for position in range(len(operators))),
            topological=tuple(built.values()),
            inputs=tuple(local[name] for name in input_names),
            outputs=graph_outputs,
            constants=tuple(local[name] for name in constants),
            captured=tuple(
                v for v in dict.fromkeys([*reads, *graph_outputs]) if self.values[v].graph != path
            ),
        )

    def _constants_and_operators(
        self, proto: onnx.GraphProto
    ) -> tuple[dict[str, Constant], list[NodeProto]]:
        constants = {item.name: self._dense(item, "initializer") for item in proto.initializer}
        for sparse in proto.sparse_initializer:
            constants[sparse.values.name] = _sparse(sparse, "sparse_initializer")
        operators = []
        for node in proto.node:
            if node.op_type == "Constant" and (constant := self._constant_node(node)):
                constants[node.output[0]] = constant
            else:
                operators.append(node)
        return constants, operators

    def _dense(self, tensor: TensorProto, declared_as: Literal["initializer", "node"]) -> Constant:
        shape = tuple(tensor.dims[:])
        if shape and min(shape) < 0:
            raise ModelError(f"The constant {tensor.name!r} has a negative dim: {list(shape)}.")
        stored = self.files.locate(tensor)
        values = self.files.small_values(tensor, stored)
        return Constant(tensor.data_type, shape, declared_as, values, stored)

    def _constant_node(self, node: NodeProto) -> Constant | None:
        if _domain(node.domain) or len(node.attribute) != 1 or len(node.output) != 1:
            return None
        attribute = node.attribute[0]
        if attribute.name == "value":
            return self._dense(attribute.t, "node")
        if attribute.name == "sparse_value":
            return _sparse(attribute.sparse_tensor, "node")
        literals = {
            "value_float": [attribute.f],
            "value_int": [attribute.i],
            "value_string": [attribute.s],
            "value_floats": attribute.floats,
            "value_ints": attribute.ints,
            "value_strings": attribute.strings,
        }
        if attribute.name not in literals:
            return None
        items = list(literals[attribute.name])  # type: ignore[call-overload]
        shape = [] if attribute.name in _LITERALS else [len(items)]
        elem_type = _LITERALS[attribute.name.removesuffix("s")]
        return self._dense(onnx.helper.make_tensor("", elem_type, shape, items), "node")


def _sparse(
    tensor: onnx.SparseTensorProto, declared_as: Literal["sparse_initializer", "node"]
) -> Constant:
    return Constant(tensor.values.data_type, tuple(tensor.dims), declared_as, None)


def _bodies(node: NodeProto) -> list[tuple[str, onnx.GraphProto]]:
    return [(str(item.name), item.g) for item in node.attribute if item.HasField("g")]


def _needs(node: NodeProto) -> list[str]:
    """The names that a node or its subgraphs take from outside it."""
    names = node.input[:]
    for _, body in _bodies(node):
        inner = list(all_nodes(body.node))
        defined = {name for item in inner for name in item.output}
        for graph in (body, *(g for item in inner for _, g in _bodies(item))):
            defined.update(item.name for item in graph.input)
            defined.update(item.name for item in graph.initializer)
            names += [item.name for item in graph.output if item.name not in defined]
        names += [name for item in inner for name in item.input if name not in defined]
    return names


def _topological_order(nodes: Sequence[NodeProto]) -> list[int]:
    """Positions in `nodes`. A sorted list keeps its order."""
    producers = {name: at for at, node in enumerate(nodes) for name in node.output[:] if name}
    needs = [{producers[name] for name in _needs(node) if name in producers} for node in nodes]
    if all(not earlier or max(earlier) < at for at, earlier in enumerate(needs)):
        return list(range(len(nodes)))
    followers: list[list[int]] = [[] for _ in nodes]
    for at, earlier in enumerate(needs):
        for producer in earlier:
            followers[producer].append(at)
    ready, order = [at for at, earlier in enumerate(needs) if not earlier], []
    while ready:
        order.append(heapq.heappop(ready))
        for follower in followers[order[-1]]:
            needs[follower].remove(order[-1])
            if not needs[follower]:
                heapq.heappush(ready, follower)
    if len(order) < len(nodes):
        at, seen = next(at for at, earlier in enumerate(needs) if earlier), set()
        while at not in seen:
            seen.add(at)
            at = min(needs[at])
        name = nodes[at].name or nodes[at].output[0]
        raise ModelError(f"The graph has a cycle through the {nodes[at].op_type} node {name!r}.")
    return order
