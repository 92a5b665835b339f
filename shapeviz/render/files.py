"""Write a file whole or not at all, and never over the model."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from shapeviz.errors import SettingsError


def write_text(path: str | os.PathLike[str], text: str, model: Path | None) -> Path:
    target = Path(path).expanduser()
    try:
        if model and target.exists() and target.samefile(model):
            raise SettingsError(f"{path} is the model itself. Choose another name.")
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_text(text, "utf-8", errors="backslashreplace")
            draft.replace(target)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}.") from error
    return target
