"""Rewrites that round leave arithmetic alone where a step could make a whole unit of the difference."""

import json

import numpy as np
import openvino as ov
import openvino.opset16 as opset
import pytest

import regraft
from regraft import Const, Var, graph_pass, rule
from regraft.dialects.onnx import op
from support import openvino_models as ir
from support import ops, parse, run

X = np.float32([1, 2, 4, 8])  # in float32, x / 41 * 41 is a little less than each of these
DOMAINS = '"ai.onnx.ml": 3, "local": 1, "qonnx.custom_op.general": 1, "com.example": 1'
CONSTANTS = """float k = {41}, float one = {1}, int64[2] pads = {1, 1}, int64[1] zero = {0}, int64[1] two = {2},
    int64 trips = {2}, int64[2] row = {1, 4}, int64[3] image = {1, 1, 4}, float[4] ones = {1, 1, 1, 1},
    float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[1, 1, 2] window = {1, 2}"""
FUNCTIONS = """
    <domain: "local", opset_import: ["": 18]> floor (v) => (r) { r = Floor(v) }
    <domain: "local", opset_import: ["": 18]> negate (v) => (r) { r = Neg(v) }
    <domain: "local", opset_import: ["": 18]> second (u, v) => (r) { r = Neg(v) }
    <domain: "local", opset_import: ["": 18, "local": 1]> nested (v) => (r) { t = local.negate(v)  r = local.floor(t) }
    <domain: "local", opset_import: ["": 18]> cast <to> (v) => (r) { r = Cast<to: int = @to>(v) }"""
SCALE = """<domain: "local", opset_import: ["": 18]> scale (v) => (r) {
        k = Constant<value_float = 41.0>()  a = Div(v, k)  r = Mul(a, k) }"""
TREE = """ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
    nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_values = [1.0, 0.0, 0.0],
    nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
    target_ids = [0, 0], target_weights = [5.0, 7.0]>"""
SCALED = "a = Div(x, k)  b = Mul(a, k)"

# Each makes `r` from `b`.
STEPS = {
    **{name: f"r = {name}(b)" for name in ("Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "Shrink", "Hardmax")},
    **{name: f"r = {name}(b, x)" for name in ("Equal", "Less", "GreaterOrEqual")},
    "Cast to integers": "r = Cast<to = 6>(b)",
    "Cast to truth values": "d = Sub(b, x)  r = Cast<to = 9>(d)",
    "CastLike": "r = CastLike(b, trips)",
    "Mod": "r = Mod<fmod = 1>(b, x)",
    "NonZero": "d = Sub(b, x)  r = NonZero(d)",
    "OneHot": "v = Slice(x, zero, two)  r = OneHot(b, k, v)",
    "Resize's scales": "s = Gather(b, two)  r = Resize(x, , s)",
    "MaxPool's positions": "c = Reshape(b, image)  m, r = MaxPool<kernel_shape = [2]>(c)",
    "Binarizer": "r = ai.onnx.ml.Binarizer<threshold = 1.0>(b)",
    "tree": f"c = Reshape(b, row)  r = {TREE}(c)",
    "function": "r = local.floor(b)",
    "nested functions": "r = local.nested(b)",
    "function that is told the type": "r = local.cast<to = 6>(b)",
    "branch": """r = If(flag) <then_branch = t () => (float[4] p) { p = Neg(x) },
        else_branch = e () => (float[4] q) { q = Floor(b) }>""",
    "second trip of a loop": """l, m, r = Loop(trips, , x, x) <body = s (int64 i, bool go, float[4] u, float[4] v)
        => (bool on, float[4] p, float[4] q, float[4] f) {
        on = Identity(go)  p = Add(u, b)  q = Neg(u)  f = Floor(v) }>""",
    "Scan's state": """l, r = Scan(one, b) <num_scan_inputs = 1, body = s (float u, float v) => (float p, float f) {
        p = Neg(v)  f = Floor(u) }>""",
}
# Each makes `c` from `b`.
CARRIERS = {
    "Pad": "c = Pad(b, pads)",
    "Pad's value": "m = ReduceMin<keepdims = 0>(b)  c = Pad(x, pads, m)",
    "Concat": "c = Concat<axis = 0>(x, b)",
    "Where": "c = Where(flag, x, b)",
    "smooth ops": "s = Sqrt(b)  t = Tanh(s)  c = ReduceSum(t)",
    "casts": "d = Cast<to = 11>(b)  c = Cast<to = 1>(d)",
    "TopK's values": "c, i = TopK(b, two)",
    "pooling": "d = Reshape(b, image)  c = AveragePool<kernel_shape = [2]>(d)",
    "Einsum of one operand": 'c = Einsum<equation = "i->">(b)',
    "Scaler": "c = ai.onnx.ml.Scaler<offset = [0.0], scale = [2.0]>(b)",
    "sequence": "s = SequenceConstruct(x)  t = SequenceInsert(s, b)  c = ConcatFromSequence<axis = 0>(t)",
    "SequenceMap": """s = SequenceConstruct(b, x)  t = SequenceMap(s) <body = m (float[4] u) => (float[4] p) {
        p = Neg(u) }>  c = ConcatFromSequence<axis = 0>(t)""",
    "optional": "o = Optional(b)  c = OptionalGetElement(o)",
    "function": "c = local.negate(b)",
    "If": """c = If(flag) <then_branch = t () => (float[4] p) { p = Neg(x) },
        else_branch = e () => (float[4] q) { q = Neg(b) }>""",
    "Loop": """c = Loop(trips, , b) <body = s (int64 i, bool go, float[4] u) => (bool on, float[4] p) {
        on = Identity(go)  p = Neg(u) }>""",
    "Scan": "c = Scan(b) <num_scan_inputs = 1, body = s (float u) => (float p) { p = Neg(u) }>",
}
# Each makes `c` from `x`, with the arithmetic inside.
HOLDERS = {
    "function": "c = local.scale(x)",
    "If": f"""c = If(flag) <then_branch = t () => (float[4] p) {{ p = Neg(x) }},
        else_branch = e () => (float[4] b) {{ {SCALED} }}>""",
    "Loop": """c = Loop(trips, , x) <body = s (int64 i, bool go, float[4] u) => (bool on, float[4] b) {
        on = Identity(go)  a = Div(u, k)  b = Mul(a, k) }>""",
}
# Each makes `r` from `b`, and hands no small difference on to a step.
HARMLESS = {
    "no step": "r = Tanh(b)",
    "ArgMax": "r = ArgMax(b)",
    "TopK": "v, r = TopK(b, two)",
    "Cast to floats": "r = Cast<to = 10>(b)",
    "Shape": "r = Shape(b)",
    "CastLike's type": "c = CastLike(x, b)  r = Floor(c)",
    "MatMul": "c = MatMul(b, w)  r = Greater(c, one)",
    "Conv": "d = Reshape(b, image)  c = Conv(d, window)  e = Sigmoid(c)  r = Round(e)",
    "Softmax": "c = Softmax(b)  r = Greater(c, one)",
    "LayerNormalization": "c = LayerNormalization(b, ones)  r = Floor(c)",
    "unknown op": "c = com.example.Mystery(b)  r = Floor(c)",
    "another operand of a function": "c = local.second(b, x)  r = Floor(c)",
}


def onnx_model(nodes):
    text = f"g (float[4] x, bool flag) => (float[?] y) <{CONSTANTS}> {{ {nodes}  y = Cast<to = 1>(r) }}"
    proto = parse(text + FUNCTIONS * ("local." in nodes) + SCALE * ("local.scale" in nodes), domains=DOMAINS)
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    return proto


def divisions(model):
    return sum(node.op in ("Div", "Divide") for graph in model.graphs() for node in graph.nodes)


def optimized(source, passes=None, **arguments):
    model = regraft.load(source)
    regraft.optimize(model, passes, verify=False, **arguments)
    return model


@rule(Var("x") / Const("k") * Const("k"), numerics="rounding")
def cancel(x):
    return x


@graph_pass(numerics="rounding")
def cancel_everywhere(model):
    for node in [node for graph in model.graphs() for node in graph.nodes if node.op in ("Div", "Divide")]:
        node.graph.replace(node.output.consumers[0].output, node.inputs[0])


@graph_pass(numerics="rounding")
def cancel_by_rewiring(model, context):
    for node in [node for graph in model.graphs() for node in graph.nodes if node.op in ("Div", "Divide")]:
        product = node.output.consumers[0]
        with context.rewrite("cancel"):
            product.graph.set_input(product, 0, node.inputs[0])
            product.graph.set_input(product, 1, product.graph.add_constant(np.float32(1)))


WAYS = [
    {},
    {"numerics": "rounding"},
    {"passes": ["simplify-algebra"]},
    {"plugins": [cancel]},
    {"passes": [cancel]},
    {"passes": [cancel_everywhere]},
    {"passes": [cancel_by_rewiring]},
]


def assert_left_alone(proto):
    feed = {"x": X, "flag": np.array(False)}
    want = run(proto, feed)
    for way in WAYS:
        model = optimized(proto, **way)
        assert divisions(model), way
        np.testing.assert_array_equal(run(model, feed), want)


def test_the_arithmetic_does_matter():
    nodes = "c = Pad({}, pads)  r = Floor(c)"
    feed = {"x": X, "flag": np.array(False)}
    assert run(onnx_model(f"{SCALED} {nodes.format('b')}"), feed)[0].tolist() == [0, 0, 1, 3, 7, 0]
    assert run(onnx_model(nodes.format("x")), feed)[0].tolist() == [0, 1, 2, 4, 8, 0]


@pytest.mark.parametrize("step", STEPS)
def test_arithmetic_stays_ahead_of_a_step(step):
    assert_left_alone(onnx_model(f"{SCALED}  {STEPS[step]}"))


@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_guard_looks_through_what_hands_a_difference_on(carrier):
    assert_left_alone(onnx_model(f"{SCALED}  {CARRIERS[carrier]}  r = Floor(c)"))


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_guard_reaches_into_bodies_and_functions(holder):
    assert_left_alone(onnx_model(f"{HOLDERS[holder]}  r = Floor(c)"))
    assert not divisions(optimized(onnx_model(f"{HOLDERS[holder]}  r = Tanh(c)")))


@pytest.mark.parametrize("name", ["Quant", "BipolarQuant", "FloatQuant", "Trunc", "MultiThreshold"])
def test_the_quantizers_of_qonnx_are_steps(name):
    proto = onnx_model(f"{SCALED}  r = qonnx.custom_op.general.{name}(b, one)")
    assert [way for way in WAYS if not divisions(optimized(proto, **way))] == []


@pytest.mark.parametrize("ending", HARMLESS)
def test_the_guard_ends(ending):
    proto = onnx_model(f"{SCALED}  {HARMLESS[ending]}")
    assert [way for way in WAYS if divisions(optimized(proto, **way))] == []


def test_a_threshold_at_the_end_leaves_the_fusions_on():
    proto = onnx_model(
        """i = Reshape(x, image)  c = Conv(i, window)  s = Constant<value = float[1] {2}>()
        n = BatchNormalization(c, s, s, s, s)  p = Sigmoid(n)  r = Greater(p, one)"""
    )
    assert "BatchNormalization" not in ops(optimized(proto))


@rule(op.Floor(Var("x") / Const("k")), numerics="rounding")
def floor_of_product(x, k):
    return op.Floor(x * (1 / k))


@rule(op.Neg(op.Cast(op.Less(Var("x") / Const("k"), Const("c")))), numerics="rounding")
def scaled_threshold(x, k, c):
    return op.Neg(op.Cast(op.Less(x, c * k), to=regraft.DType.F32))


@pytest.mark.parametrize(
    ("nodes", "own"),
    [("f = Floor(a)", floor_of_product), ("l = Less(a, one)  c = Cast<to = 1>(l)  f = Neg(c)", scaled_threshold)],
)
def test_a_rule_cannot_round_ahead_of_a_step_by_matching_the_step_too(nodes, own):
    model = regraft.load(onnx_model(f"a = Div(x, k)  {nodes}  r = Abs(f)"))
    report = regraft.optimize(model, [own], verify=False)
    assert not report.rewrites
    assert "whole step" in report.notes[0]


def test_a_pass_cannot_give_a_step_a_rounded_copy_of_what_it_reads():
    @graph_pass(numerics="rounding")
    def copy(model):
        model.graph.replace(model.graph.value("f"), op.Floor(model.graph.value("x") * (1 / 41)))

    assert "Mul" not in ops(optimized(onnx_model("a = Div(x, k)  f = Floor(a)  r = Add(f, a)"), [copy]))


def test_a_rule_may_round_behind_a_step_and_build_that_step_again():
    behind = rule(op.Floor(Var("x")) / Const("k"), numerics="rounding", name="behind")(
        lambda x, k: op.Floor(x) * (1 / k)
    )
    assert not divisions(optimized(onnx_model("f = Floor(x)  r = Div(f, k)"), [behind]))


def test_the_guard_follows_an_exact_rewrite_that_removes_a_layer():
    @graph_pass(numerics="rounding")
    def both(model, context):
        value = model.graph.value
        with context.rewrite("times_one", numerics="exact"):
            model.graph.replace(value("m"), value("b"))
        with context.rewrite("cancel"):
            model.graph.replace(value("b"), value("x"))

    unit = "u = Constant<value = float[4, 4] {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}>()"
    model = optimized(onnx_model(f"{SCALED}  {unit}  m = MatMul(b, u)  n = Neg(m)  r = Floor(n)"), [both])
    assert "MatMul" not in ops(model)
    assert divisions(model)


@pytest.mark.parametrize("reader", ["y = Floor(s)", "q = QuantizeLinear(s, k)  y = DequantizeLinear(q, k)"])
def test_the_guard_follows_state_to_the_next_run(reader):
    nodes = f"{SCALED}  t = Neg(b)  {reader}"
    text = f"g (float[4] x, float[4] s) => (float[4] y, float[4] t) <float k = {{41}}> {{ {nodes} }}"
    assert not divisions(optimized(parse(text)))
    assert divisions(optimized(parse(text), states={"s": "t"}))
    recorded = parse(text)
    recorded.metadata_props.add(key="regraft.states", value=json.dumps({"s": "t"}))
    assert divisions(optimized(recorded))


def _branch(inner, value, x):
    """An If that gives `inner(value)`, since no x is zero."""
    node = opset.if_op(opset.not_equal(opset.reduce_max(x, ir.const([0])), ir.const(0, np.float32)).output(0))
    first, second = ir.parameter("first", [4]), ir.parameter("second", [4])
    then, otherwise = opset.result(inner(first)), opset.result(opset.abs(second))
    node.set_then_body(ov.Model([then], [first]))
    node.set_else_body(ov.Model([otherwise], [second]))
    node.set_input(value.output(0), first, second)
    return node.set_output(then, otherwise)


def _loop(value, x):
    """A Loop whose second trip floors what the first was given."""
    node = opset.loop(ir.const(2, np.int64).output(0), ir.const(True).output(0))
    given, carried = ir.parameter("given", [4]), ir.parameter("carried", [4])
    results = [opset.result(item) for item in (ir.const(True), opset.negative(given), opset.floor(carried))]
    node.set_function(ov.Model(results, [given, carried]))
    node.set_special_body_ports([-1, 0])
    node.set_invariant_input(given, value.output(0))
    node.set_merged_input(carried, x.output(0), results[1].output(0))
    output = node.get_iter_value(results[2].output(0), -1)
    node.validate_and_infer_types()
    return output


IR_STEPS = {
    "Floor": lambda b, x: opset.floor(b),
    "Sign": lambda b, x: opset.sign(opset.subtract(b, x)),
    "Convert": lambda b, x: opset.convert(b, "i32"),
    "ConvertLike": lambda b, x: opset.convert_like(b, ir.const(1, np.int32)),
    "Less": lambda b, x: opset.less(b, x),
    "FloorMod": lambda b, x: opset.floor_mod(b, x),
    "Bucketize": lambda b, x: opset.bucketize(b, ir.const(X)),
    "Pad": lambda b, x: opset.floor(opset.pad(b, ir.const([1]), ir.const([1]), "constant")),
    "TopK's values": lambda b, x: opset.floor(opset.topk(b, ir.const(2), 0, "max", "value").output(0)),
    "inside If": lambda b, x: _branch(opset.floor, b, x),
    "through If": lambda b, x: opset.floor(_branch(opset.negative, b, x)),
    "Loop": _loop,
}
IR_HARMLESS = {
    "no step": lambda b, x: opset.tanh(b),
    "TopK": lambda b, x: opset.topk(b, ir.const(2), 0, "max", "value").output(1),
    "MatMul": lambda b, x: opset.floor(opset.matmul(b, ir.const(np.eye(4, 2) + 2, np.float32), False, False)),
    "Softmax": lambda b, x: opset.greater(opset.softmax(b, 0), x),
    "If": lambda b, x: _branch(opset.tanh, b, x),
}


def scaled_ir():
    x, k = ir.parameter("x", [4]), ir.const(41, np.float32)
    return opset.multiply(opset.divide(x, k), k), x


@pytest.mark.parametrize("ending", [*IR_STEPS, *IR_HARMLESS])
def test_the_guard_holds_on_ir(ending, tmp_path):
    b, x = scaled_ir()
    path = ir.saved(tmp_path / "model.xml", [(IR_STEPS | IR_HARMLESS)[ending](b, x)], [x])
    assert [divisions(optimized(path, **way)) for way in WAYS] == [int(ending in IR_STEPS)] * len(WAYS)


def _quantized(value):
    low, high = ir.const(0, np.float32), ir.const(8, np.float32)
    return opset.fake_quantize(value, low, high, low, high, 256)


@pytest.mark.parametrize(("reader", "left"), [(opset.floor, 1), (_quantized, 1), (opset.tanh, 0)])
def test_the_guard_follows_a_variable_of_ir(reader, left, tmp_path):
    b, x = scaled_ir()
    read = opset.read_value(ir.const(np.zeros(4, np.float32)), "state", np.float32, [4])
    path = ir.saved(tmp_path / "model.xml", [reader(read)], [x], [opset.assign(b, "state")])
    assert divisions(optimized(path)) == left
