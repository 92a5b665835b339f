"""The anywidget that draws a scene. `static/widget.js` is its other half."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence

import anywidget
import traitlets

from shapeviz.render.bundles import bundle, json_text, script, static_text


class Canvas(anywidget.AnyWidget):
    """Each stage of a scene is a trait, not a message, so that a view which opens late has it."""

    _esm = script("widget.js")
    _css = static_text("explorer.css")

    picture = traitlets.Unicode().tag(sync=True)
    """Plain JSON, since a browser cannot unpack a bundle before its next frame."""
    structure = traitlets.Bytes().tag(sync=True)
    shapes = traitlets.Bytes().tag(sync=True)
    placement = traitlets.Bytes().tag(sync=True)
    verdict = traitlets.Bytes().tag(sync=True)
    sizes = traitlets.Bytes().tag(sync=True)
    levels = traitlets.Bytes().tag(sync=True)
    status = traitlets.Bytes().tag(sync=True)

    panes = traitlets.List(traitlets.Unicode()).tag(sync=True)
    snapshot = traitlets.Unicode().tag(sync=True)
    """The id of the still picture that a live view hides."""
    shared = traitlets.Dict().tag(sync=True)
    """What the browser reports."""
    order = traitlets.Dict().tag(sync=True)
    """What Python asks the browser to change."""

    def __init__(self, panes: Sequence[str], shared: Mapping[str, object]) -> None:
        snapshot = f"shapeviz-{secrets.token_hex(6)}"
        super().__init__(panes=list(panes), shared=dict(shared), snapshot=snapshot)
        self._sent: dict[str, list[str]] = {}
        self._orders = 0

    def push(self, stage: str, parts: Mapping[str, object]) -> None:
        """A key names its part's content, so a stage with the same keys need not go again."""
        if stage in ("verdict", "status") or self._sent.get(stage) != list(parts):
            self._sent[stage] = list(parts)
            setattr(self, stage, json_text(parts) if stage == "picture" else bundle(parts))

    def answer(self, parts: Mapping[str, object]) -> None:
        self.send({}, [bundle(parts)])

    def download(self, name: str, text: str) -> None:
        self.send({"name": name, "text": text})

    def command(self, **changes: object) -> None:
        self._orders += 1
        self.shared = {**self.shared, **changes}
        self.order = {**changes, "number": self._orders}
