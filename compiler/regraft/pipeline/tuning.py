"""What `--for onnxruntime` assumes of a model's inputs, so that its attention can be fused."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator

from regraft.dialects import onnx_runtime
from regraft.ir.inference import infer_model
from regraft.ir.model import Model
from regraft.ir.sizes import Atom, Dim, evaluate, symbols

_USUAL_SIZE = 64


def options(opset: int | None) -> dict[str, dict[str, bool]]:
    """`finite` lets PyTorch's Where after a Softmax go, so the runtime's Attention must do its work."""
    finite = bool(opset and onnx_runtime().zeroes_masked_rows(opset))
    return {"fuse-attention": {"nonempty": True, "finite": finite}, "fuse-norms": {"apart_from_sums": True}}


@contextlib.contextmanager
def assuming_queries(model: Model, notes: list[str]) -> Iterator[None]:
    """Inside the block, the sizes of the inputs that count an attention's batch and queries are at least 1."""
    names = _query_sizes(model)
    for atom in names:
        atom.low = 1
    infer_model(model)
    try:
        yield
    finally:
        for atom in names:
            atom.low = 0
        infer_model(model)
    if names or any(node.op == "Attention" and not node.domain for node in model.nodes()):
        sizes = f" ({', '.join(names.values())})" if names else ""
        notes.append(
            f"The result assumes that no batch or query is empty{sizes}, though a past may be,"
            " and that attention has a key to look at and finite scores."
        )


def _query_sizes(model: Model) -> dict[Atom, str]:
    """Each size of the inputs for which 0 would leave a Softmax without rows, with its name."""
    weights = (node.output for node in model.nodes() if node.op == "Softmax" and (node.outputs[0].rank or 0) > 2)
    rows = {dim for value in weights for dim in (value.shape or ())[:-1]}
    found: dict[Atom, str] = {}
    for value in model.graph.inputs:
        for axis, dim in enumerate(value.shape or ()):
            for atom in symbols(dim):
                if atom.low == 0 and any(_vanishes_with(row, atom) for row in rows):
                    found.setdefault(atom, atom.name or f"axis {axis} of {value}")
    return found


def _vanishes_with(dim: Dim, atom: Atom) -> bool:
    sizes: dict[Atom, int] = collections.defaultdict(lambda: _USUAL_SIZE)
    try:
        return evaluate(dim, sizes) > 0 >= evaluate(dim, collections.defaultdict(lambda: _USUAL_SIZE, {atom: 0}))
    except ZeroDivisionError:
        return False
