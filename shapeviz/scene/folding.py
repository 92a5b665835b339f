"""Fold a graph into a tree of groups, each with few enough children to read on one screen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal, TypeAlias

from shapeviz.analysis.scopes import Scope
from shapeviz.graph import Graph, Network
from shapeviz.scene.runs import cut_points

MOST_BOXES = 40
"""Children of one group. This also bounds the time that Graphviz can take."""

_FLAT_NODES = 24
_TINY_NODES = 2
_FEWEST_PARTS = 8
_CROWDED = 16
_MAIN_OPS = ("Attention", "LSTM", "GRU", "Conv", "Gemm", "MatMul")

Item: TypeAlias = "int | Group"
"""A node's id, or a group."""


@dataclass(eq=False)
class Group:
    """`start` and `end` delimit its nodes in `Folding.order`."""

    title: str
    kind: Literal["scope", "run", "body"]
    children: list[Item] = field(default_factory=list)
    size: int = 0
    last_node: int = 0
    id: int = 0
    parent: Group | None = None
    start: int = 0
    end: int = 0

    def hosts(self) -> Iterator[int]:
        """The nodes that have a box, at any depth."""
        for child in self.children:
            if isinstance(child, Group):
                yield from child.hosts()
            else:
                yield child


@dataclass(frozen=True, eq=False)
class Folding:
    """`order` lists the nodes shown so that each group, and each box, is one stretch of it."""

    network: Network
    hosts: Sequence[int]
    groups: Sequence[Group]
    order: Sequence[int]
    spans: dict[int, tuple[int, int]]
    """For each node with a box, its stretch of `order`: itself, then the nodes inside it."""
    group_of: dict[int, Group]
    """For each node with a box, the group whose child it is."""

    @cached_property
    def results(self) -> frozenset[str]:
        return frozenset(self.network.main.outputs)

    @cached_property
    def owner_of_result(self) -> dict[str, int]:
        """For each output of a body, the If, Loop or Scan that it is handed to."""
        return {
            name: node.id
            for node in self.network.nodes
            for body in node.subgraphs.values()
            for name in body.outputs
        }


def fold(
    network: Network,
    scopes: Sequence[Scope],
    hosts: Sequence[int],
    only: Collection[int] | None = None,
) -> Folding:
    """`only` restricts the picture to some nodes."""
    folder = _Folder(network, scopes, hosts, only)
    root = folder.graph_group(network.main, "")
    folder.balance(root)

    guests: dict[int, list[int]] = {}
    for node, host in enumerate(hosts):
        if node != host:
            guests.setdefault(host, []).append(node)
    groups: list[Group] = []
    order: list[int] = []
    spans, group_of = {}, {}

    def number(group: Group) -> None:
        group.id, group.start = len(groups), len(order)
        groups.append(group)
        for child in group.children:
            if isinstance(child, Group):
                number(child)
            else:
                start = len(order)
                order.append(child)
                order.extend(guests.get(child, ()))
                spans[child], group_of[child] = (start, len(order)), group
        group.end = len(order)

    number(root)
    return Folding(network, hosts, groups, order, spans, group_of)


def _size(item: Item) -> int:
    return item.size if isinstance(item, Group) else 1


def _last_node(item: Item) -> int:
    return item.last_node if isinstance(item, Group) else item


class _Folder:
    def __init__(
        self,
        network: Network,
        scopes: Sequence[Scope],
        hosts: Sequence[int],
        only: Collection[int] | None,
    ) -> None:
        self.network, self.scopes, self.hosts, self.only = network, scopes, hosts, only

    def graph_group(self, graph: Graph, title: str) -> Group:
        """One graph's nodes under their name scopes. A body stands beside the node that owns it."""
        root = Group(title, "body")
        by_scope: dict[Scope, Group] = {(): root}

        def group_for(scope: Scope) -> Group:
            if scope not in by_scope:
                by_scope[scope] = Group(scope[-1], "scope")
                group_for(scope[:-1]).children.append(by_scope[scope])
            return by_scope[scope]

        for node in graph.topological:
            items: list[Item] = []
            for name, body in node.subgraphs.items():
                inner = self.graph_group(body, f"{node.op_type} {name}")
                items += [inner] if inner.children else []
            if self.hosts[node.id] == node.id and (self.only is None or node.id in self.only):
                items.append(node.id)
            if items:
                group_for(self.scopes[node.id]).children += items
        for scope in sorted(by_scope, key=len, reverse=True):
            group = by_scope[scope]
            group.size = sum(map(_size, group.children))
            group.last_node = max(map(_last_node, group.children), default=0)
        return root

    def balance(self, group: Group) -> None:
        while (opened := self._worth_opening(group)) is not None:
            self._open(group, opened)
        group.children.sort(key=_last_node)
        if group.parent is None and len(group.children) > _CROWDED:
            group.children = self._tidied(group)
        if len(group.children) > MOST_BOXES:
            group.children = self._gather_loose_nodes(group.children)
        while len(group.children) > MOST_BOXES:
            group.children = self._runs(group.children)
        self._number_runs(group)
        for child in group.children:
            if isinstance(child, Group):
                child.parent = group
                self.balance(child)

    def _worth_opening(self, group: Group) -> Collection[Group] | None:
        """The scopes whose box would cost a click and hide little, or hide nearly everything."""
        scopes = [c for c in group.children if isinstance(c, Group) and c.kind == "scope"]
        if not scopes or group.size <= _FLAT_NODES:
            return set(scopes) or None
        room = MOST_BOXES - len(group.children)
        tiny = {scope for scope in scopes if scope.size <= _TINY_NODES}
        if tiny and sum(scope.size - 1 for scope in tiny) <= room:
            return tiny
        if wrappers := {s for s in scopes if len(s.children) == 1}:
            return wrappers
        largest = max(scopes, key=_size)
        is_sparse = len(group.children) < _FEWEST_PARTS and group.parent is None
        if largest.size > 0.9 * group.size or (
            len(largest.children) <= room and (is_sparse or largest.size > group.size / 2)
        ):
            return {largest}
        return None

    def _open(self, group: Group, opened: Collection[Group]) -> None:
        children: list[Item] = []
        for child in group.children:
            if isinstance(child, Group) and child in opened:
                for inner in child.children:
                    if isinstance(inner, Group) and inner.kind == "scope":
                        inner.title = f"{child.title}/{inner.title}"
                children += child.children
            else:
                children.append(child)
        group.children = children

    def _tidied(self, root: Group) -> list[Item]:
        """For the first screen: the few nodes between two large groups join the later one."""

        def is_large(item: Item) -> bool:
            return _size(item) > max(_TINY_NODES, root.size // 200)

        if sum(map(is_large, root.children)) < _TINY_NODES + 1:
            return root.children
        tidied: list[Item] = []
        loose: list[Item] = []
        for item in root.children:
            if not (isinstance(item, Group) and is_large(item)):
                loose.append(item)
                continue
            if len(loose) >= _FEWEST_PARTS or (item.kind == "body" and len(loose) > 1):
                tidied.append(self._run(loose))
            elif item.kind == "body":
                tidied += loose
            else:
                item.children[:0] = loose
                item.size += sum(map(_size, loose))
            tidied.append(item)
            loose = []
        return tidied + ([self._run(loose)] if len(loose) > _TINY_NODES else loose)

    def _gather_loose_nodes(self, items: list[Item]) -> list[Item]:
        """Named groups stay in sight, and the stretches of nodes between them are folded."""
        stretches = [list(run) for _, run in groupby(items, lambda item: isinstance(item, Group))]
        if len(stretches) == 1:
            return items
        gathered: list[Item] = []
        for stretch in stretches:
            is_loose = not isinstance(stretch[0], Group) and len(stretch) > _TINY_NODES
            gathered += [self._run(stretch)] if is_loose else stretch
        if len(gathered) >= _FEWEST_PARTS:
            return gathered
        return items

    def _runs(self, items: list[Item]) -> list[Item]:
        position = {
            node: at
            for at, item in enumerate(items)
            for node in (item.hosts() if isinstance(item, Group) else (item,))
        }
        values, nodes = self.network.values, self.network.nodes
        links = [
            (source, at)
            for node, at in position.items()
            for name in nodes[node].reads
            if (source := position.get(values[name].producer, at)) < at  # type: ignore[arg-type]
        ]
        longest = max(_FEWEST_PARTS + 4, min(MOST_BOXES, len(items) // _FEWEST_PARTS))
        starts = cut_points(len(items), links, longest)
        return [self._run(items[start:end]) for start, end in pairwise([*starts, len(items)])]

    def _run(self, items: list[Item]) -> Group:
        run = Group("", "run", items, sum(map(_size, items)), max(map(_last_node, items)))
        named = [item.title for item in items if isinstance(item, Group) and item.kind != "run"]
        if len(named) > 1:
            run.title = " … ".join(title.rpartition("/")[2] for title in (named[0], named[-1]))
        return run

    def _number_runs(self, group: Group) -> None:
        unnamed = [c for c in group.children if isinstance(c, Group) and not c.title]
        for number, run in enumerate(unnamed, 1):
            ops = Counter(self.network.nodes[node].op_type for node in run.hosts())
            main = next((op for kind in _MAIN_OPS for op in ops if kind in op), None)
            run.title = f"{main or ops.most_common(1)[0][0]} block {number}"
