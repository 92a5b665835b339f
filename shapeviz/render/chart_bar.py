"""The row under the explorer that opens a plotly chart. Plotly is not loaded before then."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import ipywidgets

from shapeviz.render.notebook import close_all

if TYPE_CHECKING:
    from shapeviz.pipeline.answers import Answers

_NO_CHART = "None"


class ChartBar:
    def __init__(self, verify: Callable[[], None]) -> None:
        self._charts: dict[str, Callable[[], Any]] = {}
        self._figure: Any = None
        self._choice = ipywidgets.Dropdown(description="Chart", options=[_NO_CHART])
        self._choice.observe(self._draw, "value")
        self._verify = ipywidgets.Button(
            description="Measure a real run",
            tooltip="Run the model in ORT on random inputs, and draw the bytes over the plan",
        )
        self._verify.on_click(lambda _: verify())
        self._row = ipywidgets.HBox([self._choice, self._verify])
        self._row.add_class("shapeviz-controls")
        self.box = ipywidgets.VBox([self._row])
        self.box.add_class("shapeviz-charts")

    def show(self, answers: Answers) -> None:
        charts: dict[str, Callable[[], Any]] = {}
        if answers.placement:
            charts["Copies by cause"] = answers.placement.chart
        if memory := answers.memory:
            for by in ("tensor", "module", "dims"):
                charts[f"What fills the peak, by {by}"] = partial(memory.chart, by)
            for dim in memory.sizes.free:
                charts[f"Peak against {dim.name}"] = partial(memory.chart, against=dim.name)
        self._verify.disabled = not memory or memory.timeline.device != "cpu"
        old, self._charts = self._charts, charts
        if list(old) != list(charts):
            self._choice.options = [_NO_CHART, *charts]
        self._draw()

    def _draw(self, _: object = None) -> None:
        chart = self._charts.get(self._choice.value)
        if chart and self._figure is not None:
            # A new widget would send plotly's 5 MB script again.
            figure = chart()
            self._figure.data = []
            self._figure.layout = figure.layout
            self._figure.add_traces(figure.data)
        elif chart:
            from plotly.graph_objects import FigureWidget

            self._figure = FigureWidget(chart())
            self.box.children = [self._row, self._figure]
        elif self._figure is not None:
            self.box.children = [self._row]
            close_all(self._figure)
            self._figure = None
