"""Run the analyses for both sides of a comparison."""

from collections.abc import Sequence

from shapeviz.errors import SettingsError
from shapeviz.explorer import Explorer
from shapeviz.pipeline.memory import memory_of
from shapeviz.pipeline.placement import placement_of
from shapeviz.pipeline.workspace import Workspace
from shapeviz.results.diff import DiffResult, Side
from shapeviz.settings import Settings


def compare(*sides: tuple[Workspace, Settings]) -> DiffResult:
    if any(settings.provider or settings.session_file for _, settings in sides):
        # Left out, the provider is CUDA for placement but the CPU for memory.
        sides = tuple((workspace, _with_provider(settings)) for workspace, settings in sides)
    for workspace, settings in sides:
        workspace.start_ort(settings)
    before, after = map(_analysed, ("Before", "After"), sides)
    workspace, settings = sides[1]

    def show(result: DiffResult, panes: str | Sequence[str]) -> Explorer:
        from shapeviz.pipeline.drawing import drawing_of
        from shapeviz.pipeline.scene import Overlay
        from shapeviz.scene.colourings.changes import changes_colouring
        from shapeviz.scene.verdict import diff_lines

        colouring = changes_colouring(result, drawing_of(workspace).file)
        overlays = {"change": Overlay("Change", colouring, diff_lines(result))}
        return Explorer(workspace, settings, panes, "change", overlays)

    return DiffResult(before, after, _show=show)


def _with_provider(settings: Settings) -> Settings:
    is_named = settings.provider or settings.session_file
    return settings if is_named else settings.replace(provider=settings.placement_provider)


def _analysed(label: str, side: tuple[Workspace, Settings]) -> Side:
    try:
        return Side(placement_of(*side), memory_of(*side))
    except SettingsError as error:
        raise SettingsError(f"{label} ({side[0].source.name}): {error}") from error
