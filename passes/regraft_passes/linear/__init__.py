"""Convolutions and matrix products take in the nodes around them."""

from regraft import Pass
from regraft_passes.linear import batch_norm, padding, products, scales, siblings

PASSES = [
    Pass(
        "fuse-batch-norm",
        batch_norm.RULES,
        doc="Fold BatchNormalization into the layer next to it, and constant scales and shifts into it.",
    ),
    Pass(
        "fuse-linear",
        [*scales.RULES, *padding.RULES, *products.RULES],
        doc="Fold scales, shifts, padding and transposes into convolutions, pools and matrix products.",
    ),
    Pass(
        "merge-matmuls",
        siblings.RULES,
        doc="Join the MatMuls that multiply one value by different weights. On a CPU, the Split that follows "
        "can cost more time than the joined product saves.",
    ),
]
