"""Convolutions, pools and products."""

from regraft import Pass
from regraft_passes.lowerings.layers import einsum, products, windows

_RULES = [*products.RULES, *einsum.RULES, *windows.RULES]
PASSES = [Pass("lower-layers", _RULES, doc="Write products, convolutions and pools in terms of each other.")]
