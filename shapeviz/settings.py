"""The one settings object that Python, the widget, the command line and saved HTML share."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

from shapeviz.errors import SettingsError

LEVELS = ("disabled", "basic", "extended", "all")

Pairs: TypeAlias = "Mapping[str, Any] | Iterable[tuple[str, Any]]"


@dataclass(frozen=True)
class NamedSize:
    """One entry of a dict of sizes: a dim's or an input's name, and its size, range or shape."""

    name: str
    size: object


SizeItem: TypeAlias = str | NamedSize
"""A string is a shape string or a file's path."""


@dataclass(frozen=True)
class Settings:
    """The ONNX Runtime session to reason about, and the sizes that it is fed.

    Attributes:
        provider: `cuda`, `webgpu`, `cpu` or ORT's own spelling. Left out, it is `cuda` for
            placement and `cpu` for the memory plan. Any other installed provider, or several in
            order of preference (`tensorrt,cuda`), is observed and not predicted.
        provider_options: The provider's options, as ORT takes them.
        level: The graph optimisation level: `disabled`, `basic`, `extended` or `all`.
        sizes: A shape string, a dict of dim or input names, or a list of those. Later ones win.
        free_dimension_overrides: Dim names that the session pins before it optimises.
        reuse: ORT's `enable_mem_reuse`.
        pattern: ORT's `enable_mem_pattern`.
        log: A verbose log or a profile of ORT's, to import the placement from.
        recording: A file from `shapeviz record`, to take the placement from.
        observe: Take the placement from a real session, which needs the provider installed.
        python: Observe with the ORT in this interpreter's environment.
        backward_fallback: What-if: also move to the CPU what computes shape-like inputs.
        backward_limit: That walk stops at a tensor with more elements. With 0 it never stops.
        force_cpu: What-if: op types, node names or first outputs to put on the CPU.
    """

    provider: str | None = None
    provider_options: Pairs = ()
    level: str = "all"
    sizes: Any = ()
    free_dimension_overrides: Pairs = ()
    reuse: bool = True
    pattern: bool = True
    log: str | os.PathLike[str] | None = None
    recording: str | os.PathLike[str] | None = None
    observe: bool = False
    python: str | os.PathLike[str] | None = None
    backward_fallback: bool = False
    backward_limit: int = 100
    force_cpu: Iterable[str] = ()

    def __post_init__(self) -> None:
        # Every field becomes hashable, so that settings can key a cache.
        normal = {
            "provider": ",".join(map(short_provider_name, _names(self.provider, ","))) or None,
            "log": self.log and os.fspath(self.log),
            "recording": self.recording and os.fspath(self.recording),
            "python": self.python and os.fspath(self.python),
            "backward_limit": _checked_limit(self.backward_limit),
            "force_cpu": _names(self.force_cpu, "\n"),
            "provider_options": tuple((k, str(v)) for k, v in _pairs(self.provider_options)),
            "level": _checked_level(self.level),
            "sizes": _size_items(self.sizes),
            "free_dimension_overrides": _checked_overrides(self.free_dimension_overrides),
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)

    @property
    def providers(self) -> tuple[str, ...]:
        """For placement, in order of preference."""
        return tuple((self.provider or "cuda").split(","))

    @property
    def placement_provider(self) -> str:
        return self.providers[0]

    @property
    def memory_provider(self) -> str:
        return self.providers[0] if self.provider else "cpu"

    @property
    def session_file(self) -> str | os.PathLike[str] | None:
        """The log or recording that the placement comes from. A log comes first."""
        return self.log or self.recording

    @property
    def size_items(self) -> tuple[SizeItem, ...]:
        return tuple(self.sizes)

    def replace(self, **changes: Any) -> Settings:
        """A copy with some fields changed."""
        names = [field.name for field in dataclasses.fields(self)]
        if unknown := [name for name in changes if name not in names]:
            raise SettingsError(f"No setting named {unknown[0]!r}. Use one of: {', '.join(names)}.")
        return dataclasses.replace(self, **changes)


def checked_settings(settings: object) -> Settings:
    if not isinstance(settings, Settings):
        raise SettingsError(f"{settings!r} is not a Settings. Make one with shapeviz.Settings().")
    return settings


def short_provider_name(name: str) -> str:
    """`CUDAExecutionProvider` and `CUDA` both give `cuda`."""
    return name.strip().lower().removesuffix("executionprovider")


def _names(given: str | Iterable[str] | None, separator: str) -> tuple[str, ...]:
    names = given.split(separator) if isinstance(given, str) else map(str, given or ())
    return tuple(dict.fromkeys(name for name in names if name.strip()))


def _checked_limit(limit: object) -> int:
    if not isinstance(limit, int) or limit < 0:
        raise SettingsError(f"The backward limit is {limit!r}. Give a number of elements, or 0.")
    return limit


def _checked_level(level: str) -> str:
    if (name := str(level).strip().lower()) not in LEVELS:
        raise SettingsError(f"No optimisation level {level!r}. Use one of: {', '.join(LEVELS)}.")
    return name


def _checked_overrides(overrides: Pairs) -> tuple[tuple[str, int], ...]:
    pairs = _pairs(overrides)
    for name, size in pairs:
        if not isinstance(size, Integral) or not 0 <= int(size) < 2**63:
            raise SettingsError(f"The override of {name!r} is {size!r}. Give a whole number.")
    return tuple((name, int(size)) for name, size in pairs)


def _pairs(given: Pairs) -> tuple[tuple[str, Any], ...]:
    try:
        return tuple(dict(given or ()).items())
    except (TypeError, ValueError):
        raise SettingsError(f"Cannot read names and values from {given!r}. Give a dict.") from None


def _size_items(sizes: Any) -> tuple[SizeItem, ...]:
    match sizes:
        case None:
            return ()
        case str() | os.PathLike():
            return (os.fspath(sizes),)
        case Mapping():
            return tuple(NamedSize(name, _frozen(size)) for name, size in sizes.items())
        case NamedSize():
            return (sizes,)
        case list() | tuple():
            return tuple(item for part in sizes for item in _size_items(part))
    raise SettingsError(f"Cannot read sizes from {sizes!r}. Give a shape string or a dict.")


def _frozen(size: object) -> object:
    if hasattr(size, "tolist"):  # An array or a scalar of numpy's.
        size = size.tolist()
    if isinstance(size, list | tuple):
        return tuple(map(_frozen, size))
    if not isinstance(size, Hashable):
        raise SettingsError(f"Cannot read a size from {size!r}. Give a number, a range or a list.")
    return size
