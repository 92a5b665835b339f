"""Comparing, from Python."""

import pytest

import shapeviz
from shapeviz import examples
from tests.models import text_model
from tests.placement.recorded import DATA, probe


def test_both_peaks_are_of_the_providers_that_are_compared():
    model = shapeviz.load(examples.attention())
    for result, providers in [
        (shapeviz.diff(model, model.using(provider="webgpu")), ["cuda", "webgpu"]),
        (shapeviz.diff(model.using(provider="cpu"), model), ["cpu", "cuda"]),
        (shapeviz.diff(DATA / "format1.json", probe("if_shared_capture")), ["cuda", "cuda"]),
    ]:
        sides = [result.to_dict()[side] for side in ("before", "after")]
        assert [side["provider"] for side in sides] == providers
        assert [side["memory_provider"] for side in sides] == providers


def test_nodes_that_ort_stops_removing_are_not_called_new(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = Neg(x) b = Identity(a) y = Abs(b) }"
    model = shapeviz.load(text_model(text))
    result = shapeviz.diff(model, model.using(level="disabled"))
    assert result.summary["Nodes"].endswith("0 new. ORT no longer optimises away 1 node.")
    picture = result.show().save_view(tmp_path / "view.svg").read_text("utf-8")
    assert "Now runs, on CUDA (1)" in picture
    assert "New" not in picture
    back = shapeviz.diff(model.using(level="disabled"), model)
    assert back.summary["Nodes"].endswith("ORT now optimises away 1 more node.")


def test_a_comparison_keeps_its_settings():
    model = shapeviz.load(examples.attention())
    explorer = shapeviz.diff(model, model.using(level="basic")).show()
    with pytest.raises(shapeviz.ShapevizError, match="Call diff again"):
        explorer.settings = explorer.settings.replace(sizes="seq=8")
    assert explorer.settings == model.settings.replace(level="basic")
