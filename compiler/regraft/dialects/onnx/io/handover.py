"""Serializes a model for ONNX Runtime or ONNX's checker, without copying large weights into the message."""

from __future__ import annotations

import contextlib
import contextvars
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from regraft.dialects.onnx.io.encoder import encode_model
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import encode, lies_raw, write_header, write_tensor
from regraft.errors import RuntimeRefusal
from regraft.files.scratch import Scratch
from regraft.files.spilling import SpilledTensor
from regraft.files.weights import FileTensor
from regraft.ir.census import stored_tensors, weight_bytes
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

_SMALLEST_EXTERNAL = 4096  # shape inference reads small tensors, and only from the message
_INLINE_BYTES = 2**30
# The runtime copies what is in the message several times, and maps what is in a file.
_QUICK_INLINE_BYTES = 1 << 23
_PAGE = 4096


def for_checker(model: Model) -> bytes:
    """Weights in side files were checked on loading, and stay where they are."""

    def write(tensor: Tensor, proto: pb.TensorProto) -> None:
        if room.keeps(tensor):
            write_tensor(tensor, proto)
        else:
            write_header(tensor, proto)
            _refer(proto, "#weights", 0, tensor.nbytes)  # the checker does not look for a location that starts with #

    room = _Room(_INLINE_BYTES)
    return encode_model(model, write).SerializeToString()


class _Room:
    """Decides which tensors go inside the message."""

    def __init__(self, size: int) -> None:
        self._left = size

    def keeps(self, tensor: Tensor) -> bool:
        if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
            return True
        if (isinstance(tensor, FileTensor) and tensor.file.is_side_file) or tensor.nbytes > self._left:
            return False
        self._left -= tensor.nbytes
        return True


def for_runtime(model: Model) -> tuple[Weights, bytes]:
    """The message, and the weights outside it, which must be kept for as long as the runtime may read them."""
    # A model that needs the file anyway has all its large weights there, for the next model to share.
    quick = _QUICK_INLINE_BYTES if weight_bytes(model) <= _QUICK_INLINE_BYTES else 0
    for room in (quick, _INLINE_BYTES):
        try:
            weights = Weights(room)
            return weights, weights.serialize(model)
        except (OSError, ValueError) as error:  # no room for temporary files, or they are on another drive
            problem = str(error)
    raise RuntimeRefusal(f"its weights cannot be handed over ({problem}); set TMPDIR to a folder with room", "invalid")


class Weights:
    """Points the runtime at weights where they lie, and puts those that fit nowhere else in a temporary file."""

    def __init__(self, room: int) -> None:
        self.folder: Path | None = None
        self._size, self._room = room, _Room(room)
        self._references: list[tuple[pb.TensorProto, Path, int, int]] = []
        self._file: _WeightFile | None = None

    def serialize(self, model: Model) -> bytes:
        as_read = not model.edited and model.graph.source is model.source.graph
        fits = as_read and weight_bytes(model) <= self._size
        if fits and not any(isinstance(tensor, FileTensor) for tensor in _all_tensors(model)):
            return bytes(model.source.SerializeToString())
        proto = encode_model(model, self._write)
        if self._references:
            # The runtime takes only relative locations, and no links: these paths are resolved already.
            self.folder = Path(os.path.commonpath({path.parent for _, path, _, _ in self._references}))
            for tensor, path, offset, length in self._references:
                _refer(tensor, path.relative_to(self.folder).as_posix(), offset, length)
            self._references.clear()
        return proto.SerializeToString()

    def _write(self, tensor: Tensor, proto: pb.TensorProto) -> None:
        if self._room.keeps(tensor):
            write_tensor(tensor, proto)
            return
        write_header(tensor, proto)
        if lies_raw(tensor) and _is_in_place(tensor):
            self._references.append((proto, tensor.file.path, tensor.offset, tensor.length))
            return
        self._file = self._file or _shared_file.get() or _WeightFile()
        self._references.append((proto, *self._file.place_of(tensor), tensor.nbytes))


class _WeightFile:
    """A temporary file, which lasts as long as this object and holds each tensor once."""

    def __init__(self) -> None:
        self._scratch: Scratch | None = None
        self._offsets: weakref.WeakKeyDictionary[Tensor, int] = weakref.WeakKeyDictionary()

    def place_of(self, tensor: Tensor) -> tuple[Path, int]:
        self._scratch = self._scratch or Scratch()
        path = self._scratch.path / "weights"
        if tensor not in self._offsets:
            with path.open("ab") as file:
                file.write(bytes(-file.tell() % _PAGE))
                offset = file.tell()
                is_streamed = isinstance(tensor, FileTensor) and tensor.dtype.bits >= 8
                file.writelines(tensor.chunks() if is_streamed else [encode(tensor)])
            self._offsets[tensor] = offset
        return path, self._offsets[tensor]


_shared_file: contextvars.ContextVar[_WeightFile | None] = contextvars.ContextVar("weights", default=None)


@contextlib.contextmanager
def sharing_weights() -> Iterator[None]:
    """The models that are handed over inside the block share one temporary file."""
    token = _shared_file.set(_shared_file.get() or _WeightFile())
    try:
        yield
    finally:
        _shared_file.reset(token)


def _all_tensors(model: Model) -> list[Any]:
    nodes = (node for graph in model.graphs() for node in graph.nodes)
    return [*stored_tensors(model), *(item for node in nodes for item in node.attributes.values())]


def _is_in_place(tensor: FileTensor) -> bool:
    """Whether the runtime can read it where it lies. Saving over the model replaces its files."""
    if isinstance(tensor, SpilledTensor):
        return False  # its file may go before the session does
    if not tensor.file.is_side_file and tensor.offset % tensor.dtype.numpy.itemsize:
        return False  # the runtime would compute on misaligned numbers
    try:
        status = tensor.file.path.stat()
    except OSError:
        return False
    return (status.st_ino, status.st_size, status.st_mtime_ns) == tensor.file._identity


def _refer(proto: pb.TensorProto, location: str, offset: int, length: int) -> None:
    proto.data_location = pb.TensorProto.EXTERNAL
    for key, content in (("location", location), ("offset", offset), ("length", length)):
        proto.external_data.add(key=key, value=str(content))
