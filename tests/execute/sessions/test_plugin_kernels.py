"""Ops that a plugin defines run in NumPy, between pieces that the runtime runs."""

import numpy as np
import pytest

import regraft
from regraft import Var, define_op, rule
from regraft.dialects.onnx import op
from support import load, ops

x = Var("x")
PLACES = {
    "plain": "a = Neg(x)  b = Tanh(a)  c = Add(b, a)  y = Tanh(c)",
    "branch": """y = If(flag) <then_branch = t () => (float[n, 3] a) { a = Tanh(x) },
        else_branch = e () => (float[n, 3] b) { b = Neg(x) }>""",
    "loop": """trips = Constant<value_int = 3>()
        last, rows = Loop(trips, "", x) <body = b (int64 i, bool go, float[n, 3] v)
            => (bool on, float[n, 3] w, float[n, 3] row) {
            on = Identity(go)  t = Tanh(v)  w = Add(t, x)  row = Neg(t) }>
        sum = ReduceMax<keepdims = 0>(rows)  y = Add(last, sum)""",
    "scan": """start = Constant<value = float[3] {1, 2, 3}>()
        last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_directions = [1],
            body = b (float[3] s, float[3] v) => (float[3] t, float[3] row) {
            a = Add(s, v)  t = Tanh(a)  row = Neg(t) }>""",
    "function": "a = local.f(x)  y = local.f(a)",
}
FUNCTION = '<domain: "local", opset_import: ["": 18]> f (x) => (y) { t = Tanh(x)  y = Add(t, x) }'


def lowered(place, kernel):
    fast = define_op("FastTanh", domain="test.kernels", type_rule=lambda x: x, kernel=kernel)
    text = f"g (float[n, 3] x, bool flag) => (float[n, 3] y) {{ {PLACES[place]} }}"
    model = load(text + FUNCTION * (place == "function"), domains='"local": 1')
    regraft.optimize(model, [rule(op.Tanh(x), numerics="rounding", name="lower")(lambda x: fast(x))], verify=True)
    return model


@pytest.mark.parametrize("place", PLACES)
def test_a_kernel_is_verified_wherever_its_op_stands(place):
    assert "FastTanh" in ops(lowered(place, np.tanh))
    with pytest.raises(regraft.VerificationError, match="rule 'lower'"):
        lowered(place, np.sin)


def test_a_kernel_may_work_in_place():
    assert "FastTanh" in ops(lowered("plain", lambda x: np.tanh(x, out=x)))


@pytest.mark.parametrize(
    ("kernel", "words"),
    [(lambda x: 1 / 0, "raised ZeroDivisionError"), (lambda x: np.tanh(x, dtype=np.float64), "its type rule says")],
)
def test_a_faulty_kernel_is_named(kernel, words):
    with pytest.raises(regraft.VerificationError, match=f"the kernel of FastTanh.*{words}"):
        lowered("plain", kernel)
