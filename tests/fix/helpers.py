import numpy as np
import onnx
import onnxruntime as ort

import shapeviz


def run(model, feeds, reuse=True, level=ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
    """ORT itself, in this process, so that no test relies on the proof."""
    options = ort.SessionOptions()
    options.enable_mem_reuse, options.graph_optimization_level = reuse, level
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return ort.InferenceSession(source, options).run(None, feeds)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def fixed(model, folder, **options):
    """The result of a fix that must write a valid model."""
    result = shapeviz.load(model).fix(folder / "fixed.onnx", **options)
    assert result.path, result
    onnx.checker.check_model(result.path)
    return result


def offered(result):
    return {finding.cure for finding in result.findings} - {None}


def applied(result):
    return [cure.name for cure in result.applied]


def why_not(result, name):
    (cure,) = (cure for cure in result.cures if cure.name == name)
    assert not cure.is_applied
    return cure.text


def copies(result):
    return tuple(len(side.placement.copies) for side in (result.diff.before, result.diff.after))


def ops(path):
    return [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]


def dims(info):
    return [d.dim_param or d.dim_value or None for d in info.type.tensor_type.shape.dim]
