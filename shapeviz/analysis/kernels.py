"""ORT's kernel registries, and its rule for matching a node to a kernel.

The tables in `tables/` are dumped from ORT's own binaries: see docs/placement.md.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from shapeviz.graph import Network, Node, ValueType

PROVIDERS = ("cpu", "cuda", "webgpu")
"""The providers that have a table."""

TypeOf: TypeAlias = Callable[[str], ValueType | None]
SlotTypes: TypeAlias = tuple[str | None, ...]
"""For each slot of a node: its type's text, "" if it is omitted, or None if it is not known."""


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    """One entry of a provider's registry. Pairs are (input slot, output slot)."""

    first: int
    last: int | None
    types: Mapping[str, Sequence[str]]
    cpu_inputs: frozenset[int]
    """The slots that a device kernel reads from host memory."""
    cpu_outputs: frozenset[int]
    alias: tuple[tuple[int, int], ...]
    may_inplace: tuple[tuple[int, int], ...]
    variadic_alias: tuple[int, int] | None
    """Input `i + first` aliases output `i + second`, for every i."""

    def covers(self, since: int) -> bool:
        """An open-ended kernel serves one version of the schema, not all later ones."""
        return self.first <= since <= (self.last or self.first)


@dataclass(frozen=True, slots=True)
class Schema:
    """One version of an operator. Each formal parameter is (its type parameter, its name)."""

    since: int
    inputs: Sequence[Sequence[str]]
    outputs: Sequence[Sequence[str]]

    def bound_type(self, parameter: str, inputs: SlotTypes, outputs: SlotTypes) -> str | None:
        """The type of the first present value that a kernel's constraint applies to."""
        for formals, actuals in ((self.inputs, inputs), (self.outputs, outputs)):
            for formal, actual in zip(formals, actuals, strict=False):
                if parameter in formal and actual:
                    return actual
        return None


def find_kernel(provider: str, node: Node, network: Network, type_of: TypeOf) -> Kernel | None:
    """The kernel that ORT would pick. A type that is not known matches any kernel."""
    return match_kernel(
        provider,
        node.domain,
        node.op_type,
        network.opsets.get(node.domain, 1),
        _slot_types(node.inputs, type_of),
        _slot_types(node.outputs, type_of),
    )


def _slot_types(values: Sequence[str], type_of: TypeOf) -> SlotTypes:
    return tuple([name and type_text(type_of(name)) for name in values])


def type_text(found: ValueType | None) -> str | None:
    return found.text if found and found.elem_type else None


@lru_cache(maxsize=4096)
def match_kernel(
    provider: str, domain: str, op_type: str, opset: int, inputs: SlotTypes, outputs: SlotTypes
) -> Kernel | None:
    schema = schema_of(domain, op_type, opset)
    if schema is None:
        return None
    for kernel in kernels_of(provider, domain, op_type):
        if kernel.covers(schema.since) and not any(mismatches(kernel, schema, inputs, outputs)):
            return kernel
    return None


def mismatches(
    kernel: Kernel, schema: Schema, inputs: SlotTypes, outputs: SlotTypes
) -> Iterator[tuple[str, str]]:
    """Each type parameter that the kernel cannot serve, with the type that the node gives it."""
    for parameter, allowed in kernel.types.items():
        if (actual := schema.bound_type(parameter, inputs, outputs)) and actual not in allowed:
            yield parameter, actual


def schema_of(domain: str, op_type: str, opset: int) -> Schema | None:
    return next((s for s in reversed(schemas_of(domain, op_type)) if s.since <= opset), None)


def schemas_of(domain: str, op_type: str) -> tuple[Schema, ...]:
    """Oldest first. Empty for an operator that ORT does not know."""
    rows = _rows("schemas").get((domain, op_type), ())
    return tuple(Schema(row["since"], row["inputs"], row["outputs"]) for row in rows)


def latest_opset(domain: str) -> int:
    """The newest opset of a domain that the tables know."""
    return max(
        (rows[-1]["since"] for (d, _), rows in _rows("schemas").items() if d == domain), default=0
    )


@lru_cache(maxsize=2048)
def kernels_of(provider: str, domain: str, op_type: str) -> tuple[Kernel, ...]:
    """In the order that ORT tries them."""
    return tuple(
        Kernel(
            row["versions"][0],
            row["versions"][1],
            row["types"],
            frozenset(row.get("cpu_inputs", ())),
            frozenset(row.get("cpu_outputs", ())),
            tuple(map(tuple, row.get("alias", ()))),
            tuple(map(tuple, row.get("may_inplace", ()))),
            tuple(row["variadic_alias"]) if "variadic_alias" in row else None,
        )
        for row in _rows(provider).get((domain, op_type), ())
    )


def table_version(provider: str) -> str:
    """The release of ORT that a provider's table was dumped from."""
    return str(_table(provider)["versions"]["onnxruntime"])


@cache
def _table(name: str) -> Any:
    return json.loads((Path(__file__).with_name("tables") / f"{name}.json").read_bytes())


@cache
def _rows(name: str) -> dict[tuple[str, str], list[Any]]:
    rows: dict[tuple[str, str], list[Any]] = {}
    for row in _table(name) if name == "schemas" else _table(name)["kernels"]:
        rows.setdefault((row["domain"], row["op"]), []).append(row)
    return rows
