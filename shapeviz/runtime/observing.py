"""Create a real session with the user's providers, and see where it puts each node.

The session is made of a stand-in without weights, and is never run.
"""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from shapeviz.errors import OrtError
from shapeviz.graph.sighting import Placed, Sighting
from shapeviz.reading.functions import all_nodes
from shapeviz.reading.logs import complaints, read_log
from shapeviz.reading.recordings import Recording
from shapeviz.reading.weights import WeightFiles
from shapeviz.runtime.client import run_job
from shapeviz.runtime.lookalikes import LOOKALIKES, optimise_intact
from shapeviz.runtime.standin import write_standin
from shapeviz.settings import Settings, short_provider_name

# ORT reports nodes by name, so each one that lacks a name of its own is given this for a while.
_MARK = re.compile(r"<shapeviz\d+>")


def observe(
    name: str, model: onnx.ModelProto, files: WeightFiles, scratch: Path, settings: Settings
) -> Recording:
    """`model` is as `Source.read` gives it."""
    try:
        return _observe(name, model, files, scratch, settings)
    except OrtError as error:
        error.args = (_MARK.sub("", str(error)),)
        raise


def _observe(
    name: str, model: onnx.ModelProto, files: WeightFiles, scratch: Path, settings: Settings
) -> Recording:
    named = _uniquely_named(model)
    python = str(Path(settings.python).expanduser()) if settings.python else None
    overrides = tuple(dict(settings.free_dimension_overrides).items())
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        write_standin(named, files, standin := Path(folder, "standin.onnx"))
        reply = run_job(
            "observe",
            python,
            model=str(standin),
            log=str(log := Path(folder, "log")),
            level=settings.level,
            overrides=overrides,
            providers=settings.providers,
            options=dict(settings.provider_options),
        )
        text = log.read_text("utf-8", errors="replace") if log.exists() else ""
    sighting = _sighting(reply, text, settings)

    def optimise(intact: set[tuple[str, str]]) -> onnx.ModelProto:
        level = "disabled" if settings.level == "disabled" else "basic"
        arguments = named, files, scratch, intact, level, overrides, python
        try:
            return optimise_intact(*arguments)[0]
        except OrtError:
            # A deployment's ORT may lack the compiler API, and 1.24's fails on some subgraphs.
            return optimise_intact(*arguments, "executed_graph")[0]

    graph = optimise(set())
    if expanded := _expanded(named, graph, sighting):
        graph = optimise(expanded)
    return Recording(name, reply["ort_version"], _unmarked(sighting, graph), model, graph)


def _uniquely_named(model: onnx.ModelProto) -> onnx.ModelProto:
    named = onnx.ModelProto()
    named.CopyFrom(model)
    bodies = (named.graph.node, *(function.node for function in named.functions))
    nodes = [node for body in bodies for node in all_nodes(body)]
    uses = Counter(node.name for node in nodes)
    for number, node in enumerate(nodes):
        name = str(node.name)
        if not (name and name.isprintable() and name == name.strip()) or uses[node.name] > 1:
            node.name = f"{name}<shapeviz{number}>"
    return named


def _sighting(reply: dict[str, Any], log: str, settings: Settings) -> Sighting:
    where = f"ONNX Runtime {reply['ort_version']}"
    if absent := reply.get("not_installed"):
        installed = ", ".join(map(short_provider_name, reply["providers"]))
        raise OrtError(
            f"{where} has no provider {absent!r}, only {installed}. Install a build that has it, "
            "record it with that environment's --python, or have cuda or webgpu predicted."
        )
    providers = tuple(map(short_provider_name, reply["providers"]))
    if failed := [name for name in settings.providers if name not in providers]:
        why = " ".join(complaints(log)) or "ORT gave no reason."
        raise OrtError(f"{where} could not load the provider {failed[0]}: {why}")
    logged = next((item for item in reversed(read_log(log)) if not item.is_cut_off), None)
    if logged is None and not reply["assigned"]:  # Every node was folded away.
        return Sighting("session", providers, copies=(), copy_count=0, level=settings.level)
    if logged is None:
        raise OrtError(f"{where} created the session, but did not log where it put the nodes.")
    # The partitioner's list has the nodes that were later fused or compiled; the log, the reasons.
    nodes = {
        (op_type, name, provider): Placed(op_type, name, provider)
        for op_type, name, full_name in reply["assigned"]
        for provider in [short_provider_name(full_name)]
    }
    nodes |= {(placed.op_type, placed.name, placed.provider): placed for placed in logged.nodes}
    final = {
        (placed.op_type, placed.name): placed.provider for placed in logged.nodes if placed.name
    }
    kept = tuple(placed for key, placed in nodes.items() if final.get(key[:2], key[2]) == key[2])
    return replace(logged, kind="session", providers=providers, nodes=kept, level=settings.level)


def _expanded(
    named: onnx.ModelProto, graph: onnx.ModelProto, sighting: Sighting
) -> set[tuple[str, str]]:
    """The nodes that a provider took whole, and that the CPU's optimiser expanded."""
    taken = {(p.op_type, p.name) for p in sighting.nodes if p.op_type in LOOKALIKES}
    taken -= {(node.op_type, node.name) for node in all_nodes(graph.graph.node)}
    nodes = (node for node in all_nodes(named.graph.node) if not node.domain)
    return {(node.op_type, node.output[0]) for node in nodes if (node.op_type, node.name) in taken}


def _unmarked(sighting: Sighting, graph: onnx.ModelProto) -> Sighting:
    """Swap the marks in names, here and in `graph`, for each node's place."""
    places: dict[tuple[str, str], tuple[str, ...]] = {}
    for node, place in _places(graph.graph, ()):
        if node.name:
            places[node.op_type, node.name] = places["", node.name] = place
            node.name = _MARK.sub("", str(node.name))
    nodes = (
        replace(placed, name=_MARK.sub("", placed.name), place=places.get(key, ()))
        for placed in sighting.nodes
        for key in [(placed.op_type, placed.name)]
        if key in places or not _MARK.fullmatch(placed.name)
    )
    return replace(sighting, nodes=tuple(nodes))


def _places(
    graph: onnx.GraphProto, path: tuple[str, ...]
) -> Iterator[tuple[onnx.NodeProto, tuple[str, ...]]]:
    for node in graph.node:
        place = (*path, next(filter(None, node.output), ""))
        yield node, place
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _places(attribute.g, (*place, attribute.name))
