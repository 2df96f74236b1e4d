"""What counts as a layer, as a weight and as a reader in this pass."""

from __future__ import annotations

from collections.abc import Iterable

from regraft import DType, Node, Value

Port = tuple[Node, int]

_FEWEST_ELEMENTS = 64  # of a weight: a smaller constant would not pay for a Cast


def is_float32(value: Value | None) -> bool:
    return value is not None and value.dtype is DType.F32


def touches_float32(node: Node) -> bool:
    return not node.facts.reads_only_shape and any(map(is_float32, (*node.inputs, *node.outputs)))


def is_weight(value: Value | None) -> bool:
    return value is not None and is_float32(value) and value.const is not None and value.const.size >= _FEWEST_ELEMENTS


def weights_of(node: Node) -> list[Value]:
    return [value for value in node.inputs if value is not None and is_weight(value)]


def elements_of(nodes: Iterable[Node]) -> int:
    """Of their weights."""
    return sum(weight.const.size for node in nodes for weight in weights_of(node) if weight.const is not None)


def is_layer(node: Node) -> bool:
    """Whether float16 is meant for it. The outer product of positions and frequencies is no layer."""
    data = node.inputs[0] if node.inputs else None
    if node.facts.layer in ("convolution", "product"):
        return not (node.op == "MatMul" and data is not None and data.shape and data.shape[-1] == 1)
    return node.op == "Gather" and is_weight(data)


def reading(value: Value) -> list[Port]:
    """The places where the value's numbers are read. For its shape, either type will do."""
    return [(node, port) for node, port in value.uses if not node.facts.reads_only_shape]


def returning(value: Value) -> list[Port]:
    """The places where a graph returns the value."""
    readers = set(value.consumers)
    return [(node, port) for node, port in value.uses if node not in readers]
