"""Looking at the nodes behind a value, for the fusions that accept many spellings of one layout."""

from __future__ import annotations

from typing import Any

from regraft import Decline, Node, Value, shapes
from regraft.dialects.onnx import op


def made_by(value: Value, *ops: str) -> Node | None:
    """The node that makes the value, if it is one of these standard ops and its attributes are known."""
    node = value.producer
    if node is None or node.op not in ops or node.domain or node.fault:
        return None
    return node if node.facts.known and node.facts.matchable else None


def operand(node: Node, index: int = 0) -> Value:
    """An input that the op requires."""
    value = node.inputs[index]
    assert value is not None
    return value


def shape_of(value: Value) -> tuple[shapes.Dim, ...]:
    if value.shape is None:
        raise Decline(f"the rank of {value} is not known")
    return value.shape


def size_of(value: Value, axis: int) -> Any:
    """An expression for the size of one axis, as a vector."""
    axis %= len(shape_of(value))
    return op.Shape(value, start=axis, end=axis + 1)


def is_along(node: Node, axis: int) -> bool:
    """Whether the `axis` attribute of a node names that axis of its first input."""
    rank = operand(node).rank
    return bool(rank and node.attribute("axis") % rank == axis % rank)
