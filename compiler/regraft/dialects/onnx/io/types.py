"""ONNX's element types and TypeProtos."""

from __future__ import annotations

from regraft.dialects.onnx.io.protos import pb
from regraft.errors import Decline
from regraft.ir.sizes import Dim, Size, symbol
from regraft.ir.types import UNKNOWN, ContainerType, DType, TensorType, Type, without_shape

_BY_NAME = {
    "FLOAT": DType.F32,
    "DOUBLE": DType.F64,
    "FLOAT16": DType.F16,
    "BFLOAT16": DType.BF16,
    "BOOL": DType.BOOL,
    "STRING": DType.STRING,
    "COMPLEX64": DType.C64,
    "COMPLEX128": DType.C128,
    **{f"INT{bits}": DType[f"I{bits}"] for bits in (2, 4, 8, 16, 32, 64)},
    **{f"UINT{bits}": DType[f"U{bits}"] for bits in (2, 4, 8, 16, 32, 64)},
    **{f"FLOAT{dtype.name[1:]}": dtype for dtype in DType if dtype.is_float and dtype.bits <= 8},
}
DTYPES: dict[int, DType] = {code: _BY_NAME[name] for name, code in pb.TensorProto.DataType.items() if name in _BY_NAME}
CODES: dict[DType, int] = {dtype: code for code, dtype in DTYPES.items()}
_SCHEMA_NAMES = {dtype: name.lower() for name, dtype in _BY_NAME.items()}


def code_of(dtype: DType) -> int:
    if dtype not in CODES:
        raise Decline(f"ONNX has no type {dtype}")
    return CODES[dtype]


def schema_name(type: Type) -> str | None:
    """The type as op schemas spell it, such as `tensor(float)`; None where that is not known."""
    if isinstance(type, TensorType):
        return f"tensor({_SCHEMA_NAMES.get(type.dtype, type.dtype)})" if type.dtype else None
    inner = type.element and schema_name(type.element)
    wrapper = {"sequence": "seq", "optional": "optional"}.get(type.kind)
    return f"{wrapper}({inner})" if inner and wrapper else None


def read_type(proto: pb.TypeProto, named: dict[str, Size] | None = None) -> Type:
    """Sizes with a real name are looked up in `named`, and added to it; without `named` they are unknown."""
    match proto.WhichOneof("value"):
        case "tensor_type":
            tensor = proto.tensor_type
            shape = tuple(_read_dim(dim, named) for dim in tensor.shape.dim) if tensor.HasField("shape") else None
            return TensorType(DTYPES.get(tensor.elem_type), shape)
        case "sequence_type":
            return ContainerType("sequence", without_shape(read_type(proto.sequence_type.elem_type)))
        case "optional_type":
            return ContainerType("optional", without_shape(read_type(proto.optional_type.elem_type)))
        case None:
            return UNKNOWN
        case other:
            return ContainerType(other.removesuffix("_type").removesuffix("_tensor"))


def _read_dim(dim: pb.TensorShapeProto.Dimension, named: dict[str, Size] | None) -> Dim | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    name = dim.dim_param
    if named is None or not is_real_name(name):
        return None
    if name not in named:
        named[name] = symbol(name)
    return named[name]


def is_real_name(name: str) -> bool:
    """Exporters also write placeholders, which repeat on sizes that have nothing to do with each other."""
    placeholders = ("none", "null", "unk", "unknown", "dynamic", "dyn", "any")
    return isinstance(name, str) and any(c.isalpha() for c in name) and name.lower() not in placeholders


def write_type(type: Type, proto: pb.TypeProto) -> None:
    """State `type` in `proto`. Denotations, and the names of sizes that stay dynamic, are kept."""
    if isinstance(type, ContainerType):
        if type.kind in ("sequence", "optional"):
            write_type(type.element or UNKNOWN, getattr(proto, f"{type.kind}_type").elem_type)
        return
    if type.dtype:
        proto.tensor_type.elem_type = code_of(type.dtype)
    if type.shape is None:
        if proto.HasField("tensor_type"):
            proto.tensor_type.ClearField("shape")
        return
    shape = proto.tensor_type.shape
    shape.SetInParent()
    if len(shape.dim) != len(type.shape):
        del shape.dim[:]
        for _ in type.shape:
            shape.dim.add()
    for dim, size in zip(shape.dim, type.shape, strict=True):
        if isinstance(size, int):
            dim.dim_value = size
        elif size is not None and size.name:
            dim.dim_param = size.name
        elif dim.dim_value >= 0:
            dim.ClearField("dim_value")
