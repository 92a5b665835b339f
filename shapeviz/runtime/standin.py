"""A copy of a model for ORT to optimise, whose weights are one sparse file of zeros."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message
from onnx import TensorProto

from shapeviz.errors import OrtError
from shapeviz.graph import Stored, byte_size
from shapeviz.reading.weights import WeightFiles

ZEROS = "zeros.bin"
_MOST_AXES = 8
AS_LOADED = "shapeviz: as loaded"
"""A value_info entry that names no value. ORT drops it whenever it writes a graph anew."""


def write_standin(model: onnx.ModelProto, files: WeightFiles, target: Path) -> None:
    """Write `model`, as `Source.read` gives it, with the file of zeros beside it."""
    standin = onnx.ModelProto()
    standin.CopyFrom(model)
    _ask_for_types(standin.graph)
    largest = 0
    for tensor in model_tensors(standin):
        if (stored := files.locate(tensor)) is None:
            continue
        if values := files.small_values(tensor, stored):
            tensor.CopyFrom(values)
            continue
        _refuse_if_values_matter(tensor, stored)
        # With the file's own length, ORT refuses a weight that does not fit its shape.
        is_raw = stored.field == "raw_data"
        size = stored.length if is_raw else byte_size(tensor.data_type, tensor.dims) or 0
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


def _ask_for_types(graph: onnx.GraphProto) -> None:
    """List each node output by name alone: ORT then saves the type that it inferred for it."""
    listed = {"", *(info.name for info in (*graph.value_info, *graph.output))}
    add = graph.value_info.add
    for node in graph.node[:]:
        if node.op_type == "Constant":
            continue
        for name in node.output[:]:
            if name not in listed:
                add(name=name)
        for attribute in node.attribute[:]:
            if attribute.HasField("g"):
                _ask_for_types(attribute.g)
    add(name=AS_LOADED)


def _refuse_if_values_matter(tensor: TensorProto, stored: Stored) -> None:
    """Zeros for a scalar or a shape would make ORT optimise another graph."""
    is_index = tensor.data_type in (TensorProto.INT32, TensorProto.INT64)
    if stored.location is not None and 0 < math.prod(tensor.dims) <= (
        _MOST_AXES if is_index else 1
    ):
        raise OrtError(
            f"ONNX Runtime needs the value of {tensor.name!r}, and {stored.location!r} cannot be "
            "read. Put that file beside the model."
        )


def model_tensors(model: onnx.ModelProto) -> Iterator[TensorProto]:
    """Every tensor, so that no location in the model reaches ORT."""
    yield from _in_graph(model.graph)
    for function in model.functions:
        yield from _in_attributes(function.attribute_proto)
        yield from _in_nodes(function.node)


def _in_graph(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _in_nodes(graph.node)


def _in_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[TensorProto]:
    return _in_attributes(attribute for node in nodes for attribute in node.attribute[:])


def _in_attributes(attributes: Iterable[onnx.AttributeProto]) -> Iterator[TensorProto]:
    for attribute in attributes:
        for field, value in attribute.ListFields():
            if field.message_type is None:
                continue
            for item in [value] if isinstance(value, Message) else value:
                if isinstance(item, TensorProto):
                    yield item
                elif isinstance(item, onnx.GraphProto):
                    yield from _in_graph(item)
                elif isinstance(item, onnx.SparseTensorProto):
                    yield from (item.values, item.indices)
