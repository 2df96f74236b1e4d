"""Ops that read or write elements by their indices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.base import (
    Result,
    afford,
    axis_of,
    computes,
    integers,
    is_float,
    require,
    same_type,
    widened,
    within,
    without_nan,
)
from regraft.ir.nodes import Node
from regraft.ir.types import Array

_UPDATES: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _positions(indices: Array, length: int) -> Array:
    require(indices.dtype.kind == "i" and within(indices, -length, length - 1), "an index is out of range")
    return np.where(indices < 0, indices + np.int64(length), indices)


@computes("Gather")
def _gather(node: Node, x: Array, indices: Array) -> Result:
    axis = axis_of(node.attribute("axis"), x.ndim)
    afford((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x)
    return np.asarray(x.take(_positions(indices, x.shape[axis]), axis), x.dtype)


def _element_index(node: Node, x: Array, indices: Array) -> tuple[Array, ...]:
    require(indices.ndim == x.ndim, "the indices must have the rank of the data")
    axis = axis_of(node.attribute("axis"), x.ndim)
    require(all(n <= x.shape[i] for i, n in enumerate(indices.shape) if i != axis), "the indices exceed the data")
    afford(indices.shape, indices)
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = _positions(indices, x.shape[axis])
    return tuple(index)


def _tuple_index(x: Array, indices: Array, skipped: int = 0) -> tuple[Array, ...]:
    require(1 <= indices.shape[-1] <= x.ndim - skipped, "the index tuples do not fit the data")
    return tuple(_positions(indices[..., i], x.shape[skipped + i]) for i in range(indices.shape[-1]))


@computes("GatherElements")
def _gather_elements(node: Node, x: Array, indices: Array) -> Result:
    return x[_element_index(node, x, indices)]


@computes("GatherND")
def _gather_nd(node: Node, x: Array, indices: Array) -> Result:
    batch = node.attribute("batch_dims", 0)
    require(0 <= batch < indices.ndim and x.shape[:batch] == indices.shape[:batch], "the batch axes differ")
    afford((*indices.shape[:-1], *x.shape[batch + indices.shape[-1] :]), x)
    leading = np.indices(indices.shape[:-1], sparse=True)[:batch]
    return np.asarray(x[(*leading, *_tuple_index(x, indices, batch))], x.dtype)


@computes("ScatterElements", "Scatter")
def _scatter_elements(node: Node, x: Array, indices: Array, updates: Array) -> Result:
    require(updates.shape == indices.shape, "there must be one update for each index")
    return _scattered(node, x, _element_index(node, x, indices), updates)


@computes("ScatterND")
def _scatter_nd(node: Node, x: Array, indices: Array, updates: Array) -> Result:
    require(updates.shape == (*indices.shape[:-1], *x.shape[indices.shape[-1] :]), "the updates do not fit the indices")
    return _scattered(node, x, _tuple_index(x, indices), updates)


def _scattered(node: Node, x: Array, index: tuple[Array, ...], updates: Array) -> Array | None:
    same_type(x, updates)
    result, reduction = x.copy(), node.attribute("reduction", "none")
    if reduction == "none":
        result[index] = updates
        written = np.asarray(result[index], x.dtype)
        agree = np.array_equal(written, updates) if x.dtype == object else written.tobytes() == updates.tobytes()
        require(agree, "the order of different updates to one place is not defined")
        return result
    if x.dtype == object or (is_float(x) and x.itemsize < 4):
        return None
    if reduction in ("min", "max"):
        without_nan(x, updates)
    _UPDATES[reduction].at(result, index, updates)
    return result


@computes("NonZero")
def _non_zero(node: Node, x: Array) -> Result:
    require(x.ndim, "runtimes disagree on the shape for a scalar")
    if x.dtype == object:
        return None
    afford((x.ndim, int(np.count_nonzero(x))), x)
    return np.array(np.nonzero(x), np.int64)


@computes("Compress")
def _compress(node: Node, x: Array, condition: Array) -> Result:
    require(x.ndim and x.size, "runtimes differ on a scalar and on an empty tensor")
    return np.compress(condition, x, node.attribute("axis"))


@computes("OneHot")
def _one_hot(node: Node, indices: Array, depth: Array, values: Array) -> Result:
    count, axis = math.trunc(depth.item()), axis_of(node.attribute("axis"), indices.ndim + 1)
    require(indices.ndim and count > 0 and values.shape == (2,), "it needs an axis, a positive depth and two values")
    afford((*indices.shape, count))
    whole = indices.astype(np.int64)
    require(np.array_equal(whole, indices), "runtimes disagree on an index that is not whole")
    require(node.version >= 11 or within(whole, 0, math.inf), "runtimes disagree on a negative index")
    hot = np.where(whole < 0, whole + count, whole)[..., None] == np.arange(count)
    return np.moveaxis(values[hot.astype(np.uint8)], -1, axis)


@computes("TopK")
def _top_k(node: Node, x: Array, k: Array) -> Result:
    axis, (count,) = axis_of(node.attribute("axis"), x.ndim), integers(k)
    require((node.version < 10) <= count <= x.shape[axis], "k is out of range")
    require(node.attribute("sorted", 1) or count <= 1, "the order is not defined")
    without_nan(x)
    keys: Any = widened(x)
    if node.attribute("largest", 1):
        keys = -keys if is_float(x) else ~keys
    order = np.argsort(keys, axis, kind="stable").take(np.arange(count), axis).astype(np.int64)
    return [np.take_along_axis(x, order, axis), order]
