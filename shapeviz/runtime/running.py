"""Run a model on the CPU, in a worker, and bring its outputs back."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from shapeviz.runtime.client import run_job
from shapeviz.runtime.feeds import Feeds, saved_feeds


def run_model(
    model: Path, feeds: Feeds, level: str, reuse: bool, scratch: Path
) -> tuple[Feeds, str]:
    """The outputs by name, a sequence's or a map's as `name[key]`, and ORT's version."""
    with saved_feeds(feeds, scratch) as (folder, fed):
        outputs = folder / "outputs.npz"
        reply = run_job(
            "outputs", model=str(model), output=str(outputs), level=level, reuse=reuse, **fed
        )
        with np.load(outputs) as arrays:
            found = {name: arrays[f"arr_{at}"] for at, name in enumerate(reply["names"])}
    return found, reply["ort_version"]
