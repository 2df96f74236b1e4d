"""How much memory a model's values take for given sizes, as far as their types say."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from regraft.errors import RuntimeRefusal, ShapeError, byte_size
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.sizes import Atom, Dim, Size, evaluate
from regraft.ir.types import DType

MEMORY_LIMIT = 8 * 2**30
_COPIES = 8  # of a feed and of its results, in this process and the runtime's, for both models
_Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


class Footprint:
    """Estimates for one model. `inputs` are those that get fed."""

    def __init__(self, model: Model, inputs: Mapping[str, Value]) -> None:
        self._inputs, self._outputs = inputs, model.graph.outputs
        made = (value for node in model.graph.nodes if not node.fault for value in node.outputs)
        self._inner = list({(value.dtype, value.shape): value for value in made}.values())

    def sizes_in(self, shapes: _Shapes) -> dict[Atom, int]:
        pairs = (zip(value.shape or (), shapes.get(name, ()), strict=False) for name, value in self._inputs.items())
        return {dim.atom: size for pair in pairs for dim, size in pair if isinstance(dim, Size) and dim.atom}

    def largest(self, shapes: _Shapes) -> int:
        """The bytes of the largest tensor that the model computes on a feed of these shapes."""
        known = self.sizes_in(shapes)
        return max((bytes_of(value, known) or 0 for value in self._inner), default=0)

    def check(self, shapes: _Shapes, limit: int) -> None:
        """Raises RuntimeRefusal if verifying on a feed of these shapes would take more memory than that."""
        known = self.sizes_in(shapes)
        dtypes = {name: value.dtype or DType.F32 for name, value in self._inputs.items() if name in shapes}
        fed = sum(math.prod(shapes[name]) * max(dtype.bits // 8, 1) for name, dtype in dtypes.items())
        returned = sum(bytes_of(value, known) or 0 for value in self._outputs)
        needed = _COPIES * max(fed, returned) + self.largest(shapes)
        if needed > limit:
            sizes = f"about {byte_size(needed)} of memory, and the limit is {byte_size(limit)}"
            raise RuntimeRefusal(f"it would take {sizes} (see --memory-limit)", "memory")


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
