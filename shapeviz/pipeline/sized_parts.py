"""The parts of a scene that come from shapes, sizes and the memory plan."""

from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.dims import classes_of, shapes_of, sizes_of
from shapeviz.pipeline.drawing import Drawing
from shapeviz.scene.shapes import shapes_part, sizes_part
from shapeviz.scene.sharing import Part
from shapeviz.scene.timeline import tight_part, timeline_part


def sized_part(answers: Answers, drawing: Drawing, kind: str, graph_name: str) -> Part:
    workspace, memory = answers.workspace, answers.memory
    if memory and kind == "timeline":
        return timeline_part(memory, drawing.indexed(memory.graph))
    if memory and kind == "tight":
        return tight_part(memory)
    if answers.dims and kind in ("shapes", "sizes"):
        graph = drawing.graphs[graph_name]
        if kind == "sizes":
            return sizes_part(graph, sizes_of(workspace, answers.settings, graph.runtime))
        return workspace.cache.get(
            ("shapes part", graph_name),
            lambda: shapes_part(graph, shapes_of(workspace, graph.runtime), classes_of(workspace)),
        )
    return None
