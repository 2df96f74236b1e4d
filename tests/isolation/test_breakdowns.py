"""What a user sees when a real runtime crashes, aborts or hangs."""

import os
import signal

import numpy as np
import onnx
import openvino.opset16 as opset
import pytest

import regraft
from regraft.dialects.openvino import sessions
from regraft.errors import RuntimeRefusal
from regraft.execute import verify
from regraft.execute.sessions import opener
from regraft.execute.sessions.opening import open_model
from support import cli, load, normal, parse
from support import openvino_models as ir

CRASHING, SOUND = {"x": np.zeros((4, 2, 0, 2, 2), np.float32)}, {"x": normal(1, 2, 2, 2, 2)}


def crashes_on_empty_input():
    text = "g (float[n, 2, m, k, p] x) => (float[?, ?, ?, ?, ?] y) { i = Identity(x)  y = ConvTranspose(i, w) }"
    return parse(text, w=np.zeros((2, 4, 3, 2, 2), np.float32))


def test_a_crash_on_the_only_feed_leaves_the_result_unverified(tmp_path):
    onnx.save(crashes_on_empty_input(), tmp_path / "in.onnx")
    np.savez(tmp_path / "feed.npz", **CRASHING)
    arguments = ["optimize", tmp_path / "in.onnx", "--inputs", tmp_path / "feed.npz", "-o"]
    result = cli(*arguments, tmp_path / "out.onnx")
    assert result.exit_code == 0
    assert "not verified" in result.output
    assert "SIGSEGV" in result.output
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == ["ConvTranspose"]
    assert cli(*arguments, tmp_path / "demanded.onnx", "--verify").exit_code == 1
    assert not (tmp_path / "demanded.onnx").exists()


def test_a_crash_costs_one_given_feed():
    report = regraft.optimize(regraft.load(crashes_on_empty_input()), inputs=[SOUND, CRASHING, SOUND])
    assert report.verification.status == "passed"
    assert "2 given feeds" in report.verification.summary
    assert "SIGSEGV" in report.verification.summary


def test_an_abort_on_a_generated_feed_leads_to_another_feed():
    model = load(
        """g (float[batch, 1, time] x) => (float[?, 1, ?, 2] y)
            <int64[1] start = {4}, int64[1] end = {-4}, int64[1] axis = {2}> {
            s = Slice(x, start, end, axis)  t = Transpose<perm = [2, 0, 1]>(s)  i = Identity(t)
            y = GRU<hidden_size = 2>(i, w, r) }""",
        w=normal(1, 6, 1),
        r=normal(1, 6, 2),
    )
    assert regraft.optimize(model, verify=True).verification.status == "passed"


def test_a_hang_costs_one_given_feed(monkeypatch):
    model = load(
        """g (int64 trips, float[2] x) => (float[2] y) {
            i = Identity(x)  y = Loop(trips, , i) <body = b (int64 n, bool go, float[2] u) => (bool on, float[2] v) {
            on = Identity(go)  v = Neg(u) }> }"""
    )
    feeds = [{"trips": np.array(trips), "x": normal(2)} for trips in (3, 2**62)]
    open_model(model)  # so that the time limit need not cover the start of the process
    monkeypatch.setattr(opener, "_usual_seconds", lambda model: 2)
    verification = regraft.optimize(model, inputs=feeds).verification
    assert verification.status == "passed"
    assert "did not end within" in verification.summary


def test_a_rewrite_that_makes_the_runtime_crash_is_a_difference():
    before = load("g (float[n, 2, m, k, p] x) => (float[?, ?, ?, ?, ?] y) { y = Neg(x) }")
    verification = verify(before, regraft.load(crashes_on_empty_input()), inputs=CRASHING)
    assert verification.status == "differs"
    assert "SIGSEGV" in verification.summary


def test_openvino_goes_on_after_its_process_was_killed(tmp_path):
    x = ir.parameter("x", [2])
    plain = open_model(regraft.load(ir.saved(tmp_path / "plain.xml", [opset.negative(x)], [x])))
    x = ir.parameter("x", [2])
    total = opset.add(opset.read_value(ir.const([0, 0], np.float32), "total", np.float32, [2]), x)
    stateful = open_model(regraft.load(ir.saved(tmp_path / "sum.xml", [total], [x], [opset.assign(total, "total")])))
    feed = {"x": np.float32([1, 2])}
    assert [stateful.run(feed)["y0"].tolist() for _ in range(2)] == [[1, 2], [2, 4]]
    with sessions._HOST.line() as line:
        os.kill(line.process._child.pid, signal.SIGTERM)
    assert plain.run(feed)["y0"].tolist() == [-1, -2]
    with pytest.raises(RuntimeRefusal, match="state was lost"):
        stateful.run(feed)
    stateful.reset()
    assert stateful.run(feed)["y0"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("g (float[2] x) => (float[2] y) { y = com.example.Mystery(x) }", "unknown op"),
        ("g (bfloat16[2] x) => (bfloat16[2] y) { y = Softmax(x) }", "no kernel"),
    ],
)
def test_a_refusal_has_a_kind(text, kind):
    with pytest.raises(RuntimeRefusal) as caught:
        open_model(load(text, domains='"com.example": 1'))
    assert caught.value.kind == kind


def test_the_original_is_handed_to_the_runtime_before_the_passes_run(monkeypatch):
    model = load("g (float[2] x) => (float[2] y) { i = Identity(x)  y = Neg(i) }")
    events, begin = [], model.dialect.runtime.load

    def watched(given, *settings):
        events.append(len(given.graph.nodes))
        return begin(given, *settings)

    monkeypatch.setattr(model.dialect.runtime, "load", watched)
    first = regraft.graph_pass(numerics="exact", name="first")(lambda model: events.append("pass"))
    regraft.optimize(model, [first, "remove-identities"], verify=True)
    assert events[:3] == [2, "pass", 1]
