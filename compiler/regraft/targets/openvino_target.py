"""The target `openvino`: OpenVINO's CPU device says which nodes it takes, and runs their regions."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regraft.errors import Decline, RegraftError, UsageError
from regraft.ir.copying import extract
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import DType, TensorType
from regraft.targets.target import Check, Run, Target

_DEVICE = "CPU"
# Left alone, the device would compute in bfloat16 or quantize activations where the processor is good at that.
_SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
_SMALL = 64  # constants up to this many elements may steer an op, so their content counts


@functools.cache
def _core() -> Any:
    from regraft.dialects.openvino.runtime import import_openvino

    try:
        core = import_openvino().Core()
    except RegraftError as error:
        raise UsageError("it needs the package openvino: pip install 'regraft[openvino]'") from error
    core.set_property({"ENABLE_MMAP": False})  # models are read from files that are gone soon after
    return core


def _read(model: Model) -> Any:
    """The model as OpenVINO holds it. An input loses its default, which OpenVINO would take for a constant."""
    for value in model.graph.inputs:
        if value.default is not None:
            model.log.set(value, "default", None)
    with tempfile.TemporaryDirectory(prefix="regraft-") as folder:
        path = Path(folder, f"piece{model.dialect.suffixes[0]}")
        model.dialect.write(model, path)
        return _core().read_model(path)


def _annotator(model: Model) -> Check:
    _core()
    return _Oracle(model).check


class _Oracle:
    """Asks about the whole model, and failing that about each kind of node: one unreadable op spoils the whole."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._takes_all = _objection(model.copy()) is None
        self._answers: dict[Hashable, str | None] = {}

    def check(self, node: Node) -> bool:
        if node.graph is not self._model.graph:
            return True  # it is judged with the node that holds it
        if self._model.dialect.name == "onnx" and (reason := _unlike_onnx(node)):
            raise Decline(reason)
        if self._takes_all:
            return True
        nodes = self._with_state(node)
        kind = node if node.bodies or len(nodes) > 1 else _kind(node)
        if kind not in self._answers:
            self._answers[kind] = _objection(self._alone(nodes))
        if reason := self._answers[kind]:
            raise Decline(reason)
        return True

    def _with_state(self, node: Node) -> list[Node]:
        """A state's read and write can only be loaded together."""
        if self._model.dialect.name == "onnx" or node.op not in ("ReadValue", "Assign"):
            return [node]
        variable = node.attribute("variable_id")
        return [other for other in self._model.graph.nodes if other.attribute("variable_id") == variable]

    def _alone(self, nodes: list[Node]) -> Model:
        outputs = [value for node in nodes if node.op != "Assign" for value in node.outputs if value.name]
        return extract(self._model, nodes, outputs)


def _objection(model: Model) -> str | None:
    try:
        converted = _read(model)
    except Exception:  # its errors share no base class
        return "OpenVINO cannot read it"
    try:
        taken = _core().query_model(converted, _DEVICE, _SETTINGS)
    except Exception:
        taken = {}
    if any(op.get_friendly_name() not in taken for op in converted.get_ops()):
        return f"OpenVINO's {_DEVICE} device does not support it"
    return None


def _unlike_onnx(node: Node) -> str | None:
    """Why OpenVINO cannot stand in for ONNX Runtime here, whatever it says."""
    for value in (*node.dependencies(), *(value for value in node.outputs if value.name)):
        if not isinstance(value.type, TensorType) or value.dtype is DType.STRING:
            return "OpenVINO is handed only numeric tensors"
        if value.dtype is None or value.shape is None:
            return f"OpenVINO's {_DEVICE} device needs known types and ranks"
    for inner in (node, *node.nested()):
        if inner.facts.random:
            return "OpenVINO would draw other random numbers"
        if any(value is not None and value.dtype is DType.F64 for value in (*inner.inputs, *inner.outputs)):
            return f"OpenVINO's {_DEVICE} device would compute float64 as float32"
    return None


def _kind(node: Node) -> Hashable:
    """All that OpenVINO can see of a node that stands alone."""

    def described(value: Value | None) -> Hashable:
        if value is None:
            return None
        shape = tuple(dim if isinstance(dim, int) else None for dim in value.shape or ())
        small = value.const is not None and value.const.size <= _SMALL and value.const.array.tobytes()
        return value.dtype, value.rank, shape, value.const is not None, small

    inputs = tuple(map(described, node.inputs))
    return node.facts, tuple(node.attributes.items()), inputs, tuple(bool(value.name) for value in node.outputs)


@attrs.frozen
class _Compiled:
    model: Any
    outputs: tuple[Value, ...]


def _build(piece: Model) -> _Compiled:
    try:
        return _Compiled(_core().compile_model(_read(piece), _DEVICE, _SETTINGS), piece.graph.outputs)
    except RuntimeError as error:
        raise RegraftError(f"OpenVINO cannot compile it: {_last_lines(error)}") from error


def _runner(compiled: _Compiled) -> Run:
    request = compiled.model.create_infer_request()

    def run(feeds: Mapping[str, Any]) -> dict[str, Any]:
        given = {
            index: np.asarray(feeds[next(name for name in port.names if name in feeds)], order="C")
            for index, port in enumerate(compiled.model.inputs)
        }
        try:
            results = request.infer(given)
        except RuntimeError as error:
            raise RegraftError(f"OpenVINO cannot run it: {_last_lines(error)}") from error
        return {value.name: np.array(results[index]) for index, value in enumerate(compiled.outputs)}

    return run


def _last_lines(error: Exception) -> str:
    """The message without the places in C++ source that lead it."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("Exception from")]
    return " ".join(lines)[-400:]


OPENVINO = Target("openvino", annotator=_annotator, build=_build, runner=_runner)
