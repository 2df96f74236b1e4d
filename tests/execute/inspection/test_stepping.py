"""Stepping and hooks."""

import weakref
from pathlib import Path

import numpy as np
import pytest

import regraft
from regraft import RegraftError, UsageError
from regraft.execute import Stepper, analyze
from regraft.targets import Target, partition, schedule
from support import load, normal, parse, run
from support.specimens import CASES, LAYERS, SAMPLES, both_formats, every_tensor, floats, network, saved, tensors

both_ways = pytest.mark.parametrize("kernels", [True, False])
STATES = {"past": "past_next", "h": "h_next"}
NESTED = """g (float[2] x) => (float[2] y) { a = Neg(x) [call] y = local.Outer(a) }
<domain: "local", opset_import: ["": 18, "local": 1]> Outer (p) => (q) { t = Abs(p) [deep] q = local.Inner(t) }
<domain: "local", opset_import: ["": 18]> Inner (u) => (v) { s = Add(u, u) v = Mul(s, u) }"""


@both_formats
@pytest.mark.parametrize("settings", [{}, {"kernels": False}, {"kernels": False, "memory_bytes": 700}], ids=str)
def test_every_tensor_agrees_with_onnx_runtime(tmp_path, suffix, settings):
    stepper = Stepper(regraft.load(saved(network(), tmp_path / f"m{suffix}")), **settings)
    for feeds in SAMPLES:
        steps = list(stepper.steps(feeds))
        assert [step.number for step in steps] == list(range(7))
        assert [step.outputs[0].name for step in steps] == ["x", *LAYERS]
        for name, want in every_tensor(network(), feeds).items():
            np.testing.assert_allclose(tensors(steps)[name], want, rtol=1e-5, atol=1e-5, strict=True)


def test_kernels_run_what_they_can_and_the_runtime_the_rest():
    steps = list(Stepper(regraft.load(network())).steps(SAMPLES[0]))
    assert [(step.op, step.details["by"]) for step in steps[:3]] == [
        ("Input", "feed"),
        ("Conv", "runtime"),
        ("Relu", "kernel"),
    ]
    assert [tensor.name for tensor in steps[1].inputs] == ["x", "w1"]
    np.testing.assert_array_equal(steps[1].inputs[1].array, normal(3, 2, 3, 3))
    assert not any(array.flags.writeable for array in tensors(steps).values())


@both_ways
def test_nothing_runs_past_the_last_step_and_a_failure_names_its_node(kernels):
    model = load("g (float[N] x, int64[1] i) => (float[1] y) { a = Neg(x) b = Abs(a) [pick] y = Gather(b, i) }")
    stepper, feeds = Stepper(model, kernels=kernels), {"x": floats(1, 2), "i": np.array([5])}
    for last in range(4):
        assert [step.number for step in stepper.steps(feeds, last)] == list(range(last + 1))
    seen = []
    with pytest.raises(RegraftError, match="Gather 'pick' cannot run"):
        seen.extend(step.op for step in stepper.steps(feeds))
    assert seen == ["Input", "Input", "Neg", "Abs"]


@both_ways
def test_a_value_is_freed_after_its_last_use(kernels):
    model = load("g (float[9] x) => (float[9] y) { a = Neg(x) b = Abs(a) c = Neg(b) d = Add(c, a) y = Neg(d) }")
    references, alive = {}, {}
    for step in Stepper(model, kernels=kernels).steps({"x": normal(9)}):
        references[step.name] = weakref.ref(step.outputs[0].array)
        alive[step.name] = "".join(name for name in "abcd" if name in references and references[name]() is not None)
    assert (alive["c"], alive["d"], alive["y"]) == ("abc", "acd", "d")


@both_ways
def test_inner_steps_come_before_their_holder(kernels):
    model, feeds = load(NESTED, domains='"local": 1'), {"x": floats(1, -3)}
    assert [step.op for step in Stepper(model, kernels=kernels).steps(feeds)] == ["Input", "Neg", "Outer"]
    steps = list(Stepper(model, inner=True, kernels=kernels).steps(feeds))
    assert [step.label for step in steps] == ["0", "1", "2_0", "2_1_0", "2_1_1", "2_1", "2"]
    assert [node.name for node in steps[3].parents] == ["call", "deep"]
    assert [steps[index].outputs[0].array.tolist() for index in (2, 3, 6)] == [[1, 3], [2, 6], [2, 18]]


def test_a_fused_op_is_opened_by_its_definition():
    text = "g (float[2,4] x) => (float[2,4] y) { y = LayerNormalization(x, scale) }"
    proto, feeds = parse(text, scale=normal(4)), {"x": normal(2, 4)}
    *inner, own = list(Stepper(regraft.load(proto), inner=True).steps(feeds))[1:]
    assert own.op == "LayerNormalization"
    assert {"ReduceMean", "Sqrt"} <= {step.op for step in inner}
    (want,) = run(proto, feeds)
    np.testing.assert_array_equal(own.outputs[0].array, want)
    assert any(a.shape == want.shape and np.allclose(a, want, atol=1e-5) for a in tensors(inner).values())


def test_a_region_is_opened():
    model = schedule(partition(regraft.load(network()), Target("chip", ops=["Conv", "Relu"]))).as_functions()
    steps = list(Stepper(model, inner=True).steps(SAMPLES[0]))
    assert [step.op for step in steps if step.parents] == ["Conv", "Relu", "Conv"]
    np.testing.assert_allclose(steps[-1].outputs[0].array, run(network(), SAMPLES[0])[0], rtol=1e-5)


@both_formats
@both_ways
def test_state_carries_over_and_is_reset(suffix, kernels):
    """y = h / 2 + the sum of the last three inputs, and h is the last y."""
    model = regraft.load(CASES / f"streaming{suffix}")
    stepper = Stepper(model, kernels=kernels, states=STATES if suffix == ".onnx" else None)

    def frame(number):
        return tensors(stepper.steps({"x": floats([number])}))["y"].item()

    assert [frame(1), frame(2)] == [1, 3.5]
    list(stepper.steps({"x": floats([100])}, last=4))  # an unfinished frame leaves no trace
    assert frame(3) == 7.75
    stepper.reset()
    assert frame(1) == 1


def test_state_does_not_change_with_the_buffer_that_was_fed():
    model = load("g (float[1] x, float[1] h) => (float[1] y, float[1] next) { y = Add(x, h) next = Identity(x) }")
    stepper, buffer, results = Stepper(model, states={"h": "next"}), floats(0), []
    for buffer[0] in (1, 10, 100):
        results.append(tensors(stepper.steps({"x": buffer}))["y"].item())
    assert results == [1, 11, 110]


def test_states_that_the_model_records_are_carried():
    model = load("g (float[1] x, float[1] h) => (float[1] y) { y = Add(x, h) }")
    model.update(metadata={"regraft.states": '{"h": "y"}'})
    stepper = Stepper(model)
    assert [tensors(stepper.steps({"x": floats(2)}))["y"].item() for _ in range(3)] == [2, 4, 6]


@both_ways
def test_bodies_sequences_and_strings_are_stepped(kernels):
    text = """g (float[2] x, bool c) => (float[2] y, string[2] words) {
        a = Neg(x)
        list = SequenceConstruct(a, x)
        y = If(c) <
            then_branch = t () => (float[2] u) { u = SequenceAt(list, zero) },
            else_branch = e () => (float[2] v) { v = Add(a, a) }>
        words = Cast <to=8> (y)
    }"""
    proto = parse(text, zero=np.int64(0))
    stepper = Stepper(regraft.load(proto), kernels=kernels)
    for condition in (True, False):
        feeds = {"x": floats(1, 2), "c": np.array(condition)}
        got = tensors(stepper.steps(feeds))
        for name, want in every_tensor(proto, feeds).items():
            np.testing.assert_array_equal(got[name], want)


def test_the_sessions_of_single_nodes_hold_no_threads(tmp_path):
    model = regraft.load(saved(network(), tmp_path / "m.xml"))
    steppers, counts = [Stepper(model, kernels=False, memory_bytes=0) for _ in range(2)], []
    for stepper in steppers:
        list(stepper.steps(SAMPLES[0]))
        counts.append(len(list(Path("/proc/self/task").glob("*"))))
    assert counts[1] - counts[0] < len(LAYERS)


def test_a_stepper_follows_edits():
    model = load("g (float[1] x) => (float[1] y) { a = Identity(x) y = Neg(a) }")
    stepper = Stepper(model)
    assert len(list(stepper.steps({"x": floats(1)}))) == 3
    regraft.optimize(model, verify=False)
    assert [step.op for step in stepper.steps({"x": floats(1)})] == ["Input", "Neg"]


def test_bad_calls():
    model = regraft.load(network())
    with pytest.raises(UsageError, match=r"must be float32\[1, 2, 5, 5\], not float32\[3\]"):
        Stepper(model).steps({"x": normal(3)})
    with pytest.raises(UsageError, match="no step -1"):
        Stepper(model).steps(SAMPLES[0], last=-1)
    with pytest.raises(UsageError, match="'z' is not an output"):
        Stepper(model, states={"x": "z"})
    with pytest.raises(UsageError, match="is not an analysis"):
        analyze(model, SAMPLES, [object()])


def test_hooks_are_called_in_order_and_one_for_an_op_replaces_the_general_one():
    calls = []

    class Log:
        def start(self, argument):
            calls.append(argument)

        def start_sample(self, inputs):
            calls.append(("in", inputs[0].name, inputs[0].array.item()))

        def before_op(self, step):
            calls.append(("before", step.op, step.inputs[0].array.item(), step.outputs))

        def after_op(self, step):
            calls.append(("after", step.op, step.outputs[0].array.item()))

        def after_Abs(self, step):
            calls.append(("own", step.name))

        def end_sample(self, outputs):
            calls.append(("out", outputs[0].name, outputs[0].array.item()))

        def end(self):
            calls.append("end")

    def sample(x):
        ops = [("before", "Neg", x, ()), ("after", "Neg", -x), ("before", "Abs", -x, ()), ("own", "size")]
        return [("in", "x", x), *ops, ("out", "y", x)]

    model = load("g (float[1] x) => (float[1] y) { a = Neg(x) [size] y = Abs(a) }")
    analyze(model, [{"x": floats(2)}, {"x": floats(3)}], [Log()], argument="text")
    assert calls == ["text", *sample(2), *sample(3), "end"]


def test_a_tensor_comes_with_its_quantization():
    text = "g (float[2,2] x) => (uint8[2,2] q) { q = QuantizeLinear <axis=0> (x, scales, zeros) }"
    model = load(text, scales=floats(0.5, 2), zeros=np.uint8([10, 3]))
    *_, step = Stepper(model).steps({"x": floats([1, -1], [4, 9.5])})
    (codes,) = step.outputs
    grid = codes.quantization
    assert (grid.scales.tolist(), grid.zero_points.tolist(), grid.axis) == ([0.5, 2], [10, 3], 0)
    assert codes.array.tolist() == [[12, 8], [5, 8]]
    assert codes.real().tolist() == [[1, -1], [4, 10]]
