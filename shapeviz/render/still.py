"""One level as SVG or DOT, where there is no browser to draw it."""

from __future__ import annotations

import textwrap
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

import graphviz

from shapeviz.errors import printable
from shapeviz.scene.sharing import Part

_INK, _FAINT, _LINE, _PANEL = "#1c2330", "#606b7c", "#a3acba", "#f5f6f8"
_WIDTH, _MARGIN, _LINE_HEIGHT = 900, 16, 18
_TIMELINE_HEIGHT, _MOST_BUFFERS = 180, 40
_CHAR_SHARE = 0.56
"""A character's width over its size, on average."""


@dataclass(frozen=True)
class Still:
    """`level`, `view` and `colouring` are parts of a scene."""

    title: str
    lines: Sequence[str]
    view: Part
    level: Part
    colouring: Part | None
    timeline: tuple[Part, Sequence[str]] | None = None
    """With the names of its values. It is drawn in place of the level."""

    def mix(self, box: Part) -> list[tuple[Part, int]]:
        """The legend entries of a box's nodes, with their counts."""
        if not self.colouring:
            return []
        marks = self.colouring["marks"]
        nodes = [box["node"]] if box["kind"] == "node" else self.view["order"][slice(*box["span"])]
        counts = Counter(entry for node in nodes for entry in marks["list"][marks["of"][node]])
        return [(self.colouring["entries"][at], counts[at]) for at in sorted(counts)]

    def copied_edges(self) -> set[int]:
        """Those that carry a copy to a node of their target."""
        readers: dict[int, set[int]] = {}
        for copy in self.colouring["copies"] if self.colouring else ():
            readers.setdefault(copy["value"], set()).update(copy["readers"])
        found = set()
        for at, edge in enumerate(self.level["edges"]):
            inside = self.view["order"][slice(*self.level["boxes"][edge["target"]]["span"])]
            if any(not readers[v].isdisjoint(inside) for v in edge["values"] if v in readers):
                found.add(at)
        return found


def still_bundle(still: Still, mark: str) -> dict[str, str]:
    """A notebook's output. JupyterLab shows SVG only in a trusted notebook, so it is also HTML."""
    svg, text = still_svg(still, mark), "\n".join(still.lines)
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    image = f'<img class="{mark}" src="{source}" alt="{escape(text)}">'
    return {"image/svg+xml": svg, "text/html": image, "text/plain": text}


def error_bundle(text: str, mark: str) -> dict[str, str]:
    """The mark lets a live explorer, which shows the error itself, hide this."""
    return {"text/html": f'<pre class="{mark}">{escape(text)}</pre>', "text/plain": text}


def still_svg(still: Still, mark: str = "shapeviz") -> str:
    """It has its own white page, so that it reads in any theme. `mark` is its id."""
    lines = [
        row for line in still.lines for row in textwrap.wrap(line, 140, subsequent_indent="  ")
    ]
    rows = [_text(still.title, _MARGIN, 26, 15, bold=True, room=_WIDTH)]
    rows += [_text(line, _MARGIN, 48 + at * _LINE_HEIGHT, 12) for at, line in enumerate(lines)]
    x, y = _MARGIN, 52 + len(lines) * _LINE_HEIGHT
    for entry in still.colouring["entries"] if still.colouring else ():
        label = f"{entry['label']} {entry['note']}"[:48].strip() + f" ({entry['count']:,})"
        width = round(30 + len(label) * 11 * _CHAR_SHARE)
        if x + width > _WIDTH:
            x, y = _MARGIN, y + _LINE_HEIGHT
        rows += [
            _rectangle([x, y - 9, 10, 10], entry["colour"], radius=3),
            _text(label, x + 15, y, 11),
        ]
        x += width
    level = still.level
    if still.timeline:
        shapes = list(_lifetimes(*still.timeline))
        level = {"width": _WIDTH - 2 * _MARGIN, "height": _TIMELINE_HEIGHT}
    else:
        shapes = [*_edges(still, mark), *_boxes(still)]
    scale = min(1, (_WIDTH - 2 * _MARGIN) / level["width"])
    left, top = (_WIDTH - level["width"] * scale) / 2, y + _MARGIN
    height = round(top + level["height"] * scale + _MARGIN)
    return (
        f'<svg id="{mark}" xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="system-ui,Helvetica,Arial,sans-serif">'
        f'<marker id="{mark}-tip" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" '
        f'markerHeight="6" markerUnits="userSpaceOnUse" orient="auto">'
        f'<path d="M0 0L6 3L0 6z" fill="{_LINE}"/></marker>'
        f"{_rectangle([0, 0, _WIDTH, height], '#fff')}{''.join(rows)}"
        f'<g transform="translate({left:.0f} {top}) scale({scale:.3f})">'
        f"{''.join(shapes)}</g></svg>"
    )


def _lifetimes(timeline: Part, names: Sequence[str]) -> Iterator[str]:
    """A row for each of the largest buffers, and a bar for each tensor in it."""
    for at, decision in enumerate(timeline["decisions"]):
        yield _rectangle([90 * at, 0, 10, 10], decision["colour"], radius=3)
        yield _text(decision["label"], 90 * at + 15, 9, 11)
    device = timeline["devices"][0]
    buffers, step = device["buffers"], (_WIDTH - 2 * _MARGIN) / max(1, len(device["live"]))
    largest = sorted(range(len(buffers)), key=lambda at: -(buffers[at][0] or 0))[:_MOST_BUFFERS]
    height = min(26, (_TIMELINE_HEIGHT - 20) // max(1, len(largest)))
    tops = {buffer: 20 + row * height for row, buffer in enumerate(sorted(largest))}

    def bar(buffer: int, first: int, last: int) -> list[int]:
        return [
            round(first * step),
            tops[buffer],
            max(1, round((last + 1 - first) * step)),
            height - 1,
        ]

    for buffer in tops:
        yield _rectangle(bar(buffer, *buffers[buffer][1:3]), "#dde1e7", radius=0)
    for value, buffer, decision, first, last, _ in device["tenants"]:
        if buffer in tops:
            x, y, width, _ = area = bar(buffer, first, last)
            yield _rectangle(area, timeline["decisions"][decision]["colour"], radius=0)
            if height > 12 and width > 30:
                yield _text(names[value], x + 4, y + height // 2 + 3, 10, "#fff", room=width - 8)


def _edges(still: Still, mark: str) -> Iterator[str]:
    copied = still.copied_edges()
    for at, edge in enumerate(still.level["edges"]):
        if path := edge["path"]:
            ink = f'stroke="{_LINE}"'
            if still.colouring and at in copied:
                ink = f'stroke="{still.colouring["copyColour"]}" stroke-dasharray="5 3"'
            curve = f"M{path[0]} {path[1]}C{' '.join(map(str, path[2:]))}"
            yield f'<path d="{curve}" fill="none" {ink} marker-end="url(#{mark}-tip)"/>'


def _boxes(still: Still) -> Iterator[str]:
    for box in still.level["boxes"]:
        x, y, width, height = box["at"]
        if box["kind"] in ("in", "out"):
            yield _rectangle(box["at"], _PANEL, _LINE, height // 2)
            yield _text(box["title"], x + 10, y + 15, 11, room=width - 12)
            continue
        mix = still.mix(box)
        if box["kind"] == "node" and len(mix) == 1:
            colour = mix[0][0]["colour"]
            yield _rectangle(box["at"], f"{colour}2b", colour)
        else:
            yield _rectangle(box["at"], _PANEL, _LINE)
            left, total = x + 8.0, sum(count for _, count in mix)
            for entry, count in mix:
                share = (width - 16) * count / total
                bar = [round(left), y + height - 6, max(2, round(share)), 4]
                yield _rectangle(bar, entry["colour"], radius=0)
                left += share
        yield _text(box["title"], x + 8, y + 15, 12, bold=True, room=width - 12)
        yield _text(_caption(box, mix), x + 8, y + 27, 10, _FAINT, room=width - 12)


def _caption(box: Part, mix: list[tuple[Part, int]]) -> str:
    tags = Counter[str]()
    for entry, count in mix:
        tags[entry["tag"]] += count
    tags.pop("", None)
    if box["kind"] == "node":
        return " · ".join([box["subtitle"], *tags])
    counts = [f"{count:,} {tag}" for tag, count in tags.items()]
    return " · ".join([box["subtitle"], *counts[: len(counts) == 1]])


def _rectangle(at: Sequence[int], fill: str, stroke: str = "none", radius: int = 6) -> str:
    geometry = 'x="{}" y="{}" width="{}" height="{}"'.format(*at)
    return f'<rect {geometry} rx="{radius}" fill="{fill}" stroke="{stroke}"/>'


def _text(
    text: str, x: int, y: int, size: int, fill: str = _INK, *, bold: bool = False, room: int = 0
) -> str:
    most = int(room / size / _CHAR_SHARE)
    shown = f"…{text[1 - most :]}" if 1 < most < len(text) else text
    weight = ' font-weight="600"' * bold
    look = f'font-size="{size}" fill="{fill}"{weight}'
    return f'<text x="{x}" y="{y}" {look}>{escape(printable(shown))}</text>'


def still_dot(still: Still) -> str:
    def label(*lines: str) -> str:
        # Graphviz reads backslashes, and also entities, in a plain label.
        inert = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in lines if line)
        return str(graphviz.nohtml("\\n".join(inert)))

    dot = graphviz.Digraph(
        graph_attr={"label": label(still.title), "labelloc": "t"},
        node_attr={"shape": "box", "style": "rounded,filled", "fillcolor": _PANEL},
    )
    for at, box in enumerate(still.level["boxes"]):
        mix = still.mix(box)
        colour = max(mix, key=lambda item: item[1])[0]["colour"] if mix else _LINE
        shape = {"group": "box3d", "node": "box"}.get(box["kind"], "oval")
        text = label(box["title"], _caption(box, mix))
        dot.node(str(at), text, shape=shape, color=colour, fillcolor=f"{colour}2b")
    copied = still.copied_edges()
    for at, edge in enumerate(still.level["edges"]):
        look = {"style": "dashed", "label": "copy"} if at in copied else {}
        dot.edge(str(edge["source"]), str(edge["target"]), **look)
    return str(dot.source)
