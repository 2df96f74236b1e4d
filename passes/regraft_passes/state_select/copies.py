"""Follows each element of a state through the ops that only move elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regraft import FLOATS, Array, Crop, Node, Permute, Regroup, Value, shapes

SOURCE_SHIFT = 32
_MAX_ELEMENTS = 2**24
_SPLITS = ("Split", "VariadicSplit")


class Copy(NamedTuple):
    """A value whose elements are all elements of `sources`.

    `places` says where each element comes from, as (number of the source << SOURCE_SHIFT) + index. The index is the
    position in a flattened state, and 0 for any other source. An axis of unknown size counts as one element.
    `places` is None if where the elements go depends on unknown sizes.
    """

    sources: tuple[Value, ...]
    places: Array | None


class Tracer:
    """Records a Copy for each value that is made by moving the elements of states."""

    def __init__(self, reads: Sequence[Value]) -> None:
        self.copies: dict[Value, Copy] = {}
        self.numbers: dict[Value, int] = {}
        for read in reads:
            copy, shape = self.of(read), outline(read)
            if shape is not None and copy.places is not None:
                copy = Copy(copy.sources, copy.places + np.arange(copy.places.size).reshape(shape))
            self.copies[read] = copy

    def of(self, value: Value) -> Copy:
        """Where the value's elements come from. A value that holds no element of a state is its own source."""
        if value in self.copies:
            return self.copies[value]
        number, shape = self.numbers.setdefault(value, len(self.numbers)), outline(value)
        return Copy((value,), None if shape is None else np.broadcast_to(np.int64(number << SOURCE_SHIFT), shape))

    def follow(self, node: Node, data: Sequence[Value]) -> None:
        """Record where the node's outputs come from. `data` are the operands whose elements it moves."""
        parts = [self.of(value) for value in data]
        sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))
        arrays = [part.places for part in parts if part.places is not None]
        moved = _moved(node, data, arrays) if len(arrays) == len(parts) else None
        for index, value in enumerate(node.outputs):
            places = None if moved is None else np.asarray(moved[index])
            if places is None:
                self.copies[value] = Copy(sources, None)
                continue
            # A size that was unknown may have become known, from another operand.
            if (shape := outline(value)) is not None and len(shape) == places.ndim:
                places = np.broadcast_to(places, np.broadcast_shapes(places.shape, shape))
            present = np.bincount((places >> SOURCE_SHIFT).ravel(), minlength=len(self.numbers))
            self.copies[value] = Copy(tuple(source for source in sources if present[self.numbers[source]]), places)


def outline(value: Value) -> tuple[int, ...] | None:
    """The value's shape with 1 for each unknown size. None if the rank is unknown, or it is too large to trace."""
    if value.shape is None:
        return None
    shape = tuple(size if isinstance(size, int) else 1 for size in value.shape)
    return shape if math.prod(shape) <= _MAX_ELEMENTS else None


def moved_operands(node: Node) -> list[Value]:
    """The operands whose elements the node copies; none if it computes."""
    given = [value for value in node.inputs if value is not None]
    if node.domain or not given or node.fault:
        return []
    if node.facts.role == "Concat":
        return given
    if node.facts.role == "Cast":
        before, after = given[0].dtype, node.output.dtype
        return given[:1] if before is after or {before, after} <= FLOATS else []
    moves = node.view is not None or node.op in ("Slice", "StridedSlice", "Gather", "Assign", *_SPLITS)
    return given[:1] if moves else []


def _moved(node: Node, data: Sequence[Value], arrays: list[Array]) -> list[Array] | None:
    """The places of each output, found by doing to the places of the operands what the node does to their elements."""
    view, places, shape = node.view, arrays[0], data[0].shape
    if node.facts.role == "Cast" or node.op in ("Assign", "Identity"):
        return [places]
    if shape is None:
        return None
    if isinstance(view, Permute):
        return [places.transpose(view.perm)]
    if isinstance(view, Regroup):
        target = node.output.shape
        if target is None or _known_runs(shape) != _known_runs(target):
            return None
        return [places.reshape([size if isinstance(size, int) else 1 for size in target])]
    if isinstance(view, Crop):
        return _cropped(places, view, shape, node.output)
    axis = _axis(node)
    if axis is None or not all(value.shape and isinstance(value.shape[axis], int) for value in data):
        return None
    axis %= len(shape)
    if node.facts.role == "Concat":
        common = np.max([array.shape for array in arrays], axis=0).tolist()
        wide = [np.broadcast_to(a, (*common[:axis], a.shape[axis], *common[axis + 1 :])) for a in arrays]
        return [np.concatenate(wide, axis)]
    if node.op in _SPLITS:
        lengths = [value.shape[axis] if value.shape else None for value in node.outputs]
        known = [length for length in lengths if isinstance(length, int)]
        return np.split(places, np.cumsum(known)[:-1], axis) if known == lengths else None
    indices = node.inputs[1].weight if node.inputs[1] else None
    if indices is None or node.attribute("batch_dims"):
        return None
    inside = (indices.array >= -places.shape[axis]) & (indices.array < places.shape[axis])
    return [places.take(indices.array, axis)] if inside.all() else None


def _axis(node: Node) -> int | None:
    if node.op not in ("Concat", "Gather", *_SPLITS):
        return None
    if isinstance(axis := node.attribute("axis"), int):
        return axis
    given = shapes.numbers(node.inputs[2 if node.op == "Gather" else 1])
    return given[0] if given else None


def _cropped(places: Array, view: Crop, shape: Sequence[shapes.Dim], result: Value) -> list[Array] | None:
    cuts = [slice(None)] * len(shape)
    for axis, (start, end, step) in view.cuts.items():
        span = shapes.slice_span(shape[axis], start, end, step)
        if step == 1 and (span == (0, shape[axis]) or (result.shape and result.shape[axis] == shape[axis])):
            continue
        if span is None or step is None or not isinstance(shape[axis], int):
            return None
        first, count = span
        if not isinstance(first, int) or not isinstance(count, int):
            return None
        beyond = first + count * step
        stop = beyond if beyond >= 0 else None  # a negative stop would count from the end
        cuts[axis] = slice(first, stop, step) if count else slice(0, 0)
    return [places[tuple(cuts)]]


def _known_runs(shape: Sequence[shapes.Dim]) -> list[int]:
    """The products of the known sizes between the unknown ones. A Reshape that keeps them does not mix the two."""
    runs = [1]
    for size in shape:
        if isinstance(size, int):
            runs[-1] *= size
        else:
            runs.append(1)
    return runs
