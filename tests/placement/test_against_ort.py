"""Predictions against what ORT's real CUDA and WebGPU providers did, node by node."""

import warnings

import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import shapeviz
from tests import corpus
from tests.oracles.providers.random_graphs import random_graph
from tests.placement.recorded import (
    PROBES,
    SESSIONS,
    corpus_model,
    differences,
    disagreements,
    our_copies,
    our_nodes,
    probe,
    read,
    their_copies,
    their_nodes,
)


def assert_equals_recording(result, recording):
    theirs = their_nodes(recording)
    merged_later = their_nodes(recording, "removed")

    assert our_nodes(result).keys() - merged_later.keys() == theirs.keys()
    assert disagreements(result, theirs) == []
    assert our_copies(result) == their_copies(recording)
    assert not result.is_estimate


def assert_survivors_agree(result, recording):
    theirs = their_nodes(recording)

    assert len(theirs.keys() & our_nodes(result).keys()) > 0.6 * len(theirs)
    assert disagreements(result, theirs) == []


@pytest.mark.parametrize("provider", SESSIONS)
@pytest.mark.parametrize("level", ["disabled", "all"])
@pytest.mark.parametrize("name", PROBES)
def test_probe_equals_its_recording(name, level, provider):
    result = probe(name).placement(**SESSIONS[provider], level=level)
    recording = read(f"probes/{name}.{provider}.{level}.json.gz")

    if level == "disabled":
        assert_equals_recording(result, recording)
    else:
        assert_survivors_agree(result, recording)
        assert our_copies(result) == their_copies(recording)


@pytest.mark.parametrize("provider", SESSIONS)
@pytest.mark.parametrize("level", ["disabled", "basic"])
@pytest.mark.parametrize("name", corpus.RECORDED)
def test_model_equals_its_recording_before_later_fusions(name, level, provider):
    result = corpus_model(name).placement(**SESSIONS[provider], level=level)

    assert_equals_recording(result, read(f"truth/{name}.{provider}.{level}.json.gz"))


@pytest.mark.parametrize("provider", SESSIONS)
@pytest.mark.parametrize("name", corpus.RECORDED)
def test_default_level_gives_the_copies_and_the_surviving_nodes(name, provider):
    result = corpus_model(name).placement(**SESSIONS[provider])
    recording = read(f"truth/{name}.{provider}.all.json.gz")

    assert_survivors_agree(result, recording)
    assert len(result.copies) == len(recording["memcpy"])
    renamed_by_a_fusion = (name, provider) == ("kokoro_q8", "webgpu")
    assert (our_copies(result) - their_copies(recording)).total() == renamed_by_a_fusion


@pytest.mark.parametrize("name", corpus.RECORDED)
def test_webgpu_default_layout_is_a_close_estimate(name):
    result = corpus_model(name).placement("webgpu")
    recording = read(f"truth/{name}.webgpu_nhwc.all.json.gz")
    providers = {key: (provider, None) for key, (provider, _) in their_nodes(recording).items()}
    nodes_off, copies_off = (12, 1) if name == "kokoro_q8" else (0, 0)

    assert len(disagreements(result, providers)) == nodes_off
    assert len(result.copies) == len(recording["memcpy"]) - copies_off
    assert result.is_estimate
    assert "estimated" in result.verdict


def test_float16_minilm_keeps_the_functions_that_the_cpu_would_expand():
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half = convert_float_to_float16(onnx.load(corpus.model_path("minilm")), keep_io_types=True)
    model = shapeviz.load(half)

    for provider, session in SESSIONS.items():
        result = model.placement(**session)
        recording = read(f"truth/minilm_fp16.{provider}.all.json.gz")

        assert_survivors_agree(result, recording)
        assert our_copies(result) == their_copies(recording)
        assert [node.op_type for node in result.graph.network.nodes].count("Softmax") == 6
        assert not result.is_estimate


def misses(model, recordings, provider):
    """What differs at each level, and whether the result called itself an estimate."""
    loaded, found = shapeviz.load(model), []
    for level, recorded in recordings.items():
        result = loaded.placement(**SESSIONS[provider], level=level)
        if differences(result, recorded, is_complete=level == "disabled"):
            found.append((level, result.is_estimate))
    return found


def test_every_node_test_that_cuda_loads_is_predicted():
    recordings = read("node_tests.cuda.json.gz")["tests"]
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases(None) if case.name in recordings]

    found = {case.name: misses(case.model, recordings[case.name], "cuda") for case in cases}

    assert len(cases) > 1800
    # In these, a float16 Softmax inside another function is shown expanded, and labelled so.
    assert {name: miss for name, miss in found.items() if miss} == {
        name: [("disabled", True)]
        for name in (
            "test_attention_local_window_ext_cache_float16_mask",
            "test_sce_small_loss_float16_mean",
            "test_sce_small_loss_float16_none",
            "test_sce_small_loss_float16_sum",
        )
    }


@pytest.mark.parametrize("provider", SESSIONS)
def test_random_graphs_are_exact_or_say_that_they_are_estimates(provider):
    recordings = read(f"random_graphs.{provider}.json.gz")["tests"]

    found = {
        seed: misses(random_graph(int(seed)), recorded, provider)
        for seed, recorded in recordings.items()
    }

    assert [seed for seed, miss in found.items() if not all(said for _, said in miss)] == []
    assert sum(map(bool, found.values())) < 0.1 * len(found)
