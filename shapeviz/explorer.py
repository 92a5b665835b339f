"""The explorer in a notebook, and what Python can read and set of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from shapeviz.errors import SettingsError
from shapeviz.presenter import Presenter
from shapeviz.render.files import write_text
from shapeviz.settings import Settings, checked_settings

if TYPE_CHECKING:
    from shapeviz.pipeline.scene import Overlay
    from shapeviz.pipeline.workspace import Workspace
    from shapeviz.render.still import Still

PANES = ("verdict", "controls", "graph", "timeline", "charts")
_COLOURINGS = ("placement", "dims", "buffer", "constants", "time")


class Selection(NamedTuple):
    """A node, by its first output's name, or a tensor."""

    kind: Literal["node", "tensor"]
    name: str


def checked_panes(panes: str | Sequence[str] | None) -> tuple[str, ...]:
    names = PANES if panes is None else (panes,) if isinstance(panes, str) else tuple(panes)
    if unknown := [name for name in names if name not in PANES]:
        raise SettingsError(f"No pane named {unknown[0]!r}. Use some of: {', '.join(PANES)}.")
    if not {"graph", "timeline"} & set(names):
        raise SettingsError("Give graph, timeline or both among the panes.")
    return names


def _no_colouring(name: str, names: Sequence[str]) -> SettingsError:
    return SettingsError(f"No colouring named {name!r}. Use one of: {', '.join(names)}.")


class Explorer:
    """Made by `Model.show`. It displays itself; each display is a widget of its own."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        panes: str | Sequence[str] | None = None,
        colouring: str = "placement",
        overlays: Mapping[str, Overlay] | None = None,
    ) -> None:
        if colouring not in (names := (*_COLOURINGS, *(overlays or ()))):
            raise _no_colouring(colouring, names)
        if colouring == "time" and not settings.log:
            raise SettingsError("Colouring by time needs a profile of ORT's. Give it as log=.")
        self._presenter = Presenter(
            workspace, settings, checked_panes(panes), colouring, overlays or {}
        )

    @property
    def settings(self) -> Settings:
        """What the controls show. Setting it updates the explorer in the background."""
        return self._presenter.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._presenter.change(lambda _: checked_settings(settings))

    @property
    def colouring(self) -> str:
        """`placement`, `dims`, `buffer`, `constants`, `time` or `custom`."""
        return str(self._presenter.shared["colouring"])

    @colouring.setter
    def colouring(self, name: str) -> None:
        if name not in (names := self._presenter.finished().colourings):
            raise _no_colouring(name, names)
        self._presenter.command(colouring=name)

    @property
    def step(self) -> int | None:
        """The timeline's step, from 0, once it rests."""
        return self._presenter.shared.get("step")

    @step.setter
    def step(self, step: int | None) -> None:
        if not isinstance(step, Integral | None):
            raise SettingsError(f"The step is {step!r}. Give a whole number, or None.")
        self._presenter.command(step=None if step is None else int(step))

    @property
    def selection(self) -> Selection | None:
        """Set it to a `Selection`, to None, or to the name of a node or a tensor."""
        from shapeviz.pipeline.drawing import drawing_of

        if not (pick := self._presenter.shared.get("selection")):
            return None
        graph = drawing_of(self._presenter.workspace).graphs[pick["graph"]]
        if pick["kind"] == "node":
            return Selection("node", graph.network.nodes[pick["index"]].output)
        return Selection("tensor", graph.network.values[graph.values[pick["index"]]].name)

    @selection.setter
    def selection(self, selection: tuple[str, str] | str | None) -> None:
        from shapeviz.pipeline.drawing import drawing_of

        kind, name = selection if isinstance(selection, tuple) else (None, selection)
        if kind not in (None, "node", "tensor"):
            raise SettingsError(f"A selection is a node or a tensor, not {kind!r}.")
        self._presenter.command(
            selection=name and drawing_of(self._presenter.workspace).pick(name, kind)
        )

    def colour_by(self, labels: Mapping[str, object], title: str = "Custom") -> Explorer:
        """Colour by your own labels or numbers. Keys are node names, outputs or op types."""
        from shapeviz.pipeline.scene import Overlay
        from shapeviz.scene.colourings.custom import custom_colouring

        colouring = custom_colouring(self._presenter.workspace.network, title, labels)
        self._presenter.overlays = self._presenter.overlays | {"custom": Overlay(title, colouring)}
        self._presenter.command(colouring="custom")
        self._presenter.refresh()
        return self

    def verify(self, inputs: Any = None) -> Explorer:
        """Run the model in ORT, and draw the measured bytes over the plan."""
        self._presenter.verify(inputs)
        return self

    def wait(self) -> Explorer:
        """Return once the explorer has caught up with its settings."""
        self._presenter.finished()
        return self

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        """Save it, at its present settings, as one file that needs no network and no Python."""
        from shapeviz.pipeline.answers import Answers
        from shapeviz.pipeline.pages import saved_page

        answers = Answers(
            self._presenter.workspace, self._presenter.settings, self._presenter.measure
        )
        return write_text(
            path,
            saved_page(answers, self._presenter.overlays, self._presenter.panes, self.colouring),
        )

    def save_view(self, path: str | os.PathLike[str]) -> Path:
        """Save the level in view as .svg or .dot."""
        from shapeviz.render.still import still_dot, still_svg

        writers: dict[str, Callable[[Still], str]] = {".svg": still_svg, ".dot": still_dot}
        if (suffix := Path(path).suffix.lower()) not in writers:
            raise SettingsError(f"Cannot save a view as {suffix!r}. Use .svg or .dot.")
        return write_text(path, writers[suffix](self._presenter.still(self._presenter.finished())))

    def close(self) -> None:
        """Close its widgets. Running their cell again does this too."""
        for frame in self._presenter.frames:
            self._presenter.close_frame(frame)

    def widget(self) -> Any:
        """A new ipywidgets widget, to put in a layout of your own."""
        return self._presenter.open_frame().box

    def __repr__(self) -> str:
        return "\n".join(
            f"{line.label}: {line.text}" for line in self._presenter.finished().lines()
        )

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from shapeviz.render import notebook

        if not notebook.has_browser():
            self.wait()
            display(self._presenter.snapshot(), raw=True)
            return
        self._presenter.open_frame(is_displayed=True)
