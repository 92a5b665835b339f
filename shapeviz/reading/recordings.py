"""The file that `shapeviz record` writes. docs/recordings.md gives its format."""

from __future__ import annotations

import base64
import json
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import AttributeProto, TensorProto

from shapeviz import limits
from shapeviz.errors import SettingsError
from shapeviz.graph.sighting import Decline, Placed, SeenCopy, Sighting
from shapeviz.reading.opening import RECORDING_KIND
from shapeviz.reading.sightings import read_text
from shapeviz.settings import LEVELS

FORMAT = 1

_MOST_ITEMS = 8
"""A constant with more elements is a weight. Up to here it may be a scale, a limit or an axis."""
_MOST_INDICES = 128
_KEPT_METADATA = ("pkg.torch.onnx.name_scopes",)
_TENSOR_KEEPS = ("name", "dims", "data_type")


@dataclass(frozen=True, eq=False)
class Recording:
    """`model` is the file's graph, and `partitioned` the one that the session's providers saw."""

    name: str
    ort_version: str
    sighting: Sighting
    model: onnx.ModelProto
    partitioned: onnx.ModelProto


def recording_text(recording: Recording) -> str:
    sighting = recording.sighting
    nodes = [
        {
            "op_type": placed.op_type,
            "name": placed.name,
            "place": placed.place,
            "provider": placed.provider,
            "decline": placed.decline,
        }
        for placed in sighting.nodes
    ]
    fields = {
        "kind": RECORDING_KIND,
        "format": FORMAT,
        "model": recording.name,
        "ort_version": recording.ort_version,
        "providers": sighting.providers,
        "level": sighting.level,
        "everything_on": sighting.everything_on,
        "notes": sighting.notes,
        "copies": [{"tensor": name, "direction": to} for name, to in sighting.copies or ()],
        "nodes": nodes,
        "graphs": {"file": _packed(recording.model), "partitioned": _packed(recording.partitioned)},
    }
    return json.dumps(fields) + "\n"


def read_recording(path: Path) -> Recording:
    text = read_text(path)
    if f'"{RECORDING_KIND}"' not in text:
        raise SettingsError(f"{path.name} is not a recording. Make one with `shapeviz record`.")
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise SettingsError(
                f"{path.name} is a recording of format {fields['format']}. Upgrade shapeviz."
            )
        return _recording(fields)
    except (ValueError, LookupError, TypeError, RecursionError, zlib.error, DecodeError) as error:
        raise SettingsError(f"{path.name} is cut off or damaged. Record it again.") from error


def _recording(fields: Any) -> Recording:
    nodes = tuple(
        Placed(
            str(row["op_type"]),
            str(row["name"]),
            str(row["provider"]),
            tuple(map(str, row["place"])),
            _one_of(row["decline"], (None, *get_args(Decline))),
        )
        for row in fields["nodes"]
    )
    copies: tuple[SeenCopy, ...] = tuple(
        (str(row["tensor"]), _one_of(row["direction"], ("to_host", "to_device")))
        for row in fields["copies"]
    )
    preferred, *others = map(str, fields["providers"])
    sighting = Sighting(
        "session",
        (preferred, *others),
        nodes,
        _one_of(fields["everything_on"], (None, preferred, *others)),
        copies,
        len(copies),
        level=_one_of(fields["level"], LEVELS),
        notes=tuple(map(str, fields["notes"])),
    )
    model, partitioned = (_unpacked(fields["graphs"][key]) for key in ("file", "partitioned"))
    return Recording(str(fields["model"]), str(fields["ort_version"]), sighting, model, partitioned)


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    return choices[choices.index(value)]


def _packed(model: onnx.ModelProto) -> str:
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    _strip(bare)
    return base64.b64encode(zlib.compress(bare.SerializeToString())).decode()


def _unpacked(text: str) -> onnx.ModelProto:
    data = (inflater := zlib.decompressobj()).decompress(base64.b64decode(text), limits.LOG_BYTES)
    if not inflater.eof:
        raise ValueError("the graph is cut off, or too large")
    return onnx.ModelProto.FromString(data)


def _strip(message: Any) -> None:
    """Take out weights, and the free text in which exporters leave paths and stack traces."""
    if isinstance(message, TensorProto):
        _strip_tensor(message)
        return
    for field, value in message.ListFields():
        if field.name in ("doc_string", "training_info"):
            message.ClearField(field.name)
        elif field.name == "metadata_props":
            for entry in [entry for entry in value if entry.key not in _KEPT_METADATA]:
                value.remove(entry)
        elif field.message_type is None:
            if isinstance(message, AttributeProto) and field.name in ("floats", "ints", "strings"):
                # The classical operators keep their weights here.
                most = _MOST_INDICES if field.name == "ints" else _MOST_ITEMS
                if len(value) > most:
                    value[:] = [type(value[0])()] * len(value)
        elif field.name != "type":
            for item in [value] if isinstance(value, Message) else value:
                _strip(item)


def _strip_tensor(tensor: TensorProto) -> None:
    size = math.prod(tensor.dims)
    if tensor.data_type == TensorProto.INT64:
        is_weight = size > _MOST_INDICES
    else:
        is_weight = size > (_MOST_ITEMS if len(tensor.dims) < 2 else 1)
    if not (is_weight or tensor.data_location == TensorProto.EXTERNAL):
        for name in ("doc_string", "metadata_props"):
            tensor.ClearField(name)
        return
    for field, _ in tensor.ListFields():
        if field.name not in _TENSOR_KEEPS:
            tensor.ClearField(field.name)
    if tensor.data_type == TensorProto.STRING:
        tensor.string_data.extend([b""] * size)
    else:
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights-not-recorded")
