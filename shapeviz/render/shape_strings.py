"""Sizes, written as other tools take them."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from shapeviz.graph.sizes import Extent

_Inputs = Mapping[str, Sequence[Extent]]


def shape_strings(inputs: _Inputs, named: Mapping[str, int]) -> dict[str, str]:
    """Text to paste, by the tool's name. A tool whose syntax cannot say the sizes is left out.

    Args:
        inputs: The axes of each input.
        named: The size of each named dim.
    """
    strings = {
        "shapeviz": ",".join(f"{_spec_name(name)}={size}" for name, size in named.items()),
        "OpenVINO": _openvino(inputs),
        "trtexec": _trtexec(inputs),
        "perf_test": _perf_test(named),
        "protopipe": _protopipe(inputs),
    }
    return {tool: text for tool, text in strings.items() if text}


def _spec_name(name: str) -> str:
    """A dim such as `max(a, b)` needs quotation marks."""
    return name if re.fullmatch(r"[\w./+*-]+", name) and name[0] != "-" else f"'{name}'"


def _shell_word(text: str) -> str:
    # Double quotes serve in cmd.exe too, but do not hold a POSIX shell back from these.
    if re.search(r'["$`\\!]', text) or shlex.quote(text) == text:
        return shlex.quote(text)
    return f'"{text}"'


def _all_sized(inputs: _Inputs) -> bool:
    return bool(inputs) and all(dim.value is not None for dims in inputs.values() for dim in dims)


def _bounds_or_size(dim: Extent) -> str:
    if dim.low is None and dim.high is None:
        return "?" if dim.value is None else str(dim.value)
    if dim.low == dim.high:
        return str(dim.low)
    return "..".join("" if bound is None else str(bound) for bound in (dim.low, dim.high))


def _openvino(inputs: _Inputs) -> str:
    def spec(spell: Callable[[Extent], str]) -> str:
        entries = (f"{name}[{','.join(map(spell, dims))}]" for name, dims in inputs.items())
        return _shell_word(",".join(entries))

    shape, data_shape = spec(_bounds_or_size), spec(lambda dim: str(dim.value))
    if _all_sized(inputs) and shape != data_shape:
        return f"-shape {shape} -data_shape {data_shape}"
    return f"-shape {shape}" if inputs else ""


def _trtexec(inputs: _Inputs) -> str:
    """It needs all three sizes, so a missing bound is the size itself."""

    def spec(bound: Callable[[Extent], int | None]) -> str:
        entries = []
        for name, dims in inputs.items():
            sizes = (dim.value if bound(dim) is None else bound(dim) for dim in dims)
            quoted = f"'{name}'" if ":" in name else name
            entries.append(f"{quoted}:{'x'.join(map(str, sizes)) or 'scalar'}")
        return _shell_word(",".join(entries))

    if not _all_sized(inputs):
        return ""
    low, size, high = spec(lambda dim: dim.low), spec(lambda dim: None), spec(lambda dim: dim.high)
    return f"--minShapes={low} --optShapes={size} --maxShapes={high}"


def _perf_test(named: Mapping[str, int]) -> str:
    """It splits at spaces and at the first colon, and refuses 0."""
    if any(size < 1 or re.search(r"[\s:]|^[-,]", name) for name, size in named.items()):
        return ""
    return " ".join(f"-f {_shell_word(f'{name}:{size}')}" for name, size in named.items())


def _protopipe(inputs: _Inputs) -> str:
    shapes = {name: [dim.value for dim in dims] for name, dims in inputs.items()}
    return f"reshape: {json.dumps(shapes, ensure_ascii=False)}" if _all_sized(inputs) else ""
