"""What the engine asks of a target, and the guard that keeps ordinary rules from making nodes that it refuses."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from typing import Protocol

from regraft.ir.edits import Changes
from regraft.ir.expr import op_key
from regraft.ir.flow import function_of
from regraft.ir.nodes import RESULTS, Node

UNFIXED_SIZE = "it has a size that is not fixed"


class Legality(Protocol):
    def problem(self, node: Node) -> str | None:
        """Why the target does not take the node. What its bodies hold does not count."""


def new_illegal_node(legality: Legality, changes: Changes) -> str | None:
    """Says what the edits have made that the target refuses. A node may take the place of a refused one of its op."""
    for node in changes.rewired:
        is_old = not node.removed and node.facts is not RESULTS and node not in changes.added
        if is_old and (problem := legality.problem(node)) and _was_legal(legality, node, changes):
            return f"the target would no longer take {node}: {problem}"
    made = [(node, problem) for node in with_bodies(changes.added) if (problem := legality.problem(node))]
    if not made:
        return None
    gone = (*changes.removed, *held_by(changes.removed))
    spare = collections.Counter((node.op, node.domain) for node in gone if legality.problem(node))
    for node, problem in made:
        spare[node.op, node.domain] -= 1
        if spare[node.op, node.domain] < 0:
            return refusal_of(node, problem)
    return None


def _was_legal(legality: Legality, node: Node, changes: Changes) -> bool:
    """Whether the target takes the node with the operands that it had before the edits."""
    earlier = {new: old for old, new in reversed(changes.replaced)}
    inputs, node.inputs = node.inputs, [value and earlier.get(value, value) for value in node.inputs]
    try:
        return legality.problem(node) is None
    finally:
        node.inputs = inputs


def refusal_of(node: Node, problem: str) -> str:
    return f"the target would not take the new {op_key(node.op, node.domain)}: {problem}"


def with_bodies(nodes: Iterable[Node]) -> list[Node]:
    """The nodes that are still in the model, each followed by those in its bodies."""
    groups = ((node, *(inner for body in node.bodies for inner in body.walk())) for node in nodes if not node.removed)
    return list(dict.fromkeys(node for group in groups for node in group))


def held_by(nodes: Iterable[Node]) -> Iterator[Node]:
    """What the bodies of these nodes hold, and the functions that they call."""
    for node in nodes:
        yield from node.nested()
        if (function := function_of(node)) is not None:
            yield from function.walk()
