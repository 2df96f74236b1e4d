"""The integers that stand for a layer's weight and bias."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from regraft import Array, Node, Tensor, Value
from regraft_passes.precision.int8.ranges import Site
from regraft_passes.precision.int8.steps import Kernel, Step
from regraft_passes.precision.layers import Moments
from regraft_passes.precision.rounding import Grid, energy, rounded

# Without VNNI, x86 adds two products of uint8 and int8 in 16 bits, which holds 2 * 255 * 64.
WIDEST_CODE = 64
_WIDEST_BIAS = 2**30  # the other half of int32 is for the sum of products
_SMALLEST_SCALE = 1e-20


@attrs.frozen(eq=False)
class Codes:
    """One stored weight, for all the layers that read it."""

    tensor: Tensor
    scales: Array  # by channel of the result; a scalar if the opset has no such thing
    biases: Mapping[Node, Array]  # in float, corrected for the mean error of the weight
    error: float  # the mean square that rounding the weight adds to a result, summed over the channels


def encode(steps: Sequence[Step], sites: Mapping[Value, Site], moments: Moments | None, by_channel: bool) -> Codes:
    """`moments` are those of the first step. If there are several, none has factors."""
    first = steps[0]
    kernel = kernel_of(first)
    rows, products = kernel.rows(), moments.products() if moments else None
    columns, channels = _factors(first, sites)
    rows = (rows * columns[:, None] / channels.reshape(*rows.shape[:2], 1)).astype(np.float32)
    if products is not None:
        products = products / (np.square(columns) if products.ndim == 2 else columns[:, None] * columns[:, :, None])
    scales = np.abs(rows).max(axis=2).ravel() / WIDEST_CODE
    biases = {step: _bias(step) / np.tile(channels, kernel.repeats) for step in steps}
    for step in steps:  # a nearly dead channel gets a coarser scale, so that its bias fits
        widest = np.abs(biases[step]).reshape(-1, len(scales)).max(axis=0)
        scales = np.maximum(scales, widest / sites[step.operands[0]].coding.scale / _WIDEST_BIAS)
    scales = np.maximum(scales if by_channel else np.full_like(scales, scales.max()), _SMALLEST_SCALE).astype("f4")
    grid = Grid(-WIDEST_CODE, WIDEST_CODE, rows.shape[2])
    result = rounded(rows, grid, products, scales.reshape(*rows.shape[:2], 1))
    error = result.real() - rows
    if kernel.repeats == 1 and (mean := _mean_run(first, sites, moments)) is not None:
        biases[first] = biases[first] - np.einsum("gnk,gk->gn", error, mean / columns).ravel()
    return Codes(
        Tensor.of(np.ascontiguousarray(kernel.stored(result.codes))),
        scales if by_channel else np.asarray(scales[0]),
        {step.node: bias for step, bias in biases.items()},
        energy(error * channels.reshape(*rows.shape[:2], 1), products),
    )


def activation_error(step: Step, sites: Mapping[Value, Site]) -> float:
    """What rounding the operand and the result adds, in the units of `Codes.error`."""
    kernel = kernel_of(step)
    noise = kernel.by_column(np.broadcast_to(sites[step.operands[0]].noise(), kernel.input_channels[1]))
    own = np.broadcast_to(sites[step.result].noise(), kernel.output_channels[1]).sum() if step.result else 0
    return float((np.square(kernel.rows(), dtype=np.float64).sum(axis=1) * noise).sum() + own)


def kernel_of(step: Step) -> Kernel:
    assert step.kernel is not None
    return step.kernel


def _factors(step: Step, sites: Mapping[Value, Site]) -> tuple[Array, Array]:
    """Those of the operand, as [groups, length], and those of the result."""
    kernel = kernel_of(step)
    before, after = sites[step.operands[0]].factors, sites[step.result].factors if step.result else None
    columns = kernel.by_column(np.ones(kernel.input_channels[1], np.float32) if before is None else before)
    return columns, np.ones(kernel.shape[kernel.axis], np.float32) if after is None else after


def _bias(step: Step) -> Array:
    port, count = step.bias_port, kernel_of(step).output_channels[1]
    value = port[0].inputs[port[1]] if port else None
    bias = value.const.array.ravel().astype(np.float64) if value and value.const else 0.0
    return np.broadcast_to(bias, count)


def _mean_run(step: Step, sites: Mapping[Value, Site], moments: Moments | None) -> Array | None:
    """The mean of what a row is multiplied with."""
    site = sites[step.operands[0]]
    if moments is not None:
        return moments.mean
    if step.node.op == "ConvTranspose" and site.axis is not None:
        return kernel_of(step).by_column(site.mean) / math.prod(step.node.attribute("strides") or ())
    return None
