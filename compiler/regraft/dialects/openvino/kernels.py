"""NumPy kernels. Where OpenVINO's result is undefined or depends on the device, they give none."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regraft.dialects.openvino.ops.facts import op_problem
from regraft.dialects.openvino.ops.layout import LAYOUT, Kernel, integers
from regraft.ir import shapes
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Array, DType

MAX_FOLDED_ELEMENTS = 2**26
MAX_FOLDED_PRODUCTS = 2**30


def evaluate(node: Node, operands: Sequence[Array | None]) -> Sequence[Array] | None:
    if node.facts.definition:
        return node.facts.definition.run(operands, node.attributes)
    kernel = _KERNELS.get(node.op) if node.facts.known and not node.domain else None
    arrays = [np.asarray(operand) for operand in operands if operand is not None]
    if kernel is None or len(arrays) != len(node.inputs) or op_problem(node) or node.fault:
        return None
    if node.attribute("auto_broadcast", "numpy") not in ("numpy", "none"):
        return None
    if node.op not in LAYOUT and node.op not in ("Convert", "ConvertLike", "ShapeOf"):
        dtypes = [value.dtype for value in node.inputs if value is not None]
        if any(a.dtype.kind not in "biuf" for a in arrays) or any(d and d.bits < 8 for d in dtypes):
            return None
    try:
        with np.errstate(all="ignore"):
            results = kernel(node, *arrays)
    except (IndexError, ValueError, OverflowError):
        return None  # the op fails when it runs, or the kernel cannot vouch for this case
    if results is None:
        return None
    found = [np.asarray(result) for result in (results if isinstance(results, list) else [results])]
    return found if len(found) == len(node.outputs) else None


def fold(node: Node, known: Mapping[Value, Array]) -> Sequence[Array] | None:
    if not node.is_pure or node.bodies or node.facts.quantizes:  # a FakeQuantize tells plugins how to quantize
        return None
    operands = [None if value is None else known.get(value) for value in node.inputs]
    if any(operand is None for operand in operands) or not _is_bounded(node, operands):
        return None
    return evaluate(node, operands)


def _is_bounded(node: Node, operands: Sequence[Any]) -> bool:
    counts = [shapes.element_count(value.shape) for value in node.outputs]
    static = [count for count in counts if isinstance(count, int)]
    if node.op == "Range" and not static and all(np.size(operand) == 1 for operand in operands):
        start, stop, step = (float(operand.item()) for operand in operands)
        return abs(stop - start) <= MAX_FOLDED_ELEMENTS * abs(step)
    if len(static) < len(counts):
        return False
    depth = max(operands[0].shape[-2:], default=1) if node.op == "MatMul" else 1
    return bool(sum(static) <= MAX_FOLDED_ELEMENTS and sum(static) * depth <= MAX_FOLDED_PRODUCTS)


def _widened(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _floating(function: Callable[..., Any]) -> Kernel:
    """A kernel for floats only, from a function of the node and of float64 arrays."""

    def kernel(node: Node, *arrays: Array) -> Array | None:
        if any(array.dtype.kind != "f" for array in arrays):
            return None
        return np.asarray(function(node, *(array.astype(np.float64) for array in arrays))).astype(arrays[0].dtype)

    return kernel


def _plain(function: Callable[..., Any], kinds: str = "iuf") -> Kernel:
    def kernel(node: Node, *arrays: Array) -> Array | None:
        if any(array.dtype.kind not in kinds or array.dtype != arrays[0].dtype for array in arrays):
            return None
        result = np.asarray(function(*arrays))
        if result.dtype.kind in "iu":  # the CPU saturates where OpenVINO's own folding wraps around
            exact = np.asarray(function(*(array.astype(np.float64) for array in arrays)))
            if (np.abs(exact - result) > 1e-9 * np.abs(exact)).any():
                return None
        return result

    return kernel


def _without_nan(kernel: Kernel) -> Kernel:
    """Whether NaN passes through depends on the instruction that a plugin picks."""
    return lambda node, *arrays: None if any(np.isnan(array).any() for array in arrays) else kernel(node, *arrays)


def _divide(node: Node, a: Array, b: Array) -> Array | None:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    if a.dtype.kind == "b" or not b.all():
        return None
    floored = np.asarray(a // b)
    inexact = (a % b != 0) & ((a < 0) != (b < 0))
    if node.attribute("m_pythondiv"):
        return None if inexact.any() else floored
    return np.asarray(floored + inexact.astype(a.dtype))


def _remainder(function: Callable[[Array, Array], Any]) -> Kernel:
    return lambda node, a, b: np.asarray(function(a, b)) if a.dtype.kind in "iu" and b.all() else None


def _power(node: Node, a: Array, b: Array) -> Array | list[Array] | None:
    return _plain(np.power)(node, a, b) if a.dtype.kind == "f" or (b >= 0).all() else None


def _convert(node: Node, x: Array, like: Array | None = None) -> Array | None:
    source, target = node.inputs[0].dtype if node.inputs[0] else None, node.output.dtype
    if source is None or target is None or DType.NF4 in (source, target) or DType.STRING in (source, target):
        return None
    if x.dtype.kind not in "biuf" or (source.bits < 16 and source.is_float):
        x = x.astype(np.float32 if source.is_float else np.int16)
    if target is DType.BOOL:
        return np.asarray(x != 0)
    if not target.is_float:
        x = np.trunc(x) if x.dtype.kind == "f" else x
        low, high = target.limits
        inside = not x.size or (low <= x.min().item() and x.max().item() <= high)
        return x.astype(target.numpy) if inside else None
    result = x.astype(target.numpy)
    if target in (DType.F16, DType.F32, DType.F64):
        return result if np.array_equal(np.isfinite(result), np.isfinite(x)) else None
    return result if np.array_equal(result.astype(np.float64), x) else None  # plugins round these in their own ways


def _round(node: Node, x: Array) -> Array:
    if node.attribute("mode") == "half_to_even":
        return np.asarray(np.rint(x))
    return np.asarray(np.where(np.abs(x - np.trunc(x)) == 0.5, x + np.copysign(0.5, x), np.rint(x)))


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), np.float64)


def _gelu(node: Node, x: Array) -> Array:
    if node.attribute("approximation_mode") == "tanh":
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return np.asarray(x / 2 * (1 + _erf(x / math.sqrt(2))))


def _softmax(node: Node, x: Array) -> Array:
    axis = node.attribute("axis")
    powers = np.exp(x - x.max(axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


def _reduce(function: Callable[..., Any], kinds: str) -> Kernel:
    def kernel(node: Node, x: Array, axes: Array) -> Array | list[Array] | None:
        chosen = tuple({axis + x.ndim if axis < 0 else axis for axis in integers(axes)})
        reduce = functools.partial(function, axis=chosen, keepdims=node.attribute("keep_dims"))
        result = _plain(lambda data: np.asarray(reduce(_widened(data))).astype(data.dtype), kinds)(node, x)
        return result if x.size or function is np.sum else None

    return kernel


def _range(node: Node, start: Array, stop: Array, step: Array) -> Array | None:
    dtype = node.output.dtype
    if dtype is None or dtype.bits < 32:
        return None
    first, last, delta = (int(item.item()) if dtype.is_integer else item.item() for item in (start, stop, step))
    if not delta:
        return None
    count = -((first - last) // delta) if dtype.is_integer else math.ceil((last - first) / delta)
    return np.asarray(first + delta * np.arange(max(count, 0))).astype(dtype.numpy)


def _matmul(node: Node, a: Array, b: Array) -> Array:
    a = a.swapaxes(-1, -2) if a.ndim > 1 and node.attribute("transpose_a") else a
    return np.asarray(a @ (b.swapaxes(-1, -2) if b.ndim > 1 and node.attribute("transpose_b") else b))


def _fake_quantize(node: Node, *arrays: Array) -> Array | None:
    x, in_low, in_high, out_low, out_high = map(_widened, arrays)
    steps = node.attribute("levels") - 1
    if x.dtype.kind != "f" or steps < 1:
        return None
    steps = x.dtype.type(steps)  # NumPy 1 would widen a scalar that meets a Python number
    code = np.rint((x - in_low) / (in_high - in_low) * steps)
    inside = np.where(x > np.maximum(in_low, in_high), out_high, code / steps * (out_high - out_low) + out_low)
    return np.where(x <= np.minimum(in_low, in_high), out_low, inside).astype(arrays[0].dtype)


def _scatter_elements(node: Node, x: Array, indices: Array, updates: Array, axis: Array) -> Array | None:
    reduction, (along,) = node.attribute("reduction", "none"), integers(axis)
    if indices.shape != updates.shape or (node.version < 12 and (indices < 0).any()):
        return None
    places: list[Any] = list(np.indices(indices.shape))
    places[along] = np.where(indices < 0, indices + x.shape[along], indices)
    flat = np.ravel_multi_index(places, x.shape).ravel()
    result = x.flatten()
    if reduction == "sum" and node.attribute("use_init_val"):
        np.add.at(result, flat, updates.ravel())
    elif reduction == "none" and len(np.unique(flat)) == flat.size:
        result[flat] = updates.ravel()
    else:
        return None
    return result.reshape(x.shape)


def _embedding(node: Node, table: Array, indices: Array, *others: Array) -> Array | None:
    """All of these sum or average rows of a table by a segment number for each index."""
    if "Segments" in node.op:
        segments, count, rest = others[0], int(others[1].item()), others[2:]
    elif "Offsets" in node.op:
        segments, count, rest = (
            np.searchsorted(others[0], np.arange(indices.size), "right") - 1,
            others[0].size,
            others[1:],
        )
        if (np.diff(others[0]) < 0).any():
            return None
    else:
        count = indices.shape[0]
        segments, rest = np.repeat(np.arange(count), indices.shape[1]), (np.array(-1), *others)
    default = int(rest[0].item()) if rest else -1
    is_mean = node.op.endswith("Mean") or node.attribute("reduction") == "mean"
    if (indices < 0).any() or (segments < 0).any() or (is_mean and (len(rest) > 1 or table.dtype.kind != "f")):
        return None
    column = (-1, *[1] * (table.ndim - 1))
    rows = _widened(table[indices.ravel()])
    result = np.zeros((count, *table.shape[1:]), rows.dtype)
    np.add.at(result, segments, rows * rest[1].reshape(column) if len(rest) > 1 else rows)
    members = np.bincount(segments, minlength=count)
    if is_mean:
        result /= np.maximum(members, 1).reshape(column)
    if default >= 0:
        result[members == 0] = table[default]
    return result.astype(table.dtype)


def _of_array(function: Callable[[Array], Any]) -> Kernel:
    return _floating(lambda node, x: function(x))


_KERNELS: dict[str, Kernel] = {
    **LAYOUT,
    **{name: _of_array(getattr(np, name.lower())) for name in ("Cos", "Cosh", "Exp", "Floor", "Log", "Sin", "Sinh")},
    **{name: _of_array(getattr(np, name.lower())) for name in ("Sqrt", "Tan", "Tanh")},
    **{f"A{name}": _of_array(getattr(np, f"arc{name}")) for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "Ceiling": _of_array(np.ceil),
    "Erf": _of_array(_erf),
    "Sigmoid": _of_array(lambda x: 1 / (1 + np.exp(-x))),
    "SoftPlus": _of_array(lambda x: np.logaddexp(x, 0)),
    "Gelu": _floating(_gelu),
    "Round": _floating(_round),
    "Softmax": _floating(_softmax),
    "MatMul": _floating(_matmul),
    "Clamp": _without_nan(_floating(lambda node, x: np.clip(x, node.attribute("min"), node.attribute("max")))),
    "Relu": _without_nan(_plain(lambda x: np.maximum(x, 0))),
    "Minimum": _without_nan(_plain(np.minimum)),
    "Maximum": _without_nan(_plain(np.maximum)),
    "Sign": _without_nan(_plain(np.sign)),
    "Abs": _plain(np.abs),
    "Negative": _plain(np.negative),
    "Add": _plain(np.add),
    "Subtract": _plain(np.subtract),
    "Multiply": _plain(np.multiply),
    "SquaredDifference": _plain(lambda a, b: np.square(a - b)),
    "Divide": _divide,
    "Power": _power,
    "Mod": _remainder(np.fmod),
    "FloorMod": _remainder(np.mod),
    "Equal": _plain(np.equal, "biuf"),
    "NotEqual": _plain(np.not_equal, "biuf"),
    "Less": _without_nan(_plain(np.less)),
    "LessEqual": _without_nan(_plain(np.less_equal)),
    "Greater": _without_nan(_plain(np.greater)),
    "GreaterEqual": _without_nan(_plain(np.greater_equal)),
    "IsNaN": _plain(np.isnan, "f"),
    "IsFinite": _plain(np.isfinite, "f"),
    "LogicalNot": _plain(np.logical_not, "b"),
    "LogicalAnd": _plain(np.logical_and, "b"),
    "LogicalOr": _plain(np.logical_or, "b"),
    "LogicalXor": _plain(np.logical_xor, "b"),
    "Select": lambda node, condition, a, b: np.asarray(np.where(condition, a, b)),
    "Convert": _convert,
    "ConvertLike": _convert,
    "ShapeOf": lambda node, x: np.array(x.shape, (node.output.dtype or DType.I64).numpy),
    "Range": _range,
    "ReduceSum": _reduce(np.sum, "iuf"),
    "ReduceProd": _reduce(np.prod, "iuf"),
    "ReduceMean": _reduce(np.mean, "f"),
    "ReduceMin": _without_nan(_reduce(np.min, "iuf")),
    "ReduceMax": _without_nan(_reduce(np.max, "iuf")),
    "ReduceLogicalAnd": _reduce(np.all, "b"),
    "ReduceLogicalOr": _reduce(np.any, "b"),
    "FakeQuantize": _fake_quantize,
    "ScatterElementsUpdate": _scatter_elements,
    **{f"EmbeddingBag{kind}{end}": _embedding for kind in ("Offsets", "Packed") for end in ("", "Sum")},
    **{f"EmbeddingSegments{end}": _embedding for end in ("Sum", "Mean")},
}
