"""Attributes as Python values: numbers, text, tuples, Tensors and Graphs. Anything else stays a protobuf message."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.types import code_of
from regraft.errors import Decline
from regraft.ir.graph import Graph
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType

Kind = pb.AttributeProto
_ITEM_KINDS: dict[int, int] = {Kind.INTS: Kind.INT, Kind.FLOATS: Kind.FLOAT, Kind.STRINGS: Kind.STRING}
_ITEM_KINDS |= {Kind.TENSORS: Kind.TENSOR, Kind.GRAPHS: Kind.GRAPH}
_READ_KINDS: dict[int, type] = {
    Kind.INT: int,
    Kind.FLOAT: float,
    Kind.STRING: str,
    Kind.TENSOR: Tensor,
    Kind.GRAPH: Graph,
}


@attrs.frozen(repr=False)
class Verbatim:
    """An attribute that is carried along as its bytes: a type or a sparse tensor."""

    data: bytes

    def proto(self) -> pb.AttributeProto:
        return pb.AttributeProto.FromString(self.data)

    def __repr__(self) -> str:
        return f"<{Kind.AttributeType.Name(self.proto().type).lower()}>"


@attrs.frozen(repr=False)
class CallerAttribute:
    """An attribute of a node in a function, whose value is that of the calling node's attribute `name`."""

    name: str
    kind: int

    def __repr__(self) -> str:
        return f"@{self.name}"


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def read_attribute(
    proto: pb.AttributeProto,
    tensor: Callable[[pb.TensorProto], Tensor],
    graph: Callable[[pb.GraphProto], Graph],
) -> Any:
    if proto.ref_attr_name:
        return CallerAttribute(proto.ref_attr_name, proto.type)
    match proto.type:
        case Kind.INT:
            return proto.i
        case Kind.INTS:
            return tuple(proto.ints)
        case Kind.FLOAT:
            return proto.f
        case Kind.FLOATS:
            return tuple(proto.floats)
        case Kind.STRING:
            return _text(proto.s)
        case Kind.STRINGS:
            return tuple(map(_text, proto.strings))
        case Kind.TENSOR:
            return tensor(proto.t)
        case Kind.TENSORS:
            return tuple(map(tensor, proto.tensors))
        case Kind.GRAPH:
            return graph(proto.g)
        case Kind.GRAPHS:
            return tuple(map(graph, proto.graphs))
    return Verbatim(proto.SerializeToString())


def has_kind(value: Any, kind: int) -> bool:
    if type(value) is _READ_KINDS.get(kind):
        return True
    if isinstance(value, (CallerAttribute, Verbatim)):
        return isinstance(value, CallerAttribute) or value.proto().type == kind
    if isinstance(value, tuple):
        return kind in _ITEM_KINDS and (not value or has_kind(value[0], _ITEM_KINDS[kind]))
    return isinstance(value, _READ_KINDS.get(kind, ()))


def normalized(name: str, value: Any, kind: int | None) -> Any:
    """What an author gave, as `read_attribute` would return it after a round trip through a file."""
    if isinstance(value, Tensor) and kind not in (None, Kind.TENSOR):
        value = value.array
    if isinstance(value, Tensor | Graph | Verbatim | CallerAttribute):
        return value
    if kind == Kind.TENSOR or (kind is None and isinstance(value, np.ndarray)):
        return Tensor.of(value)
    if isinstance(value, DType | np.dtype | type):
        return code_of(DType.of(value))
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if kind in _ITEM_KINDS or (kind is None and isinstance(value, list | tuple | range)):
        items = value if isinstance(value, list | tuple | range) else [value]
        if kind is None and any(isinstance(item, float) for item in items):
            kind = Kind.FLOATS
        item_kind = _ITEM_KINDS.get(kind) if kind else None
        return tuple(normalized(name, item, item_kind) for item in items)
    if isinstance(value, list | tuple) and len(value) == 1:
        return normalized(name, value[0], kind)
    if isinstance(value, str | bytes) and kind in (None, Kind.STRING):
        return value if isinstance(value, str) else _text(value)
    if isinstance(value, int | float) and (kind == Kind.FLOAT or (kind is None and isinstance(value, float))):
        with np.errstate(over="ignore"):
            rounded = float(np.float32(value))
        if np.isfinite(value) and (not np.isfinite(rounded) or (value != 0 and rounded == 0)):
            raise Decline(f"{name}={value} does not fit a float attribute")
        return rounded
    if isinstance(value, int) and kind in (None, Kind.INT):
        return int(value)
    raise Decline(f"the attribute {name} cannot be {value!r}")


def write_attribute(
    value: Any,
    proto: pb.AttributeProto,
    kind: int | None,
    tensor: Callable[[Tensor, pb.TensorProto], None],
    graph: Callable[[Graph, pb.GraphProto], None],
) -> None:
    """`kind` is needed for an empty list only."""
    if isinstance(value, Verbatim):
        name = proto.name
        proto.ParseFromString(value.data)
        proto.name = name
    elif isinstance(value, CallerAttribute):
        proto.ref_attr_name, proto.type = value.name, value.kind  # type: ignore[assignment]
    elif isinstance(value, Tensor):
        proto.type = Kind.TENSOR
        tensor(value, proto.t)
    elif isinstance(value, Graph):
        proto.type = Kind.GRAPH
        graph(value, proto.g)
    elif isinstance(value, str):
        proto.type, proto.s = Kind.STRING, value.encode(errors="surrogateescape")
    elif isinstance(value, float):
        proto.type, proto.f = Kind.FLOAT, value
    elif not isinstance(value, tuple | list):
        proto.type, proto.i = Kind.INT, value
    elif not value:
        proto.type = kind or Kind.INTS  # type: ignore[assignment]
    elif isinstance(value[0], Tensor):
        proto.type = Kind.TENSORS
        for item in value:
            tensor(item, proto.tensors.add())
    elif isinstance(value[0], Graph):
        proto.type = Kind.GRAPHS
        for item in value:
            graph(item, proto.graphs.add())
    elif isinstance(value[0], str):
        proto.type = Kind.STRINGS
        proto.strings.extend(item.encode(errors="surrogateescape") for item in value)
    elif isinstance(value[0], float):
        proto.type = Kind.FLOATS
        proto.floats.extend(value)
    else:
        proto.type = Kind.INTS
        proto.ints.extend(value)
