"""Looking at the node that makes a value, for rules that accept more spellings than one pattern can list."""

from __future__ import annotations

import numpy as np

from regraft import Array, Node, Value


def made_by(value: Value | None, *ops: str) -> Node | None:
    """The node that makes the value, if it is one of these standard ops, can run, and has known attributes.

    An op that has a generic name goes by that name, so "Mul" also finds OpenVINO's Multiply.
    """
    node = None if value is None else value.producer
    if node is None or (node.facts.role or node.op) not in ops or node.domain or node.fault:
        return None
    return node if node.facts.known and node.facts.matchable else None


def operand(node: Node, index: int = 0) -> Value:
    """An input that the op requires, and that therefore is not None."""
    value = node.inputs[index]
    assert value is not None
    return value


def has_constant_operand(node: Node) -> bool:
    return any(value is not None and value.weight is not None for value in node.inputs)


def fill_number(fill: Node) -> Array:
    """The number that a ConstantOfShape repeats, as a scalar."""
    tensor = fill.attribute("value")
    return np.zeros((), np.float32) if tensor is None else tensor.array.reshape(())
