"""Ifs whose outcome is known, and local functions."""

from __future__ import annotations

import collections

from regraft import Context, Decline, Graph, Model, Node, Pass, graph_pass, shapes
from regraft.dialects.onnx import expand_call

_MAX_READERS = 64

_DECIDED = """
g (float[n, 3] x) => (float[n, 3] y) <int64 one = {1}, int64 three = {3}> {
    shape = Shape(x)
    width = Gather(shape, one)
    fits = Equal(width, three)
    y = If(fits) <then_branch = t () => (float[n, 3] a) { a = Relu(x) },
        else_branch = e () => (float[n, 3] b) { b = Neg(x) }>
}"""
_CALLING = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
g (float[n] x) => (float[n] y) { a = local.leaky<slope = 0.25>(x)  y = local.leaky<slope = 0.5>(a) }
<domain: "local", opset_import: ["": 18]>
leaky <slope> (x) => (y) { n = Neg(x)  y = LeakyRelu<alpha: float = @slope>(n) }"""


@graph_pass(numerics="exact", formats=["onnx"], examples=[_DECIDED])
def decided_if(model: Model, context: Context) -> None:
    """An If becomes one of its branches when its condition is known, or the other one can only lead to failure."""
    for graph in (model.graph, *model.functions.values()):
        _inline_in(graph, context)


def _inline_in(graph: Graph, context: Context) -> None:
    for node in graph:
        branch = _only_branch(node) if _is_if(node) else None
        for body in node.bodies if branch is None else (branch,):
            _inline_in(body, context)
        if branch is not None and len(branch.outputs) == len(node.outputs):
            with context.rewrite("decided_if", node):
                _inline_branch(node, branch)


def _inline_branch(node: Node, branch: Graph) -> None:
    graph = node.graph
    graph.replace(node, graph.inline(branch, [], node))
    if not node.removed:
        graph.remove(node)  # what had effects in it is now outside, or never ran


def drop_failing_branches(graph: Graph) -> None:
    """Inline the Ifs that have a branch which cannot run. ONNX Runtime refuses to load one, even if it is not taken."""
    for node in graph:
        if not any(inner.fault for inner in node.nested()):
            continue
        branch = _only_branch(node) if _is_if(node) else None
        for body in node.bodies if branch is None else (branch,):
            drop_failing_branches(body)
        if branch is not None and len(branch.outputs) == len(node.outputs):
            _inline_branch(node, branch)
            graph.model.settle()


def certain_fault(graph: Graph) -> Node | None:
    """A node that cannot run, if no run of the graph gets around all such nodes."""
    for node in graph:
        if node.fault:
            return node
        if _is_if(node):
            taken = _taken_branch(node)
            faults = [certain_fault(branch) for branch in (node.bodies if taken is None else (taken,))]
            if all(faults):
                return faults[0]
    return None


def _is_if(node: Node) -> bool:
    return node.op == "If" and not node.domain and node.attributes.keys() >= {"then_branch", "else_branch"}


def _taken_branch(node: Node) -> Graph | None:
    condition = shapes.numbers(node.inputs[0])
    if condition is None or len(condition) != 1:
        return None
    branch: Graph = node.attribute("then_branch" if condition[0] else "else_branch")
    return branch


def _only_branch(node: Node) -> Graph | None:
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


@graph_pass(numerics="exact", formats=["onnx"], examples=[_CALLING])
def inline_functions(model: Model, context: Context) -> None:
    """Replace each call of a local function by that function's nodes."""
    refused: set[Node] = set()
    while calls := [n for n in model.graph.walk() if (n.domain, n.op) in model.functions and n not in refused]:
        for call in calls:
            if call.removed:
                continue
            with context.rewrite("inline_call", call) as rewrite:
                if call.bodies:
                    raise Decline("it takes a graph as an attribute")
                results = expand_call(call)
                call.graph.replace(call, results[: len(call.outputs)])
                if not call.removed:
                    call.graph.remove(call)
            if not rewrite.done:
                refused.add(call)
                context.note(f"{call} was not inlined: {rewrite.reason}")
    with context.rewrite("unused_functions"):
        if len(called := model.called_functions()) < len(model.functions):
            model.update(functions=called)


PASSES = [Pass("inline-decided-ifs", [decided_if]), Pass("inline-functions", [inline_functions])]
