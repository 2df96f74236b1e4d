"""Tensors of a dynamic shape that hold one number."""

from __future__ import annotations

import numpy as np

from regraft import Decline, Node, Replacement, Spec, Value, generic, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.producers import fill_number, operand

_EXACT_OPS = {generic.Add, generic.Sub, generic.Mul, generic.Neg, generic.Not, generic.Equal, generic.Cast}
_INITIAL_STATES = slice(5, 7)  # the inputs initial_h and initial_c


def _is_all_zero(value: Value | None) -> bool:
    while value is not None and (node := value.producer) is not None:
        if node.domain or not node.facts.matchable:
            return False
        if node.op == "ConstantOfShape":
            return not fill_number(node)
        value = node.inputs[0] if node.facts.only_moves else None
    return value is not None and value.const is not None and not value.const.array.any()


_FULL = """g (float[n, m] x) => (float[n, m] y, int64[n, m] z) <float c = {16}> {
    s = Shape(x)  a = ConstantOfShape(s)  y = Sub(c, a)
    b = ConstantOfShape<value = float[1] {2.5}>(s)  z = Cast<to = 7>(b) }"""


@rule(
    Spec([("fill", {"op": op.ConstantOfShape}), ("node", {"op": _EXACT_OPS})], [("fill", "node")]),
    numerics="exact",
    examples=[_FULL],
)
def computed_fill(fill: Node, node: Node) -> Replacement:
    """Arithmetic on a ConstantOfShape and single numbers is a ConstantOfShape of the result."""
    operands = []
    for value in node.inputs:
        if value is fill.output:
            operands.append(fill_number(fill))
        elif value is not None and value.const is not None and value.const.size == 1:
            operands.append(value.const.array.reshape(()))
        else:
            raise Decline(f"{value} is not a single number")
    results = node.graph.model.dialect.evaluate(node, operands)
    if results is None or results[0].dtype.kind not in "fiub":
        raise Decline("the number cannot be computed ahead of time")
    return op.ConstantOfShape(operand(fill), value=results[0].reshape(1))


_STARTED = """g (float[2, n, 1] x) => (float[2, 1, n, 1] y)
    <int64[1] one = {1}, float[1, 3, 1] w = {1, -2, 3}, float[1, 3, 1] r = {0.5, 1, -1}> {
    n = Shape<start = 1, end = 2>(x)  s = Concat<axis = 0>(one, n, one)  h = ConstantOfShape(s)
    y = GRU<hidden_size = 1>(x, w, r, "", "", h) }"""


@rule((op.LSTM | op.GRU | op.RNN)(...).named("layer"), numerics="exact", examples=[_STARTED])
def zero_initial_state(layer: Node) -> Replacement:
    """An LSTM, GRU or RNN needs no initial state that is all zeros, since that is its default."""
    inputs = list(layer.inputs)
    inputs[_INITIAL_STATES] = [None if _is_all_zero(state) else state for state in inputs[_INITIAL_STATES]]
    if inputs == layer.inputs:
        raise Decline("no initial state is provably all zeros")
    recurrence = inputs[2].const if inputs[2] else None
    if recurrence is None or not np.isfinite(recurrence.array).all():
        raise Decline("the recurrent weights may not be finite, and then a product with 0 is not 0")
    return layer.with_inputs(*inputs)
