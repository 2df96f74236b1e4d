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
    old_nodes: Sequence[Node]
    leaves: Sequence[Value]  # what the nodes read from outside, constants aside

    @property
    def graph(self) -> Graph:
        return self.claim.graph

    @property
    def values(self) -> Sequence[Value]:
        return (*self.claim.values, *self.leaves)

    def old_model(self) -> Model | None:
        """The old side as a model, whose inputs are among the leaves. None if it has no nodes."""
        return extract(self.old_nodes[-1].graph.model, self.old_nodes, [self.claim.old]) if self.old_nodes else None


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
    old_nodes = [node for node in nodes if found[node] == _OLD]
    old_nodes = [node for node in old_nodes if node.graph.model is old_nodes[-1].graph.model]
    inside = [set(nodes), set(old_nodes)]
    read = (
        v
        for group in inside
        for node in sorted(group, key=by_position)
        for v in node.dependencies()
        if v.producer not in group
    )
    return Cone(claim, nodes, old_nodes, list(dict.fromkeys(value for value in read if value.const is None)))
