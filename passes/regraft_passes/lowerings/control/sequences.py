"""Sequences and optionals whose contents are known. Their readers get the tensors, and the containers fall away."""

from __future__ import annotations

import functools

import numpy as np

from regraft import Decline, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.lowerings.control.unrolling import copy_of_body, joined, stacked
from regraft_passes.prelude.containers import Item, changed, content_of, first_items, place_of, traced
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.producers import made_by, operand

# The maker is part of the match, so that a reader is also lowered where the target refuses only the maker.
_DERIVED = op.SplitToSequence | op.SequenceInsert | op.SequenceErase | op.SequenceMap
_SEQUENCE = (_DERIVED | op.SequenceConstruct | op.SequenceEmpty)(...) | Var("sequence")
_OPTIONAL = op.Optional(...) | Var("optional")

_SEQUENCES = """
g (float[n, 5] x, float[n, 2] z) => (float[n, 1] last, float[n, 7] all, int64 count)
<int64 two = {2}, int64 end = {-1}> {
    parts = SplitToSequence<axis = 1>(x, two)
    more = SequenceInsert(parts, z, end)
    last = SequenceAt(more, end)
    all = ConcatFromSequence<axis = 1>(more)
    count = SequenceLength(more)
}"""
_UNBOUND = """
g (float[n, 3] x, bool first) => (float[n] y) {
    place = Cast<to = 7>(first)  columns = SplitToSequence<axis = 1, keepdims = 0>(x)  y = SequenceAt(columns, place)
}"""
_OPTIONALS = """
g (float[n] x) => (float[n] y, bool has) { o = Optional(x)  has = OptionalHasElement(o)  y = OptionalGetElement(o) }"""


@rule(op.SequenceAt(_SEQUENCE, Var("position")).named("reader"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def item_of_sequence(reader: Node, position: Value) -> Replacement:
    """SequenceAt a known position is the tensor that was put there."""
    items = _items(operand(reader), reader)
    return items[place_of(position, len(items))]()


@rule(
    op.SequenceAt(op.SplitToSequence(Var("x")).named("split"), Var("position")),
    numerics="exact",
    lowers=True,
    examples=[_UNBOUND],
)
def item_as_gather(x: Value, split: Node, position: Value) -> Replacement:
    """SequenceAt any position of a tensor that was split into single places is a Gather."""
    check_gatherable(x)
    shape = (1,) if split.attribute("keepdims") else ()
    index = position if position.shape == shape else op.Reshape(position, np.array(shape, np.int64))
    return op.Gather(x, index, axis=split.attribute("axis"))


@rule(op.SequenceLength(_SEQUENCE).named("reader"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def length_of_sequence(reader: Node) -> Replacement:
    """The length of a sequence whose tensors are known is a constant."""
    return np.array(len(_items(operand(reader), reader)), np.int64)


@rule(op.ConcatFromSequence(_SEQUENCE).named("reader"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def concat_of_sequence(reader: Node) -> Replacement:
    """ConcatFromSequence is a Concat of the sequence's tensors."""
    join = stacked if reader.attribute("new_axis") else joined
    return join([item() for item in _items(operand(reader), reader)], reader.attribute("axis"))


@rule(_DERIVED(...).named("maker"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def constructed_sequence(maker: Node) -> Replacement:
    """A sequence that is split off, changed or mapped is a SequenceConstruct of its tensors."""
    contents = [[item() for item in _items(sequence, maker)] for sequence in maker.outputs]
    if not all(contents):
        raise Decline("the sequence is empty")
    return [op.SequenceConstruct(*tensors) for tensors in contents]


@rule(op.OptionalGetElement(_OPTIONAL).named("reader"), numerics="exact", lowers=True, examples=[_OPTIONALS])
def content_of_optional(reader: Node) -> Replacement:
    """OptionalGetElement gives what was put into the optional."""
    content = content_of(operand(reader))
    if content is None:
        raise Decline("the optional is empty")
    return content


@rule(op.OptionalHasElement(_OPTIONAL).named("reader"), numerics="exact", lowers=True, examples=[_OPTIONALS])
def presence_of_optional(reader: Node) -> Replacement:
    """OptionalHasElement is a constant, where the model itself has made the optional."""
    return np.array(content_of(operand(reader)) is not None)


def _items(sequence: Value, reader: Node) -> list[Item]:
    """The tensors of a sequence, to be built ahead of the reader."""
    source, changes = traced(sequence)
    mapping = made_by(source, "SequenceMap")
    return changed(_mapped(mapping, source.index, reader) if mapping else first_items(source), changes)


def _mapped(mapping: Node, output: int, reader: Node) -> list[Item]:
    inputs = [operand(mapping, index) for index in range(len(mapping.inputs))]
    columns = {value: _items(value, reader) for value in inputs if value.dtype is None}
    lengths = {len(items) for items in columns.values()}
    if len(lengths) != 1 or len(mapping.bodies[0].inputs) != len(inputs):
        raise Decline(f"the inputs of {mapping} do not fit each other or its body")

    def result(place: int) -> Value:
        arguments = [columns[value][place]() if value in columns else value for value in inputs]
        return copy_of_body(mapping.bodies[0], arguments, reader)[output]

    return [functools.partial(result, place) for place in range(lengths.pop())]


RULES = [
    item_of_sequence,
    item_as_gather,
    length_of_sequence,
    concat_of_sequence,
    constructed_sequence,
    content_of_optional,
    presence_of_optional,
]
