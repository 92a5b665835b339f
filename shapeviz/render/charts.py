"""Plotly figures. Importing this module costs about a second, so it is imported on demand."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from plotly import graph_objects

from shapeviz.errors import SettingsError
from shapeviz.scene.palette import BLUE, GREY, ORANGE, RED
from shapeviz.words import counted, size_text

if TYPE_CHECKING:
    from shapeviz.results.memory import MemoryResult
    from shapeviz.results.placement import PlacementResult

_MOST_BARS = 12
_LONGEST_LABEL = 44
# It reads on a light and on a dark page.
_INK = "#7d8797"


def peak_chart(result: MemoryResult, by: str = "tensor") -> Any:
    breakdown = result.breakdown()
    bars: list[tuple[str, int | None, str]]
    if by == "tensor":
        bars = [
            (h.tensor, h.size_bytes, GREY if h.is_waiting else BLUE) for h in breakdown.by_tensor
        ]
        notes = [" (only held)" * holding.is_waiting for holding in breakdown.by_tensor]
    elif by in ("module", "dims"):
        shares = breakdown.by_module if by == "module" else breakdown.by_dims
        bars = [(share.name, share.size_bytes, BLUE) for share in shares]
        notes = [f" in {counted(len(share.tensors), 'tensor')}" for share in shares]
    else:
        raise SettingsError(f"The peak cannot be split by {by!r}. Use tensor, module or dims.")
    return _bar_chart(f"What fills the peak, by {by}", result.verdict, bars, notes)


def copies_chart(result: PlacementResult) -> Any:
    causes = [cause for cause in result.causes if cause.copies]
    bars = [(cause.title, cause.copied.known or cause.copied.exact, ORANGE) for cause in causes]
    notes = [
        f" in {counted(len(cause.copies), 'copy', 'copies')}"
        + f", {cause.copied.unknown:,} of unknown size" * bool(cause.copied.unknown)
        for cause in causes
    ]
    basis = f"{result.basis}{'' if causes else '. Nothing is copied.'}"
    return _bar_chart("Copies by cause", basis, bars, notes)


def scaling_chart(result: MemoryResult, dim: str) -> Any:
    points = result.peak_against(dim)
    peaks = [peak for _, peak in points]
    scale, unit = _unit(peaks)
    figure = _figure(f"Peak against {dim}", result.verdict, 320)
    figure.add_scatter(
        x=[size for size, _ in points],
        y=[None if peak is None else peak / scale for peak in peaks],
        text=list(map(size_text, peaks)),
        hovertemplate="%{x}: %{text}<extra></extra>",
        mode="lines+markers",
        line_color=BLUE,
    )
    if not any(peaks):
        figure.add_annotation(text="The peak is not known", showarrow=False, font_color=RED)
    figure.update_layout(xaxis_title=_inert(dim), yaxis_title=unit, yaxis_rangemode="tozero")
    return figure


def _bar_chart(
    title: str, basis: str, bars: Sequence[tuple[str, int | None, str]], notes: Sequence[str]
) -> Any:
    if len(bars) > _MOST_BARS:
        rest = [size for _, size, _ in bars[_MOST_BARS - 1 :]]
        others = (f"{len(rest):,} others", sum(filter(None, rest)), GREY)
        lacking = f", and {rest.count(None):,} of unknown size" * (None in rest)
        bars, notes = [*bars[: _MOST_BARS - 1], others], [*notes[: _MOST_BARS - 1], lacking]
    sizes = [size for _, size, _ in bars]
    scale, unit = _unit(sizes)
    figure = _figure(title, basis, 130 + 26 * len(bars))
    figure.add_bar(
        x=[(size or 0) / scale for size in sizes],
        y=list(range(len(bars))),
        text=[size_text(size) + note for size, note in zip(sizes, notes, strict=True)],
        hovertext=[_inert(name) for name, _, _ in bars],
        hoverinfo="text",
        marker_color=[colour for _, _, colour in bars],
        orientation="h",
        textposition="outside",
        cliponaxis=False,
    )
    labels = [
        name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}" for name, *_ in bars
    ]
    figure.update_xaxes(title=unit, range=[0, 1.35 * max(filter(None, sizes), default=1) / scale])
    figure.update_yaxes(
        tickvals=list(range(len(bars))),
        ticktext=[f"{_inert(label)} " for label in labels],
        autorange="reversed",
        showgrid=False,
    )
    return figure


def _figure(title: str, basis: str, height: int) -> Any:
    axis = {"gridcolor": "rgba(128,128,128,0.2)", "zeroline": False, "automargin": True}
    return graph_objects.Figure(
        layout={
            "template": "none",
            "title": {"text": f"{_inert(title)}<br><sup>{_inert(basis)}</sup>", "x": 0.01},
            "font": {"color": _INK, "size": 12},
            "height": height,
            # That button would upload the chart.
            "modebar": {"remove": ["sendChartToCloud"]},
            "margin": {"l": 10, "r": 20, "t": 70, "b": 40},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "xaxis": axis,
            "yaxis": axis,
        }
    )


def _unit(sizes: Sequence[int | None]) -> tuple[int, str]:
    largest = max(filter(None, sizes), default=1)
    power = min((largest.bit_length() - 1) // 10, 4)
    return 1024**power, size_text(1024**power).split()[1]


def _inert(text: str) -> str:
    """Plotly reads tags, entities and `$...$` in any text."""
    return html.escape(text, quote=False).replace("$", "&#36;")
