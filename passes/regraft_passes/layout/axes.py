"""Axes of size 1 that a neighbouring op can add or drop by itself, and ops that pad or repeat nothing."""

from __future__ import annotations

import numpy as np

from regraft import Array, Const, Decline, Node, Replacement, Value, Var, generic, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.layout.slices import taken_range
from regraft_passes.prelude.onnxruntime import check_gatherable, check_no_quantizer_crosses
from regraft_passes.prelude.regrouping import REGROUPS

x = Var("x")
_MOST_AXES = 32
_REDUCE = op.ReduceSum | op.ReduceMean | op.ReduceMax | op.ReduceMin | op.ReduceProd | op.ReduceL1 | op.ReduceL2
_KEPT = """g (float[n, 3, 2] x) => (float[n, 1, 2] y, float[n, 3] z) <int64[1] one = {1}, int64[1] last = {-1}> {
    a = ReduceSum<keepdims = 0>(x, one)  y = Unsqueeze(a, one)  b = ReduceMax(x, last)  z = Squeeze(b, last) }"""


@rule(REGROUPS(_REDUCE(x, Const("axes")).named("reduce"), ...).named("node"), numerics="exact", examples=[_KEPT])
def reduce_keepdims(x: Value, axes: Array, reduce: Node, node: Node) -> Replacement:
    """A reduction needs no reshape that puts back or drops just the reduced axes, since `keepdims` can do that."""
    if not x.shape or not axes.size:
        raise Decline("the reduced axes are not known")
    reduced = {int(axis) % len(x.shape) for axis in axes.flat}
    keep = not reduce.attribute("keepdims")
    if keep:
        shape = tuple(1 if axis in reduced else dim for axis, dim in enumerate(x.shape))
    else:
        shape = tuple(dim for axis, dim in enumerate(x.shape) if axis not in reduced)
    if node.output.shape != shape:
        raise Decline(f"{node} gives another shape than keepdims={int(keep)} would")
    return reduce.with_inputs(x, axes, keepdims=int(keep))


_PICKED = """g (float[n, 3, 2] x) => (float[n, 1, 2] y, float[n, 2] z)
    <int64 i = {-1}, int64[1] one = {1}, int64[1] two = {2}> {
    a = Gather<axis = 1>(x, i)  y = Unsqueeze(a, one)  b = Slice(x, one, two, one)  z = Squeeze(b, one) }"""


@rule(REGROUPS(op.Gather(x, Const("indices")).named("gather"), ...).named("node"), numerics="exact", examples=[_PICKED])
def reshaped_gather(x: Value, indices: Array, gather: Node, node: Node) -> Replacement:
    """A reshape of only the gathered axes is a Gather with reshaped indices."""
    shape = node.output.shape
    if not x.shape or shape is None or len(gather.output.uses) > 1:
        raise Decline("a rank is not known, or the Gather has another reader")
    axis = gather.attribute("axis") % len(x.shape)
    end = len(shape) - (len(x.shape) - axis - 1)
    middle = [dim for dim in shape[axis:end] if isinstance(dim, int)]
    if (*x.shape[:axis], *middle, *x.shape[axis + 1 :]) != shape or shapes.product(middle) != indices.size:
        raise Decline(f"{node} changes other axes too")
    return gather.with_inputs(x, indices.reshape(middle))


@rule(REGROUPS(op.Slice(x, ...).named("cut"), ...).named("node"), numerics="exact", examples=[_PICKED])
def squeezed_slice(x: Value, cut: Node, node: Node) -> Replacement:
    """A Slice of one index whose axis is then dropped is a Gather."""
    axis, taken = taken_range(cut)
    if x.shape is None or len(taken) != 1 or node.output.shape != (*x.shape[:axis], *x.shape[axis + 1 :]):
        raise Decline("it does not take one index and drop that axis")
    if axis == len(x.shape) - 1 and axis > 0:
        raise Decline("a Gather of single elements is slower than a Slice")
    check_gatherable(x)
    check_no_quantizer_crosses(x, [node.output])
    return op.Gather(x, taken[0], axis=axis)


@rule(op.Pad(x, 0, ...) | op.Tile(x, 1), numerics="exact")
def nothing_added(x: Value) -> Value:
    """A Pad by 0, or a Tile of 1, is x."""
    return x


_WHOLE = """g (float[n, 3] x) => (float[n, 3] y, float[n, 3] z) <int64[3] all = {0, 1, 2}, int64[1] one = {3}> {
    a = Gather<axis = 1>(x, all)  y = Relu(a)  b = Split<axis = 1>(x, one)  z = Neg(b) }"""


@rule(op.Split(x, ...).outputs(1)[0], numerics="exact", examples=[_WHOLE])
def single_split(x: Value) -> Value:
    """A Split into one part is x."""
    return x


@rule(op.Gather(x, Const("indices", rank=1)).named("gather"), numerics="exact", examples=[_WHOLE])
def whole_gather(x: Value, indices: Array, gather: Node) -> Value:
    """A Gather of every index in order is x."""
    if x.shape is None or x.shape != gather.output.shape or indices.tolist() != list(range(indices.size)):
        raise Decline("it does not take every index in order")
    return x


@rule(generic.Expand(generic.Expand(x, ...), Var("shape"), ...).named("outer"), numerics="exact")
def expand_pair(x: Value, shape: Value, outer: Node) -> Replacement:
    """Of two Expands in a row, the second is enough if it gives the whole shape by itself."""
    if (
        shape.sizes is None
        or None in shape.sizes
        or shapes.broadcast_shapes([x.shape, shape.sizes]) != outer.output.shape
    ):
        raise Decline("the first one may add to the shape")
    return outer.with_inputs(x, *outer.inputs[1:])


_UNRANKED = """g (float[n, m] x) => (float[] y, float[] z) <int64[1] first = {0}, int64[1] last = {-1}> {
    s = Squeeze(x)  a = Unsqueeze(s, first)  y = Unsqueeze(a, first)
    b = Unsqueeze(s, last)  z = Unsqueeze(b, last) }"""
_unranked = Var("x", where=lambda value: value.shape is None)


@rule(
    op.Unsqueeze(op.Unsqueeze(_unranked, Const("inner", rank=1)), Const("outer", rank=1)),
    numerics="exact",
    examples=[_UNRANKED],
)
def unsqueeze_pair(x: Value, inner: Array, outer: Array) -> Replacement:
    """Two Unsqueezes of a value of unknown rank are one, if all their axes count from the same end."""
    both = np.concatenate([inner, outer])
    if not inner.size or both.min() < 0 <= both.max() or np.abs(both).max() > _MOST_AXES:
        raise Decline("the axes count from both ends")
    places = range(-2 * _MOST_AXES, 0) if both.max() < 0 else range(2 * _MOST_AXES)
    left = [place for place in places if place not in outer]
    return op.Unsqueeze(x, sorted([*outer.tolist(), *(left[axis] for axis in inner)]))
