"""Everything that ORT loads opens, and ORT gives a graph for it."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from shapeviz.graph import element_bits
from shapeviz.reading.weights import first_values
from shapeviz.settings import Settings
from tests.models import text_model
from tests.reading.builders import network_of, workspace_of

CHAIN = "g (float[n] x) => (float[n] y) { a = Exp(x)  b = Add(a, w)  y = Neg(b) }"
WEIGHT = np.arange(1000, dtype=np.float32)


def opened(model):
    """The file's graph, once ORT has made its own of it with a source for every node."""
    workspace = workspace_of(model)
    for graph in (workspace.partitioned(Settings()), workspace.executed(Settings())):
        assert graph.ort_version, graph.findings
        assert all(graph.origins.sources)
    return workspace.network


@pytest.mark.parametrize("suffix", [".onnx", ".pb", "", ".onnxtxt", ".txtpb", ".JSON"])
def test_each_format_gives_the_same_graph_and_weights(tmp_path, suffix):
    path = tmp_path / f"模型 1{suffix}"
    text_format = onnx.serialization.registry.get_format_from_file_extension(suffix.lower())
    onnx.save(text_model(CHAIN, w=WEIGHT), path, text_format)
    if text_format not in (None, "protobuf"):
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")

    workspace = workspace_of(path)

    assert [node.op_type for node in opened(path).nodes] == ["Exp", "Add", "Neg"]
    assert first_values(workspace.network.values["w"].constant, 3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview])
def test_bytes_open(convert):
    assert len(opened(convert(text_model(CHAIN, w=WEIGHT).SerializeToString())).nodes) == 3


def test_a_proto_is_not_changed_and_its_graph_name_is_no_file_name():
    model = text_model(CHAIN, w=WEIGHT)
    model.graph.name = "config.json"
    before = model.SerializeToString()

    assert opened(model).values["w"].constant.tensor is None
    assert model.SerializeToString() == before


def test_under_ir_3_listed_initializers_are_not_inputs_to_feed():
    model = text_model(CHAIN.replace("x)", "x, float[1000] w)", 1), 7, w=WEIGHT)
    model.ir_version = 3

    network = opened(model)

    assert (network.main.inputs, network.inputs) == (("x", "w"), ("x",))


def test_a_model_from_before_opsets_means_the_first():
    model = text_model(CHAIN, w=WEIGHT)
    model.ir_version = 2
    del model.opset_import[:]

    assert network_of(model).opsets == {"": 1}


def test_an_opset_newer_than_ort_shows_the_files_graph_with_the_reason():
    graph = workspace_of(text_model(CHAIN, 99, w=WEIGHT)).executed(Settings())

    assert len(graph.network.nodes) == 3
    assert "99" in graph.findings[0].text


def test_unsorted_nodes_are_sorted_by_what_their_branches_read_too():
    network = opened(
        text_model(
            """g (float[n] x, bool c) => (float[n] y) {
                y = If(c) <then_branch = t () => (float[n] u) { u = Neg(b) },
                           else_branch = e () => (float[n] v) { v = Abs(x) }>
                b = Exp(a)  a = Sin(x)
            }"""
        )
    )

    assert [node.output for node in network.main.nodes] == ["y", "b", "a"]
    assert [node.output for node in network.nodes] == ["a", "b", "u", "v", "y"]
    assert network.nodes[-1].implicit_inputs == ("b", "x")


def test_same_named_nodes_open():
    model = text_model(CHAIN, w=WEIGHT)
    for node in model.graph.node:
        node.name = "same"

    assert [n.output for n in workspace_of(model).executed(Settings()).network.nodes] == list("aby")


def test_main_graph_values_keep_their_name_where_a_body_uses_it_first():
    network = network_of(
        text_model(
            """g (float[n] x, bool c) => (float[n] y) {
                y = If(c) <then_branch = t () => (float[n] y) { y = Neg(x) },
                           else_branch = e () => (float[n] y) { y = Abs(x) }>
            }"""
        )
    )

    assert network.main.outputs == ("y",)
    assert [value.name for value in network.values.values()].count("y") == 3


@pytest.mark.parametrize(
    ("spelled", "shown"),
    [
        ("输入/é🙂".encode(), "输入/é🙂"),
        (b"caf\xe9 latin-1", "caf\\xe9 latin-1"),
        (b"<b>\n", "<b>\n"),
    ],
)
def test_names_in_any_script_or_encoding_become_text(spelled, shown):
    slot = "Z" * len(spelled)
    model = text_model(f"g (float[{slot}] {slot}) => (float[?] y) {{ [{slot}] y = Neg({slot}) }}")

    network = opened(model.SerializeToString().replace(slot.encode(), spelled))

    assert (network.nodes[0].name, network.inputs) == (shown, (shown,))
    assert network.values[shown].declared.shape == (shown,)


def test_omitted_slots_stay_empty():
    text = "g (float[n] x, float m) => (float[n] y) { c = Clip(x, , m)  y = Dropout(c) }"
    model = text_model(text)
    model.graph.node[1].output.append("")

    clip, dropout = opened(model).nodes

    assert (clip.inputs, clip.reads, dropout.outputs) == (("x", "", "m"), ("x", "m"), ("y", ""))


def test_sequences_maps_optionals_and_strings_keep_their_types():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 3]>
        g (seq(float[n]) s, optional(int64[2]) o, map(string, float) m, string[k] t)
            => (int64 count, bool has, float[1,1] v, int64[k] label) {
            count = SequenceLength(s)
            has = OptionalHasElement(o)
            v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(m)
            label = ai.onnx.ml.LabelEncoder<keys_strings = ["a"], values_int64s = [1]>(t)
        }"""
    )

    network = opened(model)

    assert [network.values[name].declared.text for name in network.inputs] == [
        "seq(tensor(float))",
        "optional(tensor(int64))",
        "map(string,tensor(float))",
        "tensor(string)",
    ]
    assert network.nodes[3].attributes == {"keys_strings": ["a"], "values_int64s": [1]}


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_has_its_dense_shape_and_values(indices):
    model = text_model("g (float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    parts = (
        numpy_helper.from_array(np.float32([7, 9]), "w"),
        numpy_helper.from_array(np.int64(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))

    assert opened(model).values["w"].constant.array.tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.mark.parametrize(
    ("attribute", "value"),
    [("value_int", 3), ("value_floats", [1.5, 2]), ("value_string", "a"), ("value_strings", ["a"])],
)
def test_each_form_of_constant_node_is_a_constant(attribute, value):
    model = text_model("g () => (y) { y = Identity(c) }")
    model.graph.node.append(helper.make_node("Constant", [], ["c"], **{attribute: value}))

    assert opened(model).values["c"].constant.array.tolist() == value


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        ("int4", 2501),
        ("uint4", 2501),
        ("float4_e2m1fn", 2501),
        ("float8_e4m3fn", 5001),
        ("int2", 1251),
    ],
)
def test_narrow_types_have_their_true_size_and_values(dtype, size):
    values = (np.arange(5001) % 2).astype(getattr(ml_dtypes, dtype))
    model = text_model("g (float s) => (float[?] y) { y = DequantizeLinear(w, s) }", 25, w=values)

    workspace = workspace_of(model)
    constant = workspace.network.values["w"].constant

    assert constant.size_bytes == constant.stored.length == size
    assert first_values(constant, 3).astype(float).tolist() == [0, 1, 0]


def test_every_element_type_but_strings_has_a_size():
    unsized = [n for n, t in TensorProto.DataType.items() if element_bits(t) is None]

    assert unsized == ["UNDEFINED", "STRING"]


def test_a_custom_domain_shows_its_graph_though_ort_refuses_it():
    graph = workspace_of(text_model(CHAIN.replace("Exp", "local.Odd"), w=WEIGHT)).executed(
        Settings()
    )

    assert (graph.network.nodes[0].domain, graph.findings[0].code) == ("local", "ort_refused")
