"""Undo dynamic quantisation: float MatMul, Conv and LSTM, with the quantised weights' values."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto
from onnx.helper import make_node

from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, copy_of
from shapeviz.graph import Node
from shapeviz.reading.weights import first_values
from shapeviz.words import counted, listed

_FLOAT_OPS = {
    "MatMulInteger": "MatMul",
    "ConvInteger": "Conv",
    "DynamicQuantizeMatMul": "MatMul",
    "MatMulIntegerToFloat": "MatMul",
    "DynamicQuantizeLSTM": "LSTM",
}


class _UnknownPatternError(Exception):
    """The nodes around an integer operator are not those that quantisers write."""


def dequantize(editor: Editor) -> Rewrite:
    restorer = _Restorer(editor)
    done: Counter[str] = Counter()
    left = 0
    for node in editor.network.nodes:
        if node.op_type in _FLOAT_OPS:
            try:
                restorer.restore(node)
                done[_FLOAT_OPS[node.op_type]] += 1
            except _UnknownPatternError:
                left += 1
    rest = f"{counted(left, 'integer node')} with unreadable weights or an unknown pattern"
    if not done:
        raise NoCureError(f"It has only {rest}." if left else "Nothing is dynamically quantised.")
    ops = listed([f"{count:,} {op}" for op, count in done.most_common()])
    return Rewrite(editor.finish(), f"Restored {ops}.{f' Left {rest}.' if left else ''}")


class _Restorer:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._network = editor, editor.network
        self._floats: dict[object, str] = {}

    def restore(self, node: Node) -> None:
        a, b, *rest = (*node.inputs, *[""] * 12)
        match node.op_type:
            case "DynamicQuantizeLSTM":
                self._restore_lstm(node)
            case "DynamicQuantizeMatMul":
                operands = [self._editor.name(a), self._float(node, b, *rest[:2])]
                self._write(node, node, operands, rest[2])
            case "MatMulIntegerToFloat":
                sides = (a, rest[0], rest[2]), (b, rest[1], rest[3])
                self._write(node, node, [self._float(node, *side) for side in sides], rest[4])
            case _:
                self._restore_integer(node, a, b, *rest[:2])

    def _restore_integer(self, node: Node, a: str, b: str, a_zero: str, b_zero: str) -> None:
        """The pattern is `Cast(op(a, b) + whole bias) * (a_scale * b_scale)`."""
        add = self._reader(node) if self._reader(node).op_type == "Add" else None
        cast = self._reader(add or node, "Cast")
        last = self._reader(cast, "Mul")
        product = self._producer(_other(last, cast), "Mul")
        if cast.attributes.get("to") != TensorProto.FLOAT:
            raise _UnknownPatternError
        bias, bias_nodes = self._bias(_other(add, node), product) if add else ("", [])
        for a_scale, b_scale in (product.inputs, product.inputs[::-1]):
            sides = (a, a_scale, a_zero), (b, b_scale, b_zero)
            if all(self._source(*side) or self._are_constants(*side) for side in sides):
                operands = [self._float(node, *side) for side in sides]
                return self._write(node, last, operands, bias, bias_nodes)
        raise _UnknownPatternError

    def _bias(self, value: str, product: Node) -> tuple[str, list[NodeProto]]:
        """Quantisers write `Reshape(Cast(Floor(bias / scale)))`. This is `Reshape(bias)`."""
        reshape = self._producer(value, "Reshape")
        floor = self._producer(self._producer(reshape.inputs[0], "Cast").inputs[0], "Floor")
        bias, scale = self._producer(floor.inputs[0], "Div").inputs
        if set(self._producer(scale, "Mul").inputs) != set(product.inputs):
            raise _UnknownPatternError
        name = self._editor.fresh(f"{self._editor.name(bias)}_reshaped")
        inputs = [self._editor.name(bias), *reshape.proto.input[1:]]
        return name, [make_node("Reshape", inputs, [name], self._editor.fresh(f"{name}_node"))]

    def _write(
        self,
        node: Node,
        last: Node,
        operands: list[str],
        bias: str,
        first: Sequence[NodeProto] = (),
    ) -> None:
        """Put the float operator where `last` is, and give it that node's output."""
        restored = self._restored(node, operands)
        restored.output[0], nodes = last.output, [*first, restored]
        if bias:
            product = restored.output[0] = self._editor.fresh(f"{last.output}_unbiased")
            inputs = [product, bias if first else self._editor.name(bias)]
            nodes.append(
                make_node("Add", inputs, [last.output], self._editor.fresh(f"{product}_add"))
            )
        self._editor.replace(last, nodes)

    def _restore_lstm(self, node: Node) -> None:
        if len(node.inputs) != 12:
            raise _UnknownPatternError
        inputs = node.proto.input[:8]
        for slot, scale in ((1, 8), (2, 10)):
            inputs[slot] = self._float(node, node.inputs[slot], *node.inputs[scale : scale + 2])
        self._editor.replace(node, [self._restored(node, inputs)])

    def _restored(self, node: Node, inputs: list[str]) -> NodeProto:
        restored = copy_of(node.proto)
        restored.op_type, restored.domain = _FLOAT_OPS[node.op_type], ""
        restored.input[:] = inputs
        return restored

    def _float(self, node: Node, value: str, scale: str, zero: str) -> str:
        """The name of the float tensor that a quantised operand stands for."""
        if source := self._source(value, scale, zero):
            return self._editor.name(source)
        key = value, scale, zero, node.op_type
        if key not in self._floats:
            array = self._array(value).astype(np.float32)
            factor, offset = self._array(scale), self._array(zero) if zero else np.zeros(())
            if factor.dtype != np.float32:
                raise _UnknownPatternError
            factor, offset = (_per_channel(x, node, array.ndim) for x in (factor, offset))
            try:
                array -= offset.astype(np.float32)
                array *= factor
            except ValueError as error:
                raise _UnknownPatternError from error
            # The quantised LSTM holds its weights transposed.
            array = array.swapaxes(1, 2) if node.op_type == "DynamicQuantizeLSTM" else array
            name = self._editor.fresh(self._editor.name(value).removesuffix("_quantized"))
            self._floats[key] = self._editor.constant(array, name)
        return self._floats[key]

    def _source(self, *quantised: str) -> str | None:
        """What a DynamicQuantizeLinear made this value, scale and zero point of."""
        at = self._network.values[quantised[0]].producer
        node = None if at is None else self._network.nodes[at]
        is_source = node and (node.op_type, node.outputs) == ("DynamicQuantizeLinear", quantised)
        return node.inputs[0] if node and is_source else None

    def _are_constants(self, *values: str) -> bool:
        return all(self._network.values[value].constant for value in values if value)

    def _array(self, value: str) -> NDArray[Any]:
        constant = self._network.values[value].constant if value else None
        array = first_values(constant, math.prod(constant.shape)) if constant else None
        if constant is None or array is None:
            raise _UnknownPatternError
        return array.reshape(constant.shape)

    def _reader(self, node: Node, op_type: str = "") -> Node:
        readers = [self._network.nodes[at] for at in self._network.readers.get(node.outputs[0], ())]
        if len(readers) != 1 or op_type not in ("", readers[0].op_type):
            raise _UnknownPatternError
        return readers[0]

    def _producer(self, value: str, op_type: str) -> Node:
        at = self._network.values[value].producer
        if at is None or self._network.nodes[at].op_type != op_type:
            raise _UnknownPatternError
        return self._network.nodes[at]


def _other(node: Node, before: Node) -> str:
    """The input of a binary node that does not come from `before`."""
    return node.inputs[node.inputs[0] == before.outputs[0]]


def _per_channel(array: NDArray[Any], node: Node, rank: int) -> NDArray[Any]:
    """A scale or a zero point, laid along the weight's output channels."""
    if array.size == 1:
        return array.reshape(())
    if node.op_type == "ConvInteger":
        return array.reshape(-1, *[1] * (rank - 1))
    return array.reshape(len(array), 1, -1) if node.op_type == "DynamicQuantizeLSTM" else array
