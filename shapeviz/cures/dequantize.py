"""Undo dynamic quantisation: float MatMul, Conv and LSTM, with the quantised weights' values."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.helper import make_node

from shapeviz.analysis.quantised import FLOAT_OPS, FloatForm, Weight, float_form
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, copy_of
from shapeviz.graph import Node
from shapeviz.reading.weights import first_values
from shapeviz.words import counted, listed


def dequantize(editor: Editor) -> Rewrite:
    restorer = _Restorer(editor)
    nodes = [node for node in editor.network.nodes if node.op_type in FLOAT_OPS]
    done = Counter(FLOAT_OPS[node.op_type] for node in nodes if restorer.restore(node))
    left = len(nodes) - done.total()
    rest = f"{counted(left, 'integer node')} with unreadable weights or an unknown pattern"
    if not done:
        raise NoCureError(
            f"It has only {rest}."
            if left
            else "No MatMul, Conv or LSTM is dynamically quantised, and no other kind is undone."
        )
    ops = listed([f"{count:,} {op}" for op, count in done.most_common()])
    return Rewrite(editor.finish(), f"Restored {ops}.{f' Left {rest}.' if left else ''}")


class _Restorer:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._floats: dict[tuple[Weight, str], str] = {}

    def restore(self, node: Node) -> bool:
        if not (form := float_form(self._editor.network, node)):
            return False
        try:
            names = {slot: self._float(node, operand) for slot, operand in form.operands.items()}
        except ValueError:
            return False
        self._write(node, form, names)
        return True

    def _write(self, node: Node, form: FloatForm, operands: dict[int, str]) -> None:
        editor, restored, output = self._editor, copy_of(node.proto), form.last.output
        restored.op_type, restored.domain = FLOAT_OPS[node.op_type], ""
        own = node.proto.input[: 8 if restored.op_type == "LSTM" else 2]
        restored.input[:] = [operands.get(slot, name) for slot, name in enumerate(own)]
        restored.output[:] = form.last.proto.output
        nodes, bias = [restored], editor.name(form.bias)
        if form.bias_shape:
            inputs, bias = [bias, editor.name(form.bias_shape)], editor.fresh(f"{bias}_reshaped")
            nodes.insert(0, make_node("Reshape", inputs, [bias], editor.fresh(f"{bias}_node")))
        if bias:
            product = restored.output[0] = editor.fresh(f"{output}_unbiased")
            nodes.append(
                make_node("Add", [product, bias], [output], editor.fresh(f"{product}_add"))
            )
        editor.replace(form.last, nodes)

    def _float(self, node: Node, operand: str | Weight) -> str:
        """The float tensor's name. Raises ValueError for a weight that cannot be worked out."""
        if isinstance(operand, str):
            return self._editor.name(operand)
        key = operand, node.op_type
        if key not in self._floats:
            array = self._array(operand.value).astype(np.float32)
            if operand.zero:
                array -= _per_channel(self._array(operand.zero), node, array.ndim)
            array *= _per_channel(self._array(operand.scale), node, array.ndim)
            # The quantised LSTM holds its weights transposed.
            array = array.swapaxes(1, 2) if node.op_type == "DynamicQuantizeLSTM" else array
            name = self._editor.name(operand.value).removesuffix("_quantized")
            self._floats[key] = self._editor.constant(array, self._editor.fresh(name))
        return self._floats[key]

    def _array(self, value: str) -> NDArray[Any]:
        constant = self._editor.network.values[value].constant
        assert constant
        if (array := first_values(constant, math.prod(constant.shape))) is None:
            raise ValueError(f"{value} cannot be read")
        return array.reshape(constant.shape)


def _per_channel(array: NDArray[Any], node: Node, rank: int) -> NDArray[Any]:
    """A scale or a zero point, laid along the weight's output channels."""
    array = array.astype(np.float32)
    if array.size == 1:
        return array.reshape(())
    if node.op_type == "ConvInteger":
        return array.reshape(-1, *[1] * (rank - 1))
    return array.reshape(len(array), 1, -1) if node.op_type == "DynamicQuantizeLSTM" else array
