"""What a pass gets from its budget, and what holds it to its word. ONNX Runtime and NumPy judge."""

import json
import re

import numpy as np
import onnx
import pytest

import regraft
from regraft import RegraftError, UsageError, VerificationError, graph_pass
from regraft.execute import Budget, within_budget
from support import cli, normal, parse, run

TWO_OUTPUTS = "g (float[n, 32] x) => (float[n, 32] y, float[n, 32] z) { y = MatMul(x, w)  z = MatMul(x, v) }"
PROTO = parse(TWO_OUTPUTS, w=normal(32, 32), v=normal(32, 32, seed=1) / 50)
SAMPLES = [{"x": normal(4, 32, seed=seed)} for seed in range(12)]
UNSEEN = {"x": normal(256, 32, seed=99)}


def round_weights(model, decimals):
    for value in list(model.graph.constants):
        model.graph.replace(value, value.const.array.round(decimals))


@graph_pass(numerics="changes", check=within_budget(30))
def coarse(model, context):
    Budget.of(context).search(6, lambda decimals: round_weights(model, decimals))


def decibels(model):
    pairs = zip(run(PROTO, UNSEEN), run(model, UNSEEN), strict=True)
    return [10 * np.log10(np.square(want).sum() / np.square(want - got).sum()) for want, got in pairs]


def reduced(passes=(coarse,), **arguments):
    model = regraft.load(PROTO)
    return model, regraft.optimize(model, passes, **{"inputs": SAMPLES, **arguments})


@pytest.mark.parametrize(("budget", "wanted"), [(None, 30), (10, 10), (50, 50)])
def test_the_smallest_version_that_keeps_the_budget_is_taken(budget, wanted):
    model, report = reduced(budget=budget)
    assert wanted <= min(decibels(model)) < wanted + 20  # a decimal is worth 20 dB
    assert list(report.precision.qsnr.values()) == pytest.approx(decibels(model), abs=1.5)
    assert (report.precision.samples, report.precision.held_back) == (12, 3)


@pytest.mark.parametrize(("count", "wanted"), [(8, 33.5), (32, 32.5), (256, 30.5)])
def test_samples_that_are_all_alike_leave_room_for_a_rare_one(count, wanted):
    def scale_weights(model, decibels):
        for value in list(model.graph.constants):
            model.graph.replace(value, value.const.array * np.float32(1 + 10 ** (-decibels / 20)))

    @graph_pass(numerics="changes", check=within_budget(30))
    def scaled(model, context):
        Budget.of(context).search(20, lambda number: scale_weights(model, 28 + number / 2))

    model, _ = reduced([scaled], inputs=[{"x": normal(4, 32, seed=seed)} for seed in range(count)])
    assert decibels(model) == pytest.approx([wanted, wanted], abs=0.01)


def test_each_output_may_have_a_budget_of_its_own():
    model, report = reduced(budget={"y": 45, "": 5})
    y, z = decibels(model)
    assert y >= 45
    assert 5 <= z < 30
    assert report.precision.budget == {"y": 45, "z": 5}


def test_a_function_of_both_outputs_can_be_the_budget():
    def close(wanted, got):
        return all(np.abs(a["y"] - b["y"]).max() < 0.01 for a, b in zip(wanted, got, strict=True))

    model, report = reduced(budget=close)
    assert 1e-4 < np.abs(run(PROTO, UNSEEN)[0] - run(model, UNSEEN)[0]).max() < 0.01
    assert not report.precision.budget


@pytest.mark.parametrize("verify", [None, False])
def test_a_budget_that_cannot_be_met_leaves_the_model_as_it_was(verify):
    model = regraft.load(PROTO)
    with pytest.raises(RegraftError, match=r"at best, the output 'z' has 7\d\.\d dB, and 200 dB were asked") as caught:
        regraft.optimize(model, [coarse], inputs=SAMPLES, budget=200, verify=verify)
    assert caught.value.status == 1
    np.testing.assert_array_equal(run(model, UNSEEN), run(PROTO, UNSEEN))


def test_the_stock_check_catches_a_pass_that_does_not_search():
    @graph_pass(numerics="changes", check=within_budget(30))
    def careless(model, context):
        round_weights(model, 1)

    with pytest.raises(VerificationError, match="held back, the output 'z' has"):
        reduced([careless])


def test_a_pass_that_fits_the_samples_it_sees_fails_on_the_others():
    """Each sample is one row of the identity, so it shows one row of the weights and nothing of the rest."""

    @graph_pass(numerics="changes", check=within_budget(30))
    def overfit(model, context):
        seen = sum(feed["x"][0] for feed in Budget.of(context).samples)
        assert seen.sum() == 6
        for value in list(model.graph.constants):
            model.graph.replace(value, value.const.array * seen[:, None])

    with pytest.raises(VerificationError, match=r"has -?0\.0 dB"):
        reduced([overfit], inputs=[{"x": row[None]} for row in np.eye(32, dtype=np.float32)[:12]])


def test_a_new_nan_breaks_even_a_budget_of_zero():
    @graph_pass(numerics="changes", check=within_budget(0))
    def spoil(model, context):
        weight = model.graph.value("w")
        model.graph.replace(weight, weight.const.array * np.float32("nan"))

    with pytest.raises(VerificationError, match="-inf dB"):
        reduced([spoil])


def test_activations_are_those_of_the_samples_to_calibrate_on():
    found = {}

    @graph_pass(numerics="changes", check=within_budget(30))
    def look(model, context):
        budget = Budget.of(context)
        found["got"] = [data for _, data in budget.activations([model.graph.value("y")])]
        found["want"] = [run(PROTO, feed)[0] for feed in budget.samples]

    reduced([look])
    np.testing.assert_allclose(found["got"], found["want"], rtol=1e-5, atol=1e-5)


def test_errors_build_up_in_the_state_of_a_stream():
    """A decay of 0.99 that is rounded to 1 is 40 dB off in one frame, and far more after thirty."""
    text = "g (float[4] x, float[4] s) => (float[4] t) { d = Mul(s, decay)  t = Add(d, x) }"
    proto = parse(text, decay=np.full(4, 0.99, np.float32))
    model, frames = regraft.load(proto), [{"x": np.ones(4, np.float32)}] * 32
    regraft.optimize(model, [coarse], inputs=frames, states={"s": "t"})
    assert model.graph.constants[0].const.array[0] == np.float32(0.99)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": SAMPLES[:3]}, "at least 4 samples, to hold some back.*has 3 samples"),
        ({"budget": {"yy": 30}}, "no output 'yy'"),
        ({"budget": -3}, "from 0 to 300"),
        ({"budget": float("nan")}, "from 0 to 300"),
        ({"passes": ["default"], "budget": 30}, "is the budget of --precision"),
        ({"precision": "int4"}, "one of float16, weights, int8"),
    ],
)
def test_a_bad_call_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        reduced(**arguments)


@pytest.fixture
def command(tmp_path):
    proto = onnx.ModelProto.FromString(PROTO.SerializeToString())
    proto.graph.node[0].name = "<b>first</b>"
    onnx.save(proto, tmp_path / "in.onnx")
    np.savez(tmp_path / "in.npz", **{f"{number}/x": feed["x"] for number, feed in enumerate(SAMPLES)})
    return lambda *more: cli(
        "optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--precision=weights", *more
    )


def test_the_summary_and_both_reports_give_the_figures(command, tmp_path):
    reports = ["--report", tmp_path / "r.json", "--report", tmp_path / "r.html"]
    result = command("--inputs", tmp_path / "in.npz", "--min-qsnr", "y=35", *reports)
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "r.json").read_text())
    figures = report["precision"]
    assert report["version"] == 1
    assert list(figures["qsnr"].values()) == pytest.approx(decibels(onnx.load(tmp_path / "out.onnx")), abs=1.5)
    assert re.search(rf"y +{figures['qsnr']['y']:.1f} +35\n", result.output)
    assert re.search(r"MatMul '<b>first</b>' +8 +1,024 +4 bits would", result.output)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;first" in page
    assert "<b>first" not in page
    assert page.count("<svg") >= 2


def test_without_samples_the_summary_says_how_little_that_shows(command):
    assert "generated feeds, which show little" in " ".join(command().output.split())


def test_a_budget_that_cannot_be_met_writes_no_file(command, tmp_path):
    source = parse(
        "g (float[n, 32] x) => (float[n, 32] y) { a = Div(x, three)  y = MatMul(a, w) }",
        three=np.float32(3),
        w=normal(32, 32),
    )
    onnx.save(source, tmp_path / "in.onnx")
    result = command("--inputs", tmp_path / "in.npz", "--min-qsnr", "250")
    assert (result.exit_code, (tmp_path / "out.onnx").exists()) == (1, False)
    assert "at best" in result.output


@pytest.mark.parametrize("precision", ["float16", "weights", "int8"])
def test_the_unchanged_model_does_not_count_as_meeting_a_budget(precision):
    with pytest.raises(RegraftError, match=r"at best, the output '.' has \d\d\.\d dB, and 150 dB") as caught:
        reduced((), precision=precision, budget=150)
    assert caught.value.status == 1


@pytest.mark.parametrize("x", [np.zeros((4, 32)), np.full((4, 32), np.nan), np.ones((0, 32))])
def test_samples_that_give_no_signal_are_refused(x):
    with pytest.raises(RegraftError, match="no error can be measured"):
        reduced(inputs=[{"x": x.astype(np.float32)}] * 8)


def test_copies_among_the_samples_held_back_are_named():
    assert any("copies of 2 of the 2 samples" in note for note in reduced(inputs=SAMPLES[:1] * 8)[1].notes)
    assert not any("copies" in note for note in reduced()[1].notes)
