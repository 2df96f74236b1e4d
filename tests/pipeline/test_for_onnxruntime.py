import numpy as np
import pytest

import regraft
from regraft import Pass, Var, rule
from regraft.dialects.onnx import op, to_proto
from regraft.targets import Target, find_targets
from regraft_passes.prelude.onnxruntime import ATTENTION_OPSETS
from support import normal, ops, parse, run

# One layer of a decoder, with the sizes read from the places that PyTorch's exporter reads them from.
DECODER = """g (float[batch, new, 8] x, int64[batch, total] mask,
    float[batch, 2, past, 4] pk, float[batch, 2, past, 4] pv)
    => (float[batch, new, 8] y, float[batch, 2, total, 4] ks, float[batch, 2, total, 4] vs) {
    squares = Mul(x, x)  mean = ReduceMean<axes = [-1]>(squares)  sum = Add(mean, epsilon)  root = Sqrt(sum)
    unit = Div(x, root)  h = Mul(unit, gain)
    q3 = MatMul(h, wq)  q4 = Reshape(q3, split)  q = Transpose<perm = [0, 2, 1, 3]>(q4)
    k3 = MatMul(h, wk)  k4 = Reshape(k3, split)  k = Transpose<perm = [0, 2, 1, 3]>(k4)
    v3 = MatMul(h, wv)  v4 = Reshape(v3, split)  v = Transpose<perm = [0, 2, 1, 3]>(v4)
    ks = Concat<axis = 2>(pk, k)  vs = Concat<axis = 2>(pv, v)
    kt = Transpose<perm = [0, 1, 3, 2]>(ks)  s = MatMul(q, kt)
    shape = Shape(s)  length = Gather(shape, three)  own = Slice(mask, first, length, one)
    shown = Cast<to = 9>(own)  wide = Unsqueeze(shown, middle)  term = Where(wide, zero, lowest)
    m = Add(s, term)  w = Softmax<axis = -1>(m)  o = MatMul(w, vs)
    t = Transpose<perm = [0, 2, 1, 3]>(o)  y = Reshape(t, join) }"""
INTEGERS = {"split": [0, 0, 2, 4], "join": [0, 0, 8], "three": [3], "first": [0], "one": [1], "middle": [1, 2]}


def decoder():
    weights = {name: normal(8, 8, seed=seed) for seed, name in enumerate(["wq", "wk", "wv"])}
    numbers = {"epsilon": 1e-6, "zero": 0, "lowest": np.finfo(np.float32).min}
    constants = {k: np.float32(n) for k, n in numbers.items()} | {k: np.int64(n) for k, n in INTEGERS.items()}
    return parse(DECODER, 14, gain=normal(8), **weights, **constants)


def step(past, new):
    mask = np.ones((3, past + new), np.int64)
    mask[1, :2], mask[2] = 0, 0
    return {"x": normal(3, new, 8), "mask": mask, "pk": normal(3, 2, past, 4), "pv": normal(3, 2, past, 4, seed=1)}


def test_a_decoder_gets_the_fused_ops_and_keeps_its_results():
    model = regraft.load(decoder())
    report = regraft.optimize(model, target="onnxruntime", verify="all")
    assert model.opsets[""] == ATTENTION_OPSETS[-1]
    assert {"Attention", "RMSNormalization"} <= set(ops(model))
    assert not {"Softmax", "Transpose", "Reshape"} & set(ops(model))
    assert "no batch or query is empty (batch, new), though a past may be" in " ".join(report.notes)
    for feed in (step(0, 5), step(7, 1)):
        for got, want in zip(run(model, feed), run(decoder(), feed), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4)


def test_the_interface_stays_and_the_assumption_ends_with_the_run():
    model = regraft.load(decoder())
    regraft.optimize(model, target="onnxruntime", verify=False)
    written, original = to_proto(model).graph, decoder().graph
    assert (written.input, written.output) == (original.input, original.output)
    assert not regraft.shapes.at_least(model.graph.inputs[0].shape[0], 1)


def test_the_summary_says_what_the_flag_would_gain():
    report = regraft.optimize(regraft.load(decoder()), verify=False)
    assert "1 norm and 1 attention would fuse with --for onnxruntime." in report.notes
    report = regraft.optimize(regraft.load(decoder()), verify=False, target_opset=23)
    assert "1 attention would fuse with --for onnxruntime." in report.notes
    for settings in ({"target": "onnxruntime"}, {"numerics": "exact"}):
        assert "would fuse" not in " ".join(regraft.optimize(regraft.load(decoder()), verify=False, **settings).notes)


@pytest.mark.parametrize(
    ("body", "opset", "asked", "expected"),
    [
        ("y = Relu(x)", 11, None, 24),
        ("y = Relu(x)", 26, None, 24),
        ("y = Relu(x)", 11, 17, 17),
        ("y = RandomNormalLike(x)", 15, None, 21),
    ],
)
def test_the_opset_is_the_highest_with_kernels(body, opset, asked, expected):
    model = regraft.load(parse(f"g (float[2] x) => (float[2] y) {{ {body} }}", opset))
    report = regraft.optimize(model, target="onnxruntime", target_opset=asked, verify=False)
    assert model.opsets[""] == expected
    assert "assumes" not in " ".join(report.notes)
    assert run(model, {"x": normal(2)})[0].shape == (2,)


def test_a_node_without_a_kernel_is_listed():
    model = regraft.load(parse("g (bfloat16[2] x) => (bfloat16[2] y) { y = Erf(x) }", 18))
    with pytest.raises(regraft.RegraftError, match="has no kernel for it on bfloat16"):
        regraft.optimize(model, target="onnxruntime", verify=False)


def test_the_users_options_prevail():
    model = regraft.load(decoder())
    regraft.optimize(model, target="onnxruntime", verify=False, skip=["fuse-attention"])
    assert "Softmax" in ops(model)


@pytest.mark.parametrize("name", ["onnxruntime", "opencv4"])
def test_a_plugins_target_keeps_its_name(name):
    own = Target(name, ["Relu"])
    assert find_targets([own])[name] is own


def test_a_plugins_pass_keeps_its_name():
    @rule(op.Abs(op.Relu(Var("x"))), numerics="exact")
    def own(x):
        return op.Relu(x)

    model = regraft.load(parse("g (float[2] x) => (float[2] y) { i = Identity(x)  r = Relu(i)  y = Abs(r) }", 18))
    report = regraft.optimize(model, plugins=[Pass("remove-identities", [own])], verify=False)
    assert ops(model) == ["Relu"]
    assert "stands for the pass from" in " ".join(report.notes)


def test_the_summary_names_what_a_quantizer_holds_back():
    text = """g (float[n, 4] x) => (uint8[n, 4] y) { squares = Mul(x, x)  mean = ReduceMean<axes = [-1]>(squares)
        sum = Add(mean, epsilon)  root = Sqrt(sum)  unit = Div(x, root)  y = QuantizeLinear(unit, epsilon) }"""
    model = regraft.load(parse(text, 14, epsilon=np.float32(0.01)))
    notes = regraft.optimize(model, target="onnxruntime", verify=False).notes
    assert "1 norm ahead of a quantizer may fuse with --numerics rounding" in " ".join(notes)
    regraft.optimize(model, target="onnxruntime", numerics="rounding", verify=False)
    assert ops(model) == ["RMSNormalization", "QuantizeLinear"]
