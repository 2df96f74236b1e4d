"""NonZero, and assignments under a mask, which exporters write with it."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Array, Crop, Decline, DType, Expression, Node, Regroup, Replacement, Value, Var, convert, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.grids import check_assigns
from regraft_passes.prelude.onnxruntime import WIDER_TYPE_FOR_WHERE, check_gatherable
from regraft_passes.prelude.producers import fill_number, made_by, operand
from regraft_passes.prelude.reshaping import built, reshaped

_MASKED = op.ScatterND(Var("x"), op.Transpose(op.NonZero(Var("mask"))).named("rows"), Var("updates")).named("node")
_MOST_STEPS = 8  # of elementwise ops between the picking and the assignment

_COPIED = """g (float[n, 3] x, float[n, 3] u) => (float[n, 3] y) <float half = {0.5}> {
    m = Greater(u, half)  at = NonZero(m)  rows = Transpose(at)  picked = GatherND(u, rows)  less = Mul(picked, half)
    y = ScatterND(x, rows, less) }"""
_FILLED_IN_ORDER = """g (float[2, 3] x, float[6] u) => (float[2, 3] y) <float half = {0.5}, int64[1] zero = {0}> {
    m = Greater(x, half)  at = NonZero(m)  rows = Transpose(at)  count = Shape<end = 1>(rows)
    first = Slice(u, zero, count)  y = ScatterND(x, rows, first) }"""


def mask_of(indices: Value | None) -> Value | None:
    """The mask, if the indices list the places where it is set."""
    move = made_by(indices, "Transpose")
    found = made_by(move.inputs[0], "NonZero") if move and move.attribute("perm", (1, 0)) == (1, 0) else None
    return operand(found) if found else None


def _checked_mask(x: Value, mask: Value, rows: Node, scatter: Node) -> Expression:
    """The mask as booleans."""
    check_assigns(scatter)
    if mask_of(rows.output) is None or not shape_of(mask) or shape_of(mask) != shape_of(x)[: mask.rank]:
        raise Decline("the mask does not provably cover the leading axes")
    return mask if mask.dtype is DType.BOOL else op.Cast(mask, to=DType.BOOL)


def _where(flags: Any, rank: int, new: Any, x: Value) -> Expression:
    if added := list(range(rank, len(shape_of(x)))):
        flags = op.Unsqueeze(flags, added)
    if x.dtype is None or (wider := WIDER_TYPE_FOR_WHERE.get(x.dtype)) is None:
        return op.Where(flags, new, x)
    return op.Cast(op.Where(flags, op.Cast(new, to=wider), op.Cast(x, to=wider)), to=x.dtype)


def _everywhere(value: Value, x: Value, mask: Value, steps: int = _MOST_STEPS) -> Expression | Array:
    """For a value with a row for each set place of the mask: the same, computed for all places."""
    row_rank = len(shape_of(x)) - len(shape_of(mask))
    if len(shape_of(value)) <= row_rank:
        return value
    if shape_of(value)[0] == 1 and value.rank == row_rank + 1:
        return value
    node = value.producer
    if node is not None and steps:
        if made_by(value, "GatherND") and mask_of(node.inputs[1]) is mask and not node.attribute("batch_dims"):
            if operand(node).shape == x.shape:
                return operand(node)
        elif made_by(value, "ConstantOfShape"):
            return fill_number(node)
        elif made_by(value, "Expand") or (isinstance(node.view, Regroup) and operand(node).shape == value.shape):
            return _everywhere(operand(node), x, mask, steps - 1)
        # Integers are left out, as a division could meet a zero that the mask has kept from it.
        elif node.facts.elementwise and node.is_pure and value.dtype is not None and value.dtype.is_float:
            return node.with_inputs(*(item and _everywhere(item, x, mask, steps - 1) for item in node.inputs))
    raise Decline("the updates are neither one number nor picked by the same mask")


@rule(_MASKED, numerics="exact", lowers=True, examples=[_COPIED])
def masked_scatter_as_where(x: Value, mask: Value, rows: Node, updates: Value, node: Node) -> Replacement:
    """`x[mask] = f(y[mask])`, for an elementwise f, and `x[mask] = number` are a Where."""
    return _where(_checked_mask(x, mask, rows, node), len(shape_of(mask)), _everywhere(updates, x, mask), x)


@rule(_MASKED, numerics="exact", lowers=True, examples=[_FILLED_IN_ORDER])
def masked_scatter_by_counting(x: Value, mask: Value, rows: Node, updates: Value, node: Node) -> Replacement:
    """`x[mask] = values` gathers each value by the number of set places up to there."""
    flags, shape = _checked_mask(x, mask, rows, node), shape_of(mask)
    check_gatherable(x)
    if x.dtype is None or x.shape != shape:
        raise Decline("the mask has fewer axes than x")
    # The exporter cuts the values to the number of set places, and the rest is never read.
    cut = made_by(updates, "Slice")
    if cut and isinstance(view := cut.view, Crop) and view.cuts.keys() == {0} and view.cuts[0][::2] == (0, 1):
        updates = operand(cut)
    counts = built(op.CumSum(op.Reshape(op.Cast(flags, to=DType.I64), [-1]), np.int64(0)), node)
    values = op.Concat(convert([0], x.dtype), updates, axis=0)  # the zero serves the places ahead of the first
    return _where(flags, len(shape), op.Gather(values, reshaped(counts, shape, node, [x]), axis=0), x)


_COUNTED = """g (float[n] x) => (int64[1, n] y) {
    s = Shape(x)  ones = ConstantOfShape<value = int64[1] {1}>(s)  y = NonZero(ones) }"""


@rule(op.NonZero(Var("x")), numerics="exact", lowers=True, examples=[_COUNTED])
def nonzero_as_range(x: Value) -> Replacement:
    """The NonZero of a vector that repeats a number other than zero is a Range."""
    if (fill := made_by(x, "ConstantOfShape")) is not None:
        is_set = bool(fill_number(fill))
    else:
        expand = made_by(x, "Expand")
        number = operand(expand).const if expand else None
        is_set = number is not None and x.dtype is not DType.STRING and bool(number.array.all())
    if not is_set or x.rank != 1:
        raise Decline("which elements are zero is not known before the model runs")
    return op.Unsqueeze(op.Range(np.int64(0), op.Gather(op.Shape(x), np.int64(0)), np.int64(1)), [0])
