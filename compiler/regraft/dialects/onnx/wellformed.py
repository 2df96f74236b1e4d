"""Whether a node has the form that its schema asks for. Type rules and kernels rely on it."""

from __future__ import annotations

from regraft.dialects.onnx.attributes import Kind
from regraft.dialects.onnx.facts import signature
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node
from regraft.ir.tensors import Tensor

_SINGLE: dict[int, type] = {Kind.INT: int, Kind.FLOAT: float, Kind.STRING: str, Kind.TENSOR: Tensor, Kind.GRAPH: Graph}
_LISTED: dict[int, type] = {Kind.INTS: int, Kind.FLOATS: float, Kind.STRINGS: str}


def is_well_formed(node: Node) -> bool:
    """It has its required inputs and attributes, and each attribute is of the right kind."""
    facts, inputs, attributes = node.facts, node.inputs, node.attributes
    found = signature(facts.name, facts.domain, facts.version)
    if found is None or len(inputs) not in found.input_counts or len(node.outputs) not in found.output_counts:
        return False
    if None in inputs:
        is_variadic = found.input_counts.stop > len(found.input_names) + 1
        required = [*found.required_inputs, *(range(len(found.input_names) - 1, len(inputs)) if is_variadic else ())]
        if any(inputs[index] is None for index in required):
            return False
    for name, value in attributes.items():
        kind = found.attribute_kinds.get(name)
        if kind in _SINGLE:
            fits = isinstance(value, _SINGLE[kind])
        elif kind in _LISTED:
            fits = isinstance(value, tuple) and (not value or isinstance(value[0], _LISTED[kind]))
        else:
            fits = kind is not None or name.startswith("__")
        if not fits:
            return False
    return found.required_attributes <= attributes.keys()
