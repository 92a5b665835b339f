"""The `shapeviz` command. Each command is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from shapeviz.errors import SettingsError, ShapevizError
from shapeviz.pipeline.cache import collector_paused

_COMMANDS = {
    "lab": "open JupyterLab on a notebook that shows a model, or on the tour",
    "html": "save the explorer as one file that needs no network and no Python",
    "placement": "which nodes run on the CPU, why, and which tensors are copied",
    "record": "save where an installed provider really puts each node",
    "dims": "which dims are the same, and every tensor's shape",
    "memory": "ORT's allocation plan, its peak, and reuses that will fail",
    "constants": "which constants are one object, merged, or only equal",
    "check": "a gate for CI: fail on a bad reuse, too many copies or a peak over budget",
    "fix": "write a cured model, once a run of both shows that the outputs are equal",
    "diff": "what changes between two models, or one model under two settings",
}
_BAD_INPUT, _INTERRUPTED, _CLOSED_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="shapeviz", description="See what ONNX Runtime will do with a model.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"shapeviz.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parser.parse_args(words)
        with collector_paused():
            status = int(arguments.run(arguments))
        sys.stdout.flush()
    except ShapevizError as error:
        print(f"shapeviz: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    return status
