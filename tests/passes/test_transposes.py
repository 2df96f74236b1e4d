"""Transposes that cancel through other ops, in both formats. Each case runs at two sizes."""

import re

import numpy as np
import onnx
import openvino as ov
import pytest

import regraft
from support import normal, openvino_models, ops, parse, rewritten
from support.openvino_models import const, layers, opset, parameter, saved

FEEDS = [{"x": normal(2, 3, 5, 6)}, {"x": normal(1, 3, 7, 6)}]
WEIGHTS = {
    "c": normal(3),
    "step": np.float32(0.05),
    "steps": np.float32([0.05, 0.1, 0.2]),
    "zero": np.int8(3),
    "zeros": np.int8([0, 1, -2]),
    "codes": np.int8([5, -7, 100]),
    "twice": np.float32([1, 2, 2, 1]),
    "deeper": np.float32([1, 1, 2, 2]),
    "mix": normal(3, 3),
}
# `a` is x with the channels last, and BACK undoes that. A list of integers is written in place, as $0,-1.
BOTH_FORMATS = {
    "pad": "b = Pad(a, $0,1,0,0,0,0,2,1)  y = BACK(b)",
    "reflecting pad": 'b = Pad<mode = "reflect">(a, $0,1,2,0,0,1,0,0)  y = BACK(b)',
    "concat": "r = Relu(a)  m = Mul(a, c)  b = Concat<axis = -1>(r, m)  y = BACK(b)",
    "split": "p, q = Split<axis = 3>(a, $1,2)  b = Mul(p, q)  y = BACK(b)",
    "two exits": "p, q = Split<axis = 2>(a, $3,3)  y = BACK(p)  z = BACK(q)",
    "slice": "b = Slice(a, $1,-1, $4,-9, $1,-1, $2,-1)  y = BACK(b)",
    "slice of every axis": "b = Slice(a, $0,1,2,0, $9,4,5,2)  y = BACK(b)",
    "slice of the first axes": "b = Slice(a, $0,1,2, $9,4,5)  y = BACK(b)",
    "tile": "b = Tile(a, $1,2,1,3)  y = BACK(b)",
    "gather": "b = Gather<axis = 3>(a, $2,0,0,1)  y = BACK(b)",
    "gather of one channel": "y = Gather<axis = 3>(a, #1)",
    "softmax": "b = Softmax(a)  y = BACK(b)",
    "pooling": "y = ReduceMean<keepdims = 0>(a, $1,2)",
    "pooling that keeps its axes": "m = ReduceMax(a, $1,2)  y = Flatten(m)",
    "a sum over channels": "y = ReduceSum<keepdims = 0>(a, $-1)",
    "a mean of rows": "m = ReduceMean<keepdims = 0>(a, $1)  y = Transpose<perm = [0,2,1]>(m)",
    "resize": 'b = Resize<mode = "linear">(a, "", twice)  y = BACK(b)',
    "a shape reader": "r = Relu(a)  z = Shape(r)  b = Pad(r, $0,1,0,0,0,0,2,1)  y = BACK(b)",
    "a second entry": "n = Neg(x)  o = Transpose<perm = [0,2,3,1]>(n)  s = Softmax(o)  b = Concat<axis = 1>(a, s)"
    "  y = BACK(b)",
}
ONNX_ONLY = {
    "pad of named axes": 'b = Pad(a, $1,2, "", $-2)  y = BACK(b)',
    "argmax": "y = ArgMax<axis = -1, keepdims = 0>(a)",
    "gather of a matrix": "i = Reshape($0,1,2,0, $2,2)  b = Gather<axis = 3>(a, i)"
    "  y = Transpose<perm = [0,3,4,1,2]>(b)",
    "resize to computed sizes": 's = Shape(a)  t = Mul(s, $1,2,3,1)  b = Resize(a, "", "", t)  y = BACK(b)',
    "part of a shape": "z = Shape<start = 1, end = -1>(a)  y = BACK(a)",
    "quantizers": "q = QuantizeLinear(a, step, zero)  b = DequantizeLinear(q, step, zero)  y = BACK(b)",
    "quantizers for each channel": "q = QuantizeLinear<axis = -1>(a, steps, zeros)"
    "  b = DequantizeLinear<axis = 3>(q, steps, zeros)  y = BACK(b)",
    "a quantized bias": "w = DequantizeLinear<axis = 0>(codes, steps, zeros)  b = Add(a, w)  y = BACK(b)",
    "squeeze and excite": "m = ReduceMean<keepdims = 0>(a, $1,2)  g = MatMul(m, mix)  w = Unsqueeze(g, $1,2)"
    "  b = Mul(a, w)  y = BACK(b)",
}
# With the number of Transposes that is left.
KEPT = {
    "nothing undoes it": ("y = Pad(a, $0,1,0,0,0,0,2,1)", 1),
    "another reader needs one": ("r = Relu(a)  z = Tile(r, $1,2,2,1)  b = Softmax(r)  y = BACK(b)", 1),
    "a gather of single elements": ("b = Gather<axis = 2>(a, $2,0,0,1)  y = BACK(b)", 2),
    "a softmax behind a gather": ("g = Gather<axis = 1>(a, $2,0)  b = Softmax(g)  y = BACK(b)", 2),
    "a resize of channels": ('b = Resize<mode = "linear">(a, "", deeper)  y = BACK(b)', 2),
    "a normalization": ("m = ReduceMean(a, $-1)  b = Sub(a, m)  y = BACK(b)", 2),
    "a sum ahead of a step": ("m = ReduceSum<keepdims = 0>(a, $1,2)  y = Floor(m)", 1),
    "an op that depends on the order": ("b = Trilu(a)  y = BACK(b)", 2),
}


def model_of(body, version=18):
    constants = {name: array for name, array in WEIGHTS.items() if re.search(rf"[( ]{name}[,)]", body)}

    def declare(literal):
        numbers = [int(text) for text in literal[2].split(",")]
        constants[name := f"k{len(constants)}"] = np.array(numbers if literal[1] == "$" else numbers[0])
        return name

    body = re.sub(r"([$#])(-?\d+(?:,-?\d+)*)", declare, body).replace("BACK", "Transpose<perm = [0,3,1,2]>")
    text = f"g (float[n, 3, h, 6] x) => () {{ a = Transpose<perm = [0,2,3,1]>(x)  {body} }}"
    proto = parse(text, version, **constants)
    inferred = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph.value_info
    proto.graph.output.extend(info for info in inferred if info.name in ("y", "z"))
    return proto


@pytest.mark.parametrize("name", BOTH_FORMATS | ONNX_ONLY)
def test_they_cancel_in_onnx(name):
    assert "Transpose" not in ops(rewritten(model_of((BOTH_FORMATS | ONNX_ONLY)[name]), None, *FEEDS))


@pytest.mark.parametrize("name", BOTH_FORMATS)
def test_they_cancel_in_ir(name, tmp_path):
    converted = openvino_models.CORE.read_model(model_of(BOTH_FORMATS[name]).SerializeToString(), b"")
    ov.save_model(converted, path := tmp_path / "model.xml", compress_to_fp16=False)
    assert "Transpose" not in layers(openvino_models.rewritten(path, None, *FEEDS))


def test_they_cancel_around_a_strided_slice_of_the_first_axes(tmp_path):
    x = parameter("x", [-1, 3, -1, 6])
    limits = const([0, 1, 4]), const([0, 3, 0]), const([1, 1, -2])
    inner = opset.strided_slice(opset.transpose(x, const([0, 2, 3, 1])), *limits, [1, 0, 0], [1, 0, 1])
    path = saved(tmp_path / "model.xml", [opset.transpose(inner, const([0, 3, 1, 2]))], [x])
    assert "Transpose" not in layers(openvino_models.rewritten(path, None, *FEEDS))


@pytest.mark.parametrize("name", KEPT)
def test_some_stay(name):
    body, left = KEPT[name]
    model = rewritten(model_of(body), None, *FEEDS)
    assert ops(model).count("Transpose") == left
    assert not any(node.op == "Transpose" and node.inputs[0].name in ("y", "z") for node in model.nodes())


def test_a_transpose_never_moves_to_more_data():
    model = rewritten(model_of(KEPT["another reader needs one"][0]), None, *FEEDS)
    assert [node.output.shape[2:] for node in model.nodes() if node.op == "Transpose"] == [(6, 3)]


def test_an_old_softmax_joins_axes_so_they_stay():
    model = rewritten(model_of("b = Softmax<axis = 2>(a)  y = BACK(b)", version=11), None, *FEEDS)
    assert ops(model).count("Transpose") == 2


def test_only_exact_ops_are_passed_when_that_is_asked_for():
    for name, left in (("pad", 0), ("pooling", 1)):
        model = rewritten(model_of(BOTH_FORMATS[name]), None, *FEEDS, exact=True, numerics="exact")
        assert ops(model).count("Transpose") == left


def test_the_rewrite_passes_verification():
    report = regraft.optimize(regraft.load(model_of(BOTH_FORMATS["a shape reader"])))
    assert report.rules_fired["cancel-transposes", "cancel_transposes"] == 1


def strided(a):
    return opset.strided_slice(
        a, const([0, 1, 0, 1]), const([0, 4, 0, 3]), const([1, 2, 1, 1]), begin_mask=[1, 0, 1, 0], end_mask=[1, 0, 1, 0]
    )


def fake_quantized(a):
    high = const([1, 2, 3], np.float32)
    return opset.fake_quantize(a, const(-1, np.float32), high, const(-1, np.float32), high, 256)


def interpolated(a):
    return opset.interpolate(a, const([8, 12]), "nearest", "sizes", axes=const([1, 2]))


@pytest.mark.parametrize("between", [strided, fake_quantized, interpolated])
@pytest.mark.parametrize("f16", [False, True])
def test_the_layers_of_tensorflow_models(between, f16, tmp_path):
    x = parameter("x", [-1, 3, -1, 6])
    a = opset.add(opset.transpose(x, const([0, 2, 3, 1])), const(normal(3)))
    path = saved(tmp_path / "model.xml", [opset.transpose(between(a), const([0, 3, 1, 2]))], [x], f16=f16)
    assert "Transpose" not in layers(openvino_models.rewritten(path, None, *FEEDS))


def test_the_limits_of_a_fake_quantize_stay_on_the_second_axis(tmp_path):
    x = parameter("x", [2, 5, 3, 6])
    high = const([[[1]], [[2]], [[3]]], np.float32)
    inner = opset.fake_quantize(opset.transpose(x, const([0, 2, 1, 3])), const(0, "f"), high, const(0, "f"), high, 256)
    path = saved(tmp_path / "model.xml", [opset.transpose(inner, const([0, 2, 1, 3]))], [x])
    assert not regraft.optimize(regraft.load(path), ["cancel-transposes"], verify=False).rewrites


def test_no_transpose_is_moved_in_ir(tmp_path):
    x = parameter("x", [-1, 3, -1, 6])
    inner = opset.softmax(opset.transpose(x, const([0, 2, 3, 1])), 3)
    path = saved(tmp_path / "model.xml", [opset.transpose(inner, const([0, 3, 1, 2])), inner], [x])
    assert not regraft.optimize(regraft.load(path), ["cancel-transposes"], verify=False).rewrites
