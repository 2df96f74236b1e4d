"""What must hold of a model after every pass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from regraft.errors import InvariantError
from regraft.ir.edits import Changes
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.ir.types import Type, contradicts


class Interface:
    """A model's inputs and outputs at one moment."""

    def __init__(self, model: Model) -> None:
        graph = model.graph
        self.inputs = [(value.name, value.type, value.default) for value in graph.inputs]
        self.outputs = [(value.name, value.type) for value in graph.outputs]
        self.declarations = graph.declarations

    def check(self, model: Model) -> None:
        now = Interface(model)
        if now.inputs != self.inputs:
            raise InvariantError(
                "interface unchanged", f"the inputs were {_list(self.inputs)}, not {_list(now.inputs)}"
            )
        same_names = [name for name, _ in now.outputs] == [name for name, _ in self.outputs]
        if not same_names or now.declarations != self.declarations:
            detail = f"the outputs were {_list(self.outputs)}, not {_list(now.outputs)}"
            raise InvariantError("interface unchanged", detail)
        for value, (_, type) in zip(model.graph.outputs, self.outputs, strict=True):
            if contradicts(type, value.type):
                raise InvariantError(
                    "interface unchanged", f"output {value} was {type}, not {value.type}", value.producer
                )


def _list(ports: Iterable[tuple[str, Type] | tuple[str, Type, Any]]) -> str:
    return "(" + ", ".join(f"{port[0]}: {port[1]}" for port in ports) + ")"


def check_changes(model: Model, changes: Changes) -> None:
    """Check what a span of edits touched, at a cost in proportion to it. Also settles the types."""
    touched = [node for node in dict.fromkeys([*changes.added, *changes.rewired]) if not node.removed]
    for node in touched:
        _check_inputs(node)
    for value in (*(value for node in changes.removed for value in node.outputs), *changes.released):
        if value is not None and value.uses and value.graph._values.get(value.name) is not value:
            _check_inputs(next(iter(value.uses))[0])
    for graph in {graph: None for node in touched for graph in _enclosing(node.graph)}:
        if not graph._in_order:
            _ = graph.nodes  # sorting finds a cycle
    model.settle()
    added = set(changes.added)
    for node, operand_changed in model._new_faults:
        # In a body, better knowledge may reveal a fault that was always there, on a path that is never taken.
        is_new = operand_changed or node.graph is model.graph or (node in added and node.source is None)
        if node.fault and not node.removed and is_new:
            raise InvariantError("types and shapes agree", node.fault, node)
    model._new_faults.clear()
    for node in changes.added:
        if node.source is None and (problem := model.dialect.op_problem(node)):
            raise InvariantError("ops exist in the opset", problem, node)
    for node in dict.fromkeys(model._suspects):
        if not node.removed and node.facts.known and (problem := model.dialect.op_problem(node)):
            raise InvariantError("types and shapes agree", problem, node)
    model._suspects.clear()
    _check_state(model)


def check_structure(model: Model) -> None:
    """Check the links and names of the whole model."""
    for graph in model.graphs():
        names: dict[str, Value] = {}
        for value in (*graph.inputs, *graph._constants, *(value for node in graph._nodes for value in node.outputs)):
            if value.name and names.setdefault(value.name, value) is not value:
                raise InvariantError("unique names", f"two values are named {value}", value.producer)
            for reader, index in value.uses:
                if reader.removed or index >= len(reader.inputs) or reader.inputs[index] is not value:
                    raise InvariantError("use lists agree", f"{value} lists a reader that does not read it", reader)
        for node in (*graph._nodes, graph._results):
            _check_inputs(node)
        if any(_runs_backwards(node) for node in graph._nodes):
            graph._in_order = False
        _ = graph.nodes


def check_model(model: Model) -> None:
    """Check every invariant on the whole model."""
    check_structure(model)
    _check_node_names(model)
    for node in model.nodes():
        if problem := model.dialect.op_problem(node):
            raise InvariantError("ops exist in the opset", problem, node)
        if node.fault and node.graph is model.graph:
            raise InvariantError("types and shapes agree", node.fault, node)
    _check_state(model)


def check_known_ops(model: Model) -> None:
    """Refuse nodes that rules could not even read. Unknown ops are let through, since runtimes add their own."""
    _check_node_names(model)
    fine = set()
    for graph in model.graphs():
        for node in graph._nodes:
            types = [value and value.dtype for value in node.inputs[:8]]
            kinds = [(name, type(item)) for name, item in node.attributes.items()]
            key = (node.facts, len(node.inputs), len(node.outputs), None in node.inputs, *types, *kinds)
            if key not in fine and node.facts.known and (problem := model.dialect.op_problem(node)):
                raise InvariantError("ops exist in the opset", problem, node)
            fine.add(key)
    _check_state(model)


def _check_node_names(model: Model) -> None:
    for graph in model.graph.graphs() if model.dialect.captures else ():  # IR files need not have unique layer names
        named: dict[str, Node] = {}
        for node in graph._nodes:
            if node.name and named.setdefault(node.name, node) is not node:
                raise InvariantError("unique names", f"two nodes are named '{node.name}'", node)


def _enclosing(graph: Graph | None) -> Iterable[Graph]:
    while graph is not None:
        yield graph
        graph = graph.parent


def _runs_backwards(node: Node) -> bool:
    producers = (value.producer for value in node.dependencies() if value.graph is node.graph)
    return any(producer is not None and producer.position >= node.position for producer in producers)


def _check_inputs(node: Node) -> None:
    graph = node.graph
    for index, value in enumerate(node.inputs):
        if value is None:
            if node.facts is RESULTS:
                raise InvariantError("inputs defined and in scope", f"output {index} has no value", node)
        elif graph._values.get(value.name) is not value and not graph.sees(value):
            exists = value.graph._values.get(value.name) is value
            detail = f"{value} belongs to a graph that this node cannot see" if exists else f"nothing defines {value}"
            raise InvariantError("inputs defined and in scope", detail, node)
        elif (node, index) not in value.uses:
            raise InvariantError("use lists agree", f"{value} does not list this reader", node)


def _check_state(model: Model) -> None:
    if problem := model.dialect.state_problem(model):
        raise InvariantError("state reads pair with writes", problem[1], problem[0])
