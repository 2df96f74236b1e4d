"""Convolutions and pools."""

from __future__ import annotations

from typing import Any

from regraft import Decline, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.onnxruntime import GEMM_TYPES
from regraft_passes.prelude.reshaping import all_fixed

x, y = Var("x", dtype=GEMM_TYPES), Var("y")
_global_pool = (op.GlobalAveragePool | op.GlobalMaxPool)(x).named("node")


@rule(_global_pool, numerics="rounding", lowers=True)
def global_pool_as_reduction(x: Value, node: Node) -> Replacement:
    """A global pool is a ReduceMean or ReduceMax over the axes after the channels."""
    axes = list(range(2, 2 + len(_image_sizes(x))))
    return (op.ReduceMax if node.op == "GlobalMaxPool" else op.ReduceMean)(x, axes=axes)


@rule(_global_pool, numerics="rounding", lowers=True)
def global_pool_as_window(x: Value, node: Node) -> Replacement:
    """A global pool over fixed sizes is a pool whose window is the whole image."""
    window = all_fixed(_image_sizes(x))
    if window is None or not all(window):
        raise Decline("the sizes of the image are not fixed numbers above 0")
    return (op.MaxPool if node.op == "GlobalMaxPool" else op.AveragePool)(x, kernel_shape=window)


def _image_sizes(x: Value) -> tuple[shapes.Dim, ...]:
    if len(shape_of(x)) < 3:
        raise Decline("it has no axis after the channels")
    return shape_of(x)[2:]


@rule(
    (op.Conv | op.ConvTranspose)(Var("x", rank=3), y, ...).named("node")
    | (op.MaxPool | op.AveragePool | op.LpPool)(Var("x", rank=3)).named("node"),
    numerics="rounding",
    lowers=True,
)
def window_in_two_dimensions(x: Value, node: Node) -> Replacement:
    """A 1-D convolution or pool is a 2-D one on an image of one row."""
    if any(value.uses for value in node.outputs[1:]):
        raise Decline("the positions of the maxima are read")
    changed: dict[str, Any] = {}
    for name, first in {
        "kernel_shape": 1,
        "strides": 1,
        "dilations": 1,
        "output_padding": 0,
        "output_shape": 1,
    }.items():
        if given := node.attributes.get(name):
            changed[name] = (first, given[-1])
    if pads := node.attributes.get("pads"):
        changed["pads"] = (0, pads[0], 0, pads[1])
    images = [op.Unsqueeze(value, axes=[2]) for value in node.dependencies()[:2]]
    return op.Squeeze(node.with_inputs(*images, *node.inputs[2:], **changed), axes=[2])


RULES = [global_pool_as_reduction, global_pool_as_window, window_in_two_dimensions]
