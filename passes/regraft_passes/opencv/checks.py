"""What OpenCV asks of a node. Much of what is refused here loads without complaint, and gives wrong numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from regraft import Decline, DType, Node, Value
from regraft_passes.opencv.misreadings import misread_operand
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.reshaping import fixed_shape

_LARGEST_EXACT = 2**24  # float32 holds every integer up to here

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softsign Sqrt Tan Tanh
    ThresholdedRelu""".split()
BROADCASTING = "Add Sub Mul Div Pow Min Max Sum Mean Equal Greater GreaterOrEqual Less LessOrEqual Where".split()
ELEMENTWISE = [*UNARY, *BROADCASTING, "Cast", "Clip"]
REDUCTIONS = "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare".split()
_OTHERS = """ArgMax ArgMin BatchNormalization Concat CumSum DepthToSpace Flatten GatherElements
    InstanceNormalization SpaceToDepth Tile Transpose""".split()

# The other ops take constants after their first operand.
_OF_SEVERAL_TENSORS = {*BROADCASTING, "Concat", "Gather", "GatherElements", "Gemm", "LayerNormalization", "MatMul"}
_WITH_CONSTANT_LAYERS = {*BROADCASTING, "Concat", "Gather", "GatherElements", "InstanceNormalization"}
# On integers these would keep a fraction, or misread a constant.
_OF_FLOATS = {"Clip", "Div", "Gemm", "MatMul", "Pad", "Pow", "ReduceL2", "ReduceMean"}


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Decline(reason)


def takes(node: Node, own_check: Callable[[Node], None] | None) -> bool:
    """What holds for every op, and then the op's own check."""
    values = [value for value in node.inputs if value is not None]
    require(node.op == "Cast" or any(_stored(value) is None for value in values), "all its operands are constants")
    require(node.op == "Split" or not any(value.name for value in node.outputs[1:]), "OpenCV gives only one output")
    require(node.op not in _OF_FLOATS or _is_float(operand(node)), "OpenCV gets this op right only on floats")
    for value in values if node.op in _OF_SEVERAL_TENSORS else values[:1]:
        _check_tensor(value, node)
    if node.op not in _OF_SEVERAL_TENSORS:
        require(all(value.const is not None for value in values[1:]), "only its first operand may be computed")
    require(all(0 not in fixed_shape(value) for value in node.outputs if value.name), "its result is empty")
    require(misread_operand(node) is None, "OpenCV might fuse it wrongly with what it reads")
    require(not clashing_constants(node), "it shares a constant with a node for which OpenCV stores it differently")
    if own_check is not None:
        own_check(node)
    return True


def clashing_constants(node: Node) -> list[Value]:
    """Some ops turn a constant into a layer. Other readers then get that layer, unless they are of the same kind."""

    def clashes(value: Value) -> bool:
        makes_layer = any(reader.op in _WITH_CONSTANT_LAYERS for reader, _ in value.uses) or any(
            reader.op in ("Gemm", "MatMul") and port == 0 for reader, port in value.uses
        )
        ops = {"MatMul" if _adds_bias(reader) else reader.op for reader in value.consumers}
        return makes_layer and len(value.consumers) > 1 and not (ops <= {*BROADCASTING} or ops == {"Gather"})

    return [value for value in node.inputs if value is not None and value.const is not None and clashes(value)]


def _adds_bias(node: Node) -> bool:
    """Whether OpenCV makes it a part of the MatMul before it."""
    products = (made_by(value, "MatMul") for value in node.inputs)
    return node.op == "Add" and any(product and operand(product, 1).const is not None for product in products)


def _is_float(value: Value) -> bool:
    return value.dtype is not None and value.dtype.is_float


def _stored(value: Value) -> Value | None:
    """The constant that OpenCV holds for a value, if any. It drops a Cast of one."""
    source = operand(cast) if (cast := made_by(value, "Cast")) else value
    return None if source.const is None else source


def _check_tensor(value: Value, node: Node) -> None:
    shape = fixed_shape(value)
    require(0 not in shape, "it reads an empty tensor")
    if value.const is None:
        # OpenCV stores a vector as a column, which then broadcasts along the wrong axis.
        is_only_reshaped = node.op == "Reshape" and (shape or value.producer)
        is_number = node.op in BROADCASTING and not shape and node.output.rank != 1
        require(len(shape) >= 2 or is_only_reshaped or is_number, "OpenCV computes on tensors of two axes or more")
        return
    require(value.dtype is not DType.BOOL, "OpenCV reads no boolean constants")
    if not _is_float(value):
        numbers = value.const.array
        require(-_LARGEST_EXACT <= numbers.min() <= numbers.max() <= _LARGEST_EXACT, "float32 cannot hold its integers")
    if node.op in ("Concat", "Gather", "GatherElements") and value is node.inputs[0]:
        require(len(shape) >= 2, "OpenCV computes on tensors of two axes or more")


def _cast(node: Node) -> None:
    """OpenCV's Cast hands its operand on as it is."""
    x, to = operand(node), node.output.dtype
    assert x.dtype is not None and to is not None
    if x.const is not None:
        is_mask = to is DType.BOOL and np.isin(x.const.array, (0, 1)).all()
        require(is_mask and all(reader.op == "Where" for reader in node.output.consumers), "its operand is a constant")
    elif x.dtype is not DType.BOOL and not to.is_float:
        require(to in (DType.I32, DType.I64), "OpenCV's Cast changes no number")
        require(not x.dtype.is_float or made_by(x, "Floor", "Ceil", "Round"), "OpenCV's Cast drops no fraction")


def _where(node: Node) -> None:
    constants = filter(None, map(_stored, filter(None, node.inputs)))
    require(len(set(map(_is_float, constants))) < 2, "OpenCV does not mix constant integers and floats")


def _reshape(node: Node) -> None:
    require(node.output.rank, "OpenCV cannot reshape to a scalar")


def _unsqueeze(node: Node) -> None:
    require(len(fixed_shape(node.output)) == len(fixed_shape(operand(node))) + 1, "OpenCV adds one axis at a time")


def _expand(node: Node) -> None:
    require(fixed_shape(node.output)[-1] > 1, "OpenCV cannot expand to a last axis of size 1")


def _reduction(node: Node) -> None:
    axes = node.operands[1] if len(node.operands) > 1 else None
    count = 0 if axes is None else _numbers(axes).size
    require(count < min(3, len(fixed_shape(operand(node)))), "OpenCV reduces two given axes at most, and must keep one")


def _slice(node: Node) -> None:
    steps = node.inputs[4] if len(node.inputs) > 4 else None
    require(steps is None or (_numbers(steps) > 0).all(), "OpenCV does not slice backwards")


def _numbers(value: Value | None) -> np.ndarray:
    assert value is not None and value.const is not None
    return value.const.array


def _split(node: Node) -> None:
    is_even = len({value.shape for value in node.outputs}) == 1
    require(is_even or "num_outputs" not in node.attributes, "its parts differ in size, and the sizes are not given")


def _pad(node: Node) -> None:
    require(not any(node.inputs[3:]), "OpenCV does not read the axes of a Pad")
    pads = _numbers(node.operands[1]).reshape(2, -1)
    require((pads >= 0).all(), "OpenCV takes no negative pads")
    if node.attribute("mode") != "constant":
        require(pads.shape[1] == 4 and not pads[:, :2].any(), "in this mode OpenCV pads only the height and the width")


def _softmax(node: Node) -> None:
    is_last = node.attribute("axis") in (-1, len(fixed_shape(node.output)) - 1)
    require(node.version >= 13 or is_last, "before opset 13 it works on several axes, and OpenCV on one")


def _matmul(node: Node) -> None:
    weight, result = operand(node, 1), fixed_shape(node.output)
    require(operand(node).rank != 1 and weight.rank != 1, "OpenCV multiplies no vectors")
    if weight.const is not None:
        require(fixed_shape(weight)[:-2] in ((), result[:-2]), "OpenCV does not broadcast a stack of constant matrices")


def _gemm(node: Node) -> None:
    require(all(bias is None or bias.const is not None for bias in node.inputs[2:]), "its bias is not a constant")


def _layer_norm(node: Node) -> None:
    normalized = fixed_shape(node.output)[node.attribute("axis") :]
    require(all(v is None or v.shape == normalized for v in node.inputs[1:]), "its scale or its bias is broadcast")


def _prelu(node: Node) -> None:
    shape, slope = fixed_shape(node.output), fixed_shape(operand(node, 1))
    others = [size for axis, size in enumerate(slope, len(shape) - len(slope)) if axis != 1]
    require(set(others) <= {1}, "OpenCV takes one slope for each channel")


def _image(node: Node) -> None:
    require(node.output.rank == 4, "OpenCV gets this op right only on images, which have four axes")


def _conv(node: Node) -> None:
    require(node.output.rank in (4, 5), "OpenCV gets this op right only on images and volumes")
    if fixed_shape(operand(node, 1))[1:] == (1, 3, 3):  # OpenCV has a kernel of its own for these
        pads, steps = node.attribute("pads", [0]), node.attribute("dilations", [1])
        is_usual = max(*pads, *steps) == 1 and min(fixed_shape(operand(node))[2:]) > 1
        is_padded = any(pads) or node.attribute("auto_pad") == "SAME_UPPER"
        require(is_usual or not is_padded, "OpenCV pads this depthwise convolution wrongly")


def _conv_transpose(node: Node) -> None:
    _image(node)
    pads = node.attribute("pads", (0,) * 4)
    require(pads[:2] == pads[2:], "its pads differ between the two ends of an axis")
    require("output_shape" not in node.attributes, "OpenCV misreads output_shape")


def _pool(node: Node) -> None:
    _image(node)
    pads = node.attribute("pads", (0,) * 4)
    # OpenCV decides whether the pads count by the name of the program that wrote the file.
    require(node.op == "MaxPool" or not any(pads), "OpenCV does not read count_include_pad")
    if node.attribute("ceil_mode"):
        sizes, kernel = np.array(fixed_shape(operand(node))[2:]), node.attribute("kernel_shape")
        room, strides = sizes + pads[:2] + pads[2:] - kernel, node.attribute("strides", (1, 1))
        last_start = np.ceil(room / strides) * strides - pads[:2]
        require((room >= 0).all() and (last_start < sizes).all(), "one of its windows does not fit the image")


def _resize(node: Node) -> None:
    _image(node)
    old, new = np.array(fixed_shape(operand(node))), np.array(fixed_shape(node.output))
    require((old[:2] == new[:2]).all() and "axes" not in node.attributes, "OpenCV resizes the height and the width")
    require({"mode", "coordinate_transformation_mode"} <= node.attributes.keys(), "OpenCV needs its modes written out")
    if (scales := node.inputs[2]) is not None and _numbers(scales).size:
        require((old * _numbers(scales) == new).all(), "its scales do not give whole sizes")
    mode = node.attribute("coordinate_transformation_mode")
    is_centred = mode == "half_pixel" or (mode == "pytorch_half_pixel" and (new[2:] > 1).all())
    if node.attribute("mode") == "linear":
        require(is_centred or mode in ("asymmetric", "align_corners"), "OpenCV places the pixels differently")
    else:
        rounding = node.attribute("nearest_mode")
        repeats = is_centred and rounding.startswith("round") and not (new % old).any()
        floors = (mode, rounding) == ("asymmetric", "floor") and all(map(_floors_alike, old, new))
        require(repeats or floors, "OpenCV picks other pixels")


def _floors_alike(old: int, new: int) -> bool:
    """OpenCV multiplies by the inverse of the scale, which may round to the other side of a whole number."""
    places = np.arange(new, dtype=np.float32)
    return np.array_equal(np.floor(places * np.float32(old / new)), np.floor(places / np.float32(new / old)))


_OWN_CHECKS = {
    **dict.fromkeys([*UNARY, *BROADCASTING, *_OTHERS, "Clip", "Gather"]),
    **dict.fromkeys(REDUCTIONS, _reduction),
    "AveragePool": _pool,
    "Cast": _cast,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Expand": _expand,
    "Gemm": _gemm,
    "GlobalAveragePool": _image,
    "GlobalMaxPool": _image,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "LRN": _image,
    "MatMul": _matmul,
    "MaxPool": _pool,
    "Pad": _pad,
    "PRelu": _prelu,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": _softmax,
    "Split": _split,
    "Squeeze": _reshape,
    "Unsqueeze": _unsqueeze,
    "Where": _where,
}
CHECKS = {name: functools.partial(takes, own_check=check) for name, check in _OWN_CHECKS.items()}
