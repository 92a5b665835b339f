"""Open a model: a path, bytes, a ModelProto or ONNX's text syntax."""

from __future__ import annotations

import mmap
import os
import shutil
import tempfile
import warnings
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from shapeviz.errors import ModelError
from shapeviz.reading.diagnose import HEAD_BYTES, why_not_onnx

# onnx is imported on use, so that `shapeviz.load` can return before it is.
if TYPE_CHECKING:
    import onnx

    from shapeviz.reading.weights import WeightFiles

ModelInput: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto"


class Source:
    """A model on disk. One given in memory is written to a scratch folder, and not held.

    Attributes:
        name: What to call the model. It never holds a folder.
        path: The user's file, if there is one.
        file: The model as binary protobuf, once `read` has run.
    """

    def __init__(self, model: ModelInput, name: str | None = None) -> None:
        self._scratch: Path | None = None
        self.path: Path | None = None
        if isinstance(model, str) and _is_onnx_text(model):
            model = _parse_text(model, "onnxtxt", "The text")
        if isinstance(model, str | os.PathLike):
            self.file = self.path = Path(model).expanduser().absolute()
            self.name = name or self.path.name
            _check_is_file(self.path, os.fspath(model))
        elif isinstance(model, bytes | bytearray | memoryview):
            self.name = name or "model"
            self._spill(model)
        elif type(model).__name__ == "ModelProto":
            self.name = name or model.graph.name or "model"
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

        text_format = registry.get_format_from_file_extension(Path(self.name).suffix.lower())
        try:
            if text_format not in (None, "protobuf"):
                text = self.file.read_text("utf-8-sig", errors="replace")
                self._spill_proto(_parse_text(text, str(text_format), self.name))
            proto = read_without_weights(self.file, self.name)
        except OSError as error:
            raise ModelError(f"Cannot read {self.name}: {error.strerror}.") from error
        return proto, WeightFiles(self.file, self.path and self.path.parent)

    def _spill(self, data: bytes | bytearray | memoryview) -> None:
        self.file = self.scratch / "source.onnx"
        self.file.write_bytes(data)

    def _spill_proto(self, proto: onnx.ModelProto) -> None:
        from google.protobuf.message import EncodeError

        try:
            self._spill(proto.SerializeToString())
        except (EncodeError, ValueError) as error:
            raise ModelError("This ModelProto is over 2 GB. Load the model by its path.") from error


def read_without_weights(file: Path, name: str) -> onnx.ModelProto:
    import onnx
    from google.protobuf.message import DecodeError

    from shapeviz.reading.payloads import without_weights

    with file.open("rb") as stream:
        if head := stream.read(HEAD_BYTES):
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                try:
                    proto = onnx.ModelProto.FromString(without_weights(data))
                except DecodeError:
                    proto = onnx.ModelProto()
            # Writers put the opsets after the graph, so a file cut just there still parses.
            if proto.HasField("graph") and (proto.opset_import or 0 < proto.ir_version < 3):
                return proto
    raise ModelError(f"{name} {why_not_onnx(head)}")


def _check_is_file(path: Path, spelled: str) -> None:
    try:
        if path.is_dir():
            raise ModelError(f"{spelled} is a folder. Give the .onnx file inside it.")
        if not path.is_file():
            raise ModelError(f"There is no file {spelled}. Check the path.")
    except OSError as error:
        raise ModelError(f"Cannot read {spelled}: {error.strerror}.") from error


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
