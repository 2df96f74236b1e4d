"""Shapes for a Reshape, a Transpose and a Reshape that move blocks from some axes to others, as DepthToSpace does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence

import attrs

from regraft.ir.expr import Call
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims
from regraft.testing.generate.sites import Site, Wish, dims

# Depth to space in both modes, the reverse of those, a shuffle of channels, windows, and the heads of an attention.
_USUAL = (
    *((0, 2, 1, 3), (0, 2, 1, 3, 4), (0, 1, 4, 2, 5, 3), (0, 3, 4, 1, 5, 2)),
    *((0, 3, 5, 1, 2, 4), (0, 1, 3, 5, 2, 4), (0, 1, 3, 2, 4, 5), (0, 2, 4, 1, 3, 5)),
)


def spelled_permutations(site: Site) -> list[Dims]:
    """The permutations that the rule mentions."""
    return [item for item in site.palette.mentions.lists if len(item) > 1 and sorted(item) == list(range(len(item)))]


def factored_operand(site: Site, stated: Sequence[int] | None) -> list[int] | None:
    """If a Transpose reads a Reshape, mostly draw that as a split of axes, and return the permutation for it."""
    inner, draw = site.pattern(0), site.draw.at("factors")
    reads_reshape = isinstance(inner, Call) and any(op.name == "Reshape" for op in inner.ops)
    if not reads_reshape or site.wish.shape is not None or draw.chance(0.25):
        return None
    spelled = spelled_permutations(site)
    kind = draw.weighted({"usual": 2, "any": 1} | ({"spelled": 8} if spelled else {}))
    own = (
        draw.shuffled(range(draw.between(3, 6))) if kind == "any" else draw.pick(spelled if kind != "usual" else _USUAL)
    )
    perm = list(stated or own)
    axes = list(range(len(perm)))
    if sorted(perm) != axes:
        return None
    hosts = _hosts(draw.at("hosts"), perm)
    is_square, block = not draw.chance(0.25), site.palette.amount(draw, (2, 3, 2, 4))
    sizes = site.palette.shape(draw, len(perm))
    parts = [block if is_square and axis not in hosts else min(sizes[axis], 4) or 1 for axis in axes]
    parts = [sizes[axis] if axis in hosts and sizes[axis] > 6 else size for axis, size in enumerate(parts)]
    source = _merged(draw.at("source"), axes, hosts, parts)
    x = site.operand(0, attrs.evolve(Wish(site.wish.dtypes, tuple(parts)), source=source))
    if dims(x) == tuple(parts):
        site.drawing.merged[x] = _merged(draw.at("result"), perm, hosts, parts)
    return perm


def _hosts(draw: Choices, perm: Sequence[int]) -> Collection[int]:
    """Axes that the permutation leaves in their order. The others are the blocks that it moves."""
    ordered = [
        axes
        for count in range(max(len(perm) - 1, 1), 0, -1)
        for axes in itertools.combinations(perm, count)
        if list(axes) == sorted(axes) and (perm[0] != 0 or axes[0] == 0)
    ]
    images = [axes for axes in ordered if len(axes) == min(4, len(ordered[0]))]
    return draw.pick(ordered if draw.chance(0.2) else images)


def _merged(draw: Choices, order: Sequence[int], hosts: Collection[int], parts: Sequence[int]) -> Dims:
    """The shape in which each block is one axis with a neighbour. The batch is seldom that neighbour."""
    kind = draw.weighted({"after its host": 4, "before its host": 3, "any": 2})
    places = [place for place, axis in enumerate(order) if axis in hosts]
    if kind == "any":
        cuts = [place for place in range(1, len(order)) if draw.chance(0.6)]
    elif kind == "after its host":
        cuts = [places[0] + 1, *places[2:]] if len(places) > 1 and order[0] == 0 else places[1:]
    else:
        cuts = [place + 1 for place in places[:-1]]
    spans = itertools.pairwise([0, *cuts, len(order)])
    return tuple(math.prod(parts[axis] for axis in order[start:end]) for start, end in spans)
