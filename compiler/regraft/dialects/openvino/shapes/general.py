"""Type rules. Each gets a node with a fitting number of inputs, and returns None for what it does not know."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from regraft.dialects.openvino.io import types
from regraft.dialects.openvino.io.attributes import write_attribute
from regraft.dialects.openvino.ops import facts, views
from regraft.errors import ShapeError
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Crop
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims, elements, numbers
from regraft.ir.sizes import Dim
from regraft.ir.types import DType, TensorType

Rule: TypeAlias = Callable[..., TensorType | Sequence[TensorType] | None]
RULES: dict[str, Rule] = {}


def _rule(names: str | Iterable[str]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split() if isinstance(names, str) else names, rule))
        return rule

    return register


def _one_type(node: Node, values: Iterable[Value]) -> DType | None:
    dtypes = dict.fromkeys(value.dtype for value in values if value.dtype)
    if len(dtypes) > 1:
        raise ShapeError(f"{node.op} needs inputs of one type, not {' and '.join(map(str, dtypes))}")
    return next(iter(dtypes), None)


def _stated(node: Node, name: str, default: DType | None = None) -> DType | None:
    dtype = node.attribute(name, default)
    return dtype if isinstance(dtype, DType) else None


def _any_sizes(rank: int | None) -> Dims | None:
    return None if rank is None else (None,) * rank


def _number(value: Value) -> int | None:
    found = numbers(value)
    return found[0] if found is not None and len(found) == 1 else None


def _element(value: Value) -> Dim | None:
    return value.sizes[0] if value.sizes is not None and len(value.sizes) == 1 else None


def _broadcast(node: Node, values: Sequence[Value]) -> Dims | None:
    mode = node.attribute("auto_broadcast")
    if mode == "numpy":
        return shapes.broadcast_shapes([value.shape for value in values])
    return values[0].shape if mode == "none" else None


@_rule(facts.UNARY)
@_rule("Assign BatchNormInference CumSum FakeConvert GRN GroupNormalization HardSigmoid LRN LogSoftmax MVN NormalizeL2")
@_rule("PRelu Reverse ReverseSequence Roll Selu ShuffleChannels SliceScatter Softmax Swish")
@_rule("ScatterElementsUpdate ScatterNDUpdate ScatterUpdate")
def _like_first(node: Node, x: Value, *others: Value) -> TensorType:
    if node.op == "BatchNormInference" and node.version < 5:
        return TensorType(x.dtype)  # its order of inputs differs between files
    return TensorType(x.dtype, x.shape)


@_rule(facts.ARITHMETIC | facts.COMPARISONS)
def _binary(node: Node, a: Value, b: Value) -> TensorType:
    dtype = _one_type(node, (a, b))
    return TensorType(DType.BOOL if node.op in facts.COMPARISONS else dtype, _broadcast(node, (a, b)))


@_rule("FakeQuantize")
def _fake_quantize(node: Node, x: Value, *limits: Value) -> TensorType:
    return TensorType(x.dtype, x.shape)


@_rule("IsFinite IsInf IsNaN")
def _test(node: Node, x: Value) -> TensorType:
    return TensorType(DType.BOOL, x.shape)


@_rule("Select")
def _select(node: Node, condition: Value, a: Value, b: Value) -> TensorType:
    if condition.dtype not in (None, DType.BOOL):
        raise ShapeError(f"the condition of Select is {condition.dtype}, not bool")
    return TensorType(_one_type(node, (a, b)), _broadcast(node, (a, b, condition)))


@_rule("Convert ConvertLike")
def _convert(node: Node, x: Value, like: Value | None = None) -> TensorType:
    return TensorType(like.dtype if like else _stated(node, "destination_type"), x.shape)


@_rule("ShapeOf")
def _shape_of(node: Node, x: Value) -> TensorType:
    return TensorType(_stated(node, "output_type", DType.I64), (x.rank,))


@_rule("NonZero")
def _non_zero(node: Node, x: Value) -> TensorType:
    return TensorType(_stated(node, "output_type"), (x.rank or None, None))


@_rule("ReadValue")
def _read_value(node: Node, initial: Value | None = None) -> TensorType:
    """The state may have any shape that the variable allows, whatever that of its initial value."""
    shape = node.attribute("variable_shape")
    own = TensorType(None, initial.shape if initial else None) if shape is None else _variable(shape)
    dtype = _stated(node, "variable_type") or (initial.dtype if initial else None)
    if node.graph.model.open_sizes:  # variables are reshaped along with the inputs
        return TensorType(dtype, own.shape and _any_sizes(len(own.shape)))
    return TensorType(dtype, types.numbers_only(own).shape)


def _variable(shape: Any) -> TensorType:
    return TensorType(None, types.read_shape(write_attribute(shape)))


@_rule("Reshape")
def _reshape(node: Node, x: Value, shape: Value) -> TensorType:
    target = elements(shape)
    if target is None or shape.shape == ():
        return TensorType(x.dtype)
    if target.count(-1) > 1:
        raise ShapeError("a Reshape can work out only one size")
    if _is_relaxed(node, x, shape):
        target = (None,) * len(target)
    # With no elements to place, OpenVINO accepts a 0 beside a -1, so no size is known to be positive.
    if -1 in target and x.shape is not None and 0 in x.shape:
        return TensorType(x.dtype, _any_sizes(len(target)))
    return TensorType(x.dtype, shapes.reshaped(x.shape, target, node.attribute("special_zero"), lambda _: None))


def _is_relaxed(node: Node, x: Value, target: Value) -> bool:
    """Whether OpenVINO rewrites the target when it reshapes the model: a constant one of a vector or a MatMul."""
    if not node.graph.model.open_sizes or isinstance(shapes.element_count(x.shape), int):
        return False
    given = numbers(target)
    if given is None or min(given, default=0) < 1:
        return False
    return len(given) == 1 or (len(given) == 2 and any(reader.op == "MatMul" for reader in node.output.consumers))


@_rule("Squeeze")
def _squeeze(node: Node, x: Value, axes: Value | None = None) -> TensorType:
    chosen = () if axes is None else numbers(axes)
    if x.shape is None or chosen is None:
        return TensorType(x.dtype)
    if not chosen:
        return TensorType(x.dtype, shapes.squeezed(x.shape, None))
    named = {axis: x.shape[shapes.axis_from_start(axis, len(x.shape))] for axis in chosen}
    if node.graph.model.open_sizes and not all(isinstance(d, int) or sizes.at_least(1, d) for d in named.values()):
        return TensorType(x.dtype)  # reshaping may make it a number above 1, and then the axis stays
    dropped = [axis for axis, dim in named.items() if not (isinstance(dim, int) and dim != 1)]  # OpenVINO skips those
    if any(named[axis] != 1 and (node.facts.role is None or sizes.differ(named[axis], 1)) for axis in dropped):
        return TensorType(x.dtype)
    return TensorType(x.dtype, shapes.squeezed(x.shape, dropped))


@_rule("Unsqueeze")
def _unsqueeze(node: Node, x: Value, axes: Value) -> TensorType:
    chosen = numbers(axes)
    if x.shape is None or chosen is None or len(set(chosen)) != len(chosen):
        return TensorType(x.dtype)
    return TensorType(x.dtype, shapes.unsqueezed(x.shape, chosen))


@_rule("Transpose")
def _transpose(node: Node, x: Value, order: Value) -> TensorType:
    perm = numbers(order)
    if perm is None:
        return TensorType(x.dtype, _any_sizes(x.rank))
    return TensorType(x.dtype, shapes.permuted(x.shape, perm) if perm else x.shape and x.shape[::-1])


@_rule("Concat")
def _concat(node: Node, *parts: Value) -> TensorType:
    return TensorType(_one_type(node, parts), shapes.concatenated([p.shape for p in parts], node.attribute("axis")))


def _count(length: Dim, start: Dim | None, end: Dim | None, step: int | None) -> Dim | None:
    span = shapes.slice_span(length, start, end, step)
    return span and span[1]


@_rule("Slice")
def _slice(node: Node, x: Value, *_: Value) -> TensorType:
    crop = views.view(node)
    if x.shape is None or not isinstance(crop, Crop):
        return TensorType(x.dtype, _any_sizes(x.rank))
    cuts = crop.cuts
    return TensorType(x.dtype, tuple(_count(dim, *cuts[i]) if i in cuts else dim for i, dim in enumerate(x.shape)))


@_rule("StridedSlice")
def _strided_slice(node: Node, x: Value, *_: Value) -> TensorType:
    indices = None if x.shape is None else views.known_indices(node, len(x.shape))
    if x.shape is None or indices is None:
        return TensorType(x.dtype)
    lengths = iter(x.shape)
    dims = [(index.kind, 1 if index.kind == "new" else _count(next(lengths), *index[1:])) for index in indices]
    return TensorType(x.dtype, tuple(dim for kind, dim in dims if kind != "pick"))


def _replaced(shape: Dims, axis: int, *dims: Dim | None) -> Dims:
    axis = shapes.axis_from_start(axis, len(shape))
    return (*shape[:axis], *dims, *shape[axis + 1 :])


@_rule("Split VariadicSplit")
def _split(node: Node, x: Value, axis_value: Value, lengths: Value | None = None) -> list[TensorType]:
    axis, count = _number(axis_value), len(node.outputs)
    if x.shape is None or axis is None:
        return [TensorType(x.dtype, _any_sizes(x.rank))] * count
    whole = x.shape[shapes.axis_from_start(axis, len(x.shape))]
    given = (whole // count,) * count if lengths is None else elements(lengths) or (None,) * count
    if len(given) != count or node.attribute("num_splits", count) != count:
        raise ShapeError(f"its parts do not match its {count} outputs")
    parts = [size if size is not None and sizes.at_least(size, 0) else None for size in given]
    if -1 in given and parts.count(None) == 1:
        parts[parts.index(None)] = whole - sum(size for size in parts if size is not None)
    return [TensorType(x.dtype, _replaced(x.shape, axis, size)) for size in parts]


@_rule("Gather")
def _gather(node: Node, x: Value, indices: Value, axis_value: Value) -> TensorType:
    axis, batch = _number(axis_value), node.attribute("batch_dims", 0)
    if x.shape is None or indices.shape is None or axis is None:
        return TensorType(x.dtype)
    return TensorType(x.dtype, _replaced(x.shape, axis, *indices.shape[batch:]))


@_rule("GatherElements")
def _gather_elements(node: Node, x: Value, indices: Value) -> TensorType:
    return TensorType(x.dtype, indices.shape)


@_rule("GatherND")
def _gather_nd(node: Node, x: Value, indices: Value) -> TensorType:
    batch = node.attribute("batch_dims")
    if x.shape is None or not indices.shape or not isinstance(indices.shape[-1], int) or (batch and node.version < 8):
        return TensorType(x.dtype)
    return TensorType(x.dtype, (*indices.shape[:-1], *x.shape[batch + indices.shape[-1] :]))


@_rule("Broadcast")
def _broadcast_to(node: Node, x: Value, shape: Value, *_: Value) -> TensorType:
    target = elements(shape)
    if target is not None:
        target = tuple(None if isinstance(dim, int) and dim < 0 else dim for dim in target)
    if node.attribute("mode") == "bidirectional":
        return TensorType(x.dtype, shapes.broadcast_shapes([x.shape, target]))
    return TensorType(x.dtype, target)


@_rule("Tile")
def _tile(node: Node, x: Value, repeats: Value) -> TensorType:
    counts = elements(repeats)
    if x.shape is None or counts is None:
        return TensorType(x.dtype)
    rank = max(len(x.shape), len(counts))
    pairs = zip((1,) * (rank - len(x.shape)) + x.shape, (1,) * (rank - len(counts)) + counts, strict=True)
    return TensorType(x.dtype, tuple(None if n is None else dim * sizes.maximum(n, 0) for dim, n in pairs))


@_rule("Range")
def _range(node: Node, *operands: Value) -> TensorType:
    dtype = _stated(node, "output_type", operands[0].dtype)
    start, stop, step = map(_element, operands)
    if start is None or stop is None or not isinstance(step, int):
        return TensorType(dtype, (None,))
    # A range that steps away from its end is empty only if OpenVINO sees that while it compiles the model.
    # Otherwise it is as long as if it stepped towards the end.
    is_settled = (isinstance(start, int) and isinstance(stop, int)) or sizes.at_least((stop - start) * step, 0)
    return TensorType(dtype, (shapes.range_length(start, stop, step) if is_settled else None,))


@_rule("Pad")
def _pad(node: Node, x: Value, before: Value, after: Value, *_: Value) -> TensorType:
    starts, ends = elements(before), elements(after)
    if x.shape is None or starts is None or ends is None or not len(x.shape) == len(starts) == len(ends):
        return TensorType(x.dtype, _any_sizes(x.rank))
    rows = zip(x.shape, starts, ends, strict=True)
    return TensorType(x.dtype, tuple(None if a is None or b is None else dim + a + b for dim, a, b in rows))


@_rule(facts.REDUCTIONS)
def _reduce(node: Node, x: Value, axes: Value) -> TensorType:
    chosen, keep = numbers(axes), node.attribute("keep_dims")
    if x.shape == ():
        return TensorType(x.dtype, ())
    if x.shape is None or chosen is None:
        return TensorType(x.dtype, _any_sizes(x.rank) if keep else None)
    return TensorType(x.dtype, shapes.reduced(x.shape, chosen, keep))


@_rule("MatMul")
def _matmul(node: Node, a: Value, b: Value) -> TensorType:
    def oriented(shape: Dims | None, flag: str) -> Dims | None:
        return (*shape[:-2], shape[-1], shape[-2]) if shape and len(shape) > 1 and node.attribute(flag) else shape

    shape = shapes.multiplied(oriented(a.shape, "transpose_a"), oriented(b.shape, "transpose_b"))
    return TensorType(_one_type(node, (a, b)), shape)


@_rule("RNNSequence GRUSequence LSTMSequence")
def _sequence(node: Node, x: Value, *_: Value) -> list[TensorType] | None:
    width, direction = node.attribute("hidden_size"), node.attribute("direction")
    if x.shape is None or len(x.shape) != 3 or not isinstance(width, int) or direction is None:
        return None
    batch, steps, directions = x.shape[0], x.shape[1], 2 if direction == "bidirectional" else 1
    state = TensorType(x.dtype, (batch, directions, width))
    return [TensorType(x.dtype, (batch, directions, steps, width)), *[state] * (len(node.outputs) - 1)]


@_rule("EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum")
@_rule("EmbeddingSegmentsSum EmbeddingSegmentsMean")
def _embedding(node: Node, table: Value, indices: Value, *others: Value) -> TensorType:
    if "Segments" in node.op:
        rows = _element(others[1])
    else:
        bags = (others[0] if "Offsets" in node.op else indices).shape
        rows = bags[0] if bags else None
    return TensorType(table.dtype, (rows, *table.shape[1:]) if table.shape else None)


def _per_axis(node: Node, name: str, count: int, default: int) -> tuple[int, ...]:
    given: tuple[int, ...] = node.attribute(name) or (default,) * count
    if len(given) != count:
        raise ShapeError(f"{name} has {len(given)} numbers for {count} axes")
    if default and min(given, default=1) < 1:
        raise ShapeError(f"{name} must be positive")
    return given


def _windows(node: Node, lengths: Sequence[Dim], kernel: Sequence[Dim]) -> Dims:
    """The spatial sizes of the result of a convolution or a pool."""
    count, padding = len(lengths), node.attribute("auto_pad")
    strides, dilations = _per_axis(node, "strides", count, 1), _per_axis(node, "dilations", count, 1)
    backward, rounding = "Backprop" in node.op, node.attribute("rounding_type", "floor")
    if padding in ("same_upper", "same_lower"):
        return tuple(None if backward else (n + s - 1) // s for n, s in zip(lengths, strides, strict=True))
    if rounding not in ("floor", "ceil") or (rounding == "ceil" and padding == "valid"):
        return (None,) * count
    names = () if padding == "valid" else ("pads_begin", "pads_end")
    pads = [sum(column) for column in zip((0,) * count, *(_per_axis(node, n, count, 0) for n in names), strict=True)]
    rows = zip(lengths, kernel, strides, dilations, pads, _per_axis(node, "output_padding", count, 0), strict=True)
    if backward:
        return tuple(s * (n - 1) + d * (k - 1) + 1 - pad + more for n, k, s, d, pad, more in rows)
    if rounding == "ceil":
        return tuple(shapes.window_count(n, k, s, d, pad + s - 1) for n, k, s, d, pad, _ in rows)
    return tuple(shapes.window_count(n, k, s, d, pad) for n, k, s, d, pad, _ in rows)


@_rule("Convolution GroupConvolution ConvolutionBackpropData GroupConvolutionBackpropData")
def _convolution(node: Node, x: Value, filters: Value, spatial: Value | None = None) -> TensorType:
    dtype = _one_type(node, (x, filters))
    if filters.shape is None:
        return TensorType(dtype, x.shape and (x.shape[0], *(None,) * (len(x.shape) - 1)))
    shape = filters.shape if node.op.startswith("Group") else (1, *filters.shape)
    if len(shape) < 4 or x.rank not in (None, len(shape) - 1):
        raise ShapeError(f"filters of {filters.type} do not fit data of {x.type}")
    groups, made, read, *kernel = shape
    if "Backprop" in node.op:
        made, read = read, made
    if x.shape is None:
        return TensorType(dtype, (None, groups * made, *(None,) * len(kernel)))
    shapes.unify(x.shape[1], groups * read)
    lengths = _windows(node, x.shape[2:], kernel) if spatial is None else elements(spatial)
    if lengths is None or len(lengths) != len(kernel):
        lengths = (None,) * len(kernel)
    return TensorType(dtype, (x.shape[0], groups * made, *lengths))


@_rule("AvgPool MaxPool")
def _pool(node: Node, x: Value) -> list[TensorType]:
    kernel = node.attribute("kernel", ())
    shape = None
    if x.shape is not None and len(x.shape) == len(kernel) + 2:
        shape = (*x.shape[:2], *_windows(node, x.shape[2:], kernel))
    types = [TensorType(x.dtype, shape), TensorType(_stated(node, "index_element_type", DType.I64), shape)]
    return types[: len(node.outputs)]


@_rule("Interpolate")
def _interpolate(node: Node, x: Value, target: Value, *others: Value) -> TensorType | None:
    if x.shape is None or node.version < 4 or any(node.attribute("pads_begin", ()) + node.attribute("pads_end", ())):
        return None
    given = others[1:] if node.version == 4 else others
    axes = numbers(given[0]) if given else tuple(range(len(x.shape)))
    if axes is None:
        return None
    lengths = elements(target) if node.attribute("shape_calculation_mode") == "sizes" else None
    shape: Dims = x.shape
    for index, axis in enumerate(axes):
        shape = _replaced(shape, axis, lengths[index] if lengths and len(lengths) == len(axes) else None)
    return TensorType(x.dtype, shape)
