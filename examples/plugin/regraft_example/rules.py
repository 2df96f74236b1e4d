"""Two rules: one for both formats, and one that fuses into the plugin's own op."""

from regraft import Array, Const, DType, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_example.ops import ScaledTanh


@rule(-Var("x") + Var("y"), numerics="exact")
def subtract_negated(x: Value, y: Value) -> Replacement:
    """-x + y is y - x."""
    return y - x


@rule(op.Tanh(Var("x", dtype=DType.F32)) * Const("alpha", rank=0), numerics="rounding")
def fuse_scaled_tanh(x: Value, alpha: Array) -> Replacement:
    """tanh(x) * alpha is one ScaledTanh."""
    return ScaledTanh(x, alpha=float(alpha))
