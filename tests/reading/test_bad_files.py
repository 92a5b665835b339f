import gzip
import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from shapeviz import limits
from shapeviz.cli import main
from shapeviz.errors import LimitError, ModelError
from tests.models import text_model
from tests.reading.builders import network_of

GOOD = text_model("g (float[n] x) => (float[n] y) { y = Add(x, w) }", w=np.ones(999, np.float32))
WHOLE = GOOD.SerializeToString()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    return data.getvalue()


def serialized(body):
    return text_model(f"g (float[n] x) => (float[n] y) {{ {body} }}").SerializeToString()


BAD = {
    "empty": (b"", "is empty"),
    "lfs": (LFS, "Git LFS pointer"),
    "html": (b"\xef\xbb\xbf\n<!DOCTYPE html><html>", "HTML page"),
    "checkpoint": (zipped(), "PyTorch checkpoint"),
    "old checkpoint": (pickle.dumps({}, 2), "PyTorch checkpoint"),
    "ort": (b"\x14\0\0\0ORTM" + bytes(40), ".ort format"),
    "gzip": (gzip.compress(WHOLE), "gzip"),
    "safetensors": (b'\x10\0\0\0\0\0\0\0{"a":{}}', "only weights"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite"),
    "prose": (b"Entry not found", "not an ONNX model"),
    "cut in a weight": (WHOLE[:2000], "cut off"),
    "cut after the graph": (WHOLE[:-6], "cut off"),
    "cycle": (serialized("y = Neg(a)  a = Exp(b)  b = Abs(a)"), "cycle through the Exp node 'a'"),
    "loop on itself": (serialized("y = Neg(y)"), "cycle through the Neg node 'y'"),
    "no producer": (serialized("y = Neg(ghost)"), "reads 'ghost', which nothing produces"),
    "no output": (serialized("a = Neg(x)"), "Nothing produces the graph's output 'y'"),
    "two producers": (serialized("y = Neg(x)  y = Abs(x)"), "'y' is defined twice"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_gets_one_line_with_its_cause(case, tmp_path, capsys):
    content, cause = BAD[case]
    (path := tmp_path / "m.onnx").write_bytes(content)

    assert main(["constants", str(path)]) == 2

    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err


def test_a_file_cut_anywhere_is_refused():
    for end in [*range(120), *range(len(WHOLE) - 120, len(WHOLE))]:
        with pytest.raises(ModelError):
            network_of(WHOLE[:end])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.json", LFS, "Git LFS pointer"),
        ("m.onnxtxt", b"", "is empty"),
        ("config.json", b'{"hidden_size": 384}', "not a model in ONNX's json format"),
        ("list.json", b"[1]", "not a model in ONNX's json format"),
        ("empty.json", b"{}", "holds no graph"),
        ("m.txtpb", b"graph { node {", "not a model in ONNX's textproto format"),
        ("m.onnxtxt", b"g (float x) => (y) { y = ", "not a model in ONNX's onnxtxt format"),
        ("m.txtpb", b"graph { node { attribute { g {" * 5000, "not a model"),
        ("m.onnxtxt", b"g () => () { y = If(c) <a = " * 50_000, "not a model"),
        ("m.onnxtxt", b"g (" + b"seq(" * 200_000, "not a model"),
    ],
    ids=lambda item: str(item)[:12],
)
def test_a_bad_text_file_gets_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(ModelError, match=cause):
        network_of(tmp_path / name)


def test_what_is_not_a_file_gets_its_cause(tmp_path):
    causes = {tmp_path: "is a folder", tmp_path / "no.onnx": "no file", 7: "Cannot load a int"}
    causes |= {"https://example.com/m.onnx": "Download it", "a\0b": "no file", "x" * 5000: "x"}
    for given, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            network_of(given)


def nested(depth):
    model = text_model("g (bool c) => (y) {}")
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name=f"y{level}")
    graph.node.append(helper.make_node("Not", ["c"], [graph.output[0].name]))
    return model


def test_nesting_opens_up_to_its_limit_and_is_refused_past_it():
    assert len(network_of(nested(limits.NESTING)).graphs) == limits.NESTING + 1
    for depth in (limits.NESTING + 1, 35, 300):
        with pytest.raises(LimitError, match="nests subgraphs"):
            network_of(nested(depth))


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "NODES", 5)

    with pytest.raises(LimitError, match="more than 5 nodes"):
        network_of(nested(9))
