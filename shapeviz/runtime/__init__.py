"""The only code that calls ONNX Runtime, always in a worker process."""
