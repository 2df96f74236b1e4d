"""Valid graphs that OpenVINO's CPU device computes wrongly, and that no rewrite may therefore make.

The device fuses elementwise ops into the Reduce ahead of them. Where that Reduce takes away the first or the last of
three axes, a fused constant that runs along the middle axis meets the wrong elements.
"""

from __future__ import annotations

from regraft.dialects.openvino.ops.facts import REDUCTIONS, REGROUPING
from regraft.ir.edits import Changes
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers

_FUSED_OPS = ("PRelu", "Swish", "FakeQuantize")  # besides those that are elementwise
_PER_CHANNEL_OPS = ("Add", "Subtract", "Multiply", "Divide", "Power", "PRelu", "FakeQuantize")
_LONGEST_CHAIN = 16
_DEEPEST_CONSTANT = 6


def objection(changes: Changes) -> str | None:
    # A node that has lost a reader may now be fused with the one that is left.
    producers = [value.producer for value in changes.released if value is not None and value.producer is not None]
    for node in dict.fromkeys([*changes.added, *changes.rewired, *producers]):
        reduce = None if node.removed else _reduce_ahead(node)
        if reduce is not None and (culprit := _fused_per_channel(reduce)):
            return f"OpenVINO would fuse {culprit} into {reduce}, and then apply its constant along the wrong axis"
    return None


def _reduce_ahead(node: Node) -> Node | None:
    """The node itself if it is a Reduce, or else one into which it may be fused."""
    for _ in range(_LONGEST_CHAIN):
        if node.op in REDUCTIONS and not node.domain:
            return node
        source = _chained_operand(node)
        if source is None or source.producer is None:
            break
        node = source.producer
    return None


def _fused_per_channel(reduce: Node) -> Node | None:
    x = reduce.inputs[0]
    axes = {axis % 3 for axis in numbers(reduce.inputs[-1]) or ()}
    if x is None or x.rank not in (None, 3) or axes not in ({0}, {2}):
        return None
    if any(dim == 1 for axis, dim in enumerate(x.shape or ()) if axis not in axes):
        return None
    value = reduce.output
    for _ in range(_LONGEST_CHAIN):
        readers = [reader for reader, _ in value.uses if not reader.facts.reads_only_shape]
        if len(readers) != 1 or _chained_operand(node := readers[0]) is not value:
            break
        middle = -1 if axes == {2} and value.rank == 2 else -2
        if node.op in _PER_CHANNEL_OPS and any(_runs_along(v, middle, node) for v in node.inputs if v is not value):
            return node
        # OpenVINO drops a reshape that changes nothing, and moves one that puts the reduced axis back into the Reduce.
        if node.op in REGROUPING and node.output.rank not in (value.rank, 3):
            break
        value = node.output
    return None


def _chained_operand(node: Node) -> Value | None:
    """The one operand that is not constant, if the node may be fused into what makes that."""
    if node.domain or not node.inputs:
        return None
    if node.op in REGROUPING:
        return node.inputs[0]
    if not node.facts.elementwise and node.op not in _FUSED_OPS:
        return None
    varying = [value for value in node.inputs if value is not None and not _is_constant(value, _DEEPEST_CONSTANT)]
    return varying[0] if len(varying) == 1 else None


def _is_constant(value: Value, depth: int) -> bool:
    """Whether OpenVINO may compute it while it compiles the model."""
    node = value.producer
    if node is None:
        return value.const is not None
    if node.facts.reads_only_shape:
        return True
    return depth > 0 and node.is_pure and all(_is_constant(source, depth - 1) for source in node.dependencies())


def _runs_along(constant: Value | None, axis: int, reader: Node) -> bool:
    """Whether it has several elements, and they all lie along that axis, which is counted from the end."""
    shape = constant.shape or () if constant else ()
    long_axes = [place for place, dim in enumerate(shape, -len(shape)) if dim != 1]
    # PRelu lays a vector along the second axis, not the last.
    return long_axes == [axis] or (reader.op == "PRelu" and len(shape) == len(long_axes) == 1)
