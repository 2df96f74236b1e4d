"""How OpenVINO's layers with bodies hand values to them and take their results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regraft.dialects.openvino.io.sources import Link
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType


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


def body_arguments(
    body: Graph, operands: Sequence[Any], trip: int, results: Sequence[Any], is_forced: bool
) -> list[Any] | None:
    node = body.owner
    assert node is not None
    if not (is_forced or _makes_trip(node, body, operands, trip, results)):
        return None
    arguments: list[Any] = [None] * len(body.inputs)
    for link in links(node, body, "input"):
        if link.outer is None:
            counter = body.inputs[link.inner]
            arguments[link.inner] = np.full((1,) * (counter.rank or 0), trip, (counter.dtype or DType.I64).numpy)
        elif "axis" in dict(link.options):
            arguments[link.inner] = _piece(operands[link.outer], link, trip)
        else:
            arguments[link.inner] = operands[link.outer]
    for source, target in node.attribute("back_edges", ()) if trip else ():
        arguments[target] = results[source]
    return None if any(item is None for item in arguments) else arguments


def _makes_trip(node: Node, body: Graph, operands: Sequence[Any], trip: int, results: Sequence[Any]) -> bool:
    match node.domain or node.op:
        case "If":
            return trip == 0 and body is node.attribute("then_body" if np.all(operands[0]) else "else_body")
        case "Loop":
            conditions = [results[link.inner] for link in links(node, body, "output") if trip and link.outer is None]
            is_within_limit = np.all((operands[0] < 0) | (trip < operands[0]))
            return bool(is_within_limit and all(np.all(flag) for flag in (operands[1], *conditions)))
    return node.op == "TensorIterator"


def _piece(array: Array, link: Link, trip: int) -> Array | None:
    """The part of a sliced input for that trip. In a port map, -1 is the place behind the last element."""
    options = dict(link.options)
    axis, size = int(options["axis"]), int(options.get("part_size", 1))
    length = array.shape[axis]
    ends = [int(options.get("start", 0)), int(options.get("end", -1))]
    low, high = sorted(end + length + 1 if end < 0 else end for end in ends)
    first = low + trip * size if int(options.get("stride", 1)) > 0 else high - (trip + 1) * size
    if first < low or first + size > min(high, length):
        return None
    return np.take(array, range(first, first + size), axis)
