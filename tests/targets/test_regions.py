"""Annotating and partitioning."""

import pytest

from regraft import Const, Decline, RegraftError, Spec, UsageError, Var
from regraft.dialects.onnx import op
from regraft.targets import Target, annotate, partition, schedule
from support import load, normal
from support.plan_judge import OPS, assert_well_cut, layout, taking

CHAIN = """g (float[2] x) => (float[2] g) {
    a = Relu(x)  b = Sin(a)  c = Relu(b)  d = Add(c, a)  e = Relu(d)  f = Cos(e)  g = Relu(f) }"""
BRANCHES = """g (float[2] x, bool c) => (float[2] y) { a = Relu(x)
    y = If(c) <then_branch = t () => (float[2] p) { p = Add(a, x) },
               else_branch = e () => (float[2] q) { q = Sin(a) }> }"""
CONV_RELU = op.Relu(op.Conv(Var("x"), Const("w")))


def said(model, targets):
    return {node.output.name: annotation for node, annotation in annotate(model, targets).items()}


def convolutions(body, outputs="y"):
    declared = ", ".join(f"float[1, 2, 3, 3] {name}" for name in outputs.split())
    return load(f"g (float[1, 2, 3, 3] x) => ({declared}) {{ {body} }}", w=normal(2, 2, 1, 1))


def test_annotating_names_the_targets_that_take_a_node_and_why_the_others_do_not():
    def early(node):
        if not node.inputs[0].is_input:
            raise Decline("it comes too late")
        return True

    model = load(CHAIN)
    targets = [OPS, Target("dsp", {"Relu": early, "Sin": None, "*": lambda node: node.op == "Cos"})]
    annotations = said(model, targets)
    assert (annotations["a"].targets, annotations["a"].reasons) == ({"chip", "dsp"}, {})
    assert (annotations["b"].targets, annotations["b"].reasons) == ({"dsp"}, {"chip": "the op is not supported"})
    assert annotations["c"].reasons == {"dsp": "it comes too late"}
    assert annotations["d"].reasons == {"dsp": "the target's check refuses it"}
    assert annotations["f"].targets == {"dsp"}
    assert said(model, targets) == annotations
    assert not model.edited


def test_an_op_of_another_domain_is_not_the_standard_op_of_its_name():
    model = load("g (float[2] x) => (float[2] y) { y = vendor.Relu(x) }", domains='"vendor": 1')
    assert said(model, [OPS, Target("own", ["vendor::Relu"])])["y"].targets == {"own"}


def test_a_node_with_bodies_is_taken_only_with_all_that_they_hold():
    model, most = load(BRANCHES), ["If", "Relu", "Add"]
    assert said(model, Target("chip", most))["y"].reasons == {"chip": "its body holds Sin, which is refused"}
    assert layout(partition(model, Target("chip", [*most, "Sin"]))) == ["chip: a y"]


def test_captured_values_cross_like_inputs():
    cut = partition(load(BRANCHES), OPS)
    assert layout(cut) == ["chip: a", "cpu: y"]
    assert [value.name for value in cut.regions[1].inputs] == ["c", "a", "x"]


def test_a_check_that_edits_the_model_is_refused_and_undone():
    model = load(CHAIN)
    before = str(model)
    with pytest.raises(RegraftError, match="the target 'chip' edited the model"):
        partition(model, Target("chip", {"Sin": lambda node: node.graph.rename(node.output, "mine")}))
    assert str(model) == before


def test_a_check_that_crashes_is_blamed():
    with pytest.raises(RegraftError, match="the target 'chip' failed to check Sin 'b': ZeroDivisionError"):
        partition(load(CHAIN), Target("chip", {"Sin": lambda node: 1 / 0}))


def test_a_region_never_both_feeds_and_needs_another():
    model = load(
        """g (float[2] x) => (float[2] d, float[2] e) {
        a = Relu(x)  b = Relu(a)  c = Relu(x)  u = Sub(c, x)  d = Add(u, c)  e = Add(b, c) }"""
    )
    cut = partition(model, OPS)
    assert layout(cut) == ["chip: a b c e", "cpu: u", "chip: d"]
    assert_well_cut(cut)


def test_a_partition_tells_its_share_its_crossings_and_what_forced_them():
    cut = partition(load(CHAIN), OPS)
    assert layout(cut) == ["chip: a", "cpu: b", "chip: c d e", "cpu: f", "chip: g"]
    assert [region.name for region in cut.regions] == ["xp0", "cpu0", "xp1", "cpu1", "xp2"]
    assert cut.offloaded == 5 / 7
    assert {value.name for value in cut.crossing} == set("abef")
    assert [[node.op for node in region.forced_by] for region in cut.regions] == [[], ["Sin"], [], ["Cos"], []]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"min_size": 3}, "its region has fewer than 3 nodes"), ({"largest_only": True}, "its region is not the largest")],
)
def test_small_regions_can_be_given_up(settings, reason):
    cut = partition(load(CHAIN), OPS, **settings)
    assert layout(cut) == ["cpu: a b", "chip: c d e", "cpu: f g"]
    assert [node.output.name for node, why in cut.reasons["chip"].items() if why == reason] == ["a", "g"]


def test_of_equally_large_regions_the_first_is_kept():
    assert layout(partition(load(CHAIN), taking("ab" + "fg"), largest_only=True)) == ["chip: a b", "cpu: c d e f g"]


def test_a_later_target_gets_what_the_earlier_ones_refuse_or_give_up():
    model, dsp = load(CHAIN), Target("dsp", ["Relu", "Sin"])
    assert layout(partition(model, [OPS, dsp])) == ["chip: a", "dsp: b", "chip: c d e", "cpu: f", "chip: g"]
    assert layout(partition(model, [OPS, dsp], min_size=2)) == ["dsp: a b", "chip: c d e", "cpu: f g"]
    assert layout(partition(model, [dsp, OPS])) == ["dsp: a b c", "chip: d", "dsp: e", "cpu: f", "dsp: g"]


def test_what_is_computed_from_constants_goes_with_its_reader():
    text = "g (float[2] x) => (float[2] y) { k = Mul(w, w)  a = Relu(x)  b = Sin(a)  y = Add(b, k) }"
    assert layout(partition(load(text, w=normal(2)), OPS)) == ["chip: a", "cpu: b", "chip: k y"]


@pytest.mark.parametrize(
    "pattern", [CONV_RELU, Spec([("conv", {"op": "Conv"}), ("relu", {"op": "Relu"})], [("conv", "relu")])]
)
def test_a_pattern_takes_its_ops_only_together(pattern):
    model = convolutions("a = Relu(x)  b = Conv(a, w)  c = Relu(b)  y = Conv(c, w)")
    assert layout(partition(model, Target("chip", patterns=[pattern]))) == ["cpu: a", "chip: b c", "cpu: y"]


@pytest.mark.parametrize(("rest", "outputs"), [("y = Relu(a)", "y a"), ("b = Relu(a)  y = Sub(a, b)", "y")])
def test_a_match_whose_inner_value_escapes_is_not_taken(rest, outputs):
    annotations = said(convolutions(f"a = Conv(x, w)  {rest}", outputs), Target("chip", patterns=[CONV_RELU]))
    assert not any(annotation.targets for annotation in annotations.values())
    assert "also needed outside" in annotations["a"].reasons["chip"]


def test_a_match_is_not_split_where_single_ops_would_be():
    model = convolutions("a = Conv(x, w)  b = Relu(x)  c = Sin(b)  y = Add(a, c)")
    ops = ["Conv", "Relu", "Add"]
    assert layout(partition(model, Target("chip", ops))) == ["chip: a b", "cpu: c", "chip: y"]
    fusing = Target("chip", ops, patterns=[op.Conv(Var("x"), Const("w")) + Var("z")])
    assert layout(partition(model, fusing)) == ["chip: b", "cpu: c", "chip: a y"]


def test_of_overlapping_matches_the_larger_is_taken():
    model = convolutions("a = Conv(x, w)  b = Relu(a)  y = Sin(b)")
    target = Target("chip", patterns=[CONV_RELU, op.Sin(CONV_RELU)])
    assert layout(partition(model, target)) == ["chip: a b y"]


def test_a_match_that_lost_a_node_to_a_preferred_target_is_not_taken():
    targets = [OPS, Target("fusing", patterns=[CONV_RELU])]
    assert layout(partition(convolutions("a = Conv(x, w)  y = Relu(a)"), targets)) == ["cpu: a", "chip: y"]


def test_no_cut_is_made_at_a_value_of_unknown_type():
    text = "g (float[2] x) => (float[2] y) { a = vendor.Odd(x)  b = Cast<to = 1>(a)  y = Relu(b) }"
    cut = partition(load(text, domains='"vendor": 1'), Target("chip", ["Cast", "Relu"]))
    assert layout(cut) == ["cpu: a b", "chip: y"]
    assert "'a' cannot cross" in cut.reasons["chip"][cut.regions[0].nodes[1]]


def test_a_long_chain_needs_no_recursion():
    nodes = " ".join(f"a{i} = Relu(v{i})  b{i} = Neg(a{i})  v{i + 1} = Sin(b{i})" for i in range(1500))
    model = load(f"g (float[2] v0) => (float[2] v1500) {{ {nodes} }}")
    assert len(partition(model, Target("chip", patterns=[op.Neg(op.Relu(Var("x")))])).regions) == 3000


def test_a_partition_does_not_outlive_an_edit():
    model = load(CHAIN)
    cut = partition(model, OPS)
    model.graph.remove(model.graph.nodes[1])
    with pytest.raises(UsageError, match="partition it again"):
        schedule(cut)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: Target("cpu"), "what stays behind"),
        (lambda model: Target("../chip"), "letters, digits"),
        (lambda model: Target("chip", "Conv,Relu"), "not the text"),
        (lambda model: Target("chip", [op.Conv]), "given by name"),
        (lambda model: Target("chip", {"Conv": "yes"}), "a function of a node"),
        (lambda model: Target("chip", ["*"], annotator=print), "keep one"),
        (lambda model: partition(model, []), "at least one target"),
        (lambda model: partition(model, [OPS, Target("chip")]), "two targets are named 'chip'"),
        (lambda model: partition(model, "openvin"), "Did you mean 'openvino'"),
        (lambda model: partition(model, OPS, min_size=0), "1 or more"),
        (lambda model: partition(model, Target("chip", formats="openvino")), "takes openvino models"),
        (lambda model: partition("model.onnx", OPS), "regraft.load"),
        (lambda model: schedule(model), "what partition returns"),
    ],
)
def test_bad_calls_are_explained(call, message):
    with pytest.raises(UsageError, match=message):
        call(load(CHAIN))
