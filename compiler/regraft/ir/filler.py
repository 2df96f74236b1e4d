"""The quick way to fill a graph, for readers and copies: nothing is logged or inferred."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from regraft.errors import InvariantError
from regraft.ir.graph import Declaration, Graph, adopt
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, Type


class GraphFiller:
    """Declare all values and nodes first, in any order; then `connect` each node; then `finish`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._inputs: list[Value] = []

    def input(self, name: str, type: Type, default: Tensor | None = None) -> Value:
        value = self._declare(Value(self.graph, name, type))
        value.default = default
        self._inputs.append(value)
        return value

    def constant(self, name: str, tensor: Tensor | None, type: Type = UNKNOWN) -> Value:
        value = self._declare(Value(self.graph, name, type, tensor))
        self.graph._constants[value] = None
        return value

    def node(
        self, facts: OpFacts, name: str, attributes: Mapping[str, Any], outputs: Iterable[str], position: float
    ) -> Node:
        """Bodies among the attributes may still be empty."""
        graph = self.graph
        node = Node(graph, facts, attributes, name)
        node.position = position
        adopt(node, outputs)
        for value in node.outputs:
            if value.name:
                self._declare(value)
        graph._nodes[node] = None
        graph._end = max(graph._end, position)
        graph.model._names.add(name)
        if node.bodies:
            graph._holders[node] = None
        return node

    def find(self, name: str) -> Value | None:
        """The value that a name means here: this graph's, or that of the nearest graph around it."""
        graph: Graph | None = self.graph
        while graph is not None:
            if name in graph._values:
                return graph._values[name]
            graph = graph.parent
        return None

    def connect(self, node: Node, inputs: list[Value | None]) -> None:
        node.inputs = inputs
        for index, value in enumerate(inputs):
            if value is not None:
                value.uses[node, index] = None
                producer = value.producer
                if producer is not None and (producer.graph is not node.graph or producer.position >= node.position):
                    node.graph.model.log._check_order(node, value)

    def finish(self, outputs: Sequence[Value], declarations: Sequence[Declaration]) -> None:
        self.graph.inputs = tuple(self._inputs)
        self.graph.declarations = tuple(declarations)
        self.connect(self.graph._results, list(outputs))

    def _declare(self, value: Value) -> Value:
        if self.graph._values.setdefault(value.name, value) is not value:
            raise InvariantError("unique names", f"two values are named '{value.name}'", value.producer)
        self.graph.model._names.add(value.name)
        return value
