"""`x[...]` as a Slice, Gathers and an Unsqueeze, in that order."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.dialect import Crop
from regraft.ir.expr import Alike, Call, generic
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers, slice_span
from regraft.ir.sizes import Dim, Size

_Cut: TypeAlias = tuple[Dim, Dim, int]
_END = 2**63 - 1
_WHOLE: _Cut = (0, _END, 1)
_SINGLE = (int, np.integer, Size)


def indexed(source: Any, index: Any) -> Call:
    items = list(index) if isinstance(index, tuple) else [index]
    if sum(item is ... for item in items) > 1:
        raise PatternError("an index can have only one `...`")
    rank = source.rank if isinstance(source, Value) else None
    read = _by_axis([item for item in items if item is not None], rank)
    cuts = {axis: cut for axis, item in read.items() if isinstance(item, slice) and (cut := _cut(item)) != _WHOLE}
    taken = {axis: item for axis, item in read.items() if not isinstance(item, slice)}
    made = _by_axis([item for item in items if item is None or item is ... or isinstance(item, slice)], None)
    added = [axis for axis, item in made.items() if item is None]
    for item in taken.values():
        if isinstance(item, int | float | list | tuple | np.ndarray | np.generic) and _is_mask_or_float(item):
            raise PatternError(f"an index holds whole numbers, not {item!r}")
    if len(taken) + len(added) > 1 and not all(isinstance(item, _SINGLE) for item in taken.values()):
        raise PatternError("an array of indices can be combined with slices only; use a second pair of brackets")

    result = source
    if cuts:
        starts, ends, steps = map(list, zip(*cuts.values(), strict=True))
        call = generic.Slice(result, starts, ends, list(cuts), steps)
        result = attrs.evolve(call, alike=Alike(1, functools.partial(_cuts_alike, cuts)))
    for axis in sorted(taken, key=abs, reverse=True):  # so that the axes that are still to come keep their numbers
        item = taken[axis]
        call = generic.Gather(result, np.array(item, np.int64) if isinstance(item, int) else item, axis=axis)
        result = attrs.evolve(call, alike=Alike(2, functools.partial(_gathers_along, axis)))
    if added:
        result = attrs.evolve(generic.Unsqueeze(result, added), alike=Alike(1, functools.partial(_adds_axes, added)))
    return generic.Identity(source) if result is source else result


def _is_mask_or_float(item: Any) -> bool:
    array = np.asarray(item)
    return array.dtype.kind in "bf" and array.size > 0


def _by_axis(items: Sequence[Any], rank: int | None) -> dict[int, Any]:
    """Without a rank, the axes after a `...` are counted from the end."""
    split = next((place for place, item in enumerate(items) if item is ...), len(items))
    front, back = items[:split], items[split + 1 :]
    if rank is not None and len(front) + len(back) > rank:
        raise PatternError(f"{len(front) + len(back)} indices are too many for a value of rank {rank}")
    return dict(enumerate(front)) | dict(enumerate(back, (rank or 0) - len(back)))


def _cut(item: slice) -> _Cut:
    step = 1 if item.step is None else item.step
    if not isinstance(step, int | np.integer) or step == 0:
        raise PatternError(f"the step of a slice is a whole number other than 0, not {step!r}")
    defaults = (0, _END) if step > 0 else (-1, -_END)
    limits = [default if own is None else own for own, default in zip((item.start, item.stop), defaults, strict=True)]
    if not all(isinstance(limit, _SINGLE) for limit in limits):
        raise PatternError(f"the limits of a slice are whole numbers or sizes, not {item}; write op.Slice for others")
    start, end = (limit if isinstance(limit, Size) else int(limit) for limit in limits)
    return start, end, int(step)


def _cuts_alike(cuts: Mapping[int, _Cut], node: Node) -> bool:
    view, shape = node.view, node.inputs[0].shape if node.inputs[0] else None
    if not isinstance(view, Crop) or shape is None or not all(-len(shape) <= axis < len(shape) for axis in cuts):
        return False
    wanted = {axis % len(shape): cut for axis, cut in cuts.items()}
    for axis in {*wanted, *view.cuts}:
        own, other = wanted.get(axis, _WHOLE), view.cuts.get(axis, _WHOLE)
        span = slice_span(shape[axis], *own)
        if own != other and (span is None or own[2] != other[2] or span != slice_span(shape[axis], *other)):
            return False
    return True


def _gathers_along(axis: int, node: Node) -> bool:
    where = node.facts.axes.named_by if node.facts.axes else None
    own = numbers(node.inputs[where]) if isinstance(where, int) else [node.attribute("axis")]
    return _same_axes([axis], own, node.inputs[0].rank if node.inputs[0] else None)


def _adds_axes(axes: Sequence[int], node: Node) -> bool:
    return len(node.operands) > 1 and _same_axes(axes, numbers(node.operands[1]), node.output.rank)


def _same_axes(wanted: Sequence[int], own: Sequence[int] | None, rank: int | None) -> bool:
    def from_front(axes: Sequence[int]) -> list[int]:
        return sorted(axis + (rank or 0) if axis < 0 else axis for axis in axes)

    return own is not None and from_front(wanted) == from_front(own)
