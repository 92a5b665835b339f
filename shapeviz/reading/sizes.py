"""One reader for every way of giving sizes. It checks syntax only, not what the model allows."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeEntry, SizeRequest
from shapeviz.reading.size_flags import has_flags, read_flags
from shapeviz.reading.size_syntax import read_extent, read_size, read_spec
from shapeviz.settings import NamedSize, SizeItem

_RESHAPE_KEY = re.compile(r"(?:^|[\s{])reshape:\s")


def read_sizes(
    items: Sequence[SizeItem], input_names: Sequence[str], model_name: str = ""
) -> SizeRequest:
    """Read `Settings.size_items`.

    The input names tell `x:8`, an input's shape, from `batch:8`, a dim. The model's file name
    picks its entry in a protopipe file that lists several models.
    """
    requests = list(_requests(items, tuple(input_names), model_name))
    return SizeRequest(
        tuple(entry for request in requests for entry in request.entries),
        any(request.unspecified_are_one for request in requests),
    )


def _requests(
    items: Sequence[SizeItem], input_names: tuple[str, ...], model_name: str
) -> Iterator[SizeRequest]:
    # Flags belong together, such as --minShapes and --maxShapes, even when given one by one.
    for flagged, run in itertools.groupby(items, lambda item: _is_flagged(item, input_names)):
        if flagged:
            yield _read_flags(" ".join(map(str, run)), input_names)
            continue
        for item in run:
            if isinstance(item, NamedSize):
                yield SizeRequest((_read_named(str(item.name), item.size),))
            elif _is_yaml(item, input_names):
                yield _read_yaml(item, input_names, model_name)
            else:
                yield _read_string(item, input_names)


def _is_yaml_path(text: str) -> bool:
    return text.strip().lower().endswith((".yaml", ".yml"))


def _is_yaml(text: str, input_names: Sequence[str]) -> bool:
    return _is_yaml_path(text) or bool(_RESHAPE_KEY.search(text) and "reshape" not in input_names)


def _read_yaml(text: str, input_names: Sequence[str], model_name: str) -> SizeRequest:
    from shapeviz.reading.protopipe import read_protopipe, read_protopipe_file

    if _is_yaml_path(text):
        return read_protopipe_file(text.strip(), input_names, model_name)
    return read_protopipe(text, "the pasted text", input_names, model_name)


def _is_flagged(item: SizeItem, input_names: tuple[str, ...]) -> bool:
    if isinstance(item, NamedSize) or not has_flags(item) or _is_yaml(item, input_names):
        return False
    return not any(has_flags(name) and name in item for name in input_names)


_read_flags = functools.lru_cache(maxsize=64)(read_flags)


@functools.lru_cache(maxsize=256)
def _read_string(text: str, input_names: tuple[str, ...]) -> SizeRequest:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if text.lower() == "ones":
        return SizeRequest(unspecified_are_one=True)
    return read_spec(text, input_names)


def _read_named(name: str, size: object) -> SizeEntry:
    if isinstance(size, str):
        return read_size(name, size)
    if isinstance(size, tuple):
        return InputShape(name, tuple(_extent(dim, name) for dim in size))
    return NamedExtent(name, _extent(size, name))


def _extent(size: object, name: str) -> Extent:
    within = f"the sizes of {name!r}"
    match size:
        case None:
            return Extent()
        case Extent():
            return size
        case str():
            return read_extent(size, within)
        case range() if size:
            low, high = sorted((size[0], size[-1]))
            return read_extent(f"{low}..{high}", within)
    try:
        return read_extent(str(int(operator.index(cast(Any, size)))), within)
    except (TypeError, ValueError):
        raise SettingsError(
            f"Cannot read {size!r} in {within}. Give a whole number, a range that is not empty, "
            "or a list of them as an input's shape."
        ) from None
