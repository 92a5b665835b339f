"""Tiny models, small enough to read whole. Each function returns a new `onnx.ModelProto`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx


def _build(text: str, opset: int = 17, **weights: tuple[int, ...]) -> onnx.ModelProto:
    """Keywords give the shapes of seeded random weights."""
    import numpy as np
    import onnx

    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        values = random.normal(scale=0.1, size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def attention() -> onnx.ModelProto:
    """One attention head, with shape arithmetic and a Hardmax that CUDA has no kernel for."""
    return _build(
        """attention (float[batch, seq, 32] x) => (float[batch, width] y)
        <int64[1] first = {0}, int64[1] rest = {-1}> {
            query = MatMul(x, w_query)
            key = MatMul(x, w_key)
            key_t = Transpose<perm = [0, 2, 1]>(key)
            scores = MatMul(query, key_t)
            picks = Hardmax(scores)
            mixed = MatMul(picks, x)
            active = Relu(mixed)
            summed = Add(active, x)
            dims = Shape(x)
            rows = Gather(dims, first)
            target = Concat<axis = 0>(rows, rest)
            flat = Reshape(summed, target)
            y = Tanh(flat)
        }""",
        w_query=(32, 32),
        w_key=(32, 32),
    )


def none_dims() -> onnx.ModelProto:
    """Two unrelated lengths that are both named `None`, so that ORT reuses a buffer wrongly."""
    return _build(
        """none_dims (float["None", 4] x, float["None", 4] y)
        => (float[?, 4] out_x, float[?, 4] out_y) {
            c = Sin(y)
            out_y = Cos(c)
            a = Sin(x)
            out_x = Cos(a)
        }"""
    )


def fallback() -> onnx.ModelProto:
    """Harmless fallback (shape arithmetic) beside costly fallback (a Relu on int8)."""
    return _build(
        """fallback (float[batch, 16, height, width] x) => (float[batch, ?] y)
        <int64[1] first = {0}, int64[1] rest = {-1}> {
            features = Conv<pads = [1, 1, 1, 1]>(x, kernel)
            levels = Cast<to = 3>(features)
            positive = Relu(levels)
            active = Cast<to = 1>(positive)
            dims = Shape(x)
            rows = Gather(dims, first)
            target = Concat<axis = 0>(rows, rest)
            flat = Reshape(active, target)
            y = Softmax(flat)
        }""",
        kernel=(16, 16, 3, 3),
    )


def size_input() -> onnx.ModelProto:
    """Sizes from a Shape and from an integer input, as PyTorch's dynamo exporter writes them."""
    return _build(
        """size_input (float[batch, seq] x, int64 n) => (float[batch, ?] y)
        <int64 two = {2}, int64[1] first = {0}> {
            rows = Shape<end = 1>(x)
            doubled = Mul(n, two)
            columns = Unsqueeze(doubled, first)
            target = Concat<axis = 0>(rows, columns)
            means = ReduceMean<axes = [1]>(x)
            spread = Expand(means, target)
            y = Tanh(spread)
        }"""
    )


def reuse() -> onnx.ModelProto:
    """A chain in which ORT's planner makes each of its five decisions."""
    return _build(
        """reuse (float[n, 64] x) => (float[n, 8, 8] y)
        <int64[3] squares = {0, 8, 8}> {
            a = Sin(x)
            b = Cos(a)
            wide = MatMul(b, w_up)
            active = Relu(wide)
            c = MatMul(active, w_down)
            d = Sin(c)
            tiles = Reshape(d, squares)
            y = Cos(tiles)
        }""",
        w_up=(64, 128),
        w_down=(128, 64),
    )


def patches() -> onnx.ModelProto:
    """Scores each 16 by 16 patch of an image against the others."""
    return _build(
        """patches (float[1, 3, height, width] image) => (float[1, ?, ?] weights)
        <int64[3] flat = {1, 8, -1}> {
            grid = Conv<strides = [16, 16]>(image, kernel)
            columns = Reshape(grid, flat)
            rows = Transpose<perm = [0, 2, 1]>(columns)
            scores = MatMul(rows, columns)
            weights = Softmax(scores)
        }""",
        kernel=(8, 3, 16, 16),
    )


def constants() -> onnx.ModelProto:
    """A constant that is read twice, two small equal ones, and two larger equal ones."""
    return _build(
        """constants (float[n, 9] x) => (float[n, 9] y) <
            float limit = {6},
            float half_a = {0.5},
            float half_b = {0.5},
            float[9] ramp_a = {1, 2, 3, 4, 5, 6, 7, 8, 9},
            float[9] ramp_b = {1, 2, 3, 4, 5, 6, 7, 8, 9}
        > {
            a = Min(x, limit)
            b = Mul(a, half_a)
            c = Add(b, ramp_a)
            d = Min(c, limit)
            e = Mul(d, half_b)
            y = Add(e, ramp_b)
        }"""
    )


def quantised() -> onnx.ModelProto:
    """One dense layer between two float ops, as ORT's `quantize_dynamic` writes it."""
    # The weights take 7 bits, since some CPUs saturate on products of 8.
    return _build(
        """quantised (float[n, 4] x) => (float[n, 4] y) <
            int8[4, 4] w = {63, -40, 8, 3, -15, 45, 22, -7, 31, 5, -55, 32, 2, -38, 18, 49},
            int8 w_zero = {0},
            float w_scale = {0.01}
        > {
            a = Tanh(x)
            a_int, a_scale, a_zero = DynamicQuantizeLinear(a)
            sums = MatMulInteger(a_int, w, a_zero, w_zero)
            unscaled = Cast<to = 1>(sums)
            scale = Mul(a_scale, w_scale)
            b = Mul(unscaled, scale)
            y = Tanh(b)
        }"""
    )


_IN_ORDER = (attention, fallback, size_input, none_dims, reuse, patches, constants, quantised)
ALL: dict[str, Callable[[], onnx.ModelProto]] = {example.__name__: example for example in _IN_ORDER}
"""The examples that `shapeviz.explore` offers."""
