"""How much memory a model's values take for given sizes, as far as their types say."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from regraft.errors import ShapeError
from regraft.ir.nodes import Value
from regraft.ir.sizes import Atom, Dim, Size, evaluate


def size_of(dim: Dim | None, known: Mapping[Atom, int]) -> int | None:
    if not isinstance(dim, Size):
        return dim
    try:
        return evaluate(dim, known)
    except (KeyError, ZeroDivisionError, ShapeError):
        return None


def bytes_of(value: Value, known: Mapping[Atom, int]) -> int | None:
    if value.shape is None or value.dtype is None:
        return None
    sizes = [size_of(dim, known) for dim in value.shape]
    if None in sizes:
        return None
    return math.prod(max(size or 0, 0) for size in sizes) * max(value.dtype.bits // 8, 1)


def learn_sizes(known: dict[Atom, int], data: Mapping[Value, Any]) -> None:
    """Add the sizes that these arrays show for the symbols in their values' shapes."""
    for value, item in data.items():
        for dim, size in zip(value.shape or (), getattr(item, "shape", ()), strict=False):
            if isinstance(dim, Size) and (atom := dim.atom):
                known[atom] = size


def bytes_held(item: Any) -> int:
    """The size of an array, or of all that a feed or a sequence holds."""
    if isinstance(item, Mapping):
        return sum(map(bytes_held, item.values()))
    return sum(map(bytes_held, item)) if isinstance(item, list | tuple) else int(getattr(item, "nbytes", 0))
