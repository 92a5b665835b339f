"""Run the analyses that `check` judges by."""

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
    if min(max_copies or 0, budget or 0) < 0:
        raise SettingsError("A limit on copies or on the peak cannot be negative.")
    answers = Answers(workspace, settings)
    answers.start_ort()
    for find in (answers.find_dims, answers.find_placement, answers.find_memory):
        find()
        if answers.error:
            raise answers.error
    assert answers.placement and answers.memory  # noqa: PT018
    return CheckResult(answers.placement, answers.memory, answers.findings, max_copies, budget)
