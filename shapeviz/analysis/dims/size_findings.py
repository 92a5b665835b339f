"""Findings about one choice of sizes."""

from __future__ import annotations

from collections.abc import Iterator

from shapeviz.analysis.dims.choice import Choice
from shapeviz.analysis.dims.conditions import Conditions, symbols_in
from shapeviz.analysis.dims.evaluation import Evaluator
from shapeviz.analysis.dims.facts import Check
from shapeviz.analysis.dims.polynomial import Symbol
from shapeviz.analysis.dims.shapes import tensor_shape
from shapeviz.analysis.dims.spelling import shape_text
from shapeviz.analysis.dims.wording import demand_text, domain_text, node_text
from shapeviz.findings import Finding, ranked
from shapeviz.words import listed


def size_findings(choice: Choice) -> tuple[Finding, ...]:
    return ranked(
        [*_refusal(choice), *_split_names(choice), *_broadcasts(choice), *_not_given(choice)]
    )


def _refusal(choice: Choice) -> Iterator[Finding]:
    if choice.fits_formulas:
        return
    engine, shapes = choice.with_numbers, choice.shapes
    if not (failure := Conditions(engine.checks).first_failure(choice.at)):
        return
    check, left, right = failure
    node = shapes.network.nodes[check.node]
    general = next(
        (c for c in shapes.conditions.all if (c.node, c.kind) == (node.id, check.kind)), None
    )
    given = [shape_text(tensor_shape(engine.facts[name])) for name in node.inputs[:2] if name]
    need = demand_text(general) if general else demand_text(check._replace(left=left, right=right))
    yield Finding(
        "sizes_refused",
        "error",
        f"The model fails at {choice.text}: {node_text(node)} gets {' and '.join(given)}, "
        f"and needs {need}.",
        _advice(choice, general),
        (node.id,),
    )


def _advice(choice: Choice, check: Check | None) -> str:
    symbols = sorted(symbols_in(check)) if check else []
    if len(symbols) == 1 and (domain := choice.shapes.conditions.domain(symbols[0], choice.at)):
        return f"Make {symbols[0].name} {domain_text(domain)}."
    return f"Change {' or '.join(symbol.name for symbol in symbols[:4]) or 'the sizes'}."


def _split_names(choice: Choice) -> Iterator[Finding]:
    for item in choice.shapes.input_symbols:
        if len(choice.sizes_under(item.symbol)) > 1:
            first = {choice.axes[axis]: axis for axis in reversed(item.axes)}
            places = [f"{size} on axis {at} of {name}" for size, (name, at) in first.items()]
            yield Finding(
                "sizes_contradict_name",
                "warning",
                f"{item.symbol.name} is {listed(places[::-1])}. ORT accepts that, but plans its "
                "buffers as if they were equal, and may fail when it reuses one.",
                "Give those axes one size, or different names in the model.",
                values=tuple(name for name, _ in first.values()),
                cure="names",
            )


def _broadcasts(choice: Choice) -> Iterator[Finding]:
    """The first place where a class comes apart, since one side is 1."""
    at: Evaluator[int] = choice.at
    for check in choice.shapes.conditions.all:
        sizes = at(check.left), at(check.right)
        is_from_one = None not in sizes and sizes.count(1) == 1
        if check.kind == "broadcast" and at(check.guard) == 1 and is_from_one:
            node = choice.shapes.network.nodes[check.node]
            yield Finding(
                "broadcast_from_one",
                "info",
                f"{check.left} is {sizes[0]} and {check.right} is {sizes[1]} here: "
                f"{node_text(node)} broadcasts from 1, so the two differ.",
                nodes=(node.id,),
            )
            return


def _not_given(choice: Choice) -> Iterator[Finding]:
    sources = choice.shapes.data_symbols
    missing: list[Symbol] = [s for s in choice.symbols.values() if s not in choice.values]
    if missing:
        nodes = choice.shapes.network.nodes
        named = [f"{s.name} (from {node_text(nodes[sources[s].node])})" for s in missing]
        yield Finding(
            "size_from_data",
            "info",
            f"Data decides {listed(named, 2)}, so the tensors after that have no size yet.",
            f"Give a size or a range, such as {missing[0].name}=100.",
            tuple(sources[symbol].node for symbol in missing),
        )
