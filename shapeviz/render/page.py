"""The explorer as one HTML file that needs no network and no Python."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from shapeviz.render.bundles import bundle, script, static_text

# The policy makes the browser refuse any request, whatever a model's names hold.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def page_html(
    title: str, stages: Iterable[Mapping[str, object]], panes: Sequence[str], colouring: str
) -> str:
    bundles = (
        f'<script type="text/plain" data-bundle>{b64encode(bundle(parts)).decode()}</script>'
        for parts in stages
    )
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{escape(title)} · shapeviz</title><link rel="icon" href="data:,">',
        f"<style>{static_text('explorer.css')}{static_text('page.css')}</style></head><body>",
        f'<main data-panes="{escape(" ".join(panes))}"',
        f'data-colouring="{escape(colouring)}"></main>',
        *bundles,
        f'<script type="module">{script("page.js")}</script></body></html>',
    ]
    return "\n".join(lines)
