"""Ask ORT for the graphs that it makes of a model."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Literal

import onnx

from shapeviz.reading.payloads import SMALL_BYTES, SMALL_INDEX_BYTES
from shapeviz.reading.source import read_without_weights
from shapeviz.runtime.client import run_job
from shapeviz.runtime.standin import ZEROS


def optimise(
    job: Literal["partitioned_graph", "executed_graph"],
    standin: Path,
    level: str,
    overrides: tuple[tuple[str, int], ...] = (),
    python: str | None = None,
) -> tuple[onnx.ModelProto, str]:
    """The graph without its weights, and the version of ORT that made it."""
    with tempfile.TemporaryDirectory(dir=standin.parent, ignore_cleanup_errors=True) as folder:
        output = Path(folder, "optimised.onnx")
        reply = run_job(
            job,
            python,
            model=str(standin),
            output=str(output),
            level=level,
            overrides=overrides,
            config={"session.disable_prepacking": "1"},
            zeros=ZEROS,
            small_bytes=SMALL_BYTES,
            small_index_bytes=SMALL_INDEX_BYTES,
        )
        return read_without_weights(output, "ORT's graph"), reply["ort_version"]
