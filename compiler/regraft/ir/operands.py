"""What an op takes an operand for, which limits the values that can be fed to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from regraft.ir.nodes import Value
from regraft.ir.sizes import Dim

_MOST_NUMBERS = 1024


@attrs.frozen
class OperandUse:
    """An index or offset is below each of the `limits`, and a length is at most each."""

    kind: Literal[
        "index",  # a position along an axis of another operand
        "offsets",  # where each bag of an embedding starts
        "segments",  # the bag that each id belongs to
        "count",  # the number of bags
        "bound",  # the start or the end of a slice or a range
        "length",  # how much of each sequence of a batch is in use
        "mask",  # zeros and ones that say which positions count
        "size",  # a size that the op is told: the least of the limits
    ]
    limits: Sequence[Dim] = ()


def shape_or_empty(value: Value | None) -> tuple[Dim, ...]:
    return () if value is None or value.shape is None else value.shape


def distinct_numbers(value: Value | None) -> list[float]:
    """The distinct finite elements of a small constant, also behind ops that only move or convert it."""
    while value is not None and value.weight is None and value.producer is not None:
        facts = value.producer.facts
        if 0 not in facts.moves and not facts.converts:
            break
        value = value.producer.inputs[0]
    tensor = value.weight if value is not None else None
    if tensor is None or tensor.size > _MOST_NUMBERS or not (tensor.dtype.is_float or tensor.dtype.is_integer):
        return []
    array = tensor.array.astype(np.float64) if tensor.dtype.is_float else tensor.array
    return list(dict.fromkeys(number for number in array.ravel().tolist() if np.isfinite(float(number))))
