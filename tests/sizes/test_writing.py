from hypothesis import given, settings
from hypothesis import strategies as st

from shapeviz.graph.sizes import Extent, InputShape, NamedExtent
from shapeviz.reading.sizes import read_sizes
from shapeviz.render.shape_strings import shape_strings

names = st.from_regex(r"[a-zA-Z_/é输0-9]([a-z0-9_:/.+*$ -]{0,6}[a-z0-9])?", fullmatch=True)
sizes = st.integers(0, 2**40)
ranges = st.lists(sizes, min_size=3, max_size=3, unique=True).map(sorted)
bounded = ranges.map(lambda three: Extent(three[1], three[0], three[2]))


def inputs_of(extents):
    return st.dictionaries(names, st.lists(extents, max_size=4).map(tuple), min_size=1, max_size=3)


def read_back(tool, inputs):
    entries = read_sizes([shape_strings(inputs, {})[tool]], list(inputs)).entries
    assert all(isinstance(entry, InputShape) for entry in entries)
    return {entry.name: entry.dims for entry in entries}


def test_each_tool_gets_its_own_syntax():
    inputs = {"ids:0": [Extent(2), Extent(128, 1, 512)], "rate": []}

    assert shape_strings(inputs, {"batch": 2, "seq": 128}) == {
        "shapeviz": "batch=2,seq=128",
        "OpenVINO": '-shape "ids:0[2,1..512],rate[]" -data_shape "ids:0[2,128],rate[]"',
        "trtexec": "--minShapes=\"'ids:0':2x1,rate:scalar\" "
        "--optShapes=\"'ids:0':2x128,rate:scalar\" --maxShapes=\"'ids:0':2x512,rate:scalar\"",
        "perf_test": "-f batch:2 -f seq:128",
        "protopipe": 'reshape: {"ids:0": [2, 128], "rate": []}',
    }


def test_a_tool_that_cannot_say_the_sizes_is_left_out():
    strings = shape_strings({"x": [Extent()]}, {"past": 0})

    assert strings == {"shapeviz": "past=0", "OpenVINO": '-shape "x[?]"'}


@settings(max_examples=200)
@given(inputs_of(bounded))
def test_ranges_and_sizes_survive_a_round_trip(inputs):
    assert read_back("trtexec", inputs) == inputs
    assert read_back("OpenVINO", inputs) == inputs


@given(
    inputs_of(sizes.map(Extent) | sizes.map(lambda n: Extent(None, None, n)) | st.just(Extent()))
)
def test_open_ranges_survive_a_round_trip(inputs):
    assert read_back("OpenVINO", inputs) == inputs


@given(inputs_of(sizes.map(Extent)))
def test_shapes_survive_a_round_trip_through_protopipe(inputs):
    assert read_back("protopipe", inputs) == inputs


@settings(max_examples=200)
@given(st.dictionaries(names | st.just("max(a, b)"), sizes, min_size=1, max_size=3))
def test_named_dims_survive_a_round_trip(named):
    entries = tuple(NamedExtent(name, Extent(size)) for name, size in named.items())
    for text in shape_strings({}, named).values():
        assert read_sizes([text], ["x"]).entries == entries
