"""Generated tests for rules and passes. `models` and `rule_tests` need the extra `regraft[testing]`."""

from regraft.testing.cases import Case
from regraft.testing.checks import check_pass, rule_tests
from regraft.testing.equivalence import assert_equivalent
from regraft.testing.whole import models

__all__ = ["Case", "assert_equivalent", "check_pass", "models", "rule_tests"]
