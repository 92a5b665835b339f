"""Colour the later of two models by what changed."""

from functools import cache

from shapeviz.analysis.placement.records import CPU, provider_title
from shapeviz.results.diff import DiffResult
from shapeviz.scene.colourings import OPTIMISED_AWAY, Entry, Mark, colouring_part
from shapeviz.scene.colourings.placement import copy_parts
from shapeviz.scene.palette import BLUE, BROWN, GREEN, ORANGE, PURPLE, SLATE, TEAL
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed


def changes_colouring(result: DiffResult, file: Indexed) -> Part:
    """Only the copies that were gained are drawn."""
    marks = (_mark(change.is_new, change.before, change.after) for change in result.nodes)
    gained = copy_parts(result.after.placement, result.gained, file)
    return colouring_part("Nodes by change, with the copies gained", marks, gained)


@cache
def _mark(is_new: bool, before: str | None, after: str | None) -> Mark:
    if after is None:
        return (OPTIMISED_AWAY,), ""
    device, on_cpu = provider_title(after), after == CPU
    if before == after:
        return (Entry("Unchanged", SLATE, rank=9),), ""
    if is_new or before is None:
        label = f"New, on {device}" if is_new else f"Now runs, on {device}"
        colours = (BLUE, ORANGE) if is_new else (TEAL, BROWN)
        entry = Entry(label, colours[on_cpu], tag=device * on_cpu, rank=2 - on_cpu)
        return (entry,), "This is new." if is_new else "This was optimised away before."
    entry = Entry(f"Moved to {device}", PURPLE if on_cpu else GREEN, tag=f"to {device}")
    return (entry,), f"This moved from {provider_title(before)} to {device}."
