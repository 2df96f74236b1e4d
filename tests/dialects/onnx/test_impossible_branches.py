"""A type rule that proves a node cannot run lets an If lose the branch that leads there."""

import numpy as np
import pytest

from support import load, normal, ops, parse, rewritten

# As PyTorch exports `x.squeeze(-1)` ahead of a recurrent cell.
CELL = """
    shape = Shape<start = 2>(x)
    is_single = Equal(shape, one)
    step = If(is_single) <then_branch = t () => (float[n, 2] a) {{ a = Squeeze(x, last) }},
        else_branch = e () => (float[n, 2, t] b) {{ b = Identity(x) }}>
    steps = Unsqueeze(step, zero)
    {result} = {reader}"""
NESTED = """y = If(flag) <then_branch = outer () => (float[?, ?, ?, ?] z) {{ {} }},
    else_branch = other () => (float[?, ?, ?, ?] u) {{ u = Unsqueeze(x, zero) }}>"""


def model_with(reader, gates=1, nested=False):
    body = CELL.format(reader=reader, result="z" if nested else "y")
    text = f"g (float[n, 2, t] x, bool flag) => (float[?, ?, ?, ?] y) {{ {NESTED.format(body) if nested else body} }}"
    return parse(text, w=normal(1, gates * 3, 2), r=normal(1, gates * 3, 3), zero=[0], one=[1], last=[-1])


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_branch_that_gives_a_recurrent_layer_the_wrong_rank_goes(op, gates, nested):
    proto = model_with(f"{op}<hidden_size = 3>(steps, w, r)", gates, nested)
    feed = {"x": normal(4, 2, 1), "flag": np.array(True)}
    assert ops(rewritten(proto, ["inline-decided-ifs"], feed, exact=True)).count("If") == nested


def test_both_branches_stay_if_both_can_run():
    assert "If" in ops(rewritten(model_with("Relu(steps)"), ["inline-decided-ifs"]))


@pytest.mark.parametrize(
    "reader",
    [
        "r = ReduceSum(v, last)",
        "i = ArgMax<axis = -1>(v)  r = Cast<to = 1>(i)",
        "m = Unsqueeze(v, last)  r = Concat<axis = 0>(m, empty)",
    ],
)
def test_a_branch_stays_if_the_runtime_is_more_lenient_than_the_specification(reader):
    text = f"""g (float[n] x) => (float[?] y) {{
        shape = Shape(x)
        is_single = Equal(shape, one)
        v = If(is_single) <then_branch = t () => (float a) {{ a = Squeeze(x, last) }},
            else_branch = e () => (float[n] b) {{ b = Identity(x) }}>
        {reader}
        y = Reshape(r, last) }}"""
    proto = parse(text, one=[1], last=[-1], empty=np.zeros((0, 1), np.float32))
    assert "If" in ops(rewritten(proto, ["inline-decided-ifs"], {"x": normal(1)}, {"x": normal(3)}))


@pytest.mark.parametrize(
    ("opset", "a", "transposed", "shape"),
    [(18, "3", 0, (1, 4)), (29, "3", 1, (4,)), (29, "2, 5, 3", 0, (2, 5, 4)), (29, "2, 3, 5", 1, (2, 5, 4))],
)
def test_gemm_on_other_ranks_than_two_is_no_fault_where_it_runs(opset, a, transposed, shape):
    model = load(f"g (float[{a}] a, float[3, 4] b) => (y) {{ y = Gemm<transA = {transposed}>(a, b) }}", opset=opset)
    assert model.graph.outputs[0].shape == shape
