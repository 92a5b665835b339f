"""Run the original and the fixed model on the same inputs."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from shapeviz.cures.proof import OutputError, compare_outputs, seeded, undeclared
from shapeviz.cures.writing import has_external_data, write_model
from shapeviz.errors import OrtError
from shapeviz.pipeline.cures import Stage, pinned_sizes
from shapeviz.pipeline.dims import sizes_of
from shapeviz.pipeline.memory import memory_of
from shapeviz.results.fix import Proof, Trial
from shapeviz.runtime.client import INSTALL_HINT, OrtAbsentError
from shapeviz.runtime.feeds import Feeds, complete_feeds, sizes_in
from shapeviz.runtime.running import run_model
from shapeviz.settings import Settings

_MOST_TRIGGERS = 2


@dataclass
class _Runner:
    """One model's runs. `file` is the model as it is on disk, which is run wherever it can be."""

    stage: Stage
    file: Path | None
    scratch: Path
    reuse: bool = False
    is_undeclared: bool = False
    is_seeded: bool = field(default=False, init=False)
    ort_version: str = field(default="", init=False)
    _ready: Path | None = field(default=None, init=False)

    def run(self, feeds: Feeds, level: str) -> Feeds:
        own = {
            name: feeds[name] for name in self.stage.workspace.network.main.inputs if name in feeds
        }
        self._ready = self._ready or self._prepared()
        outputs, self.ort_version = run_model(self._ready, own, level, self.reuse, self.scratch)
        return outputs

    def run_as_reference(self, feeds: Feeds, level: str) -> Feeds:
        """Turning reuse off does not stop ORT from running a node in place by a wrong name."""
        try:
            return self.run(feeds, level)
        except OrtError as error:
            if self.is_undeclared or "re-use buffer" not in str(error):
                raise
        self.is_undeclared, self._ready = True, None
        return self.run(feeds, level)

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


def prove(
    stages: Sequence[Stage], written: Path, cures: Sequence[str], given: Feeds, scratch: Path
) -> Proof:
    """`stages` are the original, and the model after each of `cures`. Raises ShapevizError."""
    original, level = stages[0], stages[0].asked.level
    source = original.workspace.source
    # A model in a text format is parsed into another folder than its external data is in.
    is_whole = source.file == source.path or not has_external_data(*original.workspace.read())
    before = _Runner(original, source.file if is_whole else None, scratch)
    before.is_undeclared = "shapes" in cures
    after = _Runner(stages[-1], written, scratch, reuse=True)
    # Dequantising changes the outputs, so the other cures are proved against its result.
    exact = before
    if cures[0] == "dequantize":
        is_alone = len(cures) == 1
        exact = after if is_alone else _Runner(stages[1], None, scratch, False, "shapes" in cures)

    def compare(feeds: Feeds, level: str) -> tuple[tuple[OutputError, ...], ...]:
        old = _explained("original", lambda: before.run_as_reference(feeds, level))
        base = old
        if exact is not before:
            base = _explained("dequantised model", lambda: exact.run_as_reference(feeds, level))
        lossy = () if exact is before else compare_outputs(old, base)
        if exact is after:
            return (), lossy
        return compare_outputs(
            base, _explained("fixed model", lambda: after.run(feeds, level))
        ), lossy

    trials = []
    for settings, arrays in _inputs(original, given, "names" in cures):
        sizes = sizes_of(original.workspace, settings)
        feeds = complete_feeds(arrays, original.workspace.network, sizes.shape, sizes.scalar)
        for tried in dict.fromkeys((level, "disabled")):
            # ORT may fuse the two models differently, which rounds differently.
            errors, lossy = compare(feeds, tried)
            if all(error.is_within for error in errors):
                break
        shapes = {name: array.shape for name, array in feeds.items()}
        trials.append(Trial(sizes.text, shapes, tuple(arrays), tried, errors, lossy))
    return Proof(before.ort_version, tuple(trials), before.is_seeded, before.is_undeclared)


def _explained(which: str, run: Callable[[], Feeds]) -> Feeds:
    try:
        return run()
    except OrtAbsentError as error:
        raise OrtError(f"{error} {INSTALL_HINT}.") from error
    except OrtError as error:
        advice = " If the inputs are at fault, give real ones with --inputs FILE.npz."
        text = f"The {which} does not run. {str(error).rstrip('. ')}."
        raise OrtError(text + advice * (which == "original")) from error


def _inputs(original: Stage, given: Feeds, is_renamed: bool) -> Iterator[tuple[Settings, Feeds]]:
    """The user's inputs or sizes and, for new names, sizes at which the old ones fail."""
    asked = original.asked
    yield asked.replace(sizes=[asked.sizes, sizes_in(given)]), given
    if is_renamed and not pinned_sizes(original.choice):
        reuses = memory_of(original.workspace, asked).bad_reuses
        triggers = dict.fromkeys(reuse.trigger for reuse in reuses if reuse.trigger)
        # Random values may not suit a model for which the user had to give real ones.
        for trigger in list(triggers)[: 0 if given else _MOST_TRIGGERS]:
            yield asked.replace(sizes=[asked.sizes, trigger]), {}
