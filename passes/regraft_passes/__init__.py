"""The built-in passes. They are a plugin like any other, written against regraft's public API."""

from regraft import Pass
from regraft_passes import (
    algebra,
    cleanup,
    containers,
    control_flow,
    conv_bias,
    folding,
    fusions,
    identities,
    indices,
    layout,
    linear,
    sizes,
)

_USUAL_FAMILIES = (
    cleanup,
    identities,
    folding,
    control_flow,
    containers,
    sizes,
    layout,
    indices,
    algebra,
    fusions,
    conv_bias,
    linear,
)
USUAL_PASSES = [item for family in _USUAL_FAMILIES for item in family.PASSES]  # all that the default pipeline needs
PASSES: list[Pass]


def __getattr__(name: str) -> list[Pass]:
    """The other families are imported when PASSES is first asked for, which most runs never do."""
    if name != "PASSES":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from regraft_passes import embedding_mean, fake_quantize, interface, lowerings, opset, precision, state_select

    families = embedding_mean, fake_quantize, state_select, precision, lowerings, opset, interface
    return [*USUAL_PASSES, *(item for family in families for item in family.PASSES)]


_CLEAN_UP = [
    "remove-dead-code",
    "merge-constants",
    "merge-common-nodes",
    "fold-constants",
    "inline-decided-ifs",
    "open-containers",
    "remove-identities",
    "simplify-sizes",
    "simplify-layout",
]

# These leave fewer nodes, but can cost time.
_ON_REQUEST = {"fuse-group-norms", "merge-matmuls"}

_FUSE_AND_SIMPLIFY = [
    item.name
    for family in (fusions, algebra, conv_bias, linear)
    for item in family.PASSES
    if item.numerics != "changes" and item.name not in _ON_REQUEST
]

# A list inside a list is repeated until it changes nothing. Plugin files join the outermost group.
DEFAULT_PIPELINE = [
    [
        [_CLEAN_UP, "recompute-sizes", *_FUSE_AND_SIMPLIFY],
        "cancel-transposes",
        "simplify-reductions",
        "merge-indexing",
        "merge-slices",
        "narrow-indices",
    ],
]
