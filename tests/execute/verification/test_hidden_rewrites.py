"""A wrong rewrite is named wherever it hides, and its right twin is checked there without an alarm."""

import json

import numpy as np
import onnx
import openvino as ov
import openvino.opset16 as opset
import pytest

import regraft
from regraft import Decline, Var, generic, graph_pass, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from support import cli, load, normal, parse
from support import openvino_models as ir

x = Var("x")


def mirrored(namespace):
    def erf_is_odd(x):
        if x.producer is not None and x.producer.facts.role == "Neg":
            raise Decline("it is mirrored already")
        return generic.Neg(namespace.Erf(generic.Neg(x)))

    return rule(namespace.Erf(x), numerics="exact")(erf_is_odd)


def mistaken(namespace):
    def erf_is_tanh(x):
        return namespace.Tanh(x)

    return rule(namespace.Erf(x), numerics="exact")(erf_is_tanh)


def branches(then, other="q = Neg(x)"):
    return f"<then_branch = t () => (float[n, 4] p) {{ {then} }}, else_branch = e () => (float[n, 4] q) {{ {other} }}>"


def graph(body, inputs="", output="float[n, 4]", after=""):
    return f"""g (float[n, 4] x {inputs}) => ({output} y)
        <float big = {{1000}}, float zero = {{0}}, int64 three = {{3}}, int64 none = {{0}}, bool on = {{1}},
        float[n, 4] u> {{ {body} }} {after}"""


NEVER = "m = ReduceMax<keepdims = 0>(x)  c = Greater(m, big)"
DEAD = "s = Sub(e, big)  r = Relu(s)"
LOOP = "<body = b (int64 i, bool go, float[n, 4] v) => (bool again, float[n, 4] w) {{ again = Identity(go)  {} }}>"
FUNCTION = '<domain: "local", opset_import: ["": 18]> f (a, k) => (r) {{ {} }}'
INNER = """<then_branch = t () => (float[n, 4] a) { a = Erf(x) },
    else_branch = e () => (float[n, 4] b) { b = Abs(x) }>"""
PLACES = {
    "ahead of a dead Relu": graph(f"e = Erf(x)  {DEAD}  y = Add(r, x)"),
    "after a dead Relu": graph("s = Sub(x, big)  r = Relu(s)  e = Erf(r)  y = Add(e, x)"),
    "ahead of saturation": graph("e = Erf(x)  s = Add(e, big)  y = Sigmoid(s)"),
    "in saturation": graph("s = Mul(x, big)  t = Mul(s, big)  y = Erf(t)"),
    "ahead of ArgMax": graph("e = Erf(x)  y = ArgMax<axis = 1>(e)", output="int64[n, 1]"),
    "times zero": graph("e = Erf(x)  z = Mul(e, zero)  y = Add(z, x)"),
    "in a branch that data decides": graph(f"{NEVER}  y = If(c) {branches('p = Erf(x)')}"),
    "in a branch of such a branch": graph(f"{NEVER}  y = If(c) {branches(f'p = If(c) {INNER}')}"),
    "dead in such a branch": graph(f"{NEVER}  y = If(c) {branches(f'e = Erf(x)  {DEAD}  p = Add(r, x)')}"),
    "in a branch that an integer decides": graph(
        f"c = Equal(mode, three)  y = If(c) {branches('p = Erf(x)')}", ", int64 mode"
    ),
    "in a loop that makes no trip": graph(f"{NEVER}  y = Loop(three, c, x) {LOOP.format('w = Erf(v)')}"),
    "dead in a loop": graph(f"y = Loop(three, on, x) {LOOP.format(f'e = Erf(v)  {DEAD}  w = Add(r, v)')}"),
    "in a loop that starts from zeros": graph(
        f"z = Mul(x, zero)  y = Loop(three, on, z) {LOOP.format(f'e = Erf(v)  {DEAD}  w = Add(r, x)')}"
    ),
    "dead in a scan": graph(
        f"""y = Scan<num_scan_inputs = 1, body = b (float[4] v) => (float[4] w) {{
            e = Erf(v)  {DEAD}  w = Add(r, v) }}>(x)"""
    ),
    "dead in a function": graph(
        "r = local.f(x, big)  y = Add(r, x)", after=FUNCTION.format("e = Erf(a)  s = Sub(e, k)  r = Relu(s)")
    ),
    "in a function that an untaken branch calls": graph(
        f"{NEVER}  y = If(c) {branches('p = local.f(x, big)')}", after=FUNCTION.format("r = Erf(a)")
    ),
    "ahead of an unknown op": graph("e = Erf(x)  y = acme.Mystery(e)"),
    "after an unknown op": graph("u = acme.Mystery(x)  y = Erf(u)"),
    "between unknown ops": graph("u = acme.Mystery(x)  e = Erf(u)  y = acme.Mystery(e)"),
    "beside an unknown op in a branch": graph(f"{NEVER}  y = If(c) {branches('e = Erf(x)  p = acme.Mystery(e)')}"),
    "after random numbers": graph(f"z = RandomNormalLike(x)  e = Erf(z)  {DEAD}  y = Add(r, x)"),
}


def hiding(place, **settings):
    return load(PLACES[place], domains='"acme": 1, "local": 1', **settings)


def assert_told_apart(model, namespace, passes=(), **arguments):
    report = regraft.optimize(model.copy(), [*passes, mirrored(namespace)], **arguments)
    assert "erf_is_odd" in {rewrite.rule for rewrite in report.rewrites}
    assert report.verification.unchecked == {}
    assert report.verification.summary.endswith("checked")
    with pytest.raises(regraft.VerificationError, match=r"first wrong rewrite .* rule 'erf_is_tanh'"):
        regraft.optimize(model, [*passes, mistaken(namespace)], **arguments)


@pytest.mark.parametrize("place", PLACES)
def test_in_onnx(place):
    assert_told_apart(hiding(place), op)


@pytest.mark.parametrize("place", ["dead in a function", "in a function that an untaken branch calls"])
def test_after_inlining(place):
    assert_told_apart(hiding(place), op, ["inline-functions", "default"])


@pytest.mark.parametrize("place", ["ahead of a dead Relu", "dead in such a branch", "dead in a function"])
def test_after_the_opset_was_raised(place):
    assert_told_apart(hiding(place), op, target_opset=21)


@pytest.mark.parametrize("place", ["after a dead Relu", "dead in such a branch", "after an unknown op"])
def test_on_given_feeds(place):
    assert_told_apart(hiding(place), op, inputs={"x": normal(2, 4)})


def dead_erf(source):
    return opset.add(opset.relu(opset.subtract(opset.erf(source), ir.const(1000, np.float32))), source)


def ir_branch(source):
    node = opset.if_op(opset.greater(opset.reduce_max(source, ir.const([0, 1])), ir.const(1000, np.float32)).output(0))
    a, b = ir.parameter("a", (-1, 4)), ir.parameter("b", (-1, 4))
    results = opset.result(opset.erf(a)), opset.result(opset.negative(b))
    node.set_then_body(ov.Model([results[0]], [a]))
    node.set_else_body(ov.Model([results[1]], [b]))
    node.set_input(source.output(0), a, b)
    return node.set_output(*results), ()


def ir_loop(source):
    node = opset.loop(ir.const(3, np.int64).output(0), ir.const(True).output(0))
    carried = ir.parameter("carried", (-1, 4))
    results = [opset.result(ir.const(True)), opset.result(dead_erf(carried))]
    node.set_function(ov.Model(results, [carried]))
    node.set_special_body_ports([-1, 0])
    node.set_merged_input(carried, source.output(0), results[1].output(0))
    return node.get_iter_value(results[1].output(0), -1), ()


def ir_sliced(source):
    node, column = opset.tensor_iterator(), ir.parameter("column", (-1, 1))
    result = opset.result(dead_erf(column))
    node.set_function(ov.Model([result], [column]))
    node.set_sliced_input(column, source.output(0), 0, 1, 1, -1, 1)
    return node.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 1), ()


def ir_state(source):
    row = opset.reduce_sum(source, ir.const([0]))
    state = opset.read_value(ir.const(np.zeros(4), np.float32), "memory", np.float32, [4])
    return opset.add(dead_erf(state), row), [opset.assign(opset.negative(row), "memory")]


@pytest.mark.parametrize("build", [lambda source: (dead_erf(source), ()), ir_branch, ir_loop, ir_sliced, ir_state])
def test_in_openvino(build, tmp_path):
    source = ir.parameter("x", (-1, 4))
    output, sinks = build(source)
    assert_told_apart(regraft.load(ir.saved(tmp_path / "m.xml", [output], [source], sinks)), ov_op)


def test_the_reproducer_shows_a_fault_that_the_whole_model_hides():
    with pytest.raises(regraft.VerificationError, match=r"an inner result differs .* value 'p'") as caught:
        regraft.optimize(hiding("in a branch that data decides"), [mistaken(op)], inputs={"x": normal(2, 4)})
    with pytest.raises(regraft.VerificationError, match="the results differ"):
        regraft.optimize(caught.value.reproducer, [mistaken(op)], inputs=caught.value.feeds)


@rule(op.Abs(op.Relu(x).named("inner")), numerics="exact")
def already_positive(inner):
    return inner.output


@rule(op.Relu(op("acme", "Positive")(x).named("inner")), numerics="exact")
def known_to_be_positive(inner):
    return inner.output


def test_made_up_values_are_not_held_against_a_rule_that_rests_on_a_fact():
    model = load(graph("s = Sub(x, big)  r = Relu(s)  a = Abs(r)  y = Add(a, x)"))
    assert regraft.optimize(model, [already_positive]).verification.unchecked == {}
    model = load(graph("u = acme.Positive(x)  r = Relu(u)  y = Add(r, x)"), domains='"acme": 1')
    [reason] = regraft.optimize(model, [known_to_be_positive]).verification.unchecked.values()
    assert "cannot run Positive" in reason


def scaling(places):
    @graph_pass(numerics="rounding")
    def equalize(model):
        for name, factor in places.items():
            weight = model.graph.value(name)
            model.graph.replace(weight, weight.const.array * np.float32(factor))

    return equalize


def test_a_pass_may_change_inner_values_if_it_makes_up_for_that():
    text = "g (float[n, 4] x) => (float[n, 4] y) { a = MatMul(x, w)  r = Relu(a)  b = MatMul(r, v)  y = Add(b, k) }"
    weights = {"w": normal(4, 4), "v": normal(4, 4, seed=1), "k": normal(4)}
    report = regraft.optimize(load(text, **weights), [scaling({"w": 2, "v": 0.5}), "default"])
    assert report.verification.status == "passed"
    assert "has changed, though no output has" in report.verification.unchecked[1]
    with pytest.raises(regraft.VerificationError, match="rule 'equalize'"):
        regraft.optimize(load(text, **weights), [scaling({"w": 2, "v": 0.25}), "default"])


def test_an_edit_in_place_is_checked_at_its_node():
    @graph_pass(numerics="exact")
    def swap(model):
        node = model.graph.value("e").producer
        first, second = node.inputs
        model.graph.set_input(node, 0, second)
        model.graph.set_input(node, 1, first)

    text = graph(f"t = Tanh(x)  e = OP(x, t)  {DEAD}  y = Add(r, x)")
    assert regraft.optimize(load(text.replace("OP", "Add")), [swap], verify="all").rewrites
    with pytest.raises(regraft.VerificationError, match="value 'e'"):
        regraft.optimize(load(text.replace("OP", "Sub")), [swap])


def test_a_model_that_magnifies_rounding_is_checked_stretch_by_stretch():
    chaos = "  ".join(f"m{i} = Mul(s{i}, k)  s{i + 1} = Sin(m{i})" for i in range(8))
    text = f"""g (float[n, 64] x) => (float[n, 64] y) <float k = {{37.3}}, float a = {{0.3}}, float b = {{1.7}}> {{
        p = Mul(x, a)  s0 = Mul(p, b)  {chaos}  y = Erf(s8) }}"""
    verification = regraft.optimize(load(text), verify="all").verification
    assert "stretch by stretch" in verification.summary
    with pytest.raises(regraft.VerificationError, match="rule 'erf_is_tanh'"):
        regraft.optimize(load(text), ["default", mistaken(op)])


def test_a_node_that_is_refused_in_a_forced_branch_still_runs_on_a_feed_that_takes_the_branch():
    text = """g (float[] x, bool c) => (float[] y) <int64[1] one = {1}, int64[1] all = {20}> {
        y = If(c) <else_branch = e () => (float[] q) { q = Neg(x) }, then_branch = t () => (float[] p) {
            size = Shape<start = 1, end = 2>(x)  is_one = Equal(size, one)
            rows = If(is_one) <then_branch = a () => (float[] u) { u = Squeeze(x, one) },
                else_branch = b () => (float[] v) { v = Abs(x) }>
            states = RNN<hidden_size = 5>(rows, w, r)  flat = Reshape(states, all)  p = Erf(flat) }> }"""
    feeds = [{"x": normal(3, 3, 2, 4), "c": np.array(False)}, {"x": normal(2, 1, 2, 4), "c": np.array(True)}]
    model = load(text, w=normal(1, 5, 4), r=normal(1, 5, 5))
    [rewrite] = regraft.optimize(model, [mirrored(op)], inputs=feeds).to_dict()["rewrites"]
    assert (rewrite["checked"], rewrite["why_unchecked"]) == (True, None)


# The branch cannot run on any feed that regraft would make, so nothing reaches its Identity.
OUT_OF_REACH = f"""g (float[n, 4] x) => (float[?, ?] y) <float big = {{1000}}, int64[2] odd = {{-1, 997}}> {{
    a = Identity(x)  {NEVER}
    y = If(c) <then_branch = t () => (float[?, ?] p) {{ r = Reshape(a, odd)  i = Identity(r)  p = Erf(i) }},
        else_branch = e () => (float[?, ?] q) {{ q = Neg(a) }}> }}"""


def test_what_is_not_checked_is_named_in_the_summary_and_the_reports(tmp_path):
    onnx.save(parse(OUT_OF_REACH), source := tmp_path / "in.onnx")
    reports = ["--report", tmp_path / "r.json", "--report", tmp_path / "r.html"]
    result = cli("optimize", source, "-o", tmp_path / "out.onnx", "--verify", *reports)
    reason = "no feed reaches the then_branch of If 'y' (give feeds that reach it with --inputs)"
    assert result.exit_code == 0
    assert f"1 of 2 rewrites not checked, because {reason}" in result.output
    rewrites = json.loads((tmp_path / "r.json").read_text())["rewrites"]
    assert [(item["checked"], item["why_unchecked"]) for item in rewrites] == [(True, None), (False, reason)]
    page = (tmp_path / "r.html").read_text()
    assert "1 rewrite not checked" in page and "1 rewrite checked" in page and "no feed reaches" in page


def test_a_flag_demands_that_all_are_checked(tmp_path):
    onnx.save(parse(OUT_OF_REACH), source := tmp_path / "in.onnx")
    command = ["optimize", source, "-o", output := tmp_path / "out.onnx", "--verify-all"]
    result = cli(*command)
    assert (result.exit_code, output.exists()) == (1, False)
    assert "no feed reaches the then_branch" in result.output
    np.savez(tmp_path / "feed.npz", x=normal(997, 4) + np.float32(1000))
    assert "all 2 rewrites checked" in cli(*command, "--inputs", tmp_path / "feed.npz").output
    assert cli(*command, "--no-verify").exit_code == 2


def test_without_verification_no_rewrite_counts_as_checked():
    report = regraft.optimize(load(OUT_OF_REACH), verify=False)
    assert [item["checked"] for item in report.to_dict()["rewrites"]] == [False, False]


def test_an_integer_that_openvino_cannot_hold_raises_no_alarm(tmp_path):
    source = ir.parameter("x", (-1, 4))
    end = opset.unsqueeze(ir.const(2**63 - 1), ir.const([0]))
    output = opset.slice(source, ir.const([1]), end, ir.const([1]), ir.const([1]))
    assert regraft.optimize(regraft.load(ir.saved(tmp_path / "m.xml", [output], [source])), verify="all").rewrites


def test_a_folded_step_does_not_answer_for_the_rounding_of_earlier_folds():
    text = """g (float16[4] x) => (float16[4] y) {
        a = Add(w, shift)  b = Mul(a, scale)  c = Div(b, scale)  d = Sub(c, shift)  e = Less(d, one)
        f = Cast<to = 10>(e)  s = ReduceMax(f)  y = Add(x, s) }"""
    numbers = {"w": np.arange(-12, 12), "shift": 1.7, "scale": 55, "one": 1}
    model = load(text, **{name: np.asarray(item, np.float16) for name, item in numbers.items()})
    assert regraft.optimize(model, verify="all").rewrites


def test_zero_and_both_ends_of_saturation_are_too_little_to_go_by():
    model = load(graph(f"{NEVER}  k = Where(c, x, zero)  t = Mul(k, big)  e = Erf(t)  y = Add(e, x)"))
    [reason] = regraft.optimize(model, [mistaken(op)]).verification.unchecked.values()
    assert "nearly constant on every feed, and differs on random operands" in reason


BODY = "<body = b (float[n, 4] v) => (float[n, 4] w) { w = Erf(v) }>"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (graph("y = Neg(x)", after=FUNCTION.format("r = Erf(a)")), "nothing calls the function 'f'"),
        (graph(f"y = acme.Repeat {BODY} (x)"), "cannot run the body of Repeat 'y'"),
        (graph("a = acme.Mystery(x)  k = MatMul(a, table)  y = Erf(k)"), "the results that were made up for it"),
    ],
)
def test_other_feeds_are_not_advised_where_they_cannot_help(text, reason):
    model = load(text, domains='"acme": 1, "local": 1', table=normal(7, 4))
    [given] = regraft.optimize(model, [mirrored(op)]).verification.unchecked.values()
    assert reason in given and "--inputs" not in given


def test_the_one_feed_that_reaches_a_branch_counts_however_late_it_comes():
    feeds = [{"x": normal(2, 4)}] * 12 + [{"x": normal(997, 4) + np.float32(1000)}]
    assert regraft.optimize(load(OUT_OF_REACH), inputs=feeds).verification.unchecked == {}
