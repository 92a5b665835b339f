"""What scripts rely on: fields, exit statuses and spellings. And a model's text stays text."""

import subprocess
import sys

import onnx
import pytest

from tests import corpus
from tests.models import text_model
from tests.robustness.commands import every_command, run

FALLS_BACK = corpus.DATA / "placement/probes/no_kernel_op.onnx"
BAD_REUSE = corpus.DATA / "memory/repro/dim_none.onnx"
CODES = "\x1b[2J\x1b]0;title\x07\x9b1m\r\n\u202e\x08"


@pytest.fixture
def saved(tmp_path):
    def save(model, name="model.onnx"):
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def model(saved):
    return saved(
        text_model(
            """g (float[n,2] x) => (float[?,?] y) <float[2] a = {1, 2}, float[2] b = {1, 2}> {
                p = Add(x, a)  h = Hardmax(p)  m = Mul(h, b)  z = NonZero(m)
                y = Cast<to = 1>(z)
            }"""
        )
    )


def test_placement_has_its_fields():
    found = run("placement", FALLS_BACK, "--json").json
    assert found["source"] == "predicted"
    assert {(node["graph"], node["provider"]) for node in found["nodes"]} == {
        ("", "cuda"),
        ("", "cpu"),
    }
    for node in found["nodes"]:
        assert node.keys() >= {"name", "op_type", "output"}
        assert node["provider"] == "cuda" or node["reason"].keys() >= {"code", "text"}
    assert {copy["direction"] for copy in found["copies"]} == {"to_host", "to_device"}
    assert all(copy.keys() >= {"tensor", "bytes"} for copy in found["copies"])
    assert run("placement", FALLS_BACK, "--backward-fallback", "--json").json["source"] == "what-if"


def test_dims_has_its_fields(model):
    found = run("dims", model, "--shape", "n=5", "--json").json
    assert (found["tensors"]["h"]["shape"], found["tensors"]["h"]["value"]) == (["n", 2], [5, 2])
    assert found["tensors"]["y"]["value"] == [2, None]
    (n,) = (item for item in found["classes"] if item["name"] == "n")
    assert n["declared_names"] == ["n"]
    assert {"x", "h"} <= set(n["tensors"])


def test_memory_has_its_fields(model):
    found = run("memory", model, "--shape", "n=5", "--shape", "nonzero_1=3", "--json").json
    assert found["order"] == ["p", "h", "m", "z", "y"]
    assert found["pattern_bytes"] >= found["tight"]["bytes"] >= found["tight"]["lower_bound_bytes"]
    assert found["peak_bytes"] > 0
    wanted = {"bytes": 40, "owner": "p", "decision": "new", "first_step": 0}
    assert found["tensors"]["p"].items() >= wanted.items()
    assert found["tensors"]["h"]["last_step"] == 2
    assert run("memory", model, "--json").json["peak_bytes"] is None


def test_constants_has_its_fields(model):
    (group,) = run("constants", model, "--json").json["groups"]
    assert ({*group["names"]}, group["bytes"], group["relation"]) == ({"a", "b"}, 8, "merged")


@pytest.mark.parametrize("command", ["placement", "memory", "check"])
@pytest.mark.parametrize(
    "spellings",
    [
        ("cuda", "CUDA", "CUDAExecutionProvider", "cudaexecutionprovider"),
        ("webgpu", "WebGpuExecutionProvider"),
        ("cpu", "CPUExecutionProvider"),
    ],
)
def test_a_provider_has_several_spellings_and_is_named(command, spellings):
    (text,) = {run(command, FALLS_BACK, "--provider", word).out for word in spellings}
    assert spellings[0] in text.lower()
    assert spellings[0] in run(command, FALLS_BACK, "--provider", spellings[0], "--json").out


@pytest.mark.parametrize("command", ["placement", "memory", "check", "constants"])
def test_an_unknown_provider_gives_status_2(command):
    outcome = run(command, FALLS_BACK, "--provider", "cudaa")
    assert outcome.status == 2
    assert "cudaa" in outcome.err


def test_the_default_provider_is_cuda_for_placement_and_cpu_for_memory():
    for command, provider in (("placement", "cuda"), ("memory", "cpu")):
        given = run(command, FALLS_BACK, "--provider", provider, "--level", "all")
        assert run(command, FALLS_BACK) == given


def test_only_a_breach_in_check_gives_status_1():
    assert run("check", FALLS_BACK, "--provider", "cuda", "--max-copies", "9").status == 0
    assert run("check", FALLS_BACK, "--provider", "cuda", "--max-copies", "0").status == 1
    assert run("check", FALLS_BACK, "--max-peak", "1").status == 1
    assert run("check", BAD_REUSE).status == 1
    assert run("memory", BAD_REUSE).status == 0


@pytest.mark.parametrize(
    "extra",
    [
        ["--level", "most"],
        ["--shape", "absent=3"],
        ["--shape", "x[1"],
        ["--max-peak", "lots"],
        ["--max-peak", "1e999GB"],
        ["--max-copies", "-1"],
        ["--log", "absent.log"],
        ["--provider", "cudaa"],
        ["--override", "n=" + "9" * 30],
        [f"--{CODES}"],
    ],
    ids=str,
)
def test_a_bad_option_gives_status_2(extra, model, tmp_path):
    for words in every_command(model, tmp_path):
        assert run(*words, *extra).status == 2, words


def test_a_bad_path_gives_status_2(model, tmp_path):
    for path in (tmp_path, tmp_path / "absent.onnx", model / "below", "n" * 5000, ""):
        for words in every_command(path, tmp_path):
            assert run(*words).status == 2, words
    for words in every_command(model, tmp_path):
        for target in (tmp_path, model / "below", model, "n" * 5000, "") if "-o" in words else ():
            before = model.read_bytes()
            assert run(*words, "-o", target).status == 2, (words, target)
            assert model.read_bytes() == before


def with_codes_in(graph):
    for item in (*graph.input, *graph.output, *graph.value_info):
        for dim in item.type.tensor_type.shape.dim:
            if dim.dim_param:
                dim.dim_param += CODES
    for item in (graph, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.name += CODES
    for number, node in enumerate(graph.node):
        node.name = node.doc_string = f"{number}{CODES}"
        for names in (node.input, node.output):
            names[:] = [name and name + CODES for name in names]


@pytest.mark.parametrize("has_odd_op", [False, True])
@pytest.mark.parametrize("path", [FALLS_BACK, BAD_REUSE], ids=lambda path: path.stem)
def test_no_name_reaches_the_terminal_as_control_codes(path, has_odd_op, saved, tmp_path, capfd):
    model = onnx.load(path)
    with_codes_in(model.graph)
    model.producer_name = CODES
    if has_odd_op:
        model.graph.node[1].op_type = model.graph.node[1].domain = CODES
    printed = ""
    for words in every_command(saved(model), tmp_path):
        run(*words)
        printed += run(*(word for word in words if word != "--json")).out
    assert "\\x1b[2J" in printed
    assert capfd.readouterr() == ("", "")


def test_a_real_process_prints_nothing_but_json_though_ort_warns():
    sizes = ",".join(
        f"{x.name}[{n},4]" for x, n in zip(onnx.load(BAD_REUSE).graph.input, (5, 2), strict=True)
    )
    words = ["memory", BAD_REUSE, "--shape", sizes, "--verify", "--json"]
    done = subprocess.run([sys.executable, "-m", "shapeviz", *words], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"\n") == 1
    assert b'"reuse_shape_mismatch"' in done.stdout
