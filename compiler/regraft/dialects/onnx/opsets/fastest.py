"""The opset in which the installed ONNX Runtime runs a model fastest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regraft.dialects.onnx.ops.schemas import newest_opset, signature
from regraft.dialects.onnx.opsets.lowering import opset_problem
from regraft.dialects.onnx.opsets.raising import highest_opset
from regraft.dialects.onnx.sessions import Kernel
from regraft.ir.model import Model

# Without a kernel of its own, the runtime runs one of these as its definition, which is slower than the written form.
_FUSED_OPS = ("Attention", "RotaryEmbedding", "RMSNormalization", "LayerNormalization", "Gelu")
_NEWEST_WITH_FUSIONS = 24  # the built-in passes make no Attention in a later opset


def fastest_opset(model: Model, kernels: Mapping[str, Sequence[Kernel]]) -> int:
    """The highest in which the runtime has kernels for the model, and for each fused op that the opset has."""
    own = model.opsets[""]
    best = next(n for n in range(min(newest_opset(), _NEWEST_WITH_FUSIONS), 0, -1) if _runs_fused_ops(n, kernels))
    if own <= best:
        return highest_opset(model, best)
    return own if any(opset_problem(node, best) for node in model.nodes()) else best


def _runs_fused_ops(opset: int, kernels: Mapping[str, Sequence[Kernel]]) -> bool:
    found = {op: signature(op, "", opset) for op in _FUSED_OPS}
    versions = {op: own.schema.since_version for op, own in found.items() if own}
    return all(any(kernel.versions.start == since for kernel in kernels.get(op, ())) for op, since in versions.items())
