"""Activations for which ONNX states no function, a clumsy one, or one that overflows."""

from __future__ import annotations

import numpy as np

from regraft import Decline, Expression, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import REALS
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand

x = Var("x", dtype=REALS)
_leaky = op.LeakyRelu(x).named("node") | op.PRelu(x, Var("slope")).named("node")
_softmax = (op.Softmax | op.LogSoftmax)(x).named("node")


@rule(_leaky, numerics="exact", lowers=True)
def leaky_relu_as_where(x: Value, node: Node) -> Replacement:
    """LeakyRelu and PRelu are Where(0 > x, x * slope, x)."""
    return op.Where(op.Greater(0, x), x * _slope(node), x)


@rule(_leaky, numerics="exact", lowers=True)
def leaky_relu_as_relus(x: Value, node: Node) -> Replacement:
    """LeakyRelu and PRelu are Relu(x) - Relu(-x) * slope, for a finite slope."""
    slope = _slope(node)
    if isinstance(slope, Value) and (slope.weight is None or not np.isfinite(slope.weight.array).all()):
        raise Decline("the slope is not a finite constant")
    return op.Relu(x) - op.Relu(-x) * slope


def _slope(node: Node) -> Expression:
    return operand(node, 1) if node.op == "PRelu" else node.attribute("alpha")


@rule(op.HardSigmoid(x).named("node"), numerics="rounding", lowers=True)
def hard_sigmoid_as_clip(x: Value, node: Node) -> Replacement:
    """HardSigmoid(x) is Clip(x * alpha + beta, 0, 1)."""
    return op.Clip(x * node.attribute("alpha") + node.attribute("beta"), 0.0, 1.0)


@rule(op.Softplus(x), numerics="rounding", lowers=True)
def softplus_as_log(x: Value) -> Replacement:
    """Softplus(x) is Relu(x) + log(1 + exp(-|x|)), which does not overflow."""
    return op.Relu(x) + op.Log(op.Exp(-op.Abs(x)) + 1)


@rule(op.Sigmoid(x), numerics="rounding", lowers=True)
def sigmoid_as_exp(x: Value) -> Replacement:
    """Sigmoid(x) is 1 / (1 + exp(-x))."""
    return 1 / (op.Exp(-x) + 1)


@rule(_softmax, numerics="rounding", lowers=True)
def softmax_along_last_axis(x: Value, node: Node) -> Replacement:
    """A Softmax or LogSoftmax along another axis is one along the last, between two Transposes."""
    axes, order = _softmax_axes(node), list(range(len(shape_of(x))))
    if len(axes) > 1 or node.attribute("axis") == -1:
        raise Decline("it already runs along the last axis")
    if axes == order[-1:]:
        return node.with_inputs(x, axis=-1)
    order[axes[0]], order[-1] = order[-1], axes[0]
    return op.Transpose(node.with_inputs(op.Transpose(x, perm=order), axis=-1), perm=order)


@rule(_softmax, numerics="rounding", lowers=True)
def softmax_as_exp(x: Value, node: Node) -> Replacement:
    """With s = x - max(x), Softmax(x) is exp(s) / sum(exp(s)), and LogSoftmax(x) is s - log(sum(exp(s)))."""
    axes = _softmax_axes(node)
    shifted = x - op.ReduceMax(x, axes=axes)
    powers = op.Exp(shifted)
    total = op.ReduceSum(powers, axes=axes)
    return powers / total if node.op == "Softmax" else shifted - op.Log(total)


def _softmax_axes(node: Node) -> list[int]:
    """Before opset 13, the op runs over its axis and all later ones."""
    rank = len(shape_of(operand(node)))
    if not rank:
        raise Decline("its operand has no axis")
    axis = node.attribute("axis") % rank
    return [axis] if node.version >= 13 else list(range(axis, rank))


RULES = [
    leaky_relu_as_where,
    leaky_relu_as_relus,
    hard_sigmoid_as_clip,
    softplus_as_log,
    sigmoid_as_exp,
    softmax_along_last_axis,
    softmax_as_exp,
]
