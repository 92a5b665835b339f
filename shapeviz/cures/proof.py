"""Compare two runs' outputs, and prepare the copies of a model that make runs comparable."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from shapeviz.cures.editing import copy_of, first_output, graphs_of

TOLERANCE, HALF_TOLERANCE = 1e-4, 1e-2
"""As a share of an output's largest magnitude. Whole numbers and text must be equal."""

_MOST_SCALES = 3
_RANDOM = ("Random", "Multinomial", "Bernoulli", "Dropout")


@dataclass(frozen=True)
class OutputError:
    """How far one output is from the original's.

    Attributes:
        error: The largest difference, as a share of the original's largest magnitude.
            None where no number says it, and `mismatch` does.
        is_telling: The original has a value here that is not NaN.
    """

    output: str
    error: float | None
    tolerance: float
    mismatch: str | None = None
    is_telling: bool = True

    @property
    def rank(self) -> float:
        return math.inf if self.error is None else self.error

    @property
    def is_within(self) -> bool:
        return self.rank <= self.tolerance

    @property
    def text(self) -> str:
        how = self.mismatch or f"differs by {self.error:.2g} of its largest value"
        return f"{self.output} {how}"


def compare_outputs(
    before: Mapping[str, NDArray[Any]], after: Mapping[str, NDArray[Any]]
) -> tuple[OutputError, ...]:
    """Worst first."""
    errors = [
        _compare(name, before[name], after[name])
        if name in before and name in after
        else OutputError(name, None, 0, "is in only one of the runs")
        for name in {**before, **after}
    ]
    return tuple(sorted(errors, key=lambda error: (error.is_within, -error.rank)))


def _compare(name: str, old: NDArray[Any], new: NDArray[Any]) -> OutputError:
    is_real = old.dtype.kind in "fc"
    tolerance = (HALF_TOLERANCE if old.dtype == np.float16 else TOLERANCE) * is_real
    if old.shape != new.shape:
        return OutputError(name, None, tolerance, f"is {list(new.shape)}, not {list(old.shape)}")
    if old.dtype != new.dtype and old.dtype.kind != "U":
        return OutputError(name, None, tolerance, f"is {new.dtype}, not {old.dtype}")
    if not is_real:
        if count := int(np.count_nonzero(old != new)):
            return OutputError(name, None, 0, f"differs in {count:,} of {old.size:,} elements")
        return OutputError(name, 0, 0, is_telling=bool(old.size))
    finite = np.isfinite(old)
    if not (np.array_equal(old[~finite], new[~finite], True) and np.isfinite(new[finite]).all()):
        return OutputError(name, None, tolerance, "has NaNs or infinities in other places")
    wide = np.result_type(old.dtype, np.float64)
    gap = float(np.abs(old[finite].astype(wide) - new[finite]).max(initial=0))
    scale = float(np.abs(old[finite]).max(initial=0)) or 1.0
    return OutputError(name, gap / scale, tolerance, is_telling=not np.isnan(old).all())


def with_signs(feeds: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Real values around zero. An input with very few is a rate or a scale, and stays as it is."""
    random = np.random.default_rng(0)
    return {
        name: random.normal(0, 0.25, array.shape).astype(array.dtype)
        if array.dtype.kind == "f" and array.size > _MOST_SCALES
        else array
        for name, array in feeds.items()
    }


def seeded(proto: onnx.ModelProto) -> onnx.ModelProto | None:
    """A copy whose random nodes each have a seed, by their output's name. None if all have one."""
    model, has_changed = copy_of(proto), False
    for _, graph in graphs_of(model.graph):
        for node in graph.node:
            # Only with its third input can Dropout be random.
            is_random = node.op_type.startswith(_RANDOM) and node.domain in ("", "ai.onnx")
            if not is_random or (node.op_type == "Dropout" and not any(node.input[2:])):
                continue
            if all(attribute.name != "seed" for attribute in node.attribute):
                seed = zlib.crc32(first_output(node).encode()) % 2**24
                value = seed if node.op_type == "Dropout" else float(seed)
                node.attribute.append(onnx.helper.make_attribute("seed", value))
                has_changed = True
    return model if has_changed else None


def undeclared(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that says nothing which ORT could wrongly rely on: no names, and no inner shapes."""
    model = copy_of(proto)
    for _, graph in graphs_of(model.graph):
        for info in (*graph.value_info, *graph.output):
            if info.type.HasField("tensor_type"):
                info.type.tensor_type.ClearField("shape")
        for info in graph.input:
            for dim in info.type.tensor_type.shape.dim:
                dim.ClearField("dim_param")
    return model
