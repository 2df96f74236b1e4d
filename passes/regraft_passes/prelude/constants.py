"""What all that computes values ahead of time has to know."""

from __future__ import annotations

from typing import cast

import numpy as np

from regraft import Array, Decline, Node, Value, shapes


def known_sizes(value: Value) -> Array | None:
    """The elements of a value that holds sizes, if all of them are known numbers."""
    if value.sizes is None or shapes.numbers(value) is None or value.dtype is None or value.shape is None:
        return None
    return np.array(value.sizes, value.dtype.numpy).reshape(cast("tuple[int, ...]", value.shape))


def check_loads(value: Value, array: Array) -> None:
    """Decline if storing the value would let a runtime see, while loading, that a node in a body can only fail.

    Such a node does no harm as long as its body never runs.
    """
    for reader, port in value.uses:
        if reader.graph.parent is None:
            continue
        divides = port == 1 and reader.op in ("Div", "Mod") and array.dtype.kind in "iu"
        if reader.fault or (divides and not array.all()):
            raise Decline(f"{reader} fails if it runs, and with a constant operand the model would no longer load")


def rounds(node: Node) -> bool:
    """Whether two runtimes may differ in the last bits of its results."""
    floats = any(value is not None and value.dtype is not None and value.dtype.is_float for value in node.outputs)
    return floats and node.facts.rounds not in ("never", "correctly")


def known_number(value: Value | None) -> int | None:
    """The one integer or truth value that the value holds, if that is known before the model runs."""
    numbers = shapes.numbers(value)
    return numbers[0] if numbers is not None and len(numbers) == 1 else None
