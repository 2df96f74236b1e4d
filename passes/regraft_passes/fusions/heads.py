"""An Attention takes over its cache, and the repeating, splitting and joining of its heads."""

from __future__ import annotations

from typing import Any

from regraft import Decline, Expression, Match, Node, Permute, Regroup, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.fusions import examples
from regraft_passes.prelude.axes import is_along, shape_of
from regraft_passes.prelude.producers import made_by, operand

_HEADS_FIRST = (0, 2, 1, 3)
_operands = Var("q", rank=4), Var("k", rank=4), Var("v", rank=4)
_mask = Var("mask", optional=True)
_attention = op.Attention(*_operands, _mask).named("attention")
_pasts = [Var(name, optional=True) for name in ("past_k", "past_v")]
_keys, _values = (op.Concat(Var(f"past_{x}", rank=4), Var(x, rank=4)).named(f"all_{x}") for x in "kv")


def _check_one_result(attention: Node) -> None:
    if len(attention.outputs) > 1:
        raise Decline("it also returns its keys, values or scores")


@rule(_attention, numerics="rounding", examples=examples.GROUPED_HEADS)
def grouped_heads(q: Value, k: Value, v: Value, mask: Value | None, attention: Node) -> Replacement:
    """An Attention needs no nodes that repeat each head of its keys and values for a group of query heads."""
    _check_one_result(attention)
    (keys, groups), (values, value_groups) = _unrepeated(k), _unrepeated(v)
    if groups != value_groups:
        raise Decline("the keys and the values are repeated differently")
    return attention.with_inputs(q, keys, values, mask)


def _unrepeated(value: Value) -> tuple[Any, int]:
    """For a value that repeats each head of another several times in a row: that other, and its number of heads."""
    batch, heads, *rest = shape_of(value)
    node = made_by(value, "Gather", "Expand", "Reshape")
    wide = made_by(operand(node), "Expand") if node and node.op == "Reshape" else node
    if node and wide and len(old := shape_of(operand(wide))) > 3:
        source, groups = operand(wide), old[1]
        if isinstance(heads, int) and isinstance(groups, int) and 0 < groups < heads and heads % groups == 0:
            times, indices = heads // groups, operand(node, 1).weight
            if node.op == "Gather" and is_along(node, 1) and indices is not None:
                if indices.array.tolist() == [head // times for head in range(heads)]:
                    return source, groups
            elif node.op == "Expand" and old == (batch, 1, *rest):
                return source, 1
            elif (old, wide.output.shape) == ((batch, groups, 1, *rest), (batch, groups, times, *rest)):
                return op.Squeeze(source, [2]), groups
    raise Decline(f"{value} does not provably repeat heads")


@rule(
    (op.Attention(_operands[0], _keys, _values, _mask).named("attention"), _keys, _values),
    numerics="rounding",
    examples=examples.CACHED,
)
def own_cache(match: Match, q: Value, k: Value, v: Value, all_k: Node, all_v: Node, attention: Node) -> Replacement:
    """An Attention appends the new keys and values to the past ones itself."""
    _check_one_result(attention)
    if not is_along(all_k, 2) or not is_along(all_v, 2) or all_k is all_v:
        raise Decline("its keys and values are not each appended along the sequence")
    if attention.attribute("is_causal"):
        raise Decline("a past would move its causal mask")
    if shape_of(k)[2] != shape_of(v)[2]:
        raise Decline("there are not provably as many new keys as new values")
    if not shapes.zero_implies_zero(shape_of(k)[2], shape_of(q)[2]):
        raise Decline("there could be no new key, which ONNX Runtime's Attention refuses")
    return list(attention.with_inputs(q, k, v, match["mask"], match["past_k"], match["past_v"]).outputs(3))


@rule(op.Attention(*_operands, _mask, *_pasts).named("attention"), numerics="rounding", examples=examples.JOINED_HEADS)
def joined_heads(q: Value, k: Value, v: Value, attention: Node) -> Replacement:
    """An Attention needs no nodes that split [batch, sequence, heads * size] into heads and join them again."""
    heads, groups, width = shape_of(q)[1], shape_of(k)[1], shape_of(v)[3]
    readers = attention.outputs[0].consumers
    joining_views = (Permute, Regroup) if heads == 1 else (Permute,)  # a single head can be moved by a reshape
    if len(readers) != 1 or not isinstance(readers[0].view, joining_views):
        raise Decline("the heads of its result are not joined")
    operands = _joined(q), _joined(k), _joined(v)
    fused = attention.with_inputs(*operands, *attention.inputs[3:], q_num_heads=heads, kv_num_heads=groups)
    result, *others = fused.outputs(len(attention.outputs))
    return [op.Transpose(op.Reshape(result, [0, 0, heads, width]), perm=_HEADS_FIRST), *others]


def _joined(value: Value) -> Expression:
    """[batch, heads, sequence, size] as [batch, sequence, heads * size], where that saves a node."""
    _, heads, _, width = shape_of(value)
    node = value.producer
    if not isinstance(heads, int) or not isinstance(width, int) or heads * width == 0:
        raise Decline(f"the heads of {value} have no fixed number and size")
    if node is not None and node.view == Permute(_HEADS_FIRST):
        return op.Reshape(operand(node), [0, 0, heads * width])
    if node is not None and len(value.uses) == 1:
        if made_by(value, "RotaryEmbedding"):
            return node.with_inputs(_joined(operand(node)), *node.inputs[1:], num_heads=heads)
        if packed := _packed(value):
            source, count, index = packed
            parts = op.Split(op.Reshape(source, [0, 0, count * heads * width]), [heads * width] * count, axis=-1)
            return parts.outputs(count)[index]
        if heads == 1 and isinstance(node.view, Permute | Regroup):
            return op.Squeeze(value, [1])
    raise Decline(f"{value} is not split into heads for this node alone")


def _packed(value: Value) -> tuple[Value, int, int] | None:
    """For one of several projections that lie side by side in a tensor of [batch, sequence, count, heads, size].

    Returns that tensor, the count, and which of the projections the value is.
    """
    node = made_by(value, "Gather", "Squeeze", "Reshape")
    if node is None:
        return None
    if node.op == "Gather":
        index = shapes.numbers(operand(node, 1)) if operand(node, 1).shape == () else None
    else:
        part = operand(node)
        node = made_by(part, "Split")
        is_slab = node and all(other.shape == (1, *shape_of(value)) for other in node.outputs)
        index = (part.index,) if is_slab else None
    moved = node and made_by(operand(node), "Transpose")
    if not index or not node or not moved or not is_along(node, 0) or moved.view != Permute((2, 0, 3, 1, 4)):
        return None
    count = shape_of(moved.output)[0]
    return (operand(moved), count, index[0] % count) if isinstance(count, int) and count > 1 else None


RULES = [grouped_heads, own_cache, joined_heads]
