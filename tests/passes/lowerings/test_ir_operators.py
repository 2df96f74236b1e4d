"""Lowerings of OpenVINO's elementwise ops and of its Tile, judged by OpenVINO."""

import numpy as np
import pytest

import regraft
from support.openvino_models import const, opset, ov, parameter

EDGES = np.float32([np.nan, np.inf, -np.inf, 0, -1.5, 2])
FEED = {"x": np.repeat(EDGES[:, None], 6, axis=1), "z": EDGES}


def flags(logic):
    return lambda x, z: logic(opset.greater(x, const(np.float32(0))), opset.greater(z, const(np.float32(-1))))


CASES = [
    ("Abs", lambda x, z: opset.absolute(x)),
    ("LogicalAnd", flags(opset.logical_and)),
    ("LogicalOr", flags(opset.logical_or)),
    ("LogicalXor", flags(opset.logical_xor)),
    ("LogicalNot", lambda x, z: opset.logical_not(opset.greater(x, z))),
    ("Tile", lambda x, z: opset.tile(x, const([2, 19]))),
    ("Tile", lambda x, z: opset.tile(x, const([3]))),
]


def result_of(path):
    return ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(FEED)[0]


@pytest.mark.parametrize(("name", "build"), CASES, ids=[name for name, _ in CASES])
def test_the_op_is_lowered_and_keeps_results(tmp_path, name, build):
    x, z = parameter("x", (6, 6)), parameter("z", (6,))
    ov.save_model(ov.Model([build(x, z)], [x, z]), tmp_path / "in.xml", compress_to_fp16=False)
    model = regraft.load(tmp_path / "in.xml")
    assert name in [node.op for node in model.graph]
    regraft.optimize(model, without=[name])
    assert name not in [node.op for node in model.graph]
    regraft.save(model, tmp_path / "out.xml")
    np.testing.assert_array_equal(result_of(tmp_path / "out.xml"), result_of(tmp_path / "in.xml"))
