"""--precision weights. ONNX Runtime and OpenVINO judge the results, on inputs that the search has not seen."""

import numpy as np
import onnx
import pytest

import regraft
from regraft import DType
from regraft.dialects.onnx import to_proto
from regraft.targets import Target
from regraft_passes.precision.ladder import Ladder
from regraft_passes.precision.rounding import Grid, rounded
from support import normal, ops, parse, run
from support import openvino_models as ir

HEAD = "g (float[n, 64] x) => (float[n, 64] y)"
# The second product hardly counts, so it can do with the fewest bits.
UNEQUAL = parse(
    HEAD + "{ a = MatMul(x, main)  b = MatMul(x, minor)  c = Tanh(b)  d = Mul(c, little)  y = Add(a, d) }",
    main=normal(64, 64),
    minor=normal(64, 64, seed=1) / 8,
    little=np.float32(0.01),
)


def samples(*shape, count=8, **others):
    return [{"x": normal(*shape, seed=seed), **others} for seed in range(count)]


def decibels(want, got):
    return 10 * np.log10(np.square(want).sum() / np.square(want - got).sum())


def reduced(proto, feeds, unseen, least=29, form="fast", **arguments):
    model = regraft.load(proto)
    options = {"quantize-weights": {"form": form}}
    report = regraft.optimize(model, precision="weights", inputs=feeds, options=options, **arguments)
    onnx.checker.check_model(to_proto(model), full_check=True)
    assert decibels(run(proto, unseen)[0], run(model, unseen)[0]) >= least
    return model, report


def stored(model):
    """The types of the large constants."""
    constants = (value.const for graph in model.graphs() for value in graph.constants)
    return sorted(tensor.dtype.bits for tensor in constants if tensor.size >= 1024)


def unequal(**arguments):
    return reduced(UNEQUAL, **{"feeds": samples(32, 64), "unseen": {"x": normal(200, 64)}, **arguments})


@pytest.mark.parametrize(("form", "expanding"), [("fast", "Cast"), ("small", "DequantizeLinear")])
def test_bits_go_where_they_have_an_effect(form, expanding):
    model, report = unequal(form=form)
    assert stored(model) == [4, 8]
    assert {layer.bits: bool(layer.why) for layer in report.precision.layers} == {8: True, 4: False}
    assert expanding in ops(model)
    assert "The opset was raised from 18 to 21, which these weights need." in report.notes


def test_a_higher_budget_gives_more_bits():
    assert stored(unequal(budget=65, least=65)[0])[-1] == 16


def test_the_same_samples_give_the_same_bytes():
    assert len({to_proto(unequal()[0]).SerializeToString() for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [({"feeds": None}, "takes real samples"), ({"target_opset": 18}, "needs opset 21, and 18 was asked for")],
)
def test_four_bits_are_left_out_with_a_reason(arguments, reason):
    model, report = unequal(**arguments)
    assert (stored(model), model.opsets[""]) == ([8, 8], 18)
    assert any(note.startswith("No weight has 4 bits") and reason in note for note in report.notes)


def test_only_forms_that_the_target_takes_are_used():
    target = Target("chip", ops=["MatMul", "Tanh", "Mul", "Add", "Cast"])
    model, _ = unequal(target=target, form="small")
    assert stored(model) == [16, 16]
    assert set(ops(model)) <= set(target.ops)


@pytest.mark.parametrize("inner", [16, 64])
def test_a_target_without_reshape_gets_a_scale_for_each_channel(inner):
    text = f"g (float[n, {inner}] x) => (float[n, 64] y) {{ a = MatMul(x, w)  b = Relu(a)  y = MatMul(b, v) }}"
    proto, target = (
        parse(text, w=normal(inner, 256), v=normal(256, 64)),
        Target("chip", ops=["MatMul", "Relu", "Cast", "Mul"]),
    )
    model, _ = reduced(proto, samples(32, inner), {"x": normal(200, inner)}, least=10, budget=10, target=target)
    assert max(stored(model)) <= 8
    assert set(ops(model)) <= set(target.ops)


@pytest.mark.parametrize("form", ["fast", "small"])
def test_convolutions(form):
    text = """g (float[1, 16, 8, 8] x) => (float[1, 16, h, w] y) {
        a = Conv <group = 2, pads = [1, 1, 1, 1], strides = [2, 1]> (x, first)
        b = Relu(a)  y = ConvTranspose(b, second) }"""
    proto = parse(text, first=normal(32, 8, 3, 3), second=normal(32, 16, 2, 2))
    model, _ = reduced(proto, samples(1, 16, 8, 8), {"x": normal(1, 16, 8, 8, seed=50)}, form=form)
    assert stored(model) == [8, 8]


@pytest.mark.parametrize("form", ["fast", "small"])
def test_a_tied_embedding_that_was_stored_twice_is_stored_once(form):
    text = "g (int64[n] x) => (float[n, 128] y) { e = Gather(table, x)  t = Tanh(e)  y = MatMul(t, turned) }"
    table = normal(128, 32)
    feeds = [{"x": np.random.default_rng(seed).integers(0, 128, 40)} for seed in range(8)]
    model, _ = reduced(parse(text, table=table, turned=table.T), feeds, {"x": np.arange(128)}, form=form)
    assert stored(model) == [8]


def test_a_branch_that_no_sample_takes_is_named_and_keeps_16_bits():
    text = """g (float[n, 64] x, bool flag) => (float[n, 64] y) { y = If (flag) <
        then_branch = taken () => (float[n, 64] a) { a = MatMul(x, often) },
        else_branch = other () => (float[n, 64] b) { b = MatMul(x, never) }> }"""
    proto = parse(text, often=normal(64, 64), never=normal(64, 64, seed=1))
    unseen = {"x": normal(200, 64), "flag": np.array(False)}
    model, report = reduced(proto, samples(32, 64, flag=np.array(True)), unseen, least=60)
    assert stored(model) == [8, 16]
    assert {layer.name: layer.why for layer in report.precision.layers}["b"].endswith("none may reach its branch")


def test_weights_that_a_function_reads():
    text = (
        HEAD
        + '{ y = own.Layer(x, w) } <domain: "own", opset_import: ["": 18]> Layer (a, b) => (c) { c = MatMul(a, b) }'
    )
    model, _ = reduced(parse(text, domains='"own": 1', w=normal(64, 64)), samples(32, 64), {"x": normal(200, 64)})
    assert stored(model) == [8]


def test_a_mask_is_not_rounded_and_a_row_of_zeros_gets_no_scale_of_zero():
    weight, mask = normal(64, 64) / 8, np.triu(np.full((64, 64), -3e38, np.float32), 1)
    weight[:, 5] = 0
    proto = parse(
        "g (float[64, 64] x) => (float[64, 64] y) { p = MatMul(x, w)  s = Add(p, mask)  y = Softmax(s) }",
        w=weight,
        mask=mask,
    )
    model, _ = reduced(proto, samples(64, 64), {"x": normal(64, 64, seed=50)})
    assert stored(model) == [8, 32]
    assert all(value.const.array.all() for value in model.graph.constants if value.name.endswith("scales"))


def test_a_second_run_leaves_compact_weights_alone():
    model, _ = unequal()
    assert not regraft.optimize(model, ["quantize-weights"], inputs=samples(32, 64)).rewrites


@pytest.mark.parametrize("f16", [False, True])
def test_ir(tmp_path, f16):
    x = ir.parameter("x", [-1, 64])
    main, minor = (ir.opset.matmul(x, ir.const(normal(64, 64, seed=seed) / 8), False, True) for seed in (0, 1))
    y = ir.opset.add(main, ir.opset.multiply(ir.opset.tanh(minor), ir.const(0.001, np.float32)))
    source = ir.saved(tmp_path / "in.xml", [y], [x], f16=f16)
    model = regraft.load(source)
    regraft.optimize(model, precision="weights", inputs=samples(32, 64))
    regraft.save(model, tmp_path / "out.xml")
    assert {DType.I4, DType.I8} <= {value.dtype for value in model.graph.constants}
    assert stored(model) == [4, 8]
    assert decibels(*(ir.run(path, {"x": normal(200, 64)})[0] for path in (source, tmp_path / "out.xml"))) >= 29


def test_rounding_makes_up_for_its_errors_where_activations_are_correlated():
    mixing, rows = normal(8, 64), normal(1, 48, 64)
    seen, unseen = (normal(2000, 8, seed=seed) @ mixing + normal(2000, 64, seed=seed) / 4 for seed in (1, 2))
    products = (seen.T @ seen / len(seen)).astype(np.float64)[None]
    plain, compensated = (
        decibels(unseen @ rows[0].T, unseen @ rounded(rows, Grid(-8, 7, 32), known).real()[0].T)
        for known in (None, products)
    )
    assert compensated > plain + 6


def test_the_ladder_spends_bytes_where_they_remove_the_most_noise():
    ladder = Ladder({"large": [(100, 5.0), (200, 0.0)], "small": [(10, 2.0), (15, 1.9), (20, 0.0)]})
    assert [list(ladder.version(number).values()) for number in range(len(ladder))] == [[0, 0], [0, 2], [1, 2]]
