"""Ops that keep the order of the elements."""

from __future__ import annotations

import numpy as np

from regraft import Decline, DType, Node, Replacement, Value, Var, generic, rule
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.regrouping import keeps_order
from regraft_passes.prelude.reshaping import reshaped, transposed

x = Var("x")

_REGROUPED = """g (float[n, 1, m] x) => (float[n, m] y, float[1, n, 1, m] z, float[n, m] w)
    <int64[1] zero = {0}, int64[1] one = {1}> { y = Squeeze(x, one)  z = Unsqueeze(x, zero)  w = Flatten(x) }"""


@rule(
    (generic.Squeeze | generic.Unsqueeze | generic.Flatten)(x, ...).named("node"),
    numerics="exact",
    lowers=True,
    examples=[_REGROUPED],
)
def regrouping_as_reshape(x: Value, node: Node) -> Replacement:
    """A Squeeze, Unsqueeze or Flatten is a Reshape."""
    return reshaped(x, shape_of(node.output), node)


def _kept_axes(short: Value, long: Value) -> list[int]:
    """The axes of `long` that `short` has too, followed by the others, which have size 1."""
    wanted, kept, others = shape_of(short), list[int](), []
    for axis, dim in enumerate(shape_of(long)):
        if len(kept) < len(wanted) and dim == wanted[len(kept)]:
            kept.append(axis)
        elif dim == 1:
            others.append(axis)
    if len(kept) != len(wanted) or len(kept) + len(others) != long.rank:
        raise Decline("it is not known which axes have size 1")
    return kept + others


@rule(generic.Unsqueeze(x, ...).named("node"), numerics="exact", lowers=True, examples=[_REGROUPED])
def unsqueeze_by_transpose(x: Value, node: Node) -> Replacement:
    """An Unsqueeze is a Reshape that adds axes at the end, and a Transpose. That needs no size to be computed."""
    order, rank = _kept_axes(x, node.output), len(shape_of(x))
    longer = generic.Reshape(x, [0] * rank + [1] * (len(order) - rank))
    return transposed(longer, np.argsort(order).tolist())


@rule(generic.Squeeze(x, ...).named("node"), numerics="exact", lowers=True, examples=[_REGROUPED])
def squeeze_by_transpose(x: Value, node: Node) -> Replacement:
    """A Squeeze is a Transpose, and a Reshape that drops axes at the end. That needs no size to be computed."""
    return generic.Reshape(transposed(x, _kept_axes(node.output, x)), np.zeros(len(shape_of(node.output)), np.int64))


@rule(generic.Identity(x), numerics="exact", lowers=True)
def identity_as_reshape(x: Value) -> Replacement:
    """An Identity, such as one that only names an output, is a Reshape to the same shape."""
    return generic.Reshape(x, np.zeros(len(shape_of(x)), np.int64))


@rule(generic.Identity(x), numerics="exact", lowers=True)
def identity_as_cast(x: Value) -> Replacement:
    """An Identity is a Cast to the same type."""
    if x.dtype in (None, DType.STRING):
        raise Decline(f"{x} is not known to be a tensor of numbers")
    return generic.Cast(x, to=x.dtype)


@rule(generic.Identity(x), numerics="exact", lowers=True)
def identity_as_concat(x: Value) -> Replacement:
    """An Identity is a Concat of one part."""
    if not shape_of(x):
        raise Decline("a scalar has no axis to be joined on")
    return generic.Concat(x, axis=0)


_MOVES_NOTHING = "g (float[n, 1, 3] x) => (float[1, n, 3] y) { y = Transpose<perm = [1, 0, 2]>(x) }"


@rule(generic.Transpose(x, ...).named("node"), numerics="exact", lowers=True, examples=[_MOVES_NOTHING])
def transpose_as_reshape(x: Value, node: Node) -> Replacement:
    """A Transpose that only moves axes of size 1 is a Reshape."""
    if not keeps_order(node):
        raise Decline("it moves elements")
    return reshaped(x, shape_of(node.output), node)
