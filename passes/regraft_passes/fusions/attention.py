"""Softmax(q k^T * scale + mask) v becomes Attention."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from regraft import (
    Const,
    Decline,
    DType,
    Expression,
    Match,
    Model,
    Node,
    Op,
    Replacement,
    Var,
    VerificationError,
    rule,
    shapes,
)
from regraft.dialects.onnx import op
from regraft_passes.fusions import examples
from regraft_passes.fusions.attention_operands import Operands, factor_of, has_computed_shape
from regraft_passes.fusions.masks import NO_MASK, Mask, Shape
from regraft_passes.prelude.affine import check_range, scaled
from regraft_passes.prelude.axes import shape_of, size_of
from regraft_passes.prelude.onnxruntime import ATTENTION_OPSETS, FOR_ONNXRUNTIME
from regraft_passes.prelude.producers import operand

if TYPE_CHECKING:
    from regraft.execute import Trial

_LOWEST = np.float32(DType.F32.limits[0])


def _perhaps(kind: Op, source: Expression, name: str) -> Expression:
    return kind(source, ...).named(name) | source


# The rules read these labels from the Match. One that the matched spelling lacks is None.
#   q, keys, v           the operands; `keys` is k^T
#   arithmetic           the node that scales the scores
#   bias, mask           terms that are added to the scores, before and after they are grouped or filled
#   shown, hidden, fill  a Where that puts `fill` in the place of the scores that are not shown, or are hidden
#   grouping             a Reshape that splits the batch of the scores, into heads or into the windows of an image
#   ungrouping, joining  a Reshape that undoes that, before or after the Softmax
#   widening, narrowing  Casts around the Softmax
#   guard                PyTorch's Where that puts zeros in the place of NaN weights
# The op holds its scale in float32, which rules out float64.
_product = op.MatMul(Var("q", dtype=(DType.F32, DType.F16), rank={3, 4}), Var("keys", rank={3, 4}))
_scores = scaled(_product) | _product
_biased = _scores + Var("bias") | _scores
_grouped = op.Reshape(_biased, ...).named("grouping")
_fill = Const("fill", value=lambda fill: fill.size == 1 and fill.item() <= DType.of(fill.dtype).limits[0])
_filled = op.Where(Var("shown"), _grouped | _biased, _fill) | op.Where(Var("hidden"), _fill, _grouped | _biased)
_masked = (_scores + Var("bias") | _filled | _grouped) + Var("mask") | _filled | _biased
_weights = op.Softmax(_perhaps(op.Cast, _perhaps(op.Reshape, _masked, "ungrouping"), "widening")).named("softmax")
_guarded = op.Where(op.IsNaN(_weights), 0, _weights).named("guard") | _weights
_ATTENTION = op.MatMul(_perhaps(op.Reshape, _perhaps(op.Cast, _guarded, "narrowing"), "joining"), Var("v", rank={3, 4}))


@rule(_ATTENTION, numerics="rounding", examples=examples.ATTENTION)
def attention(match: Match, *, nonempty: bool = False, finite: bool = False) -> Replacement:
    """Softmax(q k^T * scale + mask) v is Attention, with a mask that keeps the results of wholly masked rows.

    With `nonempty`, the user vouches that no batch or sequence is ever empty, and with `finite` that no score is NaN
    or infinite before it is masked.
    """
    fused, sizes = _fused(match, keeps_masked_rows=True)
    if not nonempty and (empty := [size for size in sizes if not shapes.at_least(size, 1)]):
        raise Decline(
            f"{empty[0]} could be 0, which ONNX Runtime's Attention refuses (see the option nonempty)",
            unless=FOR_ONNXRUNTIME,
        )
    if not finite and (match["guard"] or match["fill"] or match["q"].dtype is DType.F16):
        raise Decline(
            "Attention treats a NaN or infinite score differently (see the option finite)", unless=FOR_ONNXRUNTIME
        )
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


@rule(_ATTENTION, numerics="changes", check=_zeros_for_masked_rows, examples=examples.MASKED_ATTENTION)
def any_attention(match: Match) -> Replacement:
    """Softmax(q k^T * scale + mask) v becomes Attention, with any mask and any sizes.

    A wholly masked row then gives zeros, not an average or NaN. ONNX Runtime refuses an empty batch or sequence.
    A score that is NaN or infinite is no longer hidden by a Where.
    """
    if match["q"].dtype is not DType.F32:
        raise Decline("it takes only float32")
    return _fused(match, keeps_masked_rows=False)[0]


def _fused(match: Match, keeps_masked_rows: bool) -> tuple[Expression, Shape]:
    """The Attention, and the sizes that must not be 0 for it."""
    _check_weights(match)
    written = Operands.of(match["q"], match["keys"], match["v"])
    operands = written.with_heads_apart() or written
    scale = operands.scale * (1 if match["arithmetic"] is None else factor_of(match["arithmetic"]))
    if not scale > 0:
        raise Decline("the scale is not one positive number")
    check_range(np.array(scale), DType.F32)
    if operands.q.rank == 3 and has_computed_shape(operands.v):
        raise Decline("onnx's own inference would not know the width of v, and would take it for 0")

    mask = _mask(match, written, operands)
    if mask is not NO_MASK and keeps_masked_rows:
        mask = mask.keeping_masked_rows(match["q"].dtype, gives_zeros=match["guard"] is not None)
    lengths = op.Concat(size_of(operands.q, -2), size_of(operands.v, -2), axis=0)
    term = None if mask is NO_MASK else mask.for_scores(operands.scores, lengths)
    heads = 1 if operands.q.rank == 3 else None
    precision = match["widening"] and match["widening"].attribute("to")
    settings = {"scale": scale, "softmax_precision": precision, "q_num_heads": heads, "kv_num_heads": heads}
    result = op.Attention(operands.q, operands.k, operands.v, term, **settings)
    if operands is not written:
        result = op.Reshape(result, op.Concat([-1], op.Shape(result, start=2), axis=0))
    _check_opset(match["softmax"].graph.opsets[""])
    return result, operands.sizes


def _check_opset(opset: int) -> None:
    if opset < ATTENTION_OPSETS[0]:
        raise Decline(f"Attention needs opset {ATTENTION_OPSETS[0]}, and the model has {opset}", unless=FOR_ONNXRUNTIME)
    if opset not in ATTENTION_OPSETS:
        raise Decline(f"ONNX Runtime has a kernel for Attention only up to opset {ATTENTION_OPSETS[-1]}")


def _check_weights(match: Match) -> None:
    """Decline unless the nodes from the masked scores to the weights are one Softmax over the keys."""
    softmax, guard, grouping = match["softmax"], match["guard"], match["grouping"]
    if softmax.attribute("axis") not in (-1, len(shape_of(softmax.output)) - 1):
        raise Decline("the Softmax is not over the keys")
    if guard and guard.output.shape != softmax.output.shape:
        raise Decline("the Where changes the shape of the weights")
    if (match["widening"] or match["narrowing"]) and softmax.output.dtype is not DType.F32:
        raise Decline("the Softmax is computed in another type than float32")
    if match["v"].dtype is not match["q"].dtype:
        raise Decline("the values have another type than the queries")
    undoing = [node for node in (match["ungrouping"], match["joining"]) if node]
    if len(undoing) != bool(grouping):
        raise Decline("the scores are reshaped, and not reshaped back")
    for node in undoing:
        whole, grouped = shape_of(operand(grouping)), shape_of(grouping.output)
        splits = len(grouped) == len(whole) + 1 and isinstance(grouped[1], int) and grouped[2:-1] == whole[1:-1]
        if not splits or grouped[0] * grouped[1] != whole[0] or shape_of(operand(node))[:-1] != grouped[:-1]:
            raise Decline(f"{grouping} does not provably just split the batch into groups of a fixed size")
        if shape_of(node.output)[:-1] != whole[:-1]:
            raise Decline(f"{node} does not provably join the groups again")


def _mask(match: Match, written: Operands, operands: Operands) -> Mask:
    """All that is done to the scores, as a term for those of `operands`."""
    early = NO_MASK if match["bias"] is None else Mask.of(match["bias"])
    grouping = match["grouping"]
    if operands is not written:
        if grouping and shape_of(grouping.output)[:2] != operands.scores[:2]:
            raise Decline(f"{grouping} splits the batch into something other than heads")
        if not grouping:
            return _by_heads(_masked_after(early, match), written.scores, operands)
        return _masked_after(_by_heads(early, written.scores, operands), match)
    if not grouping:
        return _masked_after(early, match)
    if match["fill"] is not None:
        raise Decline("the scores of each window are filled")
    late = _for_each_image(Mask.of(match["mask"]), grouping, operands) if match["mask"] else NO_MASK
    return _plus(early, late)


def _masked_after(early: Mask, match: Match) -> Mask:
    if match["fill"] is not None:
        early = early.filled(match["shown"] or match["hidden"], match["hidden"] is not None, match["fill"])
    return _plus(early, NO_MASK if match["mask"] is None else Mask.of(match["mask"]))


def _plus(early: Mask, late: Mask) -> Mask:
    return late if early is NO_MASK else early if late is NO_MASK else early.plus(late)


def _by_heads(mask: Mask, stacked: Shape, operands: Operands) -> Mask:
    """A term for scores of the shape [batch * heads, queries, keys], for [batch, heads, queries, keys]."""
    if len(mask.shape) < 3 or mask.shape[:-2] == (1,):
        return mask
    if mask.shape[:-2] != stacked[:1]:
        raise Decline("the mask could make the scores larger")
    target = op.Concat(op.Shape(operands.q, end=2), op.Shape(mask.data, start=1), axis=0)
    return mask.reshaped(op.Reshape(mask.data, target), (*operands.scores[:2], *mask.shape[1:]))


def _for_each_image(mask: Mask, grouping: Node, operands: Operands) -> Mask:
    """A term for scores of the shape [images, windows, ...], for [images * windows, ...]."""
    grouped, scores = shape_of(grouping.output), operands.scores
    if not all(isinstance(size, int) and size for size in grouped[1:]) or grouped[2:] != scores[1:]:
        raise Decline(f"{grouping} does not provably just split the batch into groups of a fixed size")
    if shapes.broadcast_shapes([grouped, mask.shape]) != grouped:
        raise Decline("the mask could make the scores larger")
    images = size_of(operands.q, 0) / grouped[1]
    return mask.reshaped(
        op.Reshape(op.Expand(mask.data, op.Concat(images, grouped[1:], axis=0)), [-1, *scores[1:]]), scores
    )
