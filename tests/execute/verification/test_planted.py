"""Kinds of wrong rewrite that no comparison on the feeds shows, and the benchmark that plants wrong rewrites."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import openvino.opset16 as opset
import pytest

import regraft
from regraft import Const, Var, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from support import load, normal, parse
from support import openvino_models as ir

x = Var("x")

# Whatever is fed, the variance of `h` is too large for the epsilon to change a bit of the result.
NORMALIZED = """g (int64[n] ids) => (float[n, 4] y)
    <float[3, 4] table = {{10, -30, 20, 5, 70, 10, -20, 40, -50, 25, 35, 15}}, float[4] ones = {{1, 1, 1, 1}},
    float two = {{2}}, float eps = {{{eps}}}, int64[1] last = {{-1}}>
    {{ h = Gather(table, ids)  {body} }}"""
SPELLED_OUT = """m = ReduceMean(h, last)  d = Sub(h, m)  s = Mul(d, d)  v = ReduceMean(s, last)  e = Add(v, eps)
    r = Sqrt(e)  y = Div(d, r)"""
centred = x - op.ReduceMean(x, [-1])
NORM = centred / op.Sqrt(op.ReduceMean(centred * centred, [-1]) + Const("eps"))


def normalized(body=SPELLED_OUT, eps=1e-6):
    return load(NORMALIZED.format(body=body, eps=eps))


def fusion(attributes):
    @rule(NORM, numerics="rounding")
    def fuse(x, eps):
        return op.LayerNormalization(x, np.ones(4, np.float32), **attributes(float(eps)))

    return fuse


def assert_all_checked(model, passes):
    report = regraft.optimize(model, passes, verify="all")
    assert report.rewrites


@pytest.mark.parametrize("eps", [1e-6, 1e-12])
@pytest.mark.parametrize("attributes", [lambda eps: {}, lambda eps: {"epsilon": eps * 1.01}], ids=["forgotten", "off"])
def test_a_fusion_with_a_wrong_epsilon_is_named(attributes, eps):
    with pytest.raises(regraft.VerificationError, match=rf"(?s)its epsilon is \S+, not {eps:g},.*rule 'fuse'"):
        regraft.optimize(normalized(eps=eps), [fusion(attributes)])


def test_a_fusion_that_keeps_the_epsilon_is_checked():
    assert_all_checked(normalized(), [fusion(lambda eps: {"epsilon": eps})])


def test_a_wrong_epsilon_is_named_after_a_later_rewrite_has_taken_it_over():
    @rule(x + Const("eps", value=np.float32(1e-6)), numerics="rounding")
    def larger(x):
        return x + 2e-6

    with pytest.raises(regraft.VerificationError, match="rule 'larger'"):
        regraft.optimize(normalized(), [larger, fusion(lambda eps: {"epsilon": eps})])


def test_an_epsilon_that_is_rightly_rescaled_is_checked():
    @rule(op.LayerNormalization(x * 2, Var("scale")).named("norm"), numerics="rounding")
    def unscaled(x, scale, norm):
        return norm.with_inputs(x, scale, epsilon=norm.attribute("epsilon") / 4)

    assert_all_checked(normalized("t = Mul(h, two)  y = LayerNormalization(t, ones)"), [unscaled])


def test_a_dropped_epsilon_is_listed_and_raises_no_alarm():
    @rule(op.Sqrt(x + Const("eps")), numerics="rounding")
    def dropped(x):
        return op.Sqrt(x)

    report = regraft.optimize(normalized(), [dropped])
    assert report.verification.status == "passed"
    assert "differs on smaller operands" in report.verification.unchecked[1]


def test_a_rule_that_rescales_an_epsilon_and_rests_on_a_fact_raises_no_alarm():
    @rule(op.LayerNormalization(x * op.Abs(Var("sign")) * 2, Var("scale")).named("norm"), numerics="rounding")
    def unscaled(x, scale, norm):
        return norm.with_inputs(x, scale, epsilon=norm.attribute("epsilon") / 4)

    body = "s = Sign(h)  a = Abs(s)  p = Mul(h, a)  t = Mul(p, two)  y = LayerNormalization(t, ones)"
    report = regraft.optimize(normalized(body), [unscaled])
    assert report.rewrites and report.verification.status == "passed"


@pytest.mark.parametrize("f16", [False, True])
def test_a_wrong_epsilon_is_named_in_ir(tmp_path, f16):
    @rule(ov_op.Add(x, Const("eps", where=lambda value: value.weight.array.item() < 1.5e-4)), numerics="rounding")
    def larger(x, eps):
        return x + 2 * eps

    source = ir.parameter("x", (-1, 4))
    large = opset.clamp(opset.multiply(source, ir.const(1e4, np.float32)), 1e3, 1e6)
    output = opset.sqrt(opset.add(large, ir.const(1e-4, np.float32)))
    with pytest.raises(regraft.VerificationError, match=r"(?s)its epsilon is .*rule 'larger'"):
        regraft.optimize(regraft.load(ir.saved(tmp_path / "m.xml", [output], [source], f16=f16)), [larger])


SIZES = """g (float[n, 4] x) => (float[n, 4] y) <int64[1] flat = {-1}>
    { s = Shape(x)  t = Reshape(s, flat)  e = Erf(x)  y = Reshape(e, t) }"""


@rule(op.Reshape(x, [-2]), numerics="exact")
def drop_it(x):
    return x


@rule(op.Reshape(x, op.Reshape(Var("sizes"), [-2])), numerics="exact")
def drop_its_reader(x, sizes):
    return op.Reshape(x, sizes)


@pytest.mark.parametrize("later", [drop_it, drop_its_reader], ids=lambda later: later.name)
def test_a_node_that_cannot_run_is_named_though_a_later_rewrite_has_taken_it_out(later):
    @rule(op.Reshape(x, [-1]), numerics="exact")
    def invalid(x):
        return op.Reshape(x, [-2])

    with pytest.raises(regraft.VerificationError, match=r"(?s)it cannot be computed.*of 2: .* rule 'invalid'"):
        regraft.optimize(load(SIZES), [invalid, later])


def test_an_op_that_the_runtime_lacks_may_be_a_step_on_the_way():
    interim = regraft.define_op("Interim", domain="test.planted", type_rule=lambda x: x)

    @rule(op.Erf(x), numerics="exact")
    def raised(x):
        return interim(x)

    @rule(interim(x), numerics="exact")
    def lowered(x):
        return op.Neg(op.Erf(op.Neg(x)))

    report = regraft.optimize(load(SIZES), [raised, lowered])
    assert len(report.rewrites) == 2 and report.verification.status == "passed"


def test_the_benchmark_plants_wrong_rewrites_and_counts_them(tmp_path):
    text = """g (float[n, 4] x, bool c) => (float[n, 4] y) <float[4] w = {1, 2, 3, 4}> {
        a = Mul(x, w)  s = Softmax(a)  z = Sub(s, x)
        y = If(c) <then_branch = t () => (float[n, 4] p) { p = Div(z, w) },
            else_branch = e () => (float[n, 4] q) { q = Sub(w, z) }> }"""
    onnx.save(parse(text), tmp_path / "small.onnx")
    feeds = {f"{n}/{name}": item for n in (0, 1) for name, item in (("x", normal(3, 4)), ("c", np.array(n == 0)))}
    np.savez(tmp_path / "small.npz", **feeds)
    script = Path(__file__).parents[3] / "benchmarks" / "planted.py"
    done = subprocess.run([sys.executable, script, tmp_path, "--count", "5"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| All | 5 | 5 | 0 | 0 | 0 |" in done.stdout
