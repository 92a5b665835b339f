"""What a model demands of its sizes, and which sizes of one symbol meet that."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapeviz.analysis.dims.algebra import solve_for
from shapeviz.analysis.dims.evaluation import Evaluator
from shapeviz.analysis.dims.facts import Check
from shapeviz.analysis.dims.polynomial import Dim, Symbol, all_terms, symbols_of

Points: TypeAlias = NDArray[np.int64]

_TRIED_IN_FULL = 4096
_FAR = 1 << 18


@dataclass(frozen=True, slots=True)
class Domain:
    """The sizes at which a symbol meets the conditions that concern it alone.

    They are `low`, `low + step` and so on up to `high`. Up to `slack` less than each does too.
    """

    low: int
    high: int | None
    step: int
    slack: int
    checks: tuple[Check, ...]
    """The conditions that some size fails, in the graph's order."""


class Conditions:
    """The distinct checks that some size could fail, in the graph's order."""

    def __init__(self, checks: Iterable[Check]) -> None:
        distinct: dict[object, Check] = {}
        for check in checks:
            if check.left is not check.right and check.left != check.right and check.guard != 0:
                distinct.setdefault((check.kind, check.left, check.right, check.guard), check)
        self.all = tuple(distinct.values())
        self.by_symbol: dict[Symbol, list[Check]] = {}
        for check in self.all:
            for symbol in sorted(symbols_in(check)):
                self.by_symbol.setdefault(symbol, []).append(check)
        self._domains: dict[object, Domain | None] = {}

    def are_plainly_met(self, at: Evaluator[int]) -> bool:
        """Whether the formulas hold at these sizes, and no node fails."""
        for check in self.all:
            if at(check.guard) == 0:
                continue
            left, right = at(check.left), at(check.right)
            if check.kind == "broadcast" and (left == 1 or right == 1):
                if right != 1:
                    return False
            elif left is not None and right is not None and not holds(check, left, right):
                return False
        return True

    def first_failure(self, at: Evaluator[int]) -> tuple[Check, int, int] | None:
        for check in self.all:
            left, right = at(check.left), at(check.right)
            if at(check.guard) != 1 or left is None or right is None:
                continue
            if not passes(check, left, right):
                return check, left, right
        return None

    def domain(self, symbol: Symbol, at: Evaluator[int] | None = None) -> Domain | None:
        """None if no size will do. `at` decides branches; without it they are left out."""
        checks = tuple(
            check
            for check in self.by_symbol.get(symbol, ())
            if len(symbols_in(check)) == 1 and (at(check.guard) if at else check.guard) == 1
        )
        if (symbol, checks) not in self._domains:
            self._domains[symbol, checks] = _domain(symbol, checks)
        return self._domains[symbol, checks]

    def limit(self, symbol: Symbol) -> float:
        """The largest size at which the model may run, if only by a broadcast from 1."""
        domain = self.domain(symbol)
        if not domain or domain.high is None or not (checks := domain.checks):
            return symbol.high
        points = np.append(candidates(symbol, checks, {}), 1 << 31)
        strict, loose = (met_at(symbol, points, checks, {}, test) for test in (holds, passes))
        may_run = np.ones(points.shape, bool)
        # The first check that does not plainly hold decides: later formulas rest on it.
        for held, passed in zip(strict[::-1], loose[::-1], strict=True):
            may_run = np.where(held, may_run, passed)
        return symbol.high if may_run[-1] else int(points[may_run][-1])


def symbols_in(check: Check) -> frozenset[Symbol]:
    return symbols_of(check.left) | symbols_of(check.right)


def holds(check: Check, left: Any, right: Any) -> Any:
    """Without leaning on a broadcast from 1."""
    return left == right if check.kind in ("equal", "broadcast") else left >= right


def passes(check: Check, left: Any, right: Any) -> Any:
    """Whether the node runs, even if the formulas after it do not hold."""
    is_from_one = (check.kind == "broadcast") & ((left == 1) | (right == 1))
    return holds(check, left, right) | is_from_one | (check.kind == "premise")


def candidates(symbol: Symbol, checks: Sequence[Check], others: Mapping[Symbol, int]) -> Points:
    """Every small size, and the large ones at which a condition turns."""
    at, turns = Evaluator(others), set[int]()
    for check in checks:
        turns.update(_numbers_in(check.left), _numbers_in(check.right))
        turns.add(at(solve_for(symbol, check.left, check.right)) or 0)
    large = [size for size in turns if _TRIED_IN_FULL < size < 1 << 31]
    points = np.concatenate([np.arange(_TRIED_IN_FULL + 1), sorted(large)]).astype(np.int64)
    return points[points <= symbol.high]


def met_at(
    symbol: Symbol,
    points: Points,
    checks: Sequence[Check],
    others: Mapping[Symbol, int],
    test: Callable[[Check, Any, Any], Any] = holds,
) -> list[NDArray[np.bool_]]:
    """For each check, at which of a symbol's sizes it holds or does not apply."""
    at = Evaluator[Any]({**others, symbol: points})
    found = []
    for check in checks:
        try:
            left, right, guard = at(check.left), at(check.right), at(check.guard)
        except OverflowError:
            left = None
        met = True if left is None or right is None else test(check, left, right)
        found.append(np.broadcast_to(met if left is None else met | (guard == 0), points.shape))
    return [np.asarray(met, bool) for met in found]


def _domain(symbol: Symbol, checks: Sequence[Check]) -> Domain | None:
    least = int(symbol.low)
    if not checks:
        return Domain(least, None if math.isinf(symbol.high) else int(symbol.high), 1, 0, ())
    points = candidates(symbol, checks, {})[least:]
    met = met_at(symbol, points, checks, {})
    valid = points[np.all(met, axis=0)]
    if not valid.size:
        return None
    binding = tuple(check for check, mask in zip(checks, met, strict=True) if not mask.all())
    small = valid[valid <= _TRIED_IN_FULL]
    ends = small[:-1][np.diff(small) > 1]
    low, step, slack = int(valid[0]), 1, 0
    if ends.size and small[-1] > 2 * (resumes := int(small[small > ends[-1]][0])):
        low = resumes  # The gaps do not recur, so they are no sign of a multiple.
    elif ends.size > 1:
        step = int(np.gcd.reduce(np.diff(ends)))
        for period in range(step, step * 65, step):
            if np.isin(ends[ends + period <= ends[-1]] + period, ends).all():
                step = period
                break
        whole = small[small % step == 0]
        low = int(whole[0] if whole.size else ends[0])
        slack = next((gap for gap in range(step) if low + step - gap - 1 not in small), 0)
    far = np.array([low + step * _FAR])
    is_open = math.isinf(symbol.high) and np.all(met_at(symbol, far, checks, {}))
    return Domain(low, None if is_open else int(valid[-1]), step, slack, binding)


def _numbers_in(dim: Dim) -> Iterator[int]:
    for atoms, factor in all_terms(dim):
        yield abs(factor)
        for atom in atoms:
            for arg in atom.args:
                yield from _numbers_in(arg)
