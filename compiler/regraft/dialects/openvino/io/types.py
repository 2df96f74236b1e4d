"""Element types and shapes as IR files spell them."""

from __future__ import annotations

import re

from regraft.errors import FileError, UsageError
from regraft.ir.sizes import MAX_SIZE, Dim, bounds, symbol
from regraft.ir.types import DType, TensorType, Type

# Each type's name in an attribute, and as the precision of a port.
_SPELLINGS = {
    DType.BOOL: ("boolean", "BOOL"),
    DType.STRING: ("string", "STRING"),
    DType.F16: ("f16", "FP16"),
    DType.F32: ("f32", "FP32"),
    DType.F64: ("f64", "FP64"),
    DType.F8E4M3FN: ("f8e4m3", "F8E4M3"),
    DType.U1: ("u1", "BIN"),
    **{
        DType[name]: (name.lower(), name)
        for name in ("BF16", "F8E5M2", "F8E8M0", "F4E2M1", "NF4", "I4", "I8", "I16", "I32", "I64")
    },
    **{DType[f"U{bits}"]: (f"u{bits}", f"U{bits}") for bits in (2, 3, 4, 6, 8, 16, 32, 64)},
}
_BY_SPELLING: dict[str, DType | None] = {
    **{spelling.lower(): dtype for dtype, spellings in _SPELLINGS.items() for spelling in spellings},
    **dict.fromkeys(("", "dynamic", "undefined", "unspecified")),
}
_SIZE = re.compile(r"(\d{1,19})|\?|-1|(\d{1,19})?\.\.(\d{1,19}|\?|-1)?", re.ASCII)
ANY_RANK = "..."


def read_dtype(text: str) -> DType | None:
    try:
        return _BY_SPELLING[text.strip().lower()]
    except KeyError:
        raise FileError(f"'{text}' is not an element type that regraft knows") from None


def has_dtype(dtype: DType) -> bool:
    return dtype in _SPELLINGS


def element_type(dtype: DType | None) -> str:
    if dtype is not None and dtype not in _SPELLINGS:
        raise UsageError(f"OpenVINO has no element type {dtype}")
    return "dynamic" if dtype is None else _SPELLINGS[dtype][0]


def precision(dtype: DType | None) -> str:
    return _SPELLINGS[dtype][1] if dtype in _SPELLINGS else "UNSPECIFIED"


def read_shape(text: str) -> tuple[Dim, ...] | None:
    """A shape such as `1, ?, 2..8`. Each size that is not a number is a new symbol."""
    text = text.strip().removeprefix("[").removesuffix("]").strip()
    if text == ANY_RANK:
        return None
    dims: list[Dim] = []
    for part in text.split(",") if text else ():
        found = _SIZE.fullmatch(part.strip())
        if found is None or any(n and n.isdigit() and int(n) >= 2**63 for n in found.groups()):
            raise FileError(f"'{text}' is not a shape")
        if found[1]:
            dims.append(int(found[1]))
            continue
        low = int(found[2] or 0)
        high = int(found[3]) if found[3] and found[3].isdigit() else max(low, MAX_SIZE)
        if low > high:
            raise FileError(f"the limits {part.strip()} of a size are in the wrong order")
        dims.append(low if low == high else symbol(None, low, high))
    return tuple(dims)


def shape_text(shape: tuple[Dim | None, ...] | None) -> str:
    return ANY_RANK if shape is None else ",".join(map(_size_text, shape))


def _size_text(dim: Dim | None) -> str:
    if isinstance(dim, int):
        return str(dim)
    low, high = (0, MAX_SIZE) if dim is None else bounds(dim)
    text = f"{low if low > 0 else ''}..{high if high < MAX_SIZE else ''}"
    return "?" if text == ".." else text


def fits(type: Type, stated: TensorType) -> bool:
    """Whether this type has the element type, rank and fixed sizes that a file states. Limits are ignored."""
    if not isinstance(type, TensorType) or (stated.dtype is not None and type.dtype is not stated.dtype):
        return False
    if stated.shape is None or type.shape == stated.shape:
        return True
    if type.shape is None or len(type.shape) != len(stated.shape):
        return False
    return all(own == dim or not isinstance(dim, int) for own, dim in zip(type.shape, stated.shape, strict=True))


def numbers_only(type: Type) -> TensorType:
    """The type without its symbols."""
    if not isinstance(type, TensorType):
        return TensorType()
    return TensorType(type.dtype, type.shape and tuple(dim if isinstance(dim, int) else None for dim in type.shape))
