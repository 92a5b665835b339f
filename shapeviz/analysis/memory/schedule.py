"""One run of a plan as a flat list of steps, with the life of each tensor and buffer.

Steps are numbered from 0, and a life includes both of its ends. As in ORT's profile, the steps of
a subgraph come before that of their If or Loop.
"""

from __future__ import annotations

from collections.abc import Mapping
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
    tensors = walk.tensors()
    return Schedule(plan, route, tuple(walk.steps), tensors, walk.buffers(tensors), walk.spans)


class _Walk:
    def __init__(self, plan: Plan, route: Route) -> None:
        self.plan, self.route = plan, route
        self.steps: list[Step] = []
        self.spans: dict[GraphPath, tuple[int, int]] = {}
        self.choices: dict[str, Choice] = {}
        self.home: dict[str, GraphPath] = {}
        self.made: dict[str, int] = {}
        self.last_read: dict[str, int] = {}
        self.written_into: dict[str, str] = {}
        """A subgraph's outputs that go straight into the buffer of its node's output."""
        self.needed_from: dict[str, int] = {}
        """When each tensor's buffer must exist, in the order of asking."""
        self.repeats: list[Buffer] = []

    def graph(self, graph: Graph, loop: Operation | None = None) -> None:
        first = len(self.steps)
        for operation in self.plan.program.operations[graph.path]:
            if operation.node and operation.node.subgraphs:
                self._bodies(operation, operation.node)
            at, outputs = len(self.steps), tuple(filter(None, operation.outputs))
            node = operation.node.id if operation.node else None
            kind: Literal["copy", "node"] = "copy" if node is None else "node"
            self.steps.append(Step(kind, node, graph.path, outputs, operation))
            for name in operation.reads:
                self.last_read[name] = at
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
        self.last_read.update(dict.fromkeys(graph.outputs, len(self.steps) - 1))

    def _make(self, name: str, choice: Choice, graph: GraphPath, at: int) -> None:
        self.choices[name], self.home[name], self.made[name] = choice, graph, at
        while name in self.written_into:
            name = self.written_into[name]
        self.needed_from.setdefault(name, at)

    def _bodies(self, operation: Operation, node: Node) -> None:
        turn = self.route[node.id]
        for body in (node.subgraphs[name] for name in turn.bodies):
            at, is_run = len(self.steps), bool(self.plan.program.operations[body.path])
            if node.op_type in ("If", "Scan"):
                self._forward(node, body, at)
            elif node.op_type == "Loop" and is_run:
                # The iteration number and the condition, which the Loop makes itself.
                for name in body.inputs[:2]:
                    self._make(name, Choice("output", name, None, CPU), body.path, at)
            self.graph(body, operation if turn.repeats and is_run else None)
            for name in body.inputs[:2] if node.op_type == "Loop" and is_run else ():
                self.last_read[name] = len(self.steps) - 1

    def _forward(self, node: Node, body: Graph, at: int) -> None:
        for inner, outer in zip(body.outputs, node.outputs, strict=False):
            if not outer:
                continue
            found = self.plan.planned_type(inner)
            shape = found.shape if found and found.kind == "tensor" else None
            is_static = shape is not None and all(isinstance(dim, int) for dim in shape)
            if is_static or node.op_type == "Scan":
                target = outer
                while target in self.written_into:
                    target = self.written_into[target]
                self.needed_from.setdefault(target, at)
            if inner in self.plan.choices and inner not in body.captured:
                self.written_into.setdefault(inner, outer)

    def _owner(self, name: str) -> str:
        while name in self.choices:
            owner = self.written_into.get(name, self.choices[name].owner)
            if owner == name:
                break
            name = owner
        return name

    def tensors(self) -> dict[str, Tensor]:
        value_of = self.plan.program.value_of
        return {
            name: Tensor(
                name, value_of(name), choice.device, choice.decision, self._owner(name),
                choice.source, self.made[name], max(self.last_read.get(name, 0), self.made[name]),
            )
            for name, choice in self.choices.items()
        }  # fmt: skip

    def buffers(self, tensors: Mapping[str, Tensor]) -> tuple[Buffer, ...]:
        # What happens inside a subgraph is over by its node's step, so only a buffer's own graph
        # decides how long it lives.
        moved_in: dict[str, str] = {}
        ends: dict[str, int] = {}
        released: dict[str, int] = {}
        for name, tensor in tensors.items():
            if self.home.get(tensor.owner) != self.home[name]:
                continue
            is_heir = tensor.decision in ("alias", "in_place")
            moved_in[name] = first = moved_in[tensor.source or ""] if is_heir else name
            ends[first] = max(ends.get(first, 0), tensor.last_step)
            if name in self.last_read:
                released[tensor.owner] = max(released.get(tensor.owner, 0), tensor.last_step)
        stays: dict[str, list[Stay]] = {}
        for name, first_step in self.needed_from.items():
            if name in ends:
                stays.setdefault(tensors[name].owner, []).append(Stay(name, first_step, ends[name]))
        buffers = [
            Buffer(
                owner, tensors[owner].device, self.home[owner],
                "output" if tensors[owner].decision == "output" else "activation",
                found[0].first_step, released.get(owner, self.spans[self.home[owner]][1]),
                tuple(found),
            )
            for owner, found in stays.items()
        ]  # fmt: skip
        return (*buffers, *self.repeats)
