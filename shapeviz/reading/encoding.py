"""Make every name text. ORT loads names in any encoding, and protobuf gives those as bytes."""

from __future__ import annotations

import functools

import onnx
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message


def parse_model(data: bytes) -> onnx.ModelProto:
    """Bytes of a name that are not UTF-8 are spelled `\\xe9`. Raises DecodeError."""
    model = onnx.ModelProto.FromString(data)
    try:
        _strict_model_class().FromString(data)
    except DecodeError:
        _spell_out(model)
    return model


@functools.cache
def _strict_model_class() -> type[Message]:
    """Under proto3 the parser checks UTF-8 itself, far faster than a walk in Python."""
    file = descriptor_pb2.FileDescriptorProto.FromString(
        onnx.ModelProto.DESCRIPTOR.file.serialized_pb
    )
    file.syntax = "proto3"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("onnx.ModelProto"))


def _spell_out(message: Message) -> None:
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for child in [value] if isinstance(value, Message) else value:
                _spell_out(child)
        elif field.type == field.TYPE_STRING and isinstance(value, str | bytes):
            setattr(message, field.name, _text(value))
        elif field.type == field.TYPE_STRING:
            value[:] = [_text(item) for item in value]


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")
