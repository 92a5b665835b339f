"""What the widget and the saved page both send to a browser: the script, and parts of a scene."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

_IMPORT = re.compile(r'^import [^;]*? from "\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)
_COMMENT = re.compile(r"/\*\*.*?\*/", re.DOTALL)


@cache
def static_text(name: str) -> str:
    return (files("shapeviz.render") / "static" / name).read_text("utf-8")


@cache
def script(entry: str) -> str:
    """An entry point and the modules that it imports, as one module.

    Neither anywidget nor a page opened from `file:` can import a neighbouring file, and joining
    them here spares a build step. Top-level names must therefore differ between modules.
    """
    joined: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in joined:
            text = static_text(name)
            for needed in _IMPORT.findall(text):
                add(needed)
            joined[name] = _EXPORT.sub("", _IMPORT.sub("", _COMMENT.sub("", text)))

    add(entry)
    return "\n".join(joined.values())


def json_text(parts: Mapping[str, object]) -> str:
    return json.dumps(parts, separators=(",", ":"), check_circular=False, allow_nan=False)


def bundle(parts: Mapping[str, object]) -> bytes:
    return gzip.compress(json_text(parts).encode(), compresslevel=1, mtime=0)
