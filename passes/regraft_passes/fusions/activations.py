"""Activations that are written out become the standard op."""

from __future__ import annotations

import math

from regraft import (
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
    approx,
    product,
    rule,
    through,
)
from regraft.dialects.onnx import op
from regraft_passes.prelude.affine import Affine, check_cancellation, check_range, scaled, scaled_or_shifted
from regraft_passes.prelude.onnxruntime import ACTIVATION_TYPES
from regraft_passes.prelude.speed import check_softmax_axis

x = Var("x", dtype=ACTIVATION_TYPES)


def _example(body: str, **constants: float) -> str:
    declared = ", ".join(f"float {name} = {{{number}}}" for name, number in constants.items())
    return f'<ir_version: 10, opset_import: ["": 20]> g (float[n, 3] x) => (float[n, 3] y) <{declared}> {{ {body} }}'


def _hard_sigmoid(x: Value, ramp: Affine) -> Expression:
    if ramp.scale is None or ramp.shift is None or ramp.scale.size != 1 or ramp.shift.size != 1:
        raise Decline("the ramp is not one scale and one shift")
    if max(part.ndim for part in ramp.parts) > (x.rank or 0):
        raise Decline(f"a constant could add axes to {x}")
    check_range(ramp.scale, DType.F32)
    check_cancellation(ramp.shift, DType.F32)
    return op.HardSigmoid(x, alpha=ramp.scale.item(), beta=ramp.shift.item())


@rule(
    op.Clip(scaled_or_shifted(scaled_or_shifted(x, "first"), "second"), 0, 1),
    numerics="rounding",
    examples=[_example("s = Mul(x, a) t = Add(s, b) y = Clip(t, low, high)", a=0.2, b=0.5, low=0, high=1)],
)
def clipped_ramp(x: Value, first: Node, second: Node) -> Replacement:
    """Clip(x * a + b, 0, 1) is HardSigmoid(x), with the scale and the shift in either order."""
    return _hard_sigmoid(x, Affine.of(first).then(Affine.of(second)))


@rule(
    scaled(op.Clip(scaled_or_shifted(x, "first"), 0, Const("top", rank=0)), "second"),
    numerics="rounding",
    examples=[_example("s = Add(x, three) t = Clip(s, low, six) y = Div(t, six)", three=3, low=0, six=6)],
)
def scaled_clip(x: Value, top: Array, first: Node, second: Node) -> Replacement:
    """Clip(x + b, 0, h) / h is HardSigmoid(x)."""
    last, height = Affine.of(second), float(top)
    assert last.scale is not None and x.dtype is not None
    if last.shift is not None or height <= 0 or not (abs(last.scale * height - 1) <= max(x.dtype.eps, 1e-6)).all():
        raise Decline("the result does not run from 0 to 1")
    return _hard_sigmoid(x, Affine.of(first).then(last))


@rule(product(x, op.Clip(x + 3, 0, 6), approx(1 / 6)), numerics="rounding")
def gated_clip(x: Value) -> Replacement:
    """x * Clip(x + 3, 0, 6) / 6 is x * HardSigmoid(x), which needs no opset that has HardSwish."""
    return x * op.HardSigmoid(x, alpha=1 / 6, beta=0.5)


@rule(
    x * op.HardSigmoid(x, beta=0.5).named("gate"),
    numerics="rounding",
    examples=[_example("gate = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, gate)", unused=0)],
)
def hard_swish(x: Value, gate: Node) -> Replacement:
    """x * HardSigmoid(x) with a slope of 1/6 is HardSwish(x)."""
    if not math.isclose(gate.attribute("alpha"), 1 / 6, rel_tol=1e-5):
        raise Decline("the slope is not 1/6")
    return op.HardSwish(x)


@rule(product(x, 0.5, 1 + op.Erf(product(x, approx(math.sqrt(0.5))))), numerics="rounding")
def erf_gelu(x: Value) -> Replacement:
    """x/2 * (1 + erf(x / sqrt 2)) is Gelu(x), with the factors in any order.

    In float16, x * (1 + erf) overflows from 32,768 on if it is halved last. The op halves first, and gives x.
    """
    return op.Gelu(x)


_slope, _bend = approx(math.sqrt(2 / math.pi)), approx(0.044715)
_cubic = product(_slope, x + (product(_bend, op.Pow(x, 3)) | product(_bend, x, x, x)))
_factored = product(_slope, x, 1 + (product(_bend, op.Pow(x, 2)) | product(_bend, x, x)))


@rule(product(x, 0.5, 1 + op.Tanh(_cubic | _factored)), numerics="rounding")
def tanh_gelu(x: Value) -> Replacement:
    """x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))) is Gelu(x) in its tanh form."""
    return op.Gelu(x, approximate="tanh")


@rule(x * op.Tanh(op.Softplus(x)), numerics="rounding")
def mish(x: Value) -> Replacement:
    """x * tanh(softplus(x)) is Mish(x)."""
    return op.Mish(x)


_single = Var("x", dtype=DType.F32)
_leak = _single * Const("slope")
_positive, _negative = (op.Greater | op.GreaterOrEqual)(_single, 0), (op.Less | op.LessOrEqual)(_single, 0)


@rule(
    op.Max(_single, _leak) | op.Where(_positive, _single, _leak) | op.Where(_negative, _leak, _single),
    numerics="rounding",
    examples=[_example("leak = Mul(x, slope) y = Max(x, leak)", slope=0.1)],
)
def leaky_relu(x: Value, slope: Array) -> Replacement:
    """max(x, x * a) and Where(x > 0, x, x * a) are LeakyRelu(x), for a between 0 and 1."""
    if slope.size != 1 or not 0 < slope.item() < 1:
        raise Decline("the slope is not one number between 0 and 1")
    return op.LeakyRelu(x, alpha=slope.item())


# The labels `peak` and `total` are the views, if any, that put back the axis which each reduction drops.
_scores = Var("x", dtype=(DType.F32, DType.F64))
_restored = op.Reshape | op.Unsqueeze
_peak = through(op.ReduceMax(_scores, Const("peak_axes", shape=[1])), _restored, name="peak", at_most=1)
_powers = op.Exp(_scores - _peak)
_total = through(op.ReduceSum(_powers, Const("total_axes", shape=[1])), _restored, name="total", at_most=1)


@rule(
    _powers / _total,
    numerics="rounding",
    examples=[
        """<ir_version: 10, opset_import: ["": 18]>
        g (float[n, 3] x) => (float[n, 3] y) <int64[1] axes = {1}> {
            peak = ReduceMax(x, axes)
            below = Sub(x, peak)
            powers = Exp(below)
            total = ReduceSum(powers, axes)
            y = Div(powers, total)
        }"""
    ],
)
def softmax(x: Value, peak_axes: Array, total_axes: Array, peak: Path, total: Path) -> Replacement:
    """exp(x - max(x)) divided by its sum is Softmax(x). A form without the maximum can overflow, so it stays."""
    if not x.shape:
        raise Decline(f"the rank of {x} is not known")
    rank = len(x.shape)
    axis = peak_axes.item() % rank
    kept = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if total_axes.item() % rank != axis or peak.result.shape != kept or total.result.shape != kept:
        raise Decline("the maximum and the sum are not provably along one axis")
    if axis != rank - 1 and total.result.graph.opsets[""] < 13:
        raise Decline("below opset 13, Softmax also covers the axes that follow")
    check_softmax_axis(x, axis)
    return op.Softmax(x, axis=axis)


RULES = [clipped_ramp, scaled_clip, gated_clip, hard_swish, erf_gelu, tanh_gelu, mish, leaky_relu, softmax]
