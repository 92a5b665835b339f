"""Placement against the time that ORT takes to create a CPU session for the same model."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

import shapeviz
from shapeviz.analysis import kernels
from shapeviz.analysis.placement import declines
from shapeviz.pipeline.placement import assignment_of, placement_of
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from shapeviz.runtime.client import run_job
from tests.corpus import model_path

ROUNDS = 5


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def session(path):
    return seconds(lambda: ort.InferenceSession(path, providers=["CPUExecutionProvider"]))


def forget_tables():
    for module in (kernels, declines):
        for function in vars(module).values():
            getattr(function, "cache_clear", int)()


def rules_and_reasons(path):
    """From ORT's graph to each node's provider and reason, and the copies."""
    workspace, settings = Workspace(Source(path)), shapeviz.Settings()
    workspace.partitioned(settings)
    forget_tables()
    return seconds(assignment_of, workspace, settings)


def whole_answer(path):
    """From the file to the printed report, ORT's optimiser included."""
    forget_tables()
    return seconds(lambda: str(shapeviz.load(path).placement()))


def new_sizes(path):
    workspace = Workspace(Source(path))

    def answer(size):
        return placement_of(workspace, shapeviz.Settings(sizes={"phonemes": size})).verdict

    answer(8)
    return statistics.median(seconds(answer, size) for size in range(9, 29))


def with_weights(name, folder):
    """The graph, with small random numbers in place of its missing external weights."""
    path = Path(shutil.copy(model_path(name), folder))
    ends = {}
    for tensor in onnx.load(path, load_external_data=False).graph.initializer:
        if info := {entry.key: entry.value for entry in tensor.external_data}:
            end = int(info.get("offset", 0)) + int(info["length"])
            ends[info["location"]] = max(end, ends.get(info["location"], 0))
    for location, end in ends.items():
        np.random.default_rng(0).random(end // 4 + 1, np.float32).tofile(Path(folder, location))
    return path


def main():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    ort.set_default_logger_severity(3)
    run_job("version")  # ORT is already imported on the other side too.
    print("| Model | What | shapeviz | ORT's CPU session | Share |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        piper, smollm2 = model_path("piper"), with_weights("smollm2", folder)
        for path, what, ours in (
            (piper, "rules and reasons", rules_and_reasons),
            (piper, "whole default answer", whole_answer),
            (piper, "again at new sizes", new_sizes),
            (smollm2, "whole default answer", whole_answer),
        ):
            rounds = [(ours(path), session(path)) for _ in range(ROUNDS)]
            mine, theirs = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
            figures = f"{mine:,.1f} ms | {theirs:,.0f} ms | {mine / theirs:.1%}"
            print(f"| {path.stem} | {what} | {figures} |")


if __name__ == "__main__":
    main()
