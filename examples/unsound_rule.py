"""A rule that looks right and is not. See it caught:

regraft test-rules examples/unsound_rule.py
"""

from regraft import FLOATS, Const, Var, rule
from regraft.dialects.onnx import op


@rule(op.Relu(Var("x", dtype=FLOATS) * Const("c", rank=0)), numerics="rounding")
def scale_after_relu(x, c):
    """Relu(x * c) is Relu(x) * c. The mistake: that holds only if c is not negative."""
    return op.Relu(x) * c
