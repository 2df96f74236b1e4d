"""Which branch of an ONNX If can run, and putting that one in its place."""

from __future__ import annotations

import collections

from regraft import Graph, Node, shapes

_MAX_READERS = 64


def inline_branch(node: Node, branch: Graph) -> None:
    graph = node.graph
    graph.replace(node, graph.inline(branch, [], node))
    if not node.removed:
        graph.remove(node)  # what had effects in it is now outside, or never ran


def drop_failing_branches(graph: Graph) -> None:
    """Inline the Ifs that have a branch which cannot run. ONNX Runtime refuses to load one, even if it is not taken."""
    for node in graph:
        if not any(inner.fault for inner in node.nested()):
            continue
        branch = only_branch(node) if is_if(node) else None
        for body in node.bodies if branch is None else (branch,):
            drop_failing_branches(body)
        if branch is not None and len(branch.outputs) == len(node.outputs):
            inline_branch(node, branch)
            graph.model.settle()


def certain_fault(graph: Graph) -> Node | None:
    """A node that cannot run, if no run of the graph gets around all such nodes."""
    for node in graph:
        if node.fault:
            return node
        if is_if(node):
            taken = _taken_branch(node)
            faults = [certain_fault(branch) for branch in (node.bodies if taken is None else (taken,))]
            if all(faults):
                return faults[0]
    return None


def is_if(node: Node) -> bool:
    return node.op == "If" and not node.domain and node.attributes.keys() >= {"then_branch", "else_branch"}


def _taken_branch(node: Node) -> Graph | None:
    condition = shapes.numbers(node.inputs[0])
    if condition is None or len(condition) != 1:
        return None
    branch: Graph = node.attribute("then_branch" if condition[0] else "else_branch")
    return branch


def only_branch(node: Node) -> Graph | None:
    """The branch that the If takes in every run that succeeds, if that is known."""
    if (taken := _taken_branch(node)) is not None:
        return taken
    working = [branch for branch in node.bodies if certain_fault(branch) is None]
    if len(working) == 2 and any(value.shape is None for value in node.outputs):
        working = [branch for branch in working if not _dooms_a_reader(node, branch)]
    return working[0] if len(working) == 1 else None


def _dooms_a_reader(node: Node, branch: Graph) -> bool:
    """Whether a node after the If is sure to fail on what this branch returns, as on a tensor of the wrong rank."""
    graph = node.graph
    if any(value.shape is None for value in branch.outputs) or len(branch.outputs) != len(node.outputs):
        return False
    sound = [reader for reader in _readers_near(node) if not reader.fault]
    graph.model.settle()
    with graph.model.transaction() as trial:
        for old, returned in zip(node.outputs, graph.inline(branch, [], node), strict=True):
            for reader, index in list(old.uses):
                reader.graph.set_input(reader, index, returned)
        graph.model.settle()
        doomed = any(reader.fault for reader in sound)
        trial.undo()
    return doomed


def _readers_near(node: Node) -> list[Node]:
    """The node, and the nearest nodes of its graph that depend on it."""
    found = {node: None}
    pending = collections.deque([node])
    while pending and len(found) < _MAX_READERS:
        for reader in (reader for value in pending.popleft().outputs for reader in value.consumers):
            while reader.graph is not node.graph and reader.graph.owner:
                reader = reader.graph.owner
            if reader not in found:
                found[reader] = None
                pending.append(reader)
    return list(found)
