"""Type rules for ONNX Runtime's own ops. Each states what holds whenever the runtime's kernel succeeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from regraft.dialects.onnx.shapes.general import Result, Rule, shaped
from regraft.errors import ShapeError
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import axis_from_start
from regraft.ir.types import ContainerType, DType, TensorType, Type

RULES: dict[str, Callable[[Node], Result]] = {}


def infer(node: Node) -> Sequence[Type]:
    """No schema says what is valid, and later runtimes take more. So a node that does not fit only has no types."""
    try:
        result = RULES[node.op](node)
    except ShapeError:
        return ()
    return (result,) if isinstance(result, TensorType | ContainerType) else result


def _infers(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _input(node: Node, port: int) -> Value:
    value = node.inputs[port] if port < len(node.inputs) else None
    if value is None:
        raise ShapeError(f"input {port} is missing")
    return value


def _integer(node: Node, name: str) -> int:
    value = node.attribute(name)
    if not isinstance(value, int):
        raise ShapeError(f"the attribute '{name}' is no integer")
    return value


def _count(node: Node, name: str) -> int:
    if (value := _integer(node, name)) < 1:
        raise ShapeError(f"the attribute '{name}' is not positive")
    return value


@_infers("MatMulNBits")
def _matmul_bits(node: Node) -> Result:
    a, scales = _input(node, 0), _input(node, 2)
    return TensorType(a.dtype or scales.dtype, (*a.shape[:-1], _count(node, "N")) if a.shape else None)


@_infers("GatherBlockQuantized")
def _gather_blocks(node: Node) -> Result:
    data, indices, scales = (_input(node, port) for port in range(3))
    if not data.shape or data.dtype is None or indices.shape is None:
        return shaped(scales, None)
    axis = axis_from_start(_integer(node, "gather_axis"), len(data.shape))
    shape = (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :])
    if data.dtype is DType.U8:  # each byte along the last axis holds several numbers
        if axis == len(data.shape) - 1 or (bits := _count(node, "bits")) not in (2, 4, 8):
            return shaped(scales, None)
        shape = (*shape[:-1], shape[-1] * (8 // bits))
    return shaped(scales, shape)
