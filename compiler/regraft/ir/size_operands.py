"""Operands that hold symbolic sizes, as nodes that compute them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from regraft.errors import Decline
from regraft.ir.expr import Call, Expression, generic
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import Dim, Size, at_least, differ, outermost, zero_implies_zero
from regraft.ir.types import Array, DType

_ARITHMETIC = {"add": generic.Add, "mul": generic.Mul, "div": generic.Div, "min": generic.Min, "max": generic.Max}
_MOST_UPSTREAM = 256  # values that are searched for a size


def holds_sizes(item: Any) -> bool:
    """Whether an operand is a symbolic size, or a list with one."""
    return type(item) is Size or (type(item) in (list, tuple) and Size in map(type, item))


def vector(sizes: Sequence[Dim], holders: Sequence[Value]) -> Expression | Array:
    """An expression for these sizes as int64. Those that are not fixed come from the holders' shapes or elements."""
    wholes = {holder: generic.Shape(holder) for holder in holders}

    def single(size: Dim) -> Expression | Array:
        if not isinstance(size, Size):
            return np.array([size], np.int64)
        for holder, whole in wholes.items():
            if holder.shape and size in holder.shape:
                return generic.Gather(whole, [holder.shape.index(size)], axis=0)
            if holder.dtype is DType.I64 and holder.rank == 1 and holder.sizes and size in holder.sizes:
                return generic.Gather(holder, [holder.sizes.index(size)], axis=0)
        kind, operands = outermost(size)
        # Formats round the quotient of a negative number differently.
        if kind not in _ARITHMETIC or (kind == "div" and not all(at_least(item, 0) for item in operands)):
            raise Decline(f"no operand has the size {size}")
        return functools.reduce(_ARITHMETIC[kind], map(single, operands))

    if not holds_sizes(list(sizes)):
        return np.array(sizes, np.int64)
    return single(sizes[0]) if len(sizes) == 1 else generic.Concat(*map(single, sizes), axis=0)


def computed(item: Size | Sequence[Dim], holders: Sequence[Value], dtype: DType) -> Any:
    """An expression for one size as a scalar, or for a list as a vector."""
    result = generic.Squeeze(vector([item], holders), [0]) if isinstance(item, Size) else vector(item, holders)
    return result if dtype is DType.I64 else generic.Cast(result, to=dtype)


def constant_target(old: Sequence[Dim] | None, new: Sequence[Dim], wildcard: int | None = None) -> list[int] | None:
    """A Reshape target of sizes, 0 (copy) and -1 (the rest) that provably turns the shape `old` into `new`.

    `wildcard` is an axis where -1 is known to work.
    """
    target = []
    for axis, dim in enumerate(new):
        copies = old is not None and axis < len(old) and old[axis] == dim
        if isinstance(dim, int) and dim > 0:
            target.append(dim)
        elif copies:
            target.append(0)
        else:
            target.append(-1)
    if target.count(-1) > 1:
        return None
    if -1 in target and target.index(-1) != wildcard:
        # -1 has no meaning when the other sizes multiply to 0.
        others = (dim for dim, entry in zip(new, target, strict=True) if entry != -1)
        return target if all(differ(dim, 0) for dim in others) else None
    return target


def reshape(x: Value, sizes: Sequence[Dim], holders: Sequence[Value], has_allowzero: bool) -> Call:
    """A Reshape to just these sizes, also where one turns out to be 0, which a Reshape would read as "copy"."""
    if (target := constant_target(x.shape, sizes, sizes.index(-1) if -1 in sizes else None)) is not None:
        return generic.Reshape(x, target)
    may_vanish = [axis for axis, size in enumerate(sizes) if not differ(size, 0)]
    old = x.shape or ()
    if all(axis < len(old) and zero_implies_zero(sizes[axis], old[axis]) for axis in may_vanish):
        return generic.Reshape(x, vector(sizes, holders))
    if has_allowzero:
        return generic.Reshape(x, vector(sizes, holders), allowzero=1)
    # Each size that may be 0 gets an axis to copy, whose length is 0 just then and otherwise 1.
    ends = vector([sizes[axis] for axis in may_vanish], holders)
    padded = generic.Unsqueeze(x, list(range(may_vanish[-1] + 1)))
    return generic.Reshape(generic.Slice(padded, [0] * len(may_vanish), ends, may_vanish), vector(sizes, holders))


def holders_near(operands: Iterable[Value], before: Node | None, inputs: Iterable[Value]) -> list[Value]:
    """Where to read sizes: best off values that are needed anyway, and so keep no replaced node alive."""
    upstream = sorted(itertools.islice(_upstream(before), _MOST_UPSTREAM), key=_age) if before else []
    return [value for value in dict.fromkeys([*operands, *inputs, *upstream]) if value.shape]


def _upstream(node: Node) -> Iterator[Value]:
    values = node.dependencies()
    seen = set(values)
    for value in values:
        yield value
        earlier = [other for other in value.producer.dependencies() if other not in seen] if value.producer else []
        seen.update(earlier)
        values += earlier


def _age(value: Value) -> float:
    return value.producer.position if value.producer else -1
