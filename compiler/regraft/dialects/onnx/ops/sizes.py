"""Carries sizes through the ops that compute them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regraft.dialects.onnx.ops.schemas import REGROUPING, is_well_formed
from regraft.dialects.onnx.ops.views import view
from regraft.dialects.size_arithmetic import PARTIAL_SIZE_FUNCTIONS, SIZE_FUNCTIONS, map_sizes
from regraft.ir import shapes, sizes
from regraft.ir.dialect import Sizes
from regraft.ir.graph import Graph
from regraft.ir.nodes import SIZE_DTYPES, Node, Value
from regraft.ir.shapes import as_objects, elements, numbers
from regraft.ir.types import Array


def infer_sizes(node: Node) -> Sequence[Sizes | None]:
    if node.domain or not node.facts.matchable or not node.inputs or node.inputs[0] is None:
        return ()
    op, x = node.op, node.inputs[0]
    if not is_well_formed(node):
        return ()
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
        return [x.sizes and tuple(shapes.cast_size(size, node.output.dtype) for size in x.sizes)]
    if op in SIZE_FUNCTIONS or op in PARTIAL_SIZE_FUNCTIONS:
        return [map_sizes("Remainder" if node.attribute("fmod") else op, node.inputs, node.output)]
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
    if condition is None or len(condition) != 1:
        return None
    branch: Graph = node.attribute("then_branch" if condition[0] else "else_branch")
    return branch


def _moved(node: Node, x: Value) -> Sequence[Array]:
    result = node.output
    shape = _static(result)
    if node.op == "ConstantOfShape" and shape is not None:
        return [np.full(shape, int(node.attribute("value").array.item()), object)]
    data = _objects(x)
    if data is None:
        return ()
    match node.op:
        case "Gather" if (indices := numbers(node.inputs[1])) is not None:
            return [data.take(np.array(indices, np.int64), node.attribute("axis"))]
        case "Slice" | "Transpose":
            moved = shapes.apply_view(view(node), data)
            return () if moved is None else [moved]
        case "Expand" if shape is not None:
            return [np.broadcast_to(data, shape)]
        case "Concat":
            parts = [part for value in node.inputs if value and (part := _objects(value)) is not None]
            return [np.concatenate(parts, node.attribute("axis"))] if len(parts) == len(node.inputs) else ()
        case "Split":
            axis = node.attribute("axis", 0)
            lengths = [dims[axis] for value in node.outputs if (dims := _static(value))]
            fits = len(lengths) == len(node.outputs) and sum(lengths) == data.shape[axis]
            return np.split(data, np.cumsum(lengths)[:-1], axis) if fits else ()
        case "Range" if shape and x.sizes and x.sizes[0] is not None and (step := numbers(node.inputs[2])):
            return [np.array([x.sizes[0] + step[0] * i for i in range(shape[0])], object)]
        case "ReduceProd" | "ReduceSum" if shapes.element_count(shape) == 1 and None not in data:
            total = sizes.product(data.flat) if node.op == "ReduceProd" else sum(data.flat)
            return [np.array([shapes.cast_size(total, result.dtype)], object)]
    return ()


def _static(value: Value) -> tuple[int, ...] | None:
    dims = tuple(dim for dim in value.shape or () if isinstance(dim, int))
    return dims if dims == value.shape else None


def _objects(value: Value) -> Array | None:
    return None if _static(value) is None else as_objects(value)
