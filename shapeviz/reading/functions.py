"""Expand a model's local functions, as ORT does before anything else."""

from collections.abc import Iterable, Iterator

import onnx

from shapeviz import limits
from shapeviz.errors import LimitError, ModelError

_Key = tuple[str, str, str]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g.node)


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions:
        return model
    from onnx.inliner import inline_local_functions

    _refuse_runaway_expansion(model)
    try:
        return inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"The model's functions cannot be expanded: {error}") from error


def _refuse_runaway_expansion(model: onnx.ModelProto) -> None:
    functions = {(item.domain, item.name, item.overload): item for item in model.functions}
    sizes: dict[_Key, int] = {}

    def expanded_size(nodes: Iterable[onnx.NodeProto], callers: tuple[_Key, ...]) -> int:
        if len(callers) > limits.NESTING:
            raise LimitError(f"The model nests functions more than {limits.NESTING} deep.")
        total = 0
        for node in all_nodes(nodes):
            key = (node.domain, node.op_type, node.overload)
            if key in callers:
                raise ModelError(f"The function {node.op_type!r} calls itself, which ONNX forbids.")
            if key in functions and key not in sizes:
                sizes[key] = 1 + expanded_size(functions[key].node, (*callers, key))
            total += sizes.get(key, 1)
        return total

    if expanded_size(model.graph.node, ()) > limits.NODES:
        raise LimitError(f"The model's functions expand to more than {limits.NODES:,} nodes.")
