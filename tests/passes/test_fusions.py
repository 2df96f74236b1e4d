import numpy as np
import pytest

from regraft_passes.fusions import PASSES, activations, norms
from support import normal
from support.rule_cases import Case, label

NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "root2": 2**0.5, "epsilon": 1e-5}
TANH = {"slope": (2 / np.pi) ** 0.5, "bend": 0.044715}
CUBE = "float[n,6,6] x"
RELU6 = "t = Add(x, three) c = Clip(t, zero, six) "
ERF = "d = Div(x, root2) e = Erf(d) p = Add(e, one) q = Mul(x, p) y = Mul(q, half)"
GATE = " t = Tanh(u) p = Add(one, t) h = Mul(half, p) y = Mul(x, h)"
SOFTMAX = "m = ReduceMax(x, axes) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, other) y = Div(e, s)"
CENTER = "m = ReduceMean(x, axes) d = Sub(x, m) "
SPREAD = "p = Pow({0}, two) v = ReduceMean(p, other) e = Add(v, epsilon) r = Sqrt(e) ".format
LAYER_NORM = CENTER + SPREAD("d") + "y = Div(d, r)"


def case(body, inputs="float[2,6] x", opset=23, **changed):
    constants = {**NUMBERS, **TANH, "axes": (-1,), "other": (-1,), "g": normal(6), "b": normal(6, seed=1), **changed}
    return Case(body, inputs, opset=opset, **constants)


FIRES = [
    (activations.clipped_ramp, case("s = Mul(x, a) t = Add(s, half) y = Clip(t, zero, one)", a=0.2), "HardSigmoid"),
    (activations.scaled_clip, case(RELU6 + "y = Div(c, six)"), "HardSigmoid"),
    (
        activations.scaled_clip,
        case("t = Add(x, three) c = Clip<min=0.0, max=6.0>(t) y = Div(c, six)", opset=9),
        "HardSigmoid",
    ),
    (activations.gated_clip, case(RELU6 + "p = Mul(x, c) y = Div(p, six)", opset=12), "HardSigmoid Mul"),
    (activations.gated_clip, case(RELU6 + "p = Mul(x, c) y = Div(p, six)", "float16[2,6] x"), "HardSwish"),
    (activations.hard_swish, case("s = HardSigmoid<alpha=0.16666667>(x) y = Mul(s, x)"), "HardSwish"),
    (activations.erf_gelu, case(ERF), "Gelu"),
    (activations.tanh_gelu, case("c = Pow(x, three) k = Mul(c, bend) s = Add(x, k) u = Mul(s, slope)" + GATE), "Gelu"),
    (
        activations.tanh_gelu,
        case("i = Mul(bend, x) j = Mul(x, i) k = Mul(x, j) s = Add(x, k) u = Mul(slope, s)" + GATE),
        "Gelu",
    ),
    (
        activations.tanh_gelu,
        case("i = Mul(bend, x) j = Mul(i, x) k = Add(one, j) s = Mul(x, slope) u = Mul(s, k)" + GATE),
        "Gelu",
    ),
    (activations.mish, case("s = Softplus(x) t = Tanh(s) y = Mul(x, t)"), "Mish"),
    (activations.leaky_relu, case("s = Mul(x, half) y = Max(s, x)"), "LeakyRelu"),
    (activations.leaky_relu, case("s = Mul(x, half) c = Less(x, zero) y = Where(c, s, x)"), "LeakyRelu"),
    (activations.softmax, case(SOFTMAX, CUBE, axes=(1,), other=(-2,)), "Softmax"),
    (
        activations.softmax,
        case(
            "m = ReduceMax<axes=[1], keepdims=0>(x) k = Unsqueeze<axes=[1]>(m) d = Sub(x, k) e = Exp(d)"
            " s = ReduceSum<axes=[1]>(e) y = Div(e, s)",
            opset=11,
        ),
        "Softmax",
    ),
    (norms.layer_norm, case(CENTER + SPREAD("d") + "q = Div(d, r) s = Mul(q, g) y = Add(s, b)"), "LayerNormalization"),
    (norms.layer_norm, case(LAYER_NORM, CUBE, axes=(2, 1), other=(-2, -1)), "LayerNormalization"),
    (
        norms.layer_norm_by_factor,
        case(
            CENTER
            + SPREAD("d")
            + "i = Reciprocal(r) f = Mul(i, g) s = Mul(x, f) t = Mul(m, f) u = Sub(b, t) y = Add(s, u)"
        ),
        "LayerNormalization",
    ),
    (norms.rms_norm, case(SPREAD("x") + "i = Div(one, r) q = Mul(x, i) y = Mul(g, q)"), "RMSNormalization"),
    (
        norms.rms_norm,
        case("p = Mul(x, x) v = ReduceMean(p, axes) e = Add(v, epsilon) i = Pow(e, a) y = Mul(x, i)", a=-0.5),
        "RMSNormalization",
    ),
    (norms.step_after_norm, case("t = LayerNormalization(x, g, b) y = Sub(g, t)"), "LayerNormalization"),
    (
        norms.operand_after_norm,
        case("t = LayerNormalization(x, a) u = Mul(t, s) y = Add(u, s)", "float[2,6] x, float[6] s", a=[1] * 6),
        "LayerNormalization",
    ),
    (
        norms.casts_around_norm,
        case(
            "w = Cast<to=1>(x) t = RMSNormalization(w, a) u = Cast<to=10>(t) y = Mul(u, g)",
            "float16[2,6] x",
            a=np.ones(6, np.float32),
            g=normal(6, dtype=np.float16),
        ),
        "RMSNormalization",
    ),
]

DECLINES = [
    (activations.clipped_ramp, case("s = Mul(x, g) t = Add(s, half) y = Clip(t, zero, one)"), "not one scale"),
    (activations.clipped_ramp, case("s = Sub(x, a) t = Mul(s, two) y = Clip(t, zero, one)", a=1e6), "cancel digits"),
    (activations.clipped_ramp, case("s = Mul(x, a) t = Add(s, half) y = Clip(t, zero, one)", a=[[[2]]]), "add axes"),
    (activations.scaled_clip, case(RELU6 + "y = Div(c, three)"), "from 0 to 1"),
    (activations.scaled_clip, case(RELU6 + "y = Div(c, six)", "double[2,6] x"), "has type float64"),
    (activations.hard_swish, case("s = HardSigmoid(x) y = Mul(s, x)"), "slope is not 1/6"),
    (activations.erf_gelu, case(ERF, opset=19), "needs opset 20"),
    (activations.erf_gelu, case(ERF, root2=1.41), "not ~0.7071068"),
    (activations.leaky_relu, case("s = Mul(x, two) y = Max(s, x)"), "between 0 and 1"),
    (activations.softmax, case(SOFTMAX, CUBE, other=(1,)), "along one axis"),
    (activations.softmax, case(SOFTMAX.replace("Sum", "Sum<keepdims=0>"), "float[6,6] x"), "along one axis"),
    (
        activations.softmax,
        case("m = ReduceMax<axes=[1]>(x) d = Sub(x, m) e = Exp(d) s = ReduceSum<axes=[1]>(e) y = Div(e, s)", CUBE, 11),
        "below opset 13",
    ),
    (norms.layer_norm, case(LAYER_NORM, CUBE, axes=(1,), other=(1,)), "just the last axes"),
    (norms.layer_norm, case(LAYER_NORM, CUBE, axes=(1,)), "not over the same axes"),
    (norms.layer_norm, case(LAYER_NORM, "float[2,n] x"), "no fixed size"),
    (norms.layer_norm, case(LAYER_NORM, "double[2,6] x"), "has type float64"),
    (norms.layer_norm, case(LAYER_NORM, epsilon=[1e-5] * 6), "one positive number"),
    (norms.layer_norm, case(LAYER_NORM, outputs="y r"), "also an output"),
    (norms.rms_norm, case(SPREAD("x") + "y = Div(x, r)", opset=22), "needs opset 23"),
    (norms.step_after_norm, case("t = LayerNormalization(x, g) y = Mul(t, a)", CUBE, a=normal(6, 1)), "not normalized"),
    (norms.step_after_norm, case("t = RMSNormalization(x, g) y = Add(t, b)"), "has no bias"),
    (norms.operand_after_norm, case("t = LayerNormalization(x, g) y = Add(t, x)"), "normalized shape"),
]


@pytest.mark.parametrize(("rule", "case", "expected"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, expected):
    case.check_becomes([item.name for item in PASSES], rule, expected)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_every_rule_has_a_case():
    """The one that needs an option has its cases in test_norms.py."""
    assert {rule for rule, _, _ in FIRES} | {norms.norm_after_sum} == {*activations.RULES, *norms.RULES}
