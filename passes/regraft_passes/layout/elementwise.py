"""Layout ops around elementwise ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import (
    Array,
    Decline,
    Expression,
    Node,
    Permute,
    Regroup,
    Replacement,
    Spec,
    Value,
    Var,
    generic,
    rule,
    shapes,
)
from regraft_passes.layout.regions import Rebuilt, Region, permutation
from regraft_passes.layout.reordering import check_reorderable, has_one_number
from regraft_passes.prelude.producers import fill_number
from regraft_passes.prelude.regrouping import REGROUPS, regroup
from regraft_passes.prelude.speed import check_broadcast

_MAX_REGION = 16


def _is_elementwise(value: Value) -> bool:
    return value.producer is not None and value.producer.facts.elementwise and len(value.uses) == 1


def _region(top: Value) -> tuple[list[Node], list[Value]]:
    """The elementwise nodes that work for `top` alone, in running order, and the values that they read."""
    nodes = [top.producer] if top.producer else []
    for node in nodes:  # the list grows as the search goes upstream
        for value in node.inputs:
            inner = value.producer if value else None
            if value is None or inner is None or inner in nodes or len(nodes) >= _MAX_REGION:
                continue
            is_inner = inner.facts.elementwise and inner.facts.matchable and inner.graph is node.graph
            if is_inner and value.rank == top.rank and all(reader in nodes for reader, _ in value.uses):
                nodes.append(inner)
    leaves = (value for node in nodes for value in node.inputs if value is not None and value.producer not in nodes)
    return nodes[::-1], list(dict.fromkeys(leaves))


def _replayed(nodes: list[Node], moved: dict[Value, Expression | Array]) -> Expression | Array:
    """The expression of these nodes once more, with each operand that is in `moved` replaced."""
    for node in nodes:
        moved[node.output] = node.with_inputs(*(moved.get(value, value) if value else None for value in node.inputs))
    return moved[nodes[-1].output]


def _is_private(value: Value, nodes: list[Node]) -> bool:
    """Whether only these nodes read the value."""
    return all(reader in nodes for reader, _ in value.uses)


_AROUND = """g (float[2, 3, n] x, float[2, 3, n] y) => (float[2, 3, n] z) <float[3] c = {1, -2, 3}> {
    a = Transpose<perm = [0, 2, 1]>(x)  b = Transpose<perm = [0, 2, 1]>(y)
    s = Add(a, b)  r = Relu(s)  m = Mul(r, c)  z = Transpose<perm = [0, 2, 1]>(m) }"""


# This pattern and the next hold only the last node. No pattern can say "any elementwise ops", so `_region` finds those.
@rule(generic.Transpose(Var("y", where=_is_elementwise), ...).named("last"), numerics="exact", examples=[_AROUND])
def transposes_around_elementwise(y: Value, last: Node) -> Replacement:
    """Transpose(f(Transpose(x), c)) is f(x, c transposed) for elementwise f, where the Transposes undo each other."""
    view = last.view
    if not isinstance(view, Permute) or y.rank != len(view.perm):
        raise Decline("the permutation is not known")
    nodes, leaves = _region(y)
    if not any(leaf.rank == y.rank and permutation(leaf.producer) and not has_one_number(leaf) for leaf in leaves):
        raise Decline("there is no Transpose to cancel against")
    region = Region()
    for node in nodes:
        check_reorderable(node, view.perm)
        region.add(node, view.perm)
    rebuilt = Rebuilt(region)
    if rebuilt.unprepared:
        raise Decline(f"{rebuilt.unprepared[0]} would need a Transpose of its own")
    return rebuilt.values[y]


_RESHAPED = """g (float[n, 2, 3] x) => (float[n, 2, 3] z)
    <int64[2] flat = {-1, 3}, int64[3] back = {-1, 2, 3}, float[3] c = {1, -2, 3}> {
    a = Reshape(x, flat)  r = Relu(a)  m = Mul(r, c)  z = Reshape(m, back) }"""


@rule(REGROUPS(Var("y", where=_is_elementwise), ...).named("last"), numerics="exact", examples=[_RESHAPED])
def reshapes_around_elementwise(y: Value, last: Node) -> Replacement:
    """Reshape(f(Reshape(x), c)) is f(x, c) and one Reshape at most, where c runs along axes that stay whole."""
    nodes, leaves = _region(y)
    shape = last.output.shape
    if y.shape is None or shape is None or any(node.op in ("PRelu", "PReLU") for node in nodes):
        raise Decline("a rank is not known")
    moved: dict[Value, Expression | Array] = {}
    reshaped = [
        leaf for leaf in leaves if leaf.shape == y.shape and leaf.producer and isinstance(leaf.producer.view, Regroup)
    ]
    for leaf in leaves:
        source = leaf.producer.inputs[0] if leaf in reshaped and leaf.producer else None
        if source is not None and source.shape is not None and (source.shape == shape or _is_private(leaf, nodes)):
            moved[leaf] = regroup(source, source.shape, shape, last)
        elif leaf.const is not None and leaf.const.nbytes <= 2**16 and leaf.shape != ():
            moved[leaf] = _realigned(leaf.const.array, y.shape, shape)
        elif leaf.shape != ():
            raise Decline(f"{leaf} would need a Reshape of its own")
    if not reshaped or any(node.output.shape != y.shape for node in nodes):
        raise Decline("there is no Reshape to merge with")
    return _replayed(nodes, moved)


def _realigned(array: Any, old: tuple[shapes.Dim, ...], new: tuple[shapes.Dim, ...]) -> Any:
    """A constant that broadcast against `old`, as one that meets the same elements in the shape `new`."""
    if array.size == 1:
        return array.reshape(())
    if array.size == 0:
        raise Decline("a constant is empty")
    varying = [axis for axis in range(-array.ndim, 0) if array.shape[axis] != 1]
    stride = shapes.product(old[len(old) + varying[-1] + 1 :])
    if shapes.product(old[len(old) + varying[0] : len(old) + varying[-1] + 1]) == array.size:
        for end in range(len(new), 0, -1):
            for start in range(end - 1, -1, -1):
                if shapes.product(new[end:]) == stride and shapes.product(new[start:end]) == array.size:
                    return np.reshape(array, (*new[start:end], *(1,) * (len(new) - end)))
    raise Decline("the Reshape cuts or joins an axis along which a constant runs")


_BINARY = generic.Add | generic.Sub | generic.Mul | generic.Div | generic.Min | generic.Max
_left = generic.Transpose(Var("a"), ...).named("left")
_right = generic.Transpose(Var("b"), ...).named("right")


@rule(_BINARY(_left, _right).named("node"), numerics="exact", examples=[_AROUND])
def transposed_operands(a: Value, b: Value, left: Node, right: Node, node: Node) -> Replacement:
    """f(Transpose(a), Transpose(b)) is Transpose(f(a, b)) for elementwise f, if the permutations are the same."""
    view = left.view
    if not isinstance(view, Permute) or view != right.view or left is right:
        raise Decline("the permutations differ")
    if a.shape is None or a.shape != b.shape:
        raise Decline("the result may be larger than the operands")
    operands = (a, b) if node.inputs[0] is left.output else (b, a)
    return generic.Transpose(node.with_inputs(*operands), perm=view.perm)


_EXPANDED = """g (float[n, 3] x, float[3] y) => (float[n, 3] z, float[n, 3] w) {
    s = Shape(x)  e = Expand(y, s)  z = Sub(e, x)  f = ConstantOfShape<value = float[1] {2}>(s)  w = Div(x, f) }"""


@rule(
    Spec([("wide", {"op": {generic.Expand, "ConstantOfShape"}}), ("node", {})], [("wide", "node")]),
    numerics="exact",
    examples=[_EXPANDED],
)
def implied_broadcast(wide: Node, node: Node) -> Replacement:
    """An elementwise op needs no Expand or ConstantOfShape before it, if broadcasting gives the same shape."""
    if not node.facts.elementwise or node.op in ("Clip", "PRelu", "PReLU") or len(node.inputs) < 2:
        raise Decline(f"{node} does not broadcast")
    narrow: Any = fill_number(wide) if wide.op == "ConstantOfShape" else wide.inputs[0]
    others = [value.shape for value in node.inputs if value is not None and value is not wide.output]
    if not others or node.output.shape is None or shapes.broadcast_shapes([narrow.shape, *others]) != node.output.shape:
        raise Decline(f"the shape of the result depends on {wide}")
    check_broadcast(narrow.shape, [shape or () for shape in others], node)
    return node.with_inputs(*(narrow if value is wide.output else value for value in node.inputs))
