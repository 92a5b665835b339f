"""A schedule at given sizes: for each device, the live bytes, the pattern and the tight plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from onnx import TensorProto

from shapeviz.analysis.memory.pattern import Need, aligned, height, pattern_offsets
from shapeviz.analysis.memory.planner import Plan
from shapeviz.analysis.memory.schedule import Buffer, Route, Schedule, Stay, Step, Tensor, Turn
from shapeviz.analysis.memory.tight import live_totals, lower_bound, tight_offsets
from shapeviz.graph import GraphPath

Lookup: TypeAlias = Callable[[str], int | None]
"""From a value's id to its bytes, or to its value. None if that is not known."""


class Block(NamedTuple):
    """One allocation in which a graph's buffers lie at fixed offsets."""

    size_bytes: int
    lower_bound_bytes: int
    first_step: int
    last_step: int


@dataclass(frozen=True, eq=False)
class Layout:
    """Each graph has a block of its own. Outputs and empty buffers are in none.

    Attributes:
        offsets: From the start of the block. The pattern has one for each buffer, by its owner.
            The tight plan has one for each `Stay`, by its tensor.
        sizes: For each offset, the bytes that lie there, rounded up as ORT does.
        is_complete: False if buffers of unknown size were left out: real offsets will differ.
    """

    blocks: Mapping[GraphPath, Block]
    offsets: Mapping[str, int] = field(repr=False)
    sizes: Mapping[str, int] = field(repr=False)
    is_complete: bool

    @property
    def size_bytes(self) -> int | None:
        """The main graph's block."""
        return self._main.size_bytes if self.is_complete else None

    @property
    def lower_bound_bytes(self) -> int | None:
        return self._main.lower_bound_bytes if self.is_complete else None

    @property
    def _main(self) -> Block:
        return self.blocks.get((), Block(0, 0, 0, 0))


@dataclass(frozen=True, eq=False)
class Timeline:
    """One device's memory in the first run. All devices share the steps.

    Attributes:
        bytes_of: Sizes of values. For a tensor, use `tensor_bytes`.
        uses_pattern: ORT's `enable_mem_pattern`.
    """

    schedule: Schedule = field(repr=False)
    device: str
    bytes_of: Lookup = field(repr=False)
    uses_pattern: bool = True

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.schedule.steps

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(item for item in self.schedule.tensors.values() if item.device == self.device)

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(item for item in self.schedule.buffers if item.device == self.device)

    def tensor_bytes(self, tensor: str) -> int | None:
        return self.bytes_of(self.schedule.plan.program.value_of(tensor))

    @cached_property
    def buffer_bytes(self) -> Mapping[str, int | None]:
        """By owner."""
        sizes: dict[str, int | None] = {}
        for buffer in self.buffers:  # Repeats come last, and an inner loop's before an outer's.
            is_repeat = buffer.kind == "repeat"
            size = (
                self._repeat_bytes(buffer, sizes) if is_repeat else self.tensor_bytes(buffer.owner)
            )
            sizes[buffer.owner] = size
        return sizes

    @cached_property
    def unknown(self) -> tuple[Buffer, ...]:
        """The buffers whose size is not known."""
        return tuple(item for item in self.buffers if self.buffer_bytes[item.owner] is None)

    @cached_property
    def live_bytes(self) -> Sequence[int]:
        """After each step's kernel, before its inputs go. It leaves out `unknown` buffers."""
        return live_totals(_needs(self.buffers, self.buffer_bytes), len(self.steps))

    @cached_property
    def unknown_counts(self) -> Sequence[int]:
        """For each step, how many live buffers `live_bytes` leaves out."""
        return live_totals(
            (Need(1, b.first_step, b.last_step) for b in self.unknown), len(self.steps)
        )

    @cached_property
    def known_peak_bytes(self) -> int:
        """The peak of the known part. The real one is at least this."""
        return max(self.live_bytes, default=0)

    @property
    def peak_bytes(self) -> int | None:
        return None if self.unknown else self.known_peak_bytes

    @property
    def peak_step(self) -> int | None:
        """None only if no node runs."""
        return self.live_bytes.index(self.known_peak_bytes) if self.steps else None

    @cached_property
    def weight_bytes(self) -> int:
        """The constants that this device's nodes read. Strings count as nothing."""
        program = self.schedule.plan.program
        constants = (program.network.values[name].constant for name in program.weights[self.device])
        return sum(constant.size_bytes or 0 for constant in constants if constant)

    @cached_property
    def pattern(self) -> Layout | None:
        """Where ORT puts the buffers from the second run on. None if it uses no pattern."""
        if not self._has_pattern(()):
            return None
        return self._layout(
            lambda buffers: {b.owner: (self.buffer_bytes[b.owner], b) for b in buffers},
            lambda needs, _: pattern_offsets(needs),
        )

    @cached_property
    def tight(self) -> Layout:
        """The same order, views and in-place work, with each stay packed on its own."""

        def pack(needs: list[Need], names: list[str]) -> Sequence[int]:
            offsets = [pattern_offsets(needs)]
            if pattern := self.pattern:
                owners = [self.schedule.tensors[name].owner for name in names]
                if all(
                    pattern.sizes.get(o, 0) >= n.size for o, n in zip(owners, needs, strict=True)
                ):
                    offsets.append([pattern.offsets[owner] for owner in owners])
            return tight_offsets(needs, min(offsets, key=lambda found: height(needs, found)))

        return self._layout(
            lambda buffers: {
                stay.tensor: (self.tensor_bytes(stay.tensor), stay)
                for stay in sorted(
                    (s for b in buffers for s in b.stays), key=lambda s: s.first_step
                )
            },
            pack,
        )

    @cached_property
    def later_peak_bytes(self) -> int | None:
        """The peak from the second run on, when each graph takes its pattern as one block."""
        if self.unknown or not self.pattern:
            return self.peak_bytes
        apart = [item for item in self.buffers if item.owner not in self.pattern.offsets]
        blocks = [
            # A `repeat` buffer already holds its body's block.
            Need(size, first, last - (self.steps[last].kind == "repeat"))
            for size, _, first, last in self.pattern.blocks.values()
        ]
        needs = [*_needs(apart, self.buffer_bytes), *blocks]
        return max(live_totals(needs, len(self.steps)), default=0)

    def _layout(
        self,
        items_of: Callable[[list[Buffer]], Mapping[str, tuple[int | None, Buffer | Stay]]],
        pack: Callable[[list[Need], list[str]], Sequence[int]],
    ) -> Layout:
        by_graph: dict[GraphPath, list[Buffer]] = {}
        for buffer in filter(self._fits_pattern, self.buffers):
            by_graph.setdefault(buffer.graph, []).append(buffer)
        offsets: dict[str, int] = {}
        blocks, sizes, is_complete = {}, {}, True
        for graph, buffers in by_graph.items():
            items = items_of(buffers)
            is_complete &= all(size is not None for size, _ in items.values())
            named = {
                name: Need(aligned(size), life.first_step, life.last_step)
                for name, (size, life) in items.items()
                if size
            }
            needs = list(named.values())
            found = pack(needs, list(named))
            offsets.update(zip(named, found, strict=True))
            sizes.update({name: need.size for name, need in named.items()})
            blocks[graph] = Block(
                height(needs, found), lower_bound(needs), *self.schedule.spans[graph]
            )
        return Layout(blocks, offsets, sizes, is_complete)

    def _has_pattern(self, graph: GraphPath) -> bool:
        """ORT gives up on a pattern where a graph is fed anything but tensors."""
        plan = self.schedule.plan
        body = plan.program.network.graphs[graph]
        types = (plan.planned_type(name) for name in (*body.inputs, *body.captured))
        return self.uses_pattern and all(not found or "tensor" in found.kind for found in types)

    def _fits_pattern(self, buffer: Buffer) -> bool:
        if buffer.kind != "activation":
            return False
        found = self.schedule.plan.planned_type(buffer.owner)
        return not found or (found.kind == "tensor" and found.elem_type != TensorProto.STRING)

    def _repeat_bytes(self, repeat: Buffer, sizes: Mapping[str, int | None]) -> int | None:
        """What a later iteration holds, beside the results of the one before."""
        body = self.schedule.plan.program.network.graphs[repeat.graph]
        inside = [
            buffer
            for buffer in self.buffers
            if buffer.graph[: len(body.path)] == body.path
            and buffer is not repeat
            and buffer.owner not in body.inputs
        ]
        kept = self._kept_slices(repeat)
        if kept is None or any(sizes[buffer.owner] is None for buffer in inside):
            return None
        block = 0
        if self._has_pattern(body.path):
            own = [b for b in inside if b.graph == body.path and self._fits_pattern(b)]
            needs = [Need(aligned(size), *life) for size, *life in _needs(own, sizes)]
            block = height(needs, pattern_offsets(needs))
            inside = list(set(inside).difference(own))
        return kept + block + lower_bound(_needs(inside, sizes))

    def _kept_slices(self, repeat: Buffer) -> int | None:
        """A Loop keeps every iteration's scan outputs. Two iterations are counted elsewhere."""
        network = self.schedule.plan.program.network
        node, body = self.steps[repeat.first_step].operation.node, network.graphs[repeat.graph]
        if not node or node.op_type != "Loop":
            return 0
        carried, total = len(body.inputs) - 2, 0
        for inner, outer in zip(body.outputs[1 + carried :], node.outputs[carried:], strict=False):
            tensor = self.schedule.tensors.get(inner)
            if outer and tensor and tensor.decision == "output" and tensor.device == self.device:
                one, every = self.bytes_of(inner), self.bytes_of(outer)
                if one is None or every is None:
                    return None
                total += max(every - 2 * one, 0)
        return total


def _needs(buffers: Iterable[Buffer], sizes: Mapping[str, int | None]) -> list[Need]:
    return [Need(size, b.first_step, b.last_step) for b in buffers if (size := sizes[b.owner])]


def choose_route(
    plan: Plan, scalar_of: Lookup, peak_of: Callable[[Route, GraphPath], tuple[bool, int]]
) -> Route:
    """The bodies that run. An If that the sizes do not decide takes its highest branch."""
    route: dict[int, Turn] = {}
    for node in plan.program.network.nodes:  # Bodies come before their node.
        if not node.subgraphs:
            continue
        given = scalar_of(node.inputs[0]) if node.inputs and node.inputs[0] else None
        if node.op_type != "If":
            trips = given if node.op_type == "Loop" else None
            bodies = tuple(node.subgraphs) if trips is None or trips > 0 else ()
            route[node.id] = Turn(bodies, repeats=trips is None or trips > 1)
        elif (
            given is not None
            and (taken := f"{'then' if given else 'else'}_branch") in node.subgraphs
        ):
            route[node.id] = Turn((taken,))
        else:
            peaks = {name: peak_of(route, body.path) for name, body in node.subgraphs.items()}
            route[node.id] = Turn(
                (max(sorted(peaks, reverse=True), key=peaks.__getitem__),), assumed=True
            )
    return route
