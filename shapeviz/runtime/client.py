"""Run jobs in worker processes, under limits, so that ORT cannot take the notebook with it."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapeviz import limits
from shapeviz.errors import OrtError
from shapeviz.words import size_text

if TYPE_CHECKING:
    import psutil

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 60
INSTALL_HINT = "Install it with `pip install onnxruntime`, or the [cpu] extra"


class OrtAbsentError(OrtError):
    """No flavour of ONNX Runtime can be imported."""


class _Worker:
    def __init__(self, python: str) -> None:
        self.python = python
        try:
            self.process = subprocess.Popen(
                [python, str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="ascii",
                errors="replace",
                env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"},
                # A notebook's interrupt goes to the kernel's whole process group.
                start_new_session=True,
            )
        except OSError as error:
            raise OrtError(f"Cannot start {python}: {error.strerror}.") from error
        self.replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.idle_since = time.monotonic()
        self._family: list[psutil.Process] | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith("{") and line.endswith(
                    "}\n"
                ):  # Not a start-up script's chatter.
                    self.replies.put(line)
        self.replies.put("")

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # A dead worker is reported by its empty reply.
            print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (line := self._wait()):
            raise OrtError(f"ONNX Runtime crashed (exit status {self.stop()}).")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _wait(self) -> str:
        deadline = time.monotonic() + limits.ORT_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                return self.replies.get(timeout=_POLL_SECONDS)
            self._check_memory()
        raise OrtError(f"ONNX Runtime was stopped after {limits.ORT_SECONDS} seconds.")

    def _check_memory(self) -> None:
        import psutil

        with contextlib.suppress(psutil.Error):
            # On Windows, a virtual environment's python.exe only starts the real one.
            if self._family is None:
                own = psutil.Process(self.process.pid)
                self._family = [own, *own.children()]
            used = sum(member.memory_info().rss for member in self._family if member.is_running())
            # Measured each time, since other workers and the notebook draw on the same memory.
            if used > (used + psutil.virtual_memory().available) * limits.ORT_MEMORY_SHARE:
                raise OrtError(f"ONNX Runtime was stopped at {size_text(used)} of memory.")

    def stop(self) -> int:
        assert self.process.stdin
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        _alive.discard(self)
        return self.process.wait()


_lock = threading.Lock()
_idle: list[_Worker] = []
_alive: set[_Worker] = set()
_reaper_running = threading.Event()


def warm_up(count: int = 1) -> None:
    """Start workers now, so that they import ORT while this process does something else."""
    for worker in [_take(sys.executable) for _ in range(count)]:
        _give_back(worker)


def run_job(job: str, python: str | None = None, **arguments: Any) -> dict[str, Any]:
    """The reply of one of `worker.py`'s jobs, with `ort_version`. Raises OrtError."""
    worker = _take(python or sys.executable)
    try:
        reply = worker.ask({"job": job, "seconds": limits.ORT_SECONDS, **arguments})
    except BaseException:
        worker.stop()
        raise
    if "absent" in reply:
        worker.stop()  # A new one will see a package that has been installed since.
        raise OrtAbsentError(f"ONNX Runtime cannot be imported ({reply['absent']}).")
    _give_back(worker)
    if "error" in reply:
        raise OrtError(f"ONNX Runtime {reply['ort_version']} refused: {_gist(reply['error'])}")
    return reply


def _gist(message: str) -> str:
    """ORT's message without its status code, our scratch path and its C++ location."""
    message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(message.split()))
    message = re.sub(r"Load model from .*? failed:\s*", "", message)
    return re.sub(r"\S+\.(?:cc|cpp|h):\d+ [^(]{0,200}\([^)]*\)(?: const)? ", "", message)[:600]


def _take(python: str) -> _Worker:
    with _lock:
        for worker in _idle:
            if worker.python == python and worker.process.poll() is None:
                _idle.remove(worker)
                return worker
    worker = _Worker(python)
    _alive.add(worker)
    return worker


def _give_back(worker: _Worker) -> None:
    with _lock:
        worker.idle_since = time.monotonic()
        _idle.append(worker)
        is_first = not _reaper_running.is_set()
        _reaper_running.set()
    if is_first:
        threading.Thread(target=_reap, daemon=True).start()


def _reap() -> None:
    """Stop workers that have been idle for long: ORT keeps the memory of its last job."""
    while True:
        time.sleep(_IDLE_SECONDS / 4)
        with _lock:
            for worker in [w for w in _idle if time.monotonic() - w.idle_since > _IDLE_SECONDS]:
                _idle.remove(worker)
                worker.stop()


@atexit.register
def stop_workers() -> None:
    for worker in list(_alive):
        worker.stop()


def _forget_workers() -> None:
    """A forked child shares the workers' pipes, but not the threads that read their replies."""
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    _alive.clear()
    _reaper_running.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_workers)
