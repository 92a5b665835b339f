"""A graph's nodes and values, for search, tracing and the details panel. It holds no weights."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import onnx
from onnx import TensorProto

from shapeviz.graph import Constant, Network, Node, Value, type_name
from shapeviz.scene.sharing import Part, shared
from shapeviz.words import counted, size_text

if TYPE_CHECKING:
    from shapeviz.pipeline.workspace import RuntimeGraph

_MOST_INTEGERS = 8
_MOST_FLOATS = 5
_LONGEST_TEXT = 200
_PATH = re.compile(r"(?<![\w/.])/[^/\s]+/|~/|\b[A-Za-z]:[\\/]|\\\\\w|file:/")


class Indexed:
    """A graph under the name that a scene gives it, with its values numbered."""

    def __init__(self, name: str, runtime: RuntimeGraph) -> None:
        self.name = name
        self.runtime = runtime
        self.origins = runtime.origins
        self.network = runtime.network

    @property
    def is_file(self) -> bool:
        return self.network is self.origins.file

    @cached_property
    def values(self) -> list[str]:
        return list(self.network.values)

    @cached_property
    def index(self) -> Mapping[str, int]:
        return {value: at for at, value in enumerate(self.values)}


def head_part(name: str, network: Network) -> Part:
    proto = network.proto
    sizes = [value.constant.size_bytes for value in network.values.values() if value.constant]
    weights = size_text(sum(size for size in sizes if size))
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in network.opsets.items())
    facts = {
        "Producer": f"{proto.producer_name!s} {proto.producer_version!s}".strip(),
        "IR version": str(network.ir_version),
        "Opsets": ", ".join(opsets),
    }
    return {
        "name": name,
        "summary": f"{counted(len(network.nodes), 'node')} · "
        f"{'at least ' if None in sizes else ''}{weights} of stored weights",
        "facts": [fact for fact in facts.items() if fact[1]],
    }


def metadata_part(network: Network) -> Part:
    """Exporters write local paths into these, so a saved page leaves them out."""
    proto = network.proto
    facts = [
        ("Graph", network.main.name),
        ("Domain", proto.domain),
        ("Version", proto.model_version),
        ("About", proto.doc_string or proto.graph.doc_string),
        *((entry.key, entry.value) for entry in proto.metadata_props),
    ]
    found = [(str(key), str(text)[: 10 * _LONGEST_TEXT]) for key, text in facts if text]
    return found or [("Metadata", "none")]


def table_part(graph: Indexed, file: Indexed) -> Part:
    network, index = graph.network, graph.index
    nodes, values = network.nodes, network.values.values()
    results = set(network.main.outputs)
    table = {
        "names": [node.name or node.output for node in nodes],
        "ops": shared(node.op_type for node in nodes),
        "attributes": shared(map(_attributes, nodes)),
        "inputs": [[index[name] for name in (*node.reads, *_returned(node))] for node in nodes],
        "outputs": [[index[name] for name in node.outputs if name] for node in nodes],
        "valueNames": [value.name for value in values],
        "producers": [-1 if value.producer is None else value.producer for value in values],
        "roles": shared(_role(value, value.id in results) for value in values),
        "isConstant": [int(value.constant is not None) for value in values],
        "graphInputs": [index[name] for name in network.inputs],
        "graphOutputs": [index[name] for name in network.main.outputs],
        "bodyInputs": [
            (node.id, [index[name] for body in node.subgraphs.values() for name in body.inputs])
            for node in nodes
            if node.subgraphs
        ],
    }
    if graph.is_file:
        return table
    origins = graph.origins
    in_file = [file.index.get(origins.source_value.get(value, ""), -1) for value in graph.values]
    return table | {"sources": origins.sources, "targets": origins.targets, "fileValues": in_file}


def without_paths(table: Part) -> Part:
    """For a page that is shared. A custom op's attribute may name a file on the author's disk."""
    attributes = [
        [(name, "a path, left out" if _PATH.search(text) else text) for name, text in listed]
        for listed in table["attributes"]["list"]
    ]
    return table | {"attributes": table["attributes"] | {"list": attributes}}


def _returned(node: Node) -> list[str]:
    return [name for body in node.subgraphs.values() for name in body.outputs]


def _attributes(node: Node) -> tuple[tuple[str, str], ...]:
    domain = (("domain", node.domain),) if node.domain else ()
    if not node.proto.attribute:
        return domain
    return (*domain, *((name, _attribute_text(item)) for name, item in node.attributes.items()))


def _attribute_text(item: object) -> str:
    match item:
        case float():
            return f"{item:.7g}"
        case int() | str():
            return str(item)[:_LONGEST_TEXT]
        case list():
            # Classical models keep their coefficients and trees in long lists.
            most = _MOST_FLOATS if item and isinstance(item[0], float) else 2 * _MOST_INTEGERS
            if len(item) > most:
                return counted(len(item), "value")
            return f"[{', '.join(map(_attribute_text, item))}]"
        case onnx.TensorProto() if math.prod(item.dims) == 1 and not item.external_data:
            found = Constant(item.data_type, (1,), "node", item).array
            return f"{type_name(item.data_type)} {'?' if found is None else found.ravel()[0]}"
        case onnx.TensorProto():
            return f"{type_name(item.data_type)} tensor {list(item.dims)}"
    return type(item).__name__.removesuffix("Proto").lower()


def _role(value: Value, is_result: bool) -> str:
    constant = value.constant
    if constant is None:
        return "input" if value.is_input else "output" if is_result else ""
    is_index = constant.elem_type in (TensorProto.INT32, TensorProto.INT64)
    if is_index and sum(constant.shape) <= _MOST_INTEGERS and constant.array is not None:
        return f"constant {constant.array.tolist()}"
    return "constant"
