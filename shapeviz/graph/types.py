"""Element types and declared shapes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnx import TensorProto, TypeProto

DeclaredDim: TypeAlias = int | str | None
"""A number, a dim_param, or None for a dim that is unnamed (ORT reads "" and -1 so too)."""

_NAMES = {number: name.lower() for name, number in TensorProto.DataType.items()}
_BITS_BY_PREFIX = {
    2: ("int2", "uint2"),
    4: ("int4", "uint4", "float4"),
    6: ("float6",),
    8: ("int8", "uint8", "float8", "bool"),
    16: ("int16", "uint16", "float16", "bfloat16"),
    32: ("int32", "uint32"),
    64: ("int64", "uint64", "double", "complex64"),
    128: ("complex128",),
}
_BITS = {TensorProto.FLOAT: 32} | {
    number: bits
    for number, name in _NAMES.items()
    for bits, prefixes in _BITS_BY_PREFIX.items()
    if name.startswith(prefixes)
}


def type_name(elem_type: int) -> str:
    """ONNX's spelling, such as `float` or `int64`."""
    return _NAMES.get(elem_type, "undefined")


def element_bits(elem_type: int) -> int | None:
    """None for strings and undefined types, whose size no shape gives."""
    return _BITS.get(elem_type)


def byte_size(elem_type: int, shape: Iterable[int]) -> int | None:
    bits = _BITS.get(elem_type)
    return None if bits is None else (math.prod(shape) * bits + 7) // 8


@dataclass(frozen=True, slots=True)
class ValueType:
    """A type as a model states it. For a container, the other fields describe its tensors."""

    elem_type: int = 0
    shape: tuple[DeclaredDim, ...] | None = None
    kind: Literal["tensor", "sparse_tensor", "sequence", "optional", "map"] = "tensor"
    text: str = "tensor(undefined)"
    """As ORT's kernel tables spell it: `tensor(float)`, `seq(tensor(int64))`."""

    @staticmethod
    def tensor(elem_type: int, shape: tuple[DeclaredDim, ...] | None) -> ValueType:
        return ValueType(elem_type, shape, "tensor", f"tensor({type_name(elem_type)})")

    @staticmethod
    def from_proto(proto: TypeProto) -> ValueType:
        match proto.WhichOneof("value"):
            case "tensor_type":
                return ValueType.tensor(proto.tensor_type.elem_type, _shape(proto.tensor_type))
            case "sparse_tensor_type":
                sparse = proto.sparse_tensor_type
                text = f"sparse_tensor({type_name(sparse.elem_type)})"
                return ValueType(sparse.elem_type, _shape(sparse), "sparse_tensor", text)
            case "sequence_type":
                item = ValueType.from_proto(proto.sequence_type.elem_type)
                return ValueType(item.elem_type, item.shape, "sequence", f"seq({item.text})")
            case "optional_type":
                item = ValueType.from_proto(proto.optional_type.elem_type)
                return ValueType(item.elem_type, item.shape, "optional", f"optional({item.text})")
            case "map_type":
                item = ValueType.from_proto(proto.map_type.value_type)
                text = f"map({type_name(proto.map_type.key_type)},{item.text})"
                return ValueType(item.elem_type, item.shape, "map", text)
        return ValueType()


def _shape(tensor: TypeProto.Tensor | TypeProto.SparseTensor) -> tuple[DeclaredDim, ...] | None:
    if not tensor.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    )
