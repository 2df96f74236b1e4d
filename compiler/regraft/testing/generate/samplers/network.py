"""Products, normalizations and reductions."""

from __future__ import annotations

import math

from regraft.dialects.onnx.ops.schemas import REDUCTIONS
from regraft.ir.nodes import Value
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims, partner_shape
from regraft.testing.generate.samplers.einsum import einsum
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, like

SAMPLERS = Samplers(Einsum=einsum)


def matrices(site: Site, flip_a: bool, flip_b: bool, ranks: range) -> tuple[Value, Dims]:
    """The two factors of a product. Returns one of them, and the last two sizes of the result."""
    wish, draw, size = site.wish, site.draw, site.palette.size
    goal = wish.shape if wish.shape is not None and len(wish.shape) in ranks and len(wish.shape) > 1 else None
    first, second = site.in_order(range(2))
    flips = (flip_a, flip_b)

    def flipped(shape: Dims, index: int) -> Dims:
        return (*shape[:-2], *reversed(shape[-2:])) if flips[index] else shape

    if goal is None:
        lowest = min(max(ranks.start, draw.weighted({2: 9, 1: 1})), ranks.stop - 1)
        leader = site.operand(first, wish.ranked(lowest, ranks.stop - 1))
    else:
        wanted = (*goal[:-1], size(draw)) if first == 0 else (*goal[:-2], size(draw), goal[-1])
        leader = site.operand(first, wish.shaped(flipped(wanted, first)))
    shape = flipped(dims(leader, ranks.start), first)
    inner = shape[-1] if first == 0 else shape[-2:][0]
    outer = goal[-1 - first] if goal else size(draw.at("outer"))
    other: Dims = (inner, outer) if first == 0 else (outer, inner)
    if len(ranks) > 1:
        kind = draw.weighted({"matrix": 10 if site.is_constant(second) else 4, "batch": 3, "partner": 1, "vector": 0.7})
        if kind == "vector" and goal is None:
            other = (inner,)
        elif kind != "matrix":
            other = (
                *(shape[:-2] if kind == "batch" else partner_shape(draw, site.palette, shape[:-2], not goal)),
                *other,
            )
    site.operand(second, like(leader, flipped(other, second), stored=0.5))
    return leader, (*shape[-2:-1], outer) if first == 0 else (outer, *shape[-1:])


@SAMPLERS.of("MatMul")
def matmul(site: Site) -> None:
    matrices(site, False, False, range(1, 5))


@SAMPLERS.of("Gemm")
def gemm(site: Site) -> None:
    flips = [bool(site.attribute(name, [None, 1, 0], 0)) for name in ("transA", "transB")]
    leader, shape = matrices(site, flips[0], flips[1], range(2, 3))
    if site.has(2, 0.75):
        site.operand(
            2,
            like(
                leader,
                shape[-1:] if not site.draw.chance(0.4) else partner_shape(site.draw, site.palette, shape, False),
            ),
        )
    site.number("alpha", [None, None, 1.0, 0.5, -2.0])
    site.number("beta", [None, None, 1.0, 2.0, 0.0, -0.5])


def _epsilon(site: Site) -> None:
    site.attribute("epsilon", [None, 0.1, 1e-3, 1e-5], 1e-5)


@SAMPLERS.of("BatchNormalization InstanceNormalization")
def channel_normalization(site: Site) -> None:
    is_batch = site.op.name == "BatchNormalization"
    x = site.operand(0, site.wish.at_least(2 if is_batch else 3))
    for index in range(1, 5 if is_batch else 3):
        site.operand(index, like(x, dims(x, 2)[1:2], "positive" if index == 4 else "weight", stored=0.95))
    _epsilon(site)


@SAMPLERS.of("LayerNormalization RMSNormalization")
def layer_normalization(site: Site) -> None:
    x = site.operand(0, site.wish.at_least(site.rank_for("axis")))
    shape = dims(x, 1)[site.axis(len(dims(x, 1)), -1) :]
    if not math.prod(shape):
        raise Unfit("there is nothing to normalize")
    site.operand(1, like(x, shape))
    if site.op.name == "LayerNormalization" and site.has(2):
        site.operand(2, like(x, shape))
    _epsilon(site)


@SAMPLERS.of("Softmax LogSoftmax Hardmax LpNormalization")
def along_axis(site: Site) -> None:
    rank = len(dims(site.operand(0, site.wish.at_least(site.rank_for("axis"))), 1))
    site.axis(rank, site.drawing.default(site.op, "axis"))
    if site.op.name == "LpNormalization":
        site.attribute("p", [None, 1], 2)


def reduced_axes(site: Site, draw: Choices, rank: int) -> list[int]:
    kind = draw.weighted({"last": 4, "any": 5, "trailing": 1.5})
    if kind == "last":
        axes = [rank - 1]
    elif kind == "trailing":
        axes = list(range(draw.below(rank), rank))
    else:
        axes = draw.some(range(rank))
    return [site.signed(draw, axis, rank) for axis in axes]


@SAMPLERS.of(REDUCTIONS)
def reduction(site: Site) -> None:
    keeps = site.attribute("keepdims", [None, 1, 0, 0], 1)
    lowest = max(site.rank_for(1), 0 if keeps else min(site.wish.ranks.start + 1, 5))
    x = site.operand(0, site.wish.ranked(lowest) if keeps else Wish(site.wish.dtypes, ranks=range(lowest, 6)))
    rank = len(dims(x, 1))
    if site.has(1, 0.85):
        site.parameter(1, lambda draw: reduced_axes(site, draw, rank))
    else:
        site.attribute("noop_with_empty_axes", [None, 1], 0)


@SAMPLERS.of("ArgMax ArgMin")
def position(site: Site) -> None:
    shape = dims(site.operand(0, Wish(ranks=range(site.rank_for("axis"), 5))), 1)
    if 0 in shape:
        raise Unfit("an empty tensor has no extreme")
    site.axis(len(shape), 0)
    site.attribute("keepdims", [None, 0], 1)
    site.attribute("select_last_index", [None, 1], 0)


@SAMPLERS.of("CumSum")
def cumulative(site: Site) -> None:
    rank = len(dims(site.operand(0, site.wish.at_least(site.rank_for(1))), 1))
    site.parameter(1, lambda draw: site.signed(draw, draw.below(rank), rank))
    site.attribute("exclusive", [None, 1], 0)
    site.attribute("reverse", [None, 1], 0)


@SAMPLERS.of("TopK")
def top(site: Site) -> None:
    shape = dims(site.operand(0, site.wish.ranked(site.rank_for("axis"))), 1)
    if 0 in shape:
        raise Unfit("an empty tensor has no extreme")
    length = shape[site.axis(len(shape), -1)]
    site.parameter(1, lambda draw: [min(site.palette.amount(draw, (1, 2, 3, length, 4)), length)])
    site.attribute("largest", [None, 0], 1)
