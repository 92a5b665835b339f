"""The parts of one model's scene under one set of settings, in the order that they are shown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.drawing import drawing_of
from shapeviz.reading.weights import first_values
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import head_part, metadata_part
from shapeviz.scene.trouble import trouble_nodes
from shapeviz.scene.verdict import Line, bare_status, finding_part, verdict_lines

if TYPE_CHECKING:
    from shapeviz.pipeline.offers import Offer

Stage: TypeAlias = tuple[str, dict[str, Part]]

_PREPARED_NODES = 20_000
_FIRST_VALUES = 24
_MOST_FINDINGS = 100


@dataclass(frozen=True, eq=False)
class Overlay:
    """A further colouring of the file's graph. Its lines, if any, take the verdict's place."""

    label: str
    colouring: Part
    lines: tuple[Line, ...] = ()


class Scene:
    """A part's key names its content: a key that a new scene shares needs no new part."""

    def __init__(self, answers: Answers, overlays: Mapping[str, Overlay]) -> None:
        self.answers = answers
        self.drawing = drawing_of(answers.workspace)
        self._overlays = overlays
        self._offers: dict[str, Offer] = {}
        self._slot = self.drawing.name("at", (answers.settings, answers.measure and object()))
        self._trouble: str | None = None

    def stages(self) -> Iterator[Stage]:
        """The picture, then each analysis as it ends, with a status before each."""
        answers, file = self.answers, self.drawing.file.name
        yield "picture", self._parts("head", f"view:{file}:all", f"level:{file}:all:0")
        answers.workspace.start_ort(answers.settings)
        yield "progress", bare_status("Inferring shapes")
        yield "structure", self._parts(f"table:{file}")
        answers.find_dims()
        yield "shapes", self._parts(*[f"shapes:{file}"] * bool(answers.dims), *self._offer("dims"))
        yield "progress", self._status("Placing nodes")
        answers.find_placement()
        yield "placement", self._parts(*self._offer("placement"))
        yield "progress", self._status("Planning memory")
        answers.find_memory()
        # The timeline takes longer than a slider's move allows, so the verdict goes ahead.
        yield "verdict", {"verdict": list(map(vars, self.lines()))}
        sized = [f"sizes:{self._slot}:{file}"] * bool(answers.dims)
        sized += [f"timeline:{self._slot}"] * bool(answers.memory)
        yield "sizes", self._parts(*sized, *self._offer("buffer"))
        nodes = trouble_nodes(self.drawing.file.network, answers.findings, answers.memory)
        self._trouble = self.drawing.subset(nodes) if nodes else None
        yield "status", self._status(None)

    def prepared(self) -> Iterator[tuple[str, Part]]:
        """What a widget is sent before it asks, so that a busy kernel does not hold it up."""
        if self.answers.memory:
            planned = self.drawing.indexed(self.answers.memory.graph).name
            yield f"table:{planned}", self.drawing.table(planned)
        if len(self.drawing.file.network.nodes) <= _PREPARED_NODES:
            yield from self.drawing.whole_view(self.drawing.file.name, "all")

    def remainder(self) -> Iterator[tuple[str, Part]]:
        """After the stages, all that a saved page can ask for."""
        drawing, file = self.drawing, self.drawing.file.name
        keys = [f"tight:{self._slot}"] * bool(self.answers.memory)
        graphs = {file: None}
        for offer in self._offers.values():
            own = {file: None} | ({drawing.indexed(offer.ort).name: None} if offer.ort else {})
            keys += [f"colours:{self._slot_of(offer)}:{graph}" for graph in own]
            graphs |= own
        for graph in graphs:
            keys.append(f"table:{graph}")
            keys += [f"shapes:{graph}", f"sizes:{self._slot}:{graph}"] * bool(self.answers.dims)
        yield from self._parts(*keys).items()
        for graph in graphs:
            yield from drawing.whole_view(graph, "all")
        yield from drawing.whole_view(file, "compact")
        if self._trouble:
            yield from drawing.whole_view(file, self._trouble)

    def part(self, key: str) -> Part:
        """None for a key that only another scene has."""
        drawing, workspace = self.drawing, self.answers.workspace
        match key.split(":"):
            case ["head"]:
                name, network = workspace.source.name, drawing.file.network
                return workspace.cache.get("head", lambda: head_part(name, network))
            case ["view", graph, variant]:
                return drawing.view(graph, variant)
            case ["level", graph, variant, group]:
                return drawing.level(graph, variant, int(group))
            case ["table", graph]:
                return drawing.table(graph)
            case ["text", "about"]:
                return metadata_part(drawing.file.network)
            case ["text", "values", index]:
                constant = drawing.file.network.values[drawing.file.values[int(index)]].constant
                found = first_values(constant, _FIRST_VALUES) if constant else None
                return [
                    ("Values", "cannot be read" if found is None else ", ".join(map(str, found)))
                ]
            case ["colours", slot, graph]:
                for offer in self._offers.values():
                    if self._slot_of(offer) == slot and self._fits(offer, graph):
                        return workspace.recent.get(key, lambda: offer.build(drawing.graphs[graph]))  # noqa: B023
            case [kind, *names]:
                from shapeviz.pipeline.sized_parts import sized_part

                if kind == "shapes" or names[0] == self._slot:
                    return sized_part(self.answers, drawing, kind, names[-1])
        return None

    def colouring(self, name: str, graph: str) -> Part:
        offer = self._offers.get(name)
        return offer and self.part(f"colours:{self._slot_of(offer)}:{graph}")

    def timeline(self) -> tuple[Part, list[str]]:
        """The timeline, and the names of its values."""
        timeline = self.part(f"timeline:{self._slot}")
        return timeline, self.drawing.table(timeline["graph"])["valueNames"]

    @property
    def colourings(self) -> list[str]:
        return list(self._offers)

    def lines(self, *, is_complete: bool = True) -> list[Line]:
        own = [line for overlay in self._overlays.values() for line in overlay.lines]
        return own or verdict_lines(self.answers, is_complete=is_complete)

    def _parts(self, *keys: str) -> dict[str, Part]:
        return {key: self.part(key) for key in keys}

    def _offer(self, name: str) -> list[str]:
        """Take up the colourings that are now possible, and give the key of one of them."""
        from shapeviz.pipeline.offers import Offer, offers_of

        overlaid = (
            Offer(key, overlay.label, overlay, lambda _, part=overlay.colouring: part)  # type: ignore[misc]
            for key, overlay in self._overlays.items()
        )
        self._offers = {offer.name: offer for offer in (*offers_of(self.answers), *overlaid)}
        offer = self._offers.get(name)
        return [f"colours:{self._slot_of(offer)}:{self.drawing.file.name}"] if offer else []

    def _slot_of(self, offer: Offer) -> str:
        return self.drawing.name(offer.name, offer.identity)

    def _fits(self, offer: Offer, graph: str) -> bool:
        network = self.drawing.graphs[graph].network
        return self.drawing.graphs[graph].is_file or bool(
            offer.ort and offer.ort.network is network
        )

    def _status(self, busy: str | None) -> dict[str, Part]:
        answers, file = self.answers, self.drawing.file
        results = [result for result in (answers.placement, answers.memory) if result]
        versions = dict.fromkeys(filter(None, (result.graph.ort_version for result in results)))
        level = answers.placement.level if answers.placement else answers.settings.level
        basis = f"ONNX Runtime {', '.join(versions)}, level {level}"
        findings = () if busy else answers.findings[:_MOST_FINDINGS]
        parts = bare_status(busy, str(answers.error) if answers.error else None)
        parts["verdict"] = list(map(vars, self.lines(is_complete=busy is None)))
        parts["status"] |= {
            "analysed": busy is None and answers.error is None,
            "basis": basis if versions else "The file's own graph, unoptimised" * bool(results),
            "findings": [finding_part(finding, file) for finding in findings],
            "colourings": list(map(self._offered, self._offers.values())),
            "trouble": self._trouble,
            "timeline": answers.memory and self._slot,
            "sizes": None if busy else answers.dims and self._slot,
        }
        return parts

    def _offered(self, offer: Offer) -> Part:
        ort = None
        if offer.ort and offer.ort.ort_version:
            ort = {"graph": self.drawing.indexed(offer.ort).name, "title": offer.ort_title}
        return {"name": offer.name, "label": offer.label, "slot": self._slot_of(offer), "ort": ort}
