"""Attributes that have no default in the schema, because their length or value follows from the operands."""

from __future__ import annotations

from regraft.dialects.onnx.ops.views import permutation
from regraft.ir.nodes import Node

_WEIGHT_PORTS = {"Conv": 1, "ConvTranspose": 1, "ConvInteger": 1, "DeformConv": 1, "QLinearConv": 3}
_POOLS = frozenset({"AveragePool", "LpPool", "MaxPool", "MaxUnpool"})


def implied_attribute(node: Node, name: str) -> tuple[object, ...] | None:
    if node.domain or not node.inputs or node.inputs[0] is None:
        return None
    if node.op == "Transpose" and name == "perm":
        return permutation(node, node.inputs[0].rank)
    if (kernel := _kernel_shape(node)) is None:
        return None
    if name == "kernel_shape":
        return kernel
    if name in ("strides", "dilations"):
        return (1,) * len(kernel)
    if name == "output_padding":
        return (0,) * len(kernel)
    is_padded_as_needed = str(node.attribute("auto_pad")).startswith("SAME") or "output_shape" in node.attributes
    return (0, 0) * len(kernel) if name == "pads" and not is_padded_as_needed else None


def _kernel_shape(node: Node) -> tuple[object, ...] | None:
    if node.op not in _POOLS and node.op not in _WEIGHT_PORTS:
        return None
    if isinstance(stated := node.attribute("kernel_shape"), tuple):
        return stated
    weight = node.inputs[_WEIGHT_PORTS[node.op]] if node.op in _WEIGHT_PORTS else None
    return None if weight is None or weight.shape is None else tuple(weight.shape[2:])
