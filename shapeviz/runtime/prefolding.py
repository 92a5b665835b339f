"""Fold the Transpose of a large weight beforehand, since ORT would move every one of its zeros.

Language models with tied embeddings have one, and it is most of the optimiser's time.
"""

from __future__ import annotations

import onnx
from onnx import TensorProto

from shapeviz.graph import Network, Node

_FEWEST_BYTES, _MOST_BYTES = 2**20, 2**30


def prefolded(model: onnx.ModelProto, network: Network) -> onnx.ModelProto:
    """The model that ORT's basic level would reach anyway. `network` is the model's own."""
    sources = {n.output: n.inputs[0] for n in network.main.nodes if _will_be_folded(n, network)}
    if not sources or model.functions:
        return model
    folded = onnx.ModelProto()
    folded.CopyFrom(model)
    graph = folded.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for position in reversed(range(len(graph.node))):
        if (output := next(iter(graph.node[position].output), "")) in sources:
            transposed = graph.initializer.add()
            transposed.CopyFrom(weights[network.values[sources[output]].name])
            transposed.name = output
            transposed.dims.reverse()
            del graph.node[position]
    return folded


def _will_be_folded(node: Node, network: Network) -> bool:
    """Only where no earlier pass can take the Transpose: it is alone, and feeds only MatMuls."""
    if (node.op_type, node.domain, len(node.reads), len(node.outputs)) != ("Transpose", "", 1, 1):
        return False
    value = network.values[node.reads[0]]
    if (weight := value.constant) is None or value.is_input or weight.declared_as != "initializer":
        return False

    def readers(name: str) -> list[str]:
        return [network.nodes[reader].op_type for reader in network.readers.get(name, ())]

    return (
        weight.elem_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
        and len(weight.shape) == 2
        and node.attributes.get("perm", [1, 0]) == [1, 0]
        and _FEWEST_BYTES <= (weight.size_bytes or 0) < _MOST_BYTES
        and readers(value.id).count("Transpose") == 1
        and set(readers(node.outputs[0])) == {"MatMul"}
        and node.outputs[0] not in network.main.outputs
    )
