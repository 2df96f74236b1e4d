"""Normalizations of each channel, or of each group of channels, over the axes that follow."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from regraft import (
    FLOATS,
    Array,
    Const,
    Decline,
    DType,
    Match,
    Node,
    Path,
    Replacement,
    Value,
    Var,
    convert,
    per_channel,
    rule,
    shapes,
    through,
)
from regraft.dialects.onnx import op
from regraft_passes.fusions import spreads
from regraft_passes.prelude.affine import Affine, check_range, scaled_or_shifted
from regraft_passes.prelude.axes import shape_of

# Before this opset, GroupNormalization had a scale and a bias for each group. That form is deprecated.
_GROUP_NORM_OPSET = 21


def _example(body: str, sizes: str = "3", axes: str = "2") -> str:
    return f"""<ir_version: 10, opset_import: ["": 21]>
    norm (float[n, 4, {sizes}] x) => (float[n, 4, {sizes}] y) <
        int64[{len(axes.split(","))}] axes = {{{axes}}}, int64[3] groups = {{0, 2, -1}}, float epsilon = {{1e-5}},
        float[2] ones = {{1, 1}}, float[2] zeros = {{0, 0}},
        float[4] g = {{2, -1, 0.5, 3}}, float[4, 1] column = {{1, 2, -3, 4}}
    > {{ {body} }}"""


_WRITTEN_OUT = """mean = ReduceMean(x, axes) d = Sub(x, mean) squares = Mul(d, d) variance = ReduceMean(squares, axes)
    sum = Add(variance, epsilon) root = Sqrt(sum) y = Div(d, root)"""
_BY_GROUPS = """grouped = Reshape(x, groups) normed = InstanceNormalization(grouped, ones, zeros)
    shape = Shape(x) y = Reshape(normed, shape)"""


def _channels(value: Value) -> int:
    shape = shape_of(value)
    if len(shape) < 3 or not isinstance(shape[1], int) or shape[1] < 1:
        raise Decline(f"{value} has no fixed number of channels with further axes after them")
    return shape[1]


def _neutral_operands(x: Value) -> tuple[Array, Array]:
    """A scale and a bias that leave each channel as it is."""
    assert x.dtype is not None
    return np.ones(_channels(x), x.dtype.numpy), np.zeros(_channels(x), x.dtype.numpy)


def _scaled_axes(normed: Value) -> Iterator[int]:
    """The axes along which the factors vary that the value is multiplied by."""
    for reader, port in normed.uses:
        if reader.facts.role == "Mul" and (factor := reader.inputs[1 - port]) and (shape := factor.shape):
            first = len(shape_of(normed)) - len(shape)
            yield from (axis for axis, size in enumerate(shape, first) if size != 1)


def _is_layer_norm(normed: Value) -> bool:
    """Whether a norm over the axes after the channels is better taken for a layer norm, which covers the same axes."""
    sizes, scaled = shape_of(normed)[2:], set(_scaled_axes(normed))
    if not all(isinstance(size, int) for size in sizes):
        return False
    return any(axis > 1 for axis in scaled) or (len(sizes) == 1 and 1 not in scaled)


@rule(
    spreads.standardized,
    numerics="rounding",
    examples=[
        _example(_WRITTEN_OUT, "length"),
        _example(_WRITTEN_OUT, "3, 5", "2, 3"),
        _example(_WRITTEN_OUT, "height, width", "-1, 2"),
        _example(_WRITTEN_OUT, "2, height, 3", "2, 3, 4"),
    ],
)
def instance_norm(x: Value, match: Match) -> Replacement:
    """(x - mean) / sqrt(variance + epsilon) over all axes after the channels is InstanceNormalization(x).

    ONNX Runtime's kernel crashes if one of those axes is empty. Where that could be, the op gets x in a shape that has
    an empty batch instead. In float16 the op, like LayerNormalization, may avoid an overflow of the written form.
    """
    shape, (result,) = shape_of(x), match.results
    if spreads.normalized_axes(match) != list(range(2, len(shape))):
        raise Decline("it does not normalize just the axes after the channels")
    if _is_layer_norm(result):
        raise Decline("it is a layer norm")
    operands, epsilon = _neutral_operands(x), spreads.epsilon_of(match)
    if all(shapes.at_least(size, 1) for size in shape[2:]):
        return op.InstanceNormalization(x, *operands, epsilon=epsilon)
    if result.graph.opsets[""] < 14:
        raise Decline("a normalized axis could be empty, and below opset 14 no Reshape can ask for that")
    sizes = op.Shape(x)
    target = op.Where(np.arange(len(shape)) == 0, np.array(-1, np.int64), op.Max(sizes, 1))
    return op.Reshape(op.InstanceNormalization(op.Reshape(x, target), *operands, epsilon=epsilon), sizes, allowzero=1)


_x = Var("x", dtype=FLOATS)
_constant_norm = (op.InstanceNormalization | op.GroupNormalization)(_x, Const("gamma"), Const("beta")).named("norm")


@rule(
    scaled_or_shifted(_constant_norm),
    numerics="rounding",
    examples=[_example("normed = InstanceNormalization(x, g, g) y = Mul(normed, column)")],
)
def step_after_channel_norm(x: Value, gamma: Array, beta: Array, norm: Node, arithmetic: Node) -> Replacement:
    """An instance or group norm takes in a scale or shift that has one number for each channel."""
    channels, dtype, step = _channels(x), DType.of(gamma.dtype), Affine.of(arithmetic)
    if gamma.shape != (channels,) or beta.shape != (channels,):
        raise Decline("the norm does not have a scale and a bias for each channel")
    if norm.op == "InstanceNormalization" and not shapes.at_least(shapes.product(shape_of(x)[2:]), 2):
        raise Decline("a channel could have a single element, for which ONNX Runtime's kernel loses digits of the bias")
    outer = Affine(*(None if part is None else per_channel(part, x, 1) for part in (step.scale, step.shift)))
    whole = Affine(gamma.astype(np.float64), beta.astype(np.float64)).then(outer)
    if outer.scale is not None and not (gamma == 1).all():
        for part in whole.parts:
            check_range(part, dtype)
    return norm.with_inputs(x, *(convert(part, dtype) for part in whole.parts))


def _without_lower_bound(size: shapes.Dim) -> shapes.Dim:
    """The size that `instance_norm` has raised to at least 1. The two differ only where the result is empty."""
    kind, operands = shapes.outermost(size)
    if kind != "max" or 1 not in operands:
        return size
    return next((other for other in operands if other != 1 and shapes.at_least(other, 0)), size)


_grouped = through(spreads.x, op.Reshape, name="grouping", at_least=1, at_most=2)
_by_groups = op.InstanceNormalization(_grouped, 1, 0).named("norm") | op.LayerNormalization(_grouped, 1).named("norm")


@rule(op.Reshape(through(_by_groups, op.Reshape, at_most=1), ...), numerics="rounding", examples=[_example(_BY_GROUPS)])
def group_norm(x: Value, grouping: Path, norm: Node, match: Match) -> Replacement:
    """A norm of x in the shape [batch, groups, ...], reshaped back, is GroupNormalization(x)."""
    grouped, (result,) = grouping.result, match.results
    if result.graph.opsets[""] < _GROUP_NORM_OPSET:
        raise Decline(f"GroupNormalization needs opset {_GROUP_NORM_OPSET}")
    if result.shape != x.shape:
        raise Decline(f"the result does not provably have the shape of {x}")
    channels, groups = _channels(x), _channels(grouped)
    if norm.op == "LayerNormalization" and norm.attribute("axis") % len(shape_of(grouped)) != 2:
        raise Decline("it does not normalize just the axes after the groups")
    sizes, group_size = shape_of(grouped)[2:], shapes.product(shape_of(x)[2:]) * (channels // groups)
    if channels % groups or group_size not in map(shapes.product, (sizes, map(_without_lower_bound, sizes))):
        raise Decline("the Reshape does not provably make groups of whole channels")
    return op.GroupNormalization(x, *_neutral_operands(x), num_groups=groups, epsilon=norm.attribute("epsilon"))


RULES = [instance_norm, step_after_channel_norm]
