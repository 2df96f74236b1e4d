import numpy as np
import pytest

from regraft_passes.linear import PASSES, batch_norm, padding, products, scales, siblings
from support import load, normal, reasons
from support.rule_cases import Case, label

IMAGE, ROWS, TOKENS = "float[n,4,4,4] x", "float[n,4] x", "float[n,3,4] x"
KERNEL, GROUPED, MATRIX, VECTOR = normal(4, 4, 3, 3) / 4, normal(4, 2, 3, 3) / 4, normal(4, 4), normal(4)
CHANNELS = normal(4, 1, 1)
STATISTICS = {"g": normal(4, seed=1), "h": normal(4, seed=2), "m": normal(4, seed=3), "v": abs(normal(4, seed=4)) + 1}
NORM = "BatchNormalization({}, g, h, m, v)".format
AROUND = (0, 0, 1, 0, 0, 0, 1, 2)


def conv(body, inputs=IMAGE, **changed):
    return Case(body, inputs, **{"w": KERNEL, "b": VECTOR, "s": CHANNELS, "pads": AROUND, **STATISTICS, **changed})


def dense(body, inputs=ROWS, **changed):
    return Case(body, inputs, **{"w": MATRIX, "b": VECTOR, "s": normal(4, seed=5), **STATISTICS, **changed})


def half(body, **constants):
    return Case(body, "float16[1,2,1,1] x", **constants)


def quantized(body):
    return dense("d = DequantizeLinear(q, step) " + body, q=np.ones((4, 4), np.int8), step=0.1)


def integer_conv(reader, fill):
    constants = {"w": np.arange(8, dtype=np.uint8).reshape(2, 1, 2, 2), "s": np.float32(0.1), "pads": (0, 0, 1, 0) * 2}
    return Case(f"t = Pad(x, pads, f) y = {reader}", "uint8[2,1,3,3] x", f=fill, z=7, **constants)


def batched(other):
    body = "a = Reshape(x, rows) b = Reshape(k, rows) p = MatMul(a, b) y = Reshape(p, to)"
    return Case(body, f"float[2,3,4,4] x, float[{other},4,4] k", rows=(6, 4, 4), to=(2, 3, 4, 4))


FIRES = [
    (padding.pad_into_integer_conv, integer_conv("ConvInteger(t, w, z)", 7), "ConvInteger"),
    (padding.pad_into_integer_conv, integer_conv("QLinearConv(t, s, z, w, s, z, s, z)", 7), "QLinearConv"),
    (products.product_of_regrouped, batched("2,3"), "MatMul"),
    (scales.scale_after_layer, conv("t = Conv(x, w, b) y = Mul(s, t)"), "Conv"),
    (scales.scale_after_layer, conv("t = Conv<group=2>(x, w) y = Sub(s, t)", w=GROUPED), "Conv"),
    (scales.scale_after_layer, conv("t = ConvTranspose<group=2>(x, w, b) y = Mul(t, s)", w=GROUPED), "ConvTranspose"),
    (scales.scale_after_layer, conv("t = Conv(x, w) u = Transpose<perm=[0,2,3,1]>(t) y = Mul(u, b)"), "Conv Transpose"),
    (scales.scale_after_layer, dense("t = Gemm<alpha=2.0, beta=0.5, transB=1>(x, w, b) y = Mul(t, s)"), "Gemm"),
    (scales.scale_after_layer, dense("t = Gemm(x, w, b) y = Mul(t, s)", "float[4,4] x", b=normal(4, 1)), "Gemm"),
    (
        scales.scale_after_layer,
        dense("t = MatMul(x, w) u = Add(t, b) r = Reshape(u, to) y = Div(r, s)", TOKENS, to=(0, 3, 2, 2), s=3),
        "MatMul Add Reshape",
    ),
    (scales.shift_after_layer, conv("t = Conv(x, w, b) y = Sub(t, s)"), "Conv"),
    (scales.shift_after_layer, dense("t = Gemm<alpha=2.0, beta=0.5>(x, w, b) y = Add(t, s)"), "Gemm"),
    (scales.step_before_layer, conv("t = Mul(x, s) y = Conv<pads=[1,1,1,1], group=2>(t, w)", w=GROUPED), "Conv"),
    (scales.step_before_layer, conv("t = Sub(x, s) y = Conv<group=2, strides=[2,1]>(t, w, b)", w=GROUPED), "Conv"),
    (scales.step_before_layer, conv("t = Mul(x, s) y = ConvTranspose<group=2>(t, w)", w=GROUPED), "ConvTranspose"),
    (scales.step_before_layer, dense("t = Sub(s, x) y = Gemm<alpha=2.0, beta=0.5, transB=1>(t, w, b)"), "Gemm"),
    (
        scales.step_before_layer,
        dense("t = Add(x, s) y = Gemm<transA=1>(t, w)", "float[4,4] x", s=normal(4, 1)),
        "Gemm",
    ),
    (scales.step_before_layer, dense("t = Add(x, s) u = MatMul(t, w) y = Add(u, b)", TOKENS), "MatMul Add"),
    (scales.scale_past_shift, conv("t = Mul(x, s) u = Add(t, c) y = Conv<pads=[1,1,1,1]>(u, w)", c=0.5), "Add Conv"),
    (batch_norm.batch_norm_after_layer, conv(f"t = Conv(x, w, b) y = {NORM('t')}"), "Conv"),
    (batch_norm.batch_norm_after_layer, conv(f"t = Conv(x, w) y = {NORM('t')}", opset=7), "Conv"),
    (
        batch_norm.batch_norm_after_layer,
        conv(f"t = ConvTranspose<group=2>(x, w) y = {NORM('t')}", w=GROUPED),
        "ConvTranspose",
    ),
    (batch_norm.batch_norm_after_layer, dense(f"t = Gemm<alpha=2.0, beta=0.5>(x, w, b) y = {NORM('t')}"), "Gemm"),
    (batch_norm.batch_norm_after_layer, dense(f"t = MatMul(x, w) y = {NORM('t')}"), "Gemm"),
    (batch_norm.batch_norm_before_layer, conv(f"t = {NORM('x')} y = Conv(t, w)"), "Conv"),
    (batch_norm.step_after_batch_norm, conv(f"t = {NORM('x')} u = Mul(t, s) y = Add(u, s)"), "BatchNormalization"),
    (batch_norm.step_before_batch_norm, conv(f"t = Mul(x, s) u = Add(t, s) y = {NORM('u')}"), "BatchNormalization"),
    (padding.pad_into_conv, conv("t = Pad(x, pads) y = Conv<pads=[1,0,0,1], strides=[2,2]>(t, w, b)"), "Conv"),
    (
        padding.pad_into_conv,
        conv('t = Pad<pads=[0,0,1,0,0,0,1,2]>(x) y = Conv<auto_pad="VALID">(t, w)', opset=9),
        "Conv",
    ),
    (padding.pad_into_conv, conv("t = Pad(x, pads, , axes) y = Conv(t, w)", pads=(1, 2), axes=(-1,)), "Conv"),
    (padding.pad_into_average_pool, conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[3,3]>(t)"), "AveragePool"),
    (
        padding.pad_into_average_pool,
        conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[6,3], strides=[2,2]>(t)"),
        "AveragePool",
    ),
    (padding.pad_into_max_pool, conv("t = Pad(x, pads, f) y = MaxPool<kernel_shape=[3,3]>(t)", f=-np.inf), "MaxPool"),
    (products.product_plus_term, dense("t = MatMul(x, w) y = Add(b, t)"), "Gemm"),
    (products.product_plus_term, dense("t = Gemm<beta=0.0, transB=1>(x, w) y = Add(t, x)"), "Gemm"),
    (products.transpose_into_gemm, dense("t = Transpose(x) y = MatMul(t, x)"), "Gemm"),
    (products.transpose_into_gemm, dense("t = Transpose(x) y = MatMul(x, t)"), "Gemm"),
    (products.transpose_into_gemm, dense("t = Transpose(x) y = Gemm<transA=1, beta=2.0>(t, w, b)"), "Gemm"),
    (
        products.product_of_flattened,
        dense(
            "t = Reshape(x, flat) u = Gemm(t, w, b) y = Reshape(u, to)", "float[2,3,4] x", flat=(-1, 4), to=(2, 3, 4)
        ),
        "MatMul Add",
    ),
    (
        siblings.biased_siblings,
        dense("p = MatMul(x, w) y = Add(p, b) q = MatMul(x, u) z = Add(s, q)", TOKENS, outputs="y z", u=MATRIX.T),
        "MatMul Add Split",
    ),
    (
        siblings.plain_siblings,
        dense("p = MatMul(x, w) q = MatMul(x, u) r = MatMul(x, w)", TOKENS, outputs="p q r", opset=11, u=normal(4, 2)),
        "MatMul Split",
    ),
]

DECLINES = [
    (padding.pad_into_integer_conv, integer_conv("ConvInteger(t, w, z)", 0), "does not fill with 7"),
    (products.product_of_regrouped, batched("3,2"), "same batch axes"),
    (scales.scale_after_layer, conv("t = Conv<pads=[1,1,1,1]>(x, w) y = Mul(t, b)"), "runs along axis 3"),
    (scales.scale_after_layer, conv("t = Conv(x, w) y = Mul(t, s)", outputs="y t"), "also an output"),
    (scales.scale_after_layer, conv("t = Conv(x, w) y = Mul(t, s)", w=KERNEL * np.inf), "weight is not finite"),
    (scales.scale_after_layer, dense("t = Gemm<beta=0.0>(x, w, b) y = Mul(t, s)", b=np.inf), "bias is not finite"),
    (scales.scale_after_layer, half("t = Conv(x, w) y = Mul(t, s)", w=[[[[300]], [[1]]]], s=300), "overflow float16"),
    (
        scales.scale_after_layer,
        half("t = Conv<group=2>(x, w) y = Mul(t, s)", w=[[[[1]]], [[[1e-3]]]], s=1e-3),
        "underflow float16",
    ),
    (
        scales.scale_after_layer,
        conv("t = Conv(x, w) y = Mul(t, s) z = Conv(x, w, b)", outputs="y z", w=normal(64, 4, 3, 3), s=2, b=normal(64)),
        "hold it twice",
    ),
    (scales.shift_after_layer, conv("t = Conv<pads=[1,1,1,1]>(x, w) y = Sub(t, b)"), "runs along axis 3"),
    (scales.shift_after_layer, quantized("t = Gemm(x, d) y = Add(t, b)"), "quantized operand"),
    (scales.step_before_layer, conv("t = Add(x, s) y = Conv<pads=[0,0,0,1]>(t, w)"), "were not shifted"),
    (scales.step_before_layer, conv('t = Add(x, s) y = Conv<auto_pad="SAME_UPPER">(t, w)'), "were not shifted"),
    (scales.step_before_layer, conv("t = Add(x, s) y = ConvTranspose(t, w)"), "were not shifted"),
    (scales.step_before_layer, conv("t = Mul(x, s) y = Conv(t, w)", "float[1,1,4,4] x"), "4 numbers for 1 channels"),
    (scales.step_before_layer, dense("t = Sub(x, s) y = MatMul(t, w)", s=1e6), "cancel digits"),
    (scales.step_before_layer, dense("t = Sub(x, s) y = MatMul(t, w)", s=100, w=MATRIX * 1000), "cancel digits"),
    (scales.step_before_layer, dense("t = Add(x, s) y = MatMul(t, w)", TOKENS), "no bias"),
    (
        scales.step_before_layer,
        dense("r = Sqrt(x) q = Div(x, r) t = Mul(q, s) u = Add(t, b) y = MatMul(u, w)"),
        "ends a normalization",
    ),
    (
        scales.step_before_layer,
        dense("e = Erf(x) p = Add(e, one) q = Mul(x, p) t = Mul(q, s) y = MatMul(t, w)", one=1, s=0.5),
        "part of a Gelu",
    ),
    (scales.scale_past_shift, conv("t = Mul(x, s) u = Add(t, s) y = Conv(u, w)"), "take the shift as well"),
    (scales.scale_past_shift, conv("t = Mul(x, c) u = Add(t, s) y = Conv<pads=[1,1,1,1]>(u, w)", c=0), "scale is zero"),
    (
        scales.scale_past_shift,
        half("t = Mul(x, c) u = Add(t, c) y = Conv<pads=[1,1,1,1]>(u, w)", w=[[[[1]], [[1]]]], c=0.5),
        "could overflow",
    ),
    (
        batch_norm.batch_norm_after_layer,
        conv("t = Conv(x, w) y, p, q = BatchNormalization<training_mode=1>(t, g, h, m, v)"),
        "training mode",
    ),
    (batch_norm.batch_norm_after_layer, conv(f"t = Conv(x, w) y = {NORM('t')}", v=[-1] * 4), "not positive"),
    (batch_norm.batch_norm_after_layer, conv(f"t = Conv(x, w) y = {NORM('t')}", m=[np.nan] * 4), "finite number"),
    (
        batch_norm.batch_norm_after_layer,
        dense(f"t = MatMul(x, w) u = Add(t, b) y = {NORM('u')}", "float[2,4,4] x"),
        "runs along axis 1",
    ),
    (
        batch_norm.batch_norm_after_layer,
        half(f"t = Conv(x, w) y = {NORM('t')}", w=[[[[300]], [[1]]]], g=[1], h=[0], m=[0], v=[0]),
        "overflow float16",
    ),
    (batch_norm.batch_norm_before_layer, conv(f"t = {NORM('x')} y = Conv<pads=[1,1,1,1]>(t, w)"), "were not shifted"),
    (batch_norm.step_after_batch_norm, conv(f"t = {NORM('x')} y = Mul(t, b)"), "runs along axis 3"),
    (batch_norm.step_before_batch_norm, conv(f"t = Mul(x, s) y = {NORM('t')}", s=0), "scale is zero"),
    (padding.pad_into_conv, conv("t = Pad(x, pads, f) y = Conv(t, w)", f=1), "does not fill with 0"),
    (padding.pad_into_conv, conv('t = Pad<mode="edge">(x, pads) y = Conv(t, w)'), "mode='edge'"),
    (padding.pad_into_conv, conv("t = Pad(x, pads) y = Conv(t, w)", pads=(0, 0, -1, 0, 0, 0, 1, 0)), "crops"),
    (padding.pad_into_conv, conv("t = Pad(x, pads) y = Conv(t, w)", pads=(1, 0, 0, 0, 0, 0, 0, 0)), "the batch"),
    (padding.pad_into_conv, conv('t = Pad(x, pads) y = Conv<auto_pad="SAME_UPPER">(t, w)'), "its own padding"),
    (
        padding.pad_into_average_pool,
        conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[4,4], pads=[1,1,1,1]>(t)"),
        "does not count",
    ),
    (padding.pad_into_average_pool, conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[2,2]>(t)"), "padding alone"),
    (
        padding.pad_into_average_pool,
        conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[3,3], ceil_mode=1>(t)"),
        "padding alone",
    ),
    (
        padding.pad_into_average_pool,
        conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[3,3]>(t)", "float[1,4,4,width] x"),
        "could be empty",
    ),
    (
        padding.pad_into_average_pool,
        conv("t = Pad(x, pads) y = AveragePool<kernel_shape=[7,3], strides=[2,2]>(t)"),
        "larger than the padded image",
    ),
    (padding.pad_into_max_pool, conv("t = Pad(x, pads) y = MaxPool<kernel_shape=[3,3]>(t)"), "does not fill with -inf"),
    (
        padding.pad_into_max_pool,
        conv("t = Pad(x, pads, f) y, i = MaxPool<kernel_shape=[3,3]>(t)", f=-np.inf),
        "indices",
    ),
    (products.product_plus_term, Case("t = MatMul(x, x) y = Add(t, x)", "int64[2,2] x"), "has type int64"),
    (products.product_plus_term, dense("t = MatMul(x, w) y = Add(t, b)", TOKENS), "needs rank 2"),
    (products.product_plus_term, dense("t = MatMul(x, w) y = Add(t, c)", ROWS + ", float[k,4] c"), "result larger"),
    (products.product_plus_term, quantized("t = MatMul(x, d) y = Add(t, b)"), "quantized operand"),
    (products.transpose_into_gemm, dense("t = Transpose<perm=[0,1]>(x) y = Gemm(t, w)"), "moves nothing"),
    (products.transpose_into_gemm, quantized("t = Transpose(d) y = MatMul(x, t)"), "quantized operand"),
    (
        products.product_of_flattened,
        dense(
            "t = Reshape(x, flat) u = Gemm(t, w, b) y = Reshape(u, to)", "float[2,3,4] x", flat=(-1, 4), to=(3, 2, 4)
        ),
        "does not provably restore",
    ),
    (
        products.product_of_flattened,
        dense(
            "t = Reshape(x, flat) u = Gemm(t, w, b) y = Reshape(u, to)", "float[2,4,2] x", flat=(-1, 4), to=(2, 2, 4)
        ),
        "not provably the last axis",
    ),
    (
        products.product_of_flattened,
        dense(
            "t = Reshape(x, flat) u = Gemm(t, w, b) y = Reshape(u, to)",
            "float[2,2,4] x",
            b=MATRIX,
            flat=(-1, 4),
            to=(2, 2, 4),
        ),
        "from row to row",
    ),
    (
        siblings.biased_siblings,
        dense("p = MatMul(x, w) y = Add(p, b) q = MatMul(x, w) z = Add(s, q)", TOKENS, outputs="y z", s=[1]),
        "one number for each column",
    ),
    (siblings.plain_siblings, dense("p = MatMul(x, w) q = MatMul(x, w)", outputs="p q"), "only 2 of 3"),
    (
        siblings.plain_siblings,
        dense("p = MatMul(x, w) q = MatMul(x, w) r = MatMul(x, w) y = Add(p, b) z = Add(q, b)", outputs="y z r"),
        "biases can be joined",
    ),
]


@pytest.mark.parametrize(("rule", "case", "expected"), FIRES, ids=label)
def test_rule_fires_and_keeps_results(rule, case, expected):
    case.check_becomes([item.name for item in PASSES], rule, expected, edges=False)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINES, ids=label)
def test_rule_declines(rule, case, reason):
    case.check_declined(rule, reason)


def test_every_rule_has_a_case():
    assert {rule for rule, _, _ in FIRES} == {rule for item in PASSES for rule in item.steps}


def test_gemm_of_a_higher_rank_is_left_alone():
    text = "g (float[2, 3, 3] x) => (float[2, 3, 3] y) { p = Gemm(x, w)  s = Add(p, rows)  y = Mul(s, rows) }"
    model = load(text, opset=29, w=normal(3, 3), rows=normal(3, 1))
    assert "does not provably multiply two matrices" in reasons(model, scales.shift_after_layer)
