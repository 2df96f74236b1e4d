"""The queries, keys and values of a written-out attention, without what Attention does itself."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regraft import Decline, Node, Permute, Value, shapes
from regraft.dialects.onnx import op
from regraft_passes.fusions.masks import Shape
from regraft_passes.prelude.affine import Affine, source_of
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.layers import check_not_quantized
from regraft_passes.prelude.producers import made_by, operand


@attrs.frozen
class Operands:
    """q, k and v are [batch, heads, sequence, size] or [batch, sequence, size]. k may be an expression."""

    q: Value
    k: Any
    v: Value
    key_shape: Shape
    scale: float

    @staticmethod
    def of(queries: Value, transposed_keys: Value, values: Value) -> Operands:
        q, query_scale = _unscaled(queries)
        k, key_shape, key_scale = _keys(transposed_keys)
        check_not_quantized(q, transposed_keys, values)
        query_shape, value_shape = shape_of(q), shape_of(values)
        if 0 in (*query_shape, *key_shape, *value_shape):
            raise Decline("an operand is empty")
        with_one_head = (query_shape[0], 1) if q.rank == 4 else query_shape[:1]
        if key_shape[:-2] != value_shape[:-2] or key_shape[:-2] not in (query_shape[:-2], with_one_head):
            raise Decline("the batches or heads of q, k and v are not provably the same")
        if key_shape[-2] != value_shape[-2] and not shapes.differ(key_shape[-2], 1):
            raise Decline("there could be one key for several values")
        return Operands(q, k, values, key_shape, query_scale * key_scale)

    @property
    def sizes(self) -> Shape:
        return (*shape_of(self.q), *self.key_shape, *shape_of(self.v))

    @property
    def scores(self) -> Shape:
        return (*shape_of(self.q)[:-1], shape_of(self.v)[-2])

    def with_heads_apart(self) -> Operands | None:
        """The operands with four axes, if all three were reshaped from those to [batch * heads, sequence, size]."""
        q, k, v = map(_with_heads_apart, (self.q, self.k, self.v))
        if q is None or k is None or v is None or not shape_of(q)[:2] == shape_of(k)[:2] == shape_of(v)[:2]:
            return None
        return Operands(q, k, v, shape_of(k), self.scale)


def _with_heads_apart(stack: Any) -> Value | None:
    node = made_by(stack, "Reshape") if isinstance(stack, Value) else None
    if node is None or stack.rank != 3 or operand(node).rank != 4:
        return None
    batch, heads, *matrix = shape_of(operand(node))
    return operand(node) if isinstance(heads, int) and stack.shape == (batch * heads, *matrix) else None


def has_computed_shape(value: Value) -> bool:
    """Whether its last size is dynamic, or it comes through layout and elementwise ops from a computed target."""
    values = [value]
    for item in values:  # the list grows as the search goes upstream
        node = item.producer
        if node is None or not (node.facts.elementwise or node.facts.only_moves):
            continue
        if node.op in ("Reshape", "Expand") and operand(node, 1).const is None:
            return True
        values += [source for source in node.inputs if source is not None and source not in values]
    return not isinstance(shape_of(value)[-1], int)


def factor_of(arithmetic: Node) -> float:
    """The one number that a scale multiplies by, or NaN if the node does anything more."""
    affine = Affine.of(arithmetic)
    if affine.scale is None or affine.shift is not None or affine.scale.size != 1:
        return np.nan
    return float(affine.scale.item()) if arithmetic.output.shape == source_of(arithmetic).shape else np.nan


def _unscaled(value: Value) -> tuple[Value, float]:
    """For x * c, c * x or x / c with one positive number c: x and the factor. For any other value: itself and 1."""
    node = made_by(value, "Mul", "Div")
    if node is None:
        return value, 1
    left_is_constant, right_is_constant = (operand(node, index).weight is not None for index in (0, 1))
    if left_is_constant == right_is_constant or (left_is_constant and node.op == "Div"):
        return value, 1
    factor = factor_of(node)
    return (source_of(node), factor) if factor > 0 else (value, 1)


def _keys(transposed: Value) -> tuple[Any, Shape, float]:
    """For k^T * scale: k, its shape, and the scale."""
    value, scale = _unscaled(transposed)
    shape = shape_of(value)
    swap = (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
    if value.producer is not None and value.producer.view == Permute(swap):
        keys, inner_scale = _unscaled(operand(value.producer))
        return keys, shape_of(keys), scale * inner_scale
    if unstacked := _keys_behind_stack(value):
        return *unstacked, scale
    return op.Transpose(value, perm=swap), tuple(shape[axis] for axis in swap), scale


def _keys_behind_stack(transposed: Value) -> tuple[Any, Shape] | None:
    """k and its shape, where k^T is written as PyTorch's dynamo exporter does.

    That reshapes k to one stack of matrices, transposes each, and reshapes back. As long as no size is 0, neither
    target holds a 0 that would copy a size.
    """
    outer = made_by(transposed, "Reshape")
    middle = outer and made_by(operand(outer), "Transpose")
    inner = middle and made_by(operand(middle), "Reshape")
    if not outer or not middle or not inner or middle.view != Permute((0, 2, 1)):
        return None
    keys = operand(inner)
    if keys.shape is None or len(keys.shape) < 4:
        return None
    batch, *head_axes, length, width = keys.shape
    heads = shapes.product(head_axes)
    targets = operand(inner, 1).sizes, operand(outer, 1).sizes
    if targets != ((-1, length, width), (batch, heads, width, length)) or not isinstance(heads * width, int):
        return None
    with_four_axes = keys if keys.rank == 4 else op.Reshape(keys, [0, heads, -1, width])
    return with_four_axes, (batch, heads, length, width)
