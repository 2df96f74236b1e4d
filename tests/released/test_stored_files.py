"""Files that release 0.1.0 wrote for examples/model.onnx. They are never written again, and must always open."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import regraft
from regraft.execute import compare, load_feeds
from support import cli, run

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/data/released-0.1.0"
MODEL, FEEDS = ROOT / "examples/model.onnx", ROOT / "examples/model.npz"


def layout(content):
    """The keys of some JSON and the types under them, as paths. Names of ops and values are not keys of the format."""
    if isinstance(content, list):
        return {path for item in content for path in layout(item)}
    if not isinstance(content, dict):
        return {(type(content).__name__,)}
    fixed = {key: item for key, item in content.items() if key not in ("ops", "renames")}
    return {(key,) for key in content} | {(key, *path) for key, item in fixed.items() for path in layout(item)}


@pytest.fixture
def optimized(tmp_path):
    output, report = tmp_path / "out.onnx", tmp_path / "report.json"
    result = cli("optimize", MODEL, "-o", output, "--pipeline", STORED / "pipeline.toml", "--report", report)
    assert result.exit_code == 0, result.output
    return output, json.loads(report.read_text())


def test_the_pipeline_file_runs_its_passes_in_order(optimized):
    _, report = optimized
    assert [item["name"] for item in report["passes"][:3]] == [
        "inline-functions",
        "remove-identities",
        "fold-constants",
    ]
    assert report["after"]["nodes"] < report["before"]["nodes"]


def test_a_report_of_today_has_all_that_the_stored_one_has(optimized):
    _, report = optimized
    stored = json.loads((STORED / "report.json").read_text())
    assert report["version"] == stored["version"] == 1
    assert layout(stored) - layout(report) == set()


def test_the_stored_report_still_pairs_tensors(optimized):
    output, _ = optimized
    result = cli("compare", MODEL, output, "--inputs", FEEDS, "--renames", STORED / "report.json", "--format", "json")
    assert result.exit_code == 0, result.output
    assert "scores" in {layer["name"] for layer in json.loads(result.stdout)["layers"]}


def test_the_dump_opens_whole():
    model = regraft.load(MODEL)
    comparison = compare(STORED / "dump", model, load_feeds(FEEDS, model))
    assert [(layer.name, layer.samples) for layer in comparison.layers] == [
        ("b2", 2),
        ("product", 2),
        ("logits", 2),
        ("scores", 2),
    ]
    assert not comparison.past_threshold


def test_the_plan_runs_and_may_be_replaced(tmp_path):
    stored = json.loads((STORED / "plan/plan.json").read_text())
    feed = load_feeds(FEEDS, regraft.load(MODEL))[0]
    known = dict(feed)
    for step in stored["steps"]:
        piece = regraft.load(STORED / "plan" / step["file"])
        known.update(zip(step["outputs"], run(piece, {name: known[name] for name in step["inputs"]}), strict=True))
    np.testing.assert_array_equal(known["scores"], run(onnx.load(MODEL), feed)[0])

    folder = shutil.copytree(STORED / "plan", tmp_path / "plan")
    assert cli("partition", MODEL, "-o", folder, "--ops", "Conv,Relu").exit_code == 0
    assert json.loads((folder / "plan.json").read_text()) == stored
