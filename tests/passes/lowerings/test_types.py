import numpy as np
import pytest

import regraft
from regraft.targets import Target
from regraft_passes.lowerings.types import flags, integers
from support import normal, reasons, rewritten
from support.rule_cases import EDGES, Case, label

WITH_BOOL = Target("narrow", ops=["*"], dtypes=["float32", "int32", "bool"])
NUMBERS_ONLY = Target("narrower", ops=["*"], dtypes=["float32", "int32"])
CONSTANTS = {name: np.array(n) for n, name in enumerate(["zero", "one", "two"])} | {
    "huge": np.array(2**40 + 1),
    "table": normal(9, 3),
    "lowest": np.array(-np.inf, np.float32),
    "causal": np.tril(np.ones((2, 6), bool)),
    "front": np.array([0]),
    "back": np.array([-1]),
    "beyond": np.array([2**40]),
    "far": np.array([-(2**63)]),
}
FEED = {
    "x": np.resize(EDGES, (2, 6)).astype(np.float32),
    "ids": np.array([[0, 1, 2, 3, -1, 1], [4, 1, 0, -4, 2, 2]]),
    # Numbers that int32 or float32 would take for 0 or 1, or for each other.
    "wide": np.array([[0, 1, 2**32, 2**32 + 1, -(2**63), 2**63 - 1], [2, -1, 2**24, 2**24 + 1, 1, 0]]),
    "c": np.array([[0, 1, 1, 0, 1, 0], [1, 1, 0, 0, 0, 1]], bool),
}
INPUTS = "float[2,6] x, int64[2,6] ids, int64[2,6] wide, bool[2,6] c"
REAL = "p = Equal(wide, one) real = Not(p) "


def case(body, outputs="y", inputs=INPUTS):
    return Case(body, inputs, outputs, **{name: data for name, data in CONSTANTS.items() if name in body})


LOWERED = [
    case("y = Gather(table, ids)"),
    case("t = Transpose(ids) u = Add(t, huge) v = Mul(u, two) w = Sub(v, huge) i = Sub(w, huge) y = Gather(table, i)"),
    case("f = Cast<to=1>(ids) s = Abs(f) i = Cast<to=7>(s) y = GatherElements<axis=1>(x, i)"),
    case("y = Slice(x, back, far, back, back)"),
    case("a, b = Split<axis=1, num_outputs=2>(wide) u = Concat<axis=0>(b, a) v = Gather(u, two) y = Cast<to=1>(v)"),
    case("m = Mul(wide, wide) y = Cast<to=6>(m)"),
    case(REAL + "m = Cast<to=7>(real) n = CumSum(m, one) k = Mul(n, m) i = Add(k, one) y = Gather(table, i)"),
    case("m = Cast<to=7>(c) n = ReduceSum(m, back) k = Max(n, one) d = Div(k, two) y = Cast<to=1>(d)"),
    case("m = Cast<to=7>(c) y = CumSum(m, one) z = Greater(y, one)", "y z"),
    case("u = Unsqueeze(wide, front) m = Cast<to=9>(u) k = And(m, causal) y = Where(k, x, lowest)"),
    case("y = Where(causal, x, lowest)"),
    case("i = Where(c, ids, two) y = Gather(table, i)"),
    case(REAL + "o = Or(real, c) k = Xor(o, causal) e = Equal(k, c) y = Cast<to=1>(e)"),
    case("y = Equal(wide, one) k = Not(y) z = Cast<to=1>(k)", "y z"),
    *(case(f"y = {name}(wide, one)") for name in integers.COMPARISONS),
]
DECLINED = [
    (integers.early_cast, case("m = Sub(one, wide) y = Cast<to=1>(m)"), "not known to fit int32"),
    (integers.early_cast, case("m = Cast<to=7>(c) k = Mul(m, huge) y = Cast<to=1>(k)"), "not known to fit int32"),
    (integers.int32_indices, case("i = Div(wide, huge) y = Gather(table, i)"), "not known to fit int32"),
    (integers.int32_indices, case("i = ArgMax(x) y = Gather(table, i)"), "cannot give int32"),
    (integers.int32_indices, case("y = Slice(x, n, back)", inputs="float[6] x, int64[1] n"), "not known to fit"),
    (integers.int32_indices, case("y = Slice(x, back, beyond, back, back)"), "going backwards"),
    (integers.int32_comparison, case("y = Equal(wide, one)"), "not known to fit int32"),
    (integers.float_comparison, case("y = Equal(wide, ids)"), "small enough"),
    (integers.int32_output, case("y = Add(wide, one)"), "not known to fit int32"),
    (flags.numeric_mask, case("m = Less(x, lowest) y = Cast<to=1>(m)"), "NaN"),
    (flags.where_as_gather, case("y = Where(c, x, lowest)", inputs="float[n] x, bool[n] c"), "not fixed"),
]


@pytest.mark.parametrize("target", [WITH_BOOL, NUMBERS_ONLY], ids=label)
@pytest.mark.parametrize("case", LOWERED, ids=lambda case: case.body[-40:])
def test_no_inner_value_has_a_type_that_the_target_lacks(case, target):
    model = rewritten(case.proto(), None, FEED, exact=True, target=target)
    inner = [value for node in model.nodes() for value in node.outputs if not value.is_output]
    assert {value.dtype for value in inner} <= set(target.dtypes)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_declined(rule, case, reason):
    found = reasons(regraft.load(case.proto()), rule)
    assert reason in found
    assert "it fires" not in found
