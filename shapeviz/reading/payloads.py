"""Cut the weights out of a model's bytes, so that parsing costs what the graph costs.

This only finds the large tensors. Each becomes external data that points back into the same
file, and onnx's own classes parse what is left.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import BinaryIO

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
_DATA_TYPE, _STRING_DATA = 2, 6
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

_BLOCK_BYTES = 16 * 1024
_LONGEST_HEADER = 20


def is_small(elem_type: int, size_bytes: int) -> bool:
    """Whether a tensor's values are kept in memory."""
    is_index = elem_type in (TensorProto.INT32, TensorProto.INT64)
    return size_bytes <= (SMALL_INDEX_BYTES if is_index else SMALL_BYTES)


def without_weights(stream: BinaryIO) -> bytes:
    """A serialized ModelProto less its large tensors' values. Raises DecodeError."""
    cutter = _Cutter(stream)
    return cutter.cut(0, stream.seek(0, io.SEEK_END), "model", 0)


class _Cutter:
    """It reads blocks: a memory map would crash the process if an exporter rewrote the file."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._block, self._block_start = b"", 0

    def cut(self, start: int, end: int, message: str, depth: int) -> bytes:
        if message == "tensor":
            return self._cut_tensor(start, end)
        if depth > limits.NESTING + 1:
            raise LimitError(f"The model nests subgraphs more than {limits.NESTING} deep.")
        children, parts, copied = _CHILDREN[message], [], start
        is_attribute = message == "attribute"
        for number, wire, tag_end, body, field_end in self._fields(start, end, not is_attribute):
            if is_attribute and number in _ATTRIBUTE_LISTS:
                break
            if field_end - body > SMALL_BYTES and wire == _LENGTH_DELIMITED and number in children:
                child = children[number]
                parts.append(self._read(copied, tag_end))
                inner = self.cut(body, field_end, child, depth + (child == "graph"))
                parts += [encode_varint(len(inner)), inner]
                copied = field_end
        return b"".join([*parts, self._read(copied, end)])

    def _cut_tensor(self, start: int, end: int) -> bytes:
        elem_type, payloads, field_start = 0, [], start
        for number, wire, _, body, field_end in self._fields(start, end):
            if number == _DATA_TYPE and wire == _VARINT:
                elem_type = _varint(self._read(body, field_end), 0)[0]
            elif number == _STRING_DATA or (number in _DATA_FIELDS and wire != _LENGTH_DELIMITED):
                return self._read(start, end)
            elif number in _DATA_FIELDS and field_end > body:
                payloads.append((number, field_start, body, field_end))
            field_start = field_end
        if len(payloads) != 1:
            return self._read(start, end)
        ((number, field_start, body, field_end),) = payloads
        if is_small(elem_type, field_end - body):
            return self._read(start, end)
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
        rest = self._read(start, field_start) + self._read(field_end, end)
        return rest + pointer.SerializeToString()

    def _fields(
        self, at: int, end: int, only_large: bool = False
    ) -> Iterator[tuple[int, int, int, int, int]]:
        """Each field's number and wire type, and where its tag ends, its body starts and ends."""
        block, base = self._block, self._block_start
        while at < end:
            if not 0 <= at - base <= len(block) - _LONGEST_HEADER:
                self._stream.seek(at)
                block = self._block = self._stream.read(_BLOCK_BYTES)
                base = self._block_start = at
            tag, tag_end = _varint(block, at - base)
            wire, body, length = tag & 7, tag_end, 0
            if wire == _LENGTH_DELIMITED:
                length, body = _varint(block, tag_end)
            elif wire == _VARINT:
                length = _varint(block, tag_end)[1] - body
            elif wire in _FIXED_BYTES:
                length = _FIXED_BYTES[wire]
            else:
                raise DecodeError("unknown wire type")
            at = base + body + length
            if at > end or tag < 8:
                raise DecodeError("a field runs past the end")
            if length > SMALL_BYTES or not only_large:
                yield tag >> 3, wire, base + tag_end, base + body, at

    def _read(self, start: int, end: int) -> bytes:
        base = self._block_start
        if base <= start and end <= base + len(self._block):
            return self._block[start - base : end - base]
        self._stream.seek(start)
        return self._stream.read(end - start)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    value = shift = 0
    for byte in data[at : at + 10]:
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value, at
    raise DecodeError("a number runs past the end")


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
