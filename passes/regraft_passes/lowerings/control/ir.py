"""OpenVINO's Loop, TensorIterator and If. Port maps tie their inputs and outputs to those of their bodies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regraft import FLOATS, Array, Decline, DType, Expression, Graph, Node, Replacement, Value, generic, rule, shapes
from regraft.dialects.openvino import op as ov_op
from regraft_passes.lowerings.control.branches import provably_broadcast
from regraft_passes.lowerings.control.unrolling import MAX_TRIPS, check_trips, copy_of_body, joined
from regraft_passes.prelude.axes import fixed_length
from regraft_passes.prelude.constants import known_number
from regraft_passes.prelude.producers import operand

_EXAMPLES = Path(__file__).parent
_DIVISIONS = ("Divide", "Mod", "FloorMod")


@rule(
    (ov_op.Loop | ov_op.TensorIterator)(...).named("loop"),
    numerics="exact",
    lowers=True,
    examples=[_EXAMPLES / "iterator.xml"],
)
def ir_unrolled_loop(loop: Node, *, max_trips: int = MAX_TRIPS) -> Replacement:
    """A Loop or TensorIterator is one copy of its body for each trip, if the number of trips is known."""
    body, (inputs, outputs) = loop.bodies[0], _links(loop, "port_map")
    pieces = {link.inner: _pieces(operand(loop, link.outer), link) for link in inputs if _is_sliced(link)}
    most = _most_trips(loop, [len(parts) for parts in pieces.values()])
    if loop.op == "TensorIterator" and most is not None:
        check_trips(most, max_trips)
    trips: list[list[Value]] = []
    while len(trips) != most and _goes_on(loop, outputs, trips):
        check_trips(len(trips) + 1, max_trips)
        given: dict[int, Any] = {inner: parts[len(trips)] for inner, parts in pieces.items()}
        for link in inputs:
            if link.outer is None:
                given[link.inner] = _counter(len(trips), body.inputs[link.inner])
            elif link.inner not in pieces:
                given[link.inner] = operand(loop, link.outer)
        for source, target in loop.attribute("back_edges", ()) if trips else ():
            given[target] = trips[-1][source]
        trips.append(copy_of_body(body, _in_order(given, len(body.inputs)), loop))
    if not trips:
        raise Decline("it makes no trip, so its outputs are not those of its body")
    results = {link.outer: _gathered(link, [trip[link.inner] for trip in trips]) for link in outputs}
    return _in_order(results, len(loop.outputs))


def _links(node: Node, name: str) -> tuple[list[Any], list[Any]]:
    """The entries of a port map for inputs, and those for outputs."""
    links = node.attribute(name, ())
    return [link for link in links if link.direction == "input"], [link for link in links if link.direction == "output"]


def _in_order(items: dict[int, Any], count: int) -> list[Any]:
    if not items.keys() >= set(range(count)):
        raise Decline("its port map leaves out an input or an output")
    return [items[index] for index in range(count)]


def _is_sliced(link: Any) -> bool:
    return link.outer is not None and "axis" in dict(link.options)


def _slicing(link: Any) -> tuple[int, int, bool]:
    """The axis, the size of a piece, and whether the pieces run backwards."""
    options = dict(link.options)
    size, stride = int(options.get("part_size", 1)), int(options.get("stride", 1))
    ends = (int(options.get("start", 0)), int(options.get("end", -1)))
    if size < 1 or abs(stride) != size or ends != ((0, -1) if stride > 0 else (-1, 0)):
        raise Decline("its port map does not go through a whole axis, piece by piece")
    return int(options["axis"]), size, stride < 0


def _pieces(x: Value, link: Any) -> list[Any]:
    axis, size, is_backward = _slicing(link)
    length = fixed_length(x, axis)
    if length % size:
        raise Decline(f"{x} does not divide into pieces of {size}")
    pieces = [generic.Slice(x, [start], [start + size], [axis], [1]) for start in range(0, length, size)]
    return pieces[::-1] if is_backward else pieces


def _most_trips(loop: Node, counts: Sequence[int]) -> int | None:
    """None if only the condition ends the loop."""
    limits = set(counts)
    if loop.op == "Loop":
        limit = known_number(loop.inputs[0])
        if limit is None:
            raise Decline(f"its number of trips, {loop.inputs[0]}, is not known before the model runs")
        if limit < 0 and not counts:
            return None
        limits.add(limit)
    if len(limits) != 1:
        raise Decline("its limit and its sliced inputs do not give one number of trips")
    return limits.pop()


def _goes_on(loop: Node, outputs: Sequence[Any], trips: Sequence[Sequence[Value]]) -> bool:
    if loop.op != "Loop":
        return True
    conditions = [trips[-1][link.inner] for link in outputs if link.outer is None] if trips else [operand(loop, 1)]
    answers = [known_number(condition) for condition in conditions]
    if None in answers:
        raise Decline("whether it goes on is not known before the model runs")
    if not all(answers) and any(map(_is_sliced, outputs)):
        raise Decline("its condition ends it, and OpenVINO may size the joined outputs by its limit")
    return all(answers)


def _counter(trip: int, parameter: Value) -> Array:
    if parameter.shape is None or shapes.product(parameter.shape) != 1:
        raise Decline("the shape of its counter is not known")
    return np.full((1,) * len(parameter.shape), trip, (parameter.dtype or DType.I64).numpy)


def _gathered(link: Any, results: Sequence[Value]) -> Expression:
    if not _is_sliced(link):
        return results[-1]
    axis, _, is_backward = _slicing(link)
    return joined(results[::-1] if is_backward else results, axis)


@rule(ov_op.If(...).named("node"), numerics="exact", lowers=True, examples=[_EXAMPLES / "choice.xml"])
def ir_branches(node: Node) -> Replacement:
    """An If is the branch that it takes; or both and a Select, if they are elementwise and give the same shapes."""
    condition = operand(node)
    if (answer := known_number(condition)) is not None:
        return _copy_of_branch(node, "then" if answer else "else")
    for inner in node.nested():
        if not _cannot_fail(inner):
            raise Decline(f"{inner} is not known to be safe to run when its branch is not taken")
    pairs = list(zip(_copy_of_branch(node, "then"), _copy_of_branch(node, "else"), strict=True))
    for first, second in pairs:
        if first.shape is None or first.type != second.type:
            raise Decline(f"its branches give {first.type} and {second.type}, which are not provably alike")
    flag = condition if condition.shape == () else generic.Reshape(condition, np.zeros(0, np.int64))
    return [generic.Where(flag, first, second) for first, second in pairs]


def _copy_of_branch(node: Node, side: str) -> list[Value]:
    body: Graph = node.attribute(f"{side}_body")
    inputs, outputs = _links(node, f"{side}_port_map")
    given = {link.inner: operand(node, link.outer) for link in inputs if link.outer is not None}
    results = copy_of_body(body, _in_order(given, len(body.inputs)), node)
    return _in_order({link.outer: results[link.inner] for link in outputs}, len(node.outputs))


def _cannot_fail(node: Node) -> bool:
    dims = [value.shape for value in node.inputs if value is not None and value.shape is not None]
    is_arithmetic = node.facts.elementwise and not node.fault and len(dims) == len(node.inputs)
    may_trap = node.op in _DIVISIONS and node.output.dtype not in FLOATS
    return is_arithmetic and provably_broadcast(dims) and not may_trap


RULES = [ir_unrolled_loop, ir_branches]
