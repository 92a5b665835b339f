"""One colour for each dim class, on nodes, edges, sliders and tables."""

import math

from shapeviz.analysis.dims.classes import Classes, DimClass
from shapeviz.analysis.dims.polynomial import as_symbol
from shapeviz.scene.palette import SERIES_LENGTH, SLATE, series_colour


def class_colours(classes: Classes) -> dict[DimClass, str]:
    """Dims with a slider come first, then the largest classes. No colour serves two."""

    def rank(item: DimClass) -> float:
        return -math.inf if any(map(as_symbol, item.formulas)) else -len(item.members)

    ranked = enumerate(sorted(classes, key=rank))
    return {item: series_colour(at) if at < SERIES_LENGTH else SLATE for at, item in ranked}
