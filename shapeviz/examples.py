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
        """none_dims (float["None", 4] x, float["None", 4] y) => (float[?, 4] out_x, float[?, 4] out_y) {
            c = Sin(y)
            out_y = Cos(c)
            a = Sin(x)
            out_x = Cos(a)
        }"""
    )


ALL: dict[str, Callable[[], onnx.ModelProto]] = {
    example.__name__: example for example in (attention, none_dims)
}
"""The examples that `shapeviz.explore` offers."""
