"""A constant that is added after a convolution becomes its bias, and its filter becomes one dense constant."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import (
    FLOATS,
    Array,
    Const,
    Crop,
    Decline,
    DType,
    Expression,
    Model,
    Node,
    Pass,
    Path,
    Permute,
    Replacement,
    TensorType,
    Value,
    Var,
    generic,
    per_channel,
    rule,
    through,
)
from regraft.dialects.onnx import op
from regraft.dialects.openvino import new_model
from regraft.dialects.openvino import op as ov_op
from regraft_passes.prelude.affine import merged_terms

x = Var("x", dtype=FLOATS)
_CONV = op.Conv | op.ConvTranspose
_VIEWS = op.Transpose | op.Slice | op.Identity | op.Reshape | op.Squeeze | op.Unsqueeze
_IR_CONV = (
    ov_op.Convolution | ov_op.GroupConvolution | ov_op.ConvolutionBackpropData | ov_op.GroupConvolutionBackpropData
)
_IR_VIEWS = (
    ov_op.Transpose
    | ov_op.Slice
    | ov_op.StridedSlice
    | generic.Identity
    | ov_op.Reshape
    | ov_op.Squeeze
    | ov_op.Unsqueeze
)

_EXAMPLE = """g (float[1, 2, 3] x) => (float[1, 3, 2] y) <float[2, 3, 1] stored = {1, -2, 3, 0.5, 4, -1},
    float[2] c = {0.25, -3}, int64[1] last = {2}, int64[1] end = {-9}, int64[1] axis = {1}, int64[1] step = {-2}> {
    w = Transpose<perm = [1, 0, 2]>(stored)  a = Conv(x, w)
    s = Slice(a, last, end, axis, step)  t = Transpose<perm = [0, 2, 1]>(s)  y = Add(t, c) }"""


def _ir_example() -> Model:
    model = new_model()
    data = model.graph.add_input("x", TensorType(DType.F32, (1, 2, 3)))
    stored = ov_op.Convert(np.array([[[1], [-2], [3]], [[0.5], [4], [-1]]], np.float16), destination_type=DType.F32)
    biased = ov_op.Convolution(data, ov_op.Transpose(stored, [1, 0, 2])) + np.array([[[1], [2], [3]]], np.float32)
    result = ov_op.Transpose(ov_op.Slice(biased, [2], [-9], [-2], [1]), [0, 2, 1]) + np.array([0.25, -3], np.float32)
    model.graph.set_outputs([model.graph.add(result, name="y")])
    return model


def _constant(name: str, views: Any, at_least: int = 0) -> Expression:
    """The pattern of a constant behind any views.

    It brings two labels. For the name "c", `c` is the array as it is stored, and `c_views` the Path of the views.
    """
    return through(Const(name), views, name=f"{name}_views", at_least=at_least)


def _viewed(array: Array, views: Path) -> Array:
    """What the views make of the array."""
    for node in views:
        view, shape = node.view, node.output.shape
        if view is None or shape is None or not all(isinstance(size, int) for size in shape):
            raise Decline(f"what {node} makes of the constant is not known")
        if isinstance(view, Permute):
            array = array.transpose(view.perm)
        elif isinstance(view, Crop):
            for axis in view.cuts:
                array = array.take(Path(node.inputs[0], (node,)).follow(axis)[1], axis)  # type: ignore[arg-type]
        else:
            array = array.reshape(shape)  # type: ignore[arg-type]
    return array


def _new_bias(old: Array | None, added: Array, path: Path) -> Array:
    """One number for each channel of the convolution: `old`, and what `added` gives those that `path` keeps."""
    bias = path.per_channel(added, axis=1).astype(np.float64)
    if old is not None and old.shape != bias.shape:
        raise Decline(f"the bias has the shape {list(old.shape)}, and there are {bias.size} channels")
    with np.errstate(all="ignore"):
        return bias if old is None else merged_terms(old.astype(np.float64), bias, path.result.dtype)


def _stored_like(array: Array, weight: Value) -> Expression | Array:
    """`array` in 16 bits behind a Convert, if `weight` is stored that way and no digit is lost."""
    if weight.producer is not None and (stored := weight.producer.inputs[0]) and stored.dtype:
        with np.errstate(all="ignore"):
            compact = array.astype(stored.dtype.numpy)
        if np.array_equal(compact.astype(array.dtype), array, equal_nan=True):
            return weight.producer.with_inputs(compact)
    return array


def _dense_filter(w: Array, w_views: Path, conv: Node) -> Expression:
    convert = w_views.source.producer
    if convert is not None and (stored := convert.inputs[0]) and len(stored.uses) > 1:
        raise Decline(f"the weight {stored} has other readers, so the file would hold it twice")
    return conv.with_inputs(conv.inputs[0], _stored_like(_viewed(w, w_views), w_views.source), *conv.inputs[2:])


_conv = _CONV(x, Var("w"), Const("b", optional=True)).named("conv")


@rule(through(_conv, _VIEWS, name="path") + _constant("c", _VIEWS), numerics="rounding", examples=[_EXAMPLE])
def conv_bias(x: Value, w: Value, b: Array | None, c: Array, c_views: Path, conv: Node, path: Path) -> Replacement:
    """views(Conv(x, w, b)) + c is views(Conv(x, w, b + c)), if c varies along the channels only."""
    return path.replay(conv.with_inputs(x, w, _new_bias(b, _viewed(c, c_views), path)))


_ir_conv = _IR_CONV(x, ...).named("conv")
_ir_biased = through(_ir_conv + _constant("b", _IR_VIEWS) | _ir_conv, _IR_VIEWS, name="path")


@rule(_ir_biased + _constant("c", _IR_VIEWS), numerics="rounding", examples=[_ir_example])
def ir_conv_bias(b: Array | None, b_views: Path | None, c: Array, c_views: Path, conv: Node, path: Path) -> Replacement:
    """views(Convolution + b) + c is views(Convolution + (b + c)), if b and c vary along the channels only.

    The sum has the shape [1, C, 1, ...] and follows the convolution directly, which is how IR spells a bias.
    """
    result = conv.output
    for value in (result, path.source, *(node.output for node in path)):
        readers = [reader for reader, _ in value.uses]
        if value is result:  # the convolution itself stays, so its shape may still be read
            readers = [reader for reader in readers if not reader.facts.reads_only_shape]
        if len(readers) > 1:
            raise Decline(f"{value} is also {'an output' if value.is_output else 'read by another layer'}")
    old = None if b is None or b_views is None else per_channel(_viewed(b, b_views), result, axis=1)
    bias = _new_bias(old, _viewed(c, c_views), path).reshape(1, -1, *[1] * ((result.rank or 0) - 2))
    if old is None and not path and not c_views and (c.size == 1 or c.shape == bias.shape):
        raise Decline("the Add is the convolution's bias already")
    return path.replay(result + _stored_like(bias, c_views.source))


@rule(_CONV(Var("x"), _constant("w", _VIEWS, 1), ...).named("conv"), numerics="exact", examples=[_EXAMPLE])
def dense_filter(w: Array, w_views: Path, conv: Node) -> Replacement:
    """A convolution's filter that is a transposed, sliced or reshaped constant is stored as one constant."""
    return _dense_filter(w, w_views, conv)


@rule(_IR_CONV(Var("x"), _constant("w", _IR_VIEWS, 1), ...).named("conv"), numerics="exact", examples=[_ir_example])
def ir_dense_filter(w: Array, w_views: Path, conv: Node) -> Replacement:
    """A convolution's filter that is a transposed, sliced or reshaped constant is stored as one constant.

    A 16-bit one stays behind its Convert.
    """
    return _dense_filter(w, w_views, conv)


PASSES = [
    Pass(
        "fuse-conv-bias",
        [conv_bias, ir_conv_bias, dense_filter, ir_dense_filter],
        doc="Make a constant that is added after a convolution its bias, also past Slice and Transpose.",
    )
]
