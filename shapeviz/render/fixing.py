"""What the button beside a finding does: write a cured copy, and show it beside the original."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from shapeviz.errors import ShapevizError
from shapeviz.render.markup import report_html
from shapeviz.render.notebook import close_all

if TYPE_CHECKING:
    from shapeviz.explorer import Explorer
    from shapeviz.results.fix import FixResult


class FixPanel:
    def __init__(self) -> None:
        self._message = ipywidgets.HTML()
        self.box = ipywidgets.VBox([self._message])
        self.box.add_class("shapeviz-fix")
        self._comparison: Explorer | None = None
        self._busy = threading.Lock()

    def start(self, model_name: str, fix: Callable[[Path], FixResult]) -> None:
        """The copy goes into the current folder, under a name that no file has."""
        if self._busy.acquire(blocking=False):
            stem = Path(model_name).stem
            paths = (Path(f"{stem}.fixed{f'-{n}' * (n > 1)}.onnx") for n in itertools.count(1))
            path = next(path for path in paths if not path.exists())
            self._close_comparison()
            self._message.value = "Curing the model, and running both versions in ORT…"
            threading.Thread(target=self._run, args=(fix, path), daemon=True).start()

    def close(self) -> None:
        self._close_comparison()
        close_all(self.box)

    def _run(self, fix: Callable[[Path], FixResult], path: Path) -> None:
        try:
            result = fix(path)
            self._message.value = report_html(result.report())
            if result.diff:
                self._comparison = result.diff.show()
                self.box.children = [self._message, self._comparison.widget()]
        except ShapevizError as error:
            self._message.value = (
                f'<span role="alert" class="mathjax_ignore">{escape(str(error))}</span>'
            )
        finally:
            self._busy.release()

    def _close_comparison(self) -> None:
        self.box.children = [self._message]
        if self._comparison:
            self._comparison.close()
