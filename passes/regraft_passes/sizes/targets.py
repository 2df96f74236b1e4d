"""Computed shape operands that a constant can stand for."""

from __future__ import annotations

from regraft import Crop, Decline, Node, Replacement, Value, Var, generic, rule, shapes
from regraft_passes.prelude.axes import SLICE_END
from regraft_passes.prelude.regrouping import copies_on_zero, regroup

x = Var("x")
computed = Var("target", where=lambda value: value.const is None)

_EXAMPLE = """g (float[n, m, 6] x, float[1, 6] c) => (float[n, m, 2, 3] y, float[n, m, 6] z, float[n, ?, 6] w)
    <int64[2] heads = {2, 3}, int64[1] one = {1}, int64[1] six = {6}> {
    front = Shape<end = 2>(x)  target = Concat<axis = 0>(front, heads)  y = Reshape(x, target)
    m = Shape<start = 1, end = 2>(x)  w = Slice(x, one, m, one)
    two = Add(one, one)  b = Mul(x, c)  r = ReduceSum(b, two)
    wide = Concat<axis = 0>(front, six)  z = Expand(r, wide) }"""


@rule(generic.Reshape(x, computed).named("reshape"), numerics="exact", examples=[_EXAMPLE])
def constant_reshape_target(x: Value, target: Value, reshape: Node) -> Replacement:
    """A computed Reshape target is a constant of sizes, 0 and -1, or a Squeeze or Unsqueeze, where that is proven."""
    shape, given = reshape.output.shape, target.sizes or ()
    if shape is None:
        raise Decline("the rank of the result is not known")
    wildcard = given.index(-1) if -1 in given and copies_on_zero(reshape) else None
    constant = shapes.constant_target(x.shape, shape, wildcard)
    if constant is not None:
        return generic.Reshape(x, constant)
    if x.shape is None:
        raise Decline(f"the rank of {x} is not known")
    return regroup(x, x.shape, shape)


@rule(generic.Expand(x, computed).named("expand"), numerics="exact", examples=[_EXAMPLE])
def constant_expand_target(x: Value, expand: Node) -> Replacement:
    """A computed Expand target is a constant, if x already has each of its dynamic sizes: a 1 can stand for those."""
    shape = expand.output.shape
    if shape is None or x.shape is None:
        raise Decline("a rank is not known")
    padded = (1,) * (len(shape) - len(x.shape)) + x.shape
    target = [1 if old == new else new for old, new in zip(padded, shape, strict=True)]
    if not all(isinstance(size, int) for size in target):
        raise Decline("it repeats x along an axis of a dynamic size")
    return generic.Expand(x, target)


@rule(generic.Slice(x, ...).named("node"), numerics="exact", examples=[_EXAMPLE])
def constant_slice_limits(x: Value, node: Node) -> Replacement:
    """A computed limit of a forward Slice is a constant where it lies a fixed distance from an end of the axis."""
    if all(value is None or value.const is not None for value in node.inputs[1:]):
        raise Decline("the limits are constant")
    view = node.view
    if not isinstance(view, Crop) or x.shape is None or any(not step or step < 0 for _, _, step in view.cuts.values()):
        raise Decline("the axes are not known, or it may run backwards")
    starts = [_fixed(start, x.shape[axis]) for axis, (start, _, _) in view.cuts.items()]
    ends = [_fixed(end, x.shape[axis]) for axis, (_, end, _) in view.cuts.items()]
    return generic.Slice(x, starts, ends, list(view.cuts), [step or 1 for _, _, step in view.cuts.values()])


def _fixed(limit: shapes.Dim | None, length: shapes.Dim) -> int:
    """A number that means the same as the limit, on an axis of that length."""
    if limit is None:
        raise Decline("the limit is not known")
    if isinstance(limit, int):
        return limit
    if shapes.at_least(limit, length):
        return SLICE_END
    if isinstance(from_end := limit - length, int) and shapes.at_least(limit, 0):
        return from_end
    raise Decline(f"the limit {limit} has no fixed place in an axis of {length}")
