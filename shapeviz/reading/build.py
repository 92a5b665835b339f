"""Turn a ModelProto into a `Network`, checking that it is a graph."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from types import MappingProxyType

import onnx

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError
from shapeviz.graph import Constant, Graph, GraphPath, Network, Node, Value, ValueType
from shapeviz.reading.constants import constant_of_node, initializers_of
from shapeviz.reading.order import Operator, operator_of, topological_order
from shapeviz.reading.weights import WeightFiles

_NO_SUBGRAPHS: Mapping[str, Graph] = MappingProxyType({})


def build_network(model: onnx.ModelProto, files: WeightFiles) -> Network:
    builder = _Builder(files)
    main = builder.graph(model.graph, (), {})
    # Models from before IR version 3 name no opset, and mean the first.
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import} or {"": 1}
    return Network(main, tuple(builder.nodes), builder.values, opsets, model.ir_version, model)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class _Builder:
    def __init__(self, files: WeightFiles) -> None:
        self.files = files
        self.nodes: list[Node] = []
        self.values: dict[str, Value] = {}
        self._node_count = 0
        self._main_outputs: set[str] = set()
        self._types: dict[bytes, ValueType | None] = {b"": None}

    def graph(
        self, proto: onnx.GraphProto, path: GraphPath, outer: MutableMapping[str, str]
    ) -> Graph:
        """`outer` maps the names that enclosing graphs define to their ids."""
        if len(path) > limits.NESTING:
            raise LimitError(f"The model nests subgraphs more than {limits.NESTING} deep.")
        self._node_count += len(proto.node)
        if self._node_count > limits.NODES:
            raise LimitError(f"The model has more than {limits.NODES:,} nodes.")
        constants, operators = self._constants_and_operators(proto)
        declared = self._declared_types(proto)
        local: dict[str, str] = {}
        visible = ChainMap(local, outer) if path else local
        if not path:
            self._main_outputs = {name for operator in operators for name in operator.outputs}

        def define(
            name: str, producer: int | None, constant: Constant | None, is_input: bool = False
        ) -> str:
            if name in local:
                raise ModelError(f"The tensor {name!r} is defined twice. Export the model again.")
            value_id = name
            while path and (value_id in self.values or value_id in self._main_outputs):
                value_id = f"{value_id}#{len(self.values)}"
            local[name] = value_id
            self.values[value_id] = Value(
                value_id, name, path, declared.get(name), producer, constant, is_input
            )
            return value_id

        input_names = dict.fromkeys(info.name for info in proto.input)
        if "" in input_names:
            raise ModelError("One of the graph's inputs has no name. Export the model again.")
        for name in input_names:
            define(name, None, constants.get(name), is_input=True)
        for name, constant in constants.items():
            if name not in input_names:
                define(name, None, constant)

        built: dict[int, Node] = {}
        for position in topological_order(operators):
            node, op_type, input_slots, output_slots, bodies = operators[position]
            output = next(filter(None, output_slots), "")
            try:
                inputs = tuple([name and visible[name] for name in input_slots])
            except KeyError as missing:
                raise ModelError(
                    f"The {op_type} node {node.name or output!r} reads {missing}, "
                    "which nothing produces. Export the model again."
                ) from None
            subgraphs = _NO_SUBGRAPHS
            implicit: tuple[str, ...] = ()
            if bodies:
                subgraphs = {
                    key: self.graph(body, (*path, (output, key)), visible)
                    for key, body in bodies.items()
                }
                implicit = tuple(dict.fromkeys(v for g in subgraphs.values() for v in g.captured))
            node_id = len(self.nodes)
            outputs = tuple([name and define(name, node_id, None) for name in output_slots])
            built[position] = Node(
                node_id, node.name, op_type, _domain(node.domain), inputs, outputs, output, path,
                node, subgraphs, implicit,
            )  # fmt: skip
            self.nodes.append(built[position])

        if missing_outputs := [info.name for info in proto.output if info.name not in visible]:
            raise ModelError(
                f"Nothing produces the graph's output {missing_outputs[0]!r}. "
                "Export the model again."
            )
        graph_outputs = tuple(visible[info.name] for info in proto.output)
        reads = [v for node in built.values() for v in node.reads] if path else []
        return Graph(
            name=proto.name,
            path=path,
            nodes=tuple([built[position] for position in range(len(operators))]),
            topological=tuple(built.values()),
            inputs=tuple([local[name] for name in input_names]),
            outputs=graph_outputs,
            constants=tuple([local[name] for name in constants]),
            captured=tuple(
                v for v in dict.fromkeys([*reads, *graph_outputs]) if self.values[v].graph != path
            ),
        )

    def _declared_types(self, proto: onnx.GraphProto) -> dict[str, ValueType]:
        """Thousands of values share a few types, and each type is decoded once."""
        declared = {}
        for info in (*proto.value_info, *proto.output, *proto.input):
            key = info.type.SerializeToString()
            if key not in self._types:
                is_set = info.type.WhichOneof("value")
                self._types[key] = ValueType.from_proto(info.type) if is_set else None
            if value_type := self._types[key]:
                declared[info.name] = value_type
        return declared

    def _constants_and_operators(
        self, proto: onnx.GraphProto
    ) -> tuple[dict[str, Constant], list[Operator]]:
        constants = initializers_of(proto, self.files)
        operators = []
        for node in proto.node[:]:
            op_type = node.op_type
            if op_type == "Constant" and (constant := constant_of_node(node, self.files)):
                constants[node.output[0]] = constant
            else:
                operators.append(operator_of(node, op_type))
        constants.pop("", None)  # No node can read it: "" is an omitted input.
        return constants, operators
