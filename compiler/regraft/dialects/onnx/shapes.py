"""Type rules for the ops that real exports use. Each gets the node and its operands in their newest form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from regraft.dialects.onnx.facts import ARITHMETIC, COMPARISONS, REDUCTIONS, UNARY
from regraft.dialects.onnx.types import DTYPES
from regraft.dialects.onnx.views import view
from regraft.errors import ShapeError
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Crop, Permute
from regraft.ir.inference import assume_positive
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims, axis_from_start, elements, numbers, unify
from regraft.ir.sizes import Dim, at_least
from regraft.ir.types import DType, TensorType, Type

Optional = Value | None
Result = Type | Sequence[Type] | None  # None: ask onnx
Rule = TypeVar("Rule", bound=Callable[..., Result])
RULES: dict[str, Callable[..., Result]] = {}


def infers(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def shaped(like: Value, shape: Dims | None) -> TensorType:
    return TensorType(like.dtype, shape)


def _lengths(items: Sequence[Dim | None] | None) -> Dims | None:
    """Elements that are used as sizes. The op fails on a negative one."""
    if items is not None and any(isinstance(item, int) and item < 0 for item in items):
        raise ShapeError(f"a size is negative in {list(items)}")
    return None if items is None else tuple(items)


@infers(*UNARY, "Clip", "Softmax", "LogSoftmax", "Hardmax", "CumSum", "Trilu", "LRN", "LpNormalization", "PRelu")
@infers("InstanceNormalization", "GroupNormalization", "MeanVarianceNormalization", "ReverseSequence")
@infers("ScatterND", "ScatterElements", "Scatter", "RotaryEmbedding", "TensorScatter")
def _same(node: Node, x: Value, *_: Optional) -> Result:
    return x.type


@infers("Dropout")
def _dropout(node: Node, x: Value, *_: Optional) -> Result:
    return x.type, TensorType(DType.BOOL if node.version >= 10 else x.dtype, x.shape)


@infers("BatchNormalization", "LayerNormalization")
def _normalization(node: Node, x: Value, *_: Optional) -> Result:
    return x.type if len(node.outputs) == 1 else None


@infers("RMSNormalization")
def _rms_normalization(node: Node, x: Value, scale: Value) -> Result:
    return shaped(scale, x.shape)


@infers(*ARITHMETIC)
def _arithmetic(node: Node, *operands: Value) -> Result:
    first = operands[0]
    dtype = first.dtype or (None if node.op == "Pow" else operands[-1].dtype)
    shape = shapes.broadcast_shapes([value.shape for value in operands])
    return first.type if dtype is first.dtype and shape is first.shape else TensorType(dtype, shape)


@infers(*COMPARISONS, "IsNaN", "IsInf")
def _comparison(node: Node, *operands: Value) -> Result:
    return TensorType(DType.BOOL, shapes.broadcast_shapes([value.shape for value in operands]))


@infers("Where")
def _where(node: Node, condition: Value, a: Value, b: Value) -> Result:
    return TensorType(a.dtype or b.dtype, shapes.broadcast_shapes([condition.shape, a.shape, b.shape]))


@infers("Cast")
def _cast(node: Node, x: Value) -> Result:
    return TensorType(DTYPES.get(node.attribute("to")), x.shape)


@infers("CastLike")
def _cast_like(node: Node, x: Value, like: Value) -> Result:
    return shaped(like, x.shape)


@infers("RandomNormalLike", "RandomUniformLike", "Bernoulli", "EyeLike")
def _like(node: Node, x: Value) -> Result:
    return TensorType(DTYPES.get(node.attribute("dtype"), x.dtype), x.shape)


@infers("QuantizeLinear")
def _quantize(node: Node, x: Value, scale: Value, zero: Optional = None) -> Result:
    return TensorType(zero.dtype if zero else DTYPES.get(node.attribute("output_dtype"), DType.U8), x.shape)


@infers("DequantizeLinear")
def _dequantize(node: Node, x: Value, scale: Value, zero: Optional = None) -> Result:
    return TensorType(DTYPES.get(node.attribute("output_dtype"), scale.dtype), x.shape)


@infers("DynamicQuantizeLinear")
def _dynamic_quantize(node: Node, x: Value) -> Result:
    return TensorType(DType.U8, x.shape), TensorType(DType.F32, ()), TensorType(DType.U8, ())


@infers("Shape")
def _shape(node: Node, x: Value) -> Result:
    length = None if x.shape is None else len(x.shape[node.attribute("start", 0) : node.attribute("end")])
    return TensorType(DType.I64, (length,))


@infers("Size")
def _size(node: Node, x: Value) -> Result:
    return TensorType(DType.I64, ())


@infers("ConstantOfShape")
def _constant_of_shape(node: Node, shape: Value) -> Result:
    fill = node.attribute("value")
    return TensorType(fill.dtype if fill else DType.F32, _lengths(elements(shape)))


@infers("Range")
def _range(node: Node, start: Value, limit: Value, step: Value) -> Result:
    known = [value.sizes[0] if value.sizes else None for value in (start, limit, step)]
    return TensorType(start.dtype or limit.dtype, (shapes.range_length(*known),))


@infers("Reshape")
def _reshape(node: Node, x: Value, shape: Value) -> Result:
    target = elements(shape)
    if target is None:
        return shaped(x, None)
    zero_copies = not node.attribute("allowzero")
    return shaped(x, shapes.reshaped(x.shape, target, zero_copies, lambda dim: assume_positive(node, dim)))


@infers("Flatten")
def _flatten(node: Node, x: Value) -> Result:
    if x.shape is None:
        return shaped(x, (None, None))
    axis = node.attribute("axis")
    return shaped(x, (sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])))


@infers("Squeeze")
def _squeeze(node: Node, x: Value, axes: Optional = None) -> Result:
    # An empty list of axes means "none" to some runtimes and "all" to others.
    if x.shape is None or (axes is not None and not numbers(axes)):
        return shaped(x, None)
    return shaped(x, shapes.squeezed(x.shape, numbers(axes)))


@infers("Unsqueeze")
def _unsqueeze(node: Node, x: Value, axes: Value) -> Result:
    known = numbers(axes)
    return shaped(x, None if x.shape is None or known is None else shapes.unsqueezed(x.shape, known))


@infers("Transpose")
def _transpose(node: Node, x: Value) -> Result:
    moved = view(node)
    return shaped(x, shapes.permuted(x.shape, moved.perm) if isinstance(moved, Permute) else None)


@infers("Concat")
def _concat(node: Node, *parts: Value) -> Result:
    dtype = next((part.dtype for part in parts if part.dtype), None)
    return TensorType(dtype, shapes.concatenated([part.shape for part in parts], node.attribute("axis")))


@infers("Split")
def _split(node: Node, x: Value, split: Optional = None) -> Result:
    count = len(node.outputs)
    if x.shape is None:
        return [shaped(x, None)] * count
    axis = axis_from_start(node.attribute("axis", 0), len(x.shape))
    total = x.shape[axis]
    if split is not None:
        lengths = _lengths(numbers(split) or elements(split)) or (None,) * count
    elif node.attribute("num_outputs") is None:
        lengths = (total // count,) * count
    else:
        part = (total + (count - 1)) // count
        lengths = (*(part,) * (count - 1), total - part * (count - 1))
    return [shaped(x, (*x.shape[:axis], length, *x.shape[axis + 1 :])) for length in lengths]


@infers("Slice")
def _slice(node: Node, x: Value, *_: Optional) -> Result:
    crop = view(node)
    if x.shape is None or not isinstance(crop, Crop):
        return shaped(x, x.shape and (None,) * len(x.shape))
    dims: list[Dim | None] = list(x.shape)
    for axis, cut in crop.cuts.items():
        span = shapes.slice_span(x.shape[axis], *cut)
        dims[axis] = span and span[1]
    return shaped(x, tuple(dims))


@infers("Gather")
def _gather(node: Node, x: Value, indices: Value) -> Result:
    if x.shape is None or indices.shape is None:
        return shaped(x, None)
    axis = axis_from_start(node.attribute("axis"), len(x.shape))
    return shaped(x, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@infers("GatherElements")
def _gather_elements(node: Node, x: Value, indices: Value) -> Result:
    return shaped(x, indices.shape)


@infers("GatherND")
def _gather_nd(node: Node, x: Value, indices: Value) -> Result:
    if x.shape is None or not indices.shape or not isinstance(depth := indices.shape[-1], int):
        return shaped(x, None)
    return shaped(x, (*indices.shape[:-1], *x.shape[node.attribute("batch_dims", 0) + depth :]))


@infers("Expand")
def _expand(node: Node, x: Value, shape: Value) -> Result:
    return shaped(x, shapes.broadcast_shapes([x.shape, _lengths(elements(shape))]))


@infers("Tile")
def _tile(node: Node, x: Value, repeats: Value) -> Result:
    if x.shape is None:
        return shaped(x, None)
    times = repeats.sizes if repeats.sizes and len(repeats.sizes) == len(x.shape) else (None,) * len(x.shape)
    return shaped(x, tuple(None if n is None else dim * n for dim, n in zip(x.shape, times, strict=True)))


@infers("Pad")
def _pad(node: Node, x: Value, pads: Value, fill: Optional = None, axes: Optional = None) -> Result:
    if x.shape is None:
        return shaped(x, None)
    rank = len(x.shape)
    padded = range(rank) if axes is None else numbers(axes)
    if padded is None:
        return shaped(x, (None,) * rank)
    amounts = pads.sizes or (None,) * (2 * len(padded))
    if len(amounts) != 2 * len(padded):
        raise ShapeError(f"{len(amounts)} pads do not fit {len(padded)} axes")
    dims: list[Dim | None] = list(x.shape)
    for axis, begin, end in zip(padded, amounts, amounts[len(padded) :], strict=False):
        dims[axis] = None if begin is None or end is None else x.shape[axis_from_start(axis, rank)] + begin + end
    return shaped(x, tuple(dims))


@infers(*REDUCTIONS)
def _reduce(node: Node, x: Value, axes: Optional = None) -> Result:
    known, keep = () if axes is None else numbers(axes), bool(node.attribute("keepdims"))
    if known == () and node.attribute("noop_with_empty_axes"):
        return x.type
    if x.shape is None or known is None:
        return shaped(x, (None,) * len(x.shape) if keep and x.shape is not None else None)
    return shaped(x, shapes.reduced(x.shape, known or range(len(x.shape)), keep))


@infers("ArgMax", "ArgMin")
def _arg_reduce(node: Node, x: Value) -> Result:
    keep = bool(node.attribute("keepdims"))
    return TensorType(DType.I64, None if x.shape is None else shapes.reduced(x.shape, [node.attribute("axis")], keep))


@infers("TopK")
def _top_k(node: Node, x: Value, k: Value) -> Result:
    dims: list[Dim | None] = list(x.shape or ())
    if dims:
        dims[axis_from_start(node.attribute("axis"), len(dims))] = k.sizes[0] if k.sizes else None
    return shaped(x, tuple(dims) or None), TensorType(DType.I64, tuple(dims) or None)


@infers("NonZero")
def _non_zero(node: Node, x: Value) -> Result:
    return TensorType(DType.I64, (x.rank or None, None))


@infers("MatMul")
def _matmul(node: Node, a: Value, b: Value) -> Result:
    return TensorType(a.dtype or b.dtype, shapes.multiplied(a.shape, b.shape))


@infers("MatMulInteger")
def _matmul_integer(node: Node, a: Value, b: Value, *_: Optional) -> Result:
    return TensorType(DType.I32, shapes.multiplied(a.shape, b.shape))


@infers("Gemm")
def _gemm(node: Node, a: Value, b: Value, c: Optional = None) -> Result:
    if a.rank not in (None, 2) or b.rank not in (None, 2) or (c is not None and (c.rank or 0) > 2):
        raise ShapeError("Gemm takes matrices")
    left = (a.shape or (None, None))[:: -1 if node.attribute("transA") else 1]
    right = (b.shape or (None, None))[:: -1 if node.attribute("transB") else 1]
    return TensorType(a.dtype or b.dtype, shapes.multiplied(left, right))


def _per_axis(node: Node, name: str, default: int, count: int) -> Any:
    items = node.attribute(name) or (default,) * count
    if len(items) != count:
        raise ShapeError(f"{name} has {len(items)} entries where {count} are needed")
    return items


def _windows(node: Node, lengths: Dims, kernel: Sequence[Dim | None]) -> Dims:
    count = len(kernel)
    if len(lengths) != count:
        raise ShapeError(f"the input has {len(lengths)} spatial axes and the kernel {count}")
    strides, dilations = _per_axis(node, "strides", 1, count), _per_axis(node, "dilations", 1, count)
    mode = node.attribute("auto_pad", "NOTSET")
    pads = (0,) * (2 * count) if mode == "VALID" else _per_axis(node, "pads", 0, 2 * count)
    dims: list[Dim | None] = []
    for axis, (length, stride) in enumerate(zip(lengths, strides, strict=True)):
        if length is None or stride < 1 or (node.attribute("ceil_mode") and stride > 1):
            dims.append(None)
        elif mode.startswith("SAME"):
            dims.append((length + (stride - 1)) // stride if dilations[axis] == 1 else None)
        else:
            size = shapes.window_count(length, kernel[axis], stride, dilations[axis], pads[axis] + pads[count + axis])
            # Where the window is larger than the input, ONNX Runtime's pools round towards zero instead of failing.
            if size is not None and node.op.endswith("Pool") and stride > 1 and not at_least(size, 1):
                reach = length + pads[axis] + pads[count + axis] - dilations[axis] * (kernel[axis] - 1) - 1  # type: ignore[operator]
                size = sizes.maximum(reach, 0) // stride + 1 if at_least(reach, 1 - stride) else None
            dims.append(size)
    return tuple(dims)


@infers("Conv", "ConvInteger")
def _conv(node: Node, x: Value, w: Value, bias: Optional = None, *_: Optional) -> Result:
    dtype = DType.I32 if node.op == "ConvInteger" else x.dtype or w.dtype
    if w.shape is None:
        return TensorType(dtype, x.shape and (x.shape[0], *(None,) * (len(x.shape) - 1)))
    shape = (None,) * len(w.shape) if x.shape is None else x.shape
    if len(w.shape) < 3 or len(shape) < 3:
        raise ShapeError("a convolution needs three or more axes")
    unify(shape[1], w.shape[1] * node.attribute("group"))
    if node.op == "Conv" and bias is not None and bias.shape is not None:
        unify(w.shape[0], sizes.product(bias.shape))
    return TensorType(dtype, (shape[0], w.shape[0], *_windows(node, shape[2:], w.shape[2:])))


@infers("ConvTranspose")
def _conv_transpose(node: Node, x: Value, w: Value, bias: Optional = None) -> Result:
    if w.shape is None or len(w.shape) < 3:
        return shaped(x, None)
    count = len(w.shape) - 2
    shape = x.shape if x.shape and len(x.shape) == count + 2 else (None,) * (count + 2)
    strides, dilations = _per_axis(node, "strides", 1, count), _per_axis(node, "dilations", 1, count)
    pads, extra = _per_axis(node, "pads", 0, 2 * count), _per_axis(node, "output_padding", 0, count)
    dims: list[Dim | None] = [None] * count
    if node.attribute("output_shape"):
        dims = list(node.attribute("output_shape")[-count:])
    elif node.attribute("auto_pad") == "NOTSET":
        for i, length in enumerate(shape[2:]):
            reach = dilations[i] * (w.shape[2 + i] - 1) + 1 + extra[i] - pads[i] - pads[count + i]
            dims[i] = None if length is None else strides[i] * (length - 1) + reach
    return TensorType(x.dtype or w.dtype, (shape[0], w.shape[1] * node.attribute("group"), *dims))


@infers("MaxPool", "AveragePool", "LpPool")
def _pool(node: Node, x: Value) -> Result:
    kernel = node.attribute("kernel_shape")
    given = x.shape or (None,) * (len(kernel) + 2)
    if node.attribute("ceil_mode") and all(isinstance(dim, int) for dim in given[2:]):
        return None
    shape = (*given[:2], *_windows(node, given[2:], kernel))
    return shaped(x, shape), TensorType(DType.I64, shape)


@infers("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def _global_pool(node: Node, x: Value) -> Result:
    return shaped(x, x.shape and (*x.shape[:2], *(1,) * (len(x.shape) - 2)))


@infers("Resize", "Upsample")
def _resize(node: Node, x: Value, *rest: Optional) -> Result:
    scales, target = (rest[0], None) if node.op == "Upsample" or node.version < 11 else (*rest, None, None, None)[1:3]
    if x.shape is None:
        return shaped(x, None)
    rank = len(x.shape)
    axes = [axis_from_start(axis, rank) for axis in node.attribute("axes", range(rank))]
    lengths: Sequence[Dim | None] = [None] * len(axes)
    if target is not None and target.shape != (0,):
        if target.sizes and node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch":
            lengths = target.sizes
    elif scales and scales.const and node.attribute("coordinate_transformation_mode") != "tf_crop_and_resize":
        lengths = [_scaled(x.shape[a], s) for a, s in zip(axes, scales.const.array.ravel().tolist(), strict=False)]
    changed = dict.fromkeys(axes) | dict(zip(axes, lengths, strict=False))
    return shaped(x, tuple(changed.get(axis, dim) for axis, dim in enumerate(x.shape)))


def _scaled(length: Dim, scale: float) -> Dim | None:
    """Runtimes multiply in float32, so only factors that cannot round count."""
    numerator, denominator = scale.as_integer_ratio() if 0 < scale < 1024 else (0, 0)
    return length * numerator // denominator if 0 < denominator <= 16 else None


@infers("LSTM", "GRU", "RNN")
def _recurrent(node: Node, x: Value, *_: Optional) -> Result:
    steps, batch = x.shape[:2] if x.shape and len(x.shape) == 3 else (None, None)
    directions, hidden = 2 if node.attribute("direction") == "bidirectional" else 1, node.attribute("hidden_size")
    if node.attribute("layout"):
        return None
    state = shaped(x, (directions, batch, hidden))
    return shaped(x, (steps, directions, batch, hidden)), state, state


@infers("Attention")
def _attention(node: Node, q: Value, k: Value, v: Value, *_: Optional) -> Result:
    if len(node.outputs) > 1 or not q.shape or not v.shape:
        return None
    if len(q.shape) == 4:
        return shaped(q, (*q.shape[:3], v.shape[-1]))
    heads, groups = node.attribute("q_num_heads"), node.attribute("kv_num_heads")
    return shaped(q, (*q.shape[:2], v.shape[-1] // groups * heads if heads and groups else None))
