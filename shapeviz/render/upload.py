"""An upload button for files of any size.

ipywidgets' own sends a file as one message, and Jupyter's server drops those over 10 MiB.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anywidget

from shapeviz.render.bundles import script


class Upload(anywidget.AnyWidget):
    """`arrived` gets the file, which lasts as long as this widget, and the user's name for it."""

    _esm = script("upload.js")

    def __init__(self, arrived: Callable[[Path, str], None]) -> None:
        super().__init__()
        self._arrived = arrived
        self._folder = tempfile.TemporaryDirectory(prefix="shapeviz-", ignore_cleanup_errors=True)
        self._count = 0
        self.on_msg(self._take)

    def _take(self, _: object, message: dict[str, Any], buffers: Sequence[memoryview]) -> None:
        self._count += message["isFirst"]
        path = Path(self._folder.name, str(self._count))
        with path.open("ab") as file:
            file.writelines(buffers)
        self.send({})
        if message["isLast"]:
            self._arrived(path, message["name"])
