"""Asks the installed ONNX Runtime whether it loads single nodes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from regraft.dialects.onnx.io.encoder import encode_node
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.types import write_type
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.errors import RuntimeRefusal
from regraft.ir.nodes import Node
from regraft.ir.types import DType, TensorType


def kind_of(node: Node) -> Hashable:
    """What a runtime picks the node's kernel by."""
    return node.facts, node.graph.opsets[""], *(value and value.dtype for value in (*node.inputs, *node.outputs))


def probe_of(node: Node) -> pb.GraphProto:
    """A graph of the node alone and without weights. An operand of unknown type is taken for float32."""
    graph, proto = pb.GraphProto(), encode_node(node)
    for ports, values, infos in ((proto.input, node.inputs, graph.input), (proto.output, node.outputs, graph.output)):
        for index, value in enumerate(values):
            if value is not None and value.name:
                ports[index] = f"{node.serial}_{len(graph.input) + len(graph.output)}"
                info = infos.add(name=ports[index])
                if infos is graph.input:
                    vague = isinstance(value.type, TensorType) and value.dtype is None
                    write_type(TensorType(DType.F32, value.shape) if vague else value.type, info.type)
    graph.node.add(op_type=proto.op_type, input=proto.input, output=proto.output).attribute.extend(
        item for item in proto.attribute if not item.ref_attr_name
    )
    return graph


def refusal_of(probes: Iterable[pb.GraphProto], opset: int) -> RuntimeRefusal | None:
    proto = _model(opset)
    for probe in probes:
        proto.graph.MergeFrom(probe)
    from regraft.dialects.onnx.sessions import RUNTIME

    try:
        RUNTIME.open_message(proto.SerializeToString())
    except RuntimeRefusal as refusal:
        if refusal.kind == "missing":
            raise
        return refusal
    return None


def zeroes_masked_rows(opset: int) -> bool:
    """Whether the runtime's Attention gives zeros for a row of -inf, as the standard asks. At first it did not."""
    from regraft.dialects.onnx.sessions import RUNTIME

    feed = {name: np.ones((1, 1, 2, 2), np.float32) for name in "qkv"} | {"mask": np.full((2, 2), -np.inf, np.float32)}
    proto = _model(opset)
    for name, data in feed.items():
        write_type(TensorType(DType.F32, data.shape), proto.graph.input.add(name=name).type)
    proto.graph.node.add(op_type="Attention", input=feed, output=[proto.graph.output.add(name="y").name])
    try:
        return not RUNTIME.open_message(proto.SerializeToString()).run(feed)["y"].any()
    except RuntimeRefusal:
        return False


def _model(opset: int) -> pb.ModelProto:
    versions = [pb.OperatorSetIdProto(version=opset)]
    return pb.ModelProto(ir_version=ir_version_for(opset), opset_import=versions, graph=pb.GraphProto(name="probe"))


_lacking: dict[Hashable, bool] = {}


def lacks_kernel(node: Node) -> bool:
    """Whether the runtime provably cannot run a standard op on the node's types, in the model's opset."""
    is_typed = all(value is None or value.dtype is not None for value in node.inputs)
    if node.domain or node.bodies or not node.facts.known or not is_typed:
        return False
    if (kind := kind_of(node)) not in _lacking:
        refusal = refusal_of([probe_of(node)], node.graph.opsets[""])
        _lacking[kind] = refusal is not None and refusal.kind == "no kernel"
    return _lacking[kind]
