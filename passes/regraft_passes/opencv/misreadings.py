"""OpenCV fuses some groups of nodes by their ops, with too little regard to their axes, constants and operand order."""

from __future__ import annotations

from collections.abc import Sequence

from regraft import Node, Value
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.producers import has_constant_operand, made_by

# An op, then the op that makes one of its operands, and so on. Each group that can go wrong holds one of these chains.
_CHAINS = [
    ("Erf", "Div"),  # taken for a Gelu
    ("Tanh", "Mul", "Add", "Mul", "Mul", "Mul"),  # for its approximation
    ("Elu", "Div"),  # for a Celu
    ("Log", "Add", "Exp"),  # for a Softplus
    ("Div", "ReduceSum"),  # for a Softmax
    ("Sub", "Log", "ReduceSum"),  # for a LogSoftmax
    ("Add", "Mul", "Div", "Sqrt", "Add", "ReduceMean", "Pow"),  # for a LayerNormalization
    ("Add", "Reshape", "Sub", "Mul"),  # for a BatchNormalization
    ("Div", "ReduceL2"),  # these three for a division by the norm
    ("Clip", "ReduceL2"),
    ("Sqrt", "Max", "ReduceSum", "Mul"),
    ("Slice", "Add", "MatMul", "Transpose"),  # for attention
]


def misread_operand(node: Node) -> Value | None:
    """The operand through which OpenCV might fuse the node with those before it, and get it wrong."""
    for value in filter(None, node.inputs):
        if any(node.op == last and _ends_chain(value, earlier) for last, *earlier in _CHAINS):
            return value
        # A product with a HardSigmoid is taken for a HardSwish, whatever the other factor is.
        if node.op == "Mul" and (gate := made_by(value, "HardSigmoid")) and gate.inputs[0] not in node.inputs:
            return value
        # A constant that is added to a product becomes its bias, which fails for some products.
        is_biased = node.op == "Add" and has_constant_operand(node) and made_by(value, "MatMul")
        if is_biased and (value.is_output or value.shape != node.output.shape or shape_of(value)[-1:] == (1,)):
            return value
        # The operands of a Concat may be written straight into its result, which a model's input never is.
        if node.op == "Concat" and value.is_input:
            return value
    return None


def _ends_chain(value: Value | None, ops: Sequence[str]) -> bool:
    producer = made_by(value, ops[0])
    return producer is not None and (len(ops) == 1 or any(_ends_chain(v, ops[1:]) for v in producer.inputs))
