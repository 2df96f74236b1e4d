"""ScatterND, as exporters write an assignment to a slice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft import Array, Decline, Expression, Node, Replacement, Value, Var, generic, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import SLICE_END, shape_of
from regraft_passes.prelude.grids import Places, Span, check_assigns, grid_of
from regraft_passes.prelude.indices import flat_indices, known_indices, stretches
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.reshaping import built, fixed_size, joined, reshaped, restated, sliced

_SCATTER = op.ScatterND(Var("x"), Var("indices"), Var("updates")).named("node")

_ASSIGNED = """g (float[2, 5, n] x, float[2, 2, n] u) => (float[2, 5, n] y, float[2, 5, n] z)
    <int64[2, 2, 2] block = {0, 1, 0, 2, 1, 1, 1, 2}, int64[2, 2, 2] odd = {0, 1, 0, -2, 1, 1, 1, -2}> {
    y = ScatterND(x, block, u)  z = ScatterND(x, odd, u) }"""
_SCATTERED = """g (float[2, 3, n] x, float[2, n] u) => (float[2, 3, n] y) <int64[2, 2] at = {1, 0, 0, -1}> {
    y = ScatterND(x, at, u) }"""


@rule(_SCATTER, numerics="exact", lowers=True, examples=[_ASSIGNED])
def scatter_as_concat(x: Value, indices: Value, updates: Value, node: Node) -> Replacement:
    """A ScatterND into a slice is a Concat of the updates and the rest, and a Gather where they interleave."""
    check_assigns(node)
    grid, shape = grid_of(indices, x), shape_of(x)
    lengths = [_count(places, size) for places, size in zip(grid, shape, strict=False)]
    block = reshaped(updates, [*lengths, *shape[len(grid) :]], node, [x])
    if any(isinstance(places, np.ndarray) for places in grid):
        check_gatherable(x)
    return restated(built(_assigned(x, list(enumerate(grid)), block, x), node), shape, node, [x])


def _count(places: Places, size: shapes.Dim) -> shapes.Dim:
    return size if places is None else places.length if isinstance(places, Span) else len(places)


def _assigned(source: Expression, grid: Sequence[tuple[int, Places]], block: Value, x: Value) -> Expression:
    """The source with the block at these places. On the axes of the grid, it has the sizes of x."""
    if not grid:
        return block
    (axis, places), *others = grid
    if places is None:
        return _assigned(source, others, block, x)
    if isinstance(places, Span):
        rest, length = sliced(source, axis, places.start, SLICE_END), shapes.vector([places.length], [block, x])
        middle = _assigned(sliced(rest, axis, 0, length), others, block, x)
        return joined([sliced(source, axis, 0, places.start), middle, sliced(rest, axis, length, SLICE_END)], axis)
    size, (run, *further) = fixed_size(x, axis), stretches(places.tolist())
    if further:
        middle = _assigned(generic.Gather(source, places, axis=axis), others, block, x)
        return _interleaved(source, middle, axis, size, places)
    before = [sliced(source, axis, 0, run.start)] if run.start else []
    after = [sliced(source, axis, run.stop, size)] if run.stop < size else []
    return joined([*before, _assigned(sliced(source, axis, run.start, run.stop), others, block, x), *after], axis)


def _interleaved(source: Expression, updates: Any, axis: int, size: int, places: Array) -> Expression:
    picks = np.arange(size, dtype=np.int64)
    picks[places] = size + np.arange(len(places))
    return op.Gather(op.Concat(source, updates, axis=axis), picks, axis=axis)


@rule(_SCATTER, numerics="exact", lowers=True, examples=[_SCATTERED])
def scatter_as_gather(x: Value, indices: Value, updates: Value, node: Node) -> Replacement:
    """A ScatterND with distinct constant indices is a Gather from the rows of x followed by the updates."""
    check_assigns(node)
    check_gatherable(x)
    known = known_indices(indices)
    if known is None or not known.size:
        raise Decline("the indices are not constant, or there are none")
    sizes = [fixed_size(x, axis) for axis in range(known.shape[-1])]
    rows = flat_indices(known, sizes).ravel()
    if len(np.unique(rows)) < len(rows):
        raise Decline("an index is repeated")
    count, rest = math.prod(sizes), shape_of(x)[len(sizes) :]
    old, new = reshaped(x, [count, *rest], node), reshaped(updates, [len(rows), *rest], node)
    return reshaped(built(_interleaved(old, new, 0, count, rows), node), shape_of(x), node, [x])
