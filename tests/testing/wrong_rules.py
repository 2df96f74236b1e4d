"""Rules that are wrong on purpose, each by another plausible mistake. None has examples or a strategy."""

import numpy as np

from regraft import (
    FLOATS,
    INTEGERS,
    Const,
    Decline,
    DType,
    Spec,
    Var,
    approx,
    generic,
    per_channel,
    rule,
    siblings,
    through,
)
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ir

x, y = Var("x"), Var("y")
real, whole = Var("x", dtype=FLOATS), Var("x", dtype=INTEGERS)
conv = op.Conv(real, Const("w"), Const("b", optional=True)).named("conv")


def _perm(node):
    return list(node.attribute("perm") or range(node.output.rank)[::-1])


def _known_rank(value):
    if value.rank is None:
        raise Decline("the rank is not known")
    return value.rank


@rule(conv + Const("c", rank=1), numerics="rounding")
def bias_along_wrong_axis(x, w, b, c, conv):
    """A vector that is added to NCHW runs along the width."""
    if len(c) != len(w):
        raise Decline("it is not one number for each channel")
    return conv.with_inputs(x, w, c if b is None else b + c)


@rule(through(conv, op.Transpose, name="path") + Const("c"), numerics="rounding")
def dropped_bias(x, w, c, conv, path):
    """The bias that the convolution had is lost."""
    return path.replay(conv.with_inputs(x, w, path.per_channel(c, axis=1)))


@rule(through(conv, op.Transpose | op.Slice, name="path") + Const("c"), numerics="rounding")
def axis_not_followed(x, w, b, c, conv, path):
    """The channels need not be on axis 1 at the end of the path."""
    bias = per_channel(c, path.result, axis=1)
    if len(bias) != len(w):
        raise Decline("it is not one number for each channel")
    return path.replay(conv.with_inputs(x, w, bias if b is None else b + bias))


@rule(
    through(op.MatMul(real, Const("w", rank=2)), op.Transpose | op.Slice, name="path") * Const("s"), numerics="rounding"
)
def last_axis_not_followed(x, w, s, path):
    """The columns need not be on the last axis at the end of the path."""
    scale = per_channel(s, path.result, axis=-1)
    if len(scale) != w.shape[1] or x.dtype is not DType.F32 or not (np.abs(scale) < 100).all():
        raise Decline("it is not one ordinary number for each column")
    return path.replay(op.MatMul(x, w * scale))


@rule(ir.Clamp(ir.Clamp(real).named("inner")).named("outer"), numerics="exact")
def bounds_put_in_order(x, inner, outer):
    """Ranges that do not meet leave one number, not the gap between them."""
    low, high = (pick(node.attribute(name) for node in (inner, outer)) for pick, name in ((max, "min"), (min, "max")))
    return ir.Clamp(x, min=min(low, high), max=max(low, high))


@rule(conv * Const("s", rank=0), numerics="rounding")
def unscaled_bias(x, w, b, s, conv):
    """The bias must be scaled too."""
    return conv.with_inputs(x, w * s, b)


@rule(op.Transpose(op.Transpose(x).named("inner")).named("outer"), numerics="exact")
def inverted_permutation(x, inner, outer):
    """The two are composed in the wrong order."""
    _known_rank(x)
    return op.Transpose(x, perm=[_perm(outer)[axis] for axis in _perm(inner)])


@rule(op.Transpose(op.MatMul(real, y)).named("flip"), numerics="rounding")
def missing_rank_check(x, y, flip):
    """(AB)' is B'A' only for matrices."""
    if _perm(flip) != list(range(_known_rank(flip.output)))[::-1]:
        raise Decline("it does not reverse the axes")
    return op.MatMul(op.Transpose(y), op.Transpose(x))


@rule(op.Not(op.Less(x, y)), numerics="exact")
def forgotten_nan(x, y):
    """With NaN, both comparisons are false."""
    return op.GreaterOrEqual(x, y)


@rule(op.Exp(op.Log(x)), numerics="rounding")
def forgotten_domain(x):
    """The logarithm of a negative number is NaN."""
    return x


@rule(real * 0, numerics="rounding")
def forgotten_infinity(x):
    """Infinity times 0 is NaN."""
    return op.Expand(np.zeros((), x.dtype.numpy), op.Shape(x))


@rule((x / Const("c", rank=0)) * Const("c", rank=0), numerics="rounding")
def integer_division(x, c):
    """Integers lose their remainder."""
    if not np.isfinite(c) or not 0.5 < abs(c) < 100:
        raise Decline("the factor is not an ordinary number")
    return x


@rule((whole * 2) / 2, numerics="exact")
def integer_overflow(x):
    """The product wraps around."""
    return x


@rule(op.Softmax(real).named("soft"), numerics="rounding")
def overflow_of_exponential(x, soft):
    """The largest number must be subtracted first."""
    if soft.version < 13:
        raise Decline("an old Softmax has another meaning")
    return op.Exp(x) / op.ReduceSum(op.Exp(x), [soft.attribute("axis")])


@rule(op.Cast(op.Cast(x)).named("back"), numerics="exact")
def narrowing_round_trip(x, back):
    """The type in between may hold less."""
    if back.output.dtype is not x.dtype or not (x.dtype.is_float and back.inputs[0].dtype.is_float):
        raise Decline("it is not a round trip between floats")
    return x


@rule(real * Const("c"), numerics="exact")
def tolerance_for_equality(x, c):
    """Nearly 1 is not 1."""
    if not np.allclose(c, 1, rtol=1e-4, atol=0):
        raise Decline("the factor is not 1")
    return x


@rule(op.Exp(op.LogSoftmax(Var("x", rank=3), axis=1)), numerics="rounding")
def missing_opset_check(x):
    """Before opset 13, an axis means that axis and all after it."""
    return op.Transpose(op.Softmax(op.Transpose(x, perm=[0, 2, 1]), axis=2), perm=[0, 2, 1])


@rule(op.Reshape(op.Reshape(x, y), Const("shape")).named("outer"), numerics="exact")
def zero_copies_a_size(x, shape, outer):
    """A 0 in the target copies a size of the inner result."""
    return outer.with_inputs(x, shape)


@rule(op.Flatten(real, axis=1), numerics="exact")
def size_of_zero(x):
    """With an empty batch, -1 cannot be worked out."""
    return op.Reshape(x, [0, -1])


@rule(op.ReduceMean(real, [0], keepdims=0), numerics="rounding")
def symbolic_size_taken_for_one(x):
    """A symbolic size is not always a batch of 1."""
    count = x.shape[0] if _known_rank(x) and isinstance(x.shape[0], int) else 1
    if not count:
        raise Decline("there is nothing to average")
    return op.ReduceSum(x, [0], keepdims=0) / count


@rule(op.Relu(real * Const("c", rank=0)), numerics="exact")
def negative_scale(x, c):
    """Only a positive factor passes through Relu."""
    return op.Relu(x) * c


@rule(Const("a") - (real + Const("b")), numerics="rounding")
def wrong_sign(x, a, b):
    """a - (x + b) is (a - b) - x."""
    return (a + b) - x


@rule(op.Gemm(real, y).named("gemm") + Const("c", rank=1), numerics="rounding")
def ignored_beta(x, y, c, gemm):
    """Gemm multiplies its third operand by beta."""
    return gemm.with_inputs(x, y, c)


@rule(
    op.Conv(op.Pad(real, Const("pads"), Const("fill", optional=True), mode="constant"), y).named("conv"),
    numerics="rounding",
)
def ignored_pad_value(x, y, pads, conv):
    """A convolution pads with zeros only."""
    before, after = np.split(pads, 2)
    if before[:2].any() or after[:2].any() or (pads < 0).any() or conv.attribute("auto_pad") != "NOTSET":
        raise Decline("it does not just pad the image")
    own = np.array(conv.attribute("pads") or 0)
    return conv.with_inputs(x, y, pads=(np.concatenate([before[2:], after[2:]]) + own).tolist())


@rule(
    op.BatchNormalization(real, *(Const(name) for name in ("gamma", "beta", "mean", "variance"))), numerics="rounding"
)
def default_epsilon(x, gamma, beta, mean, variance):
    """The node's own epsilon is ignored."""
    shape = (-1,) + (1,) * (_known_rank(x) - 2)
    scale = gamma / np.sqrt(variance + 1e-5)
    return x * scale.reshape(shape) + (beta - mean * scale).reshape(shape)


@rule(op.Concat(op.Concat(x, y), Var("z")).named("outer"), numerics="exact")
def swapped_operands(x, y, z, outer):
    """The inner operands come first."""
    return outer.with_inputs(z, x, y)


@rule(op.ReduceSum(op.Transpose(Var("x", rank=2, dtype=FLOATS)), Const("axes"), keepdims=0), numerics="rounding")
def axes_not_permuted(x, axes):
    """The axes refer to the transposed tensor."""
    return op.ReduceSum(x, axes, keepdims=0)


@rule(op.Floor(real + 0.5), numerics="exact")
def rounding_of_ties(x):
    """Round takes a tie to the even neighbour."""
    return op.Round(x)


@rule(op.Sqrt(real * real), numerics="rounding")
def missing_absolute_value(x):
    """The root of a square is the absolute value."""
    return x


@rule(op.Clip(op.Clip(real, Const("a"), Const("b")), Const("c"), Const("d")), numerics="exact")
def disjoint_ranges(x, a, b, c, d):
    """Where the ranges do not overlap, the outer one wins."""
    if a > b or c > d:
        raise Decline("a range is empty")
    return op.Clip(x, np.maximum(a, c), np.minimum(b, d))


@rule(op.Gather(op.Concat(Var("x", rank=1), y, axis=0), Const("index", rank=0)), numerics="exact")
def negative_index(x, index):
    """A negative index counts from the end of the whole."""
    if not isinstance(x.shape[0], int) or not abs(index) < x.shape[0]:
        raise Decline("it may lie beyond the first part")
    return op.Gather(x, index)


@rule(op.MaxPool(-real).named("pool"), numerics="exact")
def maximum_past_negation(x, pool):
    """The largest of the negated numbers is minus the smallest."""
    return -pool.with_inputs(x)


@rule(op.Slice(x, ...).named("cut"), numerics="exact")
def reversal_taken_for_identity(x, cut):
    """A step of -1 keeps the shape too."""
    if x.shape is None or x.shape != cut.output.shape:
        raise Decline("it may cut something")
    return x


@rule(siblings(op.MatMul(real, Const("ws", rank=2)), share=real), numerics="rounding")
def reversed_siblings(x, ws):
    """The parts come out in the other order."""
    return op.Split(op.MatMul(x, np.concatenate(ws[::-1], axis=1)), [w.shape[1] for w in ws], axis=-1)


@rule(real * 0.5 * (1 + op.Erf(real / approx(2**0.5))), numerics="rounding")
def approximation_for_identity(x):
    """The tanh form is another function."""
    return op.Gelu(x, approximate="tanh")


@rule((Var("x", dtype=DType.F16) * Const("a", rank=0)) * Const("b", rank=0), numerics="rounding")
def constant_overflow(x, a, b):
    """The product of the constants may not fit float16."""
    return x * (a * b)


@rule(Spec([("first", {"op": "Neg"}), ("second", {"op": "Sub"})], [("first", "second")]), numerics="exact")
def port_not_given(first, second):
    """The negated operand may be either one."""
    other = second.inputs[1] if second.inputs[0] is first.output else second.inputs[0]
    return other + first.inputs[0]


@rule(Var("x", dtype=DType.F32) / Const("c", rank=0), numerics="exact")
def rounding_called_exact(x, c):
    """The reciprocal is rounded, so the last bit of many results changes."""
    if not 1 < abs(c) < 10:
        raise Decline("the divisor is not an ordinary number")
    return x * (1 / c)


@rule(op.MatMul(Var("x", dtype=DType.F32), Const("w", rank=2)) * Const("s", rank=0), numerics="exact")
def scaled_weight_called_exact(x, w, s):
    """A runtime may sum a product in any order, but here it is the rule that changes the terms."""
    if not 1 < abs(s) < 10 or not (np.abs(w) < 100).all():
        raise Decline("the numbers are not ordinary")
    return op.MatMul(x, w * s)


@rule(op.Max(Var("x", dtype=DType.F32), y), numerics="exact")
def nan_lost_by_the_replacement(x, y):
    """Max keeps a NaN, and ReduceMax need not."""
    if x.shape is None or x.shape != y.shape or not all(isinstance(size, int) and size > 0 for size in x.shape):
        raise Decline("the operands do not have one fixed shape")
    return op.ReduceMax(op.Concat(op.Unsqueeze(x, [0]), op.Unsqueeze(y, [0]), axis=0), [0], keepdims=0)


@rule(ir.MatMul(ir.Transpose(Var("x", rank=2), [1, 0]), y).named("product"), numerics="rounding")
def flag_set_not_toggled(x, y, product):
    """The operand may be transposed already."""
    return product.with_inputs(x, y, transpose_a=True)


@rule(generic.Where(generic.Not(Var("flag")), x, y), numerics="exact", formats=["openvino"])
def unswapped_branches(flag, x, y):
    """Without the Not, the other two operands change places."""
    return generic.Where(flag, x, y)
