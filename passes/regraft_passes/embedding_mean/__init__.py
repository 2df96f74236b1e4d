"""The mean of bags of embeddings becomes a sum and a division."""

from __future__ import annotations

from regraft import FLOATS, Model, Node, Pass, Replacement, Spec, Value, Var, graph_pass, rule
from regraft.dialects.onnx import op
from regraft.dialects.openvino import op as ov_op
from regraft_passes.embedding_mean import examples, lowering
from regraft_passes.embedding_mean.segments import DOMAIN, EmbeddingSegmentsMean, check_with_kernel

table, ids = Var("table", dtype=FLOATS), Var("ids")
default, weights = Var("default", optional=True), Var("weights", optional=True)
# The two rules for EmbeddingSegmentsMean take their labels from these operands.
segment_operands = (table, ids, Var("segments"), Var("count"), default, weights)


@rule(
    op.Loop(Var("trips", optional=True), Var("condition", optional=True)).named("loop"),
    numerics="rounding",
    examples=[examples.STACKING_LOOP],
)
def stacking_loop(loop: Node) -> Replacement:
    """A Loop that stacks the mean of table[ids[offsets[i]:offsets[i+1]]] for each i is EmbeddingSegmentsMean.

    The offsets must not be negative or decrease.
    """
    from regraft_passes.embedding_mean.loops import stacked_bags

    return lowering.as_segments(stacked_bags(loop))


@rule(
    Spec([("loop", {"op": op.Loop}), ("join", {"op": op.ConcatFromSequence})], [("loop", "join")]),
    numerics="rounding",
    formats=["onnx"],
    examples=[examples.APPENDING_LOOP],
)
def appending_loop(loop: Node, join: Node) -> Replacement:
    """A Loop that appends the mean of each bag of embeddings to a sequence, then joined, is EmbeddingSegmentsMean.

    The offsets must not be negative or decrease.
    """
    from regraft_passes.embedding_mean.loops import appended_bags

    return lowering.as_segments(appended_bags(loop, join))


@rule(EmbeddingSegmentsMean(*segment_operands), numerics="rounding", examples=[examples.SEGMENTS])
def segments_mean(
    table: Value, ids: Value, segments: Value, count: Value, default: Value | None, weights: Value | None
) -> Replacement:
    """EmbeddingSegmentsMean is each segment's sum, divided by its length or by 1 if it is empty."""
    lowering.check_unweighted(weights)
    return lowering.onnx_segments(table, ids, segments, count, default)


@graph_pass(numerics="exact", formats=["onnx"], examples=[examples.UNUSED_IMPORT])
def unused_domain(model: Model) -> None:
    """Drop the import of regraft's own op domain once no node uses it."""
    if DOMAIN not in model.opsets or any(DOMAIN in function.opsets for function in model.functions.values()):
        return
    if all(node.domain != DOMAIN for node in model.nodes()):
        model.update(opsets={domain: version for domain, version in model.opsets.items() if domain != DOMAIN})


@rule(
    ov_op.EmbeddingSegmentsMean(*segment_operands),
    numerics="rounding",
    examples=[examples.ir_segments],
    check=check_with_kernel,
)
def ir_segments_mean(
    table: Value, ids: Value, segments: Value, count: Value, default: Value | None, weights: Value | None
) -> Replacement:
    """EmbeddingSegmentsMean is EmbeddingSegmentsSum, divided by each segment's length or by 1 if it is empty."""
    lowering.check_unweighted(weights)
    return lowering.ir_segments(table, ids, segments, count, default)


@rule(
    ov_op.EmbeddingBagOffsets(table, ids, Var("offsets"), default, weights, reduction="mean"),
    numerics="rounding",
    examples=[examples.ir_offsets],
)
def ir_offsets_mean(
    table: Value, ids: Value, offsets: Value, default: Value | None, weights: Value | None
) -> Replacement:
    """EmbeddingBagOffsets with mean is EmbeddingBagOffsetsSum, divided by max(next offset - offset, 1)."""
    lowering.check_unweighted(weights)
    return lowering.ir_offsets(table, ids, offsets, default)


@rule(
    ov_op.EmbeddingBagPacked(table, ids, weights, reduction="mean"), numerics="rounding", examples=[examples.ir_packed]
)
def ir_packed_mean(table: Value, ids: Value, weights: Value | None) -> Replacement:
    """EmbeddingBagPacked with mean is EmbeddingBagPackedSum, divided by the width of a bag."""
    lowering.check_unweighted(weights)
    return lowering.ir_packed(table, ids)


PASSES = [
    Pass(
        "decompose-embedding-mean",
        [
            stacking_loop,
            appending_loop,
            segments_mean,
            ir_segments_mean,
            ir_offsets_mean,
            ir_packed_mean,
            unused_domain,
        ],
        doc="Turn the mean of bags of embeddings, and the loops that PyTorch writes for it, into a sum and a division.",
    )
]
