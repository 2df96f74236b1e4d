"""Loops, branches, recurrent layers and sequences."""

from regraft import Pass
from regraft_passes.lowerings.control import bags, branches, ir, loops, recurrent, sequences

PASSES = [
    Pass(
        "lower-control",
        [*loops.RULES, *recurrent.RULES, *branches.RULES, *sequences.RULES, *bags.RULES, *ir.RULES],
        doc="Unroll loops and recurrent layers of a fixed length, and do without Ifs, sequences and optionals.",
    )
]
