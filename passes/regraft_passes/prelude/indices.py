"""Indices that are known ahead of time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from regraft import Array, Decline, Node, Value

_MOST_NODES = 64


def known_indices(value: Value) -> Array | None:
    """The data of a constant, or of integers computed from constants. Folding leaves those if they grow the file."""
    nodes: list[Node] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if item.const is not None or (node := item.producer) in nodes:
            continue
        if node is None or node.graph is not value.graph or not node.is_pure or len(nodes) > _MOST_NODES:
            return None
        if item.dtype is None or item.dtype.is_float:
            return None
        nodes.append(node)
        pending += node.dependencies()
    computed: dict[Value, Array] = {}

    def data(item: Value) -> Array:
        return computed[item] if item.const is None else item.const.array

    for node in sorted(nodes, key=lambda node: node.position):
        operands = [None if item is None else data(item) for item in node.operands]
        results = None if node.fault else value.graph.model.dialect.evaluate(node, operands)
        if results is None or len(results) < len(node.outputs):
            return None
        computed.update(zip(node.outputs, results, strict=False))
    return data(value)


def flat_indices(tuples: Array, sizes: Sequence[int]) -> Array:
    """Where tuples of indices, which lie along the last axis, point once axes of these sizes are merged."""
    limits = np.array(sizes, np.int64)
    if ((tuples < -limits) | (tuples >= limits)).any():
        raise Decline("an index is out of range")
    strides = np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)
    return np.asarray(np.where(tuples < 0, tuples + limits, tuples) @ strides)


def stretches(indices: Sequence[int]) -> list[range]:
    """The indices as runs that count up by one. None of them goes on from -1 to 0."""
    found: list[range] = []
    for index in indices:
        if found and found[-1].stop == index != 0:
            found[-1] = range(found[-1].start, index + 1)
        else:
            found.append(range(index, index + 1))
    return found
