"""Models on which the default pipeline once gave other results, a larger file or one that does not load."""

import numpy as np
import onnx
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from support import normal, ops, parse, rewritten
from support.rule_cases import Case

WHOLE_NUMBERS = {"x": np.arange(1, 257, dtype=np.float32)}
ROW = "float[256] x"


@pytest.mark.parametrize(
    "case",
    [
        Case("p = Mul(x, a) q = Mul(p, b) y = Floor(q)", ROW, a=1 / 41, b=41),
        Case("p = Div(x, b) q = Mul(p, b) r = Relu(q) y = Cast<to=6>(r)", ROW, b=41),
        Case("p = Add(x, a) q = Sub(p, a) y = Equal(q, x)", ROW, a=0.3),
        Case("r = Reciprocal(x) q = Mul(x, r) y = Floor(q)", ROW),
        Case("p = Log(c) q = Exp(p) r = Floor(q) y = Add(x, r)", ROW, c=WHOLE_NUMBERS["x"]),
    ],
    ids=repr,
)
def test_numbers_that_are_rounded_or_compared_next_keep_their_last_digit(case):
    rewritten(case.proto(), None, WHOLE_NUMBERS, exact=True)


@pytest.mark.parametrize(
    "case",
    [
        Case("p = Mul(x, a) y = MatMul(p, w)", a=3e38, w=np.full((6, 2), 1e-30, np.float32)),
        Case("p = Mul(a, a) q = Div(p, a) y = Mul(x, q)", "float16[2,6] x", a=512),
        Case("p = Relu(x) q = Clip(p, a, b) y = Reciprocal(q)", a=-0.0, b=5),
    ],
    ids=repr,
)
def test_the_ends_of_a_float_range(case):
    rewritten(case.proto(), None, *case.feeds(edges=False), exact=True)


def test_a_large_shift_stays_in_float64_too():
    case = Case("p = Add(x, a) y = Sub(p, a)", "double[2,6] x", a=1e7)
    assert ops(rewritten(case.proto(), None, *case.feeds(edges=False), exact=True)) == ["Add", "Sub"]


@pytest.mark.parametrize(
    "body",
    [
        "s = Slice(x, one, two, one) y = Squeeze(s, one)",
        "a = Slice(x, two, end, one) b = Slice(x, one, two, one) y = Concat<axis=1>(a, b)",
    ],
)
def test_blocks_of_strings_are_not_gathered(body):
    feed = {"x": np.arange(48).astype(str).astype(object).reshape(2, 3, 8)}
    result = "string[?,?]" if "Squeeze" in body else "string[?,?,?]"
    rewritten(parse(f"g (string[2,3,8] x) => ({result} y) {{ {body} }}", one=[1], two=[2], end=[3]), None, feed)


def test_narrow_types_get_no_layout_op_that_the_runtime_lacks():
    body = "n = Cast<to=17>(x) a = Reshape(n, flat) b = Reshape(a, rows) y = Cast<to=1>(b)"
    case = Case(body, "float[2,1,3] x", opset=21, flat=(6,), rows=(2, 3))
    rewritten(case.proto(), None, *case.feeds(edges=False), exact=True)


_NORM = "m = ReduceMean(x, axes) d = Sub(x, m) s = Mul(d, d) v = ReduceMean(s, axes) e = Add(v, a) r = Sqrt(e) "


@pytest.mark.parametrize(
    "case",
    [
        Case(_NORM + "y = Div(d, r)", "float[2,9000] x", axes=(-1,), a=1e-5),
        Case("p = Mul(x, v) y = Mul(p, a) r = Relu(x) z = Mul(r, v)", "float[2,900] x", "y z", v=normal(900), a=2),
        Case("p = Add(x, a) y = MatMul(p, w)", "float[2,1] x", a=1, w=normal(1, 9000)),
        Case(
            "p = MatMul(x, w) q = MatMul(x, v) r = Add(p, a) s = Add(p, b) t = Add(q, a) y = Sum(r, s, t)",
            "float[2,2,80] x",
            **{name: normal(*[80] * (1 + (name in "wv")), seed=seed) for seed, name in enumerate("wvab")},
        ),
    ],
    ids=repr,
)
def test_no_rule_inflates_the_file(case):
    proto = case.proto()
    assert to_proto(rewritten(proto, None)).ByteSize() <= 1.02 * proto.ByteSize()


@pytest.mark.parametrize("failing", ["k = Sub(two, two) o = Div(s, k)", "k = Sub(two, two) o = Squeeze(x, k)"])
def test_a_body_that_would_fail_but_never_runs_still_loads(failing):
    proto = parse(
        f"""g (int64[2,3] x, int64 trips) => (int64[2,3] y) <bool on = {{1}}, int64[1] two = {{2}}> {{
        y = Loop(trips, on, x) <body = b (int64 i, bool c, int64[2,3] s) => (bool d, int64[?,?] o) {{
            d = Identity(c) {failing} }}> }}"""
    )
    rewritten(proto, None, {"x": np.ones((2, 3), np.int64), "trips": np.array(0)})


_BRANCHES = """g (float[n,3] x, bool c) => (int64[2] y) {
    y = If(c) <then_branch = t () => (int64[2] p) { w = Constant<value = float[1,1] {1}>() p = Shape(w) },
        else_branch = e () => (int64[2] q) { q = Shape(x) }> }"""
_TAKEN = {"x": normal(2, 3), "c": np.array(True)}


def test_a_constant_that_a_body_returns_gets_a_type():
    proto = parse(_BRANCHES)
    for attribute in proto.graph.node[0].attribute:
        attribute.g.output[0].ClearField("type")
    onnx.checker.check_model(proto, full_check=True)
    assert ops(rewritten(proto, None, _TAKEN)) == ["If", "Shape"]


def test_a_body_of_ir_version_3_can_hold_integers():
    proto = parse(_BRANCHES, opset=8, ir_version=3)
    assert ops(rewritten(proto, None, _TAKEN)) == ["If", "Shape"]
    assert to_proto(regraft.load(proto)).ir_version == 3
