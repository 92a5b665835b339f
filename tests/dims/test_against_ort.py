"""Ops whose sizes have corner cases, with random attributes, against ORT."""

import numpy as np
import onnxruntime as ort
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import shapeviz
from tests.models import text_model

INDICES = st.integers(-9, 9) | st.sampled_from([2**63 - 1, -(2**63), 2**31 - 1, 10**9])
SMALL = st.integers(1, 4)


def assert_sizes_as_in_ort(nodes, **weights):
    proto = text_model(f"g (float[1,1,n] x) => (float[?,?,?] y) {{{nodes}}}", 19, **weights)
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session, model = ort.InferenceSession(proto.SerializeToString(), options), shapeviz.load(proto)
    for size in (1, 2, 3, 6, 7, 12, 21):
        try:
            (real,) = session.run(None, {"x": np.ones((1, 1, size), np.float32)})
        except (Fail, InvalidArgument, RuntimeException):
            continue
        sizes = model.dims({"n": size}).sizes
        assert sizes.shape("y") == real.shape, size
        assert real.size == 0 or "sizes_refused" not in [f.code for f in sizes.findings], size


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
        (f"{REPEATED} y=Gather(table,t)", 6, 7),
        (f"{REPEATED} y=GatherElements(table,t)", 6, 7),
        (f"{REPEATED} u=Unsqueeze(t,last) y=GatherND(table,u)", 6, 7),
    ],
)
def test_sizes_are_refused_from_where_ort_fails(nodes, runs, fails):
    weights = {"zero": 0, "one": 1, "two": [2], "last": [-1], "table": np.ones(6, np.float32)}
    proto = text_model(f"g (float[1,1,n] x) => (y) {{{nodes}}}", 19, **weights)
    session, model = ort.InferenceSession(proto.SerializeToString()), shapeviz.load(proto)
    session.run(None, {"x": np.ones((1, 1, runs), np.float32)})
    with pytest.raises((Fail, InvalidArgument, RuntimeException)):
        session.run(None, {"x": np.ones((1, 1, fails), np.float32)})
    for size in (runs, fails):
        codes = [finding.code for finding in model.dims({"n": size}).findings]
        assert ("sizes_refused" in codes) == (size == fails)
