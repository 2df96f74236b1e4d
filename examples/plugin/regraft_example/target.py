"""An imagined chip that convolves channels-last images. The entry point `regraft.targets` names this module."""

import numpy as np

from regraft import Const, Decline, DType, TensorType, Var, define_op, rule
from regraft.dialects.onnx import op
from regraft.targets import Target


def _type(x, w, b, strides, pads):
    if x.shape is None or w.shape is None:
        return TensorType(x.dtype, (None,) * 4)
    sizes = [(x.shape[1 + i] + pads[i] + pads[2 + i] - w.shape[i]) // strides[i] + 1 for i in range(2)]
    return TensorType(x.dtype, (x.shape[0], *sizes, w.shape[3]))


def _kernel(x, w, b, strides, pads):
    padded = np.pad(x, [(0, 0), pads[0::2], pads[1::2], (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[:2], axis=(1, 2))
    return np.einsum("nyxchw,hwco->nyxo", windows[:, :: strides[0], :: strides[1]], w) + b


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
def conv_to_nhwc(x, w, b, conv):
    """A Conv is a ConvNHWC between two Transposes."""
    y = ConvNHWC(
        op.Transpose(x, perm=[0, 2, 3, 1]),
        w.transpose(2, 3, 1, 0),
        np.zeros(len(w), w.dtype) if b is None else b,
        strides=conv.attribute("strides", [1, 1]),
        pads=conv.attribute("pads", [0, 0, 0, 0]),
    )
    return op.Transpose(y, perm=[0, 3, 1, 2])


def adds_floats(node):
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
