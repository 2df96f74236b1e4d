"""Pieces, a target's passes, build step and runner, and running and saving a plan."""

import pathlib

import numpy as np
import onnx
import pytest

import regraft
from regraft import RegraftError, UsageError, Var, rule
from regraft.dialects.onnx import op, to_proto
from regraft.targets import Target, partition, schedule
from support import load, normal, ops, parse, run
from support.plan_judge import OPS, assert_same, planned, run_saved, saved_steps, taking

X = {"x": normal(2)}
DOUBLING = "g (float[2] x) => (float[2] y) { a = Add(x, x)  b = Sin(a)  c = Add(b, b)  d = Sub(c, c)  y = Sub(c, d) }"
TRAPS = sorted((pathlib.Path(__file__).parent.parent / "data" / "traps").glob("*.onnx"))


@rule(op.Add(Var("x"), Var("x")), numerics="exact")
def doubled(x):
    return x * 2


def pieces(proto, folder, feeds=X, targets=OPS, check=True):
    """The saved pieces, once they have given the whole model's results."""
    plan = planned(regraft.load(proto), targets)
    files = plan.save(folder)
    assert_same(proto, feeds, run_saved(folder, feeds, check))
    assert_same(proto, feeds, plan.run(feeds))
    return [onnx.load(file) for file in files]


def names(items):
    return [item.name for item in items]


def test_each_piece_holds_the_constants_that_it_reads(tmp_path):
    text = """g (float[2] x) => (float[2] y) { k = Constant<value = float[2] {1, 2}>()
        a = Add(x, shared)  b = Sub(a, shared)  c = Sub(b, own)  y = Mul(c, k) }"""
    found = pieces(parse(text, shared=normal(2), own=normal(2, seed=1)), tmp_path)
    assert [names(piece.graph.input) for piece in found] == [["x"], ["a"], ["c"]]
    assert [names(piece.graph.initializer) for piece in found[:2]] == [["shared"], ["shared", "own"]]


def test_an_output_that_a_later_piece_reads_is_handed_out_once(tmp_path):
    found = pieces(parse("g (float[2] x) => (float[2] y, float[2] a) { a = Relu(x)  y = Sin(a) }"), tmp_path)
    assert [names(piece.graph.output) for piece in found] == [["a"], ["y"]]


@pytest.mark.parametrize(("outputs", "nodes"), [("", ""), (", float[2] y", "y = Relu(x)")])
def test_inputs_and_constants_can_be_outputs(tmp_path, outputs, nodes):
    text = f"g (float[2] x, float unused) => (float[2] x, float[2] w{outputs}) {{ {nodes} }}"
    assert len(pieces(parse(text, w=normal(2, seed=1)), tmp_path, {**X, "unused": normal()})) == 1


@pytest.mark.parametrize("feeds", [X, {**X, "w": normal(2, seed=2)}])
def test_an_initializer_that_is_an_input_can_be_overridden_in_every_piece(tmp_path, feeds):
    proto = parse("g (float[2] x, float[2] w) => (float[2] y) { a = Mul(x, w)  y = Sub(a, w) }", w=normal(2, seed=1))
    assert [names(piece.graph.input) for piece in pieces(proto, tmp_path, feeds)] == [["x", "w"], ["a", "w"]]


def test_in_an_old_file_an_initializer_among_the_inputs_is_not_asked_for(tmp_path):
    text = "g (float[2] x, float[2] w) => (float[2] y) { a = Mul(x, w)  y = Sub(a, w) }"
    pieces(parse(text, opset=8, ir_version=3, w=normal(2, seed=1)), tmp_path)
    assert [step["inputs"] for step in saved_steps(tmp_path)] == [["x"], ["a"]]


def test_a_sequence_can_cross(tmp_path):
    text = "g (float[2] x) => (float[4] y) { a = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = 0>(a) }"
    assert pieces(parse(text), tmp_path, targets=taking("a"))[1].graph.input[0].type.HasField("sequence_type")


def test_a_crossing_tensor_is_declared_with_what_the_whole_model_proves(tmp_path):
    text = "g (float[n, 6] x) => (float[n, 6] y) { s = Shape(x)  a = Sin(x)  b = Reshape(a, s)  y = Cos(b) }"
    _, middle, last = pieces(parse(text), tmp_path, {"x": normal(3, 6)}, taking("b"))
    for declared in (middle.graph.output[0], last.graph.input[0]):
        assert [dim.dim_param or dim.dim_value for dim in declared.type.tensor_type.shape.dim] == ["n", 6]


def test_a_stale_shape_in_the_file_is_not_declared(tmp_path):
    proto = parse("g (float[n] x) => (float[n] y) <float[7] a> { a = Relu(x)  y = Sin(a) }")
    assert pieces(proto, tmp_path)[1].graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n"


def test_after_an_unknown_op_the_type_is_found_from_its_readers(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = com.microsoft.QuickGelu(x)  y = Add(a, x) }"
    _, second = pieces(parse(text, domains='"com.microsoft": 1'), tmp_path, check=False)
    assert second.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.parametrize("path", TRAPS, ids=lambda path: path.stem)
def test_awkward_models_can_be_cut_after_every_node(path):
    model = regraft.load(path)
    plan = planned(model, taking({node.output.name for node in model.graph.nodes[::2]}))
    assert plan.verify(inputs=path.with_suffix(".npz")).status == "passed"


def test_passes_run_on_the_targets_pieces_and_on_nothing_else():
    model = load(DOUBLING.replace("Sub(c, c)", "Add(c, c)"))
    before = str(model)
    plan = planned(model, taking("ac", passes=[doubled]))
    assert [ops(step.model) for step in plan.steps] == [["Mul"], ["Sin"], ["Mul"], ["Add", "Sub"]]
    assert [step.report and len(step.report.rewrites) for step in plan.steps] == [1, None, 1, None]
    assert plan.verify().status == "passed"
    assert str(model) == before


def test_a_wrong_pass_fails_verification():
    wrong = rule(op.Add(Var("x"), Var("x")), numerics="exact", name="wrong")(lambda x: x * 3)
    assert planned(load(DOUBLING), taking("a", passes=[wrong])).verify().status == "differs"


def test_a_pass_that_changes_results_on_purpose_leaves_the_plan_unverified():
    lossy = rule(op.Add(Var("x"), Var("x")), numerics="changes", name="lossy")(lambda x: x * 3)
    assert "'lossy' changes results" in planned(load(DOUBLING), taking("a", passes=[lossy])).verify().summary


def test_passes_may_not_change_a_pieces_interface():
    @regraft.graph_pass(numerics="exact", changes_interface=True)
    def rename(model):
        model.graph.rename(model.graph.outputs[0], "other")

    with pytest.raises(RegraftError, match=r"'chip' failed to run its passes on xp0: they changed the names"):
        planned(load(DOUBLING), taking("a", passes=[rename]))


def test_the_build_step_gets_its_options_and_a_copy_and_the_runner_what_was_built():
    def build(piece, factor=0):
        piece.graph.rename(piece.graph.outputs[0], piece.graph.outputs[0].name.upper())
        return piece.graph.inputs[0].name, piece.graph.outputs[0].name.lower(), factor

    def runner(built):
        source, result, factor = built
        return lambda feeds: {result: feeds[source] * factor}

    cut = partition(load(DOUBLING), Target("chip", ["Add"], build=build, runner=runner))
    plan = schedule(cut, options={"chip": {"factor": 2}})
    assert [step.built for step in plan.steps] == [("x", "a", 2), None, ("b", "c", 2), None]
    assert names(plan.steps[0].model.graph.outputs) == ["a"]
    assert_same(parse(DOUBLING), X, plan.run(X))
    assert schedule(cut).verify().status == "differs"


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"chop": {}}, "Did you mean 'chip'"),
        ({}, {"chip": {"level": 1}}, "no build step"),
        ({"build": lambda piece, level: 1 / level}, {"chip": {"level": 0}}, "failed to build xp0.*ZeroDivisionError"),
        ({"passes": ["no-such-pass"]}, {}, "there is no pass 'no-such-pass'"),
        ({"runner": lambda piece: lambda feeds: {}}, {}, "in the piece xp0.*no output 'a'"),
        ({"runner": lambda piece: lambda feeds: [1]}, {}, "gave a list"),
    ],
)
def test_a_targets_faults_are_named(settings, options, message):
    with pytest.raises(RegraftError, match=message):
        schedule(partition(load(DOUBLING), taking("a", **settings)), options=options).run(X)


@pytest.mark.parametrize(("feeds", "message"), [({}, "'x' is missing"), ({**X, "a": 1}, "no input 'a'")])
def test_feeds_are_checked(feeds, message):
    with pytest.raises(UsageError, match=message):
        planned(load(DOUBLING)).run(feeds)


def test_regions_become_local_functions_with_their_passes_applied():
    proto = parse(DOUBLING)
    joined = to_proto(planned(regraft.load(proto), Target("chip", ["Add"], passes=[doubled])).as_functions())
    onnx.checker.check_model(joined, full_check=True)
    assert [node.op_type for node in joined.graph.node] == ["xp0", "Sin", "xp1", "Sub", "Sub"]
    assert [(f.domain, f.node[-1].op_type) for f in joined.functions] == [("regraft.chip", "Mul")] * 2
    np.testing.assert_array_equal(run(joined, X), run(proto, X))


def test_a_model_with_region_functions_can_be_cut_again():
    again = planned(planned(load(DOUBLING)).as_functions(), Target("chip", ["Sin", "regraft.chip::xp0"]))
    assert [ops(step.model) for step in again.steps] == [["xp0", "Sin", "Add"], ["xp1", "Sub", "Sub", "Add"]]
    np.testing.assert_array_equal(run(again.as_functions(), X), run(parse(DOUBLING), X))


def test_pieces_do_not_need_the_originals_side_file(tmp_path):
    text = "g (float[2, 64] x) => (float[2, 64] y) { a = MatMul(x, w)  y = Gemm(a, w) }"
    source, feeds = tmp_path / "model.onnx", {"x": normal(2, 64)}
    onnx.save(parse(text, w=normal(64, 64)), source, save_as_external_data=True, location="weights")
    planned(regraft.load(source)).save(tmp_path / "plan")
    (tmp_path / "weights").unlink()
    assert_same(parse(text, w=normal(64, 64)), feeds, run_saved(tmp_path / "plan", feeds))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_saving_replaces_an_earlier_plan_and_keeps_other_files(tmp_path):
    planned(load(DOUBLING), Target("chip", ["Add"], build=lambda piece: b"code")).save(tmp_path)
    assert (tmp_path / "000-chip.built").read_bytes() == b"code"
    (tmp_path / "notes.txt").write_text("mine")
    planned(load(DOUBLING), Target("chip")).save(tmp_path)
    assert contents(tmp_path).keys() == {"000-cpu.onnx", "plan.json", "notes.txt"}


@pytest.mark.parametrize("moves", range(7))
def test_an_interrupted_save_leaves_the_earlier_plan(tmp_path, monkeypatch, moves):
    planned(load(DOUBLING), Target("chip")).save(tmp_path)
    before, plan, rename, left = contents(tmp_path), planned(load(DOUBLING)), pathlib.Path.rename, [moves]

    def interrupted(origin, destination):
        left[0] -= 1
        if left[0] == -1:
            raise KeyboardInterrupt
        return rename(origin, destination)

    monkeypatch.setattr(pathlib.Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plan.save(tmp_path)
    assert contents(tmp_path) == before
