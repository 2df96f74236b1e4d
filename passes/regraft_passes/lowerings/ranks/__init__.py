"""More axes than a target has.

A region is a set of nodes that pass each other values with too many axes. No part of it can be made legal alone, so
each rule starts at a node that leaves the region, and rebuilds all that this node needs.
"""

from __future__ import annotations

from regraft import Decline, Node, Pass, Replacement, Rule, Value, rule
from regraft_passes.lowerings.ranks import examples
from regraft_passes.lowerings.ranks.ops import adds_up, rebuilder_of
from regraft_passes.lowerings.ranks.region import Region
from regraft_passes.prelude.axes import shape_of


def _most_axes(values: list[Value] | list[Value | None]) -> int:
    return max((value.rank or 0 for value in values if value is not None), default=0)


def _upstream(last: Node, limit: int) -> list[Node]:
    """The node, after the nodes of the region that it depends on."""
    found, pending = {last}, [last]
    while pending:
        for value in pending.pop().inputs:
            if value is None or value.const is not None or len(shape_of(value)) <= limit:
                continue
            if value.producer is None or value.graph is not last.graph:
                raise Decline(f"{value} comes into the graph with {value.rank} axes")
            if value.producer not in found:
                found.add(value.producer)
                pending.append(value.producer)
    return sorted(found, key=lambda node: node.position)


def _has_sums(last: Node, limit: int) -> bool:
    try:
        return any(map(adds_up, _upstream(last, limit)))
    except Decline:
        return False


def _rebuilt(last: Node, limit: int) -> Replacement:
    nodes = _upstream(last, limit)
    rebuilders = [rebuilder_of(node) for node in nodes]
    region = Region(last, limit, nodes)
    for node, rebuild in zip(nodes, rebuilders, strict=True):
        region.stand_ins.update(zip(node.outputs, rebuild(region, node), strict=False))
    return [region.get(value, shape_of(value)) if value.name else None for value in last.outputs]


def _rule(name: str, limit: int, with_sums: bool) -> Rule:
    def leaves_region(node: Node) -> bool:
        return _most_axes(node.inputs) > limit >= _most_axes(node.outputs) and _has_sums(node, limit) == with_sums

    def lower(node: Node) -> Replacement:
        return _rebuilt(node, limit)

    if with_sums:
        lower.__doc__ = f"Sums, products of matrices and the ops around them need {limit} axes at most."
        return rule(leaves_region, name=name, numerics="rounding", lowers=True, examples=examples.SUMS)(lower)
    lower.__doc__ = f"Ops that move elements, or go element by element or row by row, need {limit} axes at most."
    return rule(leaves_region, name=name, numerics="exact", lowers=True, examples=examples.MOVES)(lower)


four_axes = _rule("four_axes", 4, with_sums=False)
four_axes_with_sums = _rule("four_axes_with_sums", 4, with_sums=True)
five_axes = _rule("five_axes", 5, with_sums=False)
five_axes_with_sums = _rule("five_axes_with_sums", 5, with_sums=True)
three_axes = _rule("three_axes", 3, with_sums=False)
three_axes_with_sums = _rule("three_axes_with_sums", 3, with_sums=True)

PASSES = [
    Pass(
        "lower-ranks",
        # Four axes are the usual limit. Five serve where an op that cannot be rebuilt, such as a Conv, needs them.
        [four_axes, four_axes_with_sums, five_axes, five_axes_with_sums, three_axes, three_axes_with_sums],
        doc="Merge axes where a value has more of them than the target takes.",
    )
]
