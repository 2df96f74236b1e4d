"""Reshapes and Slices for lowerings, which must work with whatever sizes a node has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft import Array, Decline, Expression, Node, Value, generic, shapes
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.regrouping import Shape

_FIRST_ALLOWZERO = 14


def all_fixed(sizes: Sequence[shapes.Dim | None]) -> tuple[int, ...] | None:
    """The sizes, if each is a number."""
    numbers = tuple(size for size in sizes if isinstance(size, int))
    return numbers if len(numbers) == len(sizes) else None


def fixed_shape(value: Value) -> tuple[int, ...]:
    if (sizes := all_fixed(shape_of(value))) is None:
        raise Decline(f"the sizes of {value} are not fixed")
    return sizes


def fixed_size(value: Value, axis: int) -> int:
    size = shape_of(value)[axis]
    if not isinstance(size, int):
        raise Decline(f"the size of axis {axis} of {value} is not fixed")
    return size


def built(expr: Expression | Array, node: Node) -> Value:
    """The value of an expression, computed just ahead of the node."""
    return node.graph.add(expr, before=node)


def reshaped(value: Value, shape: Shape, node: Node, holders: Sequence[Value] = ()) -> Value:
    """The value in another shape, by a Reshape ahead of the node. Sizes are read off it, or off the holders."""
    if value.shape == tuple(shape):
        return value
    if value.const is not None and (sizes := all_fixed(shape)) is not None:
        return built(value.const.array.reshape(sizes), node)
    if (target := shapes.constant_target(value.shape, shape)) is not None:
        return built(generic.Reshape(value, np.array(target, np.int64)), node)
    return restated(value, shape, node, [value, *holders])


def restated(value: Value, shape: Shape, node: Node, holders: Sequence[Value]) -> Value:
    """A Reshape that spells out each size. It also tells inference of sizes that it cannot work out."""
    if value.shape == tuple(shape):
        return value
    if node.graph.model.dialect.name == "onnx" and node.graph.opsets[""] < _FIRST_ALLOWZERO:
        raise Decline(f"below opset {_FIRST_ALLOWZERO}, a Reshape to {list(shape)} goes wrong where a size is 0")
    return built(generic.Reshape(value, shapes.vector(shape, holders), allowzero=1), node)


def sliced(source: Expression, axis: int, start: Any, end: Any, step: int = 1) -> Expression:
    """A limit is a number, or an expression for a vector of one."""
    start, end = ([limit] if isinstance(limit, int) else limit for limit in (start, end))
    return generic.Slice(source, start, end, [axis], [step])


def joined(parts: Sequence[Any], axis: int) -> Expression:
    return parts[0] if len(parts) == 1 else generic.Concat(*parts, axis=axis)


def transposed(source: Expression, perm: Sequence[int]) -> Expression:
    return source if list(perm) == sorted(perm) else generic.Transpose(source, perm=list(perm))
