"""Guards against a plugin that assigns to fields behind the log's back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from regraft.errors import InvariantError
from regraft.ir.edits import Changes
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value


class Snapshot:
    """The fields of some nodes and values at one moment."""

    def __init__(self, nodes: Iterable[Node], values: Iterable[Value]) -> None:
        self._nodes = [(n, n.op, n.facts, n.attributes, n.name, list(n.inputs), list(n.outputs)) for n in nodes]
        self._values = [(value, value.name, value.type, value.const) for value in values]
        self._uses: dict[Value, dict[tuple[Node, int], None]] = {}

    @staticmethod
    def of_model(model: Model) -> Snapshot:
        """For a whole-graph pass, which can reach everything."""
        graphs = list(model.graphs())
        values = [value for graph in graphs for value in graph._values.values()]
        snapshot = Snapshot([node for graph in graphs for node in (*graph._nodes, graph._results)], values)
        snapshot._uses = {value: dict(value.uses) for value in values}
        return snapshot

    @staticmethod
    def of_nodes(nodes: Sequence[Node]) -> Snapshot:
        """For a rule, which is handed only these nodes and their values."""
        return Snapshot(nodes, [value for node in nodes for value in (*node.inputs, *node.outputs) if value])

    def check(self, changes: Changes) -> None:
        advice = "was assigned directly; edit through the methods of Graph"
        for node, op, facts, attributes, name, inputs, _ in self._nodes:
            was = {"op": op, "facts": facts, "attributes": attributes}
            if any(getattr(node, field) is not was[field] and (node, field) not in changes.assigned for field in was):
                raise InvariantError("edits are logged", f"its op or attributes {advice}", node)
            if node.name != name and (node, "name") not in changes.assigned:
                raise InvariantError("unique names", f"its name {advice}", node)
            if node.inputs != inputs and node not in changes.rewired:
                raise InvariantError("use lists agree", f"an input {advice}", node)
        retyped = {value for value, _ in changes.retyped}
        for value, name, type, const in self._values:
            if value.name != name and value not in changes.renamed:
                raise InvariantError("unique names", f"the name of '{name}' {advice}", value.producer)
            if value.type is not type and value not in retyped:
                raise InvariantError("types and shapes agree", f"the type of {value} {advice}", value.producer)
            if value.const is not const and (value, "const") not in changes.assigned:
                raise InvariantError("edits are logged", f"the data of {value} {advice}", value.producer)

    def restore(self) -> None:
        for node, op, facts, attributes, name, inputs, outputs in self._nodes:
            node.op, node.facts, node.attributes, node.name = op, facts, attributes, name
            node.inputs, node.outputs = inputs, outputs
        for value, name, type, const in self._values:
            value.name, value.const, value.uses = name, const, self._uses.get(value, value.uses)
            value._set_type(type)
