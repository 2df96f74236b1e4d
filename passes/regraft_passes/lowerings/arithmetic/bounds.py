"""Min, Max, Relu, Clip and Abs in terms of each other, and of Where."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from regraft import Const, Expression, Node, Replacement, Value, Var, generic, rule
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import NUMBERS, REALS, dtype_of, may_be_nan, one_number
from regraft_passes.prelude.onnxruntime import CLIP_TYPES, check_clippable

x, y, real = Var("x", dtype=NUMBERS), Var("y"), Var("x", dtype=REALS)
_extreme = op.Min | op.Max


@rule(_extreme(Var("x"), y, Var("z"), ...).named("node"), numerics="exact", lowers=True)
def extreme_in_pairs(node: Node) -> Replacement:
    """A Min or Max of several operands takes them two at a time."""
    return functools.reduce(node.with_inputs, node.dependencies())  # type: ignore[arg-type]


@rule(generic.Max(real, Const("zero", where=lambda value: one_number(value) == 0)), numerics="exact", lowers=True)
def max_as_relu(x: Value) -> Replacement:
    """Max(x, 0) is Relu(x)."""
    return generic.Relu(x)


@rule(
    _extreme(Var("x", dtype=CLIP_TYPES), Const("bound", where=lambda v: one_number(v) is not None)).named("node"),
    numerics="exact",
    lowers=True,
)
def extreme_as_clip(x: Value, bound: Any, node: Node) -> Replacement:
    """A Min or Max with one number is a Clip."""
    dtype = dtype_of(x)
    check_clippable(dtype, node.graph.opsets[""])
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    limits = (bound.flat[0], high) if node.op == "Max" else (low, bound.flat[0])
    return op.Clip(x, *(np.array(limit, dtype.numpy) for limit in limits))


@rule(_extreme(x, y).named("node"), numerics="exact", lowers=True)
def extreme_as_where(x: Value, y: Value, node: Node) -> Replacement:
    """Max(x, y) is Where(x > y, x, y), and Min likewise. A second Where hands on a NaN in x."""
    if not may_be_nan(y):
        x, y = y, x
    picked = op.Where(op.Greater(x, y) if node.op == "Max" else op.Greater(y, x), x, y)
    return op.Where(op.Equal(x, x), picked, x) if may_be_nan(x) else picked


@rule(_extreme(real, y).named("node"), numerics="exact", lowers=True)
def extreme_as_opposite(x: Value, y: Value, node: Node) -> Replacement:
    """Min(x, y) is -Max(-x, -y), and the other way round."""
    return -(op.Max if node.op == "Min" else op.Min)(-x, -y)


@rule(generic.Relu(x), numerics="exact", lowers=True)
def relu_as_max(x: Value) -> Replacement:
    """Relu(x) is Max(x, 0)."""
    return generic.Max(x, 0)


@rule(op.Clip(x, ...).named("node"), numerics="exact", lowers=True)
def clip_as_extremes(x: Value, node: Node) -> Replacement:
    """Clip(x, low, high) is Min(Max(x, low), high)."""
    dtype = dtype_of(x)
    given = (*node.operands[1:], None, None)
    result: Expression = x
    for extreme, bound, limit, idle in zip((op.Max, op.Min), given, dtype.limits, (-math.inf, math.inf), strict=False):
        if bound is None:
            # A bound that is left out is the type's last finite number, so it still clips infinity.
            result = extreme(result, limit) if dtype.is_float else result
        elif may_be_nan(bound):
            result = op.Where(op.Greater(bound, result) if idle < 0 else op.Greater(result, bound), bound, result)
        elif one_number(bound) != idle:
            result = extreme(result, bound)
    return result


@rule(op.Abs(x), numerics="exact", lowers=True)
def abs_as_where(x: Value) -> Replacement:
    """Abs(x) is Where(x > 0, x, 0 - x)."""
    return op.Where(op.Greater(x, 0), x, 0 - x)


@rule(op.Abs(real), numerics="exact", lowers=True)
def abs_as_relus(x: Value) -> Replacement:
    """Abs(x) is Relu(x) + Relu(-x)."""
    return op.Relu(x) + op.Relu(-x)


RULES = [
    extreme_in_pairs,
    max_as_relu,
    extreme_as_clip,
    extreme_as_where,
    extreme_as_opposite,
    relu_as_max,
    clip_as_extremes,
    abs_as_where,
    abs_as_relus,
]
