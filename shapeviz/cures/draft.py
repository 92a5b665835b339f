"""A changed model that is not on disk yet. Its weights stay in the files that they are in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from shapeviz.graph import Stored
from shapeviz.reading.payloads import is_small
from shapeviz.reading.source import Source
from shapeviz.reading.stamps import stamp_of
from shapeviz.reading.weights import WeightFiles

_NEW = "\0new"
"""Starts the location of a weight that a cure made. No real path can spell it."""


class NoCureError(Exception):
    """Why a cure has nothing to offer, as a sentence for the user."""


@dataclass(frozen=True, eq=False)
class Rewrite:
    """A model that a cure offers, and a sentence on what changed."""

    proto: onnx.ModelProto
    text: str


class Weights(WeightFiles):
    """The original's weights, and those that cures add, which wait in `folder`."""

    def __init__(self, original: WeightFiles, folder: Path) -> None:
        self._original, self._folder = original, folder
        self._added: dict[str, Stored] = {}

    def locate(self, tensor: TensorProto) -> Stored | None:
        added = (self._added.get(entry.value) for entry in tensor.external_data[:1])
        return next(added, None) or self._original.locate(tensor)

    def add(self, array: NDArray[Any], name: str) -> TensorProto:
        tensor = onnx.numpy_helper.from_array(array, name)
        if is_small(tensor.data_type, array.nbytes):
            return tensor
        number = len(self._added)
        file, location = self._folder / f"weight{number}", f"{_NEW}{number}"
        size = file.write_bytes(tensor.raw_data)
        self._added[location] = Stored(file, 0, size, stamp=stamp_of(file))
        pointer = TensorProto(name=name, dims=array.shape, data_type=tensor.data_type)
        pointer.data_location = TensorProto.EXTERNAL
        pointer.external_data.add(key="location", value=location)
        return pointer


class Draft(Source):
    """Lets every analysis judge a rewrite without a copy of the weights."""

    def __init__(self, proto: onnx.ModelProto, weights: Weights, name: str) -> None:
        super().__init__(b"", name)
        self._proto, self._weights = proto, weights

    def read(self) -> tuple[onnx.ModelProto, WeightFiles]:
        return self._proto, self._weights
