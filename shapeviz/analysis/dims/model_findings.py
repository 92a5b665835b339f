"""Findings about a model's dims that hold at any size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from shapeviz.analysis.dims.classes import Classes
from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.inputs import PLACEHOLDERS
from shapeviz.analysis.dims.polynomial import Dim, Symbol, as_symbol
from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.analysis.dims.ties import independent_axes
from shapeviz.analysis.dims.wording import demand_text, domain_text, node_text
from shapeviz.findings import Finding, Severity, ranked
from shapeviz.words import counted, listed


@dataclass(frozen=True, slots=True)
class MisusedName:
    """One declared name on axes that can differ. Each group needs a name of its own."""

    name: str
    groups: tuple[tuple[Axis, ...], ...]


@dataclass(frozen=True, slots=True)
class Synonyms:
    """Names that inputs and outputs declare for one class. `required` is False by broadcast."""

    names: tuple[str, ...]
    axes: tuple[Axis, ...]
    required: bool


class Diagnosis:
    """What is amiss with a model's declarations, as data and as findings."""

    def __init__(self, classes: Classes) -> None:
        self._classes, self._shapes = classes, classes.shapes
        self._network = classes.shapes.network

    @cached_property
    def misused_names(self) -> tuple[MisusedName, ...]:
        independent = independent_axes(self._shapes)
        by_name: dict[str, dict[object, list[Axis]]] = {}
        for item in self._shapes.input_symbols:
            if item.declared:
                for at, axes in enumerate(independent.get(item.symbol, [item.axes])):
                    key = self._classes.of(item.symbol.dim), at
                    by_name.setdefault(item.declared, {}).setdefault(key, []).extend(axes)
        # ORT trusts the names that inner tensors and outputs declare just as much.
        for axis, name, dim in self._named_axes:
            if axis[0] not in self._network.inputs and (found := self._classes.of(dim)):
                groups = by_name.setdefault(name, {})
                if (found, 0) not in groups:
                    groups[found, 0] = [axis]
        return tuple(
            MisusedName(name, tuple(map(tuple, groups.values())))
            for name, groups in by_name.items()
            if len(groups) > 1
        )

    @cached_property
    def synonyms(self) -> tuple[Synonyms, ...]:
        ends = {*self._network.inputs, *self._network.main.outputs}
        by_class: dict[object, dict[str, tuple[Axis, Dim]]] = {}
        for axis, name, dim in self._named_axes:
            if axis[0] in ends and name not in PLACEHOLDERS and (found := self._classes.of(dim)):
                by_class.setdefault(found, {}).setdefault(name, (axis, dim))
        loose = {
            d for c in self._classes.equalities if c.kind != "equal" for d in (c.left, c.right)
        }
        synonyms = []
        for named in by_class.values():
            if len(named) > 1:
                axes, dims = zip(*named.values(), strict=True)
                required = len(set(dims)) == 1 or loose.isdisjoint(dims)
                synonyms.append(Synonyms(tuple(named), axes, required))
        return tuple(synonyms)

    @cached_property
    def contradicted(self) -> tuple[str, ...]:
        """The values whose declared rank or sizes are not those that the graph gives."""
        found = []
        for name, value in self._network.values.items():
            declared = self._shapes.inputs.declared_shape(name)
            if value.producer is None or declared is None:
                continue
            if (shape := self._shapes.shape(name)) is not None and (
                len(shape) != len(declared) or any(map(self._contradicts, declared, shape))
            ):
                found.append(name)
        return tuple(found)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return ranked([*self._of_names(), *self._of_declarations(), *self._of_conditions()])

    @cached_property
    def _named_axes(self) -> list[tuple[Axis, str, Dim]]:
        found = []
        for name in self._network.values:
            declared = self._shapes.inputs.declared_shape(name) or ()
            if declared and len(shape := self._shapes.shape(name) or ()) == len(declared):
                pairs = enumerate(zip(declared, shape, strict=True))
                found += [((name, at), d, dim) for at, (d, dim) in pairs if isinstance(d, str)]
        return found

    def _contradicts(self, declared: int | str | None, dim: Dim) -> bool:
        if not isinstance(declared, int) or declared == dim:
            return False
        if isinstance(dim, int):
            return True
        # A number is a fair claim about a size that data decides or that a node fixes.
        domains = (self._shapes.conditions.domain(s) for s in dim.symbols if s.kind == "dim")
        return any(domain and domain.high is None for domain in domains)

    def _of_names(self) -> Iterator[Finding]:
        """One export repeats its mistake on many dims, so each kind of mistake is one finding."""
        if wrong := [item for item in self.misused_names if not self._is_promise(item)]:
            yield _shared_name(
                wrong,
                "warning",
                "Dims that can differ share the",
                "Give each its own name, or none.",
            )
        if promised := list(filter(self._is_promise, self.misused_names)):
            yield _shared_name(
                promised,
                "info",
                "No node checks that the inputs agree on the",
                "Feed them equal sizes. If they may differ, give each its own name, or none.",
            )
        for required in (True, False):
            if items := [item for item in self.synonyms if item.required == required]:
                yield _two_names(items)

    def _is_promise(self, misuse: MisusedName) -> bool:
        """Whether the author chose the name for several inputs, so that a caller can keep to it."""
        return misuse.name not in PLACEHOLDERS and all(
            name in self._network.inputs for group in misuse.groups for name, _ in group
        )

    def _of_declarations(self) -> Iterator[Finding]:
        if names := self.contradicted:
            declared = self._shapes.inputs.declared_shape(names[0]) or ()
            more = f" So it is with {counted(len(names) - 1, 'more tensor')}." if names[1:] else ""
            yield Finding(
                "declared_shape_wrong",
                "warning",
                f"{names[0]} is declared as {shape_text(declared)}, "
                f"but the graph makes it {shape_text(self._shapes.shape(names[0]))}.{more}",
                "Drop or correct the declared shapes: ORT plans and folds by them.",
                values=names,
                cure="shapes",
            )
        if nodes := tuple(self._shapes.engine.ruleless):
            ops = sorted({self._network.nodes[node].op_type for node in nodes})
            yield Finding(
                "unknown_op",
                "info",
                f"No shape rule is known for {listed(ops)}. Such outputs have the shapes that "
                "the model declares, if any.",
                "Declare their shapes in the model's value_info.",
                nodes,
            )

    def _of_conditions(self) -> Iterator[Finding]:
        conditions, nodes = self._shapes.conditions, self._network.nodes
        for symbol in (item.symbol for item in self._shapes.input_symbols):
            yield from self._of_domain(symbol)
        for check in conditions.all:
            is_relation = as_symbol(check.left) and not isinstance(check.right, int)
            if is_relation and check.kind == "at_least" and check.guard == 1:
                text = f"The model needs {demand_text(check)}, for {node_text(nodes[check.node])}."
                yield Finding("dim_constraint", "info", text, nodes=(check.node,))

    def _of_domain(self, symbol: Symbol) -> Iterator[Finding]:
        domain = self._shapes.conditions.domain(symbol)
        # Beyond a premise the formulas do not hold, so they say nothing of what fails there.
        demands = [check for check in domain.checks if check.kind != "premise"] if domain else []
        if not domain or not demands:
            return
        node = self._network.nodes[demands[-1].node]
        if domain.low == domain.high:
            unless = " (or 1, which it broadcasts)" if demands[-1].kind == "broadcast" else ""
            yield Finding(
                "dim_is_fixed",
                "warning",
                f"{symbol.name} looks dynamic, but {node_text(node)} fixes it at "
                f"{domain.low}{unless}.",
                f"Declare it as {domain.low}, or export the model so that this node follows it.",
                (node.id,),
            )
        else:
            is_sure = len(demands) == len(domain.checks)
            text = (
                f"{symbol.name} {'must' if is_sure else 'should'} be {domain_text(domain)}, "
                f"for {node_text(node)}."
            )
            yield Finding(
                "dim_constraint", "info", text, nodes=tuple({c.node: None for c in demands})
            )


def _shared_name(items: list[MisusedName], severity: Severity, lead: str, remedy: str) -> Finding:
    names = listed([repr(item.name) for item in items])
    places = listed([f"axis {axis} of {name}" for (name, axis), *_ in items[0].groups], 3)
    where = f"names {names}, as on {places}" if items[1:] else f"name {names}: {places}"
    return Finding(
        "shared_name",
        severity,
        f"{lead} {where}. ORT takes equal names for equal sizes when it reuses buffers.",
        remedy,
        values=tuple({group[0][0]: None for item in items for group in item.groups}),
        cure="names",
    )


def _two_names(items: list[Synonyms]) -> Finding:
    first, *others = items
    unless = "" if first.required else ", unless one broadcasts from 1"
    more = listed([repr(item.names[0]) for item in others])
    return Finding(
        "two_names",
        "info",
        f"{listed([repr(name) for name in first.names])} name one dim{unless}."
        + (f" There are second names for {more} too." if others else ""),
        f"{'Give' if first.required else 'If they are always equal, give'} each dim one name, "
        "so that ORT can tell which are equal.",
        values=tuple({name: None for item in items for name, _ in item.axes}),
        cure="merge" if first.required else None,
    )
