"""Valid rewrites that would cost time in ONNX Runtime. Each has a near twin that gains, and is made."""

import numpy as np
import onnx
import onnxruntime
import pytest

from regraft.dialects.onnx import to_proto
from regraft_passes.fusions.activations import softmax
from regraft_passes.layout.chains import layout_chain
from regraft_passes.layout.elementwise import implied_broadcast
from regraft_passes.layout.indexing import rolled
from regraft_passes.linear.products import product_of_flattened
from regraft_passes.linear.scales import step_before_layer
from support import normal, ops, parse, rewritten
from support.rule_cases import Case, label


def broadcast(narrow, wide):
    return Case("s = Shape(x)  e = Expand(c, s)  y = Mul(x, e)", f"float[{wide}] x, float[{narrow}] c")


def written_softmax(shape):
    body = "m = ReduceMax(x, axes)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, axes)  y = Div(e, s)"
    return Case(body, f"float[{shape}] x", axes=(1,))


def roll(block):
    body = "a = Slice(x, two, end, one)  b = Slice(x, zero, two, one)  y = Concat<axis = 1>(a, b)"
    return Case(body, f"float[n,5,{block}] x", zero=(0,), one=(1,), two=(2,), end=(5,))


def dense_rows(width):
    body = "r = Reshape(x, flat)  p = Gemm(r, w, b)  y = Reshape(p, back)"
    return Case(body, "float[n,4,8] x", flat=(-1, 8), back=(-1, 4, width), w=normal(8, width), b=normal(width))


def shifted_product(width):
    return Case("s = Add(x, t)  y = MatMul(s, w)", "float[n,2] x", t=normal(2), w=normal(2, width))


def two_transposes(perm):
    body = f"t = Transpose<perm = [0, 2, 1]>(x)  r = Reshape(t, cut)  y = Transpose<perm = [{perm}]>(r)"
    return Case(body, "float[2,16,64] x", cut=(2, 8, 8, 16))


@pytest.mark.parametrize(
    ("rule", "slower", "quicker", "expected"),
    [
        (implied_broadcast, broadcast("3", "n,8,3"), broadcast("128", "n,8,128"), "Mul"),
        (implied_broadcast, broadcast("8,1", "n,8,3"), broadcast("n,8,1", "n,8,3"), "Mul"),
        (implied_broadcast, broadcast("n,1,4", "n,8,4"), broadcast("2,1,4", "2,8,4"), "Mul"),
        (softmax, written_softmax("n,4,8,8"), written_softmax("n,4,2"), "Softmax"),
        (rolled, roll(16), roll(32), "Gather"),
        (product_of_flattened, dense_rows(32), dense_rows(128), "MatMul Add"),
        (step_before_layer, shifted_product(64), shifted_product(4), "Gemm"),
        (layout_chain, two_transposes("0, 2, 1, 3"), two_transposes("1, 2, 0, 3"), "Transpose Reshape"),
    ],
    ids=label,
)
def test_a_rule_declines_where_its_result_is_slower(rule, slower, quicker, expected):
    slower.check_declined(rule, "slower")
    quicker.check_becomes(None, rule, expected, edges=False)


def test_a_transpose_is_not_moved_up_to_one_that_it_would_slow_down():
    body = """a = Transpose<perm = [0, 2, 1, 3, 4]>(x)  b = Reshape(a, heads)
        c = Transpose<perm = [0, 2, 3, 1]>(b)  y = Reshape(c, rows)"""
    case = Case(body, "float[4,3,4,3,16] x", heads=(16, 9, 2, 8), rows=(32, 8, 9))
    assert ops(rewritten(case.proto(), None, *case.feeds(False))) == ["Transpose", "Reshape"] * 2


def kernels(proto, folder):
    """The ops that ONNX Runtime is left with after its own optimizations."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(folder / "inside.onnx"), 4
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return [node.op_type for node in onnx.load(folder / "inside.onnx").graph.node]


def bert_block():
    heads = "".join(
        f"{x}0 = MatMul(n, w{x})  {x}1 = Add({x}0, b{x})  {x}2 = Reshape({x}1, heads)  "
        f"{x} = Transpose<perm = [0, 2, {order}]>({x}2)  "
        for x, order in (("q", "1, 3"), ("k", "3, 1"), ("v", "1, 3"))
    )
    text = f"""g (float[b, s, 16] x, int64[b, s] mask) => (float[b, s, 16] y) <float one = {{1}}, float two = {{2}},
        float low = {{-10000}}, float tiny = {{0.00001}},
        int64[4] heads = {{0, 0, 4, 4}}, int64[3] back = {{0, 0, 16}}> {{
        mean = ReduceMean<axes = [-1]>(x)  d = Sub(x, mean)  square = Pow(d, two)  var = ReduceMean<axes = [-1]>(square)
        safe = Add(var, tiny)  root = Sqrt(safe)  unit = Div(d, root)  wide = Mul(unit, bg)  n = Add(wide, bh)
        m1 = Unsqueeze<axes = [1]>(mask)  m2 = Unsqueeze<axes = [2]>(m1)  m3 = Cast<to = 1>(m2)
        m4 = Sub(one, m3)  m5 = Mul(m4, low)  {heads}
        s0 = MatMul(q, k)  s1 = Div(s0, two)  s2 = Add(s1, m5)  p = Softmax<axis = 3>(s2)  c0 = MatMul(p, v)
        c1 = Transpose<perm = [0, 2, 1, 3]>(c0)  c2 = Reshape(c1, back)  o0 = MatMul(c2, wo)  o1 = Add(o0, bo)
        y = Add(o1, n) }}"""
    weights = {f"w{x}": normal(16, 16, seed=seed) for seed, x in enumerate("qkvo")}
    biases = {f"b{x}": normal(16, seed=seed) for seed, x in enumerate("qkvogh")}
    return parse(text, opset=11, **weights, **biases)


def quantized_product(cut, outputs="y"):
    body = f"q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  w = DequantizeLinear(codes, s, centre)  {cut}"
    limits = {"zero": (0,), "one": (1,), "two": (2,)}
    numbers = {"s": 0.1, "z": np.uint8(128), "centre": np.int8(0), "codes": np.int8(normal(8, 8) * 20)}
    return Case(body, "float[n,2,8] x", outputs, opset=13, **limits, **numbers).proto()


_FIRST = "a = Slice(d, zero, one, one)  "
_SCALED = "t = Transpose(k)  p = MatMul(x, t)  y = Mul(p, s)"


@pytest.mark.parametrize(
    ("kernel", "proto"),
    [
        ("Attention", bert_block()),
        ("FusedMatMul", Case(_SCALED, "float[n,8] x, float[m,8] k", s=0.3).proto()),
        ("MatMulIntegerToFloat", quantized_product(f"{_FIRST}r = Squeeze(a, one)  y = MatMul(r, w)")),
        (
            "MatMulIntegerToFloat",
            quantized_product(f"{_FIRST}b = Slice(d, one, two, one)  y = MatMul(a, w)  v = MatMul(b, w)", "y v"),
        ),
    ],
    ids=label,
)
def test_the_runtime_still_finds_what_it_fused(kernel, proto, tmp_path):
    before = kernels(proto, tmp_path)
    assert kernel in before
    assert kernels(to_proto(rewritten(proto, None)), tmp_path) == before
