"""Casts that lose nothing."""

from __future__ import annotations

from regraft import FLOATS, INTEGERS, Decline, DType, Node, Replacement, Value, Var, generic, rule
from regraft.dialects.onnx import op

_PLAIN = FLOATS | INTEGERS | {DType.BOOL}


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether each value of `narrow` is a value of `wide`."""
    if narrow.is_float:
        return wide.is_float and wide.eps <= narrow.eps and wide.limits[1] >= narrow.limits[1]
    # A float type holds every whole number up to 2 / eps.
    low, high = (-2 / wide.eps, 2 / wide.eps) if wide.is_float else wide.limits
    return low <= narrow.limits[0] and narrow.limits[1] <= high


@rule(generic.Cast(generic.Cast(Var("x", dtype=_PLAIN)).named("inner")).named("outer"), numerics="exact")
def lossless_cast(x: Value, inner: Node, outer: Node) -> Replacement:
    """A Cast after a Cast that loses nothing can read the first one's operand."""
    first, middle, last = x.dtype, inner.output.dtype, outer.output.dtype
    if first is None or middle is None or last is None or not {middle, last} <= _PLAIN:
        raise Decline("a type is neither a plain number nor a boolean")
    if not _holds(middle, first):
        raise Decline(f"{middle} does not hold every {first}")
    if middle.is_float and first.is_integer and last.is_integer and not _holds(last, first):
        raise Decline(f"an integer wraps around in {last}, and a float does not")
    return x if last is first else outer.with_inputs(x)


@rule(op.CastLike(Var("x"), Var("like")).named("cast"), numerics="exact")
def cast_like_known_type(x: Value, like: Value, cast: Node) -> Replacement:
    """CastLike(x, y) is a Cast, once the type of y is known."""
    if like.dtype is None:
        raise Decline(f"the type of {like} is not known")
    return x if x.dtype is like.dtype else op.Cast(x, to=like.dtype, **cast.attributes)


RULES = [lossless_cast, cast_like_known_type]
