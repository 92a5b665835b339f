"""The empty explorer: type a path, upload a file or choose an example."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets

from shapeviz.errors import ShapevizError
from shapeviz.render import notebook
from shapeviz.render.upload import Upload

if TYPE_CHECKING:
    from shapeviz.model import Model

_HINT = "Open an ONNX model to see its placement, its dims and its memory plan."


class Picker:
    """Made by `shapeviz.explore`. `model` is the one that is open, if any."""

    def __init__(
        self, load: Callable[..., Model], examples: Mapping[str, Callable[[], Any]]
    ) -> None:
        self.model: Model | None = None
        self._load = load
        self._close_shown: Callable[[], None] = lambda: None
        path = ipywidgets.Text(placeholder="path/to/model.onnx", continuous_update=False)
        path.layout.flex = "1"
        upload = Upload(self._open)
        example = ipywidgets.Dropdown(options=[("Examples…", None), *((n, n) for n in examples)])
        example.layout.width = "auto"
        # Enter in an unchanged field sends no change.
        again = ipywidgets.Button(
            description="Reload", tooltip="Open the path again", disabled=True
        )
        again.layout.width = "auto"

        def open_path(_: object) -> None:
            # Windows puts quotation marks round a copied path.
            typed = path.value.strip().strip("\"'")
            again.disabled = not typed
            if typed:
                example.index = 0
                self._open(typed)

        path.observe(open_path, "value")
        again.on_click(open_path)
        example.observe(lambda e: self._open(examples[e.new](), e.new) if e.new else None, "value")
        self._row = ipywidgets.HBox([path, again, upload, example])
        self._message = ipywidgets.HTML(_HINT)
        self._message.add_class("mathjax_ignore")
        self._box = ipywidgets.VBox([self._row, self._message])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self._box)
        notebook.when_cell_runs_again(self._close)

    def _close(self) -> None:
        self._close_shown_model()
        notebook.close_all(self._box)

    def _close_shown_model(self) -> None:
        self._box.children = [self._row, self._message]
        self._close_shown()

    def _open(self, model: Any, name: str | None = None) -> None:
        self._close_shown_model()
        try:
            self.model = self._load(model, name=name)
        except ShapevizError as error:
            self.model = None
            self._message.value = f'<span role="alert">{escape(str(error))}</span>'
            return
        explorer = self.model.show()
        self._box.children = [self._row, explorer.widget()]
        self._close_shown = explorer.close
