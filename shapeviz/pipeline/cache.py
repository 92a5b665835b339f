"""Compute each stage once, even when several threads ask for it."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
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
                with collector_paused():
                    result.append(compute())
        return cast(T, result[0])


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Stages make many small objects and no garbage. Looking for some takes a third of the time."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield
