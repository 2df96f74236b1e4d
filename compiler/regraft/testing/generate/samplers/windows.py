"""Convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence

from regraft.ir.nodes import Value
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims
from regraft.testing.generate.sites import Samplers, Site, Unfit, dims, like

SAMPLERS = Samplers()
_WIDEST = 40  # of a kernel, a stride and the like


def image(site: Site, spatial: int | None, channels: int | None = None) -> Value:
    """The first operand, as a batch of channels with `spatial` further axes."""
    draw, goal = site.draw.at("image"), site.wish.shape
    if spatial is None:
        spatial = len(goal) - 2 if goal and len(goal) > 2 else draw.weighted({2: 6, 1: 3, 3: 0.5})
        spatial = spatial if spatial + 2 in site.wish.ranks or goal else max(site.wish.ranks.start - 2, 1)
    batch, own, *lengths = goal if goal and len(goal) == spatial + 2 else site.palette.shape(draw, spatial + 2)
    if not goal and not site.palette.confuses_axes:  # a dilated kernel, or several strides, need more room
        more = draw.at("room").weighted({0: 5, 2: 1, 4: 2, 6: 1})
        lengths = [length + more if length <= 6 else length for length in lengths]
    x = site.operand(0, site.wish.shaped((batch, channels or own or 1, *(length or 3 for length in lengths))))
    if 0 in dims(x, 3)[1:]:
        raise Unfit("runtimes disagree about empty windows")
    return x


def spatial_rank(site: Site) -> int | None:
    """The number of spatial axes, if the pattern states something that implies it."""
    for name, share in (("kernel_shape", 1), ("strides", 1), ("dilations", 1), ("pads", 2), ("pads_begin", 1)):
        if isinstance(stated := site.stated(name), list | tuple):
            return len(stated) // share
    weights = site.pattern(3 if site.op.name == "QLinearConv" else 1)
    rank = (
        len(weights.shape) if isinstance(getattr(weights, "shape", None), list | tuple) else getattr(weights, "rank", 0)
    )
    if isinstance(rank, int) and rank > 2:
        return rank - (3 if site.op.name.startswith("Group") else 2)
    rank = getattr(site.pattern(0), "rank", None)
    return rank - 2 if isinstance(rank, int) and rank > 2 else None


def per_axis(site: Site, draw: Choices, count: int, usual: Sequence[int]) -> list[int]:
    """A number for each axis of a window. Many rules ask for a square one, or for one that they spell out."""
    spelled = [item for item in site.palette.mentions.lists if len(item) == count and min(usual) <= min(item)]
    kind = draw.weighted({"square": 3, "any": 4} | ({"spelled": 3} if spelled else {}))
    if kind == "spelled":
        return [min(number, _WIDEST) for number in draw.pick(spelled)]
    numbers = [site.palette.amount(draw.at(axis), usual, _WIDEST) for axis in range(count)]
    return numbers[:1] * count if kind == "square" else numbers


def kernel_sizes(site: Site, lengths: Dims, strides: Sequence[int], dilations: Sequence[int]) -> list[int]:
    if not len(strides) == len(dilations) == len(lengths):
        raise Unfit("the strides and dilations do not fit the rank")
    draw = site.draw.at("kernel")
    kind = draw.weighted({"any": 6, "point": 1, "patch": 2.5 if max(strides) > 1 else 0.1})
    kernel = {"point": [1] * len(lengths), "patch": list(strides)}.get(kind) or per_axis(
        site, draw, len(lengths), (1, 3) if _keeps_sizes(site, lengths) else (2, 3, 1, 3, 4, 5)
    )
    if _is_transposed(site) and not site.palette.confuses_axes:
        return kernel
    return [min(size, (length - 1) // step + 1) for size, length, step in zip(kernel, lengths, dilations, strict=True)]


def _is_transposed(site: Site) -> bool:
    return "Transpose" in site.op.name or "Backprop" in site.op.name


def _keeps_sizes(site: Site, lengths: Dims) -> bool:
    is_wished = site.wish.shape is not None and site.wish.shape[2:] == lengths
    return is_wished or (site.palette.confuses_axes and not site.draw.at("keeps").chance(0.2))


def _window(site: Site, lengths: Dims, is_pool: bool) -> list[int]:
    """Set the attributes that all windows have, and return the kernel's sizes."""
    count, keeps_sizes = len(lengths), _keeps_sizes(site, lengths)

    def steps(draw: Choices) -> list[int] | None:
        kind = draw.weighted({"absent": 4, "ones": 2, "any": 0.01 if keeps_sizes else 3})
        if kind == "any":
            return per_axis(site, draw, count, (2, 1, 2, 3))
        return [1] * count if kind == "ones" else None

    strides = site.attribute("strides", steps) or [1] * count
    dilations = site.attribute("dilations", steps) or [1] * count
    kernel = kernel_sizes(site, lengths, strides, dilations)

    def stated_kernel(draw: Choices) -> list[int] | None:
        if callable(site.conditions.get("kernel_shape")) and draw.chance(0.7):
            return per_axis(site, draw, count, (2, 3, 1, 4, 5))
        return kernel if is_pool or draw.chance(0.33) else None

    kernel = list(site.attribute("kernel_shape", stated_kernel) or kernel)
    automatic = [None] * 6 + ["NOTSET", "VALID"]
    # Where a stride is longer than the kernel, the padding would be negative, and runtimes differ.
    if max(dilations) == 1 and all(step <= size for step, size in zip(strides, kernel, strict=False)):
        automatic += ["SAME_UPPER", "SAME_LOWER"]
    if site.attribute("auto_pad", [None] if site.stated("pads") else automatic, "NOTSET") == "NOTSET":

        def pads(draw: Choices) -> list[int] | None:
            same = [(size - 1) * dilation // 2 for size, dilation in zip(kernel, dilations, strict=False)] * 2
            if keeps_sizes and max(kernel) > 1:
                return same
            kind = draw.weighted({"absent": 3, "zeros": 1, "any": 4, "same": 1, "end": 1})
            amounts = same if kind == "same" else per_axis(site, draw, 2 * count, (1, 0, 2))
            amounts = {"zeros": [0] * 2 * count, "end": [0] * count + amounts[count:]}.get(kind, amounts)
            if is_pool or _is_transposed(site):
                amounts = [min(amount, size - 1) for amount, size in zip(amounts, kernel * 2, strict=False)]
            return None if kind == "absent" else amounts

        site.attribute("pads", pads)
    return kernel


def grouped_channels(site: Site, probability: float) -> tuple[int, int] | None:
    """At times a number of groups, and the channels that they have together. Mostly each group has several."""
    draw, goal, stated = site.draw.at("groups"), site.wish.shape, site.stated("group")
    if stated == 1 or not (stated or draw.chance(probability)):
        return None
    groups = stated or site.palette.amount(draw, (2, 3, 4), _WIDEST)
    if goal and len(goal) > 2 and goal[1] % groups:
        return None
    return groups, groups * site.palette.amount(draw, (2, 1, 3, 4))


def convolved(site: Site) -> tuple[Value, Dims, int]:
    """Draw the image and the attributes. Returns the image, the shape of a weight for it, and the channels made."""
    draw, goal = site.draw, site.wish.shape
    grouping = grouped_channels(site, 0.15 if site.palette.confuses_axes else 0.35)
    x = image(site, spatial_rank(site), grouping and grouping[1])
    channels, lengths = dims(x)[1], dims(x)[2:]
    groups = [n for n in range(2, channels + 1) if channels % n == 0 and not (goal and goal[1:] and goal[1] % n)]
    offer = [None, 1, *groups[:1], *groups[-1:]]
    group = site.attribute("group", [grouping[0]] * 8 + offer if grouping and grouping[0] in groups else offer, 1)
    if goal and len(goal) > 2:
        made = goal[1]
    elif draw.chance(0.3):
        made = channels
    else:
        made = (site.palette.size(draw) or 1) * group
    kernel = _window(site, lengths, is_pool=False)
    if channels % group or made % group or not made:
        raise Unfit("the groups do not divide the channels")
    return x, (channels, made // group, *kernel) if _is_transposed(site) else (made, channels // group, *kernel), made


@SAMPLERS.of("Conv ConvTranspose")
def convolution(site: Site) -> None:
    x, shape, made = convolved(site)
    weights = site.operand(1, like(x, shape))
    if _is_transposed(site):
        if str(site.attributes["auto_pad"]).startswith("SAME") and "auto_pad" not in site.conditions:
            site.attributes["auto_pad"] = None
        strides = site.attributes["strides"] or [1] * (len(shape) - 2)
        site.attribute("output_padding", lambda d: [d.below(step) for step in strides] if d.chance(0.3) else None)
    else:
        made = dims(weights, 1)[0]
    if site.has(2):
        site.operand(2, like(x, (made,)))


@SAMPLERS.of("MaxPool AveragePool LpPool")
def pool(site: Site) -> None:
    _window(site, dims(image(site, spatial_rank(site)))[2:], is_pool=True)
    site.attribute("ceil_mode", [None, None, 1], 0)
    if site.op.name == "AveragePool":
        site.attribute("count_include_pad", [None, 1, 1], 0)
    elif site.op.name == "LpPool":
        site.attribute("p", [None, 1, 3], 2)
    elif (site.outputs or 1) > 1:
        site.attribute("storage_order", [None, 1], 0)


@SAMPLERS.of("GlobalAveragePool GlobalMaxPool")
def global_pool(site: Site) -> None:
    site.wish = site.wish.shaped(None)
    image(site, None)
