"""The explorer from Python, with no browser."""

import threading
import xml.etree.ElementTree as ElementTree

import nbclient
import nbformat
import numpy as np
import onnxruntime
import pygraphviz
import pytest
from ipywidgets.widgets.widget import _instances

import shapeviz
from shapeviz import examples
from shapeviz.pipeline.latest import Latest
from shapeviz.runtime import graphs
from shapeviz.runtime.client import OrtAbsentError
from tests import corpus
from tests.browser.test_page import HOSTILE, hostile_model
from tests.models import text_model


def test_the_public_names():
    assert sorted(shapeviz.__all__) == [
        "Model",
        "Settings",
        "ShapevizError",
        "diff",
        "explore",
        "load",
    ]


@pytest.mark.parametrize("name", ["light_resnet50", "ppocr_det"])
def test_every_step_at_the_default_level_has_a_size_and_source_nodes(name):
    result = shapeviz.load(corpus.model_path(name)).memory()
    assert any(step.operation.node.domain.endswith("nchwc") for step in result.steps)
    for step in result.steps:
        assert all(result.timeline.tensor_bytes(tensor) for tensor in step.outputs)
        assert result.graph.origins.sources[step.node]


def test_nbconvert_saves_the_coloured_picture_and_the_verdict_and_no_widget():
    code = "import shapeviz, shapeviz.examples\nshapeviz.load(shapeviz.examples.attention())"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook)
    (output,) = notebook.cells[0].outputs
    texts = list(ElementTree.fromstring(output.data["image/svg+xml"]).itertext())
    assert "CPU costly (1)" in texts
    assert "2 copies" in output.data["text/plain"]
    assert "widgets" not in notebook.metadata


def test_without_ort_all_colourings_are_of_the_files_graph_and_say_so(monkeypatch):
    def absent(*_, **__):
        raise OrtAbsentError("ONNX Runtime cannot be imported.")

    monkeypatch.setattr(graphs, "run_job", absent)
    explorer = shapeviz.load(examples.attention()).show()
    assert "unoptimised" in repr(explorer)
    assert "pip install onnxruntime" in repr(explorer)
    for name in ("placement", "dims", "buffer"):
        explorer.colouring = name


def test_a_model_that_ort_refuses_shows_with_orts_reason():
    model = text_model("g (float[2] x) => (float[2] y) { a = Nothing(x) y = Neg(a) }")
    assert "No Op registered for Nothing" in repr(shapeviz.load(model).show())


def test_selection_takes_a_nodes_name_its_output_or_a_tensor():
    explorer = shapeviz.load(examples.attention()).show()
    for given, kept in [
        ("picks", ("node", "picks")),
        ("x", ("tensor", "x")),
        (("tensor", "picks"),) * 2,
        (None, None),
    ]:
        explorer.selection = given
        assert explorer.selection == kept
    with pytest.raises(shapeviz.ShapevizError, match="'nope'"):
        explorer.selection = "nope"


def test_own_numbers_are_banded_and_unknown_names_refused(tmp_path):
    explorer = shapeviz.load(examples.attention()).show()
    explorer.colour_by({"MatMul": 10, "y": 0.5}, "Time").save_view(tmp_path / "view.svg")
    texts = set(ElementTree.parse(tmp_path / "view.svg").getroot().itertext())
    assert {"10 (4)", "0.5 (1)", "No value (8)"} <= texts
    with pytest.raises(shapeviz.ShapevizError, match="'Matmul'"):
        explorer.colour_by({"Matmul": 1})


def test_names_stay_text_in_svg_dot_and_charts(tmp_path):
    model = shapeviz.load(hostile_model())
    explorer = model.show()
    svg = ElementTree.parse(explorer.save_view(tmp_path / "view.svg")).getroot()
    assert not [item for item in svg.iter() if item.tag.endswith(("img", "script"))]
    graph = pygraphviz.AGraph(explorer.save_view(tmp_path / "view.dot"))
    assert (len(graph.nodes()), len(graph.edges())) == (6, 5)
    drawn = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    assert f"x{HOSTILE}" in drawn.itertext()
    assert "<img" not in str(model.memory().chart().to_dict())


def test_the_charts_hold_the_results_figures():
    model = shapeviz.load(examples.attention(), sizes="batch=2,seq=64")
    memory = model.memory()
    assert sum(memory.chart().data[0].x) * 1024 == pytest.approx(memory.peak_bytes)
    assert model.placement().chart().data[0].text == ("64.0 KiB in 2 copies",)
    peaks = memory.chart(against="seq").data[0].y
    assert list(peaks) == sorted(peaks)


def test_a_failed_run_keeps_the_plan(tmp_path):
    explorer = shapeviz.load(corpus.model_path("smollm2")).show().verify()
    with pytest.raises(shapeviz.ShapevizError):
        explorer.wait()
    assert "buffer" in explorer._presenter._scene.colourings
    assert explorer.save_html(tmp_path / "m.html").exists()


def test_the_inputs_of_a_run_size_every_line():
    explorer = (
        shapeviz.load(examples.attention()).show().verify({"x": np.ones((7, 5, 32), "float32")})
    )
    assert repr(explorer).count("at batch=7, seq=5") == 2


def test_closing_during_the_analysis_leaves_no_widget():
    before = len(_instances)
    explorer = shapeviz.load(corpus.model_path("magika")).show()
    explorer.widget()
    explorer.close()
    explorer.wait()
    assert len(_instances) == before


def test_a_path_in_a_graphs_name_is_not_the_models_name():
    model = examples.attention()
    model.graph.name = "/home/someone/model"
    assert shapeviz.load(model).name == "model"


def test_a_class_has_one_colour_in_the_legend_and_the_table():
    model = shapeviz.load(examples.attention())
    entries = model.show()._presenter.finished().colouring("dims", "g0")["entries"]
    (colour,) = (entry["colour"] for entry in entries if entry["label"] == "seq")
    assert f'{colour}">■</span> seq<' in model.dims()._repr_html_()


def test_a_profile_adds_a_colouring_by_time(tmp_path):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(examples.attention().SerializeToString(), options)
    session.run(None, {"x": np.ones((2, 64, 32), "float32")})
    model = shapeviz.load(examples.attention(), provider="cpu", log=session.end_profiling())
    assert "µs" in model.show(colouring="time").save_view(tmp_path / "v.svg").read_text("utf-8")


def test_only_the_latest_of_several_jobs_runs_to_its_end():
    latest, started, release, ended = Latest(), threading.Event(), threading.Event(), []

    def job(name):
        started.set()
        release.wait()
        yield
        ended.append(name)

    latest.submit(job("first"))
    started.wait()
    latest.submit(job("second"))
    latest.submit(job("third"))
    release.set()
    latest.wait()
    assert ended == ["third"]


@pytest.mark.parametrize(
    ("member", "value"),
    [("settings", {"level": "basic"}), ("step", "x"), ("selection", ("a", "y"))],
)
def test_a_value_of_the_wrong_kind_is_refused_and_changes_nothing(member, value):
    explorer = shapeviz.load(examples.attention()).show()
    before = getattr(explorer, member)
    with pytest.raises(shapeviz.ShapevizError):
        setattr(explorer, member, value)
    assert getattr(explorer.wait(), member) == before


def test_load_and_show_name_what_they_lack():
    with pytest.raises(shapeviz.ShapevizError, match="'cuda' is not a Settings"):
        shapeviz.load(examples.attention(), "cuda")
    with pytest.raises(shapeviz.ShapevizError, match="needs a profile"):
        shapeviz.load(examples.attention()).show(colouring="time")
