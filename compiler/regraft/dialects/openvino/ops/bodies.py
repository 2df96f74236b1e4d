"""How OpenVINO's layers with bodies hand values to them and take their results."""

from __future__ import annotations

from collections.abc import Iterator

from regraft.dialects.openvino.io.sources import Link
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers


def links(node: Node, body: Graph, direction: str) -> list[Link]:
    """The entries of the body's port map for its inputs, or for its outputs."""
    tag = next(name for name, item in node.attributes.items() if item is body)
    return [link for link in node.attribute(f"{tag.removesuffix('body')}port_map", ()) if link.direction == direction]


def handovers(node: Node) -> Iterator[tuple[Value, Value]]:
    for body in node.bodies:
        for link in links(node, body, "input"):
            if link.outer is not None and link.outer < len(node.inputs) and (given := node.inputs[link.outer]):
                yield given, body.inputs[link.inner]
        for link in links(node, body, "output"):
            if link.outer is not None and link.outer < len(node.outputs):
                yield body.outputs[link.inner], node.outputs[link.outer]
        for source, target in node.attribute("back_edges", ()):
            yield body.outputs[source], body.inputs[target]


def may_run(body: Graph) -> bool:
    owner = body.owner
    condition = numbers(owner.inputs[0]) if owner is not None and owner.op == "If" and owner.inputs else None
    if owner is None or not condition:
        return True
    return body is not owner.attribute("else_body" if condition[0] else "then_body")
