"""A whole-graph pass may edit as it likes: a right one raises no alarm, and a wrong one is never called checked."""

import numpy as np
import pytest

import regraft
from regraft import graph_pass
from regraft.dialects.onnx import op
from support import load, normal

LAYERS = "g (float[n, 4] x) => (float[n, 4] y) { a = MatMul(x, w)  r = Relu(a)  y = MatMul(r, v) }"
HIDDEN = """g (float[n, 4] x) => (float[n, 4] y) <float big = {1000}> {
    i = Identity(x)  e = Erf(i)  s = Sub(e, big)  r = Relu(s)  y = Add(r, x) }"""


def layers():
    return load(LAYERS, w=normal(4, 4), v=normal(4, 4, seed=1))


def verified(model, edit, **declarations):
    return regraft.optimize(model, [graph_pass(numerics="exact", **declarations)(edit)]).verification


def transposed(value):
    return op.Transpose(value, perm=[1, 0])


@pytest.mark.parametrize(
    ("into", "back"),
    [(transposed, transposed), (lambda value: op.Cast(value, to=11), lambda value: op.Cast(value, to=1))],
)
def test_a_node_may_run_in_another_layout_or_type(into, back):
    def wrap(model):
        model.graph.insert(model.graph.value("r").producer, 0, into)
        model.graph.insert(model.graph.value("y").producer, 0, back)

    verification = verified(layers(), wrap)
    assert verification.status == "passed"
    assert "'r' has changed, though no output has" in verification.unchecked[1]


def test_channels_may_be_padded():
    def pad(model):
        for name, widths in (("w", [(0, 0), (0, 4)]), ("v", [(0, 4), (0, 0)])):
            weight = model.graph.value(name)
            model.graph.set_input(weight.consumers[0], 1, model.graph.add_constant(np.pad(weight.const.array, widths)))

    assert "'a' has changed, though no output has" in verified(layers(), pad).unchecked[1]


def test_a_removed_node_is_judged_by_what_its_readers_give():
    def remove(model):
        model.graph.remove(model.graph.value("e").producer)

    text = "g (float[n, 4] x) => (int64[n, 1] y) { e = Softmax(x)  y = ArgMax<axis = 1>(e) }"
    assert verified(load(text), remove).unchecked == {}
    with pytest.raises(regraft.VerificationError, match="value 's'"):
        verified(load(HIDDEN), remove)


def test_an_edit_outside_the_numbered_rewrites_is_not_called_checked():
    def careless(model, context):
        graph = model.graph
        with context.rewrite("identity", graph.value("i").producer):
            graph.remove(graph.value("i").producer)
        graph.replace(graph.value("e"), op.Tanh(graph.value("x")))

    assert "outside its numbered rewrites" in verified(load(HIDDEN), careless).unchecked[1]


def test_tidying_up_outside_the_numbered_rewrites_excuses_nothing():
    def wrong(model, context):
        graph = model.graph
        with context.rewrite("tanh", graph.value("e").producer):
            graph.replace(graph.value("e"), op.Tanh(graph.value("x")))
        graph.rename(graph.value("s"), "shifted")

    with pytest.raises(regraft.VerificationError, match="rule 'tanh'"):
        verified(load(HIDDEN), wrong)


def test_an_exchanged_function_is_not_called_checked():
    text = HIDDEN.replace("Erf", "local.f") + '<domain: "local", opset_import: ["": 18]> f (a) => (r) { r = Erf(a) }'
    model, other = (load(text.replace("Erf", name), domains='"local": 1') for name in ("Erf", "Tanh"))

    def exchange(model):
        model.update(functions=other.functions)

    assert verified(model, exchange).unchecked == {1: "it exchanged a whole function"}


def test_a_new_opset_number_alone_is_not_called_checked():
    def relabel(model):
        model.update(opsets={"": 13})

    model = load(HIDDEN.replace("Erf", "Softmax"), opset=11)
    assert verified(model, relabel, changes_interface=True).unchecked == {1: "it changed the version of an opset"}


def test_a_new_input_is_not_blamed_on_the_original():
    def rename(model):
        model.graph.rename(model.graph.value("x"), "data")

    assert "the original has no input 'data'" in verified(layers(), rename, changes_interface=True).summary


def test_old_softmaxes_in_a_row_are_raised_without_an_alarm():
    text = "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { s = Softmax<axis = 1>(x)  y = LogSoftmax<axis = 1>(s) }"
    assert regraft.optimize(load(text, opset=11), target_opset=18, verify="all").rewrites
