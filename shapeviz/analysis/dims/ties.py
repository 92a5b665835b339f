"""Which input axes of one name the graph itself ties together."""

from __future__ import annotations

from shapeviz.analysis.dims.classes import Partition
from shapeviz.analysis.dims.conditions import Conditions, symbols_in
from shapeviz.analysis.dims.engine import Engine
from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.polynomial import Symbol
from shapeviz.analysis.dims.shapes import Shapes

_MOST_PASSES = 4


def broadcasting_nodes(shapes: Shapes) -> frozenset[int]:
    """The nodes where sizes of different descent meet, so that one could be 1 and the other not."""
    dims = {
        axis: Symbol(item.symbol.name, "dim").dim
        for item in shapes.input_symbols
        if len(item.axes) > 1
        for axis in item.axes
    }
    checks = Engine(shapes.network, shapes.inputs.facts(dims), cautious=True).checks
    return frozenset(c.node for c in checks if c.kind == "broadcast" and c.left != c.right)


def independent_axes(shapes: Shapes) -> dict[Symbol, list[list[Axis]]]:
    """For each symbol whose axes no node relates, those axes in groups that can differ.

    The model is inferred again with a symbol for each axis, then for each group found so far.
    """
    shared = [item for item in shapes.input_symbols if len(item.axes) > 1]
    partition = Partition[Axis]()

    def apart() -> dict[Symbol, list[list[Axis]]]:
        found = {}
        for item in shared:
            groups: dict[Axis, list[Axis]] = {}
            for axis in item.axes:
                groups.setdefault(partition.root(axis), []).append(axis)
            if len(groups) > 1:
                found[item.symbol] = list(groups.values())
        return found

    for _ in range(_MOST_PASSES):
        groups = {
            Symbol(symbol.name, "dim"): (symbol, axes)
            for symbol, found in apart().items()
            for axes in found
        }
        if not groups:
            return {}
        dims = {axis: symbol.dim for symbol, (_, axes) in groups.items() for axis in axes}
        has_joined = False
        for check in Conditions(Engine(shapes.network, shapes.inputs.facts(dims)).checks).all:
            first: dict[Symbol, Axis] = {}
            for name, axes in (groups[s] for s in symbols_in(check) if s in groups):
                has_joined |= partition.join(first.setdefault(name, axes[0]), axes[0])
        if not has_joined:
            break
    return apart()
