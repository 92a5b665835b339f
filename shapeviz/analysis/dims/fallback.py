"""Facts for nodes that have no rule: from onnx's own inference, or from what the model declares."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import onnx
from onnx import helper

from shapeviz.analysis.dims.facts import UNKNOWN, Fact
from shapeviz.analysis.dims.polynomial import Dim, Expr
from shapeviz.graph import ValueType

if TYPE_CHECKING:
    from collections.abc import Mapping

    from shapeviz.analysis.dims.call import Call
    from shapeviz.analysis.dims.engine import Engine

_REFUSALS = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def by_onnx(call: Call) -> list[Fact] | None:
    """None if onnx does not know the op."""
    node, network = call.node, call.engine.network
    try:
        schema = onnx.defs.get_schema(node.op_type, call.opset, node.domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    given = [
        (n, v, f) for n, v, f in zip(node.proto.input, node.inputs, call.inputs, strict=True) if f
    ]
    formulas = {d.key: d for *_, fact in given for d in fact.shape or () if isinstance(d, Expr)}
    found = {}
    try:
        if all(fact.elem_type for *_, fact in given) and not node.subgraphs:
            types = {name: _type_proto(fact) for name, _, fact in given}
            data = {n: t for n, v, f in given if (t := _tensor(f, call.engine, v)) is not None}
            opsets = [helper.make_opsetid(*entry) for entry in network.opsets.items()]
            found = onnx.shape_inference.infer_node_outputs(
                schema, node.proto, types | {"": onnx.TypeProto()}, data, opset_imports=opsets
            )
    except _REFUSALS:
        pass
    return [
        fact_of(ValueType.from_proto(found[name]), formulas) if name in found else UNKNOWN
        for name in node.proto.output
    ]


def with_declared(engine: Engine, fact: Fact, name: str, type_only: bool = False) -> Fact:
    declared = engine.network.values[name].declared
    if declared is None:
        return fact
    found = fact_of(declared, engine.named)
    return found._replace(shape=None) if type_only else found


def fact_of(declared: ValueType, formulas: Mapping[str, Dim]) -> Fact:
    dims = [formulas.get(dim) if isinstance(dim, str) else dim for dim in declared.shape or ()]
    shape = None if declared.shape is None else tuple(dims)
    container = None if declared.kind == "tensor" else dataclasses.replace(declared, shape=None)
    return Fact(declared.elem_type, shape, container=container)


def _type_proto(fact: Fact) -> onnx.TypeProto:
    dims = fact.shape and [dim.key if isinstance(dim, Expr) else dim for dim in fact.shape]
    proto = helper.make_tensor_type_proto(fact.elem_type, dims)
    wrappers = fact.container.text.split("(")[:-2] if fact.container else []
    for wrapper in reversed(wrappers):
        if wrapper == "seq":
            proto = helper.make_sequence_type_proto(proto)
        elif wrapper == "optional":
            proto = helper.make_optional_type_proto(proto)
    return proto


def _tensor(fact: Fact, engine: Engine, name: str) -> onnx.TensorProto | None:
    if fact.values is not None and all(isinstance(value, int | float) for value in fact.values):
        return helper.make_tensor("", fact.elem_type, fact.shape or (), fact.values)
    value = engine.network.values[name]
    return value.constant.tensor if value.constant else None
