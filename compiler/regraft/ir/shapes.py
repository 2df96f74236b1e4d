"""Shape arithmetic that both formats share. None stands for an unknown rank, size or element."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from regraft.errors import ShapeError
from regraft.ir import sizes
from regraft.ir.dialect import Crop, Permute, Sizes, View
from regraft.ir.nodes import Value
from regraft.ir.sizes import MAX_SIZE, Dim, Size, at_least, differ
from regraft.ir.types import Array, DType

Dims: TypeAlias = tuple[Dim | None, ...]


def numbers(value: Value | None) -> tuple[int, ...] | None:
    """The elements of a short integer tensor, if all are plain numbers."""
    elements = None if value is None else value.sizes
    if elements is None or not all(type(element) is int for element in elements):
        return None
    return elements  # type: ignore[return-value]


def elements(value: Value | None) -> Sizes | None:
    """The elements of a short integer tensor as far as they are known; None if not even their number is."""
    if value is None or value.sizes is not None:
        return value.sizes if value else None
    count = None if value.shape is None else sizes.product(value.shape)
    return (None,) * count if isinstance(count, int) and count <= 64 else None


def as_objects(value: Value) -> Array | None:
    """`elements` in the value's shape, so that NumPy's layout functions can move them."""
    flat = elements(value)
    if flat is None:
        return None
    array = np.empty(len(flat), object)
    array[:] = flat
    return array.reshape(value.shape)  # type: ignore[arg-type]


def axis_from_start(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"there is no axis {axis} at rank {rank}")
    return axis % rank


def unify(a: Dim | None, b: Dim | None) -> Dim | None:
    """Of two sizes that must be equal, the one about which more is known."""
    if a is None or b is None or a == b:
        return b if a is None else a
    if differ(a, b):
        raise ShapeError(f"sizes {a} and {b} must be equal")
    return a if isinstance(a, int) or (isinstance(b, Size) and a.weight <= b.weight) else b


def broadcast_shapes(shapes: Iterable[Dims | None]) -> Dims | None:
    result: Dims = ()
    for shape in shapes:
        if shape is None:
            return None
        if not result or shape == result:
            result = shape
        elif shape:
            pairs = itertools.zip_longest(reversed(result), reversed(shape), fillvalue=1)
            result = tuple(_broadcast_dim(a, b) for a, b in pairs)[::-1]
    return result


def _broadcast_dim(a: Dim | None, b: Dim | None) -> Dim | None:
    if a is None or b is None:
        known = b if a is None else a
        return known if known is not None and differ(known, 1) else None
    return sizes.broadcast(a, b)


def element_count(shape: Dims | None) -> Dim | None:
    return None if shape is None or None in shape else sizes.product(shape)  # type: ignore[arg-type]


def reshaped(shape: Dims | None, target: Sizes, zero_copies: bool, nonzero: Callable[[Dim], None]) -> Dims:
    """The result of a Reshape. `nonzero` is told of each size that cannot be 0 if the op is to succeed."""
    wildcard = target.index(-1) if -1 in target else None
    dims: list[Dim | None] = []
    for axis, dim in enumerate(target):
        if axis == wildcard or dim is None or not at_least(dim, 0 if wildcard is None else -MAX_SIZE):
            dims.append(None)  # it may be -1
        elif not zero_copies:
            dims.append(dim)
        elif shape is not None and axis >= len(shape):
            nonzero(dim)  # a 0 would ask to copy an axis that is not there
            dims.append(dim)
        elif shape is not None and (copied := shape[axis]) is not None:
            dims.append(sizes.unless_zero(dim, copied))
        else:
            dims.append(dim if differ(dim, 0) else None)
    total = element_count(shape)
    open_axes = [axis for axis, dim in enumerate(dims) if dim is None]
    rest = sizes.product(dim for dim in dims if dim is not None)
    if wildcard is not None and zero_copies:
        nonzero(rest)
    if total is None or len(open_axes) > 1:
        return tuple(dims)
    if not open_axes:
        unify(total, rest)
    elif differ(rest, 0) or (wildcard is not None and zero_copies):
        if isinstance(total, int) and isinstance(rest, int) and (rest == 0 or total % rest):
            raise ShapeError(f"{total} elements do not divide into parts of {rest}")
        dims[open_axes[0]] = total // rest
    elif wildcard is not None:
        dims[wildcard] = sizes.exact_quotient(total, rest)
    return tuple(dims)


def squeezed(shape: Dims, axes: Sequence[int] | None) -> Dims | None:
    if axes is None:
        decided = all(dim is not None and (dim == 1 or differ(dim, 1)) for dim in shape)
        return tuple(dim for dim in shape if dim != 1) if decided else None
    dropped = {axis_from_start(axis, len(shape)) for axis in axes}
    for axis in dropped:
        unify(shape[axis], 1)
    return tuple(dim for axis, dim in enumerate(shape) if axis not in dropped)


def unsqueezed(shape: Dims, axes: Sequence[int]) -> Dims:
    rank = len(shape) + len(axes)
    added = {axis_from_start(axis, rank) for axis in axes}
    if len(added) != len(axes):
        raise ShapeError(f"the axes {list(axes)} repeat")
    rest = iter(shape)
    return tuple(1 if axis in added else next(rest) for axis in range(rank))


def permuted(shape: Dims | None, perm: Sequence[int]) -> Dims:
    if sorted(perm) != list(range(len(perm) if shape is None else len(shape))):
        raise ShapeError(f"{list(perm)} is not a permutation of the axes")
    return tuple(None if shape is None else shape[axis] for axis in perm)


def concatenated(shapes: Sequence[Dims | None], axis: int) -> Dims | None:
    known = [shape for shape in shapes if shape is not None]
    if not known:
        return None
    if any(len(shape) != len(known[0]) for shape in known):
        raise ShapeError("the ranks of the parts differ")
    axis = axis_from_start(axis, len(known[0]))
    lengths = [shape[axis] for shape in known]
    length = None if len(known) < len(shapes) or None in lengths else functools.reduce(operator.add, lengths)
    # Runtimes skip an empty part without looking at its other sizes.
    filled = [shape for shape in known if all(dim is not None and differ(dim, 0) for dim in shape)]
    dims: list[Dim | None] = []
    for index, column in enumerate(zip(*(filled or known), strict=True)):
        if index == axis:
            dims.append(length)
        elif filled or len(set(column)) == 1 or not any(0 in shape for shape in known):
            dims.append(functools.reduce(unify, column))
        else:
            dims.append(None)
    return tuple(dims)


def reduced(shape: Dims, axes: Iterable[int], keep: bool) -> Dims:
    gone = {axis_from_start(axis, len(shape)) for axis in axes}
    return tuple(1 if axis in gone else dim for axis, dim in enumerate(shape) if keep or axis not in gone)


def multiplied(a: Dims | None, b: Dims | None) -> Dims | None:
    """The shape of NumPy's matmul."""
    if a is None or b is None:
        return None
    if not a or not b:
        raise ShapeError("a scalar cannot be multiplied as a matrix")
    unify(a[-1], b[-2] if len(b) > 1 else b[0])
    batch = broadcast_shapes([a[:-2], b[:-2]]) or ()
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def slice_span(length: Dim, start: Dim | None, end: Dim | None, step: int | None) -> tuple[Dim, Dim] | None:
    """The first index and the count of a slice of an axis, clamped as ONNX and OpenVINO clamp."""
    if start is None or end is None or not step:
        return None
    if step == 1 and start == 0 and (end == length or (isinstance(end, int) and end >= MAX_SIZE)):
        return 0, length
    low, high = (0, length) if step > 0 else (-1, length - 1)
    first, last = _clamped(start, length, 0, high), _clamped(end, length, low, high)
    if first is None or last is None:
        return None
    if step < 0 and not (
        isinstance(end, int) and end < MAX_SIZE and (at_least(start, 0) or at_least(length + start, 0) or start == -1)
    ):
        return None  # runtimes disagree on a backward slice whose limits lie outside the axis
    distance = last - first if step > 0 else first - last
    return first, sizes.maximum((distance + (abs(step) - 1)) // abs(step), 0)


def _clamped(index: Dim, length: Dim, low: Dim, high: Dim) -> Dim | None:
    if isinstance(index, int) and abs(index) >= MAX_SIZE:
        return high if index > 0 else low
    if at_least(index, 0):
        return sizes.minimum(index, high)
    if at_least(-1, index):
        return sizes.minimum(sizes.maximum(index + length, low), high)
    return None


def apply_view(view: View | None, data: Array) -> Array | None:
    """What a Permute or a Crop with plain numbers makes of an array."""
    if isinstance(view, Permute):
        return data.transpose(view.perm)
    if not isinstance(view, Crop):
        return None
    for axis, (start, end, step) in view.cuts.items():
        first, count = slice_span(data.shape[axis], start, end, step) or (None, None)
        if not isinstance(first, int) or not isinstance(count, int) or step is None:
            return None
        data = data.take([first + step * index for index in range(count)], axis)
    return data


def range_length(start: Dim | None, limit: Dim | None, step: Dim | None) -> Dim | None:
    if start is None or limit is None or not isinstance(step, int) or step == 0:
        return None
    distance = limit - start if step > 0 else start - limit
    return sizes.maximum((distance + (abs(step) - 1)) // abs(step), 0)


def window_count(length: Dim | None, kernel: Dim | None, stride: int, dilation: int, padding: int) -> Dim | None:
    """The output size of a convolution along one axis; `padding` is that of both sides together."""
    if length is None or kernel is None or stride < 1:
        return None
    return (length + padding - (dilation * (kernel - 1) + 1)) // stride + 1


def decided(true: bool, false: bool) -> int | None:
    """1 for a condition that is proven true, 0 for one that is proven false, and None without a proof."""
    if true:
        return 1
    return 0 if false else None


def cast_size(size: Dim | None, dtype: DType | None) -> Dim | None:
    """The size after a cast to `dtype`; unknown if it could wrap around."""
    if size is None or dtype is None:
        return None
    if dtype is DType.BOOL:
        return decided(differ(size, 0), size == 0)
    low, high = sizes.bounds(size)
    if dtype is DType.I64 and isinstance(size, Size):
        # Products of sizes count elements of tensors that exist; only a huge number in a sum makes them wrap.
        return size if all(abs(factor) <= 2**40 for factor in size.terms.values()) else None
    return size if dtype.limits[0] <= low and high <= dtype.limits[1] else None
