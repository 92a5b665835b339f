"""Keep the CPU's optimiser from expanding an operator that another provider has a kernel for.

ORT expands an operator that is defined as a function when no provider in the session takes it, as
the CPU does not take HardSwish or a float16 Softmax. Such a node goes through the optimiser dressed
as an operator with the same shapes and no function body, and is undressed afterwards.
"""

from __future__ import annotations

import tempfile
from collections.abc import Container
from pathlib import Path
from typing import Literal

import onnx

from shapeviz.reading.functions import all_nodes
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
}
# These share their attributes with the real operator, and the optimiser may rewrite them.
_SAME_ATTRIBUTES = ("ReduceProd", "Hardmax")
# ONNX's checks pass over an attribute whose name starts so.
_HIDDEN = "__shapeviz_"
_OP_TYPE = f"{_HIDDEN}op_type"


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
    _dress(dressed, intact)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        write_standin(dressed, files, standin := Path(folder, "standin.onnx"))
        optimised, ort_version = optimise(job, standin, level, overrides, python)
    _undress(optimised)
    return optimised, ort_version


def _dress(model: onnx.ModelProto, intact: Container[tuple[str, str]]) -> None:
    for node in all_nodes(model.graph.node):
        if (node.op_type, *node.output[:1]) not in intact:
            continue
        lookalike = LOOKALIKES[node.op_type]
        for attribute in node.attribute if lookalike not in _SAME_ATTRIBUTES else ():
            attribute.name = _HIDDEN + attribute.name
        node.attribute.append(onnx.helper.make_attribute(_OP_TYPE, node.op_type))
        node.op_type = lookalike


def _undress(model: onnx.ModelProto) -> None:
    for node in all_nodes(model.graph.node):
        for attribute in list(node.attribute):
            if attribute.name == _OP_TYPE:
                node.op_type = attribute.s.decode()
                node.attribute.remove(attribute)
            else:
                attribute.name = attribute.name.removeprefix(_HIDDEN)
