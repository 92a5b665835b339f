"""One rule for each op, from the facts of its inputs to those of its outputs."""

from shapeviz.analysis.dims.rules import (
    contrib,
    control,
    elementwise,
    indexing,
    layout,
    linear,
    sequences,
    spatial,
)

__all__ = [
    "contrib",
    "control",
    "elementwise",
    "indexing",
    "layout",
    "linear",
    "sequences",
    "spatial",
]
