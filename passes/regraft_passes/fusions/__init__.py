"""Formulas that the model's opset has one standard op for."""

from regraft import Pass
from regraft_passes.fusions import activations, attention, heads, norms, rotary

PASSES = [
    Pass(
        "fuse-activations",
        activations.RULES,
        doc="Turn written-out HardSigmoid, HardSwish, Gelu, Mish, LeakyRelu and Softmax into those ops.",
    ),
    Pass("fuse-norms", norms.RULES, doc="Turn written-out LayerNormalization and RMSNormalization into those ops."),
    Pass("fuse-rotary", rotary.RULES, doc="Turn written-out rotary position embeddings into RotaryEmbedding."),
    Pass(
        "fuse-attention",
        [attention.attention, *heads.RULES],
        doc="Turn written-out attention into Attention, which takes over its cache and its heads.",
    ),
    Pass("fuse-any-attention", [attention.any_attention]),
]
