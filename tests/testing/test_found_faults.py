"""Models on which the long run once found a fault."""

import numpy as np
import pytest

import regraft
from regraft.testing import Case, assert_declines
from regraft.testing.generate.cases import feeds_for
from regraft.testing.judge import excuses
from regraft.testing.judge.equivalence import compare
from support import load
from support.pipeline_properties import check_pipeline

MODELS = {
    "a Concat that loses its empty operand kept a vague size": """
        g (float[1, 1, n, m] x, float[0, k, p, q, 2] empty) => (float[?, ?, ?, ?, 2] y)
            <int64[5] shape = {-1, 0, 0, 1, 2}> { t = Reshape(x, shape)  y = Concat <axis = 0> (t, empty) }""",
    "a factor of 0 went into a convolution, and the sign of the zero was lost": """
        g (float[1, 1, 4] x) => (float[1, 2, 4] y) <float[2, 1, 1] w = {1, -1}, float[2, 1] scale = {0, 0}> {
            t = Conv(x, w)  u = Mul(t, scale)  y = Reciprocal(u) }""",
    "two factors stayed apart for a threshold that the same pass removed": """
        g (float[3] x) => (float[3] y) <float a = {1.5}, float b = {0.7}, float one = {1}> {
            t = Mul(x, a)  u = Mul(t, b)  c = Less(u, one)  y = Where(c, u, u) }""",
    "a Reshape was moved over an empty constant": """
        g (float[0, n] x) => (float[0, n] y) <int64[1] flat = {0}, float[0] none = {}> {
            t = Reshape <allowzero = 1> (x, flat)  u = Add(t, none)  s = Shape(x)
            y = Reshape <allowzero = 1> (u, s) }""",
}


@pytest.mark.parametrize("name", MODELS)
def test_the_fault_is_gone(name):
    model = load(MODELS[name])
    check_pipeline(Case(model, feeds_for(model, None)))


def test_a_node_that_the_runtime_runs_only_between_certain_neighbours_is_caught_by_verification():
    model = load("""g (float16[2, 2] x, float16[2, 1] u) => (float16[2, 2] y) <int64[2, 1] places = {0, 1}> {
        a = Neg(u)  b = Neg(a)  s = ScatterElements<axis = 1, reduction = "add">(x, places, b)  y = Sin(s) }""")
    with pytest.raises(regraft.VerificationError, match="MLFloat16 data type is not supported"):
        regraft.optimize(model)


def test_a_slope_that_enlarges_its_operand_makes_the_original_invalid():
    """The runtime overlooks it, until it plans its buffers from sizes that a rewrite has made known."""
    text = "g (float[n, 2] x) => (float[?, 2] y) <float[3, 1] slope = {1, 2, 3}> { y = PRelu(x, slope) }"
    other = load(text.replace("{1, 2, 3}", "{4, 5, 6}"))
    assert compare(load(text), other, [{"x": np.full((1, 2), -1, np.float32)}], "exact") is None
    assert compare(load(text), other, [{"x": np.full((3, 2), -1, np.float32)}], "exact") is not None


def test_an_odd_number_of_features_is_no_rotary_embedding():
    text = """g (float[1, 2, 3, 3] x, float[3, 2] cos, float[3, 2] sin) => (float[1, 2, 3, 2, 2] y)
        <int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i3 = {3}, int64[1] last = {-1}> {
        a = Slice(x, i0, i3, last, i2)  b = Slice(x, i1, i3, last, i2)
        ac = Mul(a, cos)  bs = Mul(b, sin)  bc = Mul(b, cos)  sa = Mul(a, sin)  left = Sub(ac, bs)  right = Add(bc, sa)
        l = Unsqueeze(left, last)  r = Unsqueeze(right, last)  y = Concat<axis = -1>(l, r) }"""
    assert_declines("turned_pairs", text, "not provably the two halves", opset=23)


@pytest.mark.parametrize(("number", "is_judged"), [(-np.inf, False), (-1, True)])
def test_attention_is_no_judge_of_an_infinite_key(number, is_judged):
    """An infinite number in the mask is no such reason."""
    head = "g (float[1, 1, 2, 2] q, float[1, 1, 2, 2] k, float[2, 2] mask) => (float[1, 1, 2, 2] y)"
    before = load(head + "{ y = Attention(q, k, q, mask) }", opset=23)
    values = {"k": np.float32([[[[1, number], [1, 2]]]]), "mask": np.float32([[0, -np.inf], [0, 0]])}
    assert excuses.may_lose_nan(before, values) != is_judged
