"""Compare inferred shapes and types with those of a run of ORT."""

import onnx
import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as state

from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.pipeline.dims import shapes_of, sizes_of
from shapeviz.settings import Settings

REFUSALS = (state.Fail, state.InvalidArgument, state.RuntimeException)


def session_of(proto, level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level, options.enable_mem_reuse = level, False
    return ort.InferenceSession(proto.SerializeToString(), options)


def sizes_at(model, feeds):
    """The sizes of a loaded model, for these inputs."""
    axes = shapes_of(model._workspace).inputs.symbol_at
    asked = [{name: list(array.shape) for name, array in feeds.items()}]
    asked += [{name: int(feeds[name].item()) for name, axis in axes if axis == VALUE}]
    return sizes_of(model._workspace, Settings(sizes=asked))


def run(session, feeds):
    """Each output's shape and element type."""
    arrays = session.run(None, feeds)
    return {
        output.name: (array.shape, onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
        for output, array in zip(session.get_outputs(), arrays, strict=True)
    }


def inferred(sizes, names):
    types = {name: sizes.shapes.type(name) for name in names}
    return {name: (sizes.shape(name), found and found.elem_type) for name, found in types.items()}


def is_refused(sizes):
    return any(finding.code == "sizes_refused" for finding in sizes.findings)
