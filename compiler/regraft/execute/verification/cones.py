"""The nodes in which the two sides of a claim differ."""

from __future__ import annotations

import heapq
from collections.abc import Container, Sequence

import attrs

from regraft.execute.verification.witness import Claim
from regraft.ir.copying import extract
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.order import by_position

_OLD, _NEW, _BOTH = 1, 2, 3


@attrs.frozen(eq=False)
class Cone:
    """Both sides of a claim, back to the values that they share. It can be watched like the claim."""

    claim: Claim
    nodes: Sequence[Node]
    sides: tuple[Sequence[Node], Sequence[Node]]  # the old nodes and the new
    leaves: Sequence[Value]  # what the nodes read from outside, constants aside

    @property
    def graph(self) -> Graph:
        return self.claim.graph

    @property
    def values(self) -> Sequence[Value]:
        return (*self.claim.values, *self.leaves)

    def old_model(self) -> Model | None:
        """The old side as a model, whose inputs are among the leaves. None if it has no nodes."""
        nodes = _newest(self.sides[0])
        return extract(nodes[-1].graph.model, nodes, [self.claim.old]) if nodes else None


def cone_of(claim: Claim, places: Container[Node]) -> Cone:
    """`places` has the nodes that run with the claim's graph. Later nodes come first, so a shared value is seen."""
    sides: dict[Value, int] = {claim.old: _OLD}
    sides[claim.new] = sides.get(claim.new, 0) | _NEW
    found: dict[Node, int] = {}
    pending: list[tuple[float, int, Node]] = []

    def reach(value: Value) -> None:
        if value.producer is not None and value.producer in places:
            heapq.heappush(pending, (-value.producer.position, -value.producer.serial, value.producer))

    reach(claim.old)
    reach(claim.new)
    while pending:
        node = heapq.heappop(pending)[2]
        side = 0
        for value in node.outputs:
            side |= sides.get(value, 0)
        if node in found or side == _BOTH or node.facts.state:
            continue
        found[node] = side
        for value in node.dependencies():
            sides[value] = sides.get(value, 0) | side
            # What a size was taken from is of no interest, and would lead through the whole model.
            if not node.facts.reads_only_shape and value.sizes is None:
                reach(value)
    nodes = sorted(found, key=by_position)
    old, new = ([node for node in nodes if found[node] == side] for side in (_OLD, _NEW))
    leaves = dict.fromkeys(value for group in (old, new, _newest(old)) for value in _read_from_outside(group))
    return Cone(claim, nodes, (old, new), list(leaves))


def _newest(nodes: Sequence[Node]) -> list[Node]:
    """Those that have the opset of the last, and so fit into one model with it."""
    return [node for node in nodes if node.graph.model is nodes[-1].graph.model]


def _read_from_outside(nodes: Sequence[Node]) -> list[Value]:
    inside = set(nodes)
    read = (value for node in nodes for value in node.dependencies())
    return [value for value in read if value.producer not in inside and value.const is None]
