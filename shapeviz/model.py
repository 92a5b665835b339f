"""`load`, and the `Model` that it returns."""

from __future__ import annotations

import contextlib
import copy
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapeviz.explorer import Explorer
from shapeviz.reading.opening import open_source
from shapeviz.reading.source import ModelInput, Source
from shapeviz.settings import Settings, checked_settings

# Everything heavy is imported on use, so that `import shapeviz` is quick.
if TYPE_CHECKING:
    from shapeviz.render.picker import Picker
    from shapeviz.results.check import CheckResult
    from shapeviz.results.constants import ConstantsResult
    from shapeviz.results.diff import DiffResult
    from shapeviz.results.dims import DimsResult
    from shapeviz.results.fix import FixResult
    from shapeviz.results.memory import MemoryResult
    from shapeviz.results.placement import PlacementResult
    from shapeviz.runtime.feeds import GivenInputs


def load(
    model: ModelInput, settings: Settings | None = None, *, name: str | None = None, **changes: Any
) -> Model:
    """Open a model. As a cell's last line, the result shows the explorer.

    Args:
        model: A path, bytes, an `onnx.ModelProto`, a model in ONNX's text syntax, or a
            recording.
        settings: The session and sizes that the model's methods start from.
        name: What to call a model that has no file.
        changes: Fields of `Settings`, such as `level="disabled"`.
    """
    source, recording = open_source(model, name)
    if recording:
        changes["recording"] = recording
    return Model(source, checked_settings(settings or Settings()).replace(**changes))


def explore() -> Picker:
    """The explorer with no model in it: type a path, upload a file or choose an example."""
    from shapeviz.examples import ALL
    from shapeviz.render.picker import Picker

    return Picker(load, ALL)


def diff(before: Model | ModelInput, after: Model | ModelInput, **changes: Any) -> DiffResult:
    """Compare two models, or one under two settings: `diff(model, model.using(level="basic"))`.

    `changes` are fields of `Settings`, for both sides.
    """
    from shapeviz.pipeline.compare import compare

    sides = [
        (item if isinstance(item, Model) else load(item)).using(**changes)
        for item in (before, after)
    ]
    return compare(*((side._workspace, side.settings) for side in sides))


class Model:
    """A loaded model. Its methods wait for their answer, and take any field of `Settings`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        # Not in the thread: two threads that import parts of onnx at once can deadlock.
        from shapeviz.pipeline.workspace import Workspace

        self.name = source.name
        self.settings = settings
        self._workspace = Workspace(source)
        self._explorer: Explorer | None = None
        threading.Thread(target=self._read_ahead, daemon=True).start()

    def memory(
        self,
        sizes: Any = None,
        *,
        verify: bool = False,
        inputs: GivenInputs | None = None,
        **changes: Any,
    ) -> MemoryResult:
        """ORT's allocation plan, its peak, and the reuses that will fail.

        Args:
            sizes: As in `Settings`.
            verify: Run the model on the CPU, and lay the measured bytes beside the plan's.
            inputs: An .npz file or a dict of arrays, to take sizes from and to verify with.
        """
        from shapeviz.pipeline.memory import memory_on_inputs

        settings = self._settings(changes, sizes=sizes)
        return memory_on_inputs(self._workspace, settings, inputs, verify)

    def dims(self, sizes: Any = None, **changes: Any) -> DimsResult:
        """Which dims are the same, and every tensor's shape, size and upper bound."""
        from shapeviz.pipeline.dims import dims_of

        return dims_of(self._workspace, self._settings(changes, sizes=sizes))

    def constants(self, **changes: Any) -> ConstantsResult:
        """Which constants are one object, which ORT merges, and which are only equal."""
        from shapeviz.pipeline.constants import constants_of

        return constants_of(self._workspace, self._settings(changes))

    def placement(self, provider: str | None = None, **changes: Any) -> PlacementResult:
        """Which nodes run on the CPU and why, and which tensors are copied."""
        from shapeviz.pipeline.placement import placement_of

        return placement_of(self._workspace, self._settings(changes, provider=provider))

    def record(
        self, path: str | os.PathLike[str], provider: str | None = None, **changes: Any
    ) -> PlacementResult:
        """Observe an installed provider, and save its placement as a file that `load` opens."""
        from shapeviz.pipeline.placement import placement_of
        from shapeviz.pipeline.sightings import record

        settings = self._settings(changes, provider=provider)
        record(self._workspace, settings, path)
        return placement_of(self._workspace, settings.replace(recording=path, log=None))

    def check(
        self, *, max_copies: int | None = None, max_peak: int | str | None = None, **changes: Any
    ) -> CheckResult:
        """Whether no reuse fails in the given ranges, and copies and the peak are within limits."""
        from shapeviz.pipeline.check import check

        return check(self._workspace, self._settings(changes), max_copies, max_peak)

    def fix(
        self,
        path: str | os.PathLike[str],
        *,
        only: str | Sequence[str] | None = None,
        dequantize: bool = False,
        inputs: GivenInputs | None = None,
        **changes: Any,
    ) -> FixResult:
        """Write a cured model, once a run of both shows equal outputs. Given sizes are pinned.

        Args:
            only: The cures to try, by name.
            dequantize: Also undo dynamic quantisation, which changes the outputs.
            inputs: An .npz file or a dict of arrays to run both models on.
        """
        from shapeviz.pipeline.fix import fix

        settings = self._settings(changes)
        return fix(self._workspace, settings, path, only=only, dequantize=dequantize, inputs=inputs)

    def using(self, **changes: Any) -> Model:
        """The same model under other settings. It shares all that has been worked out so far."""
        other = copy.copy(self)
        other.settings, other._explorer = self._settings(changes), None
        return other

    def show(
        self,
        panes: str | Sequence[str] | None = None,
        colouring: str = "placement",
        **changes: Any,
    ) -> Explorer:
        """A new explorer. `panes` picks among verdict, controls, graph, timeline and charts."""
        self._explorer = Explorer(self._workspace, self._settings(changes), panes, colouring)
        return self._explorer

    @property
    def explorer(self) -> Explorer:
        """The explorer that was last shown, for reading and setting its selection."""
        return self._explorer or self.show()

    def save_html(
        self, path: str | os.PathLike[str], panes: str | Sequence[str] | None = None, **changes: Any
    ) -> Path:
        """Save the explorer as one file that needs no network and no Python."""
        return Explorer(self._workspace, self._settings(changes), panes).save_html(path)

    def __repr__(self) -> str:
        return f"<shapeviz.Model {self.name!r}>"

    def _ipython_display_(self) -> None:
        self.show()._ipython_display_()

    def _read_ahead(self) -> None:
        with contextlib.suppress(Exception):  # The first method that waits raises it again.
            self._workspace.read()

    def _settings(self, changes: dict[str, Any], **given: Any) -> Settings:
        """The model's settings, with the arguments that the caller did not leave at None."""
        changes |= {name: value for name, value in given.items() if value is not None}
        return self.settings.replace(**changes)
