import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeRequest
from shapeviz.reading.sizes import read_sizes
from shapeviz.settings import Settings

INPUTS = ("x", "mask", "input:0", "a/b.c", "t[0]", "my input", "past.0.key", "past.1.key")
ANY = Extent()


def read(sizes, inputs=INPUTS, model_name=""):
    return read_sizes(Settings(sizes=sizes).size_items, inputs, model_name)


def shape(name, *dims):
    return InputShape(name, tuple(Extent(dim) if isinstance(dim, int) else dim for dim in dims))


def named(name, value=None, low=None, high=None):
    return NamedExtent(name, Extent(value, low, high))


@pytest.mark.parametrize(
    ("sizes", "entries"),
    [
        ("x[1,3,?,1..512]", [shape("x", 1, 3, ANY, Extent(None, 1, 512))]),
        ("x[-1,..,..5,2..]", [shape("x", ANY, ANY, Extent(None, None, 5), Extent(None, 2))]),
        (" x[ 1, 2 ] , mask[0] ", [shape("x", 1, 2), shape("mask", 0)]),
        ("x[]", [shape("x")]),
        ("x[...]", [InputShape("x", None)]),
        ("[1,3]", [shape(None, 1, 3)]),
        ("1x3x8", [shape(None, 1, 3, 8)]),
        ("x[1,16][1,8]", [shape("x", 1, Extent(16, 8, 16))]),
        ("input:0[2],a/b.c[3]", [shape("input:0", 2), shape("a/b.c", 3)]),
        ("t[0][4],my input[5]", [shape("t[0]", 4), shape("my input", 5)]),
        ("x:1x3x224x224", [shape("x", 1, 3, 224, 224)]),
        ("x:8", [shape("x", 8)]),
        ("x:0x3", [shape("x", 0, 3)]),
        ("input:0:1x3,'input:0':4", [shape("input:0", 1, 3), shape("input:0", 4)]),
        ("typo:0:1x3", [shape("typo:0", 1, 3)]),
        ("x:scalar,mask:", [shape("x"), shape("mask")]),
        ("past.*.key:1x4", [shape("past.0.key", 1, 4), shape("past.1.key", 1, 4)]),
        ("batch=2, seq = 1..512", [named("batch", 2), named("seq", None, 1, 512)]),
        ("past + seq=3 4*s86=0", [named("past + seq", 3), named("4*s86", 0)]),
        ("seq=2.. 7up=3", [named("seq", None, 2), named("7up", 3)]),
        ("x=16000", [named("x", 16000)]),
        ('"x[1,2],batch=3"', [shape("x", 1, 2), named("batch", 3)]),
        (["seq=1..9", "seq=4"], [named("seq", None, 1, 9), named("seq", 4)]),
        ("", []),
        ({"batch": np.int64(2), "seq": range(1, 9)}, [named("batch", 2), named("seq", None, 1, 8)]),
        ({"seq": "1..512", "x": "1x2"}, [named("seq", None, 1, 512), shape("x", 1, 2)]),
        ({"x": [1, None, -1, "2.."]}, [shape("x", 1, ANY, ANY, Extent(None, 2))]),
        ({"x": np.array([1, 2]), "n": np.array(3)}, [shape("x", 1, 2), named("n", 3)]),
        (
            "--minShapes=x:1x1 --optShapes=x:4x128 --maxShapes=x:8x512",
            [shape("x", Extent(4, 1, 8), Extent(128, 1, 512))],
        ),
        (["--maxShapes=x:8", "--minShapes=x:1"], [shape("x", Extent(None, 1, 8))]),
        ("--optShapes=x:4", [shape("x", Extent(4, 4, 4))]),
        (
            "trtexec --onnx=C:\\m.onnx \\\n  --shapes=\\'input:0\\':2x3 --fp16",
            [shape("input:0", 2, 3)],
        ),
        ('-data_shape "x[1,8]" -shape x[1,1..512] -d NPU', [shape("x", 1, Extent(8, 1, 512))]),
    ],
)
def test_each_syntax_gives_its_entries(sizes, entries):
    assert read(sizes) == SizeRequest(tuple(entries))


@pytest.mark.parametrize(
    ("sizes", "entries"),
    [
        ("ones", []),
        (["ones", "seq=4"], [named("seq", 4)]),
        ("batch:1 seq:128", [named("batch", 1), named("seq", 128)]),
        ('-f "batch:1 seq:128"', [named("batch", 1), named("seq", 128)]),
        ("onnxruntime_perf_test -I -f x:2 m.onnx", [named("x", 2)]),
        ("onnxruntime_perf_test -I -f x:2 m.onnx out.txt", [named("x", 2)]),
        ("-F DATA_BATCH:3", [NamedExtent("DATA_BATCH", Extent(3), by_denotation=True)]),
        ("reshape: {x: [1, 2]}", [shape("x", 1, 2)]),
    ],
)
def test_the_preset_perf_test_and_protopipe_leave_other_dims_at_one(sizes, entries):
    assert read(sizes) == SizeRequest(tuple(entries), unspecified_are_one=True)


def test_shapes_without_names_go_to_the_inputs_in_turn():
    assert read("[1],[2,3]", ["a", "b"]).entries == (shape("a", 1), shape("b", 2, 3))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("x[1,,2]", "Cannot read the size ''"),
        ("x[1,2,]", "Cannot read the size ''"),
        ("x[N,3]", "Cannot read the size 'N'"),
        ("x[1x3]", "Cannot read the size '1x3'"),
        ("x[?..5]", "Cannot read the size"),
        ("x[1,...]", "Cannot read the size"),
        ("x[1..-1]", "Cannot read the size"),
        ("x[-2]", "Cannot read the size '-2'"),
        ("x[5..2]", "runs backwards. Write 2..5"),
        ("x[1][1,2]", "differ in rank"),
        ("x[1,2", "Cannot read sizes"),
        ("batch", "Cannot read sizes"),
        ("batch=", "Cannot read the size ''"),
        ("batch=2.5", "Cannot read the size '2.5'"),
        ("batch=two seq=3", "Cannot read"),
        ("seq=1,024", "Cannot read sizes"),
        ("=2", "No name"),
        ("input:0", "has no size after it"),
        (f"n={'9' * 5000}", "64 bits"),
        ("[1],[2]", "2 shapes with no name"),
        ("--minShapes=x:4 --maxShapes=x:2", "out of order"),
        ("--minShapes=x:4 --maxShapes=x:4x2", "same rank"),
        ("-shape x[1..4] -data_shape x[9]", "out of order"),
        ("--minShape=x:4", "No flag named 'minShape'"),
        ("--fp16", "gives a size"),
        ("-f batch", "NAME:SIZE"),
        ('-shape "x[1]', "not closed"),
        ("absent.yaml", "Cannot read absent.yaml"),
        ({"n": 2.5}, "Cannot read 2.5"),
        ({"n": -3}, "Cannot read the size '-3'"),
        ({"n": range(4, 4)}, "not empty"),
        ({"x": [[1]]}, "Cannot read"),
        ({"n": {1: 2}}, "Cannot read"),
    ],
)
def test_bad_sizes_get_one_line_with_the_cause(sizes, message):
    with pytest.raises(SettingsError, match=message) as caught:
        read(sizes)
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 1000


_PIECES = [*"[],:=x?.*'\" \n0179-{}", "..", "mask", "-f ", "--optShapes=", "-shape ", "reshape: "]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(_PIECES) | st.characters(), max_size=14).map("".join))
def test_any_text_gives_valid_sizes_or_a_settings_error(text):
    with contextlib.suppress(SettingsError):
        for entry in read(text).entries:
            for extent in (entry.dims or ()) if isinstance(entry, InputShape) else [entry.extent]:
                sizes = [n for n in (0, extent.low, extent.value, extent.high) if n is not None]
                assert sizes == sorted(sizes)


PROTOPIPE = """\
model_dir:
  local: C:\\models
multi_inference:
- input_stream_list:
  - network:
    - { name: a.onnx, framework: onnxrt, reshape: [1, 3, 224, 224] }
    - name: text/b.onnx
      reshape:
        ids: [1, 128]  # A comment.
        "input:0":
          - 010
    - { name: c.onnx, reshape: "[1, 8]" }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_protopipe_entry_is_found_by_the_model_name_or_its_inputs(tmp_path, encoding):
    path = tmp_path / "scenario.YAML"
    path.write_text(PROTOPIPE, encoding, newline="\r\n")

    assert read(path, ["x"], "a.onnx") == SizeRequest((shape(None, 1, 3, 224, 224),), True)
    assert read(path, ["x"], "c.onnx").entries == (shape(None, 1, 8),)
    assert read(path, ["ids", "input:0"]).entries == (shape("ids", 1, 128), shape("input:0", 10))
    with pytest.raises(SettingsError, match=r"several reshape keys.*a\.onnx and c\.onnx"):
        read(path, ["x"], "other.onnx")


def test_a_protopipe_file_does_not_lend_one_model_the_shapes_of_another(tmp_path):
    path = tmp_path / "s.yaml"
    path.write_text("network: [{name: a.onnx}, {name: b.onnx, reshape: [1, 2]}]")
    with pytest.raises(SettingsError, match=r"no reshape key for a\.onnx"):
        read(path, ["x"], "a.onnx")


def test_an_edited_protopipe_file_is_read_again(tmp_path):
    path = tmp_path / "s.yml"
    for size in (1, 2):
        path.write_text(f"reshape: [{size}]")
        assert read(path).entries == (shape(None, size),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name: a.onnx", "no reshape key"),
        ("reshape: [1, 2", "not valid YAML.*line 1"),
        ("reshape: [[1]]", "not a list of sizes"),
        ("reshape: !!python/object/apply:os.getcwd {x: 1}", "not a list of sizes"),
        ("[" * 1000, "not valid YAML"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "no reshape key",
        ),
    ],
    ids=["no key", "unclosed", "nested", "tag", "deep", "aliases"],
)
def test_a_bad_protopipe_file_gets_its_cause(tmp_path, content, message):
    (tmp_path / "s.yaml").write_text(content)
    with pytest.raises(SettingsError, match=message):
        read(tmp_path / "s.yaml")
