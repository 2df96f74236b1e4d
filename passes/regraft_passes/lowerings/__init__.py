"""Lowerings: rules that are tried only where a target refuses a node."""

from regraft_passes.lowerings import (
    arithmetic,
    constants,
    control,
    functions,
    indexing,
    layers,
    layout,
    opsets,
    ranks,
    types,
)

# In the order in which they are tried: folding first, and an op's definition last, as that is the longest form.
_FAMILIES = (constants, opsets, arithmetic, layers, layout, indexing, control, ranks, types, functions)
PASSES = [item for family in _FAMILIES for item in family.PASSES]
