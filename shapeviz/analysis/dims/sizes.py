"""Every value's size at one choice of sizes, and its upper bound over their ranges."""

from __future__ import annotations

from functools import cached_property

from shapeviz.analysis.dims.bounds import Bounds
from shapeviz.analysis.dims.choice import Choice, FreeDim
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.facts import Fact, is_formula
from shapeviz.analysis.dims.request import is_ranged
from shapeviz.analysis.dims.shapes import Shapes, tensor_shape
from shapeviz.analysis.dims.size_findings import size_findings
from shapeviz.findings import Finding
from shapeviz.graph import byte_size


class Sizes:
    """A size that is not known is None."""

    def __init__(self, shapes: Shapes, choice: Choice) -> None:
        self.shapes, self.choice = shapes, choice
        self._engine = self._exact_engine()
        self._known_bytes: dict[object, int | None] = {}

    def shape(self, value_id: str) -> tuple[int | None, ...] | None:
        return self._shape(self._engine.facts[value_id])

    def bytes(self, value_id: str) -> int | None:
        """Of a sequence, the sum over its tensors."""
        fact = self._engine.facts[value_id]
        if fact.items is None:
            return self._tensor_bytes(fact)
        sizes = list(map(self._tensor_bytes, fact.items))
        return None if None in sizes else sum(filter(None, sizes))

    def scalar(self, value_id: str) -> int | None:
        """The value of an integer or a bool with one element, where sizes decide it."""
        values = self._engine.facts[value_id].values or ()
        return self.choice.at(values[0]) if len(values) == 1 and is_formula(values[0]) else None

    def upper_shape(self, value_id: str) -> tuple[int | None, ...] | None:
        """The most that each axis can be. A dim with no size and no range has no bound."""
        return self._bounds.shape(value_id) if self._bounds else self.shape(value_id)

    def upper_bytes(self, value_id: str) -> int | None:
        return _bytes(self._engine.facts[value_id].elem_type, self.upper_shape(value_id))

    def unbounded_by(self, value_id: str) -> tuple[str, ...]:
        """The dims that need a range before this value has an upper bound."""
        return self._bounds.lacking(value_id) if self._bounds else ()

    @property
    def text(self) -> str:
        return self.choice.text

    @property
    def assumed(self) -> bool:
        return any(map(self.choice.is_assumed, self.choice.symbols.values()))

    @cached_property
    def has_ranges(self) -> bool:
        request = self.choice.request
        return any(map(is_ranged, (*request.axes.values(), *request.data.values())))

    @property
    def free(self) -> tuple[FreeDim, ...]:
        return self.choice.free

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What is wrong with these sizes. The model's own faults are in the result of `dims`."""
        return size_findings(self.choice)

    @cached_property
    def _bounds(self) -> Bounds | None:
        bounds = Bounds(self.shapes, self.choice)
        return None if bounds.are_points else bounds

    def _exact_engine(self) -> Engine:
        shapes, choice = self.shapes, self.choice
        if shapes.file is shapes:
            return shapes.engine if choice.fits_formulas else choice.with_numbers
        has_formulas = choice.fits_formulas and not shapes.engine.gaps
        if has_formulas and shapes.conditions.are_plainly_met(choice.at):
            return shapes.engine
        return shapes.following(choice.with_numbers, lambda name: choice.put_in(shapes, name))

    def _tensor_bytes(self, fact: Fact) -> int | None:
        key = fact.elem_type, fact.shape, fact.container
        if (size := self._known_bytes.get(key)) is None:
            size = self._known_bytes[key] = _bytes(fact.elem_type, self._shape(fact))
        return size

    def _shape(self, fact: Fact) -> tuple[int | None, ...] | None:
        if (shape := tensor_shape(fact)) is None:
            return None
        # A branch that is not taken may have sizes that make no sense.
        return tuple(
            [size if size is None or size >= 0 else None for size in map(self.choice.at, shape)]
        )


def _bytes(elem_type: int, shape: tuple[int | None, ...] | None) -> int | None:
    if shape is None or None in shape:
        return None
    return byte_size(elem_type, shape)  # type: ignore[arg-type]
