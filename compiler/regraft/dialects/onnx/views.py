"""Ops that only move elements."""

from __future__ import annotations

from regraft.dialects.onnx.facts import REGROUPING
from regraft.ir.dialect import Crop, Permute, Regroup, View
from regraft.ir.nodes import Node
from regraft.ir.shapes import elements, numbers

_REGROUP = Regroup()


def view(node: Node) -> View | None:
    if node.domain or not node.facts.known or not node.facts.matchable or not node.inputs or node.inputs[0] is None:
        return None
    if node.op in REGROUPING:
        return _REGROUP
    rank = node.inputs[0].rank
    if node.op == "Transpose":
        perm = node.attribute("perm", None if rank is None else tuple(reversed(range(rank))))
        return None if perm is None else Permute(perm)
    return _crop(node, rank) if node.op == "Slice" and rank else None


def _crop(node: Node, rank: int) -> Crop | None:
    _, start, end, axis, step, *_ = *node.operands, None, None, None, None
    starts, ends = elements(start), elements(end)
    count = next((len(items) for items in (starts, ends, elements(axis)) if items is not None), None)
    if count is None:
        return None
    axes = range(count) if axis is None else numbers(axis)
    steps = (1,) * count if step is None else numbers(step)
    columns = [items or (None,) * count for items in (starts, ends, steps)]
    if (
        axes is None
        or any(len(items) != count for items in (axes, *columns))
        or any(not -rank <= a < rank for a in axes)
    ):
        return None
    cuts = {axis % rank: cut for axis, cut in zip(axes, zip(*columns, strict=True), strict=True)}
    return Crop(cuts) if len(cuts) == count else None  # type: ignore[arg-type]
