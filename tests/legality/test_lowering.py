"""`optimize --for`: lowerings, the guard on ordinary rules, and the list of what is left."""

import numpy as np
import onnx
import pytest

import regraft
from regraft import Const, Decline, Pass, UsageError, Var, graph_pass, rule
from regraft.dialects.onnx import op, to_proto
from regraft.pipeline.registry import Registry
from regraft.targets import Target
from support import cli, load, normal, ops, parse, run

x, y = Var("x"), Var("y")
BUILT_IN = [item.name for item in Registry().passes.values() if item.lowers]


@rule(op.Neg(x), numerics="exact", lowers=True)
def neg_as_sub(x):
    return op.Sub(0, x)


@rule(op.Sub(x, y), numerics="exact", lowers=True)
def sub_as_add(x, y):
    return op.Add(x, op.Neg(y))


@rule(op.Neg(x), numerics="exact", lowers=True)
def neg_as_mul(x):
    return x * -1


@rule(op.Gemm(x, Const("w"), transB=1), numerics="rounding", lowers=True)
def gemm_as_matmul(x, w):
    return op.Reshape(op.MatMul(x, w.T), [0, 0])


OWN = [neg_as_sub, sub_as_add, neg_as_mul, gemm_as_matmul]
NEGATED = "g (float[n] x) => (float[n] y) { [flip] y = Neg(x) }"


def lowered(model, ops=("*",), own=OWN, passes=None, arguments=None, **limits):
    """With these lowerings alone."""
    target = Target("chip", ops, lowerings=own, **limits)
    return regraft.optimize(model, passes, target=target, skip=BUILT_IN, **(arguments or {}))


def test_a_lowering_fires_only_where_the_target_refuses_a_node():
    assert not lowered(load(NEGATED)).rewrites
    report = lowered(model := load(NEGATED), without=["Neg"])
    assert ops(model) == ["Sub"]
    assert "The target 'chip' takes every node." in report.notes
    assert report.verification.summary.endswith("checked")


def test_what_a_lowering_makes_is_lowered_in_turn_or_it_is_undone():
    text = "g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
    report = lowered(model := load(text), ["Add", "Mul"])
    assert sorted(ops(model)) == ["Add", "Mul"]
    assert report.rewrites[0].rule == "sub_as_add"
    with pytest.raises(regraft.RegraftError) as caught:
        lowered(model := load(text), ["Add"])
    assert "Sub, 'y': the op is not supported" in str(caught.value)
    assert "sub_as_add declined: the target would not take the new Neg" in str(caught.value)
    assert to_proto(model) == parse(text)


def test_a_lowering_may_store_a_tied_weight_twice():
    text = """g (float[n, 64] x, int64[n] i) => (float[n, 64] y, float[n, 64] e) {
        y = Gemm<transB = 1>(x, w)  e = Gather(w, i) }"""
    lowered(model := load(text, w=normal(64, 64)), without=["Gemm"])
    assert sorted(ops(model)) == ["Gather", "MatMul"]


def test_ordinary_rules_make_no_node_that_the_target_refuses():
    text = "g (float[n, 4] x) => (float[n, 4] y) { a = MatMul(x, w)  y = Add(a, b) }"
    weights = {"w": normal(4, 4), "b": normal(4)}
    assert lowered(load(text, **weights)).after.ops == {"Gemm": 1}
    assert not lowered(load(text, **weights), without=["Gemm"]).rewrites


def test_a_match_of_a_pattern_is_legal_and_stays_whole():
    text = "g (float[n, 4] x) => (float[n, 4] y) { a = MatMul(x, w)  y = Add(a, b) }"
    model = load(text, w=normal(4, 4), b=normal(4))
    assert not lowered(model, [], patterns=[op.MatMul(x, Const("w")) + Const("b")]).rewrites


def test_an_annotator_is_asked_about_new_nodes():
    def annotator(model):
        verdicts = {node: node.op != "Neg" for node in model.nodes()}
        return verdicts.__getitem__

    lowered(model := load(NEGATED), [], annotator=annotator)
    assert ops(model) == ["Sub"]


def test_bodies_and_functions_are_lowered_too():
    model = load(
        """g (float[n] x, bool c) => (float[n] y) {
        y = If(c) <then_branch = t () => (float[n] p) { p = Neg(x) },
            else_branch = e () => (float[n] q) { q = local.f(x) }> }
        <domain: "local", opset_import: ["": 18]> f (a) => (b) { s = Sin(a)  b = Neg(s) }""",
        domains='"local": 1',
    )
    lowered(model, without=["Neg"])
    assert sorted(ops(model)) == ["If", "Sin", "Sub", "Sub", "f"]


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"max_rank": 2}, "it has a value with 3 axes, and the target takes 2"),
        (
            {"static_shapes": True},
            "it has a size that is not fixed\nFix the sizes of the inputs with --input-shape: x.",
        ),
        ({"dtypes": ["float16"]}, "the target lacks float32"),
        ({"attributes": {"MaxPool": {"kernel_shape": [1, 3]}}}, "kernel_shape is [2], and the target takes 1 or 3"),
        ({"attributes": {"MaxPool": {"ceil_mode": [1]}}}, "ceil_mode is 0, and the target takes 1"),
    ],
)
def test_each_limit_is_named(limits, reason):
    model = load("g (float[n, 2, 4] x) => (float[n, 2, 3] y) { y = MaxPool<kernel_shape = [2]>(x) }")
    with pytest.raises(regraft.RegraftError) as caught:
        lowered(model, **limits)
    assert reason in str(caught.value)
    assert not lowered(model, attributes={"MaxPool": {"kernel_shape": [[2], [3]]}}, max_rank=3).rewrites


def test_settings_and_conversions_of_the_interface_need_no_type_of_the_target():
    text = "g (int64[4] x) => (float[2, 2] y) <int64[2] s = {2, 2}> { f = Cast<to = 1>(x)  y = Reshape(f, s) }"
    assert not lowered(load(text), dtypes=["float32"]).rewrites


def test_a_partial_result_may_be_asked_for():
    model = load("g (float[n] x) => (float[n] y) { s = Sin(x)  y = Neg(s) }")
    report = lowered(model, ["Sub"], arguments={"partial": True})
    assert ops(model) == ["Sin", "Sub"]
    assert "The target 'chip' does not take 1 node." in report.notes


def test_a_wrong_lowering_is_named_also_in_the_middle_of_a_chain():
    @rule(op.Neg(x), numerics="exact", lowers=True)
    def neg_as_abs(x):
        return op.Abs(x)

    model = load("g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }")
    with pytest.raises(regraft.VerificationError, match="rule 'neg_as_abs'"):
        lowered(model, ["Add", "Abs"], [sub_as_add, neg_as_abs])


def test_named_without_a_target_a_lowering_fires_once_wherever_it_matches():
    regraft.optimize(model := load(NEGATED), [Pass("both", [neg_as_sub, sub_as_add])])
    assert ops(model) == ["Sub"]
    assert not regraft.optimize(load(NEGATED), plugins=[neg_as_sub]).rewrites
    regraft.optimize(model := load(NEGATED), plugins=[neg_as_sub], without="Neg")
    assert ops(model) == ["Sub"]


def test_lowerings_are_declared_as_such():
    ordinary = rule(op.Neg(x), numerics="exact")(neg_as_mul.function)
    with pytest.raises(UsageError, match="lowers=True"):
        lowered(load(NEGATED), own=[ordinary])
    with pytest.raises(UsageError, match="mixes lowerings"):
        Pass("mixed", [neg_as_sub, ordinary])


def test_the_node_that_does_the_work_takes_the_name_and_the_metadata():
    proto = parse("g (float[n, 4] x) => (float[n, 3] y) { [head] y = Gemm<transB = 1>(x, w) }", w=normal(3, 4))
    proto.graph.node[0].doc_string = "the classifier"
    proto.graph.node[0].metadata_props.add(key="module", value="fc")
    lowered(model := regraft.load(proto), without=["Gemm"], passes=[])
    product, reshape = to_proto(model).graph.node
    assert (product.name, product.doc_string, product.metadata_props[0].value) == ("head", "the classifier", "fc")
    assert reshape.name.startswith("head/Reshape") and not reshape.metadata_props
    assert all(weight.name.startswith("head/") for weight in to_proto(model).graph.initializer)
    assert reshape.output == ["y"]


def test_a_name_in_a_replacement_is_honoured():
    @rule(op.Neg(x).named("node"), numerics="exact")
    def spelled_out(x, node):
        return op.Sub(op.Mul(x, 0).named(node.name), x).named("difference")

    model = load("g (float[n] x) => (float[n] y) { [first] a = Neg(x)  [second] y = Neg(a) }")
    regraft.optimize(model, [spelled_out], verify=False)
    names = [node.name for node in model.graph]
    assert names[:3] == ["first", "difference", "second"] and names[3].startswith("difference_")


@rule(op.Gemm(x, Const("w"), Const("b")), numerics="rounding")
def split_gemm(x, w, b):
    return op.MatMul(x, w) + b


def test_a_plugin_can_run_after_the_default_pipeline_or_only_when_named():
    def optimized(runs, passes=None):
        model = load("g (float[n, 4] x) => (float[n, 4] y) { y = Gemm(x, w, b) }", w=normal(4, 4), b=normal(4))
        regraft.optimize(model, passes, plugins=[Pass("split", [split_gemm], runs=runs)])
        return ops(model)

    assert optimized("after default") == optimized("when named", ["default", "split"]) == ["MatMul", "Add"]
    assert optimized("when named") == ["Gemm"]
    with pytest.raises(UsageError, match="not 'later'"):
        optimized("later")


def test_a_pass_of_a_user_says_where_it_declined_even_if_it_fired():
    @rule(op.Neg(x), numerics="exact")
    def only_inputs(x):
        if not x.is_input:
            raise Decline("it is no input")
        return op.Sub(0, x)

    model = load("g (float[n] x) => (float[n] y) { a = Neg(x)  s = Sin(a)  y = Neg(s) }")
    [note] = regraft.optimize(model, plugins=[only_inputs]).notes
    assert note.startswith("only-inputs declined at 1 place. At Neg 'y': it is no input")


def test_a_whole_graph_plugin_runs_once_with_a_target_too():
    calls = []
    stamp = graph_pass(numerics="exact", name="stamp")(lambda model: calls.append(1))
    lowered(load(NEGATED), without=["Neg"], arguments={"plugins": [stamp]})
    assert len(calls) == 1


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[2] x) => (float[2] y) { s = Sin(x)  n = Neg(s)  y = Cos(n) }"), "in.onnx")
    return tmp_path


def test_the_command_writes_a_legal_model_or_none(files):
    (files / "chip.toml").write_text('version = 1\nname = "chip"\nopset = 19\nops = ["*"]\nwithout = ["Neg"]\n')
    assert "Neg, 'n': the op is ruled out" in cli("check", "in.onnx", "--for", "chip.toml").output
    assert cli("optimize", "in.onnx", "-o", "out.onnx", "--for", "chip.toml").exit_code == 0
    result, feed = onnx.load("out.onnx"), {"x": normal(2)}
    assert result.opset_import[0].version == 19 and "Neg" not in [node.op_type for node in result.graph.node]
    np.testing.assert_array_equal(run(result, feed), run(onnx.load("in.onnx"), feed))
    assert "takes every node" in cli("check", "out.onnx", "--for", "chip.toml").output
    refused = cli("optimize", "in.onnx", "-o", "none.onnx", "--for", "chip.toml", "--without", "Sin,Cos")
    assert (refused.exit_code, (files / "none.onnx").exists()) == (1, False)
    assert "Sin, 's': the op is ruled out" in refused.output
    assert cli("optimize", "in.onnx", "-o", "none.onnx", "--for", "chip.toml", "--target-opset", 20).exit_code == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_ranks = 4", "Did you mean 'max_rank'?"),
        ('ops = ["Convv"]', "Did you mean 'Conv'?"),
        ('without = ["scatternd"]', "Did you mean 'ScatterND'?"),
        ('dtypes = ["flaot32"]', "Did you mean 'float32'?"),
        ("[attributes.Conv]\ngroups = [1]", "Did you mean 'group'?"),
        ("attributes = {Conv = 1}", "a table for each op"),
        ('ops = "Conv"', "`ops` cannot be"),
        ("max_rank = 0", "a whole number from 1"),
        ("version = 2", "reads version 1"),
        ("ops = [", "it is not TOML"),
    ],
)
def test_a_mistake_in_a_target_file_is_named(files, text, message):
    (files / "chip.toml").write_text(text)
    result = cli("optimize", "in.onnx", "-o", "out.onnx", "--for", "chip.toml")
    assert result.exit_code == 2 and message in result.output and "chip.toml" in result.output


def test_a_misspelt_target_or_op_gets_the_nearest_name(files):
    assert "Did you mean 'openvino'?" in cli("check", "in.onnx", "--for", "openvin").output
    assert "Did you mean 'Einsum'?" in cli("optimize", "in.onnx", "-o", "out.onnx", "--without", "Einsun").output


def test_partition_can_lower_first(files):
    (files / "chip.toml").write_text('ops = ["Sin", "Cos", "Mul", "Sub"]\nopset = 19\n')
    command = ["partition", "in.onnx", "--target", "chip.toml", "-o", "pieces"]
    assert "Offloaded to chip: 2 of 3 nodes (66.7%) in 2 regions" in cli(*command).output
    assert onnx.load("pieces/000-chip.onnx").opset_import[0].version == 19
    assert "Offloaded to chip: 3 of 3 nodes (100.0%) in 1 region" in cli(*command, "--lower").output


def test_an_ordinary_rule_gives_no_legal_node_an_operand_that_makes_it_illegal():
    text = "g (float[n] x) => (float[n] y) { same = Identity(x) y = Relu(same) }"
    lowered(model := load(text), {"Identity": None, "Relu": lambda node: not node.inputs[0].is_input})
    assert ops(model) == ["Identity", "Relu"]


def test_no_search_goes_on_from_a_lowering_that_leaves_a_size_open():
    tried = []

    @rule(op.Sub(x, y), numerics="exact", lowers=True)
    def watched(x, y):
        tried.append(x)

    with pytest.raises(regraft.RegraftError, match="not fixed"):
        lowered(load(NEGATED), own=[neg_as_sub, watched], static_shapes=True)
    assert not tried


def test_skipping_the_pass_that_lowers_the_opset_gives_no_model_of_another_opset():
    with pytest.raises(regraft.RegraftError, match="has opset 13, and the model has"):
        regraft.optimize(load(NEGATED), target=Target("chip", ["*"], opset=13), skip=["lower-opset"])


@pytest.mark.parametrize(
    ("op_name", "name", "implied"),
    [
        ("Conv", "kernel_shape", [5, 5]),
        ("Conv", "strides", [1, 1]),
        ("Conv", "pads", [0, 0, 0, 0]),
        ("MaxPool", "dilations", [1, 1]),
        ("Transpose", "perm", [3, 2, 1, 0]),
    ],
)
def test_an_attribute_that_is_left_out_counts_with_the_value_that_it_implies(op_name, name, implied):
    text = """g (float[1, 2, 8, 8] x) => (float[3, 3, 3, 1] y) {
        c = Conv(x, w)  p = MaxPool<kernel_shape = [2, 2]>(c)  y = Transpose(p) }"""
    model = load(text, w=normal(3, 2, 5, 5))
    assert not lowered(model, attributes={op_name: {name: [implied]}}).rewrites
    with pytest.raises(regraft.RegraftError) as caught:
        lowered(model, attributes={op_name: {name: [2]}})
    assert f"its attribute {name} is {implied}" in str(caught.value)


@pytest.mark.parametrize("op_name", ["Softsign", "Mish", "Selu"])
def test_the_nodes_and_weights_of_a_definition_are_named_after_the_node(op_name):
    model = load(f"g (float[4] x) => (float[4] y) {{ [act] y = {op_name}(x) }}")
    regraft.optimize(model, [], without=[op_name, "Abs", "Softplus"])
    names = [node.name for node in model.graph]
    assert names.count("act") == 1
    assert all(name.startswith("act/") for name in names if name != "act")
    assert not any(value.name.startswith("const") for value in model.graph.constants)


@pytest.mark.parametrize("limits", [{"without": ["Relu"]}, {"static_shapes": True}, {"dtypes": ["float16"]}])
def test_a_pattern_makes_up_for_no_limit(limits):
    model = load("g (float[n] x) => (float[n] y) { s = Sin(x)  y = Relu(s) }")
    assert not lowered(model, [], patterns=[op.Relu(op.Sin(x))]).rewrites
    with pytest.raises(regraft.RegraftError, match="does not take 2 nodes"):
        lowered(model, [], patterns=[op.Relu(op.Sin(x))], **limits)


def test_the_name_and_the_metadata_outlast_the_tidying_after_a_lowering():
    text = "g (float[n, 4] x) => (float[n, 3] y) { [head] y = Gemm<alpha = 2.0, transB = 1>(x, w, b) }"
    proto = parse(text, w=normal(3, 4), b=normal(3))
    proto.graph.node[0].doc_string = "the classifier"
    regraft.optimize(model := regraft.load(proto), without=["Gemm"])
    product, _ = to_proto(model).graph.node
    assert (product.op_type, product.name, product.doc_string) == ("MatMul", "head", "the classifier")
