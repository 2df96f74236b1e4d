"""Generated tests for rules and passes."""
