"""The result of `Model.dims`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shapeviz.analysis.dims.classes import Classes
from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.model_findings import Diagnosis
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.dims.sizes import Sizes
from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.analysis.dims.why import Why, why
from shapeviz.findings import Finding, ranked
from shapeviz.graph.sizes import Extent
from shapeviz.render.shape_strings import shape_strings
from shapeviz.results.report import Cell, Report, Result, Table
from shapeviz.scene.class_colours import class_colours
from shapeviz.words import counted, listed, size_text


@dataclass(frozen=True, repr=False, eq=False)
class DimsResult(Result):
    """Which dims are the same, and every tensor's shape and size, in the file's own graph."""

    name: str
    shapes: Shapes
    sizes: Sizes
    classes: Classes
    diagnosis: Diagnosis

    def why(self, a: Axis, b: Axis) -> Why:
        """The chain of nodes that makes two axes equal. Each is given as (tensor, axis)."""
        return why(self.classes, a, b)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return ranked([*self.sizes.findings, *self.diagnosis.findings, *self._unbounded()])

    @property
    def verdict(self) -> str:
        if any(finding.code == "sizes_refused" for finding in self.sizes.findings):
            return f"The model fails at {self.sizes.text}."
        if not self.classes and (unranked := self.sizes.shapes.inputs.unranked):
            return f"The file gives no shape for {listed(unranked, 3)}, so no dim has a class."
        if not self.classes:
            return "No tensor has a dynamic dim."
        count = counted(len(self.classes), "class", "classes")
        return f"The dynamic dims fall into {count}, sized at {self.sizes.text}."

    @cached_property
    def tensors(self) -> Table:
        """Every tensor that is not a constant."""
        sizes = self.sizes
        rows = [
            (
                name,
                shape_text(self._formulas(name)),
                shape_text(sizes.shape(name)),
                sizes.bytes(name),
            )
            for name in self._names
        ]
        rows.sort(key=lambda row: -(row[3] or 0))
        return Table("Tensors, largest first", ("tensor", "shape", "size", "bytes"), rows, 5)

    @cached_property
    def bounds(self) -> Table:
        """Each tensor's upper bound against its size. Those without a bound come first."""
        sizes = self.sizes
        rows: list[tuple[str, str, int | None, int | None, int | None, str]] = []
        for name in self._names:
            actual, upper = sizes.bytes(name), sizes.upper_bytes(name)
            waste = None if actual is None or upper is None else upper - actual
            bound, lacking = shape_text(sizes.upper_shape(name)), sizes.unbounded_by(name)
            rows.append((name, bound, actual, upper, waste, ", ".join(lacking)))
        rows.sort(key=lambda row: (not row[5], -(row[4] or 0)))
        columns = ("tensor", "bound", "bytes", "bound bytes", "waste bytes", "dim to bound")
        return Table("Upper bounds", columns, rows, 5)

    @property
    def shape_strings(self) -> dict[str, str]:
        """These sizes and ranges in each tool's syntax, by the tool's name."""
        choice = self.sizes.choice

        def extent(axis: Axis, size: int | None) -> Extent:
            symbol = self.shapes.inputs.symbol_at.get(axis)
            shared = choice.asked.get(symbol, Extent()) if symbol else Extent()
            asked = choice.request.axes.get(axis, shared)
            return Extent(size, asked.low, asked.high)

        inputs = {
            name: [extent((name, axis), size) for axis, size in enumerate(shape)]
            for name in self.shapes.network.inputs
            if (shape := self.sizes.shape(name)) is not None
        }
        named = {dim.name: dim.value for dim in self.sizes.free if dim.value is not None}
        return shape_strings(inputs, named)

    def report(self) -> Report:
        at = self.sizes.choice.at
        rows: list[tuple[Cell, ...]] = [
            (item.name, at(item.formulas[0]), len(item.tensors), item.origin)
            for item in self.classes
        ]
        network = self.shapes.network
        ends = [
            (name, shape_text(self._formulas(name)), shape_text(self.sizes.shape(name)))
            for name in network.main.outputs
        ]
        colours = list(map(class_colours(self.classes).__getitem__, self.classes))
        tables = [
            Table("Classes", ("class", "size", "tensors", "origin"), rows, colours=colours),
            Table("Outputs", ("output", "shape", "size"), ends, 5),
            self.tensors,
        ]
        lines = [self.verdict]
        if self.sizes.has_ranges:
            tables.append(self.bounds)
            wastes = [row[4] for row in self.bounds.rows if isinstance(row[4], int)]
            lines.append(
                f"Allocating at the bounds wastes {size_text(sum(wastes))}, summed over the "
                f"{len(wastes):,} of {len(self._names):,} tensors that have a size and a bound."
            )
        basis = f"Inferred from the file's own graph, at {self.sizes.text}"
        tables = [table for table in tables if table.rows]
        return Report(f"Dims of {self.name}", basis, lines, tables, self.findings)

    def _json_fields(self) -> dict[str, Any]:
        def tensor(name: str) -> dict[str, Any]:
            formulas, size = self._formulas(name), self.sizes.shape(name)
            entry = {
                "shape": formulas and [d if isinstance(d, int) else str(d) for d in formulas],
                "value": None if size is None else list(size),
            }
            if self.sizes.has_ranges:
                upper = self.sizes.upper_shape(name)
                entry["upper"] = None if upper is None else list(upper)
            return entry

        return {
            "sizes": {dim.name: dim.value for dim in self.sizes.free},
            "assumed": [dim.name for dim in self.sizes.free if dim.assumed],
            "classes": [
                {
                    "name": item.name,
                    "declared_names": list(item.declared_names),
                    "tensors": list(item.tensors),
                    "origin": item.origin,
                }
                for item in self.classes
            ],
            "tensors": {name: tensor(name) for name in self._names},
            "shape_strings": self.shape_strings,
        }

    @cached_property
    def _names(self) -> list[str]:
        return [name for name, value in self.shapes.network.values.items() if not value.constant]

    def _formulas(self, name: str) -> list[Any] | None:
        """The symbolic shape, with the size in place of a formula that does not hold here."""
        shape, choice = self.shapes.shape(name), self.sizes.choice
        if shape is None or choice.fits_formulas:
            return None if shape is None else list(shape)
        size = self.sizes.shape(name)
        if size is None or len(size) != len(shape):
            return None
        pairs = zip(shape, size, strict=True)
        return [dim if n is None or choice.at(dim) in (n, None) else n for dim, n in pairs]

    def _unbounded(self) -> list[Finding]:
        rows = [row for row in self.bounds.rows if row[5]] if self.sizes.has_ranges else []
        if not rows:
            return []
        names = tuple(str(row[0]) for row in rows)
        dims = list({dim: None for name in names for dim in self.sizes.unbounded_by(name)})
        text = f"There is no upper bound for {counted(len(rows), 'tensor')}, such as {names[0]}."
        low = next((dim.low for dim in self.sizes.free if dim.name == dims[0]), 0) or 1
        example = f"{dims[0]}={low}..{max(512, 2 * low)}"
        remedy = f"Give a range for {listed(dims)}, such as {example}."
        return [Finding("no_upper_bound", "warning", text, remedy, values=names)]
