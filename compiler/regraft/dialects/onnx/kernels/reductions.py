"""Ops that combine the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.base import (
    EXACT_IN_DOUBLE,
    Optional,
    Result,
    afford,
    axis_of,
    computes,
    integers,
    is_float,
    like,
    require,
    widened,
    within,
    without_nan,
)
from regraft.ir.nodes import Node
from regraft.ir.types import Array, DType


def _log_sum_exp(x: Array, **where: Any) -> Any:
    require(np.isfinite(x).all(), "runtimes differ on numbers that are not finite")
    peak = x.max(where["axis"], keepdims=True)
    total = np.log(np.exp(x - peak).sum(**where))
    return total + peak.reshape(total.shape)


_REDUCERS: dict[str, Callable[..., Any]] = {
    "ReduceSum": np.sum,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceMean": np.mean,
    "ReduceL1": lambda x, **where: np.abs(x).sum(**where),
    "ReduceSumSquare": lambda x, **where: np.square(x).sum(**where),
    "ReduceL2": lambda x, **where: np.sqrt(np.square(x).sum(**where)),
    "ReduceLogSum": lambda x, **where: np.log(x.sum(**where)),
    "ReduceLogSumExp": _log_sum_exp,
}
_WITH_A_NEUTRAL_ELEMENT = frozenset({"ReduceSum", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceSumSquare"})


@computes(*_REDUCERS)
def _reduce(node: Node, x: Array, axes: Optional = None) -> Result:
    listed = [] if axes is None else integers(axes)
    gone = tuple({axis_of(axis, x.ndim) for axis in listed})
    if not gone and not node.attribute("noop_with_empty_axes"):
        gone = tuple(range(x.ndim))
    where: dict[str, Any] = {"axis": gone, "keepdims": bool(node.attribute("keepdims"))}
    reducer = _REDUCERS[node.op]
    if not x.size:
        afford(dim for axis, dim in enumerate(x.shape) if axis not in gone)
        require(node.op in _WITH_A_NEUTRAL_ELEMENT, "runtimes differ on an empty tensor")
        return like(x, reducer(widened(x), **where))
    if node.op in ("ReduceMax", "ReduceMin"):
        without_nan(x)
        return like(x, reducer(widened(x), **where))
    if is_float(x):
        if node.op == "ReduceSum":
            require(not _swallows_terms(x, gone), "what is left of the small terms depends on the runtime's precision")
        return like(x, reducer(widened(x), **where))
    if node.op in ("ReduceL2", "ReduceLogSum", "ReduceLogSumExp"):
        return None
    # Runtimes wrap, saturate or round once a partial result leaves the exact range, so stay inside it.
    magnitudes = np.abs(x.astype(np.float64))
    bounding = np.sum if node.op == "ReduceMean" else reducer
    reach = bounding(np.maximum(magnitudes, 1) if node.op == "ReduceProd" else magnitudes, **where)
    limit = min(DType.of(x.dtype).limits[1], EXACT_IN_DOUBLE - 1)
    require(within(np.asarray(reach), 0, limit), "the result overflows, or runtimes round it")
    if node.op != "ReduceMean":
        return like(x, reducer(x, **where))
    total, count = (
        np.sum(x.astype(np.int64), gone, keepdims=bool(where["keepdims"])),
        math.prod(x.shape[a] for a in gone),
    )
    return like(x, (total - np.fmod(total, count)) // count)


def _swallows_terms(x: Array, axes: tuple[int, ...]) -> bool:
    """Whether a sum rounds to its largest term. The Log after it, in a spelled-out LogSoftmax, then gives 0."""
    sizes = np.abs(widened(x))
    peak = sizes.max(axes)
    return bool(((like(x, sizes.sum(axes)) == peak) & np.isfinite(peak) & ((sizes > 0).sum(axes) > 1)).any())


@computes("ArgMax", "ArgMin")
def _arg_reduce(node: Node, x: Array) -> Result:
    without_nan(x)
    require(x.size, "runtimes differ on an empty tensor")
    axis, keep = axis_of(node.attribute("axis"), x.ndim), bool(node.attribute("keepdims"))
    find = np.argmax if node.op == "ArgMax" else np.argmin
    if node.attribute("select_last_index"):
        return np.asarray(x.shape[axis] - 1 - find(np.flip(widened(x), axis), axis, keepdims=keep), np.int64)
    return np.asarray(find(widened(x), axis, keepdims=keep), np.int64)


@computes("CumSum", "CumProd")
def _accumulate(node: Node, x: Array, axis: Array) -> Result:
    along = axis_of(axis.item(), x.ndim)
    step, neutral = (np.add, 0) if node.op == "CumSum" else (np.multiply, 1)
    order = slice(None, None, -1 if node.attribute("reverse") else 1)
    data = np.moveaxis(widened(x), along, 0)[order]
    result = step.accumulate(data, 0, data.dtype)
    if node.attribute("exclusive"):
        result = np.concatenate([np.full_like(result[:1], neutral), result[:-1]])
    return like(x, np.moveaxis(result[order], 0, along))


@computes("Softmax", "LogSoftmax", "Hardmax")
def _softmax(node: Node, x: Array) -> Result:
    data, axis = widened(x), axis_of(node.attribute("axis"), x.ndim)
    if not x.size:
        return x
    if node.version < 13:
        data, axis = data.reshape(math.prod(x.shape[:axis]), -1), 1
    peak = data.max(axis, keepdims=True)
    require(np.isfinite(peak).all(), "runtimes differ on a row without a finite maximum")
    first, powers = data.argmax(axis, keepdims=True), np.exp(data - peak)
    if node.op == "Hardmax":
        result = np.zeros_like(data)
        np.put_along_axis(result, first, 1, axis)
    elif node.op == "Softmax":
        require(x.itemsize >= 4, "runtimes round the steps of a 16-bit Softmax at different points")
        result = powers / powers.sum(axis, keepdims=True)
    else:
        np.put_along_axis(powers, first, 0, axis)  # its 1 would swallow the small terms
        result = data - peak - np.log1p(powers.sum(axis, keepdims=True))
    return like(x, result.reshape(x.shape))


@computes("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node, x: Array) -> Result:
    require(x.ndim >= 3 and x.size, "there is nothing to pool")
    if node.op == "GlobalMaxPool":
        require(np.isfinite(widened(x)).all(), "runtimes differ on numbers that are not finite")
    pool = np.max if node.op == "GlobalMaxPool" else np.mean
    return like(x, pool(widened(x), tuple(range(2, x.ndim)), keepdims=True))
