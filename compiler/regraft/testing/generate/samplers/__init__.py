"""One sampler for each op. Those of ONNX also serve the generic roles, which take ONNX's operands in every format."""

from __future__ import annotations

from collections.abc import Collection

from regraft.ir.expr import Op
from regraft.testing.generate.samplers import (
    containers,
    elementwise,
    integer_layers,
    layout,
    network,
    openvino,
    recipes,
    recurrent,
    schemas,
    windows,
)
from regraft.testing.generate.sites import Sampler

_COMMON = {
    "onnx": {**elementwise.SAMPLERS, **layout.SAMPLERS, **network.SAMPLERS, **windows.SAMPLERS},
    "openvino": openvino.SAMPLERS,
}
_RARE = {**recipes.SAMPLERS, **containers.SAMPLERS, **recurrent.SAMPLERS, **integer_layers.SAMPLERS}
_ALL = {**_COMMON, "onnx": {**_COMMON["onnx"], **_RARE}}


def sampler_for(op: Op) -> Sampler:
    return schemas.unknown if op.domain else _ALL[op.dialect or "onnx"].get(op.name, schemas.unknown)


def common_ops(format: str) -> Collection[str]:
    """What is drawn where any op will do."""
    return _COMMON[format].keys()
