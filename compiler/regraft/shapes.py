"""Reasoning about symbolic sizes, for rules. A function that answers True has a proof; False only means it has none."""

from regraft.ir.shapes import broadcast_shapes, numbers, slice_span
from regraft.ir.size_operands import constant_target, vector
from regraft.ir.sizes import Dim, Size, at_least, differ, exact_quotient, outermost, product, symbol, zero_implies_zero

__all__ = [
    "Dim",
    "Size",
    "at_least",
    "broadcast_shapes",
    "constant_target",
    "differ",
    "exact_quotient",
    "numbers",
    "outermost",
    "product",
    "slice_span",
    "symbol",
    "vector",
    "zero_implies_zero",
]
