"""Formulas against plain integer arithmetic."""

import itertools
import math
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.evaluation import Evaluator, Ranges
from shapeviz.analysis.dims.polynomial import Symbol, TooLargeError, bounds_of

A, B = Symbol("a", "dim"), Symbol("b", "data", 0)
OPERATIONS = {
    "add": (operator.add, operator.add),
    "sub": (operator.sub, operator.sub),
    "mul": (operator.mul, operator.mul),
    "min": (algebra.minimum, min),
    "max": (algebra.maximum, max),
    "equal": (algebra.equal, lambda x, y: int(x == y)),
    "at_least": (algebra.greater_equal, lambda x, y: int(x >= y)),
    "floor": (algebra.floor_div, operator.floordiv),
    "ceil": (algebra.ceil_div, lambda x, y: -(-x // y)),
    "trunc": (algebra.trunc_div, lambda x, y: abs(x) // y * (1 if x >= 0 else -1)),
    "mod": (algebra.modulo, operator.mod),
}
NAMES = list(OPERATIONS)
DIVISORS = st.integers(1, 8) | st.sampled_from([A, ("add", A, B), ("mul", A, 2)])
TREES = st.recursive(
    st.sampled_from([A, B]) | st.integers(-9, 9),
    lambda trees: (
        st.tuples(st.sampled_from(NAMES[:7]), trees, trees)
        | st.tuples(st.sampled_from(NAMES[7:]), trees, DIVISORS)
    ),
    max_leaves=7,
)
POINTS = [{A: a, B: b} for a, b in itertools.product((1, 2, 5, 8, 33), (0, 1, 7, 12))]


def work_out(tree, values=None):
    """As a formula or, given values, as a number."""
    if isinstance(tree, tuple):
        function = OPERATIONS[tree[0]][values is not None]
        return function(work_out(tree[1], values), work_out(tree[2], values))
    return tree if isinstance(tree, int) else values[tree] if values else tree.dim


@settings(max_examples=600)
@given(TREES)
def test_a_formula_its_text_and_its_bounds_agree_with_integers(tree):
    try:
        formula = work_out(tree)
    except TooLargeError:
        return
    low, high = Ranges({A: (1, 33), B: (0, 12)}.__getitem__)(formula)
    for values in POINTS:
        expected = work_out(tree, values)
        assert Evaluator(values)(formula) == expected
        assert algebra.substitute(formula, values) == expected
        assert bounds_of(formula)[0] <= expected <= bounds_of(formula)[1]
        assert low <= expected <= high
        names = {"a": values[A], "b": values[B], "floor": math.floor, "ceil": math.ceil}
        assert eval(str(formula), names) == expected


def test_equal_formulas_have_one_form():
    a, b = A.dim, B.dim
    assert (a + b) * (a - b) == a * a - b * b
    assert algebra.floor_div((a + b) * a * 6, (a + b) * 3) == 2 * a
    assert str(algebra.ceil_div(algebra.ceil_div(a, 2), 16)) == "ceil(a/32)"
