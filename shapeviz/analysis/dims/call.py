"""What a rule sees of its node, and the table of rules."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from shapeviz.analysis.dims.algebra import maximum, proves_at_least
from shapeviz.analysis.dims.facts import Check, CheckKind, Fact, NotKnownError, Shape
from shapeviz.analysis.dims.polynomial import Dim, Expr, at_least
from shapeviz.graph import Node

if TYPE_CHECKING:
    from shapeviz.analysis.dims.engine import Engine

Answer: TypeAlias = "Fact | tuple[Any, ...] | list[Any] | None"
"""A fact or just a shape, which then holds for all outputs; or a list, one for each output."""
Rule: TypeAlias = "Callable[[Call], Answer]"
Types: TypeAlias = "Callable[[Call], Sequence[int]]"
"""The outputs' element types. The last one repeats."""

MICROSOFT = "com.microsoft"
RULES: dict[tuple[str, str], tuple[Rule, Types | None]] = {}


class Counted(NamedTuple):
    """In a rule's answer, a size that data decides. Equal keys mean one size."""

    most: Dim | None = None
    key: Hashable = None


def rule(names: str, types: Types | None = None, domain: str = "") -> Callable[[Rule], Rule]:
    """Register a rule for some op types. Without `types`, outputs have the first input's type."""

    def register(function: Rule) -> Rule:
        RULES.update({(domain, name): (function, types) for name in names.split()})
        return function

    return register


def fixed(*elem_types: int) -> Types:
    return lambda call: elem_types


def like(*positions: int) -> Types:
    return lambda call: [call.elem_type(position) for position in positions]


class Call:
    """One node, with the facts of its inputs. An omitted input is None."""

    __slots__ = ("engine", "inputs", "node")

    def __init__(self, engine: Engine, node: Node, inputs: list[Fact | None]) -> None:
        self.engine, self.node, self.inputs = engine, node, inputs

    @property
    def opset(self) -> int:
        return self.engine.network.opsets.get(self.node.domain, 1)

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.node.attributes.get(attribute, default)

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def fact(self, position: int) -> Fact:
        if position >= len(self.inputs) or (fact := self.inputs[position]) is None:
            raise NotKnownError
        return fact

    def elem_type(self, position: int) -> int:
        return self.fact(position).elem_type if self.has(position) else 0

    def shape(self, position: int) -> Shape:
        if (shape := self.fact(position).shape) is None:
            raise NotKnownError
        return shape

    def shapes(self) -> list[Shape]:
        return [self.shape(at) for at, fact in enumerate(self.inputs) if fact]

    def values(self, position: int) -> tuple[Any, ...]:
        if (values := self.fact(position).values) is None:
            raise NotKnownError
        return values

    def scalar(self, position: int, default: Any = None) -> Any:
        """An input's one element, or None if that is not known. `default` if it is omitted."""
        if not self.has(position):
            return default
        (value,) = self.fact(position).values or (None,)
        return value

    def operand(self, position: int, attribute: str = "") -> tuple[Any, ...] | None:
        """The elements of an optional input, or of the attribute that older opsets have for it."""
        if self.has(position):
            return self.values(position)
        value = self.get(attribute)
        return None if value is None else tuple(value) if isinstance(value, list) else (value,)

    def numbers(self, position: int, attribute: str = "") -> tuple[int, ...] | None:
        """An operand that must be constant, such as a list of axes."""
        values = self.operand(position, attribute)
        if values and not all(type(value) is int for value in values):
            raise NotKnownError
        return values

    def axis(self, rank: int, default: int = 0, attribute: str = "axis") -> int:
        return range(rank)[int(self.get(attribute, default))]

    def check(self, kind: CheckKind, left: Dim, right: Dim) -> None:
        self.engine.checks.append(Check(kind, left, right, self.node.id, self.engine.guard))

    def same(self, a: Dim, b: Dim) -> Dim:
        """Demand that two sizes are equal. Gives the plainer formula."""
        if isinstance(a, Expr) or a != b:
            self.check("equal", a, b)
        return a if a is b else min(a, b, key=_complexity)

    def no_less(self, dim: Dim, low: Dim, kind: CheckKind = "at_least") -> Dim:
        if not proves_at_least(dim, low):
            self.check(kind, dim, low)
        return at_least(dim, low) if isinstance(low, int) else dim

    def broadcast(self, shapes: Iterable[Shape]) -> Shape:
        result: Shape = ()
        for shape in shapes:
            if len(shape) > len(result):
                lead = len(shape) - len(result)
                result = shape[:lead] + tuple(map(self._meet, result, shape[lead:]))
            elif shape:
                lead = len(result) - len(shape)
                result = result[:lead] + tuple(map(self._meet, result[lead:], shape))
        return result

    def _meet(self, a: Dim, b: Dim) -> Dim:
        if isinstance(b, int) and (b == 1 or (isinstance(a, int) and a == b)):
            return a
        if isinstance(a, int) and a == 1:
            return b
        if a is not b and _as_broadcast(b) < _as_broadcast(a):
            a, b = b, a
        self.check("broadcast", a, b)
        return maximum(a, b) if self.engine.cautious and isinstance(a, Expr) and a.low <= 1 else a


def _is_from_data(dim: Dim) -> bool:
    return isinstance(dim, Expr) and any(s.kind in ("data", "element") for s in dim.symbols)


def _complexity(dim: Dim) -> tuple[bool, int, str]:
    if isinstance(dim, int):
        return False, 0, ""
    return _is_from_data(dim), dim.size, max(dim.symbols).key


def _as_broadcast(dim: Dim) -> tuple[bool, tuple[bool, int, str]]:
    """A side that cannot be 1 is certain to be the result."""
    return isinstance(dim, Expr) and dim.low <= 1, _complexity(dim)
