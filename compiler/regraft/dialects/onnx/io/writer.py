"""Writes ONNX files. At every moment, the path holds the old model or the new one, with all its weights."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from regraft.dialects.onnx.io.encoder import encode_model, to_proto
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.side_files import check_replaceable, models_in_sight
from regraft.dialects.onnx.io.tensors import decode, encode, write_header, write_tensor
from regraft.dialects.onnx.io.text import to_text
from regraft.errors import FileError, UsageError, byte_size
from regraft.files.weights import CHUNK_BYTES, FileTensor, WeightFile
from regraft.files.writing import check_writable, replacing
from regraft.ir.census import estimated_bytes, stored_tensors
from regraft.ir.dialect import WeightsPlace, Written
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

# Protobuf's limit, less room for what the estimate leaves out.
INLINE_LIMIT = 2**31 - 2**26
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096
_CHEAP_TO_REWRITE = 2**28


def check_weights(model: Model, path: Path, weights: WeightsPlace) -> None:
    if isinstance(weights, Path):
        if path.suffix.lower() == ".onnxtxt":
            raise UsageError(f"cannot write the weights to {weights}: {path} is text, which has no side file")
        check_writable(weights)
        check_replaceable(weights, path, model)


def write(model: Model, path: Path, weights: WeightsPlace = None) -> Written:
    if path.suffix.lower() == ".onnxtxt":
        text, notes = to_text(to_proto(model))
        with replacing(path) as file:
            file.write(text.encode())
        return Written([path], notes)
    sources = {tensor.file for tensor in stored_tensors(model) if isinstance(tensor, FileTensor)}
    if weights is not None:
        return _write_as_asked(model, path, weights, sources)
    if not sources and estimated_bytes(model) < INLINE_LIMIT:
        return _write_inline(model, path)
    side = _write_with_side_file(model, path, sources)
    why = "" if sources else ", because one ONNX file cannot pass 2 GiB"
    return Written([path, side], [f"The weights are in {side}{why}."])


def _write_inline(model: Model, path: Path) -> Written:
    if (size := estimated_bytes(model)) >= INLINE_LIMIT:
        raise UsageError(
            f"cannot write {path} with its weights inline: it would take over {byte_size(size)}, "
            "and one ONNX file must stay below 2 GiB"
        )
    with replacing(path) as file:
        file.write(to_proto(model).SerializeToString())
    return Written([path])


def _write_as_asked(model: Model, path: Path, weights: WeightsPlace, sources: set[WeightFile]) -> Written:
    old_sides = [side for side in _old_sides(model, path) if side != weights]
    if isinstance(weights, Path):
        _write_with_named_side_file(model, path, weights, sources)
        written = Written([path, weights], [f"The weights are in {weights}."])
    else:
        written = _write_inline(model, path)
    with contextlib.suppress(OSError, FileError):  # the new model is in place, and the rest is tidying
        _remove(old_sides, sources)
    return written


def _write_with_named_side_file(model: Model, path: Path, side: Path, sources: set[WeightFile]) -> None:
    """If the model at `path` still needs the old file of that name, a model with a spare side file stands in."""
    if not os.path.lexists(side):
        _write_pair(model, path, side)
        return
    spare = _free_side_name(path)
    proto, locations = _write_pair(model, path, spare)
    _remove([side], sources)
    with replacing(side) as file, spare.open("rb") as written:
        shutil.copyfileobj(written, file, CHUNK_BYTES)  # a hard link would be quicker, but onnx refuses to read one
    for location in locations:
        location.value = side.name
    with replacing(path) as file:
        file.write(proto.SerializeToString())
    spare.unlink()


def _write_with_side_file(model: Model, path: Path, sources: set[WeightFile]) -> Path:
    """The new side file takes a free name, the model is renamed into place, and only then does the old side file go."""
    usual, spare = itertools.islice(_side_names(path), 2)
    old_sides = _old_sides(model, path)
    side = _write_beside(model, path)
    with contextlib.suppress(OSError, FileError):  # the new model is in place, and the rest is tidying
        _remove(old_sides, sources)
        if side == spare and usual in old_sides and side.stat().st_size <= _CHEAP_TO_REWRITE:
            side = _write_beside(model, path)  # under the usual name, so that the same run gives the same files
            spare.unlink()
    return side


def _side_names(path: Path) -> Iterator[Path]:
    yield path.with_name(f"{path.name}.data")
    yield from (path.with_name(f"{path.name}.{number}.data") for number in itertools.count(1))


def _free_side_name(path: Path) -> Path:
    return next(name for name in _side_names(path) if not os.path.lexists(name))


def _old_sides(model: Model, path: Path) -> list[Path]:
    """The side files under regraft's own names that nothing needs once `path` is replaced."""
    first_names = itertools.islice(_side_names(path), 2)
    return [side for side in first_names if side.exists() and _belongs_only_to(side, path, model)]


def _remove(sides: list[Path], sources: set[WeightFile]) -> None:
    for side in sides:
        for source in sources:
            if source.path == side.resolve():
                source.hold()
        side.unlink()


def _write_beside(model: Model, path: Path) -> Path:
    side = _free_side_name(path)
    _write_pair(model, path, side)
    return side


def _write_pair(model: Model, path: Path, side: Path) -> tuple[pb.ModelProto, list[pb.StringStringEntryProto]]:
    """`side` is a free name. Returns what was written to `path`, and the entries of it that name the side file."""
    before = _identity(path)
    locations: list[pb.StringStringEntryProto] = []

    def write_one(file: BinaryIO, tensor: Tensor, proto: pb.TensorProto) -> None:
        _write_external(file, side.name, tensor, proto)
        locations.extend(entry for entry in proto.external_data if entry.key == "location")

    try:
        with replacing(side) as file:
            proto = encode_model(model, functools.partial(write_one, file))
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    except BaseException:
        if _identity(path) == before:
            side.unlink(missing_ok=True)
        raise
    return proto, locations


def _identity(path: Path) -> int | None:
    return path.lstat().st_ino if os.path.lexists(path) else None


def _belongs_only_to(side: Path, path: Path, model: Model) -> bool:
    """Whether the model at `path` names this side file, and no other model in sight does."""
    others = models_in_sight(path, model)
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
