"""A Pad becomes the padding of the convolution or pool that reads it."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import FLOATS, Array, Const, Decline, Expression, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op


def _padded(x: Any) -> Expression:
    """The rules take the labels x, pads, fill and axes from this pattern."""
    return op.Pad(x, Const("pads", rank=1), Const("fill", optional=True), Const("axes", optional=True), mode="constant")


_pad = _padded(Var("x", dtype=FLOATS))


def _example(fill: str, reader: str) -> str:
    return f"""<ir_version: 10, opset_import: ["": 18]>
    padded (float[n, 1, 5] x) => (float[n, 1, 6] y)
    <int64[6] pads = {{0, 0, 1, 0, 0, 2}}, float fill = {{{fill}}}, float[1, 1, 3] w = {{1, -2, 3}}> {{
        wide = Pad(x, pads, fill)
        y = {reader}
    }}"""


@rule(
    op.Conv(_pad, Var("w"), Var("b", optional=True)).named("conv"),
    numerics="rounding",
    examples=[_example("0", "Conv(wide, w)")],
)
def pad_into_conv(
    x: Value, pads: Array, fill: Array | None, axes: Array | None, w: Value, b: Value | None, conv: Node
) -> Replacement:
    """Conv(Pad(x)) is a Conv with more padding, if the Pad adds zeros around the spatial axes."""
    _check_fill(fill, 0)
    return conv.with_inputs(x, w, b, pads=_total_pads(conv, x, pads, axes), auto_pad=None)


_INTEGER_CONV = """g (uint8[n, 1, 2, 3] x) => (int32[n, 1, 3, 3] y)
    <int64[8] pads = {0, 0, 1, 0, 0, 0, 1, 1}, uint8 zero = {7}, uint8[1, 1, 2, 2] w = {1, 2, 3, 4}> {
    wide = Pad(x, pads, zero)  y = ConvInteger(wide, w, zero) }"""


@rule(
    (op.ConvInteger | op.QLinearConv)(_padded(Var("x")), ...).named("conv"), numerics="exact", examples=[_INTEGER_CONV]
)
def pad_into_integer_conv(x: Value, pads: Array, fill: Array | None, axes: Array | None, conv: Node) -> Replacement:
    """A ConvInteger or QLinearConv takes in a Pad that fills with its input's zero point, as its own padding does."""
    zero_point = (*conv.inputs, None)[2]
    if zero_point is not None and (zero_point.const is None or zero_point.const.size != 1):
        raise Decline("the zero point is not one constant number")
    _check_fill(fill, zero_point.const.array.item() if zero_point and zero_point.const else 0)
    return conv.with_inputs(x, *conv.inputs[1:], pads=_total_pads(conv, x, pads, axes), auto_pad=None)


@rule(
    op.AveragePool(_pad).named("pool"),
    numerics="rounding",
    examples=[_example("0", "AveragePool<kernel_shape=[3]>(wide)")],
)
def pad_into_average_pool(x: Value, pads: Array, fill: Array | None, axes: Array | None, pool: Node) -> Replacement:
    """AveragePool(Pad(x)) is an AveragePool that counts its padding, if the Pad adds zeros.

    A pool that has padding which it does not count stays.
    """
    _check_fill(fill, 0)
    if any(pool.attribute("pads", ())) and not pool.attribute("count_include_pad"):
        raise Decline("the pool does not count its own padding")
    total = _pool_pads(pool, x, pads, axes)
    if not pool.attribute("count_include_pad") and _may_overhang(pool):
        raise Decline("a window could be larger than the padded image")
    return pool.with_inputs(x, pads=total, auto_pad=None, count_include_pad=1)


@rule(op.MaxPool(_pad).named("pool"), numerics="exact", examples=[_example("-inf", "MaxPool<kernel_shape=[3]>(wide)")])
def pad_into_max_pool(x: Value, pads: Array, fill: Array | None, axes: Array | None, pool: Node) -> Replacement:
    """MaxPool(Pad(x)) is a MaxPool with more padding, if the Pad adds -inf. Zeros could be the maximum of a window."""
    _check_fill(fill, -np.inf)
    if len(pool.outputs) > 1:
        raise Decline("its indices count the padding")
    return pool.with_inputs(x, pads=_pool_pads(pool, x, pads, axes), auto_pad=None)


def _check_fill(fill: Array | None, wanted: float) -> None:
    if not np.all((0 if fill is None else fill) == wanted):
        raise Decline(f"the Pad does not fill with {wanted}")


def _may_overhang(pool: Node) -> bool:
    """With a stride, ONNX Runtime makes one window of an axis that is too short, and may count what sticks out."""
    shape = pool.dependencies()[0].shape or ()
    axes = zip(shape[2:], pool.attribute("kernel_shape"), pool.attribute("strides", ()), strict=False)
    return any(stride > 1 and not shapes.at_least(size, window) for size, window, stride in axes)


def _total_pads(node: Node, x: Value, pads: Array, axes: Array | None) -> list[int]:
    """The `pads` attribute that stands for both paddings."""
    if node.attribute("auto_pad") not in ("NOTSET", "VALID"):
        raise Decline(f"{node} works out its own padding")
    sides = pads.reshape(2, -1)
    if axes is not None:
        if x.rank is None:
            raise Decline(f"the rank of {x} is not known")
        sides = np.zeros((2, x.rank), np.int64)
        sides[:, axes] = pads.reshape(2, -1)
    if (sides < 0).any():
        raise Decline("the Pad crops")
    if sides[:, :2].any():
        raise Decline("the Pad adds to the batch or the channels")
    own = node.attribute("pads", 0) if node.attribute("auto_pad") == "NOTSET" else 0
    return [int(size) for size in sides[:, 2:].reshape(-1) + own]


def _pool_pads(pool: Node, x: Value, pads: Array, axes: Array | None) -> list[int]:
    if pool.attribute("ceil_mode") or any(step != 1 for step in pool.attribute("dilations", ())):
        raise Decline("a window could lie in the padding alone")
    total = _total_pads(pool, x, pads, axes)
    # `total` lists the start of each axis and then the end of each, so what it is compared with is listed twice.
    if any(size >= window for size, window in zip(total, pool.attribute("kernel_shape") * 2, strict=True)):
        raise Decline("a window could lie in the padding alone")
    if x.shape is None or any(
        added and not shapes.at_least(size, 1) for size, added in zip(x.shape[2:] * 2, total, strict=True)
    ):
        raise Decline(f"{x} could be empty, and ONNX Runtime pools that only once it is padded")
    return total


RULES = [pad_into_conv, pad_into_integer_conv, pad_into_average_pool, pad_into_max_pool]
