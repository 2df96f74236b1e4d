"""`regraft partition`, and how targets are found."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from regraft import UsageError
from regraft.targets import Target, find_targets
from support import cli, normal, parse, run
from support.plan_judge import assert_same, run_saved

MODEL = "g (float[n, 2] x) => (float[n, 2] y) { a = Mul(x, x)  b = Relu(a)  c = Sin(b)  y = Add(c, b) }"
PLUGIN = """
from regraft import Var, rule
from regraft.dialects.onnx import op
from regraft.targets import Target

@rule(op.Sin(Var("x")), numerics="exact")
def wrong(x):
    return op.Cos(x)

CHIP = Target("chip", ["Mul", "Relu"], build=lambda piece, level="0": level.encode())
DSP = Target("dsp", ["Relu", "Sin"])
FAULTY = Target("faulty", ["Sin"], passes=["wrong"])
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse(MODEL), "model.onnx")
    Path("chips.py").write_text(PLUGIN)


def partition(arguments, model="model.onnx", output="out"):
    return cli("partition", model, "-o", output, *arguments.split())


def test_it_writes_the_plan_and_reports_the_cut():
    result = partition("--ops Mul,Relu,Add")
    assert result.exit_code == 0
    assert json.loads(Path("out/plan.json").read_text()) == {
        "version": 1,
        "steps": [
            {"file": "000-accelerator.onnx", "target": "accelerator", "inputs": ["x"], "outputs": ["b"]},
            {"file": "001-cpu.onnx", "target": "cpu", "inputs": ["b"], "outputs": ["c"]},
            {"file": "002-accelerator.onnx", "target": "accelerator", "inputs": ["c", "b"], "outputs": ["y"]},
        ],
    }
    feeds = {"x": normal(3, 2)}
    assert_same(parse(MODEL), feeds, run_saved(Path("out"), feeds))
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert "b float32[n, 2] 000 001, 002" in lines
    assert "001-cpu.onnx cpu0 1 Sin" in lines
    assert "Offloaded to accelerator: 3 of 4 nodes (75.0%) in 2 regions." in lines
    assert ": verified in ONNX Runtime" in lines[-1]


def test_it_draws_the_regions_and_keeps_them_as_functions():
    assert partition("--ops Mul,Relu,Add --dot out/cut.dot --functions out/whole.onnx").exit_code == 0
    drawn = [line for line in Path("out/cut.dot").read_text().splitlines() if "accelerator" in line]
    mul, relu, add = (re.search(r'fillcolor="(#\w+)"', line)[1] for line in drawn)
    assert mul == relu != add
    whole, feeds = onnx.load("out/whole.onnx"), {"x": normal(3, 2)}
    assert [node.op_type for node in whole.graph.node] == ["xp0", "Sin", "xp1"]
    np.testing.assert_array_equal(run(whole, feeds), run(parse(MODEL), feeds))


@pytest.mark.parametrize("option", ["--min-size 2", "--largest-only"])
def test_small_regions_can_be_given_up(option):
    assert "2 of 4 nodes (50.0%) in 1 region." in partition(f"--ops Mul,Relu,Add {option}").output


def test_a_tensor_of_unknown_rank_is_declared_by_type_and_reported():
    proto = parse("g (float[4] x, int64[n] s) => (float[a, b] y) { r = Reshape(x, s)  y = Relu(r) }")
    feeds = {"x": normal(4), "s": np.array([2, 2])}
    onnx.save(proto, "model.onnx")
    np.savez("feeds.npz", **feeds)
    assert "because the rank cannot be inferred: 'r'." in partition("--ops Relu --inputs feeds.npz --verify").output
    assert not onnx.load("out/001-accelerator.onnx").graph.input[0].type.tensor_type.HasField("shape")
    assert_same(proto, feeds, run_saved(Path("out"), feeds, check=False))


def test_a_state_pair_is_verified_over_several_frames():
    assert re.search(r"verified .* frames", partition("--ops Relu --state x=y").output)


def test_plugin_targets_are_taken_in_order_and_built_with_options():
    assert partition("--plugin chips.py --target chip --target dsp --set chip.level=3").exit_code == 0
    files = sorted(path.name for path in Path("out").iterdir())
    assert files == ["000-chip.built", "000-chip.onnx", "001-dsp.onnx", "002-cpu.onnx", "plan.json"]
    assert Path("out/000-chip.built").read_bytes() == b"3"


def test_a_plan_that_differs_is_not_written():
    result = partition("--plugin chips.py --target faulty")
    assert (result.exit_code, "fails verification" in result.output, Path("out").exists()) == (1, True, False)
    assert "not verified (--no-verify)" in partition("--plugin chips.py --target faulty --no-verify").output


def test_a_model_that_cannot_run_is_cut_unless_verification_is_demanded():
    onnx.save(parse(MODEL.replace("Sin", "vendor.Odd"), domains='"vendor": 1'), "model.onnx")
    assert (partition("--ops Relu --verify").exit_code, Path("out").exists()) == (1, False)
    result = partition("--ops Relu")
    assert (result.exit_code, "not verified" in result.output) == (0, True)


def test_a_plugin_that_cannot_be_imported_is_reported():
    Path("broken.py").write_text("import no_such_module")
    assert "broken.py cannot be imported" in partition("--plugin broken.py --ops Relu").output


@pytest.mark.parametrize(
    ("arguments", "output", "message"),
    [
        ("", "out", "either --target NAME or --ops"),
        ("--ops Relu --target openvino", "out", "either --target NAME or --ops"),
        ("--ops Rleu", "out", "Did you mean 'Relu'"),
        ("--target chop --plugin chips.py", "out", "The targets are: chip, dsp"),
        ("--target chip --plugin absent.py", "out", "no plugin file absent.py"),
        ("--ops Relu --set level=1", "out", "TARGET.OPTION=VALUE"),
        ("--target chip --plugin chips.py --set chip.levle=1", "out", "do not fit the build step"),
        ("--ops Relu --dot both.onnx --functions both.onnx", "out", "both name both.onnx"),
        ("--ops Relu --state x=z", "out", "'z' is not an output"),
        ("--ops Relu --inputs absent.npz", "out", "absent.npz"),
        ("--ops Relu --dot model.onnx", "out", "the model that is being cut"),
        ("--ops Relu --dot out/plan.json", "out", "the plan uses names like that"),
        ("--ops Relu --functions whole.xml", "out", "does not convert between formats"),
        ("--ops Relu", ".", "no earlier plan"),
        ("--ops Relu", "model.onnx", "it is a file"),
        ("--ops Relu", "absent/out", "no folder absent"),
    ],
)
def test_a_bad_call_is_explained_and_writes_nothing(arguments, output, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = partition(arguments, output=output)
    assert result.exit_code == 2
    assert message in result.output
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_it_writes_neither_through_a_link_nor_over_the_model():
    partition("--ops Relu")
    Path("link").symlink_to("out")
    assert "it is a link" in partition("--ops Add", output="link").output
    assert "that would remove" in partition("--ops Mul", model="out/000-cpu.onnx").output


def test_installed_targets_are_found_and_a_broken_package_spoils_no_other(tmp_path, monkeypatch):
    info = tmp_path / "chips-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: chips\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[regraft.targets]\nbroken = no_such_module\ndsp = chips:DSP\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "Offloaded to dsp: 2 of 4" in partition("--target dsp").output
    assert "the plugin 'broken' of chips cannot be imported" in partition("--target chip").output


def test_one_plugin_file_needs_no_list():
    assert {"chip", "dsp"} <= find_targets("chips.py").keys()


def test_a_name_is_taken_once():
    first, second = Target("chip"), Target("chip")
    with pytest.raises(UsageError, match="two targets are named 'chip'"):
        find_targets([first, second])
    assert find_targets([first, second], skip_duplicates=True)["chip"] is first
