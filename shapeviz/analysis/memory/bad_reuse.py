"""A buffer that ORT hands to a tensor which need not be of its size, and ORT's words for it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from shapeviz.analysis.memory.explain import short_name
from shapeviz.analysis.origins import Origins
from shapeviz.words import listed

ORT_MESSAGE = re.compile(
    r"Shape mismatch attempting to re-use buffer\.\s*\{([\d,\s]*)\}\s*!=\s*\{([\d,\s]*)\}\.?"
)

Cause: TypeAlias = Literal["sizes", "data", "branch"]
Numbers: TypeAlias = tuple[int | None, ...] | None


@dataclass(frozen=True)
class BadReuse:
    """`owner`, `tenant` and `node` are ids in the planned graph.

    Attributes:
        outcome: What ORT does at the given sizes. A `risk` goes wrong only for its `cause`.
        owner_shape: At the given sizes or, for a risk with a `trigger`, at those.
        dim_name: The name that ORT took for one size. None where a number was declared wrongly.
        declared_on: The axes that the file gives that name: (value id in the file's graph, axis).
        trigger: Sizes at which it goes wrong, as a shape string. None if data decides.
        can_fail: The tenant can be the larger, which ORT refuses. Otherwise it only warns.
        fails_in_ranges: It can be so at the given sizes, or within the given ranges.
    """

    outcome: Literal["error", "warning", "risk"]
    cause: Cause
    owner: str
    tenant: str
    node: int | None
    owner_shape: Numbers
    tenant_shape: Numbers
    dim_name: str | None
    declared_on: tuple[tuple[str, int], ...]
    trigger: str | None
    can_fail: bool
    fails_in_ranges: bool
    is_in_place: bool = False

    @property
    def message(self) -> str:
        """As ORT words it."""
        owner, tenant = (_spelled(shape, ",") for shape in (self.owner_shape, self.tenant_shape))
        return f"Shape mismatch attempting to re-use buffer. {{{owner}}} != {{{tenant}}}."

    @property
    def text(self) -> str:
        tenant = f"{short_name(self.tenant)} [{_spelled(self.tenant_shape, ', ')}]"
        owner = f"{short_name(self.owner)} [{_spelled(self.owner_shape, ', ')}]"
        when = {
            "sizes": f"At {self.trigger}, ORT" if self.outcome == "risk" else "ORT",
            "data": "For some data, ORT",
            "branch": "If its branch runs, ORT",
        }[self.cause]
        does = "will refuse the run" if self.can_fail else "will warn"
        why = "their declared shapes are equal"
        if self.dim_name is not None:
            places = listed([f"{short_name(name)}[{axis}]" for name, axis in self.declared_on], 3)
            why = f"it takes every dim named {self.dim_name!r} for one size"
            why += f" (declared on {places})" if places else ""
        return f"{when} {does}: it gives {tenant} the buffer of {owner}, because {why}."

    @property
    def remedy(self) -> str:
        mend = "Remove the wrong shape from the model's value_info"
        if self.dim_name is not None:
            mend = f"Give each dim named {self.dim_name!r} that can differ a name of its own"
        return f"{mend}{'' if self.is_in_place else ', or set enable_mem_reuse=False'}."

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "text": self.text, "remedy": self.remedy, "message": self.message}


def _spelled(shape: Numbers, comma: str) -> str:
    return comma.join(
        "?" if dim is None else str(dim) for dim in ((None,) if shape is None else shape)
    )


def declarations(origins: Origins, dim_name: str | None) -> tuple[tuple[str, int], ...]:
    """Inputs come first."""
    return tuple(
        (value.id, axis)
        for value in (origins.file.values.values() if dim_name is not None else ())
        for axis, dim in enumerate((value.declared and value.declared.shape) or ())
        if dim == dim_name
    )
