"""dequantize-fake-quantize, judged by ONNX Runtime, OpenVINO and the quantizers' formulas, one element at a time."""

import decimal

import numpy as np
import onnx
import onnxruntime
import openvino.opset13 as ops13
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
from regraft import DType
from regraft.dialects.onnx import to_proto
from regraft_passes import fake_quantize as rules
from support import load, normal, ops, parse, reasons, rewritten, run
from support.judges import CASES, FEWER, apply, load_ir, optimized_file, run_ir

PASS = "dequantize-fake-quantize"
EPS = np.finfo(np.float32).eps
FORMATS = pytest.mark.parametrize("format", ["onnx", "ir"])
SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple)
SEEDS = st.integers(0, 2**16)


def f32(data):
    return np.asarray(data, np.float32)


def typed(array):
    kind = {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    return f"{kind}{list(array.shape)}" if array.ndim else kind


def weight_model(node, w, opset=18, domain="", **operands):
    """y = x * the quantized w, so that x = 1 shows the weight."""
    text = f"g ({typed(w)} x) => ({typed(w)} y) {{ {node} y = Mul(x, q) }}"
    return parse(text, opset, domains=domain and f'"{domain}": 1', w=w, **operands)


def fake_quantize(format, w, limits, levels, opset=18, half=False):
    w = w if isinstance(w, np.ndarray) else f32(w)
    a, b, c, d = (np.asarray(limit, w.dtype) for limit in limits)
    if format == "onnx":
        node = f"q = org.openvinotoolkit.FakeQuantize <levels = {levels}> (w, a, b, c, d)"
        return regraft.load(weight_model(node, w, opset, "org.openvinotoolkit", a=a, b=b, c=c, d=d))
    x = ops13.parameter(w.shape, w.dtype, name="x")
    quantized = ops13.fake_quantize(*map(ops13.constant, (w, a, b, c, d)), levels)
    return load_ir([ops13.multiply(x, quantized)], [x], half=half)


def weight_of(model):
    """As the model's own runtime has it."""
    (x,) = model.graph.inputs
    ones = np.ones(x.shape, x.dtype.numpy)
    if model.dialect.name == "openvino":
        return run_ir(model, ones)
    onnx.checker.check_model(to_proto(model), full_check=True)
    return run(model, {"x": ones})[0]


def rewritten_weight(model):
    assert apply(model, PASS).rewrites
    return weight_of(model)


def codes_of(model):
    return next(iter(model.nodes())).inputs[0].const


@np.vectorize
def formula(x, il, ih, ol, oh, levels):
    x, il, ih = f32([x, il, ih])
    if x <= min(il, ih):
        return float(ol)
    if x > max(il, ih):
        return float(oh)
    k = round(float((x - il) / (ih - il) * np.float32(levels - 1)))
    return k / (levels - 1) * (float(oh) - float(ol)) + float(ol)


@pytest.mark.parametrize(("name", "measured"), [("fake-quantize.onnx", ".onnx"), ("fake-quantize.xml", ".bin")])
@pytest.mark.parametrize("passes", [PASS, f"default,{PASS}", f"{PASS},default"])
def test_sample_files_shrink_and_keep_their_results(name, measured, passes, tmp_path):
    source, x = CASES / name, np.load(CASES / "fake-quantize.npz")["0/x"]
    target, _ = optimized_file(source, tmp_path, passes)
    assert target.with_suffix(measured).stat().st_size < 0.45 * source.with_suffix(measured).stat().st_size
    want, got = (run_ir(p, x) if measured == ".bin" else run(onnx.load(p), {"x": x})[0] for p in (source, target))
    np.testing.assert_allclose(got, want, atol=1e-4)


# FakeQuantize


def test_ir_before_and_after():
    model = fake_quantize("ir", [-2, -0.6, 0.1, 0.9, 5], (-1, 2, -1, 2), levels=4)
    assert ops(model) == ["FakeQuantize", "Multiply"]
    assert rewritten_weight(model).tolist() == [-1, -1, 0, 1, 2]
    assert ops(model) == ["Convert", "Subtract", "Multiply", "Multiply"]
    assert (codes_of(model).dtype, codes_of(model).array.tolist()) == (DType.I4, [-2, -2, -1, 0, 1])


def test_onnx_before_and_after():
    model = fake_quantize("onnx", [-2, -0.6, 0.1, 0.9, 5], (-1, 2, -1, 2), levels=4)
    assert rewritten_weight(model).tolist() == [-1, -1, 0, 1, 2]
    assert ops(model) == ["DequantizeLinear", "Mul"]
    assert (codes_of(model).dtype, codes_of(model).array.tolist()) == (DType.I8, [-2, -2, -1, 0, 1])


def test_fake_quantize_in_the_default_domain():
    node = "q = FakeQuantize <levels = 3> (w, a, b, a, b)"
    model = regraft.load(weight_model(node, f32([-0.9, 0.2, 0.7]), a=f32(-1), b=f32(1)))
    assert rewritten_weight(model).tolist() == [-1, 0, 1]


@FORMATS
@pytest.mark.parametrize(
    ("w", "limits", "levels", "expected"),
    [
        pytest.param([-1, 0.3, 9], (0, 1, 2, 2), 256, [2, 2, 2], id="a constant output is not 0"),
        pytest.param([[0.4], [0.4]], (0, 4, [[7], [0]], [[7], [4]]), 5, [[7], [0]], id="nor a constant channel"),
        pytest.param([0.5, 1.5, 2.5, 3.5], (0, 255, 0, 255), 256, [0, 2, 2, 4], id="ties go to even"),
        pytest.param([0.5, 1.5], (-127, 127, -127, 127), 255, [1, 1], id="before the odd lowest code is added"),
        pytest.param([-1, 1, 2, 3, 5], (4, 0, 0, 4), 5, [0, 3, 2, 1, 4], id="a reversed input range"),
        pytest.param([-1, 1, 5], (0, 4, 4, 0), 5, [4, 3, 0], id="a reversed output range"),
        pytest.param([0, 1, 1.5], (1, 1, -3, 5), 256, [-3, -3, 5], id="an empty input range is a threshold"),
        pytest.param([0, 1, 1.5], (1, 1, -3, 5), 2, [-3, -3, 5], id="with two levels too"),
        pytest.param([-1, 0.001, 1], (-1, 1, -1, 1), 256, [-1, 1 / 255, 1], id="a zero point of one half"),
        pytest.param(range(100), (0, 99, 0, 9.9), 100, np.arange(100) / 10, id="100 levels"),
        pytest.param(range(200), (0, 199, 0, 19.9), 200, np.arange(200) / 10, id="200 levels"),
        pytest.param([-128, -127], (-127, 127, -127, 127), 255, [-127, -127], id="outside the range is clamped"),
    ],
)
def test_corners_of_the_formula(format, w, limits, levels, expected):
    got = rewritten_weight(fake_quantize(format, w, limits, levels))
    np.testing.assert_allclose(got, expected, rtol=0, atol=4 * EPS * max(np.abs(limit).max() for limit in limits[2:]))


@pytest.mark.parametrize(
    ("format", "opset", "levels", "dtype"),
    [
        *[("ir", 0, 16, DType.I4), ("ir", 0, 17, DType.I8), ("ir", 0, 256, DType.I8)],
        *[("onnx", 20, 16, DType.I8), ("onnx", 21, 16, DType.I4), ("onnx", 21, 17, DType.I8)],
    ],
)
def test_the_narrowest_type_is_stored(format, opset, levels, dtype):
    model = fake_quantize(format, [0, 1, levels], (0, levels - 1) * 2, levels, opset)
    assert rewritten_weight(model).tolist() == [0, 1, levels - 1]
    assert codes_of(model).dtype is dtype


def test_a_zero_point_of_zero_needs_no_subtract():
    model = fake_quantize("ir", [0.3], (-1, 1, -1, 1), 255)
    apply(model, PASS)
    assert ops(model) == ["Convert", "Multiply", "Multiply"]


@pytest.mark.parametrize(
    ("high", "levels", "opset", "expected"),
    [
        pytest.param(1, 255, 10, "DequantizeLinear", id="one scale"),
        pytest.param([[1], [2]], 255, 13, "DequantizeLinear", id="along an axis"),
        pytest.param([[1], [2]], 255, 12, "Cast Mul", id="before axes existed"),
        pytest.param([[1, 2], [3, 4]], 255, 18, "Cast Mul", id="along two axes"),
        pytest.param(1, 256, 18, "Cast Sub Mul", id="a fractional zero point"),
        pytest.param(1, 255, 9, "Cast Mul", id="before DequantizeLinear existed"),
    ],
)
def test_dequantize_linear_is_used_only_where_it_says_the_same(high, levels, opset, expected):
    w, limits = normal(2, 2), (-f32(high), f32(high)) * 2
    model = fake_quantize("onnx", w, limits, levels, opset)
    np.testing.assert_allclose(rewritten_weight(model), formula(w, *limits, levels), atol=16 * EPS)
    assert ops(model) == [*expected.split(), "Mul"]


def test_a_zero_point_outside_int8_is_subtracted_as_a_float():
    model = fake_quantize("onnx", [1000, 1100.2], (1000, 1255) * 2, 256)
    assert rewritten_weight(model).tolist() == [1000, 1100]
    assert ops(model) == ["Cast", "Sub", "Mul", "Mul"]


def test_weights_that_are_stored_in_f16_are_seen():
    model = fake_quantize("ir", normal(8, 9), (-1.5, 2, -1.5, 2), 256, half=True)
    before = weight_of(model)
    np.testing.assert_allclose(rewritten_weight(model), before, atol=8 * EPS)
    assert [value.dtype for value in model.graph.constants if value.const.size > 1] == [DType.I8]


@FORMATS
def test_folding_does_not_undo_it(format):
    model = fake_quantize(format, normal(2, 3), (-1, 1, -1, 1), 256)
    regraft.optimize(model, [PASS, "default"], verify=False)
    assert [value.dtype for value in model.graph.constants if value.const.size == 6] == [DType.I8]


@st.composite
def fake_quantizers(draw):
    shape, random = draw(SHAPES), np.random.default_rng(draw(SEEDS))
    along = tuple(size if draw(st.booleans()) else 1 for size in shape[draw(st.integers(0, len(shape))) :])
    size = draw(st.sampled_from([1e-3, 1, 50]))
    low, high = (f32(sign * size * random.uniform(0.1, 2, along)) for sign in (-1, 1))
    outputs = draw(st.sampled_from([(low, high), (-high, high), (high, low), (0 * low, high), (high, high)]))
    inputs = draw(st.sampled_from([(low, high), (-high, high), (high, low), (low, low)]))
    levels = draw(st.sampled_from([2, 3, 15, 16, 255, 256]) | st.integers(2, 256))
    return f32(size * random.standard_normal(shape)), (*inputs, *outputs), levels


@given(fake_quantizers(), st.sampled_from([9, 11, 13, 19, 21]))
def test_onnx_weights_follow_the_formula(quantizer, opset):
    w, limits, levels = quantizer
    error = rewritten_weight(fake_quantize("onnx", w, limits, levels, opset)) - formula(w, *limits, levels)
    assert (np.abs(error) <= 4 * EPS * np.maximum(np.abs(limits[2]), np.abs(limits[3]))).all()


@FEWER
@given(fake_quantizers(), st.booleans())
def test_ir_weights_are_what_openvino_computed(quantizer, half):
    w, limits, levels = quantizer
    if half:
        w, *limits = (f32(np.float16(array)) for array in (w, *limits))
    model, tolerance = fake_quantize("ir", w, limits, levels, half=half), 4 * EPS * np.abs(limits[2:]).max()
    original, after = model.copy(), rewritten_weight(model)
    np.testing.assert_allclose(after, formula(w, *limits, levels), rtol=0, atol=tolerance)
    # With few levels OpenVINO takes limits along the first two axes only, and keeps to its formula only if they rise.
    along_first_axes = all(size == 1 for size in np.broadcast_shapes(limits[0].shape, (1,) * w.ndim)[2:])
    if levels >= 255 or (along_first_axes and (limits[0] < limits[1]).all()):
        np.testing.assert_allclose(after, weight_of(original), rtol=0, atol=2 * tolerance)


@FORMATS
@pytest.mark.parametrize(
    ("w", "limits", "levels", "reason"),
    [
        ([0.5], (0, 1, 0, 1), 257, "it has 257 levels"),
        ([np.nan], (0, 1, 0, 1), 256, "holds NaN or infinity"),
        ([0.5], (0, np.inf, 0, 1), 256, "holds NaN or infinity"),
        ([0.5], (-3e38, 3e38, 0, 1), 256, "input range overflows"),
        (np.float16([0.5]), (0, 1, 1000, 1001), 256, "not finite in float16"),
        (np.float16([0.3, 1]), (0, 1, 0, 1e-5), 256, "strays from its values"),
    ],
)
def test_fake_quantize_declines(format, w, limits, levels, reason):
    rule = rules.fake_quantize if format == "onnx" else rules.ir_fake_quantize
    assert reason in reasons(fake_quantize(format, w, limits, levels), rule)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("<levels = 1> (w, a, b, a, b)", "it has 1 levels"),
        ("(w, a, b, a, b)", "not a whole number"),
        ('<levels = 4, auto_broadcast = "pdpd"> (w, a, b, a, b)', "by the rule 'pdpd'"),
        ("<levels = 4> (w, a, b)", "does not have 5 inputs"),
        ("<levels = 4> (w, a, b, a, wide)", "does not broadcast"),
        ("<levels = 4> (whole, a, b, a, b)", "not a float"),
        ("<levels = 4> (x, a, b, a, b)", "'x' is not a constant"),
        ("<levels = 4> (w, a, x, a, b)", "'x' is not a constant"),
    ],
)
def test_malformed_and_variable_quantizers_are_declined(node, reason):
    operands = {"a": f32(0), "b": f32(1), "wide": normal(3, 2), "whole": np.int32([1, 2])}
    proto = weight_model(
        f"q = org.openvinotoolkit.FakeQuantize {node}", normal(2), 18, "org.openvinotoolkit", **operands
    )
    assert reason in reasons(regraft.load(proto), rules.fake_quantize)


def with_quantized_activations(reader, levels, limits, before=lambda data: data):
    """reader(before(FakeQuantize(x)), FakeQuantize(w)); `limits` makes the weight's from its least and greatest."""
    x, w = ops13.parameter([1, 8, 4, 4], np.float32), normal(8, 8, 4, 4)
    axes = (0, 2, 3) if reader is transposed_convolution else (1, 2, 3)
    limits = limits(w.min(axes, keepdims=True), w.max(axes, keepdims=True)) * 2
    data = ops13.fake_quantize(x, *map(ops13.constant, f32([0, 2.55] * 2)[:, None]), 256)
    return load_ir([reader(before(data), ops13.fake_quantize(*map(ops13.constant, (w, *limits)), levels))], [x])


def product(data, w):
    return ops13.matmul(data, w, False, True)


def convolution(data, w):
    return ops13.convolution(data, w, [1, 1], [0, 0], [0, 0], [1, 1])


def transposed_convolution(data, w):
    return ops13.convolution_backprop_data(data, w, [1, 1])


RANGES = {
    "any": lambda low, high: (low, high),
    "symmetric": lambda low, high: (-high, high),
    "whole": lambda low, high: (high * f32(-131 / 124), high),
}


@pytest.mark.parametrize(
    ("reader", "levels", "limits", "op"),
    [
        (product, 256, "any", "Add"),
        (product, 256, "whole", "Subtract"),
        (product, 16, "any", "Subtract"),
        (convolution, 256, "any", "Subtract"),
        (convolution, 256, "symmetric", "Subtract"),
        (convolution, 100, "any", "Add"),
        (transposed_convolution, 256, "whole", "Add"),
    ],
)
def test_openvino_computes_the_same_where_activations_are_quantized(reader, levels, limits, op):
    """At its default settings it then computes in integers, and rounds some zero points."""
    model, x = with_quantized_activations(reader, levels, RANGES[limits]), normal(1, 8, 4, 4)
    before = run_ir(model, x)
    assert "a quantizer of activations must stay" in reasons(model, rules.ir_fake_quantize)
    assert apply(model, PASS, verify=True).verification.status == "passed"
    assert ops(model)[:-1] == ["FakeQuantize", "Convert", op, "Multiply"]
    np.testing.assert_allclose(run_ir(model, x), before, atol=1e-4)


def test_a_convolution_of_floats_keeps_its_fractional_zero_point():
    def mixed(data):
        return product(data, normal(4, 4))

    model, x = with_quantized_activations(convolution, 256, RANGES["any"], mixed), normal(1, 8, 4, 4)
    before = run_ir(model, x)
    assert apply(model, PASS).rewrites
    np.testing.assert_allclose(run_ir(model, x), before, atol=1e-4)


@pytest.mark.parametrize(("levels", "limits", "before"), [(256, "any", ops13.relu), (101, "symmetric", ops13.abs)])
def test_a_convolution_that_openvino_might_round_otherwise_is_declined(levels, limits, before):
    model = with_quantized_activations(convolution, levels, RANGES[limits], before)
    assert "might round this convolution otherwise" in reasons(model, rules.ir_fake_quantize)


@pytest.mark.parametrize("reader", ["MatMul", "Gemm"])
def test_onnx_runtime_does_not_round_the_other_factor_of_a_product(reader):
    """At its default settings it would, after a DequantizeLinear."""
    w, x = normal(64, 32), normal(2, 64)
    text = f"""g (float[2, 64] x) => (float[2, 32] y) {{
        q = org.openvinotoolkit.FakeQuantize <levels = 255> (w, a, b, a, b)  y = {reader}(x, q) }}"""
    model = regraft.load(parse(text, 21, domains='"org.openvinotoolkit": 1', w=w, a=f32(-3), b=f32(3)))
    apply(model, PASS)
    (got,) = onnxruntime.InferenceSession(to_proto(model).SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(got, x @ formula(w, -3, 3, -3, 3, 255), atol=1e-4)


# QuantizeLinear


def quantize_linear(w, scale, zero, opset=18, attributes=""):
    both = f"{attributes and f'<{attributes}>'} ({{}}, s{', z' * (zero is not None)})"
    node = f"codes = QuantizeLinear {both.format('w')} q = DequantizeLinear {both.format('codes')}"
    return weight_model(node, w, opset, s=scale, **({} if zero is None else {"z": zero}))


def test_quantize_linear_before_and_after():
    proto = quantize_linear(f32([-300, 0.5, 1.5, 2.5, 300]), f32(1), np.int8(1))
    model = rewritten(proto, [PASS], {"x": np.ones(5, np.float32)}, exact=True)
    assert ops(model) == ["DequantizeLinear", "Mul"]
    assert codes_of(model).array.tolist() == [-128, 1, 3, 3, 127]  # ties are rounded before the odd zero point is added


@given(SHAPES, SEEDS, st.data())
def test_quantize_linear_gives_the_bits_of_onnx_runtime(shape, seed, data):
    random, opset = np.random.default_rng(seed), data.draw(st.sampled_from([10, 13, 19, 21, 23]))
    dtype = data.draw(st.sampled_from([np.float32, np.float16][: 1 + (opset >= 19)]))
    codes = data.draw(st.sampled_from([np.int8, np.uint8, None, np.int16, np.uint16][: 5 if opset >= 21 else 3]))
    kind = data.draw(st.sampled_from(["tensor", "axis", "blocks"][: 1 + (opset >= 13) + (opset >= 21)]))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // 2)
    along, attributes = {
        "tensor": ((), ""),
        "axis": ((shape[axis],), f"axis = {axis}"),
        "blocks": (blocks, f"axis = {axis}, block_size = 2"),
    }[kind if np.prod(blocks) > 1 else "tensor"]
    scale = np.asarray(random.choice([0.25, 0.013, 0.1, 0.004], along), dtype)
    w = (np.rint(random.standard_normal(shape) * 16) / 8).astype(dtype)  # many ties, and some beyond the range
    zero = codes and np.asarray(random.integers(0, 9, along), codes)
    proto = quantize_linear(w, scale, zero, opset, attributes)
    assert "QuantizeLinear" not in ops(rewritten(proto, [PASS], {"x": np.ones(shape, dtype)}, exact=True))


@pytest.mark.parametrize(("opset", "code"), [(21, 13), (23, 12)])
def test_the_opset_decides_the_precision_of_the_division(opset, code):
    proto = quantize_linear(np.float16([1.25]), np.float16(0.1), np.int8(0), opset)
    assert codes_of(rewritten(proto, [PASS], {"x": np.float16([1])}, exact=True)).array.tolist() == [code]


def test_quantize_linear_to_four_bits():
    model = load(
        """g (float[4] x) => (float[4] y) <float[4] w = {-9, 0.4, 2.6, 9}, float s = {1}> {
            codes = QuantizeLinear <output_dtype = 22> (w, s)
            q = DequantizeLinear(codes, s)
            y = Mul(x, q)
        }""",
        opset=21,
    )
    assert rewritten_weight(model).tolist() == [-8, 0, 3, 7]
    assert codes_of(model).dtype is DType.I4


def test_operands_are_followed_through_the_nodes_that_exporters_leave():
    node = "t = Transpose(w) s = Cast <to = 1> (wide) codes = QuantizeLinear(t, s) q = DequantizeLinear(codes, s)"
    proto = weight_model(node, normal(3, 3), wide=np.float64(0.1))
    assert ops(rewritten(proto, [PASS], {"x": normal(3, 3)}, exact=True)) == ["Cast", "DequantizeLinear", "Mul"]


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("(x, s)", "'x' is not a constant"),
        ("(w, nothing)", "its scale is 0"),
        ("<output_dtype = 17> (w, s)", "not an integer type"),
        ("<precision = 10> (w, s)", "a precision of its own"),
        ("<axis = 0> (w, three)", "does not fit"),
    ],
)
def test_quantize_linear_declines(node, reason):
    operands = {"s": f32(0.5), "nothing": f32(0), "three": f32([1, 2, 3])}
    proto = weight_model(f"codes = QuantizeLinear {node} q = DequantizeLinear(codes, s)", normal(2), 23, **operands)
    assert reason in reasons(regraft.load(proto), rules.quantize_linear)


# QONNX


def quant(w, scale, zero, bits, attributes="signed = 1", op="qonnx.custom_op.general.Quant", opset=18):
    node, domain = f"q = {op} <{attributes}> (w, s, z, bits)", op.rpartition(".")[0]
    return weight_model(node, f32(w), opset, domain, s=f32(scale), z=f32(zero), bits=f32(bits))


MODES = {
    "ROUND": decimal.ROUND_HALF_EVEN,
    "HALF_EVEN": decimal.ROUND_HALF_EVEN,
    "CEIL": decimal.ROUND_CEILING,
    "FLOOR": decimal.ROUND_FLOOR,
    "UP": decimal.ROUND_UP,
    "DOWN": decimal.ROUND_DOWN,
    "HALF_UP": decimal.ROUND_HALF_UP,
    "HALF_DOWN": decimal.ROUND_HALF_DOWN,
}


@np.vectorize
def quant_formula(x, scale, zero, bits, signed, narrow, mode):
    shifted = float(f32(x) / f32(scale) + f32(zero))
    low, high = (-(2 ** (bits - 1)) + narrow, 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1 - narrow)
    code = int(decimal.Decimal(float(min(max(shifted, low), high))).to_integral_value(MODES[mode]))
    if signed and bits == 1:
        code = 1 if shifted >= 0 else -1
    return (code - float(zero)) * float(scale)


@pytest.mark.parametrize("domain", ["qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general"])
@pytest.mark.parametrize("name", ["Quant", "IntQuant"])
def test_quant_before_and_after(domain, name):
    model = regraft.load(quant([-9, 0.5, 1.5, 9], 1, 1, 3, "signed = 1, narrow = 1", f"{domain}.{name}"))
    assert rewritten_weight(model).tolist() == [-4, 1, 1, 2]  # the zero point is added before rounding
    assert ops(model) == ["DequantizeLinear", "Mul"]


@given(SHAPES, SEEDS, st.integers(1, 18), st.integers(0, 1), st.integers(0, 1), st.sampled_from(list(MODES)), st.data())
def test_quant_follows_its_formula(shape, seed, bits, signed, narrow, mode, data):
    random = np.random.default_rng(seed)
    along = [size if data.draw(st.booleans()) else 1 for size in shape]
    w, scale = np.rint(random.standard_normal(shape) * 16) / 8, f32(random.choice([0.25, 0.1, 0.001], along))
    zero, opset = data.draw(st.sampled_from([0, 1, -3, 0.5])), data.draw(st.sampled_from([9, 11, 13, 21]))
    attributes = f'signed = {signed}, narrow = {narrow}, rounding_mode = "{mode}"'
    got = rewritten_weight(regraft.load(quant(w, scale, zero, bits, attributes, opset=opset)))
    np.testing.assert_allclose(got, quant_formula(w, scale, zero, bits, signed, narrow, mode), rtol=2 * EPS)


@pytest.mark.parametrize(
    ("scale", "bits", "attributes", "reason"),
    [
        (0, 4, "signed = 1", "its scale is 0"),
        (1, 2.5, "signed = 1", "not a whole number from 1 to 32"),
        (1, 4, 'rounding_mode = "RANDOM"', "rounding mode 'RANDOM'"),
        (1e-10, 32, "signed = 0", "do not fit"),
    ],
)
def test_quant_declines(scale, bits, attributes, reason):
    assert reason in reasons(regraft.load(quant([1], scale, 0, bits, attributes)), rules.qonnx_quant)


def test_initializers_that_are_also_inputs_need_freezing():
    proto = quant([0.4, 1.6], 1, 0, 4, op="onnx.brevitas.Quant", opset=11)
    proto.graph.input.extend(onnx.helper.make_tensor_value_info(t.name, 1, t.dims) for t in proto.graph.initializer)
    model = regraft.load(proto)
    report = apply(model, PASS)
    assert not report.rewrites
    assert "--freeze-initializers" in report.notes[0]
    apply(model, PASS, freeze_initializers=True)
    assert weight_of(model).tolist() == [0, 2]
