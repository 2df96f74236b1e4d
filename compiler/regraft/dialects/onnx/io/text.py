"""ONNX's text syntax, which cannot say everything that a model can."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import Message

from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import TensorReader, write_tensor
from regraft.dialects.onnx.io.types import DTYPES
from regraft.errors import FileError
from regraft.files.sniffing import decode_text
from regraft.ir.building import as_tensor
from regraft.ir.types import DType

_ANNOTATIONS = ("doc_string", "metadata_props", "denotation", "quantization_annotation")
_BRACKET_OR_FREE_TEXT = re.compile(r'[{}()]|"(?:[^"\\]|\\.)*"|#.*')  # strings and comments may hold any bracket
_MAX_BRACKETS = 64


def from_text(data: bytes) -> pb.ModelProto:
    import onnx.parser

    try:
        return onnx.parser.parse_model(_shallow(decode_text(data)))
    except (onnx.parser.ParseError, ValueError, IndexError, RuntimeError) as error:
        detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise FileError(f"it is not in ONNX's text syntax: {detail[:400]}") from error


def from_fragment(text: str, opset: int, constants: Mapping[str, Any]) -> pb.ModelProto:
    """Without a header, the text has that opset, and version 1 of each other domain. Only used constants are added."""
    from regraft.dialects.onnx.io.versions import ir_version_for

    has_header = text.lstrip().startswith("<")
    header = "" if has_header else f'<ir_version: {max(ir_version_for(opset), 8)}, opset_import: ["": {opset}]> '
    proto = from_text((header + text).encode())
    graphs = [proto.graph]
    for graph in graphs:
        graphs += (item.g for node in graph.node for item in node.attribute if item.HasField("g"))
    nodes = [node for graph in graphs for node in graph.node]
    if not has_header:
        for domain in sorted({node.domain for node in nodes} - {""}):
            proto.opset_import.add(domain=domain, version=1)
    read = {name for node in nodes for name in node.input} | {value.name for graph in graphs for value in graph.output}
    for name, data in constants.items():
        if name in read:
            write_tensor(as_tensor(data, None), tensor := proto.graph.initializer.add())
            tensor.name = name
    return proto


def _shallow(text: str) -> str:
    """The parser of onnx 1.18 has no limit of its own, and would overflow its stack."""
    depth = 0
    for token in _BRACKET_OR_FREE_TEXT.findall(text):
        depth += (token in ("{", "(")) - (token in ("}", ")"))
        if depth > _MAX_BRACKETS:
            raise FileError(f"its brackets nest more than {_MAX_BRACKETS} deep")
    return text


def to_text(proto: pb.ModelProto) -> tuple[str, list[str]]:
    """The text, and a note on annotations that it leaves out. Refuses if it would read back as another model."""
    import onnx.printer

    advice = "write an .onnx file instead"
    _spell_out_tensors(proto)
    try:
        text = onnx.printer.to_text(proto)
        lost = set(_differences(proto, from_text(text.encode())))
    except (FileError, ValueError) as error:
        raise FileError(f"ONNX's text syntax cannot hold this model; {advice}") from error
    if essential := sorted(lost - set(_ANNOTATIONS)):
        raise FileError(f"ONNX's text syntax would change this model's {', '.join(essential)}; {advice}")
    if not lost:
        return text, []
    return text, [f"ONNX's text syntax has no place for some of the model's {', '.join(sorted(lost))}."]


def _spell_out_tensors(message: Any) -> None:
    """The printer shows `raw_data` of a few types only; the others must be in the field for their type."""
    if isinstance(message, pb.TensorProto):
        dtype = DTYPES[message.data_type]
        if message.HasField("raw_data") and dtype.bits <= 16 and dtype.bits != 6:
            codes = dtype.numpy if dtype in (DType.I8, DType.I16) else f"u{max(dtype.bits // 8, 1)}"
            message.int32_data.extend(np.frombuffer(message.raw_data, codes).tolist())
            message.ClearField("raw_data")
        elif message.HasField("raw_data") and dtype in (DType.U32, DType.U64):
            message.uint64_data.extend(np.frombuffer(message.raw_data, dtype.numpy).tolist())
            message.ClearField("raw_data")
        return
    for field, content in message.ListFields():
        if field.message_type is not None:
            for inner in [content] if isinstance(content, Message) else content:
                _spell_out_tensors(inner)


def _differences(a: Any, b: Any) -> Iterator[str]:
    """The names of the fields in which two messages differ."""
    fields = a.DESCRIPTOR.fields
    if isinstance(a, pb.TensorProto):
        fields = [field for field in fields if field.name in _ANNOTATIONS]
        if TensorReader(None).read(a).digest != TensorReader(None).read(b).digest:
            yield "tensor data"
    for field in fields:
        ours, theirs = getattr(a, field.name), getattr(b, field.name)
        if ours == theirs or (ours != ours and theirs != theirs):
            continue
        if field.message_type is None or field.name in _ANNOTATIONS:
            yield field.name
        elif isinstance(ours, Message):
            yield from _differences(ours, theirs)
        elif len(ours) != len(theirs):
            yield field.name
        else:
            for pair in zip(ours, theirs, strict=True):
                yield from _differences(*pair)
