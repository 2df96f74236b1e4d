"""The target `openvino`: OpenVINO's CPU device says which nodes it takes, and runs their regions."""

from __future__ import annotations

from collections.abc import Hashable

from regraft.dialects import openvino_runtime
from regraft.errors import Decline, RegraftError, RuntimeRefusal, UsageError
from regraft.ir.copying import extract
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Session
from regraft.ir.types import DType, TensorType
from regraft.legality.target import Check, Run, Target

_SMALL = 64  # constants up to this many elements may steer an op, so their content counts


def _annotator(model: Model) -> Check:
    try:
        openvino_runtime().check_installed()
    except RuntimeRefusal as refusal:
        raise UsageError("it needs the package openvino: pip install 'regraft[openvino]'") from refusal
    return _Oracle(model).check


class _Oracle:
    """Asks OpenVINO what it supports. If it refuses the whole model, it is asked about each kind of node alone."""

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
        if not node.facts.state:
            return [node]
        variable = self._model.dialect.variable
        return [other for other in self._model.graph.nodes if other.facts.state and variable(other) == variable(node)]

    def _alone(self, nodes: list[Node]) -> Model:
        outputs = [value for node in nodes if node.facts.state != "writes" for value in node.outputs if value.name]
        return extract(self._model, nodes, outputs)


def _objection(model: Model) -> str | None:
    try:
        is_taken = openvino_runtime().device_takes(_without_defaults(model))
    except RegraftError:
        return "OpenVINO cannot read it"
    return None if is_taken else "OpenVINO's CPU device does not support it"


def _without_defaults(model: Model) -> Model:
    """Drops the defaults of inputs, since OpenVINO would take such an input for a constant."""
    for value in model.graph.inputs:
        if value.default is not None:
            model.log.set(value, "default", None)
    return model


def _unlike_onnx(node: Node) -> str | None:
    """Why OpenVINO cannot stand in for ONNX Runtime here, whatever it says."""
    for value in (*node.dependencies(), *(value for value in node.outputs if value.name)):
        if not isinstance(value.type, TensorType) or value.dtype is DType.STRING:
            return "OpenVINO is handed only numeric tensors"
        if value.dtype is None or value.shape is None:
            return "OpenVINO's CPU device needs known types and ranks"
    for inner in (node, *node.nested()):
        if inner.facts.random:
            return "OpenVINO would draw other random numbers"
        if any(value is not None and value.dtype is DType.F64 for value in (*inner.inputs, *inner.outputs)):
            return "OpenVINO's CPU device would compute float64 as float32"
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


def _build(piece: Model) -> Session:
    return openvino_runtime().open_for_speed(_without_defaults(piece))


def _runner(session: Session) -> Run:
    session.reset()
    return session.run


OPENVINO = Target("openvino", annotator=_annotator, build=_build, runner=_runner)
