"""The models that come with the onnx package go through every command."""

import warnings
from pathlib import Path

import onnx
from onnx.backend.test.case.node import collect_testcases

from tests.robustness.commands import IS_FULL, Trial, every_command


def test_node_tests_go_through_every_command(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases(None) if case.model]
    trial, path = Trial(), tmp_path / "model.onnx"
    for case in cases[:: 1 if IS_FULL else 200]:
        onnx.save(case.model, path)
        for words in every_command(path, tmp_path):
            trial.run(case.name, words)
    trial.assert_sound()


def test_the_test_data_goes_through_every_command(tmp_path):
    paths = sorted(Path(onnx.__file__).parent.rglob("*.onnx"), key=lambda p: (p.stat().st_size, p))
    trial = Trial()
    for path in paths if IS_FULL else paths[:20:4]:
        for words in every_command(path, tmp_path):
            trial.run(path.name, words)
    trial.assert_sound()
