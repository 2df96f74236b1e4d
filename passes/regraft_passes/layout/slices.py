"""Slices, Splits and Concats that undo or repeat each other."""

from __future__ import annotations

import itertools

from regraft import Crop, Decline, Expression, Node, Replacement, Value, Var, generic, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import SLICE_END

x = Var("x")


def constant_cuts(node: Node) -> dict[int, tuple[int, int, int]]:
    """The start, end and step of a Slice for each axis that it really cuts."""
    view, source = node.view, node.inputs[0]
    if not isinstance(view, Crop) or source is None or source.shape is None:
        raise Decline(f"the axes of {node} are not known")
    cuts = {}
    for axis, (start, end, step) in view.cuts.items():
        if step == 1 and shapes.slice_span(source.shape[axis], start, end, step) == (0, source.shape[axis]):
            continue
        if not isinstance(start, int) or not isinstance(end, int) or not step:
            raise Decline(f"the limits of {node} are not constant")
        cuts[axis] = start, end, step
    return cuts


def taken_range(node: Node) -> tuple[int, range]:
    """The one axis that a Slice cuts, which has a fixed size, and the indices that it takes there."""
    cuts, source = constant_cuts(node), node.inputs[0]
    if len(cuts) == 1 and source is not None and source.shape is not None:
        ((axis, cut),) = cuts.items()
        first, count = shapes.slice_span(source.shape[axis], *cut) or (None, None)
        if isinstance(source.shape[axis], int) and isinstance(first, int) and isinstance(count, int):
            return axis, range(first, first + count * cut[2], cut[2])
    raise Decline(f"{node} does not cut one axis of a fixed size")


def concat_axis(node: Node) -> int:
    if not node.output.rank:
        raise Decline(f"the rank of {node} is not known")
    return int(node.attribute("axis", 0)) % node.output.rank


def _sliced(source: Expression, cuts: dict[int, tuple[int, int, int]]) -> Expression:
    if not cuts:
        return source
    starts, ends, steps = map(list, zip(*cuts.values(), strict=True))
    return generic.Slice(source, starts, ends, list(cuts), steps)


@rule(generic.Slice(generic.Slice(x, ...).named("first"), ...).named("second"), numerics="exact")
def slice_pair(x: Value, first: Node, second: Node) -> Replacement:
    """Two Slices in a row are one, if they cut different axes or both count forwards from the start of an axis."""
    cuts = constant_cuts(first)
    for axis, (start, end, step) in constant_cuts(second).items():
        if axis in cuts:
            outer_start, outer_end, outer_step = cuts[axis]
            if (
                min(outer_start, outer_end, start, end) < 0
                or min(step, outer_step) < 0
                or max(step, outer_step) >= 2**31
            ):
                raise Decline(f"both cut axis {axis}, and one counts from its end")
            start, end = (
                min(outer_start + start * outer_step, SLICE_END),
                min(outer_start + end * outer_step, outer_end),
            )
            step *= outer_step
        cuts[axis] = start, end, step
    return _sliced(x, cuts)


_SLICED = """g (float[n, 2] a, float[n, 3] b) => (float[n, 3] y)
    <int64[1] s = {2}, int64[1] e = {5}, int64[1] k = {-1}> {
    c = Concat<axis = 1>(a, b)  y = Slice(c, s, e, k) }"""


@rule(generic.Slice(generic.Concat(...).named("concat"), ...).named("node"), numerics="exact", examples=[_SLICED])
def slice_of_concat(concat: Node, node: Node) -> Replacement:
    """A Slice that takes back exactly one part of a Concat is that part."""
    view, axis, shape = node.view, concat_axis(concat), concat.output.shape
    if isinstance(view, Crop) and shape and view.cuts.keys() == {axis} and view.cuts[axis][2] == 1:
        span = shapes.slice_span(shape[axis], *view.cuts[axis])
        offset: shapes.Dim = 0
        for part in concat.inputs:
            if part is None or part.shape is None:
                break
            if span == (offset, part.shape[axis]):
                return part
            offset += part.shape[axis]
    raise Decline("it does not provably take one whole part")


def _goes_into(inner: Node, outer: Node) -> bool:
    are_concats = inner.facts.role == outer.facts.role == "Concat" and inner.graph is outer.graph
    return are_concats and inner not in inner.graph.model.kept and concat_axis(inner) == concat_axis(outer)


_NESTED = """g (float[n, 2] a, float[n, 0] b) => (float[n, 6] y) {
    c = Concat<axis = 1>(a, b, a)  y = Concat<axis = -1>(c, a) }"""


@rule(generic.Concat(...).named("concat"), numerics="exact", examples=[_NESTED])
def flat_concat(concat: Node) -> Replacement:
    """A Concat drops its empty parts, and takes over the parts of a Concat on the same axis that only it reads."""
    axis = concat_axis(concat)
    if any(_goes_into(concat, reader) for reader in concat.output.consumers[:1] if len(concat.output.uses) == 1):
        raise Decline("the Concat that reads it takes it over")  # link by link, a long chain would take quadratic time
    parts: list[Value | None] = []
    pending = concat.inputs[::-1]
    while pending:
        part = pending.pop()
        if part is not None and part.producer and len(part.uses) == 1 and _goes_into(part.producer, concat):
            pending += part.producer.inputs[::-1]
        elif part is None or not part.shape or len(part.shape) <= axis or part.shape[axis] != 0:
            parts.append(part)
    if not parts or parts == concat.inputs:
        raise Decline("no part is empty or a Concat")
    return concat.with_inputs(*parts)


_REJOINED = """g (float[n, 5] x) => (float[n, 5] y, float[n, 4] z)
    <int64[2] parts = {2, 3}, int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i4 = {4}> {
    a, b = Split<axis = 1>(x, parts)  y = Concat<axis = -1>(a, b)
    c = Slice(x, i0, i1, i1)  d = Slice(x, i1, i4, i1)  z = Concat<axis = 1>(c, d) }"""


@rule(op.Concat(op.Split(x, ...).named("split"), ...).named("concat"), numerics="exact", examples=[_REJOINED])
def concat_of_split(x: Value, split: Node, concat: Node) -> Value:
    """A Concat of all parts of a Split, in order and on the same axis, is x."""
    if concat.inputs != split.outputs or concat_axis(concat) != concat_axis(split):
        raise Decline("it joins other parts, or on another axis")
    return x


def joined_indices(concat: Node, source: Value) -> tuple[int, list[int]]:
    """For a Concat of Slices of one source: its axis, and which index of the source each index of the result is."""
    axis = concat_axis(concat)
    ranges = []
    for part in concat.inputs:
        node = part.producer if part else None
        if node is None or node.facts.role != "Slice" or node.inputs[0] is not source:
            raise Decline(f"{part} is not a Slice of {source}")
        cut_axis, taken = taken_range(node)
        if cut_axis != axis or len(taken) > 2**16:
            raise Decline(f"{node} cuts another axis, or a very long one")
        ranges.append(taken)
    return axis, list(itertools.chain(*ranges))


@rule(generic.Concat(generic.Slice(x, ...), ...).named("concat"), numerics="exact", examples=[_REJOINED])
def concat_of_slices(x: Value, concat: Node) -> Replacement:
    """A Concat of adjacent Slices of x is one Slice, or x."""
    axis, indices = joined_indices(concat, x)
    if not indices or indices != list(range(indices[0], indices[-1] + 1)):
        raise Decline("the Slices are not adjacent")
    return x if x.shape and len(indices) == x.shape[axis] else _sliced(x, {axis: (indices[0], indices[-1] + 1, 1)})
