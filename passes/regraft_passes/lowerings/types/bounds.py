"""The lowest and the highest number that an integer tensor can hold."""

from __future__ import annotations

import itertools

from regraft import DType, Node, Value, shapes
from regraft_passes.prelude.producers import fill_number, operand

MAX_DEPTH = 100  # of the nodes that are followed upstream
LONGEST_AXIS = 2**31 - 1  # all reasoning about sizes takes that for granted


class Bounds:
    """Remembers its answers, so it serves one rewrite."""

    def __init__(self) -> None:
        self._known: dict[Value, tuple[int, int]] = {}

    def lie_within(self, value: Value, low: float, high: float) -> bool:
        own_low, own_high = self.of(value)
        return low <= own_low and own_high <= high

    def of(self, value: Value, depth: int = 0) -> tuple[int, int]:
        if value not in self._known:
            low, high = map(int, (value.dtype or DType.I64).limits)
            ends = self._ends(value, depth) if depth < MAX_DEPTH else []
            # A result that could leave its type wraps around, and may then be anything.
            fits = ends and low <= min(ends) and max(ends) <= high
            self._known[value] = (min(ends), max(ends)) if fits else (low, high)
        return self._known[value]

    def _ends(self, value: Value, depth: int) -> list[int]:
        """Numbers between whose lowest and highest all elements lie; none, if nothing is known."""
        if value.const is not None:
            return [int(value.const.array.min()), int(value.const.array.max())] if value.const.size else [0]
        if numbers := shapes.numbers(value):
            return list(numbers)
        node = value.producer
        if node is None or node.domain or node.fault or not (node.facts.known and node.facts.matchable):
            return []
        if node.op == "ConstantOfShape":
            return [int(fill_number(node))]
        if node.op == "Shape":
            return [0, LONGEST_AXIS]
        if not all(x is None or (x.dtype and (x.dtype.is_integer or x.dtype is DType.BOOL)) for x in node.inputs):
            return []
        given = {port: self.of(x, depth + 1) for port, x in enumerate(node.inputs) if x is not None}
        return _ends_of_result(node, given) if value.index == 0 or node.op == "Split" else []


def _ends_of_result(node: Node, given: dict[int, tuple[int, int]]) -> list[int]:
    if 0 not in given:
        return []
    (low, high), second = given[0], given.get(1, (0, 0))
    match node.op:
        case "Cast":
            return [low, high]
        case "Neg":
            return [-high, -low]
        case "Abs":
            return [0, abs(low), abs(high)]
        case "Add":
            return [low + second[0], high + second[1]]
        case "Sub":
            return [low - second[1], high - second[0]]
        case "Mul":
            return [a * b for a, b in itertools.product(given[0], second)]
        case "Div" if second[0] > 0:
            return [0, low, high]
        case "Mod" if second[0] > 0:
            return [-second[1] if node.attribute("fmod") else 0, second[1]]
        case "Min" | "Max":
            return [(min if node.op == "Min" else max)(ends) for ends in zip(*given.values(), strict=True)]
        case "Clip":
            floor, ceiling = given.get(1, (low, low)), given.get(2)
            raised = [max(low, floor[0]), max(high, floor[1])]
            return raised if ceiling is None else [min(pair) for pair in zip(raised, ceiling, strict=True)]
        case "CumSum" | "ReduceSum":
            count = _most_terms(node)
            return [] if count is None else [0, low * count, high * count]
        case "ReduceMax" | "ReduceMin":  # of no elements, they give the end of the type's range
            return [low, high] if is_never_empty(operand(node)) else []
    moved = [end for port, ends in given.items() if port in node.facts.moves for end in ends]
    return [*moved, 0] if moved and node.facts.fills_zeros else moved


def _most_terms(node: Node) -> int | None:
    """How many elements one sum can have."""
    shape = operand(node).shape
    if shape is None:
        return None
    axes = shapes.numbers((*node.operands, None)[1]) or range(len(shape))
    lengths = [shape[axis] for axis in axes if -len(shape) <= axis < len(shape)]
    count = shapes.product(length if isinstance(length, int) else LONGEST_AXIS for length in lengths)
    return count if isinstance(count, int) else None


def is_never_empty(value: Value) -> bool:
    return value.shape is not None and all(shapes.at_least(dim, 1) for dim in value.shape)
