"""The nodes that turn integer weights back into floats."""

from __future__ import annotations

import numpy as np

from regraft import Array, DType, Expression, Node, Tensor, generic
from regraft.dialects.onnx import op
from regraft_passes.fake_quantize import runtimes
from regraft_passes.fake_quantize.arithmetic import Quantized

# The first opsets in which DequantizeLinear takes these types.
_CODES_SINCE = {DType.I8: 10, DType.U8: 10, DType.I32: 10, DType.I4: 21, DType.U4: 21, DType.I16: 21, DType.U16: 21}
_SCALES_SINCE = {DType.F32: 10, DType.F16: 19}
_AXIS_SINCE, _NIBBLES_SINCE = 13, 21


def as_arithmetic(weight: Quantized) -> Expression:
    """(Cast(codes) - zero point) * scale, in either format."""
    floats = generic.Cast(Tensor.of(weight.codes, weight.storage), to=DType.of(weight.scale.dtype))
    if weight.zero.any():
        zero = _scalar_if_single(weight.zero)
        floats = floats + np.asarray(-zero) if weight.adds_zero else floats - zero
    return floats * _scalar_if_single(weight.scale)


def in_onnx(weight: Quantized, quantizer: Node) -> Expression:
    """A DequantizeLinear where that can express the weight and is computed as written; else Cast, Sub and Mul."""
    opset = quantizer.graph.opsets[""]
    if opset < _NIBBLES_SINCE:
        weight = weight._replace(storage={DType.I4: DType.I8, DType.U4: DType.U8}.get(weight.storage, weight.storage))
    if weight.adds_zero or runtimes.feeds_matrix_product(quantizer):
        return as_arithmetic(weight)
    codes, storage = weight.codes, weight.storage
    zero, scale = np.broadcast_arrays(weight.zero, weight.scale)
    axes = [axis for axis, size in enumerate(scale.shape) if size != 1]
    lowest, highest = (0, 0) if storage is DType.I32 else storage.limits
    whole = zero.astype(np.float64)
    scales_since = _SCALES_SINCE.get(DType.of(scale.dtype))
    takes_types = scales_since is not None and opset >= max(scales_since, _CODES_SINCE[storage])
    takes_axes = not axes or (len(axes) == 1 and opset >= _AXIS_SINCE)
    takes_zero = np.array_equal(whole, np.clip(np.rint(whole), lowest, highest))
    if not (takes_types and takes_axes and takes_zero):
        return as_arithmetic(weight)
    shape = (-1,) if axes else ()
    operands = Tensor.of(codes, storage), Tensor.of(scale.reshape(shape)), Tensor.of(whole.reshape(shape), storage)
    return op.DequantizeLinear(*operands, axis=axes[0] if axes else None)


def _scalar_if_single(array: Array) -> Array:
    return array.reshape(()) if array.size == 1 else array
