import functools
import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import shapeviz
from shapeviz.errors import OrtError
from tests import corpus
from tests.constants.oracle import HIDING, assert_merged_as_in_ort, optimised, tensors_read_instead
from tests.models import text_model

FOUR = np.arange(4, dtype=np.float32)


@pytest.fixture(params=["observed", "predicted"])
def constants(request, monkeypatch):
    """Each case must come out right from ORT's graph, and from the rules alone."""

    def refuse(*arguments):
        raise OrtError("Not asked.")

    def constants(path):
        result = shapeviz.load(path).constants()
        assert result.to_dict()["source"] == request.param
        return result

    if request.param == "predicted":
        monkeypatch.setattr("shapeviz.pipeline.workspace.optimise", refuse)
    return constants


def untyped(*names):
    return [onnx.ValueInfoProto(name=name) for name in names]


def build(specs, ir_version=10):
    """Each of (name, array, role) is read by a Reshape of its own, which ORT cannot fold."""
    graph = helper.make_graph([], "g", [], [])
    graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    for name, array, role in specs:
        tensor = numpy_helper.from_array(np.asarray(array), name)
        info = helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
        # A shape of its own keeps ORT from merging the readers too.
        graph.input.append(helper.make_tensor_value_info(f"{name}_to", TensorProto.INT64, [None]))

        def read(output, name=name):
            return helper.make_node("Reshape", [name, f"{name}_to"], [output])

        def branch(key, name=name, read=read):
            output = f"{name}_{key}"
            return helper.make_graph([read(output)], key, [], untyped(output))

        if role == "node":
            graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            graph.initializer.append(tensor)
        if role == "input" or (ir_version < 4 and role != "node"):
            graph.input.append(info)
        if role == "output":
            graph.output.append(info)
        if role in ("captured", "both"):
            branches = {key: branch(key) for key in ("then_branch", "else_branch")}
            graph.node.append(helper.make_node("If", ["flag"], [f"{name}_if"], **branches))
            graph.output.extend(untyped(f"{name}_if"))
        if role not in ("captured", "unread"):
            graph.node.append(read(f"{name}_out"))
            graph.output.extend(untyped(f"{name}_out"))
    return helper.make_model(
        graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", 17)]
    )


def pair(array, role="plain", other=None, ir_version=10):
    specs = [("a", array, "plain"), ("b", array if other is None else other, role)]
    return build(specs, ir_version)


def in_branch(condition):
    return text_model(
        f"""g (float[4] x, float[4] y, bool flag) => (float[4] z) {{
            yes = Constant<value = bool {{1}}>()
            z = If({condition}) <
                then_branch = t () => (float[4] u) <float a = {{2}}, float b = {{2}}> {{
                    p = Sub(a, x)  q = Sub(b, y)  u = Mul(p, q)
                }},
                else_branch = e () => (float[4] v) {{ v = Neg(x) }}>
        }}"""
    )


def sparse_pair():
    model = pair(FOUR)
    values = numpy_helper.from_array(FOUR[1:], model.graph.initializer.pop().name)
    indices = numpy_helper.from_array(np.arange(1, 4))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    return model


CASES = {
    **{
        dtype: (pair(FOUR.astype(dtype)), "constant_sharing")
        for dtype in ("float16", "float32", "float64", "int32", "int64")
    },
    **{
        np.dtype(dtype).name: (pair(FOUR.astype(dtype)), "type")
        for dtype in ("int8", "uint8", "int16", "uint32", "bool", ml_dtypes.bfloat16)
    },
    "strings": (pair(np.array(["x", "y"], object)), "type"),
    "scalar": (pair(np.float32(3)), "constant_sharing"),
    "eight": (pair(np.ones((2, 4))), "constant_sharing"),
    "nine": (pair(np.ones(9)), "too_large"),
    "empty": (pair(np.ones(0)), "empty"),
    "node": (pair(FOUR, "node"), "constant_sharing"),
    "sparse": (sparse_pair(), "constant_sharing"),
    "nan": (pair(FOUR * np.nan), "constant_sharing"),
    "output": (pair(FOUR, "output"), "graph_output"),
    "input": (pair(FOUR, "input"), "overridable"),
    "input under IR 3": (pair(FOUR, "input", ir_version=3), "constant_sharing"),
    "read in a branch": (pair(FOUR, "captured"), "read_in_subgraph"),
    "read in and out of a branch": (pair(FOUR, "both"), "read_in_subgraph"),
    "unread": (pair(FOUR, "unread"), "unread"),
    "owned by a branch": (in_branch("flag"), "in_subgraph"),
    "transposed": (pair(np.ones((2, 3)), other=np.ones((3, 2))), None),
    "scalar and vector": (pair(np.ones(()), other=np.ones(1)), None),
    "signed zero": (pair(np.float32(0.0), other=np.float32(-0.0)), None),
    "same bits": (pair(np.float32(0), other=np.int32(0)), None),
}


@pytest.mark.parametrize("case", CASES)
def test_two_constants_merge_or_stay_apart_as_in_ort(case, constants, tmp_path):
    model, code = CASES[case]
    onnx.save(model, path := tmp_path / "m.onnx")

    result = constants(path)

    assert_merged_as_in_ort(result, tensors_read_instead(path))
    groups = [group for group in result.groups if group.relation != "same_object"]
    assert [(set(g.names), g.reason.code) for g in groups] == ([({"a", "b"}, code)] if code else [])


def test_a_branch_that_ort_inlines_comes_too_late_to_merge(constants, tmp_path):
    onnx.save(in_branch("yes"), path := tmp_path / "m.onnx")

    (group,) = constants(path).groups

    assert len(optimised(path).graph.initializer) == 2
    assert (group.relation, set(group.names)) == ("equal_but_separate", {"a", "b"})


def test_the_graph_overrules_the_rules_where_ort_rewrites_constants_first(tmp_path):
    one = np.ones((1, 1, 2, 2), np.float32)
    text = """g (float[1,1,h,w] x) => (float[1,1,?,?] y) <float c = {2}, float d = {3}> {
        p = Conv(x, a)  q = Mul(p, c)  r = Conv(q, b)  y = Mul(r, d)
    }"""
    onnx.save(text_model(text, a=one, b=one), path := tmp_path / "m.onnx")

    (group,) = shapeviz.load(path).constants().groups

    assert len(optimised(path).graph.initializer) == 2
    assert (group.relation, group.reason.code) == ("equal_but_separate", "observed")


def test_the_constants_of_a_function_merge_across_its_calls(constants, tmp_path):
    text = """g (float[n] x) => (float[n] y) { p = local.F(x)  y = local.F(p) }
        <domain: "local", opset_import: ["": 17]>
        F (i) => (o) { two = Constant<value = float {2}>()  o = Sub(two, i) }"""
    onnx.save(text_model(text), path := tmp_path / "m.onnx")

    (group,) = constants(path).groups

    assert len(optimised(path).graph.initializer) == 1
    assert (group.relation, set(group.names)) == ("merged", {"F/two", "F_1/two"})


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_merge_as_in_ort(seed, constants, tmp_path):
    rng = random.Random(seed)
    shapes, dtypes = [(), (1,), (2, 4), (4, 2), (9,), (0,)], ["f2", "f4", "f8", "i4", "i8", "u1"]
    arrays = [np.full(rng.choice(shapes), rng.randrange(2), rng.choice(dtypes)) for _ in range(5)]
    roles = ["plain", "plain", "node", "node", "input", "output", "captured", "both", "unread"]
    specs = [(f"c{n}", rng.choice(arrays), rng.choice(roles)) for n in range(24)]
    model, path = build(specs, rng.choice([3, 10, 10])), tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=seed % 4 == 0, size_threshold=0)

    assert_merged_as_in_ort(constants(path), tensors_read_instead(path))


@pytest.mark.parametrize("name", corpus.RECORDED)
def test_the_corpus_merges_as_in_ort(name, constants):
    path = corpus.model_path(name)
    result = constants(path)

    for disabled in ((), HIDING):
        assert_merged_as_in_ort(result, _evidence(path, disabled))


_evidence = functools.cache(tensors_read_instead)
