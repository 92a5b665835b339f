"""Map the sizes that a user asked for onto a model's axes and symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.analysis.dims.polynomial import Symbol
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeRequest
from shapeviz.words import counted, listed

_MOST_CHOICES = 12


class Request:
    """What was asked for, checked against the model.

    Attributes:
        axes: Sizes and ranges of input axes, and of scalar inputs.
        data: Those of sizes that data decides.
        ranks: Of inputs whose rank the model does not declare.
        pinned: Axes that the session's overrides fix.
        apart: Axes that were sized through their own input, and not by a name that others share.
    """

    def __init__(self, shapes: Shapes, request: SizeRequest, overrides: Mapping[str, int]) -> None:
        self._shapes, self._inputs = shapes, shapes.inputs
        self.unspecified_are_one = request.unspecified_are_one
        self.axes: dict[Axis, Extent] = {}
        self.data: dict[Symbol, Extent] = {}
        self.ranks: dict[str, int] = {}
        self.pinned: set[Axis] = set()
        self.apart: set[Axis] = set()
        for entry in request.entries:
            if isinstance(entry, InputShape):
                self._add_shapes(entry)
            else:
                self._add_named(entry)
        for name, size in overrides.items():
            self._pin(name, size)

    def _add_shapes(self, entry: InputShape) -> None:
        names = self._shapes.network.inputs
        if entry.name is not None and entry.name not in names:
            raise SettingsError(f"The model has no input {entry.name!r}. {_use(names)}")
        for name in names if entry.name is None else [entry.name]:
            if entry.dims is not None:
                self._add_shape(name, entry.dims)

    def _add_shape(self, name: str, extents: Sequence[Extent]) -> None:
        declared = self._inputs.declared_shape(name)
        if declared is None:
            declared = (None,) * len(extents)
            self.ranks[name] = len(extents)
        spelled = shape_text(declared)
        if len(declared) != len(extents):
            raise SettingsError(
                f"The input {name!r} has {counted(len(declared), 'axis', 'axes')}, {spelled}, but "
                f"{len(extents)} were given. Give a size or ? for each."
            )
        for axis, (dim, extent) in enumerate(zip(declared, extents, strict=True)):
            if not isinstance(dim, int):
                self._set((name, axis), extent, f"Axis {axis} of {name!r}")
                if extent != Extent():
                    self.apart.add((name, axis))
            elif extent.value not in (None, dim) or not _allows(extent, dim):
                raise SettingsError(
                    f"Axis {axis} of {name!r} is fixed at {dim}, not {extent_text(extent)}: its "
                    f"shape is {spelled}. Give {dim} or ? there."
                )

    def _add_named(self, entry: NamedExtent) -> None:
        name, inputs = entry.name, self._inputs
        data = {symbol.name: symbol for symbol in self._shapes.data_symbols}
        if entry.by_denotation:
            if not (axes := inputs.denotations.get(name.lower(), [])):
                choices = _use(inputs.denotations, "It has no denotations: give a dim's name.")
                raise SettingsError(f"No dynamic dim has the denotation {name!r}. {choices}")
        elif name in data:
            self.data[data[name]] = _merged(self.data.get(data[name]), entry.extent, name)
            return
        elif not (axes := inputs.by_name[name].axes if name in inputs.by_name else self._at(name)):
            raise SettingsError(self._no_such_dim(name, [*inputs.by_name, *data]))
        for axis in axes:
            self._set(axis, entry.extent, name)

    def _no_such_dim(self, name: str, choices: Sequence[str]) -> str:
        network, advice = self._shapes.network, _use(choices, "All of its dims are fixed.")
        if name in network.inputs:
            return f"{name!r} is an input: give its shape, {shape_text(self._shapes.shape(name))}."
        for output in network.main.outputs:
            if name in (self._inputs.declared_shape(output) or ()):
                return (
                    f"{name!r} is a dim of the output {output!r}, so the inputs decide it. {advice}"
                )
        return f"The model has no dim or integer input named {name!r}. {advice}"

    def _at(self, declared: str) -> list[Axis]:
        symbols = self._shapes.input_symbols
        return [axis for item in symbols if item.declared == declared for axis in item.axes]

    def _set(self, axis: Axis, extent: Extent, label: str) -> None:
        symbol = self._inputs.symbol_at.get(axis)
        if symbol and (extent.value or 0) > symbol.high:
            raise SettingsError(f"{label} is a bool. Give 0 or 1.")
        if axis[1] != VALUE and min(extent.value or 0, extent.low or 0) < 0:
            raise SettingsError(f"{label} cannot be {extent_text(extent)}. Give 0 or more.")
        if extent != Extent():
            self.axes[axis] = _merged(self.axes.get(axis), extent, label)

    def _pin(self, name: str, size: int) -> None:
        """As in ORT, an override of a name that the model lacks does nothing."""
        for axis in self._at(name):
            asked = self.axes.get(axis, Extent())
            if asked.value not in (None, size):
                raise SettingsError(
                    f"The session overrides {name} to {size}, so it cannot be {asked.value}. "
                    "Drop the size or the override."
                )
            self.axes[axis] = Extent(size)
            self.pinned.add(axis)


def extent_text(extent: Extent) -> str:
    return range_text(extent) if extent.value is None else str(extent.value)


def range_text(extent: Extent) -> str:
    return "..".join("" if end is None else str(end) for end in (extent.low, extent.high))


def is_ranged(extent: Extent) -> bool:
    return extent.low is not None or extent.high is not None


def _allows(extent: Extent, size: int) -> bool:
    is_above = extent.low is None or extent.low <= size
    return is_above and (extent.high is None or size <= extent.high)


def _merged(old: Extent | None, new: Extent, label: str) -> Extent:
    """A size keeps an earlier range, and a range keeps an earlier size that is within it."""
    old = old or Extent()
    bounds = new if is_ranged(new) else old
    value = old.value if new.value is None else new.value
    if value is not None and not _allows(bounds, value):
        if new.value is not None:
            raise SettingsError(
                f"{label} is {value}, outside its range {range_text(bounds)}. "
                "Give a size within it, or widen it."
            )
        value = None
    return Extent(value, bounds.low, bounds.high)


def _use(choices: Iterable[str], if_none: str = "It has no inputs.") -> str:
    names = list(choices)
    return f"Choose from {listed(names, _MOST_CHOICES)}." if names else if_none
