"""Open what `load` is given, which may be a recording in place of a model."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path

from shapeviz.reading.source import ModelInput, Source

RECORDING_KIND = "shapeviz recording"
_HEAD_BYTES = 128


def open_source(model: ModelInput, name: str | None = None) -> tuple[Source, Path | None]:
    """The model and, if it came out of a recording, that recording."""
    source, head = Source(model, name), b""
    with contextlib.suppress(OSError), source.file.open("rb") as stream:  # `read` reports it.
        head = stream.read(_HEAD_BYTES)
    if f'"{RECORDING_KIND}"'.encode() not in head.replace(b"\0", b""):
        return source, None
    from shapeviz.reading.recordings import read_recording

    recording = read_recording(source.file)
    inner = Source(recording.model, f"{Path(recording.name).stem}.onnx")
    # An uploaded recording would go with its scratch folder.
    return inner, source.path or Path(shutil.copy(source.file, inner.scratch / "recording"))
