"""Restating nodes for another opset. They change in place, so they keep their names, bodies and metadata."""

from __future__ import annotations

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from regraft.dialects.onnx.io.attributes import write_attribute
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import write_tensor
from regraft.dialects.onnx.ops.schemas import facts_for
from regraft.ir.building import Builder
from regraft.ir.expr import Call
from regraft.ir.model import Model
from regraft.ir.nodes import Node


class Draft:
    """A node as it is to become. An input is a Value, a Tensor, an expression or None."""

    def __init__(self, node: Node, opset: int) -> None:
        self.node, self.opset = node, opset
        self.op = node.op
        self.inputs: list[Any] = list(node.inputs)
        self.attributes = dict(node.attributes)
        self.output_count = len(node.outputs)
        self.finish: Callable[[Any], Call] | None = None  # makes the old result of the new one


def set_opset(model: Model, opset: int) -> None:
    model.update(opsets={**model.opsets, "": opset})
    for function in model.functions.values():
        if "" in function.opsets:
            model.log.set(function, "own_opsets", {**function.opsets, "": opset})


def apply_draft(draft: Draft) -> None:
    """The node's graph must have the new opset already."""
    node = draft.node
    graph, log = node.graph, node.graph.model.log
    if draft.inputs != node.inputs:
        builder = Builder(graph, node)
        log.set_inputs(node, [None if item is None else builder.build(item) for item in draft.inputs])
    if draft.op != node.op or draft.attributes != node.attributes:
        log.set(node, "source", _restated(draft))
        log.set(node, "op", draft.op)
        log.set(node, "attributes", MappingProxyType(draft.attributes))
    if draft.output_count < len(node.outputs):
        for value in filter(lambda value: value.name, node.outputs[draft.output_count :]):
            log.remove_value(value)
        log.set(node, "outputs", node.outputs[: draft.output_count])
    facts = facts_for(node.op, "", graph.opsets, node.inputs, node.attributes)
    if facts is not node.facts:
        log.set(node, "facts", facts)


def _restated(draft: Draft) -> pb.NodeProto | None:
    """The message that the node was read from, with its new op and attributes."""
    if draft.node.source is None:
        return None
    proto, old = pb.NodeProto(), draft.node.attributes
    proto.CopyFrom(draft.node.source)
    proto.op_type = draft.op
    kept = {item.name: item for item in draft.node.source.attribute}
    del proto.attribute[:]
    for name, value in draft.attributes.items():
        if name in old and old[name] == value:
            proto.attribute.append(kept[name])
        else:
            write_attribute(value, proto.attribute.add(name=name), None, write_tensor, NotImplemented)
    return proto
