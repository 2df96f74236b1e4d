"""Writes ONNX files. At every moment, the path holds the old model or the new one, with all its weights."""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
from pathlib import Path
from typing import BinaryIO

from regraft.dialects.files import FileTensor, WeightFile, replacing
from regraft.dialects.onnx.encoder import encode_model, to_proto
from regraft.dialects.onnx.library import pb
from regraft.dialects.onnx.tensors import decode, encode, write_header, write_tensor
from regraft.dialects.onnx.text import to_text
from regraft.ir.model import Model
from regraft.ir.summary import estimated_bytes, stored_tensors
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

# Protobuf's limit, less room for what the estimate leaves out.
INLINE_LIMIT = 2**31 - 2**26
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096


def write(model: Model, path: Path) -> list[str]:
    if path.suffix.lower() == ".onnxtxt":
        text, notes = to_text(to_proto(model))
        with replacing(path) as file:
            file.write(text.encode())
        return notes
    sources = {tensor.file for tensor in stored_tensors(model) if isinstance(tensor, FileTensor)}
    if not sources and estimated_bytes(model) < INLINE_LIMIT:
        with replacing(path) as file:
            file.write(to_proto(model).SerializeToString())
        return []
    side = _write_with_side_file(model, path, sources)
    return [f"The weights are in {side}" + ("." if sources else ", because one ONNX file cannot pass 2 GiB.")]


def _write_with_side_file(model: Model, path: Path, sources: set[WeightFile]) -> Path:
    usual = path.with_name(f"{path.name}.data")
    names = itertools.chain([usual], (path.with_name(f"{path.name}.{number}.data") for number in itertools.count(1)))
    side = next(name for name in names if not os.path.lexists(name))
    reclaim = side != usual and _belongs_only_to(usual, path, model)
    before = _identity(path)
    try:
        with replacing(side) as file:
            weights = _SideFile(file)
            proto = encode_model(model, weights.write)
        weights.commit(proto, path, side)
    except BaseException:
        if _identity(path) == before:
            side.unlink(missing_ok=True)
        raise
    if not reclaim:
        return side
    # The new model is in place. Move its weights to the usual name, so that the same run gives the same files.
    for source in sources:
        if source.path == usual.resolve():
            source.hold()
    with contextlib.suppress(OSError):
        usual.unlink()
        usual.hardlink_to(side)
        weights.commit(proto, path, usual)
        side.unlink()
        return usual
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


class _SideFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._locations: list[pb.StringStringEntryProto] = []

    def write(self, tensor: Tensor, proto: pb.TensorProto) -> None:
        if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
            write_tensor(tensor, proto)
            return
        file = self._file
        if tensor.nbytes >= 256 * _PAGE:
            file.write(bytes(-file.tell() % _PAGE))  # so that a runtime can map it
        write_header(tensor, proto)
        proto.data_location = pb.TensorProto.EXTERNAL
        self._locations.append(proto.external_data.add(key="location"))
        proto.external_data.add(key="offset", value=str(file.tell()))
        proto.external_data.add(key="length", value=str(tensor.nbytes))
        if isinstance(tensor, FileTensor) and tensor.decode is decode:
            tensor.copy_to(file)
        else:
            file.write(encode(tensor))

    def commit(self, proto: pb.ModelProto, path: Path, side: Path) -> None:
        for entry in self._locations:
            entry.value = side.name
        with replacing(path) as file:
            file.write(proto.SerializeToString())
