"""Whether a result varies enough to show a wrong rewrite. One behind a dead Relu or a saturated Sigmoid does not."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft.ir.nodes import Value
from regraft.ir.types import DType

_FIXED, _DISCRETE, _CONTINUOUS = 1, 2, 4  # three would be met by a result in saturation: -1, 0 and 1
_SAMPLE = 256
_FEW = 8  # constants, as in a mask that chooses between two numbers


class Variety:
    """How many different elements each value should show: 1 if only sizes and constants decide it, and up to 4."""

    def __init__(self) -> None:
        self._known: dict[Value, int] = {}

    def expected(self, wanted: Value) -> int:
        known, pending = self._known, [wanted]
        while pending:
            value = pending.pop()
            if value not in known:
                operands = _data_operands(value)
                if missing := [operand for operand in operands if operand not in known]:
                    pending += [value, *missing]
                else:
                    known[value] = self._of(value, operands)
        return known[wanted]

    def _of(self, value: Value, operands: list[Value]) -> int:
        node, most = value.producer, _CONTINUOUS if value.dtype is None or value.dtype.is_float else _DISCRETE
        if value.const is not None or value.default is not None:
            return _FIXED
        if node is None or node.facts.random or node.facts.state:
            return most
        variety = max((self._known[operand] for operand in operands), default=_FIXED)
        has_table = any(operand.const is not None and operand.const.size > _FEW for operand in operands)
        return min(most, _CONTINUOUS if has_table and variety > _FIXED else variety)


def _data_operands(value: Value) -> list[Value]:
    node = value.producer
    if node is None or node.facts.reads_only_shape:
        return []
    typed = [operand for port, operand in enumerate(node.inputs) if port in node.facts.reads_only_type]
    return [operand for operand in node.dependencies() if operand not in typed]


def add_elements(seen: set[Any], item: Any) -> None:
    """Add up to four of the item's elements that differ from each other. NaN counts for nothing."""
    if isinstance(item, list):
        for element in item:
            add_elements(seen, element)
    elif not isinstance(item, np.ndarray):
        seen.update(range(_CONTINUOUS))  # a map or an absent optional has nothing to count
    else:
        flat = item.reshape(-1)
        for part in (flat[:_SAMPLE], flat[_SAMPLE:]):
            rest = part[part == part] if len(seen) < _CONTINUOUS else part[:0]
            for element in seen:
                rest = rest[rest != element]
            while rest.size and len(seen) < _CONTINUOUS:
                seen.add(rest[0])
                rest = rest[rest != rest[0]]


def scrambled(item: Any, random: np.random.Generator) -> Any:
    """Random data in the place of an array. Integers are 0 or 1, which are likely to be valid as indices too."""
    if not isinstance(item, np.ndarray) or item.dtype == object:
        return item
    is_float = DType.of(item.dtype).is_float
    data = random.standard_normal(item.shape, np.float32) if is_float else random.integers(0, 2, item.shape, np.int8)
    return np.asarray(data).astype(item.dtype)


def scaled(item: Any, scale: float) -> Any:
    if not isinstance(item, np.ndarray) or not DType.of(item.dtype).is_float:
        return item
    with np.errstate(all="ignore"):
        return np.asarray(item * scale).astype(item.dtype, copy=False)
