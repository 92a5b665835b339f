"""Keep an explorer's widgets in step with its settings, and serve their requests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from shapeviz.errors import SettingsError, ShapevizError
from shapeviz.pipeline.latest import Latest
from shapeviz.scene.verdict import bare_status
from shapeviz.settings import Settings

if TYPE_CHECKING:
    from shapeviz.pipeline.scene import Overlay, Scene
    from shapeviz.pipeline.workspace import Workspace
    from shapeviz.render.frame import Frame
    from shapeviz.render.still import Still


class Presenter:
    """Scenes are made in a background thread, and only for the latest settings.

    Attributes:
        shared: The colouring, selection, step and place, as the browser last reported them.
        measure: The arguments of a real run to lay over the plan.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        panes: Sequence[str],
        colouring: str,
        overlays: Mapping[str, Overlay],
    ) -> None:
        self.workspace, self.settings, self.panes = workspace, settings, panes
        self.overlays = dict(overlays)
        self.shared: dict[str, Any] = {"colouring": colouring}
        self.measure: dict[str, Any] | None = None
        self.frames: list[Frame] = []
        self._latest = Latest()
        self._scene: Scene | None = None
        self._newest: Scene | None = None
        self._error: Exception | None = None
        self._is_started = False

    def open_frame(self, *, is_displayed: bool = False) -> Frame:
        from shapeviz.render.frame import Frame
        from shapeviz.render.notebook import when_cell_runs_again

        frame = Frame(self.panes, self.shared, self.change, self._act)
        if is_displayed:  # First, so that the browser loads the script while the picture is made.
            frame.display()
        self.frames = [*self.frames, frame]
        self.refresh()
        when_cell_runs_again(partial(self.close_frame, frame))
        return frame

    def close_frame(self, frame: Frame) -> None:
        self.frames = [other for other in self.frames if other is not frame]
        frame.close()

    def command(self, **changes: object) -> None:
        self.shared.update(changes)
        for frame in self.frames:
            frame.canvas.command(**changes)

    def change(self, change: Callable[[Settings], Settings]) -> None:
        self._adopt(change(self.settings), None)

    def verify(self, inputs: Any) -> None:
        from shapeviz.runtime.feeds import read_feeds, sizes_in

        settings = self.settings
        if inputs is not None:
            given = sizes_in(read_feeds(inputs, self.workspace.network))
            settings = settings.replace(sizes=[settings.sizes, given])
        self._adopt(settings, {"verify": True, "inputs": inputs})

    def _adopt(self, settings: Settings, measure: dict[str, Any] | None) -> None:
        if settings != self.settings and any(overlay.lines for overlay in self.overlays.values()):
            raise SettingsError("A comparison keeps its settings. Call diff again with others.")
        self.settings, self.measure = settings, measure
        self.refresh()

    def refresh(self) -> None:
        self._is_started = True
        self._latest.submit(self._update(self.settings))

    def finished(self) -> Scene:
        if not self._is_started:
            self.refresh()
        self._latest.wait()
        if self._error or not self._scene:
            raise self._error or AssertionError("no scene was made")
        return self._scene

    def _update(self, settings: Settings) -> Iterator[None]:
        frames = self.frames
        try:
            from shapeviz.pipeline.answers import Answers
            from shapeviz.pipeline.scene import Scene

            scene = Scene(Answers(self.workspace, settings, self.measure), self.overlays)
            self._newest = scene
            for stage, parts in scene.stages():
                if stage == "status":
                    self._scene = scene
                for frame in frames:
                    frame.show(stage, parts)
                yield
            self._error = scene.answers.error
            if self._error and scene.answers.measure is self.measure:
                self.measure = None  # The run failed. Its message stays until the next change.
            for frame in frames if settings is self.settings else ():
                frame.settle(scene.answers)
            yield
            for frame in frames:
                frame.update_snapshot(self.snapshot)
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

        if action == "part":
            # The browser may already show the progress of a scene that is not yet whole.
            parts = (scene.part(detail) for scene in (self._scene, self._newest) if scene)
            frame.canvas.answer({detail: next((part for part in parts if part is not None), None)})
        elif (scene := self._scene or self._newest) is None:
            return
        elif action == "dot":
            frame.canvas.download("graph.dot", still_dot(self.still(scene)))
        elif action == "fix":
            from shapeviz.pipeline.cures import sizes_to_pin
            from shapeviz.pipeline.fix import fix

            settings, dims = self.settings, scene.answers.dims
            if detail == "pin" and dims:
                settings = settings.replace(sizes=[settings.sizes, sizes_to_pin(dims.sizes.choice)])
            cure = partial(fix, self.workspace, settings, only=detail)
            frame.fix(self.workspace.source.name, cure)
        elif action == "verify":
            self.verify(None)
        elif action == "locate" and (memory := scene.answers.memory):
            graph = scene.drawing.indexed(memory.graph)
            for reuse in memory.locate(detail)[:1]:
                pick = {"kind": "value", "graph": graph.name, "index": graph.index[reuse.tenant]}
                self.command(selection=pick, step=memory.schedule.tensors[reuse.tenant].first_step)

    def still(self, scene: Scene, place: str | None = None) -> Still:
        from shapeviz.render.still import Still

        place = place or self.shared.get("place") or f"{scene.drawing.file.name}:all:0"
        graph, variant, _ = place.split(":")
        return Still(
            scene.part("head")["name"],
            [f"{line.label}: {line.text}" for line in scene.lines()],
            scene.part(f"view:{graph}:{variant}"),
            scene.part(f"level:{place}"),
            scene.colouring(self.shared["colouring"], graph),
        )

    def snapshot(self, mark: str = "shapeviz-still") -> dict[str, str]:
        """What a saved notebook shows where there is no kernel."""
        from shapeviz.render.still import error_bundle, still_bundle

        if self._error or not (scene := self._scene):
            return error_bundle(str(self._error), mark)
        still = self.still(scene, f"{scene.drawing.file.name}:all:0")
        if "graph" not in self.panes:
            still = replace(still, colouring=None, timeline=scene.timeline())
        return still_bundle(still, mark)
