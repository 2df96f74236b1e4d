"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.base import (
    EXACT_IN_DOUBLE,
    Optional,
    Result,
    afford_broadcast,
    computes,
    is_float,
    like,
    require,
    same_type,
    widened,
    within,
    without_nan,
)
from regraft.ir.nodes import Node
from regraft.ir.types import Array, DType


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def _gelu(x: Array, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    require(approximate == "none", "unknown approximation")
    return 0.5 * x * (1 + _erf(x * math.sqrt(0.5)))


_ON_ANY_NUMBER: dict[str, Callable[[Array], Any]] = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Sign": np.sign,
    "Relu": lambda x: np.where(x < 0, 0, x),
    "Not": np.logical_not,
    "BitwiseNot": np.invert,
}
# The op's attributes arrive as keywords.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name.lower()) for name in ("Ceil", "Floor", "Exp", "Expm1", "Log", "Log1p", "Sqrt")},
    **{name: getattr(np, name.lower()) for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Reciprocal")},
    **{f"A{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "Round": np.rint,
    "Erf": _erf,
    "Gelu": _gelu,
    "Sigmoid": _sigmoid,
    "Softplus": _softplus,
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Mish": lambda x: x * np.tanh(_softplus(x)),
    "Swish": lambda x, alpha: x * _sigmoid(alpha * x),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha: np.where(x >= 0, x, alpha * x),
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
    "Elu": lambda x, alpha: np.where(x >= 0, x, alpha * np.expm1(x)),
    "Selu": lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    "Celu": lambda x, alpha: np.maximum(x, 0) + np.minimum(0, alpha * np.expm1(x / alpha)),
    "Shrink": lambda x, bias, lambd: np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0)),
}
_COMBINING: dict[str, Callable[[Array, Array], Any]] = {
    "Add": np.add,
    "Sum": np.add,
    "Mean": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
}
_COMPARING: dict[str, Callable[[Array, Array], Any]] = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


def _peers(*operands: Array) -> list[Array]:
    """The operands, widened for computing. Refuses if their types differ or their broadcast is too large."""
    same_type(*operands)
    afford_broadcast(*operands)
    return [widened(operand) for operand in operands]


@computes(*_ON_ANY_NUMBER)
def _unary(node: Node, x: Array) -> Result:
    if node.op == "Sign":
        without_nan(x)
    return like(x, _ON_ANY_NUMBER[node.op](widened(x)))


@computes(*_ON_FLOATS)
def _float_function(node: Node, x: Array) -> Result:
    if not is_float(x):
        return None
    return like(x, _ON_FLOATS[node.op](widened(x), **{**node.facts.defaults, **node.attributes}))


@computes(*_COMBINING)
def _combine(node: Node, *operands: Array) -> Result:
    if node.op in ("Min", "Max", "Sum", "Mean") and node.version < 8:
        require(all(operand.shape == operands[0].shape for operand in operands), "this version does not broadcast")
    result = functools.reduce(_COMBINING[node.op], _peers(*operands))
    return like(operands[0], result / len(operands) if node.op == "Mean" else result)


@computes(*_COMPARING)
def _compare(node: Node, a: Array, b: Array) -> Result:
    return _COMPARING[node.op](*_peers(a, b))


def _check_integer_division(a: Array, b: Array) -> None:
    require(b.all(), "an integer is divided by zero")
    if a.dtype.kind == "i":
        require(not ((a == np.iinfo(a.dtype).min) & (b == -1)).any(), "the quotient overflows")


@computes("Div")
def _divide(node: Node, a: Array, b: Array) -> Result:
    x, y = _peers(a, b)
    if is_float(a):
        return like(a, x / y)
    _check_integer_division(a, b)
    return (a - np.fmod(a, b)) // b


@computes("Mod")
def _mod(node: Node, a: Array, b: Array) -> Result:
    x, y = _peers(a, b)
    if is_float(a):
        return like(a, np.fmod(x, y)) if node.attribute("fmod") else None
    _check_integer_division(a, b)
    if not node.attribute("fmod"):
        return np.mod(a, b)
    require(all(within(item, -EXACT_IN_DOUBLE, EXACT_IN_DOUBLE) for item in (a, b)), "runtimes round these integers")
    return np.fmod(a, b)


@computes("Pow")
def _power(node: Node, base: Array, exponent: Array) -> Result:
    afford_broadcast(base, exponent)
    result = np.asarray(np.power(base.astype(np.float64), exponent.astype(np.float64)))
    if not is_float(base):
        limit = min(DType.of(base.dtype).limits[1], EXACT_IN_DOUBLE - 1)
        require(within(result, -limit, limit), "the power overflows, or runtimes round it")
        if not np.array_equal(result, np.rint(result)):
            return None
    return like(base, result)


@computes("BitShift")
def _shift(node: Node, x: Array, amount: Array) -> Result:
    _peers(x, amount)
    if x.dtype.kind != "u" or not within(amount, 0, 8 * x.itemsize - 1):
        return None
    return {"LEFT": np.left_shift, "RIGHT": np.right_shift}[node.attribute("direction")](x, amount)


@computes("PRelu")
def _prelu(node: Node, x: Array, slope: Array) -> Result:
    data, factor = _peers(x, np.broadcast_to(slope, x.shape))
    return like(x, np.where(data > 0, data, data * factor))


@computes("IsNaN")
def _is_nan(node: Node, x: Array) -> Result:
    return np.isnan(widened(x))


@computes("IsInf")
def _is_inf(node: Node, x: Array) -> Result:
    x = widened(x)
    above, below = bool(node.attribute("detect_positive")), bool(node.attribute("detect_negative"))
    return ((x == np.inf) & above) | ((x == -np.inf) & below)


@computes("Where")
def _where(node: Node, condition: Array, a: Array, b: Array) -> Result:
    same_type(a, b)
    afford_broadcast(condition, a, b)
    return np.where(condition, a, b)


@computes("Clip")
def _clip(node: Node, x: Array, low: Optional = None, high: Optional = None) -> Result:
    given = [limit for limit in (low, high) if limit is not None]
    same_type(x, *given)
    without_nan(*given)
    result = widened(x)
    if len(given) < 2 and x.itemsize < 4 and is_float(x):
        require(not np.isinf(result).any(), "the default limit depends on the type that the runtime computes in")
    lowest, highest = DType.of(x.dtype).limits
    floor, ceiling = lowest if low is None else low.item(), highest if high is None else high.item()
    require(node.version >= 11 or floor <= ceiling, "the limits cross")
    result = np.where(result < floor, floor, result)
    return like(x, np.where(result > ceiling, ceiling, result))


@computes("Dropout")
def _dropout(node: Node, x: Array, ratio: Optional = None, training: Optional = None) -> Result:
    require(training is None or not training.item(), "it is random")
    if len(node.outputs) == 1:
        return x
    require(node.version >= 12, "the mask of an old Dropout is not defined outside training")
    return [x, np.ones(x.shape, bool)]
