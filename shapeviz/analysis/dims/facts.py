"""What inference knows of a value, and what a node demands of its inputs."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from onnx import TensorProto

from shapeviz.analysis.dims.polynomial import Dim, Expr, symbols_of
from shapeviz.graph import ValueType

Shape: TypeAlias = tuple[Dim, ...]
Axis: TypeAlias = tuple[str, int]
"""A value's id, and one of its axes."""

INDEX_TYPES = (TensorProto.INT32, TensorProto.INT64)
WHOLE_TYPES = (*INDEX_TYPES, TensorProto.BOOL)
REAL_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE)


class Ratio(NamedTuple):
    """A floating-point element that follows from sizes."""

    top: Dim
    bottom: Dim


class Fact(NamedTuple):
    """In a rule's answer, and in a sequence's shape, None stands for a dim that is not known."""

    elem_type: int
    shape: tuple[Any, ...] | None
    values: tuple[Any, ...] | None = None
    """A small tensor's elements, flat: each a Dim, a float, a Ratio or None."""
    peaks: tuple[Dim | None, ...] | None = None
    """For indices that count up: the largest, or the largest in each column."""
    container: ValueType | None = None
    """The type of what is not a plain tensor."""
    items: tuple[Fact, ...] | None = None
    """A sequence's tensors, where their number is known."""

    @property
    def type(self) -> ValueType | None:
        return self.container or (_tensor_type(self.elem_type) if self.elem_type else None)


UNKNOWN = Fact(0, None)


@functools.cache
def _tensor_type(elem_type: int) -> ValueType:
    return ValueType.tensor(elem_type, None)


CheckKind = Literal["equal", "broadcast", "at_least", "premise"]


class Check(NamedTuple):
    """A relation between two formulas at one node.

    A run fails unless `equal` and `at_least` hold, and unless the sides of a `broadcast` are equal
    or one is 1. The formulas downstream take a broadcast to give `left`, and a `premise`
    (`left >= right`) to hold; at sizes where they do not, inference is repeated with numbers.
    """

    kind: CheckKind
    left: Dim
    right: Dim
    node: int
    guard: Dim | None
    """1 when the node runs. None where data decides that."""


@dataclass(frozen=True, slots=True)
class DataSource:
    """Where a size first appears that no formula in the input dims gives."""

    node: int
    axis: Axis
    most: Dim | None
    """An upper bound, such as the number of elements for NonZero."""
    from_data: bool
    """False where sizes alone decide it, in a way that formulas cannot express."""


def is_opaque(element: Dim | None) -> bool:
    """Whether an element comes from data, so that even its sign is unknown."""
    return element is None or any(symbol.kind == "element" for symbol in symbols_of(element))


def is_formula(element: object) -> bool:
    """Whether an element is a whole number that sizes alone decide."""
    return isinstance(element, int) or (isinstance(element, Expr) and not is_opaque(element))


class NotKnownError(Exception):
    """A rule needs a rank or a value that inference does not have."""
