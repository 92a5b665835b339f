"""The immutable graph that every analysis reads."""

from shapeviz.graph.network import Constant, Graph, GraphPath, Network, Node, Stored, Value
from shapeviz.graph.types import DeclaredDim, ValueType, byte_size, element_bits, type_name

__all__ = [
    "Constant",
    "DeclaredDim",
    "Graph",
    "GraphPath",
    "Network",
    "Node",
    "Stored",
    "Value",
    "ValueType",
    "byte_size",
    "element_bits",
    "type_name",
]
