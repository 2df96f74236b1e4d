"""Chains of Relu, Clip, Min and Max with constant bounds."""

from __future__ import annotations

import functools
import math

import numpy as np

from regraft import Const, Decline, DType, Expression, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.affine import source_of
from regraft_passes.prelude.onnxruntime import CLIP_TYPES, check_clippable
from regraft_passes.prelude.producers import made_by
from regraft_passes.prelude.zeros import check_zero_sign_unseen

x = Var("x", dtype=CLIP_TYPES)


def _clipped(source: Expression, name: str) -> Expression:
    """The pattern of a Relu, or a Clip with constant bounds, on `source`. The node gets the label `name`."""
    low, high = (Const(f"{name}_{side}", rank=0, optional=True) for side in ("low", "high"))
    return op.Relu(source).named(name) | op.Clip(source, low, high).named(name)


def _bounded(source: Expression, name: str) -> Expression:
    """The pattern of a Min or Max of `source` and one constant number. The node gets the label `name`."""
    return (op.Min | op.Max)(source, Const(f"{name}_bound", where=_is_one_number)).named(name)


def _is_one_number(value: Value) -> bool:
    return value.weight is not None and value.weight.size == 1


@rule(_clipped(_clipped(x, "inner"), "outer"), numerics="exact")
def clip_chain(x: Value, inner: Node, outer: Node) -> Replacement:
    """A Relu or Clip after another is one Clip, whose bounds are those of the first, clipped by the second."""
    return _merged(x, inner, outer)


@rule(
    _bounded(_clipped(x, "inner") | _bounded(x, "inner"), "outer") | _clipped(_bounded(x, "inner"), "outer"),
    numerics="rounding",
)
def bound_chain(x: Value, inner: Node, outer: Node) -> Replacement:
    """A Min or Max with one number merges with a Relu, Clip, Min or Max next to it; a zero may change its sign."""
    if x.dtype is not None and x.dtype.is_float:
        check_zero_sign_unseen(outer.output)
    return _merged(x, inner, outer)


def _merged(x: Value, inner: Node, outer: Node) -> Expression:
    dtype = x.dtype
    assert dtype is not None
    first, second = _bounds(inner, dtype), _bounds(outer, dtype)
    low, high = (min(max(bound, second[0]), second[1]) for bound in first)
    if (low, high) == first:
        return inner.output
    if (low, high) == second:
        return outer.with_inputs(*(x if value is inner.output else value for value in outer.operands))
    check_clippable(dtype, outer.graph.opsets[""])
    return op.Clip(x, np.array(low, dtype.numpy), np.array(high, dtype.numpy))


def _bounds(node: Node, dtype: DType) -> tuple[float, float]:
    """What the node makes of the lowest and of the highest value."""
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    if node.op == "Relu":
        low = 0
    elif node.op == "Clip":
        # A bound that is left out is the type's last finite number, so it still clips infinity.
        given = (*node.operands[1:], None, None)
        low, high = (limit if v is None else _number(v) for v, limit in zip(given, dtype.limits, strict=False))
    else:
        first, second = node.inputs
        bound = _number(second if first is source_of(node) else first)
        low, high = (bound, high) if node.op == "Max" else (low, bound)
    return min(low, high), high


def _number(value: Value | None) -> float:
    if value is None or value.weight is None or value.weight.size != 1:
        raise Decline("a bound is not one constant number")
    number: float = value.weight.array.item()
    if math.isnan(number):
        raise Decline("a bound is NaN")
    if number == 0 and math.copysign(1, number) < 0:
        raise Decline("a bound is -0.0, which compares equal to 0.0")
    return number


_EXTREME = op.Min | op.Max
_SEVERAL = """g (float[n, 2] x) => (float[n, 2] y, float[n, 2] z) <float[2] a = {1, -2}, float[1] b = {0.5}> {
    m = Min(x, a)  y = Min(b, m)  z = Max(a, x, b) }"""


@rule(_EXTREME(...).named("node"), numerics="rounding", examples=[_SEVERAL])
def several_bounds(node: Node) -> Replacement:
    """The constants of a Min, and of a Min that only it reads, are one; likewise for Max. A zero may change sign."""
    values: list[Value] = []
    for value in filter(None, node.inputs):
        inner = made_by(value, node.op) if len(value.uses) == 1 else None
        values += filter(None, inner.inputs) if inner and inner.graph is node.graph else [value]
    bounds = [value.const.array for value in values if value.const is not None]
    if len(bounds) < 2 or len(bounds) == len(values) or node.output.dtype not in CLIP_TYPES:
        raise Decline("it does not compare a value with several constants")
    if math.prod(np.broadcast_shapes(*(bound.shape for bound in bounds))) > max(bound.size for bound in bounds):
        raise Decline("the constants run along different axes, so one for all would be larger")
    merged = np.asarray(functools.reduce(np.minimum if node.op == "Min" else np.maximum, bounds))
    if np.isnan(merged).any():
        raise Decline("a bound is NaN")
    if merged.dtype.kind == "f" and not merged.all():
        check_zero_sign_unseen(node.output)
    return node.with_inputs(*(value for value in values if value.const is None), merged)


RULES = [clip_chain, bound_chain, several_bounds]
