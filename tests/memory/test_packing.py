"""ORT's pattern and the tight plan, on any lifetimes."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from shapeviz import limits
from shapeviz.analysis.memory.pattern import Need, height, pattern_offsets
from shapeviz.analysis.memory.tight import has_overlap, live_totals, lower_bound, tight_offsets

NEEDS = st.lists(
    st.builds(
        lambda size, first, length: Need(size, first, first + length),
        st.integers(1, 12),
        st.integers(0, 15),
        st.integers(0, 6),
    ),
    max_size=25,
).map(lambda needs: sorted(needs, key=lambda need: need.first_step))


def collide(needs, offsets):
    cells = [
        {(step, at) for step in range(first, last + 1) for at in range(offset, offset + size)}
        for (size, first, last), offset in zip(needs, offsets, strict=True)
    ]
    return any(one & other for one, other in combinations(cells, 2))


@given(NEEDS)
def test_the_pattern_never_overlaps(needs):
    assert not collide(needs, pattern_offsets(needs))


@given(NEEDS)
def test_the_tight_plan_lies_between_the_bound_and_the_pattern(needs):
    pattern = pattern_offsets(needs)
    tight = tight_offsets(needs, pattern, effort=20_000)

    assert not collide(needs, tight)
    assert lower_bound(needs) <= height(needs, tight) <= height(needs, pattern)
    assert lower_bound(needs) == max(live_totals(needs, 22))


@given(NEEDS, st.randoms())
def test_the_overlap_check_agrees_with_comparing_every_byte(needs, chance):
    offsets = [chance.randrange(80) for _ in needs]

    assert has_overlap(needs, offsets) == collide(needs, offsets)


def test_too_many_buffers_live_together_keep_the_given_packing(monkeypatch):
    needs = [Need(1, 0, 0), Need(1, 0, 1), Need(2, 1, 1)]
    pattern = pattern_offsets(needs)
    assert height(needs, tight_offsets(needs, pattern)) == 3

    monkeypatch.setattr(limits, "PACKING_PAIRS", 1)

    assert height(needs, tight_offsets(needs, pattern)) == 4
