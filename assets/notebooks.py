"""Run the lessons and store their outputs: `python -m assets.notebooks [NOTEBOOK ...]`."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
# Progress bars and the hub's advice to log in are no part of a lesson.
_QUIET_HUB = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_VERBOSITY": "error"}


def execute(notebook: nbformat.NotebookNode) -> None:
    """Run it in an empty folder, and keep nothing that tells of this machine."""
    client = NotebookClient(
        notebook, timeout=600, record_timing=False, store_widget_state=False, coalesce_streams=True
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        client.execute(cwd=folder, env=os.environ | _QUIET_HUB)
    notebook.metadata.language_info = {"name": "python"}


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or LESSONS):
        lesson = nbformat.read(path, as_version=4)
        execute(lesson)
        nbformat.write(lesson, path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
