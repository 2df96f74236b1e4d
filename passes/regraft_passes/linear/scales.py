"""Constant scales and shifts go into the weight and bias of the layer next to them.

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
from regraft_passes.prelude.affine import Affine, check_range, merged_terms, scaled, scaled_or_shifted, shifted
from regraft_passes.prelude.layers import Layer, check_not_quantized
from regraft_passes.prelude.onnxruntime import check_movable
from regraft_passes.prelude.zeros import check_zero_sign_unseen

x = Var("x", dtype=FLOATS)
_views = op.Transpose | op.Reshape | op.Squeeze | op.Unsqueeze | op.Flatten


@rule(scaled(through(layers.layer(x), _views, name="path", at_most=4)), numerics="rounding")
def scale_after_layer(x: Value, w: Array, b: Array | None, layer: Node, path: Path, arithmetic: Node) -> Replacement:
    """layer(x, w, b) * s is layer(x, w * s, b * s), if s varies along the output channels only; also past views."""
    affine = Affine.of(arithmetic)
    if affine.scale is not None and (affine.scale <= 0).any():
        check_zero_sign_unseen(arithmetic.output)  # the scale can give -0.0, where the layer's sum gives 0.0
    return path.replay(Layer.of(layer, w, b).then(affine, path).on(x))


_with_bias = (op.Conv | op.ConvTranspose | op.Gemm)(x, Var("w"), Const("b", optional=True)).named("layer")


@rule(shifted(_with_bias), numerics="rounding")
def shift_after_layer(x: Value, w: Value, b: Array | None, layer: Node, arithmetic: Node) -> Replacement:
    """layer(x, w, b) + t is layer(x, w, b + t), if t varies along the output channels only."""
    check_not_quantized(x, w)
    layers.check_matrix_gemm(layer)
    shift = Affine.of(arithmetic).shift
    assert shift is not None and x.dtype is not None
    bias = per_channel(shift, layer.output, axis=1)
    if b is not None:
        if not np.isfinite(b).all():
            raise Decline("the bias is not finite")
        bias = merged_terms(b.astype(np.float64) * layer.attribute("beta", 1), bias, x.dtype)
    return layer.with_inputs(x, w, convert(bias, x.dtype), beta=None)


@rule(layers.layer(scaled_or_shifted(x)), numerics="rounding")
def step_before_layer(x: Value, w: Array, b: Array | None, layer: Node, arithmetic: Node) -> Replacement:
    """layer(x * s + t, w, b) is layer(x, w * s, b + w t); with a shift, only if the layer pads nothing."""
    check_movable(arithmetic)
    check_not_quantized(x)
    affine = Affine.of(arithmetic)
    if affine.shift is not None and layer.op == "MatMul" and b is None and x.rank != 2:
        raise Decline("the MatMul has no bias to take the shift")
    return Layer.of(layer, w, b).after(affine, x).on(x)


_weight = Const("w", where=layers.fits_in_memory)
_padded = (op.Conv | op.ConvTranspose)(shifted(scaled(x, "first"), "second"), _weight, Const("b", optional=True))


@rule(_padded.named("layer"), numerics="rounding")
def scale_past_shift(x: Value, w: Array, b: Array | None, layer: Node, first: Node, second: Node) -> Replacement:
    """Conv(x * s + t, w) is Conv(x + t / s, w * s): where padding keeps the shift out, the scale still goes in."""
    check_movable(first)
    check_not_quantized(x)
    old, affine = Layer.of(layer, w, b), Affine.of(first).then(Affine.of(second))
    assert affine.scale is not None and affine.shift is not None
    if old.takes_shift:
        raise Decline("the layer can take the shift as well")
    if not affine.scale.all():
        raise Decline("the scale is zero")
    if old.dtype.bits == 16:
        raise Decline(f"the sum could overflow {old.dtype} before it is scaled")
    new = old.after(Affine(affine.scale), x)
    with np.errstate(over="ignore"):
        shift = np.asarray(affine.shift / affine.scale)
    check_range(shift, old.dtype)
    return new.on(x + convert(shift, old.dtype))


RULES = [scale_after_layer, shift_after_layer, step_before_layer, scale_past_shift]
