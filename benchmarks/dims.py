"""Shape inference against its peers, and upper bounds against OpenVINO's.

Needs `pip install onnx-shape-inference sympy openvino`. Times are the least CPU time of several
runs, from a ModelProto without weights or declared shapes to every tensor's shape.
"""

import contextlib
import gc
import io
import logging
import math
import sys
import tempfile
import time

import onnx

import shapeviz
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.pipeline.dims import shapes_of, sizes_of
from shapeviz.pipeline.workspace import NO_FILES
from shapeviz.reading.build import build_network
from shapeviz.settings import Settings
from tests import corpus

RANGES = {
    "minilm": "[1..4,1..512]",
    "minilm_q8": "[1..4,1..512]",
    "magika": "[1..16,2048]",
    "ppocr_det": "[1..2,3,32..960,32..640]",
    "ppocr_rec": "[1..8,3,48,16..320]",
    "silero_vad": "input[1..4,512..1024],state[2,1..4,128]",
    "piper": "input[1..2,1..100],input_lengths[1..2]",
    "kokoro": "input_ids[1,1..100]",
}


def bare_model(name):
    model = onnx.load(corpus.model_path(name), load_external_data=False)
    graph = model.graph
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    listed = {value.name for value in graph.input}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if math.prod(tensor.dims) > 1024 and tensor.name not in listed:
            info = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            graph.input.append(info)
            del graph.initializer[index]
    return onnx.ModelProto.FromString(model.SerializeToString())


def ours(model):
    return Shapes(build_network(model, NO_FILES))


def by_onnx_shape_inference(model):
    import onnx_ir
    from onnx_shape_inference import infer_symbolic_shapes

    infer_symbolic_shapes(onnx_ir.from_proto(model))


def by_ort(model):
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    # When it fails, it prints and saves a copy of the model.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        SymbolicShapeInference.infer_shapes(model, auto_merge=True)


def seconds(function, model):
    """None if it fails. A slow one gets fewer runs."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        gc.collect()
        start = time.process_time()
        try:
            function(model)
        except ImportError:
            raise
        except Exception:
            return None
        times.append(time.process_time() - start)
    return min(times)


def compare_speed(names):
    print("| model | resolved | shapeviz | onnx-shape-inference | ORT | speed-up |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        model = bare_model(name)
        shapes = ours(model)
        found = [shapes.shape(v) for node in shapes.network.main.nodes for v in node.outputs if v]
        data = frozenset(shapes.data_symbols)
        resolved = sum(
            shape is not None and all(isinstance(d, int) or not d.symbols & data for d in shape)
            for shape in found
        )
        mine, *peers = (seconds(f, model) for f in (ours, by_onnx_shape_inference, by_ort))
        cells = ["fails" if t is None else f"{t * 1000:,.1f} ms" for t in (mine, *peers)]
        ratio = min(filter(None, peers)) / mine
        print(f"| {name} | {100 * resolved // len(found)}% | {' | '.join(cells)} | {ratio:.1f}x |")


def time_slider():
    workspace = shapeviz.load(corpus.model_path("piper"))._workspace
    data = {symbol.name: 10 for symbol in shapes_of(workspace).data_symbols}
    times = []
    for phonemes in range(20, 50):
        start = time.process_time()
        sizes = sizes_of(workspace, Settings(sizes={"phonemes": phonemes, **data}))
        for value in workspace.network.values:
            sizes.bytes(value)
        times.append(time.process_time() - start)
    print(f"\nRe-sizing all of piper's tensors: {sorted(times)[15] * 1000:.1f} ms (median).\n")


def compare_bounds(names):
    import openvino

    print("| model | dims compared | equal | tighter | looser |\n|---|--:|--:|--:|--:|")
    for name in (name for name in names if name in RANGES):
        sizes = shapeviz.load(corpus.model_path(name)).dims(RANGES[name]).sizes
        try:
            peer = openvino.Core().read_model(corpus.model_path(name))
            if RANGES[name].startswith("["):
                peer.reshape(dict.fromkeys(range(len(peer.inputs)), RANGES[name]))
            else:
                entries = (entry.split("[") for entry in RANGES[name][:-1].split("],"))
                peer.reshape({value: f"[{dims}]" for value, dims in entries})
        except RuntimeError:
            print(f"| {name} | OpenVINO refuses it | | | |")
            continue
        pairs = [
            (math.inf if mine is None else mine, math.inf if dim.max_length < 0 else dim.max_length)
            for op in peer.get_ops()
            for output in op.outputs()
            for value in output.get_names() & sizes.shapes.network.values.keys()
            if output.partial_shape.rank.is_static
            for mine, dim in zip(sizes.upper_shape(value), output.partial_shape, strict=True)
        ]
        same, tighter = sum(a == b for a, b in pairs), sum(a < b for a, b in pairs)
        print(f"| {name} | {len(pairs)} | {same} | {tighter} | {len(pairs) - same - tighter} |")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for warm_up in (ours, by_onnx_shape_inference, by_ort):
        warm_up(bare_model("minilm"))
    compare_speed(sys.argv[1:] or corpus.ALL)
    time_slider()
    compare_bounds(sys.argv[1:] or corpus.ALL)
