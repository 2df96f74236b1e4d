"""Elementwise ops on tensors that hold sizes. The functions have ONNX's names, and OpenVINO's ops map to them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from regraft.ir import sizes
from regraft.ir.dialect import Sizes
from regraft.ir.nodes import Value
from regraft.ir.shapes import as_objects, cast_size, decided, element_count, elements
from regraft.ir.sizes import Dim, at_least, differ


def _truncated(a: Dim, b: Dim) -> Dim | None:
    if b == 0:
        return None
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a // b if at_least(a, 0) and at_least(b, 0) else sizes.exact_quotient(a, b)


def _remainder(a: Dim, b: Dim) -> Dim | None:
    quotient = _truncated(a, b)
    return None if quotient is None else a - b * quotient


def _where(condition: Dim | None, a: Dim | None, b: Dim | None) -> Dim | None:
    if condition == 1 or a == b:
        return a
    return b if condition == 0 else None


# Integer and boolean elementwise ops on known sizes. Booleans are 0 and 1.
SIZE_FUNCTIONS: dict[str, Callable[..., Dim | None]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Div": _truncated,
    "FloorDiv": lambda a, b: None if b == 0 else a // b,
    "Mod": lambda a, b: None if b == 0 else a % b,
    "Remainder": _remainder,
    "Abs": lambda a: sizes.maximum(a, -a),
    "Relu": lambda a: sizes.maximum(a, 0),
    "Min": lambda *items: functools.reduce(sizes.minimum, items),
    "Max": lambda *items: functools.reduce(sizes.maximum, items),
    "Equal": lambda a, b: decided(a == b, differ(a, b)),
    "Less": lambda a, b: decided(at_least(b, a + 1), at_least(a, b)),
    "Greater": lambda a, b: decided(at_least(a, b + 1), at_least(b, a)),
    "LessOrEqual": lambda a, b: decided(at_least(b, a), at_least(a, b + 1)),
    "GreaterOrEqual": lambda a, b: decided(at_least(a, b), at_least(b, a + 1)),
    "Not": lambda a: 1 - a,
    "Xor": lambda a, b: int(a != b),
}
# These can be decided although an operand is unknown.
PARTIAL_SIZE_FUNCTIONS: dict[str, Callable[..., Dim | None]] = {
    "And": lambda a, b: decided(a == 1 and b == 1, a == 0 or b == 0),
    "Or": lambda a, b: decided(a == 1 or b == 1, a == 0 and b == 0),
    "Where": _where,
}


def map_sizes(function: str, operands: Sequence[Value | None], result: Value) -> Sizes | None:
    """The elements of the result of an elementwise op from SIZE_FUNCTIONS or PARTIAL_SIZE_FUNCTIONS."""
    count = element_count(result.shape)
    columns: list[Any] = []
    for value in operands:
        flat = elements(value)
        if value is None or flat is None or not isinstance(count, int):
            return None
        if len(flat) != count and len(flat) != 1:
            flat = tuple(np.broadcast_to(as_objects(value), result.shape).flat)  # type: ignore[arg-type]
        columns.append(flat if len(flat) == count else flat * count)
    if partial := PARTIAL_SIZE_FUNCTIONS.get(function):
        return tuple(map(partial, *columns))
    total = SIZE_FUNCTIONS[function]
    rows = zip(*columns, strict=True)
    return tuple(None if None in row else cast_size(total(*row), result.dtype) for row in rows)
