"""IR models as OpenVINO itself writes and runs them, and the command line on the sample files."""

import tempfile
from pathlib import Path

import numpy as np
import openvino as ov
from hypothesis import settings

import regraft
from support import cli

CASES = Path(__file__).parent.parent / "data" / "cases"
FEWER = settings(max_examples=settings().max_examples * 2 // 5)  # OpenVINO takes long to compile a model
_CORE = ov.Core()
_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "INFERENCE_NUM_THREADS": "1"}
_FOLDER = tempfile.TemporaryDirectory()  # lasts for the run, because weights are read on demand


def _new_path():
    return Path(tempfile.mkdtemp(dir=_FOLDER.name), "model.xml")


def load_ir(outputs, inputs, sinks=(), half=False):
    """A regraft model of OpenVINO's nodes, by way of the file that OpenVINO writes."""
    path = _new_path()
    ov.save_model(ov.Model([node.output(0) for node in outputs], list(sinks), inputs), path, compress_to_fp16=half)
    return regraft.load(path)


def open_ir(model):
    """An infer request for a model or the path of one."""
    if isinstance(path := model, regraft.Model):
        regraft.save(model, path := _new_path())
    return _CORE.compile_model(path, "CPU", _SETTINGS).create_infer_request()


def run_ir(model, *inputs):
    return np.array(open_ir(model).infer(list(inputs))[0])


def apply(model, name, **arguments):
    """Run the pass, and see that a second run, on the file that the first wrote, changes nothing."""
    report = regraft.optimize(model, [name], **{"verify": False, **arguments})
    path = _new_path().with_suffix(".xml" if model.dialect.name == "openvino" else ".onnx")
    regraft.save(model, path)
    assert not regraft.optimize(regraft.load(path), [name], **{**arguments, "verify": False}).rewrites
    return report


def optimized_file(source, folder, passes, *options):
    """The path that `regraft optimize --verify` wrote, and what it printed."""
    target = folder / f"out-{source.name}"
    result = cli("optimize", source, "-o", target, "--passes", passes, "--verify", *options)
    assert result.exit_code == 0, result.output
    return target, " ".join(result.output.split())
