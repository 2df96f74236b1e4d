"""Transposes cancel if all the nodes between them work on the axes in another order.

A region grows from one Transpose, over every node that can take its data in the order of that Transpose's input.
It is rebuilt in one rewrite, and only if that leaves fewer Transposes.
"""

from __future__ import annotations

from collections.abc import Collection

from regraft import Context, Decline, Graph, Model, Node, graph_pass, shapes
from regraft_passes.layout import kernels
from regraft_passes.layout.regions import Rebuilt, Region, permutation
from regraft_passes.layout.reordering import Order, check_reorderable
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.constants import rounds
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.regrouping import keeps_order
from regraft_passes.prelude.speed import is_slow_transpose, is_timed

_EXAMPLES = [
    """g (float[n, 2, 3, 4] x) => (float[n, 4, 2, 3] y, float[n, 2] z, int64[4] s)
    <int64[8] pads = {0, 1, 0, 0, 0, 0, 0, 0}, int64[2] inner = {1, 2}, int64[2] ends = {3, 5}, float[2] c = {1, -2}> {
    a = Transpose<perm = [0, 2, 3, 1]>(x)  m = Mul(a, c)  p = Pad(m, pads)  e = Softmax(p)  j = Concat<axis = 3>(p, e)
    k = Slice(j, inner, ends, inner)  t = Transpose<perm = [0, 3, 1, 2]>(k)  y = Neg(t)
    s = Shape(p)  z = ReduceMean<keepdims = 0>(m, inner) }""",
]


@graph_pass(numerics="rounding", examples=_EXAMPLES)
def cancel_transposes(model: Model, context: Context) -> None:
    """Carry Transposes through the ops between them, where they then cancel.

    Those are elementwise ops, Pad, Concat, Split, Slice, Tile, Gather, reductions, Softmax, Resize and quantizers.
    """
    for graph in model.graphs():
        while _sweep(graph, context):
            pass


def _sweep(graph: Graph, context: Context) -> bool:
    tried: set[Node] = set()  # the Transposes whose widest region is known to be of no use
    changed = False
    for node in graph:
        if node.facts.role == "Transpose" and any(map(_may_follow, node.output.consumers)) and permutation(node):
            changed |= _cancel(node, context, tried)
    return changed


def _may_follow(node: Node) -> bool:
    return node.facts.elementwise or node.facts.axes is not None or node.facts.reads_only_shape


def _cancel(start: Node, context: Context, tried: set[Node]) -> bool:
    """Try all that is connected to the Transpose, then what follows it, then only what leads to its inverse."""

    def admits(node: Node, order: Order) -> bool:
        try:
            check_reorderable(node, order)
            kernels.check_runs_as_well(node, order)
        except Decline:
            return False
        return not _rounds_otherwise(node) or context.may_round(node)

    widest = None if start in tried else Region.around(start, admits, whole=True)
    if widest is not None:
        if _rebuild(widest, start, context):
            return True
        tried.update(widest.entries())
        if not widest.exits() and all(node.facts.elementwise for node in widest.nodes):
            return False  # no part of it can do better
    onward = Region.around(start, admits, whole=False)
    if (widest is None or len(onward.nodes) < len(widest.nodes)) and _rebuild(onward, start, context):
        return True
    needed = onward.ahead_of_exits()
    if not 0 < len(needed) < len(onward.nodes):
        return False
    between = Region.around(start, lambda node, order: node in needed and admits(node, order), whole=False)
    return _rebuild(between, start, context)


def _rounds_otherwise(node: Node) -> bool:
    """Whether another order of the axes may change the last bits of its result."""
    facts = node.facts
    is_per_element = facts.elementwise or facts.quantizes or facts.dequantizes or node.attribute("mode") == "nearest"
    return not is_per_element and rounds(node)


def _rebuild(region: Region, start: Node, context: Context) -> bool:
    if (needed := region.needs_transposes()) and (not region.exits() or needed >= region.frees_transposes()):
        return False  # known without building anything
    graph = start.graph
    rounding = next(filter(_rounds_otherwise, region.nodes), None)
    with context.rewrite("cancel_transposes", rounding or start, "rounding" if rounding else "exact") as rewrite:
        rebuilt = Rebuilt(region)
        replacements = rebuilt.replacements()
        if not replacements or any(old in region.orders and old.producer not in region.nodes for old in replacements):
            raise Decline("nothing leaves the region, or a Transpose leads back into it")
        _check_worthwhile(region, start, rebuilt.transposes)
        with graph.model.transaction() as edits:
            graph.replace(list(replacements), list(replacements.values()))
            if not all(node.removed for node in region.nodes):
                raise Decline("a node would be computed in both orders")
            changes = edits.changes()
            _check_fewer(changes.added, changes.removed)
            if any(map(_is_slow, changes.added)) and not any(map(_is_slow, changes.removed)):
                raise Decline("a new Transpose would move more axes at once, which is slower")
    return rewrite.done


def _check_worthwhile(region: Region, start: Node, new_transposes: int) -> None:
    """A Transpose that is merely moved can hide a pattern from the runtime, such as rotary embedding."""
    if new_transposes >= region.frees_transposes():
        raise Decline("it would leave as many Transposes")
    if (new_transposes or keeps_order(start)) and not region.exits():
        raise Decline("no Transpose undoes it")
    if new_transposes and start.graph.model.dialect.name == "openvino":
        raise Decline("OpenVINO moves Transposes by itself")
    if new_transposes and any(node.facts.quantizes or node.facts.dequantizes for node in region.nodes):
        raise Decline("a new Transpose could part a quantizer from its layer")
    if any(node.facts.role == "Gather" for node in region.nodes) and any(
        rounds(node) and not node.facts.elementwise and kernels.leaves_rows(node, order)
        for node, order in region.nodes.items()
    ):
        raise Decline("a Softmax or reduction is faster along the last axis, where the Gather lets it stay")


def _check_fewer(added: Collection[Node], removed: Collection[Node]) -> None:
    """Each new Transpose must take the place of one that moved no less, and one more must go."""
    if len(added) > len(removed):
        raise Decline("it would take more nodes")
    spare = _transposed_elements(removed)
    for count in _transposed_elements(added):
        larger = [other for other in spare if shapes.at_least(other, count)]
        if not larger:
            raise Decline("a Transpose would move more elements")
        spare.remove(count if count in larger else larger[0])
    if not spare:
        raise Decline("it would leave as many Transposes")


def _is_slow(node: Node) -> bool:
    perm = permutation(node)
    return perm is not None and is_timed(node.output) and is_slow_transpose(shape_of(operand(node)), perm)


def _transposed_elements(nodes: Collection[Node]) -> list[shapes.Dim]:
    return [shapes.product(shape_of(node.output)) for node in nodes if node.facts.role == "Transpose"]
