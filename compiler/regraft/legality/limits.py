"""The limits that a target states as data: on attributes, types, ranks, sizes and the opset."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from regraft.ir.expr import op_key
from regraft.ir.nodes import Node, Value
from regraft.ir.types import TensorType
from regraft.legality.target import Target
from regraft.rewrite.legality import UNFIXED_SIZE


def broken_limit(target: Target, node: Node) -> str | None:
    """The first limit that the node breaks."""
    for name, allowed in target.attributes.get(op_key(node.op, node.domain), {}).items():
        value = node.attribute(name, node.graph.model.dialect.implied_attribute(node, name))
        if value is not None and not _is_allowed(value, allowed):
            shown = list(value) if isinstance(value, tuple) else value
            return f"its attribute {name} is {shown!r}, and the target takes {' or '.join(map(repr, allowed))}"
    if target.opset is not None and (problem := node.graph.model.dialect.opset_problem(node, target.opset)):
        return problem
    if target.dtypes is not None:
        for value in _typed_values(node):
            if value.dtype not in target.dtypes:
                return f"the target lacks {value.dtype}" if value.dtype else "it has a value whose type is not known"
    if target.max_rank is None and not target.static_shapes:
        return None
    shapes = [value.shape for value in _tensors(node)]
    rank = max((len(shape) for shape in shapes if shape is not None), default=0)
    if target.max_rank is not None and rank > target.max_rank:
        return f"it has a value with {rank} axes, and the target takes {target.max_rank}"
    if target.static_shapes and not all(
        shape is not None and all(type(dim) is int for dim in shape) for shape in shapes
    ):
        return UNFIXED_SIZE
    return "it has a value whose rank is not known" if None in shapes else None


def _is_allowed(value: Any, allowed: Sequence[Any]) -> bool:
    """A list is allowed as a whole, or if each of its elements is."""
    if isinstance(value, tuple):
        is_listed = any(isinstance(item, list | tuple) and tuple(item) == value for item in allowed)
        return is_listed or all(_is_allowed(element, allowed) for element in value)
    if isinstance(value, float):  # a file holds it as a float32
        return any(isinstance(item, int | float) and math.isclose(value, item, rel_tol=1e-7) for item in allowed)
    return value in allowed


def _tensors(node: Node) -> Iterator[Value]:
    values = (*filter(None, node.inputs), *(value for value in node.outputs if value.name))
    return (value for value in values if isinstance(value.type, TensorType))


def _typed_values(node: Node) -> Iterator[Value]:
    """The values whose types count. The model's inputs and outputs keep theirs, so their conversions are exempt."""
    graph, dialect = node.graph.model.graph, node.graph.model.dialect
    settings = [v for port, v in enumerate(node.inputs) if v and v.const is not None and dialect.fixes_type(node, port)]
    for value in _tensors(node):
        is_port = value.graph is graph and (value.is_output if value.producer is node else value.is_input)
        if value not in settings and not (is_port and node.facts.converts):
            yield value
