"""Symbolic shapes: each dim as a formula in the input dims, its class, and its size."""

import importlib
from typing import TYPE_CHECKING, Any

# Imported on use: threads that enter this package by different modules could deadlock otherwise.
if TYPE_CHECKING:
    from shapeviz.analysis.dims.choice import FreeDim
    from shapeviz.analysis.dims.polynomial import Dim, Symbol
    from shapeviz.analysis.dims.shapes import Shapes
    from shapeviz.analysis.dims.sizes import Sizes

__all__ = ["Dim", "FreeDim", "Shapes", "Sizes", "Symbol"]
_MODULES = {
    "Dim": "polynomial",
    "FreeDim": "choice",
    "Shapes": "shapes",
    "Sizes": "sizes",
    "Symbol": "polynomial",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
