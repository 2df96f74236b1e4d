"""Type rules for ops that map, move or reduce elements. Each gets the node and its operands in their newest form.

A rule states what holds whenever the op succeeds. Where ONNX Runtime and the specification disagree, it says nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from regraft.dialects.onnx.io.types import DTYPES
from regraft.dialects.onnx.ops.schemas import ARITHMETIC, COMPARISONS, REDUCTIONS, UNARY
from regraft.dialects.onnx.ops.views import crop, permutation
from regraft.errors import ShapeError
from regraft.ir import shapes, sizes
from regraft.ir.inference import assume_positive
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims, axis_from_start, elements, numbers
from regraft.ir.sizes import Dim
from regraft.ir.types import ContainerType, DType, TensorType, Type

Optional = Value | None
Result = Type | Sequence[Type]
Rule = TypeVar("Rule", bound=Callable[..., Result])
RULES: dict[str, Callable[..., Result]] = {}


def infers(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def shaped(like: Value, shape: Dims | None) -> TensorType:
    return TensorType(like.dtype, shape)


def dims_of(value: Value, rank: int) -> Dims:
    """The shape of an operand that must have this rank."""
    if value.shape is not None and len(value.shape) != rank:
        raise ShapeError(f"{value} has {len(value.shape)} axes where {rank} are needed")
    return value.shape or (None,) * rank


def as_lengths(items: Sequence[Dim | None] | None) -> Dims | None:
    """Elements that are used as sizes. The op fails on a negative one."""
    if items is not None and any(isinstance(item, int) and item < 0 for item in items):
        raise ShapeError(f"a size is negative in {list(items)}")
    return None if items is None else tuple(items)


@infers(*UNARY, "Clip", "Softmax", "LogSoftmax", "Hardmax", "CumSum", "CumProd", "Trilu", "LRN", "LpNormalization")
@infers("InstanceNormalization", "GroupNormalization", "MeanVarianceNormalization", "ReverseSequence")
@infers("ScatterND", "ScatterElements", "Scatter", "RotaryEmbedding", "TensorScatter")
def _same(node: Node, x: Value, *_: Optional) -> Result:
    return x.type


@infers("Dropout")
def _dropout(node: Node, x: Value, *_: Optional) -> Result:
    return x.type, TensorType(DType.BOOL if node.version >= 10 else x.dtype, x.shape)


@infers("BatchNormalization")
def _batch_normalization(node: Node, x: Value, scale: Value, bias: Value, mean: Value, variance: Value) -> Result:
    return x.type, mean.type, variance.type, shaped(mean, None), shaped(variance, None)


@infers("LayerNormalization")
def _layer_normalization(node: Node, x: Value, *_: Optional) -> Result:
    if len(node.outputs) == 1:
        return x.type
    shape = x.shape
    if shape is not None:
        axis = axis_from_start(node.attribute("axis"), len(shape))
        shape = (*shape[:axis], *(1,) * (len(shape) - axis))
    statistic = TensorType(DTYPES.get(node.attribute("stash_type")), shape)
    return x.type, statistic, statistic


@infers("RMSNormalization")
def _rms_normalization(node: Node, x: Value, scale: Value) -> Result:
    return shaped(scale, x.shape)


@infers(*ARITHMETIC, "PRelu")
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


@infers("RandomNormal", "RandomUniform")
def _random(node: Node) -> Result:
    return TensorType(DTYPES.get(node.attribute("dtype")), as_lengths(node.attribute("shape")))


@infers("Multinomial")
def _multinomial(node: Node, x: Value) -> Result:
    shape = as_lengths((dims_of(x, 2)[0], node.attribute("sample_size")))
    return TensorType(DTYPES.get(node.attribute("dtype")), shape)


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


@infers("Size", "SequenceLength")
def _size(node: Node, x: Value) -> Result:
    return TensorType(DType.I64, ())


@infers("ConstantOfShape")
def _constant_of_shape(node: Node, shape: Value) -> Result:
    fill = node.attribute("value")
    return TensorType(fill.dtype if fill else DType.F32, as_lengths(elements(shape)))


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
    dims = list(shapes.reshaped(x.shape, target, zero_copies, lambda dim: assume_positive(node, dim)))
    if not zero_copies and -1 in target:
        # Beside a size of 0, ONNX Runtime finds the -1 from the sizes that are not 0, which need not cancel.
        wildcard = target.index(-1)
        others = dims[:wildcard] + dims[wildcard + 1 :]
        if not _cancel_when_empty(x.shape, others):
            dims[wildcard] = None
    return shaped(x, tuple(dims))


def _cancel_when_empty(shape: Dims | None, others: Sequence[Dim | None]) -> bool:
    """Whether none of the other sizes of a target can be 0, or those that can are just the ones of the input."""
    asked, given = (Counter(d for d in dims if d is None or not sizes.differ(d, 0)) for dims in (others, shape or ()))
    return not asked or (None not in asked and asked == given)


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
    known, added = numbers(axes), elements(axes)
    if x.shape is None or added is None:
        return shaped(x, None)
    return shaped(x, (None,) * (len(x.shape) + len(added)) if known is None else shapes.unsqueezed(x.shape, known))


@infers("Transpose")
def _transpose(node: Node, x: Value) -> Result:
    perm = permutation(node, x.rank)
    return shaped(x, None if perm is None else shapes.permuted(x.shape, perm))


@infers("Concat")
def _concat(node: Node, *parts: Value) -> Result:
    dtype = next((part.dtype for part in parts if part.dtype), None)
    if len({part.rank for part in parts}) > 1 and any(0 in (part.shape or ()) for part in parts):
        return TensorType(dtype)  # ONNX Runtime skips an empty part, whatever its rank
    return TensorType(dtype, shapes.concatenated([part.shape for part in parts], node.attribute("axis")))


@infers("Split")
def _split(node: Node, x: Value, split: Optional = None) -> Result:
    count = len(node.outputs)
    if x.shape is None:
        return [shaped(x, None)] * count
    axis = axis_from_start(node.attribute("axis", 0), len(x.shape))
    total = x.shape[axis]
    if split is not None:
        lengths = as_lengths(elements(split)) or (None,) * count
        if len(lengths) != count:
            raise ShapeError(f"{len(lengths)} lengths do not fit {count} outputs")
    elif node.attribute("num_outputs") is None:
        lengths = (total // count,) * count
    else:
        part = (total + (count - 1)) // count
        lengths = as_lengths([*(part,) * (count - 1), total - part * (count - 1)]) or ()
    return [shaped(x, (*x.shape[:axis], length, *x.shape[axis + 1 :])) for length in lengths]


@infers("Slice")
def _slice(node: Node, x: Value, *_: Optional) -> Result:
    cropped = crop(node, len(x.shape)) if x.shape else None
    if x.shape is None or cropped is None:
        return shaped(x, x.shape and (None,) * len(x.shape))
    dims: list[Dim | None] = list(x.shape)
    for axis, cut in cropped.cuts.items():
        span = shapes.slice_span(x.shape[axis], *cut)
        dims[axis] = None if span is None else span[1]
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
    return shaped(x, shapes.broadcast_shapes([x.shape, as_lengths(elements(shape))]))


@infers("Tile")
def _tile(node: Node, x: Value, repeats: Value) -> Result:
    if x.shape is None:
        return shaped(x, None)
    times = repeats.sizes if repeats.sizes and len(repeats.sizes) == len(x.shape) else (None,) * len(x.shape)
    return shaped(x, as_lengths([None if n is None else dim * n for dim, n in zip(x.shape, times, strict=True)]))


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
        length = x.shape[axis_from_start(axis, rank)]
        dims[axis] = None if begin is None or end is None else length + begin + end
    return shaped(x, as_lengths(dims))


@infers(*REDUCTIONS)
def _reduce(node: Node, x: Value, axes: Optional = None) -> Result:
    known, keep = () if axes is None else numbers(axes), bool(node.attribute("keepdims"))
    if known == () and node.attribute("noop_with_empty_axes"):
        return x.type
    if x.shape == () and known:
        return shaped(x, None)  # ONNX Runtime lets a scalar have any axis
    if x.shape is None or known is None:
        return shaped(x, (None,) * len(x.shape) if keep and x.shape is not None else None)
    return shaped(x, shapes.reduced(x.shape, known or range(len(x.shape)), keep))


@infers("ArgMax", "ArgMin")
def _arg_reduce(node: Node, x: Value) -> Result:
    keep = bool(node.attribute("keepdims"))
    return TensorType(DType.I64, shapes.reduced(x.shape, [node.attribute("axis")], keep) if x.shape else None)


@infers("TopK")
def _top_k(node: Node, x: Value, k: Value) -> Result:
    dims: list[Dim | None] = list(x.shape or ())
    if dims:
        dims[axis_from_start(node.attribute("axis"), len(dims))] = k.sizes[0] if k.sizes else None
    shape = as_lengths(dims) or None
    return shaped(x, shape), TensorType(DType.I64, shape)


@infers("NonZero")
def _non_zero(node: Node, x: Value) -> Result:
    return TensorType(DType.I64, (x.rank or None, None))


@infers("Compress")
def _compress(node: Node, x: Value, condition: Value) -> Result:
    return shaped(x, _selected(x, node.attribute("axis")))


@infers("Unique")
def _unique(node: Node, x: Value) -> Result:
    return [shaped(x, _selected(x, node.attribute("axis"))), *[TensorType(DType.I64, (None,))] * 3]


def _selected(x: Value, axis: int | None) -> Dims | None:
    """The shape of some of the slices along an axis; without an axis, of some of the elements."""
    if axis is None or x.shape is None:
        return (None,) if axis is None else None
    axis = axis_from_start(axis, len(x.shape))
    return (*x.shape[:axis], None, *x.shape[axis + 1 :])


@infers("OneHot")
def _one_hot(node: Node, indices: Value, depth: Value, values: Value) -> Result:
    if indices.shape is None:
        return shaped(values, None)
    axis = axis_from_start(node.attribute("axis"), len(indices.shape) + 1)
    count = depth.sizes[0] if depth.sizes else None
    return shaped(values, as_lengths((*indices.shape[:axis], count, *indices.shape[axis:])))


@infers("SequenceConstruct", "SplitToSequence")
def _sequence_of(node: Node, x: Value, *_: Optional) -> Result:
    return ContainerType("sequence", shaped(x, None))


@infers("SequenceEmpty")
def _empty_sequence(node: Node) -> Result:
    return ContainerType("sequence", TensorType(DTYPES.get(node.attribute("dtype"), DType.F32)))


@infers("SequenceInsert", "SequenceErase")
def _changed_sequence(node: Node, sequence: Value, *_: Optional) -> Result:
    return sequence.type


@infers("SequenceAt", "ConcatFromSequence")
def _from_sequence(node: Node, sequence: Value, *_: Optional) -> Result:
    element = sequence.type.element if isinstance(sequence.type, ContainerType) else None
    return TensorType(element.dtype if isinstance(element, TensorType) else None)


@infers("OptionalHasElement")
def _has_element(node: Node, *_: Optional) -> Result:
    return TensorType(DType.BOOL, ())
