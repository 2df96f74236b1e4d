"""Gathers, scatters and NonZero."""

from regraft import Pass
from regraft_passes.lowerings.indexing import gathers, masks, scatters

PASSES = [
    Pass(
        "lower-indexing",
        [
            gathers.gather_nd_as_gather,
            gathers.gather_elements_as_gather,
            gathers.one_hot_as_where,
            scatters.scatter_as_concat,
            scatters.scatter_as_gather,
            masks.masked_scatter_as_where,
            masks.masked_scatter_by_counting,
            masks.nonzero_as_range,
        ],
        doc="Write GatherND, GatherElements, ScatterND, NonZero and OneHot with Gather, Slice, Concat and Where.",
    )
]
