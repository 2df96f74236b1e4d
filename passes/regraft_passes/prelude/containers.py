"""What a sequence or an optional holds, where the model itself has put it there."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from regraft import Decline, Expression, Node, TensorType, Value, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import fixed_length
from regraft_passes.prelude.constants import known_number
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.producers import made_by, operand

# Gives the expression for one tensor of a sequence. Only those that are read get built.
Item: TypeAlias = Callable[[], Expression]


def content_of(optional: Value) -> Value | None:
    while copy := made_by(optional, "Identity"):
        optional = operand(copy)
    if maker := made_by(optional, "Optional"):
        return maker.inputs[0] if maker.inputs else None
    if isinstance(optional.type, TensorType) and optional.dtype is not None:
        return optional  # since opset 18, a tensor counts as an optional that holds it
    raise Decline(f"what {optional} holds is not known before the model runs")


def traced(sequence: Value) -> tuple[Value, list[Node]]:
    """The sequence that this one started as, and the nodes that changed it since, in running order."""
    changes = []
    while change := made_by(sequence, "SequenceInsert", "SequenceErase", "Identity"):
        changes.append(change)
        sequence = operand(change)
    return sequence, changes[::-1]


def changed(items: list[Item], changes: Sequence[Node]) -> list[Item]:
    for change in changes:
        if change.op == "SequenceInsert":
            position = (*change.inputs, None)[2]
            place = len(items) if position is None else place_of(position, len(items), may_be_end=True)
            items.insert(place, functools.partial(operand, change, 1))
        elif change.op == "SequenceErase":
            if not items:
                raise Decline(f"{change} erases from an empty sequence")
            position = (*change.inputs, None)[1]
            del items[-1 if position is None else place_of(position, len(items))]
    return items


def first_items(sequence: Value) -> list[Item]:
    if maker := made_by(sequence, "SequenceConstruct", "SequenceEmpty"):
        return [functools.partial(operand, maker, index) for index in range(len(maker.inputs))]
    if maker := made_by(sequence, "SplitToSequence"):
        return _parts(maker)
    raise Decline(f"what the sequence {sequence} holds is not known before the model runs")


def place_of(position: Value, length: int, may_be_end: bool = False) -> int:
    place = known_number(position)
    if place is None:
        raise Decline(f"the position {position} is not known before the model runs")
    if not -length <= place < length + may_be_end:
        raise Decline(f"a sequence of {length} tensors has no position {place}")
    return place + length if place < 0 else place


def _parts(split: Node) -> list[Item]:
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
