"""Softmax(q k^T * scale + mask) v becomes Attention.

ONNX Runtime's Attention refuses an empty batch or sequence, and gives zeros for a row that is wholly masked.
The default rule fires where neither can happen, and the other one on request.
"""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from regraft import Const, Decline, DType, Match, Model, Node, Permute, Value, Var, VerificationError, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.fusions import examples
from regraft_passes.fusions.masks import leaves_rows_open
from regraft_passes.prelude.affine import Affine, check_range, scaled, source_of
from regraft_passes.prelude.axes import shape_of, size_of
from regraft_passes.prelude.layers import check_not_quantized
from regraft_passes.prelude.onnxruntime import ATTENTION_OPSETS
from regraft_passes.prelude.producers import made_by, operand

if TYPE_CHECKING:
    from regraft.execute import Trial

_LOWEST = np.float32(DType.F32.limits[0])

# The op holds its scale in float32, and in 16 bits the written form overflows where the op does not.
q, v = Var("q", dtype=DType.F32, rank={3, 4}), Var("v", rank={3, 4})
# The rules read these labels from the Match. One that the matched spelling lacks is None.
#   q, keys, v           the operands; `keys` is k^T
#   arithmetic           the node that scales the scores
#   bias, mask           terms that are added to the scores
#   shown, hidden, fill  a Where that puts `fill` in the place of the scores that are not shown, or are hidden
#   windows, softmax     the nodes named so below
_product = op.MatMul(q, Var("keys", rank={3, 4}))
_scores = scaled(_product) | _product
_biased = _scores + Var("bias") | _scores
# Windowed attention adds one mask for each window, to scores that are grouped by image for the purpose.
_windowed = op.Reshape(op.Reshape(_biased, ...).named("windows") + Var("mask"), ...)
_added = _scores + Var("bias") + Var("mask") | _windowed | _biased
_fill = Const("fill", value=lambda fill: fill.size == 1 and fill.item() <= _LOWEST)
_filled = op.Where(Var("shown"), _biased, _fill) | op.Where(Var("hidden"), _fill, _biased)
_weights = op.Softmax(_filled + Var("mask") | _filled | _added).named("softmax")


@rule(op.MatMul(op.Softmax(_added).named("softmax"), v), numerics="rounding", examples=examples.ATTENTION)
def attention(match: Match, *, nonempty: bool = False) -> Any:
    """Softmax(q k^T * scale + mask) v is Attention, where nothing is empty and no row can be wholly masked.

    With `nonempty`, the user vouches that no batch or sequence is ever empty.
    """
    fused, sizes = _fused(match)
    if not leaves_rows_open([term for term in (match["bias"], match["mask"]) if term is not None]):
        raise Decline("a row could be wholly masked, for which Attention gives zeros (see fuse-any-attention)")
    if not nonempty and (empty := [size for size in sizes if not shapes.at_least(size, 1)]):
        raise Decline(f"{empty[0]} could be 0, which ONNX Runtime's Attention refuses (see the option nonempty)")
    return fused


def _zeros_for_masked_rows(before: Model, after: Model, trial: Trial) -> None:
    """The check of `any_attention`: the results must be those of an original that is edited to act like Attention.

    There, each Softmax that was fused gives zeros for a wholly masked row, and no Where after it hides a NaN.
    """
    from regraft.execute import difference

    feeds = trial.feeds(before, 2)
    left = {node.output.name for node in after.nodes() if node.op == "Softmax"}
    for node in [node for node in before.nodes() if node.op == "Softmax" and node.output.name not in left]:
        for test in [reader for reader in node.output.consumers if reader.op == "IsNaN"]:
            for where in [reader for reader in test.output.consumers if reader.op == "Where"]:
                if where.inputs[2] is node.output and where.output.shape == node.output.shape:
                    where.graph.replace(where.output, node.output)
        scores = operand(node)
        if scores.producer is None or scores.producer.op in ("MatMul", "Mul", "Div"):
            continue  # there is no mask
        is_masked = op.ReduceMin(op.LessOrEqual(scores, _LOWEST), [-1])
        node.graph.replace(node, op.Where(is_masked, 0.0, node.with_inputs(scores)))
    reference, fused = trial.open(before), trial.open(after)
    for feed in feeds:
        results = fused.run(feed)
        for name, wanted in reference.run(feed).items():
            if problem := difference(wanted, results[name]):
                raise VerificationError(f"output '{name}' differs, and not through wholly masked rows: {problem}")


@rule(
    op.MatMul(op.Where(op.IsNaN(_weights), 0, _weights) | _weights, v),
    numerics="changes",
    check=_zeros_for_masked_rows,
    examples=examples.MASKED_ATTENTION,
)
def any_attention(match: Match) -> Any:
    """Softmax(q k^T * scale + mask) v becomes Attention, with any mask and any sizes.

    A wholly masked row then gives zeros, not an average or NaN. ONNX Runtime refuses an empty batch or sequence.
    A score that is NaN or infinite is no longer hidden by a Where.
    """
    return _fused(match, match["shown"], match["hidden"], match["fill"])[0]


def _fused(
    match: Match, shown: Value | None = None, hidden: Value | None = None, fill: Value | None = None
) -> tuple[Any, tuple[shapes.Dim, ...]]:
    """The Attention, and the sizes that must not be 0 for it."""
    softmax, values = match["softmax"], match["v"]
    if softmax.graph.opsets[""] not in ATTENTION_OPSETS:
        raise Decline("Attention needs opset 23 or 24, for which ONNX Runtime has a kernel")
    queries, query_scale = _unscaled(match["q"])
    keys, key_shape, key_scale = _keys(match["keys"])
    check_not_quantized(queries, match["keys"], values)
    query_shape, value_shape = shape_of(queries), shape_of(values)
    rank, sizes = len(query_shape), (*query_shape, *key_shape, *value_shape)
    if 0 in sizes:
        raise Decline("an operand is empty")
    if softmax.attribute("axis") not in (-1, rank - 1) or softmax.output.rank != rank:
        raise Decline("the Softmax is not over the keys")
    with_one_head = (query_shape[0], 1) if rank == 4 else (query_shape[0],)
    if key_shape[:-2] != value_shape[:-2] or key_shape[:-2] not in (query_shape[:-2], with_one_head):
        raise Decline("the batches or heads of q, k and v are not provably the same")
    if rank == 3 and _has_computed_shape(values):
        raise Decline("onnx's own inference would not know the width of v, and would take it for 0")
    if any(
        node.op == "Where" and node.output.shape != softmax.output.shape
        for node in softmax.output.consumers
        if node in match.nodes
    ):
        raise Decline("the Where changes the shape of the weights")
    scale = query_scale * key_scale * (1 if match["arithmetic"] is None else _factor(match["arithmetic"]))
    if not scale > 0:
        raise Decline("the scale is not one positive number")
    check_range(np.array(scale), DType.F32)

    scores = (*query_shape[:-1], key_shape[-2])
    terms: list[tuple[Any, Any]] = [(term, term.shape) for term in (match["bias"], match["mask"]) if term is not None]
    if match["windows"] is not None:
        terms[-1] = _for_each_image(match["mask"], match["windows"], softmax, queries, scores), scores
    if fill is not None and (condition := shown or hidden):
        choices = (0.0, fill) if shown else (fill, 0.0)
        terms.append((op.Where(condition, *choices), shapes.broadcast_shapes([condition.shape, fill.shape])))
    lengths = op.Concat(size_of(queries, -2), size_of(values, -2), axis=0)
    mask = _mask(terms, scores, lengths) if terms else None
    heads = {"q_num_heads": 1, "kv_num_heads": 1} if rank == 3 else {}
    return op.Attention(queries, keys, values, mask, scale=scale, **heads), sizes


def _has_computed_shape(value: Value) -> bool:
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


def _mask(terms: list[tuple[Any, Any]], scores: tuple[shapes.Dim, ...], lengths: Any) -> Any:
    """The sum of the terms, with a number for each pair of query and key, as ONNX Runtime wants it."""
    mask = functools.reduce(operator.add, (term for term, _ in terms))
    shape = shapes.broadcast_shapes(shape for _, shape in terms)
    if shape is None or shapes.broadcast_shapes([scores, shape]) != scores:
        raise Decline("the mask could make the scores larger")
    if shape[-2:] != scores[-2:]:
        mask = op.Expand(mask, lengths)
    return op.Unsqueeze(mask, [1]) if len(shape) == len(scores) == 3 else mask


def _for_each_image(mask: Value, windows: Node, softmax: Node, queries: Value, scores: tuple[shapes.Dim, ...]) -> Any:
    """The mask that is added to scores of the shape [images, windows, ...], for [images * windows, ...]."""
    grouped = shape_of(windows.output)
    is_fixed = all(isinstance(size, int) and size for size in grouped[1:])
    if not is_fixed or grouped[2:] != scores[1:] or softmax.output.shape != scores:
        raise Decline(f"{windows} does not provably just split the batch into groups of a fixed size")
    if shapes.broadcast_shapes([grouped, mask.shape]) != grouped:
        raise Decline("the mask could make the scores larger")
    images = size_of(queries, 0) / grouped[1]
    return op.Reshape(op.Expand(mask, op.Concat(images, grouped[1:], axis=0)), [-1, *scores[1:]])


def _factor(arithmetic: Node) -> float:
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
    factor = _factor(node)
    return (source_of(node), factor) if factor > 0 else (value, 1)


def _keys(transposed: Value) -> tuple[Any, tuple[shapes.Dim, ...], float]:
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


def _keys_behind_stack(transposed: Value) -> tuple[Any, tuple[shapes.Dim, ...]] | None:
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
