"""Colour by the user's own labels or numbers."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from numbers import Real

from shapeviz.errors import SettingsError
from shapeviz.graph import Network
from shapeviz.scene.colourings import Entry, Mark, colouring_part
from shapeviz.scene.palette import GREY, RAMP, series_colour
from shapeviz.scene.sharing import Part

_UNMARKED: Mark = ((Entry("No value", GREY, rank=1e9),), "")


def custom_colouring(network: Network, title: str, labels: Mapping[str, object]) -> Part:
    """Keys are node names, outputs or op types, tried in that order."""
    keys = [(node.name, node.output, node.op_type) for node in network.nodes]
    known = {key for names in keys for key in names}
    if strangers := [key for key in labels if key not in known]:
        raise SettingsError(
            f"No node, first output or op type is named {strangers[0]!r}. "
            "Search the explorer for the right name."
        )
    found = [next((labels[key] for key in names if key in labels), None) for names in keys]
    if all(isinstance(item, Real) and not isinstance(item, bool) for item in labels.values()):
        numbers = [float(item) if isinstance(item, Real) else None for item in found]
        return colouring_part(title, banded_marks(numbers))
    marks = {
        text: ((Entry(text, series_colour(at), tag=text, rank=at),), f"{title}: {text}")
        for at, text in enumerate(dict.fromkeys(map(str, labels.values())))
    }
    return colouring_part(
        title, (_UNMARKED if item is None else marks[str(item)] for item in found)
    )


def banded_marks(numbers: Sequence[float | None], unit: str = "") -> list[Mark]:
    """Numbers in a few bands, each with about as many distinct values as the next."""
    distinct = sorted(
        {number for number in numbers if number is not None and not math.isnan(number)}
    )
    count = min(len(RAMP), len(distinct))
    bands = [
        distinct[len(distinct) * at // count : len(distinct) * (at + 1) // count]
        for at in range(count)
    ]
    entries = [
        Entry(
            " to ".join(dict.fromkeys(f"{end:.4g}" for end in (band[0], band[-1]))) + unit,
            RAMP[at + len(RAMP) - count],
            rank=-at,
        )
        for at, band in enumerate(bands)
    ]
    tops = [band[-1] for band in bands]
    return [
        _UNMARKED
        if number is None or math.isnan(number)
        else ((entries[bisect_left(tops, number)],), f"{number:.6g}{unit}")
        for number in numbers
    ]
