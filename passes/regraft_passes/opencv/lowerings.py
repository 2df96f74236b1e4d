"""Ways around what is peculiar to OpenCV. The built-in lowerings do the rest."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft import INTEGERS, Array, Const, Decline, DType, Expression, Node, Pass, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.opencv.checks import BROADCASTING, ELEMENTWISE, REDUCTIONS, clashing_constants
from regraft_passes.opencv.misreadings import misread_operand
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.reshaping import built, fixed_shape, reshaped

x, y = Var("x"), Var("y")


def _is_misread(node: Node) -> bool:
    return misread_operand(node) is not None


@rule(_is_misread, numerics="exact", lowers=True, examples=["g (float[2, 3] x) => (y) { d = Div(x, x) y = Erf(d) }"])
def keep_apart(node: Node) -> Replacement:
    """An Identity between two nodes keeps OpenCV from fusing them."""
    misread = misread_operand(node)
    return node.with_inputs(*(op.Identity(value) if value and value is misread else value for value in node.inputs))


def _shares_constant(node: Node) -> bool:
    return bool(clashing_constants(node))


_TIED = "g (float[2] x) => (y) <float[2] w = {1, 2}> { a = Add(x, w) y = MatMul(a, w) }"


@rule(_shares_constant, numerics="exact", lowers=True, examples=[_TIED])
def own_constants(node: Node) -> Replacement:
    """A node can have copies of the constants that it shares."""
    shared = clashing_constants(node)
    call = node.with_inputs(*(value.const if value and value in shared else value for value in node.inputs))
    return list(call.outputs(len(node.outputs)))


def _has_few_axes(value: Value) -> bool:
    return value.rank == 1 or (value.rank == 0 and value.const is None)


def _has_vector(node: Node) -> bool:
    tensors = node.inputs if node.op in BROADCASTING else node.inputs[:1]
    return node.op in ELEMENTWISE and not node.domain and any(map(_has_few_axes, filter(None, tensors)))


@rule(_has_vector, numerics="exact", lowers=True, examples=["g (float[3] x, float[2, 3] z) => (y) { y = Add(x, z) }"])
def elementwise_on_rows(node: Node) -> Replacement:
    """An elementwise op gives the same numbers if its vectors and scalars are matrices of one row."""
    count = len(node.inputs) if node.op in BROADCASTING else 1
    rows = [_with_two_axes(operand(node, index), node) for index in range(count)]
    return _shaped_like_result(node.with_inputs(*rows, *node.inputs[count:]), node)


def _with_two_axes(value: Value, node: Node) -> Value:
    shape = fixed_shape(value)
    return reshaped(value, (1,) * (2 - len(shape)) + shape, node)


def _shaped_like_result(expr: Expression, node: Node) -> Expression:
    """OpenCV comes to a scalar only by a reduction, which here has one element to choose from."""
    value, shape = built(expr, node), fixed_shape(node.output)
    if shape:
        return reshaped(value, shape, node)
    return op.ReduceMax(reshaped(value, (1, 1), node), keepdims=0)


def _runs_along_vector(node: Node) -> bool:
    ops = ("ArgMax", "ArgMin", "Concat", "CumSum", "Gather", "Slice")
    return node.op in ops and not node.domain and operand(node).rank == 1


@rule(
    _runs_along_vector, numerics="exact", lowers=True, examples=["g (float[3] x) => (y) { y = Concat<axis=-1>(x, x) }"]
)
def vector_as_column(node: Node) -> Replacement:
    """An op along a vector is the same op along the first axis of a column."""
    count = len(node.inputs) if node.op == "Concat" else 1
    vectors, settings = [operand(node, index) for index in range(count)], list[Any](node.operands[count:])
    place = 2 if node.op == "Slice" else 0  # of the axes among the settings
    if node.op != "Gather" and place < len(settings) and settings[place] is not None:
        if settings[place].const is None:
            raise Decline("its axes are not a constant")
        settings[place] = np.zeros_like(settings[place].const.array)
    columns = [reshaped(vector, (*fixed_shape(vector), 1), node) for vector in vectors]
    axis = {} if node.attribute("axis") is None else {"axis": 0}
    return _shaped_like_result(node.with_inputs(*columns, *settings, **axis), node)


@rule((op.Softmax | op.LogSoftmax)(Var("x", rank=1)).named("node"), numerics="exact", lowers=True)
def softmax_on_row(x: Value, node: Node) -> Replacement:
    """The Softmax of a vector is that of a row."""
    return _shaped_like_result(node.with_inputs(_with_two_axes(x, node), axis=1), node)


def _is_reduction(node: Node) -> bool:
    return node.op in REDUCTIONS and not node.domain


@rule(_is_reduction, numerics="rounding", lowers=True, examples=["g (float[2, 3] x) => (y) { y = ReduceMax(x) }"])
def reduction_along_rows(node: Node) -> Replacement:
    """A reduction is one along the rows of a matrix, which has a row for each element of the result."""
    x, given = operand(node), node.operands[1] if len(node.operands) > 1 else None
    if node.attribute("noop_with_empty_axes") or (given is not None and given.const is None):
        raise Decline("its axes are computed, or may be none")
    shape = fixed_shape(x)
    axes = [] if given is None or given.const is None else given.const.array.ravel().tolist()
    reduced = sorted(axis % len(shape) for axis in axes) or list(range(len(shape)))
    kept = [axis for axis in range(len(shape)) if axis not in reduced]
    if kept + reduced != sorted(kept + reduced):
        x = built(op.Transpose(x, perm=kept + reduced), node)
    matrix = reshaped(x, tuple(math.prod(shape[axis] for axis in group) for group in (kept, reduced)), node)
    return _shaped_like_result(node.with_inputs(matrix, [1], keepdims=1), node)


@rule(op.Gather(x, Var("indices", rank=1)).named("node"), numerics="exact", lowers=True)
def indices_as_row(x: Value, indices: Value, node: Node) -> Replacement:
    """A Gather at a vector of indices is one at a row of them, less an axis."""
    return _shaped_like_result(node.with_inputs(x, _with_two_axes(indices, node)), node)


@rule(op.Where(Const("mask"), x, y), numerics="exact", lowers=True)
def mask_as_numbers(mask: Array, x: Value, y: Value) -> Replacement:
    """A constant condition is stored as zeros and ones, and cast."""
    numbers = mask.astype(np.int32 if x.dtype in INTEGERS else np.float32)  # of the kind of the other constants
    return op.Where(op.Cast(numbers, to=DType.BOOL), x, y)


@rule(op.Cast(x, to=DType.BOOL), numerics="exact", lowers=True)
def truth_as_comparison(x: Value) -> Replacement:
    """A number is true if it does not equal zero."""
    if x.dtype not in (DType.F32, DType.I32, DType.I64):
        raise Decline(f"{x} is not float32, int32 or int64")
    return op.Not(op.Equal(x, 0))


@rule(op.Cast(Var("x", dtype=DType.F32)).named("node"), numerics="exact", lowers=True)
def truncate_before_cast(x: Value, node: Node) -> Replacement:
    """A Cast to an integer rounds towards zero, so it may as well be given whole numbers."""
    if node.output.dtype not in (DType.I32, DType.I64):
        raise Decline("it does not cast to int32 or int64")
    return node.with_inputs(op.Floor(op.Where(op.Less(x, 0), op.Ceil(x), x)))


_IMAGE = Var("x", dtype=DType.F32, rank=4)
_PADDED: dict[str, Any] = {"auto_pad": "NOTSET", "pads": lambda pads: pads is not None and any(pads)}


def _padded(x: Value, node: Node) -> Expression:
    top, left, bottom, right = node.attribute("pads")
    return op.Pad(x, [0, 0, top, left, 0, 0, bottom, right])


@rule(op.Conv(_IMAGE, ..., **_PADDED).named("node"), numerics="rounding", lowers=True)
def pad_before_conv(x: Value, node: Node) -> Replacement:
    """The pads of a Conv are a Pad with zeros."""
    return node.with_inputs(_padded(x, node), *node.inputs[1:], pads=None)


@rule(op.AveragePool(_IMAGE, **_PADDED).named("node"), numerics="rounding", lowers=True)
def pad_before_average(x: Value, node: Node) -> Replacement:
    """The pads of an AveragePool are a Pad with zeros. If they do not count, divide by each window's share of image."""
    if node.attribute("ceil_mode") or set(node.attribute("dilations", [1])) != {1}:
        raise Decline("it has ceil_mode or dilations")
    average = node.with_inputs(_padded(x, node), pads=None)
    if node.attribute("count_include_pad"):
        return average
    ones = built(np.ones((1, 1, *fixed_shape(x)[2:]), np.float32), node)
    return average / node.with_inputs(_padded(ones, node), pads=None)


@rule(op.Resize(x, ...).named("node"), numerics="exact", lowers=True)
def resize_with_modes(x: Value, node: Node) -> Replacement:
    """A Resize is the same with its default modes written out."""
    modes = {name: node.attribute(name) for name in ("mode", "coordinate_transformation_mode")}
    if None in modes.values() or modes.keys() <= node.attributes.keys():
        raise Decline("it has no mode left to write out")
    return node.with_inputs(*node.inputs, **modes)


LOWERINGS = Pass(
    "lower-for-opencv",
    [
        own_constants,
        keep_apart,
        mask_as_numbers,
        truth_as_comparison,
        truncate_before_cast,
        elementwise_on_rows,
        vector_as_column,
        softmax_on_row,
        reduction_along_rows,
        indices_as_row,
        pad_before_conv,
        pad_before_average,
        resize_with_modes,
    ],
    doc="Work around what OpenCV's DNN module lacks or gets wrong.",
)
