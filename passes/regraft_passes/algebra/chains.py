"""Chains of constant scales and shifts become one scale, one shift, or one of each."""

from __future__ import annotations

import functools
import math

import numpy as np

from regraft import (
    FLOATS,
    INTEGERS,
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
from regraft_passes.prelude.affine import (
    HEADROOM,
    Affine,
    check_cancellation,
    check_range,
    merged_terms,
    scaled,
    scaled_or_shifted,
)
from regraft_passes.prelude.onnxruntime import check_movable
from regraft_passes.prelude.zeros import check_zero_sign_unseen

real = Var("x", dtype=FLOATS)
_SHIFT_TOLERANCE = 1e-4


@rule(scaled_or_shifted(scaled_or_shifted(real, "first"), "second"), numerics="rounding")
def two_steps(x: Value, first: Node, second: Node) -> Replacement:
    """(x * a) * b is x * ab, and (x + a) + b is x + (a + b); likewise with Div, Sub and Neg."""
    return _merged(x, [first, second])


@rule(scaled_or_shifted(scaled_or_shifted(scaled_or_shifted(real, "first"), "second"), "third"), numerics="rounding")
def three_steps(x: Value, first: Node, second: Node, third: Node) -> Replacement:
    """(x * a + b) * c is x * ac + bc, and (x + a) * b + c is x * b + (ab + c)."""
    return _merged(x, [first, second, third])


@rule(scaled_or_shifted(scaled_or_shifted(Var("x", dtype=INTEGERS), "first"), "second"), numerics="exact")
def integer_steps(x: Value, first: Node, second: Node) -> Replacement:
    """(x * a) * b is x * ab for integers, and (x + a) + b is x + (a + b): both forms wrap around alike."""
    return _merged(x, [first, second])


def _merged(x: Value, nodes: list[Node]) -> Expression:
    """One scale, one shift, or one of each, that does to x what these scales and shifts do in turn."""
    dtype = x.dtype
    assert dtype is not None
    maps = [Affine.of(node) for node in nodes]
    for value in (value for node in nodes for value in node.inputs if value is not None):
        if value.const is None and value.weight is not None and value.weight.size > 1:
            raise Decline(f"{value} is stored in 16 bits, and the merged constant would take twice the room")
    sizes = [part.shape for item in maps for part in item.parts]
    if math.prod(np.broadcast_shapes(*sizes)) > max(map(math.prod, sizes)):
        raise Decline("the constants run along different axes, so one for all would be larger")
    whole = functools.reduce(Affine.then, maps)
    scale, shift = whole.scale, whole.shift
    keeps_x = scale is None or (scale.ndim == 0 and scale.item() == 1)
    negates_x = scale is not None and scale.ndim == 0 and scale.item() == -1
    if shift is not None and not (keeps_x or negates_x) and len(nodes) == 2:
        raise Decline("a scale and a shift need two nodes")
    for node in nodes:
        check_movable(node)
    if dtype.is_float:
        _check_floats(maps, dtype, nodes[-1].output)
    else:
        _check_integers(whole, dtype)
    scale, shift = (None if part is None else part.astype(dtype.numpy) for part in (scale, shift))
    if shift is None:
        assert scale is not None
        return x * scale
    if keeps_x:
        return x + shift
    if negates_x:
        return generic.Sub(shift, x)
    assert scale is not None
    return x * scale + shift


def _check_integers(whole: Affine, dtype: DType) -> None:
    lowest, highest = dtype.limits
    if any(not lowest <= number <= highest for part in whole.parts for number in part.ravel().tolist()):
        raise Decline(f"a constant would overflow {dtype}")


def _check_floats(maps: list[Affine], dtype: DType, result: Value) -> None:
    """Decline where the nodes do more than their formula says: saturate, round to a grid, or guard against zero."""
    so_far = maps[0]
    headroom = HEADROOM if dtype.bits >= 32 else 1
    for outer in maps[1:]:
        merged = so_far.then(outer)
        for part in merged.parts:
            check_range(part, dtype)
        if so_far.scale is not None and outer.scale is not None:
            before, after = np.abs(so_far.scale), np.abs(so_far.scale * outer.scale)
            if ((after == 0) & (before != 0) & (outer.scale != 0)).any():
                raise Decline(f"a constant would underflow {dtype}")
            if ((before / headroom > np.maximum(after, 1)) | (before < np.minimum(after, 1) / headroom)).any():
                raise Decline(f"the value between the factors can leave the range of {dtype}")
        if so_far.shift is not None:
            moved = so_far.shift if outer.scale is None else so_far.shift * outer.scale
            check_cancellation(so_far.shift, dtype)
            check_cancellation(moved, dtype)
            if outer.shift is not None:
                _check_term_survives(moved, outer.shift, dtype)
            if outer.scale is not None and (outer.scale <= 0).any():
                check_zero_sign_unseen(result)
        so_far = merged


def _check_term_survives(earlier: Array, term: Array, dtype: DType) -> None:
    """In log(1 - p + 1e-9), the small term must not vanish into the 1."""
    held = convert(merged_terms(earlier, term, dtype), dtype).astype(np.float64)
    if ((term != 0) & (np.abs(held - earlier - term) > _SHIFT_TOLERANCE * np.abs(term))).any():
        raise Decline("a small term would be lost in a larger one")


_sum = op.ReduceSum(Var("x", dtype=(DType.F32, DType.F64)), Const("axes", rank=1)).named("reduce")


@rule(
    scaled(_sum),
    numerics="rounding",
    examples=[
        """<ir_version: 10, opset_import: ["": 18]>
        mean (float[n, 4] x) => (float[n, 1] y) <int64[1] axes = {1}, float count = {4}> {
            sum = ReduceSum(x, axes)
            y = Div(sum, count)
        }"""
    ],
)
def sum_over_count(x: Value, axes: Array, reduce: Node, arithmetic: Node) -> Replacement:
    """ReduceSum(x) / n is ReduceMean(x), if each sum has n terms."""
    if x.shape is None or not axes.size:
        raise Decline("the axes of the sum are not known")
    summed_axes = {axis % len(x.shape) for axis in axes}
    count = shapes.product(x.shape[axis] for axis in summed_axes)
    factor = Affine.of(arithmetic)
    if not isinstance(count, int) or factor.scale is None or factor.shift is not None or x.dtype is None:
        raise Decline("it does not divide by a fixed number of terms")
    if factor.scale.size != 1 or abs(factor.scale.item() * count - 1) > x.dtype.eps:
        raise Decline(f"it does not divide by {count}")
    return op.ReduceMean(x, axes, keepdims=reduce.attribute("keepdims"))


RULES = [two_steps, three_steps, integer_steps, sum_over_count]
