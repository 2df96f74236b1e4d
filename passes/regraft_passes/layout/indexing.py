"""Several nodes that pick or repeat indices along one axis, as one Gather or Split.

These run last, because the patterns of fused ops are written over the forms that exporters produce.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from regraft import Decline, Node, Permute, Regroup, Value, Var, rule, shapes, siblings
from regraft.dialects.onnx import op
from regraft_passes.layout.slices import joined_indices, taken_range
from regraft_passes.prelude.onnxruntime import SPLIT_TYPES, check_gatherable, check_no_quantizer_crosses

x = Var("x")
# A Gather copies block by block, and is as quick as a Slice or an Expand only where the blocks are not tiny.
_SMALLEST_ROLLED_BLOCK = 32
_SMALLEST_REPEATED_BLOCK = 8
_MOST_INDICES = 512  # they are stored in the file


def _check_blocks(x: Value, axis: int, smallest: int) -> None:
    check_gatherable(x)
    fixed = [dim for dim in (x.shape or ())[axis + 1 :] if isinstance(dim, int)]
    if not shapes.at_least(shapes.product(fixed), smallest):
        raise Decline("a Gather of such small blocks would be slower")


_ROLLED = """g (float[n, 5, 8] x) => (float[n, 5, 8] y) <int64[1] i0 = {0},
    int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i9 = {9}> {
    a = Slice(x, i2, i9, i1)  b = Slice(x, i0, i2, i1)  y = Concat<axis = 1>(a, b) }"""


@rule(op.Concat(op.Slice(x, ...), ...).named("concat"), numerics="exact", examples=[_ROLLED])
def rolled(x: Value, concat: Node) -> Any:
    """A Concat of Slices of x, such as a roll, is a Gather."""
    axis, indices = joined_indices(concat, x)
    _check_blocks(x, axis, _SMALLEST_ROLLED_BLOCK)
    if len(indices) > _MOST_INDICES or any(part and len(part.uses) > 1 for part in concat.inputs):
        raise Decline("the axis is long, or a Slice has another reader")
    return op.Gather(x, np.array(indices, np.int64), axis=axis)


_REPEATED = """g (float[n, 2, 8] x) => (float[n, 6, 8] y) <int64[1] two = {2},
    int64[4] times = {1, 1, 3, 1}, int64[3] to = {0, 6, 8}> {
    a = Unsqueeze(x, two)  b = Expand(a, times)  y = Reshape(b, to) }"""


@rule(op.Reshape(op.Expand(x, ...).named("wide"), ...).named("last"), numerics="exact", examples=[_REPEATED])
def repeated(x: Value, wide: Node, last: Node) -> Any:
    """Repeating each index of an axis through an added axis, Expand and Reshape is a Gather."""
    if x.shape is None or x.producer is None or not isinstance(x.producer.view, Regroup | Permute) or len(x.uses) > 1:
        raise Decline("no layout op before it could take over dropping the added axis")
    for axis, (length, added) in enumerate(itertools.pairwise(x.shape)):
        before, after = x.shape[:axis], x.shape[axis + 2 :]
        times = wide.output.shape[axis + 1] if wide.output.shape and wide.output.rank == x.rank else None
        if added != 1 or not isinstance(length, int) or not isinstance(times, int) or length * times > _MOST_INDICES:
            continue
        expanded, joined = (*before, length, times, *after), (*before, length * times, *after)
        if wide.output.shape == expanded and last.output.shape == joined:
            _check_blocks(x, axis + 1, _SMALLEST_REPEATED_BLOCK)
            return op.Gather(op.Squeeze(x, [axis + 1]), np.repeat(np.arange(length, dtype=np.int64), times), axis=axis)
    raise Decline("it does not repeat the indices of one axis of a fixed size")


@rule(siblings(op.Slice(x, ...).named("cuts"), share=x), numerics="exact", examples=[_ROLLED])
def slices_to_split(x: Value, cuts: list[Node]) -> Any:
    """Slices that cover one axis of x without gaps or overlaps are a Split."""
    taken = [taken_range(node) for node in cuts]
    axis, order = taken[0][0], sorted(range(len(cuts)), key=lambda i: taken[i][1].start)
    end = 0
    for cut_axis, indices in (taken[i] for i in order):
        if cut_axis != axis or indices.step != 1 or indices.start != end or not indices:
            raise Decline("the Slices overlap, leave gaps or cut different axes")
        end = indices.stop
    if x.shape is None or end != x.shape[axis] or x.dtype not in SPLIT_TYPES:
        raise Decline("the Slices leave a rest, or runtimes do not split this type")
    check_no_quantizer_crosses(x, [cut.output for cut in cuts])
    parts = op.Split(x, [len(taken[i][1]) for i in order], axis=axis).outputs(len(cuts))
    return [parts[order.index(i)] for i in range(len(cuts))]
