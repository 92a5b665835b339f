"""The compact form in which a scene lists many items that have few distinct values."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias, TypeVar

Part: TypeAlias = Any
"""A piece of a scene, ready for JSON. `render/static/parts.d.ts` gives the shape of each."""

T = TypeVar("T", bound=Hashable)


def shared(items: Iterable[T], spell: Callable[[T], object] | None = None) -> Part:
    """Item `i` is `list[of[i]]`. `spell` runs once for each distinct item."""
    distinct: dict[T, int] = {}
    of = [distinct.setdefault(item, len(distinct)) for item in items]
    return {"of": of, "list": list(map(spell, distinct) if spell else distinct)}
