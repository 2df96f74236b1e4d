"""Ops that repeat elements."""

from __future__ import annotations

import numpy as np

from regraft import (
    Array,
    Const,
    Decline,
    DType,
    Expression,
    Node,
    Replacement,
    Value,
    Var,
    convert,
    generic,
    rule,
    shapes,
)
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.onnxruntime import ARITHMETIC_TYPES, check_gatherable
from regraft_passes.prelude.producers import fill_number
from regraft_passes.prelude.reshaping import all_fixed, fixed_size, joined, reshaped

x = Var("x")
_MOST_ONES = 4096  # in one constant; beyond that, each axis gets its own
_MOST_PARTS = 16  # of one Concat

_EXPANDED = """g (float[n, 1, 2] x) => (float[2, n, 3, 2] y) <int64[4] to = {2, 1, 3, 1}> { y = Expand(x, to) }"""
_TILED = """g (float[n, 2, 3] x) => (float[n, 4, 57] y) <int64[3] times = {1, 2, 19}> { y = Tile(x, times) }"""


def _padded_shape(x: Value, expand: Node) -> tuple[shapes.Dim, ...]:
    return (1,) * (len(shape_of(expand.output)) - len(shape_of(x))) + shape_of(x)


def _repeats(x: Value, expand: Node) -> tuple[int, ...] | None:
    """How often an Expand repeats x along each axis of its result, if those are fixed numbers."""
    pairs = list(zip(_padded_shape(x, expand), shape_of(expand.output), strict=True))
    return all_fixed([1 if old == new else new if old == 1 else None for old, new in pairs])


@rule(generic.Expand(x, Var("shape"), ...).named("node"), numerics="exact", lowers=True, examples=[_EXPANDED])
def expand_as_product(x: Value, shape: Value, node: Node) -> Replacement:
    """An Expand is a product with ones. Booleans are multiplied as floats."""
    if x.dtype is DType.BOOL:
        return generic.Cast(_times_ones(generic.Cast(x, to=DType.F32), DType.F32, x, shape, node), to=DType.BOOL)
    if x.dtype is None or x.dtype not in ARITHMETIC_TYPES:
        raise Decline(f"runtimes may have no product of {x.dtype}")
    return _times_ones(x, x.dtype, x, shape, node)


def _times_ones(source: Expression, dtype: DType, x: Value, shape: Value, expand: Node) -> Expression:
    repeats = None if x.shape is None or expand.output.shape is None else _repeats(x, expand)
    if repeats is None:
        return source * op.ConstantOfShape(shape, value=convert([1], dtype))
    if np.prod(repeats) <= _MOST_ONES:
        return source * convert(np.ones(repeats), dtype)
    for axis, times in enumerate(repeats):
        if times != 1:
            source = source * convert(np.ones([times if i == axis else 1 for i in range(len(repeats))]), dtype)
    return source


@rule(op.Expand(x, ...).named("node"), numerics="exact", lowers=True, examples=[_EXPANDED])
def expand_as_tile(x: Value, node: Node) -> Replacement:
    """An Expand by fixed numbers is a Tile."""
    if not (repeats := _repeats(x, node)):
        raise Decline("it does not repeat its operand a fixed number of times")
    return op.Tile(reshaped(x, _padded_shape(x, node), node), list(repeats))


def _repeated(source: Expression, axis: int, times: int) -> Expression:
    if times <= _MOST_PARTS:
        return joined([source] * times, axis)
    blocks, rest = divmod(times, _MOST_PARTS)
    block = joined([source] * _MOST_PARTS, axis)
    return joined([_repeated(block, axis, blocks), *[source] * rest], axis)


@rule(op.Tile(x, Const("repeats", rank=1)), numerics="exact", lowers=True, examples=[_TILED])
def tile_as_concat(x: Value, repeats: Array) -> Replacement:
    """A Tile is a Concat of copies for each axis."""
    result: Expression = x
    for axis, times in reversed(list(enumerate(repeats.tolist()))):
        result = _repeated(result, axis, times) if times > 0 else op.Slice(result, [0], [0], [axis])
    return result


@rule(op.Tile(x, Const("repeats", rank=1)), numerics="exact", lowers=True, examples=[_TILED])
def tile_as_gather(x: Value, repeats: Array) -> Replacement:
    """A Tile along axes of fixed sizes is a Gather for each."""
    check_gatherable(x)
    result: Expression = x
    for axis, times in reversed(list(enumerate(repeats.tolist()))):
        if times != 1:
            result = op.Gather(result, np.tile(np.arange(fixed_size(x, axis), dtype=np.int64), times), axis=axis)
    return result


@rule(ov_op.Tile(x, Const("repeats", rank=1)), numerics="exact", lowers=True)
def ir_tile_as_concat(x: Value, repeats: Array) -> Replacement:
    """OpenVINO's Tile is a Concat of copies for each axis."""
    rank = len(shape_of(x))
    if len(repeats) > rank or (repeats < 1).any():
        raise Decline("it adds an axis, or empties one")
    result: Expression = x
    for axis, times in reversed(list(enumerate(repeats.tolist(), rank - len(repeats)))):
        result = _repeated(result, axis, times)
    return result


_FILLED = """g (float[n, m] x) => (int32[n, m] y) { s = Shape(x)  y = ConstantOfShape<value = int32[1] {3}>(s) }"""


@rule(op.ConstantOfShape(Var("shape")).named("node"), numerics="exact", lowers=True, examples=[_FILLED])
def fill_as_expand(shape: Value, node: Node) -> Replacement:
    """A ConstantOfShape is an Expand of its number."""
    return op.Expand(fill_number(node), shape)
