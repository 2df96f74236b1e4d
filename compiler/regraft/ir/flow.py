"""Follows values across the borders of bodies and local functions, and from one run to the next through state."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Mapping

from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.shapes import numbers

_STATES_KEY = "regraft.states"


def states_of(model: Model, given: Mapping[str, str]) -> dict[str, str]:
    """The state pairs that the user named or that the model's metadata records, as far as the model has them."""
    try:
        recorded = dict(json.loads(model.metadata.get(_STATES_KEY, "{}")))
    except (ValueError, TypeError):
        recorded = {}
    inputs, outputs = ([value.name for value in side] for side in (model.graph.inputs, model.graph.outputs))
    return {name: out for name, out in {**given, **recorded}.items() if name in inputs and out in outputs}


def function_of(node: Node) -> Graph | None:
    """The local function that the node calls."""
    return node.graph.model.functions.get((node.domain, node.op))


def handovers(node: Node) -> Iterator[tuple[Value, Value]]:
    """Pairs (source, target) for what passes, whole or in slices, into and out of a node's function or bodies."""
    if (function := function_of(node)) is not None:
        pairs = [*zip(node.inputs, function.inputs, strict=False), *zip(function.outputs, node.outputs, strict=False)]
        yield from ((source, target) for source, target in pairs if source is not None)
    elif node.bodies:
        yield from node.graph.model.dialect.handovers(node)


def may_run(body: Graph) -> bool:
    """False for a branch that is known not to be taken."""
    owner = body.owner
    condition = numbers(owner.inputs[0]) if owner is not None and owner.op == "If" and owner.inputs else None
    if owner is None or not condition:
        return True
    if_true, if_false = body.model.dialect.branches
    return body is not owner.attribute(if_false if condition[0] else if_true)


class Flow:
    """Answers for one model. Calls and writes of state that are added after the first question are not seen."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def calls(self, function: Graph) -> list[Node]:
        return self._calls.get(function, [])

    def sources(self, value: Value) -> list[Value]:
        """The values that this one gets its data from across the border of a body, a function or a state."""
        node = value.producer
        if node is not None and node.facts.state == "reads":
            return self._written.get(self._model.dialect.variable(node), [])
        holders = self._runners(value.graph) if node is None else [node]
        return [source for holder in holders for source, target in handovers(holder) if target is value]

    def targets(self, reader: Node, port: int) -> list[Value]:
        """The values that get the data of this input across the border of a body or a function."""
        value = reader.inputs[port]
        holders = self._runners(reader.graph) if reader.facts is RESULTS else [reader]
        return [target for holder in holders for source, target in handovers(holder) if source is value]

    def _runners(self, graph: Graph) -> list[Node]:
        return self.calls(graph) if graph.owner is None else [graph.owner]

    @functools.cached_property
    def _calls(self) -> dict[Graph, list[Node]]:
        calls: dict[Graph, list[Node]] = {}
        for node in self._nodes() if self._model.functions else ():
            if (function := function_of(node)) is not None:
                calls.setdefault(function, []).append(node)
        return calls

    @functools.cached_property
    def _written(self) -> dict[str, list[Value]]:
        writes = (node for node in self._nodes() if node.facts.state == "writes")
        return {self._model.dialect.variable(node): node.dependencies() for node in writes}

    def _nodes(self) -> Iterator[Node]:
        """All nodes, in no order. Nothing is inferred, so this is safe in the middle of an edit."""
        return (node for graph in self._model.graphs() for node in graph._nodes)
