"""Sequences and optionals that the model fills and reads itself. Their readers get the tensors."""

from __future__ import annotations

import numpy as np

from regraft import Decline, DType, Expression, Node, Pass, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import SLICE_END
from regraft_passes.prelude.constants import known_number
from regraft_passes.prelude.containers import Item, changed, content_of, first_items, place_of, traced
from regraft_passes.prelude.onnxruntime import SPLIT_TYPES
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.reshaping import fixed_size

_MOST_NEW_NODES = 16  # for the tensors of one ConcatFromSequence
_CHANGES = ("SequenceInsert", "SequenceErase", "Identity")

_BUILT = """g (float[n, 2] x, float[n, 2] z) => (float[n, 2] last, float[n, 3, 2] all, int64 count) <int64 end = {-1}> {
    r = Relu(x)  both = SequenceConstruct(x, r)  more = SequenceInsert(both, z)  a = SequenceAt(more, end)
    last = Neg(a)  all = ConcatFromSequence<axis = 1, new_axis = 1>(more)  count = SequenceLength(more) }"""
_SPLIT = """g (float[n, 5] x) => (float[n, 2] y, float[n] z) <int64 two = {2}, int64 one = {1}, int64 end = {-1}> {
    chunks = SplitToSequence<axis = 1>(x, two)  y = SequenceAt(chunks, one)
    columns = SplitToSequence<axis = -1, keepdims = 0>(x)  z = SequenceAt(columns, end) }"""
_OPTIONAL = """g (float[n] x) => (float[n] y, bool has) {
    o = Optional(x)  has = OptionalHasElement(o)  a = OptionalGetElement(o)  y = Neg(a) }"""

sequence = Var("sequence")


@rule(op.SequenceAt(sequence, Var("position")), numerics="exact", examples=[_BUILT, _SPLIT])
def known_item(sequence: Value, position: Value) -> Replacement:
    """SequenceAt a known position is the tensor that was put there, or that part of the tensor that was split."""
    if split := made_by(sequence, "SplitToSequence"):
        _check_falls_away(sequence)
        return _part(split, position)
    items = _items(sequence)
    return items[place_of(position, len(items))]()


@rule(op.SequenceLength(sequence), numerics="exact", examples=[_BUILT])
def known_length(sequence: Value) -> Replacement:
    """The length of a sequence whose tensors are known is a constant."""
    source, changes = traced(sequence)
    return np.array(len(changed(first_items(source), changes)), np.int64)


@rule(op.ConcatFromSequence(sequence).named("reader"), numerics="exact", examples=[_BUILT])
def joined_items(sequence: Value, reader: Node) -> Replacement:
    """ConcatFromSequence is a Concat of the sequence's tensors, unless that takes many nodes."""
    parts, axis = [item() for item in _items(sequence)], reader.attribute("axis")
    if reader.attribute("new_axis"):
        parts = [op.Unsqueeze(part, [axis]) for part in parts]
    if not parts or sum(not isinstance(part, Value) for part in parts) > _MOST_NEW_NODES:
        raise Decline("the sequence is empty, or each of its many tensors would need a node")
    return op.Concat(*parts, axis=axis)


@rule(op.OptionalGetElement(Var("optional")), numerics="exact", examples=[_OPTIONAL])
def known_content(optional: Value) -> Value:
    """OptionalGetElement gives what the model has put into the optional."""
    content = content_of(optional)
    if content is None:
        raise Decline("the optional is empty")
    return content


@rule(op.OptionalHasElement(Var("optional", optional=True)), numerics="exact", examples=[_OPTIONAL])
def known_presence(optional: Value | None) -> Replacement:
    """OptionalHasElement is a constant, where the model itself has made the optional."""
    return np.array(optional is not None and content_of(optional) is not None)


def _items(sequence: Value) -> list[Item]:
    source, changes = traced(sequence)
    if made_by(source, "SplitToSequence"):
        _check_falls_away(source)
    return changed(first_items(source), changes)


def _check_falls_away(split: Value) -> None:
    """Decline if the tensor would be taken apart twice: for the readers that get their parts, and for another."""
    pending = [split]
    while pending:
        for reader, _ in (value := pending.pop()).uses:
            is_read = reader.op in ("ConcatFromSequence", "SequenceLength")
            is_picked = reader.op == "SequenceAt" and known_number(reader.inputs[1]) is not None
            if reader.graph is not split.graph or not (is_read or is_picked or reader.op in _CHANGES):
                raise Decline(f"{reader} needs the whole of {value}")
            pending += reader.outputs if reader.op in _CHANGES else ()


def _part(split: Node, position: Value) -> Expression:
    """One result of a SplitToSequence. The axis need not have a fixed size, since a part that is missing fails."""
    x, lengths, axis = operand(split), (*split.inputs, None)[1], split.attribute("axis")
    place = known_number(position)
    assert place is not None
    if lengths is None:
        part = op.Slice(x, [place], [SLICE_END if place == -1 else place + 1], [axis])
        return part if split.attribute("keepdims") else op.Squeeze(part, [axis])
    width = known_number(lengths)
    if lengths.rank == 0 and width is not None and width > 0 and place >= 0 and split.attribute("keepdims"):
        return op.Slice(x, [place * width], [(place + 1) * width], [axis])
    if lengths.rank == 1 and lengths.dtype is DType.I64 and x.dtype in SPLIT_TYPES and lengths.const is None:
        count = fixed_size(lengths, 0)
        return op.Split(x, lengths, axis=axis).outputs(count)[place_of(position, count)]
    items = first_items(split.output)
    return items[place_of(position, len(items))]()


PASSES = [
    Pass(
        "open-containers",
        [known_item, known_length, joined_items, known_content, known_presence],
        doc="Hand the tensors of a sequence or an optional straight to their readers, where they are known.",
    )
]
