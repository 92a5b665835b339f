"""If, Loop and Scan."""

from __future__ import annotations

from typing import Any

from onnx import TensorProto

from shapeviz.analysis.dims import algebra
from shapeviz.analysis.dims.call import Answer, Call, Counted, rule
from shapeviz.analysis.dims.facts import Fact, NotKnownError, is_opaque
from shapeviz.analysis.dims.polynomial import Dim, Expr, Symbol
from shapeviz.graph import Graph

# Past this depth a loop's state is taken to vary at once, so that passes do not multiply.
_DEEPEST_RETRY = 3


def _scalar(call: Call, position: int, default: int | None = None) -> Dim | None:
    value = call.scalar(position, default)
    return None if is_opaque(value) else value


@rule("If")
def _if(call: Call) -> Answer:
    condition, bodies = _scalar(call, 0), call.node.subgraphs
    opposite = None if condition is None else 1 - condition
    then = call.engine.run_body(bodies["then_branch"], [], condition)
    otherwise = call.engine.run_body(bodies["else_branch"], [], opposite)
    if isinstance(condition, int):
        return then if condition else otherwise
    found = [_either(condition, a, b) for a, b in zip(then, otherwise, strict=True)]
    if condition is not None and any(fact.shape is None or fact.container for fact in found):
        call.engine.gaps[call.node.id] = None
    return found


def _either(condition: Dim | None, a: Fact, b: Fact) -> Fact:
    def choose(x: Any, y: Any) -> Any:
        if x == y:
            return x
        if not (isinstance(x, int | Expr) and isinstance(y, int | Expr)):
            return None
        return None if condition is None else algebra.select(condition, x, y)

    def choose_size(x: Any, y: Any) -> Any:
        size = choose(x, y)
        if size is None and None not in (x, y) and not a.container:
            return Counted(algebra.maximum(x, y), ("either", id(a), id(b), x, y))
        return size

    if a == b:
        return a
    shape = values = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(map(choose_size, a.shape, b.shape))
    if a.values and b.values and a.shape == b.shape:
        values = tuple(map(choose, a.values, b.values))
    return Fact(a.elem_type or b.elem_type, shape, values, container=a.container or b.container)


def common(a: Fact, b: Fact) -> Fact:
    """What holds of both, with None for each dim in which they differ."""
    if a.items == ():
        a = b
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True))
    return Fact(a.elem_type or b.elem_type, shape, container=b.container or a.container)


def _iterate(
    call: Call,
    body: Graph,
    before: list[Fact],
    state: list[Fact],
    after: list[Fact],
    runs: Dim | None,
) -> tuple[list[Fact], list[Fact]]:
    """Infer a body until what it says of its state holds in every iteration.

    Returns that state, with None for the dims that vary, and the body's outputs.
    """
    engine, skipped = call.engine, 1 if before else 0
    names = body.inputs[len(before) :]
    state = [fact if fact.items == () else common(fact, fact) for fact in state]
    if engine.loop_depth >= _DEEPEST_RETRY:
        state = [fact._replace(shape=None, items=None) for fact in state]
    engine.loop_depth += 1
    try:
        while True:
            mark = len(engine.checks)
            inputs = [engine.settled(f, call.node, n) for f, n in zip(state, names, strict=False)]
            given = [f._replace(items=None) for f in inputs]
            outputs = engine.run_body(body, [*before, *given, *after], runs)
            if any(fact.items == () for fact in state):
                outputs = engine.run_body(body, [*before, *inputs, *after], runs)
            widened = [common(*pair) for pair in zip(state, outputs[skipped:], strict=False)]
            if [fact.shape for fact in widened] == [fact.shape for fact in state] and not any(
                fact.items == () for fact in state
            ):
                return widened, outputs
            state = widened
            del engine.checks[mark:]
    finally:
        engine.loop_depth -= 1


@rule("Loop")
def _loop(call: Call) -> Answer:
    body = call.node.subgraphs["body"]
    most, starts = _scalar(call, 0), _scalar(call, 1, 1)
    counter = Fact(TensorProto.INT64, (), (Symbol("?", "element", 0).dim,))
    before = [counter, Fact(TensorProto.BOOL, (), (1,))]
    runs = starts if not call.has(0) else None
    if most is not None and starts is not None:
        runs = starts * algebra.greater_equal(most, 1)
    state = [fact for fact in call.inputs[2:] if fact]
    state, (goes_on, *outputs) = _iterate(call, body, before, state, [], runs)
    most = None if most is None else algebra.maximum(most, 0)
    count: Any = Counted(most, ("trips", call.node.id))
    if most is not None and starts == 1 and goes_on.values == (1,):
        count = call.no_less(most, 1, "premise") if isinstance(most, Expr) else most
    return [*state, *(_stacked(fact, count, 0) for fact in outputs[len(state) :])]


def _stacked(fact: Fact, count: Any, axis: int) -> Fact:
    if fact.shape is None or count == 0:
        return Fact(fact.elem_type, None)
    shape = list(fact.shape)
    shape.insert(range(len(shape) + 1)[axis], count)
    return Fact(fact.elem_type, tuple(shape))


@rule("Scan")
def _scan(call: Call) -> Answer:
    scanned = call.get("num_scan_inputs")
    kept = len(call.inputs) - scanned
    if call.opset < 9 or kept < 0:
        raise NotKnownError
    slices, count = [], None
    for position, axis in enumerate(call.get("scan_input_axes") or [0] * scanned, kept):
        shape = list(call.shape(position))
        length = shape.pop(axis)
        count = length if count is None else call.same(count, length)
        slices.append(Fact(call.elem_type(position), tuple(shape)))
    state = [call.fact(position) for position in range(kept)]
    state, outputs = _iterate(call, call.node.subgraphs["body"], [], state, slices, 1)
    axes = call.get("scan_output_axes") or [0] * (len(outputs) - kept)
    return [
        *state,
        *(_stacked(f, count, axis) for f, axis in zip(outputs[kept:], axes, strict=True)),
    ]
