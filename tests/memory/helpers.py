"""Recordings, and the comparison of a plan with what ORT did."""

import gzip
import json

import numpy as np

from tests.corpus import DATA


def recording(name, level):
    return json.loads(gzip.decompress((DATA / f"memory/truth/{name}.{level}.json.gz").read_bytes()))


def sizes_of(inputs):
    """A recording's inputs as `Settings.sizes`."""
    return {name: spec["shape"] or spec["fill"][0] for name, spec in inputs.items()
            if spec["shape"] or isinstance(spec["fill"][0], int)}  # fmt: skip


def feeds_of(inputs):
    return {name: np.resize(spec["fill"], spec["shape"]) for name, spec in inputs.items()}


def planned_with_data(plan, truth):
    """`plan(sizes)` at a recording's inputs, with each data-dependent dim as it was in that run."""
    sizes = sizes_of(truth["inputs"])
    result = plan(sizes)
    for name, seen in truth["tensors"].items():
        if name in result.graph.network.values:
            for dim, size in zip(
                result.sizes.shapes.shape(name) or (), seen["shape"] or (), strict=False
            ):
                if str(dim) in result.missing_dims:
                    sizes.setdefault(str(dim), size)
    return plan(sizes)


def assert_same_bytes(timeline, truth, suffix=""):
    assert list(timeline.live_bytes) == [step[f"live_bytes{suffix}"] for step in truth["steps"]]
    assert timeline.peak_bytes == truth[f"peak{suffix}"]
    assert timeline.pattern.size_bytes == truth[f"pattern_size{suffix}"]


def assert_same_plan(timeline, truth):
    """Order, live bytes at each step, the pattern, and every owner and offset that ORT showed."""
    order = [step.operation.node.output for step in timeline.steps]
    assert order == [next(filter(None, step["outputs"])) for step in truth["steps"]]
    assert_same_bytes(timeline, truth)
    values = timeline.schedule.plan.program.network.values
    owners, offsets, sighted = {}, {}, {}
    for tensor in timeline.tensors:
        value = values[tensor.id]
        scope = "".join(f"{node}:{attribute}/" for node, attribute in value.graph)
        seen = (truth["subgraph_tensors"].get(scope, {}) if scope else truth["tensors"]).get(
            value.name
        )
        # The oracle sees no address of an empty tensor, and guesses at an unread view. It names
        # a buffer after the first tensor that it saw there, in the same or an enclosing graph.
        is_unread_view = tensor.source and tensor.first_step == tensor.last_step
        if seen and seen["owner"] and not is_unread_view:
            owner = values[tensor.owner]
            tenants = sighted.setdefault(owner.id, [("", owner.name)] * (owner.producer is None))
            tenants.append((scope, value.name))
            first = next(name for where, name in tenants if scope.startswith(where))
            owners[tensor.id] = first, seen["owner"]
        if seen and "offset" in seen:
            offsets[tensor.id] = timeline.pattern.offsets[tensor.owner], seen["offset"]
    assert owners
    assert {name: pair for name, pair in owners.items() if pair[0] != pair[1]} == {}
    assert {name: pair for name, pair in offsets.items() if pair[0] != pair[1]} == {}
