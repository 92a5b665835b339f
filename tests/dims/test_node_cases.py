"""ONNX's own node tests, with every input dim made symbolic."""

import warnings
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from shapeviz.analysis.dims.choice import Choice
from shapeviz.analysis.dims.request import Request
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.sizes import Sizes
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeRequest
from shapeviz.pipeline.workspace import NO_FILES
from shapeviz.reading.build import build_network
from tests.dims.real_runs import run, session_of


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def symbolic_sizes(case, operands_are_constant):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph, entries = model.graph, []
    del graph.value_info[:]
    for output in graph.output:
        output.ClearField("type")
    for position, (info, value) in enumerate(zip(graph.input, case.data_sets[0][0], strict=False)):
        if (array := as_array(value)) is None or not info.type.HasField("tensor_type"):
            continue
        if operands_are_constant and position and array.ndim < 2 and array.dtype.kind in "ifb":
            graph.initializer.append(onnx.numpy_helper.from_array(array, info.name))
        elif array.shape in ((), (1,)) and array.dtype in (np.int32, np.int64, np.bool_):
            entries.append(NamedExtent(info.name, Extent(int(array.item()))))
        else:
            for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                dim.dim_param = f"d{position}_{axis}"
            entries.append(InputShape(info.name, tuple(map(Extent, array.shape))))
    shapes = Shapes(build_network(model, NO_FILES))
    return Sizes(shapes, Choice(shapes, Request(shapes, SizeRequest(tuple(entries)), {})))


def is_orts(case, output, shape):
    """Where ORT departs from the standard, as in dilated pools with SAME padding, ORT counts."""
    feeds = dict(zip((i.name for i in case.model.graph.input), case.data_sets[0][0], strict=True))
    return run(session_of(case.model), feeds)[output][0] == shape


def score():
    """What is wrong, and how many outputs there are and have a size."""
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases(None) if case.model and case.data_sets]
    wrong, counts = [], Counter(cases=len(cases))
    for case in cases:
        for operands_are_constant in (False, True):
            sizes = symbolic_sizes(case, operands_are_constant)
            counts["by formulas", operands_are_constant] += sizes.choice.fits_formulas
            wrong += [(case.name, f.text) for f in sizes.findings if f.severity == "error"]
            for info, value in zip(case.model.graph.output, case.data_sets[0][1], strict=False):
                if (array := as_array(value)) is None:
                    continue
                shape, found = sizes.shape(info.name), sizes.shapes.type(info.name)
                counts["outputs", operands_are_constant] += 1
                counts["sized", operands_are_constant] += shape == array.shape
                if shape is not None and (
                    len(shape) != array.ndim
                    or any(a not in (None, b) for a, b in zip(shape, array.shape, strict=True))
                ):
                    wrong += [] if is_orts(case, info.name, shape) else [(case.name, shape)]
                if found and info.type.tensor_type.elem_type not in (0, found.elem_type):
                    wrong.append((case.name, found.text))
    return wrong, counts


def test_no_dim_or_type_is_wrong_and_nearly_all_are_known():
    wrong, counts = score()
    assert wrong == []
    assert counts["by formulas", True] > 0.9 * counts["cases"]
    assert counts["sized", True] > 0.95 * counts["outputs", True] > 1500
