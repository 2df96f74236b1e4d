"""The table of kernels, their limits, and what several of them need."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from regraft.ir.types import Array, DType

# A result that is larger than every operand has at most this many elements.
MAX_ELEMENTS = 2**26
# A matrix product takes at most this many multiplications; a 64th of it on integers, which have no BLAS.
MAX_PRODUCTS = 2**33
# Integers up to here survive the detour through float64 that ONNX Runtime takes in some ops.
EXACT_IN_DOUBLE = 2**53

Optional = Array | None
Result = Any  # an array or NumPy scalar, a list of them, or None for a case that the kernel does not cover
Kernel = TypeVar("Kernel", bound=Callable[..., Result])
KERNELS: dict[str, Callable[..., Result]] = {}


class Refusal(Exception):
    """The op fails on these operands, runtimes may differ on them, or the work is past a limit."""


def computes(*ops: str) -> Callable[[Kernel], Kernel]:
    def register(kernel: Kernel) -> Kernel:
        KERNELS.update(dict.fromkeys(ops, kernel))
        return kernel

    return register


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


def afford(shape: Iterable[int], *operands: Array) -> None:
    """Call before allocating a result of this shape."""
    dims = list(shape)
    require(all(dim >= 0 for dim in dims), "a size is negative")
    limit = max([MAX_ELEMENTS, *(operand.size for operand in operands)])
    require(math.prod(dim or 1 for dim in dims) <= limit, "the result is too large")


def afford_broadcast(*operands: Array) -> None:
    if any(operand.shape != operands[0].shape for operand in operands):
        afford(np.broadcast_shapes(*(operand.shape for operand in operands)), *operands)


def same_type(*operands: Array) -> None:
    require(all(operand.dtype == operands[0].dtype for operand in operands), "the types of the operands differ")


def is_float(x: Array) -> bool:
    return DType.of(x.dtype).is_float


def widened(x: Array) -> Array:
    """Floats that are narrower than float32 are computed in float32."""
    return x.astype(np.float32) if x.itemsize < 4 and is_float(x) else x


def like(x: Array, result: Any) -> Array:
    return np.asarray(result).astype(x.dtype, copy=False)


def integers(x: Array) -> list[int]:
    """The elements of a list of axes or sizes."""
    require(x.ndim == 1 and x.dtype.kind == "i", "a list of integers is needed")
    return list(x.tolist())


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"there is no axis {axis} at rank {rank}")
    return axis % rank


def distinct_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    found = tuple(axis_of(axis, rank) for axis in axes)
    require(len(set(found)) == len(found), "an axis repeats")
    return found


def without_nan(*operands: Array) -> None:
    """For ops that order their elements: where a NaN ends up depends on the runtime's loop."""
    require(not any(is_float(x) and np.isnan(x).any() for x in operands), "NaN has no place in an order")


def within(x: Array, low: float, high: float) -> bool:
    """Compared as Python numbers, which is exact. False if there is a NaN."""
    return not x.size or bool(low <= x.min().item() and x.max().item() <= high)
