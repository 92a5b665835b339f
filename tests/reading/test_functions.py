import numpy as np
import onnxruntime as ort
import pytest

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError
from shapeviz.reading.functions import inlined
from tests.models import text_model
from tests.reading.builders import FUNCTION, network_of

MODEL = f"""g (float[n] x, bool c) => (float[n] y, float[n] z) {{
    [block] a = local.Outer<slope = 0.5>(x, c)
    b = local.Leaky(a)
    y, z = local.Both(b, , x)
}}
{FUNCTION} Outer <slope> (i, flag) => (o) {{
    [act] t = local.Leaky<rate: float = @slope>(i)
    o = If(flag) <then_branch = yes () => (x) {{ x = local.Leaky<rate: float = @slope>(t) }},
                  else_branch = no () => (x) {{ x = Neg(t) }}>
}}
{FUNCTION} Leaky <rate: float = 0.25> (i) => (o) {{
    [relu] a = LeakyRelu<alpha: float = @rate>(i)  o = Neg(a)
}}
{FUNCTION} Both <unset> (i, low, other) => (o, p) {{
    held = Clip(i, low)  o = Elu<alpha: float = @unset>(held)  p = Sin(other)
}}"""


@pytest.mark.parametrize("flag", [False, True])
def test_the_expanded_model_computes_what_ort_computes_from_the_functions(flag):
    model = text_model(MODEL)
    feeds = {"x": np.float32([-2, 3]), "c": np.array(flag)}

    ours, theirs = (
        ort.InferenceSession(item.SerializeToString()).run(None, feeds)
        for item in (inlined(model), model)
    )

    np.testing.assert_array_equal(ours, theirs)


def test_nodes_carry_the_scope_of_their_call():
    names = [node.name for node in network_of(text_model(MODEL)).main.nodes]

    assert names[:5] == [
        "block/act/relu",
        "block/act/Neg_1",
        "block/If_1",
        "Leaky/relu",
        "Leaky/Neg_1",
    ]


def test_a_function_that_returns_its_input_still_makes_its_output():
    network = network_of(
        text_model(f"g (float x) => (y) {{ y = local.F(x) }} {FUNCTION} F (i) => (i) {{}}")
    )

    assert [(n.op_type, n.inputs, n.outputs) for n in network.nodes] == [
        ("Identity", ("x",), ("y",))
    ]


def tower(depth, calls, leaf="o = Neg(i)"):
    text = f"g (float x) => (y) {{ y = local.F{depth}(x) }} {FUNCTION} F0 (i) => (o) {{ {leaf} }}"
    for level in range(depth):
        body = " ".join(f"t{n} = local.F{level}(i)" for n in range(calls))
        text += f"{FUNCTION} F{level + 1} (i) => (t0) {{ {body} }}"
    return text_model(text)


def test_runaway_functions_are_refused():
    with pytest.raises(LimitError, match="expand to more than 2,000,000 nodes"):
        network_of(tower(25, 4))
    with pytest.raises(LimitError, match="nests functions"):
        network_of(tower(2000, 1))
    with pytest.raises(ModelError, match="calls itself"):
        network_of(tower(2, 1, "o = local.F2(i)"))


def test_few_but_large_nodes_are_refused_too(monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 2**20)

    with pytest.raises(LimitError, match=r"over 1\.0 MiB"):
        network_of(tower(4, 4, f'o = Constant<value_string = "{"a" * 10_000}">()'))
