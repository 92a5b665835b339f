"""The module that each node belongs to, read from its name or the exporter's metadata."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

from shapeviz.analysis.origins import Origins
from shapeviz.graph import Network, Node

Scope: TypeAlias = tuple[str, ...]

_DYNAMO_SCOPES = "pkg.torch.onnx.name_scopes"
_NO_MODULE = ("", "_empty_nn_module_stack_from_metadata_hook")
_DEEPEST = 24


def name_scopes(network: Network) -> list[Scope]:
    """For each node. One that states no scope takes that of its latest producer."""
    scopes: list[Scope] = []
    for node in network.nodes:
        scope = _stated_scope(node)
        if scope is None:
            makers = [network.values[name].producer for name in node.reads]
            latest = max((maker for maker in makers if maker is not None), default=None)
            is_near = latest is not None and network.nodes[latest].graph == node.graph
            scope = scopes[latest] if latest is not None and is_near else ()
        scopes.append(scope)
    return scopes


def derived_scopes(origins: Origins, file_scopes: list[Scope]) -> list[Scope]:
    """For each node of ORT's graph, the scope that all its sources share."""
    scopes = []
    for sources in origins.sources:
        paths = [file_scopes[source] for source in sources] or [()]
        first, last = min(paths), max(paths)
        shared = next((at for at, name in enumerate(first) if name != last[at]), len(first))
        scopes.append(first[:shared] if shared else paths[-1])
    return scopes


def _stated_scope(node: Node) -> Scope | None:
    folder, slash, _ = node.name.rstrip("/").rpartition("/")
    if slash:
        return _split(folder)
    for entry in node.proto.metadata_props:
        if entry.key == _DYNAMO_SCOPES:
            return _modules(str(entry.value).rpartition(",")[0])
    return None


@lru_cache(maxsize=1024)
def _split(folder: str) -> Scope:
    return tuple(filter(None, folder.split("/")))[:_DEEPEST]


@lru_cache(maxsize=1024)
def _modules(listed: str) -> Scope:
    """`['', 'lm', 'lm.layers.0'` gives `lm` and `layers.0`."""
    named = (path for path in re.findall(r"'([^']*)'", listed) if path not in _NO_MODULE)
    paths = list(dict.fromkeys(named))[:_DEEPEST]
    return tuple(
        path.removeprefix(f"{outer}.") for outer, path in zip(["", *paths], paths, strict=False)
    )
