"""What the explorer needs to know of the notebook around it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from IPython.core.getipython import get_ipython

_on_rerun: dict[str, list[Callable[[], None]]] = {}


def _request() -> dict[str, Any]:
    """The message that the kernel is serving, or nothing outside a kernel."""
    kernel = getattr(get_ipython(), "kernel", None)
    return dict(kernel.get_parent()) if kernel else {}


def has_browser() -> bool:
    """False in a terminal, and under nbconvert or papermill, which refuse input as no one is there.

    Voilà runs cells as those do, and still shows widgets.
    """
    content = _request().get("content")
    if content is None:
        return False
    return bool(content.get("allow_stdin", True)) or "VOILA_REQUEST_URL" in os.environ


def when_cell_runs_again(callback: Callable[[], None]) -> None:
    """It does nothing outside a cell. Another thread would see whichever cell ran last."""
    shell, cell = get_ipython(), _request().get("metadata", {}).get("cellId")
    if shell and cell and threading.current_thread() is threading.main_thread():
        _listen()
        forget = partial(_forget_result, shell, shell.displayhook.prompt_count)
        _on_rerun.setdefault(cell, []).extend([callback, forget])


def _forget_result(shell: Any, number: int) -> None:
    """IPython's history would keep a whole model for each run of a cell that ends in one."""
    history = shell.history_manager.output_hist
    if type(result := history.get(number)).__module__.startswith("shapeviz."):
        del history[number]
        for names in (shell.user_ns, shell.user_ns_hidden):
            if names.get(f"_{number}") is result:
                del names[f"_{number}"]


@cache
def _listen() -> None:
    def before_cell(_: object) -> None:
        metadata = _request().get("metadata", {})
        for cell in (metadata.get("cellId"), *metadata.get("deletedCells", ())):
            for callback in _on_rerun.pop(cell, ()):
                callback()

    if shell := get_ipython():
        shell.events.register("pre_run_cell", before_cell)


def close_all(widget: Any) -> None:
    """Close a widget and all that it holds: ipywidgets keeps each one until it is closed."""
    for child in getattr(widget, "children", ()):
        close_all(child)
    for part in (getattr(widget, "style", None), widget.layout, widget):
        if part is not None and hasattr(part, "close"):
            part.close()
