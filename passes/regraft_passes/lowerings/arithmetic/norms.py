"""Normalizations, written with the mean taken off first, so that a large mean does not cancel the variance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from regraft import Decline, DType, Expression, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import REALS, dtype_of
from regraft_passes.prelude.axes import shape_of

x, scale, bias = Var("x", dtype=REALS), Var("scale"), Var("bias")


@rule(op.LayerNormalization(x, scale, ...).named("node"), numerics="rounding", lowers=True)
def layer_norm_as_means(x: Value, scale: Value, node: Node) -> Replacement:
    """LayerNormalization is (x - mean) / sqrt(variance + epsilon) * scale + bias."""
    axes, wide = _trailing_axes(x, node), _widened(x, x)
    mean = op.ReduceMean(wide, axes=axes)
    centred = wide - mean
    deviation = _root_mean_square(centred, axes, node)
    result = _narrowed(centred / deviation, x, x) * scale
    if len(node.inputs) > 2 and (bias := node.inputs[2]) is not None:
        if not all(shapes.at_least(size, 1) or size in shape_of(x) for size in shape_of(bias)):
            raise Decline("its bias may be empty, which the runtime takes for no bias")
        result = result + bias
    statistics = zip((mean, 1 / deviation), node.outputs[1:], strict=False)
    return [result, *(_narrowed(new, x, old) if old.uses else None for new, old in statistics)]


@rule(op.RMSNormalization(x, scale).named("node"), numerics="rounding", lowers=True)
def rms_norm_as_mean(x: Value, scale: Value, node: Node) -> Replacement:
    """RMSNormalization is x / sqrt(mean(x * x) + epsilon) * scale."""
    wide = _widened(x, x)
    return _narrowed(wide / _root_mean_square(wide, _trailing_axes(x, node), node), x, scale) * scale


@rule(op.InstanceNormalization(x, scale, bias).named("node"), numerics="rounding", lowers=True)
def instance_norm_as_means(x: Value, scale: Value, bias: Value, node: Node) -> Replacement:
    """InstanceNormalization normalizes over the axes after the channels, and then scales and shifts each channel."""
    axes, wide = list(range(2, len(shape_of(x)))), _widened(x, x)
    if not axes:
        raise Decline("it has no axis after the channels")
    centred = wide - op.ReduceMean(wide, axes=axes)
    normal = _narrowed(centred / _root_mean_square(centred, axes, node), x, x)
    return normal * _by_channel(scale, x) + _by_channel(bias, x)


@rule(
    op.BatchNormalization(x, scale, bias, Var("mean"), Var("variance")).named("node"), numerics="rounding", lowers=True
)
def batch_norm_as_mul(x: Value, scale: Value, bias: Value, mean: Value, variance: Value, node: Node) -> Replacement:
    """Outside training, BatchNormalization is (x - mean) * (scale / sqrt(variance + epsilon)) + bias."""
    if node.attribute("training_mode") or len(node.outputs) > 1 or not node.attribute("spatial", 1):
        raise Decline("it is in training mode, or has statistics for each element")
    factor = _widened(scale, x) / op.Sqrt(_widened(variance, x) + node.attribute("epsilon"))
    centred = _widened(x, x) - _by_channel(_widened(mean, x), x)
    return _narrowed(centred * _by_channel(factor, x) + _by_channel(_widened(bias, x), x), x, x)


def _trailing_axes(x: Value, node: Node) -> list[int]:
    rank = len(shape_of(x))
    if not rank:
        raise Decline("its operand has no axis")
    return list(range(node.attribute("axis") % rank, rank))


def _root_mean_square(terms: Any, axes: Sequence[int], node: Node) -> Expression:
    return op.Sqrt(op.ReduceMean(terms * terms, axes=axes) + node.attribute("epsilon"))


def _by_channel(vector: Any, x: Value) -> Expression:
    rank = len(shape_of(x))
    return op.Reshape(vector, [-1] + [1] * (rank - 2)) if rank > 2 else vector


def _working_type(x: Value) -> DType:
    """Squares overflow float16."""
    return DType.F64 if x.dtype is DType.F64 else DType.F32


def _widened(value: Value, x: Value) -> Expression:
    return value if value.dtype is _working_type(x) else op.Cast(value, to=_working_type(x))


def _narrowed(result: Any, x: Value, like: Value) -> Expression:
    return result if like.dtype is _working_type(x) else op.Cast(result, to=dtype_of(like))


RULES = [layer_norm_as_means, rms_norm_as_mean, instance_norm_as_means, batch_norm_as_mul]
