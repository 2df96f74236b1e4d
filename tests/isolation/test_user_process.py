"""regraft as a library leaves the process that calls it as it was. Each test needs a fresh interpreter."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import openvino.opset16 as opset
import pytest

from support import openvino_models as ir
from support import parse

PROGRAM = """
import gc, os, signal, sys, threading, types, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy

def state():
    return {
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "imports": (list(sys.path), [item for item in sys.meta_path if "regraft" in type(item).__module__]),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "environment": {name: text for name, text in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"},
        "others": (os.getcwd(), sys.getrecursionlimit(), threading.active_count(), numpy.geterr(), sys.excepthook),
    }

sys.path.insert(0, os.getcwd())  # as for a script that lies beside its plugin
before, modules, seen = state(), dict(sys.modules), []
import regraft

class Watcher(regraft.Observer):
    def before_pass(self, name, model):
        seen.append(state())

model = regraft.load("model.onnx")
regraft.optimize(model, verify=False, target_opset=18)
print([node.op for node in model.nodes()])
for name in ("model.onnx", "model.xml"):
    print(regraft.optimize(regraft.load(name), plugins=["plugin.py"], observers=[Watcher()]).verification.status)

for now in (*seen, state()):
    assert now == before, (now, before)
assert seen and all(sys.modules[name] is module for name, module in modules.items())
assert type(sys.modules["onnx"]) is types.ModuleType
assert not {"onnxruntime", "openvino"} & sys.modules.keys()

def use_onnx(_):
    barrier.wait()
    import onnx
    return len(onnx.load("model.onnx").graph.node)

barrier = threading.Barrier(4)
with ThreadPoolExecutor(4) as pool:
    print(list(pool.map(use_onnx, range(4))))
"""
THREADED_PLUGIN = """
from concurrent.futures import ThreadPoolExecutor
import regraft

def use_onnx(_):
    import onnx
    return isinstance(onnx.load("model.onnx"), onnx.onnx_ml_pb2.ModelProto)

@regraft.graph_pass(numerics="exact")
def threaded(model, context):
    with ThreadPoolExecutor(4) as pool:
        context.note(str(list(pool.map(use_onnx, range(4)))))
"""


@pytest.fixture
def folder(tmp_path):
    """Only the runtime can fold the MaxPool of this ONNX model."""
    text = """g (float[1, 1, 3] x) => (float[1, 1, 3] y) <float[1, 1, 4] c = {1, 3, 2, 4}> {
        m = MaxPool<kernel_shape = [2]>(c)  y = Add(x, m) }"""
    onnx.save(parse(text, opset=11, ir_version=7), tmp_path / "model.onnx")
    x = ir.parameter("x", [2])
    ir.saved(tmp_path / "model.xml", [opset.relu(opset.multiply(x, ir.const(1, np.float32)))], [x])
    return tmp_path


def output_of(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_library_changes_nothing_and_imports_no_runtime(folder):
    (folder / "plugin.py").write_text("PASSES = []")
    lines = output_of(folder, sys.executable, "-c", PROGRAM).splitlines()
    assert lines == ["['Add']", "passed", "passed", "[2, 2, 2, 2]"]


def test_the_installed_command_works_with_a_plugin_whose_threads_use_onnx(folder):
    (folder / "plugin.py").write_text(THREADED_PLUGIN)
    command = Path(sysconfig.get_path("scripts"), "regraft.exe" if os.name == "nt" else "regraft")
    output = output_of(folder, command, "optimize", "model.onnx", "-o", "out.onnx", "--plugin", "plugin.py")
    assert "verified in ONNX Runtime" in output
    assert "[True, True, True, True]" in output
    assert [node.op_type for node in onnx.load(folder / "out.onnx").graph.node] == ["Add"]
