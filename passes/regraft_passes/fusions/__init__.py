"""Formulas that the model's opset has one standard op for."""

from regraft import Pass
from regraft_passes.fusions import activations, norms

PASSES = [
    Pass(
        "fuse-activations",
        activations.RULES,
        doc="Turn written-out HardSigmoid, HardSwish, Gelu, Mish, LeakyRelu and Softmax into those ops.",
    ),
    Pass("fuse-norms", norms.RULES, doc="Turn written-out LayerNormalization and RMSNormalization into those ops."),
]
