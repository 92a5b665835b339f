"""The result of `Model.fix`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from shapeviz.cures import CURES
from shapeviz.cures.proof import OutputError
from shapeviz.findings import Finding, ranked
from shapeviz.results.diff import DiffResult
from shapeviz.results.report import Report, Result
from shapeviz.words import counted, listed, size_text

# Past this share of an output's magnitude, dequantising is worth a warning.
_LARGE_ERROR = 0.1


class Figures(NamedTuple):
    """What a cure must improve. One counts only where all before it are equal."""

    refusals: int
    bad_reuses: int
    risky_reuses: int
    wrong_shapes: int
    copies: int
    costly_nodes: int
    constant_bytes: int
    peak_bytes: int
    """Of the tensors whose size is known."""

    @property
    def faults(self) -> tuple[int, ...]:
        """All but the sizes."""
        return self[:-2]

    def change_to(self, other: Figures) -> str:
        """Such as `copies 84 → 0`. Empty if no figure differs."""
        parts = []
        for name, old, new in zip(self._fields, self, other, strict=True):
            spell = size_text if name.endswith("_bytes") else "{:,}".format
            if old != new and spell(old) != spell(new):
                parts.append(f"{_LABELS[name]} {spell(old)} → {spell(new)}")
        return ", ".join(parts)


_LABELS = {
    "refusals": "refusals by ORT",
    "bad_reuses": "bad reuses",
    "risky_reuses": "reuses at risk",
    "wrong_shapes": "wrong shapes",
    "copies": "copies",
    "costly_nodes": "costly nodes",
    "constant_bytes": "constants",
    "peak_bytes": "known peak",
}


@dataclass(frozen=True)
class Cure:
    """`text` says what it changed, or why it was not applied."""

    name: str
    is_applied: bool
    text: str
    before: Figures | None = None
    after: Figures | None = None

    @property
    def line(self) -> str:
        change = self.before and self.after and self.before.change_to(self.after)
        return f"{self.name}: {self.text}{f' Now {change}.' if change else ''}"


@dataclass(frozen=True)
class Noise:
    """Why a level could not decide: there the original is as far from itself, unoptimised."""

    level: str
    error: OutputError
    own_error: OutputError


@dataclass(frozen=True)
class Trial:
    """Both models' runs on one set of inputs.

    Attributes:
        given: The inputs that the user gave. The others are seeded random values.
        errors: Of the cures that must keep the results, worst first.
        dequantize_errors: From the original to the dequantised model. They have no limit.
    """

    sizes: str
    inputs: dict[str, tuple[int, ...]]
    given: tuple[str, ...]
    level: str
    errors: tuple[OutputError, ...] = ()
    dequantize_errors: tuple[OutputError, ...] = ()
    noise: Noise | None = None

    @property
    def line(self) -> str:
        kind = "random inputs" if not self.given else "the given inputs"
        rest = " and random ones" if 0 < len(self.given) < len(self.inputs) else ""
        start = f"On {kind}{rest} at level {self.level}, with {self.sizes}"
        if not self.errors:
            return f"{start}, both models ran."
        worst, count = self.errors[0], counted(len(self.errors), "output")
        limit = f"tolerance {worst.tolerance:g}"
        if all(error.error == 0 for error in self.errors):
            return f"{start}: {count}, with no difference ({limit})."
        return f"{start}: {count}, and at worst {worst.text} ({limit})."


@dataclass(frozen=True)
class Proof:
    """Runs on the CPU, the original with reuse off and the new model with it on.

    Attributes:
        is_seeded: Both ran as copies whose random nodes have seeds.
        is_undeclared: The original ran as a copy without dim names and inner shapes.
    """

    ort_version: str
    trials: tuple[Trial, ...]
    is_seeded: bool
    is_undeclared: bool

    @property
    def largest_error(self) -> float | None:
        """Of the cures that must keep the results. None if there is no such number."""
        errors = [error.error for trial in self.trials for error in trial.errors]
        return None if None in errors else max(filter(None, errors), default=0 if errors else None)

    @property
    def failure(self) -> str | None:
        for trial in self.trials:
            errors = trial.errors or trial.dequantize_errors
            if trial.errors and not errors[0].is_within:
                return f"The outputs differ: at {trial.sizes}, {errors[0].text}."
            if not any(error.is_telling for error in errors):
                return (
                    "The proof shows nothing, since the original's outputs are empty or NaN. "
                    "Give real inputs with --inputs FILE.npz."
                )
        return None

    @property
    def lines(self) -> list[str]:
        how = "reuse off and its declared shapes removed" if self.is_undeclared else "reuse off"
        seeds = " Random nodes were seeded in both." if self.is_seeded else ""
        start = f"Proof: ORT {self.ort_version} ran both on the CPU, the original with {how}."
        return [start + seeds, *(trial.line for trial in self.trials)]


@dataclass(frozen=True, eq=False, repr=False)
class FixResult(Result):
    """In a notebook it shows its report, and then the before/after view.

    Attributes:
        cures: Each one that was considered, applied or not.
        path: The new model. None if nothing was written.
        data_path: Its external data, if it has any.
        failure: Why the cures that applied were not written.
        diff: From the original to the new model.
        is_expanded: The original has functions, which the new model has expanded.
    """

    model: str
    cures: tuple[Cure, ...]
    path: Path | None = None
    data_path: Path | None = None
    proof: Proof | None = None
    failure: str | None = None
    diff: DiffResult | None = None
    is_expanded: bool = False

    @property
    def applied(self) -> tuple[Cure, ...]:
        return tuple(cure for cure in self.cures if cure.is_applied)

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"Nothing was written. {self.failure}"
        if self.path is None:
            why = self.cures[0].text if len(self.cures) == 1 else "No cure improves this model."
            return f"Nothing was written. {why}"
        files = listed([file.name for file in (self.path, self.data_path) if file])
        names = listed([cure.name for cure in self.applied], len(CURES))
        return f"Wrote {files}, with {counted(len(self.applied), 'cure')}: {names}."

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = []
        if self.failure:
            advice = "Try the cures one at a time, with --only." if self.applied[1:] else None
            found.append(Finding("fix_not_proved", "error", self.failure, advice))
        trials = self.proof.trials if self.proof else ()
        if errors := next((trial.dequantize_errors for trial in trials), ()):
            is_large = errors[0].error is None or errors[0].error > _LARGE_ERROR
            text = f"Dequantising changes the outputs: at worst, {errors[0].text}."
            remedy = "Check the new model's quality on real inputs." if is_large else None
            found.append(
                Finding("dequantize_error", "warning" if is_large else "info", text, remedy)
            )
        if noise := next(filter(None, (trial.noise for trial in trials)), None):
            text = (
                f"This model magnifies rounding, so the proof is at level disabled. At level "
                f"{noise.level}, {noise.error.text} between the two models; between those two "
                f"levels of the original alone, {noise.own_error.text}."
            )
            found.append(Finding("rounding_magnified", "warning", text))
        if self.is_expanded:
            text = "The new model has the original's functions expanded."
            found.append(Finding("functions_expanded", "info", text))
        return ranked([*found, *(self.diff.report().findings if self.diff else ())])

    def report(self) -> Report:
        view = self.diff.report() if self.diff else Report("", "")
        own = self._own_report()
        lines = [*own.lines, *([""] if self.diff else []), *view.lines]
        return Report(own.title, own.basis, lines, view.tables, self.findings)

    def _own_report(self) -> Report:
        done = "Tried" if self.failure else "Applied"
        lines = [self.verdict]
        lines += [f"{done} {cure.line}" for cure in self.applied]
        lines += self.proof.lines if self.proof else []
        if len(self.cures) > 1:  # The verdict says why a lone cure was skipped.
            lines += [f"Skipped {cure.line}" for cure in self.cures if not cure.is_applied]
        basis = self.diff.report().basis if self.diff else "The original is unchanged"
        return Report(f"Fix of {self.model}", basis, lines, (), self.findings)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from shapeviz.render.markup import report_html

        formats = {"text/plain": repr(self), "text/html": report_html(self._own_report())}
        display(formats, raw=True)
        if self.diff:
            self.diff._ipython_display_()

    def _json_fields(self) -> dict[str, Any]:
        proof = self.proof
        return {
            "verdict": self.verdict,
            "path": self.path and str(self.path),
            "data_path": self.data_path and str(self.data_path),
            "failure": self.failure,
            "cures": [
                {
                    "name": cure.name,
                    "applied": cure.is_applied,
                    "text": cure.text,
                    "before": cure.before and cure.before._asdict(),
                    "after": cure.after and cure.after._asdict(),
                }
                for cure in self.cures
            ],
            "proof": proof and {**asdict(proof), "largest_error": proof.largest_error},
            "diff": self.diff and self.diff.to_dict(),
        }
