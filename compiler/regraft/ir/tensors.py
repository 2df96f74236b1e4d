"""Constant data: immutable, and read only when someone looks at it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regraft.errors import Decline
from regraft.ir.types import Array, DType

_CACHED_BYTES = 1 << 16


class Tensor:
    """An immutable array with its element type. A dialect subclasses it to read lazily."""

    __slots__ = ("__weakref__", "_array", "_digest", "dtype", "shape")

    def __init__(self, dtype: DType, shape: tuple[int, ...]) -> None:
        self.dtype, self.shape = dtype, shape
        self._array: Array | None = None
        self._digest: bytes | None = None

    @staticmethod
    def of(data: ArrayLike, dtype: DType | None = None) -> Tensor:
        """A tensor with its own dense copy of `data`."""
        dtype = dtype or DType.of(np.asarray(data).dtype)
        array = np.array(data, dtype.numpy, order="C")
        array.flags.writeable = False
        tensor = Tensor(dtype, array.shape)
        tensor._array = array
        return tensor

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Its size in a file, with narrow types packed."""
        if self.dtype is DType.STRING:
            return sum(len(item) + 2 for item in self.array.flat)
        return (self.size * self.dtype.bits + 7) // 8

    @property
    def array(self) -> Array:
        """The elements, read-only. Large stored tensors are read anew each time, so that none stays in memory."""
        if self._array is not None:
            return self._array
        array = self.read()
        array.flags.writeable = False
        if array.nbytes <= _CACHED_BYTES:
            self._array = array
        return array

    @property
    def digest(self) -> bytes:
        """Equal for tensors of one type and shape with the same bits: 0.0 and -0.0 differ."""
        if self._digest is None:
            state = hashlib.sha256(f"{self.dtype}{self.shape}".encode())
            for chunk in self.chunks():
                state.update(chunk)
            self._digest = state.digest()
        return self._digest

    def read(self) -> Array:
        """Fetch the elements from wherever they are stored."""
        raise NotImplementedError

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The bytes of `array`, in pieces. A tensor in a file overrides this to stay out of memory."""
        if self.dtype is DType.STRING:
            yield repr(self.array.tolist()).encode()
        else:
            yield np.ascontiguousarray(self.array).reshape(-1).view(np.uint8).data

    def sample(self) -> bytes:
        """The first few bytes of `array`: a cheap way to tell most tensors apart."""
        return bytes(next(self.chunks(), b"")[:256])

    def plain(self) -> Tensor:
        """The same data, to be written in the format's usual way of storing a weight."""
        return self

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)})"


def convert(data: Any, dtype: DType) -> Array:
    """`data` as an array of `dtype`. Declines where that loses more than ordinary rounding does."""
    array = np.asarray(data)
    if array.dtype == dtype.numpy:
        return array
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
        if not dtype.is_float:
            if dtype is not DType.STRING and not np.array_equal(result.astype(array.dtype), array):
                raise Decline(f"a constant cannot be held exactly in {dtype}")
            return result
        wanted, held = array.astype(np.float64, copy=False), result.astype(np.float64)
        finite = np.isfinite(wanted)
        if not np.array_equal(finite, np.isfinite(held)):
            raise Decline(f"a constant would overflow {dtype}")
        error = np.abs(held - wanted).max(initial=0, where=finite)
        if error > dtype.eps * np.abs(wanted).max(initial=0, where=finite):
            raise Decline(f"a constant would underflow {dtype}")
    return result
