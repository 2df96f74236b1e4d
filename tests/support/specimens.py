"""Small models in both formats, and every tensor of one from plain ONNX Runtime."""

import copy
from pathlib import Path

import numpy as np
import onnx
import openvino
import pytest

from support import normal, parse, run

CASES = Path(__file__).parent.parent / "data" / "cases"
both_formats = pytest.mark.parametrize("suffix", [".onnx", ".xml"])
LAYERS = ["c1", "r1", "c2", "sum", "pooled", "y"]
SAMPLES = [{"x": normal(1, 2, 5, 5, seed=seed)} for seed in (1, 2)]


def network(disturbance=0.0):
    """Two convolutions, of which the second has one weight moved by `disturbance`."""
    second = normal(3, 3, 3, 3)
    second[1, 1, 1, 1] += disturbance
    text = """net (float[1,2,5,5] x) => (float[1,3,1,1] y) {
        [conv1] c1 = Conv <pads=[1,1,1,1]> (x, w1)
        [relu1] r1 = Relu(c1)
        [conv2] c2 = Conv <pads=[1,1,1,1]> (r1, w2)
        [skip] sum = Add(c2, r1)
        [pool] pooled = MaxPool <kernel_shape=[5,5]> (sum)
        [last] y = Abs(pooled)
    }"""
    return parse(text, opset=13, w1=normal(3, 2, 3, 3), w2=second)


def saved(proto, path):
    """Writes ONNX, or for `.xml` the IR that OpenVINO makes of it."""
    if path.suffix == ".xml":
        openvino.save_model(openvino.Core().read_model(proto.SerializeToString()), path, compress_to_fp16=False)
    else:
        onnx.save(proto, path)
    return path


def saved_feeds(samples, path):
    np.savez(path, **{f"{number}/{name}": data for number, feed in enumerate(samples) for name, data in feed.items()})
    return path


def every_tensor(proto, feeds):
    proto = copy.deepcopy(proto)
    names = [name for node in proto.graph.node for name in node.output]
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, run(proto, feeds), strict=True))


def tensors(steps):
    return {tensor.name: tensor.array for step in steps for tensor in step.outputs}


def floats(*numbers):
    return np.array(numbers, np.float32)
