"""--precision int8, judged by ONNX Runtime with its own optimizations on, and by NumPy."""

import tracemalloc
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from openvino import opset13

import regraft
from regraft.dialects.onnx import to_proto
from support import cli, normal, parse
from support.judges import load_ir
from support.openvino_models import parameter
from support.specimens import saved, saved_feeds

IMAGE, ROWS = (2, 8, 8, 8), (16, 32)
SAME = "<pads=[1,1,1,1]>"
WEIGHTS = {
    "k": normal(8, 8, 3, 3) / 8,
    "l": normal(8, 8, 3, 3, seed=1) / 8,
    "half": normal(8, 4, 3, 3) / 6,
    "depth": normal(8, 1, 3, 3) / 3,
    "c": normal(8),
    "w": normal(32, 32) / 6,
    "v": normal(32, 32, seed=1) / 6,
    "b": normal(32),
    "stack": normal(2, 32, 32) / 6,
    "wide": normal(24, 16) / 4,
    "zero": np.float32(0),
    "six": np.float32(6),
}


def graph(body, shape=ROWS, opset=18, **changed):
    """From x to y, with those of the weights that the body names."""
    words = set("".join(sign if sign.isalnum() else " " for sign in body).split())
    weights = {name: array for name, array in {**WEIGHTS, **changed}.items() if name in words}
    sizes = ",".join("?" * len(shape))
    return parse(f"g (float{list(shape)} x) => (float[{sizes}] y) {{ {body} }}", opset, **weights)


def feeds(shape=ROWS, count=8, first=0, change=lambda x: x):
    return [{"x": change(normal(*shape, seed=100 + first + number))} for number in range(count)]


def quantized(proto, samples, budget=0, passes=(), **arguments):
    model = regraft.load(proto)
    report = regraft.optimize(model, passes, precision="int8", inputs=samples, budget=budget, **arguments)
    result = to_proto(model)
    onnx.checker.check_model(result, full_check=True)
    return result, report


def session(proto, saved_as=""):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads, options.optimized_model_filepath = 4, 1, str(saved_as)
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def results(proto, samples):
    opened = session(proto)
    return np.stack([opened.run(None, feed)[0] for feed in samples]).astype(np.float64)


def decibels(wanted, got):
    return 10 * np.log10(np.square(wanted).sum() / max(np.square(wanted - got).sum(), 1e-200))


def qsnr(proto, result, samples):
    return decibels(results(proto, samples), results(result, samples))


def graphs_of(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_of(attribute.g)


def nodes_of(proto, *ops):
    return [node for graph in graphs_of(proto.graph) for node in graph.node if not ops or node.op_type in ops]


def constants_of(proto):
    return {t.name: onnx.numpy_helper.to_array(t) for graph in graphs_of(proto.graph) for t in graph.initializer}


def large_constants(proto):
    return sorted(array.dtype.name for array in constants_of(proto).values() if array.size >= 256)


def as_run(proto, folder):
    """The ops of the graph that ONNX Runtime makes of the model."""
    session(proto, folder / "run.onnx")
    return Counter(node.op_type for node in nodes_of(onnx.load(folder / "run.onnx")))


def notes(report):
    return " ".join(report.notes)


FUSED = {
    "conv": (f"y = Conv{SAME}(x, k, c)", IMAGE, "QLinearConv"),
    "relu": ("t = Conv(x, k, c) r = Relu(t) y = Conv<strides=[2,2]>(r, l)", IMAGE, "QLinearConv QLinearConv"),
    "relu6": ("t = Conv(x, k) r = Clip(t, zero, six) y = Conv<group=8>(r, depth)", IMAGE, "QLinearConv QLinearConv"),
    "groups": ("y = Conv<group=2, dilations=[2,2]>(x, half, c)", IMAGE, "QLinearConv"),
    "residual": (
        f"t = Conv{SAME}(x, k, c) s = Add(t, x) r = Relu(s) y = Conv(r, l)",
        IMAGE,
        "QLinearConv QLinearAdd QLinearConv",
    ),
    "pools": (
        "t = Conv(x, k) p = MaxPool<kernel_shape=[2,2]>(t) a = AveragePool<kernel_shape=[2,2]>(p) y = Conv(a, l)",
        IMAGE,
        "QLinearConv NhwcMaxPool QLinearAveragePool QLinearConv",
    ),
    "concat": (
        f"t = Conv{SAME}(x, k) u = Conv{SAME}(x, l) j = Concat<axis=2>(t, u) y = Conv<group=2>(j, half)",
        IMAGE,
        "QLinearConv QLinearConv QLinearConcat QLinearConv",
    ),
    "gemm": ("t = Gemm<transB=1>(x, w, b) r = Relu(t) y = Gemm(r, v)", ROWS, "QGemm QGemm"),
    "matmul": ("t = MatMul(x, w) y = MatMul(t, v)", (2, *ROWS), "QLinearMatMul MatMulIntegerToFloat"),
    "bias": ("t = MatMul(x, w) y = Add(t, b)", (2, *ROWS), "QGemm"),
    "activations": ("t = Tanh(x) y = MatMul(x, t)", (32, 32), "Tanh MatMulIntegerToFloat"),
}


@pytest.mark.parametrize(("body", "shape", "kernels"), FUSED.values(), ids=FUSED)
def test_onnx_runtime_computes_on_integers(body, shape, kernels, tmp_path):
    proto = graph(body, shape)
    result, _ = quantized(proto, feeds(shape))
    ran = as_run(result, tmp_path)
    borders = Counter(Transpose=4, Reshape=2, Mul=1, QuantizeLinear=2, DequantizeLinear=1)
    assert ran - borders == Counter(kernels.split())
    assert qsnr(proto, result, feeds(shape, first=50)) > 25


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = ConvTranspose<strides=[2,2]>(x, k, c)", IMAGE),
        ("y = ConvTranspose<group=2>(x, half, c)", IMAGE),
        ("y = Gemm<transA=1>(x, w, six)", (32, 16)),
        ("t = Transpose(w) y = MatMul(x, t)", ROWS),
        ("y = MatMul(wide, x)", ROWS),
        ("y = MatMul(x, stack)", (2, *ROWS)),
        ("y = MatMul(x, w)", (32,)),
        ("t = MatMul(x, w) u = Tanh(t) y = Gemm<transB=1>(u, w)", ROWS),
    ],
)
def test_every_kind_of_layer_stores_its_weight_once_in_int8(body, shape):
    proto = graph(body, shape)
    result, _ = quantized(proto, feeds(shape, 16))
    assert large_constants(result) == ["int8"]
    assert qsnr(proto, result, feeds(shape, first=50)) > 25


def test_pairs_of_products_fit_16_bits_as_processors_without_vnni_need():
    proto = graph("y = MatMul(x, w)", w=np.abs(WEIGHTS["w"]) + 4)
    result, _ = quantized(proto, feeds(change=lambda x: np.minimum(abs(x), 0.2)))
    constants = constants_of(result)
    (codes,) = (array for array in constants.values() if array.shape == (32, 32))
    assert 2**14 < 2 * 255 * np.abs(codes.astype(int)).max() < 2**15
    assert all(constants[node.input[2]].dtype == np.uint8 for node in nodes_of(result, "QuantizeLinear"))


@pytest.mark.parametrize("body", ["y = Gemm(x, w, b)", "t = MatMul(x, w) y = Add(t, b)"])
def test_the_bias_makes_up_for_the_mean_error_of_the_weight(body):
    # One large number makes the grid so coarse that all the others round down, to 0.
    weight = np.full((32, 32), 0.004, np.float32)
    weight[0] = 1
    samples = feeds(change=lambda x: (x / 50 + 1) * (np.arange(32) > 0).astype(np.float32))
    proto = graph(body, w=weight)
    result, _ = quantized(proto, samples, without=["Mul"])
    assert np.abs((results(result, samples) - results(proto, samples)).mean(axis=(0, 1))).max() < 5e-4


@pytest.mark.parametrize("size", [0, 1e-12, 1e-38])
def test_a_dead_channel_keeps_its_bias_and_has_a_scale(size):
    kernel = WEIGHTS["k"] * np.float32([size] * 2 + [1] * 6).reshape(8, 1, 1, 1)
    proto = graph("y = Conv(x, k, c)", IMAGE, k=kernel, c=np.float32([3, 0, *WEIGHTS["c"][2:]]))
    result, _ = quantized(proto, feeds(IMAGE))
    constants = constants_of(result)
    assert all((constants[node.input[1]] > 1e-37).all() for node in nodes_of(result, "DequantizeLinear"))
    (bias,) = (array for array in constants.values() if array.dtype == np.int32)
    assert np.abs(bias.astype(np.int64)).max() + 72 * 255 * 64 < 2**31
    got = results(result, feeds(IMAGE, first=50))
    np.testing.assert_allclose(got[:, :, 0], 3, atol=0.05)
    np.testing.assert_allclose(got[:, :, 1], 0, atol=0.05)


def test_an_activation_that_is_always_zero_has_a_scale():
    proto = graph("y = Gemm(x, w, b)")
    samples = feeds(change=np.zeros_like)
    result, _ = quantized(proto, samples)
    assert qsnr(proto, result, samples) > 40
    assert np.isfinite(results(result, feeds())).all()


def test_channels_of_very_different_sizes_all_survive():
    sizes = np.logspace(-2, 2, 8, dtype=np.float32)
    changed = {"k": WEIGHTS["k"] * sizes.reshape(8, 1, 1, 1), "l": WEIGHTS["l"] / sizes.reshape(8, 1, 1)}
    proto = graph("t = Conv(x, k) r = Relu(t) y = Conv(r, l)", IMAGE, **changed)
    result, _ = quantized(proto, feeds(IMAGE))
    assert qsnr(proto, result, feeds(IMAGE, first=50)) > 25


@pytest.mark.parametrize("lowest", [-1e4, np.finfo(np.float32).min, -np.inf])
def test_a_mask_and_its_sum_with_the_scores_stay_in_float(lowest):
    body = """q = MatMul(x, w) t = Transpose(x) s = MatMul(q, t) masked = Add(s, mask)
        p = Softmax(masked) y = MatMul(p, x)"""
    mask = np.triu(np.full((16, 16), lowest, np.float32), 1)
    proto = graph(body, mask=mask, w=WEIGHTS["w"] / 6)
    result, report = quantized(proto, feeds())
    assert "3 of 3" in notes(report)
    (stored,) = (array for array in constants_of(result).values() if array.shape == mask.shape)
    np.testing.assert_array_equal(stored, mask)
    assert [node.input[0] for node in nodes_of(result, "Softmax")] == [nodes_of(result, "Add")[0].output[0]]
    assert qsnr(proto, result, feeds(first=50)) > 25


@pytest.mark.parametrize("lowest", [-1e9, np.finfo(np.float32).min, -np.inf])
def test_a_mask_in_a_bias_stays_as_it_is(lowest):
    bias = np.float32([lowest] * 4 + [0] * 28)
    proto = graph("t = MatMul(x, v) s = Gemm(t, w, b) y = Softmax(s)", b=bias)
    result, report = quantized(proto, feeds())
    assert "1 of 2" in notes(report)
    assert qsnr(proto, result, feeds(first=50)) > 25


def test_a_tied_embedding_is_stored_once():
    table = normal(64, 32)
    text = "g (int64[16] x) => (float[16,64] y) { e = Gather(table, x) t = Tanh(e) y = MatMul(t, head) }"
    proto = parse(text, table=table, head=table.T.copy())
    samples = [{"x": np.random.default_rng(seed).integers(0, 64, 16)} for seed in range(16)]
    result, _ = quantized(proto, samples[:8])
    assert large_constants(result) == ["int8"]
    assert qsnr(proto, result, samples[8:]) > 25


def test_the_layers_of_loops_and_functions_are_quantized(tmp_path):
    text = """g (float[16,32] x) => (float[16,32] y) <int64 n = {3}, bool go = {1}> {
        s = local.Dense(x, v)
        y = Loop<body = b (int64 i, bool c, float[16,32] h) => (bool d, float[16,32] o) {
            d = Identity(c) t = MatMul(h, w) o = Tanh(t) }>(n, go, s) }
        <domain: "local", opset_import: ["": 18]> Dense (a, m) => (r) { p = MatMul(a, m) r = Tanh(p) }"""
    proto = parse(text, domains='"local": 1', w=WEIGHTS["w"], v=WEIGHTS["v"])
    result, _ = quantized(proto, feeds())
    assert large_constants(result) == ["int8", "int8"]
    assert as_run(result, tmp_path)["MatMulIntegerToFloat"] == 2
    assert qsnr(proto, result, feeds(first=50)) > 25


@pytest.mark.parametrize(("other", "least"), [("v", 100), ("w", 35)], ids=["own weight", "shared weight"])
def test_a_branch_that_no_sample_reaches_is_named_and_computes_in_float(other, least):
    body = f"""m = ReduceMax<keepdims=0>(x) small = Less(m, six)
        [choice] y = If<then_branch = a () => (float[16,32] p) {{ p = MatMul(x, w) }},
                        else_branch = e () => (float[16,32] q) {{ [rare] q = MatMul(x, {other}) }}>(small)"""
    proto = graph(body)
    result, report = quantized(proto, feeds())
    assert "No sample reaches the else_branch of If 'choice'" in notes(report)
    assert {layer.name: layer.why for layer in report.precision.layers}["rare"] == "no sample reaches its branch"
    assert qsnr(proto, result, feeds(first=50)) > 25
    assert qsnr(proto, result, feeds(change=lambda x: 100 * x)) > least


def test_the_range_of_a_state_comes_from_the_stream():
    text = """g (float[16,32] x, float[16,32] h) => (float[16,32] y, float[16,32] next) {
        y = MatMul(h, w) kept = Mul(h, decay) next = Add(kept, x) }"""
    proto = parse(text, w=WEIGHTS["w"], decay=np.float32(0.8))
    result, _ = quantized(proto, feeds(count=16, change=lambda x: 10 * x), states={"h": "next"})

    def stream(model):
        opened, state = session(model), np.zeros(ROWS, np.float32)
        for feed in feeds(first=50, change=lambda x: 10 * x):
            y, state = opened.run(None, {**feed, "h": state})
        return y

    assert nodes_of(result, "QuantizeLinear")
    assert decibels(stream(proto), stream(result)) > 30


def test_samples_may_differ_in_shape_or_be_empty():
    proto = parse("g (float[n,32] x) => (float[n,32] y) { y = MatMul(x, w) }", w=WEIGHTS["w"])
    result, _ = quantized(proto, [{"x": normal(rows, 32)} for rows in (0, 9, 0, 20, 31, 8, 17, 0, 12, 40, 5, 6)])
    assert qsnr(proto, result, feeds()) > 25


def touchy():
    """The second layer's result is a small difference of large numbers."""
    body = """[sturdy] t = Gemm(x, w) u = Tanh(t) big = Mul(x, hundred) near = Add(big, u)
        both = Concat<axis=1>(big, near) [touchy] y = Gemm(both, difference)"""
    return graph(body, hundred=np.float32(100), difference=np.concatenate([-WEIGHTS["v"], WEIGHTS["v"]]))


def test_a_sensitive_layer_stays_in_float_and_the_report_says_why(tmp_path):
    whole, report = quantized(touchy(), feeds())
    assert "2 of 2" in notes(report)
    assert qsnr(touchy(), whole, feeds(first=50)) < 10
    mixed, report = quantized(touchy(), feeds(), budget=None)
    assert qsnr(touchy(), mixed, feeds(first=50)) > 25
    assert as_run(mixed, tmp_path)["QGemm"] == 1
    reasons = {layer.name: layer.why for layer in report.precision.layers}
    assert reasons == {"sturdy": "", "touchy": "it computes in float; int8 would take over ten times the budget"}
    assert {node.name for node in nodes_of(mixed, "Gemm")} == {"sturdy", "touchy"}


def test_onnx_runtime_does_not_quantize_a_kept_layer_between_two_others(tmp_path):
    proto = graph(f"t = Conv{SAME}(x, k) [middle] u = Conv{SAME}(t, l, c) y = Conv<group=2>(u, half)", IMAGE)
    result, report = quantized(proto, feeds(IMAGE), keep=["middle"])
    assert as_run(result, tmp_path)["QLinearConv"] == 2
    np.testing.assert_array_equal(constants_of(result)["l"], WEIGHTS["l"], strict=True)
    assert {layer.name: layer.why for layer in report.precision.layers}["middle"] == "it is to be kept"


@pytest.mark.parametrize(
    ("asked", "opset", "said"),
    [(None, 13, "The opset was raised from 11 to 13"), (11, 11, "Each weight has one scale")],
)
def test_the_opset_is_raised_unless_one_was_asked_for(asked, opset, said):
    proto = graph("t = Conv(x, k, c) y = Softmax(t)", IMAGE, opset=11)
    result, report = quantized(proto, feeds(IMAGE), target_opset=asked)
    assert result.opset_import[0].version == opset
    assert said in notes(report)
    assert qsnr(proto, result, feeds(IMAGE, first=50)) > 20


def target(folder, *ops):
    (folder / "chip.toml").write_text(f'version = 1\nname = "chip"\nops = {list(ops)}\n')
    return folder / "chip.toml"


def test_only_ops_of_the_target_are_written(tmp_path):
    ops = {"Conv", "Tanh", "QuantizeLinear", "DequantizeLinear"}
    kernel = WEIGHTS["k"] * np.logspace(-1, 0, 8, dtype=np.float32).reshape(8, 1, 1, 1)
    proto = graph("t = Conv(x, k) u = Tanh(t) y = Conv(u, l)", IMAGE, k=kernel)
    assert nodes_of(quantized(proto, feeds(IMAGE))[0], "Mul")
    result, _ = quantized(proto, feeds(IMAGE), target=target(tmp_path, *ops))
    assert {node.op_type for node in nodes_of(result)} == ops
    assert qsnr(proto, result, feeds(IMAGE, first=50)) > 20


def test_a_target_without_quantizers_is_refused(tmp_path):
    with pytest.raises(regraft.UsageError, match="does not take QuantizeLinear"):
        quantized(graph("y = MatMul(x, w)"), feeds(), target=target(tmp_path, "MatMul"))


def test_ir_is_refused():
    x = parameter("x", ROWS)
    model = load_ir([opset13.matmul(x, WEIGHTS["w"], False, False)], [x])
    with pytest.raises(regraft.UsageError, match="int8 is for ONNX models"):
        regraft.optimize(model, precision="int8", inputs=feeds())


@pytest.mark.parametrize("body", ["y = MatMul(x, w)", "y = Tanh(x)"])
def test_the_command_refuses_without_samples(body, tmp_path):
    done = cli("optimize", saved(graph(body), tmp_path / "in.onnx"), "-o", tmp_path / "out.onnx", "--precision", "int8")
    assert done.exit_code == 2
    assert "give some with --inputs" in done.output
    assert not (tmp_path / "out.onnx").exists()


def test_the_same_samples_give_the_same_bytes(tmp_path):
    source, samples = saved(touchy(), tmp_path / "in.onnx"), saved_feeds(feeds(), tmp_path / "samples.npz")
    for name in ("a.onnx", "b.onnx"):
        done = cli("optimize", source, "-o", tmp_path / name, "--precision", "int8", "--inputs", samples)
        assert "1 of 2" in done.output
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_a_quantized_model_is_not_quantized_again():
    once, _ = quantized(graph("y = MatMul(x, w)"), feeds())
    twice, report = quantized(once, feeds())
    assert "quantized already" in notes(report)
    assert len(nodes_of(twice)) == len(nodes_of(once))


def test_memory_does_not_grow_with_the_samples():
    shape = (1, 8, 48, 48)
    proto, samples = graph("t = Conv(x, k, c) r = Relu(t) y = Conv(r, l)", shape), feeds(shape, 48)

    def peak(count):
        tracemalloc.start()
        try:
            quantized(proto, samples[:count], verify=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    quantized(proto, samples[:4], verify=False)  # imports take memory too
    assert peak(48) < peak(8) + 5 * samples[0]["x"].nbytes
