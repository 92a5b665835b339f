"""Write a model with its weights, whole or not at all, and never over the original."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto
from onnx.serialization import registry

from shapeviz import limits
from shapeviz.cures.editing import copy_of
from shapeviz.errors import ModelError, SettingsError
from shapeviz.graph import Constant, Stored, byte_size
from shapeviz.reading.weights import WeightFiles, raw_chunks
from shapeviz.runtime.standin import model_tensors

# ORT maps a weight into memory only from a multiple of Windows's allocation granularity.
_ALIGNMENT, _ALIGNED_FROM_BYTES = 2**16, 2**20
# Every model that `write_model` writes starts with it.
_IR_VERSION_TAG = b"\x08"


def data_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def checked_target(
    path: str | os.PathLike[str], original: Path | None, proto: onnx.ModelProto, files: WeightFiles
) -> Path:
    """Refuses a path at which writing would fail, or would harm the original."""
    target = Path(path).expanduser().absolute()
    try:
        is_taken = target.exists()
        head = _first_byte(target) if target.is_file() else b""
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}.") from error
    if is_taken and not target.is_file():
        raise SettingsError(f"{path} is a folder or a device. Give a file's name.")
    if not target.parent.is_dir():
        raise SettingsError(f"There is no folder {Path(path).parent}. Create it first.")
    if registry.get_format_from_file_extension(target.suffix.lower()) not in (None, "protobuf"):
        raise SettingsError(f"{path} names a text format, which ORT cannot load. End it in .onnx.")
    own = {original, *(stored.file for _, stored in _stored(proto, files))}
    for written in filter(Path.exists, (target, data_file(target))):
        if any(file and file.exists() and written.samefile(file) for file in own):
            raise SettingsError(
                f"{written.name} is one of the model's own files. Choose another name."
            )
    if head not in (b"", _IR_VERSION_TAG):
        raise SettingsError(f"{path} is another kind of file. Choose another name.")
    return target


def has_external_data(proto: onnx.ModelProto, files: WeightFiles) -> bool:
    return any(stored.location is not None for _, stored in _stored(proto, files))


def write_model(proto: onnx.ModelProto, files: WeightFiles, target: Path) -> None:
    """Weights go to `data_file` if the original has external data, or if they must."""
    model = copy_of(proto)
    weights = list(_stored(model, files))
    sizes = [byte_size(tensor.data_type, tensor.dims) or 0 for tensor, _ in weights]
    is_large = model.ByteSize() + sum(sizes) > limits.ONE_FILE_BYTES
    is_split = is_large or has_external_data(model, files)
    offsets: dict[tuple[Stored, int], int] = {}
    for (tensor, stored), size in zip(weights, sizes, strict=True):
        # ORT's shape inference reads small tensors, and cannot read external ones.
        is_inside = not is_split or files.small_values(tensor, stored) is not None
        del tensor.external_data[:]
        if is_inside:
            tensor.ClearField("data_location")
            tensor.raw_data = b"".join(_chunks(tensor, stored))
            continue
        if (stored, size) not in offsets:  # Tied weights may name one range.
            offsets[stored, size] = _append(data_file(target), _chunks(tensor, stored), size)
        place = {
            "location": data_file(target).name,
            "offset": offsets[stored, size],
            "length": size,
        }
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    with target.open("wb") as stream:
        stream.write(model.SerializeToString())
        stream.flush()
        os.fsync(stream.fileno())


def publish(draft: Path, target: Path) -> None:
    """Move a written model into place. At no time does a model lie beside another's data."""
    if data_file(draft).exists():
        target.unlink(missing_ok=True)
        data_file(draft).replace(data_file(target))
    draft.replace(target)


def _first_byte(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1)


def _append(file: Path, chunks: Iterator[bytes], size: int) -> int:
    with file.open("ab") as stream:
        step = _ALIGNMENT if size >= _ALIGNED_FROM_BYTES else 64
        offset = math.ceil(stream.tell() / step) * step
        stream.write(bytes(offset - stream.tell()))
        stream.writelines(chunks)
    return offset


def _stored(proto: onnx.ModelProto, files: WeightFiles) -> Iterator[tuple[TensorProto, Stored]]:
    return ((tensor, stored) for tensor in model_tensors(proto) if (stored := files.locate(tensor)))


def _chunks(tensor: TensorProto, stored: Stored) -> Iterator[bytes]:
    constant = Constant(tensor.data_type, tuple(tensor.dims), "initializer", None, stored)
    try:
        yield from raw_chunks(constant, None)
    except (OSError, DecodeError, ValueError) as error:
        raise ModelError(
            f"The values of {tensor.name!r} cannot be read from "
            f"{stored.location or 'the model'}: {error}. "
            "Load the model again from its own file, with its external data beside it."
        ) from error
