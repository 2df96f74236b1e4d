"""Element types and the types of values."""

from __future__ import annotations

import enum
import functools
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

from regraft.ir.sizes import Dim, differ

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[Dim, ...]


class DType(enum.Enum):
    """An element type of either format. Its value is its name in NumPy or ml_dtypes."""

    bits: int
    kind: str

    def __new__(cls, name: str, bits: int, kind: str) -> DType:
        member = object.__new__(cls)
        member._value_, member.bits, member.kind = name, bits, kind
        return member

    BOOL = "bool", 8, "bool"
    STRING = "object", 0, "string"
    F16 = "float16", 16, "float"
    F32 = "float32", 32, "float"
    F64 = "float64", 64, "float"
    BF16 = "bfloat16", 16, "float"
    F8E4M3FN = "float8_e4m3fn", 8, "float"
    F8E4M3FNUZ = "float8_e4m3fnuz", 8, "float"
    F8E5M2 = "float8_e5m2", 8, "float"
    F8E5M2FNUZ = "float8_e5m2fnuz", 8, "float"
    F8E8M0 = "float8_e8m0fnu", 8, "float"
    F6E2M3 = "float6_e2m3fn", 6, "float"
    F6E3M2 = "float6_e3m2fn", 6, "float"
    F4E2M1 = "float4_e2m1fn", 4, "float"
    NF4 = "nf4", 4, "code"
    I2 = "int2", 2, "int"
    I4 = "int4", 4, "int"
    I8 = "int8", 8, "int"
    I16 = "int16", 16, "int"
    I32 = "int32", 32, "int"
    I64 = "int64", 64, "int"
    U1 = "uint1", 1, "code"
    U2 = "uint2", 2, "uint"
    U3 = "uint3", 3, "code"
    U4 = "uint4", 4, "uint"
    U6 = "uint6", 6, "code"
    U8 = "uint8", 8, "uint"
    U16 = "uint16", 16, "uint"
    U32 = "uint32", 32, "uint"
    U64 = "uint64", 64, "uint"
    C64 = "complex64", 64, "complex"
    C128 = "complex128", 128, "complex"

    __hash__ = object.__hash__

    @staticmethod
    def of(dtype: DType | DTypeLike) -> DType:
        """The member for a NumPy type or its name."""
        return dtype if isinstance(dtype, DType) else _from_numpy(np.dtype(dtype))

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """The type of arrays that hold it. Types that NumPy lacks (kind "code") are held as uint8."""
        if self.kind == "code":
            return np.dtype(np.uint8)
        if self in (DType.BOOL, DType.STRING) or hasattr(np, self.value):
            return np.dtype(str(self.value))
        import ml_dtypes

        narrow: type[np.generic] = getattr(ml_dtypes, self.value)
        return np.dtype(narrow)

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @functools.cached_property
    def eps(self) -> float:
        """The gap above 1 of a float type; 0 for the others."""
        return float(self._float_info().eps) if self.is_float else 0.0

    @functools.cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest finite number of a numeric type."""
        if self.is_float:
            return float(self._float_info().min), float(self._float_info().max)
        if self.kind == "int":
            return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        return 0, 1 if self is DType.BOOL else 2**self.bits - 1

    def _float_info(self) -> Any:
        if hasattr(np, self.value):
            return np.finfo(self.numpy)
        import ml_dtypes

        return ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]

    def __repr__(self) -> str:
        return "string" if self is DType.STRING else str(self.value)

    __str__ = __repr__


@functools.cache
def _from_numpy(dtype: np.dtype[Any]) -> DType:
    return DType.STRING if dtype.kind in "OSUT" else {member.value: member for member in DType}[dtype.name]


FLOATS = frozenset({DType.F16, DType.BF16, DType.F32, DType.F64})
INTEGERS = frozenset(dtype for dtype in DType if dtype.is_integer and dtype.bits >= 8)


@attrs.frozen(repr=False)
class TensorType:
    """`shape` is None when the rank is unknown.

    A type rule writes None for a size that it does not know; on a value, that has become a symbol.
    """

    dtype: DType | None = None
    shape: tuple[Dim | None, ...] | None = None

    def __repr__(self) -> str:
        dims = "..." if self.shape is None else ", ".join("?" if dim is None else str(dim) for dim in self.shape)
        return f"{self.dtype or '?'}[{dims}]"


@attrs.frozen(repr=False)
class ContainerType:
    """A value that is not a dense tensor; `kind` is sequence, optional, map, sparse or opaque."""

    kind: str
    element: Type | None = None

    def __repr__(self) -> str:
        return self.kind if self.element is None else f"{self.kind}<{self.element}>"


Type: TypeAlias = TensorType | ContainerType
UNKNOWN = TensorType()


def contradicts(a: Type, b: Type) -> bool:
    """Whether no value can have both types."""
    if a is b or a == UNKNOWN or b == UNKNOWN:
        return False
    if isinstance(a, ContainerType) or isinstance(b, ContainerType):
        if not isinstance(a, ContainerType) or not isinstance(b, ContainerType) or a.kind != b.kind:
            return True
        return contradicts(a.element or UNKNOWN, b.element or UNKNOWN)
    if a.dtype and b.dtype and a.dtype is not b.dtype:
        return True
    if a.shape is None or b.shape is None or a.shape == b.shape:
        return False
    return len(a.shape) != len(b.shape) or any(
        x is not None and y is not None and differ(x, y) for x, y in zip(a.shape, b.shape, strict=True)
    )


def common_type(a: Type, b: Type) -> Type:
    """The most exact type that covers both."""
    if isinstance(a, ContainerType) and isinstance(b, ContainerType) and a.kind == b.kind:
        return ContainerType(a.kind, a.element and b.element and common_type(a.element, b.element))
    if isinstance(a, ContainerType) or isinstance(b, ContainerType):
        return UNKNOWN
    dtype = a.dtype if a.dtype is b.dtype else None
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return TensorType(dtype)
    return TensorType(dtype, tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)))


def without_shape(type: Type) -> Type:
    return TensorType(type.dtype) if isinstance(type, TensorType) else type
