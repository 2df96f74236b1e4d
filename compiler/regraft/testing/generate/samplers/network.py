"""Products, windows, normalizations and reductions."""

from __future__ import annotations

import math

from regraft.dialects.onnx.ops.schemas import REDUCTIONS
from regraft.ir.nodes import Value
from regraft.ir.types import DType
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims, partner_shape
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, like, only

SAMPLERS = Samplers()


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


def image(site: Site, spatial: int | None, channels: int | None = None) -> Value:
    """The first operand, as a batch of channels with `spatial` further axes."""
    draw, goal = site.draw.at("image"), site.wish.shape
    if spatial is None:
        spatial = len(goal) - 2 if goal and len(goal) > 2 else draw.weighted({2: 6, 1: 3, 3: 0.5})
        spatial = spatial if spatial + 2 in site.wish.ranks or goal else max(site.wish.ranks.start - 2, 1)
    batch, own, *lengths = goal if goal and len(goal) == spatial + 2 else site.palette.shape(draw, spatial + 2)
    x = site.operand(0, site.wish.shaped((batch, channels or own or 1, *(length or 3 for length in lengths))))
    if 0 in dims(x, 3)[1:]:
        raise Unfit("runtimes disagree about empty windows")
    return x


def spatial_rank(site: Site) -> int | None:
    """The number of spatial axes, if the pattern states something that implies it."""
    for name, share in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("pads", 2), ("pads_begin", 1)):
        if isinstance(stated := site.stated(name), list | tuple):
            return len(stated) // share
    weights = site.pattern(1)
    rank = (
        len(weights.shape) if isinstance(getattr(weights, "shape", None), list | tuple) else getattr(weights, "rank", 0)
    )
    return rank - 2 if isinstance(rank, int) and rank > 2 else None


def _window(site: Site, lengths: Dims, is_pool: bool) -> list[int]:
    """Set the attributes that all windows have, and return the kernel's sizes."""
    count = len(lengths)
    keeps_sizes = site.wish.shape is not None and site.wish.shape[2:] == lengths
    keeps_sizes |= site.palette.confuses_axes and not site.draw.at("keeps").chance(0.2)

    def steps(draw: Choices) -> list[int] | None:
        kind = draw.weighted({"absent": 4, "ones": 2, "any": 0.01 if keeps_sizes else 2})
        if kind == "any":
            return [draw.pick((2, 1)) for _ in lengths]
        return [1] * count if kind == "ones" else None

    site.attribute("strides", steps)
    dilations = site.attribute("dilations", steps) or [1] * count
    if len(dilations) != count:
        raise Unfit("the dilations do not fit the rank")
    room = [(length - 1) // dilation + 1 for length, dilation in zip(lengths, dilations, strict=True)]
    sizes = site.draw.at("kernel")
    kernel = [min(sizes.pick((1, 3) if keeps_sizes else (2, 3, 1)), most) for most in room]
    kernel = [1] * count if sizes.chance(0.15) else kernel
    kernel = list(site.attribute("kernel_shape", [kernel] if is_pool else [None, kernel]) or kernel)
    automatic = [None] * 6 + ["NOTSET", "VALID"]
    if max(dilations) == 1:
        automatic += ["SAME_UPPER", "SAME_LOWER"]
    if site.attribute("auto_pad", [None] if site.stated("pads") else automatic, "NOTSET") == "NOTSET":

        def pads(draw: Choices) -> list[int] | None:
            if keeps_sizes and max(kernel) > 1:
                return [(size - 1) * dilation // 2 for size, dilation in zip(kernel, dilations, strict=False)] * 2
            kind = draw.weighted({"absent": 3, "zeros": 1, "any": 4})
            amounts = [min(draw.pick((1, 0, 2)), size - 1 if is_pool else 2) for size in kernel * 2]
            return {"absent": None, "zeros": [0] * len(amounts), "any": amounts}[kind]

        site.attribute("pads", pads)
    return kernel


@SAMPLERS.of("Conv ConvTranspose")
def convolution(site: Site) -> None:
    stated, draw, goal = site.stated("group"), site.draw, site.wish.shape
    x = image(site, spatial_rank(site), stated * draw.pick((1, 2)) if stated and stated > 1 else None)
    channels, lengths = dims(x)[1], dims(x)[2:]
    groups = [n for n in range(2, channels + 1) if channels % n == 0 and not (goal and goal[1:] and goal[1] % n)]
    group = site.attribute("group", [None, 1, *groups[:1], *groups[-1:]], 1)
    if goal and len(goal) > 2:
        made = goal[1]
    elif draw.chance(0.3):
        made = channels
    else:
        made = (site.palette.size(draw) or 1) * group
    kernel = _window(site, lengths, is_pool=False)
    if channels % group or made % group or not made:
        raise Unfit("the groups do not divide the channels")
    if site.op.name == "Conv":
        weights = site.operand(1, like(x, (made, channels // group, *kernel)))
        made = dims(weights, 1)[0]
    else:
        if site.attributes.get("pads") and "pads" not in site.conditions:
            site.attributes["pads"] = [
                min(p, (k - 1) // 2) for p, k in zip(site.attributes["pads"], kernel * 2, strict=False)
            ]
        if str(site.attributes["auto_pad"]).startswith("SAME") and "auto_pad" not in site.conditions:
            site.attributes["auto_pad"] = None
        site.operand(1, like(x, (channels, made // group, *kernel)))
    if site.has(2):
        site.operand(2, like(x, (made,)))


@SAMPLERS.of("MaxPool AveragePool LpPool")
def pool(site: Site) -> None:
    _window(site, dims(image(site, spatial_rank(site)))[2:], is_pool=True)
    site.attribute("ceil_mode", [None, None, 1], 0)
    if site.op.name == "AveragePool":
        site.attribute("count_include_pad", [None, 1, 1], 0)


@SAMPLERS.of("GlobalAveragePool GlobalMaxPool")
def global_pool(site: Site) -> None:
    site.wish = site.wish.shaped(None)
    image(site, None)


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
    site.parameter(1, lambda draw: [draw.between(1, length)])
    site.attribute("largest", [None, 0], 1)


@SAMPLERS.of("Einsum")
def einsum(site: Site) -> None:
    if len(site.patterns) == 1:
        usual = ["ij->ji", "ij->i", "ij->ij"]
    else:
        usual = ["ij,jk->ik", "bij,bjk->bik", "ij,kj->ik", "ij,ij->ij", "ij,jk->ki"]
    terms = site.attribute("equation", usual).replace(" ", "").replace("...", "_")
    sizes = {
        letter: site.palette.size(site.draw) for letter in dict.fromkeys(terms) if letter.isalpha() or letter == "_"
    }
    dtypes = only(site.drawing.dtype(site.draw, only(DType.F32, DType.F64, DType.I32)))
    for index, term in enumerate(terms.split("->")[0].split(",")):
        site.operand(index, Wish(dtypes, tuple(sizes[letter] for letter in term)))
