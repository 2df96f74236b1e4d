"""Models for the generated test: y = h / 2 + the sum of the last three inputs, and y is the next h."""

from __future__ import annotations

import numpy as np

from regraft import DType, Model, TensorType, generic
from regraft.dialects.openvino import op as ov_op

STREAMING = """<ir_version: 10, opset_import: ["": 18]>
streaming (float[1, 1] x, float[1, 2] past, float[1, 1] h) => (float[1, 1] y, float[1, 2] past_next, float[1, 1] h_next)
    <float half = {0.5}, int64[1] one = {1}, int64[1] end = {3}> {
    window = Concat <axis = 1> (past, x)
    past_next = Slice(window, one, end, one)
    total = ReduceSum(window, one)
    decayed = Mul(h, half)
    y = Add(decayed, total)
    h_next = Identity(y)
}"""


def ir_streaming() -> Model:
    from regraft.dialects.openvino import new_model

    model = new_model()
    graph = model.graph
    x = graph.add_input("x", TensorType(DType.F32, (1, 1)))
    past = graph.add(ov_op.ReadValue(np.zeros((1, 2), np.float32), variable_id="past"))
    h = graph.add(ov_op.ReadValue(np.zeros((1, 1), np.float32), variable_id="h"))
    window = graph.add(generic.Concat(past, x, axis=1))
    y = graph.add(h * 0.5 + ov_op.ReduceSum(window, [1], keep_dims=True), name="y")
    graph.add(ov_op.Assign(generic.Slice(window, [1], [3], [1], [1]), variable_id="past"))
    graph.add(ov_op.Assign(y, variable_id="h"))
    graph.set_outputs([y])
    return model
