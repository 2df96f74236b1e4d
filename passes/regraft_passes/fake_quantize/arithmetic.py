"""The formulas of the quantizers. Each keeps its order of operations, because that decides which way ties fall."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regraft import Array, Decline, DType

_MAX_LEVELS = 256
_TOLERANCE = 4  # in eps of the largest output
_NEARLY_WHOLE = 1e-4

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}


class Quantized(NamedTuple):
    """The weight (codes - zero) * scale. `zero` and `scale` have the weight's type and rank."""

    codes: Array  # whole numbers
    zero: Array
    scale: Array
    storage: DType  # the narrowest type for the quantizer's range
    adds_zero: bool = False  # spelled codes + -zero, which OpenVINO does not take for a zero point


def working(array: Array) -> Array:
    """The array in the type in which it is quantized. Both runtimes quantize 16-bit floats in float32."""
    return array.astype(np.float64 if array.dtype == np.float64 else np.float32, copy=False)


def fake_quantize(x: Array, limits: list[Array], levels: int, zero_as_openvino: bool = False) -> Quantized:
    """OpenVINO's FakeQuantize of x. The limits are input low, input high, output low and output high."""
    if not 2 <= levels <= _MAX_LEVELS:
        raise Decline(f"it has {levels} levels, and 8 bits hold 2 to {_MAX_LEVELS}")
    low, high = (limit.astype(np.float64) for limit in limits[2:])
    lowest = -(levels // 2)
    with np.errstate(all="ignore"):
        level = _levels_of(working(x), working(limits[0]), working(limits[1]), levels)
        wanted = level.astype(np.float64) / (levels - 1) * (high - low) + low
        # A scale of 0 would lose a constant channel's value, so such a channel is 1 * that value.
        flat = low == high
        codes = np.where(flat, 1, level + lowest)
        scale = np.where(flat, low, (high - low) / (levels - 1))
        zero = np.where(flat, 0, lowest - low / scale)
        tolerance = _TOLERANCE * DType.of(x.dtype).eps * np.maximum(np.abs(low), np.abs(high))
        candidates = [np.where(np.abs(zero - np.rint(zero)) <= _NEARLY_WHOLE, np.rint(zero), zero), zero]
        if zero_as_openvino:  # a symmetric range gives -0.5, and the last bits decide which way that is rounded
            out_low, out_high = working(limits[2]), working(limits[3])
            first, last = np.array([lowest, lowest + levels - 1], out_low.dtype)  # typed, as in _levels_of
            candidates.insert(0, np.where(flat, 0, (first * out_high - last * out_low) / (out_high - out_low)))
        for candidate in candidates:
            result = _quantized(codes, candidate, scale, DType.I4 if levels <= 16 else DType.I8, x)
            if not (np.isfinite(result.zero).all() and np.isfinite(result.scale).all()):
                raise Decline(f"its zero point or scale is not finite in {x.dtype}")
            rewritten = (codes.astype(x.dtype) - result.zero) * result.scale
            if (np.abs(rewritten.astype(np.float64) - wanted) <= tolerance).all():
                return result
    raise Decline(f"in {x.dtype}, (codes - zero point) * scale strays from its values by more than rounding")


def _levels_of(x: Array, low: Array, high: Array, levels: int) -> Array:
    """The level, from 0 to levels - 1, to which FakeQuantize rounds each element."""
    one, steps = np.array([1, levels - 1], x.dtype)  # NumPy 1 would widen a scalar that meets a Python number
    ramp = np.rint((x - low) / np.where(low == high, one, high - low) * steps)
    level = np.where(x <= np.minimum(low, high), 0, np.where(x > np.maximum(low, high), levels - 1, ramp))
    if not (np.isfinite(high - low).all() and np.isfinite(level).all()):
        raise Decline(f"its input range overflows {x.dtype}")
    return level


def quantize_linear(x: Array, scale: Array, zero: Array, dtype: DType) -> Array:
    if not scale.all():
        raise Decline("its scale is 0")
    with np.errstate(over="ignore"):
        rounded = np.rint(working(x / scale))
    codes: Array = np.clip(rounded + zero.astype(np.int32), *dtype.limits)
    return codes.astype(np.int32)


def quant(x: Array, scale: Array, zero: Array, bits: Array, signed: bool, narrow: bool, rounding: str) -> Quantized:
    """QONNX's Quant of x. With `narrow`, the range has one code less."""
    bits = bits.astype(np.float64)
    if not bits.size or ((bits != np.rint(bits)) | (bits < 1) | (bits > 32)).any():
        raise Decline("its number of bits is not a whole number from 1 to 32")
    if rounding not in ROUNDINGS:
        raise Decline(f"its rounding mode '{rounding}' is none of {', '.join(ROUNDINGS)}")
    if not scale.all():
        raise Decline("its scale is 0")
    unused = 1 if narrow else 0
    if signed:
        low, high = unused - 2 ** (bits - 1), 2 ** (bits - 1) - 1
    else:
        low, high = np.zeros_like(bits), 2**bits - 1 - unused
    with np.errstate(over="ignore"):
        shifted = (working(x) / working(scale) + working(zero)).astype(np.float64)
    codes = ROUNDINGS[rounding](np.clip(shifted, low, high))
    if signed:
        codes = np.where(bits == 1, np.where(shifted >= 0, 1, -1), codes)
    choices = (DType.I4, DType.I8, DType.I16) if signed else (DType.U4, DType.U8, DType.U16)
    storage = next((dtype for dtype in choices if dtype.bits >= bits.max()), DType.I32)
    if codes.max(initial=0) > min(storage.limits[1], DType.of(x.dtype).limits[1]):
        raise Decline(f"its codes do not fit {storage} and {x.dtype}")
    return _quantized(codes, zero, scale, storage, x)


def _quantized(codes: Array, zero: Array, scale: Array, storage: DType, like: Array) -> Quantized:
    zero, scale = (_compact(array.astype(like.dtype), like.ndim) for array in (zero, scale))
    return Quantized(codes.astype(np.int32), zero, scale, storage)


def _compact(array: Array, rank: int) -> Array:
    """The array with that rank, and with size 1 on each axis along which it does not vary."""
    array = array.reshape((1,) * (rank - array.ndim) + array.shape)
    for axis in range(rank):
        if array.shape[axis] > 1 and (array == (first := array.take([0], axis))).all():
            array = first
    return array
