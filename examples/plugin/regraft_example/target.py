"""An imagined chip that convolves channels-last images. The entry point `regraft.targets` names this module."""

from collections.abc import Sequence

import numpy as np

from regraft import Array, Const, Decline, DType, Node, Replacement, TensorType, Value, Var, define_op, rule
from regraft.dialects.onnx import op
from regraft.targets import Target


def _type(x: TensorType, w: TensorType, b: TensorType, strides: Sequence[int], pads: Sequence[int]) -> TensorType:
    batch, *image, _ = x.shape or (None,) * 4
    *window, _, channels = w.shape or (None,) * 4
    sizes = [
        None if size is None or width is None else (size + pads[i] + pads[2 + i] - width) // strides[i] + 1
        for i, (size, width) in enumerate(zip(image, window, strict=True))
    ]
    return TensorType(x.dtype, (batch, *sizes, channels))


def _kernel(x: Array, w: Array, b: Array, strides: Sequence[int], pads: Sequence[int]) -> Array:
    padded = np.pad(x, [(0, 0), pads[0::2], pads[1::2], (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[:2], axis=(1, 2))
    return np.asarray(np.einsum("nyxchw,hwco->nyxo", windows[:, :: strides[0], :: strides[1]], w) + b)


# x is [batch, height, width, channels], and w is [height, width, channels in, channels out].
ConvNHWC = define_op("ConvNHWC", domain="com.example", type_rule=_type, kernel=_kernel)


# The convolutions that the chip has.
CONV = op.Conv(
    Var("x", dtype=DType.F32, rank=4),
    Const("w"),
    Const("b", optional=True),
    group=1,
    auto_pad="NOTSET",
    dilations=lambda steps: steps is None or set(steps) == {1},
).named("conv")


@rule(CONV, numerics="rounding")
def conv_to_nhwc(x: Value, w: Array, b: Array | None, conv: Node) -> Replacement:
    """A Conv is a ConvNHWC between two Transposes."""
    y = ConvNHWC(
        op.Transpose(x, perm=[0, 2, 3, 1]),
        w.transpose(2, 3, 1, 0),
        np.zeros(len(w), w.dtype) if b is None else b,
        strides=conv.attribute("strides", [1, 1]),
        pads=conv.attribute("pads", [0, 0, 0, 0]),
    )
    return op.Transpose(y, perm=[0, 3, 1, 2])


def adds_floats(node: Node) -> bool:
    if node.output.dtype is not DType.F32:
        raise Decline("the chip adds only float32")  # `regraft partition` prints this
    return True


CHIP = Target(
    "example-chip",
    ops={"Add": adds_floats},
    patterns=[CONV, op.Relu(CONV)],  # it has a Relu only as the last stage of a convolution
    passes=[conv_to_nhwc, "simplify-layout"],  # the second cancels the Transposes between two convolutions
    formats=["onnx"],
)
