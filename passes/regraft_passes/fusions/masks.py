"""The mask of an Attention: all that the written form does to its scores, as one term that is added.

The two forms differ on a row that is wholly masked:

    the row holds         written out                      Attention
    the lowest float      the average of the values        zeros in ONNX Runtime
    only -inf             NaN, or zeros after an IsNaN     zeros
"""

from __future__ import annotations

import math
from typing import Any, cast

import attrs
import numpy as np

from regraft import Decline, DType, Expression, Value, shapes
from regraft.dialects.onnx import op
from regraft_passes.fusions.ranges import Ranges

Shape = tuple[shapes.Dim, ...]

# A product with this moves a float32 one step towards zero, so the lowest one is no longer taken for -inf.
_ALMOST_ONE = np.nextafter(np.float32(1), np.float32(0))


@attrs.frozen
class Mask:
    """An expression with its shape, and lower bounds on its numbers."""

    data: Any
    shape: Shape
    first: float  # on the first number of each row, which a causal mask never hides
    largest: float  # on the largest number of each row
    finite: float  # on all finite numbers

    @staticmethod
    def of(value: Value) -> Mask:
        ranges, weight = Ranges(), value.weight
        first = largest = ranges.of(value, first=True)[0]
        if weight is not None and weight.shape and weight.size:
            largest = max(first, float(np.nan_to_num(weight.array.max(axis=-1).min(), nan=first, neginf=-math.inf)))
        return Mask(value, _broadcast(value.shape), first, largest, ranges.lowest_finite(value))

    def plus(self, other: Mask) -> Mask:
        first, finite = _sum(self.first, other.first), _sum(self.finite, other.finite)
        return Mask(self.data + other.data, _broadcast(self.shape, other.shape), first, first, finite)

    def filled(self, condition: Value, hides: bool, fill: Value) -> Mask:
        """With `fill` in the places where the condition is `hides`."""
        filling = Mask.of(fill)
        is_first_shown = Ranges().of(condition, first=True) == ((0, 0) if hides else (1, 1))
        first = self.first if is_first_shown else min(self.first, filling.first)
        data = op.Where(condition, fill, self.data) if hides else op.Where(condition, self.data, fill)
        shape = _broadcast(self.shape, condition.shape, fill.shape)
        return Mask(data, shape, first, first, min(self.finite, filling.finite))

    def reshaped(self, data: Any, shape: Shape) -> Mask:
        """The same rows in another arrangement."""
        return attrs.evolve(self, data=data, shape=shape)

    def keeping_masked_rows(self, dtype: DType, gives_zeros: bool) -> Mask:
        """The mask with which an Attention treats wholly masked rows as the written form does.

        `gives_zeros` says that the written form puts zeros in the place of NaN weights.
        """
        lowest = dtype.limits[0]
        if self.largest > lowest / 2:
            return self
        factor: Any = None
        if self.finite <= lowest / 2:
            if dtype is not DType.F32:
                raise Decline(f"a row could be wholly masked, and in {dtype} its result depends on rounding")
            factor = _ALMOST_ONE
        if self.largest < lowest and not gives_zeros:
            # A row of -inf becomes one of +inf, for which Attention gives NaN too.
            best = op.ReduceMax(self.data, [-1]) if self.shape else self.data
            factor = op.Where(op.Equal(best, -math.inf), *(np.array(n, dtype.numpy) for n in (-1, factor or 1)))
        return self if factor is None else self.reshaped(self.data * factor, self.shape)

    def for_scores(self, scores: Shape, lengths: Any) -> Expression:
        """With a number for each pair of query and key, as ONNX Runtime wants it. `lengths` counts those two.

        The mask cannot add keys on a run that succeeds, since the weights must then fit the values.
        """
        if _broadcast(scores, self.shape)[:-1] != scores[:-1]:
            raise Decline("the mask could make the scores larger")
        mask = self.data if self.shape[-2:] == scores[-2:] else op.Expand(self.data, lengths)
        return op.Unsqueeze(mask, [1]) if len(self.shape) == len(scores) == 3 else mask


NO_MASK = Mask(0.0, (), 0, 0, 0)


def _sum(a: float, b: float) -> float:
    return -math.inf if -math.inf in (a, b) else a + b


def _broadcast(*known: Shape | None) -> Shape:
    shape = shapes.broadcast_shapes(known)
    if shape is None or None in shape:
        raise Decline("the shape of the mask is not known")
    return cast(Shape, shape)
