from itertools import combinations

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapeviz
from shapeviz.pipeline.drawing import drawing_of
from shapeviz.scene.folding import MOST_BOXES
from tests import corpus
from tests.models import text_model


def drawing(model):
    return drawing_of(shapeviz.load(model)._workspace)


def titles(level, *kinds):
    return [box["title"] for box in level["boxes"] if box["kind"] in kinds]


@st.composite
def scoped_graphs(draw):
    """Sums of earlier values, under random scopes that need not be contiguous."""
    random = draw(st.randoms(use_true_random=False))
    nodes, depth = [], draw(st.integers(0, 3))
    for at in range(draw(st.integers(1, 150))):
        inputs = [f"v{max(0, at - random.choice([0, 0, 1, 5, 60]))}" for _ in range(2)]
        scope = "".join(f"/s{random.randrange(3)}" for _ in range(random.randint(0, depth)))
        nodes.append(onnx.helper.make_node("Add", inputs, [f"v{at + 1}"], f"{scope}/n{at}"))
    ends = [[onnx.helper.make_tensor_value_info(f"v{at}", 1, [1])] for at in (0, len(nodes))]
    return onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", *ends))


@given(scoped_graphs())
@settings(max_examples=40)
def test_each_node_is_drawn_once_on_a_bounded_level_whose_edges_meet_their_boxes(model):
    parts = dict(drawing(model).whole_view("g0", "all"))
    view = parts.pop("view:g0:all")
    drawn = [
        box["node"] for level in parts.values() for box in level["boxes"] if box["kind"] == "node"
    ]
    assert sorted(drawn) == sorted(view["order"]) == list(range(len(model.graph.node)))
    for level in parts.values():
        assert len(titles(level, "node", "group")) <= MOST_BOXES
        areas = [box["at"] for box in level["boxes"]]
        for (x, y, w, h), (a, b, c, d) in combinations(areas, 2):
            assert x + w <= a or a + c <= x or y + h <= b or b + d <= y
        for edge in (edge for edge in level["edges"] if edge["path"]):
            for box, (px, py) in [("source", edge["path"][:2]), ("target", edge["path"][-2:])]:
                x, y, w, h = areas[edge[box]]
                assert x - 3 <= px <= x + w + 3
                assert y - 3 <= py <= y + h + 3


@given(scoped_graphs())
@settings(max_examples=25)
def test_the_top_level_has_an_edge_for_exactly_the_boxes_that_a_tensor_joins(model):
    made = drawing(model)
    order, level = made.view("g0", "all")["order"], made.level("g0", "all", 0)
    box_of = {n: at for at, box in enumerate(level["boxes"]) for n in order[slice(*box["span"])]}
    network = made.file.network
    wanted = {
        (box_of[maker], box_of[node.id])
        for node in network.nodes
        for maker in (network.values[name].producer for name in node.inputs)
        if maker is not None and box_of[maker] != box_of[node.id]
    }
    inner = set(box_of.values())
    drawn = {(edge["source"], edge["target"]) for edge in level["edges"]}
    assert {ends for ends in drawn if inner.issuperset(ends)} == wanted


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("minilm", {"embeddings", "layer.0", "layer.5"}),
        ("smollm2", {"layers.0", "layers.29"}),
        ("silero_vad", {"If then_branch", "If else_branch"}),
    ],
)
def test_the_first_screen_shows_modules_and_bodies(name, expected):
    assert expected <= set(titles(drawing(corpus.model_path(name)).level("g0", "all", 0), "group"))


def test_a_model_without_scopes_folds_into_its_repeated_blocks():
    level = drawing(corpus.model_path("light_resnet50")).level("g0", "all", 0)
    assert len(titles(level, "group")) == 16
    assert max(box["repeats"] for box in level["boxes"]) >= 9
    assert level["height"] < 1.2 * level["width"]


def test_a_loop_body_has_its_inputs_and_its_owner_at_the_border():
    model = text_model(
        """g (float[2] x, int64 n) => (float[2] y) {
            y = Loop(n, "", x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
                on = Identity(go) w = Add(v, x) }> }"""
    )
    body = drawing(model).level("g0", "all", 1)
    assert titles(body, "in") == ["go", "v", "x"]
    assert titles(body, "out") == ["Loop"]


def test_what_only_prepares_a_constant_stays_inside_its_reader():
    model = text_model(
        "g (float[2] x) => (float[2] y) { t = Transpose(w) y = MatMul(x, t) }", w=[[1.0, 2], [3, 4]]
    )
    assert titles(drawing(model).level("g0", "all", 0), "node") == ["MatMul"]


def test_a_graph_with_no_nodes_still_has_a_picture():
    level = drawing(text_model("g (float[2] x) => (float[2] x) {}")).level("g0", "all", 0)
    assert titles(level, "in", "out") == ["x", "x"]
