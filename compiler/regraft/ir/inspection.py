"""What stepping, statistics and comparison need to know about the ops of a format."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType, Type

# The data of a value in the running frame; None for a value that is left out, not yet computed, or freed.
Lookup: TypeAlias = Callable[[Value | None], Any]


@attrs.frozen(eq=False)
class Quantization:
    """A grid: real = (code - zero point) * scale.

    The parameters are scalars, vectors along `axis`, or else arrays that broadcast against the tensor.
    `limits` are the lowest and the highest code, for a tensor that nothing reads but its quantizer.
    """

    scales: Array
    zero_points: Array
    axis: int | None = None
    limits: tuple[float, float] | None = None

    def spread(self, rank: int) -> tuple[Array, Array]:
        """The scales and zero points in float64, shaped to broadcast against a tensor of that rank."""
        scales, zeros = (np.asarray(item).astype(np.float64) for item in (self.scales, self.zero_points))
        if self.axis is None:
            return scales, zeros
        shape = (-1, *[1] * (rank - 1 - self.axis % rank))
        return scales.reshape(shape), zeros.reshape(shape)

    def dequantize(self, codes: Array) -> Array:
        scales, zeros = self.spread(codes.ndim)
        return np.asarray((codes.astype(np.float64) - zeros) * scales)

    def saturate(self, real: Array) -> Array:
        """Finite numbers are clamped to the range of the limits, and not rounded."""
        scales, zeros = self.spread(real.ndim)
        if self.limits is None or not np.all(scales > 0):
            return real
        low, high = ((code - zeros) * scales for code in self.limits)
        return np.where(np.isinf(real), real, np.clip(real, low, high))

    def quantize(self, real: Array, dtype: DType) -> Array:
        scales, zeros = self.spread(real.ndim)
        with np.errstate(all="ignore"):
            steps = real / scales
            codes = (steps if dtype.is_float else np.rint(steps)) + zeros
            return np.asarray(np.clip(codes, *dtype.limits)).astype(dtype.numpy)


@attrs.frozen(eq=False)
class WeightedSum:
    """A layer as `op(x, weights) + bias`. `convolution` is a model of the op, in float32; None is a matrix product."""

    x: Array
    weights: Array
    bias: Array | None = None  # it broadcasts against the result
    convolution: Callable[[], Model] | None = None


class Inspection:
    """Each format overrides what it has."""

    def quantization(self, value: Value, lookup: Lookup) -> Quantization | None:
        """The grid that the value lies on, or is about to be rounded to."""
        return None

    def weighted_sum(self, node: Node, lookup: Lookup) -> WeightedSum | None:
        """What a convolution or a linear layer adds up."""
        return None

    def is_fused(self, node: Node) -> bool:
        """Whether the op is a local function, or the format defines it by several others."""
        return False

    def definition(self, node: Node, types: Mapping[Value, Type]) -> Model | None:
        """A fused node as a model of its inner ops. Its inputs have the names of the node's, and these types."""
        return None

    def initial_state(self, node: Node, lookup: Lookup) -> Array:
        """What a node that reads state gives before the first write."""
        raise NotImplementedError
