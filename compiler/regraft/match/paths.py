"""Chains of nodes that `through` has matched, and reasoning about axes along them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from regraft.errors import Decline
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Crop, Permute, Regroup
from regraft.ir.expr import Expression
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array


def per_channel(constant: Array, value: Value, axis: int) -> Array:
    """One number for each index of `axis`: what `constant` amounts to when it is broadcast against `value`.

    Declines if the constant varies along another axis, or would make the result larger than `value`.
    """
    if value.shape is None:
        raise Decline(f"the rank of {value} is not known")
    rank = len(value.shape)
    if constant.ndim > rank:
        raise Decline(f"the constant has more axes than {value}")
    axis %= rank
    channels = value.shape[axis]
    if not isinstance(channels, int):
        raise Decline(f"the size of axis {axis} of {value} is not known")
    for other, size in enumerate((1,) * (rank - constant.ndim) + constant.shape):
        if size != 1 and other != axis:
            raise Decline(f"the constant runs along axis {other}, and the channels are on axis {axis}")
    if constant.size not in (1, channels):
        raise Decline(f"the constant has {constant.size} numbers for {channels} channels")
    return constant.reshape(-1) if constant.size == channels else np.repeat(constant.reshape(-1), channels)


@attrs.frozen
class Path:
    """The nodes between `source` and `result`, in running order. It may be empty."""

    source: Value
    nodes: tuple[Node, ...]

    @property
    def result(self) -> Value:
        return self.nodes[-1].output if self.nodes else self.source

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def replay(self, source: Expression) -> Expression:
        """An expression for the same chain on another source."""
        for node in self.nodes:
            source = node.with_inputs(source, *node.operands[1:])
        return source

    def follow(self, axis: int) -> tuple[int, Sequence[int]]:
        """Where an axis of the source is in the result, and which of its indices are left there, in order."""
        shape = self.source.shape
        if not shape or not isinstance(length := shape[axis], int):
            raise Decline(f"the size of axis {axis} of {self.source} is not known")
        axis %= len(shape)
        kept = range(length)
        before = self.source
        for node in self.nodes:
            view = node.view
            if isinstance(view, Permute):
                axis = view.perm.index(axis)
            elif isinstance(view, Crop):
                kept = _cropped(kept, node, view, axis)
            elif isinstance(view, Regroup):
                axis = _regrouped(before, node, axis)
            else:
                raise Decline(f"it is not known where {node} puts the channels")
            before = node.output
        return axis, kept

    def per_channel(self, constant: Array, axis: int, fill: float = 0) -> Array:
        """As `per_channel` for a constant that meets the result, carried back to `axis` of the source.

        Channels that the path cuts away get `fill`.
        """
        if not self.nodes:
            return per_channel(constant, self.source, axis)
        final_axis, kept = self.follow(axis)
        numbers = np.full(self.source.shape[axis], fill, constant.dtype)  # type: ignore[index,arg-type]
        numbers[list(kept)] = per_channel(constant, self.result, final_axis)
        return numbers


def _cropped(kept: range, node: Node, crop: Crop, axis: int) -> range:
    if axis not in crop.cuts:
        return kept
    step = crop.cuts[axis][2]
    first, count = shapes.slice_span(len(kept), *crop.cuts[axis]) or (None, None)
    if not isinstance(first, int) or not isinstance(count, int) or step is None:
        raise Decline(f"{node} cuts the channels at places that are not constant")
    return kept[first::step][:count]


def _regrouped(before: Value, node: Node, axis: int) -> int:
    old, new = before.shape, node.output.shape
    if old is not None and new is not None:
        stride = sizes.product(old[axis + 1 :])
        for candidate, size in enumerate(new):
            if size == old[axis] and sizes.product(new[candidate + 1 :]) == stride:
                return candidate
    raise Decline(f"{node} does not provably keep the channel axis whole")
