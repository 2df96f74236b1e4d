"""Ops that move elements."""

from regraft import Pass
from regraft_passes.lowerings.layout import pieces, repeats, reshapes

PASSES = [
    Pass(
        "lower-layout",
        [
            reshapes.regrouping_as_reshape,
            reshapes.unsqueeze_by_transpose,
            reshapes.squeeze_by_transpose,
            reshapes.identity_as_reshape,
            reshapes.identity_as_cast,
            reshapes.identity_as_concat,
            pieces.split_as_slices,
            repeats.expand_as_product,
            repeats.expand_as_tile,
            repeats.tile_as_concat,
            repeats.tile_as_gather,
            repeats.fill_as_expand,
        ],
        doc="Write ops that move, repeat or pad elements with other such ops.",
    )
]
