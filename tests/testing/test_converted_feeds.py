"""A pass that changes an input's type is verified on converted feeds, by `optimize` and by its generated test."""

import numpy as np
import pytest

import regraft
from regraft import DType, TensorType, graph_pass
from regraft.dialects.onnx import op
from regraft.testing import check_pass
from support import load, normal

MODEL = "g (float[n, 4] x, int64[3] at) => (float[n, 3] y) { e = Exp(x)  y = Gather<axis=1>(e, at) }"
NARROWER = {DType.F32: DType.F16, DType.I64: DType.I32}


def narrowing(spoil=lambda value: value, **arguments):
    @graph_pass(**{"numerics": "exact", **arguments}, changes_interface=True, formats=["onnx"], examples=[MODEL])
    def narrow_inputs(model):
        graph = model.graph
        for old in [value for value in graph.inputs if value.dtype in NARROWER and value.uses]:
            name = old.name
            new = graph.add_input(model.fresh_name(name), TensorType(NARROWER[old.dtype], old.shape))
            wide = op.Cast(new, to=old.dtype)
            graph.redirect(old, graph.add(spoil(wide) if old.dtype.is_float else wide, before=graph.nodes[0]))
            graph.remove_input(old)
            graph.rename(new, name)

    return narrow_inputs


@pytest.mark.parametrize("inputs", [None, {"x": normal(2, 4), "at": np.int64([0, 3, -1])}], ids=["generated", "given"])
def test_optimize(inputs):
    verification = regraft.optimize(load(MODEL), [narrowing(), "default"], inputs=inputs).verification
    assert verification.status == "passed"
    assert "'x' converted to float16 and 'at' converted to int32" in verification.summary
    with pytest.raises(regraft.VerificationError, match="elements differ"):
        regraft.optimize(load(MODEL), [narrowing(lambda value: value * 1.0002)], inputs=inputs)


def test_a_feed_that_the_new_type_cannot_hold_is_refused():
    with pytest.raises(regraft.UsageError, match="'x' has numbers that float16 cannot hold"):
        regraft.optimize(load(MODEL), [narrowing()], inputs={"x": normal(2, 4) * 1e6, "at": np.int64([0, 1, 2])})


def test_an_output_that_changes_its_type_with_the_input():
    @graph_pass(numerics="exact", changes_interface=True)
    def in_halves(model):
        model.graph.set_input_types({value: TensorType(DType.F16, value.shape) for value in model.graph.inputs})

    model = load("g (float[8] x) => (float[8] y) { y = Relu(x) }")
    assert regraft.optimize(model, [in_halves]).verification.status == "passed"
    assert model.graph.outputs[0].dtype is DType.F16


def test_a_check_of_its_own_can_give_both_models_one_feed():
    def check(before, after, trial):
        (feed,) = trial.feeds(before, 1)
        np.testing.assert_allclose(*(trial.open(model).run(feed)["y"] for model in (before, after)), rtol=0.01)

    assert regraft.optimize(load(MODEL), [narrowing(numerics="changes", check=check)]).verification.status == "passed"


def test_the_generated_test():
    check_pass(narrowing(), cases=10)
    with pytest.raises(AssertionError, match="elements differ"):
        check_pass(narrowing(op.Neg), cases=1)
