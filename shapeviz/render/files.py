"""Write a file whole or not at all, and never over a model, its weights or another input."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from shapeviz.errors import SettingsError

_PICTURES = (".html", ".htm", ".svg", ".dot")
_HEAD_CHARS = 24


def write_text(path: str | os.PathLike[str], text: str) -> Path:
    """It replaces only a picture, an empty file, or a file that starts as `text` does."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not _is_replaceable(target, text[:_HEAD_CHARS].encode()):
            raise SettingsError(f"{path} is another kind of file. Choose another name.")
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_text(text, "utf-8", errors="backslashreplace", newline="")
            draft.replace(target)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}.") from error
    return target


def _is_replaceable(target: Path, head: bytes) -> bool:
    if not target.is_file():
        return False
    with target.open("rb") as file:
        return target.suffix.lower() in _PICTURES or file.read(len(head)) in (b"", head)
