"""Operators, indices, symbolic sizes, bodies and functions in expressions. NumPy and the runtimes judge."""

import operator

import numpy as np
import onnx
import pytest

import regraft
from regraft import Const, Decline, DType, TensorType, UsageError, Var, find_pattern_matches, rule
from regraft.dialects import onnx as onnx_dialect
from regraft.dialects import openvino as ir_dialect
from regraft.dialects.onnx import new_model, op, outline, to_proto
from support import load, normal, ops, parse, rewritten, run
from support.judges import run_ir

x, y = Var("x"), Var("y")
FORMATS = {"opset11": lambda: new_model(11), "opset21": new_model, "ir": ir_dialect.new_model}
each_format = pytest.mark.parametrize("format", FORMATS)


def built(function, format="opset21", shape=("a", "b", 4)):
    model = FORMATS[format]()
    result = function(model.graph.add_input("x", TensorType(DType.F32, shape)))
    model.graph.set_outputs([model.graph.add(result, name="y")])
    return model


def result_of(model, data):
    if model.dialect.name == "openvino":
        return run_ir(model, data)
    onnx.checker.check_model(to_proto(model), full_check=True)
    return run(model, {"x": data})[0]


def assert_like_numpy(function, format, data=None):
    data = normal(2, 3, 4) if data is None else data
    np.testing.assert_allclose(result_of(built(function, format), data), function(data), rtol=1e-5, atol=1e-6)


INDEXED = [
    lambda x: x[:, :1],
    lambda x: x[..., 1::2],
    lambda x: x[::-1, -2:],
    lambda x: x[1],
    lambda x: x[-1, :, 2],
    lambda x: x[None, :, 0, ..., None],
    lambda x: (x + 1)[..., 0, 1:],
    lambda x: (x + 1)[..., -1, 2],
    lambda x: x[:, [2, 0], 1:],
]


@each_format
@pytest.mark.parametrize("function", INDEXED)
def test_an_index_means_what_it_does_in_numpy_and_matches_itself(format, function):
    assert_like_numpy(function, format)
    graph = built(function, format).graph
    assert [match.results for match in find_pattern_matches(graph, function(x))] == [graph.outputs]


@pytest.mark.parametrize("format", ["opset21", "ir"])
@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
def test_comparisons(format, compare):
    data = np.float32(normal(2, 3, 4).round())
    assert_like_numpy(lambda x: compare(x, 0), format, data)
    assert_like_numpy(lambda x: compare(np.ones(4, np.float32), x), format, data)


@each_format
def test_matrix_products(format):
    assert_like_numpy(lambda x: normal(5, 3) @ (x @ normal(4, 2)), format)
    assert len(find_pattern_matches(built(lambda x: x @ normal(4, 2), format).graph, x @ Const("w"))) == 1


def test_a_product_with_a_transposed_operand_is_another_op():
    model = built(lambda x: ir_dialect.op.MatMul(x, normal(4, 4), transpose_b=True), "ir")
    assert not find_pattern_matches(model.graph, x @ y)


def test_a_comparison_matches_from_either_side_and_equality_keeps_its_meaning():
    model = load("g (float[2] a, float[2] b) => (bool[2] p, bool[2] q) { p = Less(a, b)  q = GreaterOrEqual(a, b) }")
    (less,), (most,) = (find_pattern_matches(model.graph, pattern) for pattern in (x > y, x <= y))
    assert [match[label].name for match in (less, most) for label in "xy"] == ["b", "a", "b", "a"]
    assert (less["x"] == most["x"], less["x"] != less["y"]) == (True, True)


@pytest.mark.parametrize(
    ("operands", "fits"),
    [
        (([0], [1], [1]), True),
        (([0], [1], [-2], [1]), True),
        (([0, 0], [2**31, 1]), True),
        (([-3], [-2], [1]), True),
        (([0], [1], [2]), False),
        (([0], [2], [1]), False),
        (([0, 0], [1, 1]), False),
    ],
)
def test_a_slice_matches_however_it_is_spelled(operands, fits):
    model = built(lambda x: op.Slice(x, *operands), shape=("a", 3, 4))
    assert bool(find_pattern_matches(model.graph, x[:, :1])) == fits


def test_an_index_does_not_match_another_axis_or_one_that_keeps_the_axis():
    for indices, axis, fits in [(0, -2, True), (0, 0, False), ([0], 1, False), (1, 1, False)]:
        model = built(lambda x: op.Gather(x, np.array(indices), axis=axis))  # noqa: B023
        assert bool(find_pattern_matches(model.graph, x[:, 0])) == fits


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[..., 0, ...], "only one"),
        (lambda x: x[::0], "step"),
        (lambda x: x[:1.5], "limits"),
        (lambda x: x[[0], [1]], "second pair of brackets"),
        (lambda x: x[0, 0, 0, 0], "4 indices are too many"),
    ],
)
def test_a_bad_index_is_refused(function, message):
    with pytest.raises(UsageError, match=message):
        built(function)


def test_a_value_is_no_sequence():
    with pytest.raises(TypeError):
        list(built(lambda x: -x).graph.inputs[0])


def reshape(x, sizes):
    return x.reshape(sizes) if isinstance(x, np.ndarray) else regraft.generic.Reshape(x, sizes)


WITH_SIZES = [
    lambda x: reshape(x, [*x.shape[:-1], 2, 2]),
    lambda x: reshape(x, [x.shape[0] * x.shape[1], 4]),
    lambda x: reshape(reshape(x, [-1, 4]) @ normal(4, 5), [*x.shape[:-1], 5]),
    lambda x: reshape(x, [2, x.shape[1], 2 * x.shape[0]]),
    lambda x: x[:, : (x.shape[1] + 1) // 2],
    lambda x: x.shape[1] * x - x.shape[0],
]


@each_format
@pytest.mark.parametrize("function", WITH_SIZES)
def test_symbolic_sizes_hold_for_empty_tensors_too(format, function):
    model = built(function, format)
    for shape in [(2, 3, 4), (0, 3, 4), (2, 0, 4), (0, 0, 4)]:
        data = normal(*shape)
        np.testing.assert_allclose(result_of(model, data), function(data), rtol=1e-5, atol=1e-6, strict=True)


def test_a_constant_target_is_preferred():
    assert ops(built(WITH_SIZES[0])) == ["Reshape"]


@pytest.mark.parametrize("opset", [11, 13, 14, 21])
def test_a_rule_may_name_the_sizes_of_its_match(opset):
    @rule(Var("x", rank=3) @ Const("w", rank=2), numerics="rounding")
    def as_gemm(x, w):
        rows = op.Gemm(op.Reshape(x, [-1, len(w)]), w)
        return op.Reshape(rows, [*x.shape[:-1], w.shape[1]])

    proto = parse("g (float[a, b, 4] x) => (float[a, b, 5] y) { y = MatMul(x, w) }", opset, w=normal(4, 5))
    model = rewritten(proto, [as_gemm], {"x": normal(2, 3, 4)}, {"x": normal(2, 0, 4)})
    assert "MatMul" not in ops(model)


def test_a_size_that_no_value_has_is_declined():
    with pytest.raises(Decline, match="no operand has the size other"):
        built(lambda x: op.Expand(x, [regraft.shapes.symbol("other"), 1, 1, 1]))


@pytest.mark.parametrize("outputs", ["y", "y, mean", 'y, "", inverse', "y, mean, inverse"])
def test_one_rule_serves_a_node_with_any_of_its_optional_outputs(outputs):
    norm = op.LayerNormalization(x, Var("scale"), axis=-1).named("norm")

    @rule(norm.outputs(3, optional=True), numerics="rounding")
    def spell_out(x, scale, norm):
        mean = op.ReduceMean(x, [-1])
        inverse = 1 / op.Sqrt(op.ReduceMean((x - mean) * (x - mean), [-1]) + norm.attribute("epsilon"))
        return [(x - mean) * inverse * scale, mean, inverse]

    declared = ", ".join(f"float[2, {4 if name == 'y' else 1}] {name}" for name in outputs.split(", ") if name != '""')
    proto = parse(f"g (float[2, 4] x) => ({declared}) {{ {outputs} = LayerNormalization(x, s) }}", s=normal(4))
    assert "LayerNormalization" not in ops(rewritten(proto, [spell_out], {"x": normal(2, 4)}))


def test_optional_outputs_of_which_only_the_last_is_there():
    @rule(op.RNN(x, y, Var("r"), direction="reverse").named("layer").outputs(2, optional=True), numerics="rounding")
    def one_step(x, y, r, layer):
        return layer.with_inputs(x, y, r, direction=None)

    text = 'g (float[1, 2, 3] x) => (float[1, 2, 4] h) { "", h = RNN<hidden_size=4, direction="reverse">(x, w, r) }'
    proto = parse(text, w=normal(1, 4, 3), r=normal(1, 4, 4))
    (node,) = rewritten(proto, [one_step], {"x": normal(1, 2, 3)}).graph.nodes
    assert node.attribute("direction") == "forward"


def test_a_set_of_types_is_a_condition_on_a_cast():
    graph = built(lambda x: op.Cast(x, to=DType.F16)).graph
    assert find_pattern_matches(graph, op.Cast(x, to={DType.F16, DType.F64}))
    assert not find_pattern_matches(graph, op.Cast(x, to={DType.I32, DType.F64}))


@pytest.mark.parametrize("format", ["opset11", "opset21"])
def test_an_if_is_built_from_functions(format):
    def branching(x):
        return op.If(op.ReduceSum(x, keepdims=0) > 0, then_branch=lambda: op.Relu(x) * 2, else_branch=lambda: x)

    model, data = built(branching, format), np.abs(normal(2, 3, 4))
    np.testing.assert_array_equal(result_of(model, data), 2 * data)
    np.testing.assert_array_equal(result_of(model, -data), -data)


@pytest.mark.parametrize("format", ["opset11", "opset21"])
def test_a_loop_carries_and_stacks(format):
    def looping(x):
        last, stacked = op.Loop(3, True, x, body=lambda trip, going, v: (going, v * 2, x[trip])).outputs(2)
        return op.Reshape(last, op.Shape(x)) + stacked

    data = normal(3, 2, 4)
    model = built(looping, format, shape=(3, 2, 4))
    np.testing.assert_allclose(result_of(model, data), 9 * data, rtol=1e-6)


def test_a_rule_that_makes_an_if_is_verified():
    @rule(op.Where(Var("c", rank=0), x, -x), numerics="exact")
    def branch(c, x):
        return op.If(c, then_branch=lambda: x, else_branch=lambda: -x)

    model = load("g (bool c, float[n] x) => (float[n] y) { m = Neg(x)  y = Where(c, x, m) }")
    report = regraft.optimize(model, [branch], verify="all")
    assert (len(report.rewrites), [node.op for node in model.graph]) == (1, ["If"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: op.Loop(3, True, x, body=lambda v: v), "must take 3 values"),
        (lambda x: op.Loop(3, True, x, body=lambda trip, going, v: v), "must return a tuple"),
        (lambda x: op.If(True, then_branch=lambda: (x, x), else_branch=lambda: x), "as many values"),
        (lambda x: outline(x, "own", "Nothing"), "output of its own nodes"),
        (lambda x: outline(-x, "", "Negate"), "domain of its own"),
        (lambda x: onnx_dialect.new_model(0), "an opset is a number"),
    ],
)
def test_a_bad_body_or_function_is_refused(function, message):
    with pytest.raises(UsageError, match=message):
        built(function)


def test_a_local_function_is_built_from_an_expression():
    model, data = built(lambda x: outline(x * op.Sigmoid(x * 2), "own", "Swish") + 1), normal(2, 3, 4)
    assert ([node.op for node in model.graph], list(model.functions)) == (["Swish", "Add"], [("own", "Swish")])
    np.testing.assert_allclose(result_of(model, data), data / (1 + np.exp(-2 * data)) + 1, rtol=1e-5)


def test_matches_are_outlined_into_one_function_for_each_kind():
    @rule(op.Relu(x @ Const("w")) * Const("c", rank=0), numerics="exact")
    def blocks(match):
        return outline(match, "own", "Block")

    text = """g (float[n, 4] x) => (float[n, 2] y) {
        a = MatMul(x, u)  b = Relu(a)  c = Mul(b, two)
        d = MatMul(c, v)  e = Relu(d)  f = Mul(e, two)
        g = MatMul(f, w)  h = Relu(g)  y = Mul(h, three) }"""
    numbers = {"two": np.float32(2), "three": np.float32(3)}
    proto = parse(text, u=normal(4, 6), v=normal(6, 8), w=normal(8, 2), **numbers)
    model = rewritten(proto, [blocks], {"x": normal(3, 4)}, exact=True)
    assert [node.op for node in model.graph] == ["Block", "Block", "Block_1"]
    assert not regraft.optimize(regraft.load(proto), [blocks, "default"], verify="all").verification.unchecked


@pytest.mark.parametrize("outputs", ["y", '"", y', "all, y", 'y, "", cell', "all, last, y"])
def test_a_node_with_optional_outputs_is_outlined_with_those_that_it_has(outputs):
    @rule(op.LSTM(x, ...).outputs(3, optional=True), numerics="exact")
    def layer(match):
        return outline(match, "own", "Layer")

    names = [name for name in outputs.split(", ") if name != '""']
    declared = ", ".join(f"float[{'?, ' * outputs.startswith(name)}1, 2, 2] {name}" for name in names)
    text = f"g (float[5, 2, 3] x) => ({declared}) {{ {outputs} = LSTM<hidden_size = 2>(x, w, r) }}"
    model = rewritten(parse(text, w=normal(1, 8, 3), r=normal(1, 8, 2)), [layer], {"x": normal(5, 2, 3)}, exact=True)
    assert [(node.op, len(node.outputs)) for node in model.graph] == [("Layer", len(names))]


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda x: x[..., None, :, None], lambda x: x[..., None, :, None]),
        (lambda x: op.Squeeze((-x)[..., :1], [-1]), lambda x: -x[..., 0]),
        (lambda x: op.Flatten(op.Concat(x, x, axis=-1), axis=-1), lambda x: np.tile(x, 2).reshape(6, 8)),
    ],
)
def test_axes_are_counted_from_the_front_where_the_opset_demands_it(function, formula):
    model, data = new_model(9), normal(2, 3, 4)
    source = model.graph.add_input("x", TensorType(DType.F32, data.shape))
    model.graph.set_outputs([model.graph.add(function(source), name="y")])
    onnx.checker.check_model(to_proto(model), full_check=True)
    np.testing.assert_array_equal(result_of(model, data), formula(data))


def test_a_body_may_return_a_list_as_a_rule_does():
    data = normal(2, 3, 4)
    model = built(lambda x: op.Reshape(op.Loop(2, True, x, body=lambda trip, going, v: [going, v * 2]), x.shape))
    np.testing.assert_array_equal(result_of(model, data), 4 * data)


@pytest.mark.parametrize("index", [True, 1.0, [True, False], np.array([0.0])], ids=str)
def test_an_index_that_is_no_whole_number_is_refused(index):
    with pytest.raises(UsageError, match="whole numbers"):
        built(lambda x: x[:, index])


def test_a_bar_in_a_replacement_is_not_taken_for_logic():
    with pytest.raises(UsageError, match="gives alternatives"):
        built(lambda x: (x < 0) | (x > 1))


@pytest.mark.parametrize("function", [operator.mul, operator.add, operator.sub, operator.floordiv, operator.mod])
def test_a_fraction_is_not_rounded_to_fit_a_symbolic_size(function):
    with pytest.raises(Decline, match="whole number"):
        built(lambda x: x * function(x.shape[0], 1.5))
