"""A copy of a model for ORT to optimise, whose weights are one sparse file of zeros."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnx import TensorProto

from shapeviz.errors import OrtError
from shapeviz.graph import byte_size
from shapeviz.reading.functions import all_nodes
from shapeviz.reading.weights import WeightFiles

ZEROS = "zeros.bin"


def write_standin(model: onnx.ModelProto, files: WeightFiles, target: Path) -> None:
    """Write `model`, as `Source.read` gives it, with the file of zeros beside it."""
    standin = onnx.ModelProto()
    standin.CopyFrom(model)
    largest = 0
    for tensor in _tensors(standin):
        if (stored := files.locate(tensor)) is None:
            continue
        if values := files.small_values(tensor, stored):
            tensor.CopyFrom(values)
            continue
        size = byte_size(tensor.data_type, tensor.dims) or 0
        largest = max(largest, size)
        del tensor.external_data[:]
        tensor.external_data.add(key="location", value=ZEROS)
        tensor.external_data.add(key="length", value=str(size))
    try:
        with target.with_name(ZEROS).open("ab") as zeros:
            zeros.truncate(max(largest, zeros.tell()))
        target.write_bytes(standin.SerializeToString())
    except (OSError, OverflowError) as error:
        raise OrtError(
            f"The copy of the model for ONNX Runtime cannot be written: {error}"
        ) from error


def _tensors(model: onnx.ModelProto) -> Iterator[TensorProto]:
    yield from _initializers(model.graph)
    bodies: Iterable[onnx.GraphProto | onnx.FunctionProto] = (model.graph, *model.functions)
    for node in (node for body in bodies for node in all_nodes(body.node)):
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            elif attribute.HasField("g"):
                yield from _initializers(attribute.g)
            elif attribute.HasField("sparse_tensor"):
                yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)


def _initializers(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
