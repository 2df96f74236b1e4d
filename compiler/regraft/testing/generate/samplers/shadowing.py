"""Gives values in bodies the names of values around them, as some exporters do."""

from __future__ import annotations

import attrs

from regraft.dialects import load
from regraft.dialects.onnx import to_proto
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.tensors import write_tensor
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node
from regraft.ir.tensors import Tensor
from regraft.ir.types import DType
from regraft.testing.generate.cases import Case
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import elements, generator


def with_shadowed_names(case: Case, draw: Choices) -> Case:
    """The file is edited, since writing a model would undo such a clash of names."""
    graph = case.model.graph
    holders = [node for node in graph.nodes if node.bodies]
    if not holders or not draw.chance(0.6):
        return case
    proto = to_proto(case.model)
    for holder in holders:
        body = draw.pick(holder.bodies)
        written = next(node for node in proto.graph.node if list(node.output) == [v.name for v in holder.outputs])
        body_proto = next(item.g for item in written.attribute if holder.attributes[item.name] is body)
        if draw.chance(0.3) or not _store_captured_name(holder, body_proto, draw):
            _take_outer_name(holder, body, body_proto, draw)
    return attrs.evolve(case, model=load(proto))


def _store_captured_name(holder: Node, proto: pb.GraphProto, draw: Choices) -> bool:
    """Store other numbers in the body, under the name of a value that the node reads from outside."""
    fixed = [
        (value.name, tuple(size for size in value.shape if isinstance(size, int)))
        for value in holder.captures()
        if value.dtype is DType.F32 and value.shape is not None and all(isinstance(size, int) for size in value.shape)
    ]
    if fixed:
        name, shape = draw.pick(fixed)
        write_tensor(
            Tensor.of(elements(generator(name, 1), DType.F32, shape, "plain")), proto.initializer.add(name=name)
        )
    return bool(fixed)


def _take_outer_name(holder: Node, body: Graph, proto: pb.GraphProto, draw: Choices) -> None:
    """Rename an input or a constant of the body after an outer value that the node does not read."""
    graph, captured = holder.graph, holder.captures()
    earlier = (value for node in graph.nodes if node.position < holder.position for value in node.outputs)
    outer = [value.name for value in (*graph.inputs, *graph.constants, *earlier) if value not in captured]
    inner = [value.name for value in (*body.inputs, *body.constants) if not value.is_output]
    if not outer or not inner:
        return
    old, new = draw.pick(inner), draw.pick(outer)
    for items in (proto.input, proto.initializer):
        for item in items:
            item.name = new if item.name == old else item.name
    for node in proto.node:
        node.input[:] = [new if name == old else name for name in node.input]
