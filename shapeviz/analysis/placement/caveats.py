"""What a prediction cannot know, as findings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from shapeviz.analysis import kernels
from shapeviz.analysis.origins import Origins
from shapeviz.analysis.placement.in_file import sources_of
from shapeviz.analysis.placement.records import CPU, provider_title
from shapeviz.analysis.placement.survey import Survey
from shapeviz.findings import Finding
from shapeviz.graph import Node
from shapeviz.words import counted, listed

_OBSERVE = "For ORT's own answer, observe or record the placement where the provider is installed."
_OPTIONS_THAT_MOVE_NODES = {
    "cuda": ("prefer_nhwc",),
    "webgpu": ("enableInt64", "enableGraphCapture", "forceCpuNodeNames"),
}
_OFF = ("", "0", "false")


def doubts(
    origins: Origins, found: Survey, options: Mapping[str, str], expanded: Sequence[Node]
) -> list[Finding]:
    """The findings that make a prediction an estimate."""
    if found.provider == CPU:
        return []
    return [
        *_layout(found, options),
        *_options(found.provider, options),
        *_newer_opsets(found),
        *_unknown_types(origins, found),
        *_expanded(found.provider, expanded),
    ]


def _layout(found: Survey, options: Mapping[str, str]) -> Iterator[Finding]:
    if found.provider == "webgpu" and options.get("preferredLayout", "").upper() != "NCHW":
        yield Finding(
            "layout_estimate",
            "info",
            "This is an estimate. In its default NHWC layout, WebGPU adds Transposes and "
            "partitions again, which can move nodes and copies. The NCHW layout is shown.",
            f"Set the provider option preferredLayout=NCHW, for which this is exact. {_OBSERVE}",
        )


def _options(provider: str, options: Mapping[str, str]) -> Iterator[Finding]:
    for name in _OPTIONS_THAT_MOVE_NODES[provider]:
        if options.get(name, "").lower() not in _OFF:
            text = f"This is an estimate: the kernel table is for sessions without {name}."
            yield Finding("option_estimate", "warning", text, _OBSERVE)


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


def _expanded(provider: str, nodes: Sequence[Node]) -> Iterator[Finding]:
    if nodes:
        text = (
            f"This is an estimate: {listed(sorted({node.op_type for node in nodes}))} is shown as "
            f"its function's body, though {provider_title(provider)} would run it as one kernel."
        )
        ids = tuple(node.id for node in nodes)
        yield Finding("function_estimate", "warning", text, _OBSERVE, ids)


def version_mismatch(provider: str, ort_version: str | None) -> Iterator[Finding]:
    table = kernels.table_version(provider)
    if provider != CPU and ort_version and ort_version.split(".")[:2] != table.split(".")[:2]:
        text = (
            f"The kernel table is that of ORT {table}, but ORT {ort_version} optimised the graph. "
            "Releases differ in their kernels, so what comes from the table may not hold for it."
        )
        yield Finding("version_mismatch", "warning", text, _OBSERVE)


def later_fusions(provider: str, level: str) -> Iterator[Finding]:
    if provider != CPU and level in ("extended", "all"):
        text = (
            "Fusions that follow partitioning are not predicted. They merge nodes of one provider, "
            "so ORT's log counts fewer nodes; they seldom change a copy."
        )
        yield Finding("later_fusions", "info", text)


def unrunnable(origins: Origins, found: Survey) -> Iterator[Finding]:
    """Nodes that the provider leaves and the CPU cannot take, even with Casts around float16."""
    network = found.network

    def runs(node: Node, half: str) -> bool:
        inputs, outputs = (
            tuple(half if found.types[v] == "tensor(float16)" else found.types[v] for v in values)
            for values in (node.inputs, node.outputs)
        )
        opset = network.opsets.get(node.domain, 1)
        return bool(kernels.match_kernel(CPU, node.domain, node.op_type, opset, inputs, outputs))

    nodes = [
        node
        for node in map(network.nodes.__getitem__, found.declined)
        if kernels.schemas_of(node.domain, node.op_type)
        if not (runs(node, "tensor(float16)") or runs(node, "tensor(float)"))
    ]
    if nodes:
        yield Finding(
            "no_kernel_anywhere",
            "error",
            f"ORT will refuse this session: the CPU has no kernel for {counted(len(nodes), 'node')}"
            f" ({listed(sorted({node.op_type for node in nodes}))}) that no other provider takes.",
            "Use a provider that has the kernel, or change the nodes' types or opset.",
            sources_of(origins, (node.id for node in nodes)),
        )
