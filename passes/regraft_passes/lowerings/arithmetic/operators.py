"""Negation, differences, quotients, powers, and sums of several operands."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from regraft import Const, Decline, DType, Expression, Node, Replacement, Value, Var, generic, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import NUMBERS, REALS, dtype_of, is_never_negative, one_number

_LARGEST_EXPONENT = 64

x, y, real = Var("x", dtype=NUMBERS), Var("y"), Var("x", dtype=REALS)


@rule(generic.Neg(x), numerics="exact", lowers=True)
def neg_as_mul(x: Value) -> Replacement:
    """-x is x * -1."""
    return x * -1


@rule(generic.Neg(x), numerics="exact", lowers=True)
def neg_as_sub(x: Value) -> Replacement:
    """-x is -0.0 - x."""
    return (-0.0 if dtype_of(x).is_float else 0) - x


@rule(generic.Sub(x, y), numerics="exact", lowers=True)
def sub_as_add(x: Value, y: Value) -> Replacement:
    """x - y is x + y * -1."""
    return x + y * -1


@rule(op.Reciprocal(real), numerics="exact", lowers=True)
def reciprocal_as_div(x: Value) -> Replacement:
    """The reciprocal of x is 1 / x."""
    return 1 / x


@rule(generic.Div(real, Const("divisor")), numerics="rounding", lowers=True)
def div_as_mul(x: Value, divisor: Any) -> Replacement:
    """x / c is x * (1 / c), for a constant c whose reciprocal the type holds in full."""
    with np.errstate(all="ignore"):
        factor = np.asarray(np.reciprocal(divisor))
    if not (np.isfinite(factor) & (np.abs(factor) >= np.finfo(factor.dtype).tiny)).all():
        raise Decline(f"the reciprocal of the divisor is beyond the range of {x.dtype}")
    return x * factor


@rule(op.Pow(x, Const("two", rank=0, where=lambda value: one_number(value) == 2)), numerics="exact", lowers=True)
def square_as_mul(x: Value) -> Replacement:
    """x ** 2 is x * x, where that is how ONNX Runtime computes it."""
    if dtype_of(x).is_float and not (x.shape and shapes.at_least(x.shape[-1], 2)):
        raise Decline("along a last axis of size 1, the runtime rounds a square in another way")
    return x * x


@rule(generic.Pow(real, Const("exponent")), numerics="rounding", lowers=True)
def power_as_products(x: Value, exponent: Any) -> Replacement:
    """x ** c is a product of copies of x, or of its square root, where c is a small multiple of one half."""
    number = _only_exponent(exponent)
    if not (2 * number).is_integer() or abs(number) > _LARGEST_EXPONENT:
        raise Decline(f"the exponent is not a multiple of one half up to {_LARGEST_EXPONENT}")
    if number == 0:
        return generic.Expand(np.ones((), dtype_of(x).numpy), generic.Shape(x))
    base: Any = x
    if not number.is_integer():
        _check_is_onnx(x)
        # The root of -0.0 is -0.0, whose reciprocal has the wrong sign. Adding zero makes it 0.0.
        base, number = op.Sqrt(_fractional_base(x) + 0 if number < 0 else _fractional_base(x)), 2 * number
    return _multiplied(1 / base if number < 0 else base, int(abs(number)))


@rule(op.Pow(real, y), numerics="rounding", lowers=True)
def power_as_exp(x: Value, y: Value) -> Replacement:
    """x ** y is exp(y * log(x)), where x is a positive constant or y is a constant fraction."""
    dtype = dtype_of(x)
    if x.weight is not None:
        base = x.weight.array.astype(np.float64)
        if (np.isfinite(base) & (base > 0) & (base != 1)).all():
            exponent = y if y.dtype is dtype else op.Cast(y, to=dtype)
            return op.Exp(exponent * np.asarray(np.log(base), dtype.numpy))
    if y.weight is None:
        raise Decline("the exponent is not constant, and the base is not a positive constant other than 1")
    number = _only_exponent(y.weight.array)
    if number.is_integer():
        raise Decline("a negative number has a whole power, but no logarithm")
    return op.Exp(op.Log(_fractional_base(x)) * number)


def _only_exponent(exponent: Any) -> float:
    numbers = np.unique(exponent)
    if len(numbers) != 1 or not math.isfinite(numbers[0]):
        raise Decline("the exponent is not one finite number")
    return float(numbers[0])


def _check_is_onnx(x: Value) -> None:
    if x.graph.model.dialect.name != "onnx":
        raise Decline("the exponent is not a whole number")


def _fractional_base(x: Value) -> Expression:
    """A fractional power of -inf is that of inf, whereas its root and its logarithm are NaN."""
    return x if is_never_negative(x) else op.Where(op.Equal(x, -math.inf), math.inf, x)


def _multiplied(base: Expression, count: int) -> Expression:
    if count == 1:
        return base
    half = _multiplied(base, count // 2)
    return half * half * base if count % 2 else half * half


@rule(op.Sum(real, ...).named("node"), numerics="exact", lowers=True)
def sum_as_adds(node: Node) -> Replacement:
    """A Sum adds its operands from left to right."""
    if node.output.dtype is DType.F16 and len(node.inputs) > 2:
        terms = [op.Cast(term, to=DType.F32) for term in node.dependencies()]  # a partial sum may overflow float16
        return op.Cast(functools.reduce(operator.add, terms), to=DType.F16)
    return functools.reduce(operator.add, node.dependencies())


@rule(op.Mean(real, ...).named("node"), numerics="rounding", lowers=True)
def mean_as_adds(node: Node) -> Replacement:
    """A Mean is the sum of its operands times the reciprocal of their number."""
    return functools.reduce(operator.add, node.dependencies()) * (1 / len(node.inputs))


@rule(op.CastLike(Var("x"), y).named("node"), numerics="exact", lowers=True)
def cast_like_as_cast(x: Value, y: Value, node: Node) -> Replacement:
    """A CastLike is a Cast, where the type is known."""
    return op.Cast(x, to=dtype_of(y), **node.attributes)


_CODES = (DType.I8, DType.U8, DType.I16, DType.U16, DType.I32)


@rule(op.DequantizeLinear(Var("x", dtype=_CODES), y, ...).named("node"), numerics="exact", lowers=True)
def dequantize_as_mul(x: Value, y: Value, node: Node) -> Replacement:
    """DequantizeLinear is (x - zero point) * scale, in float32."""
    if node.attribute("block_size"):
        raise Decline("it has a scale for each block")
    if y.rank is None or (y.rank and x.rank is None):
        raise Decline("the rank of an operand is not known")

    def aligned(value: Value) -> Expression:
        wide = value if value.dtype is DType.F32 else op.Cast(value, to=DType.F32)
        if value.rank == 0:
            return wide
        if value.shape == (1,) or not x.rank:
            return op.Reshape(wide, np.zeros(0, np.int64))
        return op.Reshape(wide, [-1] + [1] * (x.rank - 1 - node.attribute("axis", 1) % x.rank))

    steps: Any = op.Cast(x, to=DType.F32)
    zero = node.inputs[2] if len(node.inputs) > 2 else None
    if zero is not None and one_number(zero) != 0:
        if x.dtype is DType.I32:
            raise Decline("float32 does not hold every difference from an int32 zero point")
        steps = steps - aligned(zero)
    result = steps * aligned(y)
    return result if node.output.dtype is DType.F32 else op.Cast(result, to=dtype_of(node.output))


@rule(op.DynamicQuantizeLinear(Var("x", dtype=DType.F32)), numerics="exact", lowers=True)
def dynamic_quantize_as_static(x: Value) -> Replacement:
    """DynamicQuantizeLinear is a QuantizeLinear whose grid spans 0 and all of x. For zeros alone, the scale is 1."""
    low, high = op.Min(op.ReduceMin(x, keepdims=0), 0), op.Max(op.ReduceMax(x, keepdims=0), 0)
    scale = op.Where(op.Equal(high, low), 1, (high - low) / 255)
    zero = op.Cast(op.Round(op.Clip(0 - low / scale, 0.0, 255.0)), to=DType.U8)
    return [op.QuantizeLinear(x, scale, zero), scale, zero]


RULES = [
    neg_as_mul,
    neg_as_sub,
    sub_as_add,
    reciprocal_as_div,
    div_as_mul,
    square_as_mul,
    power_as_products,
    power_as_exp,
    sum_as_adds,
    mean_as_adds,
    cast_like_as_cast,
    dequantize_as_mul,
    dynamic_quantize_as_static,
]
