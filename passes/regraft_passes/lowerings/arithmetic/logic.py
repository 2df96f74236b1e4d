"""Comparisons, boolean logic and triangular masks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft import Decline, DType, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.arithmetic.operands import NUMBERS, REALS, dtype_of
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import operand

x, y = Var("x"), Var("y")

_MIRRORED = {"Less": op.Greater, "Greater": op.Less, "LessOrEqual": op.GreaterOrEqual, "GreaterOrEqual": op.LessOrEqual}


@rule((op.LessOrEqual | op.GreaterOrEqual)(x, y).named("node"), numerics="exact", lowers=True)
def comparison_as_strict(x: Value, y: Value, node: Node) -> Replacement:
    """x >= y is x > y or x == y. For integers, which have no NaN, it is not y > x."""
    larger, smaller = (x, y) if node.op == "GreaterOrEqual" else (y, x)
    if dtype_of(x).is_integer:
        return op.Not(op.Greater(smaller, larger))
    return op.Or(op.Greater(larger, smaller), op.Equal(x, y))


@rule((op.Less | op.Greater | op.LessOrEqual | op.GreaterOrEqual)(x, y).named("node"), numerics="exact", lowers=True)
def comparison_mirrored(x: Value, y: Value, node: Node) -> Replacement:
    """x < y is y > x, and so on."""
    return _MIRRORED[node.op](y, x)


@rule((op.IsNaN | op.IsInf)(Var("x", dtype=REALS)).named("node"), numerics="exact", lowers=True)
def float_test_as_equal(x: Value, node: Node) -> Replacement:
    """NaN is what does not equal itself, and an infinity is what equals one."""
    if node.op == "IsNaN":
        return op.Not(op.Equal(x, x))
    above, below = node.attribute("detect_positive"), node.attribute("detect_negative")
    if above and below:
        return op.Equal(op.Abs(x), math.inf)
    return op.Equal(x, math.inf if above else -math.inf if below else math.nan)


@rule(op.Not(x).named("node") | op.Xor(x, y).named("node"), numerics="exact", lowers=True)
def logic_as_equal(node: Node) -> Replacement:
    """Not(x) is x == false, and Xor(x, y) is (x == y) == false."""
    return op.Equal(operand(node) if node.op == "Not" else op.Equal(*node.dependencies()), np.array(False))


@rule(op.Not(x).named("node") | (op.And | op.Or | op.Xor)(x, y).named("node"), numerics="exact", lowers=True)
def logic_as_arithmetic(node: Node) -> Replacement:
    """On zeros and ones, And is a product, Or a sum, Xor a difference, and Not the difference from 1."""
    numbers = [op.Cast(value, to=DType.F32) for value in node.dependencies()]
    result = 1 - numbers[0] if node.op == "Not" else {"And": op.Mul, "Or": op.Add, "Xor": op.Sub}[node.op](*numbers)
    return op.Cast(result, to=DType.BOOL)


@rule((op.And | op.Or | op.Xor)(x, y).named("node"), numerics="exact", lowers=True)
def logic_as_other_logic(x: Value, y: Value, node: Node) -> Replacement:
    """And and Or are each other's opposites on opposite operands. Xor is an Or that is not an And."""
    if node.op == "Xor":
        return op.And(op.Or(x, y), op.Not(op.And(x, y)))
    return op.Not((op.Or if node.op == "And" else op.And)(op.Not(x), op.Not(y)))


@rule(op.Trilu(Var("x", dtype=(*NUMBERS, DType.BOOL)), ...).named("node"), numerics="exact", lowers=True)
def trilu_as_where(x: Value, node: Node) -> Replacement:
    """Trilu picks between its operand and zero, by comparing the numbers of the row and the column."""
    if len(shape_of(x)) < 2:
        raise Decline("its operand is not a matrix")
    diagonal = node.inputs[1] if len(node.inputs) > 1 else None
    known = (0,) if diagonal is None else shapes.numbers(diagonal)
    offset = known[0] if known else op.Reshape(operand(node, 1), np.zeros(0, np.int64))
    rows, columns = _positions(x, -2), _positions(x, -1)
    if isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray) and known:
        distance: Any = columns - rows[:, None]
        kept = distance >= offset if node.attribute("upper") else distance <= offset
    else:
        rows, columns = (node.graph.add(positions, before=node) for positions in (rows, columns))
        distance = columns - op.Reshape(rows, [0, 1])
        kept = (op.GreaterOrEqual if node.attribute("upper") else op.LessOrEqual)(distance, offset)
    return op.And(kept, x) if x.dtype is DType.BOOL else op.Where(kept, x, 0)


def _positions(x: Value, axis: int) -> Any:
    size = shape_of(x)[axis]
    if isinstance(size, int):
        return np.arange(size, dtype=np.int64)
    return op.Range(0, op.Gather(op.Shape(x), np.array(axis, np.int64)), 1)


RULES = [
    comparison_as_strict,
    comparison_mirrored,
    float_test_as_equal,
    logic_as_equal,
    logic_as_arithmetic,
    logic_as_other_logic,
    trilu_as_where,
]
