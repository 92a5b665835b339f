"""Cut the weights out of a model's bytes, so that parsing costs what the graph costs.

This only finds the large tensors. Each becomes external data that points back into the same
file, and onnx's own classes parse what is left.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator

from google.protobuf.message import DecodeError
from onnx import StringStringEntryProto, TensorProto

from shapeviz import limits
from shapeviz.errors import LimitError

OWN_FILE = "\0"
"""The external data location of a payload that was cut. No real path can spell it."""

SMALL_BYTES = 1024
# ORT's fusions and our shape inference read tables of positions and axes.
SMALL_INDEX_BYTES = 64 * 1024

# For each message, the fields of onnx.proto that can lead to a tensor.
_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
}
# Tree ensembles have millions of these unpacked items, and no tensor comes with them.
_ATTRIBUTE_LISTS = frozenset({7, 8, 9})
_DATA_TYPE = 2
# Packed floats and doubles are laid out as raw data is.
_DATA_FIELDS = {
    4: "raw_data",
    5: "int32_data",
    7: "int64_data",
    9: "raw_data",
    10: "raw_data",
    11: "uint64_data",
}
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}

Buffer = bytes | mmap.mmap


def is_small(elem_type: int, size_bytes: int) -> bool:
    """Whether a tensor's values are kept in memory."""
    is_index = elem_type in (TensorProto.INT32, TensorProto.INT64)
    return size_bytes <= (SMALL_INDEX_BYTES if is_index else SMALL_BYTES)


def without_weights(data: Buffer) -> bytes:
    """A serialized ModelProto less its large tensors' values. Raises DecodeError."""
    return _cut(data, 0, len(data), "model", 0)


def _cut(data: Buffer, start: int, end: int, message: str, depth: int) -> bytes:
    if message == "tensor":
        return _cut_tensor(data, start, end)
    if depth > limits.NESTING + 1:
        raise LimitError(f"The model nests subgraphs more than {limits.NESTING} deep.")
    children, parts, copied = _CHILDREN[message], [], start
    for number, wire, tag_end, body, field_end in _fields(data, start, end):
        if message == "attribute" and number in _ATTRIBUTE_LISTS:
            break
        if field_end - body > SMALL_BYTES and wire == _LENGTH_DELIMITED and number in children:
            child = children[number]
            inner = _cut(data, body, field_end, child, depth + (child == "graph"))
            parts += [data[copied:tag_end], encode_varint(len(inner)), inner]
            copied = field_end
    return b"".join([*parts, data[copied:end]])


def _cut_tensor(data: Buffer, start: int, end: int) -> bytes:
    elem_type, payloads, field_start = 0, [], start
    for number, wire, _, body, field_end in _fields(data, start, end):
        if number == _DATA_TYPE and wire == _VARINT:
            elem_type = _varint(data, body)[0]
        elif number in _DATA_FIELDS and field_end > body:
            payloads.append((number, field_start, body, field_end))
            if wire != _LENGTH_DELIMITED:
                return data[start:end]
        field_start = field_end
    if len(payloads) != 1:
        return data[start:end]
    ((number, field_start, body, field_end),) = payloads
    if is_small(elem_type, field_end - body):
        return data[start:end]
    entries = {
        "location": OWN_FILE,
        "offset": str(body),
        "length": str(field_end - body),
        "field": _DATA_FIELDS[number],
    }
    pointer = TensorProto(
        data_location=TensorProto.EXTERNAL,
        external_data=[StringStringEntryProto(key=k, value=v) for k, v in entries.items()],
    )
    # Concatenated messages parse as one.
    return data[start:field_start] + data[field_end:end] + pointer.SerializeToString()


def _fields(data: Buffer, at: int, end: int) -> Iterator[tuple[int, int, int, int, int]]:
    """Each field's number and wire type, and where its tag ends, its body starts and it ends."""
    while at < end:
        tag, tag_end = _varint(data, at)
        wire, body = tag & 7, tag_end
        if wire == _LENGTH_DELIMITED:
            length, body = _varint(data, tag_end)
            at = body + length
        elif wire == _VARINT:
            at = _varint(data, tag_end)[1]
        elif wire in _FIXED_BYTES:
            at = body + _FIXED_BYTES[wire]
        else:
            raise DecodeError("unknown wire type")
        if at > end or tag < 8:
            raise DecodeError("a field runs past the end")
        yield tag >> 3, wire, tag_end, body, at


def _varint(data: Buffer, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise DecodeError("a number runs past the end")


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
