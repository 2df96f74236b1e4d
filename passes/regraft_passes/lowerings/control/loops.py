"""Loops whose number of trips is known become that many copies of their body."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft import Array, Decline, Node, Replacement, Value, rule
from regraft.dialects.onnx import op
from regraft_passes.lowerings.control.unrolling import MAX_TRIPS, check_trips, copy_of_body, stacked
from regraft_passes.prelude.axes import fixed_length
from regraft_passes.prelude.constants import known_number
from regraft_passes.prelude.onnxruntime import check_gatherable
from regraft_passes.prelude.producers import made_by, operand

_LOOP = """
g (float[n, 3] x) => (float[n, 3] y, float[3, n, 3] all) <int64 trips = {3}, bool go = {1}> {
    y, all = Loop(trips, go, x) <body = b (int64 i, bool c, float[n, 3] h) => (bool d, float[n, 3] k, float[n, 3] s) {
        d = Identity(c)  f = Cast<to = 1>(i)  k = Add(h, f)  s = Neg(h)
    }>
}"""
_SCAN = """
g (float[2] start, float[2, 3] x) => (float[2] y, float[3, 2] all) {
    y, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        body = b (float[2] h, float[2] item) => (float[2] k, float[2] s) { k = Sub(item, h)  s = Neg(k) }>
}"""


@rule(op.Loop(...).named("loop"), numerics="exact", lowers=True, examples=[_LOOP])
def unrolled_loop(loop: Node, *, max_trips: int = MAX_TRIPS) -> Replacement:
    """A Loop is one copy of its body for each trip, if its limit and each of its conditions are known."""
    body = loop.bodies[0]
    limit, condition = (*loop.inputs, None, None)[:2]
    carried: list[Any] = list(loop.inputs[2:])
    if None in carried or len(body.inputs) != len(carried) + 2 or len(body.outputs) != len(loop.outputs) + 1:
        raise Decline("its inputs and outputs do not pair up with those of its body")
    most = known_number(limit)
    if limit is not None and most is None:
        raise Decline(f"its number of trips, {limit}, is not known before the model runs")
    if most is not None and _never_stops_early(loop):
        check_trips(most, max_trips)  # before any copy is made in vain
    trips: list[list[Value]] = []
    going = condition
    while (most is None or len(trips) < most) and _goes_on(going, has_condition=condition is not None):
        check_trips(len(trips) + 1, max_trips)
        counter, flag = _as_declared(np.int64(len(trips)), body.inputs[0]), _as_declared(np.True_, body.inputs[1])
        going, *results = copy_of_body(body, [counter, flag, *carried], loop)
        carried = list(results[: len(carried)])
        trips.append(results)
    gathered = range(len(carried), len(loop.outputs))
    return [*carried, *(stacked([results[index] for results in trips], 0) for index in gathered)]


def _never_stops_early(loop: Node) -> bool:
    body, condition = loop.bodies[0], (*loop.inputs, None)[1]
    going = body.outputs[0]
    if copy := made_by(going, "Identity"):
        going = operand(copy)
    return (condition is None or known_number(condition) == 1) and (going is body.inputs[1] or known_number(going) == 1)


def _goes_on(going: Value | None, has_condition: bool) -> bool:
    answer = 1 if going is None else known_number(going)
    if answer is None:
        raise Decline("whether it goes on is not known before the model runs")
    if not answer and not has_condition:
        raise Decline("its body ends it, though it has no condition, and runtimes disagree on that")
    return bool(answer)


def _as_declared(number: np.generic, value: Value) -> Array:
    """ONNX Runtime gives the counter and the condition the rank that the body declares."""
    is_vector = value.source is not None and len(value.source.type.tensor_type.shape.dim) > 0
    return np.full((1,) if is_vector else (), number)


@rule(op.Scan(...).named("scan"), numerics="exact", lowers=True, examples=[_SCAN])
def unrolled_scan(scan: Node, *, max_trips: int = MAX_TRIPS) -> Replacement:
    """A Scan over a fixed length is one copy of its body for each place."""
    if scan.version < 9:
        raise Decline("below opset 9 a Scan has a batch axis of its own (see --target-opset)")
    body, inputs = scan.bodies[0], [operand(scan, index) for index in range(len(scan.inputs))]
    count = len(inputs) - scan.attribute("num_scan_inputs")
    if not 0 <= count < len(inputs) or len(body.inputs) != len(inputs) or len(body.outputs) != len(scan.outputs):
        raise Decline("its inputs and outputs do not pair up with those of its body")
    carried, scanned = inputs[:count], inputs[count:]
    ways_in = _ways(scan, "input", len(scanned))
    length, *others = {fixed_length(x, axis) for x, (axis, _) in zip(scanned, ways_in, strict=True)}
    if others:
        raise Decline("the scanned inputs differ in length")
    check_trips(length, max_trips)
    for x in scanned:
        check_gatherable(x)
    trips = []
    for trip in range(length):
        pieces = [
            op.Gather(x, length - 1 - trip if is_backward else trip, axis=axis)
            for x, (axis, is_backward) in zip(scanned, ways_in, strict=True)
        ]
        trips.append(copy_of_body(body, [*carried, *pieces], scan))
        carried = trips[-1][:count]
    gathered = [
        stacked([results[index] for results in (trips[::-1] if is_backward else trips)], axis)
        for index, (axis, is_backward) in enumerate(_ways(scan, "output", len(scan.outputs) - count), count)
    ]
    return [*carried, *gathered]


def _ways(scan: Node, side: str, count: int) -> list[tuple[int, int]]:
    """For each scanned input or output: its axis, and whether it runs backwards."""
    axes, directions = (scan.attribute(f"scan_{side}_{name}") or (0,) * count for name in ("axes", "directions"))
    if not len(axes) == len(directions) == count:
        raise Decline(f"it does not have one axis and one direction for each scanned {side}")
    return list(zip(axes, directions, strict=True))


RULES = [unrolled_loop, unrolled_scan]
