"""Outside training, BatchNormalization is a constant scale and shift for each channel.

In these rules, `layers.layer(...)` brings the labels `layer`, `w` and `b`: the node, its weight and its bias.
A scale or shift has the label `arithmetic`, unless the pattern gives it another.
"""

from __future__ import annotations

import numpy as np

from regraft import (
    FLOATS,
    Array,
    Const,
    Decline,
    DType,
    Expression,
    Node,
    Path,
    Replacement,
    Value,
    Var,
    convert,
    per_channel,
    rule,
    through,
)
from regraft.dialects.onnx import op
from regraft_passes.prelude import layers
from regraft_passes.prelude.affine import (
    Affine,
    check_cancellation,
    check_range,
    check_terms_merge,
    merged_terms,
    scaled_or_shifted,
)
from regraft_passes.prelude.layers import Layer, check_not_quantized
from regraft_passes.prelude.onnxruntime import check_movable

x = Var("x", dtype=FLOATS)


def _normalized(source: Expression) -> Expression:
    """The pattern of a BatchNormalization on `source`, with the labels norm, gamma, beta, mean and variance."""
    parameters = (Const(name, rank=1) for name in ("gamma", "beta", "mean", "variance"))
    return op.BatchNormalization(source, *parameters).named("norm")


def _parameters(norm: Node) -> list[Array]:
    """Gamma, beta, mean and variance, in float64."""
    if norm.attribute("training_mode") or len(norm.outputs) > 1:
        raise Decline("it is in training mode")
    arrays = [value.weight.array.astype(np.float64) for value in norm.inputs[1:] if value and value.weight]
    if len({array.shape for array in arrays}) != 1 or not np.isfinite(arrays).all():
        raise Decline("its parameters are not one finite number for each channel")
    variance = arrays[3]
    if not (variance + norm.attribute("epsilon") > 0).all():
        raise Decline("its variance is not positive")
    return arrays


def _affine(norm: Node) -> Affine:
    """The scale and shift that the node amounts to, shaped to broadcast against its operand."""
    gamma, beta, mean, variance = _parameters(norm)
    rank = norm.output.rank
    if rank is None or rank < 2:
        raise Decline(f"{norm.output} is not known to have a channel axis")
    scale, shape = gamma / np.sqrt(variance + norm.attribute("epsilon")), (-1, *[1] * (rank - 2))
    return Affine(scale.reshape(shape), (beta - mean * scale).reshape(shape))


def _like(numbers: Array, old: Array) -> Array:
    """The numbers in the type of the parameter `old`, which they replace."""
    dtype = DType.of(old.dtype)
    if dtype.bits == 16:
        check_range(numbers, dtype)
    return convert(numbers, dtype)


_views = op.Transpose | op.Reshape | op.Squeeze | op.Unsqueeze


@rule(_normalized(through(layers.layer(x), _views, name="path", at_most=2)), numerics="rounding")
def batch_norm_after_layer(x: Value, w: Array, b: Array | None, layer: Node, path: Path, norm: Node) -> Replacement:
    """BatchNormalization(layer(x, w, b)) is layer(x, w * s, b * s + t), if the norm scales by s and shifts by t."""
    if layer.op == "MatMul" and b is None and x.rank != 2:
        raise Decline("the MatMul has no bias to take the shift")
    return path.replay(Layer.of(layer, w, b).then(_affine(norm), path).on(x))


@rule(layers.layer(_normalized(x)), numerics="rounding")
def batch_norm_before_layer(x: Value, w: Array, b: Array | None, layer: Node, norm: Node) -> Replacement:
    """layer(BatchNormalization(x), w, b) is layer(x, w * s, b + w t) for a norm x * s + t, if it pads nothing."""
    check_not_quantized(x)
    if layer.op == "MatMul" and b is None and x.rank != 2:
        raise Decline("the MatMul has no bias to take the shift")
    return Layer.of(layer, w, b).after(_affine(norm), x).on(x)


@rule(scaled_or_shifted(_normalized(x)), numerics="rounding")
def step_after_batch_norm(
    x: Value, gamma: Array, beta: Array, mean: Array, variance: Array, norm: Node, arithmetic: Node
) -> Replacement:
    """BatchNormalization(x, gamma, beta) * s + t is BatchNormalization(x, gamma * s, beta * s + t)."""
    scale, shift = _per_channel(Affine.of(arithmetic), norm.output)
    wide_gamma, wide_beta, _, _ = _parameters(norm)
    offset = merged_terms(wide_beta * scale, shift, x.dtype)
    return norm.with_inputs(x, _like(wide_gamma * scale, gamma), _like(offset, beta), mean, variance)


@rule(_normalized(scaled_or_shifted(x)), numerics="rounding")
def step_before_batch_norm(
    x: Value, gamma: Array, beta: Array, mean: Array, variance: Array, norm: Node, arithmetic: Node
) -> Replacement:
    """BatchNormalization(x * s + t, gamma, mean) is BatchNormalization(x, gamma * s, (mean - t) / s)."""
    check_movable(arithmetic)
    scale, shift = _per_channel(Affine.of(arithmetic), x)
    wide_gamma, wide_beta, wide_mean, wide_variance = _parameters(norm)
    if not scale.all():
        raise Decline("the scale is zero")
    check_cancellation(shift, x.dtype)
    moved = shift * wide_gamma / np.sqrt(wide_variance + norm.attribute("epsilon"))
    check_cancellation(moved, x.dtype)
    check_terms_merge(moved, wide_beta, x.dtype)
    check_range(wide_gamma * scale, DType.of(gamma.dtype))
    return norm.with_inputs(
        x, _like(wide_gamma * scale, gamma), beta, _like((wide_mean - shift) / scale, mean), variance
    )


def _per_channel(affine: Affine, value: Value) -> tuple[Array, Array]:
    """The scale and the shift, each with one number for each channel of the value."""
    if (value.rank or 0) < 2:
        raise Decline(f"{value} is not known to have a channel axis")
    scale = np.ones(()) if affine.scale is None else affine.scale
    shift = np.zeros(()) if affine.shift is None else affine.shift
    return per_channel(scale, value, axis=1), per_channel(shift, value, axis=1)


RULES = [batch_norm_after_layer, batch_norm_before_layer, step_after_batch_norm, step_before_batch_norm]
