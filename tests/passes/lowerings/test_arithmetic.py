import numpy as np
import pytest

from regraft_passes.lowerings.arithmetic import PASSES, activations, bounds, ir, logic, norms, operators, reductions
from support import normal, ops, parse, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case, label

PAIR, WHOLES, FLAGS = "float[2,6] x, float[2,6] z", "int64[2,6] x, int64[6] z", "bool[2,6] x, bool[6] z"
IMAGE, CODES = "float[n,3,2,2] x", "int8[2,6] x"
SCALES, THREE = np.float32([0.5, 0.3]), [1, 2, 3]

# These keep NaN and infinity as well.
FIRES = [
    (operators.neg_as_mul, Case("y = Neg(x)"), "Neg"),
    (operators.neg_as_sub, Case("t = Neg(x) y = Reciprocal(t)"), "Neg Mul"),
    (operators.sub_as_add, Case("y = Sub(x, z)", PAIR), "Sub"),
    (operators.reciprocal_as_div, Case("y = Reciprocal(x)"), "Reciprocal"),
    (operators.div_as_mul, Case("y = Div(x, c)", c=3), "Div"),
    (operators.square_as_mul, Case("y = Pow(x, c)", c=2), "Pow"),
    (operators.power_as_products, Case("y = Pow(x, c)", c=-3), "Pow"),
    (operators.power_as_products, Case("y = Pow(x, c)", c=0), "Pow"),
    (operators.power_as_products, Case("y = Pow(x, c)", c=-0.5), "Pow"),
    (operators.power_as_products, Case("t = Abs(x) y = Pow(t, c)", c=1.5), "Pow Where Equal"),
    (operators.power_as_exp, Case("y = Pow(x, c)", c=0.3), "Pow"),
    (operators.power_as_exp, Case("y = Pow(c, x)", c=1.25), "Pow"),
    (operators.sum_as_adds, Case("y = Sum(x, z, x)", PAIR), "Sum"),
    (operators.mean_as_adds, Case("y = Mean(x, z, x)", PAIR), "Mean"),
    (operators.cast_like_as_cast, Case("y = CastLike(x, z)", "float[2,6] x, double[1] z"), "CastLike"),
    (
        operators.dequantize_as_mul,
        Case("y = DequantizeLinear<axis=0>(x, s, zero)", CODES, s=SCALES, zero=[3, -7]),
        "DequantizeLinear",
    ),
    (bounds.extreme_in_pairs, Case("y = Max(x, z, c)", PAIR, c=1), "Max"),
    (bounds.max_as_relu, Case("y = Max(c, x)", c=0), "Max"),
    (bounds.extreme_as_clip, Case("y = Min(x, c)", c=2), "Min"),
    (bounds.extreme_as_where, Case("y = Min(x, z)", PAIR), "Min"),
    (bounds.extreme_as_where, Case("y = Max(x, z)", WHOLES), "Max Equal"),
    (bounds.extreme_as_opposite, Case("y = Min(x, z)", PAIR), "Min Where"),
    (bounds.relu_as_max, Case("y = Relu(x)"), "Relu Max Clip"),
    (bounds.clip_as_extremes, Case("y = Clip(x, a, b)", a=-1, b=2), "Clip"),
    (bounds.clip_as_extremes, Case("y = Clip(x, a)", a=-1), "Clip Min Max"),
    (bounds.clip_as_extremes, Case("y = Clip(x, z, b)", "float[2,6] x, float[] z", b=2), "Clip"),
    (bounds.abs_as_where, Case("t = Abs(x) y = Reciprocal(t)"), "Abs"),
    (bounds.abs_as_relus, Case("y = Abs(x)"), "Abs Where"),
    (activations.leaky_relu_as_where, Case("y = PRelu(x, z)", PAIR), "PRelu"),
    (activations.leaky_relu_as_relus, Case("y = LeakyRelu<alpha=0.2>(x)"), "LeakyRelu Where"),
    (activations.hard_sigmoid_as_clip, Case("y = HardSigmoid<alpha=0.3>(x)"), "HardSigmoid"),
    (activations.softplus_as_log, Case("y = Softplus(x)"), "Softplus"),
    (activations.sigmoid_as_exp, Case("y = Sigmoid(x)"), "Sigmoid"),
    (logic.comparison_as_strict, Case("y = LessOrEqual(x, z)", PAIR), "LessOrEqual Or"),
    (logic.comparison_as_strict, Case("y = GreaterOrEqual(x, z)", WHOLES), "GreaterOrEqual"),
    (logic.comparison_mirrored, Case("y = Less(x, z)", PAIR), "Less"),
    (logic.float_test_as_equal, Case("y = IsNaN(x)"), "IsNaN Not"),
    (logic.float_test_as_equal, Case("y = IsInf<detect_positive=0>(x)"), "IsInf"),
    (logic.logic_as_equal, Case("y = Xor(x, z)", FLAGS), "Xor"),
    (logic.logic_as_arithmetic, Case("t = And(x, z) y = Or(t, z)", FLAGS), "And Or"),
    (logic.logic_as_other_logic, Case("y = Or(x, z)", FLAGS), "Or Cast"),
    (logic.trilu_as_where, Case("y = Trilu(x, k)", k=np.int64(1)), "Trilu"),
    (logic.trilu_as_where, Case("y = Trilu<upper=0>(x)", "bool[n,6] x"), "Trilu"),
    (reductions.sum_and_mean, Case("y = ReduceMean(x, a)", "float[n,6] x", a=(0,)), "ReduceMean"),
    (reductions.sum_and_mean, Case("y = ReduceSum<keepdims=0>(x, a)", a=(-1,)), "ReduceSum"),
    (reductions.reduction_as_opposite, Case("y = ReduceMin(x)", "int64[2,6] x"), "ReduceMin"),
    (reductions.reduction_as_sum, Case("y = ReduceL2<axes=[0]>(x)", opset=11), "ReduceL2"),
    (reductions.integer_cumsum_as_adds, Case("y = CumSum<exclusive=1>(x, a)", "int64[2,6] x", a=-1), "CumSum"),
    (reductions.cumsum_as_adds, Case("y = CumSum<reverse=1>(x, a)", a=np.int64(1)), "CumSum"),
    (
        norms.batch_norm_as_mul,
        Case("y = BatchNormalization(x, a, a, a, a)", IMAGE, a=THREE),
        "BatchNormalization",
    ),
]
# What these make of NaN and infinity is up to the runtime's kernel.
FIRES_ON_FINITE_NUMBERS = [
    (
        operators.dynamic_quantize_as_static,
        Case("y, s, z = DynamicQuantizeLinear(x)", outputs="y s z"),
        "DynamicQuantizeLinear",
    ),
    (activations.softmax_along_last_axis, Case("y = Softmax<axis=1>(x)", IMAGE), "Softmax"),
    (activations.softmax_as_exp, Case("y = Softmax<axis=1>(x)", IMAGE, opset=11), "Softmax"),
    (activations.softmax_as_exp, Case("t = Mul(x, c) y = LogSoftmax(t)", c=100), "LogSoftmax"),
    (reductions.log_sum_exp_as_sum, Case("t = Mul(x, c) y = ReduceLogSumExp(t)", c=100), "ReduceLogSumExp"),
    (
        norms.layer_norm_as_means,
        Case("y, m, d = LayerNormalization(x, a, b)", outputs="y m d", a=normal(6), b=normal(6, seed=1)),
        "LayerNormalization",
    ),
    (norms.rms_norm_as_mean, Case("y = RMSNormalization(x, a)", opset=23, a=normal(6)), "RMSNormalization"),
    (norms.instance_norm_as_means, Case("y = InstanceNormalization(x, a, a)", IMAGE, a=THREE), "InstanceNormalization"),
]

DECLINES = [
    (operators.div_as_mul, Case("y = Div(x, c)", c=3e38), "beyond the range"),
    (operators.square_as_mul, Case("y = Pow(x, c)", "float[2,1] x", c=2), "in another way"),
    (operators.power_as_products, Case("y = Pow(x, c)", c=0.3), "multiple of one half"),
    (operators.power_as_products, Case("y = Pow(x, c)", c=[[2], [3]]), "not one finite number"),
    (operators.power_as_exp, Case("y = Pow(x, c)", c=101), "no logarithm"),
    (operators.power_as_exp, Case("y = Pow(c, x)", c=1), "not a positive constant other than 1"),
    (
        operators.dequantize_as_mul,
        Case("y = DequantizeLinear<block_size=6>(x, s)", CODES, opset=21, s=SCALES[:, None]),
        "for each block",
    ),
    (
        operators.dequantize_as_mul,
        Case("y = DequantizeLinear(x, s, zero)", "int32[2] x", s=SCALES[0], zero=1),
        "int32 zero point",
    ),
    (bounds.extreme_as_clip, Case("y = Min(x, c)", "double[2] x", opset=11, c=2), "below opset 12"),
    (activations.leaky_relu_as_relus, Case("y = PRelu(x, z)", PAIR), "not a finite constant"),
    (activations.softmax_along_last_axis, Case("y = Softmax(x)"), "already"),
    (reductions.sum_and_mean, Case("y = ReduceSum(x)", "float[n] x"), "may be empty"),
    (reductions.sum_and_mean, Case("y = ReduceMean(x)", "float[0] x"), "no elements"),
    (reductions.reduction_as_sum, Case("y = ReduceL1(x, z)", "float[2,6] x, int64[1] z"), "not constant"),
    (reductions.reduction_as_sum, Case("y = ReduceL1<noop_with_empty_axes=1>(x)"), "no axis"),
    (norms.layer_norm_as_means, Case("y = LayerNormalization(x, x, b)", "float[2] x, float[n] b"), "may be empty"),
    (reductions.cumsum_as_adds, Case("y = CumSum(x, a)", "float[n] x", a=np.int64(0)), "not a fixed number"),
    (
        norms.batch_norm_as_mul,
        Case("y, m, v = BatchNormalization<training_mode=1>(x, a, a, a, a)", IMAGE, a=THREE),
        "training mode",
    ),
]


@pytest.mark.parametrize(("rule", "case", "without"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, without):
    check_lowered(rule, case, without)


@pytest.mark.parametrize(("rule", "case", "without"), FIRES_ON_FINITE_NUMBERS, ids=label)
def test_rule_fires_and_keeps_finite_results(rule, case, without):
    check_lowered(rule, case, without, edges=False)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_every_rule_has_a_case():
    assert {rule for rule, _, _ in FIRES + FIRES_ON_FINITE_NUMBERS} == set(PASSES[0].steps) - set(ir.RULES)


def test_a_large_mean_does_not_cancel_the_variance():
    proto = parse("g (float[1,4] x) => (float[1,4] y) { y = LayerNormalization(x, a) }", a=np.ones(4, np.float32))
    model = rewritten(proto, None, {"x": np.float32([[4095, 4097, 4095, 4097]])}, without=["LayerNormalization"])
    assert "LayerNormalization" not in ops(model)


def test_zeros_alone_are_quantized_with_a_scale_of_one():
    proto = parse("g (float[4] x) => (uint8[4] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }")
    model = rewritten(proto, [], {"x": np.zeros(4, np.float32)}, exact=True, without=["DynamicQuantizeLinear"])
    assert "QuantizeLinear" in ops(model)
