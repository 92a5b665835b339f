"""Run the original and the fixed model on the same inputs."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx

from shapeviz.analysis.dims.sizes import Sizes
from shapeviz.cures.proof import compare_outputs, seeded, undeclared, with_signs
from shapeviz.cures.writing import has_external_data, write_model
from shapeviz.errors import OrtError
from shapeviz.graph.sizes import Extent
from shapeviz.pipeline.cures import Stage
from shapeviz.pipeline.dims import sizes_of
from shapeviz.pipeline.memory import memory_of
from shapeviz.results.fix import Noise, Proof, Trial
from shapeviz.runtime.client import INSTALL_HINT, OrtAbsentError
from shapeviz.runtime.feeds import Feeds, complete_feeds, sizes_in
from shapeviz.runtime.running import run_model
from shapeviz.settings import Settings
from shapeviz.words import listed

_MOST_TRIGGERS = 2
_SMALL = 16
# How much more than the original differs from itself still counts as the same rounding.
_NOISE_FACTOR = 10


@dataclass
class _Runner:
    """One model's runs. `file` is the model as it is on disk, which is run wherever it can be."""

    title: str
    stage: Stage
    file: Path | None
    scratch: Path
    reuse: bool = False
    is_undeclared: bool = False
    is_seeded: bool = field(default=False, init=False)
    ort_version: str = field(default="", init=False)
    _ready: Path | None = field(default=None, init=False)

    def run(self, feeds: Feeds, level: str) -> Feeds:
        inputs = self.stage.workspace.network.main.inputs
        own = {name: feeds[name] for name in inputs if name in feeds}
        self._ready = self._ready or self._prepared()
        try:
            outputs, self.ort_version = run_model(self._ready, own, level, self.reuse, self.scratch)
        except OrtAbsentError as error:
            raise OrtError(f"{error} {INSTALL_HINT}.") from error
        except OrtError as error:
            # Turning reuse off does not stop ORT from running a node in place by a wrong name.
            if "re-use buffer" in str(error) and not (self.reuse or self.is_undeclared):
                self.is_undeclared, self._ready = True, None
                return self.run(feeds, level)
            advice = " If its inputs are at fault, give real ones with --inputs FILE.npz."
            text = f"The {self.title} does not run. {str(error).rstrip('. ')}."
            raise OrtError(text + advice * (not self.reuse and "while running" in text)) from error
        return outputs

    def _prepared(self) -> Path:
        proto: onnx.ModelProto = self.stage.workspace.network.proto
        with_seeds = seeded(proto)
        self.is_seeded = with_seeds is not None
        if self.file and not (with_seeds or self.is_undeclared):
            return self.file
        proto = with_seeds or proto
        file = Path(tempfile.mkdtemp(dir=self.scratch), "model.onnx")
        write_model(undeclared(proto) if self.is_undeclared else proto, self.stage.weights, file)
        return file


class _Prover:
    def __init__(
        self, stages: Sequence[Stage], written: Path, cures: Sequence[str], scratch: Path
    ) -> None:
        self._original = original = stages[0]
        source, is_undeclared = original.workspace.source, "shapes" in cures
        # A model in a text format is parsed into another folder than its external data is in.
        is_whole = source.file == source.path or not has_external_data(*original.workspace.read())
        file = source.file if is_whole else None
        self.before = _Runner("original", original, file, scratch, False, is_undeclared)
        self._after = _Runner("new model", stages[-1], written, scratch, reuse=True)
        # Dequantising changes the outputs, so the other cures are proved against its result.
        self._base = self.before
        if cures[0] == "dequantize":
            middle = _Runner("dequantised model", stages[1], None, scratch, False, is_undeclared)
            self._base = middle if cures[1:] else self._after

    def trial(self, given: Feeds, trigger: str | None = None) -> Trial:
        """Small sizes are quick, and signs show more. Where they do not suit, plain inputs may."""
        asked, workspace = self._original.asked, self._original.workspace
        asked = asked.replace(sizes=[asked.sizes, sizes_in(given)])
        stated, settings = sizes_of(workspace, asked), asked.replace(sizes=[asked.sizes, trigger])
        level, network = settings.level, workspace.network
        for is_plain in (False, True):
            sizes = sizes_of(workspace, settings)
            sizes = sizes if is_plain else self._smaller(settings, sizes)
            feeds = complete_feeds(given, network, sizes.shape, sizes.scalar)
            feeds = feeds if is_plain else with_signs(feeds) | given
            try:
                old = self.before.run(feeds, level)
            except OrtError:
                if is_plain or feeds.keys() == given.keys():
                    raise
            else:
                if all(
                    array.dtype.kind != "f" or np.isfinite(array).all() for array in old.values()
                ):
                    break
        shapes = {name: array.shape for name, array in feeds.items()}
        trial = Trial(_sizes_text(sizes, stated), shapes, tuple(given), level)
        if self._base is not self.before:
            base = self._base.run(feeds, level)
            old, trial = base, replace(trial, dequantize_errors=compare_outputs(old, base))
        return trial if self._base is self._after else self._compared(trial, feeds, old)

    def _compared(self, trial: Trial, feeds: Feeds, old: Feeds) -> Trial:
        """ORT may fuse the two differently, and some models blow rounding up to any size.

        The original then differs as much from itself, unoptimised. So that level decides.
        """
        errors = compare_outputs(old, self._after.run(feeds, trial.level))
        if trial.level == "disabled" or all(error.is_within for error in errors):
            return replace(trial, errors=errors)
        plain = self._base.run(feeds, "disabled")
        own = compare_outputs(plain, old)[0]
        if own.rank * _NOISE_FACTOR < errors[0].rank:
            return replace(trial, errors=errors)
        noise = Noise(trial.level, errors[0], own)
        errors = compare_outputs(plain, self._after.run(feeds, "disabled"))
        return replace(trial, level="disabled", errors=errors, noise=noise)

    def _smaller(self, settings: Settings, sizes: Sizes) -> Sizes:
        """Dims that the user left open shrink. Those that differed still do."""
        large = [d for d in sizes.free if d.assumed and d.kind == "dim" and (d.value or 0) > _SMALL]
        wanted = {n: _SMALL + at for at, n in enumerate(sorted({d.value or 0 for d in large}))}
        small = {
            dim.name: dim.low
            + max(math.ceil((wanted[dim.value or 0] - dim.low) / dim.step), 0) * dim.step
            for dim in large
        }
        smaller = sizes_of(
            self._original.workspace, settings.replace(sizes=[settings.sizes, small])
        )
        return sizes if any(f.severity == "error" for f in smaller.findings) else smaller


def _sizes_text(used: Sizes, stated: Sizes) -> str:
    """The sizes of a run. Those that the user did not state are marked as the proof's choice."""
    given, chosen = list[str](), list[str]()
    for name, symbol in used.choice.symbols.items():
        if symbol.kind in ("dim", "scalar"):
            sizes = used.choice.sizes_under(symbol)
            asked = stated.choice.asked.get(symbol, Extent())
            is_given = asked.value is not None or asked.low == asked.high == sizes[0]
            is_given = is_given and sizes == stated.choice.sizes_under(symbol)
            (given if is_given else chosen).append(f"{name}={'/'.join(map(str, sizes))}")
    parts = listed(given), chosen and f"{listed(chosen)} (chosen for the proof)"
    return "; ".join(part for part in parts if part) or used.text


def prove(
    stages: Sequence[Stage], written: Path, cures: Sequence[str], given: Feeds, scratch: Path
) -> Proof:
    """`stages` are the original, and the model after each of `cures`. Raises ShapevizError."""
    prover, original = _Prover(stages, written, cures, scratch), stages[0]
    trials = [prover.trial(given)]
    # Random values may not suit a model for which the user had to give real ones.
    if "names" in cures and not (given or "pin" in cures):
        reuses = memory_of(original.workspace, original.asked).bad_reuses
        triggers = list(dict.fromkeys(reuse.trigger for reuse in reuses if reuse.trigger))
        trials += [prover.trial({}, trigger) for trigger in triggers[:_MOST_TRIGGERS]]
    before = prover.before
    return Proof(before.ort_version, tuple(trials), before.is_seeded, before.is_undeclared)
