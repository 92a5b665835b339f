"""Inputs to run a model on: the user's, checked against the model, and random ones for the rest."""

from __future__ import annotations

import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from shapeviz import limits
from shapeviz.errors import LimitError, SettingsError
from shapeviz.graph import Network, Value, byte_size, type_name
from shapeviz.words import listed, size_text

Feeds: TypeAlias = dict[str, NDArray[Any]]
GivenInputs: TypeAlias = str | os.PathLike[str] | Mapping[str, ArrayLike]
"""An .npz file, or arrays by input name."""


def read_feeds(given: GivenInputs, network: Network) -> Feeds:
    """The arrays in the model's element types. They need not cover every input."""
    if not isinstance(given, Mapping | str | os.PathLike):
        raise SettingsError("Give the inputs as an .npz file, or as a dict of arrays by name.")
    arrays = given if isinstance(given, Mapping) else _load(Path(given).expanduser())
    if unknown := [name for name in arrays if name not in network.main.inputs]:
        names = listed(network.inputs, 8) or "none"
        raise SettingsError(f"The model has no input {unknown[0]!r}. Its inputs: {names}.")
    return {name: _checked(array, network.values[name]) for name, array in arrays.items()}


def sizes_in(feeds: Feeds) -> dict[str, object]:
    """The arrays' shapes, and the values of whole scalars, as `Settings.sizes` takes them."""
    return {
        name: array.shape or int(array)
        for name, array in feeds.items()
        if array.shape or array.dtype.kind in "iub"
    }


def complete_feeds(
    given: Feeds,
    network: Network,
    shape_of: Callable[[str], tuple[int | None, ...] | None],
    scalar_of: Callable[[str], int | None],
    seed: int = 0,
) -> Feeds:
    """`given`, and seeded random values for the other inputs, at the sizes that are looked up."""
    random, feeds = np.random.default_rng(seed), dict(given)
    for name in network.inputs:
        if name in given:
            continue
        value, shape = network.values[name], shape_of(name)
        dtype = _dtype(value)
        if shape is None or None in shape:
            raise SettingsError(f"The shape of the input {name!r} is not known. Give its sizes.")
        dims = [dim or 0 for dim in shape]
        size = byte_size(value.declared.elem_type if value.declared else 0, dims) or 0
        if size > limits.RANDOM_INPUT_BYTES:
            raise LimitError(
                f"The input {name!r} would take {size_text(size)}. Give smaller sizes."
            )
        scalar = scalar_of(name) if np.prod(dims) == 1 else None
        values = _random(random, dims, dtype) if scalar is None else np.full(dims, scalar)
        feeds[name] = np.asarray(values, dtype)
    return feeds


@contextmanager
def saved_feeds(feeds: Feeds, scratch: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A folder for one run, and the arguments by which the worker's job finds the feeds in it."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        archive = Path(folder, "feeds.npz")
        np.savez(archive, *feeds.values())
        yield Path(folder), {"feeds": str(archive), "names": list(feeds)}


def _random(random: np.random.Generator, dims: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Values that most models accept: whole ones may be indices, masks or lengths."""
    if dtype.kind == "U":
        return np.full(dims, "a")
    if dtype.kind not in "iub":
        return np.asarray(random.uniform(0.5, 1.0, dims))
    values = np.asarray(random.integers(0, 2, dims, np.uint8))
    values.flat[:1] = 1
    return values


def _load(path: Path) -> Feeds:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, Mapping):
                return dict(loaded)
    except OSError as error:
        raise SettingsError(f"Cannot read {path.name}: {error.strerror or error}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile):
        pass
    raise SettingsError(
        f"{path.name} is not an .npz file of plain arrays. "
        "Write it with numpy.savez(file, INPUT_NAME=array)."
    )


def _dtype(value: Value) -> np.dtype[Any]:
    declared = value.declared
    known = onnx.helper.get_all_tensor_dtypes()
    if declared and declared.kind == "tensor" and declared.elem_type in known:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        if dtype.kind == "O":
            return np.dtype(str)
        if dtype.isbuiltin == 1:
            return dtype
    kind = declared.text if declared else "value of unknown type"
    raise SettingsError(f"The input {value.name!r} is a {kind}, which a NumPy array cannot feed.")


def _checked(given: ArrayLike, value: Value) -> NDArray[Any]:
    dtype = _dtype(value)
    try:
        array = np.asarray(given)
    except ValueError:
        raise SettingsError(f"The rows given for {value.name!r} differ in length.") from None
    assert value.declared
    # Lists and NumPy's defaults are 64 bits wide, so narrowing is expected. Changed values are not.
    is_text = dtype.kind == "U"
    is_fit = array.dtype.kind in ("UO" if is_text else "iufb")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype) if is_fit else array
    if not is_fit or (dtype.kind in "iub" and not np.array_equal(array, converted)):
        wanted = type_name(value.declared.elem_type)
        raise SettingsError(
            f"The input {value.name!r} takes {wanted}, which these {array.dtype} values are not."
        )
    shape = value.declared.shape
    if shape is not None and (
        len(shape) != array.ndim
        or any(isinstance(d, int) and d != n for d, n in zip(shape, array.shape, strict=True))
    ):
        wanted = ", ".join("?" if dim is None else str(dim) for dim in shape)
        raise SettingsError(
            f"The input {value.name!r} has the shape [{wanted}], not {list(array.shape)}."
        )
    return converted
