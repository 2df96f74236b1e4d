"""Orders of nodes. None of them recurses over the depth of the graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from regraft.errors import InvariantError
from regraft.ir.nodes import Node, Value

if TYPE_CHECKING:
    from regraft.ir.graph import Graph


def by_position(node: Node) -> tuple[float, int]:
    return node.position, node.serial


def top_level_node(node: Node) -> Node:
    """The node itself, or the node of the main graph or function in whose bodies it lies."""
    while node.graph.owner is not None:
        node = node.graph.owner
    return node


def restore_order(graph: Graph) -> None:
    """Renumber the nodes so that each follows what it reads, moving as few as that allows. Raises on a cycle."""
    nodes = [item for item in depth_first(graph, sorted(graph._nodes, key=by_position)) if isinstance(item, Node)]
    log = graph.model.log
    log.record(_restore_positions, graph, nodes, [node.position for node in nodes])
    for position, node in enumerate(nodes):
        node.position = position
    log.note(graph, "_end", len(nodes))
    log.note(graph, "_in_order", True)
    graph._sorted = tuple(nodes)


def _restore_positions(graph: Graph, nodes: list[Node], positions: list[float]) -> None:
    for node, position in zip(nodes, positions, strict=True):
        node.position = position
    graph._sorted = None


def depth_first(graph: Graph, roots: Iterable[Node | Value]) -> list[Node | Value]:
    """Each root after all that it depends on in `graph`, in operand order. Inputs and constants appear as values."""
    listed: dict[Node | Value, None] = {}
    path: dict[Node, None] = {}
    stack = [iter(roots)]
    while stack:
        for item in stack[-1]:
            if isinstance(item, Value) and item.producer is not None:
                item = item.producer
            if item in listed or item.graph is not graph or (isinstance(item, Node) and item.removed):
                continue
            if isinstance(item, Value):
                listed[item] = None
                continue
            if item in path:
                cycle = list(path)[list(path).index(item) :]
                shown = " <- ".join(map(repr, cycle[:12]))
                if len(cycle) > 12:
                    shown += " <- ..."
                raise InvariantError("no cycle", f"{shown} <- {item}", item)
            path[item] = None
            stack.append(iter(item.dependencies()))
            break
        else:
            stack.pop()
            if path:
                listed[path.popitem()[0]] = None
    return list(listed)
