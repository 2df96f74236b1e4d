"""Ifs whose outcome is known, and local functions."""

from __future__ import annotations

from regraft import Context, Decline, Graph, Model, Node, Pass, graph_pass
from regraft.dialects.onnx import expand_call
from regraft_passes.prelude.branches import inline_branch, is_if, only_branch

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
        branch = only_branch(node) if is_if(node) else None
        for body in node.bodies if branch is None else (branch,):
            _inline_in(body, context)
        if branch is not None and len(branch.outputs) == len(node.outputs):
            with context.rewrite("decided_if", node):
                inline_branch(node, branch)


@graph_pass(
    numerics="exact",
    formats=["onnx"],
    examples=[_CALLING],
    rewrites={
        "inline_call": "One call becomes the nodes of its function.",
        "unused_functions": "The functions that are no longer called go.",
    },
)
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
