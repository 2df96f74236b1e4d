"""Lowering the opset: what is restated in place, what is refused, and what the file looks like."""

import numpy as np
import onnx
import pytest

import regraft
from regraft.dialects.onnx import lower_opset, op, to_proto
from regraft.dialects.onnx.opsets import downgrades
from regraft.targets import Target
from support import cli, normal, ops, parse, rewritten, run
from support.rule_cases import Case, label

CUBE, IMAGE = "float[2,3,4] x", "float[1,2,5,6] x"


def lowered(proto, opset, *feeds):
    """By `lower_opset` alone, which makes no node."""
    lower_opset(model := regraft.load(proto), opset)
    onnx.checker.check_model(result := to_proto(model), full_check=True)
    assert {graph.opsets[""] for graph in model.graphs()} == {opset}
    for feed in feeds:
        for want, got in zip(run(proto, feed), run(result, feed), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
    return result


RESTATED = [
    Case("y = Softmax(x)", CUBE),
    Case("y = LogSoftmax<axis=1>(x)", "float[2,3,1] x"),
    Case("u = Unsqueeze(x, a) y = Squeeze(u, a)", a=(0, -1)),
    Case("s = ReduceSum<noop_with_empty_axes=1>(x, a) y = ReduceMax(s, none)", CUBE, a=(1,), none=()),
    Case("y, z = Split<axis=1>(x, s)", outputs="y z", s=(2, 4)),
    Case("y, z = Split<axis=1, num_outputs=2>(x)", outputs="y z"),
    Case("y, z = Split<axis=1, num_outputs=2>(x)", CUBE, outputs="y z"),
    Case("y = Reshape<allowzero=1>(x, t)", t=(3, -1)),
    Case("y = Reshape<allowzero=1>(x, t)", "float[n,6] x", t=(3, -1)),
    Case("y = Shape<start=-2, end=9>(x)"),
    Case("y, unread = Dropout<seed=1>(x, r, t)", r=0.5, t=np.bool_(False)),
    Case('y = Resize<mode="linear", antialias=0, axes=[0,1,2,-1]>(x, , s)', IMAGE, s=[1, 1, 2, 1.5]),
    Case("y = Resize(x, , , s)", IMAGE, s=(1, 2, 7, 3)),
    Case("y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)", "float[1,1,n,m] x", opset=22),
    Case("y = AveragePool<kernel_shape=[1,1], dilations=[1,1]>(x)", IMAGE, opset=19),
    Case("y = BatchNormalization<training_mode=0>(x, g, g, g, g)", CUBE, g=[1, 2, 3]),
    Case("q = QuantizeLinear<output_dtype=3, saturate=0>(x, s) y = DequantizeLinear(q, s)", opset=21, s=[0.1]),
    Case("y = Cast<to=10, saturate=1>(x)", opset=21),
    Case('y = ScatterND<reduction="none">(x, i, x)', i=np.int64([[1], [0]])),
    Case('y = RoiAlign<coordinate_transformation_mode="output_half_pixel">(x, r, b)', IMAGE, r=[[0, 1, 3, 4]], b=(0,)),
]


@pytest.mark.parametrize("case", RESTATED, ids=repr)
def test_nodes_are_restated_in_place(case):
    proto = case.proto()
    result = lowered(proto, 11, *case.feeds(edges=False))
    assert [node.op_type for node in result.graph.node] == [node.op_type for node in proto.graph.node]
    assert result.ir_version == 6
    assert {item.name for item in result.graph.initializer} <= {name for n in result.graph.node for name in n.input}


@pytest.mark.parametrize(
    "case",
    [
        Case('y = GridSample<mode="cubic">(x, g)', f"{IMAGE}, float[1,3,3,2] g", opset=20),
        Case("y = DFT(x)", "float[2,3,4,1] x", opset=20),
        Case("y = DFT(x, , a)", "float[2,3,4,1] x", opset=20, a=np.int64(1)),
    ],
    ids=repr,
)
def test_later_ops_are_restated_too(case):
    lowered(case.proto(), 17, *case.feeds(edges=False))


REFUSED = [
    (Case("y = HardSwish(x)"), 13, "opset 13 lacks the op"),
    (Case("y = GroupNormalization<num_groups=1>(x, g, g)", CUBE, opset=21, g=[1, 2, 3]), 18, "lacks the op"),
    (Case("y = Max(x, x)", "int64[2] x"), 11, "lacks the op for int64"),
    (Case("y = Pow(x, e)", e=np.float64(2)), 11, "operands of different types"),
    (Case("y = Clip(x, c)", "double[2] x", c=0), 11, "ONNX Runtime lacks the op"),
    (Case("y = ReduceSum(x, a)", "float[2,6] x, int64[1] a"), 12, "its axes must be constant"),
    (Case("y = ReduceSum<noop_with_empty_axes=1>(x)"), 12, "over no axes"),
    (Case("y = Squeeze(x, a)", a=()), 12, "an empty list"),
    (Case("y = Softmax<axis=1>(x)", CUBE), 12, "the last axis only"),
    (Case("y = Reshape<allowzero=1>(x, t)", "float[n,6] x", t=(6, 0)), 13, "allowzero"),
    (Case("y = Shape<start=1>(x)"), 14, "start and end"),
    (Case("y, z = Split<num_outputs=2>(x)", "float[n] x"), 17, "may be uneven"),
    (Case("y = Dropout(x, r, t)", r=0.5, t=np.bool_(True)), 11, "training mode"),
    (Case("d, y = Dropout(x)"), 11, "its mask is read"),
    (Case("y = ArgMax<select_last_index=1>(x)"), 11, "its attribute select_last_index"),
    (Case("y = Resize<antialias=1>(x, , s)", s=[1, 0.5]), 17, "its attribute antialias"),
    (Case("y = Pad(x, p, , a)", p=(1, 1), a=(0,)), 17, "its input axes"),
    (Case('y = Pad<mode="wrap">(x, p)', opset=19, p=(1, 1, 1, 1)), 18, "mode='wrap'"),
    (Case('y = ScatterND<reduction="max">(x, i, x)', i=np.int64([[1], [0]])), 16, "reduction='max'"),
    (Case("y = AveragePool<kernel_shape=[2,2], dilations=[2,1]>(x)", IMAGE, opset=19), 18, "dilations"),
    (Case("y = MaxPool<kernel_shape=[1,1], strides=[2,2], ceil_mode=1>(x)", IMAGE, opset=22), 21, "one more window"),
    (
        Case('y = AveragePool<kernel_shape=[1], strides=[2], auto_pad="SAME_UPPER">(x)', CUBE, opset=19),
        18,
        "cannot pad",
    ),
    (Case("y = QuantizeLinear<axis=0>(x, s)", s=[1, 2]), 12, "a scale for each channel"),
    (Case("y = RoiAlign(x, r, b)", IMAGE, r=[[0, 1, 3, 4]], b=(0,)), 15, "half_pixel"),
    (Case("y = GridSample(x, g)", "float[1,1,2,2,2] x, float[1,1,1,1,3] g", opset=20), 19, "four axes only"),
    (Case("y = Cast<to=17>(x)", opset=19), 18, "lacks the op for"),
]


@pytest.mark.parametrize(("case", "opset", "reason"), REFUSED, ids=label)
def test_refuses_and_changes_nothing(case, opset, reason):
    model = regraft.load(proto := case.proto())
    assert reason in model.dialect.opset_problem(model.graph.nodes[0], opset)
    assert model.dialect.opset_problem(model.graph.nodes[0], case.opset) is None
    with pytest.raises(regraft.UsageError, match=f"opset {opset} is out of reach: at "):
        lower_opset(model, opset)
    assert to_proto(model) == proto


NESTED = """<ir_version: 10, opset_import: ["": 21, "local": 1, "ai.onnx.ml": 5]>
g (float[n, 3] x, bool c) => (float[n] y) {
    half = Constant<value_float = 0.5>()
    a = local.Total(x)
    [choice] y = If(c) <
        then_branch = t () => (float[n] u) { one = Constant<value_ints = [1]>()  u = ReduceMax<keepdims = 0>(x, one) },
        else_branch = e () => (float[n] v) { v = Mul(a, half) }> }
<domain: "local", opset_import: ["": 21]>
Total (p) => (q) { axes = Constant<value_ints = [1]>()  q = ReduceSum<keepdims = 0>(p, axes) }
<domain: "local", opset_import: ["": 21]>
Uncalled (p) => (q) { q = Gelu(p) }"""
NESTED_FEEDS = [{"x": normal(2, 3), "c": np.array(flag)} for flag in (True, False)]


def test_bodies_functions_and_constant_nodes_are_restated():
    result = lowered(onnx.parser.parse_model(NESTED), 11, *NESTED_FEEDS)
    assert [function.name for function in result.functions] == ["Total"]
    assert [item.domain for item in result.opset_import] == ["", "local"]
    assert result.ir_version == 8  # the first that has functions
    assert result.graph.node[-1].name == "choice"


@pytest.mark.parametrize("passes", [[], None])
def test_the_result_is_verified(passes):
    report = regraft.optimize(regraft.load(onnx.parser.parse_model(NESTED)), passes, target_opset=11, verify="all")
    assert ("lower-opset", "lower_opset") in report.rules_fired


def test_a_wrong_restatement_is_caught(monkeypatch):
    monkeypatch.setattr(downgrades, "_steps", lambda *_: ())
    model = regraft.load(Case("y = Softmax<axis=1>(x)", CUBE).proto())
    with pytest.raises(regraft.RegraftError, match="lower-opset"):
        regraft.optimize(model, [], target_opset=11, verify=True)


def test_an_attribute_that_the_caller_sets_is_not_guessed():
    proto = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "local": 1]>
        g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = local.Soft<along = 1>(x) }
        <domain: "local", opset_import: ["": 18]>
        Soft <along> (p) => (q) { q = Softmax<axis: int = @along>(p) }""")
    with pytest.raises(regraft.UsageError, match="each call of its function sets"):
        lower_opset(regraft.load(proto), 11)


def test_an_unknown_type_is_not_guessed():
    proto = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "vendor": 1]>
        g (float[2] x) => (float[2] y) { a = vendor.Op(x)  b = Relu(a)  y = Cast<to = 1>(b) }""")
    with pytest.raises(regraft.UsageError, match="the type of 'a' is not known"):
        lower_opset(regraft.load(proto), 13)


def test_an_op_that_no_opset_defines_stays():
    proto = parse(
        "g (float[2, 3] x, float[3] g) => (float[2, 3] y) { y = SimplifiedLayerNormalization(x, g) }", opset=18
    )
    regraft.optimize(model := regraft.load(proto), target_opset=13, verify=True)
    assert (model.opsets[""], ops(model)) == (13, ["SimplifiedLayerNormalization"])


def test_an_input_of_a_later_type_is_refused():
    model = regraft.load(parse("g (float[2] x, float8e4m3fn[2] unread) => (float[2] y) { y = Neg(x) }", opset=19))
    with pytest.raises(regraft.UsageError, match="the type of 'unread'"):
        regraft.optimize(model, target_opset=18, verify=False)


STUCK = "g (float[2, 6] x, int64[1] a) => (float[p, q] y) { s = Softmax(x)  y = ReduceSum(s, a) }"


def test_what_is_left_is_listed(tmp_path):
    onnx.save(parse(STUCK, opset=18), tmp_path / "in.onnx")
    result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target-opset", 11, "--no-verify")
    assert result.exit_code == 1
    assert "ReduceSum, 'y': in opset 11, its axes must be constant" in result.output
    assert not (tmp_path / "out.onnx").exists()


def test_a_partial_result_keeps_its_opset():
    model = regraft.load(parse(STUCK, opset=18))
    report = regraft.optimize(model, target_opset=11, partial=True, verify=False)
    assert any(note.startswith("The model keeps opset 18") for note in report.notes)
    assert model.opsets[""] == 18
    onnx.checker.check_model(to_proto(model), full_check=True)


def test_a_pattern_of_the_target_does_not_excuse_a_later_form():
    pattern = op.ReduceSum(op.Softmax(regraft.Var("x")), regraft.Var("a"))
    target = Target("fused", ["*"], patterns=[pattern], opset=11)
    with pytest.raises(regraft.RegraftError, match="its axes must be constant"):
        regraft.optimize(regraft.load(parse(STUCK, opset=18)), target=target, verify=False)


def test_fusions_do_not_form_what_the_opset_lacks():
    case = Case("g = HardSigmoid<alpha=0.16666667, beta=0.5>(x) y = Mul(x, g)")
    assert ops(rewritten(case.proto(), None)) == ["HardSwish"]
    assert ops(rewritten(case.proto(), None, *case.feeds(edges=False), target_opset=13)) == ["HardSigmoid", "Mul"]


@pytest.mark.parametrize(
    "case", [Case("y = Clip(x, c)", "double[2,6] x", c=0.5), Case("y = PRelu(x, s)", "int64[2,6] x", s=3)], ids=repr
)
def test_a_type_that_loses_its_kernel_is_lowered(case):
    rewritten(case.proto(), [], *case.feeds(edges=False), exact=True, target_opset=11)
