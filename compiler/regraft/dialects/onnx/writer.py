"""Writes ONNX files."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import BinaryIO

from regraft.dialects.files import FileTensor, replacing
from regraft.dialects.onnx.encoder import encode_model, to_proto
from regraft.dialects.onnx.library import pb
from regraft.dialects.onnx.tensors import decode, encode, write_header, write_tensor
from regraft.ir.model import Model
from regraft.ir.summary import stored_tensors
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

# Protobuf's limit, less room for the nodes.
INLINE_LIMIT = 2**31 - 2**27
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096


def write(model: Model, path: Path) -> list[str]:
    if path.suffix.lower() == ".onnxtxt":
        import onnx.printer

        with replacing(path) as file:
            file.write(onnx.printer.to_text(to_proto(model)).encode())
        return []
    tensors = list(stored_tensors(model))
    had_side_file = any(isinstance(tensor, FileTensor) for tensor in tensors)
    if not had_side_file and sum(tensor.nbytes for tensor in tensors) < INLINE_LIMIT:
        with replacing(path) as file:
            file.write(to_proto(model).SerializeToString())
        return []
    names = (
        path.with_name(f"{path.name}.{number}.data" if number else f"{path.name}.data") for number in itertools.count()
    )
    side = next(name for name in names if not name.exists() and not name.is_symlink())
    try:
        with replacing(path) as file:
            with replacing(side) as side_file:
                proto = encode_model(model, _SideFile(side_file, side.name).write)
            file.write(proto.SerializeToString())
    except BaseException:
        side.unlink(missing_ok=True)
        raise
    return [f"The weights are in {side}" + ("." if had_side_file else ", because one ONNX file cannot pass 2 GiB.")]


class _SideFile:
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name

    def write(self, tensor: Tensor, proto: pb.TensorProto) -> None:
        if tensor.dtype is DType.STRING or tensor.nbytes < _SMALLEST_EXTERNAL:
            write_tensor(tensor, proto)
            return
        file = self._file
        if tensor.nbytes >= 256 * _PAGE:
            file.write(bytes(-file.tell() % _PAGE))  # so that a runtime can map it
        write_header(tensor, proto)
        proto.data_location = pb.TensorProto.EXTERNAL
        for key, content in (("location", self._name), ("offset", file.tell()), ("length", tensor.nbytes)):
            proto.external_data.add(key=key, value=str(content))
        streams = isinstance(tensor, FileTensor) and tensor.decode is decode
        file.writelines(tensor.stored_chunks() if isinstance(tensor, FileTensor) and streams else [encode(tensor)])
