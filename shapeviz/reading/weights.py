"""Find a tensor's values on disk, and read them when asked."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto

from shapeviz.errors import ModelError
from shapeviz.graph import Constant, Stored, byte_size
from shapeviz.reading.payloads import OWN_FILE, encode_varint, is_small

_LONGEST_VARINT = 10


class WeightFiles:
    """The files that one model may take data from."""

    def __init__(self, model_file: Path | None, folder: Path | None) -> None:
        self._model_file = model_file
        self._folder = folder
        self._resolved: dict[str, Path | None] = {}

    def locate(self, tensor: TensorProto) -> Stored | None:
        """Where the values are, or None if they are in the message itself."""
        if tensor.data_location != TensorProto.EXTERNAL:
            return None
        entries = {entry.key: entry.value for entry in tensor.external_data}
        try:
            offset = int(entries.get("offset", 0))
            length = int(entries.get("length", byte_size(tensor.data_type, tensor.dims) or 0))
        except ValueError:
            offset = length = -1
        if min(offset, length) < 0:
            raise ModelError(f"The tensor {tensor.name!r} has a bad offset or length on disk.")
        location = entries.get("location", "")
        if location == OWN_FILE:
            return Stored(self._model_file, offset, length, None, entries.get("field", "raw_data"))
        if location not in self._resolved:
            self._resolved[location] = self._own_file(location)
        return Stored(self._resolved[location], offset, length, location)

    def small_values(self, tensor: TensorProto, stored: Stored | None) -> TensorProto | None:
        """The tensor with its values in it, or None for a weight or a missing file."""
        if stored is None:
            return tensor
        if stored.file is None or not is_small(tensor.data_type, stored.length):
            return None
        data = _read(stored, stored.length)
        if data is None:
            return None
        return TensorProto(
            name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=data
        )

    def _own_file(self, location: str) -> Path | None:
        relative = Path(location)
        if self._folder is None or self._model_file is None or "\0" in location:
            return None
        if relative.anchor or ".." in relative.parts:
            return None
        # In the Hugging Face cache, the model and its data are links into one folder of blobs.
        homes = (self._folder.resolve(), self._model_file.resolve().parent)
        try:
            target = (self._folder / relative).resolve()
            return target if target.is_file() and any(map(target.is_relative_to, homes)) else None
        except (OSError, RuntimeError):
            return None


def first_values(constant: Constant, count: int) -> NDArray[Any] | None:
    """Up to `count` elements, flat. None where the data cannot be had."""
    if constant.array is not None:
        return constant.array.ravel()[:count]
    stored, count = constant.stored, min(count, math.prod(constant.shape))
    size = byte_size(constant.elem_type, [count])
    if stored is None or size is None:
        return None
    is_raw = stored.field == "raw_data"
    data = _read(stored, min(stored.length, size if is_raw else count * _LONGEST_VARINT))
    if data is None:
        return None
    if not is_raw:
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) < 0x80)[: min(count, size)]
        data = data[: ends[-1] + 1] if ends.size else b""
    tensor = TensorProto(data_type=constant.elem_type, dims=[count])
    try:
        tag = TensorProto.DESCRIPTOR.fields_by_name[stored.field].number << 3 | 2
        tensor.MergeFromString(bytes([tag]) + encode_varint(len(data)) + data)
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    except (DecodeError, KeyError, TypeError, ValueError):
        return None


def _read(stored: Stored, length: int) -> bytes | None:
    if stored.file is None:
        return None
    try:
        with stored.file.open("rb") as file:
            file.seek(stored.offset)
            data = file.read(length)
    except (OSError, ValueError, OverflowError):
        return None
    return data if len(data) == length else None
