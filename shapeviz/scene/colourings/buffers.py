"""Colour by the buffer that a node writes into."""

from __future__ import annotations

from collections import Counter

from shapeviz.results.memory import MemoryResult
from shapeviz.scene.colourings import FATE_NOTES, OPTIMISED_AWAY, Entry, Mark, colouring_part
from shapeviz.scene.palette import GREY, SERIES_LENGTH, SLATE, series_colour
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed
from shapeviz.words import counted, size_text

_OTHER = Entry("Smaller shared buffers", SLATE, rank=SERIES_LENGTH)
_OWN = Entry("A buffer of its own", "#b0a58f", rank=SERIES_LENGTH + 1)
_VIEW = Entry("A view of an input or weight", "#8fb0a8", rank=SERIES_LENGTH + 2)
_NOT_RUN: Mark = ((Entry("Not run", GREY, rank=1e8),), "This is in a branch that does not run.")


def buffer_colouring(result: MemoryResult, graph: Indexed) -> Part:
    """The shared buffers that save the most get a colour and a letter each."""
    tensors = result.schedule.tensors
    sizes = {k: size for timeline in result.timelines for k, size in timeline.buffer_bytes.items()}
    tenants = Counter(tensor.owner for tensor in tensors.values())
    entries = {owner: _OTHER if tenants[owner] > 1 else _OWN for owner in sizes}
    sharing = [owner for owner in sizes if tenants[owner] > 1]
    sharing.sort(key=lambda owner: -(sizes[owner] or 0) * (tenants[owner] - 1))
    for at, owner in enumerate(sharing[:SERIES_LENGTH]):
        letter = chr(ord("A") + at)
        note = f"{size_text(sizes[owner])}, {counted(tenants[owner], 'tensor')}"
        entries[owner] = Entry(f"Buffer {letter}", series_colour(at), note, letter, at)

    marks = [_NOT_RUN] * len(result.graph.network.nodes)
    for step, explanation in zip(result.steps, result.explanations, strict=True):
        if step.kind == "node" and step.node is not None and step.outputs:
            entry = entries.get(tensors[step.outputs[0]].owner, _VIEW)
            marks[step.node] = (entry,), explanation.sentence
    if graph.is_file:
        origins = result.graph.origins
        marks = [
            marks[targets[0] if len(targets) == 1 else origins.main_target(node) or 0]
            if targets
            else ((OPTIMISED_AWAY,), FATE_NOTES[origins.fates[node]])
            for node, targets in enumerate(origins.targets)
        ]
    return colouring_part("Nodes by the buffer that they write", marks)
