"""The explorer in a notebook, and what Python can read and set of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from shapeviz.errors import SettingsError, ShapevizError
from shapeviz.pipeline.latest import Latest
from shapeviz.render.files import write_text
from shapeviz.scene.verdict import bare_status
from shapeviz.settings import Settings

if TYPE_CHECKING:
    from shapeviz.pipeline.scene import Overlay, Scene
    from shapeviz.pipeline.workspace import Workspace
    from shapeviz.render.frame import Frame
    from shapeviz.render.still import Still

PANES = ("verdict", "controls", "graph", "timeline", "charts")
_COLOURINGS = ("placement", "dims", "buffer", "constants", "time")


class Selection(NamedTuple):
    """A node, by its first output's name, or a tensor."""

    kind: Literal["node", "tensor"]
    name: str


def checked_panes(panes: str | Sequence[str] | None) -> tuple[str, ...]:
    names = PANES if panes is None else (panes,) if isinstance(panes, str) else tuple(panes)
    if not {"graph", "timeline"} & set(names) or not set(names) <= set(PANES):
        raise SettingsError(
            f"Panes are {', '.join(PANES)}. Give graph, timeline or both among them."
        )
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
        self._workspace = workspace
        self._settings = settings
        self._panes = checked_panes(panes)
        self._overlays = dict(overlays or {})
        self._measure: dict[str, Any] | None = None
        if colouring not in (names := (*_COLOURINGS, *self._overlays)):
            raise _no_colouring(colouring, names)
        self._shared: dict[str, Any] = {"colouring": colouring}
        self._frames: list[Frame] = []
        self._latest = Latest()
        self._scene: Scene | None = None
        self._newest: Scene | None = None
        self._error: Exception | None = None
        self._is_started = False

    @property
    def settings(self) -> Settings:
        """What the controls show. Setting it updates the explorer in the background."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._change(lambda _: settings)

    @property
    def colouring(self) -> str:
        """`placement`, `dims`, `buffer`, `constants`, `time` or `custom`."""
        return str(self._shared["colouring"])

    @colouring.setter
    def colouring(self, name: str) -> None:
        if name not in (names := self._finished().colourings):
            raise _no_colouring(name, names)
        self._command(colouring=name)

    @property
    def step(self) -> int | None:
        """The timeline's step, from 0, once it rests."""
        return self._shared.get("step")

    @step.setter
    def step(self, step: int | None) -> None:
        self._command(step=step)

    @property
    def selection(self) -> Selection | None:
        """Set it to a `Selection`, to None, or to the name of a node or a tensor."""
        from shapeviz.pipeline.drawing import drawing_of

        if not (pick := self._shared.get("selection")):
            return None
        graph = drawing_of(self._workspace).graphs[pick["graph"]]
        if pick["kind"] == "node":
            return Selection("node", graph.network.nodes[pick["index"]].output)
        return Selection("tensor", graph.network.values[graph.values[pick["index"]]].name)

    @selection.setter
    def selection(self, selection: tuple[str, str] | str | None) -> None:
        from shapeviz.pipeline.drawing import drawing_of

        kind, name = selection if isinstance(selection, tuple) else (None, selection)
        self._command(selection=name and drawing_of(self._workspace).pick(name, kind))

    def colour_by(self, labels: Mapping[str, object], title: str = "Custom") -> Explorer:
        """Colour by your own labels or numbers. Keys are node names, outputs or op types."""
        from shapeviz.pipeline.scene import Overlay
        from shapeviz.scene.colourings.custom import custom_colouring

        colouring = custom_colouring(self._workspace.network, title, labels)
        self._overlays = self._overlays | {"custom": Overlay(title, colouring)}
        self._command(colouring="custom")
        self._refresh()
        return self

    def verify(self, inputs: Any = None) -> Explorer:
        """Run the model in ORT, and draw the measured bytes over the plan."""
        from shapeviz.runtime.feeds import read_feeds, sizes_in

        if inputs is not None:
            given = sizes_in(read_feeds(inputs, self._workspace.network))
            self._settings = self._settings.replace(sizes=[self._settings.sizes, given])
        self._measure = {"verify": True, "inputs": inputs}
        self._refresh()
        return self

    def wait(self) -> Explorer:
        """Return once the explorer has caught up with its settings."""
        self._finished()
        return self

    def save_html(self, path: str | os.PathLike[str]) -> Path:
        """Save it, at its present settings, as one file that needs no network and no Python."""
        from shapeviz.pipeline.answers import Answers
        from shapeviz.pipeline.pages import saved_page

        answers = Answers(self._workspace, self._settings, self._measure)
        return write_text(path, saved_page(answers, self._overlays, self._panes, self.colouring))

    def save_view(self, path: str | os.PathLike[str]) -> Path:
        """Save the level in view as .svg or .dot."""
        from shapeviz.render.still import still_dot, still_svg

        writers: dict[str, Callable[[Still], str]] = {".svg": still_svg, ".dot": still_dot}
        if (suffix := Path(path).suffix.lower()) not in writers:
            raise SettingsError(f"Cannot save a view as {suffix!r}. Use .svg or .dot.")
        return write_text(path, writers[suffix](self._still(self._finished())))

    def close(self) -> None:
        """Close its widgets. Running their cell again does this too."""
        for frame in self._frames:
            self._close_frame(frame)

    def widget(self) -> Any:
        """A new ipywidgets widget, to put in a layout of your own."""
        return self._open_frame().box

    def __repr__(self) -> str:
        return "\n".join(f"{line.label}: {line.text}" for line in self._finished().lines())

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from shapeviz.render import notebook

        if not notebook.has_browser():
            display(self.wait()._snapshot(), raw=True)
            return
        frame = self._open_frame()
        frame.display()
        notebook.when_cell_runs_again(lambda: self._close_frame(frame))

    def _open_frame(self) -> Frame:
        from shapeviz.render.frame import Frame

        frame = Frame(self._panes, self._shared, self._change, self._act)
        self._frames = [*self._frames, frame]
        self._refresh()
        return frame

    def _close_frame(self, frame: Frame) -> None:
        self._frames = [other for other in self._frames if other is not frame]
        frame.close()

    def _command(self, **changes: object) -> None:
        self._shared.update(changes)
        for frame in self._frames:
            frame.canvas.command(**changes)

    def _change(self, change: Callable[[Settings], Settings]) -> None:
        self._settings, self._measure = change(self._settings), None
        self._refresh()

    def _refresh(self) -> None:
        self._is_started = True
        self._latest.submit(self._update(self._settings))

    def _finished(self) -> Scene:
        if not self._is_started:
            self._refresh()
        self._latest.wait()
        if self._error or not self._scene:
            raise self._error or AssertionError("no scene was made")
        return self._scene

    def _update(self, settings: Settings) -> Iterator[None]:
        frames = self._frames
        try:
            from shapeviz.pipeline.answers import Answers
            from shapeviz.pipeline.scene import Scene

            scene = Scene(Answers(self._workspace, settings, self._measure), self._overlays)
            self._newest = scene
            for stage, parts in scene.stages():
                if stage == "status":
                    self._scene = scene
                for frame in frames:
                    frame.show(stage, parts)
                yield
            self._error = scene.answers.error
            if scene.answers.memory and not scene.answers.memory.measured:
                self._measure = None  # The run failed. Its message stays until the next change.
            for frame in frames if settings is self._settings else ():
                frame.settle(scene.answers)
            yield
            for frame in frames:
                frame.update_snapshot(self._snapshot)
            prepared = {}
            for key, part in scene.prepared() if frames else ():
                prepared[key] = part
                yield
            for frame in frames:
                frame.show("levels", prepared)
        except Exception as error:
            self._error = error
            text = (
                str(error)
                if isinstance(error, ShapevizError)
                else f"A fault in shapeviz: {error!r}"
            )
            for frame in frames:
                frame.show("status", bare_status(error=text))

    def _act(self, frame: Frame, action: str, detail: Any) -> None:
        """Serve a request from the browser."""
        from shapeviz.render.still import still_dot

        if (scene := self._scene or self._newest) is None:
            return
        if action == "part":
            # The browser may already show the progress of a scene that is not yet whole.
            if part := scene.part(detail) or (self._newest and self._newest.part(detail)):
                frame.canvas.answer({detail: part})
        elif action == "dot":
            frame.canvas.download("graph.dot", still_dot(self._still(scene)))
        elif action == "fix":
            from shapeviz.pipeline.fix import fix

            settings, dims = self._settings, scene.answers.dims
            if detail == "pin" and dims:  # At the sizes on the sliders, assumed ones included.
                shown = {dim.name: dim.value for dim in dims.sizes.free if dim.assumed}
                settings = settings.replace(sizes=[settings.sizes, shown])
            cure = partial(fix, self._workspace, settings, only=detail)
            frame.fix(self._workspace.source.name, cure)
        elif action == "verify":
            self.verify()
        elif action == "locate" and (memory := scene.answers.memory):
            graph = scene.drawing.indexed(memory.graph)
            for reuse in memory.locate(detail)[:1]:
                pick = {"kind": "value", "graph": graph.name, "index": graph.index[reuse.tenant]}
                self._command(selection=pick, step=memory.schedule.tensors[reuse.tenant].first_step)

    def _still(self, scene: Scene, place: str | None = None) -> Still:
        from shapeviz.render.still import Still

        place = place or self._shared.get("place") or f"{scene.drawing.file.name}:all:0"
        graph, variant, _ = place.split(":")
        return Still(
            scene.part("head")["name"],
            [f"{line.label}: {line.text}" for line in scene.lines()],
            scene.part(f"view:{graph}:{variant}"),
            scene.part(f"level:{place}"),
            scene.colouring(self.colouring, graph),
        )

    def _snapshot(self, mark: str = "shapeviz-still") -> dict[str, str]:
        """What a saved notebook shows where there is no kernel."""
        from shapeviz.render.still import still_bundle

        if self._error or not (scene := self._scene):
            return {"text/plain": str(self._error)}
        still = self._still(scene, f"{scene.drawing.file.name}:all:0")
        if "graph" not in self._panes:
            still = replace(still, colouring=None, timeline=scene.timeline())
        return still_bundle(still, mark)
