"""Operands that change nothing, and ops that undo or repeat each other."""

from __future__ import annotations

import numpy as np

from regraft import FLOATS, INTEGERS, Array, Const, Decline, DType, Node, Replacement, Value, Var, generic, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.affine import source_of
from regraft_passes.prelude.onnxruntime import check_movable
from regraft_passes.prelude.zeros import check_zero_sign_unseen, has_unsigned_zeros

x, y = Var("x"), Var("y")
number = Var("x", dtype=FLOATS | INTEGERS)
real = Var("x", dtype=FLOATS)


def _constant_of(arithmetic: Node) -> Array:
    weight = next(
        value.weight for value in reversed(arithmetic.inputs) if value is not None and value.weight is not None
    )
    assert weight is not None
    return weight.array


def _without(arithmetic: Node, x: Value) -> Value:
    """x, in place of arithmetic that does not change it."""
    # The runtime drops a neutral scalar by itself, so no formula of its own can count on one.
    if _constant_of(arithmetic).size > 1 and source_of(arithmetic) is x:
        check_movable(arithmetic)
    return x


@rule((generic.Mul | generic.Div)(number, 1).named("arithmetic"), numerics="exact")
def times_one(x: Value, arithmetic: Node) -> Value:
    """x * 1 and x / 1 are x."""
    return _without(arithmetic, x)


@rule(generic.Pow(real, 1), numerics="exact")
def first_power(x: Value) -> Value:
    """x ** 1 is x."""
    return x


@rule((generic.Add | generic.Sub)(number, 0).named("arithmetic"), numerics="exact")
def exact_zero(x: Value, arithmetic: Node) -> Value:
    """x - 0.0 and x + -0.0 are x, and so is an integer plus or minus 0."""
    needs_negative_zero = arithmetic.facts.role == "Add"
    if x.dtype in FLOATS and (np.signbit(_constant_of(arithmetic)) != needs_negative_zero).any():
        raise Decline("it turns -0.0 into 0.0")
    return _without(arithmetic, x)


@rule((generic.Add | generic.Sub)(real, 0).named("arithmetic"), numerics="rounding")
def plus_zero(x: Value, arithmetic: Node) -> Value:
    """x + 0.0 is x, where nothing can tell that -0.0 no longer becomes 0.0."""
    if not has_unsigned_zeros(x):
        check_zero_sign_unseen(arithmetic.output)
    return _without(arithmetic, x)


@rule(generic.Max(real, -np.inf) | generic.Min(real, np.inf), numerics="exact")
def infinite_bound(x: Value) -> Value:
    """max(x, -inf) and min(x, inf) are x."""
    return x


@rule((op.Sum | op.Mean | op.Min | op.Max)(x), numerics="exact")
def single_operand(x: Value) -> Value:
    """A Sum, Mean, Min or Max whose only operand is x is x."""
    return x


@rule(generic.Neg(generic.Neg(x)), numerics="exact")
def double_negation(x: Value) -> Value:
    """-(-x) is x."""
    return x


@rule((generic.Add | generic.Sub)(x, generic.Neg(y)).named("outer"), numerics="exact")
def negated_term(x: Value, y: Value, outer: Node) -> Replacement:
    """x + -y is x - y, and x - -y is x + y."""
    return x - y if outer.facts.role == "Add" else x + y


_idempotent = op.Abs | op.Ceil | op.Floor | op.Round | op.Sign


@rule(_idempotent(_idempotent(x).named("inner")).named("outer"), numerics="exact")
def repeated_op(inner: Node, outer: Node) -> Value:
    """Abs(Abs(x)) is Abs(x), Sign(Sign(x)) is Sign(x), and Ceil, Floor or Round of a rounded value does nothing."""
    # Sign of a float16 NaN is 0 or NaN in ONNX Runtime, depending on the op that follows.
    if outer.op != inner.op and {outer.op, inner.op} & {"Abs", "Sign"}:
        raise Decline(f"{outer.op} can change the result of {inner.op}")
    return inner.output


_mask = generic.Cast(Var("flags", dtype=DType.BOOL))


@rule(generic.Mul(generic.Mul(number, _mask).named("masked"), _mask), numerics="exact")
def repeated_mask(masked: Node) -> Value:
    """(x * m) * m is x * m, if m holds only zeros and ones."""
    return masked.output


_divisor = Var("y", dtype=(DType.F32, DType.F64))


@rule(x * op.Reciprocal(_divisor), numerics="rounding")
def times_reciprocal(x: Value, y: Value) -> Replacement:
    """x * Reciprocal(y) is x / y. In 16 bits the reciprocal overflows too soon for that."""
    return x / y


@rule(x * generic.Div(1, _divisor), numerics="rounding")
def times_inverse(x: Value, y: Value) -> Replacement:
    """x * (1 / y) is x / y."""
    return x / y


@rule(op.Dropout(x, Var("ratio", optional=True), Const("training", optional=True)).named("dropout"), numerics="exact")
def idle_dropout(x: Value, training: Array | None, dropout: Node) -> Value:
    """Outside training, Dropout(x) is x."""
    if training is not None and training.any():
        raise Decline("it is in training mode")
    if any(mask.uses for mask in dropout.outputs[1:]):
        raise Decline("its mask is read")
    return x


RULES = [
    times_one,
    first_power,
    exact_zero,
    plus_zero,
    infinite_bound,
    single_operand,
    double_negation,
    negated_term,
    repeated_op,
    repeated_mask,
    times_reciprocal,
    times_inverse,
    idle_dropout,
]
