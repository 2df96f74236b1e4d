"""Identities of elementwise arithmetic, with one file for each kind."""

from regraft import Pass
from regraft_passes.algebra import casts, chains, clamps, logic, neutral

PASSES = [
    Pass(
        "simplify-algebra",
        [*neutral.RULES, *chains.RULES, *casts.RULES, *clamps.RULES, *logic.RULES],
        doc="Drop neutral operands, and merge chains of constant scales and shifts, casts, clips and negations.",
    )
]
