"""The explorer in real JupyterLab and Notebook 7."""

import re

import nbformat
import onnx
import pytest
from playwright.sync_api import expect

import shapeviz
from tests import corpus
from tests.models import text_model

EXAMPLE = (
    "import shapeviz, shapeviz.examples\nmodel = shapeviz.load(shapeviz.examples.attention())\n"
)


def load_cell(name):
    return f"import shapeviz\nmodel = shapeviz.load({str(corpus.model_path(name))!r})\nmodel"


def set_slider(view, name, value):
    readout = view.frame.locator(".widget-slider", has_text=name).locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


@pytest.mark.parametrize("app", ["lab", "notebooks"])
def test_a_real_model_can_be_explored(notebook, tab, app):
    notebook(load_cell("minilm_q8"), "model.explorer.selection", app=app)
    view = tab.explorer().analysed()
    expect(view["verdict"]).to_contain_text(re.compile("CUDA.*84 copies"))
    expect(view["legend"]).to_contain_text(re.compile(r"CPU costly.*Copies.*84"))
    layer = next(box for box in view.boxes() if box["title"] == "layer.0")
    assert {"CUDA", "CPU costly"} <= set(layer["colours"])
    assert layer["copies"] == 14

    view.press("Dim class")
    expect(view["legend"]).to_contain_text("sequence_length")
    assert any("batch_size" in box["colours"][0] for box in view.boxes() if box["colours"])
    view.press("Buffer")
    expect(view["legend"]).to_contain_text("Buffer A")
    view.press("Placement")

    view.click_box("layer.0")
    view.click_box("intermediate")
    expect(view["trail"]).to_contain_text("encoder/layer.0")
    assert "to CPU" in view.labels()
    view.click_box("DynamicQuantizeLinear")
    expect(view["details"]).to_contain_text(re.compile("Runs on CPU.*no .*kernel", re.IGNORECASE))
    tab.run_cell(1)
    expect(tab.output(1)).to_contain_text(re.compile(r"kind='node', name='.*_quantized'"))

    set_slider(view, "sequence_length", 16)
    expect(view["verdict"]).to_contain_text(re.compile("CPU is 432 KiB at sequence_length=16"))
    expect(view["details"]).to_contain_text("48.0 KiB")

    view.press("Play")
    expect(view["counter"]).to_contain_text(re.compile("Step [3-9] of 162"))
    view.press("Pause")
    expect(view["sentence"]).to_contain_text(re.compile("buffer|alias|in place"))
    assert any(box["running"] for box in view.boxes())


def test_python_sets_the_selection_settings_and_colours(notebook, tab):
    change = (
        "model.explorer.selection = 'picks'\n"
        "model.explorer.settings = model.settings.replace(provider='cpu', sizes='seq=7')\n"
        "_ = model.explorer.colour_by({'MatMul': 'heavy'}, 'Cost')"
    )
    notebook(EXAMPLE + "model", change)
    view = tab.explorer()
    expect(view["legend"]).to_contain_text(re.compile("Cost.*heavy.*4"))
    expect(view["verdict"]).to_contain_text(re.compile("nodes on the CPU.*seq=7"))
    expect(view["details"].locator("h3")).to_have_text("Hardmax")
    expect(view.frame.get_by_label("Provider")).to_have_value("CPU")
    assert [box["title"] for box in view.boxes() if box["selected"]] == ["Hardmax"]


def test_controls_change_the_session_and_bad_sizes_can_be_put_right(notebook, tab):
    notebook(EXAMPLE + "model")
    view = tab.explorer().analysed()
    view.frame.get_by_label("Provider").select_option(label="WebGPU")
    view.frame.get_by_label("Level").select_option(label="disabled")
    expect(view["verdict"]).to_contain_text(re.compile("level disabled.*WebGPU"))
    sizes = view.frame.get_by_label("Sizes")
    sizes.fill("sqe=3")
    sizes.press("Enter")
    expect(view["failure"]).to_contain_text(re.compile("sqe.*seq"))
    expect(tab.output(0).locator("pre[class^=shapeviz]")).to_contain_text("sqe")
    expect(tab.output(0).locator("pre[class^=shapeviz]")).to_be_hidden()
    sizes.fill("x[3,5,32]")
    sizes.press("Enter")
    expect(view["verdict"]).to_contain_text("batch=3, seq=5")
    expect(view["failure"]).to_have_count(0)


def test_shape_arithmetic_folds_in_orts_graph_too(notebook, tab):
    notebook(EXAMPLE + "model")
    view = tab.explorer().analysed()
    view.press("Optimised")
    expect(view["trail"]).to_contain_text("as ORT partitions it")
    assert "Shape" in {box["title"] for box in view.boxes()}
    view.press("Fold shapes")
    is_folded = "(root) => root.shapeviz.state.shown.variant === 'compact'"
    tab.page.wait_for_function(is_folded, arg=view.root.element_handle())
    assert "Shape" not in {box["title"] for box in view.boxes()}
    expect(view["trail"]).to_contain_text("as ORT partitions it")


def test_charts_load_only_on_demand(notebook, tab):
    notebook(EXAMPLE + "model", "import sys\n'plotly.graph_objects' in sys.modules")
    view = tab.explorer().analysed()
    tab.run_cell(1)
    expect(tab.output(1)).to_contain_text("False")
    view.frame.get_by_label("Chart", exact=True).select_option(label="Copies by cause")
    expect(view.frame.locator(".js-plotly-plot")).to_contain_text(re.compile("Hardmax"))
    view.frame.get_by_label("Chart", exact=True).select_option(
        label="What fills the peak, by tensor"
    )
    expect(view.frame.locator(".js-plotly-plot")).to_contain_text("scores")
    expect(view.frame.get_by_label("Share chart")).to_have_count(0)


def test_colours_and_groups_arrive_while_a_later_cell_runs(notebook, tab):
    notebook(load_cell("minilm"), "import time\ntime.sleep(600)")
    view = tab.explorer().analysed()
    view.click_box("layer.3")
    expect(view["trail"]).to_contain_text("layer.3")
    expect(tab.page.locator(".jp-Cell .jp-InputPrompt").nth(1)).to_have_text("[*]:")
    expect(view["waiting"]).to_have_attribute("hidden", "")
    view.press("Constants")
    expect(view["waiting"]).to_be_visible()
    tab.run("notebook:interrupt-kernel")
    expect(view["legend"]).to_contain_text("constants")
    expect(view["waiting"]).to_be_hidden()


def test_after_a_restart_it_says_to_run_the_cell_again(notebook, tab):
    notebook(EXAMPLE + "model")
    view = tab.explorer().analysed()
    tab.page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    view.press("Constants")
    expect(view["waiting"]).to_be_visible()
    view.press("Dim class")
    expect(view["legend"]).to_contain_text("seq")


@pytest.mark.parametrize("app", ["lab", "notebooks"])
def test_plain_keys_are_not_the_notebooks_shortcuts_but_chords_are(notebook, tab, app):
    path = notebook(EXAMPLE + "model", "1", app=app)
    view = tab.explorer().analysed()
    peak = view.root.get_by_role("button", name="Peak", exact=True)
    for control in (view.graph, view.frame.get_by_label("Reuse", exact=True), peak):
        control.focus()
        tab.page.keyboard.type("axddr00")
    expect(view["sentence"]).to_contain_text("reuses the buffer")
    expect(tab.page.locator(".jp-Dialog")).to_have_count(0)
    with tab.page.expect_response(
        lambda response: response.request.method == "PUT" and path.name in response.url
    ):
        tab.page.keyboard.press("Control+s")
    cells = nbformat.read(path, 4).cells
    assert [(cell.cell_type, cell.source[-1]) for cell in cells] == [("code", "l"), ("code", "1")]


def test_loading_the_page_again_keeps_the_open_group(notebook, tab):
    notebook(load_cell("minilm"))
    view = tab.explorer().analysed()
    view.click_box("layer.2")
    tab.page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")
    tab.page.reload()
    expect(tab.explorer().analysed()["trail"]).to_contain_text("layer.2")


def test_two_explorers_stay_independent(notebook, tab):
    notebook(EXAMPLE + "model", "model")
    first, second = tab.explorer(0).analysed(), tab.explorer(1).analysed()
    first.press("Buffer")
    set_slider(first, "seq", 9)
    expect(first["verdict"]).to_contain_text("seq=9")
    expect(second["verdict"]).not_to_contain_text("seq=9")
    expect(second["legend"]).to_contain_text("CUDA")


@pytest.mark.parametrize(
    ("showing", "most_models"),
    [
        ("display(model)", 1),
        ("model", 3),  # IPython's _, __ and ___.
        ("kept.append(model.show().widget())\ndisplay(kept[-1])", 1),
    ],
)
def test_running_a_cell_again_leaves_no_widget_or_model_behind(notebook, tab, showing, most_models):
    census = (
        "import gc\nfrom ipywidgets.widgets.widget import _instances\n"
        "model.explorer.wait(); gc.collect()\n"
        "models = sum(type(item).__name__ == 'Workspace' for item in gc.get_objects())\n"
        "print(f'{len(_instances)} widgets, {models} models, run {next(runs)}')"
    )
    start = "import itertools\nruns, kept = itertools.count(), []"
    notebook(start, EXAMPLE + showing, census)
    expect(tab.output(2)).to_contain_text("1 models, run 0")
    widgets = tab.output(2).inner_text().split(",")[0].strip()
    for run in range(1, 5):
        tab.run_cell(1)
        tab.explorer().analysed()
        tab.run_cell(2)
        expect(tab.output(2)).to_contain_text(f"run {run}")
        models = min(run + 1, most_models)
        assert tab.output(2).inner_text().strip() == f"{widgets}, {models} models, run {run}"


@pytest.mark.parametrize(
    "cells",
    [
        ["e = model.show()\ne.selection = ('tensor', NAME)\ne"],
        ["model", "e = model.explorer.wait()\ne.selection = NAME\ne.step = 20"],
    ],
)
def test_a_selection_from_python_opens_its_group(notebook, tab, cells):
    name = "NAME = '/encoder/layer.3/attention/self/MatMul_output_0'"
    notebook(f"{load_cell('minilm_q8')};\n{name}", *cells)
    expect(tab.explorer().analysed()["trail"]).to_contain_text("layer.3")


def test_the_empty_explorer_opens_a_path_again(notebook, tab, server):
    notebook("import shapeviz\nshapeviz.explore()")
    path = tab.output(0).get_by_placeholder("path/to/model.onnx")
    path.fill("late.onnx")
    path.press("Enter")
    expect(tab.output(0).get_by_role("alert")).to_contain_text("no file late.onnx")
    onnx.save(
        text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }"), server.folder / "late.onnx"
    )
    tab.output(0).get_by_role("button", name="Reload").click()
    expect(tab.explorer().analysed()["title"]).to_contain_text("late.onnx")


def test_the_saved_notebook_holds_a_small_coloured_picture_that_the_widget_hides(notebook, tab):
    path = notebook(load_cell("minilm_q8"))
    tab.explorer().analysed()
    picture = tab.output(0).locator("img[class^=shapeviz]")
    expect(picture).to_have_count(1)
    expect(picture).to_be_hidden()
    tab.page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")
    svg = nbformat.read(path, 4).cells[0].outputs[-1].data["image/svg+xml"]
    assert "84 copies" in svg
    assert "CPU costly" in svg
    assert path.stat().st_size < 40_000


def test_it_follows_the_theme_and_the_width_and_lets_the_page_scroll(notebook, tab):
    notebook(EXAMPLE + "model", "print('\\n' * 90)")
    view = tab.explorer().analysed()
    expect(view.root).to_have_attribute("data-theme", "light")
    tab.page.emulate_media(color_scheme="dark")
    expect(view.root).to_have_attribute("data-theme", "dark")
    tab.page.set_viewport_size({"width": 760, "height": 900})
    view.settle()
    assert view.root.bounding_box()["width"] < 760
    view.graph.hover()
    top = view.root.bounding_box()["y"]
    tab.page.mouse.wheel(0, 200)
    moved = "([root, top]) => root.getBoundingClientRect().y < top - 100"
    tab.page.wait_for_function(moved, arg=[view.root.element_handle(), top])


def test_the_empty_explorer_takes_a_path_an_upload_and_an_example(notebook, tab, server):
    (server.folder / "page.onnx").write_text("<!DOCTYPE html><html></html>")
    notebook("import shapeviz\nshapeviz.explore()")
    path = tab.output(0).get_by_placeholder("path/to/model.onnx")
    for name, message in [("none.onnx", "no file none.onnx"), ("page.onnx", "is an HTML page")]:
        path.fill(name)
        path.press("Enter")
        expect(tab.output(0).get_by_role("alert")).to_contain_text(message)
    with tab.page.expect_file_chooser() as chooser:
        tab.output(0).get_by_role("button", name="Upload").click()
    chooser.value.set_files(corpus.model_path("ppocr_rec"))  # Over the server's 10 MiB a message.
    expect(tab.explorer()["title"]).to_contain_text("ppocr_rec.onnx")
    tab.explorer().analysed()
    tab.output(0).locator("select").first.select_option(label="none_dims")
    expect(tab.explorer()["title"]).to_contain_text("none_dims")
    tab.explorer().analysed()


def test_a_pasted_error_of_orts_goes_to_the_pair(notebook, tab):
    notebook(
        "import shapeviz, shapeviz.examples\n"
        "shapeviz.load(shapeviz.examples.none_dims(), sizes='x[2,4],y[5,4]')"
    )
    view = tab.explorer().analysed()
    message = "Shape mismatch attempting to re-use buffer. {2,4} != {5,4}."
    view.root.get_by_label("Search").fill(message)
    expect(view["details"].locator("h3")).to_have_text("c")
    expect(view["sentence"]).to_contain_text("reuses the buffer of a")


def test_the_button_beside_a_finding_writes_a_cured_copy_and_compares(notebook, tab, server):
    notebook("import shapeviz, shapeviz.examples\nshapeviz.load(shapeviz.examples.none_dims())")
    tab.explorer().analysed().press("Fix")
    expect(tab.explorer(1).analysed()["verdict"]).to_contain_text("Before")
    expect(tab.output(0)).to_contain_text("none_dims.fixed.onnx")
    assert shapeviz.load(server.folder / "none_dims.fixed.onnx").check(sizes="x[2,4],y[5,4]")


def test_fix_pins_the_sliders_sizes_within_typed_ranges(notebook, tab, server):
    model = text_model(
        "g (float[n, 4] x) => (float[n, 4] y) "
        "{ s = Shape(x) f = Cast<to=1>(s) m = ReduceSum(f) y = Mul(x, m) }"
    )
    onnx.save(model, server.folder / "ranged.onnx")
    notebook("import shapeviz\nshapeviz.load('ranged.onnx', sizes=['n=1..8', {'n': 3}])")
    tab.explorer().analysed().press("Fix")
    expect(tab.explorer(1).analysed()["verdict"]).to_contain_text("Before")
    (fixed,) = onnx.load(server.folder / "ranged.fixed.onnx").graph.input
    assert fixed.type.tensor_type.shape.dim[0].dim_value == 3


def test_a_recording_shows_its_own_session_in_controls_that_cannot_change_it(notebook, tab):
    record = "_ = model.record('r.json', 'cpu', level='basic')"
    notebook(EXAMPLE + record, "shapeviz.load('r.json')")
    view = tab.explorer().analysed()
    expect(view["basis"]).to_contain_text("level basic")
    for label, value in [("Provider", "CPU"), ("Level", "basic")]:
        expect(view.frame.get_by_label(label)).to_have_value(value)
        expect(view.frame.get_by_label(label)).to_be_disabled()


def test_measuring_a_real_run_lays_it_over_the_plan(notebook, tab):
    notebook(EXAMPLE + "model")
    view = tab.explorer().analysed()
    view.frame.get_by_role("button", name="Measure a real run").click()
    lane = "(root) => root.shapeviz.state.lane"
    tab.page.wait_for_function(f"(root) => ({lane})(root).measured", arg=view.root.element_handle())
    drawn = view.root.evaluate(lane)
    assert drawn["measured"] == drawn["live"]


def test_weights_are_read_only_on_demand(notebook, tab):
    notebook(EXAMPLE + "model", "model.explorer.selection = 'w_key'")
    view = tab.explorer().analysed()
    view.press("Show first values")
    expect(view["details"]).to_contain_text(re.compile(r"Values-?0\.\d+, -?0\.\d+"))
