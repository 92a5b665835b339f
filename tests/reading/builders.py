from onnx import TensorProto

from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source

FUNCTION = '<domain: "local", opset_import: ["": 17, "local": 1]>'


def workspace_of(model):
    return Workspace(Source(model))


def network_of(model):
    return workspace_of(model).network


def add_external(model, name, location, count, **entries):
    tensor = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=[count])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model
