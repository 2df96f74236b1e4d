"""NumPy kernels for the ops that real exports fold. They compute what ONNX Runtime computes, or nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regraft.dialects.onnx.kernels import casts, elementwise, indexing, layout, linear, reductions
from regraft.dialects.onnx.kernels.base import KERNELS, MAX_ELEMENTS, MAX_PRODUCTS, Refusal, require
from regraft.dialects.onnx.ops.schemas import is_well_formed
from regraft.ir.nodes import Node
from regraft.ir.types import Array

__all__ = ["MAX_ELEMENTS", "MAX_PRODUCTS", "Refusal", "evaluate", "run_kernel"]

_REGISTERED = (casts, elementwise, indexing, layout, linear, reductions)
# What NumPy and Python raise on operands or attributes that the op does not accept.
_REJECTIONS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError)


def evaluate(node: Node, operands: Sequence[Array | None]) -> Sequence[Array] | None:
    """The outputs for these `node.operands`; None without a kernel, or where the op fails or is undefined."""
    try:
        return run_kernel(node, operands)
    except Refusal:
        return None


def run_kernel(node: Node, operands: Sequence[Array | None]) -> list[Array] | None:
    """Like `evaluate`, but None only means that no kernel covers the case. Raises Refusal if there is no answer."""
    facts = node.facts
    kernel = KERNELS.get(node.op) if facts.known and facts.matchable and not facts.domain else None
    if kernel is None:
        return None
    require(is_well_formed(node), "the node is malformed")
    # NumPy 1 widens a scalar that meets a Python number, but not a vector, so scalars are computed as vectors.
    on_scalars = facts.elementwise and not any(np.ndim(item) for item in operands if item is not None)
    as_array = np.atleast_1d if on_scalars else np.asarray
    try:
        with np.errstate(all="ignore"):
            result = kernel(node, *(None if item is None else as_array(item) for item in operands))
    except _REJECTIONS as error:
        raise Refusal(str(error)) from error
    if result is None:
        return None
    arrays = [np.asarray(item) for item in (result if isinstance(result, list | tuple) else [result])]
    if on_scalars:
        arrays = [array.reshape(()) for array in arrays]
    if len(arrays) < len(node.outputs):
        return None
    for value, array in zip(node.outputs, arrays, strict=False):
        if value.dtype is not None and value.dtype.numpy != array.dtype:
            raise Refusal(f"the operands give {array.dtype} where the model has {value.dtype}")
    return arrays[: len(node.outputs)]
