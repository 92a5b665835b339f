"""Colours that read on white and on near-black, and that stay apart for colour-blind eyes.

The first five are adapted from Okabe and Ito's palette. Text goes with every colour.
"""

BLUE, ORANGE, GREEN, PURPLE, RED = "#2f86d0", "#d68a00", "#0f9d74", "#bf67a3", "#dc5a1e"
GREY, SLATE, TEAL, BROWN = "#98a1ae", "#6b7a90", "#2aa5b8", "#a0714f"

_SERIES = (BLUE, ORANGE, GREEN, PURPLE, RED, TEAL, "#8570d8", "#8f952b", "#d9547a", BROWN)
SERIES_LENGTH = len(_SERIES)

RAMP = ("#6aa5c9", "#4fa596", "#b8a42e", "#de7f22", "#d23f31")
"""From little to much."""


def series_colour(index: int) -> str:
    return _SERIES[index % SERIES_LENGTH]
