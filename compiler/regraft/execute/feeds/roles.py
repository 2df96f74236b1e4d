"""What a model does with an input, which says what values it can take."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np

from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.shapes import element_count, numbers
from regraft.ir.sizes import Dim
from regraft.ir.types import DType

_REACH = 300  # values followed from one input
_MOST_CHOICES = 1024
# Ops whose outputs hold elements of their first input, and those that take elements from any input.
_MOVES_FIRST = {
    *("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Slice", "StridedSlice", "Expand"),
    *("Broadcast", "Tile", "Split", "VariadicSplit", "Gather", "GatherElements", "GatherND", "Pad", "Cast", "Clip"),
    *("CastLike", "ReduceMax", "ReduceMin", "Unique", "Compress", "SequenceAt", "SplitToSequence"),
}
_MOVES_ANY = {"Concat", "Where", "Min", "Max", "Add", "Sub"}
_INDEXES_AN_AXIS = {"Gather", "GatherElements", "Scatter", "ScatterElements", "GatherBlockQuantized"}
_INDEXES_ROWS = {"GatherND", "ScatterND", "ScatterNDUpdate"}
_CONVOLUTIONS = {"Conv", "Convolution", "GroupConvolution"}
_LOSSES = {"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}
_ORDERINGS = {"Less", "LessOrEqual", "LessEqual", "Greater", "GreaterOrEqual", "GreaterEqual"}


@attrs.define
class Usage:
    """`kinds` holds any of: index, mask, length, offsets, bounds, segments, count, shape, setting, image, extended.

    Offsets start bags. Bounds are offsets that a loop slices with; unless extended, they also end the last bag.
    """

    kinds: set[str] = attrs.field(factory=set)
    limits: list[Dim] = attrs.field(factory=list)  # an index or offset is below each, a length at most each
    choices: list[float] = attrs.field(factory=list)  # the constants that it is compared with

    def note(self, kind: str, *limits: Dim | None) -> None:
        self.kinds.add(kind)
        self.limits += [limit for limit in limits if limit is not None]


def usage_of(source: Value) -> Usage:
    """Follow an input through the ops that only move its elements, and see where they end up."""
    usage = Usage()
    size = element_count(source.shape)
    if source.rank and isinstance(size, int) and size <= 8 and {_op(node) for node in source.consumers} == {"Gather"}:
        usage.note("setting")
    pending, seen = [(source, 0)], {source}
    for value, shift in pending:
        for node, port in value.uses:
            if not _may_run(node):
                continue
            if _op(node) == "Concat" and source.rank == 1 and _is_whole(value, source):
                usage.note("extended")
            _read(usage, source, node, port, shift)
            for follower, added in _followers(node, port):
                if follower not in seen and len(seen) < _REACH:
                    seen.add(follower)
                    pending.append((follower, shift + added))
    return usage


def _may_run(node: Node) -> bool:
    """False in a branch that an ONNX If is known not to take."""
    owner = node.graph.owner
    condition = numbers(owner.inputs[0]) if owner is not None and owner.op == "If" and owner.inputs else None
    if owner is None or not condition:
        return True
    return node.graph is not owner.attribute("else_branch" if condition[0] else "then_branch")


def _is_whole(value: Value, source: Value) -> bool:
    """Whether it is the vector itself or a stretch of it, as opposed to elements that were picked from it."""
    while value is not source and value.producer and _op(value.producer) in ("Cast", "Identity", "Reshape", "Slice"):
        inner = value.producer.inputs[0]
        if inner is None or (_op(value.producer) == "Slice" and value.graph is not source.graph):
            return False
        value = inner
    return value is source


def _op(node: Node) -> str:
    return node.facts.role or node.op


def _followers(node: Node, port: int) -> Iterator[tuple[Value, int]]:
    """The values that take over the elements, each with the most that is added to them."""
    model, owner = node.graph.model, node.graph.owner
    op, function = _op(node), model.functions.get((node.domain, node.op))
    if node.facts is RESULTS:
        called = [key for key, graph in model.functions.items() if graph is node.graph]
        holders = [call for call in model.nodes() if (call.domain, call.op) in called] if called else []
        holders += [owner] if owner is not None and owner.op == "If" else []
        yield from ((value, 0) for holder in holders for value in holder.outputs[port : port + 1])
    elif function is not None:
        yield from ((value, 0) for value in function.inputs[port : port + 1])
    elif node.bodies:
        yield from ((value, 0) for body in node.bodies for value in body.inputs[port : port + 1])
    elif op in _MOVES_ANY or (op in _MOVES_FIRST and port == 0):
        added = _numbers(node.inputs[1 - port]) if op == "Add" else []
        shift = int(max([0, *added])) if node.output.dtype is not None and node.output.dtype.is_integer else 0
        yield from ((value, shift) for value in node.outputs)


def _read(usage: Usage, source: Value, node: Node, port: int, shift: int) -> None:
    op, first = _op(node), node.inputs[0]
    shape = (first.shape if first is not None else None) or ()
    other = node.inputs[1 - port] if len(node.inputs) == 2 else None
    if port == 1 and (tables := _tables(node, shape)) is not None:
        usage.note("index", *(size - shift for size in tables))
    elif op == "OneHot" and port == 0:
        usage.note("index", *map(int, _numbers(node.inputs[1])))
    elif op.startswith("EmbeddingBagOffsets") and port == 2:
        usage.note("offsets", *((node.inputs[1] and node.inputs[1].shape) or ()))
    elif op.startswith("EmbeddingSegments") and port in (2, 3):
        usage.note("segments" if port == 2 else "count")
    elif op in ("Slice", "Range") and port in ((1, 2) if op == "Slice" else (0, 1)) and _is_picked_from(source, node):
        usage.note("offsets", *(shape if op == "Slice" and len(shape) == 1 else ()))
        usage.note("bounds")
    elif op in ("LSTM", "GRU", "RNN") and port == 4:
        usage.note("length", *shape[node.attribute("layout", 0) :][:1])
    elif op == "ReverseSequence" and port == 1:
        usage.note("length", *shape[node.attribute("time_axis", 0) :][:1])
    elif op in _CONVOLUTIONS and port == 0 and source.rank == 4 and source.shape == shape:
        usage.note("image")
    elif op == "Reshape" and port == 1 and node.inputs[1] is source:
        usage.note("shape")
    elif op in ("Equal", "NotEqual") or op in _ORDERINGS:
        constants = _numbers(other)
        usage.choices += [number for number in constants if number not in usage.choices]
        if op in _ORDERINGS and not constants and source.rank == 1:
            usage.note("length")
    elif _treats_as_mask(source, node, port, other):
        usage.note("mask")


def _tables(node: Node, shape: tuple[Dim, ...]) -> tuple[Dim, ...] | None:
    """The sizes that the node's second input indexes; None if that is not an index."""
    op = _op(node)
    if op in _INDEXES_AN_AXIS:
        given = _numbers(node.inputs[2]) if op == "Gather" and len(node.inputs) > 2 else []
        axis = int(given[0]) if given else int(node.attribute("axis", 0))
        return shape[axis:][:1]
    if op in _INDEXES_ROWS:
        indices = node.inputs[1]
        depth = indices.shape[-1] if indices is not None and indices.shape else None
        return shape[int(node.attribute("batch_dims", 0)) :][: depth if isinstance(depth, int) else None]
    if op in _LOSSES:
        return shape[1:2]
    return shape[:1] if op.startswith(("EmbeddingBag", "EmbeddingSegments")) else None


def _is_picked_from(source: Value, node: Node) -> bool:
    """Whether a loop takes bounds from a vector, one by one."""
    return source.rank == 1 and node.graph.parent is not None


def _treats_as_mask(source: Value, node: Node, port: int, other: Value | None) -> bool:
    if source.dtype is None or (source.rank or 0) < 2:
        return False
    if _op(node) == "Sub" and port == 1 and _numbers(other) == [1]:
        scales = (abs(n) for reader in node.output.consumers for v in reader.inputs for n in _numbers(v))
        return not source.dtype.is_float or max(scales, default=0) >= 1e4
    return not source.dtype.is_float and _op(node) == "Cast" and node.output.dtype is DType.BOOL


def _numbers(value: Value | None) -> list[float]:
    """The distinct finite elements of a small constant, also behind ops that only move or convert it."""
    while value is not None and value.weight is None and value.producer and _op(value.producer) in _MOVES_FIRST:
        value = value.producer.inputs[0]
    tensor = value.weight if value is not None else None
    if tensor is None or tensor.size > _MOST_CHOICES or not (tensor.dtype.is_float or tensor.dtype.is_integer):
        return []
    array = tensor.array.astype(np.float64) if tensor.dtype.is_float else tensor.array
    return list(dict.fromkeys(number for number in array.ravel().tolist() if np.isfinite(float(number))))
