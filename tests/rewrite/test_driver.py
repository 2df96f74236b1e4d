"""What the engine does for every rule."""

import numpy as np
import pytest

import regraft
from regraft import Const, Decline, Pass, RegraftError, Spec, UsageError, Var, rule, siblings
from regraft.dialects.onnx import op
from support import load, normal, ops, parse, reasons, rewritten

x, y = Var("x"), Var("y")
FEED = {"x": normal(3, 3)}


def case(body, outputs="float[3,3] y", **settings):
    return parse(f"g (float[3,3] x) => ({outputs}) {{ {body} }}", **settings)


@rule(-(-x), numerics="exact")  # noqa: B002
def double_negation(x):
    return x


@rule(op.MatMul(x, Const("w")) * Const("c", rank=0), numerics="rounding")
def scaled_product(x, w, c):
    return op.MatMul(x, w * c)


def test_rules_run_to_a_fixed_point():
    body = "a = Neg(x)  b = Neg(a)  c = Neg(b)  d = Neg(c)  e = Neg(d)  y = Relu(e)"
    assert ops(rewritten(case(body), [double_negation], FEED, exact=True)) == ["Neg", "Relu"]


def test_a_decline_tries_the_other_operand_order():
    @rule(x + y, numerics="exact")
    def add_negated(x, y):
        if not y.producer or y.producer.op != "Neg":
            raise Decline("not negated")
        return x - y.producer.inputs[0]

    proto = case("a = Neg(x)  b = Relu(x)  y = Add(a, b)")
    assert ops(rewritten(proto, [add_negated], FEED, exact=True)) == ["Relu", "Sub"]


def test_a_decline_does_not_end_the_scan():
    proto = case(
        "a = MatMul(x, w)  b = Mul(a, c)  d = MatMul(b, w)  y = Mul(d, c)",
        "float[3,3] y, float[3,3] a",
        w=normal(3, 3),
        c=np.float32(2),
    )
    model = rewritten(proto, [scaled_product], FEED)
    assert ops(model) == ["MatMul", "Mul", "MatMul"]
    assert "'a' is also an output" in reasons(model, scaled_product)


def test_an_outside_consumer_blocks_only_where_work_would_be_repeated():
    weights = {"w": normal(3, 3), "c": np.float32(2)}
    costly = regraft.load(case("a = MatMul(x, w)  b = Mul(a, c)  [outsider] y = Add(a, b)", **weights))
    assert "also read by Add 'outsider'" in reasons(costly, scaled_product)
    cheap = case("a = Neg(x)  b = Neg(a)  y = Sub(a, b)")
    assert ops(rewritten(cheap, [double_negation], FEED, exact=True)) == ["Neg", "Sub"]


def test_a_reader_inside_a_body_is_an_outside_consumer():
    branches = (
        "then_branch = t () => (float[3,3] p) { p = Relu(a) }, else_branch = e () => (float[3,3] q) { q = Relu(b) }"
    )
    proto = case(f"a = MatMul(x, w)  b = Mul(a, c)  y = If<{branches}>(on)", w=normal(3, 3), c=np.float32(2), on=True)
    assert "also read by Relu" in reasons(regraft.load(proto), scaled_product)


def test_a_shared_weight_is_never_changed_nor_stored_twice():
    text = "g (float[3,64] x) => (float[3,64] y) { a = MatMul(x, w)  b = Mul(a, c)  y = MatMul(b, w) }"
    assert "hold it twice" in reasons(load(text, w=normal(64, 64), c=np.float32(2)), scaled_product)
    small = case("a = MatMul(x, w)  b = Mul(a, c)  y = MatMul(b, w)", w=normal(3, 3), c=np.float32(2))
    assert ops(rewritten(small, [scaled_product], FEED)) == ["MatMul", "MatMul"]


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [
        (lambda x: op.Cast(x, to=np.float16), "the replacement is float16[n, m]"),
        (lambda x: op.Unsqueeze(x, [0]), "the replacement is float32[1, n, m]"),
        (lambda x: op.Transpose(x), "not provably"),
        (lambda x: op.Gelu(x), "Gelu needs opset 20"),
        (lambda x: op.Not(x), "does not take tensor(float)"),
        (lambda x: x * 1e60, "overflow float32"),
    ],
)
def test_a_replacement_must_fit(replacement, reason):
    model = load("g (float[n, m] x) => (float[n, m] y) { y = Relu(x) }")
    unfit = rule(op.Relu(x), numerics="exact", name="unfit")(replacement)
    assert reason in reasons(model, unfit)
    assert not regraft.optimize(model, [unfit], verify=False).rewrites
    assert not model.edited


def test_a_replacement_that_would_depend_on_itself_is_declined():
    @rule((op.Sin(x), op.Add(x, y)), numerics="exact")
    def tangled(x, y):
        return op.Sin(op.Where(True, x, y)), x + y

    assert "depend on itself" in reasons(regraft.load(case("a = Sin(x)  b = Neg(a)  y = Add(x, b)")), tangled)


def test_a_rule_may_have_several_results():
    @rule(siblings(op.MatMul(x, Const("ws", rank=2)), share=x, at_least=3), numerics="rounding")
    def merge(x, ws):
        return op.Split(op.MatMul(x, np.concatenate(ws, axis=1)), [w.shape[1] for w in ws], axis=-1)

    body = "q = MatMul(x, a)  r = Relu(q)  k = MatMul(x, b)  v = MatMul(x, c)  y = Concat<axis = 1>(r, k, v)"
    for opset in (11, 18):
        proto = case(body, "float[3,6] y", opset=opset, a=normal(3, 1), b=normal(3, 2), c=normal(3, 3))
        model = rewritten(proto, [merge], FEED)
        assert ops(model) == ["MatMul", "Split", "Relu", "Concat"]
        assert [value.name for value in model.graph.nodes[1].outputs] == ["q", "k", "v"]


def test_a_spec_can_be_a_rule():
    @rule(Spec([("a", {"op": "Relu"}), ("b", {"op": "Relu"})], [("a", "b")]), numerics="exact")
    def relu_pair(a):
        return a.output

    assert ops(rewritten(case("a = Relu(x)  y = Relu(a)"), [relu_pair], FEED, exact=True)) == ["Relu"]


def test_rules_run_in_bodies_and_functions():
    text = """g (float[3,3] x) => (float[3,3] y) {
        y = If(on) <then_branch = t () => (float[3,3] p) { a = Neg(x)  b = Neg(a)  p = local.f(b) },
                    else_branch = e () => (float[3,3] q) { q = Abs(x) }> }
        <domain: "local", opset_import: ["": 18]> f (u) => (v) { c = Neg(u)  d = Neg(c)  v = Sin(d) }"""
    model = rewritten(parse(text, domains='"local": 1', on=True), [double_negation], FEED, exact=True)
    assert "Neg" not in ops(model)


def test_the_budget_names_the_rules_that_kept_firing():
    there = rule(op.Relu(x), numerics="exact", name="there")(lambda x: op.Max(x, 0))
    back = rule(op.Max(x, 0), numerics="exact", name="back")(lambda x: op.Relu(x))
    model = regraft.load(case("y = Relu(x)"))
    with pytest.raises(RegraftError, match=r"budget.*kept firing: (there|back) .*, (there|back) "):
        regraft.optimize(model, [Pass("see-saw", [there, back])], verify=False)
    assert not model.edited
    with pytest.raises(RegraftError, match="still fire: there/there, back/back"):
        regraft.optimize(model, [[there, back]], verify=False)


def test_only_exact_rules_fire_ahead_of_a_quantizer_in_the_default_pipeline():
    body = "a = MatMul(x, w)  b = Mul(a, c)  q = QuantizeLinear(b, c)  d = DequantizeLinear(q, c)"
    proto = case(
        f"{body}  e = MatMul(d, v)  y = Mul(e, k)",
        w=normal(3, 3),
        v=normal(3, 3, seed=1),
        c=np.float32(0.3),
        k=np.float32(3),
    )
    for numerics, left in (("exact", 2), (None, 1), ("rounding", 0)):
        model = regraft.load(proto)
        regraft.optimize(model, plugins=[scaled_product], numerics=numerics, verify=False)
        assert ops(model).count("Mul") == left


def test_keep_leaves_a_node_or_value_alone():
    proto = case("[first] a = Neg(x)  b = Neg(a)  c = Identity(b)  y = Relu(c)")
    assert ops(rewritten(proto, [double_negation], FEED, keep=["first"])) == ["Neg", "Neg", "Identity", "Relu"]
    assert rewritten(proto, None, FEED, keep=["c"]).graph.value("c").producer.op == "Identity"
    with pytest.raises(UsageError, match="Did you mean 'first'"):
        regraft.optimize(regraft.load(proto), keep=["frist"])


def test_a_parameter_must_be_a_label():
    with pytest.raises(UsageError, match="'w' of rule '<lambda>' is not a label"):
        rule(op.Relu(x), numerics="exact")(lambda w: w)
