"""The backward fallback, and nodes forced to the CPU."""

import pytest

import shapeviz
from tests.models import text_model
from tests.placement.recorded import corpus_model, probe


def names(copies):
    return sorted((copy.tensor, copy.direction) for copy in copies)


def moved(result):
    return [result.graph.network.nodes[node].output for node in result.what_if.moved]


def test_backward_fallback_moves_what_computes_a_shape():
    result = probe("backward_not_followed").placement(backward_fallback=True)

    assert result.source == "what-if"
    assert moved(result) == ["d", "target"]
    assert names(result.what_if.lost) == [("target", "to_host")]
    assert result.copies == result.what_if.gained == ()
    assert result.chain(0) == (0, 1, 2)


def test_backward_fallback_stops_at_a_large_tensor():
    text = """g (int64[200] x) => (int64[?] y) {
        big = Add(x, x) top = ReduceMax<keepdims=0>(big) end = Add(top, one)
        y = Range(one, end, one) }"""
    model = shapeviz.load(text_model(text, one=1), backward_fallback=True)

    assert moved(model.placement()) == ["end"]
    assert names(model.placement().what_if.gained) == [("top", "to_host")]
    assert moved(model.placement(backward_limit=200)) == ["big", "top", "end"]


def test_without_a_limit_range_drags_most_of_piper_to_the_cpu():
    def counts(**changes):
        result = corpus_model("piper").placement(
            level="disabled", backward_fallback=True, **changes
        )
        return result.providers.count("cpu"), len(result.copies)

    on_cpu, copies = counts()

    assert counts(backward_limit=0) == (3103, 144)
    assert 906 < on_cpu < 1200
    assert copies < 203


@pytest.mark.parametrize("name", ["Relu", "Relu_b", "b"])
def test_forcing_by_op_type_name_or_output(name):
    result = probe("all_on_device").placement(force_cpu=[name])

    assert moved(result) == ["b"]
    assert names(result.what_if.gained) == [("a", "to_host"), ("b", "to_device")]
    assert result.reasons[1].code == "forced"
    assert result.to_dict()["what_if"]["moved"] == ["b"]


def test_forcing_a_neighbour_moves_a_copy():
    what_if = probe("no_kernel_op").placement(force_cpu="Abs").what_if

    assert (names(what_if.lost), what_if.gained) == ([("b", "to_device")], ())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"force_cpu": "Rleu"}, "no node has that op type"),
        ({"backward_fallback": True, "provider": "cpu"}, "CUDA or WebGPU"),
        ({"backward_limit": -1}, "backward limit"),
    ],
)
def test_bad_what_if_gets_a_clear_error(changes, message):
    with pytest.raises(shapeviz.ShapevizError, match=message):
        probe("all_on_device").placement(**changes)
