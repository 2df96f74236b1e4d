"""Ops that pick elements by several indices, as a Gather along one axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft import Array, Const, Decline, DType, Expression, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.indexing.masks import mask_of
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.indices import flat_indices, known_indices
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.reshaping import all_fixed, fixed_shape, fixed_size, reshaped

x, indices = Var("x"), Var("indices")
_FIRST_NEGATIVE_ONE_HOT = 11


def _from_start(index: Any, size: Any) -> Expression:
    """An index that may count from the end of its axis, counted from the start."""
    return op.Where(op.Greater(0, index), index + size, index)


_TUPLES = """g (float[2, 3, 4] x) => (float[2, 4] y, float[2, 4] w) <int64[2, 2] pairs = {1, -1, 0, 1}> {
    y = GatherND(x, pairs)
    m = ReduceMax<keepdims = 0>(x)  big = Greater(m, m)  step = Cast<to = 7>(big)  moved = Sub(pairs, step)
    w = GatherND(x, moved) }"""


@rule(op.GatherND(x, indices, batch_dims=0).named("node"), numerics="exact", lowers=True, examples=[_TUPLES])
def gather_nd_as_gather(x: Value, indices: Value, node: Node) -> Replacement:
    """A GatherND is a Gather, once the axes that it indexes are merged."""
    check_gatherable(x)
    if mask_of(indices) and any(reader.op == "ScatterND" for reader in indices.consumers):
        raise Decline("it belongs to an assignment under a mask")
    shape, depth = shape_of(x), fixed_size(indices, -1)
    if not depth:
        raise Decline("its tuples are empty")
    if depth == 1:
        return op.Gather(x, reshaped(indices, shape_of(indices)[:-1], node), axis=0)
    flat: Any = None
    if (known := known_indices(indices)) is not None and (sizes := all_fixed(shape[:depth])) is not None:
        flat = flat_indices(known, sizes)
    else:
        for place, size in enumerate(shape[:depth]):
            length = size if isinstance(size, int) else op.Gather(op.Shape(x), np.int64(place))
            index = _from_start(op.Gather(indices, np.int64(place), axis=len(shape_of(indices)) - 1), length)
            flat = index if flat is None else flat * length + index
    return op.Gather(reshaped(x, [shapes.product(shape[:depth]), *shape[depth:]], node), flat, axis=0)


_ELEMENTS = """g (float[2, 3] x) => (float[2, 2] y, float[2, 2] z, float[2, 1] w)
    <int64[2, 2] any = {1, -1, 0, 1}, int32[2, 2] same = {2, 0, 2, 0}> {
    y = GatherElements<axis = 1>(x, any)  z = GatherElements<axis = -1>(x, same)
    best = ArgMax<axis = 1>(x)  w = GatherElements<axis = 1>(x, best) }"""


@rule(op.GatherElements(x, indices).named("node"), numerics="exact", lowers=True, examples=[_ELEMENTS])
def gather_elements_as_gather(x: Value, indices: Value, node: Node) -> Replacement:
    """A GatherElements is a Gather along its axis if all rows take the same indices, and else one from a flat x."""
    check_gatherable(x)
    shape, taken = shape_of(x), shape_of(indices)
    if not shape or len(shape) != len(taken) or 0 in taken:
        raise Decline("it picks nothing")
    axis, known = node.attribute("axis") % len(shape), known_indices(indices)
    if known is not None and (*taken[:axis], shape[axis], *taken[axis + 1 :]) == shape:
        rows = np.moveaxis(known, axis, -1).reshape(-1, known.shape[axis])
        if (rows == rows[0]).all():
            return op.Gather(x, rows[0], axis=axis)
    sizes, grid = fixed_shape(x), list(np.indices(fixed_shape(indices), np.int64))
    grid[axis] = np.zeros_like(grid[axis]) if known is None else known
    flat: Any = flat_indices(np.stack(grid, axis=-1), sizes)
    if known is None:
        wide = indices if indices.dtype is DType.I64 else op.Cast(indices, to=DType.I64)
        flat = _from_start(wide, sizes[axis]) * math.prod(sizes[axis + 1 :]) + flat.take([0], axis)
    return op.Gather(reshaped(x, [math.prod(sizes)], node), flat, axis=0)


_ONE_HOT = """g (int64[n, 2] x) => (float[n, 3, 2] y) <int64 depth = {3}, float[2] values = {-1, 5}> {
    y = OneHot<axis = 1>(x, depth, values) }"""


@rule(
    op.OneHot(indices, Const("depth"), Var("values")).named("node"), numerics="exact", lowers=True, examples=[_ONE_HOT]
)
def one_hot_as_where(indices: Value, depth: Array, values: Value, node: Node) -> Replacement:
    """A OneHot of a fixed depth compares its indices with each class, counted from the start and from the end."""
    if indices.dtype not in (DType.I32, DType.I64) or node.version < _FIRST_NEGATIVE_ONE_HOT:
        raise Decline("runtimes differ on indices that are fractions, and below opset 11 on negative ones")
    if depth.size != 1 or (count := int(depth.item())) < 1:
        raise Decline("the depth is not a positive number")
    rank = len(shape_of(indices)) + 1
    axis = node.attribute("axis") % rank
    classes = np.arange(count, dtype=np.int32 if indices.dtype is DType.I32 else np.int64)
    classes = classes.reshape(count, *[1] * (rank - axis - 1))
    column = op.Unsqueeze(indices, [axis])
    off, on = (op.Gather(values, np.int64(place)) for place in (0, 1))
    return op.Where(op.Equal(column, classes), on, op.Where(op.Equal(column, classes - count), on, off))
