"""Sizes as the user asked for them, before they are checked against a model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Extent:
    """A size, an inclusive range, or both. With nothing set it is "?": any size."""

    value: int | None = None
    low: int | None = None
    high: int | None = None


@dataclass(frozen=True, slots=True)
class InputShape:
    """The axes of one input. No name means every input; no dims means any rank."""

    name: str | None
    dims: tuple[Extent, ...] | None


@dataclass(frozen=True, slots=True)
class NamedExtent:
    """The size of a named dim, or the value of a scalar integer input."""

    name: str
    extent: Extent
    by_denotation: bool = False


SizeEntry = InputShape | NamedExtent


@dataclass(frozen=True, slots=True)
class SizeRequest:
    """Entries in the order given: where two speak of one dim, the later wins."""

    entries: tuple[SizeEntry, ...] = ()
    unspecified_are_one: bool = False
