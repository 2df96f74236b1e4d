"""What is left of PyTorch's EmbeddingBag once its Loop is unrolled: sums over a number of rows that data decides."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Const, Decline, DType, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import fixed_length, shape_of
from regraft_passes.prelude.constants import known_number

_BAG = """
g (float[9, 2] table, int64[1] start, int64[1] end) => (float[2] y)
<int64[4] ids = {3, 0, 8, -2}, int64[1] axes = {0}> {
    bag = Slice(ids, start, end)  rows = Gather(table, bag)  y = ReduceMean<keepdims = 0>(rows, axes)
}"""
_IDS = op.Slice(Var("ids"), Var("start"), Var("end"), Var("axes", optional=True), Var("step", optional=True))
_ROWS = op.Gather(Var("table", dtype={DType.F32, DType.F64}), _IDS, axis=0)


@rule(
    (op.ReduceSum | op.ReduceMean)(_ROWS, Const("along")).named("reduction"),
    numerics="rounding",
    lowers=True,
    examples=[_BAG],
)
def masked_bag(
    reduction: Node, table: Value, ids: Value, start: Value, end: Value, step: Value | None, along: Any
) -> Replacement:
    """The sum or mean of table[ids[start:end]] is one over all the ids, under a mask, so that every size is fixed."""
    rank = len(shape_of(table))
    if ids.rank != 1 or not rank or along.ravel().tolist() not in ([0], [-rank]):
        raise Decline("it does not reduce the rows that a list of ids picks")
    if not start.shape == end.shape == (1,) or start.dtype is None or (step is not None and known_number(step) != 1):
        raise Decline("the ids are not cut once, with a step of 1")
    length = fixed_length(ids, 0)
    if not length or not shapes.at_least(shape_of(table)[0], 1):
        raise Decline("the ids or the table may be empty")
    places = np.arange(length, dtype=start.dtype.numpy)
    # A negative bound counts from the end.
    first, stop = (op.Where(op.Greater(0, bound), bound + length, bound) for bound in (start, end))
    before_first, before_stop = (op.Cast(op.Greater(bound, places), to=DType.F32) for bound in (first, stop))
    is_inside = op.Greater(before_stop, before_first)
    rows = op.Gather(table, op.Where(is_inside, ids, 0), axis=0)  # an id outside the bag need not be valid
    mask = op.Reshape(is_inside, [length, *[1] * (rank - 1)])
    total = op.ReduceSum(op.Where(mask, rows, 0.0), [0], keepdims=reduction.attribute("keepdims"))
    if reduction.op == "ReduceSum":
        return total
    count = op.ReduceSum(op.Cast(is_inside, to=table.dtype), [0], keepdims=0)
    return total / op.Where(op.Greater(count, 0.0), count, 1.0)  # ONNX Runtime's mean of no rows is 0


RULES = [masked_bag]
