"""Placements read from ORT's verbose logs and profiles, as people really save them."""

import gzip
import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeviz
from tests.models import text_model
from tests.placement.recorded import (
    DATA,
    corpus_model,
    disagreements,
    our_copies,
    probe,
    read,
    their_copies,
    their_nodes,
)

LOGS = DATA / "logs"
SMALL_LOG = (LOGS / "copy_once_per_tensor.cuda.log").read_text()
PROFILE = (LOGS / "no_kernel_op.webgpu.disabled.profile.json").read_text()
MINILM_LOG = gzip.decompress((LOGS / "minilm_q8.webgpu.disabled.log.gz").read_bytes()).decode()
PIPER_LOG = gzip.decompress((LOGS / "piper.cuda.all.log.gz").read_bytes()).decode()
ALL_ON_CPU = "[V:onnxruntime:]  All nodes placed on [CPUExecutionProvider]. Number of nodes: 6\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / f"saved{len(list(tmp_path.iterdir()))}.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def codes(result):
    return [finding.code for finding in result.findings]


def answer(result):
    return result.providers, result.reasons, our_copies(result), codes(result)


@pytest.mark.parametrize("stem", ["piper.cuda.all", "minilm_q8.webgpu.disabled"])
def test_log_gives_the_recorded_placement_and_its_own_level(stem):
    name, provider, level = stem.split(".")
    recording = read(f"truth/{stem}.json.gz")

    result = corpus_model(name).placement(log=LOGS / f"{stem}.log.gz")

    assert (result.source, result.provider, result.level) == ("imported", provider, level)
    assert disagreements(result, their_nodes(recording)) == []
    assert result.providers.count("cpu") == recording["counts"]["cpu"]
    assert our_copies(result) == their_copies(recording)


def test_log_wins_over_the_rules(saved):
    log = SMALL_LOG.replace("  Mean (Mean_c)", "  Abs (Abs_d)~").replace(
        "  Abs (Abs_d)\n", "  Mean (Mean_c)\n"
    )

    result = probe("copy_once_per_tensor").placement(log=saved(log.replace("~", "")))
    found = {node["output"]: node for node in result.to_dict()["nodes"]}

    assert (found["c"]["provider"], found["d"]["provider"]) == ("cuda", "cpu")
    assert found["d"]["reason"]["code"] == "not_taken"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: "".join(f"\x1b[0;93m{line}\x1b[m\n" for line in text.splitlines()),
        lambda text: "".join(f"[0;93m{line}[m\n" for line in text.splitlines()),
        lambda text: "".join(f"web-1  | {line}\n" for line in text.splitlines()),
        lambda text: "".join(line.partition("] ")[2] + "\n" for line in text.splitlines()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"Loading caf\xe9\n" + text.encode("utf-16-le"),
    ],
)
def test_log_reads_the_same_however_it_was_saved(saved, resave):
    model = probe("copy_once_per_tensor")
    clean = model.placement(log=saved(SMALL_LOG))

    assert clean.providers.count("cpu") == len(clean.copies) == 2
    assert answer(model.placement(log=saved(resave(SMALL_LOG)))) == answer(clean)


def test_cut_off_log_says_so_and_predicts_the_rest(saved):
    model = corpus_model("minilm_q8")
    whole = model.placement(log=saved(MINILM_LOG))

    cut = model.placement(log=saved(MINILM_LOG[: MINILM_LOG.index("Node placements") + 9000]))

    assert "cut_off" in codes(cut)
    assert cut.inferred
    assert answer(cut)[:3] == answer(whole)[:3]


def test_of_several_sessions_the_one_of_this_model_is_taken(saved):
    log = saved(MINILM_LOG + PIPER_LOG + SMALL_LOG + ALL_ON_CPU)

    for model, copies in ((corpus_model("minilm_q8"), 87), (probe("copy_once_per_tensor"), 2)):
        result = model.placement(log=log)

        assert len(result.copies) == copies
        assert "several_sessions" in codes(result)


def test_the_provider_picks_among_sessions_of_one_model(saved):
    model, log = probe("copy_once_per_tensor"), saved(ALL_ON_CPU + SMALL_LOG)

    assert model.placement("cpu", log=log).providers == ("cpu",) * 6
    assert model.placement("cuda", log=log).providers.count("cuda") == 4


def test_compiled_partition_gets_the_nodes_that_the_cpu_does_not_list():
    text = """g (float[3,3] x) => (float y) {
        a = Neg(x) b = Relu(a) d = Det(b) e = Abs(d) y = Sigmoid(e) }"""

    result = shapeviz.load(text_model(text)).placement(log=LOGS / "det.openvino.log")

    assert result.providers == ("openvino", "openvino", "cpu", "cpu", "cpu")
    assert [(part.nodes, part.cut_by) for part in result.partitions] == [((0, 1), (2,))]
    assert result.copies == ()


def test_a_provider_that_failed_to_load_is_not_just_all_on_cpu(saved):
    failure = "[W:onnxruntime:Default] Failed to create CUDAExecutionProvider. Require cuDNN 9.*\n"

    result = probe("copy_once_per_tensor").placement(log=saved(failure + ALL_ON_CPU))

    assert result.verdict.startswith("A provider failed to load")
    assert "Require cuDNN 9" in result.findings[0].text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PIPER_LOG, "does not have"),
        ("[W:onnxruntime:] Some nodes were not assigned\n", "log_severity_level = 0"),
        ("", "log_severity_level = 0"),
        ('[{"cat": "Session", "name": "model_loading_uri"}]', "Run the model"),
    ],
    ids=["other model", "not verbose", "empty", "no run"],
)
def test_a_file_that_cannot_serve_gets_one_line(saved, content, message):
    with pytest.raises(shapeviz.ShapevizError, match=message):
        probe("no_kernel_op").placement(log=saved(content))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).encode("utf-16"),
        lambda text: json.dumps({"traceEvents": json.loads(text)}),
        lambda text: text.rstrip().removesuffix("]"),
    ],
)
def test_profile_gives_providers_copies_and_times(saved, resave):
    result = probe("no_kernel_op").placement(log=saved(resave(PROFILE)))

    assert result.providers == ("webgpu", "cpu", "webgpu")
    assert sorted(our_copies(result)) == [("a", "to_host"), ("b", "to_device")]
    assert result.times.file_nodes == {0: 17518, 1: 26, 2: 3108}
    assert result.times.copies == 27389 + 119


def profiled(model, folder):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    for _ in range(3):
        session.run(None, {"x": np.ones((2, 4), np.float32)})
    return shapeviz.load(model).placement(log=session.end_profiling())


def test_a_profile_of_unnamed_nodes_in_functions_is_taken_and_times_no_wrong_node(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 17, "own": 1]>
        g (float[2,4] x) => (float[2,4] y) { a = own.Twice(x) y = Sin(a) }
        <domain: "own", opset_import: ["": 17]> Twice (p) => (r) { q = Sin(p) r = Sin(q) }"""
    )
    result = profiled(model, tmp_path)
    assert (result.providers, result.times.file_nodes) == (("cpu",) * 3, {})
    assert result.times.by_provider["cpu"] > 0


def test_real_profile_times_unnamed_and_fused_nodes(tmp_path):
    text = "g (float[2,4] x) => (float[2,4] y) { a = Neg(x) b = Gemm(a, w) c = Relu(b) y = Abs(c) }"
    model = text_model(text, w=np.ones((4, 4), np.float32))
    model.graph.node[1].name = "dense"

    result = profiled(model, tmp_path)

    assert result.times.file_nodes.keys() == {0, 1, 2, 3}
    assert result.times.file_nodes[1] == result.times.file_nodes[2]
    assert sum(result.times.file_nodes.values()) == pytest.approx(result.times.by_provider["cpu"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("copy_once_per_tensor", SMALL_LOG), ("no_kernel_op", PROFILE)],
    ids=["log", "profile"],
)
@settings(max_examples=60)
@given(data=st.data())
def test_a_file_cut_anywhere_is_never_misread(tmp_path_factory, name, text, data):
    path = tmp_path_factory.mktemp("cut") / "cut.txt"
    path.write_text(text[: data.draw(st.integers(len(text) // 2, len(text)))])
    model = probe(name)

    try:
        result = model.placement(log=path)
    except shapeviz.ShapevizError:
        return

    assert result.providers == model.placement(result.provider).providers
    assert our_copies(result) == our_copies(model.placement(result.provider))
