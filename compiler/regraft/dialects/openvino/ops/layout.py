"""Kernels that only move elements, so they serve for arrays of numbers and of symbolic sizes alike.

Like every kernel, each returns None, or raises IndexError or ValueError, where it cannot vouch for the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft.dialects.openvino.ops.views import strided_indices
from regraft.ir import shapes
from regraft.ir.nodes import Node
from regraft.ir.types import Array

Kernel: TypeAlias = Callable[..., Array | list[Array] | None]


def integers(array: Array) -> list[int]:
    if array.dtype.kind not in "iu":
        raise ValueError("indices must be integers")
    return list(array.ravel().tolist())


def _reshape(node: Node, x: Array, shape: Array) -> Array | None:
    target = integers(shape)
    if node.attribute("special_zero"):
        target = [size or x.shape[axis] for axis, size in enumerate(target)]
    return x.reshape(target) if shape.ndim == 1 and min(target, default=0) >= -1 else None


def _squeeze(node: Node, x: Array, axes: Array | None = None) -> Array:
    if axes is None or not axes.size:
        return x.squeeze()
    return x.squeeze(tuple({axis % x.ndim for axis in integers(axes) if x.shape[axis] == 1}))


def _cut(length: int, start: Any, end: Any, step: int | None) -> slice:
    first, count = shapes.slice_span(length, start, end, step) or (None, None)
    if not isinstance(first, int) or not isinstance(count, int) or step is None:
        raise ValueError("runtimes differ on this slice")
    stop = first + count * step
    return slice(first, None if stop < 0 else stop, step) if count else slice(0)


def _slice(node: Node, x: Array, starts: Array, ends: Array, steps: Array, axes: Array | None = None) -> Array:
    cuts: list[Any] = [slice(None)] * x.ndim
    chosen = range(starts.size) if axes is None else integers(axes)
    for axis, *limits in zip(chosen, integers(starts), integers(ends), integers(steps), strict=True):
        cuts[axis] = _cut(x.shape[axis], *limits)
    return x[(*cuts, ...)]


def _strided_slice(node: Node, x: Array, starts: Array, ends: Array, steps: Array | None = None) -> Array | None:
    strides = [1] * starts.size if steps is None else integers(steps)
    indices = strided_indices(node, x.ndim, integers(starts), integers(ends), strides)
    if indices is None or any(index.start is None for index in indices):
        return None
    lengths = iter(x.shape)
    key: list[Any] = []
    for index in indices:
        if index.kind == "new":
            key.append(None)
        else:
            length = next(lengths)
            key.append(index.start if index.kind == "pick" else _cut(length, *index[1:]))
    return x[(*key, ...)]


def _gather(node: Node, x: Array, indices: Array, axis: Array) -> Array | None:
    if node.attribute("batch_dims") or indices.dtype.kind not in "iu" or not x.ndim:
        return None
    if node.version < 8 and (indices < 0).any():
        return None
    (along,) = integers(axis)
    taken = x.take(indices.reshape(-1), along)
    return taken.reshape(x.shape[: along % x.ndim] + indices.shape + x.shape[along % x.ndim + 1 :])


def _broadcast(node: Node, x: Array, shape: Array, axes: Array | None = None) -> Array | None:
    target, mode = tuple(integers(shape)), node.attribute("mode")
    if mode == "bidirectional":
        target = np.broadcast_shapes(x.shape, target)
    elif mode == "explicit" and axes is not None and integers(axes) == sorted(integers(axes)):
        lengths = dict(zip(integers(axes), x.shape, strict=True))
        x = x.reshape([lengths.get(axis, 1) for axis in range(len(target))])
    elif mode != "numpy":
        return None
    return np.broadcast_to(x, target)


def _split(node: Node, x: Array, axis: Array, lengths: Array | None = None) -> list[Array] | None:
    (along,) = integers(axis)
    if lengths is None:
        return np.split(x, len(node.outputs), along)
    parts = integers(lengths)
    if -1 in parts:
        parts[parts.index(-1)] = x.shape[along] - sum(parts) - 1
    if sum(parts) != x.shape[along] or min(parts) < 0:
        return None
    return np.split(x, np.cumsum(parts)[:-1], along)


def _pad(node: Node, x: Array, before: Array, after: Array, value: Array | None = None) -> Array | None:
    widths: Sequence[tuple[int, int]] = list(zip(integers(before), integers(after), strict=True))
    mode = node.attribute("pad_mode")
    if len(widths) != x.ndim or not math.prod(x.shape):
        return None
    if mode == "constant":
        return np.pad(x, widths, constant_values=0 if value is None else value.reshape(()))
    fits = all(max(pair) < length for pair, length in zip(widths, x.shape, strict=True))
    return np.pad(x, widths, mode) if mode == "edge" or (fits and mode in ("reflect", "symmetric")) else None


LAYOUT: dict[str, Kernel] = {
    "Identity": lambda node, x: x,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node, x, axes: np.expand_dims(x, tuple(integers(axes))),
    "Transpose": lambda node, x, order: x.transpose(integers(order) or None),
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "Gather": _gather,
    "Broadcast": _broadcast,
    "Tile": lambda node, x, repeats: np.tile(x, integers(repeats)),
    "Concat": lambda node, *parts: np.concatenate(parts, node.attribute("axis")),
    "Split": _split,
    "VariadicSplit": _split,
    "Pad": _pad,
}
