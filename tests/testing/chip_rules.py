"""Rules of the kind that chip teams write, each in a right and a wrong form. None has examples.

`slip` switches the one mistake on. The passes are `chip-right` and `chip-wrong`.
"""

import math
import types

import numpy as np

from regraft import Const, Decline, DType, Pass, Var, per_channel, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ir

TILE = 48
_RULES = {False: [], True: []}
x = Var("x", dtype=DType.F32)
image = Var("x", dtype=DType.F32, rank=4)
bias = Const("b", optional=True)


def twins(pattern, numerics):
    def add(function):
        for slip, rules in _RULES.items():
            twin = types.FunctionType(function.__code__, function.__globals__)
            twin.__kwdefaults__ = {"slip": slip}
            rules.append(rule(pattern, numerics=numerics)(twin))

    return add


def need(condition, reason):
    if not condition:
        raise Decline(reason)


def fixed(value):
    need(value.shape and all(isinstance(size, int) and size > 0 for size in value.shape), "the shape is not fixed")
    return list(value.shape)


def explicit_pads(node):
    need(node.attribute("auto_pad") == "NOTSET", "the padding is automatic")
    return list(node.attribute("pads") or [0] * 4)


@twins(op.Conv(x, Const("w"), bias).named("conv"), "rounding")
def split_groups(x, w, b, conv, *, slip):
    """The slip deals the bias out in turns."""
    groups, width = conv.attribute("group"), w.shape[1]
    need(groups > 1 and width > 1, "it is dense or depthwise")
    biases = [None] * groups if b is None else [b[g::groups] for g in range(groups)] if slip else np.split(b, groups)
    parts = [
        conv.with_inputs(x[:, g * width : (g + 1) * width], own, biases[g], group=1)
        for g, own in enumerate(np.split(w, groups))
    ]
    return op.Concat(*parts, axis=1)


@twins(op.ConvTranspose(image, Const("w")).named("layer") * Const("s"), "rounding")
def scale_transposed_groups(x, w, s, layer, *, slip):
    """The slip deals the input channels out to the groups in turns."""
    groups = layer.attribute("group")
    scales = per_channel(s, layer.output, 1).reshape(groups, -1)
    need((np.abs(scales) < 50).all() and (np.abs(scales) > 0.01).all(), "the scale is extreme")
    rows = np.tile(scales, (len(w) // groups, 1)) if slip else np.repeat(scales, len(w) // groups, axis=0)
    return layer.with_inputs(x, w * rows[:, :, None, None])


@twins(op.ConvTranspose(image, Const("w"), bias, group=1).named("layer"), "rounding")
def transposed_as_shuffle(x, w, b, layer, *, slip):
    """The slip repeats the bias in the order of the other mode."""
    size = w.shape[2]
    need(size > 1 and w.shape[3] == size and layer.attribute("strides") == (size, size), "the windows overlap")
    need(not any(explicit_pads(layer)) and not any(layer.attribute("output_padding") or ()), "it is padded")
    need(max(layer.attribute("dilations") or [1]) == 1 and not layer.attribute("output_shape"), "it is dilated")
    spread = None if b is None else np.tile(b, size * size) if slip else np.repeat(b, size * size)
    return op.DepthToSpace(op.Conv(x, w.reshape(len(w), -1).T[:, :, None, None], spread), blocksize=size, mode="CRD")


@twins(op.AveragePool(image, ceil_mode=0).named("pool"), "rounding")
def pool_as_depthwise(x, pool, *, slip):
    """The slip looks only at the padding in front."""
    channels, kernel, pads = fixed(x)[1], pool.attribute("kernel_shape"), explicit_pads(pool)
    need(pool.attribute("count_include_pad") or not any(pads[:2] if slip else pads), "the padding is not counted")
    w = np.full((channels, 1, *kernel), 1 / math.prod(kernel), np.float32)
    steps = {name: pool.attribute(name) for name in ("strides", "dilations")}
    return op.Conv(x, w, group=channels, pads=pads, **steps)


@twins(op.GlobalAveragePool(image), "rounding")
def halve_wide_pool(x, *, slip):
    """The slip weighs the halves of an odd width alike."""
    width = fixed(x)[3]
    need(width > 24, "it fits")
    half = width // 2
    share = 0.5 if slip else half / width
    return op.GlobalAveragePool(x[..., :half]) * share + op.GlobalAveragePool(x[..., half:]) * (1 - share)


@twins(op.Einsum(x, Var("y")).named("node"), "rounding")
def einsum_as_matmul(x, y, node, *, slip):
    """The slip forgets that a result which is not spelled out has its letters in the order of the alphabet."""
    terms, arrow, result = node.attribute("equation").replace(" ", "").partition("->")
    a, b = terms.split(",")
    need(len(a) == len(b) == 2 and a[1] == b[0] and len({*a, *b}) == 3, "it is no plain product")
    need(x.shape and y.shape and x.shape[1] == y.shape[0], "it may broadcast")
    kept = a[0] + b[1]
    result = result if arrow else kept if slip else "".join(sorted(kept))
    need(sorted(result) == sorted(kept), "it sums more")
    return x @ y if result == kept else op.Transpose(x @ y, perm=[1, 0])


@twins(op.Einsum(x).named("node"), "exact")
def einsum_as_transpose(x, node, *, slip):
    """The slip inverts the permutation."""
    source, _, result = node.attribute("equation").replace(" ", "").partition("->")
    need(source.isalpha() and len(set(source)) == len(source) and sorted(source) == sorted(result), "it does more")
    return op.Transpose(x, perm=[*map(result.index, source)] if slip else [*map(source.index, result)])


def regrouping(perm):
    return op.Reshape(op.Transpose(op.Reshape(image, Const("s")).named("split"), perm=perm), Const("t")).named("merge")


@twins(regrouping([0, 1, 4, 2, 5, 3]), "exact")
def pixel_shuffle(x, split, merge, *, slip):
    """The slip takes the other mode."""
    (n, c, h, w), parts = fixed(x), fixed(split.output)
    size = parts[2]
    need(size > 1 and parts == [n, c // size**2, size, size, h, w], "it splits something else")
    need(fixed(merge.output) == [n, parts[1], h * size, w * size], "it merges something else")
    return op.DepthToSpace(x, blocksize=size, mode="DCR" if slip else "CRD")


@twins(regrouping([0, 2, 1, 3, 4]), "exact")
def channel_shuffle(x, split, merge, *, slip):
    """The slip exchanges the number of groups and their width."""
    (n, c, h, w), parts = fixed(x), fixed(split.output)
    need([parts[0], *parts[3:]] == [n, h, w] and fixed(merge.output) == [n, c, h, w], "it is no shuffle of channels")
    return op.Gather(x, np.arange(c).reshape(parts[2 if slip else 1], -1).T.ravel(), axis=1)


def is_plain(layer):
    is_usual = not any(layer.attribute(name) for name in ("clip", "layout", "input_forget"))
    return is_usual and layer.attribute("activations") in (None, ("Tanh", "Tanh"))


@twins(op.LSTM(x, Const("w"), Const("r"), bias).named("layer").outputs(3, optional=True), "rounding")
def unroll_lstm(x, w, r, b, layer, *, slip):
    """The slip leaves the outputs of a reversed layer in the order in which they were computed."""
    (steps, batch, _), size = fixed(x), r.shape[2]
    need(steps <= 4 and len(w) == 1 and is_plain(layer), "it is long or unusual")
    is_reversed = layer.attribute("direction") == "reverse"
    h = c = np.zeros((batch, size), np.float32)
    states = []
    for step in range(steps)[:: -1 if is_reversed else 1]:
        gates = x[step] @ w[0].T + op.MatMul(h, r[0].T) + (0 if b is None else b.reshape(2, -1).sum(0))
        i, o, f, g = (gates[:, n * size : (n + 1) * size] for n in range(4))
        c = op.Sigmoid(f) * c + op.Sigmoid(i) * op.Tanh(g)
        h = op.Sigmoid(o) * op.Tanh(c)
        states.append(h[None, None])
    return [op.Concat(*states[:: -1 if is_reversed and not slip else 1], axis=0), h[None], c[None]]


@twins(
    op.GRU(x, Const("w"), Const("r"), bias, direction="bidirectional").named("layer").outputs(2, optional=True),
    "rounding",
)
def split_directions(x, w, r, b, layer, *, slip):
    """The slip drops `linear_before_reset`."""
    need(is_plain(layer), "it is unusual")
    kept = {name: layer.attribute(name) for name in ("hidden_size", "linear_before_reset")[: 1 if slip else 2]}
    halves = [
        op.GRU(x, w[[n]], r[[n]], None if b is None else b[[n]], direction=direction, **kept).outputs(2)
        for n, direction in enumerate(("forward", "reverse"))
    ]
    return [op.Concat(halves[0][n], halves[1][n], axis=1 - n) for n in range(2)]


def widened(value):
    return op.Cast(value, to=DType.I32)


@twins(op.MatMulInteger(Var("x", dtype=DType.U8), Const("w", dtype=DType.I8), Const("p", rank=0), Const("q")), "exact")
def integer_product(x, w, p, q, *, slip):
    """The slip subtracts the weight's zero point in eight bits."""
    return (widened(x) - int(p)) @ ((w - q) if slip else (w.astype(np.int32) - q)).astype(np.int32)


@twins(op.ConvInteger(Var("x", rank=4), Const("w"), Const("p"), Const("q", rank=0), group=1).named("conv"), "exact")
def pad_channels(x, w, p, q, conv, *, slip):
    """The slip pads the weight with 0, not with its zero point."""
    missing = -w.shape[1] % 16
    need(missing and w.shape[1] > 8, "it is aligned, or too narrow to gain")
    wider = np.pad(w, [(0, 0), (0, missing), (0, 0), (0, 0)], constant_values=0 if slip else q)
    return conv.with_inputs(op.Pad(x, [0, 0, 0, 0, 0, missing, 0, 0]), wider, p, q)


@twins(op.QuantizeLinear(x, Const("s", rank=0), Const("z", dtype=DType.I8)), "exact")
def quantize_by_hand(x, s, z, *, slip):
    """The slip adds the zero point before it rounds."""
    steps = op.Round(x / s + float(z.item())) if slip else op.Round(x / s) + float(z.item())
    return op.Cast(op.Clip(steps, -128.0, 127.0), to=DType.I8)


@twins(op.Resize(image, None, Const("scales"), mode="nearest").named("node"), "exact")
def resize_as_gather(x, scales, node, *, slip):
    """The slip takes any way of rounding for the usual one."""
    need(node.attribute("axes") is None and scales.tolist() == [1, 1, 2, 2], "it does not double the image")
    usual = {"half_pixel": "round_prefer_floor", "asymmetric": "floor"}.get(
        node.attribute("coordinate_transformation_mode")
    )
    need(usual and (slip or node.attribute("nearest_mode") == usual), "it picks other neighbours")
    rows, columns = (np.arange(2 * size) // 2 for size in fixed(x)[2:])
    return op.Gather(op.Gather(x, rows, axis=2), columns, axis=3)


@twins(op.TopK(x, Const("k"), axis=-1).named("top").outputs(2), "exact")
def top_in_two_rounds(x, k, top, *, slip):
    """The slip takes the wrong offset for the second part of an odd width."""
    width = fixed(x)[-1]
    half = width // 2
    need(width > 64 and 2 * k.item() < half and top.attribute("sorted", 1), "it fits, or too much is kept")
    (a, i), (b, j) = (top.with_inputs(part, k).outputs(2) for part in (x[..., :half], x[..., half:]))
    values, places = top.with_inputs(op.Concat(a, b, axis=-1), k).outputs(2)
    return [values, op.GatherElements(op.Concat(i, j + (width - half if slip else half), axis=-1), places, axis=-1)]


@twins(op.ScatterND(x, Const("at", rank=2), Var("new"), reduction="add"), "rounding")
def scatter_as_gather(x, at, new, *, slip):
    """The slip overlooks that a row may be named twice."""
    length = fixed(x)[0]
    rows = at.ravel() % length
    need(at.shape[1] == 1 and len(rows) and (slip or len(set(rows)) == len(rows)), "it does not add to separate rows")
    source = np.full(length, len(rows))
    source[rows] = np.arange(len(rows))
    return x + op.Gather(op.Concat(new, np.zeros([1, *fixed(x)[1:]], np.float32), axis=0), source, axis=0)


@twins(op.GatherND(x, Const("at"), batch_dims=0), "exact")
def gather_from_flat(x, at, *, slip):
    """The slip wraps negative indices only after it has combined them."""
    shape, depth = fixed(x), at.shape[-1]
    strides = [math.prod(shape[axis + 1 : depth]) for axis in range(depth)]
    flat = np.asarray((at if slip else at % shape[:depth]) @ strides) % math.prod(shape[:depth])
    return op.Gather(op.Reshape(x, [-1, *shape[depth:]]), flat, axis=0)


@twins(op.CumSum(x, Const("axis", rank=0), reverse=0).named("node"), "rounding")
def tiled_running_sum(x, axis, node, *, slip):
    """The slip carries over only the tile before, which shows from the third tile on."""
    width = fixed(x)[-1]
    need(axis % x.rank == x.rank - 1 and width > TILE, "it fits")
    parts = [node.with_inputs(x[..., :TILE], axis)]
    for start in range(TILE, width, TILE):
        carried = op.ReduceSum(x[..., start - TILE if slip else 0 : start], [-1])
        parts.append(node.with_inputs(x[..., start : start + TILE], axis) + carried)
    return op.Concat(*parts, axis=-1)


@twins(ir.GroupConvolution(image, Const("w")).named("conv"), "rounding")
def undilate_groups(x, w, conv, *, slip):
    """The slip overlooks the padding in front."""
    down, across = steps = conv.attribute("dilations")
    need(down * across > 1 and conv.attribute("strides") == steps, "it does not stride as it dilates")
    need(not conv.attribute("auto_pad").startswith("same"), "the padding is automatic")
    need(not any(conv.attribute("pads_end")) and (slip or not any(conv.attribute("pads_begin"))), "it is padded")
    return conv.with_inputs(x[:, :, ::down, ::across], w, strides=[1, 1], dilations=[1, 1])


@twins(op.Resize(image, Var("roi", optional=True), Const("scales"), mode="linear").named("resize"), "rounding")
def halving_as_pool(x, scales, resize, *, slip):
    """The slip overlooks antialias."""
    shape = fixed(x)
    need(scales.tolist() == [1, 1, 0.5, 0.5] and resize.attribute("axes", None) is None, "it does not halve")
    need(shape[2] % 2 == 0 and shape[3] % 2 == 0, "a size is odd")
    need(resize.attribute("coordinate_transformation_mode") == "half_pixel", "the grid is another")
    need(slip or not resize.attribute("antialias", 0), "it filters")
    return op.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])


@twins(ir.Convolution(image + Const("c"), Const("w")).named("conv"), "rounding")
def shift_after_convolution(x, c, w, conv, *, slip):
    """The slip looks at the stated padding and not at `auto_pad`."""
    shift = per_channel(c, x, 1)
    need(np.abs(shift).max() < 300 and np.abs(w).max() < 100, "the numbers are extreme")
    need(not any(conv.attribute("pads_begin") + conv.attribute("pads_end")), "it is padded")
    need(slip or not conv.attribute("auto_pad").startswith("same"), "it is padded")
    return conv.with_inputs(x, w) + np.einsum("oihw,i->o", w, shift)[:, None, None]


@twins(ir.MaxPool(image, auto_pad="explicit").named("pool"), "exact")
def pool_rounding_down(x, pool, *, slip):
    """The slip fills up the last window with zeros."""
    need(pool.attribute("rounding_type") == "ceil", "it rounds down")
    before, after, kernel, strides = map(pool.attribute, ("pads_begin", "pads_end", "kernel", "strides"))
    rows = list(zip(fixed(x)[2:], before, after, kernel, strides, strict=True))
    more = [(k - n - a - b) % s for n, a, b, k, s in rows]
    need(any(more) and not any(after), "the windows fit, or the end is padded")
    need(all(m < k for m, k in zip(more, kernel, strict=True)), "a window is empty")
    fill = np.float32(0 if slip else -np.inf)
    return pool.with_inputs(ir.Pad(x, [0] * 4, [0, 0, *more], fill, pad_mode="constant"), rounding_type="floor")


@twins(op.Resize(image, None, None, Const("sizes", shape=[4]), mode="nearest").named("resize"), "exact")
def sizes_as_scales(x, sizes, resize, *, slip):
    """The slip overlooks that the aspect ratio may be kept."""
    shape = fixed(x)
    need(not (sizes % shape).any() and resize.attribute("axes", None) is None, "a factor is not whole")
    need(slip or resize.attribute("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect ratio")
    return resize.with_inputs(x, None, (sizes // shape).astype(np.float32), keep_aspect_ratio_policy=None)


PASSES = [Pass("chip-right", _RULES[False]), Pass("chip-wrong", _RULES[True])]
