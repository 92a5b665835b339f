"""Work in the background, where a newer job makes the older ones pointless."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from shapeviz.pipeline.cache import collector_paused


class Latest:
    """Runs one job at a time. A job is a generator, dropped at its next yield once stale."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next: Iterator[None] | None = None
        self._idle = threading.Event()
        self._idle.set()

    def submit(self, job: Iterator[None]) -> None:
        with self._lock:
            self._next = job
            if self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._work, daemon=True).start()

    def wait(self) -> None:
        self._idle.wait()

    def _work(self) -> None:
        try:
            while job := self._take():
                with collector_paused():
                    for _ in job:
                        if self._next is not None:
                            break
        except BaseException:
            self._idle.set()
            raise

    def _take(self) -> Iterator[None] | None:
        with self._lock:
            job, self._next = self._next, None
            if job is None:
                self._idle.set()
            return job
