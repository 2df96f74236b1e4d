"""Type rules for matrix products, recurrent layers and attention."""

from __future__ import annotations

from regraft.dialects.onnx.shapes.general import Optional, Result, as_lengths, dims_of, infers, shaped
from regraft.errors import ShapeError
from regraft.ir import shapes
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims
from regraft.ir.sizes import Dim
from regraft.ir.types import DType, TensorType

_GEMM_TAKES_ANY_RANK = 29


@infers("MatMul")
def _matmul(node: Node, a: Value, b: Value) -> Result:
    return TensorType(a.dtype or b.dtype, shapes.multiplied(a.shape, b.shape))


@infers("MatMulInteger")
def _matmul_integer(node: Node, a: Value, b: Value, *_: Optional) -> Result:
    return TensorType(DType.I32, shapes.multiplied(a.shape, b.shape))


@infers("QLinearMatMul")
def _quantized_matmul(node: Node, *operands: Value) -> Result:
    a, b, result_zero = operands[0], operands[3], operands[7]
    return shaped(result_zero, shapes.multiplied(a.shape, b.shape))


@infers("Gemm")
def _gemm(node: Node, a: Value, b: Value, c: Optional = None) -> Result:
    left: Dims | None = a.shape
    if node.version < _GEMM_TAKES_ANY_RANK:
        # Where it could not see the rank on loading, ONNX Runtime takes a vector for a matrix of one row.
        left = (1, *left) if left and len(left) == 1 else dims_of(a, 2)
        if c is not None and (c.rank or 0) > 2:
            raise ShapeError("Gemm takes matrices")
    if left is not None and node.attribute("transA"):
        left = (*left[:-2], *left[-2:][::-1])
    right = dims_of(b, 2)[:: -1 if node.attribute("transB") else 1]
    return TensorType(a.dtype or b.dtype, shapes.multiplied(left, right))


@infers("Det")
def _determinant(node: Node, x: Value) -> Result:
    return shaped(x, x.shape and x.shape[:-2])


@infers("Einsum")
def _einsum(node: Node, *operands: Value) -> Result:
    return shaped(operands[0], _einsum_shape(node.attribute("equation").replace(" ", ""), operands))


def _einsum_shape(equation: str, operands: tuple[Value, ...]) -> Dims | None:
    left, arrow, result = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(operands) or (not arrow and left != left.lower()):
        return None  # runtimes sort upper-case letters differently
    lengths: dict[str, list[Dims]] = {}
    batches: list[Dims] = []
    for term, value in zip(terms, operands, strict=True):
        before, dots, after = term.partition("...")
        letters, shape = before + after, value.shape
        if shape is None or len(shape) < len(letters) or (len(shape) > len(letters) and not dots):
            return None
        end = len(shape) - len(after)
        batches.append(shape[len(before) : end])
        for letter, length in zip(letters, shape[: len(before)] + shape[end:], strict=True):
            lengths.setdefault(letter, []).append((length,))
    if not arrow:
        result = "..." + "".join(sorted(letter for letter, found in lengths.items() if len(found) == 1))
    before, dots, after = result.partition("...")
    if not set(before + after) <= lengths.keys():
        return None
    parts = [*map(lengths.get, before), *([batches] if dots else []), *map(lengths.get, after)]
    try:
        return tuple(dim for part in parts for dim in shapes.broadcast_shapes(part or ()) or ())
    except ShapeError:
        return None


@infers("LSTM", "GRU", "RNN")
def _recurrent(node: Node, x: Value, weights: Value, recurrence: Value, *rest: Optional) -> Result:
    for state in filter(None, rest[2:4]):
        dims_of(state, 3)
    directions = 2 if node.attribute("direction") == "bidirectional" else 1
    hidden = node.attribute("hidden_size", dims_of(recurrence, 3)[2])
    every: Dims
    last: Dims
    if node.attribute("layout"):
        batch, steps, _width = dims_of(x, 3)
        every, last = (batch, steps, directions, hidden), (batch, directions, hidden)
    else:
        steps, batch, _width = dims_of(x, 3)
        every, last = (steps, directions, batch, hidden), (directions, batch, hidden)
    return shaped(x, as_lengths(every)), shaped(x, last), shaped(x, last)


@infers("Attention")
def _attention(node: Node, q: Value, k: Value, v: Value, *rest: Optional) -> Result:
    heads, groups = node.attribute("q_num_heads", 0), node.attribute("kv_num_heads", 0)
    queries, keys, values = _by_heads(q, heads), _by_heads(k, groups), _by_heads(v, groups)
    width, past = values[3], rest[1] if len(rest) > 1 else None
    earlier = 0 if past is None else dims_of(past, 4)[2]
    total = None if earlier is None or keys[2] is None else earlier + keys[2]
    result: Dims | None = (*queries[:3], width) if q.rank == 4 else None
    if q.rank == 3:
        result = (queries[0], queries[2], None if width is None or heads < 1 else width * heads)
    caches = [shaped(value, (*dims[:2], total, dims[3])) for value, dims in ((k, keys), (v, values))]
    return [shaped(q, result), *caches, shaped(q, (*queries[:3], total))]


def _by_heads(value: Value, heads: int) -> tuple[Dim | None, ...]:
    """The shape as (batch, heads, sequence, size of a head)."""
    if value.shape is None or len(value.shape) != 3:
        return dims_of(value, 4)
    batch, length, width = value.shape
    return (batch, heads, length, width // heads) if heads > 0 else (batch, None, length, None)
