"""The options that several commands share, and how they become `Settings`."""

from __future__ import annotations

import dataclasses
import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from shapeviz.errors import SettingsError
from shapeviz.model import Model, load
from shapeviz.settings import LEVELS, Settings

if TYPE_CHECKING:
    from shapeviz.results.report import Result


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX model")


def add_session(parser: ArgumentParser) -> None:
    """Each option's `dest` is a field of `Settings`."""
    parser.add_argument("--provider", metavar="P", help="cuda, webgpu, cpu, or ORT's spelling")
    parser.add_argument(
        "--provider-option",
        dest="provider_options",
        action="append",
        type=_pair,
        metavar="KEY=VALUE",
        help="an option of the provider; may repeat",
    )
    parser.add_argument("--level", metavar="L", help=f"{', '.join(LEVELS)} (default: all)")
    parser.add_argument(
        "--override",
        dest="free_dimension_overrides",
        action="append",
        type=_override,
        metavar="DIM=N",
        help="pin a dim in the session, as free_dimension_overrides does; may repeat",
    )


def add_sizes(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        dest="sizes",
        action="append",
        metavar="S",
        help="x[1,3,?,1..512], x:1x3x224x224, batch=2 or a protopipe YAML file; may repeat",
    )


def add_planner(parser: ArgumentParser) -> None:
    for name in ("reuse", "pattern"):
        parser.add_argument(
            f"--no-{name}", dest=name, action="store_false", help=f"enable_mem_{name}=False"
        )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def settings_of(arguments: Namespace) -> Settings:
    given = {f.name: getattr(arguments, f.name, None) for f in dataclasses.fields(Settings)}
    return Settings(**{name: value for name, value in given.items() if value is not None})


def model_of(arguments: Namespace, workers: int = 0) -> Model:
    """`workers` is how many ORT jobs the command will run at once."""
    from shapeviz.runtime.client import warm_up

    settings = settings_of(arguments)
    warm_up(workers)
    return load(arguments.model, settings)


def placed_model_of(arguments: Namespace, workers: int) -> Model:
    """For a command that goes by the placement. It refuses the options that would do nothing."""
    model = model_of(arguments, workers)
    refuse_idle_options(model.settings, arguments.level)
    if getattr(arguments, "backward_limit", None) is not None and not arguments.backward_fallback:
        raise SettingsError("--backward-limit does nothing without --backward-fallback.")
    return model


def refuse_idle_options(settings: Settings, level: str | None) -> None:
    """A log or a recording is of a session that is over. `level` is the one that was typed."""
    if not (file := settings.session_file):
        return
    idle = {
        "--observe": settings.observe,
        "--python": settings.python,
        "--provider-option": settings.provider_options,
    }
    if level and not settings.log:
        from shapeviz.reading.recordings import read_recording

        recorded = read_recording(Path(file).expanduser()).sighting.level
        idle[f"--level {settings.level}"] = recorded != settings.level
    for option in filter(idle.get, idle):
        raise SettingsError(
            f"The placement comes from {Path(file).name}, so {option} does nothing. Leave one out."
        )


def show(result: Result, arguments: Namespace) -> int:
    print(json.dumps(result.to_dict()) if arguments.json else result)
    return 0


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _override(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not (name and size.isdecimal()):
        raise ArgumentTypeError(f"{text!r} is not DIM=N")
    return name, int(size)
