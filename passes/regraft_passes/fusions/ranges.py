"""The lowest and the highest number that an attention mask can hold."""

from __future__ import annotations

import itertools
import math
import operator

import numpy as np

from regraft import Crop, DType, Node, Permute, Regroup, Value, shapes
from regraft_passes.prelude.producers import fill_number

_Range = tuple[float, float]
_ANYTHING = (-math.inf, math.inf)
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_MOST_NODES = 100
_DEEPEST = 6


class Ranges:
    """Finds the lowest and the highest number that a value can hold. For a boolean these are 0 or 1.

    With `first`, only the first element of each row counts, which a causal mask never hides.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[Value, bool], _Range] = {}

    def of(self, value: Value | None, first: bool) -> _Range:
        if value is None or value.dtype is None or value.dtype is DType.STRING:
            return _ANYTHING
        if (value, first) not in self._known:
            limits = _range_of_type(value.dtype)
            self._known[value, first] = limits
            found = self._find(value, first) if len(self._known) < _MOST_NODES else None
            if found and limits[0] <= found[0] <= found[1] <= limits[1]:  # else it wraps around, or is NaN
                self._known[value, first] = found
        return self._known[value, first]

    def lowest_finite(self, value: Value | None, depth: int = _DEEPEST) -> float:
        """A bound on the value's finite numbers, for a mask that may also hold -inf."""
        low = self.of(value, first=False)[0]
        if value is None or low > -math.inf or not depth:
            return low
        if value.weight is not None:
            numbers = value.weight.array.astype(np.float64)
            return float(numbers.min(where=np.isfinite(numbers), initial=math.inf))
        node = value.producer
        if node is None or node.domain or not node.facts.matchable:
            return low
        if node.op == "Where":
            return min(self.lowest_finite(item, depth - 1) for item in node.inputs[1:])
        if node.op == "Add":
            total = sum(self.lowest_finite(item, depth - 1) for item in node.inputs)
            return low if math.isnan(total) else total
        return self.lowest_finite(node.inputs[0], depth - 1) if node.facts.only_moves else low

    def _find(self, value: Value, first: bool) -> _Range | None:
        node = value.producer
        if value.weight is not None:
            array = value.weight.array
            array = array[..., :1] if first and array.ndim else array
            return (array.min().item(), array.max().item()) if array.size else None
        if node is None or node.domain or not node.facts.matchable:
            return None
        if node.op == "ConstantOfShape":
            number = fill_number(node).item()
            return number, number
        if node.op == "Range":
            start, delta = shapes.numbers(node.inputs[0]), shapes.numbers(node.inputs[2])
            if not start or not delta or delta[0] <= 0 or value.dtype is None:
                return None
            return start[0], (start[0] if first else value.dtype.limits[1])
        if node.facts.only_moves:
            return self.of(node.inputs[0], first and _keeps_first_column(node))
        if node.op == "Trilu":
            return self._triangle(node, first)
        return _elementwise(node, [self.of(item, first) for item in node.inputs]) if node.facts.elementwise else None

    def _triangle(self, node: Node, first: bool) -> _Range:
        """The range of a Trilu, which keeps one triangle of its operand and fills the rest with zeros."""
        low, high = self.of(node.inputs[0], first)
        offset = shapes.numbers(node.inputs[1]) if len(node.inputs) > 1 and node.inputs[1] else (0,)
        if first and offset and offset[0] >= node.attribute("upper"):
            return (0, 0) if node.attribute("upper") else (low, high)
        return min(low, 0), max(high, 0)


def _range_of_type(dtype: DType) -> _Range:
    if dtype.is_float:
        return _ANYTHING
    return (0, 1) if dtype is DType.BOOL else dtype.limits


def _keeps_first_column(node: Node) -> bool:
    source, view = node.inputs[0], node.view
    before, after = source and source.shape, node.output.shape
    if not before or not after:
        return False
    if isinstance(view, Permute):
        return view.perm[-1] == len(before) - 1
    if isinstance(view, Crop):
        start, _, step = view.cuts.get(len(before) - 1, (0, None, 1))
        return start == 0 and step == 1
    return before[-1] == after[-1] if isinstance(view, Regroup) else node.op == "Expand"


def _elementwise(node: Node, operands: list[_Range]) -> _Range | None:
    if node.op == "Where":
        (always_true, can_be_true), if_true, if_false = operands
        if not can_be_true:
            return if_false
        if always_true:
            return if_true
        return min(if_true[0], if_false[0]), max(if_true[1], if_false[1])
    if _ANYTHING in operands:
        return None  # it may be NaN
    low, high = operands[0]
    if node.op in _ARITHMETIC:
        corners = list(itertools.starmap(_ARITHMETIC[node.op], itertools.product(*operands)))
        largest = node.output.dtype.limits[1] if node.output.dtype else 0
        return (min(corners), max(corners)) if all(abs(corner) <= largest for corner in corners) else None
    if node.op == "Cast" and node.output.dtype is DType.BOOL:
        return low > 0 or high < 0, not low == high == 0
    if node.op == "Cast":
        is_exact = node.output.dtype is DType.F32 or {low, high} <= {0, 1}
        return (low, high) if is_exact else None
    if node.op == "Not":
        return 1 - high, 1 - low
    if node.op in ("And", "Or"):
        lows, highs = zip(*operands, strict=True)
        return (min(lows), min(highs)) if node.op == "And" else (max(lows), max(highs))
    return _comparison(node, operands)


def _comparison(node: Node, operands: list[_Range]) -> _Range | None:
    """The range of a comparison: whether it is always true, and whether it can be true."""
    if len(operands) != 2 or not all(map(_is_unrounded, node.inputs, operands)):
        return None
    if node.op.startswith("Greater"):
        operands = operands[::-1]  # a > b is b < a
    (low, high), (other_low, other_high) = operands
    if node.op == "Equal":
        return low == high == other_low == other_high, low <= other_high and other_low <= high
    if node.op in ("Less", "Greater"):
        return high < other_low, low < other_high
    if node.op in ("LessOrEqual", "GreaterOrEqual"):
        return high <= other_low, low <= other_high
    return None


def _is_unrounded(value: Value | None, ends: _Range) -> bool:
    """Whether a comparison can rely on these ends. They were computed in float64, so floats must be small and whole."""
    is_float = value is None or value.dtype is None or value.dtype.is_float
    return not is_float or all(abs(end) <= 256 and end == int(end) for end in ends)
