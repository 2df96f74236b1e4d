"""Layout ops and further quantizers on a quantized weight. The weight stays quantized."""

from __future__ import annotations

import numpy as np

from regraft import Array, Decline, DType, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.layout.regions import permutation
from regraft_passes.layout.reordering import has_one_number, is_cheap_to_copy
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.regrouping import REGROUPS
from regraft_passes.prelude.reshaping import fixed_shape

_CODE_TYPES = (DType.I8, DType.U8, DType.I16, DType.U16)
_EXPANDED = op.DequantizeLinear(Var("codes"), ...).named("dequantize")

_CHAINS = """g (float[n, 3] x) => (float[n, 3, 2] y, float[n, 3, 1] z, float[n, 3] w)
    <float[2, 3] k = {1, -2, 0.3, 0.7, 40, -1}, float[2] s = {0.1, 0.25}, int8[2] o = {0, 3}, int8[3] c = {1, -7, 127},
    float t = {0.5}, float u = {0.3}, int8 p = {2}, int64[1] one = {1}, int64[1] two = {2}> {
    q = QuantizeLinear<axis = 0>(k, s, o)  d = DequantizeLinear<axis = 0>(q, s, o)  e = Transpose(d)
    f = DequantizeLinear(c, t, p)  g = Unsqueeze(f, one)  h = Unsqueeze(x, two)  z = Mul(h, g)  y = Mul(h, e)
    i = DequantizeLinear(c, u, p)  j = QuantizeLinear(i, t, p)  l = DequantizeLinear(j, t, p)  w = Add(x, l) }"""
_TWICE = """g (int8[n, 3] x) => (float[n, 3] y) <float s = {0.1}, int8 z = {3}> {
    d = DequantizeLinear(x, s, z)  q = QuantizeLinear(d, s, z)  y = DequantizeLinear(q, s, z) }"""


@rule((REGROUPS | op.Transpose)(_EXPANDED, ...).named("node"), numerics="exact", examples=[_CHAINS])
def rearranged_codes(codes: Value, dequantize: Node, node: Node) -> Replacement:
    """A Transpose or reshape of a dequantized weight is done to its integers, ahead of time."""
    array = _known_codes(codes, dequantize)
    if dequantize.facts.axes is None:
        raise Decline("the weight is quantized in blocks")
    perm = permutation(node)
    _check_product_stays_float(node, perm is not None and has_one_number(operand(dequantize, 1)))
    array = array.reshape(fixed_shape(node.output)) if perm is None else array.transpose(perm)
    if has_one_number(operand(dequantize, 1)):
        return dequantize.with_inputs(array, *dequantize.inputs[1:], axis=None)
    axis = dequantize.attribute("axis", 1) % len(shape_of(codes))
    axis = _regrouped_axis(fixed_shape(codes), array.shape, axis) if perm is None else perm.index(axis)
    return dequantize.with_inputs(array, *dequantize.inputs[1:], axis=axis)


def _check_product_stays_float(node: Node, transposes_one_grid: bool) -> None:
    """ONNX Runtime rounds floats to 8 bits where it sees them multiplied by a dequantized matrix.

    Ahead of a MatMul it already sees through the Transpose of a weight that has one scale.
    """
    for reader, port in node.output.uses:
        is_hidden = reader.op == "Gemm" or (reader.op == "MatMul" and not transposes_one_grid)
        if is_hidden and port == 1 and node.output.rank == 2 and not made_by(reader.inputs[0], "DequantizeLinear"):
            raise Decline(f"the runtime would then quantize the other operand of {reader}")


def _regrouped_axis(old: tuple[int, ...], new: tuple[int, ...], axis: int) -> int:
    for place, size in enumerate(new):
        if size == old[axis] and shapes.product(new[:place]) == shapes.product(old[:axis]):
            return place
    raise Decline("the reshape cuts or joins the axis along which the scales run")


@rule(op.QuantizeLinear(_EXPANDED, ...).named("quantize"), numerics="exact", examples=[_CHAINS])
def requantized_weight(codes: Value, dequantize: Node, quantize: Node) -> Array:
    """A weight that is dequantized and quantized again is stored as the second integers."""
    if quantize.output.dtype is None or codes.dtype is None or quantize.output.dtype.bits > codes.dtype.bits:
        raise Decline("the second integers would take more room")
    return _computed(quantize, _computed(dequantize, _known_codes(codes, dequantize)))


@rule(op.QuantizeLinear(_EXPANDED, ...).named("quantize"), numerics="exact", examples=[_TWICE])
def same_grid(codes: Value, dequantize: Node, quantize: Node) -> Value:
    """QuantizeLinear undoes a DequantizeLinear that has the same float32 scale and the same zero point."""
    if codes.dtype not in _CODE_TYPES or quantize.output.dtype is not codes.dtype:
        raise Decline("the integers have two types, or one that is too wide")
    scale, zero = _grid(dequantize)
    if any(not np.array_equal(own, other) for own, other in zip((scale, zero), _grid(quantize), strict=True)):
        raise Decline("the grids differ")
    if scale.size > 1 and any(quantize.attribute(key) != dequantize.attribute(key) for key in ("axis", "block_size")):
        raise Decline("the scales run along different axes")
    is_float32 = scale.dtype == np.float32 and dequantize.output.dtype is DType.F32
    if not is_float32 or quantize.attribute("precision") or not ((scale > 1e-30) & (scale < 1e30)).all():
        raise Decline("the numbers between the two may lose a step")
    return codes


def _grid(quantizer: Node) -> tuple[Array, Array]:
    """The scales and the zero points, as vectors."""
    scale, zero = _parameters(quantizer)
    assert scale is not None
    return scale.ravel(), np.zeros(scale.size) if zero is None else zero.ravel()


def _parameters(quantizer: Node) -> list[Array | None]:
    given = (*quantizer.inputs[1:], None)[:2]
    if any(value is not None and value.const is None for value in given):
        raise Decline(f"the grid of {quantizer} is not constant")
    return [value.const.array if value and value.const else None for value in given]


def _known_codes(codes: Value, dequantize: Node) -> Array:
    """The integers of a weight, also where the model rounds them from floats. Nothing else may need that weight."""
    quantize = made_by(codes, "QuantizeLinear")
    stored = codes if quantize is None else operand(quantize)
    if stored.const is None:
        raise Decline(f"{codes} is not a weight")
    is_shared = len(codes.uses) > 1 or len(stored.uses) > 1
    if len(dequantize.output.uses) > 1 or (is_shared and not is_cheap_to_copy(stored)):
        raise Decline("the weight has another reader")
    return stored.const.array if quantize is None else _computed(quantize, stored.const.array)


def _computed(quantizer: Node, data: Array) -> Array:
    results = quantizer.graph.model.dialect.evaluate(quantizer, [data, *_parameters(quantizer)])
    if results is None:
        raise Decline(f"{quantizer} cannot be computed ahead of time")
    return results[0]


RULES = [rearranged_codes, requantized_weight, same_grid]
