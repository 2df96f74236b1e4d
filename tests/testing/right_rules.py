"""Correct rules as a plugin's author would write them. None has examples or a strategy."""

from math import sqrt

import numpy as np

import regraft
from regraft import FLOATS, INTEGERS, Const, Decline, DType, Spec, Var, approx, product, rule, siblings, through
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ir

x, y = Var("x"), Var("y")
real, single = Var("x", dtype=FLOATS), Var("x", dtype=DType.F32)
conv = op.Conv(real, Const("w"), Const("b", optional=True)).named("conv")
Swish = regraft.define_op(
    "Swish", domain="test.right", type_rule=lambda x: x, kernel=lambda x: (x / (1 + np.exp(-x))).astype(x.dtype)
)


def _perm(node):
    if node.output.rank is None:
        raise Decline("the rank is not known")
    return list(node.attribute("perm") or range(node.output.rank)[::-1])


@rule(product(real, 0.5, 1 + op.Erf(real / approx(sqrt(2)))), numerics="rounding")
def erf_gelu(x):
    return op.Gelu(x)


@rule(through(conv, op.Transpose | op.Slice, name="path") + Const("c"), numerics="rounding")
def conv_bias(x, w, b, c, conv, path):
    bias = path.per_channel(c, axis=1)
    return path.replay(conv.with_inputs(x, w, bias if b is None else b + bias))


@rule(siblings(op.MatMul(real, Const("ws", rank=2)), share=real, at_least=3), numerics="rounding")
def merge_matmuls(x, ws):
    y = op.MatMul(x, np.concatenate(ws, axis=1))
    return op.Split(y, [w.shape[1] for w in ws], axis=-1)


@rule(conv * Const("s"), numerics="rounding")
def conv_scale(x, w, b, s, conv):
    s = regraft.per_channel(s, conv.output, axis=1)
    return conv.with_inputs(x, w * s.reshape(-1, *[1] * (w.ndim - 1)), None if b is None else b * s)


@rule(op.Transpose(op.Transpose(x).named("inner")).named("outer"), numerics="exact")
def transposes(x, inner, outer):
    return op.Transpose(x, perm=[_perm(inner)[axis] for axis in _perm(outer)])


@rule(op.Transpose(op.MatMul(Var("x", rank=2), Var("y", rank=2)), perm=[1, 0]), numerics="rounding")
def transposed_product(x, y):
    return op.MatMul(op.Transpose(y), op.Transpose(x))


@rule(op.MatMul(Var("x", rank=2, dtype=FLOATS), Const("w", rank=2)) + Const("b", rank=1), numerics="rounding")
def gemm(x, w, b):
    return op.Gemm(x, w, b)


@rule(op.Not(op.Less(Var("x", dtype=INTEGERS), y)), numerics="exact")
def not_less(x, y):
    return op.GreaterOrEqual(x, y)


@rule((single * Const("a")) * Const("b"), numerics="rounding")
def two_factors(x, a, b):
    return x * (a * b)


@rule((x + Const("a")) + Const("b"), numerics="rounding")
def two_terms(x, a, b):
    return x + (a + b)


@rule((single + Const("a")) * Const("b"), numerics="rounding")
def distributed(x, a, b):
    return x * b + a * b


@rule(single / Const("c"), numerics="rounding")
def reciprocal(x, c):
    if not c.all():
        raise Decline("it divides by zero")
    return x * (1 / c)


@rule(x + 0, numerics="exact")
def plus_zero(x):
    return x


@rule(x + x, numerics="exact")
def doubled(x):
    return x * 2


@rule(op.Pow(real, 2), numerics="rounding")
def square(x):
    return x * x


@rule(op.Relu(op.Relu(x)), numerics="exact")
def relu_twice(x):
    return op.Relu(x)


@rule(op.Max(real, 0), numerics="exact")
def max_as_relu(x):
    return op.Relu(x)


@rule(op.Clip(real, 0), numerics="exact")
def clip_as_relu(x):
    return op.Relu(x)


@rule(op.MaxPool(op.Relu(real)).named("pool"), numerics="exact")
def relu_after_pool(x, pool):
    return op.Relu(pool.with_inputs(x))


@rule(op.Exp(op.LogSoftmax(x).named("log")), numerics="rounding")
def softmax(x, log):
    return op.Softmax(x, axis=log.attribute("axis"))


@rule(1 / (1 + op.Exp(-real)), numerics="rounding")
def sigmoid(x):
    return op.Sigmoid(x)


@rule(op.Sqrt(op.ReduceSum(real * real, Const("axes")).named("total")), numerics="rounding")
def norm(x, axes, total):
    return op.ReduceL2(x, axes, keepdims=total.attribute("keepdims"))


@rule(op.BatchNormalization(single, *map(Const, ("gamma", "beta", "mean", "variance"))).named("n"), numerics="rounding")
def batch_norm(x, gamma, beta, mean, variance, n):
    if x.rank is None:
        raise Decline("the rank is not known")
    shape, scale = (-1,) + (1,) * (x.rank - 2), gamma / np.sqrt(variance + np.float32(n.attribute("epsilon")))
    return (x - mean.reshape(shape)) * scale.reshape(shape) + beta.reshape(shape)


@rule(op.Reshape(op.Reshape(x, y), Const("shape")).named("outer"), numerics="exact")
def reshapes(x, shape, outer):
    if (shape == 0).any():
        raise Decline("a 0 copies a size")
    return outer.with_inputs(x, shape)


@rule(op.Concat(op.Concat(x, y).named("inner"), Var("z")).named("outer"), numerics="exact")
def concats(x, y, z, inner, outer):
    if inner.attribute("axis") != outer.attribute("axis"):
        raise Decline("the axes differ")
    return outer.with_inputs(x, y, z)


@rule(op.Where(op.Greater(real, 0), real, real * Const("alpha", rank=0)), numerics="exact")
def leaky(x, alpha):
    if x.dtype is not DType.F32 or not np.isfinite(alpha):
        raise Decline("the attribute cannot hold it")
    return op.LeakyRelu(x, alpha=float(alpha))


@rule(op.Log(1 + op.Exp(real)), numerics="rounding")
def softplus(x):
    return op.Softplus(x)


@rule(op.Log(op.Softmax(real).named("soft")), numerics="rounding")
def log_softmax(x, soft):
    return op.LogSoftmax(x, axis=soft.attribute("axis"))


@rule(single * op.Tanh(op.Softplus(single)), numerics="rounding")
def mish(x):
    return op.Mish(x)


@rule(2 * op.Sigmoid(2 * real) - 1, numerics="rounding")
def tanh(x):
    return op.Tanh(x)


@rule(1 / op.Sqrt(real), numerics="rounding")
def inverse_root(x):
    return op.Reciprocal(op.Sqrt(x))


@rule(op.ReduceMean(real, [-1]), numerics="rounding")
def mean(x):
    if not x.shape or not isinstance(x.shape[-1], int) or not x.shape[-1]:
        raise Decline("the count is not known")
    return op.ReduceSum(x, [-1]) / x.shape[-1]


@rule(single * op.Sigmoid(single), numerics="rounding")
def own_op(x):
    return Swish(x)


@rule(Swish(single), numerics="rounding")
def from_own_op(x):
    return x * op.Sigmoid(x)


@rule(Spec([("first", {"op": "Neg"}), ("second", {"op": "Sub"})], [("first", "second", {"in": 1})]), numerics="exact")
def minus_negated(first, second):
    return second.inputs[0] + first.inputs[0]


@rule(
    Spec(
        [
            ("conv", {"op": "Conv", "group": 1}),
            ("c", {"kind": "data", "value": lambda c: c is not None}),
            ("add", {"op": "Add"}),
        ],
        [("conv", "add", {"in": 0}), ("c", "add", {"in": 1})],
    ),
    numerics="rounding",
)
def spelled_bias(conv, c):
    if len(conv.inputs) > 2:
        raise Decline("it has a bias")
    return conv.with_inputs(*conv.inputs, regraft.per_channel(c.weight.array, conv.output, axis=1))


@rule(ir.MatMul(ir.Transpose(Var("x", rank=2), [1, 0]), y).named("product"), numerics="rounding")
def ir_transposed_operand(x, y, product):
    return product.with_inputs(x, y, transpose_a=not product.attribute("transpose_a"))


@rule(ir.Convolution(real, Const("w")).named("conv") * Const("s"), numerics="rounding")
def ir_conv_scale(x, w, s, conv):
    return conv.with_inputs(x, w * regraft.per_channel(s, conv.output, axis=1).reshape(-1, *[1] * (w.ndim - 1)))


@rule(real * ir.Sigmoid(real), numerics="rounding")
def ir_swish(x):
    return ir.Swish(x)
