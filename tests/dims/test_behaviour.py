"""Classes, findings, requests and bounds, on tiny models."""

import json

import numpy as np
import onnx
import pytest

import shapeviz
from shapeviz.cli import main
from shapeviz.errors import SettingsError
from tests.models import text_model

APART = "g (float[{0},4] x, float[{0},4] y) => (float[?,4] a, float[?,4] b) {{a=Relu(x) b=Relu(y)}}"
ADD = "g (float[n,4] x, float[m,4] y) => (float[?,4] z) {s=Add(x,y) z=Relu(s)}"


def dims(text, sizes=None, **initializers):
    return shapeviz.load(text_model(text, **initializers)).dims(sizes)


def codes(result):
    return [finding.code for finding in result.findings]


def test_why_tells_required_from_broadcast_from_declared():
    product = dims("g (float[2,k] x, float[j,3] y) => (float[2,3] z) {z=MatMul(x,y)}")
    assert product.why(("x", 1), ("y", 0)).strength == "required"
    assert codes(product) == ["two_names"]
    chain = dims(ADD).why(("y", 0), ("z", 0))
    assert [link.strength for link in chain.links] == ["broadcast", "required"]
    assert dims(APART.format("n")).why(("a", 0), ("b", 0)).strength == "declared"
    assert dims(APART.format("?")).why(("a", 0), ("b", 0)).strength is None


@pytest.mark.parametrize("name", ["n", "None"])
def test_one_name_on_unrelated_dims_is_found_and_sized_truly(name):
    result = dims(APART.format(name), "x[2,4],y[5,4]")
    assert (result.sizes.shape("a"), result.sizes.shape("b")) == ((2, 4), (5, 4))
    assert result.diagnosis.misused_names[0].groups == ((("x", 0),), (("y", 0),))
    assert ("sizes_contradict_name" in codes(result)) == (name == "n")


@pytest.mark.parametrize(
    ("inputs", "output", "severity"),
    [("h,w", "?,?", "info"), ("None,None", "?,?", "warning"), ("h,w", "w,h", "warning")],
)
def test_shared_names_are_one_finding_and_warn_unless_a_caller_can_keep_to_them(
    inputs, output, severity
):
    ends = f"(float[{inputs}] x, float[{inputs}] y) => (float[{output}] a, b)"
    found = dims(f"g {ends} {{a=Relu(x) b=Relu(y)}}").findings
    assert [finding.severity for finding in found if finding.code == "shared_name"] == [severity]


def test_second_names_are_one_finding():
    (finding,) = dims("g (float[h,w] x) => (float[p,q] y) {y=Relu(x)}").findings
    assert finding.text == "'h' and 'p' name one dim. There are second names for 'w' too."


def test_a_tensor_that_meets_its_own_descendant_does_not_broadcast():
    result = dims("g (float[n] x) => (float[?] z) {y=Relu(x) z=Add(x,y)}")
    assert result.why(("x", 0), ("z", 0)).strength == "required"


def test_a_name_that_the_graph_bears_out_is_no_finding():
    assert codes(dims(ADD.replace("[m", "[n"))) == []


def test_a_broadcast_from_one_gives_the_other_size_and_its_bound():
    result = dims(ADD, "n=1,m=7")
    assert result.to_dict()["tensors"]["z"] == {"shape": [7, 4], "value": [7, 4]}
    assert "broadcast_from_one" in codes(result)
    assert dims(ADD, "x[1..2,4],y[1..9,4]").sizes.upper_shape("z") == (9, 4)


def test_sizes_that_a_node_refuses_name_it():
    (finding, *_) = dims(ADD, "n=2,m=3").findings
    assert (finding.code, finding.nodes) == ("sizes_refused", (0,))


def test_a_reshape_fixes_a_dim_and_its_default():
    result = dims("g (float[n,6] x) => (float[5,6] y) {y=Reshape(x,s)}", s=[3, 10])
    assert codes(result) == ["declared_shape_wrong", "dim_is_fixed"]
    assert result.sizes.shape("x") == (5, 6)


def test_a_multiple_becomes_the_sliders_step():
    result = dims("g (float[n] x) => (float[?,48] y) {y=Reshape(x,s)}", s=[-1, 48])
    assert "n must be a multiple of 48" in result.findings[0].text
    (slider,) = result.sizes.free
    assert (slider.low, slider.step, slider.value % 48) == (48, 48, 0)


def test_a_limit_with_no_period_is_no_multiple():
    nodes = 's=Shape(x) k=Mod(s,three) r=Resize(x,"",fifth) y,i=TopK(r,k)'
    result = dims(f"g (float[n] x) => (y) {{{nodes}}}", three=[3], fifth=np.float32([0.2]))
    (slider,) = result.sizes.free
    assert (slider.low, slider.step) == (9, 1)


def test_a_size_from_data_is_unknown_until_given_but_has_a_bound():
    text = "g (float[n] x) => (int64[1,?] y) {y=NonZero(x)}"
    ranged = dims(text, "x[1..40]").sizes
    assert (ranged.bytes("y"), ranged.upper_bytes("y")) == (None, 320)
    assert dims(text, {"nonzero_1": 3}).sizes.bytes("y") == 24
    assert dims(text).sizes.unbounded_by("y") == ("n",)


def test_an_unknown_op_costs_only_its_own_outputs():
    result = dims("g (float[n] x) => (float[?] z) {y=local.Odd(x) s=Shape(x) z=Reshape(y,s)}")
    assert result.shapes.shape("y") is None
    assert result.shapes.shape("z") == result.shapes.shape("x")
    assert "unknown_op" in codes(result)


def test_a_loops_growing_state_gets_a_symbol_and_its_scan_output_the_trip_count():
    result = dims("""g (float[n,3] x, int64 trips) => (float[?,3] y, float[?,?,3] all) {
        y, all = Loop(trips, "", x) <body = b (int64 i, bool c, float[?,3] s)
            => (bool d, float[?,3] t, float[?,3] u) {
            d=Identity(c) t=Concat<axis=0>(s,x) u=Relu(x) }> }""", "n=2,trips=5")  # fmt: skip
    assert (result.sizes.shape("y"), result.sizes.shape("all")) == ((None, 3), (5, 2, 3))


def test_a_runaway_formula_is_named_and_still_sized():
    steps = " ".join(f"a{i}=Mul(v{i},v{i}) v{i + 1}=Mod(a{i},p)" for i in range(40))
    text = f"g (float[n] x) => (float[?] y) {{v0=Shape(x) {steps} y=ConstantOfShape(v40)}}"
    assert dims(text, "n=3", p=[101]).sizes.shape("y") == (pow(3, 2**40, 101),)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("k=2", "Choose from n and m"),
        ("q[1,4]", "q"),
        ("x[1,4,1]", r"has 2 axes, \[n, 4\]"),
        ("x[1,5]", "fixed at 4"),
        (["x[1..8,4]", "n=9"], "outside its range 1..8"),
    ],
)
def test_a_wrong_request_gets_the_valid_choices(sizes, message):
    with pytest.raises(SettingsError, match=message):
        dims(ADD, sizes)


def test_the_command_prints_json(tmp_path, capsys):
    onnx.save(text_model(ADD), tmp_path / "m.onnx")
    assert main(["dims", str(tmp_path / "m.onnx"), "--shape", "n=3", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["tensors"]["y"] == {"shape": ["m", 4], "value": [3, 4]}
    assert printed["classes"][0]["declared_names"] == ["n", "m"]


def test_a_size_at_which_a_formula_divides_by_zero_costs_no_other_tensor():
    nodes = "s=Shape(x) d=Sub(s,one) q=Div(s,d) y=ConstantOfShape(q) z=Reshape(x,d)"
    assert dims(f"g (float[n] x) => (y, z) {{{nodes}}}", "n=1", one=[1]).sizes.shape("z") == (1,)


def test_a_scan_that_claims_more_inputs_than_it_has_takes_no_memory_for_them():
    body = "b (float a) => (float c) {c=Relu(a)}"
    result = dims(f"g (float[3] x) => (y) {{y=Scan<num_scan_inputs={2**62},body={body}>(x)}}")
    assert result.sizes.shape("y") is None


@pytest.mark.parametrize("found", [1, 2, 3, 128])
def test_a_size_from_data_does_not_move_the_assumed_ones(found):
    text = "g (float[batch,seq] x) => (int64[2,?] y) {y=NonZero(x)}"
    sizes = dims(text, {"nonzero_1": found}).sizes
    assert (sizes.shape("x"), sizes.shape("y")) == ((2, 128), (2, found))


@pytest.mark.parametrize(
    ("sizes", "text"),
    [(None, "an unknown shape of x"), ("x[?,3]", "an unknown shape of x"), ("x[2,3]", "x[2, 3]")],
)
def test_an_input_of_unknown_rank_is_not_called_fixed(sizes, text):
    result = dims("g (float[] x) => (float[] y) {y=Relu(x)}", sizes)
    assert result.sizes.text == text
    assert result.verdict == "The file gives no shape for x, so no dim has a class."
