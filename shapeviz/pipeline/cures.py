"""What each cure offers for a model, from that model's analyses, and the figures that judge it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import onnx

from shapeviz.analysis.dims.choice import Choice
from shapeviz.analysis.dims.facts import Axis
from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.analysis.dims.model_findings import Diagnosis
from shapeviz.analysis.dims.request import is_ranged
from shapeviz.analysis.dims.shapes import Shapes
from shapeviz.analysis.placement.explain import Cause
from shapeviz.cures import cast, dequantize, names, opset, pin, pool, shapes
from shapeviz.cures.draft import Draft, NoCureError, Rewrite, Weights
from shapeviz.cures.editing import Editor
from shapeviz.graph.sizes import Extent
from shapeviz.pipeline.constants import constants_of
from shapeviz.pipeline.dims import dims_of, shapes_of, sizes_of
from shapeviz.pipeline.memory import memory_of
from shapeviz.pipeline.placement import placement_of
from shapeviz.pipeline.workspace import Workspace
from shapeviz.results.fix import Figures
from shapeviz.settings import Settings
from shapeviz.words import counted, listed

Offer = Callable[[], Rewrite]


@dataclass(frozen=True, eq=False)
class Stage:
    """The original, or what cures have made of it.

    Attributes:
        asked: The user's settings, whose sizes speak of the original's names.
        choice: The original's sizes, at which every stage is judged.
    """

    workspace: Workspace
    weights: Weights
    asked: Settings
    choice: Choice

    def after(self, proto: onnx.ModelProto) -> Stage:
        draft = Draft(proto, self.weights, self.workspace.source.name)
        return replace(self, workspace=Workspace(draft))

    def editor(self) -> Editor:
        return Editor(self.workspace.network, self.weights)

    @property
    def shapes(self) -> Shapes:
        return shapes_of(self.workspace)

    @property
    def diagnosis(self) -> Diagnosis:
        return dims_of(self.workspace, self.settings).diagnosis

    @cached_property
    def settings(self) -> Settings:
        """The same sizes by axis, since cures rename dims. Assumed ones stay so if they can."""
        if self.shapes is self.choice.shapes:
            return self.asked
        given = self._with_sizes(given_extents(self.choice))
        assumed = sizes_of(self.workspace, given).choice.axes
        if all(self.choice.axes.get(axis, size) == size for axis, size in assumed.items()):
            return given
        extents = {axis: Extent(size) for axis, size in self.choice.axes.items()}
        for axis, extent in given_extents(self.choice).items():
            extents[axis] = replace(extent, value=self.choice.axes.get(axis))
        return self._with_sizes(extents)

    @cached_property
    def figures(self) -> Figures:
        side = self.workspace, self.settings
        self.workspace.start_ort(self.settings)
        placement, memory = placement_of(*side), memory_of(*side)
        outcomes = [reuse.outcome for reuse in memory.bad_reuses]
        return Figures(
            refusals=int(placement.graph.ort_version is None),
            bad_reuses=len(outcomes) - outcomes.count("risk"),
            risky_reuses=outcomes.count("risk"),
            wrong_shapes=len(self.diagnosis.contradicted),
            copies=len(placement.copies),
            costly_nodes=sum(len(cause.nodes) for cause in placement.causes if cause.is_costly),
            constant_bytes=constants_of(*side).total_bytes,
            peak_bytes=memory.timeline.known_peak_bytes,
        )

    def _with_sizes(self, extents: Mapping[Axis, Extent]) -> Settings:
        inputs, sizes = self.shapes.inputs, list[dict[str, object]]()
        for name in self.workspace.network.inputs:
            declared = inputs.declared_shape(name)
            rank = self.choice.request.ranks.get(name, 0) if declared is None else len(declared)
            if rank and any((name, at) in extents for at in range(rank)):
                sizes.append({name: [extents.get((name, at)) for at in range(rank)]})
            if (name, VALUE) in extents and (symbol := inputs.symbol_at.get((name, VALUE))):
                sizes.append({symbol.name: extents[name, VALUE]})
        data = {symbol.name for symbol in self.shapes.data_symbols}
        sizes += [{s.name: e} for s, e in self.choice.request.data.items() if s.name in data]
        return self.asked.replace(sizes=sizes)


def given_extents(choice: Choice) -> dict[Axis, Extent]:
    """What was asked of each input axis, or of another axis of its name."""
    by_name = choice.shapes.inputs.symbol_at.items()
    return {a: choice.asked[s] for a, s in by_name if s in choice.asked} | choice.request.axes


def pinned_sizes(choice: Choice) -> dict[Axis, int]:
    """A range stays free, and a session's override is not the model's business."""
    sizes = {
        axis: extent.low if is_ranged(extent) else extent.value
        for axis, extent in given_extents(choice).items()
        if extent.low == extent.high and axis not in choice.request.pinned
    }
    return {axis: size for axis, size in sizes.items() if size is not None}


def sizes_to_pin(choice: Choice) -> dict[str, str]:
    """The sizes on the sliders that `pinned_sizes` would leave free: assumed, or in a range."""
    return {
        name: f"{choice.values[symbol]}..{choice.values[symbol]}"
        for name, symbol in choice.symbols.items()
        if symbol.kind != "data" and (choice.is_assumed(symbol) or is_ranged(choice.asked[symbol]))
    }


def _dequantize(stage: Stage) -> Iterator[Offer]:
    yield lambda: dequantize.dequantize(stage.editor())


def _shapes(stage: Stage) -> Iterator[Offer]:
    reuses = memory_of(stage.workspace, stage.settings)
    blamed = (n for r in reuses.bad_reuses if r.dim_name is None for n in (r.tenant, r.owner))
    in_file = filter(None, map(reuses.graph.origins.source_value.get, blamed))
    values = stage.workspace.network.values
    declared = [v for v in in_file if values[v].producer is not None and values[v].declared]
    for wrong in dict.fromkeys((stage.diagnosis.contradicted, tuple(dict.fromkeys(declared)))):
        if wrong or not (declared or stage.diagnosis.contradicted):
            yield partial(shapes.drop_shapes, stage.editor(), wrong, stage.shapes)


def _names(stage: Stage) -> Iterator[Offer]:
    def rename(groups: names.Groups) -> Rewrite:
        return names.rename_dims(stage.editor(), groups, lambda proto: stage.after(proto).shapes)

    misused = {item.name: item.groups for item in stage.diagnosis.misused_names}
    # Nodes may relate two axes and still let them differ, as a broadcast does.
    blamed: dict[str, list[list[Axis]]] = {
        reuse.dim_name: [[axis] for axis in reuse.declared_on]
        for reuse in memory_of(stage.workspace, stage.settings).bad_reuses
        if reuse.dim_name is not None and reuse.declared_on
    }
    fed_apart = _fed_apart(sizes_of(stage.workspace, stage.settings).choice)
    found: list[names.Groups] = [misused, blamed, fed_apart]
    for groups in list(filter(None, found)) or [misused]:
        yield partial(rename, groups)


def _fed_apart(choice: Choice) -> names.Groups:
    """The names whose axes were given different sizes, with the axes of each size."""
    return {
        item.declared: [[axis for axis in item.axes if choice.axes[axis] == n] for n in sizes]
        for item in choice.shapes.input_symbols
        if item.declared and len(sizes := choice.sizes_under(item.symbol)) > 1
    }


def _pin(stage: Stage) -> Iterator[Offer]:
    def pinned() -> Rewrite:
        if not (sizes := pinned_sizes(stage.choice)):
            raise NoCureError("No input has a size from --shape. Ranges and overrides stay free.")
        now = stage.after(pin.pin_inputs(stage.editor(), sizes, stage.choice.request.ranks))
        while proto := pin.take_branches(now.editor(), now.shapes):
            now = stage.after(proto)
        now = stage.after(pin.fold_sizes(now.editor(), now.shapes))
        symbols = stage.choice.shapes.inputs.symbol_at
        labels = (
            symbols[axis].name if axis in symbols else f"{axis[0]}[{axis[1]}]" for axis in sizes
        )
        parts = dict.fromkeys(
            f"{label}={n}" for label, n in zip(labels, sizes.values(), strict=True)
        )
        folded = len(stage.workspace.network.nodes) - len(now.workspace.network.nodes)
        folds = f", which folds {counted(folded, 'node')} away" if folded > 0 else ""
        text = f"Pinned {listed(list(parts))}{folds}."
        if gone := [repr(name) for name, at in sizes if at == VALUE]:
            text += f" Stop feeding {listed(gone)}."
        return Rewrite(now.workspace.network.proto, text)

    yield pinned


def _merge(stage: Stage) -> Iterator[Offer]:
    yield lambda: names.merge_dims(stage.editor(), stage.diagnosis.synonyms)


def _opset(stage: Stage) -> Iterator[Offer]:
    nodes = stage.workspace.network.nodes
    remedies = [
        cause.remedy
        for cause in _costly(stage)
        if cause.remedy and all(nodes[node].domain == "" for node in cause.file_nodes)
    ]
    remedies.sort(key=lambda remedy: -(remedy.saves or 0))
    if not (targets := dict.fromkeys(remedy.opset for remedy in remedies if remedy.opset)):
        raise NoCureError("No costly node has a kernel at another opset of ai.onnx.")
    for target in targets:
        yield partial(opset.move_to_opset, stage.editor(), target)


def _cast(stage: Stage) -> Iterator[Offer]:
    """All causes at once, as neighbours may pay only together, and then each alone."""
    groups = [cause.file_nodes for cause in _costly(stage) if cause.code == "no_kernel_type"]
    if not groups:
        raise NoCureError("No costly node lacks only a type.")
    provider, nodes = stage.settings.placement_provider, stage.workspace.network.nodes
    for ids in dict.fromkeys([tuple(node for group in groups for node in group), *groups]):
        chosen = [nodes[node] for node in dict.fromkeys(ids)]
        yield partial(cast.cast_around, stage.editor(), chosen, provider, stage.shapes.type)


def _pool(stage: Stage) -> Iterator[Offer]:
    groups = constants_of(stage.workspace, stage.settings).related("equal_but_separate")
    yield lambda: pool.pool_constants(stage.editor(), groups)


def _costly(stage: Stage) -> list[Cause]:
    return [c for c in placement_of(stage.workspace, stage.settings).causes if c.is_costly]


OFFERS: Mapping[str, Callable[[Stage], Iterator[Offer]]] = {
    "dequantize": _dequantize,
    "shapes": _shapes,
    "names": _names,
    "pin": _pin,
    "merge": _merge,
    "opset": _opset,
    "cast": _cast,
    "pool": _pool,
}
"""For each cure, its rewrites of a stage, the likeliest first. Any step may raise NoCureError."""
