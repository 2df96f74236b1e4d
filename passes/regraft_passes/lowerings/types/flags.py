"""bool as the floats 0 and 1."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft import FLOATS, INTEGERS, Array, Decline, DType, Expression, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.lowerings.types.integers import COMPARISONS, as_float, compared_as_floats
from regraft_passes.lowerings.types.regions import Region, is_computed, is_model_output, is_standard
from regraft_passes.prelude.producers import operand

_MOST_INDICES = 2**24  # in the constant that stands in for a Where


class _Flags(Region):
    def __init__(self) -> None:
        super().__init__(DType.F32)

    def computed(self, node: Node) -> Expression:
        if node.op in ("Not", "And", "Or", "Xor", "Where", "Equal") and operand(node).dtype is DType.BOOL:
            return _logic(node.op, *(self(value) for value in node.inputs if value))
        if node.op != "Cast" and node.op not in COMPARISONS:
            return super().computed(node)
        source = operand(node)
        if source.dtype is DType.BOOL:
            return self(source)
        if source.dtype is None or not source.dtype.is_integer:
            raise Decline(f"{node} tests floats, and arithmetic would not give its answer for a NaN")
        if node.op == "Cast":
            return _is_nonzero(as_float(source))
        first, second = compared_as_floats(node)
        if node.op == "Equal":
            return 1.0 - _is_nonzero(first - second)
        is_greater = node.op in ("Greater", "LessOrEqual")
        strictly = op.Clip(first - second if is_greater else second - first, 0.0, 1.0)
        return 1.0 - strictly if node.op.endswith("OrEqual") else strictly


def _logic(name: str, first: Expression, *others: Expression) -> Expression:
    if name == "Not":
        return 1.0 - first
    second = others[0]
    match name:
        case "And":
            return first * second
        case "Or":
            return first + second - first * second
        case "Where":
            return first * second + (1.0 - first) * others[1]
    difference = first - second
    return difference * difference if name == "Xor" else 1.0 - difference * difference


def _is_nonzero(whole_number: Any) -> Expression:
    return op.Clip(whole_number * whole_number, 0.0, 1.0)


def _returns_bool(node: Node) -> bool:
    is_returned = len(node.outputs) == 1 and node.output.dtype is DType.BOOL and is_model_output(node.output)
    return is_returned and is_standard(node) and node.op != "Cast"


_LOGIC = """
g (bool[n, 1] a, int32[3] ids) => (bool[n, 3] both, float[n, 3] y) <int32 pad = {1}> {
    real = Greater(ids, pad)  both = And(a, real)  other = Not(both)  y = Cast<to = 1>(other)
}"""
_CHOICE = "g (bool[2, 1] c, float[2, 3] a, float[3] b) => (float[2, 3] y) { y = Where(c, a, b) }"


@rule(
    op.Cast(Var("x", dtype=DType.BOOL, where=is_computed)).named("node"),
    numerics="exact",
    lowers=True,
    examples=[_LOGIC],
)
def numeric_mask(node: Node) -> Replacement:
    """A mask that is cast to numbers is computed with numbers: its logic, and its comparisons of integers."""
    if node.output.dtype not in FLOATS | INTEGERS:
        raise Decline(f"it gives {node.output.dtype}, and no plain number")
    if node.output.dtype is DType.I64 and node.output.consumers:
        raise Decline("its readers are lowered first, since they need to see that these numbers are 0 and 1")
    flags = _Flags()(operand(node))
    return flags if node.output.dtype is DType.F32 else node.with_inputs(flags)


@rule(
    op.Where(Var("condition"), Var("chosen", dtype=FLOATS | INTEGERS), Var("other")),
    numerics="exact",
    lowers=True,
    examples=[_CHOICE],
)
def where_as_gather(condition: Value, chosen: Value, other: Value) -> Replacement:
    """A Where is a Gather from both its operands, at places that its mask gives as a number.

    A product with the mask would turn an infinity that is not chosen into NaN.
    """
    places_of_other = _places(other)
    places_of_chosen = _places(chosen) + places_of_other.size
    if math.prod(np.broadcast_shapes(places_of_chosen.shape, places_of_other.shape)) > _MOST_INDICES:
        raise Decline(f"it would need more than {_MOST_INDICES:,} indices")
    steps = places_of_chosen - places_of_other
    places: Any
    if condition.const is not None and condition.const.size * steps.size <= _MOST_INDICES:
        places = np.asarray(condition.const.array * steps + places_of_other, np.int32)
    else:
        places = op.Cast(_Flags()(condition), to=DType.I32) * steps + places_of_other
    return op.Gather(op.Concat(op.Reshape(other, [-1]), op.Reshape(chosen, [-1]), axis=0), places, axis=0)


def _places(value: Value) -> Array:
    """The place of each element in the flattened value."""
    dims = [dim for dim in value.shape or () if isinstance(dim, int)]
    if tuple(dims) != value.shape:
        raise Decline(f"the sizes of {value} are not fixed (see --input-shape)")
    if not 0 < math.prod(dims) <= _MOST_INDICES:
        raise Decline(f"{value} is empty, or would need more than {_MOST_INDICES:,} indices")
    return np.arange(math.prod(dims), dtype=np.int32).reshape(dims)


@rule(_returns_bool, numerics="exact", lowers=True, formats=["onnx"], examples=[_LOGIC])
def numeric_output(node: Node) -> Replacement:
    """A bool output of the model is computed with numbers, and cast at the end."""
    flags = _Flags()(node.output)
    # Other readers of the output are lowered later, and can follow a Cast from an integer only.
    return op.Cast(op.Cast(flags, to=DType.I32) if node.output.consumers else flags, to=DType.BOOL)


RULES = [numeric_mask, where_as_gather, numeric_output]
