"""Matrix products."""

from __future__ import annotations

import math

import numpy as np

from regraft.dialects.onnx.kernels.base import (
    MAX_PRODUCTS,
    Optional,
    Result,
    afford,
    computes,
    is_float,
    like,
    require,
    same_type,
    widened,
)
from regraft.ir.nodes import Node
from regraft.ir.types import Array

_SLOWER_WITHOUT_BLAS = 64


def _product(a: Array, b: Array) -> Array:
    same_type(a, b)
    dims = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    afford(dims, a, b)
    work = math.prod(dims) * a.shape[-1] * (1 if is_float(a) else _SLOWER_WITHOUT_BLAS)
    require(work <= MAX_PRODUCTS, "the product is too much work")
    return np.asarray(np.matmul(np.ascontiguousarray(widened(a)), np.ascontiguousarray(widened(b))))


@computes("MatMul")
def _matmul(node: Node, a: Array, b: Array) -> Result:
    require(a.ndim and b.ndim, "a scalar is not a matrix")
    return like(a, _product(a, b))


@computes("Gemm")
def _gemm(node: Node, a: Array, b: Array, c: Optional = None) -> Result:
    require(a.ndim == b.ndim == 2, "not every runtime takes other ranks")
    if not is_float(a) or not a.size or not b.size:
        return None
    alpha, beta = node.attribute("alpha"), node.attribute("beta")
    result = _product(a.T if node.attribute("transA") else a, b.T if node.attribute("transB") else b) * alpha
    if c is not None:
        bias = np.broadcast_to(widened(c), result.shape)
        result = result + bias * beta if beta else result
    return like(a, result)


@computes("Einsum")
def _einsum(node: Node, *operands: Array) -> Result:
    same_type(*operands)
    require(all(operand.size for operand in operands), "ONNX Runtime fails on some empty operands")
    equation = node.attribute("equation").replace(" ", "")
    require("->" in equation or equation == equation.lower(), "runtimes order upper-case letters differently")
    lengths: dict[str, int] = {}
    batches = []
    for term, operand in zip(equation.partition("->")[0].split(","), operands, strict=True):
        before, _, after = term.partition("...")
        end = operand.ndim - len(after)
        batches.append(operand.shape[len(before) : end])
        for letter, length in zip(before + after, operand.shape[: len(before)] + operand.shape[end:], strict=True):
            lengths[letter] = max(lengths.get(letter, 1), length)
    afford((*np.broadcast_shapes(*batches), *lengths.values()), *operands)  # one step for each combination of indices
    return like(operands[0], np.einsum(equation, *map(widened, operands)))
