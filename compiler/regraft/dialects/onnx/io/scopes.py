"""Names that a body shares with a graph around it."""

from __future__ import annotations

from typing import Any

from regraft.dialects.onnx.io.protos import pb
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value


def override_initializers(holder: Node) -> None:
    """Where one body of a node reads an outer value, it also stands in for a sibling's initializer of that name.

    ONNX Runtime feeds each body all that the node captures, and what is fed comes before what is stored.
    """
    captured = {value.name: value for value in holder.captures()}
    for body in holder.bodies:
        for name in captured.keys() & _initializer_names(body.source):
            stored = body._values[name]
            for reader, port in [] if stored.is_input else list(stored.uses):
                body.model.log.set_input(reader, port, captured[name])


def must_be_renamed(inner: Value, outer: Value, is_initializer: bool) -> bool:
    """Whether a value of a body has to give up the name that it shares with a value around it.

    An op that is not known may demand names of its body, as ONNX Runtime's GreedySearch does.
    """
    body = inner.graph
    assert body.owner is not None
    is_demanded = is_interface_of_unknown_op(inner)
    if not is_demanded and not all(inner.name in _defined_names(graph.source) for graph in (body, outer.graph)):
        return True  # an edit made the clash
    if inner.is_input:
        return is_read_in(body, outer)
    if is_initializer:
        return any(is_read_in(sibling, outer) for sibling in body.owner.bodies)
    # A node may only take a name that is defined later, in whatever order a runtime sorts the nodes.
    holder = body.owner
    while holder.graph is not outer.graph and holder.graph.owner is not None:
        holder = holder.graph.owner
    if outer.producer is None or outer.producer.position < holder.position:
        return True
    return not is_demanded and not _depends_on(outer.producer, holder)


def is_interface_of_unknown_op(value: Value) -> bool:
    owner = value.graph.owner
    return owner is not None and not owner.facts.known and (value.is_input or value.is_output)


def is_read_in(body: Graph, value: Value) -> bool:
    """Whether the body, or one inside it, reads the value."""
    inside = set(body.graphs())
    return any(reader.graph in inside for reader, _ in value.uses)


def _depends_on(node: Node, earlier: Node) -> bool:
    pending, seen = [node], {node}
    while pending and earlier not in seen:
        for value in pending.pop().dependencies():
            source = value.producer
            if source and source not in seen and source.graph is earlier.graph and source.position >= earlier.position:
                seen.add(source)
                pending.append(source)
    return earlier in seen


def _initializer_names(source: pb.GraphProto) -> set[str]:
    return {item.name for item in source.initializer} | {item.values.name for item in source.sparse_initializer}


def _defined_names(source: Any) -> set[str]:
    """The values that a graph or function had in its file."""
    if source is None:
        return set()
    results = {name for node in source.node for name in node.output}
    if isinstance(source, pb.FunctionProto):
        return results | set(source.input)
    return results | {info.name for info in source.input} | _initializer_names(source)
