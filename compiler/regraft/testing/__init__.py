"""Generated tests for rules and passes. `models` and `rule_tests` need the extra `regraft[testing]`."""

from regraft.testing.checks import check_pass, rule_tests
from regraft.testing.generate.cases import Case
from regraft.testing.generate.growth import models
from regraft.testing.judge.equivalence import assert_equivalent
from regraft.testing.structure import assert_declines, assert_rewrites

__all__ = ["Case", "assert_declines", "assert_equivalent", "assert_rewrites", "check_pass", "models", "rule_tests"]
