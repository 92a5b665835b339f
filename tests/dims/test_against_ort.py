"""Ops whose sizes have corner cases, with random attributes, against ORT."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeviz
from tests.dims.real_runs import REFUSALS, inferred, is_refused, run, session_of, sizes_at
from tests.models import text_model

INDICES = st.integers(-9, 9) | st.sampled_from([2**63 - 1, -(2**63), 2**31 - 1, 10**9])
SMALL = st.integers(1, 4)


def assert_sizes_as_in_ort(nodes, **weights):
    proto = text_model(f"g (float[1,1,n] x) => (float[?,?,?] y) {{{nodes}}}", 19, **weights)
    session, model = session_of(proto), shapeviz.load(proto)
    for size in (1, 2, 3, 6, 7, 12, 21):
        try:
            (real,) = session.run(None, {"x": np.ones((1, 1, size), np.float32)})
        except REFUSALS:
            continue
        sizes = model.dims({"n": size}).sizes
        assert sizes.shape("y") == real.shape, size
        assert real.size == 0 or not is_refused(sizes), size


@given(INDICES, INDICES, st.sampled_from([1, 2, 3, -1, -2]))
def test_slice(start, end, step):
    assert_sizes_as_in_ort("y=Slice(x,s,e,a,t)", s=[start], e=[end], a=[2], t=[step])


@given(INDICES, st.integers(-8, 8), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_slice_to_a_place_that_follows_from_the_size(start, offset, sign, step):
    nodes = "n=Shape<start=2>(x) m=Mul(n,g) e=Add(m,o) y=Slice(x,s,e,a,t)"
    assert_sizes_as_in_ort(nodes, s=[start], o=[offset], g=[sign], a=[2], t=[step])


@given(SMALL, SMALL, SMALL, st.integers(0, 1), st.sampled_from(["NOTSET", "VALID", "SAME_UPPER"]))
def test_pooling(kernel, stride, pad, ceil, auto):
    pads = (
        f"pads=[{pad % kernel},{pad // 2 % kernel}]" if auto == "NOTSET" else f'auto_pad="{auto}"'
    )
    assert_sizes_as_in_ort(
        f"y=MaxPool<kernel_shape=[{kernel}],strides=[{stride}],ceil_mode={ceil},{pads}>(x)"
    )


@given(st.sampled_from(["Conv", "ConvTranspose"]), SMALL, SMALL, st.integers(0, 3))
def test_convolution(op, kernel, stride, pad):
    pads = f"pads=[{pad},1]" if pad else 'auto_pad="SAME_LOWER"'
    weights = np.ones((1, 1, kernel), np.float32)
    assert_sizes_as_in_ort(f"y={op}<strides=[{stride}],{pads}>(x,w)", w=weights)


@settings(max_examples=50)
@given(st.integers(1, 12), st.integers(1, 12))
def test_resize(top, bottom):
    assert_sizes_as_in_ort('y=Resize(x,"",s)', s=np.float32([1, 1, top / bottom]))


REPEATED = "n=Shape<start=2>(x) k=Squeeze(n) r=Range(zero,k,one) t=Tile(r,two)"


@pytest.mark.parametrize(
    ("nodes", "runs", "fails"),
    [
        ("p=MaxPool<kernel_shape=[3]>(x) y=GlobalAveragePool(p)", 3, 2),
        ("p=MaxPool<kernel_shape=[3]>(x) y=AveragePool<kernel_shape=[1]>(p)", 3, 2),
        ('n=Shape<start=2>(x) h=Div(n,two) y=Resize<axes=[2]>(x,"","",h)', 2, 1),
        (f"{REPEATED} y=Gather(table,t)", 6, 7),
        (f"{REPEATED} y=GatherElements(table,t)", 6, 7),
        (f"{REPEATED} u=Unsqueeze(t,last) y=GatherND(table,u)", 6, 7),
    ],
)
def test_sizes_are_refused_from_where_ort_fails(nodes, runs, fails):
    weights = {"zero": 0, "one": 1, "two": [2], "last": [-1], "table": np.ones(6, np.float32)}
    proto = text_model(f"g (float[1,1,n] x) => (y) {{{nodes}}}", 19, **weights)
    session, model = session_of(proto), shapeviz.load(proto)
    session.run(None, {"x": np.ones((1, 1, runs), np.float32)})
    with pytest.raises(REFUSALS):
        session.run(None, {"x": np.ones((1, 1, fails), np.float32)})
    for size in (runs, fails):
        codes = [finding.code for finding in model.dims({"n": size}).findings]
        assert ("sizes_refused" in codes) == (size == fails)


@pytest.mark.parametrize(
    "nodes",
    [
        "q=SplitToSequence<keepdims=0>(x) y=ConcatFromSequence<axis=-1,new_axis=1>(q)",
        "q=SplitToSequence<keepdims=0>(x,one) y=SequenceAt(q,zero)",
        "q=SplitToSequence(x,two) y=SequenceAt(q,zero)",
        "t=Concat<axis=0>(x,x) q=SequenceConstruct(t,x) e=SequenceErase(q) y=SequenceAt(e,zero)",
        "e=Slice(x,first,first) y=Concat<axis=1>(x,e)",
        'e=Slice(x,first,first) y=Pad<mode="reflect">(e,pads)',
        "o=Optional(x) y=OptionalGetElement(o)",
        'y=Resize<keep_aspect_ratio_policy="not_larger">(x,"","",pair)',
        's=Shape(x) f=Cast<to=1>(s) y=Resize(x,"",f)',
        "s=Shape(x) f=Cast<to=1>(s) r=Sqrt(f) i=Cast<to=7>(r) y=ConstantOfShape(i)",
        "s=Shape(x) u=Unsqueeze(s,first) c=Concat<axis=0>(u,u) g=Gather<axis=1>(c,one) "
        "y=ConstantOfShape(g)",
    ],
)
def test_sizes_alone_decide(nodes):
    weights = {"zero": 0, "one": 1, "two": 2, "first": [0], "pair": [7, 10], "pads": [0, 3, 0, 0]}
    proto = text_model(f"g (float[a,b] x) => (y) {{{nodes}}}", 19, **weights)
    session, model = session_of(proto), shapeviz.load(proto)
    for shape in (1, 1), (3, 4), (5, 2):
        feeds = {"x": np.ones(shape, np.float32)}
        sizes = sizes_at(model, feeds)
        assert (inferred(sizes, "y"), sizes.findings) == (run(session, feeds), ())


def test_a_mask_and_its_negation_share_one_count():
    nodes = "m=Cast<to=9>(x) n=Not(m) f=Flatten<axis=0>(n) y=NonZero(m) z=NonZero(f)"
    proto = text_model(f"g (float[a,b] x) => (y, z) {{{nodes}}}")
    real = run(session_of(proto), {"x": np.eye(3, 4, dtype=np.float32)})
    assert inferred(shapeviz.load(proto).dims("x[3,4],nonzero_1=3").sizes, real) == real


@pytest.mark.parametrize(
    "nodes",
    [
        "s=Shape<start=2>(x) e=Sub(s,nine) y=Slice(x,zero,e,two)",
        "y=MaxPool<kernel_shape=[9],strides=[4]>(x)",
        "s=Slice(x,zero,two,two) r=Slice(s,one,nine,two) y=Add(x,r)",
    ],
)
def test_bounds_hold_where_the_plain_formulas_do_not(nodes):
    weights = {"zero": [0], "one": [1], "two": [2], "nine": [9]}
    proto = text_model(f"g (float[1,1,n] x) => (y) {{{nodes}}}", **weights)
    real, _ = run(session_of(proto), {"x": np.ones((1, 1, 8), np.float32)})["y"]
    assert shapeviz.load(proto).dims("n=1..8").sizes.upper_shape("y") == real
