"""`regraft test-rules` and the functions of regraft.testing, as a plugin's author meets them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies

import regraft
from regraft import FLOATS, Const, Decline, DType, UsageError, Var, graph_pass, rule
from regraft.dialects.onnx import op
from regraft.testing import assert_equivalent, check_pass, search
from regraft.testing.judge import equivalence
from support import cli, load, run

UNSOUND = Path(__file__).parents[2] / "examples" / "unsound_rule.py"
x = Var("x", dtype=FLOATS)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failure(step, cases=20):
    with pytest.raises(AssertionError) as caught:
        check_pass(step, cases=cases)
    return str(caught.value)


def relus(width):
    return f"g (float[{width}] x) => (float[{width}] y) {{ t = Relu(x)  y = Relu(t) }}"


def only_wide(replacement, **arguments):
    @rule(op.Relu(op.Relu(x)), numerics="exact", **arguments)
    def wide(x):
        if x.rank != 1 or not isinstance(x.shape[0], int) or x.shape[0] < 49.5:  # no size is drawn near it
            raise Decline("it is not wide")
        return replacement(x)

    return wide


def test_a_counterexample_is_printed_and_saved_and_is_real():
    result = cli("test-rules", UNSOUND, "--save-to", "out")
    assert result.exit_code == 1
    for part in ("FAILED", "before (opset", "= Mul(x, c)", "after:", "= Relu(x)", "x = [", "results:", "1 failed"):
        assert part in result.output
    (path,) = Path("out").glob("*.onnx")
    model, feed = regraft.load(path), dict(np.load(path.with_suffix(".npz")))
    assert [node.op for node in model.nodes()] == ["Mul", "Relu"]
    (want,) = run(model, feed)
    regraft.optimize(model, ["scale-after-relu"], plugins=[UNSOUND], verify=False)
    assert not np.allclose(run(model, feed)[0], want, atol=0.01)
    assert cli("test-rules", UNSOUND, "--save-to", "out").output == result.output


def test_one_failure_does_not_stop_the_others_nor_does_a_folder_that_cannot_be_written():
    Path("taken").touch()
    result = cli("test-rules", UNSOUND, "simplify-layout/transpose_pair", "--cases", 8, "--save-to", "taken")
    assert result.exit_code == 1
    assert "it could not be saved" in result.output
    assert result.output.endswith("1 passed, 1 failed\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("simplify-layuot", None, "Did you mean 'simplify-layout'"),
        ("absent.py", None, "there is no plugin file"),
        ("empty.py", "", "there is no rule or pass in empty.py"),
        ("broken.py", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_bad_call_has_status_2(name, content, message):
    if content is not None:
        Path(name).write_text(content)
    result = cli("test-rules", name)
    assert result.exit_code == 2
    assert message in result.output


def test_one_line_gives_each_rule_a_test_in_pytest():
    Path("test_mine.py").write_text(
        "from hypothesis import settings\nfrom regraft.testing import rule_tests\n"
        "settings.register_profile('few', max_examples=1)\nsettings.load_profile('few')\n"
        f"test_rules = rule_tests({str(UNSOUND)!r}, 'neutral_flag')\n"
    )
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_mine.py"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in result.stdout
    assert "test_rules[scale-after-relu/scale_after_relu]" in result.stdout
    assert "= Mul(x, c)" in result.stdout


def test_a_rule_that_never_fires_fails_with_its_reason(monkeypatch):
    monkeypatch.setitem(search._DRAWS_TO_FIRE, search.Rule, 50)
    assert "never fired" in (text := failure(only_wide(op.Relu), 2))
    assert "it is not wide" in text
    assert "no result could be judged" in failure(
        rule(op("no.such", "Op")(x), numerics="exact")(lambda x: op.Abs(x)), 2
    )


def test_examples_make_a_rule_fire_and_are_judged():
    check_pass(only_wide(op.Relu, examples=[relus(64)]), cases=2)
    assert "elements differ" in failure(only_wide(op.Abs, examples=[relus(64)]))
    assert "example 1 cannot be read" in failure(only_wide(op.Relu, examples=["g (float x) => ("]))


def test_a_failure_from_a_strategy_is_shrunk():
    widths = strategies.integers(40, 500).map(relus)
    check_pass(only_wide(op.Relu, strategy=widths), cases=5)
    assert "x: float32[50]" in failure(only_wide(op.Abs, strategy=widths))


def test_a_rule_that_raises_or_never_stops_fails():
    @rule(op.Relu(op.Transpose(x).named("inner")), numerics="exact")
    def needs_perm(x, inner):
        return op.Transpose(op.Relu(x), perm=list(inner.attribute("perm")))

    assert "TypeError" in failure(needs_perm, 200)
    assert "never stops" in failure(rule(op.Add(x, Var("y")), numerics="exact")(lambda x, y: y + x))


def test_a_rule_that_edits_behind_the_log_fails_as_it_does_in_optimize():
    @rule(op.Neg(op.Neg(x)).named("node"), numerics="exact")
    def renames(x, node):
        node.name = "renamed"
        return x

    model = load("g (float[2] x) => (float[2] y) { a = Neg(x)  b = Neg(a)  y = Abs(b) }")
    with pytest.raises(regraft.RegraftError, match="unique names"):
        regraft.optimize(model, [renames], verify=False)
    assert "unique names" in failure(renames)


def test_a_valid_result_that_the_runtime_cannot_load_gives_a_warning():
    @rule(op.MatMul(Var("a", rank=2), Var("b", rank=2)), numerics="rounding")
    def gemm_of_any_type(a, b):
        return op.Gemm(a, b)

    with pytest.warns(UserWarning, match="gemm_of_any_type.*a result is valid, but .*Gemm"):
        check_pass(gemm_of_any_type, cases=40)


DECONVOLUTION = """
import numpy as np
from regraft import FLOATS, Const, Var, rule
from regraft.dialects.onnx import op

EXAMPLE = '''g (float[n, 2, m, k, p] x) => (float[?, 4, ?, ?, ?] y) <float[2, 4, 3, 2, 2] w = {ZEROS}> {
    t = ConvTranspose(x, w)  y = Neg(t) }'''.replace("ZEROS", ", ".join(["0"] * 96))
FEEDS = [{"x": np.ones((4, 2, depth, 2, 2), np.float32)} for depth in (1, 0, 2)]
PATTERN = -op.ConvTranspose(Var("x", dtype=FLOATS), Const("w")).named("layer")

@rule(PATTERN, numerics="rounding", examples=[(EXAMPLE, {"inputs": FEEDS})])
def negated_weight(x, w, layer):
    return layer.with_inputs(x, -w)
"""


def test_a_crash_of_the_runtime_is_survived_and_reported():
    """ONNX Runtime has a segmentation fault on the example's second feed."""
    Path("deconvolution.py").write_text(DECONVOLUTION)
    result = cli("test-rules", "deconvolution.py", "--cases", 10)
    assert result.exit_code == 0, result.output
    assert "note: the runtime crashed on the original model in " in result.output


def test_the_feeds_after_a_crash_are_still_judged():
    text = f"""g (float[4, 2, m, 2, 2] x) => (float[4, 4, ?, 3, 3] y)
        <float[2, 4, 3, 2, 2] w = {{{", ".join(["1"] * 96)}}}> {{ t = ConvTranspose(x, w)  y = Abs(t) }}"""
    feeds = [{"x": np.ones((4, 2, depth, 2, 2), np.float32)} for depth in (0, 1)]
    with pytest.raises(AssertionError, match="elements differ"):
        assert_equivalent(load(text), load(text.replace("Abs", "Neg")), inputs=feeds)


def test_a_hang_of_the_runtime_is_survived_and_reported(monkeypatch):
    monkeypatch.setattr(equivalence, "_SECONDS", 3)
    endless = """g (float[2] x, bool go) => (float[2] y) {
        a = Relu(x)  b = Relu(a)
        y = Loop("", go, b) <body = turn (int64 i, bool on, float[2] old) => (bool still, float[2] new) {
            still = Identity(on)  new = Neg(old) }> }"""
    example = endless, {"inputs": {"x": np.ones(2, np.float32), "go": np.array(True)}}
    relu_twice = rule(op.Relu(op.Relu(x)), numerics="exact", examples=[example])(lambda x: op.Relu(x))
    with pytest.warns(UserWarning, match="the runtime hung on the original model in 1 of the cases"):
        check_pass(relu_twice, cases=5)


def test_assert_equivalent_keeps_its_tolerance_for_exact_models():
    divided = load("g (float[1000] x) => (float[1000] y) <float c = {3}> { y = Div(x, c) }")
    multiplied = load("g (float[1000] x) => (float[1000] y) <float c = {0.33333334}> { y = Mul(x, c) }")
    feed = {"x": np.arange(1000, dtype=np.float32)}
    assert (run(divided, feed)[0] != run(multiplied, feed)[0]).any()
    assert_equivalent(divided, multiplied, inputs=feed, numerics="exact")


def test_a_rule_that_changes_results_is_held_to_its_own_check():
    def is_within(limit):
        def check(before, after, trial):
            (feed,) = trial.feeds(before, 1)
            want, got = (trial.open(model).run(feed)["out"] for model in (before, after))
            assert not (np.abs(want - got) > limit).any(), "it is too far off"

        return rule(op.Ceil(Var("x", dtype=DType.F32)), numerics="changes", check=check)(lambda x: op.Floor(x))

    check_pass(is_within(1), cases=10)
    assert "its own check fails: it is too far off" in failure(is_within(0.5))


def test_a_wrong_kernel_of_an_own_op_is_caught():
    scale = regraft.define_op(
        "Scale", domain="test.checks", type_rule=lambda x, by: x, kernel=lambda x, by: x * abs(by)
    )
    pattern = op.Mul(Var("x", dtype=DType.F32), Const("c", rank=0))
    assert "test.checks::Scale" in failure(rule(pattern, numerics="rounding")(lambda x, c: scale(x, by=float(c))))


def test_a_whole_graph_pass_is_checked_on_whole_models():
    def swapping(name):
        @graph_pass(numerics="exact", formats=["onnx"])
        def swap(model):
            for node in model.nodes():
                if node.op == name:
                    node.graph.replace(node, node.with_inputs(*node.inputs[::-1]))

        return swap

    check_pass(swapping("Mul"), cases=15)
    assert "= Sub(" in failure(swapping("Sub"))


def test_assert_equivalent():
    def model(body, output="y"):
        return load(f"g (float[n, 3] x) => (float[n, 3] {output}) <float zero = {{0}}> {{ {body} }}")

    assert_equivalent(model("y = Relu(x)"), model("y = Max(x, zero)"), numerics="exact")
    with pytest.raises(AssertionError, match="not nan"):
        assert_equivalent(model("y = Sub(x, x)"), model("s = Shape(x)  y = Expand(zero, s)"))
    assert_equivalent(model("y = Abs(x)"), model("y = Relu(x)"), inputs={"x": np.ones((2, 3), np.float32)})
    with pytest.raises(AssertionError, match="inputs and outputs were"):
        assert_equivalent(model("y = Abs(x)"), model("z = Abs(x)", "z"))
    broken = load("g (float[3] x) => (float[2] y) <int64[1] s = {2}> { y = Reshape(x, s) }")
    with pytest.raises(AssertionError, match="the original does not run"):
        assert_equivalent(broken, broken)
    with pytest.raises(UsageError):
        assert_equivalent("a.onnx", "b.onnx")


def test_a_division_that_would_end_the_process_is_set_aside():
    model = load("g (int32[1] a, int32[1] b) => (int32[1] y) { y = Div(a, b) }")
    feeds = [{"a": np.int32([a]), "b": np.int32([-1])} for a in (6, -(2**31))]
    assert_equivalent(model, model.copy(), inputs=feeds)
