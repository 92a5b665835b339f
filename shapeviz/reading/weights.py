"""Find a tensor's values on disk, and read them when asked."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto

from shapeviz.errors import ModelError
from shapeviz.graph import Constant, Stored, byte_size, element_bits
from shapeviz.reading.payloads import OWN_FILE, encode_varint, is_small
from shapeviz.reading.stamps import stamp_of

_CHUNK_BYTES = 2**20
_VARINT_FIELDS = ("int32_data", "int64_data", "uint64_data")


class WeightFiles:
    """The files that one model may take data from."""

    def __init__(
        self, model_file: Path | None, user_file: Path | None, stamp: tuple[int, ...] = ()
    ) -> None:
        """`model_file` was parsed when it had `stamp`. External data lies beside `user_file`."""
        self._user_file = user_file
        self._files = {OWN_FILE: (model_file, stamp)}

    def locate(self, tensor: TensorProto) -> Stored | None:
        """Where the values are, or None if they are in the message itself."""
        if tensor.data_location != TensorProto.EXTERNAL:
            return None
        entries = {entry.key: entry.value for entry in tensor.external_data[:]}
        try:
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", 0))
        except ValueError:
            offset = length = -1
        if min(offset, length) < 0:
            raise ModelError(
                f"The tensor {tensor.name!r} has a bad offset or length on disk. "
                "Export the model again."
            )
        length = length or byte_size(tensor.data_type, tensor.dims) or 0
        location = entries.get("location", "")
        if location not in self._files:
            file = self._own_file(location)
            self._files[location] = file, stamp_of(file) if file else ()
        file, stamp = self._files[location]
        if not stamp or offset + length > stamp[0]:
            file = None
        if location != OWN_FILE:
            return Stored(file, offset, length, location, stamp=stamp)
        field = entries["field"] if entries.get("field") in _VARINT_FIELDS else "raw_data"
        return Stored(file, offset, length, None, field, stamp)

    def small_values(self, tensor: TensorProto, stored: Stored | None) -> TensorProto | None:
        """The tensor with its values in it, or None for a weight or a missing file."""
        if stored is None:
            return tensor
        if stored.file is None or not is_small(tensor.data_type, stored.length):
            return None
        try:
            data = b"".join(_stored_chunks(stored, stored.length))
        except OSError:
            return None
        return TensorProto(
            name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=data
        )

    def _own_file(self, location: str) -> Path | None:
        relative = PureWindowsPath(location)  # It knows both kinds of separator and of root.
        if self._user_file is None or relative.anchor or ".." in relative.parts:
            return None
        folder = self._user_file.parent
        try:
            # In the Hugging Face cache, the model and its data are links into one folder of blobs.
            homes = (folder.resolve(), self._user_file.resolve().parent)
            target = (folder / location).resolve()
            return target if any(map(target.is_relative_to, homes)) and target.is_file() else None
        except (OSError, RuntimeError, ValueError):
            return None


def first_values(constant: Constant, count: int) -> NDArray[Any] | None:
    """Up to `count` elements, flat. None where the data cannot be had."""
    if constant.array is not None:
        return constant.array.ravel()[:count]
    count = min(count, math.prod(constant.shape))
    try:
        data = b"".join(raw_chunks(constant, byte_size(constant.elem_type, [count])))
        tensor = TensorProto(data_type=constant.elem_type, dims=[count], raw_data=data)
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    except (OSError, DecodeError, KeyError, TypeError, ValueError):
        return None


def digest(constant: Constant, most_bytes: int | None = None) -> bytes | None:
    """A hash of the values' bits, however they are stored. None where they cannot be had."""
    hasher = hashlib.sha256()
    try:
        for chunk in raw_chunks(constant, most_bytes):
            hasher.update(chunk)
    except (OSError, DecodeError, ValueError):
        return None
    return hasher.digest()


def raw_chunks(constant: Constant, most_bytes: int | None) -> Iterator[bytes]:
    """The values as `raw_data` has them, in pieces of bounded size."""
    tensor, stored, size = constant.tensor, constant.stored, constant.size_bytes
    if tensor is not None and constant.elem_type == TensorProto.STRING:
        yield TensorProto(string_data=tensor.string_data).SerializeToString()
        return
    if size is None:
        raise ValueError("the type has no size")
    left = size if most_bytes is None else min(size, most_bytes)
    chunks: Iterator[bytes]
    if tensor is not None:
        chunks = iter([_raw_data(tensor)])
    elif stored is None:
        raise ValueError("a large sparse tensor")
    elif stored.field == "raw_data":
        chunks = _stored_chunks(stored, min(left, stored.length))
    else:
        chunks = _decoded_chunks(stored, constant.elem_type, left)
    while left and (chunk := next(chunks, None)) is not None:
        yield chunk[:left]
        left -= min(left, len(chunk))
    if left:
        raise ValueError("fewer values than the shape needs")


def _raw_data(tensor: TensorProto) -> bytes:
    if raw := tensor.raw_data:
        return raw
    if tensor.float_data:
        return np.array(tensor.float_data[:], "<f4").tobytes()
    if tensor.double_data:
        return np.array(tensor.double_data[:], "<f8").tobytes()
    # Each number holds the bits of one element, or of one byte of narrower ones.
    numbers = tensor.uint64_data[:] or tensor.int64_data[:] or tensor.int32_data[:]
    width = min(8, max(1, (element_bits(tensor.data_type) or 0) // 8))
    return np.array(numbers, "<u8" if tensor.uint64_data else "<i8").astype(f"<u{width}").tobytes()


def _decoded_chunks(stored: Stored, elem_type: int, wanted_bytes: int) -> Iterator[bytes]:
    tag = bytes([TensorProto.DESCRIPTOR.fields_by_name[stored.field].number << 3 | 2])
    rest = b""
    # A number takes at most ten bytes, and gives at least one.
    for chunk in _stored_chunks(stored, min(stored.length, 10 * wanted_bytes)):
        data = rest + chunk
        whole = data.rstrip(bytes(range(0x80, 0x100)))
        rest = data[len(whole) :][:10]
        tensor = TensorProto(data_type=elem_type)
        tensor.MergeFromString(tag + encode_varint(len(whole)) + whole)
        yield _raw_data(tensor)


def _stored_chunks(stored: Stored, length: int) -> Iterator[bytes]:
    if stored.file is None or stamp_of(stored.file) != stored.stamp:
        raise OSError("the file is missing, or has changed")
    with stored.file.open("rb", buffering=0) as file:
        file.seek(stored.offset)
        while length:
            if not (chunk := file.read(min(length, _CHUNK_BYTES))):
                raise OSError("the file is cut off")
            length -= len(chunk)
            yield chunk
