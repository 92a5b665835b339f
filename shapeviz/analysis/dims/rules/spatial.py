"""Convolution, pooling and resampling, with channels first, last or in blocks."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from onnx import TensorProto

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.call import MICROSOFT, Answer, Call, fixed, like, rule
from shapeviz.analysis.dims.facts import Ratio, Shape, is_formula
from shapeviz.analysis.dims.polynomial import Dim, product
from shapeviz.analysis.dims.rules.layout import divided

BLOCKED, NHWC = "com.microsoft.nchwc", "com.ms.internal.nhwc"


def _has_channels_last(call: Call) -> bool:
    node = call.node
    return node.domain == NHWC or node.op_type.startswith("Nhwc") or call.get("channels_last") == 1


def _image(call: Call) -> tuple[Dim, Dim, Shape]:
    """The batch, the channels and the sides."""
    shape = call.shape(0)
    if _has_channels_last(call):
        return shape[0], shape[-1], shape[1:-1]
    return shape[0], shape[1], shape[2:]


def _pooled_image(call: Call) -> tuple[Dim, Dim, Shape]:
    """ORT's pools make an empty side, but take none."""
    batch, channels, sides = _image(call)
    if batch != 0:
        for side in sides:
            call.no_less(side, 1)
    return batch, channels, sides


def _laid_out(call: Call, batch: Dim, channels: Dim, sides: Sequence[Dim]) -> Shape:
    return (batch, *sides, channels) if _has_channels_last(call) else (batch, channels, *sides)


def _windows(call: Call, kernel: Sequence[Dim]) -> list[tuple[Dim, int, int, int]]:
    """For each side: the window's reach, the stride, and the padding before and after."""
    rank = len(kernel)
    pads = call.get("pads") or [0] * 2 * rank
    if call.get("auto_pad") == "VALID":
        pads = [0] * 2 * rank
    dilations, strides = (call.get(name) or [1] * rank for name in ("dilations", "strides"))
    reaches = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    return list(zip(reaches, strides, pads[:rank], pads[rank:], strict=True))


def _is_same_padded(call: Call) -> bool:
    return call.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


def _convolved(call: Call, weights: Shape) -> Shape:
    batch, channels, sides = _image(call)
    if call.node.op_type == "NhwcConv":
        weights = (weights[0], weights[-1], *weights[1:-1])
    if call.node.domain != BLOCKED:
        call.same(channels, weights[1] * call.get("group", 1))
    result = []
    windows = _windows(call, call.get("kernel_shape") or weights[2:])
    for side, (reach, stride, before, after) in zip(sides, windows, strict=True):
        if _is_same_padded(call):
            result.append(algebra.ceil_div(side, stride))
        else:
            count = algebra.floor_div(side + (before + after + stride - reach), stride)
            result.append(call.no_less(count, 1))
    return _laid_out(call, batch, weights[0], result)


@rule("Conv")
@rule("ConvInteger", fixed(TensorProto.INT32))
@rule("FusedConv NhwcConv NhwcFusedConv", domain=MICROSOFT)
@rule("Conv", domain=BLOCKED)
@rule("Conv", domain=NHWC)
def _conv(call: Call) -> Answer:
    shape = _convolved(call, call.shape(1))
    if call.node.op_type == "FusedConv" and call.has(3):
        return tuple(map(call.same, shape, call.shape(3)))
    return shape


@rule("QLinearConv", like(7))
@rule("QLinearConv", like(7), MICROSOFT)
@rule("QLinearConv", like(7), NHWC)
def _quantised_conv(call: Call) -> Answer:
    return _convolved(call, call.shape(3))


@rule("ConvTranspose")
@rule("ConvTranspose", domain=NHWC)
def _conv_transpose(call: Call) -> Answer:
    (batch, channels, sides), weights = _image(call), call.shape(1)
    call.same(channels, weights[0])
    result = (call.get("output_shape") or [])[-len(sides) :]
    if not result:
        extras = call.get("output_padding") or [0] * len(sides)
        windows = _windows(call, call.get("kernel_shape") or weights[2:])
        for side, extra, (reach, stride, before, after) in zip(sides, extras, windows, strict=True):
            full = (side - 1) * stride + extra + reach
            if _is_same_padded(call):
                result.append(algebra.minimum(full, side * stride))
            else:
                result.append(call.no_less(full - before - after, 1))
    return _laid_out(call, batch, weights[1] * call.get("group", 1), result)


@rule("AveragePool LpPool MaxPool", lambda call: [call.elem_type(0), TensorProto.INT64])
@rule("NhwcMaxPool QLinearAveragePool MaxpoolWithMask", domain=MICROSOFT)
@rule("AveragePool MaxPool", domain=BLOCKED)
@rule("AveragePool MaxPool", lambda call: [call.elem_type(0), TensorProto.INT64], NHWC)
def _pool(call: Call) -> Answer:
    batch, channels, sides = _pooled_image(call)
    result = []
    kernel = call.get("kernel_shape")
    for side, size, window in zip(sides, kernel, _windows(call, kernel), strict=True):
        reach, stride, before, after = window
        if _is_same_padded(call):
            # ORT pads for the window as it would be without dilation.
            side, before, after = (algebra.ceil_div(side, stride) - 1) * stride + 1, 0, size - 1
        room = side + (before + after - reach)
        if call.get("ceil_mode"):
            # A window may not start in the padding at the end.
            starts = algebra.ceil_div(side + before, stride)
            count = algebra.minimum(algebra.ceil_div(room, stride) + 1, starts)
        else:
            # ORT rounds towards zero, so a window a little larger than the image still fits once.
            if not isinstance(room, int):
                is_bound = call.engine.cautious
                room = algebra.maximum(room, 0) if is_bound else call.no_less(room, 0, "premise")
            count = algebra.trunc_div(room, stride) + 1
        result.append(count)
    return _laid_out(call, batch, channels, result)


@rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
@rule("QLinearGlobalAveragePool", domain=MICROSOFT)
@rule("GlobalAveragePool GlobalMaxPool", domain=BLOCKED)
@rule("GlobalAveragePool GlobalMaxPool", domain=NHWC)
def _global_pool(call: Call) -> Answer:
    batch, channels, sides = _pooled_image(call)
    return _laid_out(call, batch, channels, [1] * len(sides))


@rule("MaxUnpool")
def _max_unpool(call: Call) -> Answer:
    if call.has(2):
        return call.values(2)
    batch, channels, sides = _image(call)
    windows = zip(sides, _windows(call, call.get("kernel_shape")), strict=True)
    return batch, channels, *((side - 1) * s + reach - a - b for side, (reach, s, a, b) in windows)


@rule("DepthToSpace")
@rule("DepthToSpace", domain=NHWC)
def _depth_to_space(call: Call) -> Answer:
    (batch, channels, sides), block = _image(call), call.get("blocksize")
    return _laid_out(call, batch, divided(call, channels, block**2), [s * block for s in sides])


@rule("SpaceToDepth")
@rule("SpaceToDepth", domain=NHWC)
def _space_to_depth(call: Call) -> Answer:
    (batch, channels, sides), block = _image(call), call.get("blocksize")
    return _laid_out(call, batch, channels * block**2, [divided(call, s, block) for s in sides])


@rule("ReorderInput", domain=BLOCKED)
def _reorder_input(call: Call) -> Answer:
    batch, channels, sides = _image(call)
    network, (output,) = call.engine.network, call.node.outputs
    # The CPU decides the size of a block. A convolution's weights are padded to it too.
    for node in (network.nodes[reader] for reader in network.readers.get(output, ())):
        if node.op_type == "Conv" and node.inputs[0] == output:
            _, per_group, *_ = call.engine.facts[node.inputs[1]].shape or ()
            return batch, per_group * node.attributes.get("group", 1), *sides
    # Other ops get only whole blocks, and the smallest has 8 channels.
    return batch, algebra.ceil_div(channels, 8) * 8, *sides


@rule("ReorderOutput", domain=BLOCKED)
def _reorder_output(call: Call) -> Answer:
    batch, _, *sides = call.shape(0)
    return _laid_out(call, batch, call.get("channels"), sides)


@rule("Upsample", domain=BLOCKED)
def _blocked_upsample(call: Call) -> Answer:
    return tuple(dim * scale for dim, scale in zip(call.shape(0), call.get("scales"), strict=True))


@rule("Resize Upsample")
@rule("Resize", domain=NHWC)
def _resize(call: Call) -> Answer:
    shape = list[Any](call.shape(0))
    axes = call.get("axes") or range(len(shape))
    if call.has(3) and call.fact(3).shape != (0,):
        sizes = _sizes_kept_in_proportion(call, [shape[axis] for axis in axes], call.values(3))
        for axis, size in zip(axes, sizes, strict=True):
            if shape[axis] != 0 and is_formula(size):
                call.no_less(size, 1)
    else:
        position = 2 if call.node.op_type == "Resize" and call.opset >= 11 else 1
        is_known = not call.has(position) or call.fact(position).values is not None
        scales = (call.operand(position, "scales") or ()) if is_known else [None] * len(axes)
        sizes = [_scaled(shape[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return tuple(shape)


def _scaled(dim: Dim, scale: float | Ratio | None) -> Dim | None:
    if isinstance(scale, Ratio):
        return dim * scale.top if scale.bottom == 1 else None
    return None if scale is None else algebra.scaled(dim, scale)


def _sizes_kept_in_proportion(call: Call, old: list[Any], new: Sequence[Any]) -> Sequence[Any]:
    policy = call.get("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return new
    if not all(isinstance(dim, int) for dim in (*old, *new)):
        return [None] * len(new)
    scale = (min if policy == "not_larger" else max)(map(Fraction, new, old))
    return [int(np.float32(float(scale)) * np.float32(dim) + np.float32(0.5)) for dim in old]


@rule("GridSample")
@rule("GridSample", domain=MICROSOFT)
@rule("GridSample", domain=NHWC)
def _grid_sample(call: Call) -> Answer:
    (batch, channels, _), grid = _image(call), call.shape(1)
    return _laid_out(call, call.same(batch, grid[0]), channels, grid[1:-1])


@rule("AffineGrid")
def _affine_grid(call: Call) -> Answer:
    batch, _, *sides = call.values(1)
    return batch, *sides, len(sides)


@rule("Col2Im")
def _col_to_image(call: Call) -> Answer:
    batch, columns, _ = call.shape(0)
    return batch, divided(call, columns, product(call.values(2))), *call.values(1)


@rule("CenterCropPad")
def _centre_crop_pad(call: Call) -> Answer:
    shape = list(call.shape(0))
    for axis, size in zip(call.get("axes") or range(len(shape)), call.values(1), strict=True):
        shape[axis] = size
    return tuple(shape)


@rule("DeformConv")
def _deformable_conv(call: Call) -> Answer:
    return call.shape(0)[0], call.shape(1)[0], *call.shape(2)[2:]


@rule("STFT")
def _short_time_fourier(call: Call) -> Answer:
    (batch, length, *_), (step,) = call.shape(0), call.values(1)
    (frame,) = call.shape(2) if call.has(2) else call.values(3)
    bins = algebra.floor_div(frame, 2) + 1 if call.get("onesided", 1) else frame
    return batch, algebra.floor_div(call.no_less(length - frame, 0), step) + 1, bins, 2


@rule("DFT")
def _fourier(call: Call) -> Answer:
    shape = list(call.shape(0))
    (axis,) = call.numbers(2, "axis") or (1 if call.opset < 20 else -2,)
    to_real = call.get("onesided") and call.get("inverse")
    (length,) = call.operand(1) or (2 * (shape[axis] - 1) if to_real else shape[axis],)
    is_halved = call.get("onesided") and not to_real
    shape[axis] = algebra.floor_div(length, 2) + 1 if is_halved else length
    return (*shape[:-1], 1 if to_real else 2)


@rule(
    "BlackmanWindow HammingWindow HannWindow",
    lambda call: [call.get("output_datatype", TensorProto.FLOAT)],
)
def _window(call: Call) -> Answer:
    return call.values(0)
