"""Try the cures, prove their result, and write it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from shapeviz.analysis.dims.inputs import VALUE
from shapeviz.analysis.quantised import float_form
from shapeviz.cures import CURES, ON_REQUEST
from shapeviz.cures.draft import NoCureError, Weights
from shapeviz.cures.writing import checked_target, data_file, publish, write_model
from shapeviz.errors import ModelError, OrtError, SettingsError
from shapeviz.graph import Network
from shapeviz.pipeline.compare import compare
from shapeviz.pipeline.cures import OFFERS, Stage, pinned_sizes
from shapeviz.pipeline.dims import sizes_of
from shapeviz.pipeline.placement import assignment_of
from shapeviz.pipeline.proof import prove
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from shapeviz.results.fix import Cure, FixResult
from shapeviz.runtime.feeds import Feeds, GivenInputs, read_feeds
from shapeviz.settings import Settings

# After one of these, another of its offers may still help.
_REPEATED = ("shapes", "names", "cast")


def fix(
    workspace: Workspace,
    settings: Settings,
    path: str | os.PathLike[str],
    *,
    only: str | Iterable[str] | None = None,
    dequantize: bool = False,
    inputs: GivenInputs | None = None,
) -> FixResult:
    """Write the cured model to `path`, if a cure applies and the proof holds.

    `only` names the cures to try. A named one needs to improve no figure, only to worsen none.
    """
    named = _checked_cures(only)
    target = checked_target(path, workspace.source.path, *workspace.read())
    given = {} if inputs is None else read_feeds(inputs, workspace.network)
    # A log, a recording or a what-if says nothing of the new model.
    settings = settings.replace(log=None, recording=None, backward_fallback=False, force_cpu=())
    workspace.start_ort(settings)
    assignment_of(workspace, settings)  # Refuses a misspelt provider, even if no cure gets to ask.
    sizes = sizes_of(workspace, settings)
    for finding in sizes.findings:
        if finding.code == "sizes_refused" and settings.size_items and not sizes.assumed:
            raise SettingsError(f"{finding.text} {finding.remedy or ''}".strip())
    is_asked = dequantize or "dequantize" in (named or ())
    tried = [n for n in CURES if named is None or n in named or (n == "dequantize" and is_asked)]
    try:
        with (
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".shapeviz-") as beside,
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ):
            weights = Weights(workspace.read()[1], Path(scratch))
            stages, cures = [Stage(workspace, weights, settings, sizes.choice)], []
            if "pin" in tried:
                _check_pins(stages[0], given)
            for name in tried:
                if name == "dequantize" and not is_asked and _is_quantised(workspace.network):
                    cures.append(
                        Cure(name, False, "It changes the outputs: ask with --dequantize.")
                    )
                else:
                    cures.append(_try(name, stages, is_named=named is not None))
            result = FixResult(workspace.source.name, tuple(cures))
            if not result.applied:
                return result
            return _deliver(result, stages, given, Path(beside, target.name), target, Path(scratch))
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror or error}.") from error


def _try(name: str, stages: list[Stage], is_named: bool) -> Cure:
    """Add a stage if the cure earns one."""
    start = stage = stages[-1]
    texts: list[str] = []
    while not texts or name in _REPEATED:
        try:
            stage, text = _best(name, stage, is_named and not texts)
        except NoCureError as why:
            if not texts:
                return Cure(name, False, str(why))
            break
        texts.append(text)
    stages.append(stage)
    return Cure(name, True, " ".join(texts), start.figures, stage.figures)


def _best(name: str, stage: Stage, is_named: bool) -> tuple[Stage, str]:
    """The first offer that the figures accept."""
    reasons = []
    for offer in OFFERS[name](stage):
        try:
            rewrite = offer()
        except NoCureError as why:
            reasons.append(str(why))
            continue
        new = stage.after(rewrite.proto)
        old, now = stage.figures, new.figures
        if now.refusals > old.refusals:
            why_not = new.workspace.partitioned(new.settings).findings[0].text
            reasons.append(f"ORT would not load the result: {why_not.partition('refused: ')[2]}")
        elif name in ON_REQUEST or now < old or (is_named and now.faults <= old.faults):
            return new, rewrite.text
        else:
            change = old.change_to(now)
            reasons.append(f"Tried, and no figure improves{f': {change}' if change else ''}.")
    raise NoCureError(reasons[0])


def _deliver(
    result: FixResult, stages: list[Stage], given: Feeds, draft: Path, target: Path, scratch: Path
) -> FixResult:
    original, last = stages[0], stages[-1]
    try:
        write_model(last.workspace.network.proto, last.weights, draft)
        proof = prove(stages, draft, [cure.name for cure in result.applied], given, scratch)
    except (ModelError, OrtError) as error:
        return replace(result, failure=f"The proof cannot run. {error}")
    if proof.failure:
        return replace(result, proof=proof, failure=proof.failure)
    data = data_file(target) if data_file(draft).exists() else None
    publish(draft, target)
    sides = (original.workspace, original.settings), (Workspace(Source(target)), last.settings)
    has_functions = bool(original.workspace.read()[0].functions)
    return replace(
        result,
        path=target,
        data_path=data,
        proof=proof,
        diff=compare(*sides),
        is_expanded=has_functions,
    )


def _is_quantised(network: Network) -> bool:
    return any(float_form(network, node) for node in network.nodes)


def _checked_cures(only: str | Iterable[str] | None) -> set[str] | None:
    if only is None:
        return None
    given = [only] if isinstance(only, str) else only
    names = {name.strip().lower() for item in given for name in item.split(",")} or {""}
    if unknown := sorted(names.difference(CURES)):
        raise SettingsError(f"No cure named {unknown[0]!r}. Use any of: {', '.join(CURES)}.")
    return names


def _check_pins(original: Stage, given: Feeds) -> None:
    for (name, axis), size in pinned_sizes(original.choice).items():
        array = given.get(name)
        if (
            array is not None
            and (array.item() if axis == VALUE else (*array.shape[axis:], None)[0]) != size
        ):
            raise SettingsError(
                f"The array for {name!r} does not have the size that is pinned, {size}. "
                "Give inputs and sizes that agree."
            )
