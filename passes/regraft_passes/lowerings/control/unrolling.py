"""What the lowerings that copy a body or repeat a step have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from regraft import Decline, Expression, Graph, Node, Value, generic

MAX_TRIPS = 256


def check_trips(trips: int, max_trips: int) -> None:
    if trips > max_trips:
        raise Decline(f"it makes more than {max_trips} trips (see --set lower-control.max_trips=N)")


def copy_of_body(body: Graph, arguments: Sequence[Any], before: Node) -> list[Value]:
    """Put one run of a body ahead of a node, and return its results. The arguments may be expressions."""
    if not all(inner.is_pure for inner in body):
        raise Decline("its body holds an op that is random, has effects or is not known")
    graph = before.graph
    given = [item if isinstance(item, Value) else graph.add(item, before=before) for item in arguments]
    with graph.model.transaction() as edits:
        results = [value for value in graph.inline(body, given, before) if value is not None]
        for node in edits.changes().added:
            if node.fault and node.graph is graph:
                raise Decline(f"its body cannot run: at a {node.op}, {node.fault}")
    return results


def joined(parts: Sequence[Any], axis: int) -> Expression:
    if not parts:
        raise Decline("there is nothing to join, so the shape of the result is not known")
    return generic.Concat(*parts, axis=axis) if len(parts) > 1 else parts[0]


def stacked(parts: Sequence[Any], axis: int) -> Expression:
    """The parts along a new axis."""
    return joined([generic.Unsqueeze(part, [axis]) for part in parts], axis)
