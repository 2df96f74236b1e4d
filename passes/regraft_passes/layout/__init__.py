"""Ops that only move elements."""

from regraft import Pass
from regraft_passes.layout import (
    axes,
    chains,
    elementwise,
    fills,
    indexing,
    reductions,
    slices,
    transposes,
    uniform,
    weights,
)

PASSES = [
    Pass(
        "simplify-layout",
        [
            chains.transpose_pair,
            chains.reshape_chain,
            chains.layout_chain,
            slices.slice_pair,
            slices.slice_of_concat,
            slices.flat_concat,
            slices.concat_of_split,
            slices.concat_of_slices,
            axes.nothing_added,
            axes.single_split,
            axes.whole_gather,
            axes.expand_pair,
            axes.reduce_keepdims,
            reductions.reduce_of_one,
            axes.reshaped_gather,
            axes.squeezed_slice,
            axes.unsqueeze_pair,
            indexing.joined_gathers,
            indexing.whole_scatter,
            *weights.RULES,
            uniform.uniform_operand,
            uniform.uniform_condition,
            fills.computed_fill,
            fills.zero_initial_state,
            elementwise.implied_broadcast,
            elementwise.transposed_operands,
            elementwise.transposes_around_elementwise,
            elementwise.reshapes_around_elementwise,
        ],
        doc="Shorten chains of Transpose, Reshape, Squeeze, Unsqueeze, Slice, Concat, Split and Expand.",
    ),
    Pass(
        "simplify-reductions",
        [reductions.reduce_pair, reductions.softmax_of_one, uniform.idle_mask],
        doc="Merge reductions in a row, and drop a Softmax over one element or an attention mask that hides nothing.",
    ),
    Pass("cancel-transposes", [transposes.cancel_transposes]),
    Pass(
        "merge-indexing",
        [indexing.rolled, indexing.repeated],
        doc="Turn several nodes that pick or repeat indices along one axis into one Gather.",
    ),
    Pass("merge-slices", [indexing.slices_to_split, indexing.picks_to_split]),
]
