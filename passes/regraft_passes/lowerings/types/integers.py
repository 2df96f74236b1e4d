"""int64 as int32, or as a float, where that provably gives the same results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regraft import Array, Decline, DType, Expression, Node, Replacement, Tensor, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.types.bounds import LONGEST_AXIS, Bounds, is_never_empty
from regraft_passes.lowerings.types.regions import Region, is_computed, is_model_output, is_standard
from regraft_passes.prelude.axes import SLICE_END
from regraft_passes.prelude.producers import fill_number, made_by, operand

COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_WHOLE_FLOATS = 2**24  # float32 holds each integer up to this one
# The ports at which an op takes int32 as well as int64, and fails on an index or an axis that is out of range.
_INDEX_PORTS = {"Gather": 1, "GatherElements": 1, "ScatterElements": 1, "CumSum": 1, "Pad": 3}


class _Narrowed(Region):
    """Each int64 as its low 32 bits. Sums and products keep those right, even where they overflow on the way."""

    def __init__(self) -> None:
        super().__init__(DType.I32)

    def whole(self, value: Value) -> Expression:
        """The value itself as int32, which it must provably fit."""
        self._check_fit(value)
        return self(value)

    def same_op(self, node: Node, is_data: Callable[[int], bool]) -> Expression:
        return node.with_inputs(*(self._operand(node, port, is_data(port)) for port in range(len(node.inputs))))

    def _operand(self, node: Node, port: int, is_data: bool) -> Expression | Array | None:
        value = node.inputs[port]
        if value is None or value.dtype is not DType.I64:
            return value
        if is_data:
            return self(value)
        if not _is_index(node, port):
            return value
        if node.op == "Slice":
            return self.whole(value) if value.const is None else _clamped(node, value.const.array)
        if (cast := made_by(value, "Cast")) and (source := operand(cast).dtype) and source.is_float:
            return op.Cast(operand(cast), to=DType.I32)  # it fits, or the node fails
        return self(value)

    def computed(self, node: Node) -> Expression:
        match node.op:
            case "Cast" if (source := operand(node)).dtype and (source.dtype.is_integer or source.dtype is DType.BOOL):
                if source.dtype is DType.I64:
                    return self(source)
                return source if source.dtype is DType.I32 else op.Cast(source, to=DType.I32)
            case "ConstantOfShape":
                return node.with_inputs(*node.inputs, value=Tensor.of(fill_number(node).astype(np.int32).reshape(1)))
            case "Add" | "Sub" | "Mul" | "Neg" | "Where":
                return self.same_op(node, lambda port: True)
            case "CumSum" | "Pad":
                return self.same_op(node, lambda port: port in (0, 2))
            case "ReduceSum" | "ReduceMax" | "ReduceMin" if node.op == "ReduceSum" or is_never_empty(operand(node)):
                self._check_fit(node.inputs[0], node.output)
                return self.same_op(node, lambda port: port == 0)
            case "Abs" | "Min" | "Max" | "Clip" | "Div" | "Mod":
                self._check_fit(*node.inputs, node.output)
                return self.same_op(node, lambda port: True)
        return super().computed(node)

    def _check_fit(self, *values: Value | None) -> None:
        """For places where more than the low bits count."""
        for value in filter(None, values):
            if not self.bounds.lie_within(value, *DType.I32.limits):
                raise Decline(f"{value} is not known to fit int32")


def _clamped(node: Node, bounds: Array) -> Array:
    """A Slice's constant as int32. No axis is longer than that can count, so a larger bound means the same."""
    steps = (*node.inputs, None, None)[4]
    goes_forward = steps is None or min(shapes.numbers(steps) or (0,)) > 0
    if not goes_forward and ((bounds > LONGEST_AXIS) & (bounds < SLICE_END)).any():
        raise Decline("going backwards, ONNX Runtime gives the largest int32 a meaning of its own")
    narrow: Array = np.clip(bounds, *DType.I32.limits).astype(np.int32)
    return narrow


def as_float(value: Value) -> Expression:
    """An integer tensor as float32, rounded. An int64 is converted where it enters, or from its int32 form."""
    return _Converted(DType.F32)(value) if value.dtype is DType.I64 else op.Cast(value, to=DType.F32)


def compared_as_floats(comparison: Node) -> list[Any]:
    """Float operands that compare as the integer ones do.

    Rounding keeps the order, and takes no other integer to a small one. So it is enough that one side is small.
    """
    bounds, sides = Bounds(), [operand(comparison, 0), operand(comparison, 1)]
    if not any(bounds.lie_within(side, 1 - _WHOLE_FLOATS, _WHOLE_FLOATS - 1) for side in sides):
        raise Decline("neither side is known to be small enough for float32")
    return [as_float(side) for side in sides]


class _Converted(Region):
    """A Cast of an int64, carried out ahead of the nodes that only move its elements."""

    def computed(self, node: Node) -> Expression:
        return op.Cast(_Narrowed().whole(node.output), to=self.dtype)


def _is_index(node: Node, port: int) -> bool:
    return port > 0 if node.op == "Slice" else _INDEX_PORTS.get(node.op) == port


def _has_int64_indices(node: Node) -> bool:
    wide = (port for port, value in enumerate(node.inputs) if value and value.dtype is DType.I64)
    return any(_is_index(node, port) for port in wide) and is_standard(node) and node.output.dtype is not DType.I64


def _returns_int64(node: Node) -> bool:
    is_returned = len(node.outputs) == 1 and node.output.dtype is DType.I64 and is_model_output(node.output)
    reads_int64 = any(value and value.dtype is DType.I64 for value in node.inputs)
    return is_returned and reads_int64 and is_standard(node)


_INDICES = """
g (float[9, 2] table, bool[4] flags) => (float[4, 1] y)
<int64 two = {2}, int64[1] one = {1}, int64[1] end = {9999999999}> {
    bits = Cast<to = 7>(flags)  ids = Mul(bits, two)  rows = Gather(table, ids)  y = Slice(rows, one, end, one)
}"""
_MASK = "g (int64[n, 3] mask) => (float[3, n] y) { turned = Transpose(mask)  y = Cast<to = 1>(turned) }"
_COUNTED = """
g (bool[2, 4] flags) => (int64[2, 4] counts, bool[2, 4] many) <int64 one = {1}> {
    bits = Cast<to = 7>(flags)  counts = CumSum(bits, one)  many = Greater(counts, one)
}"""
_PADDING = "g (int64[n] ids) => (bool[n] y) <int64 pad = {1}> { y = Equal(ids, pad) }"
_ONNX = ["onnx"]
_COMPARISON = (op.Equal | op.Less | op.LessOrEqual | op.Greater | op.GreaterOrEqual)(
    Var("first", dtype=DType.I64), Var("second")
).named("node")


@rule(_has_int64_indices, numerics="exact", lowers=True, formats=_ONNX, examples=[_INDICES])
def int32_indices(node: Node) -> Replacement:
    """Indices and axes become int32: one that does not fit would make the node fail. So do a Slice's bounds."""
    return _Narrowed().same_op(node, lambda port: False)


@rule(
    op.Cast(Var("x", dtype=DType.I64, where=is_computed)).named("node"), numerics="exact", lowers=True, examples=[_MASK]
)
def early_cast(node: Node) -> Replacement:
    """A Cast of an int64 moves ahead of the nodes that only move elements, and reads int32 where that provably fits."""
    dtype = node.output.dtype
    if dtype is DType.I32:
        return _Narrowed()(operand(node))
    if dtype in (DType.F32, DType.F64, DType.BOOL):
        return _Converted(dtype)(operand(node))
    return node.with_inputs(_Narrowed().whole(operand(node)))


@rule(_COMPARISON, numerics="exact", lowers=True, examples=[_COUNTED])
def int32_comparison(node: Node) -> Replacement:
    """A comparison of int64 values that provably fit int32 is made in that type."""
    narrowed = _Narrowed()
    return node.with_inputs(*(narrowed.whole(operand(node, port)) for port in (0, 1)))


@rule(_COMPARISON, numerics="exact", lowers=True, examples=[_PADDING])
def float_comparison(node: Node) -> Replacement:
    """A comparison of any int64 with one that is provably below 2**24 in size is made in float32."""
    return node.with_inputs(*compared_as_floats(node))


@rule(_returns_int64, numerics="exact", lowers=True, formats=_ONNX, examples=[_COUNTED])
def int32_output(node: Node) -> Replacement:
    """An int64 output of the model that provably fits int32 is computed in that type, and widened at the end."""
    return op.Cast(_Narrowed().whole(node.output), to=DType.I64)


RULES = [int32_indices, early_cast, int32_comparison, float_comparison, int32_output]
