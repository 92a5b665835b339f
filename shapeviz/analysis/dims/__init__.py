"""Symbolic shapes: each dim as a formula in the input dims, its class, and its size."""

from shapeviz.analysis.dims.polynomial import Dim, Expr, Symbol
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.sizes import FreeDim, Sizes
from shapeviz.analysis.dims.spelling import dim_text, shape_text

__all__ = ["Dim", "Expr", "FreeDim", "Shapes", "Sizes", "Symbol", "dim_text", "shape_text"]
