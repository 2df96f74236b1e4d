"""Ops that make, regroup, cut or repeat tensors."""

from __future__ import annotations

import math

import numpy as np

from regraft.dialects.onnx.io.types import DTYPES
from regraft.dialects.onnx.kernels.base import (
    Optional,
    Result,
    afford,
    axis_of,
    computes,
    distinct_axes,
    integers,
    is_float,
    require,
    same_type,
)
from regraft.ir.nodes import Node
from regraft.ir.types import Array, DType

_OPEN_ENDS = (2**31 - 1, 2**63 - 1)


@computes("Identity")
def _identity(node: Node, x: Array) -> Result:
    return x


@computes("Shape")
def _shape(node: Node, x: Array) -> Result:
    return np.array(x.shape[node.attribute("start", 0) : node.attribute("end")], np.int64)


@computes("Size")
def _size(node: Node, x: Array) -> Result:
    return np.array(x.size, np.int64)


@computes("Reshape")
def _reshape(node: Node, x: Array, shape: Array) -> Result:
    dims = integers(shape)
    require(all(dim >= -1 for dim in dims), "a size is negative")
    if not node.attribute("allowzero"):
        dims = [dim or x.shape[axis] for axis, dim in enumerate(dims)]
    return x.reshape(dims)


@computes("Flatten")
def _flatten(node: Node, x: Array) -> Result:
    axis = node.attribute("axis")
    require((-x.ndim if node.version >= 11 else 0) <= axis <= x.ndim, "there is no such axis")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@computes("Squeeze")
def _squeeze(node: Node, x: Array, axes: Optional = None) -> Result:
    if axes is None:
        return x.squeeze()
    require(axes.size or 1 not in x.shape, 'an empty list of axes means "none" to some runtimes and "all" to others')
    return x.squeeze(tuple({axis_of(axis, x.ndim) for axis in integers(axes)}))


@computes("Unsqueeze")
def _unsqueeze(node: Node, x: Array, axes: Array) -> Result:
    return np.expand_dims(x, integers(np.atleast_1d(axes)))


@computes("Transpose")
def _transpose(node: Node, x: Array) -> Result:
    perm = node.attribute("perm")
    require(all(axis >= 0 for axis in perm or ()), "an axis is negative")
    return x.transpose(perm)


@computes("Concat")
def _concat(node: Node, *parts: Array) -> Result:
    same_type(*parts)
    distinct = {id(part): part.size for part in parts}
    if len(distinct) < len(parts):
        afford([sum(part.size for part in parts)])
    return np.concatenate(parts, axis_of(node.attribute("axis"), parts[0].ndim))


@computes("Split")
def _split(node: Node, x: Array, split: Optional = None) -> Result:
    axis, count = axis_of(node.attribute("axis", 0), x.ndim), len(node.outputs)
    total = x.shape[axis]
    if split is not None:
        lengths = integers(split)
    elif node.attribute("num_outputs") is None:
        require(node.version < 18, "it needs lengths or their number")
        lengths = [total // count] * count
    else:
        part = -(-total // count)
        lengths = [*[part] * (count - 1), total - part * (count - 1)]
        require(node.attribute("num_outputs") == count and lengths[-1] > 0, "the axis is too short for these parts")
    require(len(lengths) == count and sum(lengths) == total and min(lengths) >= 0, "the parts do not fit the axis")
    return np.split(x, np.cumsum(lengths)[:-1], axis)


@computes("Slice")
def _slice(node: Node, x: Array, starts: Array, ends: Array, axes: Optional = None, steps: Optional = None) -> Result:
    require(x.ndim, "a scalar cannot be sliced")
    cut = distinct_axes(range(starts.size) if axes is None else integers(axes), x.ndim)
    strides = [1] * starts.size if steps is None else integers(steps)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(cut, integers(starts), integers(ends), strides, strict=True):
        if step < 0:
            require(end not in _OPEN_ENDS, "runtimes disagree on a backward slice that ends at the largest integer")
            start = max(start, -x.shape[axis])  # ONNX clamps it to the first element, and Python to before that
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


@computes("Expand")
def _expand(node: Node, x: Array, shape: Array) -> Result:
    dims = np.broadcast_shapes(x.shape, tuple(integers(shape)))
    afford(dims, x)
    return np.broadcast_to(x, dims)


@computes("Tile")
def _tile(node: Node, x: Array, repeats: Array) -> Result:
    times = integers(repeats)
    require(all(count >= 0 for count in times), "a count is negative")
    afford([(dim or 1) * (count or 1) for dim, count in zip(x.shape, times, strict=True)], x)
    return np.tile(x, times)


@computes("Pad")
def _pad(node: Node, x: Array, pads: Array, fill: Optional = None, axes: Optional = None) -> Result:
    padded = distinct_axes(range(x.ndim) if axes is None else integers(axes), x.ndim)
    amounts, mode = integers(pads), node.attribute("mode")
    require(x.ndim and len(amounts) == 2 * len(padded), "the pads do not fit the axes")
    require(mode in ("constant", "edge", "reflect", "wrap"), "unknown mode")
    crop, widths = [slice(None)] * x.ndim, [(0, 0)] * x.ndim
    for axis, begin, end in zip(padded, amounts, amounts[len(padded) :], strict=False):
        first, last = max(-begin, 0), x.shape[axis] - max(-end, 0)
        crop[axis], widths[axis] = slice(first, last), (max(begin, 0), max(end, 0))
        require(first <= last, "more is cropped than there is")
        require(mode != "reflect" or max(widths[axis]) < last - first, "the mirror image is too short")
    x = x[tuple(crop)]
    dims = [dim + sum(width) for dim, width in zip(x.shape, widths, strict=True)]
    afford(dims, x)
    if mode != "constant":
        require(x.size, "an empty tensor has no elements to repeat")
        return np.pad(x, widths, mode)
    if x.dtype == object:
        return None
    result = np.zeros(dims, x.dtype) if fill is None else np.full(dims, fill.reshape(()), x.dtype)
    result[tuple(slice(begin, begin + dim) for (begin, _), dim in zip(widths, x.shape, strict=True))] = x
    return result


@computes("Trilu")
def _trilu(node: Node, x: Array, k: Optional = None) -> Result:
    rows, columns = x.shape[-2:]
    if x.dtype == object:
        return None
    if not x.size:
        return x
    diagonal = 0 if k is None else min(max(k.item(), -rows), columns)
    return np.triu(x, diagonal) if node.attribute("upper") else np.tril(x, diagonal)


@computes("EyeLike")
def _eye_like(node: Node, x: Array) -> Result:
    rows, columns = x.shape
    return np.eye(rows, columns, node.attribute("k"), DTYPES.get(node.attribute("dtype"), DType.of(x.dtype)).numpy)


@computes("ConstantOfShape")
def _constant_of_shape(node: Node, shape: Array) -> Result:
    dims, fill = integers(shape), node.attribute("value")
    afford(dims)
    return np.broadcast_to(np.float32(0) if fill is None else fill.array.reshape(()), dims)


@computes("Range")
def _range(node: Node, start: Array, limit: Array, delta: Array) -> Result:
    same_type(start, limit, delta)
    if is_float(start) and start.itemsize < 4:
        return None
    first, last, step = start.item(), limit.item(), delta.item()
    count = max(math.ceil((float(last) - float(first)) / step), 0)
    afford([count])
    if not is_float(start):
        exact = len(range(first, last, step))
        require(count == exact, "runtimes count the steps in float64")
    # ONNX Runtime adds the step again and again, so rounding errors pile up.
    steps = np.full(count, step, start.dtype)
    steps[:1] = first
    return np.cumsum(steps, dtype=start.dtype)


@computes("DepthToSpace")
def _depth_to_space(node: Node, x: Array) -> Result:
    (batch, channels, height, width), block = x.shape, node.attribute("blocksize")
    depth = channels // block**2
    split, perm = {
        "DCR": ((block, block, depth), (0, 3, 4, 1, 5, 2)),
        "CRD": ((depth, block, block), (0, 1, 4, 2, 5, 3)),
    }[node.attribute("mode", "DCR")]
    require(block > 0 and channels % block**2 == 0, "the channels do not divide into blocks")
    return x.reshape(batch, *split, height, width).transpose(perm).reshape(batch, depth, height * block, width * block)


@computes("SpaceToDepth")
def _space_to_depth(node: Node, x: Array) -> Result:
    (batch, channels, height, width), block = x.shape, node.attribute("blocksize")
    require(block > 0 and height % block == width % block == 0, "the image does not divide into blocks")
    perm = {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[node.attribute("mode", "DCR")]
    blocks = x.reshape(batch, channels, height // block, block, width // block, block)
    return blocks.transpose(perm).reshape(batch, channels * block**2, height // block, width // block)
