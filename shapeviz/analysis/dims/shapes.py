"""Every value's type and symbolic shape."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from shapeviz.analysis.dims.conditions import Conditions
from shapeviz.analysis.dims.engine import Engine, Lookup
from shapeviz.analysis.dims.facts import DataSource, Fact, Shape, is_formula
from shapeviz.analysis.dims.inputs import Inputs, InputSymbol
from shapeviz.analysis.dims.polynomial import Dim, Symbol, symbols_of
from shapeviz.analysis.origins import Origins
from shapeviz.graph import Network, ValueType


class Shapes:
    """The shapes of the file's graph or, given `file` and `origins`, of one that ORT made of it.

    A `Dim` is an int or a formula; `str` spells either. Two dims that are `==` have one formula.
    """

    def __init__(
        self, network: Network, file: Shapes | None = None, origins: Origins | None = None
    ) -> None:
        self.network, self.origins = network, origins
        self.file: Shapes = file or self
        self.inputs: Inputs = file.inputs if file else Inputs(network)
        self.engine: Engine = (
            self.following(file.engine) if file else Engine(network, self.inputs.facts())
        )

    def type(self, value_id: str) -> ValueType | None:
        return self.engine.facts[value_id].type

    def shape(self, value_id: str) -> Shape | None:
        """None where the rank is not known, and for a sequence or a map."""
        return tensor_shape(self.engine.facts[value_id])

    def elements(self, value_id: str) -> tuple[Dim | None, ...] | None:
        """The flat values of a small integer tensor, with None for one that data decides."""
        values = self.engine.facts[value_id].values
        return values and tuple(value if is_formula(value) else None for value in values)

    @property
    def input_symbols(self) -> tuple[InputSymbol, ...]:
        """For each symbol of the inputs, its axes and the name that is declared there."""
        return tuple(self.inputs.by_name.values())

    @cached_property
    def data_symbols(self) -> Mapping[Symbol, DataSource]:
        """The file's sizes that no formula in the inputs gives, and where each arises."""
        return self.file.engine.sources

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.engine.checks)

    @cached_property
    def used_symbols(self) -> frozenset[Symbol]:
        """The symbols that some size, branch or condition depends on."""
        facts = self.engine.facts
        dims = {dim for fact in list(facts.values()) for dim in fact.shape or ()}
        for node in self.network.nodes:
            if node.subgraphs or node.id in self.engine.gaps:
                dims.update(v for name in node.reads for v in self.elements(name) or ())
        return frozenset(self.conditions.by_symbol).union(*map(symbols_of, dims))

    def following(self, file: Engine, hint: Lookup | None = None) -> Engine:
        """Infer ORT's graph, with what a pass over the file's graph found for the same values."""
        assert self.origins is not None
        same, sources = self.origins.same_value, self.origins.source_value

        def reuse(name: str) -> Fact | None:
            fact = file.facts[same[name]] if name in same else None
            return fact if fact and fact.elem_type and fact.shape is not None else None

        def renamed(name: str) -> Fact | None:
            return file.facts[sources[name]] if name in sources else hint and hint(name)

        inputs = {name: file.facts[same[name]] for name in self.network.inputs if name in same}
        return Engine(self.network, inputs, reuse, renamed, file.cautious)


def tensor_shape(fact: Fact) -> Shape | None:
    is_tensor = not fact.container or fact.container.kind == "sparse_tensor"
    return fact.shape if is_tensor and None not in (fact.shape or ()) else None
