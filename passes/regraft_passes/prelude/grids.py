"""Reads the indices of a ScatterND as an assignment to a slice: a choice of places for each leading axis."""

from __future__ import annotations

from typing import Any, TypeAlias

import attrs
import numpy as np

from regraft import Array, Crop, Decline, Node, Regroup, Value, shapes
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.indices import known_indices
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.reshaping import fixed_size


@attrs.frozen
class Span:
    """Neighbouring places on an axis whose size is not fixed. `start` is as a Slice takes it."""

    start: Any
    length: shapes.Dim


Places: TypeAlias = Array | Span | None  # None: all, in order


def check_assigns(scatter: Node) -> None:
    if scatter.attribute("reduction", "none") != "none":
        raise Decline("it combines the updates with what is there")


def grid_of(indices: Value, x: Value) -> list[Places]:
    """The places on each axis, if the tuples are all their combinations in order."""
    depth, known = fixed_size(indices, -1), known_indices(indices)
    if not depth or 0 in shape_of(indices):
        raise Decline("it has no indices")
    if known is not None:
        tuples = known.reshape(-1, depth)
        columns = [np.array(list(dict.fromkeys(column.tolist())), np.int64) for column in tuples.T]
        if shapes.product(map(len, columns)) != len(tuples) or not np.array_equal(
            np.stack(np.meshgrid(*columns, indexing="ij"), axis=-1).reshape(-1, depth), tuples
        ):
            raise Decline("the indices do not form a grid")
        return [_known_places(column, size) for column, size in zip(columns, shape_of(x), strict=False)]
    concat = made_by(indices, "Concat")
    is_joined = concat is not None and concat.attribute("axis") in (-1, len(shape_of(indices)) - 1)
    parts = [part for part in concat.inputs if part] if concat and is_joined else [indices]
    if len(parts) != depth:
        raise Decline("the indices are neither constant nor those of a slice")
    vectors = [_vector_behind(part) for part in parts]
    varying = [axis for axis, dim in enumerate(shape_of(indices)[:-1]) if dim != 1]
    if [axis for _, axis in vectors if axis is not None] != varying:
        raise Decline("the indices do not form a grid")
    return [_places(vector, size, x) for (vector, _), size in zip(vectors, shape_of(x), strict=False)]


def _long_axes(value: Value) -> list[int]:
    return [axis for axis, dim in enumerate(shape_of(value)) if dim != 1]


def _vector_behind(value: Value) -> tuple[Value, int | None]:
    """The vector that the value repeats, and the axis along which it lies there; None for a single number."""
    node, long = value.producer, _long_axes(value)
    if node is not None and isinstance(node.view, Regroup):
        source = operand(node)
        before = _long_axes(source)
        if [shape_of(source)[axis] for axis in before] == [shape_of(value)[axis] for axis in long]:
            vector, axis = _vector_behind(source)
            return vector, None if axis is None else long[before.index(axis)]
    if expand := made_by(value, "Expand"):
        source = operand(expand)
        vector, axis = _vector_behind(source)
        if axis is None:
            return vector, None
        moved = axis + len(shape_of(value)) - len(shape_of(source))
        if shape_of(value)[moved] == shape_of(source)[axis]:
            return vector, moved
    if len(long) > 1:
        raise Decline("the indices are neither constant nor those of a slice")
    return value, long[0] if long else None


def _known_places(places: Array, size: shapes.Dim) -> Places:
    if not isinstance(size, int):
        if (np.diff(places) != 1).any() or places[0] < 0 <= places[-1]:
            raise Decline("it has scattered indices on an axis whose size is not fixed")
        return Span([int(places[0])], len(places))
    places = np.where(places < 0, places + size, places)
    if len(np.unique(places)) < len(places) or places.min() < 0 or places.max() >= size:
        raise Decline("an index is repeated or out of range")
    return None if np.array_equal(places, np.arange(size)) else places


def _places(vector: Value, size: shapes.Dim, x: Value) -> Places:
    if (known := known_indices(vector)) is not None and known.size:
        return _known_places(known.ravel(), size)
    length = shapes.product(shape_of(vector))
    if (start := _start_of_range(vector)) is not None and shapes.at_least(start, 0):
        return None if (start, length) == (0, size) else Span(shapes.vector([start], [x]), length)
    cut = made_by(vector, "Slice")
    if cut and isinstance(view := cut.view, Crop) and _start_of_range(operand(cut)) == 0 and 0 in view.cuts:
        start, _, step = view.cuts[0]
        if operand(cut).shape == (size,) and step == 1:
            return Span([start] if isinstance(start, int) else cut.inputs[1], length)
    raise Decline("the indices are neither constant nor those of a slice with step 1")


def _start_of_range(value: Value) -> shapes.Dim | None:
    """The first number of a Range that counts up by one."""
    node = made_by(value, "Range")
    if node is None or operand(node, 2).sizes != (1,):
        return None
    return (operand(node).sizes or (None,))[0]
