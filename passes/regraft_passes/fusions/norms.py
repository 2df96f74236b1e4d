"""Normalizations that are written out become the standard op, which then takes in its scale, bias and casts."""

from __future__ import annotations

import numpy as np

from regraft import FLOATS, Array, Const, Decline, DType, Match, Node, Replacement, Value, Var, convert, rule
from regraft.dialects.onnx import op
from regraft_passes.fusions import spreads
from regraft_passes.prelude.affine import Affine, check_range, scaled_or_shifted
from regraft_passes.prelude.producers import made_by, operand


def _example(body: str, result: str = "float", source: str = "float") -> str:
    return f"""<ir_version: 11, opset_import: ["": 23]>
    norm ({source}[n, 3] x) => ({result}[n, 3] y)
    <int64[1] axes = {{-1}}, float epsilon = {{1e-5}}, float[3] ones = {{1, 1, 1}}, float[3] g = {{2, -1, 0.5}}> {{
        {body}
    }}"""


_CENTER = "mean = ReduceMean(x, axes) d = Sub(x, mean) "
_SPREAD = "squares = Mul({0}, {0}) power = ReduceMean(squares, axes) sum = Add(power, epsilon) root = Sqrt(sum) "


def _normalized_shape(match: Match) -> tuple[int, ...]:
    """The sizes of the last axes of x, over which the means must be taken."""
    x, axes = match["x"], spreads.normalized_axes(match)
    if axes != list(range(x.rank - len(axes), x.rank)):
        raise Decline("it does not normalize just the last axes")
    return _fixed_sizes(x, -len(axes))


def _centered_shape(match: Match) -> tuple[int, ...]:
    shape = _normalized_shape(match)
    if max(shape) == 1:
        raise Decline("ONNX Runtime 1.22 refuses a LayerNormalization over a single element")
    return shape


def _fixed_sizes(x: Value, axis: int) -> tuple[int, ...]:
    sizes = (x.shape or ())[axis:]
    fixed = tuple(size for size in sizes if isinstance(size, int) and size > 0)
    if not fixed or fixed != sizes:
        raise Decline(f"the normalized axes of {x} have no fixed size")
    return fixed


def _ones(shape: tuple[int, ...], x: Value) -> Array:
    assert x.dtype is not None
    return np.ones(shape, x.dtype.numpy)


def _spread_over(constant: Array, shape: tuple[int, ...], x: Value) -> Array:
    """The constant with the normalized shape, if it varies along those axes only."""
    extra = max(constant.ndim - len(shape), 0)
    pairs = zip(constant.shape[::-1], (*shape[::-1], *[1] * extra), strict=False)
    if constant.ndim > (x.rank or 0) or any(size not in (1, full) for size, full in pairs):
        raise Decline("the constant runs along an axis that is not normalized")
    return np.broadcast_to(constant.reshape(constant.shape[extra:]), shape)


@rule(
    spreads.standardized,
    numerics="rounding",
    examples=[_example(_CENTER + _SPREAD.format("d") + "y = Div(d, root)")],
)
def layer_norm(x: Value, match: Match) -> Replacement:
    """(x - mean) / sqrt(variance + epsilon) over the last axes is LayerNormalization(x).

    The op computes in float32. So where a square overflows float16, from 256 on, and a runtime that computes in float16
    gets zeros from the written form, the op gives the true result. ONNX Runtime on the CPU gives that for both.
    """
    shape = _centered_shape(match)
    return op.LayerNormalization(x, _ones(shape, x), axis=-len(shape), epsilon=spreads.epsilon_of(match))


_factor = spreads.over_root(Const("gamma"), spreads.variance)


@rule(
    spreads.centered * _factor | spreads.x * _factor + (Const("beta") - spreads.mean * _factor),
    numerics="rounding",
    examples=[_example(_CENTER + _SPREAD.format("d") + "factor = Div(g, root) y = Mul(d, factor)")],
)
def layer_norm_by_factor(x: Value, gamma: Array, beta: Array | None, match: Match) -> Replacement:
    """With f = gamma / sqrt(variance + epsilon), (x - mean) * f and x * f + (beta - mean * f) are layer norms."""
    shape, epsilon = _centered_shape(match), spreads.epsilon_of(match)
    bias = None if beta is None else _spread_over(beta, shape, x)
    return op.LayerNormalization(x, _spread_over(gamma, shape, x), bias, axis=-len(shape), epsilon=epsilon)


@rule(
    spreads.over_root(spreads.x, spreads.mean_square(spreads.x)),
    numerics="rounding",
    examples=[_example(_SPREAD.format("x") + "y = Div(x, root)")],
)
def rms_norm(x: Value, match: Match) -> Replacement:
    """x / sqrt(mean(x^2) + epsilon) over the last axes is RMSNormalization(x).

    Like LayerNormalization, the op gives the true result where a square overflows float16.
    """
    cast = made_by(x, "Cast")
    difference = made_by(cast.inputs[0], "Sub") if cast else None
    if difference and made_by(difference.inputs[1], "ReduceMean"):
        raise Decline("it is the second half of a layer norm")
    shape = _normalized_shape(match)
    return op.RMSNormalization(x, _ones(shape, x), axis=-len(shape), epsilon=spreads.epsilon_of(match))


_any = Var("x", dtype=FLOATS)
_norms = op.LayerNormalization | op.RMSNormalization
_constant_layer_norm = op.LayerNormalization(_any, Const("gamma"), Const("beta", optional=True)).named("norm")
_constant_rms_norm = op.RMSNormalization(_any, Const("gamma")).named("norm")


@rule(
    scaled_or_shifted(_constant_layer_norm | _constant_rms_norm),
    numerics="rounding",
    examples=[_example("normed = LayerNormalization(x, g, g) y = Mul(normed, g)")],
)
def step_after_norm(x: Value, gamma: Array, beta: Array | None, norm: Node, arithmetic: Node) -> Replacement:
    """norm(x, gamma, beta) * s + t is norm(x, gamma * s, beta * s + t), if s and t keep to the normalized axes."""
    shape, dtype, outer = _fixed_sizes(x, norm.attribute("axis")), DType.of(gamma.dtype), Affine.of(arithmetic)
    if outer.shift is not None and norm.op == "RMSNormalization":
        raise Decline("RMSNormalization has no bias")
    for part in outer.parts:
        _spread_over(part, shape, x)
    whole = Affine(gamma.astype(np.float64), None if beta is None else beta.astype(np.float64)).then(outer)
    if outer.scale is not None and not (gamma == 1).all():
        for part in whole.parts:
            check_range(part, dtype)
    return norm.with_inputs(x, *(convert(_spread_over(part, shape, x), dtype) for part in whole.parts))


@rule(
    _norms(_any, 1).named("norm") * Var("gamma")
    | op.LayerNormalization(_any, Var("gamma")).named("norm") + Var("beta"),
    numerics="rounding",
    examples=[_example("normed = LayerNormalization(x, ones) y = Mul(normed, g)")],
)
def operand_after_norm(x: Value, gamma: Value, beta: Value | None, norm: Node) -> Replacement:
    """A factor after a norm whose scale is 1 becomes its scale, and a term after one without a bias becomes its bias.

    Neither has to be a constant.
    """
    taken_in = gamma if beta is None else beta
    if taken_in.shape != _fixed_sizes(x, norm.attribute("axis")):
        raise Decline(f"{taken_in} does not have the normalized shape")
    return norm.with_inputs(x, gamma, beta)


_wide = op.Cast(Var("x", dtype=DType.F16), to=DType.F32)
_wide_layer_norm = op.LayerNormalization(_wide, Const("gamma"), Const("beta", optional=True), stash_type=1)
_wide_rms_norm = op.RMSNormalization(_wide, Const("gamma"), stash_type=1)


@rule(
    op.Cast(_wide_layer_norm.named("norm") | _wide_rms_norm.named("norm"), to=DType.F16),
    numerics="rounding",
    examples=[
        _example(
            "wide = Cast<to=1>(x) normed = RMSNormalization(wide, ones) y = Cast<to=10>(normed)", "float16", "float16"
        )
    ],
)
def casts_around_norm(x: Value, gamma: Array, beta: Array | None, norm: Node) -> Replacement:
    """A norm needs no Casts from float16 to float32 and back, since it computes in float32 anyway.

    Its scale and bias are rounded to float16, as its result is.
    """
    return norm.with_inputs(x, *(convert(part, DType.F16) for part in (gamma, beta) if part is not None))


_sum = op.Add(Var("first", dtype=(DType.F32, DType.F16), rank=3), Var("second", rank=3))
_AFTER_SUM = """g (float[n, 2, 3] x, float[n, 2, 3] z) => (float[n, 2, 3] y) <float[3] g = {2, -1, 0.5}> {
    sum = Add(x, z)  y = LayerNormalization(sum, g, g) }"""


@rule(
    op.LayerNormalization(_sum, ...).named("norm"),
    numerics="exact",
    examples=[(_AFTER_SUM, {"options": {"fuse-norms": {"apart_from_sums": True}}})],
)
def norm_after_sum(first: Value, second: Value, norm: Node, *, apart_from_sums: bool = False) -> Replacement:
    """With `apart_from_sums`, an Add that only a layer norm reads becomes a Sum.

    ONNX Runtime then does not join the two into SkipLayerNormalization, which on a CPU takes several times as long.
    """
    if not apart_from_sums:
        raise Decline("the option apart_from_sums is off")
    if len(operand(norm).uses) > 1:
        raise Decline("the sum has another reader, so ONNX Runtime leaves the two nodes apart anyway")
    return norm.with_inputs(op.Sum(first, second), *norm.inputs[1:])


RULES = [
    layer_norm,
    layer_norm_by_factor,
    rms_norm,
    step_after_norm,
    operand_after_norm,
    casts_around_norm,
    norm_after_sum,
]
