"""Writes ONNX files. At every moment, the path holds the old model or the new one, with all its weights."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from regraft.dialects.onnx.io.encoder import encode_model, to_proto
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import decode, encode, write_header, write_tensor
from regraft.dialects.onnx.io.text import to_text
from regraft.errors import FileError
from regraft.files.weights import FileTensor, WeightFile
from regraft.files.writing import replacing
from regraft.ir.census import estimated_bytes, stored_tensors
from regraft.ir.dialect import Written
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

# Protobuf's limit, less room for what the estimate leaves out.
INLINE_LIMIT = 2**31 - 2**26
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096
_CHEAP_TO_REWRITE = 2**28


def write(model: Model, path: Path) -> Written:
    if path.suffix.lower() == ".onnxtxt":
        text, notes = to_text(to_proto(model))
        with replacing(path) as file:
            file.write(text.encode())
        return Written([path], notes)
    sources = {tensor.file for tensor in stored_tensors(model) if isinstance(tensor, FileTensor)}
    if not sources and estimated_bytes(model) < INLINE_LIMIT:
        with replacing(path) as file:
            file.write(to_proto(model).SerializeToString())
        return Written([path])
    side = _write_with_side_file(model, path, sources)
    why = "" if sources else ", because one ONNX file cannot pass 2 GiB"
    return Written([path, side], [f"The weights are in {side}{why}."])


def _write_with_side_file(model: Model, path: Path, sources: set[WeightFile]) -> Path:
    """The new side file takes a free name, the model is renamed into place, and only then does the old side file go."""
    usual, spare = first_names = list(itertools.islice(_side_names(path), 2))
    old_sides = [side for side in first_names if side.exists() and _belongs_only_to(side, path, model)]
    side = _write_beside(model, path)
    with contextlib.suppress(OSError, FileError):  # the new model is in place, and the rest is tidying
        for old in old_sides:
            for source in sources:
                if source.path == old.resolve():
                    source.hold()
            old.unlink()
        if side == spare and usual in old_sides and side.stat().st_size <= _CHEAP_TO_REWRITE:
            side = _write_beside(model, path)  # under the usual name, so that the same run gives the same files
            spare.unlink()
    return side


def _side_names(path: Path) -> Iterator[Path]:
    yield path.with_name(f"{path.name}.data")
    yield from (path.with_name(f"{path.name}.{number}.data") for number in itertools.count(1))


def _write_beside(model: Model, path: Path) -> Path:
    side = next(name for name in _side_names(path) if not os.path.lexists(name))
    before = _identity(path)
    try:
        with replacing(side) as file:
            proto = encode_model(model, functools.partial(_write_external, file, side.name))
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    except BaseException:
        if _identity(path) == before:
            side.unlink(missing_ok=True)
        raise
    return side


def _identity(path: Path) -> int | None:
    return path.lstat().st_ino if os.path.lexists(path) else None


def _belongs_only_to(side: Path, path: Path, model: Model) -> bool:
    """Whether the model at `path` names this side file, and no other model in sight does."""
    others = [p for p in path.parent.iterdir() if p != path and ".onnx" in p.name.lower() and p.suffix != ".data"]
    if model.path is not None and model.path.absolute() != path.absolute():
        others.append(model.path)
    return path.is_file() and _mentions(path, side.name) and not any(_mentions(p, side.name) for p in others)


def _mentions(path: Path, name: str) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(os.fsencode(name)) >= 0


def _write_external(file: BinaryIO, location: str, tensor: Tensor, proto: pb.TensorProto) -> None:
    if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
        write_tensor(tensor, proto)
        return
    if tensor.nbytes >= 256 * _PAGE:
        file.write(bytes(-file.tell() % _PAGE))  # so that a runtime can map it
    write_header(tensor, proto)
    proto.data_location = pb.TensorProto.EXTERNAL
    for key, content in (("location", location), ("offset", file.tell()), ("length", tensor.nbytes)):
        proto.external_data.add(key=key, value=str(content))
    if isinstance(tensor, FileTensor) and tensor.decode is decode:
        tensor.copy_to(file)
    else:
        file.write(encode(tensor))
