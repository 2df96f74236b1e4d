"""Ops that only move elements."""

from __future__ import annotations

from collections.abc import Sequence

from regraft.dialects.onnx.ops.schemas import REGROUPING, is_well_formed
from regraft.ir.dialect import Crop, Permute, Regroup, View
from regraft.ir.nodes import Node
from regraft.ir.shapes import elements, numbers

_REGROUP = Regroup()


def view(node: Node) -> View | None:
    x = node.inputs[0] if node.inputs else None
    if x is None or node.domain or not node.facts.known or not node.facts.matchable:
        return None
    if node.op in REGROUPING:
        return _REGROUP
    if node.op not in ("Transpose", "Slice") or not is_well_formed(node):
        return None
    if node.op == "Slice":
        return crop(node, x.rank) if x.rank else None
    perm = permutation(node, x.rank)
    if perm is None or sorted(perm) != list(range(len(perm) if x.rank is None else x.rank)):
        return None
    return Permute(perm)


def permutation(node: Node, rank: int | None) -> tuple[int, ...] | None:
    """What a Transpose states or implies; it may not fit the rank."""
    perm: tuple[int, ...] | None = node.attribute("perm")
    return tuple(reversed(range(rank))) if perm is None and rank is not None else perm


def crop(node: Node, rank: int) -> Crop | None:
    """The cuts of a well-formed Slice."""
    _, start, end, axis, step, *_ = *node.operands, None, None, None, None
    starts, ends = elements(start), elements(end)
    count = next((len(items) for items in (starts, ends, elements(axis)) if items is not None), None)
    if count is None:
        return None
    axes = range(count) if axis is None else numbers(axis)
    if axes is None or any(not -rank <= index < rank for index in axes):
        return None
    unknown = (None,) * count
    starts, ends = starts or unknown, ends or unknown
    steps: Sequence[int | None] = (1,) * count if step is None else numbers(step) or unknown
    if any(len(items) != count for items in (axes, starts, ends, steps)):
        return None
    cuts = {axes[i] % rank: (starts[i], ends[i], steps[i]) for i in range(count)}
    return Crop(cuts) if len(cuts) == count else None
