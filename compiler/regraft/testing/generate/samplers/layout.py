"""Ops that move, select or describe elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from regraft.ir.dialect import Permute
from regraft.ir.nodes import Value
from regraft.ir.types import DType
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import Dims, cast, generator, partner_shape
from regraft.testing.generate.samplers.factoring import factored_operand, spelled_permutations
from regraft.testing.generate.samplers.resizing import resize
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, like, only

SAMPLERS = Samplers(Resize=resize)
_FAR = 2**63 - 1


def _origin(value: Value) -> Dims | None:
    """The shape before the node that made the value."""
    earlier = value.producer and value.producer.inputs and value.producer.inputs[0]
    return dims(earlier) if earlier else None


def permutation(draw: Choices, x: Value) -> list[int]:
    axes = list(range(len(dims(x))))
    view = x.producer and x.producer.view
    related = {"inverse": 4, "again": 2} if isinstance(view, Permute) else {}
    kind = draw.weighted({"any": 3, "last two": 2, "rotated": 2} | related)
    if kind == "rotated":  # it moves every axis, and is seldom its own inverse
        return axes[1:] + axes[:1]
    if isinstance(view, Permute) and kind in ("inverse", "again"):
        return list(view.perm) if kind == "again" else [view.perm.index(axis) for axis in axes]
    return axes[:-2] + axes[:-3:-1] if kind == "last two" else draw.shuffled(axes)


@SAMPLERS.of("Transpose")
def transpose(site: Site) -> None:
    wish, stated = site.wish, site.stated("perm")
    if perm := factored_operand(site, stated):
        site.attribute("perm", [perm])
        return
    if not stated and (spelled := spelled_permutations(site)) and site.draw.at("spelled").chance(0.3):
        stated = site.attribute("perm", spelled)
        site.conditions = {**site.conditions, "perm": list(stated)}
    if wish.shape is not None and len(wish.shape) == len(stated or wish.shape):
        axes = list(range(len(wish.shape)))
        swap = axes[:-2] + axes[:-3:-1]
        perm = site.attribute("perm", lambda draw: draw.pick((swap, draw.shuffled(axes), None)) or None, axes[::-1])
        site.operand(0, wish.shaped([wish.shape[list(perm).index(axis)] for axis in axes]))
        return
    x = site.operand(0, wish.ranked(len(stated), len(stated)) if stated else wish.ranked(site.draw.pick((2, 3, 1))))
    site.attribute("perm", lambda draw: None if draw.chance(0.12) else permutation(draw, x) or None)


def regrouped(draw: Choices, shape: Dims) -> list[int]:
    """Another shape with as many elements."""
    sizes = list(shape)
    for _ in range(draw.weighted({1: 5, 2: 3, 0: 1.5})):
        kind, at = draw.pick(("merge", "split", "one", "shuffle", "squeeze", "flat")), draw.below(max(len(sizes), 1))
        if kind == "merge" and len(sizes) > 1:
            at = min(at, len(sizes) - 2)
            sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
        elif kind == "split" and sizes and len(sizes) < 5:
            factor = next((n for n in (2, 3, 5) if sizes[at] % n == 0), 1)
            sizes[at : at + 1] = [factor, sizes[at] // factor]
        elif kind == "one" and len(sizes) < 5:
            sizes.insert(draw.below(len(sizes) + 1), 1)
        elif kind == "squeeze":
            sizes = [size for size in sizes if size != 1]
        else:
            sizes = [math.prod(sizes)] if kind == "flat" else draw.shuffled(sizes)
    return sizes


def reshape_operands(site: Site, zero_copies: bool) -> None:
    wish, stated = site.wish, site.stated(1)
    goal = wish.shape
    if isinstance(stated, list | tuple):
        shape = tuple(size if size > 0 else site.palette.size(site.draw) for size in stated)
        kept = max((axis + 1 for axis, size in enumerate(stated) if size == 0), default=0)
        x = site.operand(0, wish.shaped([*shape[:kept], *regrouped(site.draw, shape[kept:])]))
    else:
        x = site.operand(0, wish.shaped(wish.source or (None if goal is None else regrouped(site.draw, goal))))
    shape, origin = dims(x), _origin(x)
    if goal is None and x.producer and x.producer.inputs:
        goal = site.drawing.merged.get(x.producer.inputs[0])

    def offer(draw: Choices) -> list[int]:
        if goal is not None and math.prod(goal) == math.prod(shape):
            target = list(goal)
        elif origin is not None and math.prod(origin) == math.prod(shape) and draw.chance(0.3):
            target = list(origin)
        else:
            target = regrouped(draw, shape)
            target = [1] * (wish.ranks.start - len(target)) + target
        if zero_copies and draw.chance(0.35):
            target = [0 if shape[axis : axis + 1] == (size,) else size for axis, size in enumerate(target)]
        if target and 0 not in shape and draw.chance(0.35):
            target[draw.below(len(target))] = -1
        return target

    site.parameter(1, offer)


@SAMPLERS.of("Reshape")
def reshape(site: Site) -> None:
    literal = site.op.dialect == "onnx" and site.attribute("allowzero", [None, None, 1], 0)
    reshape_operands(site, zero_copies=not literal)


@SAMPLERS.of("Flatten")
def flatten(site: Site) -> None:
    goal = site.wish.shape
    if goal is not None and len(goal) == 2 and site.stated("axis") in (None, 1):
        site.operand(0, site.wish.shaped([goal[0], *(regrouped(site.draw, goal[1:]) or [1])]))
        site.attribute("axis", [None, 1], 1)
    else:
        rank = len(dims(site.operand(0, Wish(site.wish.dtypes, ranks=range(site.rank_for("axis"), 6))), 1))
        site.attribute(
            "axis", lambda draw: draw.pick((None, rank, *[site.signed(draw, draw.below(rank), rank)] * 3)), 1
        )


def _with_ones(shape: Dims, axes: Any) -> list[int]:
    sizes, rank = list(shape), len(shape) + len(axes)
    for axis in sorted(axis % rank for axis in axes):
        sizes.insert(axis, 1)
    return sizes


def _listed(stated: Any) -> list[int] | None:
    return None if stated is None else np.ravel(stated).tolist()


@SAMPLERS.of("Squeeze")
def squeeze(site: Site) -> None:
    draw, wish = site.draw, site.wish
    rest = (
        site.palette.shape(draw, max(draw.pick((1, 2, 3, 0)), wish.ranks.start)) if wish.shape is None else wish.shape
    )
    axes = _listed(site.stated(1)) or draw.shuffled(range(len(rest) + 1))[: draw.pick((1, 1, 2))]
    shape = dims(site.operand(0, wish.shaped(_with_ones(rest, axes))))
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    if site.has(1, 0.8):
        if not ones:
            raise Unfit("no axis has the size 1")
        site.parameter(
            1, lambda d: [site.signed(d, axis, len(shape)) for axis in (d.some(ones) if d.chance(0.4) else ones)]
        )


@SAMPLERS.of("Unsqueeze")
def unsqueeze(site: Site) -> None:
    wish, stated = site.wish, _listed(site.stated(1))
    ones = [axis for axis, size in enumerate(wish.shape or ()) if size == 1]
    if wish.shape and ones:
        axes = [axis % len(wish.shape) for axis in stated or site.draw.some(ones)]
        rest = [size for axis, size in enumerate(wish.shape) if axis not in axes]
        data = None if wish.data is None or wish.data.size != math.prod(rest) else wish.data.reshape(rest)
        site.operand(0, Wish(wish.dtypes, tuple(rest), data=data))
        site.parameter(1, lambda draw: [site.signed(draw, axis, len(axes) + len(rest)) for axis in axes])
        return
    lowest = max(site.rank_for(1) - len(stated or [0]), wish.ranks.start - 1, 0)
    x = site.operand(0, Wish(wish.dtypes, ranks=range(lowest, max(lowest + 1, 5))))
    rank, origin = len(dims(x)), _origin(x) or ()

    def offer(draw: Choices) -> list[int]:
        count = len(origin) - rank if len(origin) > rank and not draw.chance(0.2) else draw.pick((1, 1, 2))
        axes = draw.shuffled(range(rank + count))[:count]
        earlier = x.producer.operands[1:2] if x.producer and len(origin) == rank + count else ()
        if earlier and earlier[0] and earlier[0].const and earlier[0].shape == (count,) and draw.chance(0.5):
            axes = [int(axis) % len(origin) for axis in earlier[0].const.array]
        return [site.signed(draw, axis, rank + count) for axis in axes]

    site.parameter(1, offer)


@SAMPLERS.of("Expand")
def expand(site: Site) -> None:
    draw, wish, stated = site.draw, site.wish, _listed(site.stated(1))
    goal = tuple(stated) if stated is not None else wish.shape
    if goal is None:
        goal = site.palette.shape(draw, max(draw.pick((2, 1, 3, 4)), wish.ranks.start))
    shape = dims(site.operand(0, wish.shaped(partner_shape(draw, site.palette, goal, False, small=draw.chance(0.6)))))
    try:
        full = np.broadcast_shapes(shape, goal)
    except ValueError:
        full = partner_shape(draw, site.palette, shape)
    site.parameter(1, lambda d: partner_shape(d, site.palette, full) if d.chance(0.3) else full)


@SAMPLERS.of("Tile")
def tile(site: Site) -> None:
    stated = _listed(site.stated(1))
    shape = dims(site.operand(0, site.wish.ranked(len(stated), len(stated)) if stated else site.wish.ranked(1, 4)), 1)
    site.parameter(1, lambda draw: [_repeats(site, draw) for _ in shape])


def _repeats(site: Site, draw: Choices) -> int:
    usual = draw.weighted({1: 8, 2: 3, 3: 1, 0: 0.2})
    return site.palette.amount(draw, [usual]) if usual > 1 else usual


def cut(draw: Choices, length: int, step: int) -> tuple[int, int]:
    """A start and an end, in any of their spellings."""
    kind = draw.weighted({"part": 6, "whole": 3, "any": 1})
    if kind == "any":
        return draw.between(-length - 1, length + 1), draw.between(-length - 1, length + 1)
    low, high = 0, length
    if kind == "part":
        low = draw.below(max(length, 1))
        high = length - draw.below(max(length - low, 1))
    if step < 0:
        start = draw.pick((high - 1, high - 1 - length))
        return start, (low - 1 if low else draw.pick((-_FAR, -length - 1)))
    if high == length:
        end = draw.pick((length, _FAR, length + 3, 2**31 - 1))
    else:
        end = high - length if draw.chance(0.3) else high
    start = low - length if draw.chance(0.3) else low
    return start, end


def slice_operands(site: Site, axes_at: int, steps_at: int) -> None:
    starts = _listed(site.stated(1)) or _listed(site.stated(2))
    x = site.operand(0, site.wish.ranked(max(site.rank_for(axes_at), len(starts or ()))))
    shape, draw = dims(x, 1), site.draw
    rank = len(shape)
    axes = list(range(len(starts) if starts else draw.between(1, rank)))
    if site.has(axes_at, 0.85):

        def offer(d: Choices) -> list[int]:
            chosen = d.shuffled(range(rank))[: len(starts)] if starts else d.some(range(rank))
            return [site.signed(d, axis, rank) for axis in chosen]

        axes = _listed(site.parameter(axes_at, offer)) or []
    steps = [1] * len(axes)
    if site.drawing.slices_with_steps and (steps_at < axes_at or site.has(steps_at)):
        steps = site.parameter(steps_at, lambda d: [d.weighted({1: 7, -1: 2, 2: 2, -2: 0.5, 3: 0.5}) for _ in axes])
    if len(steps) != len(axes) or not all(-rank <= axis < rank for axis in axes):
        raise Unfit("the operands of a Slice do not fit")
    cuts = [cut(draw.at(f"cut{i}"), shape[axis], steps[i]) for i, axis in enumerate(axes)]
    site.parameter(1, lambda _: [start for start, _ in cuts])
    site.parameter(2, lambda _: [end for _, end in cuts])


@SAMPLERS.of("Slice")
def slice_(site: Site) -> None:
    slice_operands(site, axes_at=3, steps_at=4)


@SAMPLERS.of("Concat")
def concat(site: Site) -> None:
    wish, count = site.wish, site.count()
    if wish.data is not None and wish.data.ndim == 1:
        site.attribute("axis", [0])
        for index, piece in enumerate(np.array_split(wish.data, count)):
            site.operand(index, Wish(wish.dtypes, piece.shape, stored=0.7, data=piece))
        return
    first, *others = site.in_order(range(count))
    if wish.shape:
        axis = site.axis(len(wish.shape))
        lengths = [len(piece) for piece in np.array_split(np.arange(wish.shape[axis]), count)]
        x = site.operand(first, wish.shaped([*wish.shape[:axis], lengths.pop(0), *wish.shape[axis + 1 :]]))
    else:
        x = site.operand(first, wish.ranked(site.rank_for("axis")))
        rank = len(dims(x, 1))
        inner = x.producer and x.producer.attributes.get("axis")
        if isinstance(inner, int) and "axis" not in site.conditions and site.draw.chance(0.5):
            site.conditions = {**site.conditions, "axis": inner}
        axis = site.axis(rank)
        lengths = [site.draw.weighted({dims(x)[axis]: 5, -1: 4, 0: 1}) for _ in others]
    shape = dims(x, axis + 1)
    for index, length in zip(others, lengths, strict=True):
        size = site.palette.size(site.draw.at(index)) if length < 0 else length
        site.operand(index, like(x, [*shape[:axis], size, *shape[axis + 1 :]], "any", stored=0.2))


@SAMPLERS.of("Split")
def split(site: Site) -> None:
    stated = _listed(site.stated(1))
    count = len(stated or ()) or site.outputs or site.stated("num_outputs") or site.several()
    rank = len(site.wish.shape or ()) or max(site.draw.pick((2, 1, 3)), site.rank_for("axis"), site.wish.ranks.start)
    axis, wanted = site.axis(rank, 0), list(site.wish.shape or site.palette.shape(site.draw, rank))
    wanted[axis] = sum(stated) if stated else wanted[axis] * count
    may_be_uneven = site.opset >= 18 and not stated and wanted[axis] > count > 1
    wanted[axis] -= may_be_uneven and site.draw.at("short").chance(0.25)
    length = dims(site.operand(0, site.wish.shaped(wanted)), axis + 1)[axis]
    site.outputs = count
    if site.has(1):

        def offer(draw: Choices) -> Any:
            uneven = draw.chance(0.5)
            marks = sorted(draw.below(length + 1) if uneven else length * i // count for i in range(1, count))
            return np.diff([0, *marks, length])

        site.parameter(1, offer)
    elif length % count and not may_be_uneven:
        raise Unfit("the parts would be uneven")
    else:
        site.attributes["num_outputs"] = count


def indices(site: Site, draw: Choices, shape: Dims, length: int) -> Any:
    if length == 0:
        raise Unfit("nothing can be picked from an empty axis")
    from_end = 2 if site.drawing.counts_from_end else 0
    kind = draw.weighted({"any": 5, "negative": from_end, "ascending": 2, "last": from_end})
    if kind == "last":
        return -1 - np.arange(math.prod(shape)).reshape(shape) % length
    if kind == "ascending":
        return (np.arange(math.prod(shape)).reshape(shape) + draw.below(2)) % length
    return generator("indices", draw.below(8)).integers(-length if kind == "negative" else 0, length, shape)


def gather_indices(site: Site, length: int) -> None:
    def offer(draw: Choices) -> Any:
        shape = draw.weighted({(): 4, (1,): 2, (2,): 2, (length,): 2, (2, 3): 1, (0, 0): 1})
        shape = (site.palette.size(draw) or 1,) if shape == (0, 0) else shape
        return indices(site, draw, shape if site.wish.data is None else site.wish.data.shape, length)

    site.parameter(1, offer, site.draw.weighted({DType.I64: 5, DType.I32: 1}))


@SAMPLERS.of("Gather")
def gather(site: Site) -> None:
    shape = dims(site.operand(0, Wish(site.wish.dtypes, ranks=range(site.rank_for("axis"), 5), stored=0.2)), 1)
    gather_indices(site, shape[site.axis(len(shape), 0)])


@SAMPLERS.of("GatherElements ScatterElements")
def by_element(site: Site) -> None:
    x = site.operand(0, site.wish.at_least(site.rank_for("axis")))
    shape, draw = dims(x, 1), site.draw
    axis, gathers = site.axis(len(shape), 0), site.op.name == "GatherElements"
    may_repeat = gathers or _scatter_reduction(site, x) != "none"
    is_free = not gathers or site.wish.shape is None
    picked = [draw.between(min(size, 1), size) if is_free and draw.chance(0.15) else size for size in shape]
    if is_free:
        picked[axis] = site.palette.size(draw) if may_repeat else draw.between(min(shape[axis], 1), shape[axis])

    def offer(own: Choices) -> Any:
        if may_repeat:
            return indices(site, own, tuple(picked), shape[axis])
        noise = generator("indices", own.below(8)).random([*picked[:axis], shape[axis], *picked[axis + 1 :]])
        from_end = own.chance(0.3) and site.drawing.counts_from_end
        return noise.argsort(axis).take(range(picked[axis]), axis) - shape[axis] * from_end

    site.parameter(1, offer, draw.weighted({DType.I64: 5, DType.I32: 1}))
    if not gathers:
        site.operand(2, like(x, picked, stored=0.2))


@SAMPLERS.of("GatherND ScatterND")
def by_row(site: Site) -> None:
    x = site.operand(0, site.wish.at_least(1))
    shape, gathers = dims(x, 1), site.op.name == "GatherND"
    if 0 in shape:
        raise Unfit("nothing can be picked from an empty axis")
    batch = site.attribute("batch_dims", [None, None, 1] if len(shape) > 1 else [None], 0) if gathers else 0
    may_repeat = gathers or _scatter_reduction(site, x) != "none"

    def offer(draw: Choices) -> Any:
        depths = len(shape) - batch
        indexed = shape[batch : batch + 1 + draw.below(depths, [2] + [1] * (depths - 1))]
        total = math.prod(indexed)
        counts = draw.weighted({(total,): 2, (1,): 1, (2,): 2, (3,): 2, (2, 2): 1, (): 0.5})
        counts = (*shape[:batch], *(counts if may_repeat or math.prod(counts) <= total else (total,)))
        flat = generator("indices", draw.below(8)).choice(total, counts, replace=may_repeat)
        if not draw.chance(0.6):
            flat = (np.arange(math.prod(counts)).reshape(counts) + draw.below(2)) % total
        rows = np.stack(np.unravel_index(flat, indexed), -1)
        return rows - np.array([size * draw.at("from end").at(axis).chance(0.2) for axis, size in enumerate(indexed)])

    rows = np.shape(site.parameter(1, offer))
    if not gathers and rows:
        site.operand(2, like(x, (*rows[:-1], *shape[rows[-1] :]), stored=0.2))


def _scatter_reduction(site: Site, x: Value) -> Any:
    # ONNX Runtime has no such kernel for float16, and runs the node only between neighbours that it widens.
    newer = ["max", "min"] if site.opset >= 18 else []
    return site.attribute("reduction", [None] if x.dtype is DType.F16 else [None, "add", "mul", *newer], "none")


@SAMPLERS.of("Pad")
def pad(site: Site) -> None:
    stated = _listed(site.stated(1))
    x = site.operand(0, site.wish.ranked(len(stated) // 2, len(stated) // 2) if stated else site.wish.ranked(1))
    shape = dims(x, 1)
    axes = list(range(len(shape)))
    mode = site.attribute(
        "mode", [None, "constant", None, "edge", "reflect", *["wrap"] * (site.opset >= 19)], "constant"
    )
    if site.opset >= 18 and site.has(3, 0.2):
        axes = site.parameter(3, lambda d: [site.signed(d, axis, len(shape)) for axis in d.some(axes[2:] or axes)])
    if mode != "constant" and 0 in shape:
        raise Unfit("an empty axis has no edge")

    def offer(draw: Choices) -> list[int]:
        kind = draw.weighted({"spatial": 8, "all": 2, "none": 1.5, "crops": 1.5, "even": 2})
        amounts = (1, 0, 2, -1) if kind == "crops" and mode == "constant" else (1, 0, 2)
        if kind == "none":
            unpadded = len(shape)
        elif kind != "all" and len(shape) > 2:
            unpadded = 2  # the batch and the channels
        else:
            unpadded = 0
        pads = [0 if axis % len(shape) < unpadded else site.palette.amount(draw, amounts, 40) for axis in axes * 2]
        if kind == "even":
            pads = pads[: len(axes)] * 2
        rooms = [max(shape[axis] - 1, 0) for axis in axes * 2]
        if mode in ("reflect", "wrap"):
            return [min(amount, room) for amount, room in zip(pads, rooms, strict=True)]
        return [max(amount, -(room // 2)) for amount, room in zip(pads, rooms, strict=True)]  # a crop leaves something

    site.parameter(1, offer)
    if site.has(2, 0.5):
        site.parameter(2, lambda draw: draw.weighted({0.0: 4, 1.0: 2, -2.5: 1, -math.inf: 0.5, 1e-9: 0.3}), x.dtype)


@SAMPLERS.of("Shape Size")
def shape_of(site: Site) -> None:
    data = site.wish.data
    if data is not None and data.ndim == 1 and ((data >= 0) & (data < 200)).all():
        site.operand(0, Wish(shape=tuple(data.tolist())))
        return
    rank = len(dims(site.operand(0, Wish(ranks=range(1, 5)))))
    if site.op.dialect == "onnx" and site.draw.chance(0.3):
        site.attribute("start", [None, 1, -1, -rank], 0)
        site.attribute("end", [None, -1, 2, rank])


@SAMPLERS.of("ConstantOfShape")
def constant_of_shape(site: Site) -> None:
    wish = site.wish
    site.parameter(0, lambda d: site.palette.shape(d, d.between(1, 3)) if wish.shape is None else wish.shape)
    dtype = site.drawing.dtype(site.draw, wish.dtypes)
    fills = [cast([number], dtype) for number in (0, 1, 2.5)]
    site.attribute("value", [None, *fills] if dtype is DType.F32 else fills)


@SAMPLERS.of("Range")
def range_(site: Site) -> None:
    dtype = site.drawing.dtype(site.draw, (site.wish.dtypes or only(DType.I64)) & only(DType.I64, DType.I32, DType.F32))
    for index, options in enumerate(((0, 1, -2, 5), (4, 3, 0, -3), (1, 2, -1))):
        site.parameter(index, lambda draw, options=options: draw.pick(options), dtype)  # type: ignore[misc]


@SAMPLERS.of("Trilu")
def trilu(site: Site) -> None:
    dims(site.operand(0, site.wish.at_least(2)), 2)
    site.attribute("upper", [None, 0, 1], 1)
    if site.has(1):
        site.parameter(1, lambda draw: draw.pick((0, 1, -1)))


@SAMPLERS.of("DepthToSpace SpaceToDepth")
def blocks(site: Site) -> None:
    size = site.attribute("blocksize", lambda draw: site.palette.amount(draw, (2, 2, 1, 3, 4), 16))
    n, c, h, w = site.palette.shape(site.draw, 4)
    deep = site.op.name == "DepthToSpace"
    site.operand(0, site.wish.shaped((n, c * size * size, h, w) if deep else (n, c, h * size, w * size)))
    if deep:
        site.attribute("mode", [None, "CRD"], "DCR")
