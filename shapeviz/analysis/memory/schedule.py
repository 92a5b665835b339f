"""One run of a plan as a flat list of steps, with the life of each tensor and buffer.

Steps are numbered from 0, and a life includes both of its ends. As in ORT's profile, the steps of
a subgraph come before that of their If or Loop.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from shapeviz.analysis.memory.planner import Choice, Decision, Plan
from shapeviz.analysis.memory.program import Operation
from shapeviz.analysis.placement.records import CPU
from shapeviz.graph import Graph, GraphPath, Node


class Turn(NamedTuple):
    """What a node with subgraphs runs."""

    bodies: tuple[str, ...]
    """Attribute names."""
    repeats: bool = False
    assumed: bool = False
    """The sizes do not decide this If."""


Route: TypeAlias = Mapping[int, Turn]


class Step(NamedTuple):
    kind: Literal["node", "copy", "repeat"]
    """`repeat` stands for all iterations of a loop after the first, at their fullest."""
    node: int | None
    """Its id in the planned graph. None for a copy."""
    graph: GraphPath
    outputs: tuple[str, ...]
    """The tensors that it makes."""
    operation: Operation

    @property
    def depth(self) -> int:
        return len(self.graph)


class Tensor(NamedTuple):
    id: str
    value: str
    """Its id in the planned graph. It differs from `id` only for a copy."""
    device: str
    decision: Decision
    owner: str
    """The tensor that allocated its buffer, or the input or weight that it is a view of."""
    source: str | None
    """The tensor that it takes over from."""
    first_step: int
    last_step: int


class Stay(NamedTuple):
    """A stretch in which a buffer is really in use. Between two, it only waits for its reuse."""

    tensor: str
    """The tensor that moved in. Its views and in-place successors share the stay."""
    first_step: int
    last_step: int


class Buffer(NamedTuple):
    owner: str
    device: str
    graph: GraphPath
    kind: Literal["activation", "output", "repeat"]
    """`repeat` is what a loop's later iterations add. Its owner is no tensor."""
    first_step: int
    last_step: int
    stays: tuple[Stay, ...]


@dataclass(frozen=True, eq=False)
class Schedule:
    plan: Plan
    route: Route
    steps: tuple[Step, ...] = field(repr=False)
    tensors: Mapping[str, Tensor] = field(repr=False)
    buffers: tuple[Buffer, ...] = field(repr=False)
    """In the order of allocation."""
    spans: Mapping[GraphPath, tuple[int, int]] = field(repr=False)
    """The first and last step of each graph that runs."""


def make_schedule(plan: Plan, route: Route, root: GraphPath = ()) -> Schedule:
    walk = _Walk(plan, route)
    walk.graph(plan.program.network.graphs[root])
    return Schedule(plan, route, tuple(walk.steps), walk.tensors(), walk.buffers(), walk.spans)


class _Life:
    """A tensor, as the walk learns of it. `stay` and `owner` are None where it is its own."""

    __slots__ = ("choice", "first", "graph", "last", "name", "owner", "release", "stay", "stay_end")

    def __init__(self, name: str, choice: Choice, graph: GraphPath, at: int) -> None:
        self.name, self.choice, self.graph = name, choice, graph
        self.first = self.last = self.stay_end = at
        self.release: int | None = None
        self.stay: _Life | None = None
        self.owner: _Life | None = None


class _Walk:
    def __init__(self, plan: Plan, route: Route) -> None:
        self.plan, self.route = plan, route
        self.steps: list[Step] = []
        self.spans: dict[GraphPath, tuple[int, int]] = {}
        self.lives: dict[str, _Life] = {}
        self.written_into: dict[str, str] = {}
        """A subgraph's outputs that go straight into the buffer of its node's output."""
        self.asked: list[tuple[str, int]] = []
        """Each tensor that needs a buffer, and the step at which it asks."""
        self.asked_early: set[str] = set()
        self.repeats: list[Buffer] = []

    def graph(self, graph: Graph, loop: Operation | None = None) -> None:
        first = len(self.steps)
        for operation in self.plan.program.operations[graph.path]:
            if operation.node and operation.node.subgraphs:
                self._bodies(operation, operation.node)
            at, outputs = len(self.steps), operation.outputs
            if "" in outputs:
                outputs = tuple(filter(None, outputs))
            node = operation.node.id if operation.node else None
            kind: Literal["copy", "node"] = "copy" if node is None else "node"
            self.steps.append(Step(kind, node, graph.path, outputs, operation))
            self._read(operation.reads, at)
            for name in outputs:
                self._make(name, self.plan.choices[name], graph.path, at)
        if loop and loop.node:
            at = len(self.steps)
            self.steps.append(Step("repeat", loop.node.id, graph.path, (), loop))
            for device in self.plan.program.devices:
                name = f"later iterations of {loop.node.output} on {device} (step {at})"
                stays = (Stay(name, at, at),)
                self.repeats.append(Buffer(name, device, graph.path, "repeat", at, at, stays))
        self.spans[graph.path] = first, len(self.steps) - 1
        self._read(graph.outputs, len(self.steps) - 1)

    def _read(self, names: Iterable[str], at: int) -> None:
        for name in names:
            if life := self.lives.get(name):
                life.last = (life.stay or life).stay_end = (life.owner or life).release = at

    def _make(self, name: str, choice: Choice, graph: GraphPath, at: int) -> None:
        self.lives[name] = life = _Life(name, choice, graph, at)
        if choice.source is None or choice.decision == "reuse":
            self._ask(name, at, is_early=name in self.written_into)
        if choice.source is not None and (source := self.lives.get(choice.source)):
            life.owner = source.owner or source
            life.stay = None if choice.decision == "reuse" else source.stay or source

    def _ask(self, name: str, at: int, is_early: bool) -> None:
        """A node's output can be asked for before the node's own step, from within its subgraph."""
        while name in self.written_into:
            name = self.written_into[name]
        if name not in self.asked_early:
            self.asked.append((name, at))
        if is_early:
            self.asked_early.add(name)

    def _bodies(self, operation: Operation, node: Node) -> None:
        turn = self.route[node.id]
        for body in (node.subgraphs[name] for name in turn.bodies):
            at, is_run = len(self.steps), bool(self.plan.program.operations[body.path])
            if node.op_type in ("If", "Scan"):
                self._forward(node, body, at)
            # A Loop makes the iteration number and the condition itself.
            counters = body.inputs[:2] if node.op_type == "Loop" and is_run else ()
            for name in counters:
                self._make(name, Choice("output", name, None, CPU), body.path, at)
            self.graph(body, operation if turn.repeats and is_run else None)
            self._read(counters, len(self.steps) - 1)

    def _forward(self, node: Node, body: Graph, at: int) -> None:
        for inner, outer in zip(body.outputs, node.outputs, strict=False):
            if not outer:
                continue
            found = self.plan.planned_type(inner)
            shape = found.shape if found and found.kind == "tensor" else None
            is_static = shape is not None and all(isinstance(dim, int) for dim in shape)
            if is_static or node.op_type == "Scan":
                self._ask(outer, at, is_early=True)
            if inner in self.plan.choices and inner not in body.captured:
                self.written_into.setdefault(inner, outer)

    def _owner(self, life: _Life) -> str:
        life = life.owner or life
        while life.name in self.written_into:
            life = self.lives[self.written_into[life.name]]
            life = life.owner or life
        return life.choice.owner

    def tensors(self) -> dict[str, Tensor]:
        value_of = self.plan.program.value_of
        return {
            name: Tensor(
                name, value_of(name), life.choice.device, life.choice.decision, self._owner(life),
                life.choice.source, life.first, life.last,
            )
            for name, life in self.lives.items()
        }  # fmt: skip

    def buffers(self) -> tuple[Buffer, ...]:
        stays: dict[_Life, list[Stay]] = {}
        for name, at in self.asked:
            life = self.lives[name]
            stays.setdefault(life.owner or life, []).append(Stay(name, at, life.stay_end))
        buffers = [
            Buffer(
                owner.name, owner.choice.device, owner.graph,
                "output" if owner.choice.decision == "output" else "activation",
                found[0].first_step,
                self.spans[owner.graph][1] if owner.release is None else owner.release,
                tuple(found),
            )
            for owner, found in stays.items()
        ]  # fmt: skip
        return (*buffers, *self.repeats)
