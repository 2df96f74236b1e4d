"""Boolean ops and Where."""

from __future__ import annotations

from regraft import INTEGERS, DType, Node, Replacement, Value, Var, generic, rule
from regraft.dialects.onnx import op

x, y = Var("x"), Var("y")
condition = Var("condition", dtype=DType.BOOL)
_OPPOSITES = {
    "Less": op.GreaterOrEqual,
    "LessOrEqual": op.Greater,
    "Greater": op.LessOrEqual,
    "GreaterOrEqual": op.Less,
}


@rule(generic.Not(generic.Not(condition)), numerics="exact")
def double_not(condition: Value) -> Value:
    """Not(Not(c)) is c."""
    return condition


@rule(op.And(condition, True) | (op.Or | op.Xor)(condition, False), numerics="exact")
def neutral_flag(condition: Value) -> Value:
    """And(c, true), Or(c, false) and Xor(c, false) are c."""
    return condition


_comparison = op.Less | op.LessOrEqual | op.Greater | op.GreaterOrEqual


@rule(op.Not(_comparison(Var("x", dtype=INTEGERS), y).named("comparison")), numerics="exact")
def negated_comparison(x: Value, y: Value, comparison: Node) -> Replacement:
    """Not(x < y) is x >= y, and so on for the other orderings. Only for integers, since a NaN makes both false."""
    return _OPPOSITES[comparison.op](x, y)


@rule(generic.Where(generic.Not(condition), x, y), numerics="exact")
def where_not(condition: Value, x: Value, y: Value) -> Replacement:
    """Where(not c, x, y) is Where(c, y, x)."""
    return generic.Where(condition, y, x)


@rule(generic.Where(True, x, y) | generic.Where(False, y, x) | generic.Where(condition, x, x), numerics="exact")
def decided_where(x: Value) -> Value:
    """A Where that can only choose x is x, if that has the result's shape."""
    return x


RULES = [double_not, neutral_flag, negated_comparison, where_not, decided_where]
