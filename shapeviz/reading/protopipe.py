"""The `reshape` key of a protopipe YAML file."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, SizeRequest
from shapeviz.reading.size_syntax import read_extent, read_shape
from shapeviz.words import listed

_Shapes = tuple[InputShape, ...]
_FORMS = "Write reshape: [1, 3, 224, 224] or reshape: { ids: [1, 128] }."


def read_protopipe_file(path: str, input_names: Sequence[str], model_name: str) -> SizeRequest:
    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SettingsError(f"Cannot read {path}: {cause}. Check the path.") from None
    return read_protopipe(content, path, input_names, model_name)


def read_protopipe(
    content: str | bytes, path: str, input_names: Sequence[str], model_name: str
) -> SizeRequest:
    """A file may list several models: take the entry with this model's file name or inputs."""
    found = _reshapes(content, path)
    own = [entry for entry in found if _file_name(entry[0]) == _file_name(model_name) != ""]
    named = [(name, shapes) for name, shapes in own or found if shapes]
    if not named:
        raise SettingsError(
            f"{path} has no reshape key{f' for {model_name}' if own else ''}. {_FORMS}"
        )
    fitting = [entry for entry in named if _fits(entry[1], input_names)] or named
    if len({frozenset(shapes) for _, shapes in fitting}) > 1:
        models = listed([name or "one with no name" for name, _ in fitting])
        raise SettingsError(
            f"{path} has several reshape keys that could be meant ({models}). "
            "Keep one, or give its shapes as x[1,3,224,224]."
        )
    return SizeRequest(fitting[0][1], unspecified_are_one=True)


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name.lower()


def _fits(shapes: _Shapes, input_names: Sequence[str]) -> bool:
    return all(s.name in input_names if s.name else len(input_names) == 1 for s in shapes)


@functools.lru_cache(maxsize=16)
def _reshapes(content: str | bytes, path: str) -> Sequence[tuple[str, _Shapes]]:
    """Each model entry's name and shapes."""
    try:
        # The base loader makes only lists, maps and strings: `010` and `no` stay as written.
        documents = list(yaml.load_all(content, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(re.sub(r'in "<\w+ string>",', "at", str(error)).split())
        raise SettingsError(f"{path} is not valid YAML: {cause}") from None
    found = []
    for entry in _maps(documents):
        name = entry.get("path") or entry.get("name")
        name = name if isinstance(name, str) else ""
        found.append((name, _shapes(entry.get("reshape", {}), path)))
    return found


def _maps(root: object) -> Iterator[dict[str, Any]]:
    """Every map once, however many aliases lead to it."""
    pending, seen = [root], set()
    while pending:
        item = pending.pop()
        if not isinstance(item, list | dict) or id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            yield item
            item = [value for key, value in item.items() if key != "reshape"]
        pending.extend(reversed(item))


def _shapes(reshape: object, path: str) -> _Shapes:
    if isinstance(reshape, dict):
        return tuple(InputShape(name, _dims(shape, path)) for name, shape in reshape.items())
    return (InputShape(None, _dims(reshape, path)),)


def _dims(shape: object, path: str) -> tuple[Extent, ...] | None:
    if isinstance(shape, list) and all(isinstance(dim, str) for dim in shape):
        return tuple(read_extent(dim, path) for dim in shape)
    if isinstance(shape, str) and shape.strip().startswith("["):
        return read_shape(shape.strip())
    raise SettingsError(f"A reshape key in {path} is not a list of sizes. {_FORMS}")
