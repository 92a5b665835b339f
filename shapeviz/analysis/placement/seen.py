"""Lay what ORT was seen to do over the graph that it partitioned."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from shapeviz.analysis.origins import Origins
from shapeviz.analysis.placement.copies import find_copies
from shapeviz.analysis.placement.records import (
    CPU,
    UNKNOWN,
    Copy,
    Partitioning,
    Reason,
    provider_title,
)
from shapeviz.analysis.placement.survey import Survey
from shapeviz.graph import Network, Node
from shapeviz.graph.sighting import Decline, Placed, SeenCopy, Sighting


@dataclass(frozen=True, eq=False)
class Matches:
    """A sighting's nodes, found in a graph.

    Attributes:
        by_node: What was seen of each node, the final word last.
        strangers: Seen nodes that the graph lacks: fused, compiled, or of another model.
        microseconds: By node. The time of a fused node is shared among its parts.
    """

    by_node: Mapping[int, Sequence[Placed]]
    strangers: Sequence[Placed]
    microseconds: Mapping[int, float]


def place_of(node: Node) -> tuple[str, ...]:
    return (*chain.from_iterable(node.graph), node.output)


def match(
    sighting: Sighting,
    origins: Origins,
    executed: Origins | None = None,
    *,
    has_functions: bool = False,
) -> Matches:
    """`executed` is the graph that a CPU session runs, which knows its fused nodes' names."""
    finder = _Finder(origins, executed, has_functions)
    by_node: dict[int, list[Placed]] = defaultdict(list)
    times: dict[int, float] = defaultdict(float)
    strangers = []
    # Nodes that share a name cannot be told apart, so they count only where they agree.
    providers = defaultdict(set)
    for placed in sighting.nodes:
        providers[placed.op_type, placed.name, placed.place].add(placed.provider)
    for placed in sighting.nodes:
        nodes = finder.nodes(placed)
        if not nodes:
            strangers += [placed] * (not finder.may_be_unnamed(placed))
        elif placed.microseconds is not None:
            for node in nodes:
                times[node] += placed.microseconds / len(nodes)
        is_sure = len(nodes) == 1 or not placed.decline
        if is_sure and len(providers.pop((placed.op_type, placed.name, placed.place), ())) == 1:
            for node in nodes:
                by_node[node].append(placed)
    return Matches(dict(by_node), strangers, dict(times))


class _Finder:
    def __init__(self, origins: Origins, executed: Origins | None, has_functions: bool) -> None:
        self.origins, self.executed = origins, executed
        # ORT numbers the nodes of a function as it expands it, and not by their place in the file.
        self.numbered = () if has_functions else origins.file.main.nodes
        self.by_place = {place_of(node): node for node in origins.derived.nodes}
        self.by_name = _by_name(origins.derived)
        self.in_file = _by_name(origins.file)
        self.when_run = _by_name(executed.derived) if executed else {}

    def nodes(self, placed: Placed) -> Sequence[int]:
        if placed.place:
            return [node.id] if (node := self.by_place.get(placed.place)) else []
        key = placed.op_type, placed.name
        if key in self.by_name:
            return self.by_name[key]
        if self.executed and key in self.when_run:
            sources = (s for node in self.when_run[key] for s in self.executed.sources[node])
            return self._targets(sources)
        return self._targets(self.in_file.get(key) or self._by_index(placed)) or self._fused(placed)

    def may_be_unnamed(self, placed: Placed) -> bool:
        """Whether it can be one of the unnamed nodes, such as in a body or a function."""
        return _index_of(placed) is not None and (placed.op_type, "") in self.by_name

    def _by_index(self, placed: Placed) -> list[int]:
        nodes = () if (at := _index_of(placed)) is None else self.numbered[at : at + 1]
        return [node.id for node in nodes if node.op_type == placed.op_type and not node.name]

    def _fused(self, placed: Placed) -> Sequence[int]:
        """Most fusions keep the name of one of their nodes, or add their own to it."""
        name = re.sub(r"/\w*Fusion\w*/?(_token_\d+)?$|_quant$", "", placed.name)
        nodes = self.by_name.get(("", name), ()) if name else ()
        return nodes if len(nodes) == 1 else ()

    def _targets(self, file_nodes: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(t for node in file_nodes for t in self.origins.targets[node]))


def _index_of(placed: Placed) -> int | None:
    """A profile calls an unnamed node OP_INDEX."""
    found = re.fullmatch(rf"{re.escape(placed.op_type)}_(\d{{1,9}})", placed.name)
    return int(found[1]) if found else None


def _by_name(network: Network) -> dict[tuple[str, str], list[int]]:
    found: dict[tuple[str, str], list[int]] = {}
    for node in network.nodes:
        found.setdefault((node.op_type, node.name), []).append(node.id)
        found.setdefault(("", node.name), []).append(node.id)
    return found


def as_seen(
    sighting: Sighting, matches: Matches, found: Survey, predicted: Partitioning | None
) -> tuple[Partitioning, frozenset[int]]:
    """The partitioning, and the nodes whose provider was inferred and not seen.

    `predicted` is by the first of the session's providers that has a table.
    """
    network, preferred = found.network, sighting.providers[0]
    providers, inferred = [], set()
    reasons: list[Reason | None] = []
    unlisted = _provider_of_unlisted(sighting, matches)
    for node in network.nodes:
        seen = matches.by_node.get(node.id, ())
        provider = sighting.everything_on or (seen[-1].provider if seen else None)
        if provider is None:
            inferred.add(node.id)
            is_ruled = predicted and (predicted.provider == preferred or sighting.is_cut_off)
            provider = predicted.providers[node.id] if predicted and is_ruled else unlisted
        providers.append(provider)
        if provider in (preferred, UNKNOWN):
            reasons.append(None)
            continue
        decline = next((placed.decline for placed in seen if placed.decline), None)
        expected = predicted.reasons[node.id] if predicted and provider == CPU else None
        reasons.append(_reason(node, preferred, decline, expected))
    partitioning = Partitioning(preferred, tuple(providers), tuple(reasons), ())
    return replace(partitioning, copies=_copies(sighting, found, providers)), frozenset(inferred)


def _provider_of_unlisted(sighting: Sighting, matches: Matches) -> str:
    """A provider that compiles is listed with one node for each partition, and not with its own."""
    if sighting.is_cut_off:
        return UNKNOWN
    strangers = {placed.provider for placed in matches.strangers}
    return next((name for name in sighting.providers if name in strangers), sighting.providers[0])


def _reason(node: Node, preferred: str, decline: Decline | None, expected: Reason | None) -> Reason:
    """The rules know more than ORT logs, so their reason stands where the log agrees."""
    if expected and expected.code.startswith(decline or ""):
        return expected
    title = provider_title(preferred)
    match decline:
        case "no_kernel":
            return Reason("no_kernel_op", f"ORT found no {node.op_type} kernel for this node.")
        case "refused":
            return Reason("refused", f"The {node.op_type} kernel refused this node.")
        case "cpu_preferred":
            return Reason("cpu_preferred", "Shape arithmetic, kept on the CPU on purpose.")
    return Reason(
        "not_taken", f"{title} did not take this {node.op_type} node, and gave no reason."
    )


def _copies(sighting: Sighting, found: Survey, providers: Sequence[str]) -> tuple[Copy, ...]:
    if sighting.copy_count == 0 or (UNKNOWN in providers and sighting.copies is None):
        return ()
    expected = find_copies(found, providers)
    if sighting.copies is None:
        return expected
    left, copies = Counter(map(_unwidened, sighting.copies)), []
    for copy in expected:
        if left[copy.tensor, copy.direction]:
            left[copy.tensor, copy.direction] -= 1
            copies.append(copy)
    return (*copies, *(_unexpected(found.network, providers, seen) for seen in left.elements()))


def _unwidened(copy: SeenCopy) -> SeenCopy:
    return copy[0].removeprefix("InsertedPrecisionFreeCast_"), copy[1]


def _unexpected(network: Network, providers: Sequence[str], seen: SeenCopy) -> Copy:
    tensor, direction = seen
    if (value := network.values.get(tensor)) is None:
        return Copy(tensor, None, direction)
    readers = network.readers.get(tensor, ())
    far_side = tuple(n for n in readers if (providers[n] == CPU) == (direction == "to_host"))
    return Copy(tensor, tensor, direction, value.graph, value.producer, far_side)
