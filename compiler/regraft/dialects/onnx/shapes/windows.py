"""Type rules for ops on images: convolutions, pools, resampling and regions."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from regraft.dialects.onnx.shapes.general import Optional, Result, as_lengths, dims_of, infers, shaped
from regraft.errors import ShapeError
from regraft.ir import shapes, sizes
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import Dims, axis_from_start, elements, unify
from regraft.ir.sizes import Dim, at_least
from regraft.ir.types import DType, TensorType

_SAME = ("SAME_UPPER", "SAME_LOWER")
_PAD_MODES = ("", "NOTSET", "VALID", *_SAME)
# From this version on, the specification too drops a last window that would start in the padding.
_POOLS_DROP_WINDOWS = 22


def _per_axis(node: Node, name: str, default: int, count: int) -> tuple[int, ...]:
    items: tuple[int, ...] = node.attribute(name) or (default,) * count
    if len(items) != count:
        raise ShapeError(f"{name} has {len(items)} entries where {count} are needed")
    return items


def windows(node: Node, lengths: Dims, kernel: Sequence[Dim | None]) -> Dims:
    count = len(kernel)
    if len(lengths) != count:
        raise ShapeError(f"the input has {len(lengths)} spatial axes and the kernel {count}")
    strides, dilations = _per_axis(node, "strides", 1, count), _per_axis(node, "dilations", 1, count)
    mode, pads = node.attribute("auto_pad", "NOTSET"), _per_axis(node, "pads", 0, 2 * count)
    if mode not in _PAD_MODES or (mode not in ("", "NOTSET") and any(pads)):
        return (None,) * count
    dims: list[Dim | None] = []
    for axis, (length, size, stride, dilation) in enumerate(zip(lengths, kernel, strides, dilations, strict=True)):
        begin, end = pads[axis], pads[count + axis]
        if length is None or stride < 1 or dilation < 1:
            dims.append(None)
        elif mode in _SAME:
            dims.append((length + (stride - 1)) // stride if dilation == 1 else None)
        elif node.op.endswith("Pool") and isinstance(size, int):
            dims.append(_pooled(node, length, dilation * (size - 1) + 1, stride, begin, end))
        else:
            dims.append(shapes.window_count(length, size, stride, dilation, begin + end))
    return tuple(None if isinstance(dim, int) and dim < 1 else dim for dim in dims)


def _pooled(node: Node, length: Dim, span: int, stride: int, begin: int, end: int) -> Dim | None:
    room = length + begin + end - span
    if isinstance(room, int) and room < 0:
        return None
    if not node.attribute("ceil_mode"):
        # The specification has no result for a window that is larger than the input. ONNX Runtime rounds towards 0.
        if stride == 1 or at_least(room, 0):
            return room // stride + 1
        return sizes.maximum(room, 0) // stride - sizes.maximum(-room, 0) // stride + 1
    if node.attribute("auto_pad") == "VALID" and stride > 1:
        return None  # the specification has a formula of its own for this, which runtimes do not follow
    count = (room + (stride - 1)) // stride + 1
    if stride + end <= span or at_least(length + begin - 1, (count - 1) * stride):
        return count
    if node.version < _POOLS_DROP_WINDOWS or end >= span:
        return None
    return sizes.minimum(count, (length + begin - 1) // stride + 1)


def convolved(node: Node, image: Dims | None, weights: Dims | None) -> Dims | None:
    if weights is None:
        return image and (image[0], *(None,) * (len(image) - 1))
    shape = (None,) * len(weights) if image is None else image
    if len(weights) < 3 or len(shape) < 3:
        raise ShapeError("a convolution needs three or more axes")
    unify(shape[1], None if weights[1] is None else weights[1] * node.attribute("group"))
    return (shape[0], weights[0], *windows(node, shape[2:], weights[2:]))


@infers("Conv")
def _conv(node: Node, x: Value, w: Value, bias: Optional = None) -> Result:
    if w.shape and bias is not None and bias.shape is not None:
        unify(w.shape[0], sizes.product(bias.shape))
    return TensorType(x.dtype or w.dtype, convolved(node, x.shape, w.shape))


@infers("ConvInteger")
def _conv_integer(node: Node, x: Value, w: Value, *_: Optional) -> Result:
    return TensorType(DType.I32, convolved(node, x.shape, w.shape))


@infers("QLinearConv")
def _quantized_conv(node: Node, *operands: Value) -> Result:
    x, w, result_zero = operands[0], operands[3], operands[7]
    return shaped(result_zero, convolved(node, x.shape, w.shape))


@infers("DeformConv")
def _deformable_conv(node: Node, x: Value, w: Value, *_: Optional) -> Result:
    return shaped(x, convolved(node, x.shape, w.shape))


@infers("ConvTranspose")
def _conv_transpose(node: Node, x: Value, w: Value, bias: Optional = None) -> Result:
    if w.shape is None or len(w.shape) < 3:
        return shaped(x, None)
    count, mode = len(w.shape) - 2, node.attribute("auto_pad")
    shape = dims_of(x, count + 2)
    strides, dilations = _per_axis(node, "strides", 1, count), _per_axis(node, "dilations", 1, count)
    pads, extra = _per_axis(node, "pads", 0, 2 * count), _per_axis(node, "output_padding", 0, count)
    dims: list[Dim | None] = [None] * count
    if stated := node.attribute("output_shape"):
        dims = list(stated) if len(stated) == count else dims
    elif mode in ("", "NOTSET") or (mode in _PAD_MODES and not any(pads)):
        for i, length in enumerate(shape[2:]):
            reach = dilations[i] * (w.shape[2 + i] - 1) + 1 + extra[i] - pads[i] - pads[count + i]
            if length is not None and mode not in _SAME:
                dims[i] = strides[i] * (length - 1) + reach
            elif length is not None and not extra[i] and at_least(reach, strides[i]):
                dims[i] = strides[i] * length
    return TensorType(x.dtype or w.dtype, as_lengths((shape[0], w.shape[1] * node.attribute("group"), *dims)))


@infers("MaxPool", "AveragePool", "LpPool")
def _pool(node: Node, x: Value) -> Result:
    kernel = node.attribute("kernel_shape")
    given = dims_of(x, len(kernel) + 2)
    shape = (*given[:2], *windows(node, given[2:], kernel))
    return shaped(x, shape), TensorType(DType.I64, shape)


@infers("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def _global_pool(node: Node, x: Value) -> Result:
    return shaped(x, x.shape and (*x.shape[:2], *(1,) * (len(x.shape) - 2)))


@infers("Resize", "Upsample")
def _resize(node: Node, x: Value, *rest: Optional) -> Result:
    scales, target = (rest[0], None) if node.op == "Upsample" or node.version < 11 else (*rest, None, None, None)[1:3]
    if x.shape is None:
        return shaped(x, None)
    rank = len(x.shape)
    axes = [axis_from_start(axis, rank) for axis in node.attribute("axes") or range(rank)]
    crops = node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
    lengths: Sequence[Dim | None] = ()
    if target is not None and target.shape != (0,):
        if node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch":
            lengths = target.sizes or ()
    elif scales and scales.const and scales.type == TensorType(DType.F32, (len(axes),)) and not crops:
        lengths = [_scaled(x.shape[a], s) for a, s in zip(axes, scales.const.array.tolist(), strict=True)]
    changed = dict(zip(axes, lengths, strict=True)) if len(lengths) == len(axes) else dict.fromkeys(axes)
    return shaped(x, as_lengths([changed.get(axis, dim) for axis, dim in enumerate(x.shape)]))


def _scaled(length: Dim, scale: float) -> Dim | None:
    """ONNX Runtime multiplies in float32, so a product counts only where that rounding does not matter."""
    if not 0 < scale < 2**24:
        return None
    numerator, denominator = scale.as_integer_ratio()
    exact = length * numerator // denominator
    if isinstance(length, int):
        return exact if exact == math.floor(np.float32(length) * np.float32(scale)) else None
    odd_part = numerator // (numerator & -numerator)
    return exact if odd_part < 16 else None  # exact for any axis of up to 2**20 elements


@infers("DepthToSpace", "SpaceToDepth")
def _blocks(node: Node, x: Value) -> Result:
    block, (batch, *rest) = node.attribute("blocksize"), dims_of(x, 4)
    if block < 1:
        raise ShapeError(f"the block size is {block}")
    grown, shrunk = (1, block, block), (block**2, 1, 1)
    if node.op == "SpaceToDepth":
        grown, shrunk = shrunk, grown
    dims = (None if dim is None else dim * up // down for dim, up, down in zip(rest, grown, shrunk, strict=True))
    return shaped(x, (batch, *dims))


@infers("GridSample")
def _grid_sample(node: Node, x: Value, grid: Value) -> Result:
    rank = x.rank or grid.rank
    if rank is None or rank < 3:
        return shaped(x, None)
    image, points = dims_of(x, rank), dims_of(grid, rank)
    return shaped(x, (unify(image[0], points[0]), image[1], *points[1:-1]))


@infers("AffineGrid")
def _affine_grid(node: Node, theta: Value, size: Value) -> Result:
    dims = elements(size)
    return shaped(theta, as_lengths((dims[0], *dims[2:], len(dims) - 2)) if dims and len(dims) in (4, 5) else None)


@infers("RoiAlign")
def _roi_align(node: Node, x: Value, regions: Value, batch_indices: Value) -> Result:
    height, width = node.attribute("output_height"), node.attribute("output_width")
    return shaped(x, as_lengths((dims_of(regions, 2)[0], dims_of(x, 4)[1], height, width)))


@infers("NonMaxSuppression")
def _non_max_suppression(node: Node, *_: Optional) -> Result:
    return TensorType(DType.I64, (None, 3))
