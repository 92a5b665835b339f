"""Have equal constants be one."""

from __future__ import annotations

from collections.abc import Iterable

from shapeviz.analysis.constants import ConstantGroup
from shapeviz.cures.draft import NoCureError, Rewrite
from shapeviz.cures.editing import Editor, copy_of, first_output
from shapeviz.graph import Value
from shapeviz.words import counted, size_text

# Below this, pooling is not worth a new file.
_LEAST_BYTES = 1024


def pool_constants(editor: Editor, groups: Iterable[ConstantGroup]) -> Rewrite:
    """`groups` are those that are equal but separate."""
    network = editor.network
    pools = [group for group in groups if len(group.poolable) > 1]
    saved = sum((len(group.poolable) - 1) * (group.size_bytes or 0) for group in pools)
    if saved < _LEAST_BYTES:
        raise NoCureError(f"Pooling would save less than {size_text(_LEAST_BYTES)}.")
    shared: dict[str, str] = {}
    for group in pools:
        members = [network.values[value] for value in group.poolable]
        shared |= dict.fromkeys(group.poolable, _in_main_graph(editor, members))
    for path, graph in editor.graphs.items():
        nodes = {node.output: node for node in network.graphs[path].nodes}
        for proto in graph.node:
            node = nodes.get(first_output(proto))
            for slot, value in enumerate(node.inputs if node else ()):
                proto.input[slot] = shared.get(value, proto.input[slot])
    text = f"Pooled {counted(len(shared), 'constant')} into {len(pools):,}"
    return Rewrite(editor.finish(), f"{text}, which saves {size_text(saved)}.")


def _in_main_graph(editor: Editor, members: list[Value]) -> str:
    """The name of an initializer that every graph sees, and that comes before every node."""
    value = min(members, key=lambda value: len(value.graph))
    graph, main = editor.graphs[value.graph], editor.proto.graph
    names = [other.name for other in members]
    assert value.constant
    is_visible = not value.graph and names.count(value.name) == 1
    if is_visible and value.constant.declared_as != "node":
        return value.name
    name = editor.fresh(f"{value.name}_pooled")
    for sparse in (item for item in graph.sparse_initializer if item.values.name == value.name):
        main.sparse_initializer.append(copy_of(sparse))
        main.sparse_initializer[-1].values.name = name
        return name
    for tensor in (item for item in graph.initializer if item.name == value.name):
        main.initializer.append(copy_of(tensor))
        main.initializer[-1].name = name
        return name
    node = copy_of(next(node for node in graph.node if first_output(node) == value.name))
    node.name, node.output[0] = "", name
    main.node.insert(0, node)
    return name
