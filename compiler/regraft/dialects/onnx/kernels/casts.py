"""Changes of the element type, and quantization."""

from __future__ import annotations

import numpy as np

from regraft.dialects.onnx.io.types import DTYPES
from regraft.dialects.onnx.kernels.base import Optional, Result, axis_of, computes, require, widened, within
from regraft.ir.nodes import Node
from regraft.ir.types import FLOATS, Array, DType


@computes("Cast")
def _cast(node: Node, x: Array) -> Result:
    return _converted(x, DTYPES[node.attribute("to")])


@computes("CastLike")
def _cast_like(node: Node, x: Array, other: Array) -> Result:
    return _converted(x, DType.of(other.dtype))


def _converted(x: Array, target: DType) -> Array | None:
    source = DType.of(x.dtype)
    if source is target and (source.bits > 8 or not source.is_float):
        return x
    if {source.kind, target.kind} & {"string", "complex"} or DType.F8E8M0 in (source, target):
        return None
    x = x.astype(np.int8) if source.is_integer and source.bits < 8 else widened(x)
    if target is DType.BOOL:
        return np.asarray(x != 0)
    if target.is_integer:
        if source.is_float:
            whole = np.asarray(np.trunc(x))
            require(within(whole, *target.limits), "a float outside the range of the integer type is undefined there")
            if target.bits < 8 and not np.array_equal(whole, x):
                return None
        return x.astype(np.int64).astype(target.numpy) if target.bits < 8 else x.astype(target.numpy)
    if target.bits >= 32:
        return x.astype(target.numpy)
    single = x.astype(np.float32)
    if target not in FLOATS and not within(single, *target.limits):
        return None  # whether it saturates depends on the type, the attribute and the opset
    result = single.astype(target.numpy)
    if x.dtype != np.float32 and target is DType.F16:
        require(np.array_equal(result, x.astype(np.float16), equal_nan=True), "rounding twice gives another number")
    return result


def _spread(node: Node, parameter: Array, x: Array) -> Array:
    """A scale or zero point, shaped so that it broadcasts against `x`."""
    block = node.attribute("block_size", 0)
    if parameter.size == 1 and parameter.ndim <= 1:
        require(not block, "ONNX Runtime refuses blocks with a single scale")
        return parameter.reshape(())
    require(node.version >= 13, "this version has one scale for the whole tensor")
    axis = axis_of(node.attribute("axis"), x.ndim)
    length = x.shape[axis]
    if not block:
        require(parameter.shape == (length,), "there must be one scale for each index of the axis")
        return parameter.reshape(length, *(1,) * (x.ndim - axis - 1))
    blocks = (*x.shape[:axis], -(-length // block), *x.shape[axis + 1 :])
    require(block > 0 and parameter.shape == blocks, "there must be one scale for each block")
    return np.asarray(parameter.take(np.arange(length) // block, axis))


@computes("QuantizeLinear")
def _quantize(node: Node, x: Array, scale: Array, zero: Optional = None) -> Result:
    target = DTYPES.get(node.attribute("output_dtype"), DType.U8) if zero is None else DType.of(zero.dtype)
    if not target.is_integer or x.dtype != np.float32 or scale.dtype != np.float32 or node.attribute("precision"):
        return None
    steps = np.rint(x / _spread(node, scale, x))
    require(not np.isnan(steps).any(), "NaN has no place on the grid")
    if target.bits != 8:
        require(within(np.asarray(steps), -(2**30), 2**30), "runtimes convert to int32 before they saturate")
    if zero is not None:
        steps = steps + _spread(node, zero.astype(np.float32), x)
    return np.clip(steps, *target.limits).astype(np.int32).astype(target.numpy)


@computes("DequantizeLinear")
def _dequantize(node: Node, x: Array, scale: Array, zero: Optional = None) -> Result:
    target = DTYPES.get(node.attribute("output_dtype"), DType.of(scale.dtype))
    if target not in FLOATS:
        return None
    if DType.of(x.dtype).is_float or x.itemsize == 4:
        require(zero is None or not zero.astype(np.float32).any(), "this type has no zero point")
    steps = x.astype(np.float32)
    if zero is not None:
        steps = steps - _spread(node, zero.astype(np.float32), x)
    return (steps * _spread(node, scale.astype(np.float32), x)).astype(target.numpy)
