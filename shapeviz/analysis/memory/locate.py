"""From ORT's error message back to the two tensors."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from shapeviz.analysis.memory.bad_reuse import ORT_MESSAGE, BadReuse, declarations
from shapeviz.analysis.memory.planner import Plan
from shapeviz.analysis.origins import Origins
from shapeviz.errors import SettingsError
from shapeviz.graph import DeclaredDim


def locate(
    message: str, plan: Plan, origins: Origins, known: Sequence[BadReuse]
) -> tuple[BadReuse, ...]:
    """In the order of running. The message's node and the `known` bad reuses narrow the choice."""
    found = ORT_MESSAGE.search(" ".join(message.split()))
    if not found:
        raise SettingsError(
            'That is not ORT\'s "Shape mismatch attempting to re-use buffer". '
            "Paste the message with both of its shapes."
        )
    owner_shape, tenant_shape = (
        tuple(map(int, re.findall(r"\d+", side))) for side in found.groups()
    )
    pairs = list(_fitting(plan, owner_shape, tenant_shape))
    nodes = plan.program.network.nodes
    # The innermost node is named last. An unnamed one has an empty name.
    for name in re.findall(r"Name:\\?'(.*?)\\?'", message)[-1:]:
        pairs = [(t, n) for t, n in pairs if n is not None and nodes[n].name == name] or pairs
    suspected = {reuse.tenant for reuse in known}
    pairs = [pair for pair in pairs if pair[0] in suspected] or pairs
    fails = math.prod(tenant_shape) > math.prod(owner_shape)
    reuses = []
    for tenant, node in pairs:
        dims = zip(plan.planned_shape(tenant), owner_shape, tenant_shape, strict=False)
        name = next((dim for dim, a, b in dims if a != b and isinstance(dim, str)), None)
        choice = plan.choices[tenant]
        reuses.append(
            BadReuse(
                "error" if fails else "warning", "sizes", choice.owner, tenant, node, owner_shape,
                tenant_shape, name, declarations(origins, name), None, fails, fails,
                choice.decision == "in_place",
            )
        )  # fmt: skip
    return tuple(reuses)


def _fitting(
    plan: Plan, owner_shape: tuple[int, ...], tenant_shape: tuple[int, ...]
) -> Iterator[tuple[str, int | None]]:
    """Each tensor that takes over a buffer and can have these shapes, with its node."""
    values = plan.program.network.values
    for tenant, choice in plan.choices.items():
        if choice.decision in ("reuse", "in_place"):
            owner, own = plan.planned_shape(choice.owner), plan.planned_shape(tenant)
            # A number may be declared wrongly, but hardly for both.
            is_near = _fits(owner, owner_shape) or _fits(own, tenant_shape)
            if is_near and (len(owner), len(own)) == (len(owner_shape), len(tenant_shape)):
                yield tenant, values[tenant].producer if tenant in values else None


def _fits(planned: tuple[DeclaredDim, ...], shape: tuple[int, ...]) -> bool:
    return all(not isinstance(dim, int) or dim == n for dim, n in zip(planned, shape, strict=False))
