"""Ops that only move elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from regraft.dialects.openvino.ops.facts import REGROUPING
from regraft.ir.dialect import Crop, Permute, Regroup, View
from regraft.ir.nodes import Node
from regraft.ir.shapes import elements, numbers
from regraft.ir.sizes import MAX_SIZE, Dim

_REGROUP = Regroup()
Column = Sequence[Dim | None]


class Index(NamedTuple):
    """What a StridedSlice does to one axis: "cut" it, "pick" the element at `start`, or put in a "new" one."""

    kind: str
    start: Dim | None = 0
    end: Dim | None = MAX_SIZE
    step: int | None = 1


def view(node: Node) -> View | None:
    if node.domain or not node.facts.known or not node.inputs or node.inputs[0] is None or len(node.outputs) != 1:
        return None
    if node.op in REGROUPING or node.facts.role == "Identity":
        return _REGROUP
    rank = node.inputs[0].rank
    if node.op == "Transpose" and len(node.inputs) == 2:
        perm = numbers(node.inputs[1])
        if perm == ():
            perm = None if rank is None else tuple(reversed(range(rank)))
        return None if perm is None or sorted(perm) != list(range(len(perm))) else Permute(perm)
    if node.op == "Slice" and rank and len(node.inputs) >= 4:
        return _crop(node, rank)
    if node.op == "StridedSlice" and rank and (indices := known_indices(node, rank)) is not None:
        cuts = {axis: index[1:] for axis, index in enumerate(indices) if index != Index("cut")}
        return Crop(cuts) if all(index.kind == "cut" for index in indices) else None
    return None


def _crop(node: Node, rank: int) -> Crop | None:
    _, start, end, step, axis, *_ = *node.inputs, None
    count = next((len(items) for items in map(elements, (start, end, step, axis)) if items is not None), None)
    if count is None:
        return None
    axes = range(count) if axis is None else numbers(axis)
    unknown = (None,) * count
    starts, ends, steps = elements(start) or unknown, elements(end) or unknown, numbers(step) or unknown
    if axes is None or any(len(items) != count for items in (axes, starts, ends, steps)):
        return None
    cuts = {a % rank: (starts[i], ends[i], steps[i]) for i, a in enumerate(axes) if -rank <= a < rank}
    return Crop(cuts) if len(cuts) == count else None


def known_indices(node: Node, rank: int) -> list[Index] | None:
    """`strided_indices` from what is known before the model runs."""
    if len(node.inputs) < 3 or (starts := elements(node.inputs[1])) is None:
        return None
    unknown = (None,) * len(starts)
    steps = (numbers(node.inputs[3]) or unknown) if len(node.inputs) > 3 else (1,) * len(starts)
    return strided_indices(node, rank, starts, elements(node.inputs[2]) or unknown, steps)


def strided_indices(
    node: Node, rank: int, starts: Column, ends: Column, steps: Sequence[int | None]
) -> list[Index] | None:
    """A StridedSlice with its masks applied and its ellipsis written out."""
    if not len(starts) == len(ends) == len(steps):
        return None

    def masked(name: str, position: int) -> bool:
        return bool(any(node.attribute(f"{name}_mask")[position : position + 1]))

    indices: list[Index] = []
    gaps = []
    for position, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        kinds = [name for name in ("ellipsis", "new_axis", "shrink_axis") if masked(name, position)]
        if len(kinds) > 1:
            return None
        if kinds == ["ellipsis"]:
            gaps.append(len(indices))
        elif kinds == ["new_axis"]:
            indices.append(Index("new"))
        elif kinds:
            indices.append(Index("pick", None if masked("begin", position) else start))
        else:
            whole_start, whole_end = _whole_axis(step)
            if masked("begin", position):
                start = whole_start
            if masked("end", position):
                end = whole_end
            indices.append(Index("cut", start, end, step))
    untouched = rank - sum(index.kind != "new" for index in indices)
    if untouched < 0 or len(gaps) > 1:
        return None
    gap = gaps[0] if gaps else len(indices)
    return [*indices[:gap], *[Index("cut")] * untouched, *indices[gap:]]


def _whole_axis(step: int | None) -> tuple[int | None, int | None]:
    """The start and the end of a slice that runs through a whole axis in the direction of `step`."""
    if step is None:
        return None, None
    return (0, MAX_SIZE) if step > 0 else (-1, -MAX_SIZE - 1)
