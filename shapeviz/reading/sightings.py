"""Open a file that shows what ORT did: a verbose log or a profile, compressed or not."""

from __future__ import annotations

import gzip
import json
import zlib
from pathlib import Path

from shapeviz import limits
from shapeviz.errors import LimitError, SettingsError
from shapeviz.graph.sighting import Sighting
from shapeviz.reading.logs import read_log
from shapeviz.reading.profiles import is_profile, read_profile
from shapeviz.words import size_text


def read_sightings(path: Path) -> list[Sighting]:
    """At least one session."""
    text = read_text(path)
    if is_profile(text):
        sightings = read_profile(text)
        advice = "Run the model at least once before `end_profiling()`."
    else:
        sightings = read_log(text)
        advice = "Set `log_severity_level = 0` in the session's options, and save its stderr."
    if not sightings:
        raise SettingsError(f"{path.name} does not say where any node was placed. {advice}")
    return sightings


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
            data = stream.read(limits.LOG_BYTES + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise SettingsError(f"Cannot read {path}: {why}. Check the path.") from error
    if len(data) > limits.LOG_BYTES:
        raise LimitError(f"{path.name} is over {size_text(limits.LOG_BYTES)}. Cut it to one run.")
    # PowerShell saves a program's output as UTF-16.
    return data.decode(json.detect_encoding(data), errors="replace")
