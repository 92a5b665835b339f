"""Run the analyses that `check` judges by."""

import math
from numbers import Real

from shapeviz.errors import SettingsError
from shapeviz.pipeline.answers import Answers
from shapeviz.pipeline.workspace import Workspace
from shapeviz.results.check import CheckResult
from shapeviz.settings import Settings
from shapeviz.words import read_bytes


def check(
    workspace: Workspace, settings: Settings, max_copies: int | None, max_peak: int | str | None
) -> CheckResult:
    budget = read_bytes(max_peak) if isinstance(max_peak, str) else max_peak
    for limit in (max_copies, budget):
        if limit is not None and not (isinstance(limit, Real) and 0 <= limit < math.inf):
            raise SettingsError(f"A limit cannot be {limit!r}. Give a number, 0 or more.")
    max_copies, budget = (None if limit is None else int(limit) for limit in (max_copies, budget))
    workspace.start_ort(settings)
    answers = Answers(workspace, settings)
    for find in (answers.find_dims, answers.find_placement, answers.find_memory):
        find()
        if answers.error:
            raise answers.error
    assert answers.placement and answers.memory  # noqa: PT018
    return CheckResult(answers.placement, answers.memory, answers.findings, max_copies, budget)
