"""The saved page, opened from `file:`."""

import re
import xml.etree.ElementTree as ElementTree

import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect

import shapeviz
from shapeviz import examples
from tests import corpus
from tests.models import text_model


@pytest.fixture
def page(tab, tmp_path):
    def save_and_open(model, **settings):
        return tab.open_file(shapeviz.load(model).save_html(tmp_path / "m.html", **settings))

    return save_and_open


def titles(view, flag):
    return [box["title"] for box in view.boxes() if box[flag]]


@pytest.mark.parametrize("name", corpus.ALL)
def test_every_corpus_model_opens_readably_with_all_three_colourings(page, name):
    view = page(corpus.model_path(name))
    assert 4 <= len(view.boxes()) <= 50
    assert min(box["screen"][3] / box["at"][3] for box in view.boxes()) > 0.55
    for graph in ("File", "Optimised"):
        view.press(graph)
        for colouring, title in [
            ("Placement", "device"),
            ("Dim class", "dim"),
            ("Buffer", "buffer"),
        ]:
            view.press(colouring)
            expect(view["legend"]).to_contain_text(title)
            assert all(box["colours"] for box in view.boxes() if box["kind"] in ("node", "group"))
    expect(view["trail"]).to_contain_text("as ORT runs it")


def test_the_timeline_plays_scrubs_and_jumps_with_the_graph_following(page):
    view = page(examples.attention(), level="disabled", sizes="batch=2,seq=8")
    plan = shapeviz.load(examples.attention()).memory("batch=2,seq=8", level="disabled")
    ops = [step.operation.node.op_type for step in plan.steps]

    def shows(step):
        expect(view["counter"]).to_contain_text(f"Step {step + 1} of {len(ops)}")
        expect(view["sentence"]).to_have_text(plan.explanations[step].sentence)
        assert titles(view, "running") == [ops[step]]

    view.press("Step forward")
    shows(0)
    view.press("Peak")
    shows(plan.timeline.peak_step)
    view.timeline.press("Home")
    view.press("Next reuse")
    expect(view["sentence"]).to_contain_text(re.compile("reuses the buffer of (key|query|scores)"))
    expect(view["free"]).to_contain_text("(taken)")

    area = view.timeline.bounding_box()
    view.page.mouse.move(area["x"] + 300, area["y"] + 30)
    view.page.mouse.down()
    view.page.mouse.move(area["x"] + 66, area["y"] + 30)
    view.page.mouse.up()
    shows(0)
    view.root.get_by_label("Speed").select_option("60")
    view.timeline.press(" ")
    shows(len(ops) - 1)
    expect(view.root.get_by_label("Play", exact=True)).to_be_visible()


def test_a_fused_step_highlights_the_files_nodes(page):
    view = page(corpus.model_path("light_resnet50"))
    view.click_box("Conv block 1")
    view.press("Step forward")
    assert titles(view, "running") == ["Conv", "BatchNormalization", "Relu"]


def test_closing_a_group_returns_to_the_users_place(page):
    view = page(corpus.model_path("minilm"))
    view.graph.press("+")
    before = view.boxes()
    view.click_box("layer.1")
    assert {"encoder/layer.0", "encoder/layer.2"} <= {
        b["title"] for b in view.boxes() if b["kind"] in ("in", "out")
    }
    view.graph.press("Escape")
    assert view.boxes() == before


def test_legend_search_and_tracing_highlight_their_members(page):
    view = page(examples.attention())
    view["legend"].get_by_role("button", name="CPU costly").click()
    assert titles(view, "matches") == ["Hardmax"]
    search = view.root.get_by_label("Search")
    for text, found in [
        ("transp", ["Transpose"]),
        ("no kernel", ["Hardmax"]),
        ("32*seq", ["Reshape", "Tanh"]),
    ]:
        search.fill(text)
        assert titles(view, "matches") == found
    search.fill("rows")
    search.press("Enter")
    assert titles(view, "selected") == ["Gather"]
    view.press("Downstream")
    assert titles(view, "matches") == ["Gather", "Concat", "Reshape", "Tanh"]
    view.press("Upstream")
    assert titles(view, "matches") == ["Shape", "Gather"]


def test_search_finds_inputs_weights_legend_words_and_sizes(page):
    view = page(examples.attention(), sizes="batch=2,seq=8")
    search = view.root.get_by_label("Search")
    for text, found in [("costly", ["Hardmax"]), ("2×256", ["Reshape", "Tanh"])]:
        search.fill(text)
        assert titles(view, "matches") == found
    for name, kind in [("x", "input"), ("w_key", "constant")]:
        search.fill(name)
        search.press("Enter")
        expect(view["details"]).to_contain_text(f"{name}Role{kind}")


def test_the_keyboard_walks_the_search_results_and_ends_on_the_graph(page):
    view = page(examples.attention())
    search, keys = view.root.get_by_label("Search"), view.page.keyboard
    search.fill("MatMul")
    keys.press("Escape")
    expect(view["results"]).to_be_empty()
    search.fill("matmul")
    second = view["results"].get_by_role("button").nth(1).get_attribute("title")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        keys.press(key)
    expect(view["details"].locator("p").first).to_have_text(second)
    expect(view.graph).to_be_focused()


def test_a_result_outside_the_trouble_view_leaves_it(page):
    view = page(corpus.model_path("minilm_q8"))
    view.press("Trouble only")
    view.root.get_by_label("Search").fill("layer.3/intermediate/intermediate_act_fn/Erf")
    view.page.keyboard.press("Enter")
    assert titles(view, "selected") == ["Erf"]
    expect(view.root.get_by_role("button", name="Trouble only", pressed=False)).to_be_visible()


def test_peak_turns_the_charts_back_from_a_selection(page):
    view = page(corpus.model_path("minilm"))
    view.root.get_by_label("Search").fill("layer.5/attention/self/Softmax")
    view.page.keyboard.press("Enter")
    view.settle()
    view.press("Peak")
    with view.page.expect_download() as download:
        view["timeline"].get_by_role("button", name="SVG").click()
    first, last = re.search(r"steps (\d+) to (\d+)", download.value.path().read_text()).groups()
    step = re.search(r"Step (\d+)", view["counter"].inner_text())[1]
    assert int(first) <= int(step) <= int(last) < 100


SCAN = """g (float[3, 4] x, float[4] start) => (float[4] y) {
    a = Relu(x)
    total = Scan<num_scan_inputs=1, body=b (float[4] sum, float[4] row) => (float[4] next) {
        bent = Sigmoid(row) next = Add(sum, bent)
    }>(start, a)
    y = Neg(total)
}"""


def test_tracing_crosses_into_and_out_of_a_body(page):
    view = page(text_model(SCAN))
    ops = """({shapeviz: {state}}) => {
        const {ops} = state.store.get("table", "g0");
        return state.highlight.nodes.map((node) => ops.list[ops.of[node]]);
    }"""
    for start, way, end in [("Relu", "Downstream", "Sigmoid"), ("Sigmoid", "Upstream", "Relu")]:
        view.root.get_by_label("Search").fill(start)
        view.page.keyboard.press("Enter")
        view.press(way)
        assert end in view.root.evaluate(ops)


def test_every_tensor_of_a_merged_pill_can_be_reached(page):
    names = [f"in{at}" for at in range(60)]
    inputs = ", ".join(f"float[2] {name}" for name in names)
    view = page(text_model(f"g ({inputs}) => (float[2] y) {{ y = Sum({', '.join(names)}) }}"))
    expect(view["details"]).to_contain_text(re.compile("Inputsin0.*and 36 moreOutputsy"))
    view.click_box("in* (60)")
    view.press("and 35 more")
    view["details"].get_by_title("in59", exact=True).click()
    expect(view["details"].locator("h3")).to_have_text("in59")


def test_a_page_leaves_out_paths_in_attributes(page):
    model = text_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.node[0].op_type = "Custom"
    kept = {"equation": "a/b", "address": "https://example.org/a/b"}
    paths = {"unix": "/home/me/lib.so", "windows": "C:\\me\\lib.dll", "listed": ["a", "~/me"]}
    for name, text in (kept | paths).items():
        model.graph.node[0].attribute.append(onnx.helper.make_attribute(name, text))
    view = page(model)
    view.click_box("Custom")
    shown = view["details"].locator("dd").all_inner_texts()
    assert shown == [*kept.values(), *["a path, left out"] * len(paths)]


def test_a_finding_and_the_trouble_view_lead_to_the_cpu_island(page):
    view = page(corpus.model_path("minilm_q8"))
    view["line"].last.click()
    assert titles(view, "selected") in (["DynamicQuantizeLinear"], ["MatMulInteger"])
    view.graph.press("Escape")
    view["crumb"].first.click()
    whole = sum(box["span"][1] - box["span"][0] for box in view.boxes())
    view.press("Trouble only")
    assert 60 < sum(box["span"][1] - box["span"][0] for box in view.boxes()) < whole / 2


def test_shape_arithmetic_folds_into_the_node_that_it_serves(page):
    view = page(examples.attention())
    view.press("Fold shapes")
    spans = {box["title"]: box["span"][1] - box["span"][0] for box in view.boxes()}
    assert spans["Reshape"] == 4
    assert "Concat" not in spans


def test_the_keyboard_opens_groups_and_selects_nodes(page):
    view = page(corpus.model_path("light_resnet50"))
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        view.graph.press(key)
        view.settle()
    expect(view["trail"]).to_contain_text("Conv block 1")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        view.graph.press(key)
    assert titles(view, "selected") == ["Conv"]
    expect(view["details"]).to_contain_text(re.compile(r"kernel_shape\[7, 7\]"))


def test_the_view_and_a_step_save_as_pictures(page, tmp_path):
    view = page(examples.attention())
    view.press("Peak")
    for part, text in [
        ("canvas", "Hardmax"),
        ("canvas", "CPU: costly (1)"),
        ("timeline", "Live bytes"),
    ]:
        for kind in ("SVG", "PNG"):
            with view.page.expect_download() as download:
                view[part].get_by_role("button", name=kind).click()
            download.value.save_as(tmp_path / kind)
        assert text in ElementTree.parse(tmp_path / "SVG").getroot().itertext()
        assert len(Image.open(tmp_path / "PNG").getcolors(10**6)) > 50


def test_the_animation_alone_is_a_page(page):
    view = page(examples.attention(), panes="timeline")
    expect(view["graph"]).to_have_count(0)
    view.press("Step forward")
    expect(view["sentence"]).to_contain_text("gets a new buffer")


def test_a_comparison_shows_why_the_quantised_model_is_slower(tab, tmp_path):
    result = shapeviz.diff(corpus.model_path("minilm"), corpus.model_path("minilm_q8"))
    view = tab.open_file(result.save_html(tmp_path / "diff.html"))
    expect(view["verdict"]).to_contain_text(re.compile("copies 0 → 84.*DynamicQuantizeLinear"))
    layer = next(box for box in view.boxes() if box["title"] == "layer.2")
    assert (layer["tag"], layer["copies"]) == ("10 CPU", 14)


HOSTILE = """</script><img src=x onerror="window.ran=1">"]; a -> b [label=\\N &amp; $x$ '"""


def hostile_model():
    model = text_model(
        "g (float[n, 4] x) => (float[n, 4] y) { a = Neg(x) b = Hardmax(a) c = Sin(b) y = Abs(c) }"
    )
    graph = model.graph
    graph.name = model.producer_name = model.doc_string = HOSTILE
    for value in (*graph.input, *graph.output):
        value.name += HOSTILE
        value.type.tensor_type.shape.dim[0].dim_param = f"n{HOSTILE}"
    for node in graph.node:
        node.name = node.op_type + HOSTILE.replace("/", "")
        for names in (node.input, node.output):
            names[0] += HOSTILE
    return model


@pytest.mark.parametrize("host", ["page", "notebook"])
def test_markup_in_names_stays_text(host, page, notebook, tab, tmp_path):
    onnx.save(hostile_model(), tmp_path / "m.onnx")
    if host == "page":
        view = page(hostile_model())
    else:
        notebook(f"import shapeviz\nshapeviz.load({str(tmp_path / 'm.onnx')!r})")
        view = tab.explorer().analysed()
        expect(view.frame.locator(".widget-slider")).to_contain_text('"window.ran=1">"]; a -> b')
        expect(view.frame.locator("mjx-container")).to_have_count(0)
        view.frame.get_by_label("Chart", exact=True).select_option(
            label="What fills the peak, by dims"
        )
        expect(view.frame.locator(".js-plotly-plot")).to_contain_text("label=\\N &amp; $x$")
    expect(view["details"]).to_contain_text(HOSTILE)
    view.press("Dim class")
    expect(view["legend"]).to_contain_text(f"n{HOSTILE}")
    view.click_box("Hardmax")
    expect(view["details"]).to_contain_text(f"b{HOSTILE}")
    view.press("Peak")
    expect(view["sentence"]).to_contain_text("&amp; $x$")
    expect(view.frame.locator("img[src=x]")).to_have_count(0)
    assert tab.page.evaluate("window.ran") is None
