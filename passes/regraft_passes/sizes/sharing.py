"""Each size that is still needed is computed once, from the earliest value that has it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable

from regraft import Context, Decline, DType, Graph, Model, Node, Value, graph_pass, shapes
from regraft_passes.prelude.onnxruntime import ATTENTION_OPSETS
from regraft_passes.sizes.recipes import Recipes

_EXAMPLE = """g (float[n, m, 4] x) => (float[m, n] y, int64 z) <int64 i0 = {0}, int64 i1 = {1}, int64[1] k = {0}> {
    r = Relu(x)  s = Shape(x)  t = Shape(r)  n = Gather(s, i0)  m = Gather(t, i1)  m2 = Gather(s, i1)  z = Mul(m2, n)
    a = Unsqueeze(m, k)  b = Unsqueeze(n, k)  c = Concat<axis = 0>(a, b)  y = ConstantOfShape(c) }"""


def _is_known(value: Value) -> bool:
    return value.sizes is not None and None not in value.sizes


@graph_pass(numerics="exact", examples=[_EXAMPLE])
def equal_sizes(model: Model, context: Context) -> None:
    """Of two values that provably hold the same sizes, keep the first."""
    for graph in (model.graph, *model.functions.values()):
        _share(graph, ChainMap(), context)


def _share(graph: Graph, outer: ChainMap[Hashable, Value], context: Context) -> None:
    seen = outer.new_child()
    for node in graph:
        for body in node.bodies:
            _share(body, seen if graph.model.dialect.captures else ChainMap(), context)
        for value in filter(_is_known, node.outputs):
            key = (value.type, value.sizes)
            first = seen.get(key)
            if first is None or not graph.sees(first):
                seen[key] = value
            elif value.uses and (not value.is_output or graph.can_return(first)):
                with context.rewrite("equal_sizes", node):
                    graph.replace(value, first)


@graph_pass(numerics="exact", examples=[_EXAMPLE])
def recomputed_sizes(model: Model, context: Context) -> None:
    """Compute the sizes that other ops read straight from the shapes that have them, where that takes fewer nodes."""
    for graph in model.graphs():
        needed = _needed_sizes(graph)
        avoided = _inside_attention(graph) if needed else set()
        # Try all at once, since they share their parts. If that saves no node, try each one alone.
        if needed and not _recompute(needed, Recipes(graph, False, avoided), avoided, context) and len(needed) > 1:
            recipes = Recipes(graph, True, avoided)
            for value in needed:
                _recompute([value], recipes, avoided, context)


def _inside_attention(graph: Graph) -> set[Value]:
    """The scores and caches that an Attention may take over, which it cannot while a Shape reads them."""
    found: set[Value] = set()
    for node in graph if graph.opsets.get("") in ATTENTION_OPSETS else ():
        operands = [value for value in node.inputs if value is not None]
        if node.facts.layer:
            is_inside = node.op == "MatMul" and all((value.rank or 0) > 2 for value in operands)
        else:
            is_cache = node.op == "Concat" and operands[0].is_input and operands[0].rank == 4
            is_inside = is_cache or not found.isdisjoint(operands)
        if is_inside and not node.facts.reads_only_shape:
            found.update(node.outputs)
    return found


def _needed_sizes(graph: Graph) -> list[Value]:
    """The computed sizes that are read by something other than a computation of sizes."""
    values = [value for node in graph for value in node.outputs if value.sizes and _is_known(value)]
    inner = {value.producer for value in values if value.producer and not value.producer.bodies}
    return [
        value
        for value in values
        if value.dtype is DType.I64
        and value.rank in (0, 1)
        and any(isinstance(size, shapes.Size) for size in value.sizes or ())
        and any(reader not in inner or reader.output.dtype is not DType.I64 for reader, _ in value.uses)
    ]


def _recompute(values: list[Value], recipes: Recipes, avoided: set[Value], context: Context) -> bool:
    graph = values[0].graph
    with context.rewrite("recomputed_sizes", values[0].producer) as rewrite, graph.model.transaction() as edits:
        for value in values:
            fresh = recipes.build(value) if value.uses else None
            if fresh is not None and (not value.is_output or graph.can_return(fresh)):
                graph.redirect(value, fresh)
        graph.prune([*values, *edits.changes().added])
        changes = edits.changes()
        if _cost(changes.added, avoided) >= _cost(changes.removed, avoided):
            raise Decline("it would take no fewer nodes")
    return rewrite.done


def _cost(nodes: list[Node], avoided: set[Value]) -> tuple[int, int, int]:
    """The Shapes of avoided values; all nodes; the Shapes of inner values, which keep those from being freed."""
    shape_readers = [node for node in nodes if node.facts.reads_only_shape]
    of_inner_values = [node for node in shape_readers if not (node.inputs[0] and node.inputs[0].is_input)]
    return sum(node.inputs[0] in avoided for node in shape_readers), len(nodes), len(of_inner_values)
