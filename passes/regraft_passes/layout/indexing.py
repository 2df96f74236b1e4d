"""Several nodes that pick or repeat indices along one axis, as one Gather or Split, or as none.

Those that replace Slices run last, because the patterns of fused ops are written over the forms that exporters produce.
"""

from __future__ import annotations

import itertools

import numpy as np

from regraft import Decline, Expression, Node, Permute, Regroup, Replacement, Value, Var, rule, shapes, siblings
from regraft.dialects.onnx import op
from regraft_passes.layout.slices import concat_axis, joined_indices, taken_range
from regraft_passes.prelude.axes import is_along, shape_of
from regraft_passes.prelude.grids import check_assigns, grid_of
from regraft_passes.prelude.indices import stretches
from regraft_passes.prelude.onnxruntime import SPLIT_TYPES, check_gatherable, check_no_quantizer_crosses
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.regrouping import regroup
from regraft_passes.prelude.reshaping import fixed_size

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


_ROLLED = """g (float[n, 5, 32] x) => (float[n, 5, 32] y) <int64[1] i0 = {0},
    int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i9 = {9}> {
    a = Slice(x, i2, i9, i1)  b = Slice(x, i0, i2, i1)  y = Concat<axis = 1>(a, b) }"""


@rule(op.Concat(op.Slice(x, ...), ...).named("concat"), numerics="exact", examples=[_ROLLED])
def rolled(x: Value, concat: Node) -> Replacement:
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
def repeated(x: Value, wide: Node, last: Node) -> Replacement:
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
def slices_to_split(x: Value, cuts: list[Node]) -> Replacement:
    """Slices that cover one axis of x without gaps or overlaps are a Split."""
    return _split(x, cuts, [taken_range(node) for node in cuts])


_PICKED = """g (float[n, 4] x) => (float[n, 2] a, float[n, 1] b, float[n, 1] c)
    <int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] last = {-1}> {
    a = Slice(x, i0, i2, i1)  b = Gather<axis = 1>(x, i2)  c = Gather<axis = 1>(x, last) }"""
_data = Var("x", where=lambda value: value.sizes is None)  # sizes have passes of their own


@rule(siblings((op.Slice | op.Gather)(_data, ...).named("cuts"), share=_data), numerics="exact", examples=[_PICKED])
def picks_to_split(x: Value, cuts: list[Node]) -> Replacement:
    """Gathers of adjacent indices, and Slices, that cover one axis of x without gaps or overlaps are a Split."""
    if all(node.op == "Slice" for node in cuts):
        raise Decline("none of them is a Gather")
    return _split(x, cuts, [taken_range(node) if node.op == "Slice" else _gathered_range(node, x) for node in cuts])


def _gathered_range(gather: Node, x: Value) -> tuple[int, range]:
    indices = operand(gather, 1).const
    if indices is None or len(indices.shape) != 1 or not x.shape:
        raise Decline(f"the indices of {gather} are not a constant vector")
    axis = gather.attribute("axis") % len(x.shape)
    size = fixed_size(x, axis)
    runs = stretches([index + size if index < 0 else index for index in indices.array.tolist()])
    if len(runs) != 1:
        raise Decline(f"the indices of {gather} are not adjacent")
    return axis, runs[0]


def _split(x: Value, cuts: list[Node], taken: list[tuple[int, range]]) -> list[Expression]:
    axis, order = taken[0][0], sorted(range(len(taken)), key=lambda i: taken[i][1].start)
    end = 0
    for cut_axis, indices in (taken[i] for i in order):
        if cut_axis != axis or indices.step != 1 or indices.start != end or not indices:
            raise Decline("the Slices overlap, leave gaps or cut different axes")
        end = indices.stop
    if x.shape is None or end != x.shape[axis] or x.dtype not in SPLIT_TYPES:
        raise Decline("the Slices leave a rest, or runtimes do not split this type")
    check_no_quantizer_crosses(x, [cut.output for cut in cuts])
    parts = op.Split(x, [len(taken[i][1]) for i in order], axis=axis).outputs(len(taken))
    return [parts[order.index(i)] for i in range(len(taken))]


_JOINED = """g (float[4, n] x, bool[3] flags) => (float[3, n] y) <int64[2] parts = {1, 2}> {
    ids = Cast<to = 7>(flags)  i, j = Split(ids, parts)
    a = Gather(x, i)  b = Gather(x, j)  y = Concat<axis = 0>(a, b) }"""


@rule(op.Concat(op.Gather(_data, ...).named("first"), ...).named("concat"), numerics="exact", examples=[_JOINED])
def joined_gathers(x: Value, first: Node, concat: Node) -> Replacement:
    """A Concat of Gathers from x, along an axis of their indices, is one Gather of the joined indices."""
    indices = []
    for part in concat.inputs:
        gather = made_by(part, "Gather")
        if gather is None or gather.inputs[0] is not x or not is_along(gather, first.attribute("axis")):
            raise Decline(f"{part} is not gathered from the same axis of {x}")
        if len(gather.output.consumers) > 1 or gather.output.is_output:
            raise Decline(f"{part} has another reader")
        indices.append(operand(gather, 1))
    axis = concat_axis(concat) - first.attribute("axis") % len(shape_of(x))
    if not 0 <= axis < len(shape_of(indices[0])) or len({value.dtype for value in indices}) > 1:
        raise Decline("it joins along another axis, or the indices have two types")
    return first.with_inputs(x, op.Concat(*indices, axis=axis))


_OVERWRITTEN = """g (float[n, 2] x, float[n, 2] u, float[2, 3] v) => (float[n, 2] y, float[2, 3] z)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {-1}, int64[2, 1] both = {0, 1}> {
    s = Shape(x)  n = Gather(s, zero)  r = Range(zero, n, one)  rows = Unsqueeze(r, last)  a = ScatterND(x, rows, u)
    y = Add(a, x)  old = Neg(v)  b = ScatterND(old, both, v)  z = Relu(b) }"""


@rule(op.ScatterND(x, Var("indices"), Var("updates")).named("scatter"), numerics="exact", examples=[_OVERWRITTEN])
def whole_scatter(x: Value, indices: Value, updates: Value, scatter: Node) -> Replacement:
    """A ScatterND that overwrites every element, in order, is its updates."""
    check_assigns(scatter)
    if shapes.product(shape_of(updates)) != shapes.product(shape_of(x)):
        raise Decline("there are not provably as many updates as elements")
    if any(places is not None for places in grid_of(indices, x)):
        raise Decline("the indices are not all places in order")
    return regroup(updates, shape_of(updates), shape_of(x))
