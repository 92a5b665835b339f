"""ORT's allocation planner (`allocation_planner.cc`, 1.32). Sizes play no part in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from shapeviz.analysis.kernels import TypeOf
from shapeviz.analysis.memory.program import Operation, Program
from shapeviz.graph import DeclaredDim, Graph, ValueType, element_bits

RULES_VERSION = "1.32"

Decision: TypeAlias = Literal["new", "reuse", "in_place", "alias", "output"]


class Form(NamedTuple):
    """What ORT compares: two tensors are the same size if their forms are equal."""

    device: str
    bits: int
    shape: tuple[DeclaredDim, ...]


class Choice(NamedTuple):
    """The planner's decision on one tensor."""

    decision: Decision
    owner: str
    """The tensor that allocates the buffer. For a view, it may be an input or a weight."""
    source: str | None
    """The input that is aliased or overwritten, or the buffer's latest tenant."""
    device: str


@dataclass(frozen=True, eq=False)
class Plan:
    program: Program
    reuse: bool
    type_of: TypeOf = field(repr=False)
    """ORT's own type of a value."""
    choices: Mapping[str, Choice] = field(repr=False)
    freed: Mapping[Operation, tuple[str, ...]] = field(repr=False)
    """The owners that an operation puts on its graph's free list."""

    def planned_type(self, tensor: str) -> ValueType | None:
        return self.type_of(self.program.value_of(tensor))

    def planned_shape(self, tensor: str) -> tuple[DeclaredDim, ...]:
        """Empty where ORT knows no rank."""
        found = self.planned_type(tensor)
        return (found and found.shape) or ()

    def form(self, tensor: str, device: str) -> Form | None:
        """None for a tensor that is the same size as no other."""
        found = self.planned_type(tensor)
        if not found or found.kind != "tensor" or found.shape is None or None in found.shape:
            return None
        bits = element_bits(found.elem_type)
        return None if bits is None else Form(device, bits, found.shape)


def make_plan(program: Program, type_of: TypeOf, reuse: bool) -> Plan:
    choices: dict[str, Choice] = {}
    freed: dict[Operation, tuple[str, ...]] = {}
    plan = Plan(program, reuse, type_of, choices, freed)
    network = program.network
    loops = {g.path for n in network.nodes if n.op_type == "Loop" for g in n.subgraphs.values()}
    for path, operations in program.operations.items():
        planner = _GraphPlanner(plan, choices, network.graphs[path], operations, path in loops)
        for operation in operations:
            if owners := planner.run(operation):
                freed[operation] = owners
    return plan


class _GraphPlanner:
    """Each graph has its own use counts and its own free list."""

    def __init__(
        self,
        plan: Plan,
        choices: dict[str, Choice],
        graph: Graph,
        operations: tuple[Operation, ...],
        is_loop_body: bool,
    ) -> None:
        self.plan, self.graph, self.is_loop_body = plan, graph, is_loop_body
        self.outputs = set(graph.outputs)
        self.reads = Counter([name for operation in operations for name in operation.reads])
        self.choices = choices
        # Only owners that can become free are counted: not inputs, weights or outputs.
        self.uses: dict[str, int] = {}
        self.free: dict[Form, list[str]] = {}
        self.tenant: dict[str, str] = {}

    def run(self, operation: Operation) -> tuple[str, ...]:
        """Place the operation's outputs, and return the owners that it frees."""
        for slot, name in enumerate(operation.outputs):
            if name:
                self.choices[name] = choice = self._choose(operation, slot, name)
                if choice.decision in ("new", "reuse") or choice.owner in self.uses:
                    self.uses[choice.owner] = self.uses.get(choice.owner, 0) + self.reads[name] + 1
                    self.tenant[choice.owner] = name
        freed = []
        for name in (*operation.reads, *operation.outputs):
            if (owner := self._owner(name)) in self.uses:
                self.uses[owner] -= 1
                if not self.uses[owner]:
                    freed.append(owner)
                    del self.uses[owner]
                    if form := self.plan.form(owner, self.choices[owner].device):
                        self.free.setdefault(form, []).append(owner)
        return tuple(freed)

    def _owner(self, name: str) -> str:
        return self.choices[name].owner if name in self.choices else name

    def _choose(self, operation: Operation, slot: int, name: str) -> Choice:
        device = operation.devices[slot]
        if name in self.outputs:
            if self._passes_through(operation):
                return Choice("alias", operation.inputs[0], operation.inputs[0], device)
            return Choice("output", name, None, device)
        form = self.plan.form(name, device)
        if kernel := operation.kernel:
            aliases = kernel.alias
            if offsets := kernel.variadic_alias:
                aliases += ((slot - offsets[1] + offsets[0], slot),)
            for source in _inputs_for(operation, aliases, slot):
                return Choice("alias", self._owner(source), source, device)
            for source in _inputs_for(operation, kernel.may_inplace, slot):
                owner = self._owner(source)
                if self.uses.get(owner) == 1 and form and form == self.plan.form(source, device):
                    return Choice("in_place", owner, source, device)
        if self.plan.reuse and self.reads[name] and form and form.shape and self.free.get(form):
            owner = self.free[form].pop()
            return Choice("reuse", owner, self.tenant[owner], device)
        return Choice("new", name, None, device)

    def _passes_through(self, operation: Operation) -> bool:
        """A Loop body hands on an input or an outer value without copying it."""
        if not (self.is_loop_body and operation.node and operation.node.op_type == "Identity"):
            return False
        source = operation.inputs[0]
        return source in self.graph.inputs[1:] or source in self.graph.captured


def _inputs_for(operation: Operation, pairs: tuple[tuple[int, int], ...], slot: int) -> list[str]:
    inputs = operation.inputs
    return [inputs[i] for i, out in pairs if out == slot and 0 <= i < len(inputs) and inputs[i]]
