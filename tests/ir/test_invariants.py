"""Each invariant, with a pass that breaks it."""

from pathlib import Path

import numpy as np
import pytest

import regraft
from regraft import DType, Pass, RegraftError, TensorType, Var, graph_pass, rule
from regraft.dialects.onnx import op, to_proto
from regraft.ir.invariants import check_model
from support import load, ops

MODEL = """g (float[2,3] x, bool c, float[2] unused) => (float[2,3] y) {
    [relu] a = Relu(x)  [neg] b = Neg(a)  [add] d = Add(a, b)
    [choice] y = If(c) <then_branch = t () => (float[2,3] p) { p = Sin(d) },
                        else_branch = e () => (float[2,3] q) { q = Cos(d) }>
}"""


def cycle(graph, relu, neg, add, choice):
    graph.set_input(relu, 0, add.output)


def cycle_through_a_body(graph, relu, neg, add, choice):
    graph.set_input(relu, 0, choice.output)


def removed_producer(graph, relu, neg, add, choice):
    spare = graph.add(op.Abs(graph.inputs[0]), before=relu)
    graph.remove(spare.producer)
    graph.set_input(neg, 0, spare)


def value_of_a_body(graph, relu, neg, add, choice):
    then, otherwise = choice.bodies
    otherwise.set_input(otherwise.nodes[0], 0, then.outputs[0])


def assigned_input(graph, relu, neg, add, choice):
    add.inputs[1] = relu.output


def forgotten_use(graph, relu, neg, add, choice):
    neg.output.uses.clear()


def repeated_name(graph, relu, neg, add, choice):
    graph.rename(neg.output, "a")


def repeated_node_name(graph, relu, neg, add, choice):
    graph.rename(neg, "relu")


def assigned_name(graph, relu, neg, add, choice):
    neg.output.name = "a"


def assigned_node_name(graph, relu, neg, add, choice):
    neg.name = "relu"


def wrong_shape(graph, relu, neg, add, choice):
    graph.set_input(add, 1, graph.add_constant(np.ones(5, np.float32)))


def wrong_type(graph, relu, neg, add, choice):
    graph.set_input(add, 1, graph.add_constant(np.ones(3, np.int32)))


def op_of_a_later_opset(graph, relu, neg, add, choice):
    gelu = load("g (float[2] x) => (float[2] y) { y = Gelu(x) }", opset=20).graph.nodes[0]
    graph.set_input(add, 1, graph.add_node(gelu.facts, [neg.output], {}, before=add).output)


def lowered_opset(graph, relu, neg, add, choice):
    graph.model.update(opsets={"": 9})


def dropped_input(graph, relu, neg, add, choice):
    graph.remove_input(graph.inputs[-1])


def fixed_input(graph, relu, neg, add, choice):
    graph.set_input_types({graph.inputs[-1]: TensorType(DType.F32, (1,))})


def renamed_output(graph, relu, neg, add, choice):
    graph.rename(choice.output, "z")


def reshaped_output(graph, relu, neg, add, choice):
    graph.insert(relu, 0, op.Transpose)


BREAKS = {
    "no cycle": [cycle, cycle_through_a_body],
    "inputs defined and in scope": [removed_producer, value_of_a_body],
    "use lists agree": [assigned_input, forgotten_use],
    "unique names": [repeated_name, repeated_node_name, assigned_name, assigned_node_name],
    "types and shapes agree": [wrong_shape, wrong_type],
    "ops exist in the opset": [op_of_a_later_opset, lowered_opset],
    "interface unchanged": [dropped_input, fixed_input, renamed_output, reshaped_output],
}


@pytest.mark.parametrize(("invariant", "damage"), [(name, each) for name, items in BREAKS.items() for each in items])
def test_a_broken_invariant_is_named_and_the_pass_undone(invariant, damage):
    @graph_pass(numerics="exact")
    def careless_step(model):
        model.graph.insert(model.graph.nodes[1], 0, op.Identity)
        damage(model.graph, *(node for node in model.graph.nodes if node.op != "Identity"))

    model = load(MODEL)
    before = to_proto(model), str(model)
    with pytest.raises(
        RegraftError, match=f"pass 'careless', rule 'careless_step': invariant \"{invariant}\""
    ) as error:
        regraft.optimize(model, [Pass("careless", [careless_step])], verify=False)
    assert error.value.status == 1
    assert invariant == "interface unchanged" or " is broken at " in str(error.value)
    assert (to_proto(model), str(model)) == before
    check_model(model)


def test_a_rule_may_not_edit_what_it_is_handed():
    @rule(op.Add(Var("x"), Var("y")).named("add"), numerics="exact")
    def meddling(x, add):
        add.inputs[1] = x
        raise regraft.Decline("done already")

    model = load(MODEL)
    before = to_proto(model)
    with pytest.raises(RegraftError, match="rule 'meddling': invariant \"use lists agree\" is broken at Add 'add'"):
        regraft.optimize(model, [meddling], verify=False)
    assert to_proto(model) == before


def test_a_state_read_needs_its_write():
    @graph_pass(numerics="exact")
    def drop_writes(model):
        model.graph.remove(next(node for node in model.graph.nodes if node.op == "Assign"))

    model = regraft.load(Path(__file__).parents[1] / "data/cases/streaming.xml")
    before = ops(model)
    with pytest.raises(RegraftError, match='"state reads pair with writes" is broken at ReadValue'):
        regraft.optimize(model, [drop_writes], verify=False)
    assert ops(model) == before


def test_a_pass_may_declare_that_it_changes_the_interface():
    @graph_pass(numerics="exact", changes_interface=True)
    def drop_unused(model):
        model.graph.remove_input(model.graph.inputs[-1])

    model = load(MODEL)
    regraft.optimize(model, [drop_unused])
    assert [value.name for value in model.graph.inputs] == ["x", "c"]


@pytest.mark.parametrize("verify", [None, False])
def test_an_exception_names_the_place_and_undoes_only_that_pass(verify):
    x = Var("x")
    first = rule(op.Relu(x), numerics="exact", name="first")(lambda x: op.Max(x, 0))
    second = rule(op.Neg(x), numerics="exact", name="second")(lambda x: x * -1)
    crash = rule(op.Sin(x), numerics="exact", name="crash")(lambda x: 1 / 0)
    model = load(MODEL)
    with pytest.raises(
        RegraftError, match=r"pass 'both', rule 'crash', at Sin 'p': ZeroDivisionError.*test_invariants"
    ):
        regraft.optimize(model, [first, Pass("both", [second, crash])], verify=verify)
    assert ops(model)[:2] == ["Max", "Neg"]
