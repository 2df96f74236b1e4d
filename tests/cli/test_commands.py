import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import regraft
from support import cli, normal, ops, parse, run

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/model.onnx"


def saved(tmp_path, text, **settings):
    onnx.save(parse(text, **settings), tmp_path / "in.onnx")
    return tmp_path / "in.onnx"


def test_optimize_writes_a_smaller_verified_model(tmp_path):
    result = cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", "--timing")
    assert result.exit_code == 0
    assert ["all", "nodes", "17", "8"] in [line.split() for line in result.output.splitlines()]
    assert "verified in ONNX Runtime" in result.output and "seconds" in result.output
    assert "\x1b" not in result.output
    feed = {"image": normal(5, 3, 16, 16)}
    np.testing.assert_allclose(run(onnx.load(tmp_path / "out.onnx"), feed), run(onnx.load(EXAMPLE), feed), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--passes", "fold-constant"], "Did you mean 'fold-constants'"),
        (["--skip", "nothing-like-it"], "`regraft passes` lists them"),
        (["--set", "fold-constants=1"], "PASS.OPTION=VALUE"),
        (["--set", "extract.inputs=r1"], "does not run"),
        (["--input-shape", "picture=1,3,16,16"], "the model has image"),
        (["--input-shape", "image=1,4,16,16"], "cannot have the shape"),
        (["--state", "image=score"], "Did you mean 'scores'"),
        (["--state", "image=scores"], "cannot be fed back"),
        (["--plugin", "missing.py"], "there is no plugin file"),
        (["--report", "report.txt"], ".json or .html"),
        (["--inputs", "missing.npz"], "missing.npz"),
        (["-o", "out.xml"], "does not convert between formats"),
        (["-o", "no/folder.onnx"], "there is no folder"),
    ],
)
def test_a_bad_call_has_status_2_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("optimize", EXAMPLE, "-o", "out.onnx", *arguments)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.output and "Traceback" not in result.output


def test_debug_adds_the_traceback():
    assert "Traceback" in cli("show", "missing.onnx", "--debug").output


def test_input_shape_fixes_inputs_and_outputs(tmp_path):
    assert cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", "--input-shape", "image=2,3,16,16").exit_code == 0
    graph = onnx.load(tmp_path / "out.onnx").graph
    assert [value.type.tensor_type.shape.dim[0].dim_value for value in (*graph.input, *graph.output)] == [2, 2]


def test_overridable_initializers_are_constants_only_on_request(tmp_path):
    path = saved(tmp_path, "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { n = Neg(w)  y = Max(x, n) }")
    assert "--freeze-initializers" in cli("optimize", path, "-o", tmp_path / "a.onnx").output
    assert cli("optimize", path, "-o", tmp_path / "b.onnx", "--freeze-initializers").exit_code == 0
    assert [ops(regraft.load(tmp_path / name)) for name in ("a.onnx", "b.onnx")] == [["Neg", "Max"], ["Max"]]


def test_extract_cuts_at_named_values(tmp_path):
    cut = ["--passes", "extract", "--set", "extract.inputs=r1", "--set", "extract.outputs=r2"]
    assert cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", "--verify", *cut).exit_code == 0
    assert ops(regraft.load(tmp_path / "out.onnx")) == ["Pad", "Conv", "Add", "Relu"]
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)


def test_show():
    assert "float32[batch, 3, 16, 16]" in cli("show", EXAMPLE).output
    assert "flat: float32[batch, 16] = Reshape(" in cli("show", EXAMPLE, "--graph").output
    assert cli("show", EXAMPLE, "--dot").output.count("->") == 19


def test_check(tmp_path):
    assert cli("check", EXAMPLE).exit_code == 0
    result = cli("check", saved(tmp_path, "g (float[2] a, float[3] b) => (float[2] y) { [sum] y = Add(a, b) }"))
    assert result.exit_code == 1 and "Add 'sum'" in result.output


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("c = Conv(x, w)  y = Add(c, channels)", "fires"),
        ("c = Conv(x, w)  y = Add(c, width)", "runs along axis 2"),
        ("c = Conv(x, w)  r = Relu(c)  y = Add(r, channels)", "Relu 'r'"),
        ("c = Conv(x, w)  a = Add(c, channels)  [skip] y = Mul(a, c)", "also read by Mul 'skip'"),
    ],
)
def test_explain_says_why(tmp_path, body, said):
    weights = {"w": normal(2, 2, 1), "channels": normal(2, 1), "width": normal(2)}
    path = saved(tmp_path, f"g (float[1,2,2] x) => (float[1,2,2] y) {{ {body} }}", **weights)
    assert said in cli("explain", path, "fuse-conv-bias").output


def test_the_catalogue_in_the_docs_is_current():
    built_in = [line.split()[0] for line in cli("passes").output.splitlines() if line.split()[1] == "regraft"]
    assert (ROOT / "docs/catalogue.md").read_text(encoding="utf-8") == cli("passes", "--markdown", *built_in).output


def imported_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run([sys.executable, "-c", f"{report}\n{code}"], capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in done.stderr.split()}


HEAVY = {"ml_dtypes", "onnxruntime", "openvino", "networkx", "hypothesis"}


@pytest.mark.parametrize("code", ["import regraft", "from regraft.cli import main; main(['--help'])"])
def test_starting_loads_nothing_heavy(code):
    assert not imported_by(code) & {"onnx", *HEAVY}


def test_optimizing_loads_no_runtime_unless_it_verifies(tmp_path):
    arguments = ["optimize", str(EXAMPLE), "-o", str(tmp_path / "out.onnx"), "--no-verify"]
    assert not imported_by(f"sys.argv[1:] = {arguments}; from regraft.cli.startup import run; run()") & HEAVY


def test_the_output_does_not_depend_on_the_hash_seed(tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "regraft", "optimize", EXAMPLE, "-o", tmp_path / f"{seed}.onnx", "--no-verify"]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True)
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


@pytest.mark.parametrize("unknown", [None, "None", -1, "?"])
def test_sizes_that_are_left_open_do_not_become_equal(unknown):
    model = regraft.load(
        parse("g (float[a, b] x) => (float[a, b] y) { s = Shape(x) t = Transpose(x) y = Reshape(t, s) }")
    )
    regraft.optimize(model, input_shapes={"x": [unknown, unknown]}, verify=False)
    assert str(model.graph.inputs[0].type) == "float32[a, b]"
    assert run(model, {"x": normal(2, 3)})[0].shape == (2, 3)


def test_passes_may_be_given_twice(tmp_path):
    passes = ["--passes", "fuse-conv-bias", "--passes", "fuse-batch-norm"]
    output = cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", *passes).output
    assert "conv_bias 1" in output and "batch_norm_after_layer 1" in output


def test_explain_says_when_a_whole_graph_pass_has_nothing_to_do():
    assert "finds nothing to rewrite" in cli("explain", EXAMPLE, "fold-constants").output
