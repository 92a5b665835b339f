"""Division, min, max and comparisons of formulas. A truth value is a formula that is 0 or 1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from shapeviz.analysis.dims.polynomial import (
    Atom,
    Dim,
    Expr,
    Interval,
    Monomial,
    Operation,
    Symbol,
    TooLargeError,
    all_terms,
    as_symbol,
    bounds_of,
    key_of,
    polynomial,
    product,
    symbols_of,
    total,
)

_PROOF_DEPTH = 3
_EXACT_SCALE_DENOMINATOR = 64


def floor_div(a: Dim, b: Dim) -> Dim:
    if isinstance(b, int):
        if isinstance(a, int):
            return a // b
        if b == 0:
            raise ZeroDivisionError
        return _floor_by_number(a, b) if b > 0 else floor_div(-a, -b)
    if (quotient := _exact_quotient(a, b)) is not None:
        return quotient
    a, b = without_common_factor(a, b)
    return floor_div(a, b) if isinstance(b, int) else _atom("floor", a, b)


def ceil_div(a: Dim, b: Dim) -> Dim:
    return floor_div(a + b - 1, b) if bounds_of(b)[0] > 0 else -floor_div(-a, b)


def trunc_div(a: Dim, b: Dim) -> Dim:
    """Division that rounds towards zero, as in C."""
    same_sign = equal(greater_equal(a, 0), greater_equal(b, 0))
    if same_sign == 1 or (bounds_of(a)[0] >= 0 and bounds_of(b)[0] >= 0):
        return floor_div(a, b)
    return select(same_sign, floor_div(a, b), -floor_div(-a, b))


def modulo(a: Dim, b: Dim) -> Dim:
    rest = a - floor_div(a, b) * b
    if isinstance(rest, Expr) and bounds_of(b)[0] > 0:
        return polynomial(rest.terms, rest.constant, (0, bounds_of(b)[1] - 1))
    return rest


def minimum(a: Dim, b: Dim) -> Dim:
    return _extreme("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return _extreme("max", a, b)


def greater_equal(a: Dim, b: Dim) -> Dim:
    if proves_at_least(a, b):
        return 1
    return 0 if proves_at_least(b - 1, a) else _atom("nonnegative", a - b)


def equal(a: Dim, b: Dim) -> Dim:
    (a_low, a_high), (b_low, b_high) = bounds_of(a), bounds_of(b)
    if a_high < b_low or b_high < a_low:
        return 0
    gap = a - b
    if isinstance(gap, int):
        return int(gap == 0)
    if b in (0, 1) and (a_low, a_high) == (0, 1):
        return a if b else 1 - a
    return _atom("zero", gap if gap.terms[0][1] > 0 else -gap)


def select(condition: Dim, a: Dim, b: Dim) -> Dim:
    if isinstance(condition, int):
        return a if condition else b
    return a if a == b else _atom("select", condition, a, b)


def scaled(dim: Dim, factor: float) -> Dim:
    """`floor(dim * factor)` in float32, whose rounding decides the size that Resize gives."""
    top, bottom = float(np.float32(factor)).as_integer_ratio()
    if isinstance(dim, int):
        return int(scale_in_float32(dim, top, bottom))
    if bottom <= _EXACT_SCALE_DENOMINATOR:
        return floor_div(dim * top, bottom)
    return _atom("scale", dim, top, bottom)


def scale_in_float32(size: float, top: float, bottom: float) -> np.float32:
    return np.float32(np.floor(np.float32(size) * np.float32(top / bottom)))


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    if isinstance(dim, int) or not any(symbol in values for symbol in dim.symbols):
        return dim

    def replaced(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return values.get(atom, atom.dim)
        return _REBUILD[atom.op](*(substitute(arg, values) for arg in atom.args))

    return total(product(map(replaced, atoms)) * factor for atoms, factor in all_terms(dim))


def solve_for(symbol: Symbol, left: Dim, right: Dim) -> Dim | None:
    """The value of `symbol` at which the two are equal, if that is a polynomial in the others."""
    with suppress(TooLargeError):
        gap = left - right
        factor = dict(all_terms(gap)).get((symbol,), 0)
        rest = symbol.dim * factor - gap
        if factor and symbol not in symbols_of(rest):
            return _exact_quotient(rest, factor)
    return None


def without_common_factor(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """Both, divided by the atoms and the number that all their terms share."""
    terms = all_terms(a) + all_terms(b)
    if not (a and b):
        return a, b
    shared = Counter(atom for atom in terms[0][0] if atom.low >= 0)
    for atoms, _ in terms[1:]:
        shared &= Counter(atoms)
    common = polynomial([(tuple(sorted(shared.elements())), math.gcd(*(f for _, f in terms)))])
    return _exact_quotient(a, common) or a, _exact_quotient(b, common) or b


def proves_at_least(a: Dim, b: Dim) -> bool:
    """True only if `a >= b` at every size. False may just mean that no proof was found."""
    (a_low, a_high), (b_low, b_high) = bounds_of(a), bounds_of(b)
    if a_low >= b_high:
        return True
    return a_low >= b_low and a_high >= b_high and _proves_nonnegative(a - b, _PROOF_DEPTH)


def atom_bounds(op: Operation, args: list[Interval]) -> Interval:
    lows, highs = zip(*args, strict=True)
    match op:
        case "floor":
            if lows[1] < 0:
                return -math.inf, math.inf
            divisors = max(lows[1], 1), max(highs[1], 1)
            corners = [_floor(a, b) for a in args[0] for b in divisors]
            return min(corners), max(corners)
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "zero":
            return int(args[0] == (0, 0)), int(lows[0] <= 0 <= highs[0])
        case "nonnegative":
            return int(lows[0] >= 0), int(highs[0] >= 0)
        case "select":
            if lows[0] == highs[0]:
                return args[1 if lows[0] else 2]
            return min(lows[1:]), max(highs[1:])
    low, high = (
        end if math.isinf(end) else int(scale_in_float32(end, lows[1], lows[2])) for end in args[0]
    )
    return low, high


def _floor(a: float, b: float) -> float:
    return a if math.isinf(a) else -(a < 0) if math.isinf(b) else a // b


def _atom(op: Operation, *args: Dim) -> Dim:
    low, high = atom_bounds(op, [bounds_of(arg) for arg in args])
    return int(low) if low == high else Atom(op, args, (low, high)).dim


def _floor_by_number(a: Expr, b: int) -> Dim:
    if b == 1:
        return a
    bounds = _floor(a.low, b), _floor(a.high, b)
    whole = polynomial([(m, f // b) for m, f in a.terms if f % b == 0], a.constant // b)
    terms = [(monomial, factor) for monomial, factor in a.terms if factor % b]
    if terms:
        common = math.gcd(b, *(factor for _, factor in terms))
        rest = polynomial([(m, f // common) for m, f in terms], a.constant % b // common)
        whole = whole + _floor_of_rest(rest, b // common)
    return whole if isinstance(whole, int) else polynomial(whole.terms, whole.constant, bounds)


def _floor_of_rest(a: Dim, b: int) -> Dim:
    """Nested divisions become one, so that five strides of 2 read as a division by 32."""
    for atoms, factor in all_terms(a):
        if factor == 1 and len(atoms) == 1 and atoms[0].op == "floor":
            top, bottom = atoms[0].args
            if isinstance(bottom, int):
                return floor_div(top + (a - atoms[0].dim) * bottom, b * bottom)
    return _atom("floor", a, b)


def _exact_quotient(a: Dim, b: Dim) -> Dim | None:
    def degree_order(term: tuple[Monomial, int]) -> tuple[int, Monomial]:
        return len(term[0]), term[0][::-1]

    divisor = all_terms(b)
    lead_atoms, lead_factor = max(divisor, key=degree_order)
    quotient: list[tuple[Monomial, int]] = []
    for _ in range(len(all_terms(a)) + len(divisor)):
        if a == 0:
            return polynomial(quotient)
        atoms, factor = max(all_terms(a), key=degree_order)
        rest = list(atoms)
        for atom in lead_atoms:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % lead_factor:
            return None
        quotient.append((tuple(rest), factor // lead_factor))
        a = a - polynomial(quotient[-1:]) * b
    return None


def _extreme(op: Operation, a: Dim, b: Dim) -> Dim:
    def beats(x: Dim, y: Dim) -> bool:
        return proves_at_least(x, y) if op == "max" else proves_at_least(y, x)

    for x, y in ((a, b), (b, a)):
        if beats(x, y):
            return x
    kept: list[Dim] = []
    for dim in (a, b):
        atom = dim.atom if isinstance(dim, Expr) else None
        for arg in atom.args if atom and atom.op == op else (dim,):
            if not any(beats(other, arg) for other in kept):
                kept = [*(other for other in kept if not beats(arg, other)), arg]
    kept.sort(key=lambda dim: (isinstance(dim, int), key_of(dim)))
    return kept[0] if len(kept) == 1 else _atom(op, *kept)


def _proves_nonnegative(dim: Dim, depth: int) -> bool:
    if isinstance(dim, int):
        return dim >= 0
    if dim.low >= 0 or dim.high < 0 or not depth:
        return dim.low >= 0
    for atoms, factor in dim.terms:
        atom = atoms[0]
        if len(atoms) > 1 or atom.op not in ("floor", "min", "max"):
            continue
        rest = dim - atom.dim * factor
        if atom.op == "floor":
            top, bottom = atom.args
            if not isinstance(bottom, int):
                continue
            # The formula is whole, so it is enough that its least real value is above -1.
            least = rest * bottom + (top - (bottom - 1) * (factor > 0)) * factor
            return _proves_nonnegative(least + (bottom - 1), depth - 1)
        if halves := _halves(atom):
            return all(_proves_nonnegative(substitute(dim, half), depth - 1) for half in halves)
        needs = any if (atom.op == "max") == (factor > 0) else all
        return needs(_proves_nonnegative(rest + arg * factor, depth - 1) for arg in atom.args)
    return False


def _halves(extreme: Atom) -> list[dict[Symbol, Dim]]:
    """Where one symbol decides a min or max, that symbol's range on either side of the turn."""
    gap = extreme.args[0] - extreme.args[1]
    if isinstance(gap, int) or len(gap.terms) != 1:
        return []
    atoms, factor = gap.terms[0]
    if not (symbol := as_symbol(polynomial([(atoms, 1)]))):
        return []
    turn = -gap.constant // factor
    sides = (symbol.low, min(turn, symbol.high)), (max(turn + 1, symbol.low), symbol.high)
    return [{symbol: Symbol("", symbol.kind, *side).dim} for side in sides if side[0] <= side[1]]


def _fold(combine: Callable[[Dim, Dim], Dim]) -> Callable[..., Dim]:
    def folded(first: Dim, *others: Dim) -> Dim:
        for other in others:
            first = combine(first, other)
        return first

    return folded


_REBUILD: dict[Operation, Callable[..., Dim]] = {
    "floor": lambda a, b: floor_div(a, b or 1),  # With a divisor of 0 the model fails anyway.
    "min": _fold(minimum),
    "max": _fold(maximum),
    "zero": lambda gap: equal(gap, 0),
    "nonnegative": lambda gap: greater_equal(gap, 0),
    "select": select,
    "scale": lambda dim, top, bottom: scaled(dim, top / bottom),
}
