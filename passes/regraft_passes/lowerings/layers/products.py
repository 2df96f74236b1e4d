"""Gemm, MatMul and Conv in terms of each other."""

from __future__ import annotations

from typing import Any

from regraft import Decline, DType, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.onnxruntime import GEMM_TYPES
from regraft_passes.prelude.reshaping import built, reshaped

x, y = Var("x", dtype=GEMM_TYPES), Var("y")
_CONV_TYPES = (DType.F32, DType.F16)  # those for which ONNX Runtime has a kernel


@rule(op.Gemm(x, y, ...).named("node"), numerics="rounding", lowers=True)
def gemm_as_matmul(x: Value, y: Value, node: Node) -> Replacement:
    """Gemm is alpha * MatMul(x, y) + beta * bias, on operands that may be transposed."""
    left = op.Transpose(x, perm=[1, 0]) if node.attribute("transA") else x
    right = op.Transpose(y, perm=[1, 0]) if node.attribute("transB") else y
    alpha, beta = node.attribute("alpha"), node.attribute("beta")
    product = op.MatMul(left, right) if alpha == 1 else op.MatMul(left, right) * alpha
    bias = node.inputs[2] if len(node.inputs) > 2 else None
    return product if bias is None or beta == 0 else product + (bias if beta == 1 else bias * beta)


@rule(op.MatMul(x, Var("y", rank=2)).named("node"), numerics="rounding", lowers=True)
def matmul_as_gemm(x: Value, y: Value, node: Node) -> Replacement:
    """A MatMul with a matrix is a Gemm on all the rows of its first operand."""
    if x.rank == 2:
        return op.Gemm(x, y)
    return _as_result(op.Gemm(op.Reshape(x, [-1, _matrix_sizes(y)[0]]), y), x, node)


@rule(op.MatMul(Var("x", dtype=_CONV_TYPES), Var("y", rank=2)).named("node"), numerics="rounding", lowers=True)
def matmul_as_conv(x: Value, y: Value, node: Node) -> Replacement:
    """A MatMul with a matrix is a 1x1 Conv, to which each row is an image of one pixel."""
    depth, width = _matrix_sizes(y)
    filters = op.Reshape(op.Transpose(y, perm=[1, 0]), [width, depth, 1, 1])
    return _as_result(op.Conv(op.Reshape(x, [-1, depth, 1, 1]), filters, kernel_shape=[1, 1]), x, node)


def _matrix_sizes(matrix: Value) -> tuple[int, int]:
    depth, width = shape_of(matrix)
    if not isinstance(depth, int) or not isinstance(width, int) or not depth * width:
        raise Decline(f"the sizes of {matrix} are not fixed numbers above 0")
    return depth, width


def _as_result(rows: Any, x: Value, product: Node) -> Value:
    """The rows of a product, in the shape of its result."""
    return reshaped(built(rows, product), shape_of(product.output), product, [x])


RULES = [gemm_as_matmul, matmul_as_gemm, matmul_as_conv]
