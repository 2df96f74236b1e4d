"""Carries sizes through the ops that compute them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regraft.dialects.onnx.facts import REGROUPING
from regraft.dialects.onnx.views import view
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Sizes
from regraft.ir.graph import Graph
from regraft.ir.nodes import SIZE_DTYPES, Node, Value
from regraft.ir.shapes import PARTIAL_SIZE_FUNCTIONS, SIZE_FUNCTIONS, as_objects, elements, numbers
from regraft.ir.types import Array


def infer_sizes(node: Node) -> Sequence[Sizes | None]:
    if node.domain or not node.facts.matchable or not node.inputs or node.inputs[0] is None:
        return ()
    op, x = node.op, node.inputs[0]
    if op == "Shape":
        return [x.shape and x.shape[node.attribute("start", 0) : node.attribute("end")]]
    if op == "Size":
        return [(shapes.element_count(x.shape),)]
    if op == "If":
        return [value.sizes for value in branch.outputs] if (branch := taken_branch(node)) else ()
    if x.dtype not in SIZE_DTYPES or all(value is None or value.sizes is None for value in node.inputs):
        return ()
    if op in REGROUPING:
        return [x.sizes]
    if op in ("Cast", "CastLike"):
        return [x.sizes and tuple(shapes.fitted(size, node.output.dtype) for size in x.sizes)]
    if op in SIZE_FUNCTIONS or op in PARTIAL_SIZE_FUNCTIONS:
        return [shapes.map_sizes("Remainder" if node.attribute("fmod") else op, node.inputs, node.output)]
    if op == "Concat" and node.output.rank == 1:
        parts = [elements(value) for value in node.inputs]
        return [None if None in parts else tuple(size for part in parts for size in part or ())]
    try:
        return [tuple(array.flat) for array in _moved(node, x)]
    except (IndexError, ValueError):
        return ()  # the op fails when it runs


def taken_branch(node: Node) -> Graph | None:
    """The body that an If is known to run."""
    condition = numbers(node.inputs[0])
    return (
        node.attribute("then_branch" if condition[0] else "else_branch") if condition and len(condition) == 1 else None
    )


def _moved(node: Node, x: Value) -> Sequence[Array]:
    result = node.output
    if node.op == "ConstantOfShape":
        return [np.full(result.shape, int(node.attribute("value").array.item()), object)]  # type: ignore[arg-type]
    data = as_objects(x)
    if data is None:
        return ()
    match node.op:
        case "Gather" if (indices := numbers(node.inputs[1])) is not None:
            return [data.take(indices, node.attribute("axis"))]
        case "Slice" | "Transpose":
            moved = shapes.apply_view(view(node), data)
            return () if moved is None else [moved]
        case "Expand":
            return [np.broadcast_to(data, result.shape)]  # type: ignore[arg-type]
        case "Concat":
            parts = [value and as_objects(value) for value in node.inputs]
            return () if any(part is None for part in parts) else [np.concatenate(parts, node.attribute("axis"))]  # type: ignore[arg-type]
        case "Split":
            axis = node.attribute("axis", 0)
            lengths = [value.shape[axis] if value.shape else None for value in node.outputs]
            return np.split(data, np.cumsum(lengths)[:-1], axis) if all(type(n) is int for n in lengths) else ()  # type: ignore[arg-type]
        case "Range" if x.sizes and x.sizes[0] is not None and (step := numbers(node.inputs[2])):
            return [np.array([x.sizes[0] + step[0] * i for i in range(result.shape[0])], object)]  # type: ignore[arg-type,index]
        case "ReduceProd" | "ReduceSum" if shapes.element_count(result.shape) == 1 and None not in data:
            total = sizes.product(data.flat) if node.op == "ReduceProd" else sum(data.flat)
            return [np.array([shapes.fitted(total, result.dtype)], object)]
    return ()
