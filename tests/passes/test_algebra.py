import numpy as np
import pytest

from regraft_passes.algebra import PASSES, casts, chains, clamps, logic, neutral
from support import normal
from support.rule_cases import Case, label

HALF, WHOLE, PAIR, FLAGS = "float16[2,6] x", "int64[2,6] x", "float[2,6] x, float[2,6] z", "bool[2,6] x"
CHOICE = PAIR + ", bool[2,6] c"
NORM = "s = Mul(x, x) m = ReduceMean(s, axes) r = Sqrt(m) q = Div(x, r) "
TRUE, FALSE = np.array(True), np.array(False)

FIRES = [
    (neutral.times_one, Case("t = Mul(one, x) u = Div(t, one) y = Abs(u)", one=[1] * 6), "Abs"),
    (neutral.first_power, Case("t = Pow(x, one) y = Abs(t)", one=1), "Abs"),
    (neutral.exact_zero, Case("t = Sub(x, a) u = Add(t, b) y = Reciprocal(u)", a=0, b=-0.0), "Reciprocal"),
    (neutral.exact_zero, Case("t = Add(a, x) y = Abs(t)", WHOLE, a=0), "Abs"),
    (neutral.plus_zero, Case("t = Add(x, a) u = Exp(t) y = Reciprocal(u)", a=0), "Exp Reciprocal"),
    (neutral.plus_zero, Case("t = Abs(x) u = Add(t, a) y = Reciprocal(u)", a=0), "Abs Reciprocal"),
    (neutral.infinite_bound, Case("t = Max(a, x) y = Abs(t)", a=-np.inf), "Abs"),
    (neutral.single_operand, Case("t = Sum(x) y = Abs(t)"), "Abs"),
    (neutral.double_negation, Case("t = Neg(x) u = Neg(t) y = Abs(u)"), "Abs"),
    (neutral.negated_term, Case("t = Neg(z) y = Add(t, x)", PAIR), "Sub"),
    (neutral.negated_term, Case("t = Neg(z) y = Sub(x, t)", PAIR), "Add"),
    (neutral.repeated_op, Case("t = Floor(x) y = Round(t)"), "Floor"),
    (neutral.repeated_mask, Case("m = Cast<to=1>(c) t = Mul(x, m) y = Mul(m, t)", CHOICE), "Cast Mul"),
    (neutral.times_reciprocal, Case("t = Reciprocal(z) y = Mul(t, x)", PAIR), "Div"),
    (neutral.times_inverse, Case("t = Div(one, z) y = Mul(x, t)", PAIR, one=1), "Div"),
    (neutral.idle_dropout, Case("t, mask = Dropout(x, p, mode) y = Abs(t)", p=0.5, mode=FALSE), "Abs"),
    (neutral.idle_dropout, Case("t = Dropout<ratio=0.3>(x) y = Abs(t)", opset=9), "Abs"),
    (chains.two_steps, Case("t = Mul(x, a) y = Div(t, b)", a=normal(6), b=3), "Mul"),
    (chains.two_steps, Case("t = Sub(x, a) y = Add(b, t)", a=normal(6), b=3), "Add"),
    (chains.two_steps, Case("t = Neg(x) y = Add(t, b)", b=3), "Sub"),
    (chains.two_steps, Case("t = Sub(a, x) y = Sub(b, t)", a=1, b=3), "Add"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, b)", HALF, a=2, b=4), "Mul"),
    (chains.three_steps, Case("t = Mul(x, a) u = Add(t, b) v = Mul(u, a) y = Add(v, b)", a=2, b=normal(6)), "Mul Add"),
    (chains.three_steps, Case("t = Div(x, a) u = Sub(t, b) y = Div(u, c)", a=255, b=0.45, c=0.22), "Mul Add"),
    (chains.integer_steps, Case("t = Add(x, a) y = Sub(t, b)", WHOLE, a=2**60 + 1, b=2), "Add"),
    (chains.integer_steps, Case("t = Mul(x, a) y = Mul(t, b)", WHOLE, a=2**60 + 1, b=3), "Mul"),
    (chains.sum_over_count, Case("t = ReduceSum<keepdims=0>(x, axes) y = Div(t, n)", axes=(-1,), n=6), "ReduceMean"),
    (chains.sum_over_count, Case("t = ReduceSum<axes=[0]>(x) y = Mul(t, n)", opset=11, n=0.5), "ReduceMean"),
    (casts.lossless_cast, Case("t = Cast<to=1>(x) u = Cast<to=10>(t) y = Abs(u)", HALF), "Abs"),
    (casts.lossless_cast, Case("t = Cast<to=7>(x) y = Cast<to=1>(t)", FLAGS), "Cast"),
    (casts.cast_like_known_type, Case("y = CastLike(x, like)", like=np.float64(0)), "Cast"),
    (clamps.clip_chain, Case("t = Relu(x) y = Clip(t, a, b)", a=-1, b=6), "Clip"),
    (clamps.clip_chain, Case("t = Relu(x) y = Relu(t)"), "Relu"),
    (clamps.clip_chain, Case("t = Clip(x, a, b) y = Clip(t, c, d)", a=0, b=1, c=2, d=3), "Clip"),
    (clamps.clip_chain, Case("t = Clip(x, b, a) y = Clip(t, c, b)", a=0, b=1, c=-2), "Clip"),
    (clamps.clip_chain, Case("t = Relu(x) y = Clip(t, a)", "double[2,6] x", a=-1), "Clip"),
    (clamps.clip_chain, Case("t = Clip<max=2.0>(x) y = Relu(t)", opset=9), "Clip"),
    (clamps.several_bounds, Case("t = Min(x, a, b) y = Min(c, t)", a=[1, 2, 3, -1, -2, 5], b=2.5, c=[4]), "Min"),
    (clamps.bound_chain, Case("t = Max(a, x) y = Min(t, b)", a=0, b=6), "Clip"),
    (clamps.bound_chain, Case("t = Max(x, a) y = Max(b, t)", WHOLE, a=0, b=6), "Max"),
    (logic.double_not, Case("t = Not(x) u = Not(t) y = Cast<to=1>(u)", FLAGS), "Cast"),
    (logic.neutral_flag, Case("t = And(a, x) u = Or(t, b) y = Not(u)", FLAGS, a=TRUE, b=FALSE), "Not"),
    (logic.negated_comparison, Case("t = Less(x, a) y = Not(t)", WHOLE, a=3), "GreaterOrEqual"),
    (logic.where_not, Case("t = Not(c) y = Where(t, x, z)", CHOICE), "Where"),
    (logic.decided_where, Case("t = Where(c, x, z) y = Abs(t)", PAIR, c=FALSE), "Abs"),
]

DECLINES = [
    (neutral.times_one, Case("y = Div(one, x)", one=1), "not a constant"),
    (neutral.times_one, Case("y = Mul(x, one)", one=[[[1]]] * 3), "the replacement is"),
    (neutral.times_one, Case(NORM + "y = Mul(q, one)", axes=(1,), one=[1] * 6), "ends a normalization"),
    (neutral.exact_zero, Case("y = Add(x, a)", a=0), "turns -0.0 into 0.0"),
    (neutral.plus_zero, Case("y = Add(x, a)", a=1e-30), "not 0"),
    (neutral.plus_zero, Case("y = Sub(a, x)", a=0), "not a constant"),
    (neutral.plus_zero, Case("t = Add(x, a) u = Transpose(t) y = Div(b, u)", a=0, b=1), "can tell -0.0"),
    (neutral.plus_zero, Case("t = Add(x, a) y = Pow(t, b)", a=0, b=-1), "can tell -0.0"),
    (
        neutral.plus_zero,
        Case("t0 = Add(x, a) " + " ".join(f"t{i + 1} = Neg(t{i})" for i in range(70)), outputs="t70", a=0),
        "cannot be ruled out",
    ),
    (neutral.repeated_op, Case("t = Abs(x) y = Floor(t)"), "can change"),
    (neutral.times_reciprocal, Case("t = Reciprocal(x) y = Mul(t, a)", HALF, a=0.001), "float16"),
    (neutral.times_inverse, Case("t = Div(one, x) y = Mul(x, t)", WHOLE, one=1), "int64"),
    (neutral.idle_dropout, Case("y = Dropout(x, p, mode)", p=0.5, mode=TRUE), "training mode"),
    (neutral.idle_dropout, Case("y, mask = Dropout(x)", outputs="y mask"), "mask is read"),
    (chains.two_steps, Case("t = Mul(x, a) y = Add(t, a)", a=2), "need two nodes"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, a)", HALF, a=300), "overflow float16"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, b)", a=[1, 1, 1, 1, 1, 1e-30], b=1e-10), "underflow float32"),
    (chains.two_steps, Case("t = Mul(x, a) y = Div(t, a)", HALF, a=300), "can leave the range"),
    (chains.two_steps, Case("t = Div(x, a) y = Mul(t, a)", a=1e30), "can leave the range"),
    (chains.two_steps, Case("t = Add(x, a) y = Sub(t, a)", a=1.5 * 2**23), "cancel digits"),
    (chains.two_steps, Case("t = Sub(a, x) y = Add(t, b)", a=1, b=1e-9), "small term"),
    (chains.two_steps, Case("t = Sub(a, x) u = Neg(t) y = Reciprocal(u)", a=1), "can tell -0.0"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, b)", a=normal(2, 1), b=normal(6)), "different axes"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, b)", a=np.inf, b=2), "not finite"),
    (chains.two_steps, Case("t = Div(x, a) y = Mul(t, b)", a=0, b=2), "divides by zero"),
    (chains.two_steps, Case("t = Mul(x, a) y = Mul(t, a)", outputs="y t", a=2), "also an output"),
    (
        chains.two_steps,
        Case("e = Erf(x) g = Add(e, a) p = Mul(x, g) t = Mul(p, b) y = Mul(t, b)", a=1, b=0.5),
        "part of a Gelu",
    ),
    (
        chains.two_steps,
        Case("w = Cast<to=1>(q) t = Mul(w, a) y = Mul(t, a)", q=np.int8([1, 2]), a=0.5),
        "compact weight",
    ),
    (chains.integer_steps, Case("t = Div(x, a) y = Mul(t, a)", WHOLE, a=3), "truncates"),
    (chains.integer_steps, Case("t = Mul(x, a) y = Div(t, a)", WHOLE, a=3), "truncates"),
    (chains.integer_steps, Case("t = Mul(x, a) y = Mul(t, a)", WHOLE, a=2**40), "overflow int64"),
    (chains.sum_over_count, Case("t = ReduceSum(x, axes) y = Div(t, n)", axes=(1,), n=5), "does not divide by 6"),
    (chains.sum_over_count, Case("t = ReduceSum(x, axes) y = Div(t, n)", "float[k] x", axes=(0,), n=2), "fixed number"),
    (casts.lossless_cast, Case("t = Cast<to=10>(x) y = Cast<to=1>(t)"), "does not hold"),
    (casts.lossless_cast, Case("t = Cast<to=16>(x) y = Cast<to=1>(t)", HALF), "does not hold"),
    (casts.lossless_cast, Case("t = Cast<to=1>(x) y = Cast<to=6>(t)", "int32[2] x"), "does not hold"),
    (casts.lossless_cast, Case("t = Cast<to=13>(x) y = Cast<to=1>(t)", "int8[2] x"), "does not hold"),
    (casts.lossless_cast, Case("t = Cast<to=1>(x) y = Cast<to=2>(t)", "int16[2] x"), "wraps around"),
    (casts.lossless_cast, Case("t = Cast<to=11>(x) y = Cast<to=8>(t)"), "plain number"),
    (clamps.clip_chain, Case("t = Relu(x) y = Clip(t, a)", a=np.nan), "NaN"),
    (clamps.bound_chain, Case("t = Max(x, a) y = Min(t, b)", "double[2] x", opset=11, a=0, b=6), "below opset 12"),
    (clamps.bound_chain, Case("t = Max(x, a) u = Min(t, b) y = Div(b, u)", a=0, b=6), "can tell -0.0"),
    (clamps.several_bounds, Case("y = Max(x, a, b)", a=[[1], [2]], b=[1, 2, 3, 4, 5, 6]), "different axes"),
    (clamps.several_bounds, Case("y = Max(x, a, b)", a=1, b=np.nan), "NaN"),
    (logic.negated_comparison, Case("t = Less(x, a) y = Not(t)", a=3), "has type float32"),
    (logic.decided_where, Case("y = Where(c, x, z)", PAIR, c=np.ones((3, 1, 1), bool)), "the replacement is"),
]


@pytest.mark.parametrize(("rule", "case", "expected"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, expected):
    case.check_becomes(["simplify-algebra"], rule, expected)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_every_rule_has_a_case():
    assert {rule for rule, _, _ in FIRES} == {rule for item in PASSES for rule in item.steps}
