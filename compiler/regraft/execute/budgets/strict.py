"""Makes ONNX Runtime round every float16 tensor.

Its CPU provider computes in float32 and drops the conversions between nodes, which hides overflow.
"""

from __future__ import annotations

from regraft.ir.expr import generic
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.types import DType, TensorType


def strict_copy(model: Model) -> Model | None:
    """A copy whose nodes compute in float32 between Casts that the runtime keeps; None if it would be no different."""
    if model.dialect.name != "onnx" or not any(map(_computes_in_half, model.nodes())):
        return None
    model = model.copy()
    model.kept = frozenset()
    for node in list(filter(_computes_in_half, model.nodes())):
        if not node.removed:
            _widen(node)
    model.settle()
    return model


def _computes_in_half(node: Node) -> bool:
    """Also if it only moves or compares: the runtime might run it in float32, on an operand never rounded."""
    facts = node.facts
    if facts.is_opaque or node.bodies or facts.converts or facts.reads_only_shape or facts.random:
        return False
    values = [value for value in (*node.inputs, *node.outputs) if value is not None]
    halves = [value for value in node.inputs if value is not None and value.dtype is DType.F16]
    if facts.only_moves and all(value.const is not None for value in halves):
        return False  # a whole table would be converted on each run
    return bool(halves) and all(isinstance(value.type, TensorType) for value in values)


def _widen(node: Node) -> None:
    graph = node.graph
    inputs = [
        graph.add(generic.Cast(value, to=DType.F32), before=node) if value and value.dtype is DType.F16 else value
        for value in node.inputs
    ]
    wide = graph.add_node(node.facts, inputs, node.attributes, len(node.outputs), before=node)
    if wide.fault or graph.model.dialect.op_problem(wide):
        graph.prune([wide])
        return
    pairs = zip(node.outputs, wide.outputs, strict=True)
    graph.replace(node, [generic.Cast(new, to=DType.F16) if old.dtype is DType.F16 else new for old, new in pairs])
