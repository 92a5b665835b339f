"""Find the float MatMul, Conv or LSTM that a dynamically quantised node stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from onnx import TensorProto

from shapeviz.graph import Network, Node

FLOAT_OPS = {
    "MatMulInteger": "MatMul",
    "ConvInteger": "Conv",
    "DynamicQuantizeMatMul": "MatMul",
    "MatMulIntegerToFloat": "MatMul",
    "DynamicQuantizeLSTM": "LSTM",
}


@dataclass(frozen=True)
class Weight:
    """Three constants. `zero` may be omitted."""

    value: str
    scale: str
    zero: str


@dataclass(frozen=True)
class FloatForm:
    """Ids are those of the quantised graph.

    Attributes:
        operands: By slot, in place of the node's quantised ones.
        last: The node whose output the float operator gives.
        bias_shape: The shape that the bias is given before it is added.
    """

    operands: Mapping[int, str | Weight]
    last: Node
    bias: str = ""
    bias_shape: str = ""


def float_form(network: Network, node: Node) -> FloatForm | None:
    """None unless the node, and those around it, are as dynamic quantisers write them."""
    try:
        return _Matcher(network).form(node) if node.op_type in FLOAT_OPS else None
    except _UnknownPatternError:
        return None


class _UnknownPatternError(Exception):
    pass


class _Matcher:
    def __init__(self, network: Network) -> None:
        self._network = network

    def form(self, node: Node) -> FloatForm:
        a, b, *rest = (*node.inputs, *[""] * 12)
        match node.op_type:
            case "DynamicQuantizeLSTM":
                w, r = self._operand(b, *rest[6:8]), self._operand(rest[0], *rest[8:10])
                return FloatForm({1: w, 2: r}, node)
            case "DynamicQuantizeMatMul":
                return FloatForm({1: self._operand(b, *rest[:2])}, node, rest[2])
            case "MatMulIntegerToFloat":
                left, right = self._operand(a, *rest[0:4:2]), self._operand(b, *rest[1:4:2])
                return FloatForm({0: left, 1: right}, node, rest[4])
        return self._integer_form(node, a, b, *rest[:2])

    def _integer_form(self, node: Node, a: str, b: str, a_zero: str, b_zero: str) -> FloatForm:
        """The pattern is `Cast(op(a, b) + whole bias) * (a_scale * b_scale)`."""
        add = self._reader(node) if self._reader(node).op_type == "Add" else None
        cast = self._reader(add or node, "Cast")
        last = self._reader(cast, "Mul")
        product = self._producer(_other(last, cast), "Mul")
        if cast.attributes.get("to") != TensorProto.FLOAT or len(product.inputs) != 2:
            raise _UnknownPatternError
        bias = self._bias(_other(add, node), product) if add else ("", "")
        a_scale, b_scale = product.inputs
        if self._source(a, b_scale, a_zero) or self._source(b, a_scale, b_zero):
            a_scale, b_scale = b_scale, a_scale
        left, right = self._operand(a, a_scale, a_zero), self._operand(b, b_scale, b_zero)
        return FloatForm({0: left, 1: right}, last, *bias)

    def _bias(self, value: str, product: Node) -> tuple[str, str]:
        """Quantisers write `Reshape(Cast(Floor(bias / scale)), shape)`."""
        reshape = self._producer(value, "Reshape")
        floor = self._producer(self._producer(reshape.inputs[0], "Cast").inputs[0], "Floor")
        division = self._producer(floor.inputs[0], "Div")
        if set(self._producer(division.inputs[-1], "Mul").inputs) != set(product.inputs):
            raise _UnknownPatternError
        return division.inputs[0], reshape.inputs[-1]

    def _operand(self, value: str, scale: str, zero: str) -> str | Weight:
        if source := self._source(value, scale, zero):
            return source
        values = self._network.values
        factor = values[scale].constant if scale else None
        is_constant = value and all(values[name].constant for name in (value, zero) if name)
        if not (is_constant and factor and factor.elem_type == TensorProto.FLOAT):
            raise _UnknownPatternError
        return Weight(value, scale, zero)

    def _source(self, *quantised: str) -> str | None:
        """What a DynamicQuantizeLinear made this value, scale and zero point of."""
        node = self._maker(quantised[0], "DynamicQuantizeLinear")
        return node.inputs[0] if node and node.outputs == quantised else None

    def _reader(self, node: Node, op_type: str = "") -> Node:
        readers = self._network.readers.get(node.outputs[0], ()) if node.outputs else ()
        if len(readers) != 1 or op_type not in ("", self._network.nodes[readers[0]].op_type):
            raise _UnknownPatternError
        return self._network.nodes[readers[0]]

    def _producer(self, value: str, op_type: str) -> Node:
        if node := self._maker(value, op_type):
            return node
        raise _UnknownPatternError

    def _maker(self, value: str, op_type: str) -> Node | None:
        at = self._network.values[value].producer if value else None
        node = None if at is None else self._network.nodes[at]
        return node if node and node.op_type == op_type and node.inputs else None


def _other(node: Node, before: Node) -> str:
    """The input of a binary node that does not come from `before`."""
    return next((name for name in node.inputs if name != before.outputs[0]), "")
