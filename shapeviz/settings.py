"""The one settings object that Python, the widget, the command line and saved HTML share."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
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
            placement and `cpu` for the memory plan.
        provider_options: The provider's options, as ORT takes them.
        level: The graph optimisation level: `disabled`, `basic`, `extended` or `all`.
        sizes: A shape string, a dict of dim or input names, or a list of those. Later ones win.
        free_dimension_overrides: Dim names that the session pins before it optimises.
        reuse: ORT's `enable_mem_reuse`.
        pattern: ORT's `enable_mem_pattern`.
    """

    provider: str | None = None
    provider_options: Pairs = ()
    level: str = "all"
    sizes: Any = ()
    free_dimension_overrides: Pairs = ()
    reuse: bool = True
    pattern: bool = True

    def __post_init__(self) -> None:
        # Every field becomes hashable, so that settings can key a cache.
        normal = {
            "provider": self.provider and short_provider_name(self.provider),
            "provider_options": tuple((k, str(v)) for k, v in dict(self.provider_options).items()),
            "level": _checked_level(self.level),
            "sizes": _size_items(self.sizes),
            "free_dimension_overrides": _checked_overrides(self.free_dimension_overrides),
        }
        for name, value in normal.items():
            object.__setattr__(self, name, value)

    @property
    def placement_provider(self) -> str:
        return self.provider or "cuda"

    @property
    def memory_provider(self) -> str:
        return self.provider or "cpu"

    @property
    def size_items(self) -> tuple[SizeItem, ...]:
        return tuple(self.sizes)

    def replace(self, **changes: Any) -> Settings:
        """A copy with some fields changed."""
        names = [field.name for field in dataclasses.fields(self)]
        if unknown := [name for name in changes if name not in names]:
            raise SettingsError(f"No setting named {unknown[0]!r}. Use one of: {', '.join(names)}.")
        return dataclasses.replace(self, **changes)


def short_provider_name(name: str) -> str:
    """`CUDAExecutionProvider` and `CUDA` both give `cuda`."""
    return name.strip().lower().removesuffix("executionprovider")


def _checked_level(level: str) -> str:
    if (name := str(level).strip().lower()) not in LEVELS:
        raise SettingsError(f"No optimisation level {level!r}. Use one of: {', '.join(LEVELS)}.")
    return name


def _checked_overrides(overrides: Pairs) -> tuple[tuple[str, int], ...]:
    pairs = tuple(dict(overrides).items())
    for name, size in pairs:
        if not isinstance(size, int) or size < 0:
            raise SettingsError(f"The override of {name!r} is {size!r}. Give a whole number.")
    return pairs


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
