"""fuse-conv-bias. Each case is described once, and built and judged in both formats."""

import tempfile
from pathlib import Path

import attrs
import numpy as np
import openvino.opset16 as opset
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
import support
from regraft_passes import conv_bias
from support import load, normal, openvino_models, ops, parse, reasons
from support.openvino_models import const, convolution, layers, parameter, saved

PASS = ["fuse-conv-bias"]
LAST = -(2**62)
TO_NHWC = ("Transpose", [0, 2, 3, 1])


def cut(axis, start, end, step=1):
    return "Slice", [start], [end], [axis], [step]


@attrs.frozen
class Case:
    """views(Conv(x, w, bias)) + c. A view is an op and its constant operands, in ONNX's order."""

    c: tuple
    views: tuple = ()
    x: tuple = (2, 4, 5, 7)
    channels: int = 6
    groups: int = 1
    transposed: bool = False
    bias: bool = False
    c_first: bool = False
    dynamic: bool = False  # the batch
    dtype: type = np.float32
    f16: bool = False  # IR: weights behind a Convert
    leak: tuple = ()  # (0 for the convolution or n for the nth view, an op that reads it or None): one more output

    @property
    def arrays(self):
        inner, outer = (self.channels, self.x[1]) if self.transposed else (self.x[1], self.channels)
        w = normal(outer, inner // self.groups, *[2] * (len(self.x) - 2), dtype=self.dtype)
        return w, normal(self.channels, seed=1, dtype=self.dtype), normal(*self.c, seed=2, dtype=self.dtype)

    @property
    def feed(self):
        return {"x": normal(*self.x, seed=3, dtype=self.dtype)}

    def onnx(self):
        w, b, c = self.arrays
        constants = {"w": w, "c": c} | ({"b": b} if self.bias else {})
        op = "ConvTranspose" if self.transposed else "Conv"
        lines = [f"v0 = {op}<group = {self.groups}>(x, w{', b' * self.bias})"]
        for n, (op, *operands) in enumerate(self.views):
            named = {f"k{n}_{i}": np.array(item, np.int64) for i, item in enumerate(operands) if op != "Transpose"}
            constants |= named
            perm = f"<perm = {list(operands[0])}>" if op == "Transpose" else ""
            lines.append(f"v{n + 1} = {op}{perm}({', '.join([f'v{n}', *named])})")
        last, outputs = f"v{len(self.views)}", ["y"]
        lines.append(f"y = Add(c, {last})" if self.c_first else f"y = Add({last}, c)")
        if self.leak:
            lines += [f"z = {self.leak[1]}(v{self.leak[0]})"] if self.leak[1] else []
            outputs.append("z" if self.leak[1] else f"v{self.leak[0]}")
        kind = "float" if self.dtype is np.float32 else "float16"
        shape = ",".join(map(str, ("n" if self.dynamic else self.x[0], *self.x[1:])))
        proto = parse(f"g ({kind}[{shape}] x) => () {{ {'  '.join(lines)} }}", **constants)
        inferred = {info.name: info for info in support.onnx.shape_inference.infer_shapes(proto).graph.value_info}
        proto.graph.output.extend(inferred[name] for name in outputs)
        return proto

    def ir(self, folder):
        w, b, c = self.arrays
        x = parameter("x", (-1 if self.dynamic else self.x[0], *self.x[1:]), self.dtype)
        op = "group_" * (self.groups > 1) + "convolution" + "_backprop_data" * self.transposed
        w = w.reshape(self.groups, -1, *w.shape[1:]) if self.groups > 1 else w
        values = [convolution(x, const(w), getattr(opset, op))]
        y = opset.add(values[0], const(b.reshape(1, -1, *[1] * (len(self.x) - 2)))) if self.bias else values[0]
        for op, *operands in self.views:
            operands = [operands[i] for i in (0, 1, 3, 2)] if op == "Slice" else operands
            special = [True] if op == "Reshape" else []
            y = getattr(opset, op.lower())(y, *(const(item, np.int64) for item in operands), *special)
            values.append(y)
        outputs = [opset.add(const(c), y) if self.c_first else opset.add(y, const(c))]
        if self.leak:
            outputs.append(opset.relu(values[self.leak[0]]) if self.leak[1] else values[self.leak[0]])
        return saved(Path(folder) / "model.xml", outputs, [x], f16=self.f16)


def check_onnx(case):
    """Whether the bias is fused. The results are the same either way."""
    return "Add" not in ops(support.rewritten(case.onnx(), PASS, case.feed))


def check_ir(case, folder):
    fixed = None if case.dynamic else {"x": case.x}
    model = regraft.load(openvino_models.rewritten(case.ir(folder), PASS, case.feed, input_shapes=fixed))
    adds = [node for node in model.graph if node.op == "Add"]
    (conv,) = (node for node in model.graph if "Convolution" in node.op)
    if len(adds) > 1 or conv.output not in adds[0].inputs:
        return False
    (bias,) = (value for value in adds[0].inputs if value.weight)
    return bias.weight.size == 1 or bias.shape == (1, case.channels, *[1] * (len(case.x) - 2))


FUSED = {
    "plain": Case((6, 1, 1)),
    "scalar": Case((), (TO_NHWC,)),
    "constant first": Case((6,), (TO_NHWC,), c_first=True),
    "old bias is kept": Case((1, 6, 1, 1), bias=True),
    "channel slice": Case((3, 1, 1), (cut(1, 2, 5),), bias=True),
    "reversed strided slice, transpose": Case((3,), (cut(1, -1, LAST, -2), TO_NHWC), bias=True),
    "two slices": Case((2,), (cut(1, 5, 0, -1), TO_NHWC, cut(-1, 1, 99, 2))),
    "no channel left": Case((0, 1, 1), (cut(1, 3, 3),)),
    "spatial slice": Case((6, 1, 1), (cut(3, 1, 4),), dynamic=True),
    "identity": Case((6, 1, 1), (("Identity",),)),
    "flattened image": Case((6, 1), (("Reshape", [0, 6, -1]),), dynamic=True),
    "tokens": Case((6,), (("Reshape", [2, 6, 24]), ("Transpose", [0, 2, 1]))),
    "squeeze": Case((6, 1, 1), (("Squeeze", [0]),), x=(1, 4, 5, 7)),
    "unsqueeze": Case((6, 1, 1, 1), (("Unsqueeze", [2]),)),
    "groups": Case((6,), (TO_NHWC,), groups=2, bias=True),
    "1-D": Case((6,), (("Transpose", [0, 2, 1]),), x=(2, 4, 7)),
    "3-D": Case((2, 1, 1, 1), (cut(1, 1, 6, 3),), x=(1, 4, 3, 4, 3)),
    "transposed": Case((6,), (TO_NHWC,), transposed=True, bias=True),
    "transposed groups": Case((3,), (cut(1, 0, 6, 2), TO_NHWC), transposed=True, groups=2),
    "float16": Case((6,), (TO_NHWC,), dtype=np.float16, bias=True),
    "compressed": Case((3,), (cut(1, 3, 6), TO_NHWC), f16=True, bias=True),
}
DECLINED = {
    "width equals channels": (Case((6,), bias=True), "runs along axis 3"),
    "channels have moved": (Case((6, 1, 1), (("Transpose", [0, 3, 2, 1]),)), "runs along axis 1"),
    "along the batch": (Case((2, 6, 1, 1), (cut(2, 0, 2),)), "runs along axis 0"),
    "adds an axis": (Case((1, 1, 6, 1, 1), bias=True), "more axes"),
    "widens one channel": (Case((6, 1, 1), (cut(1, 2, 3),)), "6 numbers for 1 channels"),
    "channels are split": (Case((3, 1), (("Reshape", [2, 2, 3, 24]),)), "keep the channel axis whole"),
    "same size, other axis": (Case((6,), (("Reshape", [2, 6, 4, 6]), ("Reshape", [2, 4, 6, 6]))), "channel axis whole"),
    "convolution is read": (Case((6,), (TO_NHWC,), leak=(0, "Relu")), "is also read"),
    "convolution is an output": (Case((6,), (TO_NHWC,), leak=(0, None)), "is also an output"),
    "view is read": (Case((6,), (TO_NHWC, ("Unsqueeze", [0])), leak=(2, "Relu")), "is also read"),
    "view is an output": (Case((6,), (cut(2, 0, 2), TO_NHWC), leak=(1, None)), "is also an output"),
    "activation between": (Case((6, 1, 1), (("Relu",),)), "Relu"),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused_in_onnx(name):
    assert check_onnx(FUSED[name])


@pytest.mark.parametrize("name", FUSED)
def test_fused_in_ir(name, tmp_path):
    assert check_ir(FUSED[name], tmp_path)


@pytest.mark.parametrize("name", DECLINED)
def test_declined(name, tmp_path):
    case, reason = DECLINED[name]
    for source, rule in ((case.onnx(), conv_bias.conv_bias), (case.ir(tmp_path), conv_bias.ir_conv_bias)):
        model = regraft.load(source)
        assert reason in reasons(model, rule)
        assert not regraft.optimize(model, PASS, verify=False).rewrites


def test_onnx_before_and_after():
    proto = parse(
        """g (float[1, 1, 2] x) => (float[1, 2, 2] y)
        <float[4, 1, 1] w = {1, 2, 3, 4}, float[4] b = {1, 1, 1, 1}, float[2] c = {10, 20},
         int64[1] start = {3}, int64[1] end = {0}, int64[1] axis = {1}, int64[1] step = {-2}> {
            a = Conv(x, w, b)
            s = Slice(a, start, end, axis, step)
            t = Transpose<perm = [0, 2, 1]>(s)
            y = Add(t, c)
        }"""
    )
    model = support.rewritten(proto, PASS, {"x": normal(1, 1, 2)})
    assert ops(model) == ["Conv", "Slice", "Transpose"]
    assert model.graph.nodes[0].inputs[2].const.array.tolist() == [1, 21, 1, 11]


@pytest.mark.parametrize("f16", [False, True])
def test_ir_before_and_after(tmp_path, f16):
    x = parameter("x", (1, 1, 2))
    biased = opset.add(convolution(x, const([[[1]], [[2]], [[3]], [[4]]], "f")), const([[[1], [1], [1], [1]]], "f"))
    channels = opset.strided_slice(biased, [0, 3], [0, 0], [1, -2], begin_mask=[1, 0], end_mask=[1, 0])
    y = opset.add(opset.transpose(channels, [0, 2, 1]), const([10, 20], "f"))
    result = openvino_models.rewritten(saved(tmp_path / "m.xml", [y], [x], f16=f16), PASS, {"x": normal(1, 1, 2)})
    assert [op for op in layers(result) if op != "Convert"] == ["Convolution", "Add", "StridedSlice", "Transpose"]
    bias = next(node for node in regraft.load(result).graph if node.op == "Add").inputs[1]
    assert bias.weight.array.tolist() == [[[1], [21], [1], [11]]]
    assert result.read_text().count('name="decompression"') == 2 * f16


def test_sum_of_16_bit_biases_is_not_rounded(tmp_path):
    x = parameter("x", (1, 1, 2))
    y = opset.add(
        opset.add(convolution(x, const([[[1]], [[2]]], "f")), const([[8], [8]], "f")), const([[2**-9]] * 2, "f")
    )
    result = openvino_models.rewritten(saved(tmp_path / "m.xml", [y], [x], f16=True), PASS, {"x": normal(1, 1, 2)})
    assert layers(result) == ["Convert", "Convolution", "Add"]


def test_bias_that_is_in_place_stays(tmp_path):
    for shape in ((1, 6, 1, 1), ()):
        assert "bias already" in reasons(regraft.load(Case(shape).ir(tmp_path)), conv_bias.ir_conv_bias)


def test_shared_constants_keep_their_values(tmp_path):
    arrays = {"w": normal(3, 3, 1), "b": normal(3), "c": normal(3, 1)}
    text = """g (float[1, 3, 4] x) => (float[1, 3, 4] y, float[1, 3, 4] z) {
        a = Conv(x, w, b)  y = Add(a, c)  d = Conv(y, w, b)  z = Mul(d, c) }"""
    assert ops(support.rewritten(parse(text, **arrays), PASS, {"x": normal(1, 3, 4)})) == ["Conv", "Conv", "Mul"]
    x, b = parameter("x", (1, 3, 4)), const(normal(1, 3, 1))
    y = opset.multiply(opset.add(opset.add(convolution(x, const(arrays["w"])), b), b), b)
    result = openvino_models.rewritten(saved(tmp_path / "m.xml", [y], [x]), PASS, {"x": normal(1, 3, 4)})
    assert layers(result) == ["Convolution", "Add", "Multiply"]


@pytest.mark.parametrize(
    ("inputs", "body", "reason"),
    [
        ("float[2, 1] d", "y = Add(a, d)", "'d' is not a constant"),
        ("int64[1] n", "e = Add(n, two)  s = Slice(a, n, e, one)  y = Add(s, c)", "places that are not constant"),
        ("float[2] d", "s = Conv(x, w, d)  y = Add(s, c)", "'d' is not a constant"),
        ("int64[6] pads", "s = Pad(a, pads)  y = Add(s, c)", "Pad"),
        ("float scale", "q = QuantizeLinear(a, scale)  s = DequantizeLinear(q, scale)  y = Add(s, c)", "Dequantize"),
    ],
)
def test_onnx_declines_what_is_not_known(inputs, body, reason):
    text = f"g (float[1, 2, 3] x, {inputs}) => (float[?, ?, ?] y) {{ a = Conv(x, w)  {body} }}"
    model = load(text, w=normal(2, 2, 1), c=normal(2, 1), one=[1], two=[2])
    assert reason in reasons(model, conv_bias.conv_bias)


def test_ir_declines_what_is_not_known(tmp_path):
    x, n, d = parameter("x", (1, 2, 3)), parameter("n", (1,), np.int64), parameter("d", (2, 1))
    convolved = [convolution(x, const(normal(2, 2, 1))) for _ in range(3)]
    c = const(normal(2, 1))
    outputs = [
        opset.add(opset.slice(convolved[0], n, const([9]), const([1]), const([1])), c),
        opset.add(opset.transpose(convolved[1], [0, 1, 2]), d),
        opset.add(opset.fake_quantize(convolved[2], *(const(v, "f") for v in (-1, 1, -1, 1)), levels=256), c),
    ]
    found = reasons(regraft.load(saved(tmp_path / "m.xml", outputs, [x, n, d])), conv_bias.ir_conv_bias)
    assert all(reason in found for reason in ("places that are not constant", "'d' is not a constant", "FakeQuantize"))
    assert "it fires" not in found


def test_sum_that_overflows_is_declined():
    big = np.full((2, 1), 6e4, np.float16)
    text = "g (float16[1, 2, 3] x) => (float16[1, 2, 3] y) { a = Conv(x, w, b)  y = Add(a, c) }"
    model = load(text, w=normal(2, 2, 1, dtype=np.float16), b=big.ravel(), c=big)
    assert "a shift this large" in reasons(model, conv_bias.conv_bias)


def test_views_of_onnx_constants_are_folded():
    text = """g (float[1, 2, 5] x) => (float[1, 3, 4] y) {
        r = Reshape(stored, shape)  t = Transpose<perm = [2, 1, 0]>(r)  w = Slice(t, last, end, zero, step)
        a = Conv(x, w)  c = Unsqueeze(flat, last)  y = Add(a, c) }"""
    constants = {"shape": [2, 2, 6], "last": [-1], "end": [LAST], "zero": [0], "step": [-2]}
    proto = parse(text, stored=normal(24), flat=normal(3), **constants)
    assert ops(support.rewritten(proto, PASS, {"x": normal(1, 2, 5)})) == ["Conv"]


@pytest.mark.parametrize("f16", [False, True])
def test_views_of_ir_constants_are_folded_and_stay_compressed(tmp_path, f16):
    x = parameter("x", (-1, 2, 5))
    w = opset.transpose(opset.reshape(const(normal(24)), [2, 2, 6], False), [2, 1, 0])
    conv = convolution(x, opset.slice(w, const([-1]), const([LAST]), const([-2]), const([0])))
    y = opset.add(conv, opset.unsqueeze(const(normal(3)), [1]))
    path = saved(tmp_path / "m.xml", [y, opset.shape_of(conv)], [x], f16=f16)
    result = openvino_models.rewritten(path, PASS, {"x": normal(1, 2, 5)})
    assert sorted(layers(result)) == ["Add", *["Convert"] * 2 * f16, "Convolution", "ShapeOf"]
    assert result.with_suffix(".bin").stat().st_size == (12 + 3) * (2 if f16 else 4)


@pytest.mark.parametrize("f16", [False, True])
def test_shared_filter_is_not_stored_twice(tmp_path, f16):
    x, w = parameter("x", (1, 32, 2)), const(normal(32, 32, 1))
    path = saved(tmp_path / "m.xml", [convolution(convolution(x, w), opset.transpose(w, [1, 0, 2]))], [x], f16=f16)
    assert "hold it twice" in reasons(regraft.load(path), conv_bias.ir_dense_filter)


@st.composite
def cases(draw):
    """A case, and whether its constant lies along the channels. Small sizes make a wrong axis fit often."""
    groups, size = draw(st.integers(1, 2)), st.integers(2, 4)
    case = Case(
        (),
        x=(draw(st.integers(1, 2)), groups * 2, *draw(st.lists(size, min_size=1, max_size=3))),
        channels=groups * draw(size),
        groups=groups,
        **{name: draw(st.booleans()) for name in ("transposed", "bias", "c_first", "dynamic", "f16")},
        dtype=draw(st.sampled_from([np.float32, np.float32, np.float16])),
    )
    shape = [case.x[0], case.channels, *(n + (1 if case.transposed else -1) for n in case.x[2:])]
    channel, views = 1, []
    for op in draw(st.lists(st.sampled_from(["Transpose", "Slice", "Slice", "Unsqueeze"]), max_size=3)):
        axis = draw(st.sampled_from([channel, *range(len(shape))]))
        if op == "Transpose":
            perm = draw(st.permutations(range(len(shape))))
            shape, channel = [shape[i] for i in perm], perm.index(channel)
            views.append((op, perm))
        elif op == "Slice":
            start, step = draw(st.integers(0, shape[axis] - 1)), draw(st.sampled_from([1, 2, -1, -2]))
            shape[axis] = len(range(shape[axis])[start::step])
            views.append(cut(axis, start, 99 if step > 0 else LAST, step))
        elif len(shape) < 5:
            shape.insert(axis, 1)
            channel += axis <= channel
            views.append((op, [axis]))
    along = draw(st.sampled_from([channel, channel, *range(len(shape))]))
    c = [n if axis == along else 1 for axis, n in enumerate(shape)][draw(st.integers(0, along)) :]
    return attrs.evolve(case, c=tuple(c), views=tuple(views)), along == channel or shape[along] == 1


@given(cases())
def test_onnx_results_stay_the_same(drawn):
    case, fusable = drawn
    assert check_onnx(case) == fusable


@given(cases())
def test_ir_results_stay_the_same(drawn):
    case, fusable = drawn
    with tempfile.TemporaryDirectory() as folder:
        assert check_ir(case, folder) == fusable
