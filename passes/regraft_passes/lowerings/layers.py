"""Convolutions, pools and products."""

from __future__ import annotations

from typing import Any

from regraft import Decline, DType, Node, Pass, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.onnxruntime import GEMM_TYPES

_WINDOW_TYPES = (DType.F32, DType.F16)  # those for which ONNX Runtime has Conv and AveragePool

x, y = Var("x", dtype=GEMM_TYPES), Var("y")
_global_pool = (op.GlobalAveragePool | op.GlobalMaxPool)(x).named("node")


@rule(op.Gemm(x, y, ...).named("node"), numerics="rounding", lowers=True)
def gemm_as_matmul(x: Value, y: Value, node: Node) -> Any:
    """Gemm is alpha * MatMul(x, y) + beta * bias, on operands that may be transposed."""
    left = op.Transpose(x, perm=[1, 0]) if node.attribute("transA") else x
    right = op.Transpose(y, perm=[1, 0]) if node.attribute("transB") else y
    alpha, beta = node.attribute("alpha"), node.attribute("beta")
    product = op.MatMul(left, right) if alpha == 1 else op.MatMul(left, right) * alpha
    bias = node.inputs[2] if len(node.inputs) > 2 else None
    return product if bias is None or beta == 0 else product + (bias if beta == 1 else bias * beta)


@rule(op.MatMul(x, Var("y", rank=2)).named("node"), numerics="rounding", lowers=True)
def matmul_as_gemm(x: Value, y: Value, node: Node) -> Any:
    """A MatMul with a matrix is a Gemm on all the rows of its first operand."""
    if x.rank == 2:
        return op.Gemm(x, y)
    return _as_result(op.Gemm(op.Reshape(x, [-1, _matrix_sizes(y)[0]]), y), x, y, node)


@rule(op.MatMul(Var("x", dtype=_WINDOW_TYPES), Var("y", rank=2)).named("node"), numerics="rounding", lowers=True)
def matmul_as_conv(x: Value, y: Value, node: Node) -> Any:
    """A MatMul with a matrix is a 1x1 Conv, to which each row is an image of one pixel."""
    depth, width = _matrix_sizes(y)
    filters = op.Reshape(op.Transpose(y, perm=[1, 0]), [width, depth, 1, 1])
    return _as_result(op.Conv(op.Reshape(x, [-1, depth, 1, 1]), filters, kernel_shape=[1, 1]), x, y, node)


def _matrix_sizes(matrix: Value) -> tuple[int, int]:
    depth, width = shape_of(matrix)
    if not isinstance(depth, int) or not isinstance(width, int) or not depth * width:
        raise Decline(f"the sizes of {matrix} are not fixed numbers above 0")
    return depth, width


def _as_result(rows: Any, x: Value, y: Value, product: Node) -> Any:
    """The rows of a product, in the shape of its result."""
    leading, width = shape_of(x)[:-1], _matrix_sizes(y)[1]
    open_sizes = [size for size in leading if not isinstance(size, int)]
    if len(open_sizes) <= 1 and 0 not in leading:
        return op.Reshape(rows, [*(size if isinstance(size, int) else -1 for size in leading), width])
    target = op.Concat(op.Slice(op.Shape(x), [0], [-1]), [width], axis=0)
    if all(shapes.at_least(size, 1) for size in leading):
        return op.Reshape(rows, target)
    if product.graph.opsets[""] < 14:
        raise Decline("several sizes may be 0, which a Reshape can state only from opset 14")
    return op.Reshape(rows, target, allowzero=1)


@rule(_global_pool, numerics="rounding", lowers=True)
def global_pool_as_reduction(x: Value, node: Node) -> Any:
    """A global pool is a ReduceMean or ReduceMax over the axes after the channels."""
    axes = list(range(2, 2 + len(_image_sizes(x))))
    return (op.ReduceMax if node.op == "GlobalMaxPool" else op.ReduceMean)(x, axes=axes)


@rule(_global_pool, numerics="rounding", lowers=True)
def global_pool_as_window(x: Value, node: Node) -> Any:
    """A global pool over fixed sizes is a pool whose window is the whole image."""
    window = _image_sizes(x)
    if not all(isinstance(size, int) and size for size in window):
        raise Decline("the sizes of the image are not fixed numbers above 0")
    return (op.MaxPool if node.op == "GlobalMaxPool" else op.AveragePool)(x, kernel_shape=window)


def _image_sizes(x: Value) -> tuple[shapes.Dim, ...]:
    if len(shape_of(x)) < 3:
        raise Decline("it has no axis after the channels")
    return shape_of(x)[2:]


@rule(
    (op.Conv | op.ConvTranspose)(Var("x", rank=3), y, ...).named("node")
    | (op.MaxPool | op.AveragePool | op.LpPool)(Var("x", rank=3)).named("node"),
    numerics="rounding",
    lowers=True,
)
def window_in_two_dimensions(x: Value, node: Node) -> Any:
    """A 1-D convolution or pool is a 2-D one on an image of one row."""
    if any(value.uses for value in node.outputs[1:]):
        raise Decline("the positions of the maxima are read")
    changed: dict[str, Any] = {}
    for name, first in {
        "kernel_shape": 1,
        "strides": 1,
        "dilations": 1,
        "output_padding": 0,
        "output_shape": 1,
    }.items():
        if given := node.attributes.get(name):
            changed[name] = (first, given[-1])
    if pads := node.attributes.get("pads"):
        changed["pads"] = (0, pads[0], 0, pads[1])
    images = [op.Unsqueeze(value, axes=[2]) for value in node.inputs[:2]]
    return op.Squeeze(node.with_inputs(*images, *node.inputs[2:], **changed), axes=[2])


_RULES = [
    gemm_as_matmul,
    matmul_as_gemm,
    matmul_as_conv,
    global_pool_as_reduction,
    global_pool_as_window,
    window_in_two_dimensions,
]
PASSES = [Pass("lower-layers", _RULES, doc="Write products, convolutions and pools in terms of each other.")]
