"""Proves that an attention mask leaves each row something to attend to."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

from regraft import Crop, DType, Node, Permute, Regroup, Value, shapes
from regraft_passes.prelude.producers import fill_number

_Range = tuple[float, float]
_ANYTHING = (-math.inf, math.inf)
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_MOST_NODES = 100


def leaves_rows_open(terms: Sequence[Value]) -> bool:
    """Whether the sum of the terms provably stays clear of the lowest float32 somewhere in each row."""
    floor = DType.F32.limits[0] / 2
    if len(terms) == 1 and (weight := terms[0].weight) is not None and weight.shape and weight.size:
        return bool((weight.array.max(axis=-1) > floor).all())
    ranges = _Ranges()
    return sum(ranges.of(term, first=True)[0] for term in terms) > floor


class _Ranges:
    """Interval arithmetic, on all elements or on the `first` of each row, which a causal mask never hides."""

    def __init__(self) -> None:
        self._known: dict[tuple[Value, bool], _Range] = {}

    def of(self, value: Value | None, first: bool) -> _Range:
        if value is None or value.dtype is None or value.dtype is DType.STRING:
            return _ANYTHING
        if (value, first) not in self._known:
            limits = _ANYTHING if value.dtype.is_float else (0, 1) if value.dtype is DType.BOOL else value.dtype.limits
            self._known[value, first] = limits
            found = self._find(value, first) if len(self._known) < _MOST_NODES else None
            if found and limits[0] <= found[0] <= found[1] <= limits[1]:  # else it wraps around, or is NaN
                self._known[value, first] = found
        return self._known[value, first]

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
            start, step = shapes.numbers(node.inputs[0]), shapes.numbers(node.inputs[2])
            rises = step is not None and step[0] > 0
            return (start[0], start[0] if first else value.dtype.limits[1]) if start and rises and value.dtype else None
        if node.facts.only_moves:
            return self.of(node.inputs[0], first and _keeps_first_column(node))
        if node.op == "Trilu":
            return self._triangle(node, first)
        return _elementwise(node, [self.of(item, first) for item in node.inputs]) if node.facts.elementwise else None

    def _triangle(self, node: Node, first: bool) -> _Range:
        low, high = self.of(node.inputs[0], first)
        offset = shapes.numbers(node.inputs[1]) if len(node.inputs) > 1 and node.inputs[1] else (0,)
        if first and offset and offset[0] >= node.attribute("upper"):
            return (0, 0) if node.attribute("upper") else (low, high)
        return min(low, 0), max(high, 0)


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
        (never_false, can_be_true), chosen, other = operands
        taken = [chosen] * bool(can_be_true) + [other] * (not never_false)
        return min(low for low, _ in taken), max(high for _, high in taken)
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
    if len(operands) != 2 or not all(map(_is_unrounded, node.inputs, operands)):
        return None
    (low, high), (other_low, other_high) = operands[:: -1 if node.op.startswith("Greater") else 1]
    if node.op == "Equal":
        return low == high == other_low == other_high, low <= other_high and other_low <= high
    if node.op in ("Less", "Greater"):
        return high < other_low, low < other_high
    return (high <= other_low, low <= other_high) if node.op in ("LessOrEqual", "GreaterOrEqual") else None


def _is_unrounded(value: Value | None, ends: _Range) -> bool:
    """The ends were computed in float64, so a comparison of floats trusts only small whole ones."""
    is_float = value is None or value.dtype is None or value.dtype.is_float
    return not is_float or all(abs(end) <= 256 and end == int(end) for end in ends)
