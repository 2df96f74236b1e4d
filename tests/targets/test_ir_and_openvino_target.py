"""Partitioning OpenVINO IR, and the target `openvino`."""

import tempfile
from pathlib import Path

import numpy as np
import openvino.opset16 as opset
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regraft
import support
from regraft import UsageError
from regraft.targets import Target, annotate, partition, schedule
from support import normal
from support import openvino_models as ir
from support.plan_judge import assert_well_cut, layout, planned, saved_steps, taking

STREAMING = Path(__file__).parent.parent / "data" / "cases" / "streaming.xml"
FEW = settings(max_examples=settings().max_examples // 4)


def run_saved(folder, *frames):
    """For each frame every tensor that the pieces hand on, by the names that OpenVINO reads in their files."""
    known = [dict(frame) for frame in frames]
    for step in saved_steps(folder):
        path, outputs = folder / step["file"], step["outputs"]
        ports = ir.interface(path)
        assert all(name in names for name, (names, *_) in zip(step["inputs"] + outputs, ports, strict=True))
        results = iter(ir.run(path, *({name: each[name] for name in step["inputs"]} for each in known)))
        for each in known:
            each.update((name, next(results)) for name in outputs)
    return known


@FEW
@given(st.data())
def test_generated_ir_models(data):
    x = ir.parameter("x", [-1, 2])
    nodes, weight = [x], ir.const(normal(2))
    for _ in range(data.draw(st.integers(2, 8))):
        a, b = (data.draw(st.sampled_from(choices)) for choices in (nodes[::-1], [*nodes, weight]))
        nodes.append(data.draw(st.sampled_from([opset.add, opset.maximum, opset.subtract]))(a, b))
    with tempfile.TemporaryDirectory() as name:
        path, feeds = ir.saved(Path(name, "model.xml"), nodes[-2:], [x]), {"x": normal(3, 2)}
        model = regraft.load(path)
        supported = {node.output.name for node in model.nodes() if data.draw(st.booleans())}
        cut = partition(model, taking(supported))
        assert_well_cut(cut)
        assert {node.output.name for r in cut.regions if r.target == "chip" for node in r.nodes} == supported
        schedule(cut).save(Path(name, "plan"))
        [known] = run_saved(Path(name, "plan"), feeds)
        np.testing.assert_allclose([known["y0"], known["y1"]], ir.run(path, feeds), rtol=1e-6, atol=1e-6)
        assert not model.edited


def test_a_compressed_weight_goes_to_each_reader_with_its_convert(tmp_path):
    x, weight, feeds = ir.parameter("x", [1, 4]), ir.const(normal(4, 4)), {"x": normal(1, 4)}
    y = opset.subtract(opset.matmul(x, weight, False, False), weight)
    path = ir.saved(tmp_path / "model.xml", [y], [x], f16=True)
    files = planned(regraft.load(path)).save(tmp_path / "plan")
    assert [ir.layers(file) for file in files] == [["Convert", "MatMul"], ["Convert", "Subtract"]]
    np.testing.assert_allclose(run_saved(tmp_path / "plan", feeds)[0]["y0"], ir.run(path, feeds)[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("target", "offloaded"),
    [
        (Target("chip", ["ReduceSum"]), {"ReduceSum"}),
        (Target("chip", ["ReadValue", "Assign", "Concat", "Slice"]), {"ReadValue", "Assign", "Concat", "Slice"}),
        (Target("chip", ["ReadValue", "Add", "Multiply", "ReduceSum"]), {"ReduceSum"}),
        ("openvino", {"ReadValue", "Assign", "Concat", "Slice", "ReduceSum", "Add", "Multiply"}),
    ],
)
def test_a_state_is_read_and_written_in_one_piece(tmp_path, target, offloaded):
    cut = partition(regraft.load(STREAMING), target)
    assert {node.op for region in cut.regions if region.target != "cpu" for node in region.nodes} == offloaded
    plan, frames = schedule(cut), [{"x": np.full((1, 1), n, np.float32)} for n in range(1, 6)]
    want = [1, 3.5, 7.75, 12.875, 18.4375]
    for _ in range(2):
        assert [plan.run(frame)["y"].item() for frame in frames] == want
        plan.reset()
    plan.save(tmp_path)
    assert [known["y"].item() for known in run_saved(tmp_path, *frames)] == want


@pytest.mark.parametrize("ops", [["Negative"], ["ReadValue", "Assign"]])
def test_a_state_that_only_delays_keeps_the_node_that_computes_it(tmp_path, ops):
    x, past = ir.parameter("x", [1]), opset.read_value(ir.const([0], np.float32), "past")
    path = ir.saved(tmp_path / "model.xml", [opset.abs(past)], [x], [opset.assign(opset.negative(x), "past")])
    planned(regraft.load(path), Target("chip", ops)).save(tmp_path / "plan")
    frames = run_saved(tmp_path / "plan", *({"x": np.float32([n])} for n in (1, 2, 3)))
    assert [known["y0"].item() for known in frames] == [0, 1, 2]


def test_a_window_that_is_stored_whole_keeps_the_node_that_computes_its_new_frame(tmp_path):
    x, past = ir.parameter("x", [1, 1]), opset.read_value(ir.const([[0, 0, 0]], np.float32), "past")
    window = opset.concat([opset.slice(past, [1], [3], [1], [1]), opset.negative(x)], 1)
    path = ir.saved(tmp_path / "model.xml", [opset.abs(window)], [x], [opset.assign(window, "past")])
    planned(regraft.load(path), Target("chip", ["Negative", "Abs"])).save(tmp_path / "plan")
    frames = run_saved(tmp_path / "plan", *({"x": np.float32([[n]])} for n in (1, 2, 3)))
    assert [known["y0"].tolist() for known in frames] == [[[0, 0, 1]], [[0, 1, 2]], [[1, 2, 3]]]


def test_a_piece_that_hands_on_its_input_runs_at_changing_sizes(tmp_path):
    x = ir.parameter("x", [-1, 4])
    path = ir.saved(tmp_path / "model.xml", [opset.relu(opset.convert(x, "f32"))], [x])
    plan = planned(regraft.load(path))
    assert [step.target for step in plan.steps] == ["cpu", "chip"]
    for rows in (3, 2, 5, 5, 1, 900):
        data = normal(rows, 4)
        np.testing.assert_array_equal(plan.run({"x": data})["y0"], np.maximum(data, 0))


def test_a_node_held_back_by_a_state_says_so():
    cut = partition(regraft.load(STREAMING), Target("chip", ["Add"]))
    assert [
        "must be read and written in one piece" in why for n, why in cut.reasons["chip"].items() if n.op == "Add"
    ] == [True]


def test_the_command_cuts_an_ir_file(tmp_path):
    result = support.cli("partition", STREAMING, "--ops", "ReduceSum", "-o", tmp_path)
    assert "verified in OpenVINO" in result.output
    assert [step["file"] for step in saved_steps(tmp_path)] == ["000-cpu.xml", "001-accelerator.xml", "002-cpu.xml"]
    refused = support.cli("partition", STREAMING, "--ops", "Add", "-o", tmp_path, "--functions", tmp_path / "f.onnx")
    assert (refused.exit_code, "only an ONNX model" in refused.output) == (2, True)


def test_openvino_runs_what_it_can_read_and_onnx_runtime_the_rest():
    text = "g (float[n, 3, 3] x) => (float[n] y) { a = MatMul(x, w)  b = Relu(a)  c = Det(b)  y = Tanh(c) }"
    proto, feeds = support.parse(text, w=normal(3, 3)), {"x": normal(8, 3, 3)}
    cut = partition(regraft.load(proto), "openvino")
    assert layout(cut) == ["openvino: a b", "cpu: c", "openvino: y"]
    assert list(cut.reasons["openvino"].values()) == ["OpenVINO cannot read it"]
    np.testing.assert_allclose(schedule(cut).run(feeds)["y"], support.run(proto, feeds)[0], rtol=1e-4, atol=1e-5)


def test_openvino_takes_an_operand_that_must_be_constant_when_it_is_computed_from_constants(tmp_path):
    x, half = ir.parameter("x", [2]), opset.negative(ir.const(-0.5, np.float32))
    path = ir.saved(tmp_path / "model.xml", [opset.hard_sigmoid(x, ir.const(0.2, np.float32), half)], [x])
    assert partition(regraft.load(path), "openvino").offloaded == 1


def test_openvino_can_be_fed_an_input_that_has_a_default():
    model = support.load("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=np.float32([1, 2]))
    plan, x = planned(model, "openvino"), np.float32([10, 20])
    assert plan.steps[0].target == "openvino"
    assert [plan.run(feeds)["y"].tolist() for feeds in ({"x": x}, {"x": x, "w": x})] == [[11, 22], [20, 40]]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("g (double[2] x) => (double[2] y) { y = Neg(x) }", "float64 as float32"),
        ("g (float[2] x) => (float[2] y) { y = RandomUniformLike(x) }", "other random numbers"),
        ("g (string[2] x) => (string[2] y) { y = Identity(x) }", "only numeric tensors"),
    ],
)
def test_openvino_leaves_what_it_would_compute_differently(text, reason):
    [annotation] = annotate(support.load(text), "openvino").values()
    assert reason in annotation.reasons["openvino"]


def test_without_openvino_the_target_says_what_to_install(without_openvino):
    with pytest.raises(UsageError, match=r"pip install 'regraft\[openvino\]'"):
        partition(regraft.load(STREAMING), "openvino")
