"""What ORT was seen to do: in a session that shapeviz made, in a log, or in a profile."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Decline: TypeAlias = Literal["no_kernel", "refused", "cpu_preferred"]
SeenCopy: TypeAlias = tuple[str, Literal["to_host", "to_device"]]

MEMCPY_OPS = ("MemcpyFromHost", "MemcpyToHost")


@dataclass(frozen=True, slots=True)
class Placed:
    """One node, as ORT names it.

    Attributes:
        op_type: Empty where the line does not give it.
        provider: A short name.
        place: The node's graph path, flattened, and its first output. Only a session gives it.
        decline: Why the preferred provider left it, if ORT said.
        microseconds: Its time in one run of a profile.
    """

    op_type: str
    name: str
    provider: str
    place: tuple[str, ...] = ()
    decline: Decline | None = None
    microseconds: float | None = None


@dataclass(frozen=True)
class Sighting:
    """One session.

    Attributes:
        providers: In order of preference.
        nodes: Memcpy nodes are left out.
        everything_on: The provider, if ORT said that one has all nodes and listed none.
        copies: The tensors that were copied. None if they are not named, as in a profile.
        copy_count: How many Memcpy nodes there were, if that is known.
        copy_microseconds: Their time in one run of a profile.
        level: The optimisation level, if it is stated.
        is_cut_off: The list of nodes ends early, or is missing.
        failures: What ORT said of providers that did not load.
        notes: What else ORT said that the user should see.
    """

    kind: Literal["session", "log", "profile"]
    providers: tuple[str, ...]
    nodes: tuple[Placed, ...] = ()
    everything_on: str | None = None
    copies: tuple[SeenCopy, ...] | None = None
    copy_count: int | None = None
    copy_microseconds: float | None = None
    level: str | None = None
    is_cut_off: bool = False
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def by_preference(providers: Iterable[str]) -> tuple[str, ...]:
    """Logs and profiles do not keep the order. CUDA backs up those that compile; the CPU, all."""
    return tuple(sorted(dict.fromkeys(providers), key=lambda name: (name == "cpu", name == "cuda")))
