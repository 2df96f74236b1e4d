"""`assert_rewrites`, `assert_declines` and `explain`, and the node/edge spelling that they are tried on."""

import warnings

import numpy as np
import pytest

import regraft
from regraft import Const, Decline, Spec, UsageError, Var, find_pattern_matches, rule
from regraft.dialects.onnx import op
from regraft.testing import assert_declines, assert_rewrites
from support import load, normal, parse

HEAD = "g (float[n, 3] x) => (float[n, 3] y) "
TWICE = HEAD + "{ a = Mul(x, c)  b = Relu(a)  y = Mul(b, c) }"


@rule(op.Relu(Var("x") * Const("c")) * Const("d"), numerics="rounding")
def one_factor(x, c, d):
    if (c <= 0).any():
        raise Decline("the factor is not positive")
    return op.Relu(x) * (c * d)


def test_names_the_order_of_nodes_and_rounding_do_not_count():
    after = """other (float[batch, 3] p) => (float[batch, 3] q) {
        k = Constant <value = float {0.01}> ()  r = Relu(p)  q = Mul(r, k) }"""
    assert_rewrites(one_factor, TWICE, after, constants={"c": 0.1})


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("r = Relu(x)  y = Mul(r, c)", "-  mul1 = Mul(relu1, float32[]{3})\n+  mul1 = Mul(relu1, float32[]{9})"),
        ("r = Relu(x)  y = Mul(square, r)", "-  mul1 = Mul(float32[]{9}, relu1)"),
        ("r = Elu <alpha = 0.5> (x)  y = Mul(r, square)", "-  elu1 = Elu(input1, alpha=0.5)"),
        ("r = Relu(x)  y = Mul(r, square)  dead = Neg(r)", "-  neg1 = Neg(relu1)"),
    ],
)
def test_another_result_fails_with_a_diff(body, line):
    with pytest.raises(AssertionError) as caught:
        assert_rewrites(one_factor, TWICE, f"{HEAD}{{ {body} }}", constants={"c": 3.0, "square": 9.0})
    assert line in str(caught.value)


def test_a_difference_deep_in_a_weight_or_a_body_counts():
    text = """g (bool f, float[n, 30] x) => (float[n, 30] y) { y = If (f) <
        then_branch = t () => (float[n, 30] a) { a = Add(x, %s) },
        else_branch = e () => (float[n, 30] b) { b = Neg(x) }> }"""
    constants = {"w": normal(30), "v": normal(30) + np.float32(np.arange(30) == 29) / 100}
    assert_rewrites([], text % "w", text % "w", constants=constants)
    with pytest.raises(AssertionError, match=r"\+ +add1 = Add\(input2, float32\[30\]\{.*\}'\)"):
        assert_rewrites([], text % "w", text % "v", constants=constants)


def test_a_rule_that_did_nothing_says_why():
    with pytest.raises(AssertionError, match="one_factor at Mul 'y': the factor is not positive"):
        assert_rewrites(one_factor, TWICE, HEAD + "{ y = Relu(x) }", constants={"c": -1.0})


def test_a_wrong_rule_fails_though_it_makes_what_was_expected():
    @rule(op.Relu(Var("x")), numerics="exact")
    def wrong(x):
        return op.Abs(x)

    with pytest.raises(regraft.VerificationError):
        assert_rewrites(wrong, HEAD + "{ y = Relu(x) }", HEAD + "{ y = Abs(x) }")


def test_a_decline_needs_its_reason_and_no_firing():
    assert_declines(one_factor, TWICE, "not positive", constants={"c": -1.0})
    for text, reason, factor, found in [
        (TWICE, "too large", -1.0, "is not positive"),
        (TWICE, "", 1.0, "it fires"),
        (HEAD + "{ y = Neg(x) }", "", 1.0, "no node is of the kind"),
    ]:
        with pytest.raises(AssertionError, match=found):
            assert_declines(one_factor, text, reason, constants={"c": factor})


def test_explain_takes_a_name_and_a_node_and_leaves_the_model_alone():
    model = load(HEAD + "{ a = Identity(x)  b = Relu(a)  y = Neg(b) }")
    before = str(model)
    fired = [(a.node.op, a.matched) for a in regraft.explain(model, "remove-identities") if a.reason is None]
    assert fired == [("Identity", model.graph.nodes[:1])]
    assert [str(a) for a in regraft.explain(model, one_factor, node="y")] == [
        "one_factor at Neg 'y': 'y' comes from Neg 'y', not from Mul"
    ]
    assert str(model) == before


def reduction(opset, axes):
    body = f"y = ReduceMean <axes = {axes}> (x)" if opset < 18 else "y = ReduceMean(x, axes)"
    return regraft.load(parse(f"g (float[2, 3] x) => (float[a, b] y) {{ {body} }}", opset, axes=np.array(axes)))


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    "pattern",
    [
        Spec([("mean", {"op": "ReduceMean", "axes": [1]})]),
        Spec([("mean", {"op": "ReduceMean", "axes": lambda axes: axes == (1,)})]),
        Spec(
            [("mean", {"op": "ReduceMean"}), ("axes", {"value": [1]})],
            [("axes", "mean", {"in": 1})],
            implicit_data=True,
        ),
    ],
)
def test_a_condition_on_axes_holds_in_every_opset(opset, pattern):
    assert [len(find_pattern_matches(reduction(opset, axes).graph, pattern)) for axes in ([1], [0])] == [1, 0]


def test_axes_that_are_computed_meet_no_condition():
    model = load("g (float[2, 3] x, int64[1] axes) => (float[a, b] y) { y = ReduceMean(x, axes) }")
    for condition in (None, [1], lambda axes: True):
        assert not find_pattern_matches(model.graph, nodes=[("mean", {"op": "ReduceMean", "axes": condition})])


WITH_DATA = {
    "nodes": [("first", {"op": "Neg"}), ("first_data", {}), ("second", {"op": "Neg"}), ("source", {})],
    "edges": [("source", "first"), ("first", "first_data"), ("first_data", "second", {"in": 0})],
}
NEGATED = HEAD + "{ a = Neg(x)  b = Neg(a)  y = Relu(b) }"


def test_labels_without_an_op_are_data_with_the_switch():
    @rule(Spec(**WITH_DATA, implicit_data=True), numerics="exact")
    def negated_twice(source):
        return source

    assert_rewrites(negated_twice, NEGATED, HEAD + "{ y = Relu(x) }")
    (match,) = find_pattern_matches(load(NEGATED).graph, **WITH_DATA, implicit_data=True)
    assert match["first_data"].name == "a"


def test_without_the_switch_there_is_a_hint():
    @rule(Spec(**WITH_DATA), numerics="exact")
    def negated_twice(source):
        return source

    with pytest.warns(UserWarning, match="'first_data', stands for any node.*implicit_data=True"):
        assert not find_pattern_matches(load(NEGATED).graph, **WITH_DATA)
    assert_declines(negated_twice, NEGATED, "implicit_data=True")
    assert "implicit_data=True" in " ".join(regraft.optimize(load(NEGATED), [negated_twice], verify=False).notes)


def test_a_misspelt_name_in_a_spec():
    with pytest.raises(UsageError, match=r"Conv has no attribute 'stride'\. Did you mean 'strides'"):
        Spec([("conv", {"op": "Conv", "stride": [1, 1]})])
    with pytest.raises(UsageError, match="Convolution has no attribute 'stride'"):
        Spec([("conv", {"op": "Convolution", "stride": [1, 1]})])
    with pytest.warns(UserWarning, match="Did you mean 'strides'"):
        Spec([("conv", {"op": "Conv", "stride": lambda strides: strides is None})])
    with pytest.warns(UserWarning, match="has no op 'Cnov'. Did you mean 'Conv'"):
        Spec([("conv", {"op": "Cnov"})])


def test_a_misspelt_attribute_of_a_node_warns_and_gives_the_default():
    (node,) = reduction(11, [1]).graph.nodes
    with pytest.warns(UserWarning, match="ReduceMean has no attribute 'keep_dims'. Did you mean 'keepdims'"):
        assert node.attribute("keep_dims", 7) == 7
    with warnings.catch_warnings(action="error"):
        assert (node.attribute("noop_with_empty_axes"), node.attribute("group")) == (None, None)
