"""The types that ORT itself inferred, gaps included: its planner goes by those and no others.

ORT saves the type of each value that the model lists, so the stand-in lists them all by name.
That leaves the values that an optimiser made, and graphs that ORT wrote back untouched. Only
their nodes are sent to ORT again.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnx import GraphProto, NodeProto, ValueInfoProto, helper

from shapeviz.graph import Graph, GraphPath, Network, Node, ValueType
from shapeviz.runtime.graphs import optimise
from shapeviz.runtime.standin import AS_LOADED


def untouched_graphs(network: Network) -> frozenset[GraphPath]:
    """The graphs that ORT saved as it loaded them: in the file's order, with the file's types."""
    return frozenset(
        path
        for path, proto in _graph_protos(network).items()
        if any(info.name == AS_LOADED for info in proto.value_info)
    )


def inferred_types(
    network: Network, untouched: frozenset[GraphPath], scratch: Path
) -> dict[str, ValueType]:
    """The types that `Value.declared` lacks, for a graph that ORT saved. Raises OrtError."""
    nodes = [
        node
        for node in network.nodes
        if node.graph in untouched
        or any(name and network.values[name].declared is None for name in node.outputs)
    ]
    if not nodes:
        return {}
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        question = Path(folder, "untyped.onnx")
        question.write_bytes(_Question(network).model(nodes).SerializeToString())
        answer, _ = optimise("partitioned_graph", question, "disabled")
    return {info.name: ValueType.from_proto(info.type) for info in answer.graph.output}


def _graph_protos(network: Network) -> dict[GraphPath, GraphProto]:
    protos: dict[GraphPath, GraphProto] = {(): network.proto.graph}
    for node in network.nodes:
        for name, graph in node.subgraphs.items():
            protos[graph.path] = next(a.g for a in node.proto.attribute if a.name == name)
    return protos


class _Question:
    """One flat model of nodes from any graphs, with values named by id and no weights."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.stated = {
            (path, info.name): info.type
            for path, proto in _graph_protos(network).items()
            for info in (*proto.value_info, *proto.output, *proto.input)
            if info.type.WhichOneof("value")
        }
        self.needed: dict[str, None] = {}

    def model(self, nodes: list[Node]) -> onnx.ModelProto:
        made = dict.fromkeys(name for node in nodes for name in node.outputs if name)
        graph = GraphProto(name="untyped", node=[self._node(node, {}) for node in nodes])
        graph.output.extend(self._infos(made, {}))
        for name in self.needed.keys() - made.keys():
            value = self.network.values[name]
            is_default = value.is_input and self.network.ir_version > 3
            if value.constant and value.constant.tensor and not is_default:
                graph.initializer.append(value.constant.tensor)
                graph.initializer[-1].name = name
            elif value.constant and not is_default:
                elem_type, shape = value.constant.elem_type, value.constant.shape
                graph.input.append(helper.make_tensor_value_info(name, elem_type, shape))
            else:
                graph.input.extend(self._infos([name], {}))
        source = self.network.proto
        return onnx.ModelProto(
            ir_version=max(source.ir_version, 4), opset_import=source.opset_import, graph=graph
        )

    def _infos(self, names: Iterable[str], local: dict[str, str]) -> list[ValueInfoProto]:
        values = (self.network.values[name] for name in names)
        return [
            ValueInfoProto(name=local.get(v.id, v.id), type=self.stated.get((v.graph, v.name)))
            for v in values
        ]

    def _name(self, name: str, local: dict[str, str]) -> str:
        if name and name not in local:
            self.needed[name] = None
        return local.get(name, name)

    def _node(self, node: Node, local: dict[str, str]) -> NodeProto:
        return NodeProto(
            op_type=node.op_type,
            domain=node.domain,
            input=[self._name(name, local) for name in node.inputs],
            output=[local.get(name, name) for name in node.outputs],
            attribute=[
                helper.make_attribute(item.name, self._body(node.subgraphs[item.name], local))
                if item.name in node.subgraphs
                else item
                for item in node.proto.attribute
            ],
        )

    def _body(self, graph: Graph, outer: dict[str, str]) -> GraphProto:
        """Its values get new names, since the same nodes may also be in the flat graph."""
        made = [name for node in graph.nodes for name in node.outputs if name]
        local = outer | {name: f"{name} (inner {len(outer)})" for name in (*graph.inputs, *made)}
        body = GraphProto(name="body", node=[self._node(n, local) for n in graph.topological])
        body.input.extend(self._infos(graph.inputs, local))
        body.value_info.extend(self._infos(made, local))
        for name in graph.outputs:
            if name not in local:  # A constant: an output must be the body's own.
                local[name] = f"{name} (inner {len(outer)})"
                body.node.append(
                    helper.make_node("Identity", [self._name(name, {})], [local[name]])
                )
        body.output.extend(self._infos(graph.outputs, local))
        return body
