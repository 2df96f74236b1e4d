"""Proves that a Loop computes the means of bags of embeddings, as those from both of PyTorch's exporters do."""

from __future__ import annotations

from regraft import FLOATS, Decline, DType, Graph, Node, Value, shapes
from regraft_passes.embedding_mean.segments import Bags
from regraft_passes.embedding_mean.terms import (
    TRIP,
    Facts,
    Number,
    Reader,
    Reduced,
    Rows,
    Test,
    described,
    is_filled_with,
    operation_behind,
    origin,
)
from regraft_passes.prelude.axes import SLICE_END


def stacked_bags(loop: Node) -> Bags:
    """The bags of a loop that carries nothing, and whose first result is one row from each trip."""
    body = _body(loop, loop.output)
    return _bags(loop, Reader(loop, [body.inputs[0]]), body.outputs[1], keeps_axis=False)


def appended_bags(loop: Node, join: Node) -> Bags:
    """The bags of a loop that adds a row on each trip to a sequence, which `join` reads."""
    sequence = join.inputs[0]
    assert sequence is not None
    body, index = _body(loop, sequence), sequence.index
    if len(sequence.uses) > 1:
        raise Decline(f"{sequence} has further readers, so the loop would have to stay")
    if join.attribute("axis") != 0:
        raise Decline(f"{join} does not join along the first axis")
    carried = list(zip(loop.inputs[2:], body.inputs[2:], body.outputs[1:], strict=False))
    if index >= len(carried) or not operation_behind(carried[index][0], "SequenceEmpty"):
        raise Decline("the sequence does not start empty")
    _, before, after = carried.pop(index)
    insert = operation_behind(after, "SequenceInsert")
    if insert is None or len(insert.operands) != 2 or origin(insert.operands[0]) is not before:
        raise Decline("a trip does not append one element to the sequence")
    # By induction, what starts at 0 and grows by 1 is the trip number.
    counters = [
        (inside, following)
        for start, inside, following in carried
        if start is not None and start.rank == 0 and shapes.numbers(start) == (0,)
    ]
    reader = Reader(loop, [body.inputs[0], *(inside for inside, _ in counters)])
    for inside, following in counters:
        increment = reader.number(following).minus(TRIP)
        if increment != Number(1) or increment.rank:
            raise Decline(f"{inside} does not count the trips")
    return _bags(loop, reader, insert.operands[1], keeps_axis=not join.attribute("new_axis"))


def _body(loop: Node, result: Value) -> Graph:
    """The loop's body. Declines unless computing `result` is all that the loop does."""
    if not loop.is_pure:
        raise Decline("its body has effects or is random")
    for value in loop.outputs:
        if value is not result and value.uses:
            raise Decline(f"its output {value} is used too, so the loop would have to stay")
    return loop.bodies[0]


def _trips(loop: Node, reader: Reader) -> shapes.Dim:
    """How many trips the loop makes, by its limit or by a condition that compares the trip number with a size."""
    limit, first = [*loop.inputs, None, None][:2]  # the most trips and the first condition; either may be left out
    body = loop.bodies[0]
    again = origin(body.outputs[0])
    starts = first is None or _is_true(first)
    if limit is not None:
        count = reader.number(limit)
        if starts and not count.multiples and (again is body.inputs[1] or _is_true(again)):
            return count.rest
    elif first is not None:
        test = reader.test(again)
        count = test.number.plus(TRIP).plus(Number(1))
        enters = shapes.at_least(count.rest, 1) if starts else reader.test(first) == Test(count, above=True)
        if enters and test.above and not count.multiples:
            return count.rest
    raise Decline("the number of its trips is not known before it starts")


def _is_true(value: Value) -> bool:
    return shapes.numbers(value) == (1,) or is_filled_with(value, 1)


def _bags(loop: Node, reader: Reader, row: Value, keeps_axis: bool) -> Bags:
    """Proves that `row` is the mean of one bag on each way through the body, or zeros where that bag is empty."""
    outcomes = [
        (value if is_filled_with(value, 0) else reader.reduced(value), facts)
        for value, facts in reader.outcomes(row, {})
    ]
    all_rows = {outcome.rows for outcome, _ in outcomes if isinstance(outcome, Reduced)}
    if len(all_rows) != 1:
        raise Decline("its branches do not all read the same rows")
    rows, trips = all_rows.pop(), _trips(loop, reader)
    table, ids, casts = (rows.table, rows.source, ()) if rows.table else _looked_up(rows.source)
    if table.dtype not in FLOATS or table.shape is None or len(table.shape) < 2:
        raise Decline(f"the table {table} is {table.type}, not a float tensor with rows")
    if ids.shape is None or len(ids.shape) != 1:
        raise Decline(f"the ids {ids} are {ids.type}, not a vector")
    bounds = _bounds(rows, trips)
    # PyTorch demands that offsets which include the end of the last bag end with the number of ids.
    entries = _entries(bounds)
    last = entries[-1] if entries else None
    reaches_end = last is None or last == ids.shape[0]
    row_shape = (1, *table.shape[1:]) if keeps_axis else table.shape[1:]
    for outcome, facts in outcomes:
        is_last = _says_zero(facts, TRIP.minus(Number(trips - 1))) is True
        lengths = [rows.end.minus(rows.start)]
        if is_last and reaches_end:
            lengths.append(Number(ids.shape[0]).minus(rows.start))
        said = {_says_empty(facts, length) for length in lengths}
        empty, filled = True in said, False in said
        if isinstance(outcome, Value):
            if not empty or outcome.shape != row_shape:
                raise Decline(f"{described(outcome)} is not one row of zeros for an empty bag")
        elif outcome.keeps_axis != keeps_axis:
            raise Decline("the means are not stacked as rows")
        elif outcome.divisor is None and not (outcome.mean or empty):
            raise Decline("it sums each bag, and takes no mean")
        elif outcome.divisor is not None and (outcome.divisor not in lengths or not filled):
            raise Decline("a bag's sum is not divided by its length, or that may be 0")
    return Bags(reader.outer(table), reader.outer(ids), bounds, casts)


def _says_zero(facts: Facts, number: Number) -> bool | None:
    """Whether the conditions say that the number is 0. None if they say nothing about it."""
    return facts.get(Test(number, above=False), facts.get(Test(Number().minus(number), above=False)))


def _says_empty(facts: Facts, length: Number) -> bool | None:
    """Whether the conditions say that a bag of this length is empty. None if they say nothing about it."""
    positive = facts.get(Test(length, above=True))
    return _says_zero(facts, length) if positive is None else not positive


def _looked_up(rows: Value) -> tuple[Value, Value, tuple[DType, ...]]:
    """The table and the ids of rows that were gathered ahead of the loop, and the casts since then."""
    casts: tuple[DType, ...] = ()
    while found := operation_behind(rows, "Gather", "Mul", "Cast", "CastLike"):
        node, operands = found
        if node.op == "Gather":
            if node.attribute("axis") != 0:
                break
            return operands[0], operands[1], casts
        if node.op == "Mul":
            plain = [a for a, b in (operands, operands[::-1]) if is_filled_with(b, 1) and a.shape == node.output.shape]
            if not plain or node.output.shape is None:
                raise Decline(f"{node} weights the rows")
            rows = plain[0]
        elif (dtype := node.output.dtype) is not None and dtype in FLOATS:
            rows, casts = operands[0], (dtype, *casts)
        else:
            break
    raise Decline(f"the rows come from {described(rows)}, not from a lookup in a table")


def _bounds(rows: Rows, trips: shapes.Dim) -> Value:
    """The vector of offsets whose entries i and i + 1 enclose bag i. The loop must make one trip for each such pair."""
    start, end = rows.start.entry, rows.end.entry
    if start is None or end is None or start.shift != 0:
        raise Decline("a bag does not lie between two offsets")
    bounds = start.vector
    if end != (bounds, 1):
        ends = _entries(end.vector)[end.shift :]
        starts = _entries(bounds)
        if not ends or None in ends or ends != starts[1:] or bounds.shape != (len(starts),):
            raise Decline("a bag does not end where the next one starts")
    assert bounds.shape is not None
    rest = shapes.slice_span(bounds.shape[0], 1, SLICE_END, 1)
    if trips != bounds.shape[0] - 1 and (rest is None or trips != rest[1]):
        raise Decline(f"it does not provably make one trip for each bag of {bounds}")
    known = [0, *(entry for entry in _entries(bounds) if isinstance(entry, int))]
    if known != sorted(known):
        raise Decline(f"the offsets {bounds} are negative or decrease")
    return bounds


def _entries(vector: Value) -> list[shapes.Dim | None]:
    """The elements as far as they are known. None stands for one unknown element, or for any number of them."""
    vector = origin(vector)
    if vector.weight is not None:
        return list(vector.weight.array.tolist())
    if found := operation_behind(vector, "Concat"):
        return [entry for part in found.operands for entry in _entries(part)]
    return list(vector.sizes or [None])
