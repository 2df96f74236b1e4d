"""Reductions that have nothing to reduce, or that follow each other."""

from __future__ import annotations

from regraft import FLOATS, Array, Const, Decline, DType, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.regrouping import regroup
from regraft_passes.prelude.speed import is_timed

x = Var("x")
_PLAIN = op.ReduceSum | op.ReduceMean | op.ReduceMax | op.ReduceMin | op.ReduceProd
_FIRST_SOFTMAX_OF_ONE_AXIS = 13

_SINGLE = """g (float[n, 1] x) => (float[n, 1] y, float[n] z, float[n, 1] w) <int64[1] last = {-1}> {
    a = ReduceMean(x, last)  y = Neg(a)  z = ReduceSum<keepdims = 0>(x, last)
    b = ReduceMax(x, last)  w = Softmax(b) }"""


@rule(
    (_PLAIN | op.ReduceL1)(x, Const("axes", optional=True)).named("reduce")
    | (op.GlobalAveragePool | op.GlobalMaxPool)(x).named("reduce"),
    numerics="exact",
    examples=[_SINGLE],
)
def reduce_of_one(x: Value, axes: Array | None, reduce: Node) -> Replacement:
    """A sum, mean, product, maximum or minimum along axes of size 1, or along none, is x. An L1 norm is Abs(x)."""
    if x.dtype not in FLOATS and reduce.op not in ("ReduceMax", "ReduceMin"):
        raise Decline("runtimes may reduce large integers as floats")
    if reduce.attribute("noop_with_empty_axes") and (axes is None or not axes.size):
        if reduce.op == "ReduceL1":
            raise Decline("runtimes disagree on a norm along no axis")
        return x
    shape = shape_of(x)
    every = range(2 if reduce.op.startswith("Global") else 0, len(shape))
    if any(shape[axis] != 1 for axis in (every if axes is None or not axes.size else axes.flat)):
        raise Decline("a reduced axis may be longer than 1")
    if reduce.op == "ReduceL1" and reduce.output.shape != shape:
        raise Decline("it would take two nodes")
    return op.Abs(x) if reduce.op == "ReduceL1" else regroup(x, shape, shape_of(reduce.output))


@rule((op.Softmax | op.LogSoftmax)(x).named("softmax"), numerics="rounding", examples=[_SINGLE])
def softmax_of_one(x: Value, softmax: Node) -> Replacement:
    """Softmax over one element is x - x + 1, and LogSoftmax is x - x. So a NaN or an infinity still gives NaN."""
    onward = shape_of(x)[softmax.attribute("axis") :]
    if not onward or any(size != 1 for size in onward[: 1 if softmax.version >= _FIRST_SOFTMAX_OF_ONE_AXIS else None]):
        raise Decline("it may be over several elements")
    return x - x + 1 if softmax.op == "Softmax" else x - x


_TWICE = """g (float[n, 3, 2] x) => (float[n] y, float[1, 1, 2] z) <int64[1] first = {0}, int64[1] last = {-1},
    int64[1] one = {1}> { a = ReduceMean<keepdims = 0>(x, last)  y = ReduceMean<keepdims = 0>(a, last)
    b = ReduceMax(x, one)  z = ReduceMax(b, first) }"""
_inner = _PLAIN(Var("x", dtype=(DType.F32, DType.F64)), Const("inner_axes", rank=1)).named("inner")


@rule(_PLAIN(_inner, Const("outer_axes", rank=1)).named("outer"), numerics="rounding", examples=[_TWICE])
def reduce_pair(x: Value, inner_axes: Array, outer_axes: Array, inner: Node, outer: Node) -> Replacement:
    """Two sums, means, maxima or minima in a row are one, along the axes of both."""
    if inner.op != outer.op or inner.op == "ReduceProd" or not inner_axes.size or not outer_axes.size:
        raise Decline("the ops differ, a product could overflow elsewhere, or the axes are not stated")
    keeps = inner.attribute("keepdims")
    if keeps != outer.attribute("keepdims"):
        raise Decline("only one of them keeps its axes")
    every = range(len(shape_of(x)))
    first = {every[axis] for axis in inner_axes}
    left = [axis for axis in every if keeps or axis not in first]
    axes = sorted(first | {left[axis] for axis in outer_axes})
    if axes[-1] - axes[0] >= len(axes):
        raise Decline("a reduction along axes that are not neighbours is slower")
    if is_timed(x) and axes[0] > 0 and axes[-1] < every[-1]:
        raise Decline("one reduction along several axes in the middle can be slower")
    return outer.with_inputs(x, axes)
