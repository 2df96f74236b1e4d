"""Rewrites that are right by the standard, but that ONNX Runtime would refuse to load or would round differently."""

from __future__ import annotations

import numpy as np

from regraft.dialects.onnx.io.scopes import is_interface_of_unknown_op
from regraft.ir.edits import Changes
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.types import DType

# Added to ordinary numbers, a term of this size costs them three of float16's eleven bits.
_LARGE_TERM = 8
_LONGEST_CHAIN = 16


def objection(changes: Changes) -> str | None:
    for node in (*changes.added, *changes.rewired):
        if not node.removed and (problem := _unloadable_target(node) or _hidden_operand(node)):
            return problem
    for old, new in changes.replaced:
        if old is not None and new is not None and old.dtype is DType.F16 and (problem := _lost_rounding(old, new)):
            return problem
    return None


def _unloadable_target(node: Node) -> str | None:
    """The runtime takes a 0 beside a -1 in a computed target, and refuses it in a constant one."""
    if node.op != "Reshape" or node.domain or not node.attribute("allowzero"):
        return None
    target = node.inputs[-1]
    if target is not None and target.const is not None and 0 in target.const.array and -1 in target.const.array:
        return f"with both 0 and -1 in a constant target of {node}, the model would no longer load"
    return None


def _hidden_operand(node: Node) -> str | None:
    """A body cannot read an outer value by a name that it uses itself, and an unknown op may demand that name."""
    for value in filter(None, node.inputs) if node.graph.parent else ():
        graph: Graph | None = node.graph
        while graph is not None and graph is not value.graph:
            if value.name in graph._values and is_interface_of_unknown_op(graph._values[value.name]):
                return f"the body of {graph.owner} has a value of its own named '{value.name}'"
            graph = graph.parent
    return None


def _lost_rounding(old: Value, new: Value) -> str | None:
    """The runtime keeps float32 between float16 arithmetic, and rounds only where several ops move the elements.

    So (x + 1024) - 1024 is x, or x as a whole number, depending on what lies between.
    """
    if old.producer is None or not old.producer.facts.only_moves or not old.producer.removed:
        return None
    term = _term_before(old)
    if term >= _LARGE_TERM or (term and _is_shifted_again(new)):
        return f"{old} is rounded to float16 after a shift, and the runtime would no longer do that"
    return None


def _term_before(value: Value) -> float:
    """The largest constant that was added in the chain of moves and elementwise ops that leads to the value."""
    largest = 0.0
    for _ in range(_LONGEST_CHAIN):
        node = value.producer
        if node is None or value.dtype is not DType.F16:
            break
        largest = max(largest, _largest_term(node))
        if (source := _chained_operand(node)) is None:
            break
        value = source
    return largest


def _is_shifted_again(value: Value) -> bool:
    """Whether a constant is added to the value, directly or after moves and elementwise ops of one operand."""
    readers = list(value.consumers)
    for _ in range(_LONGEST_CHAIN):
        if any(map(_largest_term, readers)):
            return True
        readers = [later for node in readers if _chained_operand(node) for later in node.output.consumers]
    return False


def _chained_operand(node: Node) -> Value | None:
    """The one computed value whose elements the node moves or maps."""
    sources = [source for source in node.inputs if source is not None and source.const is None]
    return sources[0] if sources and (node.facts.only_moves or (node.facts.elementwise and len(sources) == 1)) else None


def _largest_term(node: Node) -> float:
    terms = (value.const for port, value in enumerate(node.inputs) if value and port in node.facts.adds)
    return max((float(np.abs(term.array).max(initial=0)) for term in terms if term is not None), default=0.0)
