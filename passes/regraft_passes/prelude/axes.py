"""The axes of a value and their sizes."""

from __future__ import annotations

from regraft import Decline, Expression, Node, Value, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.producers import operand

# As the end of a Slice, this means the end of the axis, however long that is.
SLICE_END = 2**63 - 1


def shape_of(value: Value) -> tuple[shapes.Dim, ...]:
    if value.shape is None:
        raise Decline(f"the rank of {value} is not known")
    return value.shape


def size_of(value: Value, axis: int) -> Expression:
    """An expression for the size of one axis, as a vector."""
    axis %= len(shape_of(value))
    return op.Shape(value, start=axis, end=axis + 1)


def is_along(node: Node, axis: int) -> bool:
    """Whether the `axis` attribute of a node names that axis of its first input."""
    rank = operand(node).rank
    return bool(rank and node.attribute("axis") % rank == axis % rank)


def fixed_length(value: Value, axis: int) -> int:
    """The size of the axis along which a value is taken apart."""
    if not value.shape or not -len(value.shape) <= axis < len(value.shape):
        raise Decline(f"{value} is not known to have an axis {axis}")
    length = value.shape[axis]
    if not isinstance(length, int):
        raise Decline(f"the length of {value} along axis {axis} is not fixed (see --input-shape)")
    return length
