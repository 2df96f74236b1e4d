"""Moves the borders between float16 and float32 to where they take the fewest Casts."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping

from regraft import Node, Value
from regraft_passes.precision.float16.switches import Switch
from regraft_passes.precision.float16.terms import Port, is_layer, reading, weights_of

_CAST_COST = 8  # a node that computes in float32 though it need not costs 1


def with_few_casts(
    switches: Mapping[Node, Switch], half_inputs: Collection[Value], half_outputs: Collection[Port]
) -> dict[Node, Switch]:
    """The nodes that are worth having in float16. Layers always are; the others are divided by a minimum cut."""
    if not switches:
        return {}
    import networkx

    def side(node: Node) -> Hashable:
        return "half" if is_layer(node) or switches[node].is_demanded else node

    readers = dict.fromkeys(half_outputs, "half") | {port: side(n) for n, s in switches.items() for port in s.reads}
    makers = dict.fromkeys(half_inputs, "half") | {value: side(n) for n, s in switches.items() for value in s.gives}
    network: networkx.DiGraph[Hashable] = networkx.DiGraph()
    network.add_nodes_from(("half", "wide"))
    for node in switches:
        if side(node) is node:
            network.add_edge("half", node, capacity=1 + _CAST_COST * len(weights_of(node)))
    for value in dict.fromkeys([*makers, *(node.inputs[port] for node, port in readers)]):
        if value is None or value.const is not None:
            continue
        ends = [readers.get(use, "wide") for use in reading(value)]
        # The value needs one Cast unless all its ends are on one side. An edge without a capacity cannot be cut.
        network.add_edge((value, "in"), (value, "out"), capacity=_CAST_COST)
        for end in (makers.get(value, "wide"), *ends):
            network.add_edges_from([(end, (value, "in")), ((value, "out"), end)])
    _, (_, wide) = networkx.minimum_cut(network, "half", "wide")
    return {node: switch for node, switch in switches.items() if node not in wide}
