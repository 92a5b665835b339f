"""Initializers and Constant nodes, in all their encodings, as `Constant`s."""

from __future__ import annotations

from typing import Literal

import numpy as np
import onnx
from onnx import NodeProto, SparseTensorProto, TensorProto

from shapeviz.errors import ModelError
from shapeviz.graph import Constant, byte_size
from shapeviz.reading.payloads import is_small
from shapeviz.reading.weights import WeightFiles

_DeclaredAs = Literal["initializer", "sparse_initializer", "node"]

# For each attribute of Constant: its element type, and the field that holds its value.
_LITERALS = {
    "value_float": (TensorProto.FLOAT, "f"),
    "value_floats": (TensorProto.FLOAT, "floats"),
    "value_int": (TensorProto.INT64, "i"),
    "value_ints": (TensorProto.INT64, "ints"),
    "value_string": (TensorProto.STRING, "s"),
    "value_strings": (TensorProto.STRING, "strings"),
}


def initializers_of(graph: onnx.GraphProto, files: WeightFiles) -> dict[str, Constant]:
    constants = {item.name: _dense(item, "initializer", files) for item in graph.initializer[:]}
    for sparse in graph.sparse_initializer:
        constants[sparse.values.name] = _sparse(sparse, "sparse_initializer", files)
    return constants


def constant_of_node(node: NodeProto, files: WeightFiles) -> Constant | None:
    """None for a node that is not ONNX's Constant in a valid form."""
    attributes = node.attribute[:]
    if len(attributes) != 1 or node.domain not in ("", "ai.onnx") or len(node.output) != 1:
        return None
    (attribute,) = attributes
    name = attribute.name
    if name == "value":
        return _dense(attribute.t, "node", files)
    if name == "sparse_value":
        return _sparse(attribute.sparse_tensor, "node", files)
    if name not in _LITERALS:
        return None
    elem_type, field = _LITERALS[name]
    value = getattr(attribute, field)
    items, shape = (value[:], [len(value)]) if name.endswith("s") else ([value], [])
    tensor = TensorProto(data_type=elem_type, dims=shape)
    getattr(tensor, onnx.helper.tensor_dtype_to_field(elem_type)).extend(items)
    return _dense(tensor, "node", files)


def _shape(dims: list[int], tensor: TensorProto) -> tuple[int, ...]:
    if dims and min(dims) < 0:
        raise ModelError(
            f"The constant {tensor.name!r} has a negative dim: {dims}. Export the model again."
        )
    return tuple(dims)


def _dense(tensor: TensorProto, declared_as: _DeclaredAs, files: WeightFiles) -> Constant:
    shape, stored = _shape(tensor.dims[:], tensor), files.locate(tensor)
    values = tensor if stored is None else files.small_values(tensor, stored)
    return Constant(tensor.data_type, shape, declared_as, values, stored)


def _sparse(tensor: SparseTensorProto, declared_as: _DeclaredAs, files: WeightFiles) -> Constant:
    """ORT makes it dense as it loads the model, and so do we if it is small."""
    shape, elem_type = _shape(tensor.dims[:], tensor.values), tensor.values.data_type
    size, dense = byte_size(elem_type, shape), None
    values, indices = (_dense(x, declared_as, files).array for x in (tensor.values, tensor.indices))
    if (
        size is not None
        and is_small(elem_type, size)
        and values is not None
        and indices is not None
    ):
        try:
            array = np.zeros(shape, values.dtype)
            flat = np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim == 2 else indices
            array.reshape(-1)[flat] = values
            dense = onnx.numpy_helper.from_array(array, tensor.values.name)
        except (IndexError, TypeError, ValueError):
            dense = None
    return Constant(elem_type, shape, declared_as, dense)
