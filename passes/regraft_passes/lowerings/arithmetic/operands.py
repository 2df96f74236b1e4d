"""What the lowerings of arithmetic ask about their operands."""

from __future__ import annotations

import numpy as np

from regraft import Decline, DType, Value
from regraft_passes.prelude.producers import made_by, operand

# ONNX Runtime has arithmetic, comparisons and Where for these types in every opset.
REALS = (DType.F32, DType.F16, DType.F64)
WHOLES = (DType.I32, DType.I64)
NUMBERS = (*REALS, *WHOLES)

_DEEPEST_PROOF = 8


def one_number(value: Value) -> float | None:
    """The number that all elements of a constant have."""
    if value.weight is None or not value.weight.size:
        return None
    array = value.weight.array
    return array.flat[0].item() if (array == array.flat[0]).all() else None


def dtype_of(value: Value) -> DType:
    if value.dtype is None:
        raise Decline(f"the type of {value} is not known")
    return value.dtype


def may_be_nan(value: Value) -> bool:
    return dtype_of(value).is_float and (value.weight is None or bool(np.isnan(value.weight.array).any()))


def is_never_negative(value: Value, depth: int = _DEEPEST_PROOF) -> bool:
    """Whether no element of a float tensor can be below zero."""
    if value.weight is not None:
        return not (value.weight.array < 0).any()
    if made_by(value, "Abs", "Relu", "Exp", "Sqrt", "Softmax", "ReduceL1", "ReduceL2", "ReduceSumSquare"):
        return True
    if power := made_by(value, "Pow"):
        return one_number(operand(power, 1)) == 2
    if (product := made_by(value, "Mul")) and product.inputs[0] is product.inputs[1]:
        return True
    if depth and (node := made_by(value, "Add", "Mul")):
        return all(is_never_negative(source, depth - 1) for source in node.dependencies())
    node = made_by(value, "ReduceSum", "ReduceMean", "Reshape", "Transpose")
    return bool(depth and node and is_never_negative(operand(node), depth - 1))
