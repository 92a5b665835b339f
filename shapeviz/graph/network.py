"""A model's graphs, nodes and values, without its weights.

A node's id is its index in `Network.nodes`. A value's id is its name, with a suffix only in a
subgraph, where another graph uses that name too. As in ORT, Constant nodes are constants and not
nodes. Protobuf messages are kept for lazy decoding and for onnx's own inference: never change
them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar, dataclass_transform

import numpy as np
import onnx
from numpy.typing import NDArray

from shapeviz.graph.types import ValueType, byte_size

T = TypeVar("T")

GraphPath: TypeAlias = tuple[tuple[str, str], ...]
"""For each level of nesting, the owning node's first output name and the attribute's name."""


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def _read_only(slots: bool = False) -> Callable[[type[T]], type[T]]:
    """Frozen for the type checker alone: freezing at run time makes reading a third slower."""
    return dataclass(eq=False, slots=slots)


@dataclass(frozen=True, slots=True)
class Stored:
    """Where a tensor's values lie on disk."""

    file: Path | None
    """None if the file is missing, too short, or not one of the model's own."""
    offset: int
    length: int
    location: str | None = None
    """The external data location as the model spells it. None inside the model file."""
    field: str = "raw_data"
    """The TensorProto field whose encoding the bytes have."""
    stamp: tuple[int, ...] = ()
    """The file's state when the model was loaded. Once that changes, the offset means nothing."""


@_read_only()
class Constant:
    """An initializer or a Constant node's value."""

    elem_type: int
    shape: tuple[int, ...]
    declared_as: Literal["initializer", "sparse_initializer", "node"]
    tensor: onnx.TensorProto | None = field(repr=False)
    """Holds the values of a small tensor. None for a weight, dense or sparse."""
    stored: Stored | None = None

    @property
    def size_bytes(self) -> int | None:
        return byte_size(self.elem_type, self.shape)

    @cached_property
    def array(self) -> NDArray[Any] | None:
        """The values of a small tensor. None for a weight, or where the data is malformed."""
        if self.tensor is None:
            return None
        try:
            return np.asarray(onnx.numpy_helper.to_array(self.tensor))
        except (ValueError, TypeError, KeyError):
            return None


@_read_only(slots=True)
class Value:
    """A tensor, or another value that nodes pass on."""

    id: str
    name: str
    graph: GraphPath
    declared: ValueType | None
    """The type that the model states, which may be wrong."""
    producer: int | None = None
    constant: Constant | None = None
    is_input: bool = False
    """Listed among its graph's inputs. With `constant` too, a default that callers may override."""


@_read_only()
class Node:
    """`inputs` and `outputs` hold value ids, with "" in an omitted slot."""

    id: int
    name: str
    op_type: str
    domain: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    output: str
    """The first non-empty output's name, which identifies the node to users."""
    graph: GraphPath
    proto: onnx.NodeProto = field(repr=False)
    subgraphs: Mapping[str, Graph] = field(repr=False)
    implicit_inputs: tuple[str, ...]
    """What the node's subgraphs read from the graphs around them."""

    @property
    def label(self) -> str:
        return self.name or f"{self.op_type} → {self.output}"

    @property
    def reads(self) -> tuple[str, ...]:
        """Every value that the node needs, once for each slot."""
        return (*filter(None, self.inputs), *self.implicit_inputs)

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        """Numbers, strings and lists of them. Other kinds stay messages; subgraphs are left out."""
        return {
            attribute.name: _decoded(onnx.helper.get_attribute_value(attribute))
            for attribute in self.proto.attribute
            if attribute.name not in self.subgraphs
            and not attribute.ref_attr_name
            and attribute.type
        }


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@dataclass(frozen=True, eq=False)
class Graph:
    """The main graph, or the body of an If, Loop or Scan."""

    name: str
    path: GraphPath
    nodes: tuple[Node, ...] = field(repr=False)
    """In the file's order, which is what ORT numbers nodes by."""
    topological: tuple[Node, ...] = field(repr=False)
    inputs: tuple[str, ...]
    """Every listed input, those with an initializer included."""
    outputs: tuple[str, ...]
    constants: tuple[str, ...] = field(repr=False)
    captured: tuple[str, ...]
    """Values of enclosing graphs that this one reads."""


@dataclass(frozen=True, eq=False)
class Network:
    """One model: the file's own, or one that ORT made of it."""

    main: Graph
    nodes: tuple[Node, ...] = field(repr=False)
    """The nodes of all graphs, in a topological order with each body before its owner."""
    values: Mapping[str, Value] = field(repr=False)
    opsets: Mapping[str, int]
    ir_version: int
    proto: onnx.ModelProto = field(repr=False)

    @cached_property
    def graphs(self) -> Mapping[GraphPath, Graph]:
        bodies = (graph for node in self.nodes for graph in node.subgraphs.values())
        return {graph.path: graph for graph in (self.main, *bodies)}

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The inputs that a caller must feed."""
        return tuple(name for name in self.main.inputs if self.values[name].constant is None)

    @cached_property
    def readers(self) -> Mapping[str, tuple[int, ...]]:
        """The nodes that have each value in an input slot. Unread values are left out."""
        found: dict[str, dict[int, None]] = {}
        for node in self.nodes:
            for name in node.inputs:
                if name:
                    found.setdefault(name, {})[node.id] = None
        return {name: tuple(nodes) for name, nodes in found.items()}
