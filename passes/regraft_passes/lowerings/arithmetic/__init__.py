"""Arithmetic and logic."""

from regraft import Pass
from regraft_passes.lowerings.arithmetic import activations, bounds, ir, logic, norms, operators, reductions

_RULES = [rule for module in (operators, bounds, activations, logic, reductions, norms, ir) for rule in module.RULES]
PASSES = [Pass("lower-arithmetic", _RULES, doc="Write arithmetic, logic, reductions and normalizations in other ops.")]
