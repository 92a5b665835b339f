"""Observing a real session, and saving it. CI has only the CPU's provider."""

import base64
import json
import shutil
import sys
import zlib

import numpy as np
import onnx
import pytest

import shapeviz
from shapeviz.cli import main
from tests.models import text_model
from tests.placement.recorded import DATA, our_copies, probe

FORMAT_1 = DATA / "format1.json"


@pytest.mark.parametrize("name", ["unnamed_nodes", "function_local", "loop_body"])
def test_observed_cpu_session_names_every_node(name):
    result = probe(name).placement("cpu", observe=True)
    predicted = probe(name).placement("cpu")

    assert result.source == "observed"
    assert result.to_dict()["nodes"] == predicted.to_dict()["nodes"]


def test_python_names_the_environment_to_observe():
    assert probe("no_kernel_op").placement("cpu", python=sys.executable).source == "observed"
    with pytest.raises(shapeviz.ShapevizError, match="Cannot start"):
        probe("no_kernel_op").placement("cpu", python="no-such-python")


@pytest.mark.parametrize("changes", [{"provider": "qnn"}, {"provider": "cpu,tensorrt"}])
def test_a_provider_that_is_not_installed_is_an_error(changes):
    with pytest.raises(shapeviz.ShapevizError, match=r"has no provider .* only .*cpu"):
        probe("no_kernel_op").placement(**changes)


def test_format_1_opens_with_or_without_the_model():
    expected = probe("if_shared_capture").placement("cuda")

    for model in (
        probe("if_shared_capture", recording=FORMAT_1),
        shapeviz.load(FORMAT_1),
        shapeviz.load(FORMAT_1.read_bytes()),
    ):
        result = model.placement()

        assert (result.source, result.provider, result.inferred) == ("observed", "cuda", set())
        assert result.to_dict()["nodes"] == expected.to_dict()["nodes"]
        assert our_copies(result) == our_copies(expected) != {}


def test_recording_holds_no_weight_and_no_path(tmp_path):
    weights = {name: np.random.default_rng(0).random(size, np.float32) for name, size in
               {"w": (4, 500), "b": (500,), "small": (4, 4)}.items()}  # fmt: skip
    text = "g (float[N,4] x) => (float[N,500] y) { a = MatMul(x, small) y = Gemm(a, w, b) }"
    model = text_model(text, **weights)
    model.doc_string = model.graph.node[0].doc_string = f"exported in {tmp_path}"
    model.graph.node[1].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=str(tmp_path))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="secret.bin")

    shapeviz.load(tmp_path / "model.onnx").record(saved := tmp_path / "saved.json", "cpu")
    graphs = json.loads(saved.read_text())["graphs"].values()
    content = saved.read_bytes() + b"".join(zlib.decompress(base64.b64decode(g)) for g in graphs)

    for private in (tmp_path.name.encode(), b"shapeviz-", b"secret.bin"):
        assert private not in content
    assert not any(values.tobytes()[:16] in content for values in weights.values())
    assert shapeviz.load(saved).placement().providers == ("cpu", "cpu")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "cut off or damaged"),
        (lambda text: text.replace('"file": "eJ', '"file": "AA'), "cut off or damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade shapeviz"),
        (lambda text: "{}", "not a recording"),
    ],
)
def test_a_damaged_recording_gets_one_line(tmp_path, damage, message):
    (path := tmp_path / "saved.json").write_text(damage(FORMAT_1.read_text()))

    with pytest.raises(shapeviz.ShapevizError, match=message):
        probe("if_shared_capture").placement(recording=path)


def test_a_recording_of_another_model_is_refused():
    with pytest.raises(shapeviz.ShapevizError, match="another model"):
        probe("no_kernel_op").placement(recording=FORMAT_1)


def test_commands_record_and_show(tmp_path, capsys):
    model = str(shutil.copy(DATA / "probes/no_kernel_op.onnx", tmp_path))
    saved = str(tmp_path / "saved.json")

    assert main(["record", model, "-o", model, "--provider", "cpu"]) == 2
    assert main(["record", model, "-o", saved, "--provider", "cpu"]) == 0
    capsys.readouterr()
    assert main(["placement", saved, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["source"] == "observed"
    assert main(["placement", model, "--shape", "N=2", "--force-cpu", "Neg", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)

    assert (printed["format"], printed["source"]) == (1, "what-if")
    assert [(n["output"], n["graph"], n["provider"]) for n in printed["nodes"]] == [
        ("a", "", "cpu"),
        ("b", "", "cpu"),
        ("y", "", "cuda"),
    ]
    assert [(c["tensor"], c["direction"], c["bytes"]) for c in printed["copies"]] == [
        ("b", "to_device", 32)
    ]


def test_a_refusal_names_the_node_as_the_file_does(tmp_path):
    model = shapeviz.load(text_model("g (bfloat16[2] x) => (bfloat16[2] y) { y = Add(x, x) }"))
    with pytest.raises(shapeviz.ShapevizError, match="node with name ''"):
        model.record(tmp_path / "recording.json", "cpu")


def test_a_model_that_folds_away_is_recorded(tmp_path):
    model = shapeviz.load(text_model("g (float[2,3] x) => (int64[2] y) { y = Shape(x) }"))
    model.record(tmp_path / "recording.json", "cpu")
    found = shapeviz.load(tmp_path / "recording.json").placement().to_dict()
    assert (found["source"], found["nodes"], found["copies"]) == ("observed", [], [])
