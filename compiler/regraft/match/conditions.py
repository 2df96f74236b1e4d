"""A condition is a value to be equal to, or a predicate."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft.errors import PatternError
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType


def is_predicate(condition: Any) -> bool:
    return callable(condition) and not isinstance(condition, type)


def holds(condition: Any, actual: Any) -> bool:
    """Arrays and lists are equal when their shapes and elements are; a set holds alternatives."""
    if isinstance(actual, Tensor):
        actual = actual.array
    if is_predicate(condition):
        return bool(condition(actual))
    if isinstance(condition, set | frozenset):
        return any(holds(choice, actual) for choice in condition)
    if isinstance(condition, np.ndarray) or isinstance(actual, np.ndarray):
        return actual is not None and condition is not None and _same_array(condition, np.asarray(actual))
    if isinstance(condition, list | tuple):
        return isinstance(actual, tuple) and len(condition) == len(actual) and all(map(holds, condition, actual))
    if isinstance(condition, float) and isinstance(actual, float) and abs(condition) < 1e38:
        return actual in (condition, float(np.float32(condition)))  # files keep attributes in float32
    return bool((condition.decode() if isinstance(condition, bytes) else condition) == actual)


def _same_array(condition: Any, actual: Any) -> bool:
    wanted = np.asarray(condition)
    if wanted.dtype.kind == "f" and not isinstance(condition, np.ndarray) and actual.dtype == np.float32:
        wanted = wanted.astype(np.float32)
    return bool(np.array_equal(wanted, actual))


def attribute_holds(condition: Any, node: Node, name: str) -> bool:
    if isinstance(condition, DType | np.dtype | type):
        return node.output.dtype is DType.of(condition)  # each format has its own codes for Cast's type
    if isinstance(condition, set | frozenset):
        return any(attribute_holds(choice, node, name) for choice in condition)
    actual = attribute_of(node, name)
    return not isinstance(actual, Value) and holds(condition, actual)


def attribute_of(node: Node, name: str) -> Any:
    """Also where the op's version has made an operand of it. That is a Value if it is not a constant."""
    found = node.attributes.get(name)
    if found is None:
        found = node.graph.model.dialect.moved_attribute(node, name)
    return node.facts.defaults.get(name) if found is None else found


def dtype_condition(condition: Any) -> Any:
    """A predicate as it is; one type or several as a set of DTypes."""
    if condition is None or is_predicate(condition):
        return condition
    choices = condition if isinstance(condition, set | frozenset | list | tuple) else [condition]
    try:
        return frozenset(map(DType.of, choices))
    except (TypeError, KeyError):
        raise PatternError(f"{condition!r} is not an element type") from None


def dtype_holds(condition: Any, value: Value) -> bool:
    return value.dtype is not None and (
        value.dtype in condition if type(condition) is frozenset else condition(value.dtype)
    )


def shape_holds(condition: Any, value: Value) -> bool:
    """In a list, None accepts any size and a text accepts the size of that name."""
    if value.shape is None:
        return False
    if is_predicate(condition):
        return bool(condition(value.shape))
    return len(condition) == len(value.shape) and all(
        wanted is None or (wanted == str(dim) if isinstance(wanted, str) else holds(wanted, dim))
        for wanted, dim in zip(condition, value.shape, strict=True)
    )


def describe(condition: Any) -> str:
    if is_predicate(condition):
        name = getattr(condition, "__name__", "<lambda>")
        return "what the predicate accepts" if name == "<lambda>" else f"what {name} accepts"
    if isinstance(condition, set | frozenset):
        return " or ".join(sorted(map(repr, condition)))
    return repr(condition)
