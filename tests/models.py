"""Tiny models for tests, written in ONNX's text syntax."""

import numpy as np
import onnx


def text_model(text, opset=17, **initializers):
    """Keywords become initializers. The domains `local` and `com.microsoft` are imported."""
    imports = "".join(f', "{d}": 1' for d in ("local", "com.microsoft") if f"{d}." in text)
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]>{text}')
    for name, values in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return model
