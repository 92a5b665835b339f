"""The elements of small tensors, as the ops of shape computations change them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from shapeviz import limits
from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.facts import REAL_TYPES, WHOLE_TYPES, Fact, Ratio
from shapeviz.analysis.dims.polynomial import Dim, Expr, bounds_of

_EXACT_DENOMINATOR = 1024
_WHOLE: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "And": operator.mul,
    "Div": algebra.trunc_div,
    "Mod": algebra.modulo,
    "Fmod": lambda a, b: a - algebra.trunc_div(a, b) * b,
    "Min": algebra.minimum,
    "Max": algebra.maximum,
    "Or": algebra.maximum,
    "Xor": lambda a, b: 1 - algebra.equal(a, b),
    "Equal": algebra.equal,
    "GreaterOrEqual": algebra.greater_equal,
    "LessOrEqual": lambda a, b: algebra.greater_equal(b, a),
    "Greater": lambda a, b: algebra.greater_equal(a, b + 1),
    "Less": lambda a, b: algebra.greater_equal(b, a + 1),
    "Pow": lambda a, b: math.prod([a] * b) if 0 <= b < 64 else None,
    "Neg": operator.neg,
    "Not": lambda a: 1 - a,
    "Abs": lambda a: algebra.maximum(a, -a),
    "Relu": lambda a: algebra.maximum(a, 0),
    "Sign": lambda a: algebra.maximum(algebra.minimum(a, 1), -1),
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "Equal": operator.eq,
    "GreaterOrEqual": operator.ge,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "Less": operator.lt,
}
_REAL: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Fmod": math.fmod,
    "Min": min,
    "Max": max,
    "Pow": math.pow,
    "Neg": operator.neg,
    "Abs": abs,
    "Relu": lambda a: max(a, 0.0),
    "Floor": math.floor,
    "Ceil": math.ceil,
    "Round": round,
    "Sqrt": math.sqrt,
    "Reciprocal": lambda a: 1 / a,
    "Log": math.log,
    "Exp": math.exp,
}
_RATIO: dict[str, Callable[..., Ratio]] = {
    "Add": lambda a, b: Ratio(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom),
    "Sub": lambda a, b: Ratio(a.top * b.bottom - b.top * a.bottom, a.bottom * b.bottom),
    "Mul": lambda a, b: Ratio(a.top * b.top, a.bottom * b.bottom),
    "Div": lambda a, b: Ratio(a.top * b.bottom, a.bottom * b.top),
    "Min": lambda a, b: _over_both(algebra.minimum, a, b),
    "Max": lambda a, b: _over_both(algebra.maximum, a, b),
    "Neg": lambda a: Ratio(-a.top, a.bottom),
}
_ROUNDINGS = {"Floor": algebra.floor_div, "Ceil": algebra.ceil_div}
FOLLOWED = frozenset((*_WHOLE, *_REAL))


def apply(op: str, elem_type: int, *args: Any) -> Any:
    """One element of an op's result, or None. `elem_type` is that of the first argument."""
    if None in args:
        return None
    try:
        if elem_type in WHOLE_TYPES:
            whole = [int(a) if isinstance(a, float) and a.is_integer() else a for a in args]
            return _WHOLE[op](*whole) if all(isinstance(a, int | Expr) for a in whole) else None
        if all(isinstance(arg, int | float) for arg in args):
            if op in _COMPARISONS:
                return int(_COMPARISONS[op](*args))
            return _rounded(_REAL[op](*args), elem_type)
        if op in _ROUNDINGS:
            return Ratio(_ROUNDINGS[op](*args[0]), 1)
        ratios = [_exact_ratio(arg) for arg in args]
        if op in _COMPARISONS:
            return _over_both(_WHOLE[op], *ratios).top
        result = _RATIO[op](*ratios)
        return result if bounds_of(result.bottom)[0] > 0 else None
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return None


def cast(value: Any, elem_type: int) -> Any:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if elem_type in REAL_TYPES:
        if isinstance(value, int | float):
            return _rounded(value, elem_type)
        return Ratio(value, 1) if isinstance(value, Expr) else value
    if elem_type == TensorProto.BOOL:
        top = value.top if isinstance(value, Ratio) else value
        return 1 - algebra.equal(top, 0) if isinstance(top, Expr) else int(top != 0)
    if isinstance(value, Ratio):
        return algebra.trunc_div(*value)
    if isinstance(value, Expr):
        return value
    return int(value) if elem_type == TensorProto.INT64 else (int(value) + 2**31) % 2**32 - 2**31


def is_small(shape: Sequence[Any]) -> bool:
    count = 1
    for dim in shape:
        if type(dim) is not int or not 0 <= dim <= limits.TRACKED_ELEMENTS:
            return False
        count *= dim
    return count <= limits.TRACKED_ELEMENTS


def positions(fact: Fact) -> NDArray[np.intp]:
    """Each element's place in `values`, for numpy to rearrange."""
    return np.arange(len(fact.values or ())).reshape(fact.shape or ())


def picked(fact: Fact, places: NDArray[np.intp]) -> tuple[Any, ...]:
    values = fact.values or ()
    return tuple([values[place] for place in places.ravel().tolist()])


def spread(fact: Fact, shape: Sequence[int]) -> tuple[Any, ...]:
    """The elements, broadcast to a small shape."""
    count, values = math.prod(shape), fact.values or (None,)
    if len(values) in (1, count):
        return values * (count // len(values))
    return picked(fact, np.broadcast_to(positions(fact), shape))


def _rounded(value: float, elem_type: int) -> float:
    if elem_type == TensorProto.FLOAT and abs(value) < 3e38:
        return float(np.float32(value))
    return float(value)


def _exact_ratio(value: float | Ratio) -> Ratio:
    """Refuses a value that floating point may have rounded, as the result would then be off."""
    top, bottom = value if isinstance(value, Ratio) else value.as_integer_ratio()
    if not isinstance(bottom, int) or _EXACT_DENOMINATOR % bottom:
        raise ValueError
    return Ratio(top, bottom)


def _over_both(combine: Callable[..., Dim], a: Ratio, b: Ratio) -> Ratio:
    return Ratio(combine(a.top * b.bottom, b.top * a.bottom), a.bottom * b.bottom)
