"""The syntax of one shape string: `x[1,?,1..512]`, `x:1x3x224`, `batch=2` and `batch:2`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeEntry, SizeRequest

EXAMPLES = "Write x[1,3,?,1..512], x:1x3x224x224 or batch=2, or name a protopipe YAML file."

_LARGEST = 2**63 - 1
_BOUNDS = re.compile(r"([0-9]*)\s*\.\.\s*([0-9]*)")
_TIMES = re.compile("[xX×]")
_SHAPES = r"(?:\[[^\[\]]*+\])++"
_SIZE = (
    rf"\s*+(?:[:=]?\s*+(?P<shapes>{_SHAPES})"
    r"|(?P<mark>[:=])(?P<size>\s*+[0-9]*+\s*+\.\.(?:\s*+[0-9]++(?![^\s,;]))?"
    r"|\s*+[-+?0-9][^\s,;:=\[\]]*+|\s*+scalar|(?=\s*+(?:[,;]|$))))"
    r"(?:[\s,;]++|$)"
)
_AFTER_NAME = re.compile(_SIZE)
# The shortest name that leaves a whole size after it: `input:0:1x3` splits at its last colon.
_ENTRY = re.compile(
    rf"""(?:(?P<quote>['"])(?P<quoted>.+?)(?P=quote)|(?P<name>[^,;=\n]*?)){_SIZE}"""
)
_BARE_SHAPE = re.compile(r"[-?0-9.]+(?:[xX×][-?0-9.]+)+")


def read_spec(text: str, input_names: Sequence[str]) -> SizeRequest:
    """Read entries set apart by commas or spaces."""
    text = text.strip().strip(",;").strip()
    if _BARE_SHAPE.fullmatch(text):
        return SizeRequest((InputShape(None, read_shape(text)),))
    entries: list[SizeEntry] = []
    from_perf_test = False
    for name, match in _split(text, input_names):
        size = (match["size"] or "").strip()
        inputs = _inputs_called(name, input_names)
        if match["shapes"]:
            dims = read_shape(match["shapes"])
        elif not name:
            raise SettingsError(f"No name before {match[0].strip()!r}. {EXAMPLES}")
        elif _is_shape(size) or (inputs and match["mark"] == ":"):
            dims = read_shape(size)
        elif size or match["mark"] == "=":
            entries.append(NamedExtent(name, read_extent(size, f"{name}={size}")))
            from_perf_test |= match["mark"] == ":"
            continue
        else:
            dims = ()
        entries.extend(InputShape(each or None, dims) for each in inputs or [name])
    return SizeRequest(_dealt_out(entries, input_names), from_perf_test)


def read_size(name: str, text: str) -> SizeEntry:
    """Read the right-hand side of `name=text`."""
    text = text.strip()
    if _is_shape(text):
        return InputShape(name, read_shape(text))
    return NamedExtent(name, read_extent(text, f"{name}={text}"))


def read_shape(text: str) -> tuple[Extent, ...] | None:
    """Read `[1,?,1..8]` or `1x3x224`. None is a shape of any rank."""
    if not re.fullmatch(_SHAPES, text):
        parts = [] if text in ("", "scalar") else _TIMES.split(text)
        return tuple(read_extent(part, text) for part in parts)
    bodies = [body.strip() for body in text[1:-1].split("][")]
    if bodies == ["..."]:
        return None
    shapes = [[read_extent(dim, text) for dim in body.split(",") if body] for body in bodies]
    if len({len(shape) for shape in shapes}) > 1:
        raise SettingsError(f"The shapes {text} differ in rank. Give shapes of one rank.")
    return tuple(_spanning(axis, text) for axis in zip(*shapes, strict=True))


def read_extent(text: str, within: str) -> Extent:
    """Read one dim. `within` is the text around it, for the message."""
    text = text.strip()
    if text in ("?", "-1"):
        return Extent()
    if text.isascii() and text.isdecimal():
        return Extent(_number(text))
    if not (bounds := _BOUNDS.fullmatch(text)):
        raise SettingsError(
            f"Cannot read the size {text!r} in {within}. "
            "Write a whole number, a range such as 1..512, or ? for any size."
        )
    low, high = (_number(bound) if bound else None for bound in bounds.groups())
    if low is not None and high is not None and low > high:
        raise SettingsError(f"The range {text} in {within} runs backwards. Write {high}..{low}.")
    return Extent(None, low, high)


def _number(digits: str) -> int:
    if len(digits) > len(str(_LARGEST)) or int(digits) > _LARGEST:
        raise SettingsError(
            f"The size {digits[:20]}... does not fit in 64 bits. Give a smaller one."
        )
    return int(digits)


def _is_shape(text: str) -> bool:
    return text.startswith("[") or text == "scalar" or bool(_TIMES.search(text))


def _split(text: str, input_names: Sequence[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """Each entry's name and size. An input's name may hold any character at all."""
    longest_first = sorted(input_names, key=len, reverse=True)
    at = 0
    while at < len(text):
        for name in longest_first:
            if text.startswith(name, at) and (match := _AFTER_NAME.match(text, at + len(name))):
                break
        else:
            if not (match := _ENTRY.match(text, at)):
                raise SettingsError(f"Cannot read sizes from {text[at:]!r}. {EXAMPLES}")
            name = match["quoted"] or match["name"]
            if (whole := match[0].rstrip(",; ")) in input_names:
                raise SettingsError(f"The input {whole!r} has no size after it. {EXAMPLES}")
        yield name, match
        at = match.end()


def _inputs_called(name: str, input_names: Sequence[str]) -> list[str]:
    """trtexec lets a `*` stand for any part of a name."""
    if name in input_names:
        return [name]
    if name.count("*") != 1:
        return []
    pattern = re.sub(r"[?\[]", r"[\g<0>]", name)
    return [each for each in input_names if fnmatchcase(each, pattern)]


def _spanning(axis: Sequence[Extent], within: str) -> Extent:
    """Several shapes for one input: start at the first, and range over them all."""
    if len(set(axis)) == 1:
        return axis[0]
    values = [extent.value for extent in axis if extent.value is not None]
    if len(values) < len(axis):
        raise SettingsError(f"{within} gives several shapes with ranges. Give one of them.")
    return Extent(values[0], min(values), max(values))


def _dealt_out(entries: list[SizeEntry], input_names: Sequence[str]) -> tuple[SizeEntry, ...]:
    """One shape with no name is for every input; several are for the inputs in turn."""
    count = sum(entry.name is None for entry in entries)
    if count < 2:
        return tuple(entries)
    if count != len(input_names):
        raise SettingsError(
            f"There are {count} shapes with no name, and the model has {len(input_names)} "
            "input(s). Put an input's name before each shape."
        )
    names = iter(input_names)
    return tuple(
        InputShape(next(names), entry.dims)
        if isinstance(entry, InputShape) and entry.name is None
        else entry
        for entry in entries
    )
