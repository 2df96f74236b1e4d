"""Reductions in terms of each other, and running sums."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from regraft import Const, Decline, DType, Expression, Node, Op, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import REALS, WHOLES, dtype_of
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand

x = Var("x", dtype=REALS)


@rule((op.ReduceMean | op.ReduceSum)(x, ...).named("node"), numerics="rounding", lowers=True)
def sum_and_mean(x: Value, node: Node) -> Replacement:
    """A mean is a sum over the number of elements, and a sum is a mean times that number."""
    axes, wide = _axes(node), _widened(x)
    sizes = [shape_of(x)[axis] for axis in axes]
    count: Any = shapes.product(sizes)
    if not isinstance(count, int):
        lengths = [op.Gather(op.Shape(x), np.array(axis, np.int64)) for axis in axes]
        count = op.Cast(functools.reduce(operator.mul, lengths), to=DType.F64 if x.dtype is DType.F64 else DType.F32)
        count = op.Max(count, 1)  # the runtime's mean of no elements is 0
    elif count == 0:
        raise Decline("it reduces no elements")
    if node.op == "ReduceMean":
        return _narrowed(_reduced(op.ReduceSum, wide, node) / count, x)
    if not all(shapes.at_least(size, 1) for size in sizes):
        raise Decline("an axis may be empty, and then has no mean")
    return _narrowed(_reduced(op.ReduceMean, wide, node) * count, x)


@rule(
    (op.ReduceMin | op.ReduceMax)(Var("x", dtype=(*REALS, *WHOLES)), ...).named("node"), numerics="exact", lowers=True
)
def reduction_as_opposite(x: Value, node: Node) -> Replacement:
    """ReduceMin(x) is -ReduceMax(-x), and the other way round. For integers, -1 - x cannot overflow."""
    opposite = op.ReduceMax if node.op == "ReduceMin" else op.ReduceMin
    return -_reduced(opposite, -x, node) if dtype_of(x).is_float else -1 - _reduced(opposite, -1 - x, node)


@rule(
    (op.ReduceL1 | op.ReduceL2 | op.ReduceSumSquare | op.ReduceLogSum)(x, ...).named("node"),
    numerics="rounding",
    lowers=True,
)
def reduction_as_sum(x: Value, node: Node) -> Replacement:
    """ReduceL1, ReduceL2, ReduceSumSquare and ReduceLogSum are a ReduceSum with one op before or after it."""
    wide = _widened(x)
    terms = op.Abs(wide) if node.op == "ReduceL1" else wide if node.op == "ReduceLogSum" else wide * wide
    total = _reduced(op.ReduceSum, terms, node)
    return _narrowed(
        op.Sqrt(total) if node.op == "ReduceL2" else op.Log(total) if node.op == "ReduceLogSum" else total, x
    )


@rule(op.ReduceLogSumExp(x, ...).named("node"), numerics="rounding", lowers=True)
def log_sum_exp_as_sum(x: Value, node: Node) -> Replacement:
    """ReduceLogSumExp(x) is m + log(sum(exp(x - m))), where m is the maximum, kept finite."""
    axes, (lowest, highest) = _axes(node), dtype_of(x).limits
    shift = op.Min(op.Max(op.ReduceMax(x, axes=axes or None), lowest), highest)
    result = op.Log(op.ReduceSum(op.Exp(x - shift), axes=axes or None)) + shift
    return result if node.attribute("keepdims") or not axes else op.Squeeze(result, axes=axes)


def _axes(node: Node) -> list[int]:
    given = node.operands[1] if len(node.operands) > 1 else None
    axes = () if given is None else shapes.numbers(given)
    if axes is None:
        raise Decline("its axes are not constant")
    if not axes and node.attribute("noop_with_empty_axes"):
        raise Decline("it reduces no axis")
    rank = len(shape_of(operand(node)))
    return sorted({axis % rank for axis in axes}) if axes and rank else list(range(rank))


def _reduced(reduction: Op, terms: Expression, like: Node) -> Expression:
    return reduction(terms, axes=_axes(like) or None, keepdims=like.attribute("keepdims"))


def _widened(x: Value) -> Expression:
    """A sum may overflow float16 where the result does not."""
    return op.Cast(x, to=DType.F32) if x.dtype is DType.F16 else x


def _narrowed(result: Any, like: Value) -> Expression:
    return op.Cast(result, to=DType.F16) if like.dtype is DType.F16 else result


@rule(op.CumSum(Var("x", dtype=WHOLES), Const("axis")).named("node"), numerics="exact", lowers=True)
def integer_cumsum_as_adds(x: Value, axis: Any, node: Node) -> Replacement:
    """A CumSum of integers along a fixed length adds copies that are shifted by 1, 2, 4 and so on."""
    return _running_sum(x, axis.item(), node)


@rule(op.CumSum(x, Const("axis")).named("node"), numerics="rounding", lowers=True)
def cumsum_as_adds(x: Value, axis: Any, node: Node) -> Replacement:
    """The same for floats. A product with a triangular matrix would spread one infinity over the whole axis."""
    return _running_sum(x, axis.item(), node)


def _running_sum(x: Value, axis: int, node: Node) -> Expression:
    shape = shape_of(x)
    length = shape[axis] if shape else None
    if not isinstance(length, int) or not length:
        raise Decline("the length of its axis is not a fixed number above 0")

    def shifted(terms: Any, distance: int) -> Expression:
        pads = np.zeros((2, len(shape)), np.int64)
        pads[int(bool(node.attribute("reverse"))), axis] = distance
        start = distance if node.attribute("reverse") else 0
        return op.Slice(op.Pad(terms, pads.ravel()), [start], [start + length], [axis])

    total = shifted(x, 1) if node.attribute("exclusive") else x
    for step in range((length - 1).bit_length()):
        total = total + shifted(total, 2**step)
    return total


RULES = [
    sum_and_mean,
    reduction_as_opposite,
    reduction_as_sum,
    log_sum_exp_as_sum,
    integer_cumsum_as_adds,
    cumsum_as_adds,
]
