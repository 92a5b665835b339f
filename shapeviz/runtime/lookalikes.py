"""Keep the CPU's optimiser from expanding an operator that another provider has a kernel for.

ORT expands an operator that is defined as a function when no provider in the session takes it, as
the CPU does not take HardSwish or a float16 Softmax. Such a node goes through the optimiser dressed
as one with the same shapes that is not expanded, and is undressed afterwards.
"""

from __future__ import annotations

import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Literal

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

from shapeviz.reading.weights import WeightFiles
from shapeviz.runtime.graphs import optimise
from shapeviz.runtime.standin import write_standin

_ACTIVATIONS = (
    "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Softplus Softsign ThresholdedRelu"
)
_REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare"
LOOKALIKES = {
    **dict.fromkeys(_ACTIVATIONS.split(), "Sign"),
    **dict.fromkeys(_REDUCTIONS.split(), "ReduceProd"),
    **dict.fromkeys(("Softmax", "LogSoftmax"), "Hardmax"),
    **dict.fromkeys(("PRelu", "RMSNormalization"), "Mod"),
    "GreaterOrEqual": "Greater",
    "LessOrEqual": "Less",
    # Nothing looks like it, and the CPU lacks only bfloat16: it goes through as float16.
    "Attention": "Attention",
}
# These share their attributes with the real operator, and the optimiser may rewrite them.
_SAME_ATTRIBUTES = ("ReduceProd", "Hardmax")
# ONNX's checks pass over an attribute whose name starts so.
_HIDDEN = "__shapeviz_"
_OP_TYPE = f"{_HIDDEN}op_type"
_FLOAT_INPUTS = 6


def optimise_intact(
    model: onnx.ModelProto,
    files: WeightFiles,
    scratch: Path,
    intact: Container[tuple[str, str]],
    level: str,
    overrides: tuple[tuple[str, int], ...],
    python: str | None = None,
    job: Literal["partitioned_graph", "executed_graph"] = "partitioned_graph",
) -> tuple[onnx.ModelProto, str]:
    """As `optimise`, without expanding the nodes whose op type and first output are `intact`."""
    dressed = onnx.ModelProto()
    dressed.CopyFrom(model)
    for graph in _graphs(dressed.graph):
        for node in graph.node[:]:
            if (node.op_type, *node.output[:1]) in intact:
                graph.node.extend(_dress(node))
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        write_standin(dressed, files, standin := Path(folder, "standin.onnx"))
        optimised, ort_version = optimise(job, standin, level, overrides, python)
    for graph in _graphs(optimised.graph):
        _undress(graph)
    return optimised, ort_version


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)
    yield graph


def _dress(node: NodeProto) -> list[NodeProto]:
    """Change the node, and return those to add beside it."""
    lookalike = LOOKALIKES[node.op_type]
    if lookalike == node.op_type:
        return list(_casts_around(node))
    for attribute in node.attribute if lookalike not in _SAME_ATTRIBUTES else ():
        attribute.name = _HIDDEN + attribute.name
    node.attribute.append(helper.make_attribute(_OP_TYPE, node.op_type))
    node.op_type = lookalike
    return []


def _casts_around(node: NodeProto) -> Iterator[NodeProto]:
    prefix = f"{_HIDDEN}{node.output[0]}"
    for slot, name in enumerate(node.input[:_FLOAT_INPUTS]):
        if name:
            node.input[slot] = half = f"{prefix}_in{slot}"
            yield helper.make_node("Cast", [name], [half], half, to=TensorProto.FLOAT16)
    for slot, name in enumerate(node.output[:]):
        if name:
            node.output[slot] = half = f"{prefix}_out{slot}"
            yield helper.make_node("Cast", [half], [name], half, to=TensorProto.BFLOAT16)


def _undress(graph: GraphProto) -> None:
    real_names = {}
    for position in reversed(range(len(graph.node))):
        node = graph.node[position]
        if node.name.startswith(_HIDDEN):
            real, half = sorted([*node.input, *node.output], key=lambda n: n.startswith(_HIDDEN))
            real_names[half] = real
            del graph.node[position]
    for tensor in graph.initializer:
        if tensor.name.startswith(_HIDDEN):  # A constant input, whose Cast was folded.
            tensor.data_type = TensorProto.BFLOAT16
    for node in graph.node:
        for names in (node.input, node.output) if real_names else ():
            names[:] = [real_names.get(name, name) for name in names]
        for attribute in node.attribute[:]:
            if attribute.name == _OP_TYPE:
                node.op_type = attribute.s.decode()
                node.attribute.remove(attribute)
            else:
                attribute.name = attribute.name.removeprefix(_HIDDEN)
