"""`regraft bench`. No test here depends on how long anything takes."""

from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ov_ops
import pytest

import regraft
from regraft.execute import timing
from support import cli, normal, parse

EXAMPLE = Path(__file__).parents[2] / "examples/model.onnx"
GROWING = """g (float[1, 2, past] cache, float[1, 2, 1] x) => (float[1, 2, ?] longer, float[1, 2, 3] y)
    <int64[3] three = {1, 2, 3}> { longer = Concat<axis = 2>(cache, x)  y = Reshape(longer, three) }"""


def bench(*arguments, status=0):
    """The words of each line that it prints."""
    result = cli("bench", "--seconds", 0, *arguments)
    assert result.exit_code == status, result.output
    return [line.split() for line in result.output.splitlines()]


def starting(lines, word):
    return [line[1:] for line in lines if line[:1] == [str(word)]]


def saved(path, text, **settings):
    onnx.save(parse(text, **settings), path)
    return path


def test_each_feed_has_a_row_for_each_model_and_the_profile_shows_the_runtimes_fusions(tmp_path):
    text = "g (float[n, 4] x) => (float[n, 4] y) <float s = {0.5}> { p = MatMul(x, w)  y = Mul(p, s) }"
    a, b = (saved(tmp_path / name, text, w=normal(4, 4)) for name in ("a.onnx", "b.onnxtxt"))
    np.savez(tmp_path / "feeds.npz", **{"0/x": normal(3, 4), "1/x": normal(5, 4)})
    lines = bench(a, b, "--inputs", tmp_path / "feeds.npz", "--threads", 1, "--provider", "cpu", "--profile")
    assert starting(lines, "feed") == [["0:", "x", "[3,", "4]"], ["1:", "x", "[5,", "4]"]]
    assert [row[2] for row in starting(lines, a)] == ["1.00", "1.00"] and len(starting(lines, b)) == 2
    assert [row[::2] for row in starting(lines, "FusedMatMul")] == [["1", "1"]] and not starting(lines, "Mul")


def test_generated_feeds_take_the_given_sizes_or_those_that_another_model_fixes(tmp_path):
    assert starting(bench(EXAMPLE, "--input-shape", "image=7,3,16,16"), "feed")[0][2] == "[7,"
    model = regraft.load(EXAMPLE)
    regraft.optimize(model, [], input_shapes={"image": [9, 3, 16, 16]}, verify=False)
    regraft.save(model, tmp_path / "fixed.onnx")
    assert starting(bench(EXAMPLE, tmp_path / "fixed.onnx"), "feed")[0][2] == "[9,"


def test_a_state_is_fed_back(tmp_path):
    """The model runs only on a cache of length 2, which the first step makes longer."""
    path, frame = saved(tmp_path / "a.onnx", GROWING), {"cache": normal(1, 2, 2), "x": normal(1, 2, 1)}
    np.savez(tmp_path / "feeds.npz", **{f"{step}/{name}": data for step in (0, 1) for name, data in frame.items()})
    assert len(starting(bench(path, "--inputs", tmp_path / "feeds.npz"), "feed")) == 2
    lines = bench(path, "--inputs", tmp_path / "feeds.npz", "--state", "cache=longer", status=1)
    assert lines[0][:5] == ["error:", f"{path}:", "ONNX", "Runtime", "cannot"]


def test_an_ir_is_played_from_its_initial_state(tmp_path):
    """Each step adds a row to the state, and is given as many rows as that must then have."""
    x, rows = ov_ops.parameter([1, 4], name="x"), ov_ops.parameter([-1, 4], name="rows")
    info = ov.op.util.VariableInfo()
    info.data_shape, info.data_type, info.variable_id = ov.PartialShape([-1, 4]), ov.Type.f32, "cache"
    variable = ov.op.util.Variable(info)
    longer = ov_ops.concat([ov_ops.read_value(ov_ops.constant(normal(1, 4)), variable), x], 0)
    result = ov_ops.result(ov_ops.matmul(longer, rows, True, False))
    ov.save_model(ov.Model([result], [ov_ops.assign(longer, variable)], [x, rows]), tmp_path / "a.xml")
    steps = {"0/x": normal(1, 4), "0/rows": normal(2, 4), "1/x": normal(1, 4), "1/rows": normal(3, 4)}
    np.savez(tmp_path / "feeds.npz", **steps)
    lines = bench(tmp_path / "a.xml", "--inputs", tmp_path / "feeds.npz", "--threads", 1, "--profile")
    assert [line[0] for line in starting(lines, "step")] == ["0:", "1:"]
    assert [row[0] for row in starting(lines, "MatMul")] == ["1"]


def test_the_figures_come_from_turns_in_which_each_model_goes_first():
    order = []

    class Timer:
        def __init__(self, seconds):
            self.seconds = seconds

        def restart(self):
            return 10 * self.seconds

        def measure(self, _):
            order.append(self.seconds)
            return [self.seconds, 4.0]

    slow, quick = (timing.Timing(Path(), Timer(seconds)) for seconds in (2.0, 1.0))
    timing.race([slow, quick], 0)
    assert order == [2, 1, 2, 1, 1, 2] * 3  # in each round, a first run that does not count and two turns
    assert (quick.median(0), quick.ratio(0, slow), quick.ratio(1, slow), quick.starts) == (1, 0.5, 1, [10] * 3)
    assert timing.Timing(Path(), None, turns=[[8], [9], [10], [11], [90]]).spread(0) == 0.1


def test_no_feed_is_generated_that_could_take_all_memory(tmp_path):
    path = saved(tmp_path / "a.onnx", "g (float[999999, 999999] x) => (float[?, ?] y) { y = Relu(x) }")
    assert bench(path, status=1)[0][-1] == "--inputs"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx"], "missing.onnx"),
        (["other.onnx"], "other.onnx: feed 0: the input 'x' is missing"),
        (["--provider", "abacus"], "CPUExecutionProvider"),
        (["--threads", "0"], "--threads"),
        (["--seconds", "nan"], "0 or more"),
        (["--inputs", "missing.npz"], "missing.npz"),
        (["--input-shape", "picture=1,3,16,16"], "the model has image"),
        (["--state", "image=score"], "Did you mean 'scores'"),
    ],
)
def test_a_bad_call_has_status_2(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    saved("other.onnx", "g (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert message in " ".join(map(" ".join, bench(EXAMPLE, *arguments, status=2)))


CACHED = """g (int64[batch, new] ids, int64[batch, total] mask, float[batch, past, 2] cache)
    => (float[batch, ?, 2] longer, bool[batch, total] seen) <float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
    rows = Gather(table, ids)  longer = Concat<axis = 1>(cache, rows)  seen = Cast<to = 9>(mask) }"""


@pytest.mark.parametrize(
    ("given", "steps"),
    [
        (["ids=1,8"], [(8, 0), (8, 130)]),
        (["ids=1,1", "cache=1,200,2"], [(1, 200)]),
        (["ids=1,1", "mask=1,201"], [(1, 200)]),
        (["cache=1,20,2", "mask=1,23"], [(3, 20)]),
    ],
)
def test_the_other_sizes_of_a_decoder_follow_those_that_are_given(tmp_path, monkeypatch, given, steps):
    onnx.save(parse(CACHED), tmp_path / "decoder.onnx")
    held = []
    monkeypatch.setattr("regraft.cli.commands.bench._describe", lambda feed: str(held.append(feed)))
    bench(tmp_path / "decoder.onnx", *(f"--input-shape={shape}" for shape in given))
    found = [tuple(feed[name].shape[1] for name in ("ids", "cache", "mask")) for feed in held]
    assert found == [(new, past, past + new) for new, past in steps]
