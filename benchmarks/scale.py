"""How time and memory grow with the graph, and that they do not grow with the weights.

Usage: python -m benchmarks.scale
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import onnx
import psutil
from onnx import TensorProto, helper

from benchmarks.viewers import time_notebook
from tests.browser.driver import chromium, jupyter

RUNS = 5
COLUMNS = (
    "Graph on screen, s",
    "All analyses on screen, s",
    "Peak memory, MiB",
    "Python alone: graph, s",
    "Python alone: all analyses, s",
)
_ZEROS = "weights.bin"
# The explorer's stages without what every model pays alike: imports, ORT's start and a browser.
_PYTHON_ALONE = """
import json, sys, time
import shapeviz, shapeviz.examples
from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.cache import collector_paused
from shapeviz.pipeline.scene import Scene

with collector_paused():
    for source in (shapeviz.examples.attention(), sys.argv[1]):
        start, model = time.perf_counter(), shapeviz.load(source)
        stages = Scene(Answers(model._workspace, model.settings), {}).stages()
        times = {stage: time.perf_counter() - start for stage, _ in stages}
print(json.dumps([times["picture"], times["status"]]))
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


def peak_megabytes(done):
    """The most that the kernel and ORT's workers hold together, sampled five times a second."""
    peak = 0
    while not done.wait(0.2):
        with contextlib.suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            kernels = [child for child in children if "ipykernel_launcher" in child.cmdline()]
            family = [*kernels, *(worker for kernel in kernels for worker in kernel.children())]
            peak = max(peak, sum(member.memory_info().rss for member in family))
    return peak / 2**20


def one_run(server, browser, path):
    done = Event()
    with ThreadPoolExecutor() as pool:
        peak = pool.submit(peak_megabytes, done)
        try:
            on_screen = time_notebook(server, browser, path, imported=True)
        finally:
            done.set()
    time.sleep(1)  # Until the kernel has gone.
    alone = json.loads(subprocess.check_output([sys.executable, "-c", _PYTHON_ALONE, path]))
    return [*on_screen, peak.result(), *alone]


def main():
    cases = {
        "800 nodes, 0.6 MB of weights": blocks(800, 32, external=True),
        "800 nodes, 10.7 GB of weights": blocks(800, 4096, external=True),
        "10,000 nodes": blocks(10_000, 32, external=True),
        "100,000 nodes": blocks(100_000, 32, external=True),
    }
    with chromium() as browser, jupyter() as server:
        with (server.folder / _ZEROS).open("wb") as weights:
            weights.truncate(160 * 4 * 4096**2)
        paths = [server.folder / f"{at}.onnx" for at in range(len(cases))]
        for model, path in zip(cases.values(), paths, strict=True):
            onnx.save(model, path)
        # The models take turns, so that a slow minute of the machine falls on all of them.
        rounds = [[one_run(server, browser, path) for path in paths] for _ in range(RUNS)]
    print("| Model |", " | ".join(COLUMNS), f"|\n|---|{'--:|' * len(COLUMNS)}")
    rows = [
        [statistics.median(column) for column in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    ]
    for name, row in zip(cases, rows, strict=True):
        print(f"| {name} |", " | ".join(f"{x:,.{2 * (x < 100)}f}" for x in row), "|")
    growth = (f"{large / small:.1f}x" for small, large in zip(*rows[-2:], strict=True))
    print("| Growth for 10x the nodes |", " | ".join(growth), "|")


if __name__ == "__main__":
    main()
