"""TensorProtos: reading them lazily, and writing them."""

from __future__ import annotations

import copy
import math
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO, TypeGuard

import numpy as np
from google.protobuf.message import Message

from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.types import DTYPES, code_of
from regraft.dialects.onnx.io.wire import RAW_DATA, Token
from regraft.errors import FileError
from regraft.files.spilling import SpilledTensor
from regraft.files.weights import FileTensor, WeightFile, pack_bits, unpack_bits
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_FIELDS = {DType.F32: "float_data", DType.C64: "float_data", DType.F64: "double_data", DType.C128: "double_data"}
_FIELDS |= {DType.I64: "int64_data", DType.U32: "uint64_data", DType.U64: "uint64_data", DType.STRING: "string_data"}


class ProtoTensor(Tensor):
    """A tensor whose data is inside the model file. `holder` is the Constant node that it came in, and its place."""

    __slots__ = ("holder", "source")

    def __init__(self, dtype: DType, source: pb.TensorProto, holder: tuple[pb.NodeProto, int] | None = None) -> None:
        super().__init__(dtype, tuple(source.dims))
        self.source, self.holder = source, holder

    def read(self) -> Array:
        proto, dtype = self.source, self.dtype
        try:
            if proto.HasField("raw_data") and dtype is not DType.STRING:
                return decode(np.frombuffer(proto.raw_data, np.uint8), dtype, self.shape)
            return _from_fields(proto, dtype).reshape(self.shape)
        except ValueError as error:
            raise FileError(f"the data of tensor '{proto.name}' does not fit {dtype}{list(self.shape)}") from error

    def plain(self) -> Tensor:
        if self.holder is None:
            return self
        twin = ProtoTensor(self.dtype, self.source)
        twin._array, twin._digest = self._array, self._digest
        return twin


class EmbeddedTensor(FileTensor):
    """A tensor that was left inside the model file. `source` has all but its data, which lay in that `field`."""

    __slots__ = ("field", "holder")

    def __init__(self, header: ProtoTensor, file: WeightFile, token: Token) -> None:
        super().__init__(header.dtype, header.shape, file, token.place, token.length, decode, header.source)
        self.field, self.holder = token.field, header.holder

    def plain(self) -> Tensor:
        if self.holder is None:
            return self
        twin = copy.copy(self)
        twin.holder = None
        return twin


class SparseTensor(Tensor):
    """Carried along as it is; its elements are not looked at."""

    __slots__ = ("source",)

    def __init__(self, source: pb.SparseTensorProto) -> None:
        super().__init__(DTYPES.get(source.values.data_type, DType.U8), tuple(source.dims))
        self.source = source

    @property
    def nbytes(self) -> int:
        return self.source.ByteSize()

    def read(self) -> Array:
        values, indices = (ProtoTensor(DTYPES[p.data_type], p).array for p in (self.source.values, self.source.indices))
        dense = np.zeros(self.shape, self.dtype.numpy)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
        return dense


def decode(data: Array, dtype: DType, shape: tuple[int, ...]) -> Array:
    if dtype.bits < 8:
        if len(data) != (math.prod(shape) * dtype.bits + 7) // 8:
            raise ValueError("wrong length")
        data = unpack_bits(data, dtype.bits, math.prod(shape))
    return data.view(dtype.numpy).reshape(shape)


def lies_raw(tensor: Tensor) -> TypeGuard[FileTensor]:
    """Whether some file holds the tensor just as `raw_data` would."""
    return isinstance(tensor, SpilledTensor) or (isinstance(tensor, FileTensor) and tensor.decode is decode)


def write_raw(tensor: Tensor, file: BinaryIO) -> None:
    if lies_raw(tensor):
        tensor.copy_to(file)
    else:
        file.write(encode(tensor))


def encode(tensor: Tensor) -> bytes:
    """The tensor as `raw_data`."""
    if lies_raw(tensor):
        return b"".join(tensor.stored_chunks())
    if isinstance(tensor, ProtoTensor) and tensor.source.HasField("raw_data"):
        return tensor.source.raw_data
    return pack_bits(tensor.array, tensor.dtype.bits) if tensor.dtype.bits < 8 else tensor.array.tobytes()


def _from_fields(proto: pb.TensorProto, dtype: DType) -> Array:
    items = getattr(proto, _FIELDS.get(dtype, "int32_data"))
    if dtype is DType.STRING:
        return np.array([item.decode(errors="surrogateescape") for item in items], object)
    if dtype.kind == "complex":
        return np.array(items, f"f{dtype.bits // 16}").view(dtype.numpy)
    if dtype in _FIELDS:
        return np.array(items, dtype.numpy)
    codes = np.array(items, np.int32).astype(f"u{max(dtype.bits // 8, 1)}")
    return decode(codes, dtype, tuple(proto.dims)) if dtype.bits in (2, 4) else codes.view(dtype.numpy)


def _check_length(tensor: ProtoTensor, raw_bytes: int) -> None:
    proto, dtype = tensor.source, tensor.dtype
    if proto.HasField("raw_data") and dtype is not DType.STRING:
        held, needed, unit = raw_bytes, tensor.nbytes, "bytes"
    else:
        held, unit = len(getattr(proto, _FIELDS.get(dtype, "int32_data"))), "numbers"
        needed = tensor.nbytes if dtype.bits in (2, 4) else tensor.size * (2 if dtype.kind == "complex" else 1)
    if held != needed and not proto.HasField("segment"):
        raise FileError(
            f"tensor '{proto.name}' is {dtype}{list(tensor.shape)}, so it needs {needed} {unit}, not {held}"
        )


def _stands_for_data(token: Token, tensor: Tensor) -> bool:
    is_data = tensor.dtype is not DType.STRING if token.field == RAW_DATA else tensor.dtype in (DType.F32, DType.C64)
    return is_data and token.length == tensor.nbytes


def write_tensor(tensor: Tensor, proto: pb.TensorProto) -> None:
    """Fill `proto` with the data inline."""
    if isinstance(tensor, ProtoTensor):
        proto.CopyFrom(tensor.source)
        return
    write_header(tensor, proto)
    if tensor.dtype is DType.STRING:
        texts = tensor.array.reshape(-1).tolist()
        proto.string_data.extend(t if isinstance(t, bytes) else str(t).encode(errors="surrogateescape") for t in texts)
    else:
        proto.raw_data = encode(tensor)


def write_header(tensor: Tensor, proto: pb.TensorProto) -> None:
    """Fill `proto` with all but the data."""
    if isinstance(tensor, EmbeddedTensor):
        proto.CopyFrom(tensor.source)
        return
    proto.data_type = code_of(tensor.dtype)
    proto.dims.extend(tensor.shape)
    source = getattr(tensor, "source", None)
    if isinstance(source, pb.TensorProto):
        for field in ("name", "doc_string"):
            if source.HasField(field):
                setattr(proto, field, getattr(source, field))
        proto.metadata_props.extend(source.metadata_props)


class TensorReader:
    """Reads the tensors of one model, whose side files lie beside `path`. Tokens stand for spans of its `own` file."""

    def __init__(self, path: Path | None, own: WeightFile | None = None) -> None:
        self.path, self._own = path, own
        self.tokens_read = 0
        self._files: dict[str, WeightFile] = {}

    def read(self, proto: pb.TensorProto, holder: tuple[pb.NodeProto, int] | None = None) -> Tensor:
        dtype = DTYPES.get(proto.data_type)
        if dtype is None:
            raise FileError(f"tensor '{proto.name}' has the unknown element type {proto.data_type}")
        tensor = ProtoTensor(dtype, proto, holder)
        if any(dim < 0 for dim in tensor.shape):
            raise FileError(f"tensor '{proto.name}' has a negative size: {list(tensor.shape)}")
        if len(tensor.shape) > 64 or (not tensor.size and math.prod(dim or 1 for dim in tensor.shape) > 2**56):
            raise FileError(f"tensor '{proto.name}' has an impossible shape: {list(tensor.shape)[:8]}")
        if proto.data_location == pb.TensorProto.EXTERNAL:
            return self._external(tensor)
        raw = proto.raw_data
        if self._own is not None and (token := Token.of(raw)):
            if _stands_for_data(token, tensor):
                self.tokens_read += 1
                proto.ClearField("raw_data")
                return EmbeddedTensor(tensor, self._own, token)
        else:
            _check_length(tensor, len(raw))
        return tensor

    @property
    def side_files(self) -> tuple[Path, ...]:
        """Those that have been named so far."""
        return tuple(self.path.parent / location for location in self._files) if self.path else ()

    def embed(self, message: Message) -> None:
        """Move side-file data into a message that is carried along as it is, such as a sparse tensor."""
        if not isinstance(message, pb.TensorProto):
            for field, content in message.ListFields():
                if field.message_type is not None:
                    for part in [content] if isinstance(content, Message) else content:
                        self.embed(part)
        elif message.data_location == pb.TensorProto.EXTERNAL:
            message.raw_data = encode(self.read(message))
            message.ClearField("external_data")
            message.ClearField("data_location")

    def _external(self, header: ProtoTensor) -> Tensor:
        proto = header.source
        entries = {entry.key: entry.value for entry in proto.external_data}
        file = self._file(entries.get("location", ""), proto.name)
        needed = (header.size * header.dtype.bits + 7) // 8
        try:
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", needed))
        except ValueError:
            raise FileError(f"the offset or length of tensor '{proto.name}' is not a number") from None
        if length != needed or header.dtype is DType.STRING:
            raise FileError(f"tensor '{proto.name}' needs {needed} bytes, but its entry gives {length}")
        if offset < 0 or offset + length > file.size:
            raise FileError(
                f"the side file {file.path} is too short: it has {file.size} bytes,"
                f" and tensor '{proto.name}' lies at {offset} to {offset + length}"
            )
        return FileTensor(header.dtype, header.shape, file, offset, length, decode, proto)

    def _file(self, location: str, tensor: str) -> WeightFile:
        if location in self._files:
            return self._files[location]
        if self.path is None:
            raise FileError(f"tensor '{tensor}' is in the side file '{location}'; load the model by its path")
        if not isinstance(location, str) or "\0" in location:
            raise FileError(f"the name of the side file of tensor '{tensor}' is damaged")
        as_windows = PureWindowsPath(location)
        if not location or PurePosixPath(location).is_absolute() or as_windows.anchor or ".." in as_windows.parts:
            raise FileError(f"the side file '{location}' of tensor '{tensor}' must lie under the model's folder")
        path = self.path.parent / location
        if not path.is_file():
            raise FileError(f"the side file {path}, which holds tensor '{tensor}', is missing")
        folders = (self.path.parent.resolve(), self.path.resolve().parent)
        if not any(path.resolve().is_relative_to(folder) for folder in folders):
            raise FileError(f"the side file {path} is a link to a place outside the model's folder")
        if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
            raise FileError(f"the side file {path} is a Git LFS pointer, not the weights; run `git lfs pull`")
        self._files[location] = WeightFile(path.resolve())
        return self._files[location]
