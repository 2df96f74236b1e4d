"""Ops that cut an axis into pieces, or add to it."""

from __future__ import annotations

import itertools
from typing import Any

from regraft import Decline, Node, Value, generic, rule
from regraft_passes.prelude.axes import SLICE_END, shape_of
from regraft_passes.prelude.producers import operand
from regraft_passes.prelude.reshaping import all_fixed, sizes_vector, sliced

_SPLIT = """g (float[n, 7] x, int64[2] parts) => (float[n, 3] a, float[n, 3] b, float[n, 1] c, float[n, 2] d,
    float[n, 5] e) <int64[2] fixed = {2, 5}> { a, b, c = Split<axis = -1, num_outputs = 3>(x)
    d, e = Split<axis = 1>(x, fixed) }"""


def is_split(node: Node) -> bool:
    return node.op in ("Split", "VariadicSplit") and not node.domain and node.facts.known and node.facts.matchable


def split_axis(node: Node) -> int:
    rank = len(shape_of(operand(node)))
    if node.graph.model.dialect.name == "onnx":
        return int(node.attribute("axis", 0)) % rank
    axis = operand(node, 1).const
    if axis is None:
        raise Decline("the axis is not constant")
    return int(axis.array.item()) % rank


@rule(is_split, numerics="exact", lowers=True, examples=[_SPLIT])
def split_as_slices(node: Node) -> Any:
    """A Split is a Slice for each part."""
    x, axis = operand(node), split_axis(node)
    limits = [0, *_inner_limits(node, x, axis), SLICE_END]
    return [sliced(x, axis, start, end) for start, end in itertools.pairwise(limits)]


def _inner_limits(node: Node, x: Value, axis: int) -> list[Any]:
    """Where each part but the first starts."""
    count, length = len(node.outputs), shape_of(x)[axis]
    lengths = [None if part.shape is None else part.shape[axis] for part in node.outputs]
    if (known := all_fixed(lengths[:-1])) is not None:
        return list(itertools.accumulate(known))
    if (known := all_fixed(lengths[1:])) is not None and all(known):
        return [-sum(known[index:]) for index in range(count - 1)]
    if node.op == "VariadicSplit":
        raise Decline("the lengths of the parts are not fixed")
    if node.graph.model.dialect.name == "onnx" and (given := (*node.operands, None)[1]) is not None:
        if given.shape != (count,):
            raise Decline("the number of lengths is not known")
        return list(itertools.accumulate((sliced(given, 0, i, i + 1) for i in range(count - 1)), generic.Add))
    step = (sizes_vector([length], [x]) + [count - 1]) / [count]  # noqa: RUF005
    return [step * [index] for index in range(1, count)]
