"""One level of a folding: a group's children as boxes, its neighbours as ports, and the edges."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from shapeviz.scene.folding import Folding, Group, Item
from shapeviz.words import counted

_MOST_PORTS = 5
# Among nodes, each edge matters. Among groups, a fan is mostly one mask that every layer reads.
_WIDEST_FAN = {False: 7, True: 4}

Side: TypeAlias = Literal["in", "out"]
# A port is a side, and what lies beyond it: a box of an outer level, or a graph's input or output.
_Port: TypeAlias = "tuple[Side, Item | str]"


@dataclass
class Box:
    kind: Literal["node", "group", "in", "out"]
    title: str
    subtitle: str = ""
    node: int | None = None
    """The node that it shows or, for a port, leads to."""
    group: int | None = None
    span: tuple[int, int] = (0, 0)
    values: list[str] = field(default_factory=list)
    """The inputs or outputs that a port stands for."""
    repeats: int = 1
    """How many groups of this level have the same ops in the same order."""


@dataclass
class Edge:
    source: int
    target: int
    values: list[str]
    faint: bool = False
    """One of a fan too wide to draw. It is shown only for the box under the pointer."""


@dataclass(frozen=True)
class Level:
    boxes: list[Box]
    edges: list[Edge]


def level_of(folding: Folding, group: Group) -> Level:
    boxes = [_box(folding, child) for child in group.children]
    _count_repeats(folding, boxes)
    _shorten_titles(boxes)
    box_of = {node: at for at, box in enumerate(boxes) for node in folding.order[slice(*box.span)]}
    links = list(_links(folding, group, box_of))
    ports = _port_boxes(folding, [end for link in links for end in link[:2]], boxes)
    joined: dict[tuple[int, int], dict[str, None]] = {}
    for source, target, value in links:
        ends = (
            source if isinstance(source, int) else ports[source],
            target if isinstance(target, int) else ports[target],
        )
        joined.setdefault(ends, {})[value] = None
    edges = [Edge(source, target, list(values)) for (source, target), values in joined.items()]
    _fade_wide_fans(edges, _WIDEST_FAN[any(box.kind == "group" for box in boxes)])
    return Level(boxes, edges)


def _box(folding: Folding, item: Item) -> Box:
    if isinstance(item, Group):
        count = counted(item.end - item.start, "node")
        return Box("group", item.title, count, group=item.id, span=(item.start, item.end))
    node = folding.network.nodes[item]
    name = "/".join((node.name or node.output).split("/")[-2:]).lstrip("/")
    return Box("node", node.op_type, name, node=item, span=folding.spans[item])


def _shorten_titles(boxes: list[Box]) -> None:
    """A scope's last name is enough, where it is a word and no other box ends in it."""
    ends = [box.title.rpartition("/")[2] for box in boxes]
    counts = Counter(ends)
    for box, end in zip(boxes, ends, strict=True):
        if counts[end] == 1 and not end.isdecimal():
            box.title = end


def _count_repeats(folding: Folding, boxes: list[Box]) -> None:
    groups = [box for box in boxes if box.kind == "group"]
    nodes = folding.network.nodes
    contents = [tuple(nodes[n].op_type for n in folding.order[slice(*b.span)]) for b in groups]
    counts = Counter(contents)
    for box, content in zip(groups, contents, strict=True):
        box.repeats = counts[content]


def _links(
    folding: Folding, group: Group, box_of: dict[int, int]
) -> Iterator[tuple[int | _Port, int | _Port, str]]:
    network, shown = folding.network, folding.spans
    ancestors = {group.id}
    outer = group.parent
    while outer:
        ancestors.add(outer.id)
        outer = outer.parent

    def neighbour(node: int) -> Item:
        """The box that holds `node` on the nearest level that also holds this group."""
        item: Item = node
        holder = folding.group_of[node]
        while holder.id not in ancestors and holder.parent:
            item, holder = holder, holder.parent
        return item

    owner_of, results = folding.owner_of_result, folding.results
    for node_id, at in box_of.items():
        if node_id not in shown:
            continue
        node = network.nodes[node_id]
        returned = [name for body in node.subgraphs.values() for name in body.outputs]
        for name in (*filter(None, node.inputs), *returned):
            value = network.values[name]
            if value.producer is None:
                if value.constant is None and _is_inside_body(group, len(value.graph)):
                    yield ("in", name), at, name
            elif value.producer in shown and box_of.get(value.producer) != at:
                inside = value.producer in box_of
                source: int | _Port = (
                    box_of[value.producer] if inside else ("in", neighbour(value.producer))
                )
                yield source, at, name
        for name in filter(None, node.outputs):
            if name in results:
                yield at, ("out", name), name
            if group.parent:
                for reader in (*network.readers.get(name, ()), owner_of.get(name, node_id)):
                    if reader in shown and reader not in box_of:
                        yield at, ("out", neighbour(reader)), name
    if not group.parent:
        for name in filter(results.__contains__, network.inputs):
            yield ("in", name), ("out", name), name


def _is_inside_body(group: Group, depth: int) -> bool:
    """Whether the group is at least `depth` bodies down, so that the body's inputs are its own."""
    outer: Group | None = group
    while outer and outer.parent:
        depth -= outer.kind == "body"
        outer = outer.parent
    return depth <= 0


def _port_boxes(folding: Folding, ends: list[int | _Port], boxes: list[Box]) -> dict[_Port, int]:
    """Add the ports to `boxes`. Too many are merged: first those that are numbered alike."""
    found: dict[_Port, int] = {}
    for side in ("in", "out"):
        ports = list(dict.fromkeys(e for e in ends if not isinstance(e, int) and e[0] == side))
        port_boxes = [_port_box(folding, port) for port in ports]
        families: dict[object, list[int]] = {}
        for at, box in enumerate(port_boxes):
            key = at if len(ports) <= _MOST_PORTS else re.sub(r"\d.*", "*", box.title)
            families.setdefault(key, []).append(at)
        merged = [(str(key), members) for key, members in families.items()]
        if len(merged) > _MOST_PORTS:
            rest = [at for _, members in merged[_MOST_PORTS - 1 :] for at in members]
            merged[_MOST_PORTS - 1 :] = [("others", rest)]
        for title, members in merged:
            box = port_boxes[members[0]]
            if len(members) > 1:
                values = [value for at in members for value in port_boxes[at].values]
                box = Box(box.kind, f"{title} ({len(members)})", values=values)
            found |= {ports[at]: len(boxes) for at in members}
            boxes.append(box)
    return found


def _port_box(folding: Folding, port: _Port) -> Box:
    side, beyond = port
    if isinstance(beyond, str):
        return Box(side, folding.network.values[beyond].name, values=[beyond])
    if isinstance(beyond, Group):
        return Box(side, "/".join(beyond.title.split("/")[-2:]), group=beyond.id)
    return Box(side, folding.network.nodes[beyond].op_type, node=beyond)


def _fade_wide_fans(edges: list[Edge], widest: int) -> None:
    """Of a wide fan, keep the nearest edge, and any that is its other end's only one."""
    leaving = Counter(edge.source for edge in edges)
    arriving = Counter(edge.target for edge in edges)
    wide_sources = {box for box, count in leaving.items() if count > widest}
    wide_targets = {box for box, count in arriving.items() if count > widest}
    for edge in sorted(edges, key=lambda edge: (-edge.target, edge.source)):
        fans_out = edge.source in wide_sources and arriving[edge.target] > 1
        if fans_out and leaving[edge.source] > 1:
            edge.faint = True
            leaving[edge.source] -= 1
            arriving[edge.target] -= 1
    for edge in sorted(edges, key=lambda edge: edge.source):
        fans_in = edge.target in wide_targets and leaving[edge.source] > 1
        if fans_in and arriving[edge.target] > 1 and not edge.faint:
            edge.faint = True
            leaving[edge.source] -= 1
            arriving[edge.target] -= 1
