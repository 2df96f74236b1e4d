"""Dead code, duplicates, identities, folding and control flow."""

import numpy as np
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from regraft.testing import assert_rewrites
from support import load, normal, ops, parse, rewritten

FEED = {"x": normal(2, 3)}


def case(body, output="float[?, ?] y", **settings):
    return parse(f"g (float[n, 3] x) => ({output}) {{ {body} }}", **settings)


def left(passes, proto, exact=True):
    return ops(rewritten(proto, passes, FEED, exact=exact))


def branches(then, otherwise):
    declared = "float[?, ?]"
    return (
        f"<then_branch = t () => ({declared} p) {{ {then} }}, else_branch = e () => ({declared} q) {{ {otherwise} }}>"
    )


def test_dead_code_goes_but_unknown_ops_stay():
    model = regraft.load(
        case("a = Mul(x, w)  b = Neg(a)  c = vendor.Log(x)  y = Relu(x)", domains='"vendor": 1', w=normal(3))
    )
    regraft.optimize(model, ["remove-dead-code"], verify=False)
    assert (ops(model), model.graph.constants) == (["Log", "Relu"], [])


@pytest.mark.parametrize(
    ("passes", "before", "after"),
    [
        ("merge-common-nodes", "a = Relu(x)  b = Relu(x)  y = Sub(a, b)", "a = Relu(x)  y = Sub(a, a)"),
        ("remove-identities", "a = Identity(x)  b = Cast<to = 1>(a)  y = Neg(b)", "y = Neg(x)"),
        ("fold-constants", "c = Mul(two, two)  y = Add(x, c)", "y = Add(x, four)"),
        ("remove-dead-code", "a = Neg(x)  y = Relu(x)", "y = Relu(x)"),
    ],
)
def test_what_each_pass_is_for(passes, before, after):
    models = (f"g (float[n, 3] x) => (float[n, 3] y) {{ {body} }}" for body in (before, after))
    assert_rewrites(passes, *models, constants={"two": 2.0, "four": 4.0})


def test_constants_merge_by_their_bits():
    zeros = {"a": np.float32([0]), "b": np.float32([0]), "c": np.float32([-0.0])}
    model = rewritten(
        case("p = Div(x, a)  q = Div(x, b)  r = Div(x, c)  y = Max(p, q, r)", **zeros), ["merge-constants"], FEED
    )
    assert [value.name for value in model.graph.constants] == ["a", "c"]


@pytest.mark.parametrize(
    ("twins", "count"),
    [
        ("a = Relu(x)  b = Relu(x)", 1),
        ("r = Sin(x)  a = Add(x, r)  b = Add(r, x)", 2),
        ("r = Sin(x)  a = Sub(x, r)  b = Sub(r, x)", 3),
        ("a = Softmax(x)  b = Softmax<axis = -1>(x)", 1),
        ("a = Softmax(x)  b = Softmax<axis = 0>(x)", 2),
        ("a = RandomNormalLike<seed = 1.0>(x)  b = RandomNormalLike<seed = 1.0>(x)", 2),
    ],
)
def test_common_nodes(twins, count):
    assert len(left(["merge-common-nodes"], case(f"{twins}  y = Mul(a, b)"))) == count + 1


@pytest.mark.parametrize(
    ("node", "is_idle"),
    [
        ("Identity(x)", True),
        ("Cast<to = 1>(x)", True),
        ("Reshape(x, same)", True),
        ("Expand(x, ones)", True),
        ("Transpose<perm = [0, 1]>(x)", True),
        ("Transpose(x)", False),
        ("Slice(x, zero, nine, one)", True),
        ("Slice(x, zero, nine, zero)", False),
        ("Slice(x, nine, before, one, back)", False),
        ("Concat<axis = 0>(x)", True),
    ],
)
def test_identities(node, is_idle):
    numbers = {"same": [0, 3], "ones": [1, 1], "zero": [0], "one": [1], "nine": [9], "before": [-9], "back": [-1]}
    assert len(left(["remove-identities"], case(f"a = {node}  y = Neg(a)", **numbers))) == 2 - is_idle


def test_folding_computes_constants_and_known_sizes():
    body = "a = Transpose(w)  s = Shape<start = 1>(x)  f = Cast<to = 1>(s)  b = Mul(a, f)  y = MatMul(x, b)"
    assert left(["fold-constants"], case(body, w=normal(4, 3))) == ["MatMul"]


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        ("c = ConstantOfShape(large)", "ConstantOfShape"),
        ("c = DequantizeLinear(codes, scale)", "DequantizeLinear"),
        ("c = Cast<to = 1>(codes)", "Cast"),
        ("c = RandomNormal<shape = [3, 4], seed = 1.0>()", "RandomNormal"),
    ],
)
def test_folding_neither_inflates_nor_dequantizes_nor_draws(body, stays):
    constants = {"large": [3, 100000], "codes": np.ones((3, 500), np.int8), "scale": np.float32(0.5)}
    assert left(["fold-constants"], case(f"{body}  y = MatMul(x, c)", **constants)) == [stays, "MatMul"]


def test_a_large_step_on_the_way_to_a_small_result_is_folded():
    body = "c = ConstantOfShape<value = float[1] {2}>(large)  m = ReduceMax(c)  y = Mul(x, m)"
    assert left(["fold-constants"], case(body, large=[300, 300])) == ["Mul"]


@pytest.mark.parametrize(("axis", "expected"), [(1, ["Relu"]), (0, ["Shape", "Equal", "If", "Relu", "Neg"])])
def test_an_if_is_inlined_once_sizes_decide_it(axis, expected):
    body = f"s = Shape<start = {axis}, end = {axis + 1}>(x)  c = Equal(s, three)"
    body += f"  y = If(c) {branches('p = Relu(x)', 'q = Neg(x)')}"
    assert left(None, case(body, three=[3])) == expected


def test_an_if_is_inlined_when_one_branch_cannot_run():
    text = f"g (float[n, 3] x, bool c) => (float[?, ?] y) {{ y = If(c) {branches('p = Relu(x)', 'q = Add(x, w)')} }}"
    model = load(text, w=normal(5))
    regraft.optimize(model, ["inline-decided-ifs"], verify=False)
    assert ops(model) == ["Relu"]


def test_functions_are_inlined_on_request_with_their_attributes():
    text = """g (float[n, 3] x) => (float[n, 3] y) { a = local.outer<slope = 0.5>(x)  y = local.inner(a) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        outer <slope> (u) => (v) { v = local.inner<alpha: float = @slope>(u) }
        <domain: "local", opset_import: ["": 18]>
        inner <alpha: float = 0.25> (u) => (v) { v = LeakyRelu<alpha: float = @alpha>(u) }"""
    proto = parse(text, domains='"local": 1')
    assert len(rewritten(proto, None, FEED).functions) == 2
    model = rewritten(proto, ["inline-functions"], FEED, exact=True)
    assert [node.attribute("alpha") for node in model.nodes()] == [0.5, 0.25]
    assert not to_proto(model).functions
