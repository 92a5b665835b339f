"""Gather all of a scene into one saved page."""

from collections.abc import Mapping, Sequence

from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.cache import collector_paused
from shapeviz.pipeline.scene import Overlay, Scene
from shapeviz.render.page import page_html
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import without_paths


@collector_paused()
def saved_page(
    answers: Answers, overlays: Mapping[str, Overlay], panes: Sequence[str], colouring: str
) -> str:
    """The first picture, the answers, and the rest: a browser unpacks them in that order."""
    answers.workspace.start_ort(answers.settings)
    scene = Scene(answers, overlays)
    picture: dict[str, Part] = {}
    first: dict[str, Part] = {}
    for stage, parts in scene.stages():
        (picture if stage == "picture" else first).update(parts)
        if answers.error:
            raise answers.error
    rest = {key: part for key, part in scene.remainder() if key not in first and key not in picture}
    for parts in (first, rest):
        parts |= {key: without_paths(parts[key]) for key in parts if key.startswith("table:")}
    return page_html(answers.workspace.source.name, [picture, first, rest], panes, colouring)
