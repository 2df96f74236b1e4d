"""Ops that move elements."""

from regraft import Pass
from regraft_passes.lowerings.layout import blocks, pieces, repeats, reshapes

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
            reshapes.transpose_as_reshape,
            blocks.slices_as_space_to_depth,
            blocks.shuffle_as_block_op,
            blocks.block_op_as_transpose,
            pieces.split_as_slices,
            pieces.gather_as_slices,
            pieces.slice_as_gather,
            pieces.pad_as_concat,
            pieces.pad_from_borders,
            repeats.expand_as_product,
            repeats.expand_as_tile,
            repeats.tile_as_concat,
            repeats.tile_as_gather,
            repeats.ir_tile_as_concat,
            repeats.fill_as_expand,
        ],
        doc="Write ops that move, repeat or pad elements with other such ops.",
    )
]
