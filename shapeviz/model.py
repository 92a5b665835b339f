"""`load`, and the `Model` that it returns."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import TYPE_CHECKING, Any

from shapeviz.errors import ShapevizError
from shapeviz.pipeline.cache import Cache
from shapeviz.reading.source import ModelInput, Source
from shapeviz.settings import Settings

# Everything heavy is imported on use, so that `import shapeviz` and `load` return at once.
if TYPE_CHECKING:
    from shapeviz.pipeline.workspace import Workspace
    from shapeviz.results.constants import ConstantsResult
    from shapeviz.results.placement import PlacementResult


def load(model: ModelInput, settings: Settings | None = None, **changes: Any) -> Model:
    """Open a model. As a cell's last line, the result shows the explorer.

    Args:
        model: A path, bytes, an `onnx.ModelProto`, or a model in ONNX's text syntax.
        settings: The session and sizes that the model's methods start from.
        changes: Fields of `Settings`, such as `level="disabled"`.
    """
    return Model(Source(model), (settings or Settings()).replace(**changes))


class Model:
    """A loaded model. Its methods wait for their answer, and take any field of `Settings`."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.name = source.name
        self.settings = settings
        self._source = source
        self._parts = Cache()
        threading.Thread(target=self._read_ahead, daemon=True).start()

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
        from shapeviz.pipeline.sightings import record

        record(self._workspace, self._settings(changes, provider=provider), path)
        return self.placement(provider, **changes | {"recording": path, "log": None})

    @property
    def _workspace(self) -> Workspace:
        def create() -> Workspace:
            from shapeviz.pipeline.workspace import Workspace

            return Workspace(self._source)

        return self._parts.get("workspace", create)

    def _read_ahead(self) -> None:
        with contextlib.suppress(ShapevizError):  # The first method that waits raises it again.
            self._workspace.read()

    def _settings(self, changes: dict[str, Any], **given: Any) -> Settings:
        """The model's settings, with the arguments that the caller did not leave at None."""
        changes |= {name: value for name, value in given.items() if value is not None}
        return self.settings.replace(**changes)
