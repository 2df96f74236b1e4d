"""Reads the operands and attributes of each quantizer, and hands them to its formula."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from regraft import FLOATS, Array, Decline, DType, Node, Tensor, Value
from regraft_passes.fake_quantize import arithmetic, runtimes
from regraft_passes.fake_quantize.arithmetic import Quantized

_MAX_DEPTH = 8
_SCALE_PRECISION_OPSET = 23  # from here on, QuantizeLinear divides in the type of its scale, even if that has 16 bits


def fake_quantize(node: Node) -> Quantized:
    x, *limits = _broadcasting(node, 5)
    levels, broadcast = node.attribute("levels"), node.attribute("auto_broadcast", "numpy")
    if not isinstance(levels, int):
        raise Decline(f"its levels are {levels!r}, not a whole number")
    if str(broadcast).lower() not in ("numpy", "none", "explicit"):
        raise Decline(f"its limits are broadcast by the rule '{broadcast}'")
    weight = arithmetic.fake_quantize(x, limits, levels)
    form = runtimes.zero_point_form(node, weight)
    if form == "rounded":
        return arithmetic.fake_quantize(x, limits, levels, zero_as_openvino=True)
    return weight._replace(adds_zero=form == "added")


def quant(node: Node) -> Quantized:
    x, scale, zero, bits = _broadcasting(node, 4)
    signed, narrow = bool(node.attribute("signed", 1)), bool(node.attribute("narrow", 0))
    return arithmetic.quant(x, scale, zero, bits, signed, narrow, str(node.attribute("rounding_mode", "ROUND")).upper())


def quantize_linear(node: Node) -> Tensor:
    dtype = node.output.dtype
    x, scale, *zero = _constants([value for value in node.inputs if value is not None])
    if dtype is None or not dtype.is_integer:
        raise Decline(f"it quantizes to {dtype}, which is not an integer type")
    if node.attribute("precision") or DType.of(scale.dtype) not in FLOATS or scale.itemsize < x.itemsize:
        raise Decline("it divides in a precision of its own")
    if node.version < _SCALE_PRECISION_OPSET:
        scale = arithmetic.working(scale)
    x = x.astype(scale.dtype, copy=False)
    scale, offset = (_spread(array, x, node) for array in (scale, zero[0] if zero else np.zeros(())))
    return Tensor.of(arithmetic.quantize_linear(x, scale, offset, dtype), dtype)


def _spread(array: Array, x: Array, node: Node) -> Array:
    """A scale or zero point for the whole tensor, an axis or blocks, shaped to broadcast against x."""
    if array.size == 1:
        return array.reshape(())
    axis, block = node.attribute("axis"), node.attribute("block_size")
    if axis is not None and -x.ndim <= axis < x.ndim:
        axis %= x.ndim
        length = x.shape[axis]
        if not block and array.shape == (length,):
            return array.reshape(-1, *[1] * (x.ndim - 1 - axis))
        if block and array.shape == (*x.shape[:axis], math.ceil(length / block), *x.shape[axis + 1 :]):
            return np.asarray(array.take(np.arange(length) // block, axis))
    raise Decline(f"a scale or zero point of shape {list(array.shape)} does not fit the weight's {list(x.shape)}")


def _broadcasting(node: Node, count: int) -> list[Array]:
    """The node's operands as arrays: the weight, then the others, which must broadcast to its shape."""
    values = [value for value in node.inputs if value is not None]
    if len(values) != count or len(node.outputs) != 1:
        raise Decline(f"it does not have {count} inputs and one output")
    x, *others = arrays = _constants(values)
    for value, array in zip(values[1:], others, strict=True):
        pairs = zip(array.shape[::-1], x.shape[::-1], strict=False)
        if array.ndim > x.ndim or any(size not in (1, wanted) for size, wanted in pairs):
            raise Decline(f"{value} of shape {list(array.shape)} does not broadcast to the weight's {list(x.shape)}")
    return arrays


def _constants(values: Sequence[Value]) -> list[Array]:
    arrays = [_constant(value) for value in values]
    if values[0].dtype not in FLOATS:
        raise Decline(f"the weight {values[0]} is {values[0].dtype}, not a float")
    for value, array in zip(values, arrays, strict=True):
        if not np.isfinite(arithmetic.working(array)).all():
            raise Decline(f"{value} holds NaN or infinity")
    return arrays


def _constant(value: Value, depth: int = _MAX_DEPTH) -> Array:
    """The array of a constant, also behind a few casts and views."""
    if (weight := value.weight) is not None:
        return weight.array
    node = value.producer
    if node is None and value.default is not None:
        raise Decline(f"{value} is an input with a default (see --freeze-initializers), not a constant")
    if node is not None and node.facts.role in runtimes.PASSING_ON and depth:
        operands = [_constant(operand, depth - 1) if operand else None for operand in node.operands]
        if results := node.graph.model.dialect.evaluate(node, operands):
            return results[0]
    raise Decline(f"{value} is not a constant, and a quantizer of activations must stay")
