"""Ops that cut an axis into pieces, or add to it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from regraft import (
    Array,
    Const,
    Crop,
    Decline,
    DType,
    Expression,
    Node,
    Replacement,
    Value,
    Var,
    convert,
    generic,
    rule,
    shapes,
)
from regraft.dialects.onnx import op
from regraft_passes.lowerings.layout.blocks import is_part_of_blocks
from regraft_passes.prelude.axes import SLICE_END, shape_of
from regraft_passes.prelude.indices import stretches
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.reshaping import all_fixed, built, fixed_size, joined, reshaped, restated, sliced

x = Var("x")
_MOST_SLICES = 256

_SPLIT = """g (float[n, 7] x) => (float[n, 3] a, float[n, 3] b, float[n, 1] c, float[n, 2] d, float[n, 5] e)
    <int64[2] parts = {2, 5}> { a, b, c = Split<axis = -1, num_outputs = 3>(x)  d, e = Split<axis = 1>(x, parts) }"""


@rule(op.Split(x, ...).named("node"), numerics="exact", lowers=True, examples=[_SPLIT])
def split_as_slices(x: Value, node: Node) -> Replacement:
    """A Split is a Slice for each part."""
    if x.rank == 0:
        raise Decline("a scalar has no axis")
    axis = node.attribute("axis", 0) % len(shape_of(x))
    limits = [0, *_inner_limits(node, x, axis), SLICE_END]
    parts = [built(sliced(x, axis, start, end), node) for start, end in itertools.pairwise(limits)]
    if len(node.operands) > 1:
        return parts  # only the lengths of equal parts are hard to infer
    return [restated(part, shape_of(old), node, [x]) for part, old in zip(parts, node.outputs, strict=True)]


def _inner_limits(split: Node, x: Value, axis: int) -> list[Any]:
    """Where each part but the first starts."""
    count = len(split.outputs)
    lengths = [None if part.shape is None else part.shape[axis] for part in split.outputs]
    if (known := all_fixed(lengths[:-1])) is not None:
        return list(itertools.accumulate(known))
    if (known := all_fixed(lengths[1:])) is not None and all(known):
        return [-sum(known[index:]) for index in range(count - 1)]
    if (given := (*split.operands, None)[1]) is not None:
        if given.shape != (count,):
            raise Decline("the number of lengths is not known")
        return list(itertools.accumulate((sliced(given, 0, i, i + 1) for i in range(count - 1)), generic.Add))
    step = (shapes.vector([shape_of(x)[axis]], [x]) + (count - 1)) / count
    return [step * index for index in range(1, count)]


_PICKED = """g (float[n, 6] x) => (float[n, 2, 2] y, float[6] z, float[n, 2] w)
    <int64[2, 2] some = {1, 2, -1, 0}, int64 last = {-1}, int64[2] even = {1, 4}> {
    y = Gather<axis = 1>(x, some)  z = Gather(x, last)  w = Gather<axis = 1>(x, even) }"""


@rule(op.Gather(x, Const("indices")).named("node"), numerics="exact", lowers=True, examples=[_PICKED])
def gather_as_slices(x: Value, indices: Array, node: Node) -> Replacement:
    """A Gather with constant indices is a Concat of Slices, or one Slice if they are evenly spaced."""
    if x.rank == 0 or not indices.size:
        raise Decline("it picks nothing")
    axis = node.attribute("axis") % len(shape_of(x))
    length, flat = shape_of(x)[axis], indices.ravel().astype(np.int64)
    if isinstance(length, int):
        flat = np.where(flat < 0, flat + length, flat)
    steps = np.unique(np.diff(flat)).tolist()
    is_even = len(steps) == 1 and steps[0] > 0 and (flat[0] < 0) == (flat[-1] < 0)
    runs = [range(flat[0], flat[-1] + 1, steps[0])] if is_even else stretches(flat.tolist())
    if len(runs) > _MOST_SLICES:
        raise Decline(f"it would take {len(runs)} Slices")
    parts = {run: sliced(x, axis, run.start, run.stop or SLICE_END, run.step) for run in runs}
    picked = built(joined([parts[run] for run in runs], axis), node)
    return reshaped(picked, shape_of(node.output), node, [x])


_STRIDED = """g (float[n, 6, 4] x) => (float[n, 3, 2] y)
    <int64[2] from = {0, -1}, int64[2] to = {6, 1}, int64[2] axes = {1, 2}, int64[2] steps = {2, -1}> {
    y = Slice(x, from, to, axes, steps) }"""


@rule(generic.Slice(x, ...).named("node"), numerics="exact", lowers=True, examples=[_STRIDED])
def slice_as_gather(x: Value, node: Node) -> Replacement:
    """A Slice with constant limits, along axes of fixed sizes, is a Gather for each axis."""
    check_gatherable(x)
    if not isinstance(view := node.view, Crop):
        raise Decline("its axes are not known")
    if is_part_of_blocks(node):
        raise Decline("it belongs to a SpaceToDepth that is written out")
    result: Expression = x
    for axis, (start, end, step) in view.cuts.items():
        span = (
            None
            if start is None or end is None or not step
            else shapes.slice_span(fixed_size(x, axis), start, end, step)
        )
        if not step or span is None or (known := all_fixed(span)) is None:
            raise Decline("its limits are not constant")
        result = generic.Gather(result, known[0] + step * np.arange(known[1], dtype=np.int64), axis=axis)
    return result


_PADDED = [
    f"""g (float[n, 4, 3] x) => (float[n, 5, 6] y) <int64[6] pads = {{0, 2, 1, 0, -1, 2}}> {{
    y = Pad<mode = "{mode}">(x, pads) }}"""
    for mode in ("constant", "edge", "reflect")
]


def _amounts(pad: Node, x: Value) -> Iterator[tuple[int, int, int]]:
    """Each axis that a Pad changes, and what it adds before and after."""
    _, given, _, chosen, *_ = *pad.operands, None, None, None
    rank = len(shape_of(x))
    pads, axes = shapes.numbers(given), range(rank) if chosen is None else shapes.numbers(chosen)
    if pads is None or axes is None or len(pads) != 2 * len(axes) or not rank:
        raise Decline("the amounts or the axes are not constant")
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if min(before, after) < 0 and not shapes.at_least(shape_of(x)[axis], 1 - min(before, 0) - min(after, 0)):
            raise Decline("it may cut away a whole axis")
        if before or after:
            yield axis % rank, before, after


def _cropped(source: Expression, axis: int, before: int, after: int) -> Expression:
    """A Pad cuts first, and takes what it adds from the rest."""
    return (
        source if min(before, after) >= 0 else sliced(source, axis, max(-before, 0), after if after < 0 else SLICE_END)
    )


@rule(op.Pad(x, ..., mode="constant").named("node"), numerics="exact", lowers=True, examples=_PADDED[:1])
def pad_as_concat(x: Value, node: Node) -> Replacement:
    """A Pad with one number is a Concat with blocks of that number."""
    if x.dtype is None or not (x.dtype.is_float or x.dtype.is_integer or x.dtype is DType.BOOL):
        raise Decline(f"{x} is not known to hold numbers")
    given = (*node.operands, None, None)[2]
    if given is not None and given.const is not None:
        number: Any = given.const.array.reshape(())
    else:
        number = convert(0, x.dtype) if given is None else given
    shape = list(shape_of(x))
    result: Expression = x

    def blocks(axis: int, amount: int) -> list[Any]:
        sizes = [*shape[:axis], amount, *shape[axis + 1 :]]
        if amount <= 0:
            return []
        if not isinstance(number, Value) and (fixed := all_fixed(sizes)) is not None:
            return [np.broadcast_to(number, fixed).copy()]
        return [op.Expand(number, shapes.vector(sizes, [x]))]

    for axis, before, after in _amounts(node, x):
        result = joined([*blocks(axis, before), _cropped(result, axis, before, after), *blocks(axis, after)], axis)
        shape[axis] += before + after
    return result


def _border_indices(mode: str, length: shapes.Dim, before: int, after: int) -> tuple[list[int], list[int]]:
    """What a Pad puts before and after an axis of that length, as indices from either end."""
    if mode == "edge":
        return [0] * before, [-1] * after
    if isinstance(length, int) and length <= max(before, after):  # runtimes refuse that
        raise Decline("it reflects more than the axis holds")
    return list(range(before, 0, -1)), list(range(-2, -2 - after, -1))


@rule(
    op.Pad(x, ..., mode={"edge", "reflect"}).named("node"),
    numerics="exact",
    lowers=True,
    examples=_PADDED[1:],
)
def pad_from_borders(x: Value, node: Node) -> Replacement:
    """A Pad that repeats the edge or reflects is a Concat with what it gathers from the borders."""
    check_gatherable(x)
    result: Expression = x
    for axis, before, after in _amounts(node, x):
        length = shape_of(x)[axis] + min(before, 0) + min(after, 0)
        if length == 0:
            raise Decline("the axis is empty")
        rest = _cropped(result, axis, before, after)
        borders = _border_indices(node.attribute("mode"), length, max(before, 0), max(after, 0))
        first, last = ([op.Gather(rest, indices, axis=axis)] if indices else [] for indices in borders)
        result = joined([*first, rest, *last], axis)
    return result
