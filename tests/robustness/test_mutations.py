"""Damaged models, sizes, logs and recordings give a result or one clear line."""

import json
import random
import re

import onnx
import pytest

from tests import corpus
from tests.models import text_model
from tests.mutations import MODELS, with_bytes_changed, with_fields_changed
from tests.robustness.commands import IS_FULL, Trial, every_command, run

SCALE = 1 if IS_FULL else 25
PLACEMENT = corpus.DATA / "placement"
NUMBERS = ["0", "1", "-1", "-7", "3", "4097", "1e9", "1.5", "NaN", str(2**63), "9" * 5000, "²", ""]
PIECES = [*"[]{}(),:=.x*?-'\" \n\t\\\0\x1b\u202e", "..", "...", "&a", "*a", "null", "n", "[]"]
SIZED = text_model(
    """g (float[n,8,h,4] x, int64[n,s] ids, int64 k) => (float[?,?] y, z, r, e) {
        p = MaxPool<kernel_shape = [3, 1], strides = [2, 1]>(x)  y = Reshape(p, to)
        z = NonZero(ids)  r = Range(zero, k, one)  e = Gather(x, ids)
    }""",
    to=[0, -1],
    zero=0,
    one=1,
)
TAKE_SIZES = {"placement", "dims", "memory", "check", "html", "diff"}
SIZES = [
    "x[1,8,1..512,4],ids[1,?]",
    "x:2x8x16x4,ids:2x7",
    "n=2,h=3..64,s=..9,k=5,nonzero_1=1..4",
    "--minShapes=ids:1x1 --optShapes=ids:4x128 --maxShapes=ids:8x512",
    "-shape ids[1,1..512] -data_shape ids[1,128]",
    "-f n:1 -f h:12",
    "ids[1,8][1,16]",
    "reshape: { ids: [1, 128] }",
]
PROTOPIPE = """multi_inference:
- input_stream_list:
  - network:
    - { name: model.onnx, framework: onnxrt, reshape: { x: [1, 8, 24, 4], ids: [1, 5] } }
"""


def with_text_changed(text, rng):
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, numbers = rng.randrange(len(text) + 1), list(re.finditer(r"\d+", text))
        end = at + rng.choice([1, 2, 5, len(text) // 4])
        how = rng.randrange(6)
        if how < 3 and numbers:
            number = rng.choice(numbers)
            text = text[: number.start()] + rng.choice(NUMBERS) + text[number.end() :]
        else:
            middle = rng.choice(["", text[at:end] * 2, rng.choice(PIECES) + text[at:end]])
            text = text[:at] + middle + (text[end:] if rng.random() < 0.9 else "")
    return text


def with_values_changed(text, rng):
    """The result is still JSON."""
    holders = [json.loads(text)]
    places = []
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], dict | list) else []
    for holder, key in rng.sample(places, rng.choice([1, 2, 4])):
        holder[key] = rng.choice([None, -1, 10**400, 1e999, "", "\x1b[2J", "\ud800", [], [[1]], {}])
    return json.dumps(holders[0])


def seeded(count):
    return ((seed, random.Random(seed)) for seed in range(count // SCALE))


def test_damaged_models(tmp_path):
    files = sorted([*PLACEMENT.glob("probes/*.onnx"), *corpus.DATA.glob("memory/repro/*.onnx")])
    models = [*[*MODELS.values(), SIZED] * 5, *(onnx.load(f) for f in files)]
    trial, path = Trial(), tmp_path / "model.onnx"
    for seed, rng in seeded(5000):
        mutate = with_fields_changed if seed % 3 else with_bytes_changed
        path.write_bytes(mutate(rng.choice(models), rng))
        trial.run(seed, rng.choice(every_command(path, tmp_path)))
    trial.assert_sound()


@pytest.mark.parametrize(
    ("inputs", "outputs", "elem_type"),
    [
        ([], ["y"], 7),
        (["", "x"], ["y"], 7),
        (["x"], ["", "y"], 7),
        (["x", "k", "x"], [], 7),
        (["k", "k"], ["y", "z"], 99),
    ],
)
def test_every_op_with_parts_missing(inputs, outputs, elem_type, tmp_path):
    model = text_model("g (float[n,4] x, int64 k) => (r) { r = Relu(x) }")
    model.graph.input[1].type.tensor_type.elem_type = elem_type
    for op in sorted({schema.name for schema in onnx.defs.get_all_schemas()}):
        model.graph.node.add(op_type=op, input=inputs, output=[y and y + op for y in outputs])
        for name in filter(None, outputs):
            model.graph.node.add(op_type="Relu", input=[name + op], output=[f"{name}{op}.r"])
            model.graph.output.add(name=f"{name}{op}.r")
    trial, path = Trial(), tmp_path / "model.onnx"
    onnx.save(model, path)
    for words in every_command(path, tmp_path):
        trial.run("", words)
    trial.assert_sound()


def test_damaged_sizes(tmp_path):
    trial, path, scenario = Trial(), tmp_path / "model.onnx", tmp_path / "scenario.yaml"
    path.write_bytes(SIZED.SerializeToString())
    commands = [words for words in every_command(path, tmp_path) if words[0] in TAKE_SIZES]
    scenario.write_text(PROTOPIPE, "utf-8")
    assert {run("dims", path, f"--shape={sizes}").status for sizes in (*SIZES, scenario)} == {0}
    for seed, rng in seeded(2500):
        scenario.write_text(with_text_changed(PROTOPIPE, rng), "utf-8")
        sizes = with_text_changed(rng.choice(SIZES), rng) if seed % 5 else scenario
        trial.run(seed, [*rng.choice(commands), f"--shape={sizes}"])
    trial.assert_sound()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("copy_once_per_tensor.cuda.log", 1000),
        ("no_kernel_op.webgpu.disabled.profile.json", 1000),
        ("recording.json", 500),
    ],
)
def test_damaged_logs(name, count, tmp_path):
    trial, path = Trial(), tmp_path / name
    if name == "recording.json":
        run("record", PLACEMENT / "probes/no_kernel_op.onnx", "-o", path, "--provider", "cpu")
        text, source = path.read_text(), [path]
    else:
        text = (PLACEMENT / "logs" / name).read_text()
        source = [PLACEMENT / f"probes/{name.split('.')[0]}.onnx", "--log", path]
    for seed, rng in seeded(count):
        mutate = with_values_changed if path.suffix == ".json" and seed % 2 else with_text_changed
        path.write_text(mutate(text, rng), "utf-8")
        words = ["placement", "--json"] if seed % 5 else ["html", "-o", tmp_path / "page.html"]
        trial.run(seed, [*words, *source])
    trial.assert_sound()
