"""The plan against what ORT did: recordings, and live runs with real addresses."""

import sys

import onnx
import pytest

import shapeviz
from shapeviz.pipeline.memory import memory_of
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from tests.corpus import RECORDED, model_path
from tests.memory.helpers import (
    assert_same_bytes,
    assert_same_plan,
    planned_with_data,
    recording,
    sizes_of,
)
from tests.memory.random_graphs import random_model
from tests.oracles.buffers.common import parse_inputs
from tests.oracles.buffers.record import record

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the oracle loads a .so file")

OTHER_SIZES = [
    ("minilm", "input_ids=3x23 attention_mask=3x23 token_type_ids=3x23:0"),
    ("minilm_q8", "input_ids=1x37 attention_mask=1x37 token_type_ids=1x37:0"),
    ("magika", "bytes=3x2048:65"),
    ("ppocr_det", "x=2x3x96x160:0.5"),
    ("ppocr_rec", "x=2x3x48x136:0.5"),
    ("light_resnet50", "gpu_0/data_0=1x3x224x224:0.5"),
    ("light_densenet121", "data_0=1x3x224x224:0.5"),
    ("silero_vad", "input=3x512:0.1 state=2x3x128:0 sr=:16000"),
    ("silero_vad", "input=2x256:0.1 state=2x2x128:0 sr=:8000"),
    ("kokoro_q8", "input_ids=1x5:50 style=1x256:0.05 speed=1:1"),
    ("piper", "input=1x7:20 input_lengths=1:7 scales=3:0,1,0"),
]


@pytest.mark.parametrize("name", RECORDED)
def test_the_unoptimised_plan_equals_the_recording(name):
    truth = recording(name, "disabled")
    model = shapeviz.load(model_path(name), level="disabled")

    result = planned_with_data(model.memory, truth)

    assert_same_plan(result.timeline, truth)
    assert_same_bytes(model.memory(result.settings.sizes, reuse=False).timeline, truth, "_no_reuse")
    assert not [reuse for reuse in result.bad_reuses if reuse.outcome != "risk"]
    assert result.tight.size_bytes == result.tight.lower_bound_bytes <= result.pattern_bytes


@pytest.mark.parametrize("name", RECORDED)
def test_the_default_plan_has_the_recorded_peak_and_pattern(name):
    truth = recording(name, "all")

    result = planned_with_data(shapeviz.load(model_path(name)).memory, truth)

    assert result.tight.size_bytes == result.tight.lower_bound_bytes <= result.pattern_bytes
    # The blocked layout pads channels to the CPU's vector width: a live run checks those models.
    if not truth["nchwc_block"]:
        assert (result.peak_bytes, result.pattern_bytes) == (truth["peak"], truth["pattern_size"])


@needs_linux
@pytest.mark.parametrize(("name", "inputs"), OTHER_SIZES)
def test_the_plan_of_a_live_sessions_graph_equals_its_run(name, inputs):
    truth, saved = record(model_path(name), parse_inputs(inputs.split()), "all")
    workspace = Workspace(Source(model_path(name)))
    graph = workspace.from_ort(saved, truth["onnxruntime"])

    result = planned_with_data(
        lambda sizes: memory_of(workspace, shapeviz.Settings(sizes=sizes), graph), truth
    )

    assert truth["undisturbed"]
    assert_same_plan(result.timeline, truth)


@needs_linux
@pytest.mark.parametrize("level", ["disabled", "basic", "all"])
@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_is_planned_as_ort_runs_it(seed, level, tmp_path):
    proto, inputs = random_model(seed)
    onnx.save(proto, tmp_path / "random.onnx")
    truth, _ = record(tmp_path / "random.onnx", inputs, level)
    model = shapeviz.load(proto, level=level, sizes=sizes_of(inputs))

    result = model.memory()

    if "memory_free_order_assumed" in [finding.code for finding in result.findings]:
        pytest.skip("ORT's hash order decides between two free buffers")
    assert_same_plan(result.timeline, truth)
    assert_same_bytes(model.memory(reuse=False).timeline, truth, "_no_reuse")
    assert result.tight.lower_bound_bytes <= result.tight.size_bytes <= result.pattern_bytes
    assert len(result.explanations) == len(truth["steps"])
