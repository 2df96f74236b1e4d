import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
from regraft import DType, TensorType
from regraft.dialects.onnx import op, to_proto
from regraft.errors import InvariantError
from regraft.ir.invariants import check_model
from support import load, normal, ops, run

CHAIN = "g (float[n, 3] x) => (float[n, 3] y) { [first] a = Relu(x)  [second] b = Neg(a)  [third] y = Add(a, b) }"
BRANCHING = """g (float[3] x, bool c) => (float[3] y) {
    a = Relu(x)
    y = If(c) <then_branch = t () => (float[3] p) { p = Neg(a) }, else_branch = e () => (float[3] q) { q = Abs(x) }>
}"""


def stored(model):
    return to_proto(model).SerializeToString()


def test_values_know_their_producer_and_consumers():
    graph = load(CHAIN).graph
    a = graph.value("a")
    assert a.producer.name == "first"
    assert [node.name for node in a.consumers] == ["second", "third"]
    assert str(a.type) == "float32[n, 3]"
    assert graph.value("x").is_input and graph.value("y").is_output


def test_a_capture_is_a_real_use():
    graph = load(BRANCHING).graph
    assert [node.op for node in graph.value("a").consumers] == ["Neg"]
    assert {value.name for value in graph.nodes[-1].captures()} == {"a", "x"}
    graph.prune([graph.value("a")])
    assert ops(graph.model) == ["Relu", "If", "Neg", "Abs"]


def test_insert_takes_over_one_edge():
    model = load(CHAIN)
    graph = model.graph
    graph.insert(graph.nodes[2], 0, op.Exp)
    x = normal(2, 3)
    np.testing.assert_allclose(run(model, {"x": x})[0], np.exp(x.clip(0)) - x.clip(0), rtol=1e-6)


def test_remove_joins_the_producer_to_the_consumers():
    graph = load(CHAIN).graph
    graph.remove(graph.nodes[1])
    assert [value.name for value in graph.nodes[-1].inputs] == ["a", "a"]


def test_the_last_node_of_a_replacement_takes_the_old_names():
    graph = load(CHAIN).graph
    graph.replace(graph.value("b"), op.Abs(graph.value("a")) * -1)
    assert [(node.op, node.name == "second") for node in graph.nodes[1:3]] == [("Abs", False), ("Mul", True)]
    assert graph.value("b").producer.op == "Mul"
    assert graph.value("b").producer.inputs[1].dtype is DType.F32


@pytest.mark.parametrize("name", ["a", "y"])
def test_a_replacement_may_read_the_value_that_it_replaces(name):
    model = load(CHAIN)
    value = model.graph.value(name)
    model.graph.replace(value, op.Abs(op.Sin(value)))
    check_model(model)
    assert ops(model)[1 if name == "a" else 3 :][:2] == ["Sin", "Abs"]
    assert model.graph.outputs[0].name == "y"


def test_an_output_keeps_its_name_when_it_becomes_an_input():
    model = load("g (float[3] x) => (float[3] y) { a = Neg(x)  y = Neg(a) }")
    model.graph.replace(model.graph.value("y"), model.graph.value("x"))
    assert ops(model) == ["Identity"]
    assert [value.name for value in (*model.graph.inputs, *model.graph.outputs)] == ["x", "y"]


def test_types_follow_an_edit():
    graph = load("g (float[n, 3] x) => (float[?, ?] y) { a = Relu(x)  b = Neg(a)  y = Abs(b) }").graph
    graph.insert(graph.nodes[1], 0, op.Transpose)
    assert str(graph.value("y").type) == "float32[3, n]"


def test_a_name_cannot_be_given_twice():
    graph = load(CHAIN).graph
    with pytest.raises(InvariantError, match="unique names"):
        graph.add(op.Abs(graph.value("x")), name="a")
    assert len(graph.nodes) == 3


def test_layer_order_goes_depth_first_from_the_outputs_also_in_a_copy():
    model = load("""g (float[1,1,4,4] in1, float[1,1,4,4] in2) => (float[1,1,4,4] add1) <float[1,1,1,1] w = {2}> {
        conv1 = Conv(in1, w)  add1 = Add(conv1, in2) }""")
    graph = model.graph
    graph.rename(graph.insert(graph.nodes[1], 1, lambda value: op.Conv(value, graph.value("w"))), "conv2")
    graph.set_outputs([graph.add(op.GlobalMaxPool(graph.value("add1")), name="pool1")])
    for each in (graph, model.copy().graph):
        names = [item.output.name if isinstance(item, regraft.Node) else item.name for item in each.layer_order()]
        assert [name for name in names if name != "w"] == ["in1", "conv1", "in2", "conv2", "add1", "pool1"]


def test_a_copy_is_independent_and_shares_its_weights():
    model = load("g (float[3] x) => (float[3] y) { a = Mul(x, w)  y = Relu(a) }", w=normal(3))
    before, twin = stored(model), model.copy()
    assert stored(twin) == before
    assert twin.graph.value("w").const is model.graph.value("w").const
    twin.graph.replace(twin.graph.value("w"), np.ones(3, np.float32))
    twin.graph.set_input_types({twin.graph.value("x"): TensorType(DType.F32, (2, 3))})
    twin.update(metadata={"a": "b"})
    assert stored(model) == before != stored(twin)
    with pytest.raises(ValueError, match="read-only"):
        model.graph.value("w").const.array[0] = 0


def test_a_deep_graph_in_reverse_order_needs_no_recursion():
    steps = [f"v{i + 1} = Neg(v{i})" for i in range(5000)]
    model = load(f"g (float[3] v0) => (float[3] v5000) {{ {' '.join(reversed(steps))} }}")
    assert [node.output.name for node in model.copy().graph.nodes] == [f"v{i + 1}" for i in range(5000)]
    assert len(model.graph.layer_order()) == 5001
    model.graph.replace(model.graph.outputs[0], model.graph.inputs[0])
    assert ops(model) == ["Identity"]


def test_to_networkx_has_an_edge_for_each_use():
    edges = load(CHAIN).graph.to_networkx().edges(data=True)
    assert sorted((a.name, b.name, data["in"]) for a, b, data in edges) == [
        ("first", "second", 0),
        ("first", "third", 0),
        ("second", "third", 1),
    ]


def test_the_printer_shows_types_and_bodies():
    text = str(load(BRANCHING))
    assert "a: float32[3] = Relu(x)" in text
    assert "Neg(a)" in text


def edit(model, kind, pick):
    nodes = [node for node in model.nodes() if node.op != "If"]
    if not nodes:
        return
    node = nodes[pick % len(nodes)]
    graph, source = node.graph, node.inputs[0]
    if kind == "insert":
        graph.insert(node, 0, lambda value: value * 2)
    elif kind == "replace":
        graph.replace(node.output, op.Sin(source) + 1)
    elif kind == "remove":
        graph.remove(node)
    elif kind == "add":
        graph.add(op.Cos(source))
    elif not node.output.is_output:
        graph.rename(node.output, model.fresh_name("renamed"))


EDITS = st.lists(st.tuples(st.sampled_from(["insert", "replace", "remove", "add", "rename"]), st.integers(0, 20)))


@given(st.sampled_from([CHAIN, BRANCHING]), EDITS, EDITS)
def test_edits_keep_the_invariants_and_undo_gives_back_the_same_bytes(text, kept, undone):
    model = load(text)
    for step in kept:
        edit(model, *step)
        check_model(model)
    before = stored(model), str(model)
    with model.transaction() as edits:
        for step in undone:
            edit(model, *step)
        edits.undo()
    check_model(model)
    assert (stored(model), str(model)) == before


def test_input_types_may_be_written_with_numpy_types_and_names():
    model = load(CHAIN)
    graph = model.graph
    (x,), scale = graph.inputs, graph.add_input("scale", TensorType(np.float32, ["n", 1]))
    assert (scale.dtype, scale.shape) == (DType.F32, (x.shape[0], 1))
    graph.insert(graph.value("b").producer, 0, lambda a: a * scale)
    graph.set_input_types({x: TensorType("float32", ("rows", None)), scale: TensorType("float32", ("rows", None))})
    assert x.shape[0] == scale.shape[0] and x.shape[1] != scale.shape[1]
    ones = np.ones((2, 3), np.float32)
    np.testing.assert_array_equal(run(model, {"x": ones, "scale": 3 * ones})[0], -2 * ones)


def test_save_refuses_what_is_not_a_model(tmp_path):
    with pytest.raises(regraft.UsageError, match="not a ModelProto"):
        regraft.save(to_proto(load(CHAIN)), tmp_path / "out.onnx")
