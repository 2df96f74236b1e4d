"""Type rules for ONNX Runtime's own ops. Each states what holds whenever the runtime's kernel succeeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from regraft.dialects.onnx.io.attributes import CallerAttribute, has_kind
from regraft.dialects.onnx.ops.schemas import versions_of
from regraft.dialects.onnx.ops.vendor import has_quantized_cache
from regraft.dialects.onnx.shapes.general import Optional, Result, Rule, dims_of, shaped
from regraft.dialects.onnx.shapes.windows import convolved, windows
from regraft.errors import ShapeError
from regraft.ir import shapes
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims, axis_from_start
from regraft.ir.sizes import Dim
from regraft.ir.types import UNKNOWN, ContainerType, DType, TensorType, Type

RULES: dict[str, Callable[[Node], Result]] = {}


def infer(node: Node) -> Sequence[Type]:
    """No schema says what is valid, and later runtimes take more. So a node that does not fit only has no types."""
    if node.op not in RULES or CallerAttribute in map(type, node.attributes.values()):
        return ()
    try:
        result = RULES[node.op](node)
    except ShapeError:
        return ()
    return (result,) if isinstance(result, TensorType | ContainerType) else result


def _infers(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _optional(node: Node, port: int) -> Optional:
    return node.inputs[port] if port < len(node.inputs) else None


def _input(node: Node, port: int) -> Value:
    if (value := _optional(node, port)) is None:
        raise ShapeError(f"input {port} is missing")
    return value


def _integer(node: Node, name: str) -> int:
    value = node.attribute(name)
    if not isinstance(value, int):
        raise ShapeError(f"the attribute '{name}' is no integer")
    return value


def _count(node: Node, name: str) -> int:
    if (value := _integer(node, name)) < 1:
        raise ShapeError(f"the attribute '{name}' is not positive")
    return value


def _check_attributes_like(op: str, node: Node) -> None:
    """Before a part of the standard op's rule reads them."""
    kinds = versions_of(op)[0].attribute_kinds
    if not all(has_kind(value, kinds[name]) for name, value in node.attributes.items() if name in kinds):
        raise ShapeError(f"the attributes are not those of {op}")


def _part(size: Dim | None, parts: int) -> Dim | None:
    return None if size is None else size // parts


def _sum(first: Dim | None, second: Dim | None) -> Dim | None:
    return None if first is None or second is None else first + second


# Activations and norms.


@_infers("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "BiasAdd", "RotaryEmbedding", "GroupNorm", "MoE", "QMoE")
@_infers("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax")
def _same(node: Node) -> Result:
    return _input(node, 0).type


@_infers("BiasSplitGelu")
def _gated(node: Node) -> Result:
    x = _input(node, 0)
    return shaped(x, x.shape and (*x.shape[:-1], x.shape[-1] // 2))


@_infers("LayerNormalization", "SimplifiedLayerNormalization")
def _norm(node: Node) -> Result:
    return shaped(_input(node, 1), _input(node, 0).shape)


@_infers("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def _skip_norm(node: Node) -> Result:
    x = _input(node, 0)
    return x.type, UNKNOWN, UNKNOWN, x.type  # not every kernel fills in the statistics


@_infers("SkipGroupNorm")
def _skip_group_norm(node: Node) -> Result:
    return [_input(node, 0).type] * 2


@_infers("EmbedLayerNormalization", "QEmbedLayerNormalization")
def _embedding_norm(node: Node) -> Result:
    ids, words = dims_of(_input(node, 0), 2), _input(node, 2)
    floats = _input(node, 8) if node.op == "QEmbedLayerNormalization" else words
    result = shaped(floats, (*ids, dims_of(words, 2)[1]))
    return result, TensorType(DType.I32, ids[:1]), result


# Products.


@_infers("MatMulNBits", "MatMulBnb4")
def _matmul_bits(node: Node) -> Result:
    a, scales = _input(node, 0), _input(node, 2)
    width = _count(node, "N" if node.attribute("transB", 1) else "K")
    return TensorType(a.dtype or scales.dtype, (*a.shape[:-1], width) if a.shape else None)


@_infers("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def _matmul_to_float(node: Node) -> Result:
    a, b, scale = (_input(node, port) for port in range(3))
    return shaped(scale, shapes.multiplied(a.shape, b.shape))


@_infers("FusedMatMul")
def _fused_matmul(node: Node) -> Result:
    a, b = _input(node, 0), _input(node, 1)
    return TensorType(a.dtype or b.dtype, shapes.multiplied(_factor(node, a, "A"), _factor(node, b, "B")))


@_infers("FusedGemm", "QGemm")
def _gemm(node: Node) -> Result:
    a, b = _input(node, 0), _input(node, 3 if node.op == "QGemm" else 1)
    shape = shapes.multiplied(_factor(node, a, "A"), _factor(node, b, "B")) if a.rank == b.rank == 2 else None
    if node.op == "FusedGemm":
        return shaped(a, shape)
    zero = _optional(node, 8)
    return TensorType(zero.dtype if zero else DType.F32, shape)


def _factor(node: Node, value: Value, letter: str) -> Dims | None:
    """The shape of an operand after the transpositions that the node's attributes ask for."""
    shape = value.shape
    if shape is None or len(shape) < 2:
        return shape
    if node.attribute(f"transBatch{letter}"):
        shape = (*shape[1:-1], shape[0], shape[-1])
    return (*shape[:-2], shape[-1], shape[-2]) if node.attribute(f"trans{letter}") else shape


@_infers("DynamicQuantizeLSTM")
def _recurrent(node: Node) -> Result:
    x, hidden = _input(node, 0), _count(node, "hidden_size")
    steps, batch, _width = dims_of(x, 3)
    last = (2 if node.attribute("direction") == "bidirectional" else 1, batch, hidden)
    return shaped(x, (steps, *last)), shaped(x, last), shaped(x, last)


# Attention. A cache whose buffer the past and the present may share has a length that the caller decides.


@_infers("Attention", "QAttention")
def _projected_attention(node: Node) -> Result:
    x, weights, heads = _input(node, 0), _input(node, 1), _count(node, "num_heads")
    floats, past = (_input(node, 3), _optional(node, 8)) if node.op == "QAttention" else (x, _optional(node, 4))
    batch, length, _width = dims_of(x, 3)
    match node.attribute("qkv_hidden_sizes"):
        case None | ():
            width = _part(dims_of(weights, 2)[1], 3)
        case (int(), int(), int(width)):
            pass
        case _:
            raise ShapeError("qkv_hidden_sizes are not three integers")
    shares_buffer = node.attribute("past_present_share_buffer")
    total = None if past is None or shares_buffer else _sum(dims_of(past, 5)[3], length)
    return shaped(floats, (batch, length, width)), shaped(floats, (2, batch, heads, total, _part(width, heads)))


@_infers("MultiHeadAttention")
def _multi_head_attention(node: Node) -> Result:
    query, key, value, heads = _input(node, 0), _optional(node, 1), _optional(node, 2), _count(node, "num_heads")
    if query.shape is None or query.rank not in (3, 5):
        return [shaped(query, None)] * 3
    batch, length = query.shape[:2]
    # Values come with their heads joined, or split with the size of a head last, or packed with the other operands.
    holder = value or key or query
    width = holder.shape[-1] * (1 if holder.rank == 3 else heads) if holder.shape else None
    result = shaped(query, (batch, length, width))
    if key is None or value is None or key.rank != 3 or value.rank != 3 or _optional(node, 8):
        return result, shaped(query, None), shaped(query, None)
    past, (_batch, new, key_width) = _optional(node, 6), dims_of(key, 3)
    total = new if past is None else _sum(dims_of(past, 4)[2], new)
    return result, *(shaped(query, (batch, heads, total, _part(size, heads))) for size in (key_width, width))


@_infers("GroupQueryAttention")
def _group_query_attention(node: Node) -> Result:
    query, heads, groups = _input(node, 0), _count(node, "num_heads"), _count(node, "kv_num_heads")
    batch, length, width = dims_of(query, 3)
    head = _part(width, heads if _optional(node, 1) else heads + 2 * groups)
    if _optional(node, 1) is None:  # the query holds the keys and the values too
        width = None if head is None else head * heads
    cache = shaped(_optional(node, 3) or query, (batch, groups, None, head))
    if has_quantized_cache(node.attributes):
        cache = UNKNOWN
    return shaped(query, (batch, length, width)), cache, cache


# Images.


@_infers("FusedConv", "NhwcConv", "QLinearConv")
def _conv(node: Node) -> Result:
    _check_attributes_like("Conv", node)
    x = _input(node, 0)
    w, typed = (_input(node, 3), _input(node, 7)) if node.op == "QLinearConv" else (_input(node, 1), x)
    weights = _channels_first(node, w.shape) if node.op == "NhwcConv" else w.shape
    return shaped(typed, _in_own_layout(node, convolved(node, _channels_first(node, x.shape), weights)))


@_infers("QLinearAveragePool", "QLinearGlobalAveragePool")
def _pool(node: Node) -> Result:
    _check_attributes_like("AveragePool", node)
    x = _input(node, 0)
    if (image := _channels_first(node, x.shape)) is None:
        return x.type
    is_global = node.op == "QLinearGlobalAveragePool"
    lengths = (1,) * len(image[2:]) if is_global else windows(node, image[2:], node.attribute("kernel_shape", ()))
    return shaped(x, _in_own_layout(node, (*image[:2], *lengths)))


def _has_channels_last(node: Node) -> bool:
    return node.op == "NhwcConv" or bool(node.attribute("channels_last"))


def _channels_first(node: Node, shape: Dims | None) -> Dims | None:
    if shape is not None and len(shape) < 3:
        raise ShapeError("an image has three or more axes")
    return (shape[0], shape[-1], *shape[1:-1]) if shape and _has_channels_last(node) else shape


def _in_own_layout(node: Node, shape: Dims | None) -> Dims | None:
    return (shape[0], *shape[2:], shape[1]) if shape and _has_channels_last(node) else shape


# Quantization.


@_infers("QuantizeLinear")
def _quantize(node: Node) -> Result:
    zero = _optional(node, 2)
    return TensorType(zero.dtype if zero else DType.U8, _input(node, 0).shape)


@_infers("DequantizeLinear")
def _dequantize(node: Node) -> Result:
    return shaped(_input(node, 1), _input(node, 0).shape)


@_infers("QLinearAdd", "QLinearMul")
def _quantized_arithmetic(node: Node) -> Result:
    a, b = _input(node, 0), _input(node, 3)
    return TensorType(a.dtype or b.dtype, shapes.broadcast_shapes([a.shape, b.shape]))


@_infers("QLinearWhere")
def _quantized_where(node: Node) -> Result:
    return shaped(_input(node, 8), shapes.broadcast_shapes([_input(node, port).shape for port in (0, 1, 4)]))


@_infers("QLinearConcat")
def _quantized_concat(node: Node) -> Result:
    parts = [_input(node, port).shape for port in range(2, len(node.inputs), 3)]
    return shaped(_input(node, 1), shapes.concatenated(parts, _integer(node, "axis")))


@_infers("GatherBlockQuantized")
def _gather_blocks(node: Node) -> Result:
    data, indices, scales = (_input(node, port) for port in range(3))
    if not data.shape or data.dtype is None or indices.shape is None:
        return shaped(scales, None)
    axis = axis_from_start(_integer(node, "gather_axis"), len(data.shape))
    shape = (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :])
    if data.dtype is DType.U8:  # each byte along the last axis holds several numbers
        if axis == len(data.shape) - 1 or (bits := _count(node, "bits")) not in (2, 4, 8):
            return shaped(scales, None)
        shape = (*shape[:-1], shape[-1] * (8 // bits))
    return shaped(scales, shape)
