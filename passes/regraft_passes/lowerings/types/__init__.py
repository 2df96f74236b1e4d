"""Element types that a target lacks.

Each rule starts at a node where a type ends, such as a Gather that reads int64 indices, and builds anew all that leads
to it. That goes back to constants and to the model's inputs, which keep their types and get a Cast.
"""

from regraft import Pass
from regraft_passes.lowerings.types import flags, integers

PASSES = [
    Pass(
        "lower-types",
        [*integers.RULES, *flags.RULES],
        doc="Compute with int32 in place of int64 where the values provably fit, and with 0 and 1 in place of bool.",
    )
]
