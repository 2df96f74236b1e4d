"""The bytes of constants: where they are found, and how they are laid out in a new `.bin`."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from regraft.errors import FileError
from regraft.files.spilling import SpilledTensor
from regraft.files.weights import FileTensor, WeightFile, pack_bits, unpack_bits
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_MAX_RANK = 64  # NumPy's
_SHORT, _SEARCHED = 128, 1 << 14  # bytes


def find_weights(model: Path) -> WeightFile:
    """The `.bin` of a model. If it is a link, it must lead into the folder of the model or of the model's own file."""
    homes = dict.fromkeys([model.parent.resolve() / model.name, model.resolve()])
    names = [home.with_suffix(suffix) for home in homes for suffix in (".bin", ".BIN")]
    path = next((name for name in names if name.is_file()), None)
    if path is None:
        raise FileError(f"its weights are missing: there is no file {model.with_suffix('.bin')}")
    real = path.resolve()
    if not any(real.is_relative_to(home.parent) for home in homes):
        raise FileError(f"{path} is a link to {real}, outside the model's folder; copy that file next to the model")
    file = WeightFile(real)
    if file.size < 1024 and real.read_bytes().startswith(b"version https://git-lfs"):
        raise FileError(f"{path} is a Git LFS pointer; fetch the file itself with `git lfs pull`")
    return file


def stored_tensor(file: WeightFile, dtype: DType, shape: tuple[int, ...], offset: int, size: int) -> Tensor:
    if offset < 0 or size < 0 or offset + size > file.size:
        raise FileError(f"it needs {size} bytes at offset {offset}, and {file.path} has {file.size}: is it cut short?")
    if len(shape) > _MAX_RANK or math.prod(filter(None, shape)) >= 2**56:
        raise FileError(f"no array can have the shape {list(shape)}")
    if dtype is DType.STRING:
        return Tensor.of(_decode_strings(file.read(offset, size).tobytes(), shape), dtype)
    needed = (math.prod(shape) * dtype.bits + 7) // 8
    if size < needed:
        raise FileError(f"{dtype}{list(shape)} takes {needed} bytes, and its size is given as {size}")
    return FileTensor(dtype, shape, file, offset, needed, decode)


def decode(data: Array, dtype: DType, shape: tuple[int, ...]) -> Array:
    if dtype is DType.BOOL:
        return (data != 0).reshape(shape)  # type: ignore[no-any-return]
    if dtype is DType.U1:
        data = np.unpackbits(data, count=math.prod(shape))  # the one type with its first element in the highest bit
    elif dtype.bits < 8:
        data = unpack_bits(data, dtype.bits, math.prod(shape))
    return data.view(dtype.numpy).reshape(shape)


def encode(tensor: Tensor) -> bytes | memoryview:
    array, dtype = tensor.array, tensor.dtype
    if dtype is DType.STRING:
        texts = [t if isinstance(t, bytes) else str(t).encode(errors="surrogateescape") for t in array.flat]
        ends = itertools.accumulate(map(len, texts), initial=0) if texts else ()
        return np.array([len(texts), *ends], "<i4").tobytes() + b"".join(texts)
    if dtype is DType.U1:
        return np.packbits(array.reshape(-1)).tobytes()
    if dtype.bits < 8:
        return pack_bits(array, dtype.bits)
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _decode_strings(data: bytes, shape: tuple[int, ...]) -> Array:
    """Strings are stored as their count, then count + 1 offsets, then their text."""
    count = math.prod(shape)
    if count == 0:
        return np.empty(shape, object)
    start = 4 * (count + 2)
    stated, *offsets = np.frombuffer(data, "<i4", count + 2).tolist() if start <= len(data) else (-1,)
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or start + offsets[-1] > len(data):
        raise FileError(f"its bytes do not hold {count} strings")
    texts = [data[start + a : start + b].decode(errors="surrogateescape") for a, b in itertools.pairwise(offsets)]
    return np.array(texts, object).reshape(shape)


class _Block:
    """Bytes that are written in one piece, and the tensors in them, each with its distance from their start."""

    def __init__(self, content: FileTensor | bytes | memoryview, members: list[tuple[Tensor, int]]) -> None:
        self.content, self.members = content, members
        self.length = content.length if isinstance(content, FileTensor) else len(content)

    def alignment(self) -> int:
        return max((_alignment(tensor) for tensor, _ in self.members), default=1)

    def chunks(self) -> Iterable[bytes | memoryview]:
        return self.content.stored_chunks() if isinstance(self.content, FileTensor) else [self.content]

    def sample(self) -> bytes:
        content, length = self.content, min(self.length, _SHORT)
        if isinstance(content, FileTensor):
            return content.file.read(content.offset, length).tobytes()
        return bytes(content[:length])

    def digest(self) -> bytes:
        state = hashlib.sha256()
        for chunk in self.chunks():
            state.update(chunk)
        return state.digest()


def write_weights(tensors: Iterable[Tensor], file: BinaryIO) -> dict[Tensor, tuple[int, int]]:
    """Write equal bytes once. Returns the offset and size of each tensor.

    OpenVINO reads elements where they lie in the mapped file, so each starts at a multiple of its size. The widest
    come first, which saves the padding.
    """
    blocks = _without_twins(list(_blocks(dict.fromkeys(tensors))))
    places: dict[Tensor, tuple[int, int]] = {}
    for block in sorted(blocks, key=lambda block: -block.alignment()):
        file.write(bytes(-file.tell() % block.alignment()))
        start = file.tell()
        if isinstance(block.content, FileTensor):
            block.content.copy_to(file)
        else:
            file.write(block.content)
        for tensor, distance in block.members:
            places[tensor] = start + distance, block.length if tensor.dtype is DType.STRING else tensor.nbytes
    return places


def _alignment(tensor: Tensor) -> int:
    return 4 if tensor.dtype is DType.STRING else max(tensor.dtype.bits // 8, 1)


def _without_twins(blocks: list[_Block]) -> list[_Block]:
    groups = [blocks]
    # Each test is dearer than the one before, and is only made where that found a tie.
    for test in (lambda block: block.length, _Block.sample, _Block.digest):
        split: dict[Hashable, list[_Block]] = {}
        for number, group in enumerate(groups):
            for block in group:
                split.setdefault((number, test(block)), []).append(block)
        groups = [group for group in split.values() if len(group) > 1]
    for first, *others in groups:
        for block in others:
            first.members += block.members
            block.members = []
    return [block for block in blocks if block.members]


def _packed(tensors: list[Tensor]) -> _Block:
    """Short lists of integers, each inside or overlapping another where it can be.

    That pays for the new shapes that rewrites bring. A plugin may key a cache by offset, so no two sizes share one.
    """
    contents = {tensor: bytes(encode(tensor)) for tensor in tensors}
    widths = dict.fromkeys(contents.values(), 4) | {data: 8 for t, data in contents.items() if t.dtype is DType.I64}
    # Wide lists first never need padding; narrow ones first often hold the wide ones.
    orders = (sorted(widths, key=lambda data: (sign * widths[data], -len(data), data)) for sign in (-1, 1))
    pool, starts = min((_overlapped(order, widths) for order in orders), key=lambda layout: len(layout[0]))
    return _Block(pool, [(tensor, starts[data]) for tensor, data in contents.items()])


def _overlapped(lists: list[bytes], widths: dict[bytes, int]) -> tuple[bytes, dict[bytes, int]]:
    pool, starts, taken = bytearray(), {}, set()
    for data in lists:
        width = widths[data]
        start = pool.find(data, max(len(pool) - _SEARCHED, 0))
        while start >= 0 and (start in taken or start % width):
            start = pool.find(data, start + 1)
        if start < 0:
            pool += bytes(-len(pool) % width)
            counts = reversed(range(0, len(data), width))
            shared = next(count for count in counts if len(pool) - count not in taken and pool.endswith(data[:count]))
            start = len(pool) - shared
            pool += data[shared:]
        starts[data] = start
        taken.add(start)
    return bytes(pool), starts


def _is_short(tensor: Tensor) -> bool:
    return tensor.dtype in (DType.I32, DType.I64) and 0 < tensor.nbytes <= _SHORT


def _blocks(tensors: Iterable[Tensor]) -> Iterator[_Block]:
    """Tensors that overlap in their file go on sharing those bytes."""
    by_file: dict[WeightFile, list[FileTensor]] = {}
    others: list[Tensor] = []
    for tensor in tensors:
        if isinstance(tensor, FileTensor) and tensor.decode is decode:
            by_file.setdefault(tensor.file, []).append(tensor)
        else:
            others.append(tensor)
    for file, stored in by_file.items():
        runs: list[list[FileTensor]] = []
        end = 0
        for tensor in sorted(stored, key=lambda tensor: tensor.offset):
            if tensor.offset >= end:
                runs.append([])
            runs[-1].append(tensor)
            end = max(end, tensor.offset + tensor.length)
        for run in runs:
            if all(map(_is_short, run)):
                others += run
                continue
            start = run[0].offset
            length = max(tensor.offset + tensor.length for tensor in run) - start
            span = FileTensor(DType.U8, (length,), file, start, length, decode)
            yield _Block(span, [(tensor, tensor.offset - start) for tensor in run])
    for tensor in (tensor for tensor in others if not _is_short(tensor)):
        yield _Block(tensor if isinstance(tensor, SpilledTensor) else encode(tensor), [(tensor, 0)])
    yield _packed([tensor for tensor in others if _is_short(tensor)])
