"""Find the constants that hold the same values, reading as little of the weights as that takes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from shapeviz.graph import Constant, Network
from shapeviz.graph.equality import Equalities, Place
from shapeviz.reading.weights import digest

T = TypeVar("T")

# Trained weights differ within their first few values, so only true copies are read to the end.
_HEAD_BYTES = 4096


def compare_constants(network: Network) -> Equalities:
    """Values are equal when their type, shape and bits are: so NaN equals NaN, and 0 is not -0."""
    constants = {value.id: value.constant for value in network.values.values() if value.constant}

    def digest_of(place: Place, most_bytes: int | None) -> bytes | None:
        return digest(constants[place[0]], most_bytes)

    equal: list[tuple[Place, ...]] = []
    unknown: list[tuple[Place, ...]] = []
    for alike in _grouped(constants, lambda name: _kind(constants[name])).values():
        same_range = _grouped(alike, lambda name: _range(constants[name]) or name)
        places = [tuple(names) for names in same_range.values()]
        size = constants[alike[0]].size_bytes
        sets, unread = [places], []
        for most_bytes in (_HEAD_BYTES, None) if (size or 0) > _HEAD_BYTES else (None,):
            tied, sets = [s for s in sets if len(s) > 1], [s for s in sets if len(s) == 1]
            for candidates in tied:
                found = _grouped(candidates, functools.partial(digest_of, most_bytes=most_bytes))
                unread += found.pop(None, [])
                sets += found.values()
        sets += [[place] for place in unread]
        equal += [tuple(found) for found in sets if len(found) > 1 or len(found[0]) > 1]
        unknown += [tuple(unread)] if unread else []
    return Equalities(tuple(equal), tuple(unknown))


def _kind(constant: Constant) -> tuple[int, tuple[int, ...]]:
    return constant.elem_type, constant.shape


def _range(constant: Constant) -> Hashable:
    stored = constant.stored
    if stored is None or not stored.length:
        return None
    return stored.file or stored.location, stored.offset, stored.length


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
