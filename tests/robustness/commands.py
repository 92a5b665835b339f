"""Run commands in this process, and hold each to what the command line promises."""

import contextlib
import io
import json
import os
import time
import traceback
import warnings
from dataclasses import dataclass
from unittest import mock

import psutil

from shapeviz import cli, limits
from shapeviz.cli import options

IS_FULL = os.environ.get("SHAPEVIZ_ROBUSTNESS") == "full"
SECONDS = 20
MORE_MEMORY = 2**30


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: int(word))


def every_command(model, folder):
    return [
        ["placement", model, "--json"],
        ["dims", model, "--json"],
        ["memory", model, "--json"],
        ["constants", model, "--json"],
        ["check", model, "--provider", "cuda", "--max-copies", "0", "--max-peak", "1MiB", "--json"],
        ["html", model, "-o", folder / "page.html"],
        ["record", model, "-o", folder / "recording.json", "--provider", "cpu", "--json"],
        ["diff", model, model, "--after-level", "disabled", "--json"],
        ["fix", model, "-o", folder / "fixed.onnx", "--provider", "cuda", "--json"],
    ]


def run(*words):
    """A result that is asked for as JSON is also rendered as text, which spares a second run."""
    out, err, texts, show = io.StringIO(), io.StringIO(), [], options.show

    def show_both(result, arguments):
        texts.append(str(result))
        return show(result, arguments)

    memory, start = psutil.Process().memory_info().rss, time.process_time()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(options, "show", show_both),
        mock.patch.object(limits, "ORT_SECONDS", SECONDS),
        warnings.catch_warnings(action="error", category=RuntimeWarning),
    ):
        outcome = Outcome(cli.main(list(map(str, words))), out.getvalue(), err.getvalue())
    assert time.process_time() - start < SECONDS, "too slow"
    assert psutil.Process().memory_info().rss - memory < MORE_MEMORY, "too much memory"
    for text in (outcome.out, outcome.err, *texts):
        assert text.replace("\n", "").isprintable(), f"control codes in {text!r}"
    if outcome.status == 2:
        assert outcome.err.startswith("shapeviz: "), outcome.err
        assert outcome.err.count("\n") == 1, outcome.err
    else:
        assert outcome.status in ((0, 1) if words[0] == "check" else (0,))
        assert outcome.err == ""
    if "--json" in words and (outcome.status != 2 or outcome.out):
        assert outcome.json["format"] == 1
        assert all(f["code"] and f["severity"] and f["text"] for f in outcome.json["findings"])
    return outcome


class Trial:
    """Goes on after a fault, so that a long run reports each place in the code once."""

    def __init__(self):
        self.faults = {}
        self.results = self.refusals = 0

    def run(self, label, words):
        try:
            refused = run(*words).status == 2
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            last = "".join(traceback.format_exception(error, limit=-4))
            self.faults.setdefault((place.filename, place.lineno), f"{label} {words}\n{last}")
        else:
            self.refusals += refused
            self.results += not refused

    def assert_sound(self):
        print(f"{self.results} results, {self.refusals} refusals")
        assert not self.faults, "\n".join(self.faults.values())
        assert self.results
