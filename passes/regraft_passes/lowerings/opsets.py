"""Forms that an earlier opset lacks, of ops that it has."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import FLOATS, Const, Decline, DType, Expression, Node, Pass, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import SLICE_END, shape_of
from regraft_passes.prelude.producers import operand

x, y = Var("x"), Var("y")
_SHORT_INTEGERS = (DType.I8, DType.U8, DType.I16, DType.U16)


def _is_standard(node: Node, *ops: str) -> bool:
    return node.op in ops and not node.domain and node.facts.known and node.facts.matchable


def _is_given(attribute: Any) -> bool:
    return attribute is not None


def _is_not_zero(attribute: Any) -> bool:
    return bool(attribute)


def _optional(node: Node, index: int) -> Value | None:
    return node.operands[index] if index < len(node.operands) else None


@rule(
    op.Shape(x, start=_is_not_zero).named("node") | op.Shape(x, end=_is_given).named("node"),
    numerics="exact",
    lowers=True,
)
def shape_as_slice(x: Value, node: Node) -> Replacement:
    """A Shape with `start` or `end` is a Slice of all sizes."""
    return op.Slice(op.Shape(x), [node.attribute("start")], [node.attribute("end", SLICE_END)])


@rule(op.Reshape(x, Var("target"), allowzero=1).named("node"), numerics="exact", lowers=True)
def reshape_without_allowzero(x: Value, target: Value, node: Node) -> Replacement:
    """Without `allowzero`, a 0 in the target copies a size, so x first gets an empty axis at each such place."""
    rank = len(shape_of(node.output))
    sizes = target.sizes or (None,) * rank
    zeros = [axis for axis, size in enumerate(sizes) if size is None or not shapes.differ(size, 0)]
    wildcards = [axis for axis, size in enumerate(sizes) if size is None or not shapes.at_least(size, 0)]
    if len({*zeros, *wildcards}) <= 1:
        return op.Reshape(x, op.Where(np.isin(range(rank), zeros), np.int64(-1), target) if zeros else target)
    stated = _without_wildcard(x, target, wildcards, node) if wildcards and zeros else target
    own = (*(x.shape or ()), *(None,) * rank)
    if all(_is_copied(sizes[axis], own[axis]) for axis in zeros):
        return op.Reshape(x, stated)
    ones_and_zeros = op.Cast(op.Cast(stated, to=DType.BOOL), to=DType.I64)
    row = op.Reshape(x, [1] * rank + [-1])
    return op.Reshape(op.Expand(row, op.Concat(ones_and_zeros, [1], axis=0)), stated)


def _is_copied(size: shapes.Dim | None, own: shapes.Dim | None) -> bool:
    return size is not None and own is not None and shapes.zero_implies_zero(size, own)


def _without_wildcard(x: Value, target: Value, wildcards: list[int], node: Node) -> Expression:
    """Beside a 0, ONNX Runtime finds a -1 from the sizes that are not 0, and does so only with `allowzero`."""
    shape = shape_of(node.output)
    if len(wildcards) == 1 and isinstance(size := shape[wildcards[0]], int) and size:
        return op.Where(np.isin(range(len(shape)), wildcards), np.int64(size), target)
    zero = np.int64(0)
    given, asked = (op.ReduceProd(op.Where(op.Equal(v, zero), np.int64(1), v)) for v in (op.Shape(x), target))
    is_wanted = op.And(op.Less(target, zero), op.Equal(op.ReduceProd(target), zero))
    return op.Where(is_wanted, given / op.Neg(asked), target)


@rule(op.Hardmax(x, axis=lambda axis: axis != -1).named("node"), numerics="exact", lowers=True)
def hardmax_along_last_axis(x: Value, node: Node) -> Replacement:
    """A Hardmax along another axis is one along the last, between two Transposes."""
    if node.version < 13:
        raise Decline("before opset 13, it works on several axes at once")
    order, axis = list(range(len(shape_of(x)))), node.attribute("axis")
    order[axis], order[-1] = order[-1], order[axis]
    return op.Transpose(op.Hardmax(op.Transpose(x, perm=order), axis=-1), perm=order)


def _reduces_nothing(node: Node) -> bool:
    if not _is_standard(node, "ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"):
        return False
    axes = _optional(node, 1)
    return bool(node.attribute("noop_with_empty_axes")) and (axes is None or axes.shape == (0,))


@rule(
    _reduces_nothing,
    numerics="exact",
    lowers=True,
    examples=["g (float[n, 3] x) => (float[n, 3] y) { s = ReduceSum<noop_with_empty_axes = 1>(x) y = Neg(s) }"],
)
def reduction_over_no_axes(node: Node) -> Replacement:
    """A sum, mean, product, minimum or maximum over no axes is its operand."""
    return operand(node)


_extreme = op.ReduceMin | op.ReduceMax


@rule(_extreme(Var("x", dtype=DType.BOOL), ...).named("node"), numerics="exact", lowers=True)
def boolean_reduction_as_integers(x: Value, node: Node) -> Replacement:
    """Whether any or all elements are true is whether their maximum or minimum, as an integer, is positive."""
    return op.Greater(node.with_inputs(op.Cast(x, to=DType.I32), *node.inputs[1:]), np.int32(0))


@rule(op.Pad(Var("x", dtype=DType.BOOL), ...).named("node"), numerics="exact", lowers=True)
def boolean_pad_as_integers(node: Node) -> Replacement:
    """Booleans are padded as integers."""
    return _computed_in(DType.I32, node)


def _computed_in(wide: DType, node: Node) -> Expression:
    own = operand(node).dtype
    widened = (op.Cast(value, to=wide) if value and value.dtype is own else value for value in node.inputs)
    return op.Cast(node.with_inputs(*widened), to=own)


def _has_short_integers(node: Node) -> bool:
    ops = ("Add", "Sub", "Mul", "Div", "Min", "Max", "Clip", "Relu", "ReduceMin", "ReduceMax", "MaxPool")
    return _is_standard(node, *ops) and operand(node).dtype in _SHORT_INTEGERS and len(node.outputs) == 1


@rule(
    _has_short_integers,
    numerics="exact",
    lowers=True,
    examples=["g (uint8[n, 3] x, uint8[3] z) => (uint8[n, 3] y) { p = Mul(x, z) y = Max(p, z) }"],
)
def short_integers_widened(node: Node) -> Replacement:
    """An op on integers of 8 or 16 bits works in a wider type. The Cast back wraps around as the op would."""
    x = operand(node)
    if node.op.startswith("Reduce") and not all(shapes.differ(size, 0) for size in shape_of(x)):
        raise Decline("it may reduce an empty axis, and the result of that depends on the type")
    if node.op not in ("Add", "Sub", "Mul", "Div"):
        return _computed_in(DType.F32, node)  # early opsets pick only among floats
    return _computed_in(DType.I64 if x.dtype is DType.U16 else DType.I32, node)


@rule(op.IsInf(Var("x", dtype=DType.F16)).named("node"), numerics="exact", lowers=True)
def infinity_test_widened(x: Value, node: Node) -> Replacement:
    """A float16 is infinite if it is so as a float32."""
    return node.with_inputs(op.Cast(x, to=DType.F32))


def _is_mixed_power(node: Node) -> bool:
    return (
        _is_standard(node, "Pow")
        and operand(node).dtype in FLOATS
        and operand(node, 1).dtype is not operand(node).dtype
    )


@rule(
    _is_mixed_power,
    numerics="rounding",
    lowers=True,
    examples=["g (float[n, 3] x) => (float[n, 3] y) <int64[3] e = {2, -1, 5}> { y = Pow(x, e) }"],
)
def power_of_one_type(node: Node) -> Replacement:
    """The exponent takes the type of the base if that holds it. Otherwise both become float64."""
    base, exponent = operand(node), operand(node, 1)
    assert base.dtype is not None
    if exponent.const is not None:
        with np.errstate(over="ignore"):
            converted = exponent.const.array.astype(base.dtype.numpy)
        if converted.tolist() == exponent.const.array.tolist():
            return op.Pow(base, converted)
    return op.Cast(op.Pow(op.Cast(base, to=DType.F64), op.Cast(exponent, to=DType.F64)), to=base.dtype)


@rule(
    op.Pow(Var("x", dtype=(DType.I32, DType.I64)), Const("exponent")),
    numerics="exact",
    lowers=True,
    examples=["g (int64[n, 3] x) => (int64[n, 3] y) <int64 e = {3}> { y = Pow(x, e) }"],
)
def integer_cube_as_products(x: Value, exponent: Any) -> Replacement:
    """The cube of an integer is x * x * x. ONNX Runtime computes higher powers in float64, which gives other digits."""
    if exponent.size != 1 or exponent.item() != 3:
        raise Decline("the exponent is not 3")
    return x * x * x


@rule(
    op.Resize(x, ..., axes=_is_given).named("node"),
    numerics="exact",
    lowers=True,
    examples=[
        "g (float[n, 2, 3, 4] x) => (float[n, 2, 6, 6] y) <float[2] s = {1.5, 2}> { y = Resize<axes = [3, 2]>(x, , s) }"
    ],
)
def resize_all_axes(x: Value, node: Node) -> Replacement:
    """A Resize of some axes is one of all axes, which leaves the others as they are."""
    scales, sizes = _optional(node, 2), _optional(node, 3)
    if sizes is not None and node.attribute("keep_aspect_ratio_policy") != "stretch":
        raise Decline("it keeps the aspect ratio of some axes only")
    if node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Decline("it crops a region")
    axes, rank = node.attribute("axes"), len(shape_of(x))
    if sizes is not None:
        return node.with_inputs(x, None, None, _spread(sizes, op.Shape(x), axes, rank), axes=None)
    return node.with_inputs(x, None, _spread(scales, np.ones(rank, np.float32), axes, rank), axes=None)


def _spread(given: Any, others: Any, axes: Any, rank: int) -> Expression:
    """A vector that has the given elements at `axes`, and those of `others` elsewhere."""
    places = np.arange(rank)
    places[list(axes)] = rank + np.arange(len(axes))
    return op.Gather(op.Concat(others, given, axis=0), places)


@rule(
    op.Resize(x, ..., coordinate_transformation_mode="half_pixel_symmetric").named("node"),
    numerics="rounding",
    lowers=True,
    examples=[
        """g (float[n, 2, 3, 4] x) => (float[n, 2, 6, 6] y) <float[4] s = {1, 1, 2, 1.5}> {
        y = Resize<mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric">(x, , s) }"""
    ],
)
def symmetric_resize_as_half_pixel(x: Value, node: Node) -> Replacement:
    """`half_pixel_symmetric` is `half_pixel` where each scale gives a whole number of pixels."""
    scales, shape = _optional(node, 2), shape_of(x)
    if node.attribute("mode") == "nearest":
        raise Decline("a coordinate that is rounded in another way could pick another pixel")
    if scales is None or scales.const is None or not scales.const.size:
        raise Decline("it has no constant scales")
    for axis, scale in zip(node.attribute("axes", range(len(shape))), scales.const.array.tolist(), strict=True):
        if not (scale * (size if isinstance(size := shape[axis], int) else 1)).is_integer():
            raise Decline("a scale may not give a whole number of pixels")
    return node.with_inputs(*node.inputs, coordinate_transformation_mode="half_pixel")


@rule(
    op.Pad(x, Var("pads"), Var("fill", optional=True), Const("axes")).named("node"),
    numerics="exact",
    lowers=True,
    examples=["g (float[n, 3] x) => (float[n, 6] y) <int64[2] p = {1, 2}, int64[1] a = {-1}> { y = Pad(x, p, , a) }"],
)
def pad_all_axes(x: Value, pads: Value, fill: Value | None, axes: Any, node: Node) -> Replacement:
    """A Pad of some axes is one of all axes, with zeros for the others."""
    rank = len(shape_of(x))
    places = [side + axis % rank for side in (0, rank) for axis in axes.tolist()]
    return node.with_inputs(x, _spread(pads, np.zeros(2 * rank, np.int64), places, 2 * rank), fill)


@rule(
    op.Pad(x, Const("pads"), Var("fill", optional=True), mode="wrap"),
    numerics="exact",
    lowers=True,
    examples=['g (float[2, 3] x) => (float[3, 8] y) <int64[4] p = {0, 1, 1, 4}> { y = Pad<mode = "wrap">(x, p) }'],
)
def wrap_as_concat(x: Value, pads: Any) -> Replacement:
    """A Pad that wraps around puts the end of each axis before it, and the start behind it."""
    if (pads < 0).any():
        raise Decline("it also crops")
    result: Expression = x
    for axis, (size, before, after) in enumerate(zip(shape_of(x), *pads.reshape(2, -1).tolist(), strict=True)):
        if not before and not after:
            continue
        if shapes.at_least(size, max(before, after)) or max(before, after) == 1:  # an empty axis cannot be wrapped
            head = [op.Slice(result, [-before], [SLICE_END], [axis])] if before else []
            tail = [op.Slice(result, [0], [after], [axis])] if after else []
            result = op.Concat(*head, result, *tail, axis=axis)
        else:
            length = op.Gather(op.Shape(x), np.int64(axis))
            places = op.Range(np.int64(-before), length + np.int64(after), np.int64(1))
            result = op.Gather(result, op.Mod(places, length), axis=axis)
    return result


@rule(
    op.GatherND(x, Var("indices"), batch_dims=_is_not_zero).named("node"),
    numerics="exact",
    lowers=True,
    examples=[
        "g (float[2, 3, 4] x) => (float[2, 4] y) <int64[2, 1] i = {2, -3}> { y = GatherND<batch_dims = 1>(x, i) }"
    ],
)
def gather_without_batches(x: Value, indices: Value, node: Node) -> Replacement:
    """A GatherND with `batch_dims` is one without, whose indices start with their own place in the batch."""
    rank, count = len(shape_of(indices)), node.attribute("batch_dims")
    if shape_of(x)[:count] != shape_of(indices)[:count]:
        raise Decline("the data and the indices are not known to have the same batch sizes")
    column = op.Concat(op.Slice(op.Shape(indices), [0], [-1]), [1], axis=0)
    places = []
    for axis in range(count):
        steps = op.Range(np.int64(0), op.Gather(op.Shape(indices), np.int64(axis)), np.int64(1))
        places.append(op.Expand(op.Reshape(steps, [-1] + [1] * (rank - 1 - axis)), column))
    return op.GatherND(x, op.Concat(*places, indices, axis=-1))


_COMBINATIONS = {"add": op.Add, "mul": op.Mul}


@rule(
    (op.ScatterND | op.ScatterElements)(x, Const("indices"), y, reduction=set(_COMBINATIONS)).named("node"),
    numerics="exact",
    lowers=True,
    examples=[
        """g (float[3, 2] x, float[2, 2] u) => (float[3, 2] y) <int64[2, 1] i = {2, -3}> {
        y = ScatterND<reduction = "add">(x, i, u) }"""
    ],
)
def scatter_without_reduction(x: Value, indices: Any, y: Value, node: Node) -> Replacement:
    """Where no index repeats, a scatter that adds or multiplies is a gather, that op, and a plain scatter."""
    is_nd, axis, shape = node.op == "ScatterND", node.attribute("axis"), shape_of(x)
    places = indices
    if (indices < 0).any():
        sizes = [size for size in (shape[: indices.shape[-1]] if is_nd else [shape[axis]]) if isinstance(size, int)]
        if len(sizes) < (indices.shape[-1] if is_nd else 1):
            raise Decline("a negative index counts from a size that is not fixed")
        places = np.where(indices < 0, indices + sizes, indices)
    if is_nd:
        rows = places.reshape(-1, indices.shape[-1])
        repeats = len(np.unique(rows, axis=0)) < len(rows)
    else:
        repeats = bool((np.diff(np.sort(places, axis), axis=axis) == 0).any())
    if repeats:
        raise Decline("an index repeats")
    if x.dtype not in (DType.F16, DType.F32, DType.F64, DType.I32, DType.I64):
        raise Decline(f"ONNX Runtime may lack arithmetic for {x.dtype}")
    given = operand(node, 1)
    old = op.GatherND(x, given) if is_nd else op.GatherElements(x, given, axis=axis)
    return node.with_inputs(x, given, _COMBINATIONS[node.attribute("reduction")](old, y), reduction=None)


def _quantizes_channels(node: Node) -> bool:
    return _is_standard(node, "QuantizeLinear") and operand(node, 1).rank == 1 and not node.attribute("block_size")


@rule(
    _quantizes_channels,
    numerics="exact",
    lowers=True,
    examples=[
        """g (float[n, 2, 3] x) => (int8[n, 2, 3] y) <float[2] s = {0.01, 0.3}, int8[2] z = {3, -7}> {
        y = QuantizeLinear(x, s, z) }"""
    ],
)
def quantize_with_one_scale(node: Node) -> Replacement:
    """With a scale for each channel, QuantizeLinear is round(x / scale) + zero point, quantized with the scale 1."""
    x, scale, zero, dtype = operand(node), operand(node, 1), _optional(node, 2), node.output.dtype
    if x.dtype is not DType.F32 or scale.dtype is not DType.F32 or dtype not in (DType.I8, DType.U8):
        raise Decline("it does not go from float32 to integers of 8 bits")
    if node.attribute("precision"):
        raise Decline("it states a precision of its own")
    rank = len(shape_of(x))
    column = [-1] + [1] * (rank - 1 - node.attribute("axis", 1) % rank) if rank > 1 else [-1] * rank
    steps = x / op.Reshape(scale, np.array(column, np.int64))
    if zero is not None:
        steps = op.Round(steps) + op.Reshape(op.Cast(zero, to=DType.F32), np.array(column, np.int64))
    return op.QuantizeLinear(steps, np.float32(1), np.zeros((), dtype.numpy))


PASSES = [
    Pass(
        "lower-newer-forms",
        [
            shape_as_slice,
            reshape_without_allowzero,
            hardmax_along_last_axis,
            reduction_over_no_axes,
            boolean_reduction_as_integers,
            boolean_pad_as_integers,
            short_integers_widened,
            infinity_test_widened,
            power_of_one_type,
            integer_cube_as_products,
            resize_all_axes,
            symmetric_resize_as_half_pixel,
            pad_all_axes,
            wrap_as_concat,
            gather_without_batches,
            scatter_without_reduction,
            quantize_with_one_scale,
        ],
        doc="Lowers the forms of an op that only later ONNX opsets have.",
    )
]
