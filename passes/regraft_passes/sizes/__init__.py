"""The nodes that only compute sizes."""

from regraft import Pass
from regraft_passes.sizes import sharing, targets

PASSES = [
    Pass(
        "simplify-sizes",
        [
            targets.constant_reshape_target,
            targets.constant_expand_target,
            targets.constant_slice_limits,
            sharing.equal_sizes,
        ],
        doc="Use constant targets for Reshape, Expand and Slice where that is provably the same; share equal sizes.",
    ),
    Pass("recompute-sizes", [sharing.recomputed_sizes]),
]
