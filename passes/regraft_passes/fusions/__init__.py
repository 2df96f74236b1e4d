"""Formulas that the model's opset has one standard op for."""

from regraft import Pass
from regraft_passes.fusions import activations, attention, channel_norms, heads, norms, rotary

PASSES = [
    Pass(
        "fuse-activations",
        activations.RULES,
        doc="Turn written-out HardSigmoid, HardSwish, Gelu, Mish, LeakyRelu and Softmax into those ops.",
    ),
    Pass(
        "fuse-norms",
        [*channel_norms.RULES, *norms.RULES],
        doc="Turn written-out LayerNormalization, RMSNormalization and InstanceNormalization into those ops.",
    ),
    Pass(
        "fuse-group-norms",
        [channel_norms.group_norm, channel_norms.step_after_channel_norm],
        doc="Turn a norm between two Reshapes into GroupNormalization. ONNX Runtime has no CPU kernel for that op, "
        "and takes longer over it.",
    ),
    Pass("fuse-rotary", rotary.RULES, doc="Turn written-out rotary position embeddings into RotaryEmbedding."),
    Pass(
        "fuse-attention",
        [attention.attention, *heads.RULES],
        doc="Turn written-out attention into Attention, which takes over its cache and its heads.",
    ),
    Pass("fuse-any-attention", [attention.any_attention]),
]
