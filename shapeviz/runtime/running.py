"""Run a model on the CPU, in a worker, and bring its outputs back."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

from shapeviz.runtime.client import run_job
from shapeviz.runtime.feeds import Feeds


def run_model(
    model: Path, feeds: Feeds, level: str, reuse: bool, scratch: Path
) -> tuple[Feeds, str]:
    """The outputs by name, a sequence's or a map's as `name[key]`, and ORT's version."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        inputs, outputs = Path(folder, "feeds.npz"), Path(folder, "outputs.npz")
        np.savez(inputs, *feeds.values())
        reply = run_job(
            "outputs",
            model=str(model),
            feeds=str(inputs),
            names=list(feeds),
            output=str(outputs),
            level=level,
            reuse=reuse,
        )
        with np.load(outputs) as arrays:
            found = {name: arrays[f"arr_{at}"] for at, name in enumerate(reply["names"])}
    return found, reply["ort_version"]
