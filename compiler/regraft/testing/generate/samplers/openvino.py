"""OpenVINO's own ops. Where one takes its operands as an ONNX op does, that op's sampler serves."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regraft.dialects.openvino.ops import facts
from regraft.ir.types import DType
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.palette import partner_shape
from regraft.testing.generate.samplers import elementwise, layout, network, windows
from regraft.testing.generate.samplers.einsum import einsum
from regraft.testing.generate.samplers.factoring import factored_operand
from regraft.testing.generate.samplers.recipes import cycle, floats, ints, recipe
from regraft.testing.generate.sites import Sampler, Samplers, Site, Unfit, Wish, dims, like, only

SAMPLERS = Samplers()
SAMPLERS.update(Select=elementwise.where, Squeeze=layout.squeeze, Unsqueeze=layout.unsqueeze, Tile=layout.tile)
SAMPLERS.update(Concat=layout.concat, ShapeOf=layout.shape_of, Range=layout.range_, Einsum=einsum)
SAMPLERS.update(dict.fromkeys(facts.COMPARISONS, elementwise.comparison), ConvertLike=elementwise.cast_like)

_F32, _FLAG = only(DType.F32), [None, True, False]
_ON_INTEGERS_TOO = "Abs Negative Sign Identity Add Subtract Multiply Divide Minimum Maximum Mod FloorMod".split()
_REDUCED_INTEGERS = ["ReduceMax", "ReduceMin", "ReduceSum", "ReduceProd"]


def _typed(site: Site) -> Wish:
    """The site's wish, narrowed to the types that OpenVINO runs the op on."""
    name = site.op.name
    if "Logical" in name or name == "Xor":
        dtypes = only(DType.BOOL)
    elif name.startswith("Bitwise"):
        dtypes = only(DType.I32)
    else:
        dtypes = _F32 | only(DType.I32) if name in _ON_INTEGERS_TOO + _REDUCED_INTEGERS else _F32
    return attrs.evolve(site.wish, dtypes=dtypes & (site.wish.dtypes or dtypes) or dtypes, data=None)


@SAMPLERS.of(facts.UNARY | {"Swish", "IsNaN", "IsInf", "IsFinite"})
def unary(site: Site) -> None:
    name = site.op.name
    x = site.operand(0, _typed(site))
    if name == "Clamp":
        low = site.attribute("min", [0.0, -1.0, 1.0, -2.5, 3.0])
        site.attribute("max", [high for high in (6.0, 1.0, 2.0, 0.0, -0.5) if high >= low] or [low + 1])
    elif name == "Elu":
        site.attribute("alpha", [1.0, 0.5])
    elif name == "Gelu":
        site.attribute("approximation_mode", ["erf", "tanh"])
    elif name == "Round":
        site.attribute("mode", ["half_to_even", "half_away_from_zero"])
    elif name == "Swish" and site.has(1, 0.4):
        site.parameter(1, lambda draw: draw.pick((1.0, 2.0, 0.5)), x.dtype)


@SAMPLERS.of(facts.ARITHMETIC)
def arithmetic(site: Site) -> None:
    elementwise.broadcast(site, range(2), attrs.evolve(_typed(site), stored=0.04))
    if site.op.name == "Divide":
        site.attribute("m_pythondiv", _FLAG, True)


@SAMPLERS.of("PRelu")
def prelu(site: Site) -> None:
    x = site.operand(0, _typed(site).at_least(2))
    site.operand(1, like(x, site.draw.pick(((1,), dims(x, 2)[1:2])), "any"))


@SAMPLERS.of("Convert")
def convert(site: Site) -> None:
    wish, drawing = site.wish, site.drawing
    site.operand(0, Wish(only(drawing.dtype(site.draw, None, fresh=True)), wish.shape, wish.ranks, data=wish.data))
    site.attribute("destination_type", lambda draw: drawing.dtype(draw, wish.dtypes, fresh=True))


@SAMPLERS.of("FakeQuantize")
def fake_quantize(site: Site) -> None:
    x = site.operand(0, attrs.evolve(_typed(site), stored=0.4, style="weight"))
    shape = partner_shape(site.draw, site.palette, dims(x), grows=False, small=True)
    for index in range(1, 5):
        limits = (-1.0, 0.0, -2.5) if index % 2 else (1.0, 2.55, 0.7)
        site.parameter(index, lambda draw, own=limits: np.resize(draw.shuffled(own), shape), x.dtype)  # type: ignore[misc]
    site.attribute("levels", [256, 255, 16, 3])


@SAMPLERS.of("Transpose")
def transpose(site: Site) -> None:
    stated = site.stated(1)
    if perm := factored_operand(site, stated):
        site.parameter(1, lambda _: perm)
        return
    x = site.operand(0, site.wish.ranked(len(stated), len(stated)) if stated else site.wish.ranked(2))
    site.parameter(1, lambda draw: [] if draw.chance(0.08) else layout.permutation(draw, x))


@SAMPLERS.of("Reshape")
def reshape(site: Site) -> None:
    layout.reshape_operands(site, zero_copies=site.attribute("special_zero", [True, False]))


@SAMPLERS.of("Broadcast")
def broadcast(site: Site) -> None:
    layout.expand(site)
    site.attribute("mode", ["bidirectional", "bidirectional", "numpy"])


@SAMPLERS.of("Slice")
def slice_(site: Site) -> None:
    layout.slice_operands(site, axes_at=4, steps_at=3)


@SAMPLERS.of("StridedSlice")
def strided_slice(site: Site) -> None:
    shape = dims(site.operand(0, site.wish.ranked(1)), 1)
    steps = [1] * len(shape)
    if site.has(3):
        steps = site.parameter(3, lambda draw: [draw.weighted({1: 7, -1: 1, 2: 2}) for _ in shape])
    cuts = [layout.cut(site.draw.at(axis), *pair) for axis, pair in enumerate(zip(shape, steps, strict=False))]
    site.parameter(1, lambda _: [start for start, _ in cuts])
    site.parameter(2, lambda _: [end for _, end in cuts])
    for name in ("begin_mask", "end_mask"):
        site.attribute(name, lambda draw: [int(draw.chance(0.3)) for _ in shape])


def _axis(site: Site, index: int, rank: int) -> int:
    axis = int(np.ravel(site.parameter(index, lambda draw: site.signed(draw, draw.below(rank), rank)))[0])
    if not -rank <= axis < rank:
        raise Unfit(f"rank {rank} has no axis {axis}")
    return axis


@SAMPLERS.of("Gather")
def gather(site: Site) -> None:
    shape = dims(site.operand(0, Wish(site.wish.dtypes, ranks=range(site.rank_for(2), 5), stored=0.2)), 1)
    # No `batch_dims`: OpenVINO's own simplifications overlook it, and give results of another shape.
    layout.gather_indices(site, shape[_axis(site, 2, len(shape))])


@SAMPLERS.of("Split VariadicSplit")
def split(site: Site) -> None:
    count = site.outputs = site.outputs or site.stated("num_splits") or 2
    shape = [size * count for size in site.palette.shape(site.draw, max(site.rank_for(1), site.draw.pick((2, 1, 3))))]
    actual = dims(site.operand(0, site.wish.shaped(shape)), 1)
    length = actual[_axis(site, 1, len(actual))]
    if site.op.name == "Split":
        site.attribute("num_splits", [count])
    else:
        site.parameter(2, lambda draw: [*[1] * (count - 1), draw.pick((length - count + 1, -1))])


@SAMPLERS.of("Pad")
def pad(site: Site) -> None:
    x = site.operand(0, site.wish.ranked(1))
    shape = dims(x, 1)
    for index in (1, 2):

        def amounts(draw: Choices) -> list[int]:
            spared = 2 if len(shape) > 2 and not draw.chance(0.2) else 0
            return [0 if axis < spared else min(draw.pick((1, 0, 2)), size - 1) for axis, size in enumerate(shape)]

        site.parameter(index, amounts)
    if site.attribute("pad_mode", ["constant", "edge", "reflect"]) == "constant" and site.has(3):
        site.parameter(3, lambda draw: draw.pick((0.0, 1.0, 0.0, -2.5)), x.dtype)


@SAMPLERS.of("MatMul")
def matmul(site: Site) -> None:
    flips = [bool(site.attribute(name, _FLAG, False)) for name in ("transpose_a", "transpose_b")]
    site.wish = _typed(site)
    network.matrices(site, flips[0], flips[1], range(2 if any(flips) else 1, 5))


def _window(site: Site, channels: int | None = None) -> tuple[Any, list[int]]:
    """The image, and the sizes of a kernel for it."""
    site.wish = _typed(site)
    x = windows.image(site, windows.spatial_rank(site), channels)
    lengths, is_pool, is_transposed = dims(x)[2:], "Pool" in site.op.name, "Backprop" in site.op.name
    ones = [1] * len(lengths)

    def steps(draw: Choices) -> list[int]:
        return windows.per_axis(site, draw, len(lengths), (2, 1, 2, 3)) if draw.chance(0.35) else ones

    strides = site.attribute("strides", steps)
    dilations = ones if is_pool else site.attribute("dilations", lambda d: strides if d.chance(0.15) else steps(d))
    kernel = windows.kernel_sizes(site, lengths, strides, dilations)
    if is_pool:
        kernel = site.attribute("kernel", [kernel])
    automatic: list[str | None] = [None] * 7
    # Where a stride is longer than the kernel, the padding would be negative.
    if not is_transposed and all(step <= size for step, size in zip(strides, kernel, strict=False)):
        automatic += ["same_upper", "same_lower"]
    is_explicit = site.attribute("auto_pad", automatic, "explicit") == "explicit"
    if is_pool and is_explicit:
        site.attribute("rounding_type", [None, "ceil"], "floor")
    rooms = [size // 2 if is_pool or is_transposed else 2 for size in kernel]
    for name in ("pads_begin", "pads_end"):
        most = rooms if is_explicit and not site.draw.at(name).at("none").chance(0.4) else [0] * len(kernel)
        site.attribute(name, lambda draw, most=most: [min(draw.pick((1, 0, 2)), n) for n in most])  # type: ignore[misc]
    return x, kernel


@SAMPLERS.of("Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData")
def convolution(site: Site) -> None:
    name, goal = site.op.name, site.wish.shape
    grouping = windows.grouped_channels(site, 0.7) if "Group" in name else None
    x, kernel = _window(site, grouping and grouping[1])
    channels = dims(x)[1]
    groups = site.draw.pick([n for n in range(channels, 0, -1) if channels % n == 0]) if "Group" in name else 1
    groups = grouping[0] if grouping and channels == grouping[1] else groups
    made = max(goal[1] // groups, 1) if goal and len(goal) > 2 else site.palette.size(site.draw) or 1
    pair = (channels // groups, made) if "Backprop" in name else (made, channels // groups)
    shape = (groups, *pair, *kernel) if "Group" in name else (*pair, *kernel)
    site.operand(1, like(x, shape))


@SAMPLERS.of("MaxPool AvgPool")
def pool(site: Site) -> None:
    _window(site)
    if site.op.name == "AvgPool":
        site.attribute("exclude-pad", [True, False])


@SAMPLERS.of(facts.REDUCTIONS | {"MVN", "NormalizeL2"})
def reduction(site: Site) -> None:
    rank = len(dims(site.operand(0, Wish(_typed(site).dtypes, ranks=range(site.rank_for(1), 5))), 1))
    site.parameter(1, lambda draw: network.reduced_axes(site, draw, rank))
    if site.op.name in facts.REDUCTIONS:
        site.attribute("keep_dims", [True, False])
        return
    site.attribute("eps", [1e-3, 0.1])
    site.attribute("eps_mode", ["inside_sqrt", "outside_sqrt"] if site.op.name == "MVN" else ["add", "max"])
    if site.op.name == "MVN":
        site.attribute("normalize_variance", [True, False])


@SAMPLERS.of("Softmax LogSoftmax")
def along_axis(site: Site) -> None:
    site.axis(len(dims(site.operand(0, _typed(site).at_least(site.rank_for("axis"))), 1)))


@SAMPLERS.of("BatchNormInference")
def batch_norm(site: Site) -> None:
    x = site.operand(0, _typed(site).at_least(2))
    for index in range(1, 5):
        site.operand(index, like(x, dims(x, 2)[1:2], "positive" if index == 4 else "weight", stored=0.95))
    site.attribute("epsilon", [1e-5, 0.1])


def _on_f32(first: str, rest: Any = lambda: (), **choices: Any) -> Sampler:
    return recipe(first, rest, DType.F32, **choices)


def _bags(v: int) -> list[Any]:
    return [cycle(v, 5), ints(0, 2, 2), np.int64(0)]


def _segments(v: int) -> list[Any]:
    return [cycle(v, 5), ints(0, 0, 2, 2, 2), np.int64(4), np.int64(0)]


SAMPLERS.update(
    HardSigmoid=_on_f32("hw", lambda: [np.float32(0.2), np.float32(0.5)]),
    Selu=_on_f32("hw", lambda: [floats(1.67), floats(1.05)]),
    CumSum=_on_f32("hw", lambda a: [np.int64((1, 0, -1)[a % 3])], exclusive=[False, True], reverse=[False, True]),
    Roll=_on_f32("hw", lambda: [ints(1), ints(-1)]),
    TopK=_on_f32("hw", lambda h, w, k: [np.int64(min(h, w, k))], axis=[1, 0], mode=["max", "min"], sort=["value"]),
    GatherElements=_on_f32("hw", lambda h, w: [cycle(h, 2, w)], axis=[0]),
    GatherND=_on_f32("hw", lambda h: [cycle(h, 2, 1)]),
    ScatterUpdate=_on_f32("hw", lambda w: [ints(0), (1, w), np.int64(0)]),
    ScatterNDUpdate=_on_f32("hw", lambda w: [ints([0]), (1, w)]),
    DepthToSpace=_on_f32("n8hw", block_size=[2], mode=["blocks_first", "depth_first"]),
    SpaceToDepth=_on_f32("nc64", block_size=[2], mode=["blocks_first", "depth_first"]),
    GroupNormalization=_on_f32("n4hw", lambda: [(4,), (4,)], num_groups=[2, 1, 4], epsilon=[1e-5, 0.1]),
    ScaledDotProductAttention=_on_f32("bsd", lambda b, s, d, t: [(b, t, d), (b, t, d), (s, t)], causal=[False]),
    EmbeddingBagOffsets=_on_f32("vd", _bags, reduction=["sum", "mean"]),
    EmbeddingBagOffsetsSum=_on_f32("vd", _bags),
    EmbeddingBagPacked=_on_f32("vd", lambda v, b, k: [cycle(v, b, k)], reduction=["sum", "mean"]),
    EmbeddingBagPackedSum=_on_f32("vd", lambda v, b, k: [cycle(v, b, k)]),
    EmbeddingSegmentsSum=_on_f32("vd", _segments),
    EmbeddingSegmentsMean=_on_f32("vd", _segments),
)
