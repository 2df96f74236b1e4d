"""Ops that provably return their input. The engine checks that the type and shape stay the same."""

from __future__ import annotations

from regraft import Crop, Decline, Node, Pass, Permute, Value, Var, generic, rule, shapes

x = Var("x")


@rule(generic.Identity(x), numerics="exact")
def identity(x: Value) -> Value:
    """Identity(x) is x."""
    return x


@rule(generic.Cast(x).named("cast"), numerics="exact")
def cast_to_same_type(x: Value, cast: Node) -> Value:
    """A Cast to the type that x has is x."""
    if x.dtype is None or x.dtype is not cast.output.dtype:
        raise Decline(f"it changes the type from {x.dtype} to {cast.output.dtype}")
    return x


@rule((generic.Reshape | generic.Expand | generic.Squeeze | generic.Flatten)(x, ...).named("node"), numerics="exact")
def same_shape(x: Value, node: Node) -> Value:
    """A Reshape, Expand, Squeeze or Flatten to the shape that x has is x."""
    if x.shape is None or x.shape != node.output.shape:
        raise Decline(f"{x.type} is not provably {node.output.type}")
    return x


@rule(generic.Transpose(x, ...).named("node"), numerics="exact")
def unmoved_transpose(x: Value, node: Node) -> Value:
    """A Transpose that leaves each axis in its place is x."""
    view = node.view
    if not isinstance(view, Permute) or view.perm != tuple(range(len(view.perm))):
        raise Decline("it moves axes")
    return x


@rule(generic.Slice(x, ...).named("node"), numerics="exact")
def whole_slice(x: Value, node: Node) -> Value:
    """A Slice that takes every element, forwards, is x."""
    view = node.view
    if not isinstance(view, Crop) or x.shape is None or x.shape != node.output.shape:
        raise Decline(f"{x.type} is not provably {node.output.type}")
    if any(step != 1 and not shapes.at_least(1, x.shape[axis]) for axis, (_, _, step) in view.cuts.items()):
        raise Decline("it reverses or skips elements")
    return x


@rule(generic.Concat(x), numerics="exact")
def single_concat(x: Value) -> Value:
    """A Concat whose only part is x is x."""
    return x


PASSES = [
    Pass(
        "remove-identities",
        [identity, cast_to_same_type, same_shape, unmoved_transpose, whole_slice, single_concat],
        doc="Drop ops that provably return their input.",
    )
]
