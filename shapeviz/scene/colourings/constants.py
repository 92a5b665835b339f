"""Colour by the constants that a node reads."""

from shapeviz.results.constants import TITLES, ConstantsResult
from shapeviz.scene.colourings import Entry, Mark, colouring_part
from shapeviz.scene.palette import BLUE, GREEN, GREY, ORANGE, SLATE
from shapeviz.scene.sharing import Part
from shapeviz.words import listed

_LOOKS = {
    "equal_but_separate": (ORANGE, "equal"),
    "merged": (GREEN, "merged"),
    "same_object": (BLUE, "shared"),
    "unknown": (SLATE, "?"),
}
_NONE: Mark = ((Entry("Shares no constant", GREY, rank=len(_LOOKS)),), "")


def constants_colouring(result: ConstantsResult) -> Part:
    entries = {
        relation: Entry(title, _LOOKS[relation][0], tag=_LOOKS[relation][1], rank=at)
        for at, (relation, title) in enumerate(TITLES.items())
    }
    marks = {
        id(group): (
            (entries[group.relation],),
            f"{TITLES[group.relation]}: {listed(group.names, 3)} ({group.reason.text}).",
        )
        for group in result.groups
    }
    groups = (result.node_groups.get(node.id) for node in result.network.nodes)
    return colouring_part(
        "Nodes by the constants that they read", (marks.get(id(g), _NONE) for g in groups)
    )
