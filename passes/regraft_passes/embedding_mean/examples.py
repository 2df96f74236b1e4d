"""Models for the generated tests: these patterns are too special to be drawn at random."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import DType, Model, TensorType, Value
from regraft.dialects.openvino import op as ov_op

_HEADER = '<ir_version: 10, opset_import: ["": 18]>'
_OWN_HEADER = '<ir_version: 10, opset_import: ["": 18, "regraft": 1]>'

STACKING_LOOP = f"""{_HEADER}
bags (float[6, 3] table, int64[7] ids) => (float[4, 3] y)
    <int64[5] bounds = {{0, 2, 2, 3, 7}}, int64 trips = {{4}}, int64 one = {{1}}, int64[1] first = {{0}}> {{
    y = Loop(trips, "") <body = trip (int64 i, bool go) => (bool again, float[3] mean) {{
        again = Identity(go)
        j = Add(i, one)
        from = Gather(bounds, i)
        to = Gather(bounds, j)
        start = Unsqueeze(from, first)
        end = Unsqueeze(to, first)
        bag = Slice(ids, start, end)
        rows = Gather(table, bag)
        mean = ReduceMean <keepdims = 0> (rows, first)
    }}>
}}"""

APPENDING_LOOP = f"""{_HEADER}
bags (float[6, 3] table, int64[7] ids) => (float[4, 3] y)
    <int64[5] bounds = {{0, 2, 2, 3, 7}}, int64 trips = {{4}}, int64[1] one = {{1}}, int64[1] first = {{0}}> {{
    rows = Gather(table, ids)
    none = SequenceEmpty()
    means = Loop(trips, "", none) <body = trip (int64 i, bool go, seq(float) some) => (bool again, seq(float) more) {{
        again = Identity(go)
        here = Reshape(i, one)
        next = Add(here, one)
        start = Gather(bounds, here)
        end = Gather(bounds, next)
        bag = Slice(rows, start, end)
        mean = ReduceMean(bag, first)
        more = SequenceInsert(some, mean)
    }}>
    y = ConcatFromSequence <axis = 0> (means)
}}"""

SEGMENTS = f"""{_OWN_HEADER}
segments (float[6, 3] table) => (float[4, 3] y)
    <int64[5] ids = {{5, 0, 2, 2, 1}}, int64[5] segments = {{3, 1, 1, 3, 3}}, int64 count = {{4}}, int64 row = {{4}}> {{
    y = regraft.EmbeddingSegmentsMean(table, ids, segments, count, row)
}}"""

UNUSED_IMPORT = f"{_OWN_HEADER} unused (float[2] x) => (float[2] y) {{ y = Relu(x) }}"

_IDS = np.array([5, 0, 2, 2, 1, 3], np.int32)


def ir_segments() -> Model:
    return _ir(
        lambda table: ov_op.EmbeddingSegmentsMean(table, _IDS, np.array([1, 1, 3, 3, 3, 3], np.int32), np.int32(5))
    )


def ir_offsets() -> Model:
    return _ir(lambda table: ov_op.EmbeddingBagOffsets(table, _IDS, np.array([0, 2, 2, 3], np.int32), reduction="mean"))


def ir_packed() -> Model:
    return _ir(lambda table: ov_op.EmbeddingBagPacked(table, _IDS.reshape(2, 3), reduction="mean"))


def _ir(mean: Any) -> Model:
    from regraft.dialects.openvino import new_model

    model = new_model()
    table: Value = model.graph.add_input("table", TensorType(DType.F32, (6, 3)))
    model.graph.set_outputs([model.graph.add(mean(table), name="y")])
    return model
