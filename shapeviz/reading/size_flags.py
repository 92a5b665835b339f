"""Flags pasted from a command line of trtexec, benchmark_app or onnxruntime_perf_test."""

from __future__ import annotations

import dataclasses
import itertools
import re
import shlex
from collections.abc import Iterator, Sequence

from shapeviz.errors import SettingsError
from shapeviz.graph.sizes import Extent, InputShape, NamedExtent, SizeEntry, SizeRequest
from shapeviz.reading.size_syntax import read_extent, read_spec

# Which parts of an extent each flag's sizes give, in the order in which they are laid over.
_SHAPE_FLAGS = {
    "optShapes": ("value", "low", "high"),
    "minShapes": ("low",),
    "maxShapes": ("high",),
    "shape": (),
    "shapes": ("value",),
    "data_shape": ("value",),
}
_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)
_ANY_FLAG = re.compile(r"(?:^|\s)--?[A-Za-z][\w-]*(?:[=\s]|$)")
_LINE_CONTINUATION = re.compile(r"[\\^`][ \t]*\r?\n")


def has_flags(text: str) -> bool:
    return bool(_ANY_FLAG.search(text))


def read_flags(text: str, input_names: Sequence[str]) -> SizeRequest:
    """Read the flags that give sizes, and pass over the rest of the command."""
    entries: list[SizeEntry] = []
    shapes: dict[str, list[InputShape]] = {}
    from_perf_test = False
    for flag, value in _flags(text):
        if flag in ("f", "F"):
            from_perf_test = True
            entries.extend(_overrides(value, by_denotation=flag == "F"))
        elif flag in _SHAPE_FLAGS:
            for entry in read_spec(value, input_names).entries:
                if isinstance(entry, InputShape):
                    shapes.setdefault(flag, []).append(entry)
                else:
                    entries.append(entry)
        elif "shape" in flag.lower() and not flag.endswith("Calib"):
            raise SettingsError(f"No flag named {flag!r}. Use one of: {', '.join(_SHAPE_FLAGS)}.")
    if not (entries or shapes):
        raise SettingsError(
            f"No flag in {text!r} gives a size. Use one of: {', '.join(_SHAPE_FLAGS)}, f, F."
        )
    return SizeRequest((*_combined(shapes, input_names), *entries), from_perf_test)


def _flags(text: str) -> Iterator[tuple[str, str]]:
    """Each flag, with the words up to the next one."""
    # A backslash is part of a Windows path, except before the quotes of a trtexec name.
    lexer = shlex.shlex(_LINE_CONTINUATION.sub(" ", text).replace("\\'", "'"), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise SettingsError(f"A quotation mark in {text!r} is not closed. Close it.") from None
    flags: list[list[str]] = []
    for word in words:
        if match := _FLAG.fullmatch(word):
            flags.append([match[1], match[2] or ""])
        elif flags:
            flags[-1].append(word)
    for flag, *values in flags:
        # perf_test's own arguments follow its flags, and start with the model's path.
        own = itertools.takewhile(lambda word: not word.lower().endswith((".onnx", ".ort")), values)
        yield flag, " ".join(own).strip()


def _overrides(text: str, by_denotation: bool) -> Iterator[NamedExtent]:
    for pair in text.split() or [""]:
        name, _, size = pair.rpartition(":")
        if not name:
            raise SettingsError(f"Cannot read {text!r} after -f or -F. Write NAME:SIZE.")
        yield NamedExtent(name, read_extent(size, pair), by_denotation)


def _combined(shapes: dict[str, list[InputShape]], inputs: Sequence[str]) -> Iterator[InputShape]:
    """Lay the flags over one another, so that each axis has both its range and its size."""
    known: dict[str | None, tuple[Extent, ...] | None] = {}
    for flag, parts in _SHAPE_FLAGS.items():
        if flag == "optShapes" and shapes.keys() & {"minShapes", "maxShapes"}:
            parts = ("value",)
        for shape in shapes.get(flag, ()):
            name = inputs[0] if shape.name is None and len(inputs) == 1 else shape.name
            below = known.get(name)
            if shape.dims is None or (below is None and not parts):
                known[name] = shape.dims
                continue
            below = (Extent(),) * len(shape.dims) if below is None else below
            if len(below) != len(shape.dims):
                raise SettingsError(
                    f"The flags give {name or 'the inputs'} both {len(below)} and "
                    f"{len(shape.dims)} axes. Give each the same rank."
                )
            known[name] = tuple(
                _laid_over(old, new, parts, f"Axis {axis} of {name or 'the inputs'}")
                for axis, (old, new) in enumerate(zip(below, shape.dims, strict=True))
            )
    return (InputShape(name, dims) for name, dims in known.items())


def _laid_over(below: Extent, above: Extent, parts: Sequence[str], axis: str) -> Extent:
    if below == Extent() and parts == ("value",):
        return above
    if parts and above.value is not None:
        above = Extent(**dict.fromkeys(parts, above.value))
    given = {part: size for part, size in dataclasses.asdict(above).items() if size is not None}
    extent = dataclasses.replace(below, **given)
    sizes = [size for size in (extent.low, extent.value, extent.high) if size is not None]
    if sizes != sorted(sizes):
        raise SettingsError(
            f"{axis} is given {', '.join(map(str, sizes))} as its least size, size and greatest "
            "size, which are out of order. Give a size inside the range."
        )
    return extent
