"""Sequences and optionals whose contents are known. Their readers get the tensors, and the containers fall away."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from regraft import Decline, Node, TensorType, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.control.unrolling import copy_of_body, fixed_length, joined, known_number, stacked
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.producers import made_by, operand

# Gives the expression for one tensor of a sequence. Only those that are read get built.
_Item: TypeAlias = Callable[[], Any]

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
def item_of_sequence(reader: Node, position: Value) -> Any:
    """SequenceAt a known position is the tensor that was put there."""
    items = _items(operand(reader), reader)
    return items[_place(position, len(items))]()


@rule(
    op.SequenceAt(op.SplitToSequence(Var("x")).named("split"), Var("position")),
    numerics="exact",
    lowers=True,
    examples=[_UNBOUND],
)
def item_as_gather(x: Value, split: Node, position: Value) -> Any:
    """SequenceAt any position of a tensor that was split into single places is a Gather."""
    check_gatherable(x)
    shape = (1,) if split.attribute("keepdims") else ()
    index = position if position.shape == shape else op.Reshape(position, np.array(shape, np.int64))
    return op.Gather(x, index, axis=split.attribute("axis"))


@rule(op.SequenceLength(_SEQUENCE).named("reader"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def length_of_sequence(reader: Node) -> Any:
    """The length of a sequence whose tensors are known is a constant."""
    return np.array(len(_items(operand(reader), reader)), np.int64)


@rule(op.ConcatFromSequence(_SEQUENCE).named("reader"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def concat_of_sequence(reader: Node) -> Any:
    """ConcatFromSequence is a Concat of the sequence's tensors."""
    join = stacked if reader.attribute("new_axis") else joined
    return join([item() for item in _items(operand(reader), reader)], reader.attribute("axis"))


@rule(_DERIVED(...).named("maker"), numerics="exact", lowers=True, examples=[_SEQUENCES])
def constructed_sequence(maker: Node) -> Any:
    """A sequence that is split off, changed or mapped is a SequenceConstruct of its tensors."""
    contents = [[item() for item in _items(sequence, maker)] for sequence in maker.outputs]
    if not all(contents):
        raise Decline("the sequence is empty")
    return [op.SequenceConstruct(*tensors) for tensors in contents]


@rule(op.OptionalGetElement(_OPTIONAL).named("reader"), numerics="exact", lowers=True, examples=[_OPTIONALS])
def content_of_optional(reader: Node) -> Any:
    """OptionalGetElement gives what was put into the optional."""
    content = _content(operand(reader))
    if content is None:
        raise Decline("the optional is empty")
    return content


@rule(op.OptionalHasElement(_OPTIONAL).named("reader"), numerics="exact", lowers=True, examples=[_OPTIONALS])
def presence_of_optional(reader: Node) -> Any:
    """OptionalHasElement is a constant, where the model itself has made the optional."""
    return np.array(_content(operand(reader)) is not None)


def _content(optional: Value) -> Value | None:
    while copy := made_by(optional, "Identity"):
        optional = operand(copy)
    if maker := made_by(optional, "Optional"):
        return maker.inputs[0] if maker.inputs else None
    if isinstance(optional.type, TensorType) and optional.dtype is not None:
        return optional  # since opset 18, a tensor counts as an optional that holds it
    raise Decline(f"what {optional} holds is not known before the model runs")


def _items(sequence: Value, reader: Node) -> list[_Item]:
    """The tensors of a sequence, to be built ahead of the reader."""
    changes = []
    while change := made_by(sequence, "SequenceInsert", "SequenceErase", "Identity"):
        changes.append(change)
        sequence = operand(change)
    items = _first_items(sequence, reader)
    for change in reversed(changes):
        if change.op == "SequenceInsert":
            position = (*change.inputs, None)[2]
            place = len(items) if position is None else _place(position, len(items), may_be_end=True)
            items.insert(place, functools.partial(operand, change, 1))
        elif change.op == "SequenceErase":
            if not items:
                raise Decline(f"{change} erases from an empty sequence")
            position = (*change.inputs, None)[1]
            del items[-1 if position is None else _place(position, len(items))]
    return items


def _first_items(sequence: Value, reader: Node) -> list[_Item]:
    if maker := made_by(sequence, "SequenceConstruct", "SequenceEmpty"):
        return [functools.partial(operand, maker, index) for index in range(len(maker.inputs))]
    if maker := made_by(sequence, "SplitToSequence"):
        return _parts(maker)
    if maker := made_by(sequence, "SequenceMap"):
        return _mapped(maker, sequence.index, reader)
    raise Decline(f"what the sequence {sequence} holds is not known before the model runs")


def _place(position: Value, length: int, may_be_end: bool = False) -> int:
    place = known_number(position)
    if place is None:
        raise Decline(f"the position {position} is not known before the model runs")
    if not -length <= place < length + may_be_end:
        raise Decline(f"a sequence of {length} tensors has no position {place}")
    return place + length if place < 0 else place


def _parts(split: Node) -> list[_Item]:
    x, sizes, axis = operand(split), (*split.inputs, None)[1], split.attribute("axis")
    if sizes is None and not split.attribute("keepdims"):
        check_gatherable(x)
        return [functools.partial(op.Gather, x, place, axis=axis) for place in range(fixed_length(x, axis))]
    lengths = (1,) if sizes is None else shapes.numbers(sizes) if sizes.const is None else sizes.const.array.ravel()
    if lengths is None:
        raise Decline(f"the lengths of the parts, {sizes}, are not known before the model runs")
    if sizes is not None and sizes.rank != 0:
        bounds = [0, *itertools.accumulate(map(int, lengths))]
    elif lengths[0] > 0 and split.attribute("keepdims"):
        total = fixed_length(x, axis)
        bounds = [*range(0, total, int(lengths[0])), total]
    else:
        raise Decline("runtimes disagree on a single length that is not positive, or that comes with keepdims=0")
    return [functools.partial(op.Slice, x, [start], [end], [axis]) for start, end in itertools.pairwise(bounds)]


def _mapped(mapping: Node, output: int, reader: Node) -> list[_Item]:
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
