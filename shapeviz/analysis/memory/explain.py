"""Each step in words: what was decided, and why the free list's buffers were passed over."""

from __future__ import annotations

from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from shapeviz.analysis.memory.planner import Plan
from shapeviz.analysis.memory.schedule import Schedule, Step, Tensor
from shapeviz.analysis.memory.timeline import Lookup
from shapeviz.analysis.placement.records import provider_title
from shapeviz.graph import GraphPath, ValueType, element_bits
from shapeviz.words import counted, listed, size_text

SHOWN_CANDIDATES = 4
_SHOWN_OUTPUTS = 2
_LONGEST_NAME = 36
_REPEAT = "Later iterations run the same steps, and each also holds the results of the one before."


class Candidate(NamedTuple):
    owner: str
    reason: str
    """Why it was passed over, or `taken`."""


class Explanation(NamedTuple):
    sentence: str
    free_count: int
    """How many buffers are on the free list as the step begins."""
    candidates: tuple[Candidate, ...]
    """The free list as ORT searches it for the step's first output that looks there: the most
    recently freed few, then the one that it took."""


def short_name(name: str) -> str:
    """The end of a long name, which is what tells it from its neighbours."""
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]


def explain(schedule: Schedule, bytes_of: Lookup) -> tuple[Explanation, ...]:
    explainer = _Explainer(schedule, bytes_of)
    return tuple(explainer.step(at, step) for at, step in enumerate(schedule.steps))


class _Explainer:
    def __init__(self, schedule: Schedule, bytes_of: Lookup) -> None:
        self.schedule, self.plan, self.bytes_of = schedule, schedule.plan, bytes_of
        self.free: dict[GraphPath, dict[str, None]] = {}
        self.released: dict[int, list[str]] = {}
        self.held: dict[int, list[str]] = {}
        for buffer in schedule.buffers:
            if buffer.kind == "activation":
                self.released.setdefault(buffer.last_step, []).append(buffer.owner)
                for stay in buffer.stays[:-1]:
                    self.held.setdefault(stay.last_step, []).append(buffer.owner)
        self.name = cache(partial(_name, self.plan))

    def step(self, at: int, step: Step) -> Explanation:
        free = self.free.setdefault(step.graph, {})
        free_count = len(free)
        candidates: tuple[Candidate, ...] = ()
        parts: list[str] = []
        if step.kind == "repeat":
            return Explanation(_REPEAT, 0, ())
        for tensor in map(self.schedule.tensors.__getitem__, step.outputs):
            if len(parts) < _SHOWN_OUTPUTS:
                looks = tensor.decision == "reuse" or (
                    tensor.decision == "new" and not self._why_not_looked(tensor)
                )
                found = self._candidates(tensor, free) if looks else ()
                candidates = candidates or found
                parts.append(self._decision(tensor, step, len(free)))
            if tensor.decision == "reuse":
                del free[self.plan.choices[tensor.id].owner]
        if (more := len(step.outputs) - _SHOWN_OUTPUTS) > 0:
            parts.append(f"and {counted(more, 'more output')}")
        for owner in self.plan.freed.get(step.operation, ()):
            free[owner] = None
        endings = [
            self._freed(self.released, at, "freed"),
            self._freed(self.held, at, "held for a later reuse"),
        ]
        sentence = f"{self._subject(step)}: {'; '.join(filter(None, [*parts, *endings]))}."
        return Explanation(sentence, free_count, candidates)

    def _subject(self, step: Step) -> str:
        node = step.operation.node
        if node is None:
            return f"Copy to {provider_title(step.operation.devices[0])}"
        turn = self.schedule.route.get(node.id)
        if turn and node.op_type == "If":
            return f"If ends, having run its {turn.bodies[0]}{' (assumed)' * turn.assumed}"
        return f"{node.op_type} ends" if turn else node.op_type

    def _decision(self, tensor: Tensor, step: Step, free_count: int) -> str:
        name = f"{self.name(tensor.id)} ({size_text(self.bytes_of(tensor.value))})"
        source = self.name(tensor.source) if tensor.source else ""
        match tensor.decision:
            case "alias":
                return f"{name} is an alias of {source}, so it needs no memory"
            case "in_place":
                return f"{name} overwrites {source} in place, as nothing reads that later"
            case "reuse":
                return f"{name} reuses the buffer of {source}, which is free and of the same shape"
            case "output" if tensor.owner != tensor.id:
                return f"{name} goes straight into the buffer planned for the subgraph's result"
            case "output":
                return f"{name} gets a new buffer, as every graph output does"
        why = self._why_not_looked(tensor) or self._why_none_fits(tensor, free_count)
        return f"{name} gets a new buffer, as {why}"

    def _why_none_fits(self, tensor: Tensor, free_count: int) -> str:
        if None in (shape := self.plan.planned_shape(tensor.id)):
            return f"its dim {shape.index(None)} is unnamed, which matches nothing"
        if free_count > 1:
            return f"none of the {free_count:,} on the free list has its shape and element width"
        return "the one on the free list does not match" if free_count else "the free list is empty"

    def _why_not_looked(self, tensor: Tensor) -> str | None:
        found = self.plan.planned_type(tensor.id)
        if not self.plan.reuse:
            return "reuse is off"
        if found and (
            found.kind != "tensor" or (found.elem_type and not element_bits(found.elem_type))
        ):
            return f"a {found.text} never reuses one"
        if not found or found.shape is None:
            return "ORT does not know its rank"
        if not found.shape:
            return "a scalar never reuses one"
        return "nothing reads it" if tensor.last_step == tensor.first_step else None

    def _candidates(self, tensor: Tensor, free: dict[str, None]) -> tuple[Candidate, ...]:
        taken = self.plan.choices[tensor.id].owner
        wanted, passed = self.plan.planned_type(tensor.id), []
        for owner in islice(reversed(free), SHOWN_CANDIDATES):
            if owner == taken:
                break
            is_near = self.plan.choices[owner].device == tensor.device
            reason = difference(self.plan.planned_type(owner), wanted)
            passed.append(Candidate(owner, reason if is_near else "on another device"))
        return (*passed, Candidate(taken, "taken")) if taken in free else tuple(passed)

    def _freed(self, owners: dict[int, list[str]], at: int, fate: str) -> str:
        if at not in owners:
            return ""
        names = listed([self.name(owner) for owner in owners[at]], most=2)
        is_one = len(owners[at]) == 1
        subject = f"the buffer of {names} is" if is_one else f"the buffers of {names} are"
        return f"{subject} {fate}"


def _name(plan: Plan, tensor: str) -> str:
    name = short_name(plan.program.network.values[plan.program.value_of(tensor)].name)
    return f"the copy of {name}" if tensor in plan.program.copied else name


def difference(free: ValueType | None, wanted: ValueType | None) -> str:
    """The first thing that keeps ORT from giving a free buffer to a tensor."""
    if not free or not wanted or free.shape is None or wanted.shape is None:
        return "unknown rank"
    bits, wanted_bits = element_bits(free.elem_type), element_bits(wanted.elem_type)
    if free.kind != "tensor" or bits is None:
        return f"a {free.text}"
    if bits != wanted_bits:
        return f"{bits}-bit elements, not {wanted_bits}-bit"
    if len(free.shape) != len(wanted.shape):
        return f"rank {len(free.shape)}, not {len(wanted.shape)}"
    for axis, (dim, wanted_dim) in enumerate(zip(free.shape, wanted.shape, strict=True)):
        if dim is None or wanted_dim is None:
            return f"dim {axis} is unnamed"
        if dim != wanted_dim:
            return f"dim {axis} is {short_name(str(dim))}, not {short_name(str(wanted_dim))}"
    return "freed earlier"
