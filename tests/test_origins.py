from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import helper

from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from shapeviz.settings import Settings
from tests.corpus import model_path
from tests.models import text_model

FUNCTION = '<domain: "local", opset_import: ["": 17, "local": 1]>'


def origins_of(model, level="all"):
    graph = Workspace(Source(model)).executed(Settings(level=level))
    assert graph.ort_version, graph.findings
    return graph.origins


def traced(origins):
    """For each of ORT's nodes but reorders, its type and its sources' outputs."""
    return sorted(
        (node.op_type, " ".join(origins.file.nodes[source].output for source in sources))
        for node, sources in zip(origins.derived.nodes, origins.sources, strict=True)
        if not node.op_type.startswith("Reorder")
    )


def patterns(origins):
    """How often each type of node stands for each run of the file's types, where they differ."""
    found = Counter(
        (node.op_type, " ".join(origins.file.nodes[source].op_type for source in sources))
        for node, sources in zip(origins.derived.nodes, origins.sources, strict=True)
        if not node.op_type.startswith("Reorder")
    )
    return {key: count for key, count in found.items() if key[0] != key[1]}


def fates(origins):
    return {n.output: fate for n, fate in zip(origins.file.nodes, origins.fates, strict=True)}


def weights(*shape):
    return np.random.default_rng(len(shape)).random(shape, np.float32)


def test_resnet_convolutions_take_in_their_own_norm_sum_and_relu():
    origins = origins_of(model_path("light_resnet50"))
    if not any(node.domain == "com.microsoft.nchwc" for node in origins.derived.nodes):
        pytest.skip("This processor has no blocked layout.")

    assert patterns(origins) == {
        ("Conv", "Conv BatchNormalization"): 4,
        ("Conv", "Conv BatchNormalization Relu"): 33,
        ("Conv", "Conv BatchNormalization Sum Relu"): 16,
    }
    assert Counter(origins.fates)["removed"] == 0


def test_minilm_fusions_hold_exactly_their_patterns():
    assert patterns(origins_of(model_path("minilm"))) == {
        ("LayerNormalization", "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add"): 13,
        ("BiasGelu", "Add Div Erf Add Mul Mul"): 6,
        ("FusedMatMul", "MatMul Div"): 6,
    }


def test_a_fusion_between_blocked_convolutions_is_told_from_them():
    found = patterns(origins_of(model_path("ppocr_rec")))

    assert {key: count for key, count in found.items() if "Sigmoid" in key[1].split()} == {
        ("QuickGelu", "Mul Sigmoid Mul"): 7
    }


@pytest.mark.parametrize("name", ["light_resnet50", "ppocr_det", "ppocr_rec", "minilm_q8"])
def test_the_sources_of_a_node_read_and_make_what_it_does(name):
    origins = origins_of(model_path(name))
    file, derived = origins.file, origins.derived
    folded = {v for n in file.nodes if origins.fates[n.id] == "folded" for v in n.outputs}

    for node, sources in zip(derived.nodes, origins.sources, strict=True):
        assert sources
        if not node.op_type.startswith("Reorder"):
            made = {name for source in sources for name in file.nodes[source].outputs}
            read = {name for source in sources for name in file.nodes[source].reads}
            computed = [name for name in node.reads if not derived.values[name].constant]
            assert {origins.source_value[name] for name in node.outputs} <= made
            if len(sources) > 1:
                outside = {v for v in read - made - folded if not file.values[v].constant}
                assert {origins.source_value[name] for name in computed} == outside


def without_node_names(model):
    for node in model.graph.node:
        node.ClearField("name")
    return model


def inside_a_function(model):
    """ORT then renames every node and value."""
    graph = model.graph
    inputs = list(dict.fromkeys(item.name for item in (*graph.input, *graph.initializer)))
    outputs = [info.name for info in graph.output]
    function = helper.make_function("local", "F", inputs, outputs, graph.node, model.opset_import)
    model.functions.append(function)
    del graph.node[:], graph.value_info[:]
    graph.node.append(helper.make_node("F", inputs, outputs, domain="local"))
    model.opset_import.add(domain="local", version=1)
    model.ir_version = max(model.ir_version, 8)
    return model


@pytest.mark.parametrize("disguise", [without_node_names, inside_a_function])
@pytest.mark.parametrize("name", ["ppocr_det", "ppocr_rec", "minilm_q8", "silero_vad", "magika"])
def test_sources_do_not_depend_on_names(name, disguise):
    def by_position(origins):
        return Counter(
            zip((n.op_type for n in origins.derived.nodes), origins.sources, strict=True)
        )

    plain = origins_of(model_path(name))
    disguised = origins_of(disguise(onnx.load(model_path(name))))

    assert by_position(disguised) == by_position(plain)


def test_calls_of_one_function_on_one_input_are_told_apart():
    model = text_model(
        f"""g (float[n,4] x) => (float[n,4] y) {{
            [q] a = local.Layer(x, wq)  [k] b = local.Layer(x, wk)  y = Sub(a, b)
        }}
        {FUNCTION} Layer (i, w) => (o) {{ m = MatMul(i, w)  s = local.Swish(m)  o = Neg(s) }}
        {FUNCTION} Swish (i) => (o) {{ g = Sigmoid(i)  o = Mul(i, g) }}""",
        wq=weights(4, 4),
        wk=-weights(4, 4),
    )

    origins = origins_of(model)

    assert traced(origins) == [
        *[("MatMul", "k/m"), ("MatMul", "q/m"), ("Neg", "a"), ("Neg", "b")],
        *[("QuickGelu", "k/Swish_1/g k/s"), ("QuickGelu", "q/Swish_1/g q/s"), ("Sub", "y")],
    ]
    for node, (source, *_) in zip(origins.derived.nodes, origins.sources, strict=True):
        if node.op_type == "MatMul":
            assert node.inputs == origins.file.nodes[source].inputs


def test_a_loop_inside_a_function_is_followed():
    model = text_model(
        f"""g (float[n] x, int64 count) => (float[n] y) {{ p = local.F(x, count)  y = Abs(p) }}
        {FUNCTION} F (i, trips) => (o) {{
            last = Loop(trips, , i) <body = b (int64 at, bool go, float[n] v) => (bool on, w) {{
                on = Not(go)  s = Sigmoid(v)  m = Mul(v, s)  w = Neg(m)
            }}>
            o = Exp(last)
        }}"""
    )

    assert traced(origins_of(model)) == [
        *[("Abs", "y"), ("Exp", "p"), ("Loop", "F/last")],
        *[("Neg", "F/w"), ("Not", "F/on"), ("QuickGelu", "F/s F/m")],
    ]


BRANCHES = """g (float[n] x, bool flag) => (float[n] y) {{
    yes = Constant<value = bool {{1}}>()
    y = If({}) <
        then_branch = a () => (float[n] r) {{ s = Sigmoid(x)  m = Mul(x, s)  r = Neg(m) }},
        else_branch = b () => (float[n] r) {{ s = Sigmoid(x)  m = Mul(x, s)  r = Neg(m) }}>
}}"""


def test_branches_that_use_the_same_names_are_kept_apart():
    origins = origins_of(text_model(BRANCHES.format("flag")))

    assert [len(sources) for sources in origins.sources] == [2, 1, 2, 1, 1]
    for node, sources in zip(origins.derived.nodes, origins.sources, strict=True):
        assert {origins.file.nodes[source].graph for source in sources} == {node.graph}


def test_the_branch_that_ort_inlines_is_followed_and_the_other_is_removed():
    origins = origins_of(text_model(BRANCHES.format("yes")))

    assert traced(origins) == [("Neg", "r"), ("QuickGelu", "s m")]
    for node, fate in zip(origins.file.nodes, origins.fates, strict=True):
        assert (fate == "removed") == (node.graph != (("y", "then_branch"),))


def test_a_fusion_does_not_claim_the_duplicates_and_no_ops_before_it():
    model = text_model(
        """g (float[n] x) => (float[n] y, float[n] z) {
            a = Exp(x)  b = Abs(a)  c = Exp(x)  d = Abs(c)  e = Identity(b)  f = Identity(d)
            s = Sigmoid(e)  y = Mul(e, s)  z = Neg(f)
        }"""
    )

    origins = origins_of(model)

    assert ("QuickGelu", "s y") in traced(origins)
    assert Counter(origins.fates) == {"kept": 3, "fused": 2, "removed": 4}


def test_a_node_that_takes_in_the_one_before_it_lists_it():
    model = text_model(
        """g (float[1,1,h,w] x) => (float[1,1,?,?] y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
            k = Neg(w)  p = Pad(x, pads)  y = Conv(p, k)
        }""",
        w=weights(1, 1, 3, 3),
    )

    origins = origins_of(model, "basic")

    assert fates(origins) == {"k": "folded", "p": "fused", "y": "fused"}


QDQ = """g (float[1,4,8,8] x) => (float[1,4,8,8] y, float[1,4,8,8] z)
    <float scale = {0.5}, uint8 zero = {128}, float other = {0.25}> {
    xq = QuantizeLinear(x, scale, zero)   xd = DequantizeLinear(xq, scale, zero)
    wd = DequantizeLinear(w, scale, zero)
    c = Conv(xd, wd)
    cq = QuantizeLinear(c, other, zero)   y = DequantizeLinear(cq, other, zero)
    z = Erf(xd)
}"""


def test_a_quantized_operator_takes_in_the_nodes_around_it():
    origins = origins_of(text_model(QDQ, w=np.ones((4, 4, 1, 1), np.uint8)), "extended")

    assert traced(origins) == [
        *[("DequantizeLinear", "xd"), ("DequantizeLinear", "y"), ("Erf", "z")],
        *[("QLinearConv", "wd c cq"), ("QuantizeLinear", "xq")],
    ]


def test_each_copy_that_ort_makes_of_a_dequantize_stands_for_it():
    origins = origins_of(text_model(QDQ, w=np.ones((4, 4, 1, 1), np.uint8)), "basic")

    assert traced(origins).count(("DequantizeLinear", "xd")) == 2
    assert set(origins.fates) == {"kept"}


def test_an_operator_that_ort_expands_is_the_source_of_each_part():
    origins = origins_of(
        text_model("g (float[n] x) => (float[n] y) { m = Mish(x) y = Abs(m) }", 18)
    )

    assert traced(origins) == [("Abs", "y"), ("Mul", "m"), ("Softplus", "m"), ("Tanh", "m")]


def test_casts_around_a_float16_node_belong_to_it():
    text = "g (float16[n] x) => (float16[n] y) { a = Transpose(x)  e = Erf(a)  y = Transpose(e) }"

    origins = origins_of(text_model(text), "disabled")

    assert ("Erf", "e") in traced(origins)
    assert all(origins.sources)
    assert origins.derived.nodes[origins.main_target(1)].op_type == "Erf"


def test_the_body_that_an_expanded_operator_brings_belongs_to_it():
    model = text_model(
        """g (seq(float[n]) s) => (seq(float[n]) t) {
            t = SequenceMap(s) <body = b (float[n] item) => (float[n] out) { out = Neg(item) }>
        }"""
    )

    origins = origins_of(model)

    assert ("Loop", "t") in traced(origins)
    assert all(origins.sources)
