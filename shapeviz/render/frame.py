"""One display of an explorer: the canvas, the controls, the charts and the still picture."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets
from IPython.display import DisplayHandle, display

from shapeviz.render.controls import Controls
from shapeviz.render.notebook import close_all
from shapeviz.render.widget import Canvas
from shapeviz.settings import Settings

if TYPE_CHECKING:
    from shapeviz.pipeline.answers import Answers
    from shapeviz.render.chart_bar import ChartBar
    from shapeviz.render.fixing import FixPanel
    from shapeviz.results.fix import FixResult

_FIRST_FRAME_SECONDS = 0.4


class Frame:
    """`shared` is kept up to date with what the browser reports."""

    def __init__(
        self,
        panes: Sequence[str],
        shared: dict[str, Any],
        change: Callable[[Callable[[Settings], Settings]], None],
        act: Callable[[Frame, str, Any], None],
    ) -> None:
        self.canvas = Canvas(panes, shared)
        self._is_drawn = threading.Event()

        def reported(event: Any) -> None:
            shared.update(event.new)
            if shared.get("place"):
                self._is_drawn.set()

        self.canvas.observe(reported, "shared")
        self.canvas.on_msg(lambda _, message, __: act(self, message["action"], message["detail"]))
        self.box = ipywidgets.Box([self.canvas])
        self.box.add_class("shapeviz-frame")
        self._panes, self._change, self._act = panes, change, act
        self._controls: Controls | None = None
        self._charts: ChartBar | None = None
        self._fixes: FixPanel | None = None
        self._still: DisplayHandle | None = None
        self._is_settled = self._is_closed = False
        self._lock = threading.Lock()

    def display(self) -> None:
        view = {"model_id": self.box.model_id, "version_major": 2, "version_minor": 0}
        bundle = {"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}
        display(bundle, raw=True)
        self._still = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, stage: str, parts: Mapping[str, object]) -> None:
        # Once there are answers, they stay until the next are whole, so that nothing flickers.
        if stage != "progress" or not self._is_settled:
            self.canvas.push("status" if stage == "progress" else stage, parts)
        if stage == "picture" and self._still and "graph" in self._panes:
            # On few cores, ORT and the analyses would hold up the browser's first frame.
            self._is_drawn.wait(_FIRST_FRAME_SECONDS)
            self._is_drawn.set()

    def settle(self, answers: Answers) -> None:
        """Bring the ipywidgets up to date, after the canvas."""
        with self._lock:  # Widgets made after `close` would never be closed.
            if not self._is_closed:
                self._settle(answers)

    def _settle(self, answers: Answers) -> None:
        from shapeviz.render.chart_bar import ChartBar
        from shapeviz.scene.shapes import slider_colours

        self._is_settled = True
        if "controls" in self._panes:
            if self._controls is None:
                self._controls = Controls(self._change)
                self.box.children = [*self.box.children, self._controls.box]
            dims, settings, placed = answers.dims, answers.settings, answers.placement
            free = dims.sizes.free if dims else None
            recorded = None
            if placed and settings.recording and not settings.log:
                recorded = settings.replace(provider=placed.provider, level=placed.level)
            self._controls.show(settings, free, slider_colours(dims) if dims else {}, recorded)
        if "charts" in self._panes:
            if self._charts is None:
                self._charts = ChartBar(lambda: self._act(self, "verify", None))
                self.box.children = [*self.box.children, self._charts.box]
            self._charts.show(answers)

    def fix(self, model_name: str, fix: Callable[[Path], FixResult]) -> None:
        from shapeviz.render.fixing import FixPanel

        if self._fixes is None:
            self._fixes = FixPanel()
            self.box.children = [*self.box.children, self._fixes.box]
        self._fixes.start(model_name, fix)

    def update_snapshot(self, snapshot: Callable[[str], dict[str, str]]) -> None:
        if self._still and not self._is_closed:
            self._still.update(snapshot(self.canvas.snapshot), raw=True)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._fixes:
            self._fixes.close()
        close_all(self.box)
        self.box.children = ()  # A layout of the user's may still hold the box.
