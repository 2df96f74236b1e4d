"""EmbeddingSegmentsMean, which ONNX and both runtimes lack."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from regraft import Array, DType, Model, RegraftError, TensorType, Value, VerificationError, define_op

DOMAIN = "regraft"


class Bags(NamedTuple):
    """Row i of the result is the mean of table[ids[bounds[i]:bounds[i + 1]]], or zeros if that is empty."""

    table: Value
    ids: Value
    bounds: Value
    casts: tuple[DType, ...] = ()  # the rows get each of these types in turn, before they are averaged


def _type(table: TensorType, *_: TensorType | None) -> TensorType:
    return TensorType(table.dtype, None if table.shape is None else (None, *table.shape[1:]))


def _mean(
    table: Array, ids: Array, segments: Array, count: Array, default: Array | None = None, weights: Array | None = None
) -> Array:
    if weights is not None:
        raise RegraftError("EmbeddingSegmentsMean has no defined meaning with weights")
    sums = np.zeros((int(count.item()), *table.shape[1:]))
    np.add.at(sums, segments, table[ids].astype(np.float64))
    lengths = np.bincount(segments, minlength=len(sums))
    if default is not None and default.item() >= 0:
        sums[lengths == 0] = table[default.item()]
    means: Array = sums / np.maximum(lengths, 1).reshape(-1, *[1] * (table.ndim - 1))
    return means.astype(table.dtype)


EmbeddingSegmentsMean = define_op("EmbeddingSegmentsMean", domain=DOMAIN, type_rule=_type, kernel=_mean)
_STAND_IN = define_op("EmbeddingSegmentsMean", domain=DOMAIN, type_rule=_type, kernel=_mean, dialect="openvino")


def check_with_kernel(before: Model, after: Model, trial: Any) -> None:
    """Equal results for an IR model. OpenVINO cannot load the original's layer, so NumPy computes that one."""
    from regraft.execute import difference

    for node in [node for node in before.nodes() if node.op == "EmbeddingSegmentsMean" and not node.domain]:
        node.graph.replace(node.output, _STAND_IN(*node.inputs))
    original, rewritten = trial.open(before), trial.open(after)
    for feed in trial.feeds(before, 2):
        want, got = original.run(feed), rewritten.run(feed)
        for name in want:
            if problem := difference(want[name], got[name]):
                raise VerificationError(f"the output '{name}' differs: {problem}")
