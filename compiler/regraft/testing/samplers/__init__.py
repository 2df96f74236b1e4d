"""One sampler for each op. Those of ONNX also serve the generic roles, which take ONNX's operands in every format."""

from __future__ import annotations

from collections.abc import Collection

from regraft.ir.expr import Op
from regraft.testing.samplers import elementwise, layout, network, openvino, schemas
from regraft.testing.sites import Sampler

_BY_FORMAT = {"onnx": {**elementwise.SAMPLERS, **layout.SAMPLERS, **network.SAMPLERS}, "openvino": openvino.SAMPLERS}


def sampler_for(op: Op) -> Sampler:
    return schemas.unknown if op.domain else _BY_FORMAT[op.dialect or "onnx"].get(op.name, schemas.unknown)


def sampled_names(format: str) -> Collection[str]:
    return _BY_FORMAT[format].keys()
