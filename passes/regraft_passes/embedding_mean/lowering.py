"""What replaces a mean of embeddings, in each format."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Decline, DType, Expression, Tensor, Value, generic, shapes
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from regraft_passes.embedding_mean.segments import Bags, EmbeddingSegmentsMean
from regraft_passes.prelude.axes import SLICE_END

_SCATTER_ADD_OPSET = 16


def check_unweighted(weights: Value | None) -> None:
    if weights is not None:
        raise Decline(f"it has the weights {weights}, and nothing says whether to divide by their number or their sum")


def _per_row(vector: Any, table: Value) -> Expression:
    """One number for each row of the result, shaped so that it lines up with the first axis and not the last."""
    if not table.rank:
        raise Decline(f"the table {table} is {table.type}, and its rank must be known")
    return generic.Unsqueeze(vector, list(range(1, table.rank))) if table.rank > 1 else vector


def _divided(sums: Expression, lengths: Expression, dtype: DType | None) -> Expression:
    """The sums over their lengths. An empty bag is divided by 1, which leaves its zeros or its default row."""
    return sums / generic.Max(generic.Cast(lengths, to=dtype), 1)


def _as(value: Value, dtype: DType | None) -> Expression:
    return value if value.dtype is dtype else generic.Cast(value, to=dtype)


def as_segments(bags: Bags) -> Expression:
    """The bags as EmbeddingSegmentsMean. Declines where that could not be turned into standard ops."""
    table: Any = bags.table
    ids: Any = bags.ids
    bounds = _as(bags.bounds, DType.I64)
    length = op.Size(ids)
    if _can_scatter(bags.table):
        marks = _scatter_add(_filled(op.Shape(ids) + 1, 0), op.Min(bounds, length), _filled(op.Shape(bounds), 1))
        segments = op.CumSum(op.Slice(marks, [0], [-1]), 0)
    else:
        _check_multipliable(bags.table, converted=bool(bags.casts))
        passed = op.Less(op.Unsqueeze(bounds, [1]), op.Range(1, length + 1, 1))
        segments = op.ReduceSum(op.Cast(passed, to=DType.I64), [0], keepdims=0)
    if bags.casts:
        table, ids = op.Gather(table, ids), op.Range(0, length, 1)
        for dtype in bags.casts:
            table = op.Cast(table, to=dtype)
    # A position's segment is the number of bounds up to it. The first and the last hold the ids that are in no bag.
    return op.Slice(EmbeddingSegmentsMean(table, ids, segments, op.Size(bounds) + 1), [1], [-1], [0])


def onnx_segments(table: Value, ids: Value, segments: Value, count: Value, default: Value | None) -> Expression:
    # ONNX Runtime cannot scatter-add 16-bit floats, and their sums overflow early.
    dtype = table.dtype if table.dtype is DType.F64 else DType.F32
    rows = op.Gather(table, ids) if dtype is table.dtype else op.Cast(op.Gather(table, ids), to=dtype)
    places, total = _as(segments, DType.I64), _as(count, DType.I64)
    if _can_scatter(table):
        height = op.Reshape(total, [1])
        zeros = _filled(op.Concat(height, op.Shape(table, start=1), axis=0), 0, dtype)
        sums = _scatter_add(zeros, op.Expand(_per_row(places, table), op.Shape(rows)), rows)
        lengths = _scatter_add(_filled(height, 0), places, _filled(op.Shape(places), 1))
    else:
        _check_multipliable(table)
        members = op.Equal(op.Unsqueeze(op.Range(0, total, 1), [1]), places)
        sums = op.MatMul(op.Cast(members, to=dtype), rows)
        lengths = op.ReduceSum(op.Cast(members, to=DType.I64), [1], keepdims=0)
    lengths = _per_row(lengths, table)
    means = _divided(sums, lengths, dtype)
    if dtype is not table.dtype:
        means = op.Cast(means, to=table.dtype)
    if default is None:
        return means
    return op.Where(op.And(op.Equal(lengths, 0), op.Greater(default, -1)), op.Gather(table, default), means)


def _filled(shape: Any, number: int, dtype: DType | None = DType.I64) -> Expression:
    return op.ConstantOfShape(shape, value=Tensor.of([number], dtype))


def _scatter_add(data: Any, indices: Any, updates: Any) -> Expression:
    # Not ScatterND: on several threads, ONNX Runtime loses updates that go to one place.
    return op.ScatterElements(data, indices, updates, axis=0, reduction="add")


def _can_scatter(table: Value) -> bool:
    return table.graph.opsets[""] >= _SCATTER_ADD_OPSET


def _check_multipliable(table: Value, converted: bool = False) -> None:
    """Decline unless the table is provably finite.

    Without scatter-add the rows are summed by a matrix of 0 and 1, and 0 * infinity would spoil other bags.
    """
    weight = table.weight
    if converted or weight is None or table.rank != 2 or not np.isfinite(weight.array).all():
        raise Decline(
            f"below opset {_SCATTER_ADD_OPSET} the table must be a constant, finite matrix, and {table} is not known"
            f" to be one (see --target-opset {_SCATTER_ADD_OPSET} and --freeze-initializers)"
        )


def ir_segments(table: Value, ids: Value, segments: Value, count: Value, default: Value | None) -> Expression:
    zeros = ov_op.Broadcast(np.int32(0), generic.Reshape(count, [1]))
    ones = ov_op.Broadcast(np.int32(1), ov_op.ShapeOf(segments))
    lengths = ov_op.ScatterElementsUpdate(zeros, segments, ones, 0, reduction="sum")
    sums = ov_op.EmbeddingSegmentsSum(table, ids, segments, count, *_default_operand(default))
    return _divided(sums, _per_row(lengths, table), table.dtype)


def ir_offsets(table: Value, ids: Value, offsets: Value, default: Value | None) -> Expression:
    end = generic.Cast(ov_op.ShapeOf(ids), to=offsets.dtype)
    lengths = generic.Slice(generic.Concat(offsets, end, axis=0), [1], [SLICE_END], [0], [1]) - offsets
    sums = ov_op.EmbeddingBagOffsetsSum(table, ids, offsets, *_default_operand(default))
    return _divided(sums, _per_row(lengths, table), table.dtype)


def ir_packed(table: Value, ids: Value) -> Expression:
    sums = ov_op.EmbeddingBagPackedSum(table, ids)
    if ids.shape and isinstance(ids.shape[-1], int):
        return sums / max(ids.shape[-1], 1)
    return _divided(sums, generic.Gather(ov_op.ShapeOf(ids), 1, axis=0), table.dtype)


def _default_operand(default: Value | None) -> list[Value]:
    """The default row as an operand, or none for -1: EmbeddingSegmentsSum would read the memory before the table."""
    return [] if default is None or shapes.numbers(default) == (-1,) else [default]
