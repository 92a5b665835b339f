"""Formulas as text, in Python's notation with `floor` and `ceil`."""

from __future__ import annotations

from collections.abc import Iterable

from shapeviz.analysis.dims.polynomial import Atom, Dim, Expr, Symbol, all_terms, polynomial


def dim_text(dim: Dim) -> str:
    if isinstance(dim, int):
        return str(dim)
    text = ""
    for atoms, factor in sorted(all_terms(dim), key=lambda term: term[1] < 0):
        number = [str(abs(factor))] if abs(factor) != 1 or not atoms else []
        sign = (" - " if text else "-") if factor < 0 else " + " if text else ""
        text += sign + "*".join([*number, *map(_atom_text, atoms)])
    return text


def shape_text(shape: Iterable[Dim | str | None] | None) -> str:
    if shape is None:
        return "unknown"
    return f"[{', '.join('?' if dim is None else str(dim) for dim in shape)}]"


def _atom_text(atom: Atom) -> str:
    if isinstance(atom, Symbol):
        return atom.name
    match atom.op, atom.args:
        case "floor", (Expr() as top, int(bottom)) if top.constant == bottom - 1:
            return f"ceil({_factor_text(top - top.constant)}/{bottom})"
        case "floor", (top, bottom):
            divisor = dim_text(bottom) if isinstance(bottom, int) or bottom.atom else f"({bottom})"
            return f"floor({_factor_text(top)}/{divisor})"
        case "zero" | "nonnegative", (gap,):
            left = polynomial(term for term in all_terms(gap) if term[1] > 0)
            return f"({left} {'==' if atom.op == 'zero' else '>='} {left - gap})"
        case "select", (condition, a, b):
            return f"({a} if {condition} else {b})"
        case "scale", (dim, int(numerator), int(denominator)):
            return f"floor({_factor_text(dim)}*{numerator / denominator:.8g})"
    return f"{atom.op}({', '.join(map(dim_text, atom.args))})"


def _factor_text(dim: Dim) -> str:
    return dim_text(dim) if len(all_terms(dim)) <= 1 else f"({dim})"
