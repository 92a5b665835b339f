"""Compute each stage once, even when several threads ask for it."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Cache:
    """A failed or interrupted computation is not kept, so asking again tries again."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            lock, result = self._entries.setdefault(key, (threading.Lock(), []))
            self._entries.move_to_end(key)
            if self._most is not None and len(self._entries) > self._most:
                self._entries.popitem(last=False)
        with lock:
            if not result:
                result.append(compute())
        return cast(T, result[0])
