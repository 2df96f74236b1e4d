"""Rewrites that hold on paper, and would change what ONNX Runtime loads or computes."""

import itertools

import numpy as np
import pytest

import regraft
from support import normal, ops, parse, rewritten, run
from support.rule_cases import Case


def runnable(proto, shapes):
    feeds = []
    for shape in shapes:
        try:
            run(proto, feed := {"x": normal(*shape)})
            feeds.append(feed)
        except Exception as error:
            assert "Reshape" in str(error)
    assert any(not feed["x"].size for feed in feeds)
    return feeds


@pytest.mark.parametrize("before", ["Identity(x)", "Flatten<axis = 2>(x)", "Flatten<axis = 1>(x)", "Transpose(x)"])
@pytest.mark.parametrize("target", ["rest, ab", "a, rest", "rest, b", "a, b, rest", "a, rest, two", "ab, two, rest"])
@pytest.mark.parametrize("after", ["Shape(r)", "Relu(r)", "Flatten<axis = 1>(r)"])
def test_a_wildcard_beside_a_size_of_zero(before, target, after):
    rank = 2 if "Flatten" in after else target.count(",") + 1
    result = f"int64[{rank}]" if "Shape" in after else f"float[{','.join('?' * rank)}]"
    proto = parse(f"""g (float[n,m,8] x) => ({result} y) <int64[1] rest = {{-1}}, int64[1] two = {{2}}> {{
        a = Shape<end = 1>(x)  b = Shape<start = 1, end = 2>(x)  ab = Mul(a, b)  t = Concat<axis = 0>({target})
        moved = {before}  r = Reshape<allowzero = 1>(moved, t)  y = {after} }}""")
    rewritten(proto, None, *runnable(proto, itertools.product((0, 3), (0, 5), (8,))), exact=True)


@pytest.mark.parametrize(
    "target",
    [
        "n = Shape<end = 1>(x)  t = Concat<axis = 0>(rest, n)",
        "t = Identity(both)",
        """n = Size(x)  c = Cast<to = 9>(n)  t = If(c) <then_branch = a () => (int64[2] p) { p = Abs(both) },
            else_branch = b () => (int64[2] q) { q = Identity(both) }>""",
    ],
)
def test_a_target_with_zero_and_wildcard_stays_computed(target):
    proto = parse(f"""g (float[0,6] x) => (float[?,?] y) <int64[1] rest = {{-1}}, int64[2] both = {{-1, 0}}> {{
        {target}  y = Reshape<allowzero = 1>(x, t) }}""")
    rewritten(proto, None, {"x": normal(0, 6)}, exact=True)


@pytest.mark.parametrize("shift", [4, 1024])
@pytest.mark.parametrize(
    "moves",
    [
        "a = Reshape(e, split)  b = Reshape(a, join)",
        "a = Transpose(e)  b = Transpose(a)",
        "a = Identity(e)  b = Identity(a)",
        "r = Relu(e)  a = Unsqueeze(r, first)  b = Squeeze(a, first)",
        "a = Reshape(e, split)  r = Abs(a)  t = Identity(r)  b = Reshape(t, join)",
    ],
)
def test_float16_is_still_rounded_between_a_shift_and_its_undoing(moves, shift):
    constants = {"k": shift, "split": (2, 2, 3), "join": (2, 6), "first": (0,)}
    proto = Case(f"e = Add(x, k)  {moves}  y = Sub(b, k)", "float16[2,6] x", **constants).proto()
    rewritten(proto, None, {"x": normal(2, 6, dtype=np.float16)}, exact=True)


def test_moves_after_an_ordinary_float16_bias_go():
    proto = Case("e = Add(x, k)  a = Transpose(e)  b = Transpose(a)  y = Tanh(b)", "float16[2,6] x", k=0.5).proto()
    assert ops(rewritten(proto, None, {"x": normal(2, 6, dtype=np.float16)})) == ["Add", "Tanh"]


@pytest.mark.parametrize(("first", "second"), [(0.507, -1e4), (-1e4, 0.507)])
@pytest.mark.parametrize(
    "body",
    [
        "a = Add(x, s)  b = Add(a, t)",
        "m = Mul(x, half)  a = Add(m, s)  b = Add(a, t)",
        "a = Conv(x, w, bias)  b = Add(a, t)",
        "a = Conv(x, w, bias)  m = Transpose<perm = [0, 1, 3, 2]>(a)  b = Add(m, t)",
        "a = Conv(x, w, bias)  b = BatchNormalization<epsilon = 0.0>(a, ones, beta, zeros, ones)",
        "a = BatchNormalization<epsilon = 0.0>(x, ones, bias, zeros, ones)  b = Add(a, t)",
        "a = Add(x, s)  b = Conv(a, w, beta)",
        "a = Add(x, s)  b = BatchNormalization<epsilon = 0.0>(a, ones, beta, zeros, ones)",
    ],
)
def test_a_small_term_is_not_merged_with_a_mask(body, first, second):
    vectors = {"bias": [first] * 2, "beta": [second] * 2, "ones": [1, 1], "zeros": [0, 0]}
    w = np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1)
    case = Case(f"{body}  y = Softmax(b)", "float[1,2,8,8] x", s=first, t=second, half=0.7, w=w, **vectors)
    rewritten(case.proto(), None, {"x": normal(1, 2, 8, 8)})


@pytest.mark.parametrize("kind", ["float", "double"])
@pytest.mark.parametrize(
    ("node", "operand"),
    [
        ("LogSoftmax(x)", "0, -16.6"),
        ("LogSoftmax(x)", "0, -9"),
        ("LogSoftmax(x)", "0, -40"),
        ("Sigmoid(x)", "-12, -30"),
        ("Shrink<bias = 0.1>(x)", "1.1, -2.3"),
    ],
)
def test_a_folded_result_has_no_digits_that_the_runtime_lacks(kind, node, operand):
    check_folding(kind, node, operand)


@pytest.mark.parametrize("node", ["Elu(x)", "Selu(x)", "Celu(x)", "Gelu(x)", 'Gelu<approximate = "tanh">(x)'])
@pytest.mark.parametrize("operand", ["-0.00001, -0.0003", "-4.5, -5"])
def test_a_folded_activation_has_no_digits_that_the_runtime_lacks(node, operand):
    check_folding("float", node, operand)


def check_folding(kind, node, operand):
    proto = parse(f"g () => ({kind}[2] y) <{kind}[2] x = {{{operand}}}> {{ y = {node} }}", opset=20)
    model = regraft.load(proto)
    regraft.optimize(model, verify=False)
    (want,), (got,) = run(proto, {}), run(model, {})
    np.testing.assert_allclose(got, want, rtol=160 * np.finfo(want.dtype).eps)


def test_ordinary_results_of_those_ops_are_folded():
    text = "g () => (float[2] y) <float[2] x = {1, -2}> { a = LogSoftmax(x)  b = Elu(a)  y = Sigmoid(b) }"
    assert ops(rewritten(parse(text), None, {})) == []
