"""What fills a device's memory at one step: by tensor, by module and by dim class."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from shapeviz.analysis.memory.timeline import Timeline


class Holding(NamedTuple):
    """One live buffer."""

    tensor: str
    """The tenant that moved in last. For a loop's later iterations, the buffer's own name."""
    size_bytes: int | None
    is_waiting: bool
    """Nothing needs its contents: it is held for a later reuse, or was never read."""
    module: str
    dims: str
    """Its dims that are not fixed."""


class Share(NamedTuple):
    name: str
    size_bytes: int
    """The known part."""
    tensors: tuple[str, ...]


class Breakdown(NamedTuple):
    """Each part is sorted, largest first."""

    by_tensor: tuple[Holding, ...]
    by_module: tuple[Share, ...]
    by_dims: tuple[Share, ...]


def break_down(
    timeline: Timeline, step: int, module_of: Callable[[int], str], dims_of: Callable[[str], str]
) -> Breakdown:
    """`module_of` takes a node's id, and `dims_of` a value's."""
    holdings, values = [], timeline.schedule.plan.program.network.values
    for buffer in timeline.buffers:
        if buffer.first_step <= step <= buffer.last_step:
            stay = [stay for stay in buffer.stays if stay.first_step <= step][-1]
            tensor = timeline.schedule.tensors.get(stay.tensor)
            node = values[tensor.value].producer if tensor else timeline.steps[step].node
            module = "" if node is None else module_of(node)
            holdings.append(
                Holding(
                    stay.tensor,
                    timeline.buffer_bytes[buffer.owner],
                    stay.last_step < step,
                    module or "(top level)",
                    dims_of(tensor.value) if tensor else "(later iterations)",
                )
            )
    holdings.sort(key=lambda item: -(item.size_bytes or 0))
    return Breakdown(
        tuple(holdings),
        _shares((item.module, item) for item in holdings),
        _shares((item.dims, item) for item in holdings),
    )


def _shares(named: Iterable[tuple[str, Holding]]) -> tuple[Share, ...]:
    groups: dict[str, list[Holding]] = {}
    for name, holding in named:
        groups.setdefault(name, []).append(holding)
    shares = (
        Share(name, sum(item.size_bytes or 0 for item in group), tuple(i.tensor for i in group))
        for name, group in groups.items()
    )
    return tuple(sorted(shares, key=lambda share: -share.size_bytes))
