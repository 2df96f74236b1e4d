"""One loader serves passes, targets, analyses and ops, and keeps the folders of plugins apart."""

import sys

import numpy as np
import onnx
import pytest

import regraft
from regraft.targets import find_targets
from support import cli, load, parse

MODEL = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
PLUGIN = """
import regraft
from regraft.targets import Target
{imports}

@regraft.graph_pass(numerics="exact", name=f"pass-{{name()}}")
def tell(model, context):
    context.note(f"pass of {{name()}}")

class Analysis:
    def end(self):
        print(f"analysis of {{name()}}")

CHIP = Target(f"chip-{{name()}}", ops=["Relu"])
"""
IMPORTS = {
    "import": "import helpers\nname = helpers.name",
    "from": "from helpers import name",
    "through another file": "from middle import name",
    "package": "from parts.inner import name",
    "inside a function": "def name():\n    import helpers\n    return helpers.name()",
    "import_module": "import importlib\nname = importlib.import_module('helpers').name",
    "own entry in sys.path": """import os, sys
sys.path.insert(0, os.path.dirname(__file__))
from helpers import name""",
}


def write_plugins(root, imports):
    for letter in "ab":
        folder = root / letter
        (folder / "parts").mkdir(parents=True)
        (folder / "helpers.py").write_text(f"def name():\n    return '{letter}'")
        (folder / "middle.py").write_text("from helpers import name")
        (folder / "parts" / "__init__.py").write_text("")
        (folder / "parts" / "inner.py").write_text("from helpers import name")
        (folder / "plug.py").write_text(PLUGIN.format(imports=imports))
    return [root / "a" / "plug.py", root / "b" / "plug.py"]


@pytest.fixture
def run_command(tmp_path):
    onnx.save(parse(MODEL), tmp_path / "model.onnx")
    np.savez(tmp_path / "feed.npz", x=np.float32([1, -1]))
    return ["run", tmp_path / "model.onnx", "--inputs", tmp_path / "feed.npz"]


@pytest.mark.parametrize("style", IMPORTS)
def test_two_folders_may_each_have_helpers(style, tmp_path, run_command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    a, b = write_plugins(tmp_path, IMPORTS[style])
    assert set(regraft.optimize(load(MODEL), plugins=[a, b], verify=False).notes) == {"pass of a", "pass of b"}
    assert {"chip-a", "chip-b"} <= find_targets([a, b]).keys()
    assert "analysis of a\nanalysis of b\n" in cli(*run_command, "--plugin", a, "--plugin", b).output
    assert not {"helpers", "middle", "parts"} & sys.modules.keys()


def test_the_programs_own_helpers_stay_its_own(tmp_path, monkeypatch):
    a, b = write_plugins(tmp_path, IMPORTS["import"])
    monkeypatch.syspath_prepend(a.parent)
    path, helpers = list(sys.path), __import__("helpers")
    try:
        helpers.name = lambda: "changed"
        report = regraft.optimize(load(MODEL), plugins=[a, b], verify=False)
        assert set(report.notes) == {"pass of changed", "pass of b"}
        assert sys.modules["helpers"] is helpers
        assert sys.path == path
    finally:
        del sys.modules["helpers"]


def test_a_folder_beside_a_plugin_hides_no_installed_package(tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "json.py").write_text("raise ValueError")
    (tmp_path / "plug.py").write_text(PLUGIN.format(imports="import json, onnx\nname = lambda: onnx.load.__name__[:4]"))
    assert regraft.optimize(load(MODEL), plugins=[tmp_path / "plug.py"], verify=False).notes == ("pass of load",)


@pytest.mark.parametrize("fault", ["raise SystemExit(3)", "import no_such_helper", "def broken(:"])
def test_a_broken_plugin_stops_only_the_command_that_is_about_it(fault, tmp_path, run_command):
    a, b = write_plugins(tmp_path, IMPORTS["import"])
    (a.parent / "helpers.py").write_text(fault)
    notes = regraft.optimize(load(MODEL), plugins=[a, b], verify=False).notes
    assert f"the plugin {a} cannot be imported" in notes[0]
    assert notes[1:] == ("pass of b",)
    assert "chip-b" in find_targets([a, b])
    assert cli(*run_command, "--plugin", a).exit_code == 2
    (a.parent / "helpers.py").write_text("def name():\n    return 'mended'")
    assert "chip-mended" in find_targets([a])


def test_the_file_of_an_installed_module_takes_its_place_and_another_file_does_not(tmp_path, monkeypatch):
    text = PLUGIN.format(imports="name = lambda: 'own'")
    metadata = tmp_path / "site" / "own-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: own\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[regraft.passes]\nown = own_kit\n[regraft.targets]\nown = own_kit\n")
    (tmp_path / "site" / "own_kit.py").write_text(text)
    (tmp_path / "own_kit.py").write_text(text.replace("pass of", "edited pass of").replace("Relu", "Tanh"))
    (tmp_path / "other.py").write_text(text)
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setitem(sys.modules, "own_kit", None)  # so that the module is forgotten after the test
    del sys.modules["own_kit"]

    assert "edited pass of own" in regraft.optimize(load(MODEL), plugins=[tmp_path / "own_kit.py"], verify=False).notes
    assert "Tanh" in find_targets([tmp_path / "own_kit.py"])["chip-own"].ops
    with pytest.raises(regraft.UsageError, match="two passes are named 'pass-own'"):
        regraft.optimize(load(MODEL), plugins=[tmp_path / "other.py"], verify=False)
