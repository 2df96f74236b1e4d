"""An example of a regraft plugin. The entry point `regraft.passes` names this module, and regraft reads PASSES."""

from regraft import Pass
from regraft_example.ordering import constants_last
from regraft_example.rules import fuse_scaled_tanh, subtract_negated

PASSES = [
    Pass("example-subtract", [subtract_negated]),
    Pass("example-scaled-tanh", [fuse_scaled_tanh]),
    Pass("example-constants-last", [constants_last]),
]
