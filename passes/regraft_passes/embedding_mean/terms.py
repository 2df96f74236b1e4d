"""Reads a loop's body as formulas in the trip number, so that what it computes can be proven whatever its spelling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import attrs

from regraft import Crop, Decline, DType, Node, Value, shapes
from regraft_passes.prelude.producers import fill_number, made_by


class Entry(NamedTuple):
    """The element vector[trip + shift], where trip is the number of the current trip."""

    vector: Value
    shift: int


@attrs.frozen
class Number:
    """A tensor of one integer: `rest`, plus multiples of entries and of the trip number (whose key is None)."""

    rest: shapes.Dim = 0
    multiples: frozenset[tuple[Entry | None, int]] = frozenset()
    rank: int = attrs.field(default=0, eq=False)

    def plus(self, other: Number, sign: int = 1) -> Number:
        total = Counter(dict(self.multiples))
        total.update({key: sign * factor for key, factor in other.multiples})
        multiples = frozenset(item for item in total.items() if item[1])
        return Number(self.rest + sign * other.rest, multiples, max(self.rank, other.rank))

    def minus(self, other: Number) -> Number:
        return self.plus(other, -1)

    @property
    def entry(self) -> Entry | None:
        """The entry that this number equals, or None if it is any other formula."""
        return next((key for key, _ in self.multiples if self == Number(0, frozenset({(key, 1)}))), None)


TRIP = Number(0, frozenset({(None, 1)}))


class Test(NamedTuple):
    """The condition number > 0 if `above` is set, and otherwise number == 0."""

    number: Number
    above: bool


class Rows(NamedTuple):
    """source[start:end], or with a table, table[source[start:end]]."""

    source: Value
    start: Number
    end: Number
    table: Value | None = None


class Reduced(NamedTuple):
    """The sum or the mean of rows; the sum may then be divided."""

    rows: Rows
    mean: bool
    keeps_axis: bool
    divisor: Number | None = None


Facts: TypeAlias = dict[Test, bool]  # how each condition turned out, on one way through the Ifs


def origin(value: Value) -> Value:
    """The value itself, without the nodes in front of it that provably pass it on."""
    while (node := value.producer) is not None and not node.domain and node.facts.matchable:
        first = node.inputs[0] if node.inputs else None
        if node.op == "If" and (condition := shapes.numbers(first)):
            value = node.attribute("then_branch" if condition[0] else "else_branch").outputs[value.index]
        elif first is not None and (
            node.op == "Identity"
            or (node.op in ("Cast", "CastLike") and first.dtype is not None and first.dtype is value.dtype)
            or (node.op == "Reshape" and first.rank == value.rank == 1)
        ):
            value = first
        else:
            break
    return value


class Operation(NamedTuple):
    node: Node
    operands: list[Value]


def operation_behind(value: Value | None, *ops: str) -> Operation | None:
    """The node among `ops` that makes the value's origin, unless it leaves out an operand ahead of a given one."""
    node = made_by(origin(value), *ops) if value else None
    if node is None:
        return None
    given = [operand for operand in node.operands if operand is not None]
    has_gap = any(operand is None for operand in node.operands[: len(given)])
    return None if has_gap else Operation(node, given)


def is_filled_with(value: Value, number: int) -> bool:
    while found := operation_behind(value, "Cast", "CastLike", "Expand", "Reshape", "Unsqueeze"):
        value = found.operands[0]
    if found := operation_behind(value, "ConstantOfShape"):
        return bool(fill_number(found.node).item() == number)
    weight = origin(value).weight
    return weight is not None and bool((weight.array == number).all())


def described(value: Value) -> str:
    """How to name the value in a message: by the node that makes it, if there is one."""
    return str(origin(value).producer or origin(value))


class Reader:
    """Each method gives what a value of the body is on any one trip, or declines."""

    def __init__(self, loop: Node, counters: list[Value]) -> None:
        self._loop, self._counters = loop, counters

    def outer(self, value: Value) -> Value:
        """A value that is the same on every trip, as the graph around the loop has it."""
        for candidate in (origin(value), value):
            if self._loop.graph.sees(candidate):
                return candidate
        raise Decline(f"{described(value)} lies inside the loop")

    def number(self, value: Value) -> Number:
        value = origin(value)
        if value in self._counters:
            return TRIP
        if value.sizes and len(value.sizes) == 1 and value.sizes[0] is not None:
            return Number(value.sizes[0], rank=value.rank or 0)
        if found := operation_behind(value, "Add", "Sub"):
            node, (a, b) = found
            if value.dtype is DType.I64:
                return self.number(a).plus(self.number(b), 1 if node.op == "Add" else -1)
        if (found := operation_behind(value, "Cast", "CastLike")) and value.dtype is DType.I64:
            return self.number(found.operands[0])
        if (found := operation_behind(value, "Reshape", "Unsqueeze")) and (
            given := shapes.numbers(found.operands[1])
        ) is not None:
            inner = self.number(found.operands[0])
            rank = inner.rank + len(given) if found.node.op == "Unsqueeze" else len(given)
            return attrs.evolve(inner, rank=rank)
        if found := operation_behind(value, "Gather"):
            return self._entry(found.operands[0], self.number(found.operands[1]))
        if operation_behind(value, "Slice"):
            vector, start, end = self._slice(value)
            if end.minus(start) == Number(1):
                return self._entry(vector, attrs.evolve(start, rank=1))
        raise Decline(f"{described(value)} is not a trip number, an offset or a size")

    def _entry(self, vector: Value, index: Number) -> Number:
        vector, distance = self.outer(vector), index.minus(TRIP)
        shift = distance.rest
        if vector.rank != 1 or not (vector.dtype and vector.dtype.is_integer):
            raise Decline(f"{vector} is {vector.type}, not a vector of offsets")
        if distance.multiples or not isinstance(shift, int) or shift < 0:
            raise Decline(f"{vector} is not read at the trip number")
        # The loop fails unless the entry exists, so the end of a slice does not matter.
        while (
            (found := operation_behind(vector, "Slice"))
            and isinstance(view := found.node.view, Crop)
            and 0 in view.cuts
        ):
            start, _, step = view.cuts[0]
            if step != 1 or not isinstance(start, int) or start < 0:
                break
            vector, shift = self.outer(found.operands[0]), shift + start
        return Number(0, frozenset({(Entry(vector, shift), 1)}), index.rank)

    def _slice(self, value: Value) -> tuple[Value, Number, Number]:
        found = operation_behind(value, "Slice")
        if found is None:
            raise Decline(f"{described(value)} is not a slice between two offsets")
        data, start, end, *rest = found.operands
        # The axes and the steps, as far as they are given, must be [0] and [1].
        if [shapes.numbers(operand) for operand in rest] != [(0,), (1,)][: len(rest)]:
            raise Decline(f"{found.node} does not take consecutive rows")
        return data, self.number(start), self.number(end)

    def test(self, value: Value) -> Test:
        found = operation_behind(value, "Equal", "Less", "Greater")
        if found is None:
            raise Decline(f"the condition {described(value)} is not a comparison")
        a, b = map(self.number, found.operands)
        difference = b.minus(a) if found.node.op == "Less" else a.minus(b)
        return Test(difference, above=found.node.op != "Equal")

    def outcomes(self, value: Value, facts: Facts) -> Iterator[tuple[Value, Facts]]:
        """What each way through the Ifs returns, with the conditions on that way."""
        value = origin(value)
        if found := operation_behind(value, "If"):
            node, test = found.node, self.test(found.operands[0])
            for branch, holds in (("then_branch", True), ("else_branch", False)):
                yield from self.outcomes(node.attribute(branch).outputs[value.index], {**facts, test: holds})
        else:
            yield value, facts

    def reduced(self, value: Value) -> Reduced:
        if (found := operation_behind(value, "Div")) and (
            cast := operation_behind(found.operands[1], "Cast", "CastLike")
        ):
            total, divisor = self.reduced(found.operands[0]), self.number(cast.operands[0])
            if not total.mean and total.divisor is None and divisor.rank <= 1:
                return total._replace(divisor=divisor)
        if found := operation_behind(value, "ReduceMean", "ReduceSum"):
            node, (data, *axes) = found
            if [shapes.numbers(operand) for operand in axes] == [(0,)]:
                return Reduced(self._rows(data), node.op == "ReduceMean", bool(node.attribute("keepdims")))
        raise Decline(f"a bag's result comes from {described(value)}, which is not a mean of its rows")

    def _rows(self, value: Value) -> Rows:
        table = None
        if (found := operation_behind(value, "Gather")) and found.node.attribute("axis") == 0:
            table, value = self.outer(found.operands[0]), found.operands[1]
        source, start, end = self._slice(value)
        return Rows(self.outer(source), start, end, table)
