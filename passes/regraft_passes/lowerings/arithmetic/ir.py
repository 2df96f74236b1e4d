"""OpenVINO's Abs and boolean logic."""

from __future__ import annotations

from regraft import Decline, DType, Node, Replacement, Value, Var, generic, rule
from regraft.dialects.openvino import op
from regraft_passes.prelude.producers import operand

# The CPU device may compare integers as floats, which would not tell large ones apart.
real, flag, y = Var("x", dtype=(DType.F32, DType.F16)), Var("x", dtype=DType.BOOL), Var("y")

_ARITHMETIC = {"LogicalAnd": op.Multiply, "LogicalOr": op.Add, "LogicalXor": op.Subtract}


def _operands(node: Node) -> tuple[Value, Value]:
    """In the node's own order, whichever way a pattern has matched them."""
    if str(node.attribute("auto_broadcast")).lower() == "pdpd":
        raise Decline("it does not broadcast as NumPy does")
    return operand(node, 0), operand(node, 1)


@rule(op.Abs(real), numerics="exact", lowers=True)
def ir_abs_as_select(x: Value) -> Replacement:
    """Abs(x) is Select(x > 0, x, 0 - x)."""
    return op.Select(op.Greater(x, 0), x, 0 - x)


@rule(
    op.LogicalNot(flag).named("node") | (op.LogicalAnd | op.LogicalOr | op.LogicalXor)(flag, y).named("node"),
    numerics="exact",
    lowers=True,
)
def ir_logic_as_arithmetic(node: Node) -> Replacement:
    """On zeros and ones, And is a product, Or a sum, Xor a difference, and Not the difference from 1."""
    if node.op == "LogicalNot":
        result = 1 - generic.Cast(operand(node), to=DType.F32)
    else:
        result = _ARITHMETIC[node.op](*(generic.Cast(value, to=DType.F32) for value in _operands(node)))
    return op.Greater(result * result if node.op == "LogicalXor" else result, 0)


RULES = [ir_abs_as_select, ir_logic_as_arithmetic]
