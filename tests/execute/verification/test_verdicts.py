"""Passed, differs or not verified: no miss, and no false alarm."""

import tempfile
import weakref

import numpy as np
import onnx
import pytest

import regraft
from regraft import Var, graph_pass, rule
from regraft.dialects.onnx import op, sessions, to_proto
from regraft.dialects.onnx.io import handover
from regraft.execute import verify
from support import cli, load, normal, ops, parse

x = Var("x")
LAYERS = "g (float[n, 64] x) => (float[n, 64] y) { a = MatMul(x, w)  b = Tanh(a)  c = Identity(b)  y = MatMul(c, v) }"
FOREIGN = "g (float[2] x) => (float[2] y) { a = Identity(x)  y = acme.Mystery(a) }"


def layers(factor=1.0):
    return parse(LAYERS, w=normal(64, 64) / 8 * np.float32(factor), v=normal(64, 64, seed=1))


@pytest.fixture
def saved(tmp_path):
    def save(proto, name="a.onnx", **settings):
        onnx.save(proto, tmp_path / name, **settings)
        return tmp_path / name

    return save


def test_the_command_tells_a_model_from_one_with_a_scaled_weight(saved):
    a, b = saved(layers()), saved(layers(1.001), "b.onnx")
    assert cli("verify", a, a).exit_code == 0
    assert cli("verify", a, a, "--input-shape", "x=7,64", "--numerics", "exact").exit_code == 0
    result = cli("verify", a, b)
    assert result.exit_code == 1
    assert "output 'y'" in result.output


def test_the_command_names_what_differs_in_the_interface(saved):
    other = parse("g (float[n, 3] x) => (float[n, 3] z) { z = Relu(x) }")
    result = cli("verify", saved(layers()), saved(other, "b.onnx"))
    assert result.exit_code == 1
    assert "has the output 'z'" in result.output
    assert "the input 'x' is float32[n, 64]" in result.output


def test_a_model_that_cannot_run_is_written_unverified_unless_that_is_demanded(saved, tmp_path):
    source, output = saved(parse(FOREIGN, domains='"acme": 1')), tmp_path / "out.onnx"
    assert cli("optimize", source, "-o", output, "--verify").exit_code == 1
    assert not output.exists()
    assert cli("verify", source, source).exit_code == 1
    result = cli("optimize", source, "-o", output)
    assert result.exit_code == 0
    assert "not verified: the original does not run" in result.output
    assert "Mystery" in result.output


def test_a_result_that_no_longer_runs_fails():
    @rule(op.Tanh(x), numerics="exact")
    def to_vendor(x):
        return op("acme", "Mystery")(x)

    with pytest.raises(regraft.VerificationError, match="does not run"):
        regraft.optimize(regraft.load(layers()), [to_vendor])


def test_outputs_that_are_all_nan_verify_nothing():
    model = load("g (float[4] x) => (float[4] y) { a = Sub(x, x)  y = Div(a, a) }")
    assert "all NaN" in verify(model, model).summary
    assert verify(model, model).status == "unverified"


@pytest.mark.parametrize(("numerics", "passes"), [("rounding", True), ("exact", False)])
def test_the_tolerance_follows_the_numerics_of_the_rules_that_fired(numerics, passes):
    @rule(op.Neg(x), numerics=numerics)
    def nearly(x):
        return x * -1.00001

    model = load("g (float[n, 9] x) => (float[n, 9] y) { y = Neg(x) }")
    if passes:
        assert regraft.optimize(model, [nearly]).verification.status == "passed"
    else:
        with pytest.raises(regraft.VerificationError):
            regraft.optimize(model, [nearly])


def stepped(body, step):
    text = f"g (float[200, 200] x) => (float[200, 200] y) {{ {body}  q = Div(m, step)  y = Round(q) }}"
    return load(text, a=np.float32(0.7), b=np.float32(1.3), ab=np.float32(0.7 * 1.3), step=np.float32(step))


def test_a_step_that_rounding_crosses_is_no_alarm_but_a_real_error_is():
    before = stepped("t = Mul(x, a)  m = Mul(t, b)", 0.0003)
    regrouped = verify(before, stepped("m = Mul(x, ab)", 0.0003))
    assert (regrouped.status, regrouped.largest) == ("passed", 1)
    assert "rounding in the original can cause" in regrouped.summary
    assert verify(before, stepped("m = Mul(x, ab)", 0.0003003)).status == "differs"


def test_a_result_that_is_mostly_rounding_noise_is_not_called_verified():
    text = "g (float[n, 50] x) => (float[n, 50] y) {{ {}  y = Sin(m) }}"
    weights = {"a": np.float32(0.7), "b": np.float32(1.3e9), "ab": np.float32(0.7 * 1.3e9)}
    a, b = (load(text.format(body), **weights) for body in ("t = Mul(x, a)  m = Mul(t, b)", "m = Mul(x, ab)"))
    assert verify(a, b).status == "unverified"


RANDOM = """g (float[n, 8] x) => (float[n, 8] y) {
    unused = RandomNormalLike(x)  i = Identity(x)  a = RandomNormalLike(i)  b = RandomNormalLike(i)
    d = Sub(a, b)  y = Add(x, d) }"""
RANDOM_CALLS = """g (float[n, 8] x) => (float[n, 8] y) { a = local.noise(x)  b = local.noise(x)  y = Sub(a, b) }
    <domain: "local", opset_import: ["": 18]> noise (x) => (y) { y = RandomUniformLike(x) }"""


@pytest.mark.parametrize(("text", "passes"), [(RANDOM, None), (RANDOM_CALLS, ["inline-functions"])])
def test_random_ops_draw_the_same_in_both_models_and_keep_no_seed(text, passes):
    model = load(text, domains='"local": 1')
    report = regraft.optimize(model, passes, verify=True)
    assert report.rewrites
    assert report.verification.largest == 0
    assert not any("seed" in node.attributes for node in model.nodes())


def test_merging_two_random_ops_is_caught():
    @graph_pass(numerics="exact")
    def merge_draws(model):
        model.graph.redirect(model.graph.value("b"), model.graph.value("a"))

    with pytest.raises(regraft.VerificationError, match="merge_draws"):
        regraft.optimize(load(RANDOM), [merge_draws])


def counter(body):
    return load(f"g (float[n, 2] x, float[n, 2] s) => (float[n, 2] y, float[n, 2] t) {{ y = Add(x, s)  {body} }}")


def test_a_state_is_fed_back_over_frames():
    a, b = counter("t = Add(x, s)"), counter("t = Identity(x)")
    given = {"x": normal(3, 2), "s": np.zeros((3, 2), np.float32)}
    assert verify(a, b, inputs=given).status == "passed"
    assert "in frame 1" in verify(a, b, inputs={"x": given["x"]}, states={"s": "t"}).summary
    assert "frames with 2 resets" in verify(a, a, states={"s": "t"}).summary
    with pytest.raises(regraft.UsageError, match="'u' is not an output"):
        verify(a, b, states={"s": "u"})


def test_state_that_survives_a_reset_is_caught():
    class Forgetful:
        """Right from a fresh start, and wrong once it has been reset."""

        resets = 0

        def reset(self):
            self.resets += 1

        def run(self, feeds):
            total = feeds["x"] + feeds["s"] + np.float32(self.resets > 1)
            return {"y": total, "t": total}

    verification = verify(counter("t = Add(x, s)"), Forgetful(), inputs={"x": normal(3, 2)}, states={"s": "t"})
    assert "feed 0, after a reset: output 'y' in frame 0" in verification.summary


def test_a_pass_that_changes_results_is_judged_by_its_own_property():
    def is_doubled(before, after, trial):
        (feed,) = trial.feeds(before, 1)
        np.testing.assert_allclose(trial.open(after).run(feed)["y"], 2 * trial.open(before).run(feed)["y"])

    def optimize(factor, check):
        scale = rule(op.Neg(x), numerics="changes", name="scale", check=check)(lambda x: x * factor)
        return regraft.optimize(load("g (float[n] x) => (float[n] y) { y = Neg(x) }"), [scale]).verification

    assert "passed its own check" in optimize(-2, is_doubled).summary
    assert optimize(-2, None).status == "unverified"
    with pytest.raises(regraft.VerificationError, match="fails its own check"):
        optimize(-3, is_doubled)


def test_only_one_session_is_alive_at_a_time(monkeypatch):
    alive, counts, start = weakref.WeakSet(), [], sessions._Session.__init__

    def counting(session, *arguments):
        alive.add(session)
        counts.append(len(alive))
        start(session, *arguments)

    monkeypatch.setattr(sessions._Session, "__init__", counting)
    text = "g (float[a] x, float[b] y) => (float[?] z) { i = Identity(x)  z = Add(i, y) }"  # the first feeds fail
    regraft.optimize(load(text), verify=True)
    assert counts == [1, 1, 1]  # the original, the result, and both side by side


def test_side_files_behind_links_into_a_blob_folder(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    for folder in (blobs, snapshot):
        folder.mkdir(parents=True)
    onnx.save(layers(), blobs / "model.onnx", save_as_external_data=True, location="model.data")
    for name, blob in (("model.onnx", "1f"), ("model.data", "2e")):
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    output = tmp_path / "out.onnx"
    assert cli("optimize", snapshot / "model.onnx", "-o", output, "--verify").exit_code == 0
    assert "Identity" not in ops(regraft.load(output))
    assert cli("verify", snapshot / "model.onnx", output).exit_code == 0


def everywhere(factor):
    """Large weights in a side file, a Constant node, a branch and a function."""
    row = ", ".join(map(str, normal(2048).tolist()))
    text = f"""g (float[2048] x, bool c) => (float[2048] y) {{
        k = Constant<value = float[2048] {{{row}}}>()  a = Mul(x, k)  b = local.f(a)
        y = If(c) <then_branch = t () => (float[2048] p) <float[2048] inner = {{{row}}}> {{ p = Add(b, inner) }},
            else_branch = e () => (float[2048] q) {{ q = Add(b, w) }}> }}
        <domain: "local", opset_import: ["": 18]>
        f (x) => (y) {{ k = Constant<value = float[2048] {{{row}}}>()  y = Add(x, k) }}"""
    return parse(text, domains='"local": 1', w=normal(2048) * np.float32(factor))


def test_large_weights_reach_the_runtime_through_a_temporary_file(saved, monkeypatch, tmp_path):
    monkeypatch.setattr(handover, "_QUICK_INLINE_BYTES", 0)
    scratch = tmp_path / "scratch"
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    a = regraft.load(saved(everywhere(1), save_as_external_data=True, location="a.data"))
    assert verify(a, regraft.load(everywhere(1))).status == "passed"  # without a temporary folder, too
    scratch.mkdir()
    assert verify(a, regraft.load(everywhere(1))).status == "passed"
    assert "output 'y'" in verify(a, regraft.load(everywhere(1.01))).summary
    assert not list(scratch.iterdir())


def test_verification_leaves_no_trace_in_the_result():
    models = [regraft.load(layers()) for _ in range(2)]
    regraft.optimize(models[0], verify=True)
    regraft.optimize(models[1], verify=False)
    assert to_proto(models[0]) == to_proto(models[1])


@pytest.mark.parametrize(
    "text",
    [
        "g (float[n, 4] x) => (float[n, 4] y) { a = MatMul(x, w)  c = Add(a, b)  y = Sub(c, m) }",
        "g (float[n, 4] x) => (float[n, 4] y) { c = Gemm(x, w, b)  y = BatchNormalization(c, one, zero, m, one) }",
    ],
)
def test_whole_numbers_that_cancel_in_the_original_raise_no_alarm(text):
    offset, one = np.float32([300, -200, 100, 400]), np.ones(4, np.float32)

    def model(scale=1):
        return load(text, w=normal(4, 4) * np.float32(scale), b=offset, m=offset, one=one, zero=0 * one)

    result = load("g (float[n, 4] x) => (float[n, 4] y) { y = MatMul(x, w) }", w=normal(4, 4))
    assert verify(model(), result).status == "passed"
    assert verify(model(1.01), result).status == "differs"
