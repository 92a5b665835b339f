"""The colourings that the answers so far make possible."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from shapeviz.analysis.placement.records import provider_title
from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.constants import constants_of
from shapeviz.pipeline.dims import classes_of, shapes_of
from shapeviz.pipeline.workspace import RuntimeGraph
from shapeviz.scene.colourings.buffers import buffer_colouring
from shapeviz.scene.colourings.constants import constants_colouring
from shapeviz.scene.colourings.dims import dims_colouring
from shapeviz.scene.colourings.placement import placement_colouring, time_colouring
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed


@dataclass(frozen=True)
class Offer:
    """Offers of one name and `identity` have the same colours. `ort` is the graph to switch to."""

    name: str
    label: str
    identity: Hashable
    build: Callable[[Indexed], Part]
    ort: RuntimeGraph | None = None
    ort_title: str = ""


def offers_of(answers: Answers) -> Iterator[Offer]:
    workspace, settings = answers.workspace, answers.settings
    placement, memory = answers.placement, answers.memory
    planned, as_run = None, ""
    if memory:
        planned = memory.graph
        as_run = f"as ORT runs it on {provider_title(memory.timeline.device)}"
    if placement:
        costly = frozenset(cause.title for cause in placement.causes if cause.is_costly)
        identity = (
            settings.replace(sizes=(), reuse=True, pattern=True),
            placement.providers,
            costly,
        )
        graph = (placement.graph, f"as ORT partitions it for {provider_title(placement.provider)}")
        yield Offer(
            "placement", "Placement", identity, lambda g: placement_colouring(placement, g), *graph
        )
        if placement.times:
            yield Offer("time", "Time", identity, lambda g: time_colouring(placement, g), *graph)
    if answers.dims:

        def by_dims(graph: Indexed) -> Part:
            return dims_colouring(graph, shapes_of(workspace, graph.runtime), classes_of(workspace))

        yield Offer("dims", "Dim class", (), by_dims, planned, as_run)
    if memory:
        yield Offer(
            "buffer",
            "Buffer",
            (settings, memory.measured),
            lambda g: buffer_colouring(memory, g),
            planned,
            as_run,
        )
        yield Offer(
            "constants",
            "Constants",
            settings.replace(sizes=()),
            lambda _: constants_colouring(constants_of(workspace, settings)),
        )
