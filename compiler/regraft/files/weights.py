"""Weights that stay in their files until they are needed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from regraft.errors import FileError
from regraft.files.scratch import remove_with
from regraft.files.writing import hidden_name, remove, second_name
from regraft.ir.census import stored_tensors
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

CHUNK_BYTES = 1 << 22
_SMALL_BYTES, _BLOCK_BYTES = 1 << 10, 1 << 14


class WeightFile:
    """A file that tensors are read from on demand."""

    def __init__(self, path: Path, is_side_file: bool = True) -> None:
        self.path, self.is_side_file = path, is_side_file  # else it is the model's own file, or a temporary one
        status = path.stat()
        self.size = status.st_size
        self._identity = _identity_of(status)
        self._held: BinaryIO | None = None
        self._stand_in: Path | None = None
        self._block: tuple[int, Array] = 0, np.empty(0, np.uint8)  # what was read last, and from where

    def hold(self, output: Path) -> None:
        """Keep its tensors readable, though writing that output is about to replace or remove the file."""
        if self._held is not None or self._stand_in is not None:
            return
        name = hidden_name(output, "held")
        if _can_remove_open_file(name):
            self._held = self._open()
            return
        self._open().close()  # it must still be the file that was read
        remove_with(self, name)
        second_name(self.path, name)
        self.path, self._stand_in, self._identity = name, name, _identity_of(name.stat())

    def let_go(self) -> None:
        """End what `hold` began."""
        if self._held is not None:
            self._held.close()
        if self._stand_in is not None:
            remove(self._stand_in)
        self._held = self._stand_in = None

    def read(self, offset: int, length: int) -> Array:
        if length > _SMALL_BYTES or offset + length > self.size:
            return self._read(offset, length)
        start, block = self._block
        if not start <= offset <= start + len(block) - length:  # to open the file for each small tensor takes long
            start, block = self._block = offset, self._read(offset, min(_BLOCK_BYTES, self.size - offset))
        return block[offset - start : offset - start + length].copy()

    def _read(self, offset: int, length: int) -> Array:
        buffer = np.empty(length, np.uint8)
        with contextlib.nullcontext(self._held) if self._held else self._open() as file:
            file.seek(offset)
            if file.readinto(buffer) != length:  # type: ignore[attr-defined]
                raise FileError(f"{self.path} has become shorter since the model was loaded")
        return buffer

    def copy_to(self, target: BinaryIO, offset: int, length: int) -> None:
        """Append a span to another file, inside the kernel where the system can do that."""
        end = offset + length
        if length >= CHUNK_BYTES and hasattr(os, "copy_file_range"):
            target.flush()
            with (
                contextlib.nullcontext(self._held) if self._held else self._open() as file,
                contextlib.suppress(OSError),
            ):
                while offset < end and (
                    done := os.copy_file_range(file.fileno(), target.fileno(), end - offset, offset)
                ):
                    offset += done
            target.seek(0, os.SEEK_END)
        for start in range(offset, end, CHUNK_BYTES):  # what is left meets, and reports, any error that ended that
            target.write(self.read(start, min(CHUNK_BYTES, end - start)).data)

    def _open(self) -> BinaryIO:
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise FileError(f"cannot read {self.path}: {error.strerror}") from error
        if _identity_of(os.fstat(file.fileno())) != self._identity:
            file.close()
            raise FileError(f"{self.path} has changed since the model was loaded; load the model again")
        return file

    def __del__(self) -> None:
        if getattr(self, "_held", None):
            self._held.close()  # type: ignore[union-attr]


def _identity_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _can_remove_open_file(free_name: Path) -> bool:
    """Windows cannot."""
    try:
        with free_name.open("xb"), contextlib.suppress(PermissionError):
            free_name.unlink()
            return True
        return False
    finally:
        remove(free_name)


class FileTensor(Tensor):
    """A tensor that is a span of a file. `decode` turns those bytes into its array."""

    __slots__ = ("decode", "file", "length", "offset", "source")

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        file: WeightFile,
        offset: int,
        length: int,
        decode: Callable[[Array, DType, tuple[int, ...]], Array],
        source: Any = None,
    ) -> None:
        super().__init__(dtype, shape)
        self.file, self.offset, self.length, self.decode, self.source = file, offset, length, decode, source

    def read(self) -> Array:
        return self.decode(self.file.read(self.offset, self.length), self.dtype, self.shape)

    def stored_chunks(self) -> Iterator[memoryview]:
        """The bytes as the file holds them."""
        for start in range(0, self.length, CHUNK_BYTES):
            yield self.file.read(self.offset + start, min(CHUNK_BYTES, self.length - start)).data

    def copy_to(self, target: BinaryIO) -> None:
        self.file.copy_to(target, self.offset, self.length)

    def chunks(self) -> Iterator[bytes | memoryview]:
        return self.stored_chunks() if self.dtype.bits >= 8 else super().chunks()

    def sample(self) -> bytes:
        return (
            self.file.read(self.offset, min(256, self.length)).tobytes() if self.dtype.bits >= 8 else super().sample()
        )


def weight_files(model: Model) -> set[WeightFile]:
    """The files that the model still reads weights from."""
    tensors: list[object] = list(stored_tensors(model))
    for graph in model.graphs():
        for node in graph._nodes:
            for item in node.attributes.values():
                tensors += item if type(item) is tuple and item and isinstance(item[0], Tensor) else [item]
    return {tensor.file for tensor in tensors if isinstance(tensor, FileTensor)}


def unpack_bits(data: Array, bits: int, count: int) -> Array:
    """`count` fields of `bits` bits each, lowest bits first, as one byte each."""
    if 8 % bits == 0:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        return ((data[:, None] >> shifts) & np.uint8(2**bits - 1)).reshape(-1)[:count]
    fields = np.unpackbits(data, count=count * bits, bitorder="little").reshape(count, bits)
    return np.packbits(fields, axis=1, bitorder="little").reshape(-1)


def pack_bits(array: Array, bits: int) -> bytes:
    """The reverse of `unpack_bits`, for an array of one byte an element."""
    codes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8)
    return np.packbits(np.unpackbits(codes, axis=1, count=bits, bitorder="little"), bitorder="little").tobytes()
