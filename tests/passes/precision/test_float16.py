"""convert-to-float16, judged by ONNX Runtime, OpenVINO, and onnx's evaluator, which computes in NumPy's float16."""

import numpy as np
import onnx
import onnxruntime
import openvino.opset13 as ops13
import pytest
from onnx.reference import ReferenceEvaluator

import regraft
from regraft.dialects.onnx import to_proto
from regraft.execute.budgets.strict import strict_copy
from regraft.targets import Target
from support import cli, load, normal, parse, run
from support.judges import load_ir, open_ir, run_ir

HALF, FLOAT = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
W, V = normal(16, 16) / 4, normal(16, 16, seed=1) / 4
LAYERS = "g (float[4, 16] x) => (float[4, 16] y) { p = MatMul(x, w)  r = Relu(p)  y = MatMul(r, v) }"


def samples(count=8, seed=0, scale=1, shape=(4, 16), **others):
    return [{"x": scale * normal(*shape, seed=100 * seed + number), **others} for number in range(count)]


def fresh(**settings):
    return samples(2, seed=1, **settings)


def converted(proto, inputs, passes=(), **arguments):
    model = regraft.load(proto)
    report = regraft.optimize(model, passes, precision="float16", inputs=inputs, **arguments)
    result = to_proto(model)
    onnx.checker.check_model(result, full_check=True)
    return result, report


def graphs(graph):
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from graphs(attribute.g)


def nodes(proto, op):
    return [node for graph in graphs(proto.graph) for node in graph.node if node.op_type == op]


def types(proto, op):
    """Of the results of each such node, as onnx infers them."""
    inferred = onnx.shape_inference.infer_shapes(proto, strict_mode=True)
    values = [value for graph in graphs(inferred.graph) for value in (*graph.value_info, *graph.output)]
    known = {value.name: value.type.tensor_type.elem_type for value in values}
    return [known[node.output[0]] for node in nodes(proto, op)]


def weights(proto):
    tensors = [tensor for graph in graphs(proto.graph) for tensor in graph.initializer]
    return [tensor.data_type for tensor in tensors if np.prod(tensor.dims) >= 64]


def qsnr(wanted, got):
    wanted, got = np.float64(wanted), np.float64(got)
    return 10 * np.log10((wanted**2).sum() / (((wanted - got) ** 2).sum() + 1e-300))


def assert_close(original, result, feeds, decibels=40):
    for feed in feeds:
        for outputs in (run(result, feed), ReferenceEvaluator(result).run(None, feed)):
            for wanted, got in zip(run(original, feed), outputs, strict=True):
                assert got.dtype == wanted.dtype and qsnr(wanted, got) >= decibels


def whys(report):
    return " | ".join(layer.why for layer in report.precision.layers)


def printed(tmp_path, proto, inputs, *words, status=0):
    onnx.save(proto, tmp_path / "in.onnx")
    if inputs:
        arrays = {f"{number}/{name}": array for number, feed in enumerate(inputs) for name, array in feed.items()}
        np.savez(tmp_path / "samples.npz", **arrays)
        words = (*words, "--inputs", tmp_path / "samples.npz")
    result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--precision", "float16", *words)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


# The strict judge

ROOT_OF_SQUARE = "s = Mul(x, x)  y = Sqrt(s)"


@pytest.mark.parametrize(
    "body",
    [
        ROOT_OF_SQUARE,
        "s = Mul(x, x)  t = Transpose(s)  y = Sqrt(t)",
        "s = Mul(x, x)  w = Cast <to = 1> (s)  r = Sqrt(w)  y = Cast <to = 10> (r)",
        "w = Cast <to = 1> (x)  s = Mul(w, w)  h = Cast <to = 10> (s)  y = Sqrt(h)",
        """c = Constant <value = bool {1}> ()
           y = If (c) <then_branch = a () => (float16[2] r) { s = Mul(x, x)  r = Sqrt(s) },
                       else_branch = b () => (float16[2] n) { n = Neg(x) }>""",
    ],
)
def test_the_strict_judge_sees_overflow(body):
    model, feed = load(f"g (float16[2] x) => (float16[2] y) {{ {body} }}"), {"x": np.float16([300, 3])}
    assert run(strict_copy(model), feed)[0].tolist() == [np.inf, 3]


def test_the_casts_of_the_strict_judge_survive_in_the_runtime(tmp_path):
    strict = to_proto(strict_copy(load(f"g (float16[2] x) => (float16[2] y) {{ {ROOT_OF_SQUARE} }}")))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
    onnxruntime.InferenceSession(strict.SerializeToString(), options)
    as_run = [node.op_type for node in onnx.load(tmp_path / "as-run.onnx").graph.node]
    assert as_run[as_run.index("Mul") :] == ["Mul", "Cast", "Cast", "Sqrt", "Cast"]


def test_the_strict_judge_rounds_as_numpy_does():
    model = load("g (float16[99] x) => (float16[99] y) { s = Mul(x, x)  a = Add(s, x)  y = Sub(a, s) }")
    x = 30 * normal(99, dtype=np.float16)
    np.testing.assert_array_equal(run(strict_copy(model), {"x": x})[0], (x * x + x) - x * x, strict=True)
    assert strict_copy(load(LAYERS, w=W, v=V)) is None


def test_a_plugins_budget_is_held_to_the_strict_judge():
    from regraft.execute import within_budget

    @regraft.graph_pass(numerics="changes", check=within_budget(20))
    def halve_blindly(model, context):
        """Square in float16."""
        square = model.graph.value("s")
        half = regraft.generic.Cast(square.producer.inputs[0], to=regraft.DType.F16)
        model.graph.replace(square, regraft.generic.Cast(half * half, to=regraft.DType.F32))

    text = f"g (float[4, 16] x) => (float[4, 16] y) {{ {ROOT_OF_SQUARE} }}"
    assert regraft.optimize(load(text), [halve_blindly], inputs=samples()).precision.qsnr["y"] > 60
    with pytest.raises(regraft.RegraftError, match="-inf dB"):
        regraft.optimize(load(text), [halve_blindly], inputs=samples(scale=300))


# What becomes float16


def test_layers_become_float16_between_two_casts_and_the_interface_stays():
    proto = parse(LAYERS, w=W, v=V)
    result, report = converted(proto, samples())
    assert [node.op_type for node in result.graph.node] == ["Cast", "MatMul", "Relu", "MatMul", "Cast"]
    assert types(result, "MatMul") == weights(result) == [HALF, HALF]
    assert (result.graph.input, result.graph.output) == (proto.graph.input, proto.graph.output)
    assert [(layer.bits, layer.why) for layer in report.precision.layers] == [(16, ""), (16, "")]
    assert_close(proto, result, fresh(), 55)


def test_the_same_samples_give_the_same_bytes_and_a_second_conversion_changes_nothing():
    first, second = (converted(parse(CANCELLING, **CANCELLING_WEIGHTS), samples())[0] for _ in range(2))
    assert first.SerializeToString() == second.SerializeToString()
    once = converted(parse(LAYERS, w=W, v=V), samples())[0]
    assert converted(once, samples())[0] == once


def test_a_tied_weight_is_stored_once_though_one_reader_stays_wide():
    text = """g (float[4, 16] x, float[4, 16] big) => (float[4, 16] y, float[4, 16] z) {
        y = MatMul(x, w)  z = MatMul(big, w) }"""
    proto, big = parse(text, w=W), 1e6 * normal(4, 16)
    result, report = converted(proto, samples(big=big))
    assert weights(result) == [HALF] and sorted(types(result, "MatMul")) == [FLOAT, HALF]
    assert "would overflow; its weights are float16" in whys(report)
    assert_close(proto, result, fresh(big=big))


def test_a_function_is_converted_for_each_call():
    text = """g (float[4, 16] x) => (float[4, 16] y) { p = local.Layer(x, w)  y = local.Layer(p, v) }
        <domain: "local", opset_import: ["": 18]> Layer (a, b) => (c) { m = MatMul(a, b)  c = Tanh(m) }"""
    proto = parse(text, domains='"local": 1', w=W, v=V)
    result, _ = converted(proto, samples())
    assert types(result, "MatMul") == [HALF, HALF]
    assert_close(proto, result, fresh())


def test_attributes_that_state_a_type_follow_where_the_runtime_has_the_op():
    text = """g (float[n, 16] x, bool[n, 16] flags) => (float[n, 16] y) {
        p = MatMul(x, w)  shape = Shape(p)  fill = ConstantOfShape <value = float[1] {0.5}> (shape)
        zeros = ConstantOfShape(shape)  gate = Cast <to = 1> (flags)
        whole = Cast <to = 6> (flags)  eye = EyeLike <dtype = 1> (whole)
        s = Sum(p, fill, zeros, eye, gate)  y = MatMul(s, v) }"""
    proto, flags = parse(text, w=W, v=V), normal(4, 16) > 0
    result, _ = converted(proto, samples(flags=flags))
    assert types(result, "ConstantOfShape") == [HALF, HALF] and types(result, "Sum") == [HALF]
    assert_close(proto, result, fresh(flags=flags))


def test_the_scales_of_resize_stay_float32():
    text = """g (float[1, 4, 6, 6] x) => (float[1, 4, 8, 8] y) <float[4] scales = {1, 1, 1.6667, 1.6667}> {
        c = Conv <pads = [1, 1, 1, 1]> (x, w)  r = Resize(c, , scales)  y = Conv(r, w) }"""
    proto = parse(text, w=normal(4, 4, 3, 3))
    result, _ = converted(proto, samples(shape=(1, 4, 6, 6)))
    assert types(result, "Resize") == [HALF] and proto.graph.initializer[0].name in nodes(result, "Resize")[0].input
    assert len(nodes(result, "Cast")) == 2
    assert_close(proto, result, fresh(shape=(1, 4, 6, 6)))


# Bodies and states

BRANCHES = """g (float[4, 16] x, bool c) => (float[4, 16] y) {
    p = MatMul(x, w)
    y = If (c) <then_branch = a () => (float[4, 16] t) { t = MatMul(p, v) },
                else_branch = b () => (float[4, 16] e) { s = Mul(p, big)  m = MatMul(s, u)  e = Div(m, big) }> }"""


def test_both_branches_of_an_if_are_converted_where_samples_reach_them():
    proto = parse(BRANCHES, w=W, v=V, u=V.T, big=np.float32(2))
    result, _ = converted(proto, samples(c=np.array(True)) + samples(c=np.array(False)))
    assert types(result, "MatMul") == [HALF] * 3 and len(nodes(result, "Cast")) == 2
    assert_close(proto, result, fresh(c=np.array(True)) + fresh(c=np.array(False)))


def test_a_branch_that_no_sample_reaches_is_named_and_computes_in_float32(tmp_path):
    proto = parse(BRANCHES, w=W, v=V, u=V.T, big=np.float32(4000))
    assert "No sample reaches the else_branch of If" in printed(tmp_path, proto, samples(c=np.array(True)))
    result = onnx.load(tmp_path / "out.onnx")
    assert types(result, "MatMul") == [HALF, HALF, FLOAT]
    assert_close(proto, result, fresh(scale=30, c=np.array(False)))


@pytest.mark.parametrize(
    "loop",
    [
        """n = Constant <value = int64 {3}> ()  on = Constant <value = bool {1}> ()
           y = Loop (n, on, x) <body = b (int64 i, bool go, float[4, 16] h) => (bool more, float[4, 16] next) {
               more = Identity(go)  p = MatMul(h, w)  next = Tanh(p) }>""",
        """y, all = Scan (x, x) <num_scan_inputs = 1,
           body = b (float[4, 16] h, float[16] row) => (float[4, 16] next, float[4, 16] each) {
               a = Add(h, row)  each = MatMul(a, w)  next = Tanh(each) }>""",
    ],
    ids=["Loop", "Scan"],
)
def test_the_body_of_a_loop_is_converted_and_what_it_carries_stays_float32(loop):
    proto = parse(f"g (float[4, 16] x) => (float[4, 16] y) {{ {loop} }}", w=W)
    result, _ = converted(proto, samples())
    assert types(result, "MatMul") == weights(result) == [HALF] and types(result, "Loop") + types(result, "Scan") == [
        FLOAT
    ]
    assert_close(proto, result, fresh())


STREAM = """g (float[4, 16] x, float[4, 16] state) => (float[4, 16] y, float[4, 16] next) {
    p = MatMul(x, w)  a = Abs(p)  next = Add(state, a)  y = MatMul(next, v) }"""


def played(proto, frames):
    evaluator, state = ReferenceEvaluator(proto), np.zeros((4, 16), np.float32)
    for frame in frames:
        state = evaluator.run(["next"], {**frame, "state": state})[0]
    return state


def test_a_state_that_adds_up_does_not_stall_in_a_stream_longer_than_the_samples():
    proto = parse(STREAM, w=W, v=V)
    result, _ = converted(proto, samples(), states={"state": "next"})
    assert types(result, "MatMul") == [HALF, HALF] and types(result, "Add") == [FLOAT]
    frames = samples(10, seed=1) * 100
    assert qsnr(played(proto, frames), played(result, frames)) > 40


def test_a_sum_that_a_loop_carries_does_not_stall_in_more_turns_than_the_samples_take():
    text = """g (float[4, 16] x, int64 n) => (float[4, 16] y, float[?, 4, 16] all) <bool on = {1}> {
        y, all = Loop (n, on, x) <body = b (int64 i, bool go, float[4, 16] sum)
                => (bool more, float[4, 16] next, float[4, 16] each) {
            more = Identity(go)  p = MatMul(x, w)  next = Add(sum, p)  each = MatMul(next, w) }> }"""
    proto = parse(text, w=W)
    result, _ = converted(proto, samples(n=np.array(3)))
    assert types(result, "MatMul") == [HALF, HALF]
    feed = fresh(n=np.array(3000))[0]
    assert qsnr(run(proto, feed)[0], ReferenceEvaluator(result).run(None, feed)[0]) > 40


# What stays in float32


def test_what_overflows_on_the_samples_stays_wide_with_no_round_trip():
    text = """g (float[4, 16] x) => (float[4, 16] y) <float up = {5000}> {
        p = MatMul(x, w)  a = Mul(p, p)  b = Mul(a, up)  c = Abs(b)  d = Div(c, up)  y = MatMul(d, v) }"""
    proto = parse(text, w=W, v=V)
    result, report = converted(proto, samples(scale=4))
    assert types(result, "Abs") == [FLOAT] and types(result, "MatMul") == [HALF, HALF]
    assert len(nodes(result, "Cast")) == 4 and "would overflow" in whys(report)
    assert_close(proto, result, fresh(scale=4))


@pytest.mark.parametrize(("factor", "why"), [(1e6, "would overflow"), (1e-7, "would underflow")])
def test_a_weight_that_float16_cannot_hold_is_not_clamped(factor, why):
    proto = parse(LAYERS, w=W, v=V * np.float32(factor))
    result, report = converted(proto, samples())
    assert sorted(weights(result)) == [FLOAT, HALF] and why in whys(report)
    assert_close(proto, result, fresh())


@pytest.mark.parametrize(
    "masking",
    [
        "off = Sub(one, mask)  term = Mul(off, least)  masked = Add(p, term)",
        "on = Cast <to = 9> (mask)  masked = Where(on, p, least)",
    ],
)
def test_a_mask_gives_no_nan_though_no_sample_has_padding(masking):
    text = f"""g (float[4, 16] x, float[4, 16] mask) => (float[4, 16] y)
        <float one = {{1}}, float least = {{-3.4e38}}> {{
        p = MatMul(x, w)  {masking}  s = Softmax(masked)  y = MatMul(s, v) }}"""
    proto = parse(text, w=W, v=V)
    result, report = converted(proto, samples(mask=np.ones((4, 16), np.float32)))
    assert types(result, "MatMul") == [HALF, HALF] and "mask" in whys(report)
    assert_close(proto, result, fresh(mask=np.tri(4, 16, -1, np.float32)))  # its first row is wholly masked


def test_a_mask_that_is_an_input_is_not_rounded():
    text = """g (float[4, 16] x, float[4, 16] mask) => (float[4, 16] y) {
        p = MatMul(x, w)  masked = Add(p, mask)  s = Softmax(masked)  y = MatMul(s, v) }"""
    proto = parse(text, w=W, v=V)
    result, _ = converted(proto, samples(mask=np.zeros((4, 16), np.float32)))
    assert_close(proto, result, fresh(mask=np.triu(np.full((4, 16), -3.4e38, np.float32))))


@pytest.mark.parametrize(
    "middle",
    [
        "a = Abs(p)  g = Add(a, tiny)  n = Log(g)",
        """m = ReduceMean(p, last)  d = Sub(p, m)  s = Pow(d, two)  q = ReduceMean(s, last)
           g = Add(q, tiny)  r = Sqrt(g)  n = Div(d, r)""",
        "s = Mul(p, p)  q = ReduceMean(s, last)  g = Add(q, tiny)  r = Sqrt(g)  i = Reciprocal(r)  n = Mul(p, i)",
    ],
    ids=["log", "layer norm", "rms norm"],
)
def test_a_tiny_epsilon_still_guards_silence_and_squares_do_not_overflow(middle):
    text = f"""g (float[4, 16] x) => (float[4, 16] y)
        <float tiny = {{1e-10}}, float two = {{2}}, int64[1] last = {{-1}}> {{
        p = MatMul(x, w)  {middle}  y = MatMul(n, v) }}"""
    proto = parse(text, w=W, v=V)
    result, _ = converted(proto, samples(), budget=30)
    assert HALF in types(result, "MatMul")
    x = np.float32([[0], [1], [1000], [1000]]) * normal(4, 16)
    assert_close(proto, result, [{"x": x}], 30)


def test_sizes_and_positions_are_exact_beyond_2048():
    text = """g (float[n, 16] x) => (float[m, 16] y, float[n, 16] z)
        <float half = {0.5}, float zero = {0}, float one = {1}, int64[1] first = {0}, int64[1] last = {1}> {
        p = MatMul(x, w)  size = Shape <end = 1> (x)  count = Cast <to = 1> (size)
        h = Mul(count, half)  f = Floor(h)  end = Cast <to = 7> (f)  y = Slice(p, first, end)
        n = Squeeze(count)  places = Range(zero, n, one)  column = Unsqueeze(places, last)
        angles = Mul(column, half)  waves = Sin(angles)  z = Mul(p, waves) }"""
    proto = parse(text, w=W)
    result, _ = converted(proto, samples())
    assert types(result, "MatMul") == [HALF]
    assert_close(proto, result, fresh(shape=(4103, 16)))


def test_a_length_that_the_model_predicts_is_the_same_on_other_inputs():
    text = """g (float[4, 16] x) => (float[n, 4, 16] y) <int64[2] rest = {4, 16}, int64[1] flat = {1}> {
        p = MatMul(x, w)  a = Abs(p)  durations = Ceil(a)  sum = ReduceSum(durations)  whole = Cast <to = 7> (sum)
        length = Reshape(whole, flat)  shape = Concat <axis = 0> (length, rest)
        q = MatMul(x, v)  y = Expand(q, shape) }"""
    proto = parse(text, w=W, v=V)
    result, report = converted(proto, samples(scale=0.1))
    assert types(result, "MatMul") == [FLOAT, HALF] and "a length that the model predicts" in whys(report)
    assert_close(proto, result, samples(4, seed=1, scale=100))


# The large offset leaves float16 few digits for what it is added to, yet nothing overflows.
CANCELLING = """g (float[4, 16] x) => (float[4, 16] y) <float offset = {500}> {
    a = MatMul(x, w)  b = MatMul(a, v)  c = Add(b, offset)  d = Abs(c)  e = Sub(d, offset)
    f = MatMul(e, u)  y = MatMul(f, t) }"""
CANCELLING_WEIGHTS = {"w": W, "v": V, "u": W.T, "t": V.T}


def test_the_budget_keeps_only_the_sensitive_nodes_wide_and_says_so():
    proto = parse(CANCELLING, **CANCELLING_WEIGHTS)
    result, report = converted(proto, samples())
    assert types(result, "Abs") == [FLOAT] and types(result, "MatMul").count(HALF) >= 3
    assert "the budget" in whys(report)
    assert_close(proto, result, fresh())
    assert types(converted(proto, samples(), budget=0)[0], "Abs") == [HALF]


def test_a_budget_that_cannot_be_met_gives_the_best_figure_and_no_file(tmp_path):
    text = printed(tmp_path, parse(LAYERS, w=W, v=V), samples(), "--min-qsnr", 120, status=1)
    assert "the budget cannot be met: at best, the output 'y' has" in text and not (tmp_path / "out.onnx").exists()


def test_a_kept_node_stays_as_it_is():
    result, _ = converted(parse(LAYERS, w=W, v=V), samples(), keep=["p"])
    assert types(result, "MatMul") == [FLOAT, HALF] and sorted(weights(result)) == [FLOAT, HALF]


# Options and targets


def test_without_samples_it_says_how_little_the_figures_show(tmp_path):
    proto = parse(LAYERS, w=W, v=V)
    assert "generated" in printed(tmp_path, proto, None)
    result = onnx.load(tmp_path / "out.onnx")
    assert types(result, "MatMul") == [HALF, HALF]
    assert_close(proto, result, fresh())


def test_the_interface_option_leaves_no_cast_and_covers_states():
    proto, options = parse(LAYERS, w=W, v=V), {"convert-to-float16": {"interface": True}}
    result, _ = converted(proto, samples(), options=options)
    x = normal(4, 16)
    (got,) = run(result, {"x": np.float16(x)})
    assert not nodes(result, "Cast") and got.dtype == np.float16 and qsnr(np.maximum(x @ W, 0) @ V, got) > 55
    result, _ = converted(parse(STREAM, w=W, v=V), samples(), options=options, states={"state": "next"})
    assert result.graph.input[1].type == result.graph.output[1].type


def test_an_input_that_overflows_stays_float32_under_the_interface_option(tmp_path):
    proto = parse(LAYERS, w=W / 1000, v=V)
    text = printed(tmp_path, proto, samples(scale=1e5), "--set", "convert-to-float16.interface=true")
    graph = onnx.load(tmp_path / "out.onnx").graph
    assert [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)] == [FLOAT, HALF]
    assert "The input 'x' stays float32" in text


def test_only_what_the_target_takes_in_float16_is_converted():
    def is_wide(node):
        return node.output.dtype is regraft.DType.F32

    proto = parse(LAYERS, w=W, v=V)
    result, report = converted(
        proto, samples(), target=Target("chip", ops={"MatMul": None, "Cast": None, "Relu": is_wide})
    )
    assert types(result, "MatMul") == [HALF, HALF] and types(result, "Relu") == [FLOAT]
    assert "the target does not take it in float16" in whys(report)
    result, _ = converted(
        proto, samples(), target=Target("chip", ops={"MatMul": is_wide, "Cast": None, "Relu": is_wide})
    )
    assert types(result, "MatMul") == [FLOAT, FLOAT] and weights(result) == [HALF, HALF]
    with pytest.raises(regraft.RegraftError, match="lacks the Cast"):
        converted(proto, samples(), target=Target("chip", ops={"MatMul": None, "Relu": None}))


def test_a_target_that_wants_constant_weights_gets_no_cast_before_them():
    target = Target("chip", ops={"MatMul": lambda node: node.inputs[1].const is not None, "Relu": None, "Cast": None})
    proto = parse(LAYERS, w=W, v=V * 30000)  # the second result would overflow
    result, _ = converted(proto, samples(), target=target)
    assert types(result, "MatMul") == [HALF, FLOAT] and sorted(weights(result)) == [FLOAT, HALF]
    assert_close(proto, result, fresh())


def test_a_target_that_computes_only_in_float16_gets_it():
    def is_half(node):
        return node.output.dtype is regraft.DType.F16

    target = Target("chip", ops={"MatMul": is_half, "Relu": is_half, "Cast": None})
    result, _ = converted(parse(LAYERS, w=W, v=V), samples(), target=target)
    assert types(result, "MatMul") + types(result, "Relu") == [HALF] * 3


# OpenVINO IR


def ir_layers(w, v, half=False):
    x = ops13.parameter([4, 16], np.float32, name="x")
    first = ops13.relu(ops13.matmul(x, ops13.constant(w), False, False))
    return load_ir([ops13.matmul(first, ops13.constant(v), False, False)], [x], half=half)


def form_of(model, path):
    from xml.etree import ElementTree

    regraft.save(model, path)
    return sorted(
        (
            layer.get("type"),
            [sorted((key, text) for key, text in data.items() if key != "offset") for data in layer.findall("data")],
            [mark.get("name") for mark in layer.findall("rt_info/attribute") if mark.get("name") != "fused_names"],
        )
        for layer in ElementTree.parse(path).iter("layer")
    )


def test_ir_gets_the_form_that_openvino_writes(tmp_path):
    model, theirs, x = ir_layers(W, V), ir_layers(W, V, half=True), normal(4, 16)
    regraft.optimize(model, precision="float16", inputs=samples())
    assert form_of(model, tmp_path / "ours.xml") == form_of(theirs, tmp_path / "theirs.xml")
    np.testing.assert_array_equal(run_ir(model, x), run_ir(theirs, x))
    assert qsnr(np.maximum(x @ W, 0) @ V, run_ir(model, x)) > 55


def test_ir_keeps_a_weight_that_would_overflow():
    model, x = ir_layers(W, V * 1e6), normal(4, 16)
    report = regraft.optimize(model, precision="float16", inputs=samples())
    assert [layer.bits for layer in report.precision.layers] == [16, 32] and "would overflow" in whys(report)
    assert qsnr(np.maximum(x @ W, 0) @ V * 1e6, run_ir(model, x)) > 55


def test_ir_with_a_variable_is_judged_as_a_stream():
    x = ops13.parameter([4, 16], np.float32, name="x")
    state = ops13.read_value(ops13.constant(np.zeros((4, 16), np.float32)), "h")
    new = ops13.tanh(ops13.matmul(ops13.add(x, state), ops13.constant(W), False, False))
    model = load_ir([new], [x], sinks=[ops13.assign(new, "h")])
    report = regraft.optimize(model, precision="float16", inputs=samples())
    assert ("MatMul", 16) in [(layer.op, layer.bits) for layer in report.precision.layers]
    request, wanted = open_ir(model), 0
    for feed in samples(seed=1):
        wanted = np.tanh((feed["x"] + wanted) @ W)
        assert qsnr(wanted, request.infer([feed["x"]])[0]) > 55


def test_the_report_has_the_users_names_and_the_bits_that_are_stored():
    text = """g (float[4, 16] x, bool c) => (float[4, 16] y, float[4, 16] z) {
        z = MatMul(x, w)
        y = If(c) <then_branch = t () => (float[4, 16] a) { a = Relu(z) },
                   else_branch = e () => (float[4, 16] b) { b = MatMul(x, v) }>
    }"""
    result, report = converted(parse(text, w=W, v=V), samples(c=np.array(True)))
    assert weights(result) == [HALF, HALF]
    assert [(layer.name, layer.bits) for layer in report.precision.layers if layer.elements] == [("z", 16), ("b", 16)]
