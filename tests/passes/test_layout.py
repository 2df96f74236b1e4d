"""Size computations and layout ops. Each case runs at several dynamic sizes, 0 and 1 among them."""

import re

import numpy as np
import onnx
import pytest

from support import normal, ops, parse, rewritten

SIZES = [(2, 5), (1, 1), (4, 4), (0, 3), (3, 0)]
# A constant is written in place, as in Reshape(x, $0,-1) for a list and Gather(x, #1) for a scalar.
CASES = {
    "a computed target is constant": (
        "s = Shape(x)  a = Gather(s, #0)  b = Unsqueeze(a, $0)  c = Gather(s, $1)"
        "  t = Concat<axis = 0>(b, c, $2,8)  y = Reshape(x, t)",
        "Reshape",
    ),
    "no -1 beside a size that may be 0": (
        "n = Shape<end = 1>(x)  m = Shape<start = 1, end = 2>(x)  k = Mul(m, $16)  t = Concat<axis = 0>(n, k)"
        "  y = Reshape<allowzero = 1>(x, t)",
        "Shape Shape Mul Concat Reshape",
    ),
    "sizes come from the earliest value": ("r = Relu(x)  e = Exp(r)  y = Shape(e)", "Shape"),
    "a size is computed once": (
        "r = Relu(x)  s = Shape(x)  t = Shape(r)  a = Gather(s, #1)  b = Gather(t, #1)  y = Add(a, b)",
        "Shape Gather Add",
    ),
    "a dynamic size is not its upper limit": (
        "a = Slice(x, $0, $4, $1)  s = Shape(a)  y = Gather(s, #1)",
        "Slice Shape Gather",
    ),
    "a limit near the end is constant": ("m = Shape<start = 1, end = 2>(x)  y = Slice(x, $1, m, $1)", "Slice"),
    "transposes cancel": ("a = Transpose<perm = [1,2,0]>(x)  b = Transpose<perm = [2,0,1]>(a)  y = Neg(b)", "Neg"),
    "transposes merge": ("a = Transpose<perm = [1,2,0]>(x)  y = Transpose<perm = [1,2,0]>(a)", "Transpose"),
    "transposes cancel through elementwise ops": (
        "a = Transpose<perm = [0,2,1]>(x)  b = Relu(a)  c = Mul(b, a)  y = Transpose<perm = [0,2,1]>(c)",
        "Relu Mul",
    ),
    "and through a softmax": (
        "a = Transpose<perm = [0,2,1]>(x)  b = LogSoftmax<axis = 1>(a)  y = Transpose<perm = [0,2,1]>(b)",
        "LogSoftmax",
    ),
    "reshapes merge": ("a = Unsqueeze(x, $-1)  b = Unsqueeze(a, $0)  y = Squeeze(b, $4)", "Unsqueeze"),
    "a chain needs three nodes at most": (
        "a = Reshape(x, $0,0,2,8)  b = Transpose<perm = [0,2,1,3]>(a)  c = Unsqueeze(b, $0)"
        "  y = Transpose<perm = [0,1,2,4,3]>(c)",
        "Reshape Transpose Unsqueeze",
    ),
    "slices merge": ("a = Slice(x, $2, $14, $2, $2)  b = Slice(a, $1, $5, $-1)  y = Slice(b, $1, $9, $0)", "Slice"),
    "a reversing slice stays": ("a = Slice(x, $-1, $-99, $2, $-1)  y = Slice(a, $1, $5, $2)", "Slice Slice"),
    "a slice takes back a part": ("r = Relu(x)  c = Concat<axis = 2>(x, r)  y = Slice(c, $16, $32, $2)", "Relu"),
    "concats merge": ("a = Concat<axis = 1>(x, x)  y = Concat<axis = -2>(a, x)", "Concat"),
    "a split is joined again": ("a, b = Split<axis = 2>(x, $4,12)  c = Concat<axis = 2>(a, b)  y = Neg(c)", "Neg"),
    "but not in another order": ("a, b = Split<axis = 2>(x, $4,12)  y = Concat<axis = 2>(b, a)", "Split Concat"),
    "slices become a split": ("a = Slice(x, $8, $16, $2)  b = Slice(x, $0, $8, $2)  y = Sub(a, b)", "Split Sub"),
    "a reduction keeps its axis": ("a = ReduceSum<keepdims = 0>(x, $2)  y = Unsqueeze(a, $2)", "ReduceSum"),
    "an expand is implied": ("s = Shape(x)  r = ReduceSum(x, $2)  e = Expand(r, s)  y = Sub(x, e)", "ReduceSum Sub"),
    "a sum of one element": ("a = Slice(x, $3, $4, $2)  b = ReduceSum(a, $-1)  y = Neg(b)", "Slice Neg"),
    "a fill takes in arithmetic": (
        "s = Shape(x)  f = ConstantOfShape<value = int64[1] {3}>(s)  g = Sub(#1, f)  y = Cast<to = 1>(g)",
        "Shape ConstantOfShape",
    ),
    "nothing is padded": ("a = Pad(x, $0,0,0,0,0,0)  y = Neg(a)", "Neg"),
}


def model_of(body):
    constants = {}

    def declare(literal):
        numbers = [int(text) for text in literal[2].split(",")]
        constants[name := f"k{len(constants)}"] = np.array(numbers if literal[1] == "$" else numbers[0])
        return name

    body = re.sub(r"([$#])(-?\d+(?:,-?\d+)*)", declare, body)
    proto = parse(f"g (float[n, m, 16] x) => () {{ {body} }}", **constants)
    inferred = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph.value_info
    proto.graph.output.extend(info for info in inferred if info.name == "y")
    return proto


@pytest.mark.parametrize("name", CASES)
def test_the_default_pipeline_leaves(name):
    body, expected = CASES[name]
    model = rewritten(model_of(body), None, *({"x": normal(n, m, 16)} for n, m in SIZES), exact=True)
    assert sorted(ops(model)) == sorted(expected.split())


def test_a_size_is_positive_where_a_reshape_would_fail_on_0():
    """PyTorch's exporter swaps the last two axes of attention's keys this way."""
    body = "n = Shape<end = 1>(x)  m = Shape<start = 1, end = 2>(x)  s = Concat<axis = 0>($-1, m, $16)"
    body += "  t = Concat<axis = 0>(n, $1,16, m)  k = Unsqueeze(x, $1)  a = Reshape(k, s)"
    body += "  b = Transpose<perm = [0,2,1]>(a)  y = Reshape(b, t)"
    model = rewritten(model_of(body), None, *({"x": normal(n, m, 16)} for n, m in SIZES if m), exact=True)
    assert sorted(ops(model)) == ["Transpose", "Unsqueeze"]


@pytest.mark.parametrize(("number", "left"), [(0, 1), (1, 5)])
def test_a_recurrent_layer_needs_no_zero_state(number, left):
    text = f"""g (float[n, m, 16] x) => (float[1, m, 2] y) <int64[1] two = {{2}}> {{
        m = Shape<start = 1, end = 2>(x)  s = Concat<axis = 0>(two, m, two)
        f = ConstantOfShape<value = float[1] {{{number}}}>(s)  h, c = Split<num_outputs = 2>(f)
        "", y = LSTM<hidden_size = 2>(x, w, r, "", "", h, c) }}"""
    model = rewritten(parse(text, w=normal(1, 8, 16), r=normal(1, 8, 2)), None, {"x": normal(3, 2, 16)}, exact=True)
    assert len(ops(model)) == left
