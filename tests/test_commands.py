"""The commands that join several analyses: html, check, diff and lab."""

import base64
import gzip
import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import shapeviz
from shapeviz import examples
from shapeviz.cli import main
from tests import corpus
from tests.models import text_model


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("attention", "none_dims"):
        onnx.save(examples.ALL[name](), f"{name}.onnx")

    def command(*words):
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and status != 2 else out + err

    return command


def page_parts(path):
    bundles = re.findall(r"data-bundle>([^<]*)<", path.read_text("utf-8"))
    return "".join(gzip.decompress(base64.b64decode(text)).decode() for text in bundles)


@pytest.mark.parametrize(
    ("model", "options", "breaches"),
    [
        ("none_dims", "--shape x[2,4],y[5,4]", ["reuse_shape_mismatch"]),
        ("none_dims", "--shape x[5,4],y[2,4]", []),
        ("none_dims", "--shape x[5..9,4],y[2..6,4]", ["reuse_shape_risk"]),
        ("none_dims", "--shape x[5..9,4],y[2..5,4]", []),
        ("none_dims", "--shape x[500,4]", ["reuse_shape_risk"]),
        ("none_dims", "--no-reuse", []),
        ("attention", "--max-copies 1", ["too_many_copies"]),
        ("attention", "--max-copies 2", []),
        ("attention", "--max-peak 1GiB", ["peak_assumed"]),
        ("attention", "--max-peak 1GiB --shape batch=1..4", ["peak_assumed"]),
        ("attention", "--max-peak 1GiB --shape batch=1..,seq=8", ["peak_unknown"]),
        ("attention", "--max-peak 1MiB --shape batch=1..4,seq=8", []),
        ("attention", "--max-peak 1MiB --shape batch=1..4,seq=8..512", ["peak_over_budget"]),
    ],
)
def test_check_fails_on_exactly_the_breaches(run, model, options, breaches):
    status, answer = run("check", f"{model}.onnx", *options.split(), "--json")
    assert (status, answer["breaches"]) == (int(bool(breaches)), breaches)


def test_check_names_the_ranges_that_it_judged(run):
    _, text = run("check", "attention.onnx", "--shape", "batch=1..8,seq=1..512")
    assert "Checked over batch=1..8 and seq=1..512, where the peak is at most 17.0 MiB" in text


def test_a_limit_from_python_is_a_whole_number():
    model = shapeviz.load(examples.ALL["attention"]())
    assert model.check(max_peak=1e3).breaches[0].text.endswith("budget of 1,000.")
    for limit in ("3", float("nan"), -1):
        with pytest.raises(shapeviz.ShapevizError, match="A limit cannot be"):
            model.check(max_copies=limit)


def test_an_earlier_output_is_replaced(run):
    for _ in range(2):
        assert run("html", "attention.onnx", "-o", "page")[0] == 0
        assert run("record", "attention.onnx", "--provider", "cpu", "-o", "r.json")[0] == 0


def test_check_refuses_a_peak_that_data_decides(run):
    text = "g (float[8] x) => (int64[?,?] y) { a = NonZero(x) y = Neg(a) }"
    onnx.save(text_model(text), "data.onnx")
    assert run("check", "data.onnx", "--max-peak", "1GiB", "--json")[1]["breaches"] == [
        "peak_unknown"
    ]
    assert run("check", "data.onnx", "--max-peak", "1GiB", "--shape", "nonzero_1=0..8")[0] == 0


def test_check_fails_a_model_that_ort_refuses(run):
    onnx.save(text_model("g (float[2] x) => (float[2] y) { y = Nothing(x) }"), "odd.onnx")
    assert run("check", "odd.onnx", "--json")[1]["breaches"] == ["ort_refused"]


def test_diff_of_two_models_names_the_copies_gained(run):
    _, answer = run("diff", *map(corpus.model_path, ("minilm", "minilm_q8")), "--json")
    assert (answer["before"]["copies"], answer["after"]["copies"]) == (0, 84)
    assert (len(answer["copies_gained"]), answer["copies_lost"]) == (84, [])


def test_diff_of_two_settings_names_the_nodes_that_moved_and_the_peaks_change(run):
    both = ("diff", "attention.onnx", "attention.onnx", "--shape", "batch=1,seq=8", "--json")
    _, answer = run(*both, "--provider", "cpu", "--after-provider", "cuda")
    assert {row["output"] for row in answer["moved"]} >= {"query", "y"}
    assert "picks" not in {row["output"] for row in answer["moved"]}
    _, answer = run(*both, "--after-shape", "batch=3")
    assert answer["moved"] == []
    assert answer["peak_change_bytes"] == pytest.approx(
        2 * answer["before"]["peak_bytes"], rel=0.02
    )


def test_a_page_holds_no_weight_and_no_local_path(run, tmp_path):
    model = text_model(
        "g (float[2] x) => (float[2] y) { a = Mul(x, w) y = Add(a, b) }",
        w=np.float32([123.456, 7]),
        b=np.float32(654.321),
    )
    model.doc_string = model.graph.node[0].doc_string = f"File {tmp_path}/export.py"
    onnx.save(model, tmp_path / "m.onnx")
    assert run("record", tmp_path / "m.onnx", "-o", "r.json", "--provider", "cpu")[0] == 0
    assert (
        run("html", tmp_path / "m.onnx", "-o", "m.html", "--recording", tmp_path / "r.json")[0] == 0
    )
    parts = page_parts(tmp_path / "m.html")
    assert "Mul" in parts
    for secret in ("123.4", "654.3", tmp_path.name):
        assert secret not in parts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("html attention.onnx -o attention.onnx", "another kind of file"),
        ("diff attention.onnx none_dims.onnx -o attention.onnx", "another kind of file"),
        ("record attention.onnx --provider cpu -o bad.onnx", "another kind of file"),
        ("html attention.onnx -o missing/m.html", "Cannot write"),
        ("html attention.onnx -o m.html --shape nope=1", "nope"),
        ("html attention.onnx -o m.html --provider tpu", "tpu"),
        ("html bad.onnx -o m.html", "not an ONNX model"),
        ("check attention.onnx --max-peak lots", "lots"),
        ("diff attention.onnx bad.onnx", "not an ONNX model"),
        ("lab bad.onnx", "not an ONNX model"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, words, message):
    (tmp_path / "bad.onnx").write_text("hello")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, text = run(*words.split())
    assert (status, text.count("\n")) == (2, 1)
    assert message in text
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_importing_and_asking_for_help_load_no_heavy_library():
    code = (
        "import contextlib, sys, shapeviz.cli\n"
        "for words in (['--help'], *([name, '--help'] for name in shapeviz.cli._COMMANDS)):\n"
        "    with contextlib.suppress(SystemExit): shapeviz.cli.main(words)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    heavy = {"numpy", "onnx", "onnxruntime", "plotly", "ipywidgets", "pygraphviz", "IPython"}
    assert "shapeviz.cli.html" in done.stderr.split()
    assert heavy.isdisjoint(done.stderr.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("placement attention.onnx --backward-limit 5", "without --backward-fallback"),
        ("placement attention.onnx --log r.json --recording r.json", "not allowed with"),
        ("placement attention.onnx --recording r.json --observe", "--observe does nothing"),
        ("html r.json -o m.html --python python", "--python does nothing"),
        ("check r.json --provider-option a=1", "--provider-option does nothing"),
        ("memory r.json --level basic", "--level basic does nothing"),
        ("diff r.json r.json --after-level basic", "--level basic does nothing"),
        ("memory attention.onnx --provider-option a=1", "Give a --provider"),
        ("fix attention.onnx -o m.onnx --only pin --provider cudaa", "cudaa"),
        ("diff attention.onnx none_dims.onnx --shape seq=2", "After (none_dims.onnx): "),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(run, words, message):
    run("record", "attention.onnx", "--provider", "cpu", "-o", "r.json")
    status, text = run(*words.split())
    assert (status, message in text) == (2, True), text


def test_options_that_fit_a_recording_are_taken(run):
    run("record", "attention.onnx", "--provider", "cpu", "-o", "r.json")
    assert run("check", "r.json", "--level", "all", "--provider", "cpu")[0] == 0


@pytest.mark.parametrize("command", ["placement", "memory", "check"])
def test_an_override_that_ort_would_ignore_gets_a_warning(run, command):
    status, text = run(command, "attention.onnx", "--override", "bach=1", "--override", "seq=2")
    assert (status, text.count("ORT ignores its override")) == (0, 1), text
    assert "'bach'" in text


def test_a_recordings_memory_plan_names_its_own_level_and_provider(run):
    run("record", "attention.onnx", "--provider", "cpu", "--level", "disabled", "-o", "r.json")
    _, text = run("memory", "r.json", "--provider", "cuda")
    assert "for CPU at level disabled" in text
    assert "r.json is of a session on cpu, not cuda" in text


def test_check_fails_a_recording_of_another_provider(run):
    run("record", "attention.onnx", "--provider", "cpu", "-o", "r.json")
    _, answer = run("check", "r.json", "--provider", "cuda", "--max-copies", "0", "--json")
    assert answer["breaches"] == ["other_provider"]


def test_check_fails_a_model_that_no_provider_has_a_kernel_for(run):
    onnx.save(text_model("g (int16[2] x) => (int16[2] y) { y = Relu(x) }"), "odd.onnx")
    status, answer = run("check", "odd.onnx", "--provider", "cuda", "--json")
    assert (status, answer["breaches"]) == (1, ["no_kernel_anywhere"])
