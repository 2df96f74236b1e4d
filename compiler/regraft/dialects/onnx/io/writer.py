"""Writes ONNX files. At every moment, the path holds the old model or the new one, with all its weights."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from regraft.dialects.onnx.io.encoder import encode_model, to_proto, write_whole
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.side_files import SideFiles
from regraft.dialects.onnx.io.tensors import write_header, write_raw, write_tensor
from regraft.dialects.onnx.io.text import to_text
from regraft.errors import FileError, UsageError, byte_size
from regraft.files.sparing import takes_away
from regraft.files.weights import WeightFile, weight_files
from regraft.files.writing import check_writable, hidden_name, mark_of, remove, replacing
from regraft.ir.census import estimated_bytes
from regraft.ir.dialect import WeightsPlace, Written
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

# Protobuf's limit, less room for what the estimate leaves out.
INLINE_LIMIT = 2**31 - 2**26
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096


def check_weights(model: Model, path: Path, weights: WeightsPlace) -> None:
    if isinstance(weights, Path):
        if path.suffix.lower() == ".onnxtxt":
            raise UsageError(f"cannot write the weights to {weights}: {path} is text, which has no side file")
        check_writable(weights)
        SideFiles(path, model, weight_files(model)).check_replaceable(weights)


def write(model: Model, path: Path, weights: WeightsPlace = None) -> Written:
    files = weight_files(model)
    around = SideFiles(path, model, files)
    had_side_file = any(file.is_side_file for file in files)
    side = weights if isinstance(weights, Path) else None
    is_text, why = path.suffix.lower() == ".onnxtxt", ""
    if weights is None and not is_text and (had_side_file or estimated_bytes(model) >= INLINE_LIMIT):
        side, why = around.usual(), "" if had_side_file else ", because one ONNX file cannot pass 2 GiB"
    stale = [*around.stale(), *([side] if side and os.path.lexists(side) else [])]
    in_use = list(filter(around.is_in_use, stale))

    def hold(doomed: Path) -> None:
        for file in (file for file in files if takes_away(doomed, file.path)):
            file.hold(path)

    def discard(*sides: Path) -> None:
        for doomed in sides:
            with contextlib.suppress(OSError, FileError):  # it is only tidying
                hold(doomed)
                remove(doomed)

    hold(path)
    discard(*(file for file in (*stale, *around.leftovers) if not around.is_in_use(file)))
    if side is not None:
        side = _write_pair(model, path, side, discard)
        written = Written([path, side], [f"The weights are in {side}{why}."])
    else:
        written = _write_text(model, path) if is_text else _write_inline(model, path)
    discard(*(file for file in in_use if file != side))
    return written


def _write_text(model: Model, path: Path) -> Written:
    text, notes = to_text(to_proto(model))
    with replacing(path) as file:
        file.write(text.encode())
    return Written([path], notes)


def _write_inline(model: Model, path: Path) -> Written:
    if (size := estimated_bytes(model)) >= INLINE_LIMIT:
        raise UsageError(
            f"cannot write {path} with its weights inline: it would take over {byte_size(size)}, "
            "and one ONNX file must stay below 2 GiB"
        )
    with replacing(path) as file:
        write_whole(model, file)
    return Written([path])


def _write_pair(model: Model, path: Path, side: Path, discard: Callable[[Path], None]) -> Path:
    """Returns the side file. If the old model still needs that name, a model with a hidden side file stands in."""
    hidden, old = hidden_name(path, mark_of(side)), _identity(path)

    def exchange() -> None:
        discard(side)
        _copy(hidden, side)  # a second name would be quicker, but onnx loads no side file that has one

    try:
        with hidden.open("xb") as weights:
            encoded = _write_weights(model, weights)
        if not os.path.lexists(side):
            _put_in_place(path, encoded(side), side, lambda: hidden.replace(side))
            return side
        hidden.chmod(side.stat().st_mode & 0o777)
        with replacing(path) as file:
            file.write(encoded(hidden))
    except BaseException:
        if _identity(path) == old:
            remove(hidden)
        raise
    try:
        _put_in_place(path, encoded(side), side, exchange)
    except (OSError, FileError):  # the new model is whole, if under an odd name
        return hidden
    remove(hidden)
    return side


def _put_in_place(path: Path, content: bytes, side: Path, make_side: Callable[[], object]) -> None:
    """The model is complete before its side file appears, so that after a kill it tells whose file that is."""
    old = _identity(path)
    try:
        with replacing(path) as file:
            file.write(content)
            file.flush()
            make_side()
    except BaseException:
        if _identity(path) == old:
            remove(side)
        raise


def _copy(source: Path, target: Path) -> None:
    with target.open("xb") as file:
        WeightFile(source).copy_to(file, 0, source.stat().st_size)
    target.chmod(source.stat().st_mode & 0o777)


def _identity(path: Path) -> int | None:
    return path.lstat().st_ino if os.path.lexists(path) else None


def _write_weights(model: Model, file: BinaryIO) -> Callable[[Path], bytes]:
    """Returns a function that gives the encoded model, for any name that the file may get."""
    locations: list[pb.StringStringEntryProto] = []

    def write_one(tensor: Tensor, proto: pb.TensorProto) -> None:
        if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
            write_tensor(tensor, proto)
            return
        if tensor.nbytes >= 256 * _PAGE:
            file.write(bytes(-file.tell() % _PAGE))  # so that a runtime can map it
        write_header(tensor, proto)
        proto.data_location = pb.TensorProto.EXTERNAL
        locations.append(proto.external_data.add(key="location"))
        for key, number in (("offset", file.tell()), ("length", tensor.nbytes)):
            proto.external_data.add(key=key, value=str(number))
        write_raw(tensor, file)

    proto = encode_model(model, write_one)

    def encoded(side: Path) -> bytes:
        for location in locations:
            location.value = side.name
        return bytes(proto.SerializeToString())

    return encoded
