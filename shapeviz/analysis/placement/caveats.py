"""What a prediction cannot know, as findings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from onnx import defs

from shapeviz.analysis import kernels
from shapeviz.analysis.origins import Origins
from shapeviz.analysis.placement.in_file import sources_of
from shapeviz.analysis.placement.records import CPU, Partitioning, provider_title
from shapeviz.analysis.placement.survey import Survey
from shapeviz.findings import Finding
from shapeviz.graph import Node
from shapeviz.words import counted, listed

_OBSERVE = "For ORT's own answer, observe or record the placement where the provider is installed."
_OPTIONS_THAT_MOVE_NODES = {
    "cuda": ("prefer_nhwc",),
    "webgpu": ("enableInt64", "enableGraphCapture", "forceCpuNodeNames"),
}
_LAYOUTS = {("webgpu", "preferredLayout", value) for value in ("NCHW", "NHWC")}
_INLINED = "_inlfunc_"
_OFF = ("", "0", "false")


def doubts(origins: Origins, found: Survey, options: Mapping[str, str]) -> list[Finding]:
    """What the prediction leaves out. A code that ends in `_estimate` makes it an estimate."""
    unused = list(_unused_options(found.provider, options))
    if found.provider == CPU:
        return unused
    return [
        *unused,
        *_layout(found),
        *_options(found.provider, options),
        *_newer_opsets(found),
        *_unknown_types(origins, found),
        *_expanded(origins, found),
    ]


def _layout(found: Survey) -> Iterator[Finding]:
    if not found.prefers_cpu:
        yield Finding(
            "layout_estimate",
            "info",
            "This is an estimate. In its default NHWC layout, WebGPU adds Transposes, which are "
            "not shown. They can rename a copy and, seldom, add one or move a node.",
            _OBSERVE,
        )


def _options(provider: str, options: Mapping[str, str]) -> Iterator[Finding]:
    for name in _OPTIONS_THAT_MOVE_NODES[provider]:
        if options.get(name, "").lower() not in _OFF:
            text = f"This is an estimate: the kernel table is for sessions without {name}."
            yield Finding("option_estimate", "warning", text, _OBSERVE)


def _unused_options(provider: str, options: Mapping[str, str]) -> Iterator[Finding]:
    """Only the provider knows its options, so a misspelt one can be told from no other."""
    used = _OPTIONS_THAT_MOVE_NODES.get(provider, ())
    unused = [
        f"{name}={value}"
        for name, value in options.items()
        if name not in used and (provider, name, value) not in _LAYOUTS
    ]
    if unused:
        text = f"The prediction is the same without {listed(unused)}. Its spelling is not checked."
        yield Finding("option_unused", "info", text, _OBSERVE)


def _newer_opsets(found: Survey) -> Iterator[Finding]:
    if (opset := found.network.opsets.get("", 0)) > (latest := kernels.latest_opset("")):
        text = f"This is an estimate: the model has opset {opset}, and the table ends at {latest}."
        yield Finding("opset_estimate", "warning", text, _OBSERVE)


def _unknown_types(origins: Origins, found: Survey) -> Iterator[Finding]:
    unknown = {name for name, text in found.types.items() if text is None}
    nodes = [
        node.id
        for node in (found.network.nodes if unknown else ())
        if found.kernels[node.id] and not unknown.isdisjoint(node.inputs)
    ]
    if nodes:
        text = (
            f"This is an estimate: the input types of {counted(len(nodes), 'node')} are not known, "
            "and a kernel for them is assumed."
        )
        yield Finding("types_estimate", "warning", text, _OBSERVE, sources_of(origins, nodes))


def _expanded(origins: Origins, found: Survey) -> Iterator[Finding]:
    """A function that ORT's own rewriting brings in cannot be kept from the CPU's expansion."""
    opset, bodies = found.network.opsets.get("", 1), {}
    for node in found.network.nodes:
        if node.output.startswith(_INLINED) and node.outputs[0] not in origins.same_value:
            op_type = node.output.removeprefix(_INLINED).partition("_")[0]
            signature = "", op_type, opset, (found.types[node.outputs[0]],), ()
            if kernels.match_kernel(found.provider, *signature) and not kernels.match_kernel(
                CPU, *signature
            ):
                bodies[node.id] = op_type
    if bodies:
        text = (
            f"This is an estimate: {listed(sorted(set(bodies.values())))} is shown as its "
            f"function's body, though {provider_title(found.provider)} would run it as one kernel."
        )
        yield Finding("function_estimate", "warning", text, _OBSERVE, sources_of(origins, bodies))


def version_mismatch(provider: str, ort_version: str | None) -> Iterator[Finding]:
    table = kernels.table_version(provider)
    if provider != CPU and ort_version and ort_version.split(".")[:2] != table.split(".")[:2]:
        text = (
            f"The kernel table is that of ORT {table}, but ORT {ort_version} optimised the graph. "
            "Releases differ in their kernels, so what comes from the table may not hold for it."
        )
        yield Finding("version_mismatch", "warning", text, _OBSERVE)


def lacking_cpu_kernel(
    origins: Origins, found: Survey, partitioning: Partitioning
) -> Iterator[Finding]:
    """Nodes left to the CPU that it cannot take, even with Casts around float16."""
    network = found.network
    left = found.declined if found.provider == CPU else partitioning.fallen_back
    nodes = [
        node
        for node in map(network.nodes.__getitem__, left)
        if not (
            _cpu_runs(found, node, "tensor(float16)") or _cpu_runs(found, node, "tensor(float)")
        )
        if kernels.schemas_of(node.domain, node.op_type)
    ]
    functions = [node for node in nodes if node.id not in found.declined and _is_function(node)]
    if functions:
        text = (
            f"This is an estimate: ORT moves {_ops(functions)} to the CPU with the shape "
            "arithmetic, expands it there for want of a kernel, and partitions its body anew."
        )
        ids = sources_of(origins, (node.id for node in functions))
        yield Finding("function_estimate", "warning", text, _OBSERVE, ids)
    if others := [node for node in nodes if node.id in found.declined or not _is_function(node)]:
        yield Finding(
            "no_kernel_anywhere",
            "error",
            f"ORT will refuse this session: it leaves {counted(len(others), 'node')} "
            f"({_ops(others)}) to the CPU, which has no kernel for them.",
            "Use a provider that has the kernel, or change the nodes' types or opset.",
            sources_of(origins, (node.id for node in others)),
        )


def _cpu_runs(found: Survey, node: Node, half: str) -> bool:
    inputs, outputs = (
        tuple([half if found.types[v] == "tensor(float16)" else found.types[v] for v in values])
        for values in (node.inputs, node.outputs)
    )
    opset = found.network.opsets.get(node.domain, 1)
    return bool(kernels.match_kernel(CPU, node.domain, node.op_type, opset, inputs, outputs))


def _is_function(node: Node) -> bool:
    schema: Any = defs.has(node.op_type) and defs.get_schema(node.op_type)
    return bool(schema and schema.has_function)


def _ops(nodes: list[Node]) -> str:
    return listed(sorted({node.op_type for node in nodes}))
