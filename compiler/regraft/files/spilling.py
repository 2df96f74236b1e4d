"""Keeps the weights that passes compute from piling up in memory."""

from __future__ import annotations

import itertools
import weakref
from pathlib import Path

from regraft.files.scratch import Scratch, remove_with
from regraft.files.weights import FileTensor, WeightFile
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_KEPT_BYTES = 1 << 25
_SMALLEST_SPILLED = 1 << 17


class SpilledTensor(FileTensor):
    """Its file holds the bytes of its array, and goes when it does."""

    __slots__ = ("_scratch",)

    def __init__(self, tensor: Tensor, scratch: Scratch, path: Path) -> None:
        with path.open("xb") as file:
            file.writelines(tensor.chunks())
        super().__init__(tensor.dtype, tensor.shape, WeightFile(path, is_side_file=False), 0, tensor.nbytes, _decode)
        self._scratch = scratch
        remove_with(self, path)


class Spiller:
    """Leaves a tensor in memory while those that it has left there take little room, and else moves it to a file."""

    def __init__(self) -> None:
        self._kept: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self._scratch: Scratch | None = None
        self._numbers = itertools.count()

    def __call__(self, tensor: Tensor) -> Tensor:
        if type(tensor) is not Tensor or tensor.dtype is DType.STRING or tensor.dtype.bits < 8:
            return tensor
        if tensor.nbytes < _SMALLEST_SPILLED or tensor in self._kept:
            return tensor
        if tensor.nbytes + sum(kept.nbytes for kept in self._kept) <= _KEPT_BYTES:
            self._kept.add(tensor)
            return tensor
        try:
            self._scratch = self._scratch or Scratch()
            return SpilledTensor(tensor, self._scratch, self._scratch.path / str(next(self._numbers)))
        except OSError:  # without room for temporary files, memory has to do
            return tensor


def _decode(data: Array, dtype: DType, shape: tuple[int, ...]) -> Array:
    return data.view(dtype.numpy).reshape(shape)
