"""Open a model: a path, bytes, a ModelProto or ONNX's text syntax."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError
from shapeviz.reading.diagnose import HEAD_BYTES, other_format, why_not_onnx
from shapeviz.reading.stamps import stamp_of

# onnx is imported on use, so that `shapeviz.load` can return before it is.
if TYPE_CHECKING:
    import onnx

    from shapeviz.reading.weights import WeightFiles

ModelInput: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto"

# A file up to this size is read by `load` itself, so the caller may overwrite or delete it at once.
_READ_AT_ONCE_BYTES = 8 * 2**20


class Source:
    """A model on disk. One given in memory is written to a scratch folder, and not held.

    Attributes:
        name: What to call the model. It never holds a folder.
        path: The user's file, if there is one.
        file: The model as binary protobuf, once `read` has run.
    """

    def __init__(self, model: ModelInput, name: str | None = None) -> None:
        self._scratch: Path | None = None
        self._content: bytes | None = None
        self._suffix = Path(name or "").suffix
        self.path: Path | None = None
        if isinstance(model, str) and _is_onnx_text(model):
            model = _parse_text(model, "onnxtxt", "The text")
        if isinstance(model, str | os.PathLike):
            self._open(os.fspath(model), name)
        elif isinstance(model, bytes | bytearray | memoryview):
            self.name = name or "model"
            self._spill(model)
        elif type(model).__name__ == "ModelProto":
            self.name = name or PureWindowsPath(str(model.graph.name)).name or "model"
            self._spill_proto(model)
        else:
            raise ModelError(
                f"Cannot load a {type(model).__name__}. Give a path, bytes or an onnx.ModelProto."
            )

    @property
    def scratch(self) -> Path:
        """A private folder that lasts as long as this object."""
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="shapeviz-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        return self._scratch

    def read(self) -> tuple[onnx.ModelProto, WeightFiles]:
        """The model without its weights, and the means to find them."""
        from onnx.serialization import registry

        from shapeviz.reading.weights import WeightFiles

        text_format = registry.get_format_from_file_extension(self._suffix.lower())
        try:
            if text_format not in (None, "protobuf"):
                with self._stream() as stream:
                    self._spill_proto(_read_text(stream, str(text_format), self.name))
            with self._stream() as stream:
                proto = _read_binary(stream, self.name)
        except OSError as error:
            raise ModelError(f"Cannot read {self.name}: {error.strerror}.") from error
        self._content = None
        return proto, WeightFiles(self.file, self.path, self._stamp)

    @contextlib.contextmanager
    def _stream(self) -> Iterator[BinaryIO]:
        if self._content is not None:
            yield io.BytesIO(self._content)
            return
        try:
            with self.file.open("rb") as stream:
                yield stream
        finally:
            if stamp_of(self.file) != self._stamp:
                raise ModelError(f"{self.name} changed or went while it was read. Load it again.")

    def _open(self, spelled: str, name: str | None) -> None:
        try:
            self.file = self.path = Path(spelled).expanduser().absolute()
            self.name = name or self.path.name
            self._suffix = self._suffix or self.path.suffix
            if self.path.is_dir():
                raise ModelError(f"{spelled} is a folder. Give the .onnx file inside it.")
            if not self.path.is_file():
                is_url = spelled.startswith(("http://", "https://"))
                remedy = "Download it first." if is_url else "Check the path."
                raise ModelError(f"There is no file {spelled}. {remedy}")
            self._stamp = stamp_of(self.path)
            if self.path.stat().st_size <= _READ_AT_ONCE_BYTES:
                self._content = self.path.read_bytes()
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", "no such home folder")
            raise ModelError(f"Cannot read {spelled}: {cause}.") from error

    def _spill(self, data: bytes | bytearray | memoryview) -> None:
        try:
            self.file = self.scratch / "source.onnx"
            self.file.write_bytes(data)
        except OSError as error:
            raise ModelError(
                f"Cannot write to the temporary folder: {error.strerror}. Load the model by path."
            ) from error
        self._content, self._stamp = None, stamp_of(self.file)

    def _spill_proto(self, proto: onnx.ModelProto) -> None:
        from google.protobuf.message import EncodeError

        try:
            self._spill(proto.SerializeToString())
        except (EncodeError, ValueError) as error:
            raise ModelError("This ModelProto is over 2 GB. Load the model by its path.") from error
        self._suffix = ""


def read_without_weights(file: Path, name: str) -> onnx.ModelProto:
    with file.open("rb") as stream:
        return _read_binary(stream, name)


def _read_binary(stream: BinaryIO, name: str) -> onnx.ModelProto:
    from google.protobuf.message import DecodeError

    from shapeviz.reading.encoding import parse_model
    from shapeviz.reading.payloads import without_weights

    head = stream.read(HEAD_BYTES)
    try:
        proto = parse_model(without_weights(stream))
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise LimitError(f"{name} nests subgraphs more than {limits.NESTING} deep.") from None
        raise ModelError(f"{name} {why_not_onnx(head)}") from None
    # Writers put the opsets after the graph, so a file cut just there still parses.
    if not (proto.HasField("graph") and (proto.opset_import or 0 < proto.ir_version < 3)):
        raise ModelError(f"{name} {why_not_onnx(head, proto.HasField('graph'))}")
    return proto


def _read_text(stream: BinaryIO, text_format: str, name: str) -> onnx.ModelProto:
    if cause := other_format(stream.read(HEAD_BYTES)):
        raise ModelError(f"{name} {cause}")
    stream.seek(0)
    proto = _parse_text(stream.read().decode("utf-8-sig", errors="replace"), text_format, name)
    if not proto.HasField("graph"):
        raise ModelError(f"{name} holds no graph. Give an ONNX model.")
    return proto


def _is_onnx_text(text: str) -> bool:
    return "=>" in text and "{" in text


def _parse_text(text: str, text_format: str, name: str) -> onnx.ModelProto:
    import onnx
    from google.protobuf import json_format
    from google.protobuf import text_format as protobuf_text

    errors = (onnx.parser.ParseError, json_format.ParseError, protobuf_text.ParseError)
    try:
        # onnx warns that its text syntax is experimental.
        with warnings.catch_warnings(action="ignore"):
            return onnx.load_model_from_string(text, text_format)
    except (*errors, ValueError, RuntimeError, IndexError) as error:
        detail = error.args[0] if error.args else ""
        detail = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        gist = " ".join(detail.split())[:300]
        raise ModelError(f"{name} is not a model in ONNX's {text_format} format: {gist}") from error
