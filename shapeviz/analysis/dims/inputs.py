"""The symbols that stand for a model's input dims and integer inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from onnx import TensorProto

from shapeviz.analysis.dims.facts import UNKNOWN, WHOLE_TYPES, Axis, Fact
from shapeviz.analysis.dims.fallback import fact_of
from shapeviz.analysis.dims.polynomial import Dim, Symbol
from shapeviz.graph import Network

PLACEHOLDERS = frozenset(("None", "none", "?", "-1", "*", "unk", "unknown", "dynamic"))
"""Names that exporters write for "any size". ORT takes them for ordinary names."""
VALUE = -1
"""In place of an axis: the value of a scalar input."""


@dataclass(frozen=True, eq=False)
class InputSymbol:
    """`axes` are those that it stands for. A scalar input has the one axis `VALUE`."""

    symbol: Symbol
    declared: str | None
    axes: list[Axis] = field(default_factory=list)


class Inputs:
    """Axes share a symbol if they share a name that is not a placeholder."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.by_name: dict[str, InputSymbol] = {}
        self.symbol_at: dict[Axis, Symbol] = {}
        self._blank = {name: self._blank_fact(name) for name in network.inputs}
        self._taken = {dim for name in network.inputs for dim in self.declared_shape(name) or ()}
        for name, fact in self._blank.items():
            if fact.container or fact.shape is None:
                continue
            for axis, dim in enumerate(self.declared_shape(name) or ()):
                if isinstance(dim, str) and dim not in PLACEHOLDERS:
                    self._add(dim, dim, (name, axis))
                elif not isinstance(dim, int):
                    self._add(self._unused(f"{name}_dim{axis}"), dim, (name, axis))
            if fact.elem_type in WHOLE_TYPES and fact.shape in ((), (1,)):
                self._add(self._unused(name), None, (name, VALUE))

    def declared_shape(self, name: str) -> tuple[int | str | None, ...] | None:
        declared = self.network.values[name].declared
        return declared.shape if declared else None

    @property
    def unranked(self) -> list[str]:
        """The tensors whose rank the file leaves out."""
        return [n for n, fact in self._blank.items() if fact.shape is None and not fact.container]

    @cached_property
    def denotations(self) -> Mapping[str, list[Axis]]:
        found: dict[str, list[Axis]] = {}
        for info in self.network.proto.graph.input:
            for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                if dim.denotation and (info.name, axis) in self.symbol_at:
                    found.setdefault(dim.denotation.lower(), []).append((info.name, axis))
        return found

    def facts(
        self, given: Mapping[Axis, Dim] | None = None, ranks: Mapping[str, int] | None = None
    ) -> dict[str, Fact]:
        """The inputs' facts, with `given` in place of symbols. `ranks` are for undeclared ones."""
        dims = {axis: symbol.dim for axis, symbol in self.symbol_at.items()} | dict(given or {})
        found = {}
        for name, fact in self._blank.items():
            shape = (None,) * ranks[name] if ranks and name in ranks else fact.shape
            if shape is not None and not fact.container:
                shape = tuple(dims.get((name, axis), dim) for axis, dim in enumerate(shape))
            values = (dims[name, VALUE],) if (name, VALUE) in dims else None
            found[name] = fact._replace(shape=shape, values=values)
        return found

    def _blank_fact(self, name: str) -> Fact:
        declared = self.network.values[name].declared
        return fact_of(declared, {}) if declared else UNKNOWN

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _add(self, name: str, declared: str | None, axis: Axis) -> None:
        if name not in self.by_name:
            # Formulas take a dim to be at least 1. A size of 0 is worked out with numbers.
            symbol = Symbol(name, "dim")
            if axis[1] == VALUE:
                is_flag = self._blank[axis[0]].elem_type == TensorProto.BOOL
                symbol = Symbol(name, "scalar", 0, 1 if is_flag else math.inf)
            self.by_name[name] = InputSymbol(symbol, declared)
        self.by_name[name].axes.append(axis)
        self.symbol_at[axis] = self.by_name[name].symbol
