"""How time and memory grow with the graph, and that they do not grow with the weights.

Usage: python -m benchmarks.scale
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

_ZEROS = "weights.bin"
# In a new process: the first picture, then all that the explorer shows.
_MEASURE = """
import json, sys, time
import psutil, shapeviz, shapeviz.examples
from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.scene import Scene

def open_model(source):
    start, model, times = time.perf_counter(), shapeviz.load(source), {}
    for stage, _ in Scene(Answers(model._workspace, model.settings), {}).stages():
        times[stage] = time.perf_counter() - start
    return times["picture"], times["status"], megabytes()

def megabytes():
    return psutil.Process().memory_info().rss / 2**20

before = open_model(shapeviz.examples.attention())[2]
picture, whole, after = open_model(sys.argv[1])
print(json.dumps([picture, whole, after - before]))
"""


def blocks(nodes, width=16, external=False):
    """Residual blocks of five nodes, each with a weight of its own."""
    made, weights, last = [], [], "x"
    for block in range(nodes // 5):
        scope, weight = f"/stage.{block // 100}/block.{block}", f"w{block}"
        names = [f"{scope}/{at}" for at in range(5)]
        ops = {
            "MatMul": [last, weight],
            "Relu": names[:1],
            "Sin": names[1:2],
            "Mul": names[1:3],
            "Add": [names[3], last],
        }
        for name, (op, inputs) in zip(names, ops.items(), strict=True):
            made.append(helper.make_node(op, inputs, [name], f"{scope}/{op}"))
        tensor, size = TensorProto(name=weight, data_type=1, dims=[width, width]), 4 * width**2
        if external:
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": _ZEROS, "offset": block * size, "length": size}.items():
                tensor.external_data.add(key=key, value=str(value))
        else:
            tensor.raw_data = bytes(size)
        weights.append(tensor)
        last = names[-1]
    ends = [[helper.make_tensor_value_info(name, 1, ["batch", width])] for name in ("x", last)]
    graph = helper.make_graph(made, "blocks", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)


def main():
    cases = {
        "10,000 nodes": blocks(10_000, 32, external=True),
        "100,000 nodes": blocks(100_000, 32, external=True),
        "800 nodes, 0.6 MB of weights": blocks(800, 32, external=True),
        "800 nodes, 10.7 GB of weights": blocks(800, 4096, external=True),
    }
    print("| Model | Picture, s | All analyses, s | Added memory, MiB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, _ZEROS).open("wb") as weights:
            weights.truncate(160 * 4 * 4096**2)
        for name, model in cases.items():
            onnx.save(model, path := Path(folder, "model.onnx"))
            command = [sys.executable, "-c", _MEASURE, path]
            runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
            picture, whole, memory = (
                sorted(column)[len(runs) // 2] for column in zip(*runs, strict=True)
            )
            print(f"| {name} | {picture:.2f} | {whole:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
