"""What to change for each cause, and the copies that it saves, found by predicting again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from shapeviz.analysis.kernels import Kernel, kernels_of, match_kernel
from shapeviz.analysis.placement.causes import Group
from shapeviz.analysis.placement.declines import is_quantisation, short_type
from shapeviz.analysis.placement.records import Copy, Partitioning, Reason, provider_title
from shapeviz.analysis.placement.survey import Survey, survey
from shapeviz.analysis.quantised import float_form
from shapeviz.analysis.widening import is_max_of_zero, widened
from shapeviz.cures import ON_REQUEST
from shapeviz.graph import Node, Value
from shapeviz.words import counted, listed

RemedyKind = Literal[
    "dequantize", "change_opset", "cast", "change_attribute", "replace_op", "pin", "fix_sizes"
]

_ACTIONS: dict[RemedyKind, str] = {
    "dequantize": "Dequantising",
    "change_opset": "Moving to opset {opset}",
    "cast": "Casting",
    "change_attribute": "Changing the attribute",
    "replace_op": "Replacing the operator",
    "pin": "Pinning the sizes",
    "fix_sizes": "Fixing the data-dependent sizes",
}
_BY_HAND: dict[RemedyKind, str] = {
    "dequantize": "The float model",
    "cast": "Another type",
    "pin": "Folding the shapes",
}
_PLAIN = Kernel(1, None, {}, frozenset(), frozenset(), (), (), None)
_QUANTISED = (
    "DynamicQuantize",
    "MatMulInteger",
    "ConvInteger",
    "QLinear",
    "QGemm",
    "QAttention",
    "QEmbed",
)
_EIGHT_BITS = ("tensor(int8)", "tensor(uint8)")
_FROM_SHAPES = ("cpu_preferred", "host_input", "host_output")
_RANDOM = ("Random", "Multinomial", "Bernoulli", "Dropout")


@dataclass(frozen=True, eq=False)
class Remedy:
    """Causes that one change cures share one object, and so its saving.

    Attributes:
        saved, added: The copies that would go and come. None where no table can tell.
        opset: For `change_opset`, the opset to move to.
        cure: The cure of `fix` that makes this change, if one can.
    """

    kind: RemedyKind
    text: str
    saved: tuple[Copy, ...] | None = None
    added: tuple[Copy, ...] = ()
    opset: int | None = None
    cure: str | None = None

    @property
    def action(self) -> str:
        """The remedy in a few words, to start a sentence."""
        actions = _ACTIONS if self.cure else _ACTIONS | _BY_HAND
        return actions[self.kind].format(opset=self.opset)

    @property
    def saves(self) -> int | None:
        """How many fewer copies there would be."""
        return None if self.saved is None else len(self.saved) - len(self.added)


def unpredicted_remedy(group: Group, nodes: Sequence[Node], provider: str) -> Remedy | None:
    """For a provider that has no table."""
    if not group.nodes:
        return None
    op_type = nodes[group.nodes[0]].op_type
    return Remedy("replace_op", _replacement_text(op_type, provider))


def _replacement_text(op_type: str, provider: str) -> str:
    return (
        f"Export {op_type} as operators that {provider_title(provider)} takes, "
        "or move it out of the model."
    )


class Remedies:
    """The remedies for one partitioning. Each is predicted once, when it is first needed.

    Args:
        baseline: What `predict` makes of `found`.
        pinnable: Gives the values whose shape is fixed once the model's free dims are pinned,
            and the scalar inputs that can be pinned too.
    """

    def __init__(
        self,
        found: Survey,
        predict: Callable[[Survey], Partitioning],
        baseline: Partitioning,
        pinnable: Callable[[], tuple[Callable[[str], bool], Iterable[str]]],
    ) -> None:
        self._survey, self._predict, self._baseline = found, predict, baseline
        self._pinnable = pinnable
        self._nodes = found.network.nodes
        self._at_opset: dict[tuple[str, int], Remedy] = {}

    def of(self, group: Group) -> Remedy | None:
        if group.code in ("forced", "backward_fallback", "unexplained"):
            return None
        node = self._nodes[group.nodes[0]]
        if group.code in _FROM_SHAPES or (group.on_shapes and group.copies):
            remedy = self._for_shapes(group)
            if group.code in _FROM_SHAPES or _cured(group, remedy):
                return remedy
        reason = self._survey.declined.get(node.id)
        if reason is None:
            return unpredicted_remedy(group, self._nodes, self._survey.provider)
        if not is_quantisation(node) and self._quantised.issuperset(group.nodes):
            return self._dequantize
        if remedy_at_opset := self._change_opset(group, node.domain, reason):
            return remedy_at_opset
        if is_quantisation(node):
            return self._dequantize
        return self._for_kernel(group, node, reason)

    def _remedy(
        self, kind: RemedyKind, text: str, cured: Survey, cure: str | None = None
    ) -> Remedy:
        before, after = self._baseline, self._predict(cured)
        saved, added = before.copies_not_in(after), after.copies_not_in(before)
        # `fix` keeps a cure that adds copies only if it is one that the user decides on.
        is_kept = len(added) <= len(saved) or cure in ON_REQUEST
        return Remedy(kind, text, saved, added, cure=cure if is_kept else None)

    def _taking(self, nodes: Iterable[int], own_kernels: bool) -> Survey:
        """The survey if the provider took these nodes."""
        kernels, declined = list(self._survey.kernels), dict(self._survey.declined)
        for node in map(self._nodes.__getitem__, nodes):
            own = kernels_of(self._survey.provider, node.domain, node.op_type)
            kernels[node.id] = kernels[node.id] or (own[-1] if own and own_kernels else _PLAIN)
            declined.pop(node.id, None)
        return replace(self._survey, kernels=tuple(kernels), declined=declined)

    @cached_property
    def _quantised(self) -> set[int]:
        """The quantised operators, and the nodes that pass their 8-bit values on."""
        found, values = set[int](), set[str]()
        for node in self._nodes:
            is_own = node.op_type.startswith(_QUANTISED) or is_quantisation(node)
            if is_own or not values.isdisjoint(node.inputs):
                found.add(node.id)
                values.update(v for v in node.outputs if self._survey.types[v] in _EIGHT_BITS)
        return found

    @cached_property
    def _dequantize(self) -> Remedy:
        found = self._survey
        nodes = [node for node in found.declined if node in self._quantised]
        cured = self._taking(nodes, own_kernels=False)
        if any(float_form(found.network, self._nodes[node]) for node in nodes):
            text = (
                "Use the float model, or dequantise this one: these integer kernels are the CPU's."
            )
            return self._remedy("dequantize", text, cured, "dequantize")
        text = "Use the float model that this one was made from: fix cannot undo its quantisation."
        return self._remedy("dequantize", text, cured)

    def _for_kernel(self, group: Group, node: Node, reason: Reason) -> Remedy:
        if reason.type:
            return self._cast(group, reason, reason.type)
        if reason.attribute:
            text = f"Export {node.op_type} without this use of {reason.attribute}."
            return self._remedy("change_attribute", text, self._taking(group.nodes, True))
        text = _replacement_text(node.op_type, self._survey.provider)
        return self._remedy("replace_op", text, self._taking(group.nodes, False))

    def _cast(self, group: Group, reason: Reason, missing: str) -> Remedy:
        found, cured = self._survey, self._taking(group.nodes, True)
        ops = listed(list(dict.fromkeys(self._nodes[n].op_type for n in group.nodes)), 3)
        reasons = [found.declined.get(n, reason) for n in group.nodes]
        common = [short_type(t) for t in reason.types if all(t in r.types for r in reasons)]
        types = " or ".join(_nearest_types(short_type(missing), common)) or "a type with a kernel"
        opset = found.network.opsets.get("", 1)
        if not match_kernel(found.provider, "", "Cast", opset, (missing,), (None,)):
            text = (
                f"Export the model with {types} in place of {short_type(missing)}, if the values "
                f"fit: {provider_title(found.provider)} has no Cast for it either."
            )
            return self._remedy("cast", text, cured)
        text = f"Cast around {ops}, to {types}, if the values fit."
        is_exact = any(map(self._casts_exactly, group.nodes))
        return self._remedy("cast", text, cured, "cast" if is_exact else None)

    def _casts_exactly(self, node_id: int) -> bool:
        found, node = self._survey, self._nodes[node_id]
        inputs, outputs = (tuple(map(found.types.get, ids)) for ids in (node.inputs, node.outputs))
        call = node, found.network.opsets.get(node.domain, 1), found.provider, inputs, outputs
        return bool(widened(*call)) or is_max_of_zero(*call)

    def _change_opset(self, group: Group, domain: str, reason: Reason) -> Remedy | None:
        """The better of the nearest opsets, below and above, that serve the whole group."""
        declined, opset = self._survey.declined, reason.opset or 0
        serving = set(reason.opsets).intersection(
            *{declined.get(node, reason).opsets for node in group.nodes}
        )
        nearest = (
            min((other for other in serving if other > opset), default=None),
            max((other for other in serving if other < opset), default=None),
        )
        remedies = [self._opset_remedy(domain, other) for other in nearest if other]
        best = max(remedies, key=lambda remedy: remedy.saves or 0, default=None)
        return best if best and ((best.saves or 0) > 0 or not best.added) else None

    def _opset_remedy(self, domain: str, opset: int) -> Remedy:
        if (domain, opset) not in self._at_opset:
            old = self._survey
            new = survey(
                old.network, old.provider, old.types, {**old.network.opsets, domain: opset}
            )
            forced = {n: why for n, why in old.declined.items() if why.code == "forced"}
            cured = replace(old, kernels=new.kernels, declined={**new.declined, **forced})
            text = f"Export or convert the model to opset {opset}{domain and f' of {domain}'}."
            remedy = self._remedy("change_opset", text, cured, None if domain else "opset")
            self._at_opset[domain, opset] = replace(remedy, opset=opset)
        return self._at_opset[domain, opset]

    def _for_shapes(self, group: Group) -> Remedy:
        if _cured(group, self._pin) == len(group.copies):
            return self._pin
        return max(self._pin, self._fix_sizes, key=lambda remedy: _cured(group, remedy))

    @cached_property
    def _pin(self) -> Remedy:
        has_fixed_shape, scalars = self._pinnable()
        cured, network = self._folding(has_fixed_shape, scalars), self._survey.network
        if not scalars and all(_is_fixed(network.values[name]) for name in network.inputs):
            return self._remedy("pin", "Fold the shape arithmetic: the sizes are fixed.", cured)
        text = "Pin the free dims and scalar inputs, and fold the arithmetic that this frees."
        return self._remedy("pin", text, cured, "pin")

    @cached_property
    def _fix_sizes(self) -> Remedy:
        on_host = {
            node.inputs[slot]
            for node, kernel in zip(self._nodes, self._survey.kernels, strict=True)
            for slot in (kernel.cpu_inputs if kernel else ())
            if slot < len(node.inputs)
        }
        alone = self._pin.saves or 0
        by_pinning = f" (pinning alone saves {counted(alone, 'copy', 'copies')})" * (alone > 0)
        text = (
            "Replace the sizes and conditions that the model computes from data with fixed ones "
            f"(pad to a maximum), and pin the free dims{by_pinning}."
        )
        seeds = on_host.union(self._pinnable()[1])
        return self._remedy("fix_sizes", text, self._folding(lambda _: True, seeds))

    def _folding(self, has_fixed_shape: Callable[[str], bool], seeds: Iterable[str]) -> Survey:
        """The survey if constant folding knew these shapes and values."""
        known = {"", *seeds}
        fixed = known | {v.id for v in self._survey.network.values.values() if v.constant}
        for node in self._nodes:
            if node.op_type in ("Shape", "Size") and node.inputs:
                folds = node.inputs[0] in fixed or has_fixed_shape(node.inputs[0])
            else:
                folds = fixed.issuperset(node.reads) and not known.isdisjoint(node.reads)
            if folds and not node.op_type.startswith(_RANDOM):
                known.update(node.outputs)
                fixed.update(node.outputs)
        return replace(self._survey, known=frozenset(known))


def _is_fixed(value: Value) -> bool:
    shape = value.declared.shape if value.declared else None
    return shape is not None and all(isinstance(dim, int) for dim in shape)


def _cured(group: Group, remedy: Remedy) -> int:
    saved = {copy.key for copy in remedy.saved or ()}
    return sum(copy.key in saved for copy in group.copies)


def _nearest_types(missing: str, available: Sequence[str]) -> list[str]:
    """Up to two, those of the same kind first."""
    order = ("int64", "int32", "float") if "int" in missing or missing == "bool" else ("float",)
    return [name for name in (*order, "double") if name in available][:2]
