"""Carries sizes through the ops that compute them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regraft.dialects.openvino.ops.facts import REGROUPING, op_problem
from regraft.dialects.openvino.ops.layout import LAYOUT
from regraft.dialects.size_arithmetic import map_sizes
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Sizes
from regraft.ir.nodes import SIZE_DTYPES, Node, Value
from regraft.ir.shapes import as_objects, elements, numbers

_FUNCTIONS = {
    **{name: name for name in ("Add", "Abs", "Relu", "Equal", "Less", "Greater")},
    "Subtract": "Sub",
    "Multiply": "Mul",
    "Negative": "Neg",
    "FloorMod": "Mod",
    "Mod": "Remainder",
    "Minimum": "Min",
    "Maximum": "Max",
    "LessEqual": "LessOrEqual",
    "GreaterEqual": "GreaterOrEqual",
    "LogicalNot": "Not",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
    "LogicalXor": "Xor",
    "Select": "Where",
}


def infer_sizes(node: Node) -> Sequence[Sizes | None]:
    found = _infer(node) if not node.domain and node.inputs and not op_problem(node) else ()
    counts = (shapes.element_count(value.shape) for value in node.outputs)
    return [items if items is not None and len(items) == n else None for items, n in zip(found, counts, strict=False)]


def _infer(node: Node) -> Sequence[Sizes | None]:
    op, result = node.op, node.output
    x, *others = inputs = [value for value in node.inputs if value is not None]
    if op == "ShapeOf":
        return [x.shape and tuple(shapes.cast_size(dim, result.dtype) for dim in x.shape)]
    if x.dtype not in SIZE_DTYPES or all(value.sizes is None for value in inputs):
        return ()
    if op in REGROUPING:
        return [x.sizes]
    if op in ("Convert", "ConvertLike"):
        return [x.sizes and tuple(shapes.cast_size(size, result.dtype) for size in x.sizes)]
    if node.facts.elementwise:
        return [_mapped(node, inputs)]
    if op == "Concat" and result.rank == 1:
        parts = [elements(value) for value in inputs]
        return [None if None in parts else tuple(size for part in parts for size in part or ())]
    if op in ("ReduceProd", "ReduceSum") and shapes.element_count(result.shape) == 1 and x.sizes:
        known = [size for size in x.sizes if size is not None]
        total = sizes.product(known) if op == "ReduceProd" else sum(known)
        return [(shapes.cast_size(total, result.dtype),)] if len(known) == len(x.sizes) else ()
    if op == "Range" and x.sizes and x.sizes[0] is not None and (step := numbers(others[1])):
        count = len(elements(result) or ())
        return [tuple(shapes.cast_size(x.sizes[0] + step[0] * index, result.dtype) for index in range(count))]
    return _moved(node, x, others) if op in LAYOUT and op != "Pad" else ()


def _mapped(node: Node, inputs: Sequence[Value]) -> Sizes | None:
    function = _FUNCTIONS.get(node.op)
    if node.op == "Divide":
        # OpenVINO's plugins and its own folding round a negative quotient differently, whatever the layer asks for.
        plain = all(size is None or sizes.at_least(size, 0) for value in inputs for size in value.sizes or ())
        function = "Div" if plain or not node.attribute("m_pythondiv") else None
    if node.op == "NotEqual" and (equal := map_sizes("Equal", inputs, node.output)):
        return tuple(None if size is None else 1 - size for size in equal)
    return map_sizes(function, inputs, node.output) if function else None


def _moved(node: Node, x: Value, others: Sequence[Value]) -> Sequence[Sizes]:
    operands = [as_objects(value) for value in (x, *others)]
    if any(array is None for array in operands) or any(elements(value) is None for value in node.outputs):
        return ()
    if node.op != "Concat":
        if any(numbers(value) is None for value in others):
            return ()
        operands[1:] = [np.asarray(array, np.int64) for array in operands[1:]]
    try:
        moved = LAYOUT[node.op](node, *operands)
    except (IndexError, ValueError, OverflowError):
        return ()  # the op fails when it runs
    return () if moved is None else [tuple(array.flat) for array in (moved if isinstance(moved, list) else [moved])]
