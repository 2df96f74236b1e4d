import itertools

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft import (
    FLOATS,
    Const,
    Spec,
    UsageError,
    Var,
    approx,
    find_pattern_matches,
    product,
    siblings,
    through,
    total,
)
from regraft.dialects.onnx import op
from support import load, normal

x, y, z = Var("x"), Var("y"), Var("z")


def graph_of(body, inputs="float[2,3] x, float[2,3] y, float[2,3] z", opset=18, **constants):
    return load(f"g ({inputs}) => (out) {{ {body} }}", opset=opset, **constants).graph


def bound(graph, pattern=None, **spec):
    """Each match as a mapping from labels to the names of values."""
    return [
        {label: item and getattr(item, "output", item).name for label, item in match.items()}
        for match in find_pattern_matches(graph, pattern, **spec)
    ]


ARITY = {"Relu": 1, "Neg": 1, "Sub": 2, "Add": 2}


@st.composite
def random_graphs(draw):
    lines, names = [], ["x", "y"]
    for number in range(draw(st.integers(1, 12))):
        name = draw(st.sampled_from(sorted(ARITY)))
        operands = [draw(st.sampled_from(names[-4:])) for _ in range(ARITY[name])]
        lines.append(f"v{number} = {name}({', '.join(operands)})")
        names.append(f"v{number}")
    return graph_of(" ".join(lines) + f" out = Abs({names[-1]})")


@st.composite
def random_specs(draw):
    count = draw(st.integers(1, 4))
    rank = draw(st.permutations(range(count)))
    pairs = {(draw(st.integers(0, later - 1)), later) for later in range(1, count)}
    pairs |= {pair for pair in itertools.combinations(range(count), 2) if draw(st.integers(0, 5)) == 0}
    conditions = st.sampled_from([{}, {}, {"op": {"Add", "Sub"}}, *({"op": name} for name in ARITY)])
    edges, taken = [], set()
    for a, b in (sorted(pair, key=rank.__getitem__) for pair in sorted(pairs)):
        port = draw(st.sampled_from([None, None, 0, 1]))
        edges.append((f"n{a}", f"n{b}", {} if port is None or (b, port) in taken else {"in": port}))
        taken.add((b, port))
    return [(f"n{number}", draw(conditions)) for number in range(count)], edges


@settings(max_examples=400)
@given(random_graphs(), random_specs())
def test_matches_with_distinct_nodes_are_the_monomorphisms_of_networkx(graph, spec):
    nodes, edges = spec
    host, pattern = networkx.DiGraph(), networkx.DiGraph(edges)
    pattern.add_nodes_from(nodes)
    for node in graph.nodes:
        host.add_node(node, op=node.op)
        for value in filter(lambda value: value.producer, node.inputs):
            host.add_edge(value.producer, node, ports={i for i, other in enumerate(node.inputs) if other is value})

    def fits(have, want):
        return have["op"] == want.get("op", have["op"]) or have["op"] in want["op"]

    def has_ports(found):
        """Two edges of the pattern never share an input, and networkx is not told about that."""
        place = {label: node for node, label in found.items()}
        choices = [
            [(b, port) for port in host.edges[place[a], place[b]]["ports"] if ports.get("in", port) == port]
            for a, b, ports in edges
        ]
        return any(len(set(chosen)) == len(chosen) for chosen in itertools.product(*choices))

    expected = networkx.isomorphism.DiGraphMatcher(host, pattern, node_match=fits).subgraph_monomorphisms_iter()
    matches = find_pattern_matches(graph, nodes=nodes, edges=edges)
    distinct = [match for match in matches if len(set(match.values())) == len(nodes)]
    assert len(distinct) == len({frozenset(match.items()) for match in distinct})
    assert {frozenset(match.items()) for match in distinct} == {
        frozenset((label, node) for node, label in found.items()) for found in expected if has_ports(found)
    }
    assert [dict(match) for match in matches] == [
        dict(m) for m in find_pattern_matches(graph, nodes=nodes, edges=edges)
    ]


@given(random_graphs())
def test_both_spellings_find_the_same(graph):
    expression = op.Sub(op.Add(...).named("add"), y).named("sub")
    spec = {"nodes": [("add", {"op": "Add"}), ("sub", {"op": "Sub"})], "edges": [("add", "sub", {"in": 0})]}
    assert [{"add": m["add"], "sub": m["sub"]} for m in bound(graph, expression)] == bound(graph, **spec)


def test_an_extra_edge_does_not_spoil_a_match():
    graph = graph_of("a = Relu(x)  b = Neg(a)  out = Add(a, b)")
    nodes = [("a", {"op": "Relu"}), ("b", {"op": "Neg"}), ("c", {"op": "Add"})]
    assert bound(graph, nodes=nodes, edges=[("a", "b"), ("b", "c")]) == [{"a": "a", "b": "b", "c": "out"}]


def test_two_labels_may_be_one_value_and_one_label_only_one():
    square, mixed = graph_of("a = Relu(x)  out = Mul(a, a)"), graph_of("out = Mul(x, y)")
    assert bound(square, x * y) == [{"x": "a", "y": "a"}]
    assert bound(square, nodes=["p", "q", ("m", {"op": "Mul"})], edges=[("p", "m"), ("q", "m")])
    assert bound(square, x * x) and not bound(mixed, x * x)


def test_only_commutative_operands_are_swapped_and_never_a_given_port():
    graph = graph_of("a = Relu(x)  s = Sub(y, a)  out = Add(s, a)")
    assert bound(graph, op.Relu(x) + y) == [{"x": "x", "y": "s"}]
    assert not bound(graph, op.Relu(x) - y)
    nodes = [("relu", {"op": "Relu"}), ("add", {"op": "Add"})]
    assert not bound(graph, nodes=nodes, edges=[("relu", "add", {"in": 0})])
    assert bound(graph, nodes=nodes, edges=[("relu", "add", {"in": 1})])


def test_output_ports():
    graph = graph_of("a, b = Split<num_outputs = 2>(x)  c = Neg(a)  d = Neg(b)  out = Add(c, d)")
    nodes = [("split", {"op": "Split"}), ("neg", {"op": "Neg"})]
    assert [match["neg"] for match in bound(graph, nodes=nodes, edges=[("split", "neg", {"out": 1})])] == ["d"]
    assert [match["neg"] for match in bound(graph, op.Neg(op.Split(x).output(1)).named("neg"))] == ["d"]


@pytest.mark.parametrize(
    ("conditions", "found"),
    [
        ({"shape": [3, 3]}, True),
        ({"shape": [3]}, False),
        ({"shape": [None, 3], "dtype": np.float32}, True),
        ({"dtype": "int64"}, False),
        ({"value": np.ones((3, 3))}, True),
        ({"value": np.ones(3)}, False),
        ({"value": lambda array: array is not None and array.sum() == 9}, True),
    ],
)
def test_data_conditions_do_not_broadcast(conditions, found):
    graph = graph_of("out = MatMul(x, w)", w=np.ones((3, 3), np.float32))
    nodes = [("w", {"kind": "data", **conditions}), ("product", {"op": "MatMul"})]
    assert bool(bound(graph, nodes=nodes, edges=[("w", "product", {"in": 1})])) == found


def test_attribute_conditions_see_defaults_and_take_predicates():
    graph = graph_of("out = Conv<strides = [2]>(x, w)", "float[1,2,8] x", w=normal(2, 2, 1))
    assert bound(graph, nodes=[("conv", {"op": "Conv", "group": 1, "strides": [2], "pads": None})])
    assert bound(graph, op.Conv(x, y, strides=lambda strides: max(strides) > 1))
    assert not bound(graph, op.Conv(x, y, group=2))


def test_optional_inputs_and_alternatives():
    graph = graph_of("a = Clip(x, low)  b = Clip(a)  out = Tanh(b)", low=np.float32(0))
    assert [match["low"] for match in bound(graph, op.Clip(x, Const("low", optional=True)))] == ["low", None]
    assert len(bound(graph, op.Clip(x))) == 1
    assert len(bound(graph, op.Tanh(x) | op.Clip(x, 0))) == 2
    assert len(bound(graph, (op.Tanh | op.Clip)(x, ...))) == 3


def test_an_old_attribute_matches_as_the_input_that_it_became():
    old = graph_of("out = Unsqueeze<axes = [1]>(x)", opset=11)
    new = graph_of("out = Unsqueeze(x, axes)", axes=[1])
    for graph, pattern in itertools.product((old, new), (op.Unsqueeze(x, [1]), op.Unsqueeze(x, axes=[1]))):
        assert bound(graph, pattern) and not bound(graph, op.Unsqueeze(x, [0]))


@pytest.mark.parametrize(("name", "group"), [("Mul", product), ("Add", total)])
def test_groups_match_in_any_order_and_grouping(name, group):
    for a, b, c in itertools.permutations(["r", "y", "half"]):
        for outer in (f"t, {c}", f"{c}, t"):
            graph = graph_of(f"r = Relu(x)  t = {name}({a}, {b})  out = {name}({outer})", half=np.float32(0.5))
            assert bound(graph, group(op.Relu(x), 0.5, y)) == [{"x": "x", "y": "y"}]


def test_constants_are_compared_exactly_unless_the_pattern_asks():
    graph = graph_of("out = Mul(x, c)", c=np.float32(1.0000005))
    assert not bound(graph, x * 1)
    assert bound(graph, x * approx(1)) and not bound(graph, x * approx(1, tolerance=1e-7))


def test_through_tries_every_length():
    graph = graph_of("a = Relu(x)  b = Transpose(a)  c = Identity(b)  d = Transpose(c)  out = Neg(d)")
    (match,) = find_pattern_matches(graph, op.Neg(through(op.Relu(x), op.Transpose | op.Identity, name="path")))
    assert [node.op for node in match["path"]] == ["Transpose", "Identity", "Transpose"]
    assert bound(graph, op.Neg(through(op.Transpose(op.Relu(x)), op.Transpose | op.Identity)))
    assert not bound(graph, op.Neg(through(op.Relu(x), op.Transpose | op.Identity, at_most=2)))


def test_siblings_are_one_match():
    body = "a = Mul(x, p)  b = Mul(q, x)  c = Mul(y, p)  d = Mul(x, q)  out = Sum(a, b, c, d)"
    graph = graph_of(body, p=normal(3), q=normal(2, 3))
    (match,) = find_pattern_matches(graph, siblings(x * Const("factors"), share=x, at_least=3))
    assert [value.name for value in match["factors"]] == ["p", "q", "q"]
    assert [value.name for value in match.results] == ["a", "b", "d"]


def test_several_results():
    graph = graph_of("a = Sin(x)  b = Cos(y)  c = Cos(x)  out = Sum(a, b, c)")
    (match,) = find_pattern_matches(graph, (op.Sin(x), op.Cos(x)))
    assert [value.name for value in match.results] == ["a", "c"]


def test_matches_inside_bodies_and_across_their_edge():
    branches = "then_branch = t () => (p) { p = Neg(a) }, else_branch = e () => (q) { r = Relu(x)  q = Neg(r) }"
    graph = graph_of(f"a = Relu(x)  out = If<{branches}>(c)", "float[3] x, bool c")
    assert [match["neg"] for match in bound(graph, op.Neg(op.Relu(x)).named("neg"))] == ["p", "q"]


def test_an_op_of_another_domain_is_another_op():
    graph = load("g (float[3] x) => (float[3] out) { out = vendor.Relu(x) }", domains='"vendor": 1').graph
    assert not bound(graph, op.Relu(x)) and not bound(graph, nodes=[("r", {"op": "Relu"})])
    assert bound(graph, op("vendor", "Relu")(x)) and bound(graph, nodes=[("r", {"op": "Relu", "domain": "vendor"})])


def test_an_unknown_type_meets_no_condition():
    graph = load("g (float[3] x) => (out) { a = vendor.Op(x)  out = Relu(a) }", domains='"vendor": 1').graph
    assert bound(graph, op.Relu(x))
    assert not any(bound(graph, op.Relu(Var("x", **each))) for each in ({"dtype": FLOATS}, {"rank": 1}, {"shape": [3]}))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: op.Rellu, "Did you mean 'Relu'"),
        (lambda: op.Conv(x, y, stride=[1]), "Did you mean 'strides'"),
        (lambda: op.Relu(x, y), "takes the inputs"),
        (lambda: op.Relu(x) or x, "no truth value"),
        (lambda: x, "must end in an op"),
        (lambda: op.Add(x, Const("x")), "names both"),
        (lambda: (op.Relu(x), op.Neg(y)), "not connected"),
        (lambda: siblings(op.Relu(x), share=y), "must share a Var"),
        (lambda: Var("x", dtype="flaot"), "not an element type"),
        (lambda: Spec(["a", "b"]), "not connected"),
        (lambda: Spec(["a"], [("a", "b")]), "not a node"),
        (lambda: Spec(["a", "a"]), "given twice"),
        (lambda: Spec(["a", "b"], [("a", "b"), ("b", "a")]), "cycle"),
        (lambda: Spec(["a", "b"], [("a", "b", {"input": 0})]), "'in' and 'out'"),
        (lambda: Spec([("a", {"op": "Conv", "groups": 1})]), "Did you mean 'group'"),
        (lambda: Spec([("a", {"op": "Konv"})]), "Did you mean 'Conv'"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*has no op")
def test_a_malformed_pattern_is_refused(make, message):
    with pytest.raises(UsageError, match=message):
        find_pattern_matches(graph_of("out = Relu(x)"), make())
