"""What holds for every model and every set of supported nodes."""

import itertools
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st

import regraft
from regraft import DType, TensorType, Var
from regraft.dialects.onnx import op, to_proto
from regraft.execute.sessions.opening import open_model
from regraft.targets import Target, annotate, partition, schedule
from regraft.testing import models
from support import normal, parse, run
from support.plan_judge import assert_same, assert_well_cut, run_saved, taking

MANY = settings(max_examples=5 * settings().max_examples)
PATTERNS = [op.Neg(Var("x") + Var("y")), op.Neg(Var("x")) + Var("y"), op.Max(op.Neg(Var("x")), op.Neg(Var("y")))]


@st.composite
def tangles(draw, most=16):
    """Nodes that read any earlier values: with dead ones, a shared constant, captures, and outputs anywhere."""
    names, lines = ["x", "w"], []
    for number in range(draw(st.integers(1, most))):
        a, b = (draw(st.sampled_from(names[::-1])) for _ in range(2))
        branches = (
            f"then_branch = t () => (float[2] t{number}) {{ t{number} = Neg({a}) }},"
            f"else_branch = e () => (float[2] e{number}) {{ e{number} = Neg({b}) }}"
        )
        call = draw(st.sampled_from([f"Neg({a})", f"Add({a}, {b})", f"Max({a}, {b})", f"If(c) <{branches}>"]))
        names.append(f"v{number}")
        lines.append(f"{names[-1]} = {call}")
    outputs = dict.fromkeys([names[-1], *draw(st.lists(st.sampled_from(names), max_size=3))])
    declared = ", ".join(f"float[2] {name}" for name in outputs)
    return parse(f"g (float[2] x, bool c) => ({declared}) {{ {' '.join(lines)} }}", w=normal(2))


def some_nodes(data, model):
    """Half of the main graph's nodes, and all that lie in bodies."""
    nodes = model.nodes()
    return {node.output.name for node in nodes if node.graph is not model.graph or data.draw(st.booleans())}


def assert_pieces_give_the_whole(cut, proto, feeds):
    plan = schedule(cut)
    ranked = all(type.shape is not None for type in cut.crossing.values() if isinstance(type, TensorType))
    with tempfile.TemporaryDirectory() as folder:
        plan.save(folder)
        assert_same(proto, feeds, run_saved(Path(folder), feeds, check=ranked))
    # In a session with the plan's own settings, which decide the last bit of a matrix product.
    np.testing.assert_equal(plan.run(feeds), open_model(cut.model).run(feeds))
    joined = to_proto(plan.as_functions())
    onnx.checker.check_model(joined, full_check=True)
    assert_same(proto, feeds, dict(zip((o.name for o in joined.graph.output), run(joined, feeds), strict=True)))


@settings(max_examples=2 * settings().max_examples)
@given(models(), st.data())
def test_generated_models(case, data):
    model = case.model
    proto, supported = to_proto(model), some_nodes(data, model)
    cut = partition(model, taking(supported))
    assert_well_cut(cut)
    for region in cut.regions:
        assert all((node.output.name in supported) == (region.target == "chip") for node in region.nodes)
    if any(value.dtype is DType.F16 for value in cut.crossing):
        # ONNX Runtime keeps float32 between two float16 ops, so a cut there rounds once more.
        assert schedule(cut).verify(inputs=case.feeds[:1]).status != "differs"
    else:
        assert_pieces_give_the_whole(cut, proto, case.feeds[0])
    assert to_proto(model) == proto


@MANY
@given(tangles(), st.data(), st.integers(1, 3), st.booleans())
def test_several_targets_with_patterns_and_limits(proto, data, min_size, largest_only):
    model = regraft.load(proto)
    before, patterns = to_proto(model), st.lists(st.sampled_from(PATTERNS), max_size=2)
    names = ["first", "second", "third"][: data.draw(st.integers(1, 3))]
    targets = [taking(some_nodes(data, model), name, patterns=data.draw(patterns)) for name in names]
    cut, annotations = partition(model, targets, min_size=min_size, largest_only=largest_only), annotate(model, targets)
    assert_well_cut(cut)
    offloaded = [region for region in cut.regions if region.target != "cpu"]
    for region in offloaded:
        assert len(region.nodes) >= min_size
        assert all(region.target in annotations[node].targets for node in region.nodes)
    assert not largest_only or len(offloaded) == len({region.target for region in offloaded})
    for node in (node for region in cut.regions if region.target == "cpu" for node in region.nodes):
        assert all(cut.reasons[name][node] for name in names)
    assert_pieces_give_the_whole(cut, proto, {"x": normal(2, seed=1), "c": np.array(data.draw(st.booleans()))})
    assert to_proto(model) == before


@MANY
@given(tangles(most=8), st.data())
def test_no_cut_has_fewer_regions(proto, data):
    model = regraft.load(proto)
    cut = partition(model, taking(some_nodes(data, model)))
    regions = [region for region in cut.regions if region.target == "chip"]
    nodes, edges = [node for region in regions for node in region.nodes], model.graph.to_networkx().edges()
    for numbers in itertools.product(range(len(regions) - 1), repeat=len(nodes)) if regions else ():
        group = dict(zip(nodes, numbers, strict=True))
        collapsed = ((group.get(a, a), group.get(b, b)) for a, b in edges)
        assert not nx.is_directed_acyclic_graph(nx.DiGraph((a, b) for a, b in collapsed if a != b))


@given(tangles(), st.sets(st.sampled_from(["Neg", "Add", "Max", "If"])))
def test_the_same_call_writes_the_same_pieces(proto, ops):
    first, second = (schedule(partition(regraft.load(proto), Target("chip", ops))).steps for _ in range(2))
    assert [to_proto(step.model) for step in first] == [to_proto(step.model) for step in second]
