"""The parts of a scene that no size changes: foldings, layouts and tables, made on demand."""

from __future__ import annotations

import threading
from collections.abc import Collection, Hashable, Iterator
from itertools import chain

from shapeviz.analysis.scopes import Scope, derived_scopes, name_scopes
from shapeviz.errors import SettingsError
from shapeviz.pipeline.workspace import RuntimeGraph, Workspace
from shapeviz.scene.folding import Folding, fold
from shapeviz.scene.hosts import find_hosts
from shapeviz.scene.sharing import Part
from shapeviz.scene.tables import Indexed, table_part
from shapeviz.scene.views import level_part, view_part


def drawing_of(workspace: Workspace) -> Drawing:
    return workspace.cache.get("drawing", lambda: Drawing(workspace))


class Drawing:
    """A view is a graph and a variant: `all`, `compact`, or a name that `subset` gave."""

    def __init__(self, workspace: Workspace) -> None:
        self._cache = workspace.cache
        self._lock = threading.Lock()
        self._names: dict[tuple[str, Hashable], str] = {}
        self._subsets: dict[str, frozenset[int]] = {}
        self.graphs: dict[str, Indexed] = {}
        self.file = self.indexed(workspace.unoptimised())

    def name(self, prefix: str, key: Hashable) -> str:
        """A short name that the same key always gets, for use in the keys of parts."""
        with self._lock:
            return self._names.setdefault((prefix, key), f"{prefix}{len(self._names)}")

    def indexed(self, graph: RuntimeGraph) -> Indexed:
        name = self.name("g", graph.network)
        return self.graphs.setdefault(name, Indexed(name, graph))

    def subset(self, nodes: Collection[int]) -> str:
        """The variant that shows only these nodes."""
        name = self.name("only", frozenset(nodes))
        self._subsets[name] = frozenset(nodes)
        return name

    def pick(self, name: str, kind: str | None) -> Part:
        """A node by its name or first output, or else a tensor. The file's graph comes first."""
        for graph in list(self.graphs.values()):
            nodes, values = graph.network.nodes, graph.network.values.values()
            by_name = (("node", node.id) for node in nodes if node.name == name)
            by_output = (("node", node.id) for node in nodes if node.output == name)
            tensors = (("value", at) for at, value in enumerate(values) if value.name == name)
            searches = {"node": chain(by_output, by_name), "tensor": tensors}
            for found, index in searches.get(kind or "", chain(by_name, by_output, tensors)):
                return {"kind": found, "graph": graph.name, "index": index}
        raise SettingsError(f"No {kind or 'node or tensor'} is named {name!r}. Try the search box.")

    def table(self, graph: str) -> Part:
        return self._cache.get(("table", graph), lambda: table_part(self.graphs[graph], self.file))

    def view(self, graph: str, variant: str) -> Part:
        key = ("view", graph, variant)
        return self._cache.get(key, lambda: view_part(self.folding(graph, variant)))

    def level(self, graph: str, variant: str, group: int) -> Part:
        return self._cache.get(
            ("level", graph, variant, group),
            lambda: level_part(self.graphs[graph], self.folding(graph, variant), group),
        )

    def whole_view(self, graph: str, variant: str) -> Iterator[tuple[str, Part]]:
        """A view and all its levels, by key."""
        yield f"view:{graph}:{variant}", self.view(graph, variant)
        for group in range(len(self.folding(graph, variant).groups)):
            yield f"level:{graph}:{variant}:{group}", self.level(graph, variant, group)

    def folding(self, graph: str, variant: str) -> Folding:
        def compute() -> Folding:
            network, only = self.graphs[graph].network, self._subsets.get(variant)
            hosts = (
                find_hosts(network, shape_arithmetic=variant == "compact")
                if only is None
                else range(len(network.nodes))
            )
            return fold(network, self._scopes(self.graphs[graph]), hosts, only)

        return self._cache.get(("folding", graph, variant), compute)

    def _scopes(self, graph: Indexed) -> list[Scope]:
        def compute() -> list[Scope]:
            if graph.is_file:
                return name_scopes(graph.network)
            return derived_scopes(graph.origins, self._scopes(self.file))

        return self._cache.get(("drawn scopes", graph.name), compute)
