"""Kernels and type rules against ONNX Runtime, one awkward op at a time."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
from regraft.dialects.onnx.kernels.base import KERNELS
from support import parse, run
from support.single_ops import MAKERS, Dice, make_case, make_model
from support.type_oracle import Witness

SEEDS = st.integers(0, 2**32)


def outcome(proto, feeds):
    """The outputs, or the runtime's complaint."""
    try:
        return run(proto, feeds)
    except Exception as error:
        return str(error)


def check_kernel(op, seed):
    """Returns whether there were two results to compare."""
    proto, _ = make_model(*make_case(op, Dice(seed)))
    model = regraft.load(proto)
    (node,) = model.graph.nodes
    if model.dialect.op_problem(node) or node.fault:
        return False
    results = model.dialect.evaluate(node, [value and value.const.array for value in node.operands])
    if results is None:
        return False
    expected, text = outcome(proto, {}), onnx.printer.to_text(proto)
    if isinstance(expected, str):
        assert "NOT_IMPLEMENTED" in expected, f"{expected}\n{text}"
        return False
    for got, want in zip(results, expected, strict=True):
        if want.dtype.kind == "f":
            tolerance = 4e-3 if want.itemsize == 2 else 2e-5
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True, err_msg=text)
        else:
            np.testing.assert_array_equal(got, want, strict=True, err_msg=text)
    return True


def check_types(op, seed):
    """Returns whether the runtime ran the model."""
    dice = Dice(seed)
    proto, feeds = make_model(*make_case(op, dice), dice)
    model = regraft.load(proto)
    results = outcome(proto, feeds)
    if isinstance(results, str):
        return False
    witness = Witness()
    try:
        for value in model.graph.inputs:
            witness.check(value, feeds[value.name])
        for value, result in zip(model.graph.outputs, results, strict=True):
            witness.check(value, result)
    except AssertionError as error:
        error.add_note(f"{onnx.printer.to_text(proto)}\n{ {name: a.shape for name, a in feeds.items()} }")
        raise
    return True


@pytest.mark.parametrize("op", sorted(MAKERS.keys() & KERNELS.keys()))
def test_kernel_agrees_with_the_runtime(op):
    assert sum(check_kernel(op, seed) for seed in range(25)) > 0


@pytest.mark.parametrize("op", sorted(MAKERS))
def test_types_agree_with_the_runtime(op):
    assert sum(check_types(op, seed) for seed in range(20)) > 0


@pytest.mark.parametrize(
    "op", "Slice Reshape Pad MaxPool AveragePool ConvTranspose Resize Split Concat Range Squeeze ReduceSum".split()
)
@given(seed=SEEDS)
def test_intricate_ops_agree_with_the_runtime(op, seed):
    check_types(op, seed)
    check_kernel(op, seed)


@pytest.mark.parametrize(("declared", "rank"), [("float[3]", 2), ("float[]", None)])
@pytest.mark.parametrize("trips", [0, 2])
def test_what_a_loop_collects_has_a_rank_if_its_body_declares_one(declared, rank, trips):
    proto = parse(f"""g (int64 trips, float[3] x) => (y) {{
        y = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, {declared} row) {{
            on = Identity(go)  row = Neg(x) }}> }}""")
    (output,) = regraft.load(proto).graph.outputs
    Witness().check(output, run(proto, {"trips": np.array(trips), "x": np.ones(3, np.float32)})[0])
    assert output.rank == rank
