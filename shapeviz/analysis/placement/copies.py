"""ORT's MemcpyTransformer: one copy for each tensor that is read on the side it is not on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from shapeviz.analysis.placement.casts import WIDE, Step, steps_after_casts
from shapeviz.analysis.placement.records import Copy
from shapeviz.analysis.placement.survey import Survey
from shapeviz.graph import GraphPath

_NO_SLOTS: frozenset[int] = frozenset()


def find_copies(survey: Survey, providers: Sequence[str]) -> tuple[Copy, ...]:
    """Every provider but the CPU's counts as the device."""
    by_graph: dict[GraphPath, list[Step]] = defaultdict(list)
    for step in steps_after_casts(survey, providers):
        by_graph[step.node.graph].append(step)
    return tuple(copy for path, steps in by_graph.items() for copy in _copies(survey, path, steps))


def _copies(survey: Survey, path: GraphPath, steps: list[Step]) -> list[Copy]:
    host_readers: dict[str, list[int]] = defaultdict(list)
    device_readers: dict[str, list[int]] = defaultdict(list)
    written: dict[str, tuple[int, bool]] = {}
    for step in steps:
        node, on_host = step.node.id, step.on_host
        kernel = survey.kernels[node]
        slots = kernel.cpu_inputs if kernel else _NO_SLOTS
        for slot, name in enumerate(step.inputs):
            (host_readers if on_host or slot in slots else device_readers)[name].append(node)
        slots = kernel.cpu_outputs if kernel else _NO_SLOTS
        for slot, name in enumerate(step.outputs):
            written[name] = node, on_host or slot in slots

    copies = []
    # What comes from outside the graph is placed where it is read, unless both sides read it.
    shared = {name: (None, True) for name in host_readers if name not in written}
    for name, (producer, on_host) in (*shared.items(), *written.items()):
        readers = (device_readers if on_host else host_readers).get(name)
        if not (name and readers) or name in survey.known:
            continue
        value = survey.network.values[name if name in survey.types else name.partition("\0")[0]]
        if value.constant is None:
            copies.append(
                Copy(
                    value.name,
                    value.id,
                    "to_device" if on_host else "to_host",
                    path,
                    producer,
                    tuple(dict.fromkeys(readers)),
                    name.endswith(WIDE),
                )
            )
    return copies
